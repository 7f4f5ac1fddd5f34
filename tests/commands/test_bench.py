import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from edge_sdk.benchmarking import local
from edge_sdk.benchmarking.storage import read_results
from edge_sdk.commands.bench import main
from edge_sdk.demo import WEIGHTS
from edge_sdk.demo.scenes import write_dataset
from edge_sdk.jetson import Board
from tests.benchmarking.simulation import recording
from tests.conftest import skip_unless_ci
from tests.jetson import boards
from tests.jetson.test_power import LINES

QUICK = ["--duration", "0.2", "--threads", "1", "--cooldown", "0"]
# The command, on the board under the folder that the first argument names. It checkpoints at every update.
ON_BOARD = """
import signal, sys
from edge_sdk.benchmarking import local
from edge_sdk.commands.bench import main
from edge_sdk.jetson import Board
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
board = Board.detect(sys.argv[1])
Board.detect = lambda: board
local._CHECKPOINT_S = 0.1
sys.exit(main(sys.argv[2:]))
"""


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    """The machine's sensors: none, until a test lays some out here."""
    monkeypatch.setattr(Board, "detect", lambda: Board(tmp_path / "root"))
    return tmp_path / "root"


def bench(capsys, *arguments):
    assert main([*map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)["results"]


def test_one_bundle_in_a_table(demo_bundle, capsys):
    assert main([str(demo_bundle("ncnn")), *QUICK]) == 0
    table = capsys.readouterr().out
    for expected in ("ncnn CPU", "Load", "First frame", "p50 / p90 / p99", "postprocess", "Peak memory"):
        assert expected in table
    assert "no power sensor" in table
    assert "Power, W" not in table


def test_three_engines_are_compared_scored_saved_and_reopened(demo_bundle, scenes, capsys, tmp_path):
    bundles = [demo_bundle(target) for target in ("ncnn", "tflite", "onnx")]
    options = ["--blocks", 2, "--data", scenes, "--images", scenes.parent / "images", "--save", tmp_path / "out"]
    found = bench(capsys, *bundles, *QUICK, *options)
    assert [result["provider"] for result in found] == ["ncnn CPU", "LiteRT XNNPACK", "CPUExecutionProvider"]
    for result in found:
        assert result["complete"]
        assert len(result["blocks"]) == 2
        assert result["map"] > 50
        assert result["model"]["source_sha256"] == hashlib.sha256(WEIGHTS.read_bytes()).hexdigest()
        assert 20 < result["peak_memory_mb"] < 200  # its own, not that of this process, which holds PyTorch
    ratio = found[1]["versus"]["latency"]
    assert ratio["low"] <= ratio["value"] <= ratio["high"]
    assert bench(capsys, tmp_path / "out") == found
    assert "Speed against accuracy" in (tmp_path / "out/benchmark.html").read_text(encoding="utf-8")


def test_on_a_jetson_energy_is_measured_and_nothing_is_written(demo_bundle, capsys, root):
    boards.orin_nano(root)
    before = {path: path.stat().st_mtime_ns for path in root.rglob("*")}
    (result,) = bench(capsys, demo_bundle("ncnn"), "--duration", 2, "--threads", 1, "--fps", 5)
    assert (result["device"], result["details"]["L4T"]) == ("Jetson Orin Nano", "36.4.3")
    assert result["fps"] <= 5.001
    energy = result["energy"]
    assert (energy["power_w"], energy["idle_w"], energy["scope"]) == (pytest.approx(5), pytest.approx(5), "module")
    assert energy["mj_per_frame"] == pytest.approx(5000 / result["fps"])
    assert energy["mj_above_idle"] in (None, pytest.approx(0, abs=1e-6))
    assert result["windows"][0]["temperature_c"] == 47
    assert before == {path: path.stat().st_mtime_ns for path in root.rglob("*")}


def children(pid):
    return [child for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()]


def alive(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def wait_until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("it never happened")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("ending", ["Ctrl-C", "SIGTERM", "SIGHUP", "SIGKILL", "worker killed"])
def test_an_interrupted_run_keeps_its_frames_and_leaves_no_process(demo_bundle, tmp_path, root, ending):
    boards.identity(root, "NVIDIA Jetson", ["tegra234"])
    boards.tegrastats(root, LINES["orin nano"][0])
    saved = tmp_path / "out/benchmark.json"
    # Short turns keep the idle time short; the first is interrupted.
    arguments = [root, demo_bundle("ncnn"), "--duration=400", "--blocks=100", "--threads=1", "--save", saved.parent]
    command = [sys.executable, "-c", ON_BOARD, *arguments, "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as process:
        try:
            wait_until(saved.exists)
            helpers = children(process.pid)
            (worker,) = set(helpers) - {(root / "pid").read_text()}
            if ending == "Ctrl-C":
                os.killpg(process.pid, signal.SIGINT)
            elif ending == "worker killed":
                os.kill(int(worker), signal.SIGKILL)
            else:
                process.send_signal(signal.Signals[ending])
            out, errors = process.communicate(timeout=60)
        finally:
            process.kill()
    assert len(helpers) == 2
    wait_until(lambda: not any(map(alive, helpers)))
    (result,) = read_results(saved)
    assert result.latency.total.count > 0
    assert not result.complete
    assert "Traceback" not in errors
    assert process.returncode == {"SIGKILL": -9, "worker killed": 1}.get(ending, 130)
    if ending != "SIGKILL":
        assert json.loads(out)["results"][0]["latency"]["total"]["count"] >= result.latency.total.count
    if ending == "worker killed":
        assert "ended (signal 9" in errors


def test_a_stem_s_provider_is_named(demo_bundle, capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    status = main([str(demo_bundle("ncnn")), *QUICK, "--stem", "opencl"])
    out, errors = capsys.readouterr()
    if status and "OpenCL" in errors:
        skip_unless_ci("needs pyopencl and an OpenCL driver such as pocl-opencl-icd")
    assert "ncnn CPU, stem on OpenCL" in out


def test_the_worker_imports_nothing_from_the_current_folder(demo_bundle, capsys, tmp_path, monkeypatch):
    (tmp_path / "numpy.py").write_text("raise SystemExit(3)")
    shutil.copytree(demo_bundle("ncnn"), tmp_path / "-m [red]é")
    monkeypatch.chdir(tmp_path)
    assert bench(capsys, "./-m [red]é", *QUICK)[0]["bundle"] == "-m [red]é"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--duration", "0"], "out of range"),
        (["--duration", "nan"], "out of range"),
        (["--blocks", "0"], "out of range"),
        (["--fps", "-1"], "out of range"),
        (["--on", "iphone"], "local, android or android:SERIAL"),
        (["--images", "absent.jpg"], "cannot be opened"),
        (["--device", "tensorrt"], "ncnn bundles cannot run on it"),
        (["--threads", "0"], "out of range"),
    ],
)
def test_bad_options_end_with_one_message(demo_bundle, capsys, options, message):
    assert main([str(demo_bundle("ncnn")), *options]) == 1
    out, errors = capsys.readouterr()
    assert not out
    assert message in errors.splitlines()[-1]


def test_saving_adds_to_earlier_results_only_on_request(demo_bundle, capsys, tmp_path, monkeypatch):
    saved = Path(shutil.copy(Path(__file__).parents[1] / "benchmarking/format-1.json", tmp_path / "benchmark.json"))
    earlier = read_results(saved)
    with monkeypatch.context() as patch:
        patch.setattr(local, "benchmark", lambda *_: pytest.fail("it should refuse before measuring"))
        assert main([str(demo_bundle("ncnn")), "--save", str(tmp_path)]) == 1
    assert "would replace" in capsys.readouterr().err
    bench(capsys, saved, demo_bundle("ncnn"), *QUICK, "--save", tmp_path)
    assert read_results(saved)[:-1] == earlier


@pytest.fixture
def instant(monkeypatch):
    """Blocks that take no time, for tests of what surrounds them. Returns a list of things to do during one."""
    meanwhile = []

    def benchmark(bundles, _plan, keep, _board):
        while meanwhile:
            meanwhile.pop()()
        for bundle in bundles:
            keep(recording(str(bundle.path), seconds=0.1))

    monkeypatch.setattr(local, "benchmark", benchmark)
    return meanwhile


@pytest.mark.parametrize("adding", [False, True])
def test_a_second_run_into_a_folder_in_use_is_refused(demo_bundle, capsys, tmp_path, instant, adding):
    out = tmp_path / "out"
    earlier = bench(capsys, demo_bundle("ncnn"), "--save", out) if adding else []
    arguments = [*[out] * adding, demo_bundle("ncnn"), *QUICK, "--blocks=1", "--save", out]
    command = [sys.executable, "-c", ON_BOARD, tmp_path, *arguments]
    second = []
    instant.append(lambda: second.append(subprocess.run(command, capture_output=True, text=True, check=False)))
    bench(capsys, *arguments)
    assert second[0].returncode == 1 and "another edge-bench is saving there" in second[0].stderr
    assert len(bench(capsys, out, demo_bundle("ncnn"), "--save", out)) == len(earlier) + 2


def test_scores_on_two_datasets_of_one_name_get_two_rows(demo_bundle, capsys, tmp_path, instant, monkeypatch):
    for count in (2, 3):
        monkeypatch.chdir(write_dataset(tmp_path / str(count), train=0, val=count).parent)
        earlier = [str(tmp_path / "out")] * (count == 3)
        assert main([*earlier, str(demo_bundle("ncnn")), "--data=data.yaml", "--save", str(tmp_path / "out")]) == 0
    table = capsys.readouterr().out
    assert "mAP50-95 on data.yaml (1)" in table and "mAP50-95 on data.yaml (2)" in table


def test_work_that_is_left_undone_is_a_failure(demo_bundle, scenes, capsys, monkeypatch):
    def error(*arguments):
        assert main(list(map(str, arguments))) == 1
        return capsys.readouterr().err

    assert "cannot be scored again" in error(Path(__file__).parents[1] / "benchmarking/format-1.json", "--data", scenes)
    assert "only the manifest" in error(demo_bundle("ncnn") / "manifest.json")
    cut_short = recording(str(demo_bundle("ncnn")), seconds=0.1, complete=False)
    monkeypatch.setattr(local, "benchmark", lambda _bundles, _plan, keep, _board: keep(cut_short))
    assert "ended early" in error(demo_bundle("ncnn"))
