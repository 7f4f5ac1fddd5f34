"""Temperatures, clocks and throttling. These files are Linux's own, so they serve on a Pi or a laptop too."""

import re
from pathlib import Path

from edge_sdk.jetson.sysfs import read_int, read_text

_DEAD_BELOW_C = -200  # JetPack 5 shows a powered-down zone as -256 °C
_THROTTLES = re.compile(r"cpufreq|devfreq|throttle-alert|-balanced|tegra-heavy")  # fans are cooling devices too
_GPU = re.compile(r"gpu(?!-nvd)|gp10b|gv11b|ga10b")


class Thermal:
    def __init__(self, root: Path) -> None:
        self._zones: dict[str, Path] = {}
        for zone in sorted(root.glob("sys/class/thermal/thermal_zone*")):
            name = re.sub(r"[-_]therm(al)?$", "", (read_text(zone / "type") or zone.name).lower())
            if name != "pmic-die":  # always 100 °C: there is no sensor behind it
                self._zones[zone.name if name in self._zones else name] = zone / "temp"
        self._throttles = [
            device / "cur_state"
            for device in root.glob("sys/class/thermal/cooling_device*")
            if _THROTTLES.search(read_text(device / "type") or "")
        ]
        self._overcurrent = list(root.glob("sys/class/hwmon/hwmon*/oc[0-9]_event_cnt"))
        self._overcurrent_events = self._count_overcurrent()
        self._cpus = sorted(root.glob("sys/devices/system/cpu/cpufreq/policy*"))
        self._gpus = sorted(path for path in root.glob("sys/class/devfreq/*") if _GPU.search(path.name))

    def temperatures_c(self) -> dict[str, float | None]:
        """By zone, such as "cpu", "gpu" and "tj". A zone that is powered down has None."""
        readings = {name: read_int(file) for name, file in self._zones.items()}
        return {
            name: milli / 1000 if milli is not None and milli / 1000 > _DEAD_BELOW_C else None
            for name, milli in readings.items()
        }

    def hottest_c(self) -> float | None:
        return max((degrees for degrees in self.temperatures_c().values() if degrees is not None), default=None)

    def clocks_mhz(self) -> dict[str, float]:
        """The fastest CPU cluster, and the GPU."""
        clocks = {
            "cpu": max((read_int(cpu / "scaling_cur_freq") or 0 for cpu in self._cpus), default=0) / 1e3,
            "gpu": max((read_int(gpu / "cur_freq") or 0 for gpu in self._gpus), default=0) / 1e6,
        }
        return {name: mhz for name, mhz in clocks.items() if mhz}

    def clocks_pinned(self) -> bool | None:
        """Whether each clock's floor is at its ceiling, as `jetson_clocks` leaves them."""
        limits = [(read_int(cpu / "scaling_min_freq"), read_int(cpu / "scaling_max_freq")) for cpu in self._cpus]
        limits += [(read_int(gpu / "min_freq"), read_int(gpu / "max_freq")) for gpu in self._gpus]
        pinned = [low == high for low, high in limits if low and high]
        return all(pinned) if pinned else None

    def throttled(self) -> bool | None:
        """Whether heat caps a clock now, or too much current has since the last call. None: the kernel does not say."""
        if not self._throttles and not self._overcurrent:
            return None
        before, self._overcurrent_events = self._overcurrent_events, self._count_overcurrent()
        return self._overcurrent_events > before or any(map(read_int, self._throttles))

    def _count_overcurrent(self) -> int:
        return sum(read_int(file) or 0 for file in self._overcurrent)
