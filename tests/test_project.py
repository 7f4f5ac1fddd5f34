"""Rules that hold across the whole tree."""

import ast
import re
import shutil
from pathlib import Path

import pytest

from edge_sdk.demo.scenes import make_scene
from edge_sdk.images import write_image

ROOT = Path(__file__).parents[1]
SOURCES = [
    file for folder in ("edge_sdk", "converters", "runtimes", "jetson") for file in (ROOT / folder).rglob("*.py")
]

# What may import each module. Imports point one way: commands, converters and benchmarking, detector, engines, bundle.
IMPORTERS = {
    "torch": ("converters/loaders/", "edge_sdk/nn/", "edge_sdk/demo/train.py"),
    "edge_sdk.commands": ("edge_sdk/commands/", "edge_sdk/demo/"),
    "edge_sdk.converters": ("converters/", "edge_sdk/commands/", "edge_sdk/demo/", "edge_sdk/__init__.py"),
    "edge_sdk.benchmarking": ("edge_sdk/benchmarking/", "edge_sdk/android/", "edge_sdk/commands/", "jetson/"),
    "edge_sdk.detector": ("edge_sdk/",),
}


def imported_by(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("module", IMPORTERS)
def test_imports_point_one_way(module):
    importers = [file for file in SOURCES if any(f"{name}.".startswith(f"{module}.") for name in imported_by(file))]
    paths = [file.relative_to(ROOT).as_posix() for file in importers]
    assert paths and not [path for path in paths if not path.startswith(IMPORTERS[module])]


def test_links_in_the_manual_lead_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


@pytest.mark.parametrize(("page", "bundle"), [("README.md", "bundle"), ("docs/running.md", "best-ncnn")])
def test_the_python_examples_run(page, bundle, demo_bundle, tmp_path, monkeypatch, capsys):
    shutil.copytree(demo_bundle("ncnn"), tmp_path / bundle)
    image = make_scene(0).image
    write_image(tmp_path / "photo.jpg", image)
    monkeypatch.chdir(tmp_path)
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    scope = {"frames": [image]}
    exec(example, scope)
    assert scope["detector"].names[scope["found"].class_id[0]] in capsys.readouterr().out
