import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from edge_sdk import EdgeError, video
from edge_sdk.video import Video, is_live, without_credentials


def numbered(number):
    return np.full((48, 64, 3), 2 * number, np.uint8)


def number_of(frame):
    return round(frame.mean() / 2)


@pytest.fixture
def camera(clip_file):
    """A Motion JPEG camera on this machine. It sends 100 frames, or at /stalls 30 and then nothing."""
    done = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if "refuses" in self.path:
                return self.send_error(401)
            self.send_response(200)
            if self.path == "/clip.avi":
                self.send_header("Content-Length", str(clip_file.stat().st_size))
                self.end_headers()
                return self.wfile.write(clip_file.read_bytes())
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            for number in range(30 if "stalls" in self.path else 100):
                jpeg = cv2.imencode(".jpg", numbered(number))[1].tobytes()
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                self.wfile.write(head.encode() + jpeg + b"\r\n")
                time.sleep(0.005)
            if "stalls" in self.path:
                done.wait(30)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        done.set()
        server.shutdown()


@pytest.fixture
def clip_file(tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 12, (64, 48))
    for number in range(0, 100, 10):
        writer.write(numbered(number))
    writer.release()
    return tmp_path / "clip.avi"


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


def test_a_slow_reader_gets_the_newest_frame_and_never_a_backlog(camera):
    with Video(f"http://{camera}/live") as live:
        assert (live.live, live.frame_count) == (True, None)
        frames = iter(live)
        first = number_of(next(frames))
        live._reader.join(30)  # the camera sends everything else meanwhile
        assert [first, *map(number_of, frames)] in ([first, 99], [99])


def test_a_file_on_a_web_server_gives_every_frame(camera):
    with Video(f"http://{camera}/clip.avi") as clip:
        assert (clip.live, clip.frame_count, len(list(clip))) == (False, 10, 10)


@pytest.mark.parametrize(("frame", "cause"), [(numbered(1), "stopped sending"), (numbered(1)[..., 0], "not BGR")])
def test_a_camera_that_is_unplugged_or_sends_raw_planes_is_reported(monkeypatch, frame, cause):
    reads = iter([(True, frame), (False, None)])
    device = SimpleNamespace(isOpened=lambda: True, get=lambda _: 0, read=lambda: next(reads), release=lambda: None)
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: device)
    with pytest.raises(EdgeError, match=cause), Video("0") as live:
        list(live)


def test_a_camera_that_stalls_is_reported(camera, monkeypatch):
    monkeypatch.setattr(video, "_TIMEOUT_S", 1)
    with pytest.raises(EdgeError, match="no frame came"), Video(f"http://{camera}/stalls") as live:
        list(live)


@pytest.mark.parametrize("scheme", ["http", "rtsp"])
def test_a_password_reaches_neither_the_error_nor_the_terminal(camera, capfd, scheme):
    with pytest.raises(EdgeError, match="cannot be opened") as caught:
        Video(f"{scheme}://admin:hunter2@{camera}/refuses?token=hunter2")
    assert caught.value.place == f"{scheme}://{camera}"
    assert "hunter2" not in str(caught.value) + "".join(capfd.readouterr())


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("rtsp://admin:hunter2@camera.example:554/main", "rtsp://camera.example:554"),
        ("rtsp://admin:hun@ter2@camera.example/main", "rtsp://camera.example"),
        ("rtsp://admin:12/hunter2@camera.example/main", "rtsp://..."),
        ("rtsp://admin:a@hunter2/b@camera.example", "rtsp://..."),
        ("RTSP://[::1]/user=admin&password=hunter2", "RTSP://[::1]"),
        ("rtspsrc location=rtsp://camera.example user-pw=hunter2 ! decodebin ! appsink", "rtspsrc ! ..."),
        ("rtsp://camera.example ! appsink", "rtsp://..."),
        ("ftp://admin:hunter2@camera.example/clip.mp4", "ftp://camera.example"),
        ("/dev/video0", "/dev/video0"),
    ],
)
def test_names_hold_no_credentials(source, name):
    assert without_credentials(source) == name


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
