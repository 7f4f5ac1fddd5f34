import numpy as np
import pytest

from edge_sdk.benchmarking.recording import Sensors, Series
from tests.benchmarking.simulation import IDLE_W, START_S, frames, recording, results

SECONDS, WARMUP_S, FRAME_MS = 60, 3, 20
STEPS = ([0, 11.3, 29.9, 47.1, SECONDS], [9.0, 14.0, 6.0, 11.0])
TRUE_MJ = 1000 * np.dot(np.diff(STEPS[0]), STEPS[1]) / (1000 * SECONDS / FRAME_MS)


def true_power(times):
    changes = [-WARMUP_S, *STEPS[0][1:]]
    return np.array([IDLE_W, *STEPS[1], IDLE_W])[np.searchsorted(changes, times - START_S, side="right")]


def measure(seed, jitter=0.0, refresh_s=0.0, dropouts=0, noise_w=0.0, crowded=False):
    random = np.random.default_rng(seed)
    times = START_S - 4 + np.cumsum(0.05 * random.uniform(1 - jitter, 1 + jitter, 1400))
    if crowded:  # a busy machine reads the sensor less often, which would skew a plain mean
        times = times[(true_power(times) < 10) | (np.arange(len(times)) % 4 == 0)]
    for start in random.uniform(START_S, START_S + SECONDS, dropouts):
        times = times[(times < start) | (times > start + 1)]
    updated = times - (times + random.uniform(0, 1)) % refresh_s if refresh_s else times
    values = true_power(updated) + random.normal(0, noise_w, len(times))
    sensors = Sensors(power_w=Series(times.tolist(), values.tolist()), scope="module", refresh_s=refresh_s)
    return results(recording(ms=FRAME_MS, seconds=SECONDS, sensors=sensors))[0]


FAULTS = {
    "steps": {},
    "jitter": {"jitter": 0.9, "noise_w": 0.5},
    "uneven": {"crowded": True},
    "slow updates": {"refresh_s": 1.0},
    "dropouts": {"dropouts": 8},
    "all at once": {"jitter": 0.9, "noise_w": 0.5, "refresh_s": 1.0, "dropouts": 8},
}


@pytest.mark.parametrize("faults", FAULTS.values(), ids=FAULTS)
def test_energy_is_within_2_percent_of_the_truth(faults):
    for seed in range(10):
        assert measure(seed, **faults).energy.mj_per_frame == pytest.approx(TRUE_MJ, rel=0.02)


def test_gross_and_above_idle():
    energy = results(recording(ms=10, watts=8.0))[0].energy
    assert (energy.power_w, energy.idle_w, energy.scope) == (pytest.approx(8), pytest.approx(3), "module")
    assert (energy.mj_per_frame, energy.mj_above_idle, energy.frames_per_joule) == pytest.approx((80, 50, 12.5))


def test_at_a_fixed_rate_a_frame_pays_for_the_wait_after_it():
    (result,) = results(recording(watts=5.0, frames=frames([10] * 100, fps=10)), fps=10)
    assert (result.fps, result.energy.mj_per_frame) == pytest.approx((10, 500))


def test_a_block_cut_before_any_reading_does_not_dilute_the_energy():
    stub = recording(seconds=0.02, sensors=Sensors(scope="module", refresh_s=0), complete=False)
    assert results(recording(watts=8.0), stub)[0].energy.mj_per_frame == pytest.approx(80)


def silent_for_half():
    made = recording(watts=8.0)
    del made.sensors.power_w.time_s[120:220], made.sensors.power_w.values[120:220]
    return made


def with_sensor(**changes):
    made = recording(watts=8.0)
    for name, value in changes.items():
        setattr(made.sensors, name, value)
    return made


@pytest.mark.parametrize(
    ("made", "reason"),
    [
        (recording(), "no power sensor"),
        (with_sensor(no_power="The phone is charging."), "charging"),
        (recording(watts=8.0, seconds=0.3), "Too few power samples: 6"),
        (with_sensor(refresh_s=5.0), "Too few power samples: 3"),
        (with_sensor(refresh_s=None), "Too few power samples: 1"),
        (silent_for_half(), "silent for 5"),
        (recording(watts=0.0), "zero or less"),
    ],
)
def test_no_figure_comes_with_its_reason(made, reason):
    (result,) = results(made)
    assert result.energy is None
    assert reason in result.no_energy
    assert 0 not in result.power_w.values


def test_a_run_below_idle_has_no_figure_above_idle():
    (result,) = results(recording(watts=2.5))
    assert result.energy.mj_above_idle is None
    assert "Idle power was no lower" in result.notes[0]


def test_idle_drift_and_scatter_are_flagged():
    made = recording(watts=8.0)
    values = made.sensors.power_w.values
    values[-70:] = [4.0] * 70
    values[90:270] = np.random.default_rng(0).choice([2.0, 14.0], 180).tolist()
    notes = " ".join(results(made)[0].notes)
    assert "drifted from 3.00 W to 4.00 W" in notes
    assert "uncertain by about" in notes
