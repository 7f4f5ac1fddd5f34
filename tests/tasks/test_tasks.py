import json

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import transforms

from edge_sdk import EdgeError
from edge_sdk.converters.probes import probe_image
from edge_sdk.core.letterbox import Input, fit, letterbox
from edge_sdk.core.tensors import Outputs
from edge_sdk.tasks import TASKS, Limits
from edge_sdk.tasks.nms import suppress_oriented
from tests.tasks.heads import CANVAS, NAMES, OBJECT_TASKS, task_and_outputs


@pytest.mark.parametrize("seed", range(8))
def test_oriented_nms_keeps_what_ultralytics_does(seed):
    from ultralytics.utils.metrics import batch_probiou

    random = np.random.default_rng(seed)
    count, max_det = int(random.integers(1, 500)), int(random.integers(1, 300))
    centre, size = random.uniform(0, 150, (count, 2)), random.uniform(5, 80, (count, 2))
    angle, class_id = random.uniform(-1, 3, count), random.integers(0, 2, count)
    boxes = torch.tensor(np.column_stack([centre, size, angle]))
    overlaps = np.triu(batch_probiou(boxes, boxes).numpy(), 1) * (class_id[:, None] == class_id)
    expected = np.flatnonzero(~(overlaps > 0.6).any(axis=0))[:max_det]
    found = suppress_oriented(np.hstack([centre - size / 2, centre + size / 2]), angle, class_id, 0.6, max_det)
    assert found.tolist() == expected.tolist()


@pytest.mark.parametrize("seed", range(10))
def test_a_point_maps_back_to_where_it_was(seed):
    size = np.random.default_rng(seed).integers(300, 1500, 2).tolist()
    frame, point = np.zeros((*size, 3), np.uint8), np.array(size[::-1]) * 4 // 5
    cv2.circle(frame, point.tolist(), 30, (255, 255, 255), cv2.FILLED)
    pixels, geometry = letterbox(frame, Input(640, 640, bool(seed % 2), 32, pad_value=0))
    moments = cv2.moments(pixels[..., 0])
    seen = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
    assert np.abs(geometry.points_to_frame(seen) - (point + 0.5)).max() < 0.15 / min(geometry.scale, 1)


@pytest.mark.parametrize("seed", range(12))
def test_a_crop_is_torchvisions(seed):
    random = np.random.default_rng(seed)
    frame = probe_image(*random.integers(*((40, 900) if seed < 9 else (1600, 3300)), 2).tolist(), 3, seed)
    short, (name, mode) = (224, 232, 256)[seed % 3], (("linear", "BILINEAR"), ("cubic", "BICUBIC"))[seed % 2]
    resize = transforms.Resize(short, transforms.InterpolationMode[mode])
    expected = np.int16(transforms.CenterCrop(224)(resize(Image.fromarray(frame))))
    pixels, _ = letterbox(frame, Input(224, 224, True, 1, 3, "crop", crop_share=224 / short, filter=f"smooth_{name}"))
    assert np.abs(pixels - expected).mean() < 0.3  # Pillow's two passes may round in the other order


@pytest.mark.parametrize("size", [(100, 700), (333, 150)])
def test_a_stretch_is_torchvisions(size):
    frame = probe_image(*size, 3)
    expected = np.int16(transforms.CenterCrop((84, 112))(transforms.Resize((96, 128))(Image.fromarray(frame))))
    pixels, _ = letterbox(frame, Input(84, 112, True, 1, 3, "stretch", crop_share=0.875, filter="smooth_linear"))
    assert np.abs(pixels - expected).mean() < 0.3


@pytest.mark.parametrize("size", [(1, 1), (1, 5000), (5000, 1), (31, 17), (480, 640)])
@pytest.mark.parametrize("name", ["linear", "smooth_linear", "smooth_cubic"])
@pytest.mark.parametrize("channels", [1, 3])
def test_any_frame_can_be_cropped(size, name, channels):
    spec = Input(48, 64, True, 1, channels, "crop", crop_share=0.9, filter=name)
    pixels, _ = letterbox(np.full((*size, 3), 77, np.uint8), spec)
    assert pixels.shape == (48, 64, channels) and (pixels == 77).all()


def test_a_ranking_is_the_softmax_best_first():
    logits = np.float32([[1, 300, -2, 299]])
    ranked = TASKS["classify"]().decode(Outputs(logits=logits), Limits())
    expected = torch.tensor(logits[0]).softmax(0).sort(descending=True, stable=True)
    assert ranked.class_id.tolist() == [1, 3, 0, 2] and np.allclose(ranked.confidence, expected.values)
    assert ranked[:2].class_id.tolist() == [1, 3]
    with pytest.raises(EdgeError, match="--task raw"):
        np.argmax(ranked[0])  # as a program does that expects tensors


@pytest.mark.parametrize("name", OBJECT_TASKS)
def test_the_budget_sees_noise_in_the_tasks_own_output_alone(name):
    task, outputs = task_and_outputs(name)
    distortion, noise = task.distortion(outputs), np.random.default_rng(1).normal(size=outputs["extra"].shape)

    def points(amount):
        return task.points(distortion.errors(Outputs(outputs, extra=outputs["extra"] + np.float32(amount * noise))))

    assert points(0) == 0 and points(0.02) > 0.01 and points(0.04) == pytest.approx(4 * points(0.02), rel=0.2)
    assert 20 < points(np.nan) < np.inf


@pytest.mark.parametrize(("classes", "spread", "noise"), [(2, 6, 0.6), (6, 10, 0.6), (10, 2, 0.3), (1000, 4, 0.3)])
def test_the_budget_counts_the_right_answers_that_a_classifier_loses(classes, spread, noise):
    """The model is honest, so it is right as often as its confidences say. It is judged on its surer pictures alone."""
    random, task = np.random.default_rng(0), TASKS["classify"]()
    logits = random.normal(0, spread, (6000, classes))
    noisy, chances = logits + random.normal(0, noise, logits.shape), torch.tensor(logits).softmax(1).numpy()
    lost = 100 * (chances.max(axis=1) - chances[np.arange(len(logits)), noisy.argmax(axis=1)]).mean()
    sure = np.flatnonzero(chances.max(axis=1) > np.quantile(chances.max(axis=1), 0.2))[:500]
    errors = [task.distortion(Outputs(y=logits[index])).errors(Outputs(y=noisy[index])) for index in sure]
    assert lost < task.points(np.mean(errors, axis=0)) < 4 * lost


@pytest.mark.parametrize("conf", [0.25, 1])
@pytest.mark.parametrize(("name", "key"), list(zip(OBJECT_TASKS, ("mask", "keypoints", "corners"), strict=True)))
def test_results_are_drawn_and_printed(name, key, conf):
    (task, outputs), frame = task_and_outputs(name), np.zeros((200, 300, 3), np.uint8)
    found = task.to_frame(task.decode(outputs, Limits(conf)), fit(200, 300, Input(*CANVAS, True, 32)))
    rows = json.loads(json.dumps(task.to_json(found, NAMES)))["detections"]
    assert len(rows) == len(found) and bool(rows) == (conf < 1)
    assert (task.to_text(found, NAMES) == "nothing") != bool(rows)
    assert key == "mask" or np.allclose(np.ravel([row[key] for row in rows]), getattr(found, key).ravel(), atol=0.006)
    picture, as_boxes = (each.draw(frame, found, NAMES) for each in (task, TASKS["detect"]()))
    assert not frame.any() and np.array_equal(picture, as_boxes) != bool(rows)
