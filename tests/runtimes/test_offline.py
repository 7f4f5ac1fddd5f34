"""Nothing of ours uses the network. Each program runs where there is none, and strace sees what native code tries."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.conftest import skip_unless_ci

NO_NETWORK = ["unshare", "--map-root-user", "--net"]


@pytest.fixture
def watch(tmp_path_factory):
    """Runs a program, and gives its output, its attempts to reach an address and the files left in its home."""
    if not shutil.which("strace") or subprocess.run([*NO_NETWORK, "true"], capture_output=True).returncode:
        skip_unless_ci("needs strace, and leave to make a network namespace")

    def run(code, *arguments, **settings):
        home, trace = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("trace") / "calls"
        # Nothing else is passed on: ONNX Runtime is silent anyway where it finds a variable such as CI.
        environment = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
        strace = ["strace", "--follow-forks", "--seccomp-bpf", "--trace=connect,sendto,sendmsg", f"--output={trace}"]
        command = [*NO_NETWORK, *strace, sys.executable, "-c", code, *arguments]
        output = subprocess.check_output(command, env={**environment, "HOME": home, **settings}, text=True)
        attempts = [line for line in trace.read_text().splitlines() if "AF_INET" in line]
        return output, attempts, [file.name for file in home.rglob("*") if file.is_file()]

    return run


def test_the_watch_sees_native_code(watch):
    code = "import ctypes; ctypes.CDLL(None).gethostbyname(b'host.invalid')"
    assert watch(code)[1]


def test_converting_and_running_never_start_onnx_runtime_s_uploader(watch, tmp_path):
    """It would first upload after some 9 seconds, but it stores an id of the device at once."""
    code = """
import sys, torch, edge_sdk
bundle = edge_sdk.convert(torch.nn.Conv2d(3, 4, 3), "onnx", output=sys.argv[1], imgsz=32, pixels="rgb01")
print(edge_sdk.load(bundle)(torch.zeros(32, 32, 3).byte().numpy())[0].shape)
"""
    output, attempts, files = watch(code, tmp_path / "bundle")
    assert "(1, 4, 30, 30)" in output and not attempts and not files


def test_a_user_may_ask_for_telemetry(watch):
    assert "deviceid" in watch("import edge_sdk, onnxruntime", ORT_DISABLE_TELEMETRY="0")[2]


def test_an_uploader_that_the_program_started_hears_nothing_more(watch):
    code = "import onnxruntime as ort; ort.disable_telemetry_events = lambda: print('off'); import edge_sdk"
    assert watch(code)[0] == "off\n"
    assert watch(code, ORT_DISABLE_TELEMETRY="0")[0] == ""


def test_ultralytics_looks_up_no_host_until_the_program_needs_to_know(watch):
    code = """
import os, socket
from edge_sdk.core.offline import require_ultralytics
require_ultralytics("ultralytics.nn.tasks")
require_ultralytics("ultralytics.utils.callbacks.base")
from ultralytics.utils import checks
socket.getaddrinfo = lambda *_: []  # as if online
print(bool(checks.ONLINE), "YOLO_OFFLINE" in os.environ)
"""
    output, attempts, _ = watch(code)
    assert output.endswith("True False\n") and not attempts
