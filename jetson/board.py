"""A Jetson: what it is, and what its sensors read."""

import os
import random
import re
import shutil
import subprocess
import time
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from edge_sdk.jetson import tegrastats
from edge_sdk.jetson.monitors import Monitors
from edge_sdk.jetson.rails import Power
from edge_sdk.jetson.sysfs import read_text
from edge_sdk.jetson.thermal import Thermal

_MODULES = {
    "p3448-0003": "Jetson Nano 2GB",
    "p3448": "Jetson Nano",
    "p3310": "Jetson TX2",
    "p3489": "Jetson TX2",
    "p3636": "Jetson TX2 NX",
    "p3668": "Jetson Xavier NX",
    "p2888": "Jetson AGX Xavier",
    "p3767-000[01]": "Jetson Orin NX",
    "p3767-000[345]": "Jetson Orin Nano",
    "p3701": "Jetson AGX Orin",
    "p3834": "Jetson AGX Thor",
}
_POLL_S = 0.05


class Board:
    """On a machine that is no Jetson, `is_jetson` is false and whatever has no sensor is None."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._monitors = Monitors(root)
        self.thermal = Thermal(root)
        compatible = self._device_tree("compatible") or ""
        modules = (name for part, name in _MODULES.items() if re.search(f"nvidia,[^\0]*{part}", compatible))
        self.name = next(modules, None) or self._device_tree("model")
        self.l4t = _l4t_release(root)
        self.is_jetson = "nvidia,tegra" in compatible or "Jetson" in (self.name or "") or self.l4t is not None

    @classmethod
    def detect(cls, root: str | os.PathLike[str] = Path("/")) -> "Board":
        return cls(Path(root))

    def power(self) -> Power:
        """One reading: from sysfs, or else from tegrastats."""
        with closing(self.watch_power()) as readings:
            return next(readings)

    def watch_power(self) -> Generator[Power, None, None]:
        """Readings as they are taken, 10 to 20 a second. Close the generator to stop."""
        power = self._monitors.read()
        if power.total_w is None and (program := self._program("usr/bin", "tegrastats")):
            with closing(tegrastats.follow(program)) as lines:
                first = next(lines, None)
                if first and (first.total_w or (first.rails_w and not power.rails_w)):
                    yield first
                    yield from lines
        while True:
            yield self._monitors.read()
            # At even intervals, readings could fall on the same moment of every frame.
            time.sleep(_POLL_S * random.uniform(0.5, 1.5))

    @property
    def refresh_s(self) -> float:
        """How often the monitors take a new reading; 0 where each read starts one."""
        return self._monitors.settings.get("update_interval", 0) / 1000

    def power_mode(self) -> str | None:
        """The mode's name, such as "MAXN" or "15W". Its number means something else on each board."""
        if not (program := self._program("usr/sbin", "nvpmodel")):
            return None
        try:
            answer = subprocess.run([program, "-q"], stdin=subprocess.DEVNULL, capture_output=True, timeout=10)
        except (OSError, subprocess.TimeoutExpired):
            return None
        mode = re.search(r"NV Power Mode: *(.+)", answer.stdout.decode(errors="replace"))
        return mode[1].strip() if mode else None

    def details(self) -> dict[str, str]:
        """What a reader needs to repeat a measurement."""
        facts = {
            "L4T": self.l4t,
            "power mode": self.power_mode(),
            "clocks": {True: "pinned", False: "scaling", None: None}[self.thermal.clocks_pinned()],
            **{f"power sensor {name}": str(value) for name, value in self._monitors.settings.items()},
        }
        return {name: value for name, value in facts.items() if value}

    def _device_tree(self, name: str) -> str | None:
        folders = ("sys/firmware/devicetree/base", "proc/device-tree")
        return next(filter(None, (read_text(self._root / folder / name) for folder in folders)), None)

    def _program(self, folder: str, name: str) -> str | None:
        if not self.is_jetson:
            return None
        return shutil.which(name, path=self._root / folder) or shutil.which(name)


def _l4t_release(root: Path) -> str | None:
    if release := re.match(r"# R(\d+) .*?REVISION: ([\d.]+)", read_text(root / "etc/nv_tegra_release") or ""):
        return f"{release[1]}.{release[2]}"
    if not (root / "var/lib/dpkg/info/nvidia-l4t-core.list").exists():
        return None
    packages = (root / "var/lib/dpkg/status").read_text(errors="replace")
    core = re.search(r"^Package: nvidia-l4t-core\n(?:.+\n)*?Version: ([\d.]+)", packages, re.MULTILINE)
    return core[1] if core else None
