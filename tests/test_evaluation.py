import json
import re
import shutil
import tracemalloc

import numpy as np
import pytest
from faster_coco_eval import COCO, COCOeval_faster
from torch import nn

import edge_sdk
from edge_sdk.commands import bench
from edge_sdk.commands import evaluate as edge_eval
from edge_sdk.core.results import Detections
from edge_sdk.datasets import Dataset, Sample, load_dataset
from edge_sdk.inference.evaluation import evaluate
from edge_sdk.media.images import read_image, write_image
from edge_sdk.tasks.scoring.objects import BoxMap
from tests.labelled_sets import write_coco
from tests.user_files import edit_names

SIDE = 256


def score(dataset, detections, sizes, class_map):
    return BoxMap().score(dataset, zip(dataset.samples, detections, sizes, strict=True), class_map)


def random_image(chance, classes, detections):
    """Boxes and scores lie on a coarse grid, so that ties and values right on a threshold are common."""
    count = chance.integers(0, 12)
    corners = chance.integers(0, 6, (count, 2)) * 8
    truth = np.hstack([corners, corners + chance.choice([0, 16, 24, 32, 40, 96, 120], (count, 2))])
    area = (truth[:, 2:] - truth[:, :2]).prod(axis=1) * chance.choice([0.5, 1], count)
    sample = Sample("image", truth / SIDE, chance.integers(0, classes, count), chance.random(count) < 0.15, area)
    boxes = np.vstack([truth, [[200, 200, 240, 240]]])[chance.integers(0, count + 1, detections)]
    boxes += chance.integers(0, 3, (detections, 4)) * [-4, -4, 4, 4]
    confidence = np.sort(chance.integers(1, 20, detections))[::-1] / 20
    return sample, Detections(np.float32(boxes), np.float32(confidence), chance.integers(0, classes, detections))


def reference_stats(samples, detections, classes):
    def index(images):
        records = [
            {"image_id": image, "bbox": [*box[:2], *(box[2:] - box[:2])], "category_id": int(number), "area": area}
            | {"iscrowd": int(crowd), "score": float(confidence)}
            for image, columns in enumerate(images)
            for box, number, area, crowd, confidence in zip(*columns, strict=True)
        ]
        return COCO(
            {
                "images": [{"id": image} for image in range(len(samples))],
                "categories": [{"id": number} for number in range(classes)],
                "annotations": [record | {"id": number} for number, record in enumerate(records, 1)],
            }
        )

    def columns(found):
        xyxy = found.xyxy.astype(float)
        return xyxy, found.class_id, (xyxy[:, 2:] - xyxy[:, :2]).prod(axis=1), found.class_id * 0, found.confidence

    truth = index((each.xyxy * SIDE, each.class_id, each.area, each.crowd, each.area) for each in samples)
    evaluator = COCOeval_faster(truth, index(map(columns, detections)), "bbox")
    evaluator.run()
    return [100 * value if value >= 0 else None for value in evaluator.stats[:6]]


@pytest.mark.parametrize("seed", range(24))
def test_scores_equal_those_of_faster_coco_eval(seed):
    chance, classes = np.random.default_rng(seed), 1 + seed % 3
    images = [random_image(chance, classes, chance.choice([0, 5, 30, 150])) for _ in range(2 + seed)]
    samples, detections = zip(*images, strict=True)
    dataset = Dataset("set", tuple("abc"[:classes]), samples)
    found = score(dataset, detections, [(SIDE, SIDE)] * len(samples), np.arange(classes))
    ours = [found.map, found.map50, found.map75, found.ap_small, found.ap_medium, found.ap_large]
    assert ours == pytest.approx(reference_stats(samples, detections, classes), abs=1e-9)


@pytest.mark.parametrize("classes", [1, 80])
def test_scoring_takes_under_50_kb_for_an_image_of_300_detections(classes):
    sample, found = random_image(np.random.default_rng(0), classes, 300)
    dataset = Dataset("set", tuple(map(str, range(classes))), [sample] * 40)
    tracemalloc.start()
    try:
        score(dataset, [found] * 40, [(SIDE, SIDE)] * 40, np.arange(classes))
        assert tracemalloc.get_traced_memory()[1] < 40 * 50_000
    finally:
        tracemalloc.stop()


def test_two_classes_of_one_name_each_have_their_ap():
    truth = np.float32([[0, 0, 20, 20], [100, 100, 200, 200]])
    dataset = Dataset("set", ("crane", "crane"), [Sample("image", truth / 400, np.arange(2), np.zeros(2, bool))])
    found = Detections(truth[:1], np.float32([0.9]), np.zeros(1, int))
    assert score(dataset, [found], [(400, 400)], np.arange(2)).ap_by_class == {"crane (0)": 100, "crane (1)": 0}


