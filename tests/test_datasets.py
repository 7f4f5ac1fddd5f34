import json
import random
from contextlib import suppress

import numpy as np
import pytest

from edge_sdk import EdgeError
from edge_sdk.converters.api import read_names
from edge_sdk.datasets import Dataset, Sample, load_dataset
from edge_sdk.datasets.names import describe_match, match_classes
from edge_sdk.datasets.yolo_rows import parse_labels
from edge_sdk.media.images import write_image
from tests.mangling import with_a_mangled_value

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
        "val: [valid/images, list.txt]\nnames: [no, 010]\nnames: [no, 010]",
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
        ("val: valid/images\nnames:\n  0: a\n  1: b\n  1: c", "`1` on line 4 is given again"),
        ("val: valid/images\nnc: 3\nnames: [a, b]", "`nc` is 3, but there are 2"),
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
    assert np.allclose(parse_labels(text, 2, "file")[0], [[1, *BOX[0]]])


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
            rows, _ = parse_labels(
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
        (("0", "1"), ("cat", "dog"), [0, 1]),
        (("cat", "dog"), ("Class_01", "Class_02"), [0, 1]),
        (("item",), ("drone",), [0]),
        (("0", "1", "2"), ("2", "0"), [1, -1, 0]),
        (("hand",), ("hand", "hand"), [0]),
    ],
)
def test_classes_match_by_name_however_spelt_and_else_by_number(ours, theirs, expected):
    assert match_classes(ours, labelled(*theirs)).tolist() == expected


@pytest.mark.parametrize(
    ("theirs", "message"),
    [
        (("a", "b", "c"), "it has 3 classes, and the model has 2"),
        (("aeroplane", "person"), "'person' is 1 here and 0 there.*has no 'aeroplane'"),  # sorted, as Roboflow exports
        (("cat", "dog"), "not the model's: it has 'cat', 'dog' for 'person', 'airplane'.*--names"),
        (("30", "50"), "not the model's"),
        (("person", "person"), "it has two classes called 'person'"),
    ],
)
def test_a_dataset_of_other_classes_is_refused(theirs, message):
    with pytest.raises(EdgeError, match=message):
        match_classes(("person", "airplane"), labelled(*theirs))


@pytest.mark.parametrize(
    ("ours", "theirs", "message"),
    [
        (("a", "b", "b"), ("a", "b", "c"), "the model has two classes called 'b'"),
        (("person", "cat", "dog"), ("person", "helmet", "vest"), "not the model's"),
        (("0", "1", "2"), ("0", "1"), "the model has 3 without names"),
    ],
)
def test_lists_that_only_overlap_are_refused(ours, theirs, message):
    with pytest.raises(EdgeError, match=message):
        match_classes(ours, labelled(*theirs))


def test_a_labelled_class_that_the_model_lacks_is_pointed_out():
    dataset = labelled("cat", "dog", "unlabelled")
    (remark,) = describe_match(["dog"], dataset, match_classes(["dog"], dataset))
    assert "'cat'" in remark and "unlabelled" not in remark


def load_files(folder, images, labels):
    """`labels` gives each file's one class."""
    for name in images:
        (folder / name).parent.mkdir(exist_ok=True)
        write_image(folder / name, np.zeros((8, 8, 3), np.uint8))
    for name, number in labels.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(f"{number} 0.5 0.5 0.5 0.2")
    (folder / "data.yaml").write_text(f"val: {images[0].split('/')[0]}\nnames: [a, b]")
    return load_dataset(folder / "data.yaml")


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        (["images/1.jpg", "images/2.jpg"], {"labels/1.jpg.txt": 0, "labels/2.txt": 1}),
        (["images/1.jpg", "images/1.png"], {"labels/1.jpg.txt": 0, "labels/1.png.txt": 1}),
        (["images/1.jpg", "images/1.png"], {"labels/1.jpg.txt": 0, "labels/1.txt": 1}),
        (["images/1.jpg", "images/2.jpg"], {"labels/1.jpg.txt": 0, "labels/1.txt": 0, "images/2.txt": 1}),
        (["Images/A.JPG", "Images/caf\u00e9.jpg"], {"Labels/a.TXT": 0, "Labels/cafe\u0301.txt": 1}),
        (["all/1.jpg", "all/2.jpg"], {"all/1.txt": 0, "all/2.jpg.txt": 1, "all/classes.txt": 0}),
    ],
)
def test_each_image_finds_its_label_file(images, labels, tmp_path):
    dataset = load_files(tmp_path, images, labels)
    assert [sample.class_id.tolist() for sample in dataset.samples] == [[0], [1]]
    assert not dataset.remarks


@pytest.mark.parametrize(
    ("images", "labels", "message"),
    [
        (["1.jpg", "1.png"], {"1.txt": 0}, r"1.txt: it could hold the labels of 1.jpg or of 1.png"),
        (["1.jpg"], {"1.txt": 0, "1.jpg.txt": 1}, "both 1.jpg.txt and 1.txt"),
        (
            ["0.jpg", "1.jpg", "2.jpg", "3.jpg"],
            {"0.txt": 0, "01.txt": 0, "02.txt": 0, "03.txt": 0},
            "3 label files, such as 01.txt, have no image, and 3 images, such as 1.jpg",
        ),
    ],
)
def test_label_files_that_cannot_be_paired_are_refused(images, labels, message, tmp_path):
    with pytest.raises(EdgeError, match=message):
        load_files(tmp_path, [f"images/{name}" for name in images], {f"labels/{n}": c for n, c in labels.items()})


