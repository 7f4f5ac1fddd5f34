"""No message, traceback, repr, JSON or file name holds a password."""

import json
import os
import traceback
from pathlib import Path

import numpy as np
import pytest

import edge_sdk
from edge_sdk import EdgeError
from edge_sdk.commands import bench, convert, evaluate, inspect, run
from edge_sdk.core.redaction import is_address, masking_stderr, redact
from edge_sdk.datasets import load_dataset
from edge_sdk.demo import WEIGHTS
from edge_sdk.media.sources import FrameReader
from edge_sdk.video import Video
from tests.cameras import camera, jpeg, serving
from tests.commands.calling import call

SECRET = "hunter2"
# None of these is an address that would be opened.
MISTYPED = [
    f"rstp://admin:{SECRET}@camera.example/x",
    f"rtsp:/admin:a b/{SECRET}#@:{SECRET}@camera.example/x",
    f"rtsp//admin:{SECRET}@camera.example",
    f"admin:{SECRET}@camera.example:554/x",
    f"camera.example/video?user=admin&pwd={SECRET}",
    f"rtspsrc location=camera.example user-pw={SECRET}",
]


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("rtsp://admin:hunter2@camera.example:554/main", "rtsp://camera.example:554"),
        ("rtsp://admin:hun@ter2@camera.example/main", "rtsp://camera.example"),
        ("rtsp://admin:12/hunter2@camera.example/main", "rtsp://..."),
        ("rtsp://admin:a@hunter2/b@camera.example", "rtsp://..."),
        ("rtsp://camera.example&pwd=a@hunter2", "rtsp://..."),
        ("RTSP://[::1]/user=admin&password=hunter2", "RTSP://[::1]"),
        ("rtspsrc location=rtsp://camera.example user-pw=hunter2 ! decodebin ! appsink", "rtspsrc ! ..."),
        ("rtsp://camera.example ! appsink", "rtsp://..."),
        ("ftp:/admin:hunter2@camera.example/clip.mp4", "ftp://camera.example"),
        ("admin:hunter2@camera.example", "<address>"),
    ],
)
def test_an_address_is_cut_to_its_host(source, name):
    assert redact(source) == redact(name) == name


@pytest.mark.parametrize(
    "name",
    [
        *("icon@2x.png", "me@work.example/a.jpg", r"C:\Users\me@work\a.jpg", "2024-05-01T12:30:00@door.jpg"),
        *("shot 9:41@2x.png", "runs/cls_token=1/lr=0.1&bs=4", "café ! 12:00.avi", "what?.jpg", "/dev/video0"),
    ],
)
def test_an_ordinary_name_stays(name):
    assert redact(name) == name and not is_address(name)


def test_the_name_of_what_exists_stays_whatever_it_looks_like(tmp_path):
    (tmp_path / "share:me@nas").mkdir()
    assert redact(name := str(tmp_path / "share:me@nas/missing@2x.jpg")) == name


def test_no_piece_of_any_password_survives_any_slip(tmp_path):
    random = np.random.default_rng(0)
    schemes = ["rtsp://", "rstp://", "rtsp:/", "rtsp:", "rtsp//", "rtsp;//", "://", "//", "", " http://", "rtsp:\\\\"]
    forms = ["{}admin:{}@camera.example:554/x", "{}me@x:{}@[::1]", "{}camera.example/x?token={}", "{}a/b_password={}"]
    for _ in range(3000):
        password = "".join(random.choice(["QQ", "77", *"@/#:?&= !.%"], random.integers(1, 7)))
        text = random.choice(forms).format(random.choice(schemes), f"{password}QQ")
        for given in (text, Path(text), tmp_path / text):
            error = EdgeError(given, f"{given} failed", "Try again.")
            assert is_address(str(given)) and "QQ" not in f"{error} {error!r}", given


def test_a_url_within_a_message_is_cut_only_if_it_may_hold_a_secret():
    error = EdgeError("data.yaml", f"val is https://me:my {SECRET}@host.example/a", "See https://host.example/help.")
    assert str(error) == "data.yaml: val is https://host.example. See https://host.example/help."


