"""What every engine must do, on the project's own trained detector."""

import gc
import shutil
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import edge_sdk
from edge_sdk import EdgeError
from edge_sdk.bundle.reading import open_bundle
from edge_sdk.core.results import agreement
from edge_sdk.demo.scenes import make_scene
from edge_sdk.runtimes import Model, open_engine
from tests.runtimes.support import run_python, same

SIZES = [(256, 256), (180, 320), (400, 190), (1080, 1920)]


@pytest.fixture(scope="module")
def detector(target, demo_bundle):
    return edge_sdk.load(demo_bundle(target, "int8"), threads=2)


def recall(detector):
    scenes = [make_scene(1000 + seed, size) for seed, size in enumerate(SIZES * 2)]
    return np.concatenate([agreement(scene.truth, detector(scene.image), 0.5) for scene in scenes]).mean()


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_it_finds_the_objects_in_frames_of_any_shape(target, precision, demo_bundle):
    assert recall(edge_sdk.load(demo_bundle(target, precision))) >= 0.9


def test_results_have_the_documented_types(detector):
    for found in (detector(make_scene(1).image), detector(make_scene(1).image, conf=1.0)):
        assert found.xyxy.shape == (len(found), 4)
        assert (found.xyxy.dtype, found.confidence.dtype, found.class_id.dtype) == (np.float32, np.float32, np.int64)


@pytest.mark.parametrize("size", [(1, 1), (2, 3000), (3000, 2)])
def test_boxes_stay_inside_tiny_and_thin_frames(detector, size):
    found = detector(np.full((*size, 3), 90, np.uint8), conf=0.0, max_det=20)
    assert len(found) == 20 and found.confidence.max() < 0.1  # at 0, a blank frame has faint boxes everywhere
    assert (found.xyxy >= 0).all() and (found.xyxy <= size[::-1] * 2).all()
    assert (found.xyxy[:, 2:] >= found.xyxy[:, :2]).all()


@pytest.mark.parametrize("size", [(400, 2400), (2400, 400)])
def test_objects_in_a_thin_frame_are_found_where_they_are(detector, size):
    scenes = [make_scene(seed, size, object_size=(0.1, 0.16)) for seed in range(4)]
    found = np.concatenate([agreement(scene.truth, detector(scene.image), 0.5) for scene in scenes])
    assert len(found) >= 4 and found.mean() >= 0.9


def test_strided_and_read_only_arrays_give_the_same_result(detector):
    image = make_scene(2).image
    strided = np.asfortranarray(image[..., ::-1])[..., ::-1]
    strided.flags.writeable = False
    assert same(detector(strided), detector(image))


def test_outputs_belong_to_the_caller(detector):
    first, second = (detector.preprocess(make_scene(seed).image)[0] for seed in (1, 2))
    outputs = detector.engine.run(first.transpose(1, 0, 2).copy().transpose(1, 0, 2))
    copies = {name: array.copy() for name, array in detector.engine.run(first).items()}
    gc.collect()
    detector.engine.run(second)
    assert all(np.array_equal(outputs[name], copies[name]) for name in copies)


def test_threads_may_share_a_detector(detector):
    frames = [make_scene(seed, SIZES[seed % 3]).image for seed in range(24)]
    with ThreadPoolExecutor(4) as pool:
        assert all(map(same, pool.map(detector, frames), map(detector, frames)))


def test_stream_keeps_order_even_when_a_camera_reuses_its_buffer(detector):
    frames = [make_scene(seed, (192, 256)).image for seed in range(14)]

    def camera():
        buffer = np.empty_like(frames[0])
        for frame in frames:
            buffer[...] = frame
            yield buffer

    assert all(same(found, detector(frame)) for found, frame in zip(detector.stream(camera()), frames, strict=True))


def test_a_loaded_detector_outlives_its_bundle(target, demo_bundle, tmp_path):
    detector = edge_sdk.load(shutil.copytree(demo_bundle(target), tmp_path / "bundle"), threads=2)
    shutil.rmtree(tmp_path / "bundle")
    image = make_scene(0).image
    assert all(same(found, detector(image)) for found in detector.stream([image] * 8))
    assert same(detector(image, conf=0.001), edge_sdk.load(demo_bundle(target), threads=2)(image, conf=0.001))


