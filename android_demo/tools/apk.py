"""Builds the APK as Gradle would: resources, Java, dex, native libraries, alignment and signature."""

import re
import tempfile
import zipfile
from pathlib import Path
from xml.etree import ElementTree

from android_demo.tools import toolchain
from android_demo.tools.common import BUILD, PROJECT, SETTINGS, run
from android_demo.tools.elf import require_page_alignment
from android_demo.tools.libraries import Libraries, compile_java, fetch_libraries
from android_demo.tools.ncnn_runner import build_runner
from edge_sdk.core.progress import say

APP = PROJECT / "app" / "src" / "main"
CORE_SOURCES = PROJECT / "core" / "src" / "main" / "java"
ABI = "arm64-v8a"
_ANDROID = "{http://schemas.android.com/apk/res/android}"
_TOOLS = "{http://schemas.android.com/tools}"
# LiteRT's classes that fetch models from Google Play, through libraries that the app leaves out.
_DOWNLOADERS = re.compile(r"/litert/(ModelProvider|ModelSelector|deployment/)")


def build_apk(output: Path = BUILD, qnn: bool = False) -> Path:
    runner = build_runner(output)
    say("Fetching the engines")
    libraries = fetch_libraries(qnn)
    apk = output / "edge-demo.apk"
    with tempfile.TemporaryDirectory(dir=output) as folder:
        work = Path(folder)
        say("Compiling and signing the app")
        unsigned = _link_resources(libraries, work)
        jars, native = _unpack(libraries.packaged, work)
        for file in (runner, *native):
            require_page_alignment(file)
        dex_files = _compile_to_dex(libraries, jars, work)
        with zipfile.ZipFile(unsigned, "a", zipfile.ZIP_DEFLATED) as archive:
            for file in dex_files:
                archive.write(file, file.name)
            for file in (runner, *native):
                archive.write(file, f"lib/{ABI}/{file.name}")
        aligned = work / "aligned.apk"
        run(toolchain.tool("zipalign"), 4, unsigned, aligned)
        run(toolchain.tool("apksigner"), "sign", *toolchain.signing_options(), aligned)
        return aligned.replace(apk)


def _link_resources(libraries: Libraries, work: Path) -> Path:
    """An APK that holds the manifest and resources so far. It also writes R.java, under `work/generated`."""
    aapt2, compiled, apk = toolchain.tool("aapt2"), work / "resources.zip", work / "unsigned.apk"
    run(aapt2, "compile", "--dir", APP / "res", "-o", compiled)
    options = {
        "-I": libraries.android,
        "--manifest": _complete_manifest(work),
        "--java": work / "generated",
        "--min-sdk-version": SETTINGS["minSdk"],
        "--target-sdk-version": SETTINGS["targetSdk"],
        "--version-code": SETTINGS["versionCode"],
        "--version-name": SETTINGS["versionName"],
        "-o": apk,
    }
    # Debian's aapt2 is older than <uses-native-library>, and would stop at it.
    run(aapt2, "link", "--warn-manifest-validation", *(word for pair in options.items() for word in pair), compiled)
    return apk


def _complete_manifest(work: Path) -> Path:
    """Does the part of Gradle's manifest merger that the app relies on."""
    tree = ElementTree.parse(APP / "AndroidManifest.xml")
    tree.getroot().set("package", SETTINGS["applicationId"])
    for parent in list(tree.iter()):
        parent[:] = [child for child in parent if child.get(f"{_TOOLS}node") != "remove"]
        if parent.tag == "application":
            parent.set(f"{_ANDROID}extractNativeLibs", "true")
    tree.write(work / "AndroidManifest.xml", encoding="utf-8")
    return work / "AndroidManifest.xml"


def _unpack(packaged: list[Path], work: Path) -> tuple[list[Path], list[Path]]:
    """The libraries' class archives, and their native libraries for our one ABI."""
    jars, native = [file for file in packaged if file.suffix == ".jar"], []
    for aar in (file for file in packaged if file.suffix == ".aar"):
        with zipfile.ZipFile(aar) as archive:
            for name in archive.namelist():
                if name == "classes.jar":
                    jars.append(_without_downloaders(Path(archive.extract(name, work / aar.stem))))
                elif name.startswith(f"jni/{ABI}/") and name.endswith(".so"):
                    native.append(Path(archive.extract(name, work / aar.stem)))
    return jars, native


def _without_downloaders(jar: Path) -> Path:
    trimmed = jar.with_stem("trimmed")
    with zipfile.ZipFile(jar) as source, zipfile.ZipFile(trimmed, "w") as archive:
        for name in source.namelist():
            if not _DOWNLOADERS.search(name):
                archive.writestr(name, source.read(name))
    return trimmed


def _compile_to_dex(libraries: Libraries, jars: list[Path], work: Path) -> list[Path]:
    classes = work / "classes"
    compile_java([CORE_SOURCES, APP / "java", work / "generated"], [libraries.android, *jars], classes)
    options = ["--release", "--min-api", SETTINGS["minSdk"], "--lib", libraries.android, "--output", work]
    d8 = ["java", "-XX:TieredStopAtLevel=1", "-cp", libraries.r8, "com.android.tools.r8.D8"]  # too short to optimise
    run(*d8, *options, *jars, *sorted(classes.rglob("*.class")))
    return sorted(work.glob("classes*.dex"))
