"""Imports point one way: commands, converters and benchmarking, detector, engines, bundle."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCES = [
    file for folder in ("edge_sdk", "converters", "runtimes", "jetson") for file in (ROOT / folder).rglob("*.py")
]

# What may import each module.
IMPORTERS = {
    "torch": ("converters/loaders/", "edge_sdk/nn/", "edge_sdk/demo/train.py"),
    "edge_sdk.commands": ("edge_sdk/commands/", "edge_sdk/demo/"),
    "edge_sdk.converters": ("converters/", "edge_sdk/commands/", "edge_sdk/demo/", "edge_sdk/__init__.py"),
    "edge_sdk.benchmarking": ("edge_sdk/benchmarking/", "edge_sdk/android/", "edge_sdk/commands/"),
    "edge_sdk.inference.detector": ("edge_sdk/",),
    "edge_sdk.benchmarking.android": ("edge_sdk/android/", "edge_sdk/benchmarking/session.py"),
    "edge_sdk.jetson": ("jetson/", "edge_sdk/benchmarking/"),
    "edge_sdk.runtimes": (
        *("runtimes/", "converters/", "edge_sdk/benchmarking/"),
        *(f"edge_sdk/{name}.py" for name in ("detector", "lanes", "opener", "staged")),
    ),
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
