import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import msgspec
import pytest

from android_demo.tools.apk import CORE_SOURCES
from android_demo.tools.libraries import compile_java, fetch_libraries
from android_demo.tools.ncnn_runner import build_runner
from tests.android.support import write_clusters
from tests.conftest import skip_unless_ci

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def need():
    def check(*programs):
        if missing := [program for program in programs if not shutil.which(program)]:
            skip_unless_ci(f"needs {', '.join(missing)}")

    return check


@pytest.fixture(scope="session")
def libraries(need):
    need("mvn", "javac")
    return fetch_libraries()


@pytest.fixture(scope="session")
def java(libraries, tmp_path_factory):
    """The command for a JVM that has the core. No Android class is on its path, so the core can import none."""
    classes = tmp_path_factory.mktemp("classes")
    jars = [libraries.desktop_onnxruntime, *(file for file in libraries.packaged if file.suffix == ".jar")]
    compile_java([CORE_SOURCES, HERE / "java"], jars, classes)
    classpath = os.pathsep.join(map(str, [classes, *jars]))
    # ONNX Runtime unpacks itself to the temporary folder, and a killed JVM would leave that behind.
    return ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", f"-Djava.io.tmpdir={classes}", "-cp", classpath]


@pytest.fixture(scope="session")
def runner(need, tmp_path_factory):
    need("cmake", "ninja")
    return build_runner(tmp_path_factory.mktemp("runner"))


@pytest.fixture
def core(java, tmp_path):
    """Sends requests to Probe.java, and returns its answers."""

    def ask(*requests):
        file = tmp_path / "requests.json"
        file.write_bytes(msgspec.json.encode(requests, enc_hook=str))
        done = subprocess.run([*java, "dev.edgesdk.core.Probe", file], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    return ask


@pytest.fixture
def attach(java, tmp_path, monkeypatch):
    """Puts the stand-in adb on PATH. Each call attaches a phone, with the settings that bin/adb reads."""
    phones, apk = tmp_path / "phones", tmp_path / "app.apk"
    phones.mkdir()
    apk.write_bytes(b"the stand-in only stores this")
    monkeypatch.setenv("PATH", str(HERE / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("PHONES", str(phones))
    monkeypatch.setenv("JAVA", " ".join(java))
    monkeypatch.setenv("EDGE_SDK_APK", str(apk))
    monkeypatch.delenv("ANDROID_SERIAL", raising=False)

    def add(serial="usb1", state="device", **settings):
        phone = phones / serial
        write_clusters(phone / "sys", [(3, 2016), (4, 2803), (1, 3187)])
        (phone / "state").write_text(state)
        settings = {"counts_per_amp": -1e6, **settings}
        (phone / "settings").write_text("".join(f"{k.upper()}={shlex.quote(str(v))}\n" for k, v in settings.items()))
        return phone

    return add