def test_each_file_is_read_once(target, demo_bundle):
    """The kernel's count includes what an engine's own code reads. The first round imports all that is needed."""
    bundle, frames = open_bundle(demo_bundle(target)), [make_scene(0, (64, 256)).image] * 6
    if not (counts := Path("/proc/self/io")).exists():
        pytest.skip("needs Linux's count of bytes read")
    totals = []
    for _ in range(2):
        list(edge_sdk.load(bundle.path, threads=2).stream(frames, conf=0.001))
        totals.append(int(counts.read_text().split()[1]))
    assert bundle.folder_bytes == sum(file.stat().st_size for file in bundle.path.iterdir())
    assert bundle.folder_bytes <= totals[1] - totals[0] < bundle.folder_bytes + bundle.size_bytes / 2


def test_only_files_that_can_be_run_stay_in_memory(demo_bundle):
    def held_by(open_folder):
        tracemalloc.start()
        _opened = open_folder(folder)
        lengths = {trace.size - sys.getsizeof(b"") for trace in tracemalloc.take_snapshot().traces}
        tracemalloc.stop()
        return {name for name in ("model.onnx", "model.ort", "trunk.onnx") if (folder / name).stat().st_size in lengths}

    folder = demo_bundle("onnx")
    assert (held_by(open_bundle), held_by(edge_sdk.load)) == (set(), {"model.onnx"})


def test_a_model_that_is_cut_short_is_refused_by_its_engine(target, demo_bundle):
    bundle = open_bundle(demo_bundle(target))
    model = Model.read(bundle.path, bundle.manifest.network)
    last = model.network.files[-1]
    model.contents[last] = model.contents[last][:1000]
    with pytest.raises(EdgeError, match=r"could not read the weights|cannot load it"):
        open_engine(bundle.manifest.engine, model, 1)


def test_stream_gives_the_results_before_a_bad_frame(detector):
    results = detector.stream([make_scene(0).image, make_scene(1).image, np.zeros((3, 64, 64), np.uint8)])
    assert len(next(results)) and len(next(results))
    with pytest.raises(EdgeError, match="channels last"):
        next(results)


@pytest.mark.parametrize("frames", ["clip.mp4", np.zeros((48, 64, 3), np.uint8)])
def test_one_image_is_not_streamed_row_by_row(detector, frames):
    with pytest.raises(EdgeError, match="not one path or image"):
        next(detector.stream(frames))


@pytest.mark.parametrize("threads", [0, 100_000])
def test_an_impossible_thread_count_is_refused(target, threads, demo_bundle):
    with pytest.raises(EdgeError, match="out of range"):
        edge_sdk.load(demo_bundle(target), threads)


def test_an_abandoned_stream_leaves_nothing_running(detector):
    before = threading.active_count()
    results = detector.stream(make_scene(seed).image for seed in count())
    for _ in range(8):
        next(results)
    del results
    assert threading.active_count() == before


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_stays_flat_over_changing_shapes(target, demo_bundle):
    """EDGE_SOAK_FRAMES=10000 makes it a full soak."""
    code = """
import os, sys, edge_sdk
from edge_sdk.demo.scenes import make_scene
detector = edge_sdk.load(sys.argv[1], threads=1)
frames = [make_scene(side, size).image for side in range(40, 257, 24) for size in ((side, 256), (256, side))]
for total in (100, int(os.environ.get("EDGE_SOAK_FRAMES", 500))):
    for number in range(total):
        detector(frames[number * 7 % len(frames)])
    print(int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6)
"""
    warm_mb, final_mb = map(float, run_python(code, demo_bundle(target, "int8")).stdout.split())
    assert final_mb - warm_mb < 10


def test_a_device_that_the_engine_lacks_is_refused(target, demo_bundle):
    with pytest.raises(EdgeError, match="cannot run on it"):
        edge_sdk.load(demo_bundle(target), device="cuda" if target == "ncnn" else "vulkan")


def test_the_runtime_imports_no_converter(target, demo_bundle):
    code = "import sys, numpy, edge_sdk; edge_sdk.load(sys.argv[1])(numpy.zeros((9, 9, 3), 'u1')); print(*sys.modules)"
    modules = set(run_python(code, demo_bundle(target)).stdout.split())
    assert "edge_sdk.inference.detector" in modules
    assert not modules & {"torch", "onnx", "edge_sdk.converters", "rich", "faster_coco_eval"}


def test_a_missing_engine_names_its_extra(target, demo_bundle):
    package = {"ncnn": "ncnn", "onnx": "onnxruntime", "tflite": "ai_edge_litert.interpreter"}[target]
    code = f"import sys; sys.modules[{package!r}] = None; from edge_sdk.commands.run import main; sys.exit(main())"
    result = run_python(code, demo_bundle(target), "picture.jpg")
    assert result.returncode == 1
    assert f'pip install ".[{target}]"' in result.stderr and "Traceback" not in result.stderr
