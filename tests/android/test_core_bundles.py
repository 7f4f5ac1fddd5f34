"""What the app accepts and refuses."""

import json
import random
import re
import shutil
import zipfile

import pytest

import edge_sdk
from edge_sdk.bundle.reading import open_bundle
from tests.graphs import overflowing_model, random_pixels
from tests.mangling import with_a_mangled_value
from tests.manifest_cases import CASES, FILE_CASES, STORED, is_verdict, write_case
from tests.user_files import forge_manifest


@pytest.fixture
def bundle(demo_bundle):
    return demo_bundle("onnx")


def _opened(core, folders):
    """Each one's names, or the text of its refusal."""
    answers = core(*({"call": "open", "path": folder} for folder in folders))
    return [answer["refused"] if isinstance(answer, dict) else answer for answer in answers]


def test_the_table_of_manifests(core, tmp_path):
    answers = _opened(core, [write_case(tmp_path / str(n), *each) for n, each in enumerate(CASES)])
    for (case, version), answer in zip(CASES, answers, strict=True):
        assert is_verdict(case, case.get("app", case.get("refused")), answer), (case, version, answer)


def test_files_as_users_leave_them(core, tmp_path):
    folders = [write_case(tmp_path / str(n), {}, 2) for n in range(len(FILE_CASES))]
    for folder, (change, _) in zip(folders, FILE_CASES, strict=True):
        change(folder)
    for answer, (_, expected) in zip(_opened(core, folders), FILE_CASES, strict=True):
        assert answer == expected or re.search(expected, answer), (expected, answer)


def test_stored_bundles_open_or_their_task_is_named(core):
    folders = list(STORED.iterdir())
    for folder, answer in zip(folders, _opened(core, folders), strict=True):
        manifest = open_bundle(folder).manifest
        if manifest.task_name == "detect":
            assert answer == list(manifest.names)
        else:
            assert f"does not know the task {manifest.task_name}." in answer


def test_a_mangled_manifest_gets_a_refusal_and_no_exception(core, tmp_path):
    chance, folders = random.Random(0), [write_case(tmp_path / str(n), {}, 1) for n in range(300)]
    for file in (folder / "manifest.json" for folder in folders):
        field = chance.choice(["format", "engine", "names", "files", *["input", "head", "network"] * 3])
        file.write_text(json.dumps(with_a_mangled_value(json.loads(file.read_text()), field, chance)))
    assert 200 < sum(isinstance(answer, str) for answer in _opened(core, folders)) < len(folders)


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
    lying = shutil.copytree(bundle, tmp_path / "lying")
    forge_manifest(lying, lambda manifest: manifest["input"].update(channels=1))
    masks = shutil.copytree(bundle, tmp_path / "masks")
    forge_manifest(masks, lambda manifest: manifest.update(task="segment"))
    cases = [
        ({**good, "../../escaped": b"x"}, "leaves the bundle"),
        ({**good, "a\\..\\..\\escaped": b"x"}, "leaves the bundle"),
        ({**good, str(tmp_path / "escaped"): b"x"}, "leaves the bundle"),
        ({**_files(bundle, "a/"), **_files(bundle, "b/")}, "two files named"),
        ({f"{number}.jpg": b"x" for number in range(300)}, "more than 256 files"),
        ({"photo.jpg": b"x"}, "not a zipped bundle"),
        ({**good, "model.onnx": b"cut"}, "truncated"),
        ({**good, "manifest.json": b"[" * 100_000}, "cannot be read"),
        (_files(lying), "cannot run it"),
        (_files(masks), "task segment"),
    ]
    requests = [_import(tmp_path / f"{number}.zip", entries) for number, (entries, _) in enumerate(cases)]
    requests.append(_import(tmp_path / "half.zip", good))
    (tmp_path / "half.zip").write_bytes((tmp_path / "half.zip").read_bytes()[:20_000])
    for answer, reason in zip(core(*requests), [*(reason for _, reason in cases), "is damaged"], strict=True):
        assert reason in answer["refused"]
    assert [path.name for path in (tmp_path / "app").rglob("*")] == ["library"]
    assert not (tmp_path / "escaped").exists()
