import random

import pytest

from edge_sdk.benchmarking.android.battery import EXTERNAL_POWER, BatteryState, infer_power, parse_state
from edge_sdk.benchmarking.android.protocol import Sample
from tests.mangling import mangled

DUMP = "Current Battery Service state:\n  AC powered: false\n  USB powered: true\n  level: 85\n  temperature: 312\n"


def _samples(current=-900_000, voltage=4000, counted_a=None, counts_per_ah=1e6, plugged_at=None):
    return [
        Sample(
            time_s=second,
            plugged=second == plugged_at,
            thermal_status=0,
            clocks_mhz={},
            current=current,
            voltage=voltage,
            charge=None if counted_a is None else round((4 - counted_a * second / 3600) * counts_per_ah),
        )
        for second in range(120)
    ]


@pytest.mark.parametrize(("current", "voltage"), [(-900_000, 4000), (900, 4_000_000), (-450, 8000)])
def test_units_are_inferred(current, voltage):
    assert infer_power(_samples(current, voltage)).watts.values == pytest.approx([3.6] * 120)


@pytest.mark.parametrize(
    ("samples", "reason"),
    [
        ([], "does not report"),
        (_samples(current=None), "does not report"),
        (_samples(current=0), "does not report"),
        (_samples(voltage=4), "does not report"),
        (_samples(current=-3), "plausible neither"),
        (_samples(current=-15_000), "plausible neither"),
        (_samples(plugged_at=60), EXTERNAL_POWER),
        (_samples(counted_a=-0.9), EXTERNAL_POWER),
    ],
)
def test_no_figure_is_made_up(samples, reason):
    assert reason in infer_power(samples)


def test_the_charge_counter_checks_the_current():
    assert not infer_power(_samples(counted_a=0.9)).notes
    assert not infer_power(_samples(counted_a=0.9, counts_per_ah=1e3)).notes
    assert "its charge counter gives 1.80 A" in infer_power(_samples(counted_a=1.8)).notes[0]


@pytest.mark.parametrize(
    ("dump", "expected"),
    [
        (DUMP.replace("\n", "\r\n"), BatteryState(True, False, 31.2)),
        (DUMP.replace("\n  USB", "USB"), BatteryState(True, False, 31.2)),
        (DUMP.replace("true", "false").replace("312", "-55"), BatteryState(False, False, -5.5)),
        (f"  Max temperature: 600\n  UpdatesStopped: true\n{DUMP}", BatteryState(True, True, 31.2)),
        (DUMP.replace("312", "-2147483648"), BatteryState(True, False, None)),
        ("\n" * 1_000_000, BatteryState(False, False, None)),  # a pattern that crossed lines would take hours
    ],
    ids=["CRLF", "a lost line break", "unplugged in frost", "a maker's own section", "no sensor", "blank lines"],
)
def test_the_battery_dump_as_phones_print_it(dump, expected):
    assert parse_state(dump) == expected


def test_a_mangled_dump_hides_no_charger_and_invents_no_heat():
    chance = random.Random(0)
    for _ in range(5000):
        state = parse_state(dump := mangled(DUMP, chance))
        assert state.powered or "USB powered: true" not in dump
        assert state.temperature_c is None or abs(state.temperature_c) < 100
