import json
import random
from contextlib import suppress

import numpy as np
import pytest

import edge_sdk
from edge_sdk import EdgeError
from edge_sdk.converters.names import read_names
from edge_sdk.datasets import Dataset, Sample, load_dataset
from edge_sdk.datasets.names import match_classes
from edge_sdk.datasets.yolo import parse_labels
from edge_sdk.detections import Detections
from edge_sdk.evaluation import evaluate, score
from edge_sdk.images import read_image, write_image

BOX = [[0.25, 0.4, 0.75, 0.6]]


@pytest.fixture
def root(tmp_path):
    folder = tmp_path / "images" / "my set"  # an earlier folder called `images` must not confuse the label search
    for part in ("images", "labels"):
        (folder / "valid" / part).mkdir(parents=True)
    for name in ("a.b.jpg", "background.jpg"):
        write_image(folder / "valid/images" / name, np.zeros((8, 8, 3), np.uint8))
    (folder / "valid/labels/a.b.txt").write_text("1 0.5 0.5 0.5 0.2\n")
    (folder / "list.txt").write_bytes(b"./valid/images/a.b.jpg\r\n\r\nvalid/images/background.jpg\r\n")
    return folder


@pytest.mark.parametrize(
    "text",
    [
        "val: valid/images\nnames: [no, 010]",
        "train: ../train/images\nval: ../valid/images\nnc: 2\nnames: ['no', '010']\nroboflow:\n  version: 1",
        "path: valid\nval: images\ntest:\nnames:\n  1: 010\n  0: no",
        "path: my set\nval: [valid/images]\nnames: [no, 010]",
        "path: C:\\Users\\someone\\set\nval: valid\\images\nnames: [no, 010]",
        "\ufeffval: list.txt # a comment\r\nnames:\r\n- no\r\n- 010\r\n",
    ],
)
def test_data_yaml_as_people_write_it(text, root):
    (root / "data.yaml").write_bytes(text.encode())
    dataset = load_dataset(root / "data.yaml")
    assert dataset.names == ("no", "010")
    assert [sample.class_id.tolist() for sample in dataset.samples] == [[1], []]
    assert np.allclose(dataset.samples[0].xyxy, BOX)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("val: elsewhere\nnames: [a, b]", "elsewhere was not found"),
        ("names: [a, b]", "no `val`"),
        ("val: valid/images", "class names"),
        ("val: valid/images\nnames: {1: a, 2: b}", "numbered from 0"),
        ("val: valid/images\nnames: [a]", r"a\.b\.txt:1: class 1 is not one of the 1"),
        ("val: [", "not valid YAML"),
    ],
)
def test_a_bad_data_yaml_gets_its_cause(text, message, root):
    (root / "data.yaml").write_text(text)
    with pytest.raises(EdgeError, match=message):
        load_dataset(root / "data.yaml")


@pytest.mark.parametrize(
    "text",
    ["\r\n1\t.5 0.5  5e-1 0.2 \r\n\r\n", "1.0 0.5 0.5 0.5 0.2\n1 0.5 0.5 0.5 0.2", "1 0.25 0.4 0.75 0.4 0.5 0.6"],
)
def test_labels_as_tools_write_them(text):
    assert np.allclose(parse_labels(text, 2, "file"), [[1, *BOX[0]]])


def test_a_class_count_will_do_and_keypoints_are_not_a_polygon(root):
    (root / "data.yaml").write_text("val: valid/images\nnc: 2\nkpt_shape: [2, 2]")
    (root / "valid/labels/a.b.txt").write_text("1 0.5 0.5 0.5 0.2 0.3 0.45 0.6 0.55\n")
    dataset = load_dataset(root / "data.yaml")
    assert dataset.names == ("0", "1") and np.allclose(dataset.samples[0].xyxy, BOX)


def test_mangled_labels_are_valid_or_refused():
    chance = random.Random(0)
    words = ["0", "1", "0.5", "0.25", "-0.01", "nan", "inf", "1e999", "x", "0,5", "\n", "320", "\x00"]
    for _ in range(3000):
        with suppress(EdgeError):
            rows = parse_labels(
                " ".join(chance.choices(words, [5, 5, 9, 9] + [1] * 9, k=chance.randint(0, 8))), 2, "file"
            )
            assert np.isfinite(rows).all() and (rows[:, 3:] >= rows[:, 1:3]).all()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "\ufeff猫\r\ntraffic light \r\n\r\n"),
        ("a.json", '{"1": "traffic light", "0": "猫"}'),
        ("a.yml", "names: [猫, traffic light]"),
    ],
)
def test_names_files(name, text, tmp_path):
    (tmp_path / name).write_bytes(text.encode())
    assert read_names(tmp_path / name) == ("猫", "traffic light")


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


def labelled(*names):
    return Dataset("set", names, [Sample("image", np.array(BOX), np.zeros(1, int), np.zeros(1, bool))])


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        (("a", "A"), ("A", "a"), [1, 0]),
        (("crane", "crane"), ("crane", "crane"), [0, 1]),
        (("person", "traffic light", "dog"), ("Traffic-Light", "Person "), [1, 0, -1]),
        (("caf\u00e9", "dog"), ("dog", "cafe\u0301"), [1, 0]),
        (("person", "motorcycle"), ("person", "motorbike"), [0, 1]),
        (("0", "1", "2"), ("1", "2", "3"), [0, 1, 2]),
    ],
)
def test_classes_match_by_name_however_spelt_and_else_by_number(ours, theirs, expected):
    assert match_classes(ours, labelled(*theirs)).tolist() == expected


@pytest.mark.parametrize(
    ("theirs", "message"),
    [
        (("a", "b", "c"), "it has 3 classes, and the model has 2"),
        (("aeroplane", "person"), "'person' is 1 here and 0 there.*has no 'aeroplane'"),  # sorted, as Roboflow exports
    ],
)
def test_a_dataset_of_other_classes_is_refused(theirs, message):
    with pytest.raises(EdgeError, match=message):
        match_classes(("person", "airplane"), labelled(*theirs))


def write_coco(root, **changes):
    label = {"image_id": 1, "category_id": 5, "bbox": [2, 3.2, 4, 1.6], **changes}
    image = {"id": 1, "file_name": "valid\\images\\a.b.jpg", "width": 8, "height": 8}
    coco = {"images": [image], "categories": [{"id": 5, "name": "a"}], "annotations": [label]}
    (root / "coco.json").write_text(json.dumps(coco))
    return root / "coco.json"


@pytest.mark.parametrize("changes", [{}, {"bbox": ["2", "3.2", 4, 1.6], "iscrowd": 0}, {"image_id": "1", "area": None}])
def test_coco_json_as_tools_write_it(changes, root):
    (sample,) = load_dataset(write_coco(root, **changes)).samples
    assert sample.image.is_file() and np.allclose(sample.xyxy, BOX) and not sample.crowd.any()


@pytest.mark.parametrize(
    "changes", [{"bbox": [float("nan"), 0, 1, 1]}, {"bbox": [0, 0, None, 1]}, {"bbox": []}, {"category_id": 9}]
)
def test_a_bad_coco_label_is_pointed_out(changes, root):
    with pytest.raises(EdgeError, match=r"annotations\[0\]"):
        load_dataset(write_coco(root, **changes))
