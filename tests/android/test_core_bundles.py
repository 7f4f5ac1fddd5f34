"""What the app accepts and refuses."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

import edge_sdk
from edge_sdk.bundle.manifest_file import field_digests
from edge_sdk.bundle.reading import open_bundle
from tests.graphs import overflowing_model, random_pixels
from tests.user_files import edit_manifest


@pytest.fixture
def bundle(demo_bundle):
    return demo_bundle("onnx")


def _level(manifest):
    return manifest["head"]["levels"][0]


REFUSED_EDITS = [
    (lambda m: m.update(format=2, input="changed in format 2"), "has format 2"),
    (lambda m: m.pop("format"), "names no format"),
    (lambda m: m.pop("network"), "it lacks one of"),
    (lambda m: m.update(engine="coreml"), "does not know the engine coreml"),
    (lambda m: m.update(names=[*m["names"], "extra"]), "names for"),
    (lambda m: m["input"].update(height="tall"), "cannot be read"),
    (lambda m: m["input"].update(width=1 << 20), "must be 1 to 4096"),
    (lambda m: m["input"].update(stride=0), "must be 1 to 4096"),
    (lambda m: m["head"].update(coding="polar"), "does not know the box coding"),
    (lambda m: m["head"].update(levels=[None]), "lacks its levels"),
    (lambda m: _level(m).update(box="absent"), "no output absent"),
    (lambda m: _level(m).update(box=_level(m)["objectness"]), "holds no boxes"),
    (lambda m: _level(m).update(anchors=[[1, 2]]), "anchors do not fit"),
    (lambda m: m["files"].update({"../other": "0"}), "not a plain file name"),
    (lambda m: m["files"].update({"other": "0"}), "lacks this file"),
    (lambda m: m["files"].update({"model.onnx": "0"}), "truncated or was changed"),
    (lambda m: m["files"].pop("model.onnx"), "has no hash"),
    (lambda m: m["input"].update(channels=1), "`input` was changed"),
    (lambda m: m["head"].update(nms=False), "`head` was changed"),
    (lambda m: m["network"].update(layout="nhwc"), "`network` was changed"),
    (lambda m: m.pop("digests"), "was changed"),
]


def _edited(bundle, folder, edit):
    edit_manifest(shutil.copytree(bundle, folder), edit, "utf-8-sig")
    return {"call": "open", "path": folder}


def test_a_bundle_that_cannot_run_is_refused_with_the_reason(core, bundle, tmp_path):
    answers = core(*(_edited(bundle, tmp_path / str(n), edit) for n, (edit, _) in enumerate(REFUSED_EDITS)))
    for answer, (_, reason) in zip(answers, REFUSED_EDITS, strict=True):
        assert reason in answer["refused"]


def test_unknown_fields_and_the_stem_are_ignored(core, bundle, tmp_path):
    request = _edited(bundle, tmp_path / "later", lambda m: m.update(stem=7, added={"later": [1]}))
    assert core(request) == [list(open_bundle(bundle).manifest.names)]


def test_the_hosts_digests_hold_for_any_text_and_for_released_bundles(core, bundle, tmp_path):
    def rename(manifest):
        manifest["network"]["input"] = 'a"\\/\t\x7f<é猫😀'
        manifest["digests"] = field_digests(json.dumps(manifest))

    stored = [{"call": "open", "path": path} for path in (Path(__file__).parents[1] / "stored_bundles").iterdir()]
    assert all(isinstance(names, list) for names in core(_edited(bundle, tmp_path / "odd", rename), *stored))


def test_a_gpu_is_told_the_precision_and_the_shapes(core, demo_bundle, tmp_path):
    pinned = edge_sdk.convert(overflowing_model(), "tflite", output=tmp_path, imgsz=32)
    bundles = {demo_bundle("tflite"): (96, 160), demo_bundle("tflite", "fp32"): (256, 64), pinned: (32, 32)}
    answers = core(*({"call": "gpuSettings", "path": path, "size": size} for path, size in bundles.items()))
    assert [answer.pop("fp32") for answer in answers] == [False, True, True]
    for answer, (path, size) in zip(answers, bundles.items(), strict=True):
        outputs = edge_sdk.load(path).engine.run(random_pixels(size))
        assert answer == {name: list(tensor.transpose(0, 2, 3, 1).shape) for name, tensor in outputs.items()}


def _import(archive, entries):
    with zipfile.ZipFile(archive, "w") as zipped:
        for name, content in entries.items():
            zipped.writestr(name, content)
    return {"call": "import", "path": archive, "library": archive.parent / "app" / "library"}


def _files(bundle, prefix=""):
    return {prefix + file.name: file.read_bytes() for file in bundle.iterdir()}


def test_importing_keeps_earlier_bundles_and_plain_names(core, bundle, tmp_path):
    from_a_mac = {"my model/": b"", **_files(bundle, "my model/"), "__MACOSX/my model/._manifest.json": b"x"}
    twice = _import(tmp_path / "mine.zip", from_a_mac)
    core(twice, twice, _import(tmp_path / "..$(x).ZIP", _files(bundle)))
    library = tmp_path / "app" / "library"
    assert sorted(folder.name for folder in library.iterdir()) == ["_.__x_", "mine", "mine 2"]
    assert all(_files(folder) == _files(bundle) for folder in library.iterdir())


def test_a_bad_archive_leaves_nothing_behind(core, bundle, tmp_path):
    good = _files(bundle)
    lying = json.loads(good["manifest.json"])
    lying["network"]["input"] = "absent"
    lying["digests"] = field_digests(json.dumps(lying))
    cases = [
        ({**good, "../../escaped": b"x"}, "leaves the bundle"),
        ({**good, "a\\..\\..\\escaped": b"x"}, "leaves the bundle"),
        ({**good, str(tmp_path / "escaped"): b"x"}, "leaves the bundle"),
        ({**_files(bundle, "a/"), **_files(bundle, "b/")}, "two files named"),
        ({f"{number}.jpg": b"x" for number in range(300)}, "more than 256 files"),
        ({"photo.jpg": b"x"}, "not a zipped bundle"),
        ({**good, "model.onnx": b"cut"}, "truncated"),
        ({**good, "manifest.json": b"[" * 100_000}, "cannot be read"),
        ({**good, "manifest.json": json.dumps(lying)}, "cannot run it"),
    ]
    requests = [_import(tmp_path / f"{number}.zip", entries) for number, (entries, _) in enumerate(cases)]
    requests.append(_import(tmp_path / "half.zip", good))
    (tmp_path / "half.zip").write_bytes((tmp_path / "half.zip").read_bytes()[:20_000])
    for answer, reason in zip(core(*requests), [*(reason for _, reason in cases), "is damaged"], strict=True):
        assert reason in answer["refused"]
    assert [path.name for path in (tmp_path / "app").rglob("*")] == ["library"]
    assert not (tmp_path / "escaped").exists()
