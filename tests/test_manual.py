"""The manual's examples, run in a folder that holds the files that they name."""

import re
import shlex
import shutil
from functools import partialmethod
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
import yaml

import edge_sdk
from edge_sdk.demo import WEIGHTS
from edge_sdk.demo.scenes import make_scene, write_dataset
from edge_sdk.media.images import write_image
from tests.user_files import write_video

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}
COMMANDS = {point.name: point.module for point in entry_points(group="console_scripts") if "edge_sdk" in point.module}
NEEDS_HARDWARE = re.compile(r"--on android|--device tensorrt| 0 --json")
FRAME = make_scene(0).image


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text(encoding="utf-8"), re.DOTALL)


def lines(page):
    return [line for block in blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines()]


@pytest.fixture
def folder(demo_bundle, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_dataset(tmp_path, train=8, val=4)
    for name in ("photos", "holiday", "val2017"):
        shutil.copytree("images/train", name)
    for name in ("best.pt", "model.pt"):
        shutil.copy(WEIGHTS, name)
    for name in ("bundle", "BUNDLE", "best-ncnn", "model-fp16", "a", "b", "c", "model-int8"):
        shutil.copytree(demo_bundle("ncnn", "int8" if "int8" in name else "fp16"), name)
    write_image(Path("photo.jpg"), FRAME)
    write_video("clip.mp4", 1, FRAME)
    Path("annotations").mkdir()
    Path("annotations/instances_val2017.json").write_text(
        '{"images": [{"id": 1, "file_name": "00000.png", "width": 192, "height": 256}],'
        '"categories": [{"id": 1, "name": "circle"}],'
        '"annotations": [{"image_id": 1, "category_id": 1, "bbox": [9, 9, 50, 50]}]}'
    )


def run_commands(page, monkeypatch):
    """Those that need a phone, a GPU or a camera, and the long benchmarks, only have their options checked."""
    for line in lines(page):
        program, *arguments = shlex.split(line, comments=True) or [""]
        if benchmark := re.match(r"python (?:-m )?benchmarks[./](\w+)(?:\.py)?", line):
            module, arguments = import_module(f"benchmarks.{benchmark[1]}"), arguments[1 + ("-m" in arguments) :]
        elif program.startswith("edge-"):
            module = import_module(COMMANDS[program])
        else:
            continue
        with monkeypatch.context() as patch:
            if benchmark or NEEDS_HARDWARE.search(line):
                patch.setattr(module, "run_command", lambda parser, _, argv: parser.parse_args(argv) and 0)
            briefly = ["--duration", "0.02", "--blocks", "1"] if program == "edge-bench" else []
            assert module.main([*arguments, *briefly]) == 0, line


def run_python(page, replacements=(), **scope):
    for example in blocks(page, "python"):
        for old, new in replacements:
            example = example.replace(old, new)
        exec(example, scope)
    return scope


@pytest.mark.parametrize("page", [page for page in PAGES if lines(page) and page not in ("blocks.md", "gpu-stem.md")])
def test_the_commands(page, folder, monkeypatch):
    run_commands(page, monkeypatch)


@pytest.mark.parametrize("page", ["README.md", "running.md"])
def test_detecting_from_python(page, folder, capsys):
    scope = run_python(page, frames=[FRAME])
    assert scope["detector"].names[scope["found"].class_id[0]] in capsys.readouterr().out


def test_converting_from_python(folder):
    assert len(edge_sdk.load(run_python("converting.md", edge_sdk=edge_sdk, model="best.pt")["bundle"])(FRAME))


def test_the_jetson_page(folder, capsys):
    detector = edge_sdk.load("bundle")
    scope = run_python("jetson.md", [("/dev/video0", "clip.mp4")], detector=detector)
    assert capsys.readouterr().out.startswith(f"{len(detector(FRAME))}\n")
    assert scope["power"].total_w or scope["power"].no_total


def test_the_gpu_stem_page(opencl, folder, monkeypatch):
    run_commands("gpu-stem.md", monkeypatch)
    frame = make_scene(0, (192, 256)).image
    luma, chroma = np.split(cv2.cvtColor(frame, cv2.COLOR_BGR2YUV_I420), [192])
    nv21 = np.vstack([luma, chroma.reshape(2, -1)[::-1].T.reshape(-1, 256)])
    scope = run_python("gpu-stem.md", edge_sdk=edge_sdk, frames=[frame], pixels=nv21)
    assert sorted(scope["found"].class_id) == sorted(scope["detector"](frame).class_id) != []


def test_the_blocks_page(shared, folder, tmp_path, monkeypatch):
    from ultralytics import YOLO

    def briefly(model, train, **settings):
        place = {"project": tmp_path / "runs/detect", "name": "train"}
        return train(model, **settings | place | {"epochs": 1, "imgsz": 64, "workers": 0, "plots": False})

    monkeypatch.setattr(YOLO, "train", partialmethod(briefly, YOLO.train))
    shutil.copy(shared / "models/yolo26n.pt", tmp_path)
    student, teacher = edge_sdk.nn.C3k2_EVA(16, 16), edge_sdk.nn.C3k2_EVA(16, 16)
    scope = run_python(
        "blocks.md", student=student, teacher=teacher, images=torch.rand(2, 16, 8, 8), F=torch.nn.functional
    )
    assert scope["loss"].requires_grad
    shutil.rmtree("best-ncnn")  # it is of another model
    run_commands("blocks.md", monkeypatch)

    from ultralytics.nn import tasks

    (rows,) = map(yaml.safe_load, blocks("blocks.md", "yaml"))
    layers, _ = tasks.parse_model({"nc": 1, "backbone": rows, "head": []}, 3, verbose=False)
    assert layers(torch.rand(2, 3, 16, 16)).shape == (2, 256, 8, 8)


def test_no_page_has_python_that_is_not_run_here():
    run_here = {"README.md", "running.md", "converting.md", "jetson.md", "gpu-stem.md", "blocks.md"}
    assert {page for page in PAGES if blocks(page, "python")} == run_here


def test_each_make_target_exists():
    targets = re.findall(
        r"^([\w-]+):", (ROOT / "Makefile").read_text() + (ROOT / "android_demo/android.mk").read_text(), re.M
    )
    named = {
        name for page in PAGES.values() for name in re.findall(r"(?:^|`)make ([\w-]+)", page.read_text("utf-8"), re.M)
    }
    assert named == set(targets)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page].read_text(encoding="utf-8")):
        file = PAGES[page].parent / target if target else PAGES[page]
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-").lower() for heading in headings]
