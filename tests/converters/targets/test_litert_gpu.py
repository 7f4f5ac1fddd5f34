"""TFLite files on LiteRT's real GPU accelerator, through WebGPU and a software Vulkan driver."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import edge_sdk
from edge_sdk.benchmarking.android.correctness import THRESHOLDS, Reference
from edge_sdk.converters.plan import Plan
from edge_sdk.converters.targets.base import Job
from edge_sdk.converters.targets.tflite import TFLITE
from edge_sdk.converters.targets.tflite.gpu import gpu_delegate_notes
from edge_sdk.core.tensors import Outputs, worst_error
from edge_sdk.runtimes import Model, open_engine
from tests.android.support import check_of
from tests.blocks import FIXED, FREE, OTHER_SIZE, SIZE
from tests.conftest import skip_unless_ci
from tests.graphs import optimised, overflowing_model, random_pixels

FP16_ERROR = 0.02  # the accelerator computes in FP16; a wrong layer gives 0.1 and more
REFUSAL = "will run on the CPU"


@pytest.fixture
def run_on_gpu():
    """Takes the input for each file. Gives for each its outputs, and whether part of it was left to the CPU."""
    if not (driver := os.environ.get("EDGE_LAVAPIPE")):
        skip_unless_ci("needs EDGE_LAVAPIPE: the ICD file of a recent Mesa lavapipe, as .ci/run installs")

    def run(inputs, fp32=False):
        for file, pixels in inputs.items():
            np.save(file.with_suffix(".npy"), pixels)
        command = [sys.executable, Path(__file__).with_name("run_on_litert_gpu.py"), *inputs]
        status = subprocess.run(command, env={**os.environ, "VK_ICD_FILENAMES": driver, "FP32": "1" * fp32}).returncode
        logs = [log.read_text() for file in inputs if (log := file.with_suffix(".log")).exists()]
        assert status == 0, logs[-1:]
        assert all("Initializing WebGPU-based API" in log for log in logs)
        return [
            (dict(np.load(file.with_suffix(".npz"))), REFUSAL in log) for file, log in zip(inputs, logs, strict=True)
        ]

    return run


def test_each_block_runs_on_the_gpu_or_has_a_note(run_on_gpu, tmp_path):
    cases = [*((name, name in FREE) for name in FREE | FIXED), ("self-attention", False)]
    inputs, expected, notes = {}, [], []
    for number, (name, free) in enumerate(cases):
        job = Job(TFLITE.prepare(optimised((FREE | FIXED)[name], SIZE)), Plan(), tmp_path / f"m{number}", free)
        network = TFLITE.lower(job)
        pixels = inputs[tmp_path / network.files[0]] = random_pixels(OTHER_SIZE if free else SIZE)
        expected.append(open_engine("litert", Model.read(tmp_path, network)).run(pixels))
        notes.append(gpu_delegate_notes(job))
    refused = []
    for case, wanted, note, (found, partly_on_cpu) in zip(cases, expected, notes, run_on_gpu(inputs), strict=True):
        assert worst_error(wanted, found) < FP16_ERROR, case
        if partly_on_cpu:
            refused.append(case)
            assert note, case
    assert refused == [("self-attention", True)]


def test_yolo26_at_a_fixed_size_is_wholly_on_the_gpu(run_on_gpu, shared, tmp_path):
    detector = edge_sdk.load(edge_sdk.convert(shared / "models/yolo26n.pt", "tflite", None, tmp_path, imgsz="96x160"))
    types = {tensor["dtype"] for tensor in Interpreter(str(tmp_path / "model.tflite")).get_tensor_details()}
    assert np.int64 not in types and not detector.bundle.manifest.notes
    pixels, _ = detector.preprocess(min((shared / "coco/images/val").iterdir()))
    ((found, partly_on_cpu),) = run_on_gpu({tmp_path / "model.tflite": pixels})
    assert not partly_on_cpu and worst_error(detector.engine.run(pixels), found) < FP16_ERROR


def test_the_gpu_overflows_unless_it_is_set_to_fp32_as_the_note_says(run_on_gpu, tmp_path):
    detector = edge_sdk.load(edge_sdk.convert(overflowing_model(), "tflite", None, tmp_path, imgsz=32))
    (note,) = detector.bundle.manifest.notes
    assert "overflow in module 2" in note and "FP32" in note
    pixels = random_pixels((32, 32))
    half, full = (run_on_gpu({tmp_path / "model.tflite": pixels}, fp32)[0][0] for fp32 in (False, True))
    assert worst_error(detector.engine.run(pixels), full) < 1e-3 < 0.1 < worst_error(detector.engine.run(pixels), half)


def test_the_phones_check_accepts_int8_as_a_gpu_computes_it(run_on_gpu, demo_bundle, tmp_path):
    detector = edge_sdk.load(shutil.copytree(demo_bundle("tflite", "int8"), tmp_path / "bundle"))
    frame = random_pixels((256, 256))  # with no object, all is background, whose values are the noisiest
    pixels, geometry = detector.preprocess(frame)
    ((outputs, _),) = run_on_gpu({tmp_path / "bundle/model.tflite": pixels})
    check = check_of(detector.postprocess(Outputs(outputs), geometry, THRESHOLDS.conf), outputs)
    verdict = Reference(detector.bundle, frame).judge(check)
    assert not verdict.wrong, verdict.sentence
