"""The INA3221 and INA238 power monitors, as three kernel drivers show them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from edge_sdk.jetson.rails import UNCONNECTED, Power, add_up
from edge_sdk.jetson.sysfs import is_forbidden, read_int, read_text

# Bus and hwmon numbers differ between boards, and between boots.
_IIO = "sys/bus/i2c/drivers/ina3221x/*/iio:device*"
_HWMON = ("sys/bus/i2c/drivers/ina*/*/hwmon/hwmon*", "sys/class/hwmon/hwmon*")
_FORBIDDEN = "Permission to read the power sensors was denied. Run as root, or let your user read {}."


@dataclass(frozen=True)
class _Rail:
    factors: tuple[Path, ...]
    scale: float  # from the product of those files' numbers to watts

    def read_w(self) -> float | None:
        numbers = [number for number in map(read_int, self.factors) if number is not None]
        return math.prod(numbers) * self.scale if len(numbers) == len(self.factors) else None


class Monitors:
    def __init__(self, root: Path) -> None:
        self._rails: dict[str, _Rail] = {}
        self.settings: dict[str, int] = {}  # the largest of each among the chips
        files: list[Path] = []
        for folder, driver in _chips(root):
            for label, rail in _channels(folder, driver):
                files += [label, *rail.factors]
                # Thor's INA238 sits on the supply, and may have no label.
                name = read_text(label) or ("VIN" if driver == "ina238" else None)
                if name and name != UNCONNECTED:
                    self._rails.setdefault(name, rail)
            for setting in ("update_interval", "samples"):
                if (value := read_int(folder / setting)) is not None:
                    self.settings[setting] = max(value, self.settings.get(setting, 0))
        self._forbidden = next(filter(is_forbidden, files), None)

    def read(self) -> Power:
        power = add_up({name: rail.read_w() for name, rail in self._rails.items()})
        if power.total_w is None and self._forbidden:
            return replace(power, no_total=_FORBIDDEN.format(self._forbidden.parent))
        return power


def _chips(root: Path) -> Iterator[tuple[Path, str]]:
    for folder in sorted(root.glob(_IIO)):
        yield folder, "ina3221x"
    folders = (folder.resolve() for pattern in _HWMON for folder in sorted(root.glob(pattern)))
    for folder in dict.fromkeys(folders):
        driver = read_text(folder / "name") or folder.parents[2].name
        if driver in ("ina3221", "ina238"):
            yield folder, driver


def _channels(folder: Path, driver: str) -> list[tuple[Path, _Rail]]:
    """Each channel's label file, and its rail."""
    if driver == "ina3221x":  # mW
        return [(folder / f"rail_name_{k}", _Rail((folder / f"in_power{k}_input",), 1e-3)) for k in range(3)]
    if driver == "ina238":  # µW
        return [(folder / "label", _Rail((folder / "power1_input",), 1e-6))]
    return [  # mV times mA. Channels past 3 are shunt voltages and sums
        (folder / f"in{k}_label", _Rail((folder / f"in{k}_input", folder / f"curr{k}_input"), 1e-6)) for k in (1, 2, 3)
    ]
