"""Mask, keypoint and rotated mAP, from label files, against faster-coco-eval and plain references."""

import json
import tracemalloc
from dataclasses import dataclass, replace

import cv2
import numpy as np
import pytest
from faster_coco_eval import COCO, COCOeval_faster
from faster_coco_eval.core import mask as coco_mask

from edge_sdk.core.masks import Masks, pixel_windows
from edge_sdk.core.results import Detections
from edge_sdk.core.run_lengths import decompress, runs_of
from edge_sdk.datasets import load_dataset
from edge_sdk.datasets.shapes import Runs
from edge_sdk.tasks.scoring.keypoints import KeypointMap
from edge_sdk.tasks.scoring.masks import MaskMap
from edge_sdk.tasks.scoring.rotated import RotatedMap
from edge_sdk.tasks.scoring.spans import span_area, spans_of
from tests.labelled_sets import write_coco, write_yolo

SIZE = HEIGHT, WIDTH = 150, 200


@dataclass(frozen=True)
class GivenMasks:
    """Stands where a network's prototypes would, and cannot make the whole array."""

    masks: np.ndarray
    windows: np.ndarray

    def __getitem__(self, selection):
        return GivenMasks(self.masks[selection], self.windows[selection])

    def inside(self, index):
        left, top, right, bottom = self.windows[index]
        return self.masks[index, top:bottom, left:right]


def scored(metric, file, detections, size=SIZE):
    dataset = load_dataset(file)
    results = ((sample, found, size) for sample, found in zip(dataset.samples, detections, strict=True))
    return metric.score(dataset, results, metric.match(dataset, dataset.names))


def reference(file, results, kind, **options):
    truth = COCO(json.loads(file.read_text()))
    evaluator = COCOeval_faster(truth, truth.loadRes(results), kind, **options)
    evaluator.run()
    return [100 * value if value >= 0 else None for value in evaluator.stats]


def encoded(mask):
    code = coco_mask.encode(np.asfortranarray(mask, np.uint8))
    return {"size": list(code["size"]), "counts": code["counts"].decode()}


def rasterised(polygons):
    return coco_mask.decode(coco_mask.merge(coco_mask.frPyObjects(polygons, *SIZE))) > 0


def as_mask(spans, size=SIZE):
    mask = np.zeros(size[0] * size[1], bool)
    for start, end in spans:
        mask[start:end] = True
    return mask.reshape(size[::-1]).T


def blob(chance):
    angles = np.sort(chance.uniform(0, 2 * np.pi, 12))
    arms = chance.choice([10, 30, 90]) * chance.uniform(0.7, 1, (12, 1)) * np.stack([np.cos(angles), np.sin(angles)], 1)
    return (chance.uniform(40, 120, 2) + arms).round(2)


def with_masks(masks, confidence, class_id):
    boxes = np.reshape([cv2.boundingRect(mask.astype(np.uint8)) for mask in masks], (-1, 4))
    windows = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]).astype(int)
    given = GivenMasks(np.reshape(masks, (-1, *SIZE)), windows)
    return Detections(np.float32(windows), np.float32(confidence), np.int64(class_id), lazy_masks=given)


def test_polygons_fill_the_pixels_that_cocos_tools_fill():
    chance, differing = np.random.default_rng(0), 0
    for _ in range(300):  # tangled, overlapping, and over the edge
        polygons = [chance.uniform(-20, 220, (chance.integers(3, 9), 2)).round(2) for _ in range(chance.integers(1, 4))]
        spans = spans_of([polygon / (WIDTH, HEIGHT) for polygon in polygons], *SIZE)
        differing += (as_mask(spans) != rasterised([polygon.ravel().tolist() for polygon in polygons])).sum()
        assert span_area(spans) == as_mask(spans).sum()
    assert differing <= 3  # pixels in all, where a side passes right through a corner of the fine grid


def test_run_lengths_decode_as_cocos_tools_wrote_them_and_scale_with_their_picture():
    chance = np.random.default_rng(0)
    for share in (0, 0.01, 0.5, 0.99, 1):
        mask = chance.random(SIZE) < share
        runs = Runs(np.array(decompress(encoded(mask)["counts"])), SIZE)
        assert (as_mask(spans_of(runs, *SIZE)) == mask).all()
        assert (as_mask(spans_of(runs, 300, 400), (300, 400)) == mask.repeat(2, 0).repeat(2, 1)).all()


