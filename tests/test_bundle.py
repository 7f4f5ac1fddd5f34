import json
import random
import shutil
from collections import Counter
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest

import edge_sdk
from edge_sdk import EdgeError
from edge_sdk.core.results import Detections, agreement
from edge_sdk.demo.scenes import make_scene
from tests.mangling import with_a_mangled_value
from tests.user_files import edit_manifest


@pytest.fixture
def bundle(demo_bundle, tmp_path):
    return shutil.copytree(demo_bundle("ncnn"), tmp_path / "bundle")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda b: (b / "model.bin").write_bytes((b / "model.bin").read_bytes()[:-8]), "model.bin: .*truncated"),
        (lambda b: (b / "model.param").write_text("7767517\n"), "model.param: .*changed"),
        (lambda b: (b / "model.bin").unlink(), "lacks this file"),
        (lambda b: (b / "manifest.json").write_text('{"format": 1, "sou'), "cannot be read"),
        (lambda b: (b / "manifest.json").unlink(), "not a bundle"),
        (lambda b: edit_manifest(b, lambda m: m.update(format=2, head="new")), "format 2.*Upgrade"),
        (lambda b: edit_manifest(b, lambda m: m["names"].pop()), "3 names for 4 classes"),
        (lambda b: edit_manifest(b, lambda m: m["input"].update(stride=7)), "`input` was changed"),
        (lambda b: edit_manifest(b, lambda m: m["input"].update(channels=1)), "`input` was changed"),
        (lambda b: edit_manifest(b, lambda m: m["head"].update(coding="anchors")), "`head` was changed"),
        (lambda b: edit_manifest(b, lambda m: m["files"].pop("model.bin")), "`files` was changed"),
        (lambda b: edit_manifest(b, lambda m: m["files"].update({"../secret": "0"})), "cannot be read"),
        (lambda b: edit_manifest(b, lambda m: m["network"].update(files=["/etc/passwd", "a"])), "cannot be read"),
    ],
)
def test_a_damaged_bundle_is_refused_with_the_cause(damage, message, bundle):
    damage(bundle)
    with pytest.raises(EdgeError, match=message):
        edge_sdk.load(bundle)


def test_class_names_may_be_edited(bundle):
    edit_manifest(bundle, lambda manifest: manifest.update(names=list("wxyz")))
    assert edge_sdk.load(bundle).names[3] == "z"


@pytest.mark.parametrize("target", ["ncnn", "onnx", "tflite"])
def test_a_mangled_manifest_is_refused_or_changes_no_detection(target, demo_bundle, tmp_path):
    bundle = shutil.copytree(demo_bundle(target), tmp_path / "bundle")
    original = {**json.loads((bundle / "manifest.json").read_text()), "layers": []}
    chance, image = random.Random(0), make_scene(0, (120, 256)).image  # it needs padding
    expected = edge_sdk.load(bundle, threads=1)(image)
    outcomes = Counter()
    for _ in range(150):
        field = chance.choice([*original, *["input", "head", "network"] * 8])
        (bundle / "manifest.json").write_text(json.dumps(with_a_mangled_value(original, field, chance)))
        try:
            detector = edge_sdk.load(bundle, threads=1)
        except EdgeError as error:
            assert error.place.endswith("manifest.json")
            outcomes["refused"] += 1
            continue
        found = detector(image)
        assert all(map(np.array_equal, astuple(found), astuple(expected))), field
        assert len(detector.names) == len(original["names"])
        outcomes["ran"] += 1
    assert len(expected) and min(outcomes["refused"], outcomes["ran"]) > 5


@pytest.mark.parametrize(
    "stored", sorted((Path(__file__).parent / "stored_bundles").iterdir()), ids=lambda path: path.name
)
def test_bundles_of_every_released_format_detect_what_their_release_did(stored):
    best, every = (json.loads((stored / name).read_text()) for name in ("expected.json", "detections.json"))
    found = edge_sdk.load(stored)(np.random.RandomState(0).randint(0, 256, (48, 64, 3), np.uint8))
    assert agreement(Detections(np.array(best["xyxy"]), np.ones(1), np.array(best["class_id"])), found[:2], 0.9).all()

    nearest = np.abs(np.array(every["xyxy"])[:, None] - found.xyxy).sum(axis=2).argmin(axis=1)
    assert sorted(nearest) == list(range(len(found)))  # none is missing, and none is added
    # They are int8, which processors round differently: by a step or so, which can turn a tie between classes.
    assert found.xyxy[nearest] == pytest.approx(np.array(every["xyxy"]), abs=0.3)
    assert found.confidence[nearest] == pytest.approx(every["confidence"], abs=0.01)
    assert np.mean(found.class_id[nearest] == every["class_id"]) > 0.95
