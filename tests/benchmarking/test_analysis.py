import numpy as np
import pytest

from edge_sdk.benchmarking import summary
from edge_sdk.benchmarking.comparison import ratio
from edge_sdk.benchmarking.plan import alternate, cool_down
from edge_sdk.benchmarking.recording import Frames, Sensors, Series
from tests.benchmarking.simulation import START_S, frames, model, recording, results


def test_percentiles_by_stage():
    (result,) = results(recording(frames=frames(np.random.default_rng(0).permutation(101) + 1)))
    total = result.latency.total
    assert (total.count, total.p50, total.p90, total.p99) == pytest.approx((101, 51, 91, 100))
    assert result.latency.inference.p50 == pytest.approx(0.85 * 51)
    assert sum(window.frames for window in result.windows) == 101


@pytest.mark.parametrize(("count", "rough"), [(1, True), (99, True), (100, False)])
def test_a_p99_of_few_frames_is_flagged(count, rough):
    assert any("p99" in note for note in summary.notes(results(recording(frames=frames([5] * count))))) == rough


def test_a_sustained_run_shows_heat_throttling_and_slowing():
    times = (START_S + np.arange(0.25, 60, 0.5)).tolist()
    hot = [time > START_S + 30 for time in times]
    sensors = Sensors(
        temperatures_c={"gpu": Series(times, [time - 60 for time in times]), "cpu": Series(times, [50.0] * 120)},
        clocks_mhz={"gpu": Series(times, [500.0 if now else 1000.0 for now in hot])},
        throttling=Series(times, list(map(float, hot))),
    )
    (result,) = results(recording(frames=frames([10] * 3000 + [20] * 1500), sensors=sensors))
    rows = summary.sustained(result)[1]
    assert rows[0][2:] == ["10.0", "50", "gpu 1000", "no"]
    assert rows[-1][2:] == ["20.0", "100", "gpu 500", "yes"]
    assert result.notes == [
        "The device throttled, first between 30 s and 33 s.",
        "It slowed from 10.0 ms in the first window to 20.0 ms in the last.",
    ]


def test_a_frame_rate_that_is_missed_is_reported():
    assert "cannot keep up with 200" in results(recording(ms=10), fps=200)[0].notes[0]


def test_partial_runs_are_marked_and_empty_ones_left_out():
    (result,) = results(recording("a"), recording("b", frames=Frames(), complete=False), blocks=2)
    assert (result.bundle, result.complete) == ("a", False)
    assert "cut short" in result.notes[0]


def test_each_device_has_its_own_baseline():
    found = results(
        recording("a", 10), recording("b", 5), recording("a", 40, device="x"), recording("b", 10, device="x")
    )
    assert [result.versus and result.versus.latency.value for result in found] == pytest.approx([None, 0.5, None, 0.25])


def test_alternating_blocks_cancel_a_steady_drift():
    order = alternate("ab", 4)
    assert "".join(order) == "abbaabba"
    made = [recording(name, ms=10 * (0.9 if name == "b" else 1) * 1.02**turn) for turn, name in enumerate(order)]
    latency = results(*made, blocks=4)[1].versus.latency
    assert latency.low < latency.value == pytest.approx(0.9)


@pytest.mark.parametrize("blocks", [2, 4, 9])
def test_the_interval_holds_the_true_ratio_95_times_in_100(blocks):
    noise = np.exp(np.random.default_rng(blocks).normal(0, 0.05, (1000, 2, blocks)))
    intervals = [ratio(0.92 * own, base) for own, base in noise]
    assert 0.93 < np.mean([interval.low < 0.92 < interval.high for interval in intervals]) < 0.975


@pytest.mark.parametrize(
    ("int8_ms", "int8_w", "verdict"),
    [
        ((6, 6.1), 8, "int8 pays here: it takes 0.60x the time of float"),
        ((10.4, 10.5), 8, "int8 does not pay here"),
        ((9.8, 9.81), 8, "int8 does not pay here"),
        ((10, 10), 6, "int8 pays here: it takes 1.00x the time of float and 0.75x the energy"),
        ((8, 10), 8, "no clear gain"),
        ((9, 11), 8, "no clear gain"),
    ],
)
def test_int8_verdict(int8_ms, int8_w, verdict):
    made = [recording("float", 10, watts=8.0)] * 2 + [recording("int8", ms, watts=int8_w) for ms in int8_ms]
    note = results(*made, models={"int8": model("int8", int8_drop=0.8), "float": model()}, blocks=2)[0].notes[-1]
    assert verdict in note
    assert "loses an estimated 0.8 mAP points" in note


@pytest.mark.parametrize(
    ("int8", "other", "verdict"),
    [
        ({}, {"source": "renamed.pt"}, "int8 pays here"),
        ({}, {"source_sha256": "2" * 64}, "No verdict on int8: other is of another net.pt"),
        ({}, {"source_sha256": None}, "No verdict on int8: it is not recorded"),
        ({"source_sha256": None}, {"source_sha256": None}, "No verdict on int8: it is not recorded"),
        ({"fixed": False}, {"fixed": True}, None),
    ],
)
def test_int8_is_judged_only_against_the_same_model(int8, other, verdict):
    models = {"int8": model("int8", **int8), "other": model(**other)}
    notes = results(recording("int8", ms=5), recording("other"), models=models)[0].notes
    assert [note[: len(verdict or "")] for note in notes] == ([verdict] if verdict else [])


@pytest.mark.parametrize(("speedup", "notes"), [(0.9, 1), (1.5, 0)])
def test_without_a_float_twin_the_conversion_s_timing_speaks(speedup, notes):
    models = {"int8": model("int8", int8_speedup_at_conversion=speedup), "other": model(macs=10**9)}
    found = results(recording("int8"), recording("other", ms=1), models=models)[0].notes
    assert ["machine that converted it" in note for note in found] == [True] * notes


def test_cooling_ends_at_the_starting_temperature_or_the_limit():
    readings = iter([60.0, 41.5, 30.0])
    assert cool_down(lambda: next(readings), 40.0, limit_s=60) is None
    assert next(readings) == 30.0
    assert "--cooldown" in cool_down(lambda: 60.0, 40.0, limit_s=0)
    assert cool_down(lambda: None, None, limit_s=60) is None