@pytest.mark.parametrize("seed", range(6))
def test_mask_map_equals_that_of_faster_coco_eval(seed, tmp_path):
    chance, images, detections, results = np.random.default_rng(seed), [], [], []
    for image in range(6):
        labels, masks = [], [rasterised([blob(chance).ravel().tolist()])]
        for _ in range(chance.integers(0, 7)):
            polygons = [blob(chance).ravel().tolist() for _ in range(chance.integers(1, 3))]
            masks.append(mask := rasterised(polygons))
            forms = [polygons, encoded(mask), {"size": SIZE, "counts": runs_of(mask, 0, 0, SIZE)}]
            labels.append(
                {"segmentation": forms[chance.integers(3)], "bbox": cv2.boundingRect(mask.astype(np.uint8))}
                | {"area": int(mask.sum()), "iscrowd": int(chance.random() < 0.2), "category_id": len(labels) % 2}
            )
        count = chance.choice([0, 8, 30])
        found = [np.roll(masks[chance.integers(len(masks))], chance.integers(-4, 5, 2), (0, 1)) for _ in range(count)]
        detections.append(each := with_masks(found, chance.random(count), chance.integers(0, 2, count)))
        images.append(labels)
        for mask, score, number in zip(found, each.confidence.tolist(), each.class_id.tolist(), strict=True):
            results.append({"image_id": image, "category_id": number, "score": score, "segmentation": encoded(mask)})
    file = write_coco(tmp_path, images, SIZE, [{"name": "a"}, {"name": "b"}])
    ours = scored(MaskMap(), file, detections)
    figures = [ours.map, ours.map50, ours.map75, ours.ap_small, ours.ap_medium, ours.ap_large]
    assert ours.map > 0 and figures == pytest.approx(reference(file, results, "segm")[:6], abs=1e-9)


def test_yolo_polygons_with_one_box_are_two_masks(tmp_path):
    file = write_yolo(tmp_path, ["0 0.1 0.2 0.9 0.2 0.9 0.8\n0 0.1 0.2 0.1 0.8 0.9 0.8"])
    found = with_masks([rasterised([[20, 30, 180, 30, 180, 120]])], [0.9], [0])
    assert scored(MaskMap(), file, [found]).map == pytest.approx(100 * 51 / 101)


def test_300_masks_on_a_4k_picture_take_the_memory_of_a_few(tmp_path):
    size, xyxy = (2160, 3840), np.float32([[0, 0, 960, 540]] * 300)
    prototypes, step = np.ones((1, 90, 160), np.float32), np.full(2, 1 / 24)
    masks = Masks(np.ones((300, 1), np.float32), prototypes, pixel_windows(xyxy, size), size, np.zeros(2), step)
    found = Detections(xyxy, np.linspace(0.9, 0.1, 300), np.arange(300) % 3, lazy_masks=masks)
    file = write_yolo(tmp_path, ["0 0 0 0.25 0 0.25 0.25 0 0.25"], "names: [a, b, c]")
    tracemalloc.start()
    try:
        assert scored(MaskMap(), file, [found], size).map == 100
        assert tracemalloc.get_traced_memory()[1] < 8e6  # the masks, even cut to their boxes, are 155 MB
    finally:
        tracemalloc.stop()


def with_keypoints(xy, confidence, class_id):
    xyxy, keypoints = np.hstack([xy.min(axis=1), xy.max(axis=1)]), np.dstack([xy, np.ones(xy.shape[:2])])
    return Detections(np.float32(xyxy), np.float32(confidence), np.int64(class_id), np.float32(keypoints))


@pytest.mark.parametrize(("seed", "count"), [(0, 17), (1, 17), (2, 17), (3, 5), (4, 21)])
def test_keypoint_map_equals_that_of_faster_coco_eval(seed, count, tmp_path):
    chance, images, detections, results = np.random.default_rng(seed), [], [], []
    for image in range(12):
        sides = chance.choice([20, 60, 120], chance.integers(1, 6))
        poses = chance.uniform(2, 30, (len(sides), 1, 2)) + chance.random((len(sides), count, 2)) * sides[:, None, None]
        labels = []
        for pose in poses[1:]:
            flags = chance.integers(0, 3, (count, 1)) * (chance.random() < 0.75)
            box = [*pose.min(axis=0), *np.ptp(pose, axis=0)]
            labels.append(
                {"keypoints": np.hstack([pose * (flags > 0), flags]).ravel().tolist(), "bbox": box}
                | {"num_keypoints": int((flags > 0).sum()), "area": box[2] * box[3] * chance.uniform(0.4, 1)}
                | {"iscrowd": int(chance.random() < 0.15)}
            )
        number = chance.choice([0, 6, 40])
        noise = chance.normal(0, 1, (number, count, 2)) * chance.choice([1, 4, 12], (number, 1, 1))
        xy = poses[chance.integers(0, len(poses), number)] + noise
        detections.append(each := with_keypoints(xy, chance.random(number), np.zeros(number)))
        images.append(labels)
        for points, score in zip(each.keypoints, each.confidence.tolist(), strict=True):
            results.append({"image_id": image, "category_id": 0, "score": score, "keypoints": points.ravel().tolist()})
    file = write_coco(tmp_path, images, SIZE, [{"name": "a", "keypoints": list(map(str, range(count)))}])
    ours = scored(KeypointMap(), file, detections)
    expected = reference(file, results, "keypoints", kpt_oks_sigmas=None if count == 17 else [1 / count] * count)
    assert ours.map > 0
    assert [ours.map, ours.map50, ours.map75, ours.ap_medium, ours.ap_large] == pytest.approx(expected[:5], abs=1e-9)


