import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from benchmarks.focus_kernels import FORMATS, random_frame, random_weights
from edge_sdk import EdgeError
from edge_sdk.runtimes.stems import Convolution
from tests.conftest import skip_unless_ci
from tests.runtimes.stems.cases import GRAY, SLICES, SPEC, STEM, assert_matches

ROOT = Path(__file__).resolve().parents[3]
ONE_GROUP = ((16, 8),)

UNDER_OCLGRIND = """
import sys
from pathlib import Path
from edge_sdk.runtimes.stems import opencl, tuning
from benchmarks.focus_kernels import FORMATS, random_frame
from tests.runtimes.stems.cases import *

opencl.SOURCE = Path(sys.argv[1])
tuning.RUNS = 1
for spec, stage in [(CORNER, STEM), (CORNER, SLICES), *VARIANTS.values()][: int(sys.argv[2])]:
    stem = opencl.OpenClStem(spec, stage, groups=((8, 4),))  # tuning runs it on a BGR frame
    assert "Oclgrind" in stem.provider
    for size, pixel_format in zip([(1, 1), (37, 5), (3, 41), (2, 2)], FORMATS if stage in (STEM, SLICES) else []):
        assert_matches(stem, random_frame(*size, pixel_format))
"""


def oclgrind(source, stems, log):
    if not shutil.which("oclgrind"):
        skip_unless_ci("needs oclgrind")
    command = ["oclgrind", "--data-races", "--uniform-writes", "--max-errors", "3", "--log", log]
    script = [sys.executable, "-c", UNDER_OCLGRIND, source, str(stems)]
    return subprocess.run([*command, *script], cwd=ROOT, capture_output=True, text=True)


def test_both_kernels_are_clean_under_oclgrind(opencl, tmp_path):
    result = oclgrind(opencl.SOURCE, 99, tmp_path / "log")
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "log").read_text() == ""


def test_oclgrind_would_notice_a_missing_barrier(opencl, tmp_path):
    broken = tmp_path / "broken.cl"
    broken.write_text(opencl.SOURCE.read_text().replace("barrier(CLK_LOCAL_MEM_FENCE);", ""))
    oclgrind(broken, 1, tmp_path / "log")
    assert "data race" in (tmp_path / "log").read_text()


def test_source_alone_is_opencl_c_12_for_a_device_with_fp16(opencl):
    clang = shutil.which("clang") or shutil.which("clang-15") or skip_unless_ci("needs clang")
    command = [clang, "-cl-std=CL1.2", "-target", "spir64", "-Wall", "-Werror", "-S", "-emit-llvm", "-o", "-"]
    assert "load half" in subprocess.check_output([*command, "-DHAS_FP16", opencl.SOURCE], text=True)


def test_weights_too_large_for_constant_memory(opencl):
    features = opencl.find_device().max_constant_buffer_size // (4 * 36) + 1
    if features > 5000:
        pytest.skip("this device's constant memory holds any stem")
    stem = opencl.OpenClStem(GRAY, Convolution(*random_weights(features, channels=1), layout="nhwc"), ONE_GROUP)
    assert_matches(stem, random_frame(9, 9))


@pytest.mark.parametrize("has_them", [True, False])
def test_one_channel_images_are_used_only_where_the_driver_has_them(opencl, monkeypatch, has_them):
    cl, orders = opencl.cl, set()
    supported, create = cl.get_supported_image_formats, cl.create_image

    def create_and_note(context, flags, layout, **options):
        orders.add(layout.channel_order)
        return create(context, flags, layout, **options)

    monkeypatch.setattr(cl, "create_image", create_and_note)
    if not has_them:
        monkeypatch.setattr(
            cl,
            "get_supported_image_formats",
            lambda *query: [f for f in supported(*query) if f.channel_order != cl.channel_order.R],
        )
    stem = opencl.OpenClStem(SPEC, SLICES, ONE_GROUP)
    for pixel_format in FORMATS:
        assert_matches(stem, random_frame(37, 53, pixel_format))
    assert (cl.channel_order.R in orders) == has_them


def test_threads_share_a_stem_and_own_their_results(opencl):
    stem = opencl.OpenClStem(SPEC, STEM, ONE_GROUP)
    frames = [random_frame(20 + index, 70 - index) for index in range(40)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(stem, frames))
    for frame, (features, geometry) in zip(frames, results, strict=True):
        np.testing.assert_array_equal(features, stem(frame)[0])
        assert geometry.frame == frame.pixels.shape[:2]


def test_a_frame_past_the_devices_limit_is_refused(opencl):
    stem = opencl.OpenClStem(SPEC, STEM, ONE_GROUP)
    with pytest.raises(EdgeError, match=f"at most {stem.max_side} pixels a side"):
        stem(np.zeros((1, stem.max_side + 1, 3), np.uint8))
    assert_matches(stem, random_frame(1, stem.max_side))


def test_no_driver_is_said_plainly(opencl, tmp_path):
    script = "from edge_sdk.runtimes.stems.opencl import find_device; find_device()"
    environment = {**os.environ, "OCL_ICD_VENDORS": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert "there is no OpenCL device" in result.stderr.splitlines()[-1]


def test_tuning_picks_the_fastest_group_that_runs_and_caches_it(opencl, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    launched = set()

    class Watched(opencl.OpenClStem):
        def _launch(self, kernel, group, job):
            launched.add(group)
            time.sleep(0.2 * (group == (8, 4)))
            super()._launch(kernel, group, job)

    def groups_tried():
        launched.clear()
        stem = Watched(SPEC, SLICES, ((8, 4), (16, 8), (4096, 4096)))
        tried = set(launched)
        assert stem.group == (16, 8)
        assert_matches(stem, random_frame(37, 53))
        return tried

    assert groups_tried() >= {(8, 4), (16, 8)}
    assert not groups_tried()
    (entry,) = (tmp_path / "edge-sdk" / "opencl").iterdir()
    entry.write_bytes(entry.read_bytes()[:-100])
    assert groups_tried()
    assert not groups_tried()


def test_a_cache_that_cannot_be_written_is_no_error(opencl, tmp_path, monkeypatch):
    (tmp_path / "edge-sdk").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert_matches(opencl.OpenClStem(SPEC, SLICES, ONE_GROUP), random_frame(5, 5))


def test_a_kernel_that_the_device_cannot_run_is_said_plainly(opencl):
    with pytest.raises(EdgeError, match="cannot be built"):
        opencl.OpenClStem(SPEC, SLICES, ((4096, 4096),))
