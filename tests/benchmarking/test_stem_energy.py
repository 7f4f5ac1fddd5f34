import pytest

from benchmarks import stem_energy
from edge_sdk.bundle.reading import open_bundle
from tests.benchmarking.simulation import recording, results


def test_one_command_converts_and_compares_the_stems(tmp_path, capsys):
    small = ["--target=onnx", "--width=8", "--imgsz=64", "-o", str(tmp_path)]
    assert stem_energy.main([*small, "--duration", "0.1", "--blocks", "1", "--threads", "1", "--cooldown", "0"]) == 0
    out = capsys.readouterr().out
    assert "focus-sliced against stride: time" in out
    assert "focus-folded against stride: time" in out
    layers = {name: open_bundle(tmp_path / "onnx-w8-64" / name).manifest.layers for name in stem_energy.STEMS}
    stem_macs = [next(layer.macs for layer in own if layer.macs) for own in layers.values()]
    assert stem_macs == [32 * 32 * 8 * taps for taps in (27, 108, 108)]
    assert len(layers["focus-sliced"]) > len(layers["focus-folded"])


@pytest.mark.parametrize(
    ("focus_w", "expected"),
    [
        ((9.15, 9.2, 9.25), "power -8.0% (-9.2% to -6.8%). That fits"),
        ((9.9, 10.0, 10.1), "ruled out"),
        ((8.5, 9.5, 10.5), "too uncertain"),
        ((None, None, None), "unchecked"),
    ],
)
def test_the_claim_is_judged_by_the_interval(focus_w, expected):
    made = [recording("stride", watts=10.0)] * 3 + [recording("focus", watts=watts) for watts in focus_w]
    baseline, focus = results(*made, blocks=3)
    assert expected in stem_energy.verdict(focus, baseline)
