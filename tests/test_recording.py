"""Saved videos, as FFmpeg reads them back."""

import re
import subprocess
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

from edge_sdk import EdgeError
from edge_sdk.commands import run
from edge_sdk.media.recording import Recording
from edge_sdk.media.saving import Saver
from edge_sdk.media.sources import Source, SourceFrame
from edge_sdk.video import Video
from tests.cameras import camera, jpeg, number_of, numbered, write_numbered
from tests.commands.calling import call, script

NOISE = np.random.default_rng(0).integers(0, 255, (16, 96, 128, 3), np.uint8)


def played(file):
    capture, frames, times_s = cv2.VideoCapture(str(file)), [], []
    while (frame := capture.read()[1]) is not None:
        frames.append(frame)
        times_s.append(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
    return frames, times_s


def record(file, frames, times_s):
    recording = Recording(file.touch() or file, 29.97, frames[0].shape[1::-1])
    try:
        for frame, time_s in zip(frames, times_s, strict=True):
            recording.write(frame, time_s)
    finally:
        recording.close()
    return file


@pytest.mark.parametrize("longest_s", [0.05, 2, 3000])
def test_each_frame_is_shown_at_its_own_time(longest_s, tmp_path):
    times_s = np.random.default_rng(0).uniform(0.01, longest_s, 50).cumsum()
    frames, shown_s = played(record(tmp_path / "clip.mp4", [numbered(2 * number) for number in range(50)], times_s))
    assert list(map(number_of, frames)) == pytest.approx(range(0, 100, 2), abs=2)  # MPEG-4 rounds
    assert shown_s == pytest.approx(times_s - times_s[0], abs=1e-3)


def test_a_video_of_variable_rate_is_saved_with_its_times(demo_bundle, tmp_path, capsys):
    times_s = [0, 0.04, 0.08, 1, 2.5, 2.54]
    clip = record(tmp_path / "clip.mp4", NOISE[:6], times_s)
    assert call(run, capsys, demo_bundle("ncnn"), clip, "--save", tmp_path / "out")[0] == 0
    assert played(tmp_path / "out/clip.mp4")[1] == pytest.approx(times_s, abs=1e-3)


def test_a_slow_camera_is_saved_at_its_own_pace_and_sizes(demo_bundle, tmp_path, capsys):
    sent_s = {}

    def jpegs():
        for number in range(0, 100, 5):
            sent_s[number] = time.monotonic()
            yield jpeg(number, (48, 64) if number < 75 else (96, 32))

    with camera(jpegs(), interval_s=0.1) as served:
        status, _, err = call(run, capsys, demo_bundle("ncnn"), served.url, "--save", tmp_path)
    assert status == 1 and "stopped sending" in err
    (frames, times_s), (later, _) = played(tmp_path / "camera.mp4"), played(tmp_path / "camera-2.mp4")
    assert (frames[0].shape, later[0].shape) == ((48, 64, 3), (96, 32, 3))
    first, last = (sent_s[5 * round(number_of(frames[place]) / 5)] for place in (0, -1))
    assert times_s[-1] == pytest.approx(last - first, rel=0.3)  # at FFmpeg's guess of 25 a second, it is 0.6 off


@pytest.mark.parametrize("seed", range(6))
def test_wherever_the_disk_fills_what_fitted_still_plays(seed, tmp_path):
    resource = pytest.importorskip("resource")
    times_s = np.arange(48) ** 2 / 100
    whole = record(tmp_path / "whole.mp4", [*NOISE] * 3, times_s)
    size, limits = whole.stat().st_size, resource.getrlimit(resource.RLIMIT_FSIZE)
    room = size - 1 if seed == 0 else int(np.random.default_rng(seed).integers(size // 8, size))
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(EdgeError, match=r"ends after \d+ frames \(File too large\)") as caught:
            record(tmp_path / "cut.mp4", [*NOISE] * 3, times_s)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    frames, shown_s = played(tmp_path / "cut.mp4")
    assert f"after {len(frames)} frames" in caught.value.cause
    assert (tmp_path / "cut.mp4").stat().st_size > room - 150_000  # it stops when a probe no longer fits
    assert np.array_equal(frames, played(whole)[0][: len(frames)])
    assert shown_s == pytest.approx(times_s[: len(frames)], abs=1e-3)


def test_a_full_disk_ends_an_endless_recording_and_keeps_it(demo_bundle, tmp_path):
    noise = [cv2.imencode(".jpg", frame)[1].tobytes() for frame in NOISE]
    with camera(noise * 10_000) as served:
        command = [script("edge-run"), demo_bundle("ncnn"), served.url, "--save", tmp_path, "--threads", "1"]
        limited = ["sh", "-c", 'ulimit -f 1000 && exec "$@"', "sh", *command]
        result = subprocess.run(limited, capture_output=True, text=True, timeout=60)
    kept = re.search(r"ends after (\d+) frames \(File too large\)\. Check the free space", result.stderr)
    assert result.returncode == 1 and kept, result.stderr
    with Video(tmp_path / "camera.mp4") as saved:
        assert len(list(saved)) == int(kept[1]) > 10


def test_a_video_too_wide_to_save_is_reported_and_the_rest_is_saved(demo_bundle, tmp_path, capsys):
    wide = write_numbered(tmp_path / "wide.avi", [numbered(1, (16, 8192))] * 2)
    widest = write_numbered(tmp_path / "widest.avi", [numbered(1, (16, 8190))] * 2)
    status, out, err = call(run, capsys, demo_bundle("ncnn"), wide, widest, "--save", tmp_path / "out")
    assert (status, len(out.splitlines()), err.count("8192x16, and a saved video has at most 8191")) == (1, 4, 1)
    assert [file.name for file in (tmp_path / "out").iterdir()] == ["widest.mp4"]


@pytest.mark.parametrize(
    ("name", "shape", "saved"),
    [("a.ppm", (1, 65_500), "a.jpg"), ("a.ppm", (1, 65_501), "a.png"), ("a.webp", (16_384, 1), "a.png")],
)
def test_a_picture_too_large_for_its_format_is_saved_as_png(name, shape, saved, tmp_path):
    picture = numbered(9, shape)
    Saver(tmp_path).write(SourceFrame(Source(Path(name), Path(name)), picture), picture)
    assert [(file.name, cv2.imread(str(file)).shape[:2]) for file in tmp_path.iterdir()] == [(saved, shape)]
