"""The Java libraries that pom.xml lists, fetched by Maven."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from android_demo.tools.common import PROJECT, SETTINGS, run


@dataclass(frozen=True)
class Libraries:
    android: Path  # the classes and resources of the oldest Android that the app supports
    desktop_onnxruntime: Path
    r8: Path  # holds D8
    packaged: list[Path]  # the .jar and .aar files that go into the APK


def fetch_libraries(qnn: bool = False) -> Libraries:
    with tempfile.TemporaryDirectory() as folder:
        listing = Path(folder, "classpath")
        settings = {**SETTINGS, "mdep.outputFile": listing, **({"qnn": "true"} if qnn else {})}
        options = [f"-D{name}={value}" for name, value in settings.items()]
        run("mvn", "--batch-mode", "--quiet", "--file", PROJECT / "pom.xml", *options, "dependency:build-classpath")
        # Maven keeps each file in ARTIFACT/VERSION/.
        files = {file.parents[1].name: file for file in map(Path, listing.read_text().split(os.pathsep))}
    return Libraries(files.pop("android-all"), files.pop("onnxruntime"), files.pop("r8"), list(files.values()))


def compile_java(sources: list[Path], classpath: list[Path], output: Path) -> None:
    """Compile every .java file under `sources`, against the Java 8 library, of which Android has nearly all."""
    files = sorted(file for folder in sources for file in folder.rglob("*.java"))
    options = ["--release", 8, "-encoding", "UTF-8", "-proc:none"]
    run("javac", *options, "-cp", os.pathsep.join(map(str, classpath)), "-d", output, *files)
