import json
import random
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import edge_sdk
from edge_sdk import EdgeError
from edge_sdk.demo.scenes import make_scene
from edge_sdk.detections import Detections, agreement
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
def test_a_mangled_manifest_works_or_is_refused(target, demo_bundle, tmp_path):
    bundle = shutil.copytree(demo_bundle(target), tmp_path / "bundle")
    original = {**json.loads((bundle / "manifest.json").read_text()), "layers": []}
    chance, image = random.Random(0), make_scene(0).image
    values = [None, 0, 1, 3, 64, -1, 10**12, 0.5, True, "", "box8", "model.bin", "nhwc", "nchw", "litert", [], {}, [1]]
    for _ in range(150):
        manifest = json.loads(json.dumps(original))
        parent, key = manifest, chance.choice(["input", "head", "network", "network", "engine", "files", "names"])
        while isinstance(parent[key], dict | list) and parent[key] and chance.random() < 0.9:
            parent = parent[key]
            key = chance.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        parent[key] = chance.choice(values)
        (bundle / "manifest.json").write_text(json.dumps(manifest))
        with suppress(EdgeError):
            found = edge_sdk.load(bundle, threads=1)(image)
            assert isinstance(found, list) or np.isfinite(found.xyxy).all()


@pytest.mark.parametrize(
    "stored", sorted((Path(__file__).parent / "stored_bundles").iterdir()), ids=lambda path: path.name
)
def test_bundles_of_every_released_format_still_run(stored):
    expected = json.loads((stored / "expected.json").read_text())
    found = edge_sdk.load(stored)(np.random.RandomState(0).randint(0, 256, (48, 64, 3), np.uint8))
    best = Detections(np.array(expected["xyxy"]), np.ones(1), np.array(expected["class_id"]))
    assert agreement(best, found, 0.9).all()