@pytest.mark.parametrize("address", MISTYPED)
def test_no_argument_of_any_command_shows_or_saves_it(address, demo_bundle, scenes, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    bundle, photo, model = demo_bundle("ncnn"), scenes.parent / "images/val/00000.png", [WEIGHTS, "--target", "ncnn"]
    for command, *arguments in [
        (run, bundle, address),
        (run, address, photo),
        *((run, bundle, photo, option, address) for option in ("--save", "--conf", "--stem", "--device", "--typo")),
        (run, bundle, photo, f"--save={address}"),
        (run, bundle, photo, f"--password={SECRET}"),
        (convert, address, "--target", "ncnn"),
        (convert, *model, f"-o{address}"),
        *((convert, *model, option, address) for option in ("--calib", "--code", "--names", "--imgsz", "--target")),
        (evaluate, bundle, "--data", address),
        (evaluate, bundle, "--data", scenes, "--images", address),
        (bench, bundle, address),
        *((bench, bundle, option, address) for option in ("--images", "--data", "--save", "--on")),
        (inspect, bundle, address),
        (inspect, bundle, "--slices", photo, f"{address}.png"),
    ]:
        status, out, err = call(command, capfd, *arguments)
        assert status in (1, 2) and err and SECRET not in out + err, arguments
    assert not list(tmp_path.iterdir())


def test_nor_does_an_address_that_the_shell_split_at_a_space(demo_bundle, capfd):
    status, _, err = call(run, capfd, demo_bundle("ncnn"), f"rstp://admin:{SECRET}", f"{SECRET}@camera.example/x")
    assert status == 1 and "quotes" in err and SECRET not in err


@pytest.mark.parametrize("address", MISTYPED)
@pytest.mark.parametrize("kind", [str, Path])
def test_no_exception_or_its_causes_hold_it(address, kind, demo_bundle):
    detector = edge_sdk.load(demo_bundle("ncnn"))
    uses = [Video, edge_sdk.load, edge_sdk.convert, load_dataset, detector, lambda url: list(detector.stream([url]))]
    for option in ("calib", "output", "code", "names"):
        uses.append(lambda url, option=option: edge_sdk.convert(WEIGHTS, **{option: url}))
    for use in uses:
        with pytest.raises(EdgeError) as caught:
            use(kind(address))
        assert SECRET not in "".join(traceback.format_exception(caught.value)) + repr(caught.value)


@pytest.mark.parametrize("scheme", ["http", "rtsp"])
def test_a_camera_that_refuses_it_does_not_show_it(scheme, capfd):
    with serving(lambda request, _: request.send_error(401)) as served, pytest.raises(EdgeError) as caught:
        Video(f"{scheme}://admin:{SECRET}@{served.host}/main?token={SECRET}")
    assert (caught.value.place, caught.value.cause) == (f"{scheme}://{served.host}", "it cannot be opened")
    assert SECRET not in "".join(capfd.readouterr())


def test_what_ffmpeg_prints_is_masked(capfd):
    """It quotes the address of a playlist's segment, which inherits the password."""

    def respond(request, _):
        if "list.m3u8" not in request.path:
            return request.send_error(404)
        request.send_response(200)
        request.end_headers()
        lines = ["#EXTM3U", "#EXT-X-TARGETDURATION:1", '#EXT-X-KEY:METHOD=AES-128,URI="key"', "#EXTINF:1,", "a.ts"]
        request.wfile.write("\n".join([*lines, "#EXT-X-ENDLIST"]).encode())

    with serving(respond) as served, pytest.raises(EdgeError):
        Video(f"http://admin:{SECRET}@{served.host}/list.m3u8")
    printed = capfd.readouterr().err
    assert served.host in printed and SECRET not in printed


def test_other_text_on_stderr_is_passed_on(capfd):
    with masking_stderr(f"rtspsrc user-pw={SECRET} ! appsink"):
        os.write(2, f'could not set "{SECRET}"\nmy own log\n'.encode())
    assert capfd.readouterr().err == 'could not set "..."\nmy own log\n'


def test_results_from_a_camera_name_only_its_host(demo_bundle, tmp_path, capfd):
    with camera([jpeg(1)] * 30) as served:
        address = f"http://admin:{SECRET}@{served.host}/video?token={SECRET}"
        _, out, err = call(run, capfd, demo_bundle("ncnn"), address, "--json", "--save", tmp_path)
    assert {record["source"] for record in json.loads(out)} == {f"http://{served.host}"}
    assert SECRET not in out + err + repr([*tmp_path.iterdir(), vars(FrameReader([address]))])
