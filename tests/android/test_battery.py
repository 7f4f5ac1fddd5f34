import pytest

from edge_sdk.android.battery import EXTERNAL_POWER, infer_power
from edge_sdk.android.protocol import Sample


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
