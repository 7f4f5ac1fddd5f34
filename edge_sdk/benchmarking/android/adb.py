"""Talking to phones through the `adb` program."""

import shlex
import subprocess
from dataclasses import dataclass

from edge_sdk.core.errors import EdgeError

_TIMEOUT_S = 30
TRANSFER_TIMEOUT_S = 600
CONNECT = "Turn on USB debugging and plug it in, or run `adb connect ADDRESS:PORT`."
_NOT_READY = {
    "unauthorized": ("the phone has not authorised this computer", "Unlock it and accept its debugging prompt."),
    "offline": ("the phone was disconnected", "Check the cable or the Wi-Fi, and run `adb reconnect offline`."),
    "no": ("this user may not open the phone's USB port", "Install Android's udev rules, and join the plugdev group."),
    "absent": ("the phone is not connected", CONNECT),
}


@dataclass(frozen=True)
class Adb:
    serial: str

    @property
    def wireless(self) -> bool:
        return ":" in self.serial or "._tcp" in self.serial

    def run(self, *arguments: object, check: bool = True, timeout_s: float = _TIMEOUT_S) -> str:
        """What adb prints. Without `check`, a failure gives no output, unless the phone is gone."""
        done = _adb("-s", self.serial, *arguments, place=self.serial, timeout_s=timeout_s)
        if done.returncode == 0:
            return done.stdout
        state = device_states().get(self.serial, "offline")
        if state != "device":
            raise not_ready(self.serial, state)
        if check:
            reason = " ".join(f"{done.stdout} {done.stderr}".split())[-400:]
            raise EdgeError(self.serial, f"adb {arguments[0]} failed ({reason})", "Check the phone and run again.")
        return ""

    def shell(self, *words: object, check: bool = True, timeout_s: float = _TIMEOUT_S) -> str:
        # adb joins its arguments for the phone's shell to split again, so each word is quoted for that shell.
        return self.run("shell", shlex.join(map(str, words)), check=check, timeout_s=timeout_s)


def device_states() -> dict[str, str]:
    """Each attached serial, and the first word of its state: `device` when it is ready."""
    done = _adb("devices", place="adb", timeout_s=_TIMEOUT_S)
    if done.returncode:
        raise EdgeError("adb", f"it cannot list devices ({done.stderr.strip()[-400:]})", "Run `adb kill-server`.")
    rows = (line.split("\t", 1) for line in done.stdout.splitlines() if "\t" in line)
    return {serial: state.partition(" ")[0] for serial, state in rows}


def not_ready(serial: str, state: str) -> EdgeError:
    return EdgeError(serial, *_NOT_READY.get(state, (f"the phone is in {state} mode", "Let it start up fully.")))


def _adb(*arguments: object, place: str, timeout_s: float) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            ["adb", *map(str, arguments)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout_s,
        )
    except FileNotFoundError as error:
        next_step = "Install Android's platform tools (on Debian: apt install adb), and put adb on PATH."
        raise EdgeError("adb", "the program was not found", next_step) from error
    except subprocess.TimeoutExpired as error:
        cause = f"adb gave no answer in {timeout_s:g} s, so the phone seems to be disconnected"
        raise EdgeError(place, cause, "Check the cable or the Wi-Fi, and any prompt on the phone.") from error
