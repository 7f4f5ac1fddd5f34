import gc
import struct
import threading
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from edge_sdk import EdgeError
from edge_sdk.media import capture
from edge_sdk.media.capture import is_live
from edge_sdk.media.containers import has_hole, is_cut_short
from edge_sdk.video import Video
from tests.cameras import camera, jpeg, number_of, numbered, web_file, write_numbered


@pytest.fixture
def clip_file(tmp_path):
    return write_numbered(tmp_path / "clip.avi", range(0, 100, 10))


def read_until_error(source, cause):
    frames = []
    with pytest.raises(EdgeError, match=cause), Video(source) as video:
        frames.extend(video)
    return frames


def test_a_file_gives_every_frame(clip_file):
    file = clip_file.rename(clip_file.with_name("café ! 12:00.avi"))
    with Video(str(file)) as clip:
        assert (clip.fps, clip.frame_count, clip.live) == (12, 10, False)
        assert [number_of(frame) for frame in clip] == pytest.approx(range(0, 100, 10), abs=1)


@pytest.mark.parametrize(("content", "cause"), [(None, "no such file"), (b"", "not a video"), (b"text", "not a video")])
def test_a_bad_file_is_refused(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "clip.mp4").write_bytes(content)
    with pytest.raises(EdgeError, match=cause):
        Video(tmp_path / "clip.mp4")


def test_a_slow_reader_gets_the_newest_frame_and_never_a_backlog():
    with camera(map(jpeg, range(100))) as served, Video(served.url) as live:
        assert (live.live, live.frame_count) == (True, None)
        live._newest._thread.join(30)  # the camera sends everything meanwhile
        frames = iter(live)
        assert number_of(next(frames)) == 99
        with pytest.raises(EdgeError, match="stopped sending"):
            next(frames)


def test_a_file_on_a_web_server_gives_every_frame(clip_file):
    with web_file(clip_file.read_bytes()) as served, Video(served.url) as clip:
        assert (clip.live, clip.frame_count, len(list(clip))) == (False, 10, 10)


def test_a_download_that_breaks_off_is_reported(tmp_path):
    content = write_numbered(tmp_path / "clip.avi", range(100)).read_bytes()
    with web_file(content, sent=len(content) // 2) as served:
        assert 0 < len(read_until_error(served.url, r"cut short: it ended after \d+ of the 100 frames")) < 100


@pytest.mark.parametrize(("frame", "cause"), [(numbered(1), "stopped sending"), (numbered(1)[..., 0], "not BGR")])
def test_a_camera_that_is_unplugged_or_sends_raw_planes_is_reported(monkeypatch, frame, cause):
    reads = iter([(False, None), (True, frame)])  # the first is damaged
    device = SimpleNamespace(isOpened=lambda: True, get=lambda _: 0, release=lambda: None)
    device.read = lambda: next(reads, (False, None))
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: device)
    read_until_error("0", cause)


def test_a_camera_that_stalls_is_reported(monkeypatch):
    with camera(map(jpeg, range(30)), then_stall=True) as served, Video(served.url) as live:
        monkeypatch.setattr(capture, "TIMEOUT_S", 0.3)
        with pytest.raises(EdgeError, match="no frame came"):
            list(live)
        served.done.set()


def test_a_camera_that_is_dropped_lets_go_of_its_connection_and_thread():
    with camera(jpeg(number % 100) for number in range(10_000)) as served:
        live = Video(served.url)
        next(iter(live))
        gc.disable()
        try:
            del live
            assert "edge-sdk-camera" not in [thread.name for thread in threading.enumerate()]
            assert served.hung_up.wait(10)
        finally:
            gc.enable()


