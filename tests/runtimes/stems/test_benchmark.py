"""The benchmark runs, and its peers do the same work as the kernel: it checks each against the reference."""

import pytest

from benchmarks import focus_kernels, focus_peers
from tests.runtimes.stems.cases import SPEC


@pytest.fixture(autouse=True)
def small_job(monkeypatch):
    for name, value in {
        "SPEC": SPEC,
        "CHECKED_SIZES": [(5, 7)],
        "TIMED_SIZES": [(90, 160)],
        "RUNS_IN_BLOCK": 1,
    }.items():
        monkeypatch.setattr(focus_kernels, name, value)


def test_opencl(opencl, monkeypatch, capsys):
    monkeypatch.setattr(opencl.OpenClStem.__init__, "__defaults__", (((16, 8),),))
    status = focus_kernels.main(["--blocks", "1"])
    printed = capsys.readouterr().out
    assert all(word in printed for word in ("Upload", "Download", "direct", "CPU path", "target of 2.5x"))
    assert status == ("missed" in printed)


@pytest.mark.usefixtures("cuda_on_cpu")
def test_cuda_fails_when_slower_than_its_target(monkeypatch, capsys):
    monkeypatch.setattr(
        focus_kernels, "PyTorchPath", lambda spec, stage, _: focus_peers.PyTorchPath(spec, stage, "cpu")
    )
    monkeypatch.setattr(focus_kernels, "TARGETS", {"cuda": 1e9})
    assert focus_kernels.main(["--cuda", "--blocks", "1"]) == 1
    assert "is missed" in capsys.readouterr().out
