"""From a battery gauge's figures to watts. Makers disagree on the current's unit and on its sign."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median

from edge_sdk.benchmarking.android.adb import Adb
from edge_sdk.benchmarking.android.protocol import Sample
from edge_sdk.benchmarking.recording import Series

EXTERNAL_POWER = (
    "The phone is on external power, so its battery's current is not what the phone draws. To go wireless, "
    "run `adb tcpip 5555`, unplug the phone, run `adb connect PHONE_ADDRESS:5555` and measure again."
)
FAKED = "The phone's battery state is faked, which hides a charger. Run `adb shell dumpsys battery reset`."

# With its screen on, no phone draws less than 20 mA or more than 20 A, so the size of the number tells the unit.
_SMALLEST_MICROAMPS = 20_000
_PLAUSIBLE_W = (0.1, 30)
_PLAUSIBLE_V = (2.5, 10)  # one cell, or two in series
_COUNTER_STEPS = 5
_COUNTER_TOLERANCE = 1.5


@dataclass(frozen=True)
class BatteryState:
    powered: bool
    faked: bool
    temperature_c: float | None

    @property
    def no_power(self) -> str | None:
        return FAKED if self.faked else EXTERNAL_POWER if self.powered else None


@dataclass(frozen=True)
class Power:
    watts: Series
    convention: str  # what was inferred, for the report
    notes: list[str]


def read_state(adb: Adb) -> BatteryState:
    return parse_state(adb.shell("dumpsys", "battery"))


def parse_state(dump: str) -> BatteryState:
    """Makers add keys and whole sections, so only whole keys count for the temperature."""
    tenths = re.search(r"^[ \t]*temperature: (-?[0-9]{1,3})[ \t\r]*$", dump, re.MULTILINE)
    return BatteryState(
        powered=bool(re.search(r"(AC|USB|Wireless|Dock) powered: true", dump)),
        faked="UPDATES STOPPED" in dump or "UpdatesStopped: true" in dump,  # OPPO has a second switch
        temperature_c=int(tenths[1]) / 10 if tenths else None,
    )


def infer_power(samples: Sequence[Sample]) -> Power | str:
    """The power drawn, or the reason why the samples do not give it."""
    charges = [(sample.time_s, sample.charge) for sample in samples if sample.charge]
    steps = [now for before, now in pairwise(charges) if now[1] != before[1]]
    rising = len(steps) >= _COUNTER_STEPS and steps[-1][1] > steps[0][1]
    if rising or any(sample.plugged for sample in samples):
        return EXTERNAL_POWER
    readings = [
        (sample.time_s, sample.current, volts)
        for sample in samples
        if sample.current and (volts := _volts(sample.voltage))
    ]
    if not readings:
        return "This phone does not report its battery's current and voltage, so only an outside meter can measure it."

    # Unplugged, the battery can only discharge, so the usual sign is the sign of discharge.
    usual = median(current for _, current, _ in readings)
    unit, amps_per_count = ("µA", 1e-6) if abs(usual) >= _SMALLEST_MICROAMPS else ("mA", 1e-3)
    amps_per_count *= 1 if usual > 0 else -1
    watts = Series()
    for time_s, current, volts in readings:
        watts.add(time_s, current * amps_per_count * volts)
    if not _PLAUSIBLE_W[0] <= median(watts.values) <= _PLAUSIBLE_W[1]:
        return f"The battery reports a current of {usual:g}, which is plausible neither in µA nor in mA."

    notes = []
    if len(steps) >= _COUNTER_STEPS:
        (start_s, before), (end_s, after) = steps[0], steps[-1]
        counted_a = (before - after) * 1e-6 * 3600 / (end_s - start_s)  # the counter is in µAh
        read_a = fmean(current * amps_per_count for _, current, _ in readings)
        # Some makers count in mAh.
        if not any(1 / _COUNTER_TOLERANCE < counted_a * scale / read_a < _COUNTER_TOLERANCE for scale in (1, 1000)):
            notes.append(
                f"The battery's current averages {read_a:.2f} A, but its charge counter gives {counted_a:.2f} A. "
                "Trust this phone's energy figures only to compare bundles."
            )
    return Power(watts, f"{unit}, {'positive' if usual > 0 else 'negative'} when discharging", notes)


def _volts(reading: int | None) -> float | None:
    """Android asks for mV, and some phones give µV. Whole volts would be too coarse to use."""
    candidates = ((reading or 0) * scale for scale in (1e-3, 1e-6))
    return next((volts for volts in candidates if _PLAUSIBLE_V[0] <= volts <= _PLAUSIBLE_V[1]), None)
