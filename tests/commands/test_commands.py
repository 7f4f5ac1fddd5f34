"""edge-convert, edge-run, edge-eval and edge-inspect, as a user types them."""

import glob
import json
import os
import shutil
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import edge_sdk
from edge_sdk.bundle.reading import open_bundle
from edge_sdk.commands import bench, convert, evaluate, inspect, run
from edge_sdk.core.results import agreement
from edge_sdk.demo import WEIGHTS
from edge_sdk.demo.scenes import make_scene, write_dataset
from edge_sdk.media.images import write_image
from edge_sdk.video import Video
from tests.commands.calling import call, script
from tests.user_files import detections_in, write_video


def allow_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.fixture
def photos(tmp_path):
    for seed, name in enumerate(("a/x.jpg", "b/x.jpg", "b/deep/ÿ.PNG")):
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        write_image(tmp_path / "photos" / name, make_scene(seed).image)
    for junk in (".DS_Store", "a/x.txt"):
        (tmp_path / "photos" / junk).write_text("junk")
    return tmp_path / "photos"


def test_convert_from_an_empty_directory(tmp_path):
    result = subprocess.run(
        [script("edge-convert"), WEIGHTS, "--target", "ncnn"], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["shapes-ncnn"]
    assert "ncnn, fp16" in result.stdout and "--calib" in result.stdout


def test_converting_uses_no_network_and_installs_nothing(shared, tmp_path):
    code = """
import sys
from edge_sdk.commands.convert import main

def watch(event, details):
    installs = event == "subprocess.Popen" and "install" in str(details[1])
    if installs or event in ("socket.connect", "socket.getaddrinfo"):
        print("REACHED OUT", event, details)
        raise OSError("offline")

sys.addaudithook(watch)
sys.exit(main())
"""
    environment = {
        name: value for name, value in os.environ.items() if name not in ("YOLO_OFFLINE", "YOLO_AUTOINSTALL")
    }
    command = [sys.executable, "-c", code, shared / "models/yolov8n.pt", "--target", "tflite", "--imgsz", "64"]
    output = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert "tflite, fp16" in output and "REACHED OUT" not in output


@pytest.mark.parametrize(
    ("package", "extra"), [("torch", "convert"), ("onnx", "convert"), ("ai_edge_litert.interpreter", "tflite")]
)
def test_converting_without_a_package_names_its_extra(package, extra, tmp_path):
    code = f"import sys; sys.modules[{package!r}] = None; from edge_sdk.commands.convert import main; sys.exit(main())"
    command = [sys.executable, "-c", code, WEIGHTS, "--target", "tflite"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1 and result.stderr.endswith(f'pip install ".[{extra}]"\n')


@pytest.mark.parametrize("target", ["ncnn", "tflite", "onnx"])
def test_a_rectangle_works_in_every_command(target, tmp_path, capsys):
    data, bundle = write_dataset(tmp_path, train=0, val=4, size=(128, 224), object_size=(0.2, 0.4)), tmp_path / "out"
    assert call(convert, capsys, WEIGHTS, "--target", target, "--imgsz", "128x224", "-o", bundle)[0] == 0
    assert json.loads(call(inspect, capsys, bundle, "--json")[1])["input"]["height"] == 128
    assert json.loads(call(evaluate, capsys, bundle, "--data", data, "--json")[1])["map50"] > 90
    assert all(frame["detections"] for frame in json.loads(call(run, capsys, bundle, tmp_path, "--json")[1]))
    (timed,) = json.loads(call(bench, capsys, bundle, "--duration", 0.05, "--json")[1])["results"]
    assert (timed["model"]["height"], timed["model"]["width"]) == (128, 224)


def test_a_turned_photo_or_video_gives_upright_boxes_on_every_path(demo_bundle, tmp_path, capsys):
    scene, bundle = make_scene(0, (256, 160)), demo_bundle("ncnn")
    sideways = np.ascontiguousarray(np.rot90(scene.image))
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(sideways[..., ::-1]).save(tmp_path / "photo.jpg", exif=exif, quality=95)
    video = write_video(tmp_path / "clip.mp4", 1, sideways).read_bytes()
    matrix = video.index(b"tkhd") + 44  # phones turn a video by its track's matrix
    turn = struct.pack(">5i", 0, 1 << 16, 0, -1 << 16, 0)
    (tmp_path / "clip.mp4").write_bytes(video[:matrix] + turn + video[matrix + len(turn) :])

    detector = edge_sdk.load(bundle)
    results = [detector(tmp_path / "photo.jpg"), *detector.stream([tmp_path / "photo.jpg"])]
    results += map(detections_in, json.loads(call(run, capsys, bundle, tmp_path, "--json")[1]))
    assert [agreement(scene.truth, found).all() for found in results] == [True] * 4


def test_eval_refuses_a_folder_of_images_that_it_would_not_use(demo_bundle, scenes, tmp_path, capsys):
    status, _, err = call(evaluate, capsys, demo_bundle("ncnn"), "--data", scenes, "--images", tmp_path)
    assert status == 1 and "--images" in err


@pytest.mark.parametrize(
    ("command", "arguments"),
    [
        (convert, ["no.pt", "--target", "ncnn"]),
        (run, ["no", "a.jpg"]),
        (evaluate, ["no", "--data", "d.yaml"]),
        (inspect, ["no"]),
    ],
)
def test_a_failure_is_one_line_on_stderr(command, arguments, capsys):
    status, out, err = call(command, capsys, *arguments)
    assert (status, out) == (1, "")
    assert "there is no such" in err.splitlines()[-1] and "Traceback" not in err


@pytest.mark.parametrize("name", ["convert", "run", "evaluate", "inspect", "bench"])
def test_help_imports_nothing_heavy(name):
    code = f"import sys, edge_sdk.commands.{name}; print({{'numpy', 'cv2', 'torch'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_run_reports_a_broken_picture_and_does_the_rest(demo_bundle, photos, capsys):
    (photos / "a/broken.jpg").write_text("junk")
    status, out, err = call(run, capsys, demo_bundle("ncnn"), photos, "--json")
    records = json.loads(out)
    assert [Path(record["source"]).name for record in records] == ["x.jpg", "ÿ.PNG", "x.jpg"]
    assert sorted(box["class_id"] for box in records[0]["detections"]) == sorted(make_scene(0).class_id)
    assert status == 1 and "broken.jpg" in err


def test_save_overwrites_nothing(demo_bundle, photos, capsys):
    before = {file: file.read_bytes() for file in photos.rglob("*.jpg")}
    status, *_ = call(run, capsys, demo_bundle("ncnn"), photos / "a/x.jpg", photos / "b/x.jpg", "--save", photos / "a")
    assert status == 0
    assert {file.name for file in (photos / "a").glob("*.jpg")} == {"x.jpg", "x-2.jpg", "x-3.jpg"}
    assert all(file.read_bytes() == data for file, data in before.items())


def test_earlier_results_are_not_taken_for_sources(demo_bundle, photos, capsys):
    for _ in range(2):
        _, out, _ = call(run, capsys, demo_bundle("ncnn"), photos, "--save", photos / "results")
        assert len(out.splitlines()) == 3


def test_a_video_is_saved_whole(demo_bundle, tmp_path, capsys):
    _, out, _ = call(
        run, capsys, demo_bundle("onnx"), write_video(tmp_path / "clip.mp4", 9), "--save", tmp_path / "out", "--json"
    )
    assert [record["frame"] for record in json.loads(out)] == list(range(9))
    with Video(tmp_path / "out/clip.mp4") as saved:
        assert (len(list(saved)), saved.fps) == (9, 12)


def test_a_video_that_was_cut_short_is_a_failure(demo_bundle, tmp_path, capsys):
    clip = write_video(tmp_path / "clip.avi", 60)
    assert call(run, capsys, demo_bundle("ncnn"), clip)[2] == ""
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    status, out, err = call(run, capsys, demo_bundle("ncnn"), clip)
    assert status == 1 and f"ended after {len(out.splitlines())} of the 60 frames" in err


def test_every_path_may_be_in_any_script(demo_bundle, tmp_path, capsys):
    folder = tmp_path / "数据 é"
    bundle = shutil.copytree(demo_bundle("ncnn"), folder / "модель")
    clip = write_video(folder / "a:b 100%d 視頻.mp4", 2)
    status, out, _ = call(run, capsys, bundle, clip, "--save", folder / "結果")
    assert (status, len(out.splitlines())) == (0, 2)
    assert [file.name for file in (folder / "結果").iterdir()] == [clip.name]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
@pytest.mark.parametrize("odd_one", ["bundle", "clip", "results"])
def test_a_name_that_is_not_utf8_crashes_nothing(odd_one, demo_bundle, tmp_path):
    paths = {"bundle": demo_bundle("ncnn"), "clip": write_video(tmp_path / "clip.mp4", 2), "results": tmp_path / "out"}
    paths["results"].mkdir()
    link = tmp_path / os.fsdecode(b"caf\xe9.mp4")  # as an archive from Windows unpacks
    link.symlink_to(paths[odd_one])
    bundle, clip, results = (paths | {odd_one: link}).values()
    result = subprocess.run([script("edge-run"), bundle, clip, "--save", results], capture_output=True, text=True)
    assert result.returncode == 1 and "not UTF-8" in result.stderr
    assert not list(results.iterdir())


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_or_kill_keeps_valid_json_and_a_playable_video(ending, demo_bundle, tmp_path):
    command = [
        script("edge-run"),
        demo_bundle("ncnn"),
        write_video(tmp_path / "long.mp4", 2000),
        "--json",
        "--save",
        tmp_path / "out",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=allow_ctrl_c) as process:
        first = process.stdout.readline()
        process.send_signal(ending)
        records = json.loads(first + process.stdout.read())
    assert process.returncode == 130
    with Video(tmp_path / "out/long.mp4") as saved:
        assert 1 <= len(records) <= len(list(saved)) < 2000


def fails_on_a_full_disk(command, file_bytes, **options):
    resource = pytest.importorskip("resource")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))

    result = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit, **options)
    return result.returncode == 1 and "free space" in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize("source", ["a/x.jpg", "clip.mp4"])
