"""Which labels can score which task, and class folders."""

import random
from contextlib import suppress

import numpy as np
import pytest

from edge_sdk import EdgeError
from edge_sdk.core.results import Ranking
from edge_sdk.datasets import load_dataset
from edge_sdk.tasks import TASKS
from edge_sdk.tasks.scoring.classes import TopClasses
from edge_sdk.tasks.scoring.keypoints import KeypointMap, check_keypoint_count
from edge_sdk.tasks.scoring.masks import MaskMap
from edge_sdk.tasks.scoring.objects import BoxMap
from edge_sdk.tasks.scoring.rotated import RotatedMap
from edge_sdk.tasks.scoring.spans import span_area, spans_of
from tests.labelled_sets import write_coco, write_yolo
from tests.mangling import with_a_mangled_value
from tests.tasks.heads import task_and_outputs

BOX, TRIANGLE, CORNERS = "0 0.5 0.5 0.5 0.5", "0 0.25 0.25 0.75 0.25 0.5 0.75", "0 0.5 0.25 0.75 0.5 0.5 0.75 0.25 0.5"
POSE, TWO_POINTS = f"{BOX} 0.4 0.4 2 0 0 0", "kpt_shape: [2, 3]"
LABEL = {"bbox": [2, 2, 4, 4], "segmentation": [[2, 2, 6, 2, 6, 6, 2, 6]], "keypoints": [3, 3, 2, 0, 0, 0]}
CATEGORIES = [{"name": "a", "keypoints": ["head", "tail"]}]


def yolo(folder, text, settings=""):
    return load_dataset(write_yolo(folder, [text], f"names: [a]\n{settings}"))


def coco(folder, *labels):
    return load_dataset(write_coco(folder, [labels], (8, 8), CATEGORIES))


@pytest.mark.parametrize(("text", "settings"), [(TRIANGLE, ""), (CORNERS, ""), (POSE, TWO_POINTS)])
def test_a_detector_is_scored_on_the_box_of_any_label(text, settings, tmp_path):
    dataset = yolo(tmp_path, text, settings)
    assert BoxMap().match(dataset, ["a"]).tolist() == [0]
    assert dataset.samples[0].xyxy.tolist() == [[0.25, 0.25, 0.75, 0.75]]


def test_corners_may_pass_the_edge_or_close_their_ring_and_their_box_is_cut_to_the_picture(tmp_path):
    (sample,) = yolo(tmp_path, "0 0.5 -0.2 1.2 0.5 0.9 0.8 0.2 0.1 0.5 -0.2").samples
    assert sample.shapes[0].corners().tolist() == [[0.5, -0.2], [1.2, 0.5], [0.9, 0.8], [0.2, 0.1]]
    assert sample.xyxy.tolist() == [[0.2, 0, 1, 0.8]]


@pytest.mark.parametrize(
    ("metric", "text", "settings", "message"),
    [
        (MaskMap, f"{TRIANGLE}\n\n{BOX}", "", r"0\.txt:3: this label is a box, against which a mask"),
        (MaskMap, POSE, TWO_POINTS, "this label is a box"),
        (RotatedMap, BOX, "", "a box, against which an oriented box"),
        (RotatedMap, TRIANGLE, "", r"0\.txt:1: this polygon has 3 points"),
        (RotatedMap, f"{BOX} 0.3", "", r"0\.txt:1: 5 coordinates are neither"),
        (RotatedMap, "0 50 25 75 50 50 75 25 50", "", "outside 0 to 1"),
        (KeypointMap, f"{BOX} 0.4 0.4 0.6 0.6", "", "no `kpt_shape`"),
        (KeypointMap, f"{POSE}\n{BOX}", TWO_POINTS, r"0\.txt:2: this label has no keypoints"),
        (KeypointMap, POSE, "kpt_shape: [2, 2]", r"0\.txt:1: 10 values .* \[2, 2\] make 8"),
        (KeypointMap, f"{BOX} 40 40 2 0 0 0", TWO_POINTS, "a keypoint lies outside"),
        (KeypointMap, f"{BOX} 0.4 0.4 5 0 0 0", TWO_POINTS, "visibility"),
        (KeypointMap, POSE, "kpt_shape: 2", "`kpt_shape` is 2"),
        (KeypointMap, POSE, "kpt_shape: [two, 3]", "`kpt_shape` is"),
        (KeypointMap, POSE, f"{TWO_POINTS}\nkpt_oks_sigmas: [0.1, 0]", "not a list of 2 positive"),
        (TopClasses, BOX, "", "a classifier needs one class for each picture"),
    ],
)
def test_yolo_labels_that_cannot_score_a_task_are_refused(metric, text, settings, message, tmp_path):
    with pytest.raises(EdgeError, match=message):
        metric().match(yolo(tmp_path, text, settings), ["a"])


