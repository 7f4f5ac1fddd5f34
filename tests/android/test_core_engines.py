"""Trained detectors, run by the Java core in the real engines."""

import shutil

import msgspec
import pytest

import edge_sdk
from edge_sdk.benchmarking.android.correctness import THRESHOLDS, Reference
from edge_sdk.benchmarking.android.protocol import Check
from edge_sdk.bundle.reading import open_bundle
from edge_sdk.converters.destination import seal
from edge_sdk.core.results import agreement
from tests.android.support import assert_same, detect_request, detections_of, photos
from tests.checkpoints import save_yolov5
from tests.graphs import overflowing_model


@pytest.mark.parametrize("model", ["yolov5n-focus.pt", "yolox_nano.pth", "yolov8n.pt", "yolo26n.pt"])
def test_onnx_runtime_gives_the_python_detections(core, shared, shared_bundle, tmp_path, model):
    bundle, frames = shared_bundle(model, "onnx"), photos(shared / "coco", 4)
    (answer,) = core(detect_request(tmp_path / "job", bundle, frames))
    detector = edge_sdk.load(bundle, threads=1)
    expected = [detector(frame, conf=THRESHOLDS.conf) for frame in frames]
    assert answer["provider"] == "CPUExecutionProvider"
    assert sum(map(len, expected)) >= 20
    for found, wanted in zip(answer["frames"], expected, strict=True):
        # Two builds of ONNX Runtime may sum in different orders.
        assert_same(detections_of(found["detections"]), wanted, pixels=0.05, score=1e-3)


def test_a_users_own_one_class_gray_model_needs_no_change_to_the_app(core, scenes, tmp_path):
    checkpoint = save_yolov5(tmp_path / "best.pt", names=["crack"], channels=1)
    bundle = edge_sdk.convert(checkpoint, "onnx", output=tmp_path / "bundle", imgsz=320, precision="fp32")
    (frame,) = photos(scenes.parent, 1)
    (answer,) = core(detect_request(tmp_path / "job", bundle, [frame]))
    expected = edge_sdk.load(bundle)(frame, conf=THRESHOLDS.conf)
    assert len(expected) and agreement(expected, detections_of(answer["frames"][0]["detections"]), 0.9).mean() > 0.9


def test_a_device_is_used_or_refused(core, demo_bundle, scenes, tmp_path):
    frames = photos(scenes.parent, 1)
    asked = [("onnx", "gpu"), ("onnx", "xnnpack"), ("qnn", "qnn")]
    unknown, resizable, absent = core(
        *(detect_request(tmp_path / device, demo_bundle(target), frames, device=device) for target, device in asked)
    )
    assert "Choose cpu or xnnpack or qnn" in unknown["refused"]
    assert "--imgsz HxW" in resizable["refused"]
    assert "make apk QNN=1" in absent["refused"]


@pytest.mark.parametrize(
    ("npu_takes", "provider"),
    [(".*", "QNNExecutionProvider"), (".*-npu.onnx", "QNNExecutionProvider + {} float layers on CPUExecutionProvider")],
)
def test_float_layers_go_to_the_cpu_only_where_the_npu_lacks_fp16(
    core, demo_bundle, scenes, tmp_path, monkeypatch, npu_takes, provider
):
    monkeypatch.setenv("NPU", npu_takes)
    bundle, frames = open_bundle(demo_bundle("qnn", "int8")), photos(scenes.parent, 1)
    (answer,) = core(detect_request(tmp_path / "job", bundle.path, frames, device="qnn"))
    assert answer["provider"] == provider.format(sum(layer.precision == "fp16" for layer in bundle.manifest.layers))
    verdict = Reference(bundle, frames[0]).judge(msgspec.convert(answer["frames"][0], Check))
    assert answer["frames"][0]["detections"] and not verdict.wrong, verdict.sentence


