import re
import struct
import subprocess
import zipfile

import pytest

from android_demo.tools import toolchain
from android_demo.tools.apk import build_apk
from android_demo.tools.common import PROJECT, SETTINGS
from edge_sdk.android.app import PACKAGE
from edge_sdk.android.phones import MIN_SDK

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
    assert {"ai/onnxruntime/OrtSession", "org/tensorflow/lite/gpu/GpuDelegate", *activities} <= defined
    assert not {name for name in used - defined - platform if not ANDROID_JAVA_PACKAGES.fullmatch(name)}
    assert "invoke-custom" not in code  # Android cannot run lambdas that D8 has not rewritten


def _alignment(elf):
    (table,), (entry_size, entries) = struct.unpack_from("<Q", elf, 32), struct.unpack_from("<HH", elf, 54)
    headers = [struct.unpack_from("<I44xQ", elf, table + index * entry_size) for index in range(entries)]
    return min(alignment for kind, alignment in headers if kind == 1)  # PT_LOAD


def test_native_libraries_are_16_kb_aligned_or_named_in_the_docs(apk):
    with zipfile.ZipFile(apk) as archive:
        native = [name for name in archive.namelist() if name.startswith("lib/")]
        alignments = {name.removeprefix("lib/arm64-v8a/"): _alignment(archive.read(name)) for name in native}
    aligned = {name for name, alignment in alignments.items() if alignment >= 16384}
    assert aligned == {"libncnn_runner.so", "libonnxruntime.so", "libonnxruntime4j_jni.so"}
    docs = (PROJECT.parent / "docs" / "android.md").read_text()
    assert all(f"`{name}`" in docs for name in alignments.keys() - aligned)


def test_the_newest_sdk_tools_are_preferred(tmp_path, monkeypatch):
    monkeypatch.setenv("ANDROID_HOME", str(tmp_path))
    (tmp_path / "build-tools" / "9.0.0").mkdir(parents=True)
    assert toolchain.tool("aapt2") == "aapt2"
    (newest := tmp_path / "build-tools" / "35.0.1").mkdir()
    assert toolchain.tool("aapt2") == newest / "aapt2"
    assert newest / "lib" / "d8.jar" in toolchain.d8()
