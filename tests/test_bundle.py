import json
import random
import re
import shutil
import subprocess
from collections import Counter

import numpy as np
import pytest
from msgspec.structs import replace

import edge_sdk
from edge_sdk import EdgeError
from edge_sdk.bundle.reading import open_bundle
from edge_sdk.commands import inspect
from edge_sdk.converters.destination import check_destination, surviving_names
from edge_sdk.core.results import Detections, agreement
from edge_sdk.demo import WEIGHTS
from tests.mangling import with_a_mangled_value
from tests.manifest_cases import CASES, FILE_CASES, STORED, is_verdict, write_case
from tests.user_files import edit_manifest, edit_names

_PIXELS = np.random.RandomState(0).randint(0, 256, (48, 64, 3), np.uint8)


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
    ],
)
def test_a_damaged_bundle_is_refused_with_the_cause(damage, message, bundle):
    damage(bundle)
    with pytest.raises(EdgeError, match=message):
        edge_sdk.load(bundle)


def _opened(folder):
    try:
        return list(open_bundle(folder).manifest.names)
    except EdgeError as refusal:
        return str(refusal)


def test_the_table_of_manifests(tmp_path):
    for number, (case, version) in enumerate(CASES):
        answer = _opened(write_case(tmp_path / str(number), case, version))
        assert is_verdict(case, case.get("refused"), answer), (case, version, answer)


@pytest.mark.parametrize(("change", "expected"), FILE_CASES)
def test_files_as_users_leave_them(change, expected, tmp_path):
    change(write_case(tmp_path / "bundle", {}, 2))
    answer = _opened(tmp_path / "bundle")
    assert answer == expected or re.search(expected, answer)


def test_a_new_bundle_keeps_its_names_apart_and_its_hash_as_sha256sum_does(bundle, capsys):
    subprocess.run(["sha256sum", "--check", "--strict", "manifest.sha256"], cwd=bundle, check=True, capture_output=True)
    written = json.loads((bundle / "manifest.json").read_bytes())
    assert (written["format"], written["task"], "names" in written) == (2, "detect", False)
    lines = (bundle / "names.json").read_text().splitlines()
    assert [line.strip(' ",') for line in lines[1:-1]] == written["source_names"]

    edit_names(bundle, list("wxyz"))
    assert edge_sdk.load(bundle).names[3] == "z"
    assert inspect.main([str(bundle), "--json"]) == 0
    shown = json.loads(capsys.readouterr().out)
    assert (shown["task"], shown["names"]) == ("detect", list("wxyz"))


def _as_format_1(bundle):
    names = json.loads((bundle / "names.json").read_bytes())
    edit_manifest(bundle, lambda manifest: (manifest.pop("task"), manifest.update(format=1, names=names)))
    for name in ("names.json", "manifest.sha256"):
        (bundle / name).unlink()


def _reconvert(bundle):
    return open_bundle(edge_sdk.convert(WEIGHTS, "ncnn", output=bundle, precision="fp32", imgsz=64)).manifest


def test_names_edited_in_format_1_survive_reconverting(bundle):
    _as_format_1(bundle)
    edit_manifest(bundle, lambda manifest: manifest.update(names=list("wxyz")), "utf-8-sig")
    (bundle / "names.json").write_text("the user's own")
    assert open_bundle(bundle).manifest.names == tuple("wxyz")
    with pytest.raises(EdgeError, match=r"names\.json: the new bundle needs this name"):
        check_destination(bundle)
    (bundle / "names.json").unlink()
    manifest = _reconvert(bundle)
    assert (manifest.format, manifest.names) == (2, tuple("wxyz"))


@pytest.mark.parametrize(
    ("source", "own", "kept"), [("Sequential", "01", "xy"), ("other.pt", "01", "01"), ("Sequential", "ab", "ab")]
)
def test_names_of_the_first_release_are_kept_for_an_unnamed_model_of_that_file_name(source, own, kept):
    old = replace(open_bundle(STORED / "format1-ncnn").manifest, names=("x", "y"))
    assert surviving_names(old, replace(old, source=source, source_sha256="0", names=tuple(own))) == tuple(kept)


def test_a_damaged_bundle_can_be_replaced_and_no_edited_name_is_lost(bundle):
    edit_manifest(bundle, lambda manifest: manifest["input"].update(stride=7))
    (bundle / "names.json").write_text('["w", "x", "y" "z"]')
    with pytest.raises(EdgeError, match=r"names\.json: .*line 1 column 16"):
        _reconvert(bundle)
    edit_names(bundle, list("wxyz"))
    assert _reconvert(bundle).names == tuple("wxyz")