def test_what_an_npu_cannot_compute_is_refused(core, demo_bundle, scenes, tmp_path, monkeypatch):
    monkeypatch.setenv("NPU", "nothing")
    pinned = edge_sdk.convert(overflowing_model(), "onnx", output=tmp_path / "pinned", imgsz="32x32")
    bundles, frames = [pinned, demo_bundle("qnn"), demo_bundle("qnn", "int8")], photos(scenes.parent, 1)
    overflows, half, integer = core(
        *(detect_request(tmp_path / f"job{i}", bundle, frames, device="qnn") for i, bundle in enumerate(bundles))
    )
    assert "the Conv of module '2' needs FP32" in overflows["refused"]
    assert "no FP16" in half["refused"] and "--calib" in half["refused"]
    assert "even the int8 layers" in integer["refused"] and "--target" not in integer["refused"]


@pytest.fixture
def emulate(need, runner, monkeypatch):
    need("qemu-aarch64")

    def use(cpu, *options):
        monkeypatch.setenv("NCNN_RUNNER", "\n".join(["qemu-aarch64", "-cpu", cpu, *options, str(runner)]))

    return use


def test_the_arm_runner_gives_the_python_detections_in_int8(core, emulate, demo_bundle, scenes, tmp_path):
    emulate("cortex-a76")
    bundle, frames = open_bundle(demo_bundle("ncnn", "int8")), photos(scenes.parent, 3)
    assert bundle.manifest.int8_share > 0.5
    (answer,) = core(detect_request(tmp_path / "job", bundle.path, frames))
    assert answer["provider"] == "ncnn CPU (fp16, dot product)"
    detector = edge_sdk.load(bundle.path, threads=1)
    for frame, found in zip(frames, answer["frames"], strict=True):
        verdict = Reference(bundle, frame).judge(msgspec.convert(found, Check))
        assert not verdict.wrong, verdict.sentence
        expected = detector(frame, conf=0.35)
        assert len(expected)
        # ARM computes in fp16 between the int8 layers, where x86 has fp32.
        assert agreement(expected, detections_of(found["detections"]), min_iou=0.85).all()


def test_a_focus_stem_survives_arms_fp16_arithmetic(core, emulate, shared, shared_bundle, tmp_path):
    emulate("cortex-a76")
    bundle, frames = shared_bundle("yolox_nano.pth", "ncnn", "fp16"), photos(shared / "coco", 1)
    (answer,) = core(detect_request(tmp_path / "job", bundle, frames))
    verdict = Reference(open_bundle(bundle), frames[0]).judge(msgspec.convert(answer["frames"][0], Check))
    assert not verdict.wrong, verdict.sentence


def test_the_runner_works_with_threads_on_a_core_without_fp16(core, emulate, demo_bundle, scenes, tmp_path):
    log = tmp_path / "system-calls"
    emulate("cortex-a53", "-strace", "-D", str(log))
    bundle, frames = demo_bundle("ncnn"), photos(scenes.parent, 1)
    (answer,) = core(detect_request(tmp_path / "job", bundle, frames, threads=2))
    assert answer["provider"] == "ncnn CPU (fp32)"
    verdict = Reference(open_bundle(bundle), frames[0]).judge(msgspec.convert(answer["frames"][0], Check))
    assert "raw outputs differ by 0.0%" in verdict.sentence
    # Android kills an app's process for these.
    calls = log.read_text()
    assert "clone(" in calls
    assert not [name for name in ("set_robust_list", "rseq", "Unknown syscall") if name in calls]


def test_a_layer_that_the_runner_lacks_is_named(core, emulate, demo_bundle, scenes, tmp_path):
    emulate("cortex-a76")
    bundle = shutil.copytree(demo_bundle("ncnn"), tmp_path / "bundle")
    manifest, param = open_bundle(bundle).manifest, bundle / "model.param"
    param.write_text(param.read_text().replace("\nConvolution ", "\nLSTM ", 1))
    seal(bundle, manifest)
    (answer,) = core(detect_request(tmp_path / "job", bundle, photos(scenes.parent, 1)))
    assert "LSTM" in answer["refused"]