DAMAGE = {
    "noise": lambda data: np.random.default_rng(0).bytes(len(data)),
    "zeros": lambda data: bytes(len(data)),
    "header": lambda data: data[:20] + bytes(len(data) - 22) + data[-2:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_camera_goes_on_after_a_damaged_frame(damage):
    parts = [DAMAGE[damage](jpeg(number)) if number in (40, 41) else jpeg(number) for number in range(60)]
    with camera(parts) as served:
        assert number_of(read_until_error(served.url, "stopped sending")[-1]) == 59


def test_a_camera_goes_on_after_a_frame_that_is_longer_than_announced():
    parts = [jpeg(number) + bytes(200_000 * (number == 40)) for number in range(60)]
    with camera(parts, announce=lambda data: len(data.rstrip(b"\0"))) as served:
        assert number_of(read_until_error(served.url, "stopped sending")[-1]) == 59


def test_a_camera_that_sends_only_damaged_frames_is_reported(monkeypatch):
    monkeypatch.setattr("edge_sdk.media.video.TIMEOUT_S", 0.1)
    with camera([jpeg(1)] * 5 + [bytes(99)] * 10_000) as served:
        read_until_error(served.url, "every frame .* was damaged")


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(("suffix", "place"), [(".avi", 0), (".avi", 4), (".avi", 9), (".mov", 4)])
def test_a_file_gives_the_frames_around_a_damaged_one_and_then_says_so(damage, suffix, place, tmp_path):
    file = write_numbered(tmp_path / f"clip{suffix}", range(0, 100, 10))
    packets = cv2.VideoCapture(str(file), cv2.CAP_FFMPEG, [cv2.CAP_PROP_FORMAT, -1])
    packet = [packets.read()[1].tobytes() for _ in range(10)][place]
    file.write_bytes(file.read_bytes().replace(packet, DAMAGE[damage](packet)))
    frames = []
    with pytest.raises(EdgeError, match="1 of its 10 frames could not be decoded"), Video(file) as clip:
        frames.extend(clip.timed_frames())
    others = [number for number in range(10) if number != place]
    assert [frame.number for frame in frames] == [round(number_of(frame.image) / 10) for frame in frames] == others


def test_frames_keep_their_size_when_it_changes(tmp_path):
    shapes = [(48, 64)] * 30 + [(96, 32)] * 10 + [(120, 160)] * 10
    parts = [jpeg(number, shape) for number, shape in enumerate(shapes)]
    (tmp_path / "clip.mjpeg").write_bytes(b"".join(parts))
    with Video(tmp_path / "clip.mjpeg") as clip:
        assert [(number_of(frame), frame.shape[:2]) for frame in clip] == list(enumerate(shapes))
    (tmp_path / "clip.mjpeg").write_bytes(b"".join(parts)[:-9])
    read_until_error(tmp_path / "clip.mjpeg", "cut short")
    with camera(parts) as served:
        frames = read_until_error(served.url, "stopped sending")
    assert frames[-1].shape[:2] == shapes[-1] and all(frame.shape[:2] == shapes[number_of(frame)] for frame in frames)


@pytest.mark.parametrize("suffix", [".avi", ".mkv", ".wmv", ".flv", ".ts", ".m2ts"])
@pytest.mark.parametrize("share", [0.6, 0.95])
def test_a_file_that_was_cut_short_gives_what_it_has_and_then_says_so(suffix, share, tmp_path):
    codec = {".wmv": "WMV2", ".flv": "FLV1", ".ts": "mpg2", ".m2ts": "mpg2"}.get(suffix, "mp4v")
    noise = np.random.default_rng(0).integers(0, 255, (40, 48, 64, 3), np.uint8)
    file = write_numbered(tmp_path / f"clip{suffix}", noise, codec, fps=25)
    with Video(file) as whole:
        assert len(list(whole)) == 40
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size) | 1])
    assert 5 < len(read_until_error(file, "cut short")) <= 40


def test_a_download_that_never_filled_its_file_is_cut_short(tmp_path):
    file = write_numbered(tmp_path / "clip.avi", range(100))
    content = file.read_bytes()
    file.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    assert 0 < len(read_until_error(file, "cut short")) < 100


@pytest.mark.parametrize("suffix", [".avi", ".mkv"])
def test_frames_that_ffmpeg_skips_at_a_hole_are_reported(suffix, tmp_path):
    file = write_numbered(tmp_path / f"clip{suffix}", range(100))
    content, middle = file.read_bytes(), file.stat().st_size * 2 // 3
    file.write_bytes(content[:middle] + bytes(1000) + content[middle + 1000 :])
    assert 50 < len(read_until_error(file, "damaged|could not be decoded")) < 100


def test_no_damage_to_a_files_structure_breaks_its_check(tmp_path):
    random, starts = (
        np.random.default_rng(0),
        [b"\0\0\0\1ftyp", b"RIFF\0\1\0\0AVI ", b"\x1aE\xdf\xa3", b"FLV\1", b"OggS"],
    )
    verdicts = set()
    for _ in range(500):
        rest = bytes(random.choice([0, 1, 9, 0x81, 0xA3, 0xFF], random.integers(40)).tolist())
        (tmp_path / "clip").write_bytes(starts[random.integers(len(starts))] + rest)
        verdicts |= {is_cut_short(tmp_path / "clip"), has_hole(tmp_path / "clip")}
    assert verdicts == {True, False}


def test_a_whole_file_may_list_more_frames_than_it_has(tmp_path):
    file = write_numbered(tmp_path / "clip.mkv", range(12))
    one_second, three = (b"\x44\x89\x88" + struct.pack(">d", ms) for ms in (1000, 3000))  # as with a longer sound
    file.write_bytes(file.read_bytes().replace(one_second, three) + b"a trailer that some cameras add")
    with Video(file) as clip:
        assert (clip.frame_count, len(list(clip)), list(clip)) == (36, 12, [])


def test_what_is_live(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "2024").mkdir()
    pipeline = "nvarguscamerasrc ! " + "queue ! " * 100 + "appsink"
    assert all(map(is_live, ["0", "/dev/video2", "rtsp://camera.example/1", "videotestsrc!appsink", pipeline]))
    assert not any(map(is_live, ["clip.mp4", "2024", "0.jpg", "wow!.mp4", ""]))


@pytest.mark.skipif(cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER), reason="this OpenCV has GStreamer")
def test_a_pipeline_without_gstreamer_says_what_to_install():
    with pytest.raises(EdgeError, match=r"without GStreamer.*system's OpenCV"):
        Video("videotestsrc ! appsink")
