"""Finding phones, and asking what they are."""

import os
import re
from dataclasses import dataclass

from edge_sdk.benchmarking.android.adb import CONNECT, Adb, device_states, not_ready
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.progress import say

MIN_SDK = 29
_SNAPDRAGONS = {
    "SM8150": "855",
    "SM8250": "865",
    "SM8350": "888",
    "SM8450": "8 Gen 1",
    "SM8475": "8+ Gen 1",
    "SM8550": "8 Gen 2",
    "SM8650": "8 Gen 3",
    "SM8750": "8 Elite",
    "SM8850": "8 Elite Gen 5",
}


@dataclass(frozen=True)
class Phone:
    adb: Adb
    properties: dict[str, str]

    @property
    def name(self) -> str:
        return f"{self.properties.get('ro.product.model', 'Android')} ({self.adb.serial})"

    @property
    def soc(self) -> str:
        # Phones that shipped before Android 12 give only a code name.
        model = self.properties.get("ro.soc.model") or self.properties.get("ro.board.platform", "unknown")
        if model[:6] in _SNAPDRAGONS:
            return f"Snapdragon {_SNAPDRAGONS[model[:6]]} ({model})"
        return f"{self.properties.get('ro.soc.manufacturer', '')} {model}".strip()

    def details(self) -> dict[str, str]:
        return {
            "SoC": self.soc,
            "Android": self.properties.get("ro.build.version.release", "unknown"),
            "Connection": "wireless" if self.adb.wireless else "USB",
            "Run as": "foreground app, screen dimmed",
        }

    def require_supported(self) -> None:
        next_step = "Use a 64-bit ARM phone with Android 10 or later."
        if int(self.properties.get("ro.build.version.sdk", 0)) < MIN_SDK:
            raise EdgeError(self.name, f"it runs Android {self.details()['Android']}", next_step)
        abis = self.properties.get("ro.product.cpu.abilist", "unknown")
        if not abis.startswith("arm64-v8a"):  # an emulator lists ARM second, and would be timed as if it were a phone
            raise EdgeError(self.name, f"its processor is {abis.split(',')[0]}", next_step)


def find_phones(serials: str | None) -> list[Phone]:
    """The phones named in a comma-separated list or in ANDROID_SERIAL, or else all that are ready."""
    states = device_states()
    if named := serials or os.environ.get("ANDROID_SERIAL"):
        states = {serial: states.get(serial, "absent") for serial in named.split(",")}
    if not states:
        raise EdgeError("adb", "no phone is connected", CONNECT)
    ready = [Adb(serial) for serial, state in states.items() if state == "device"]
    for serial, state in states.items():
        if state != "device":
            if named or not ready:
                raise not_ready(serial, state)
            say(f"Leaving out {not_ready(serial, state)}")
    # One phone can be listed once for its cable and again for Wi-Fi.
    phones: dict[str, Phone] = {}
    for adb in sorted(ready, key=lambda adb: not adb.wireless):
        properties = dict(re.findall(r"^\[(.+?)\]: \[(.+)\]$", adb.shell("getprop"), re.MULTILINE))
        phones.setdefault(properties.get("ro.serialno", adb.serial), Phone(adb, properties))
    return list(phones.values())