@pytest.mark.parametrize(
    ("settings", "points", "sigma"),
    [
        ("kpt_shape: [3, 3]", "0.5 0.5 2 0.4 0.4 1 0.9 0.9 0", 1 / 3),
        ("kpt_shape: [3, 2]", "0.5 0.5 0.4 0.4 -1 -1", 1 / 3),
        ("kpt_shape: [3, 2]\nkpt_oks_sigmas: [0.05, 0.05, 1]", "0.5 0.5 0.4 0.4 0 0", 0.05),
    ],
)
def test_oks_of_yolo_labels_is_that_worked_out_by_hand(settings, points, sigma, tmp_path):
    file = write_yolo(tmp_path, [f"0 0.5 0.5 0.5 0.4 {points}"], f"names: [a]\n{settings}")
    shift = 2 * sigma * np.sqrt(-2 * np.log(0.72) * 0.53 * 100 * 60)  # an OKS of 0.72 passes half the thresholds
    found = with_keypoints(np.array([[[100 + shift, 75], [80, 60 - shift], [7, 140]]]), [0.9], [0])
    assert scored(KeypointMap(), file, [found]).map == pytest.approx(50)


def test_a_category_with_fewer_keypoints_is_compared_on_the_first_ones(tmp_path):
    labels = [
        {"bbox": [10, 10, 20, 20], "keypoints": [10, 10, 2, 30, 30, 2, 20, 10, 2], "category_id": 0},
        {"bbox": [90, 90, 20, 20], "keypoints": [90, 90, 2, 110, 110, 2], "category_id": 1},
    ]
    file = write_coco(tmp_path, [labels], SIZE, [{"name": name, "keypoints": list(name)} for name in ("abc", "de")])
    xy = np.array([[[10, 10], [30, 30], [20, 10]], [[90, 90], [110, 110], [0, 0]]])
    assert scored(KeypointMap(), file, [with_keypoints(xy, [0.9, 0.8], [0, 1])]).map == 100


def with_corners(corners):
    corners = np.float32(corners)
    xyxy = np.hstack([corners.min(axis=1), corners.max(axis=1)])
    return Detections(xyxy, np.linspace(0.9, 0.1, len(xyxy)), np.zeros(len(xyxy), int), corners=corners)


def corner_rows(corners):
    return "\n".join("0 " + " ".join(map(str, (each / (WIDTH, HEIGHT)).ravel().tolist())) for each in corners)


def test_rotated_iou_equals_opencvs_in_any_order_of_corners(tmp_path):
    chance = np.random.default_rng(0)
    boxes = chance.uniform([60, 60, 20, 20, 0], [90, 90, 150, 90, 180], (80, 5))
    truth, found = np.split(np.array([cv2.boxPoints((box[:2], box[2:4], box[4])) for box in boxes]), 2)
    (sample,) = load_dataset(write_yolo(tmp_path, [corner_rows(map(chance.permutation, truth))])).samples
    overlaps = RotatedMap().compare(with_corners(found), sample, *SIZE).overlaps
    shared = np.array([[cv2.intersectConvexConvex(one, other)[0] for other in truth] for one in found])
    true_areas, areas = np.split(boxes[:, 2] * boxes[:, 3], 2)
    expected = shared / (areas[:, None] + true_areas - shared)
    assert (expected >= 0.5).sum() > 50
    assert overlaps * (overlaps >= 0.5) == pytest.approx(expected * (expected >= 0.5), abs=1e-4)


def test_crossed_boxes_match_upright_but_not_rotated(tmp_path):
    label, crossed = (cv2.boxPoints(((100, 75), (100, 10), angle)) for angle in (45, -45))
    scores = scored(RotatedMap(), write_yolo(tmp_path, [corner_rows([label])]), [with_corners([crossed])])
    assert (scores.map, scores.box_map) == (0, 100)


def test_all_of_a_crowded_pictures_rotated_boxes_are_judged_and_a_flat_one_is_wrong(tmp_path):
    truth = np.array([cv2.boxPoints(((10 + n % 15 * 12, 10 + n // 15 * 12), (9, 4), 15 * n)) for n in range(150)])
    file, found = write_yolo(tmp_path, [corner_rows(truth)]), with_corners(truth)
    assert scored(RotatedMap(), file, [found]).map == 100
    assert scored(RotatedMap(), file, [replace(found, corners=found.corners[:, [0, 0, 0, 0]])]).map == 0