def test_scores_equal_those_worked_out_by_hand():
    truth = np.float32([[0, 0, 20, 20], [100, 100, 200, 200]])
    dataset = Dataset("set", ("a", "unseen"), [Sample("image", truth / 400, np.zeros(2, int), np.zeros(2, bool))])
    found = Detections(np.float32([[300, 300, 320, 320], truth[1]]), np.float32([0.5, 0.9]), np.zeros(2, int))
    scores = score(dataset, [found], [(400, 400)], np.arange(2))
    assert scores.map == pytest.approx(100 * 51 / 101)  # full precision at 51 of the 101 recall points
    assert (scores.precision, scores.recall) == (50, 50)
    assert (scores.ap_small, scores.ap_medium, scores.ap_large) == (0, None, pytest.approx(100))
    assert list(scores.ap_by_class) == ["a"]
    assert score(dataset, [found[:0]], [(400, 400)], np.arange(2)).map == 0


def test_a_detection_inside_a_crowd_is_neither_right_nor_wrong():
    truth = np.float32([[0, 0, 200, 200], [300, 300, 350, 350]])
    dataset = Dataset("set", ("a",), [Sample("image", truth / 400, np.zeros(2, int), np.array([True, False]))])
    found = Detections(np.float32([[9, 9, 40, 40], truth[1]]), np.float32([0.9, 0.8]), np.zeros(2, int))
    scores = score(dataset, [found], [(400, 400)], np.arange(1))
    assert (scores.map, scores.precision, scores.recall) == pytest.approx((100, 100, 100))


def test_coco_json_scores_as_the_same_yolo_labels(scenes, demo_bundle):
    yolo = load_dataset(scenes)
    ids = [40, 7, 90, 12]  # sparse and in another order, so classes must be matched by name
    coco = {
        "images": [],
        "annotations": [],
        "categories": [{"id": i, "name": name} for i, name in zip(ids, yolo.names, strict=True)],
    }
    for number, sample in enumerate(yolo.samples):
        height, width = read_image(sample.image).shape[:2]
        coco["images"].append({"id": number, "file_name": sample.image.name, "width": width, "height": height})
        for (left, top, right, bottom), label in zip(sample.xyxy * ([width, height] * 2), sample.class_id, strict=True):
            coco["annotations"].append(
                {"image_id": number, "category_id": ids[label], "bbox": [left, top, right - left, bottom - top]}
            )
    file = scenes.with_name("instances_val.json")
    file.write_text(json.dumps(coco))
    detector = edge_sdk.load(demo_bundle("onnx"))
    assert evaluate(detector, load_dataset(file)).map == pytest.approx(evaluate(detector, yolo).map)
    assert evaluate(detector, yolo).map50 > 90


def test_a_model_without_names_is_scored_by_number_and_says_so(scenes, demo_bundle, tmp_path, capsys):
    bundle = shutil.copytree(demo_bundle("onnx"), tmp_path / "bundle")
    edit_names(bundle, list("0123"))
    assert evaluate(edge_sdk.load(bundle), load_dataset(scenes)).map50 > 90
    assert "matched by number, which scores '0' as 'circle'" in capsys.readouterr().err


def test_the_commands_score_a_classifier_on_class_folders_and_name_the_figure(tmp_path, scenes, capsys):
    strongest_colour = nn.Sequential(nn.Conv2d(3, 3, 1, bias=False), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    nn.init.dirac_(strongest_colour[0].weight)
    options = {"imgsz": 16, "pixels": "rgb01", "task": "classify", "names": ["red", "green", "blue"]}
    bundle = edge_sdk.convert(strongest_colour, "onnx", output=tmp_path / "bundle", precision="fp32", **options)
    for number, (name, channel) in enumerate([("Blue", 0), ("Blue", 1), ("Red", 2), ("Red", 2)]):
        (tmp_path / "val" / name).mkdir(parents=True, exist_ok=True)
        write_image(tmp_path / f"val/{name}/{number}.png", np.tile(np.eye(3, dtype=np.uint8)[channel] * 200, (9, 9, 1)))
    arguments = [str(bundle), "--data", str(tmp_path / "val")]

    capsys.readouterr()
    assert edge_eval.main([*arguments, "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert (scores["top1"], scores["top5"], scores["top1_by_class"]) == (75, 100, {"Blue": 50, "Red": 100})
    assert edge_eval.main(arguments) == 0
    assert re.search(r"Top-1 +Top-5\W+75.0 +100.0", capsys.readouterr().out)
    assert bench.main([*arguments, "--duration=0.02", "--threads=1"]) == 0
    assert re.search(r"top-1 accuracy on[^%]*75\.0", capsys.readouterr().out)
    for command in (edge_eval, bench):
        assert command.main([str(bundle), "--data", str(scenes)]) == 1
        error = capsys.readouterr().err
        assert "one class for each picture" in error and "Block 1" not in error


def test_a_coco_files_pictures_are_looked_for_nearby_before_the_fallback(tmp_path):
    near, far = tmp_path / "set/labels", tmp_path / "far"
    near.mkdir(parents=True)
    file = write_coco(near, [[]], (8, 8))
    shutil.copytree(near, far)
    assert load_dataset(file, fallback=far).samples[0].image == near / "0.jpg"
    (near / "0.jpg").unlink()
    assert load_dataset(file, fallback=far).samples[0].image == far / "0.jpg"