def test_a_few_stray_files_are_only_pointed_out(tmp_path):
    dataset = load_files(tmp_path, ["images/1.jpg", "images/2.jpg"], {"labels/1.txt": 0, "labels/3.txt": 1})
    assert [sample.class_id.tolist() for sample in dataset.samples] == [[0], []]
    assert "3.txt" in dataset.remarks[0] and "2.jpg" in dataset.remarks[0]


IMAGE = {"id": 1, "file_name": "valid\\images\\a.b.jpg", "width": 8, "height": 8}
CATEGORY = {"id": 5, "name": "a"}
LABEL = {"id": 1, "image_id": 1, "category_id": 5, "bbox": [2, 3.2, 4, 1.6]}
COCO = {"images": [IMAGE], "categories": [CATEGORY], "annotations": [LABEL]}


def load_coco(root, coco):
    (root / "coco.json").write_text(json.dumps(coco))
    return load_dataset(root / "coco.json")


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"annotations": [LABEL | {"bbox": ["2", "3.2", 4, 1.6], "iscrowd": 0}]},
        {"annotations": [LABEL | {"image_id": "1", "area": None}]},
        {"annotations": [LABEL | {"area": -1, "iscrowd": 0.0}]},
        {"images": [IMAGE] * 2, "categories": [CATEGORY] * 2, "annotations": [LABEL] * 2},
        {"images": [IMAGE, IMAGE | {"id": 2}], "annotations": [LABEL, LABEL | {"image_id": 2}]},
    ],
)
def test_coco_json_as_tools_write_it(changes, root):
    dataset = load_coco(root, COCO | changes)
    (sample,) = dataset.samples
    assert sample.image.is_file() and np.allclose(sample.xyxy, BOX) and not sample.crowd.any()
    assert dataset.names == ("a",) and sample.area.tolist() == pytest.approx([6.4])


def test_labels_may_share_an_id_and_pass_the_edge(root):
    (sample,) = load_coco(root, COCO | {"annotations": [LABEL, LABEL | {"bbox": [6, 6, 5, 5]}]}).samples
    assert np.allclose(sample.xyxy * 8, [[2, 3.2, 6, 4.8], [6, 6, 11, 11]])


def test_an_unnamed_model_takes_gapped_categories_in_the_order_of_their_ids(root):
    dataset = load_coco(root, COCO | {"categories": [{"id": 90, "name": "z"}, CATEGORY, {"id": 1, "name": "m"}]})
    assert [dataset.names[number] for number in match_classes("012", dataset)] == ["m", "a", "z"]


@pytest.mark.parametrize(
    "changes",
    [
        *({"bbox": box} for box in ([float("nan"), 0, 1, 1], [0, 0, None, 1], [], [6, 3, -4, 2])),
        {"category_id": 9},
        {"image_id": 9},
    ],
)
def test_a_bad_coco_label_is_pointed_out(changes, root):
    with pytest.raises(EdgeError, match=r"annotations\[1\]"):
        load_coco(root, COCO | {"annotations": [LABEL, LABEL | changes]})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"images": [IMAGE, IMAGE | {"file_name": "b.jpg"}]}, r"images\[0\] and images\[1\] both have the id 1"),
        ({"categories": [CATEGORY, CATEGORY | {"name": "b"}]}, r"categories\[0\] and categories\[1\] both"),
        ({"images": [IMAGE, IMAGE | {"id": 2}]}, "under the ids 1 and 2, with different labels"),
        ({"annotations": [LABEL | {"bbox": [0.25, 0.4, 0.5, 0.2]}]}, "fractions"),
        ({"annotations": [LABEL | {"bbox": [3, 3, 7, 5]}]}, "two corners"),
        ({"annotations": [LABEL | {"bbox": [6, 4, 4, 2]}]}, "a centre and a size"),
    ],
)
def test_an_ambiguous_coco_file_is_refused(changes, message, root):
    with pytest.raises(EdgeError, match=message):
        load_coco(root, COCO | changes)


def test_labels_fit_a_scaled_picture_but_not_a_turned_one(root):
    (sample,) = load_coco(root, COCO | {"images": [IMAGE | {"width": 640, "height": 427}]}).samples
    sample.check_size(213, 320)
    with pytest.raises(EdgeError, match=r"a\.b\.jpg: upright it is 427x640, but its labels are for 640x427"):
        sample.check_size(640, 427)


def test_a_mangled_coco_file_keeps_its_label_or_is_refused(root):
    chance = random.Random(0)
    for _ in range(400):
        coco = with_a_mangled_value(COCO, chance.choice(list(COCO)), chance)
        with suppress(EdgeError):
            (sample,) = load_coco(root, coco).samples
            assert len(sample.xyxy) == len(coco["annotations"]) and (sample.xyxy[:, 2:] >= sample.xyxy[:, :2]).all()