@pytest.mark.parametrize(
    ("metric", "changes", "message"),
    [
        *((MaskMap, {"segmentation": empty}, "only a box") for empty in (None, [], [[]])),
        (MaskMap, {"segmentation": [[2, 2, 6, 2, 6]]}, "not pairs"),
        (MaskMap, {"segmentation": [[2, 2], [6, 2], [6, 6]]}, "three points"),
        (MaskMap, {"segmentation": [[0.2, 0.2, 0.6, 0.2, 0.6, 0.6]]}, "fractions"),
        (MaskMap, {"segmentation": "mask.png"}, "cannot be read"),
        (MaskMap, {"segmentation": {"size": [4, 16], "counts": [64]}}, "mask is 16x4, and its picture 8x8"),
        (MaskMap, {"segmentation": {"size": [8, 8], "counts": [9, 9]}}, "do not add up"),
        (MaskMap, {"segmentation": {"size": [8, 8], "counts": "0P"}}, "cut short"),
        (MaskMap, {"segmentation": {"size": [8, 8], "counts": "b'0P2'"}}, "no place"),
        (RotatedMap, {"segmentation": [[2, 2, 6, 2, 6, 6]]}, "not four corners"),
        (KeypointMap, {"keypoints": [3, 3, 2]}, "3 values, and 2 keypoints make 6"),
        (KeypointMap, {"keypoints": [0.3, 0.3, 2, 0.5, 0.5, 2]}, "fractions"),
    ],
)
def test_a_bad_coco_shape_stops_only_the_task_that_needs_it(metric, changes, message, tmp_path):
    dataset = coco(tmp_path, LABEL, LABEL | changes)
    assert BoxMap().match(dataset, ["a"]).tolist() == [0]
    with pytest.raises(EdgeError, match=rf"coco\.json, annotations\[1\]: .*{message}"):
        metric().match(dataset, ["a"])


@pytest.mark.parametrize("outline", [[2, 2, 6, 2, 6, 6, 2, 6], [["2", 2, 6, 2, 6, 6, 2, 6], [], [1, 1, 2, 2]]])
def test_coco_polygons_as_tools_write_them(outline, tmp_path):
    (shape,) = coco(tmp_path, LABEL | {"segmentation": outline}).samples[0].shapes
    assert span_area(spans_of(shape.outline(), 8, 8)) == 16


def test_a_mangled_coco_shape_is_read_or_refused(tmp_path):
    chance, read = random.Random(0), 0
    codes = [{"size": [8, 8], "counts": counts} for counts in ([9, 46, 9], "0P2")]
    for _ in range(300):
        label = LABEL | {"segmentation": chance.choice([LABEL["segmentation"], *codes])}
        dataset = coco(tmp_path, with_a_mangled_value(label, chance.choice(["segmentation", "keypoints"]), chance))
        with suppress(EdgeError):
            (shape,) = dataset.samples[0].shapes
            assert 0 <= span_area(spans_of(shape.outline(), 8, 8)) <= 64 and np.isfinite(shape.keypoints().xy).all()
            read += 1
    assert 0 < read < 300


def test_keypoints_of_another_count_or_none_are_refused(tmp_path):
    check_keypoint_count(coco(tmp_path, LABEL), np.arange(1), 2)
    with pytest.raises(EdgeError, match="its labels have 2 keypoints, and the model has 17"):
        check_keypoint_count(coco(tmp_path, LABEL), np.arange(1), 17)
    with pytest.raises(EdgeError, match="no label of the model's classes has keypoints"):
        check_keypoint_count(coco(tmp_path, {"bbox": LABEL["bbox"]}), np.arange(1), 2)


