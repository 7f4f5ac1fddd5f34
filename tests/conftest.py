import os
from functools import cache
from pathlib import Path

import pytest

import edge_sdk
from benchmarks.yolo26_variants import isolate_ultralytics
from edge_sdk.demo import WEIGHTS
from edge_sdk.demo.scenes import write_dataset

SHARED = Path(__file__).resolve().parents[2] / "shared"


def skip_unless_ci(reason):
    """What is optional on a developer's machine is required in CI."""
    if os.environ.get("CI"):
        pytest.fail(f"CI must run this test: {reason}")
    pytest.skip(reason)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """A file's tests share fixtures, and the Android ones share build folders, so each group stays in one worker."""
    if config.pluginmanager.hasplugin("xdist"):
        for item in items:
            item.add_marker(
                pytest.mark.xdist_group("android" if item.path.parent.name == "android" else item.path.stem)
            )


@pytest.fixture(scope="session", autouse=True)
def ultralytics_stays_offline(tmp_path_factory):
    isolate_ultralytics(tmp_path_factory.mktemp("ultralytics"))


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "models").is_dir():
        skip_unless_ci("needs the trained models and COCO images in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """The data.yaml of a small generated dataset that the demo model was trained for."""
    return write_dataset(tmp_path_factory.mktemp("scenes"), train=24, val=16)


@pytest.fixture(scope="session")
def demo_bundle(tmp_path_factory, scenes):
    """Bundles of the project's own Focus detector, each converted once. Tests must not change them."""

    @cache
    def convert(target, precision):
        calib = scenes.parent / "images" / "train" if precision == "int8" else None
        return edge_sdk.convert(
            WEIGHTS, target, calib, tmp_path_factory.mktemp(f"{target}-{precision}"), precision=precision
        )

    return lambda target, precision="fp16": convert(target, precision)


@pytest.fixture(scope="session")
def shared_bundle(tmp_path_factory, shared):
    @cache
    def convert(file_name, target, precision):
        calib = shared / "coco" / "images" / "train" if precision == "int8" else None
        output = tmp_path_factory.mktemp(f"{target}-{precision}")
        return edge_sdk.convert(shared / "models" / file_name, target, calib, output, precision=precision)

    return lambda file_name, target, precision="fp32": convert(file_name, target, precision)


@pytest.fixture(scope="session")
def cache_home(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def opencl(cache_home, monkeypatch):
    """The OpenCL module, with a device to run on and a cache that is not the user's."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache_home))
    try:
        from edge_sdk.runtimes.stems import opencl

        opencl.find_device()
    except edge_sdk.EdgeError:
        skip_unless_ci("needs pyopencl and an OpenCL driver such as pocl-opencl-icd")
    return opencl