@pytest.mark.parametrize("target", ["ncnn", "onnx", "tflite"])
def test_a_mangled_manifest_of_format_1_is_refused_or_runs(target, tmp_path):
    """It has no hash, so another padding or no NMS passes. Nothing else may change what is found."""
    bundle = shutil.copytree(STORED / f"format1-{target}", tmp_path / "bundle")
    original = json.loads((bundle / "manifest.json").read_text())
    chance, expected = random.Random(0), edge_sdk.load(bundle, threads=1)(_PIXELS)
    outcomes = Counter()
    for _ in range(150):
        field = chance.choice([*original, *["input", "head", "network", "stem"] * 8])
        mangled = with_a_mangled_value(original, field, chance)
        (bundle / "manifest.json").write_text(json.dumps(mangled))
        try:
            found = edge_sdk.load(bundle, threads=1)(_PIXELS)
        except EdgeError:
            outcomes["refused"] += 1
            continue
        if field != "input":
            assert np.array_equal(found.xyxy, expected.xyxy) or mangled["head"] != original["head"], mangled[field]
        outcomes["ran"] += 1
    assert len(expected) and min(outcomes["refused"], outcomes["ran"]) > 5


def _rename_boxes(manifest):
    manifest["stem"] = None
    manifest["head"]["levels"][0]["box"] = manifest["network"]["outputs"][0]["name"] = "renamed"


def _add_a_class(manifest):
    manifest["stem"], manifest["network"]["outputs"][2]["shape"][1] = None, 3
    manifest["names"].append("third")


@pytest.mark.parametrize("edit", [lambda manifest: manifest["input"].update(channels=1), _rename_boxes, _add_a_class])
@pytest.mark.parametrize("target", ["ncnn", "onnx", "tflite"])
def test_an_edit_of_format_1_that_keeps_the_rules_is_caught_against_the_model(target, edit, tmp_path):
    bundle = shutil.copytree(STORED / f"format1-{target}", tmp_path / "bundle")
    edit_manifest(bundle, edit)
    with pytest.raises(EdgeError, match=r"manifest\.json: the model does not run as described"):
        edge_sdk.load(bundle, threads=1)(_PIXELS)


@pytest.mark.parametrize(
    "wrong", [np.float32(_PIXELS), _PIXELS[..., :2], _PIXELS[0]], ids=["floats", "two channels", "one row"]
)
@pytest.mark.parametrize("target", ["onnx", "tflite"])
def test_a_wrong_array_is_not_blamed_on_a_manifest_of_format_1(target, wrong):
    detector = edge_sdk.load(STORED / f"format1-{target}", threads=1)
    with pytest.raises(Exception, match=r"ONNXRuntimeError|XNNPack|Cannot set tensor") as failure:  # their own words
        detector.infer(wrong)
    assert "manifest" not in str(failure.value)


def test_a_gpu_fault_is_not_blamed_on_a_manifest_of_format_1(monkeypatch):
    class FailingGpu:
        provider, threads = "GPU", 1

        def run(self, _):
            raise EdgeError("device 'cuda'", "it fell off the bus", "Use another device.")

    monkeypatch.setattr("edge_sdk.inference.loading.open_engine", lambda *_, **__: FailingGpu())
    with pytest.raises(EdgeError, match=r"^device 'cuda': it fell off the bus\. Use another"):
        edge_sdk.load(STORED / "format1-onnx", threads=1, device="cuda")(_PIXELS)


@pytest.mark.parametrize("stored", sorted(STORED.glob("format2-*")), ids=lambda path: path.name)
@pytest.mark.parametrize("conf", [0.25, 0.01], ids=["staged", "whole"])
def test_bundles_of_format_2_give_what_their_release_did(stored, conf):
    expected = json.loads((stored / "results.json").read_text())
    found = edge_sdk.load(stored, threads=1)(_PIXELS, conf=conf)
    found = found[found.confidence > 0.25] if "xyxy" in expected else found
    if masks := expected.pop("mask_pixels", None):
        # A pixel whose logit is all but 0 may fall either way.
        assert sum(len({*np.flatnonzero(mask)} ^ {*pixels}) for mask, pixels in zip(found.mask, masks, strict=True)) < 3
    for field, values in expected.items():
        assert getattr(found, field) == pytest.approx(np.array(values), abs=2e-3)  # they are fp32


@pytest.mark.parametrize("stored", sorted(STORED.glob("format1-*")), ids=lambda path: path.name)
def test_bundles_of_format_1_detect_what_their_release_did(stored):
    best, every = (json.loads((stored / name).read_text()) for name in ("expected.json", "detections.json"))
    found = edge_sdk.load(stored)(_PIXELS)
    assert agreement(Detections(np.array(best["xyxy"]), np.ones(1), np.array(best["class_id"])), found[:2], 0.9).all()

    nearest = np.abs(np.array(every["xyxy"])[:, None] - found.xyxy).sum(axis=2).argmin(axis=1)
    assert sorted(nearest) == list(range(len(found)))  # none is missing, and none is added
    # They are int8, which processors round differently: by a step or so, which can turn a tie between classes.
    assert found.xyxy[nearest] == pytest.approx(np.array(every["xyxy"]), abs=0.3)
    assert found.confidence[nearest] == pytest.approx(every["confidence"], abs=0.01)
    assert np.mean(found.class_id[nearest] == every["class_id"]) > 0.95