def test_a_digest_covers_what_its_metric_reads(tmp_path):
    box, diamond, triangle = (yolo(tmp_path, text) for text in (BOX, CORNERS, TRIANGLE))
    assert MaskMap().digest(diamond) != MaskMap().digest(triangle)
    saved = "ee873a82b428540b4b93dcd240123cab959c28a2486797c08261f9395db02ca2"  # in results of format 1
    assert {BoxMap().digest(each) for each in (box, diamond, triangle)} == {saved}


def folders(root, *files):
    for name in files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


@pytest.mark.parametrize(
    "files",
    [
        ["car/1.jpg", "train/old/2.jpg", ".cache/3.jpg", "__MACOSX/car/._1.jpg"],
        ["train/car/0.jpg", "val/car/1.jpg", "val/train/2.jpg", "test/car/3.jpg"],
        ["Train/car/0.jpg", "Valid/car/1.jpg", "Valid/train/2.jpg", "test/3.jpg"],
        ["validation/car/1.jpg", "validation/train/2.jpg", "README.txt"],
        ["train/car/0.jpg", "test/car/1.jpg", "test/train/2.jpg"],
    ],
)
def test_class_folders_as_people_lay_them_out(files, tmp_path):
    dataset = load_dataset(folders(tmp_path, *files))
    assert [(each.image.name, dataset.names[each.class_id[0]]) for each in dataset.samples] == [
        ("1.jpg", "car"),
        ("2.jpg", "train"),
    ]


def test_classes_are_numbered_as_in_training_though_val_lacks_one(tmp_path):
    dataset = load_dataset(folders(tmp_path, "train/a/0.jpg", "train/b/0.jpg", "val/b/1.jpg", "val/loose.jpg"))
    assert TopClasses().match(dataset, ["0", "1"])[1] == dataset.samples[0].class_id[0]
    assert "loose.jpg" in dataset.remarks[0]


@pytest.mark.parametrize(
    ("metric", "files", "message"),
    [
        (TopClasses, ["1.jpg"], "no class folders"),
        (TopClasses, ["train/a/1.jpg", "test/2.jpg"], "no `val` folder"),
        (TopClasses, ["b/1.jpg", "c/1.jpg"], "it has 2 classes, and the model has 1"),
        (MaskMap, ["images/1.jpg", "labels/1.txt"], "Give the dataset's data.yaml"),
    ],
)
def test_folders_that_cannot_score_a_model_are_refused(metric, files, message, tmp_path):
    with pytest.raises(EdgeError, match=message):
        metric().match(load_dataset(folders(tmp_path, *files)), ["a"])


def test_imagenets_folders_are_matched_in_their_order(tmp_path):
    dataset = load_dataset(folders(tmp_path, "n01443537/1.jpg", "n01440764/2.jpg"))
    assert [dataset.names[n] for n in TopClasses().match(dataset, ["tench", "goldfish"])] == ["n01440764", "n01443537"]


def test_top_1_and_top_5_are_those_worked_out_by_hand(tmp_path):
    dataset = load_dataset(folders(tmp_path, "a/1.jpg", "a/2.jpg", "a/3.jpg", "b/4.jpg"))
    names = "fedcba"  # those that the dataset lacks still take their ranks
    rankings = [
        Ranking(np.array(list(map(names.index, order))), None) for order in ("abcdef", "cdefab", "bcdefa", "bacdef")
    ]
    results = zip(dataset.samples, rankings, [(8, 8)] * 4, strict=True)
    scores = TopClasses().score(dataset, results, TopClasses().match(dataset, names))
    assert (scores.map, scores.top1, scores.top5) == (50, 50, 75)
    assert scores.top1_by_class == pytest.approx({"a": 100 / 3, "b": 100})


def test_each_task_has_its_metric_and_a_pose_model_its_own_count(tmp_path):
    metrics = [type(TASKS[name].metric) for name in ("detect", "segment", "pose", "oriented", "classify")]
    assert metrics == [BoxMap, MaskMap, KeypointMap, RotatedMap, TopClasses]
    task, outputs = task_and_outputs("pose")
    with pytest.raises(EdgeError, match="its labels have 2 keypoints, and the model has 17"):
        task.match_labels(coco(tmp_path, LABEL), ["a"], {"extra": outputs["extra"].shape})
    with pytest.raises(EdgeError, match="raw tensors has no score"):
        TASKS["raw"]().match_labels(coco(tmp_path, LABEL), ["a"], {})