def test_a_full_disk_is_an_error_not_a_broken_result(source, demo_bundle, photos, tmp_path):
    write_video(photos / "clip.mp4", 30)
    command = [script("edge-run"), demo_bundle("ncnn"), photos / source, "--save", tmp_path / "out"]
    assert fails_on_a_full_disk(command, 2000)
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize("mishap", ["full disk", "Ctrl-C", "kill"])
def test_a_conversion_that_is_cut_off_keeps_the_old_bundle_and_leaves_nothing(mishap, demo_bundle, tmp_path):
    bundle, scratch = shutil.copytree(demo_bundle("onnx"), tmp_path / "out"), tmp_path / "tmp"
    scratch.mkdir()
    command = [script("edge-convert"), WEIGHTS, "--target", "ncnn", "-o", bundle]
    environment = {**os.environ, "TMPDIR": str(scratch)}
    if mishap == "full disk":
        assert fails_on_a_full_disk(command, 200_000, env=environment)
    else:
        with subprocess.Popen(command, env=environment, preexec_fn=allow_ctrl_c) as process:
            while not glob.glob(f"{scratch}/edge-sdk-*/inputs.npz"):  # noqa: PTH207 (folders vanish meanwhile)
                assert process.poll() is None
                time.sleep(0.01)
            process.send_signal(signal.SIGINT if mishap == "Ctrl-C" else signal.SIGTERM)
        assert process.returncode == 130
    assert open_bundle(bundle).manifest.target == "onnx"
    assert set(tmp_path.iterdir()) == {bundle, scratch} and not list(scratch.glob("edge-sdk*"))


def test_eval_prints_pure_json(demo_bundle, scenes, capsys):
    _, out, _ = call(evaluate, capsys, demo_bundle("tflite", "int8"), "--data", scenes, "--json")
    scores = json.loads(out)
    assert scores["images"] == 16 and scores["recall"] > 90 and len(scores["ap_by_class"]) == 4
    assert "mAP50-95" in call(evaluate, capsys, demo_bundle("tflite", "int8"), "--data", scenes)[1]


def test_inspect_shows_layers_and_verification(demo_bundle, photos, capsys):
    bundle = demo_bundle("ncnn", "int8")
    _, text, _ = call(inspect, capsys, bundle, "--slices", photos / "a/x.jpg", photos / "slices.png")
    assert "backbone.backbone.stem.conv.conv" in text and "an estimate" in text
    assert (photos / "slices.png").stat().st_size > 0
    assert json.loads(call(inspect, capsys, bundle, "--json")[1])["int8_share"] > 0.7
