import re
import struct
import subprocess
import zipfile
from pathlib import Path

import pytest

from android_demo.tools import toolchain
from android_demo.tools.apk import build_apk
from android_demo.tools.common import SETTINGS
from android_demo.tools.elf import require_page_alignment
from edge_sdk import EdgeError
from edge_sdk.benchmarking.android.app import PACKAGE
from edge_sdk.benchmarking.android.phones import MIN_SDK

# The parts of the Java library that Android has. Android's class archive leaves them out.
ANDROID_JAVA_PACKAGES = re.compile(
    r"java/(io|lang(/annotation|/reflect)?|math|net|nio(/charset|/file(/attribute)?)?|security|sql|text|time"
    r"|util(/concurrent(/atomic|/locks)?|/function|/logging|/regex|/stream|/zip)?)/[^/]+"
)


@pytest.fixture(scope="module")
def apk(need, runner, tmp_path_factory):
    need("mvn", "javac", *map(toolchain.tool, ("aapt2", "zipalign", "apksigner", "dexdump")))
    return build_apk(tmp_path_factory.mktemp("apk"))


def _output(tool, *arguments):
    command = [toolchain.tool(tool), *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True, errors="replace").stdout


@pytest.fixture(scope="module")
def manifest(apk):
    return _output("aapt2", "dump", "xmltree", "--file", "AndroidManifest.xml", apk)


@pytest.fixture(scope="module")
def code(apk):
    return _output("dexdump", "-d", apk)


def test_it_is_signed_and_aligned(apk):
    assert "v3 scheme (APK Signature Scheme v3): true" in _output("apksigner", "verify", "--verbose", apk)
    _output("zipalign", "-c", "4", apk)
    with zipfile.ZipFile(apk) as archive:  # Android 11 refuses it otherwise
        assert archive.getinfo("resources.arsc").compress_type == zipfile.ZIP_STORED


def test_the_manifest_declares_vendor_libraries_and_no_network(manifest):
    optional = re.findall(r'E: uses-native-library.*\n.*name.*?="(.*?)".*\n.*required.*=false', manifest)
    assert optional == ["libOpenCL.so", "libcdsprpc.so"]
    assert re.findall(r'E: uses-permission.*\n.*name.*?="(.*?)"', manifest) == ["android.permission.CAMERA"]
    assert "E: provider" not in manifest
    assert re.search(r"extractNativeLibs.*=true", manifest)
    assert re.search(r'HeadlessActivity.*\n.*permission.*="android.permission.DUMP"', manifest)


def test_the_harness_and_the_app_agree(manifest):
    assert f'package="{PACKAGE}"' in manifest
    assert int(SETTINGS["minSdk"]) == MIN_SDK


def test_every_class_is_in_the_apk_or_the_platform(code, manifest, libraries):
    defined = set(re.findall(r"Class descriptor  : 'L(.+);'", code))
    without_text = re.sub(r"const-string.*", "", code)
    used = set(re.findall(r"L((?:[a-z]\w*/)+[\w$-]+);", without_text))
    activities = {f"{PACKAGE}.{name}".replace(".", "/") for name in re.findall(r'="\.(\w+Activity)"', manifest)}
    with zipfile.ZipFile(libraries.android) as android:
        platform = {name.removesuffix(".class") for name in android.namelist()}
    assert len(activities) == 5
    assert {"ai/onnxruntime/OrtSession", "com/google/ai/edge/litert/CompiledModel", *activities} <= defined
    assert not {name for name in used - defined - platform if not ANDROID_JAVA_PACKAGES.fullmatch(name)}
    assert "invoke-custom" not in code  # Android cannot run lambdas that D8 has not rewritten


def test_every_native_library_is_aligned_for_16_kb_pages(apk, tmp_path):
    with zipfile.ZipFile(apk) as archive:
        native = [Path(archive.extract(name, tmp_path)) for name in archive.namelist() if name.startswith("lib/")]
    assert {"libncnn_runner.so", "libonnxruntime.so", "libLiteRt.so"} <= {file.name for file in native}
    for file in native:
        segments = subprocess.check_output(["readelf", "--segments", "--wide", file], text=True)
        assert {int(line.split()[-1], 16) % 16384 for line in segments.splitlines() if " LOAD " in line} == {0}


def test_litert_finds_each_native_method_in_the_apk(apk, code, tmp_path):
    with zipfile.ZipFile(apk) as archive:
        native = [archive.extract(name, tmp_path) for name in archive.namelist() if "litert" in name.lower()]
    exported = subprocess.check_output(["readelf", "--dyn-syms", "--wide", *native], text=True)
    methods = re.findall(r"\(in L(\S*lite\S*);\)\n +name +: '(\w+)'\n.*\n +access .*NATIVE", code)
    symbols = {f"Java_{owner.replace('/', '_').replace('$', '_00024')}_{name}" for owner, name in methods}
    assert len(symbols) > 50 and not {symbol for symbol in symbols if symbol not in exported}


def test_the_build_refuses_a_library_that_is_aligned_for_4_kb(runner, tmp_path):
    elf = runner.read_bytes()
    words = [4096 if word == 16384 else word for word in struct.unpack_from("<128Q", elf)]
    (tmp_path / "libold.so").write_bytes(struct.pack("<128Q", *words) + elf[1024:])
    with pytest.raises(EdgeError, match=r"libold\.so: .*pages of 4 KB"):
        require_page_alignment(tmp_path / "libold.so")


def test_the_newest_sdk_tools_are_preferred(tmp_path, monkeypatch):
    monkeypatch.setenv("ANDROID_HOME", str(tmp_path))
    assert toolchain.tool("aapt2") == "aapt2"
    for version in ("9.0.0", "35.0.1"):
        (tmp_path / "build-tools" / version).mkdir(parents=True)
    assert toolchain.tool("aapt2") == tmp_path / "build-tools/35.0.1/aapt2"
