"""The CUDA and TensorRT path. ONNX Runtime really runs it, on a CPU that answers to the GPU providers' names."""

import itertools
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime as ort
import pytest

import edge_sdk
from edge_sdk import EdgeError
from edge_sdk.core.results import agreement
from edge_sdk.demo.scenes import make_scene
from edge_sdk.runtimes import tensorrt_cache
from edge_sdk.runtimes.onnx_gpu import CUDA, TENSORRT
from tests.user_files import forge_manifest

CPU = "CPUExecutionProvider"
HAS_GPU = CUDA in ort.get_available_providers()


class PretendGpu:
    def __init__(self):
        self.starts = [TENSORRT, CUDA]
        self.takes_nodes = None  # by default, the first provider that starts takes them all
        self.build_fails = False
        self.builds = 0
        self.buffers = 0
        self.settings = {}


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    state = PretendGpu()
    allocate, bind_output = ort.OrtValue.ortvalue_from_shape_and_type, ort.IOBinding.bind_output

    class Session(ort.InferenceSession):
        def __init__(self, file, options, providers, **keywords):
            super().__init__(file, options, providers=[CPU], **keywords)
            asked = dict(entry if isinstance(entry, tuple) else (entry, {}) for entry in providers)
            self.started = [name for name in asked if name in state.starts]
            if TENSORRT in self.started:
                state.settings = asked[TENSORRT]
                engine = Path(state.settings["trt_engine_cache_path"], "model.engine")
                state.builds += not engine.exists()
                engine.touch()
                if state.build_fails:
                    raise RuntimeError("TensorRT EP failed to create engine from network")

        def get_providers(self):
            return [*self.started, CPU]

        def end_profiling(self):
            file = Path(super().end_profiling())
            takers = itertools.chain(state.takes_nodes or [], itertools.repeat(self.get_providers()[0]))
            first, *parts = file.read_text().split(CPU)
            file.write_text(first + "".join(taker + part for taker, part in zip(takers, parts, strict=False)))
            return str(file)

    def allocate_on_cpu(shape, kind, device, number):
        state.buffers += 1
        return allocate(shape, kind, "cpu")

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(ort, "get_available_providers", lambda: [TENSORRT, CUDA, CPU])
    monkeypatch.setattr(ort, "InferenceSession", Session)
    monkeypatch.setattr(ort.OrtValue, "ortvalue_from_shape_and_type", allocate_on_cpu)
    monkeypatch.setattr(ort.IOBinding, "bind_output", lambda self, name, *_: bind_output(self, name, "cpu"))
    return state


@pytest.mark.skipif(HAS_GPU, reason="needs the CPU build of ONNX Runtime")
@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_a_missing_provider_says_what_to_install(demo_bundle, device):
    with pytest.raises(EdgeError, match=r"has no \w+ExecutionProvider.*onnxruntime-gpu"):
        edge_sdk.load(demo_bundle("tensorrt"), device=device)


@pytest.mark.skipif(not HAS_GPU, reason="needs onnxruntime-gpu and an NVIDIA GPU")
@pytest.mark.parametrize(("device", "precision"), [("cuda", "fp16"), ("tensorrt", "fp16"), ("tensorrt", "int8")])
def test_a_real_gpu_finds_what_the_cpu_finds(demo_bundle, device, precision):
    bundle, image = demo_bundle("tensorrt", precision), make_scene(1).image
    assert agreement(edge_sdk.load(bundle)(image), edge_sdk.load(bundle, device=device)(image)).all()


def test_buffers_are_reused_and_results_stay_the_caller_s(demo_bundle, gpu):
    bundle = demo_bundle("onnx")
    on_cpu, on_gpu = edge_sdk.load(bundle, 1), edge_sdk.load(bundle, 1, "cuda")
    assert on_gpu.engine.provider == CUDA
    sizes = [(128, 256)] * 3 + [(256, 128)] * 3
    inputs = [on_cpu.preprocess(make_scene(seed, size).image)[0] for seed, size in enumerate(sizes)]
    results = [on_gpu.engine.run(pixels) for pixels in inputs]
    assert gpu.buffers == 3  # the check at load, and one for each shape
    with ThreadPoolExecutor(3) as pool:
        results += pool.map(on_gpu.engine.run, inputs)
    for pixels, outputs in zip(inputs * 2, results, strict=True):
        for name, expected in on_cpu.engine.run(pixels).items():
            np.testing.assert_array_equal(outputs[name], expected)


def test_a_provider_that_does_not_start_is_refused(demo_bundle, gpu):
    gpu.starts = [CUDA]
    with pytest.raises(EdgeError, match=f"{TENSORRT} did not start"):
        edge_sdk.load(demo_bundle("tensorrt"), device="tensorrt")


def test_a_provider_that_takes_no_node_is_refused(demo_bundle, gpu):
    gpu.takes_nodes = itertools.repeat(CUDA)
    with pytest.raises(EdgeError, match="accepted no part"):
        edge_sdk.load(demo_bundle("tensorrt"), device="tensorrt")


def test_nodes_that_fall_back_are_named(demo_bundle, gpu):
    gpu.takes_nodes = [CUDA, CUDA, CPU]
    provider = edge_sdk.load(demo_bundle("tensorrt"), device="tensorrt").engine.provider
    assert provider == f"{TENSORRT} + 2 on {CUDA} + 1 on {CPU}"


def test_tensorrt_refuses_a_free_input_size(demo_bundle, gpu):
    with pytest.raises(EdgeError, match="--target tensorrt"):
        edge_sdk.load(demo_bundle("onnx"), device="tensorrt")


def test_an_engine_is_built_once_for_each_model_gpu_and_version(demo_bundle, gpu, monkeypatch):
    def builds_after_loading(precision="fp16"):
        for _ in range(2):
            edge_sdk.load(demo_bundle("tensorrt", precision), device="tensorrt")
        return gpu.builds

    assert (builds_after_loading(), gpu.settings["trt_fp16_enable"]) == (1, True)
    assert (builds_after_loading("int8"), gpu.settings["trt_int8_enable"]) == (2, True)
    monkeypatch.setattr(tensorrt_cache, "_gpu", lambda: (b"Orin", 12060, 8, 8, 7))
    assert builds_after_loading() == 3
    monkeypatch.setattr(tensorrt_cache, "_tensorrt_versions", lambda: [100300])
    assert builds_after_loading() == 4
    monkeypatch.setattr(ort, "__version__", "99.0")
    assert builds_after_loading() == 5


def test_a_layer_that_would_overflow_turns_fp16_off(demo_bundle, gpu, tmp_path):
    bundle = shutil.copytree(demo_bundle("tensorrt"), tmp_path / "bundle")
    forge_manifest(bundle, lambda manifest: manifest["layers"][3].update(precision="fp32"))
    edge_sdk.load(bundle, device="tensorrt")
    assert gpu.settings["trt_fp16_enable"] is False


def test_a_failed_build_leaves_nothing_in_the_cache(demo_bundle, gpu, tmp_path):
    gpu.build_fails = True
    with pytest.raises(EdgeError, match="failed to create engine"):
        edge_sdk.load(demo_bundle("tensorrt"), device="tensorrt")
    assert not list((tmp_path / "edge-sdk/tensorrt").iterdir())
