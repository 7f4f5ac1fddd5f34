"""Streams that are left, resumed, shared, forked or still open at exit."""

import subprocess
import sys
from itertools import count, islice

import numpy as np
import pytest

import edge_sdk
from edge_sdk import EdgeError
from edge_sdk.video import Video
from tests.cameras import camera, jpeg, number_of, write_numbered

FRAMES = 40


@pytest.fixture(scope="module")
def detector(demo_bundle):
    """It runs the real engine, in lanes, and gives the number of the frame as its result."""
    detector = edge_sdk.load(demo_bundle("ncnn"), threads=2)
    detector.engine = edge_sdk.load(demo_bundle("ncnn"), threads=1).engine
    detector.front_end = lambda frame: (np.zeros((32, 32, 3), np.uint8), number_of(frame))
    detector.postprocess = lambda outputs, number, *_: number
    return detector


@pytest.fixture
def video(tmp_path):
    (tmp_path / "clip.mjpeg").write_bytes(b"".join(map(jpeg, range(FRAMES))))
    with Video(tmp_path / "clip.mjpeg") as opened:
        yield opened


@pytest.mark.parametrize("seed", range(8))
def test_any_mix_of_slices_gives_each_frame_once(detector, video, seed):
    random, seen, held = np.random.default_rng(seed), [], []

    def still_held(size):
        held.append(detector.stream(video))
        return islice(held[-1], size)

    ways = [
        still_held,
        lambda size: islice(detector.stream(video), size),
        lambda size: detector.stream(islice(video, size)),
        lambda size: map(number_of, islice(video, size)),
    ]
    while part := list(ways[random.integers(len(ways))](random.integers(1, 9))):
        seen += part
    assert seen == list(range(FRAMES))


@pytest.mark.parametrize("order", [1, -1])
def test_a_video_beside_its_own_stream_is_refused_before_the_first_pair(detector, video, order):
    with pytest.raises(EdgeError, match="read this video at once"):
        next(zip(*[video, detector.stream(video)][::order], strict=True))


def test_a_stream_cannot_go_on_after_another_took_over(detector, video):
    first = detector.stream(video)
    assert (next(first), next(detector.stream(video))) == (0, 1)
    with pytest.raises(EdgeError, match="read this video at once"):
        next(first)


def test_frames_that_were_read_ahead_through_another_iterator_are_not_missed_silently(detector, video):
    pairs = (frame for frame, _ in zip(video, count()))
    stream = detector.stream(pairs)
    next(stream)
    while not video._loan._owed:  # until it has read ahead
        pass
    with pytest.raises(EdgeError, match=r"read \d+ frames ahead"):
        list(video)


def run_program(code, *arguments):
    code = f"import os, sys, threading, edge_sdk\nfrom edge_sdk.media.video import Video\n{code}"
    result = subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, timeout=60)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout.decode().splitlines()


def test_no_thread_outlives_a_program_that_leaves_its_streams_open(demo_bundle):
    """One that came back from OpenCV during shutdown would abort the program, though only now and then."""
    code = """
import atexit, itertools, numpy
atexit.register(lambda: print([thread.name for thread in threading.enumerate()]))  # the first registered runs last
detector = edge_sdk.load(sys.argv[1], threads=2)
live, unread = detector.stream(Video(sys.argv[2])), Video(sys.argv[2])
in_lanes = detector.stream(itertools.repeat(numpy.zeros((48, 64, 3), numpy.uint8)))
next(live), list(itertools.islice(in_lanes, 8))
"""
    with camera([jpeg(1)] * 10_000) as served:
        assert run_program(code, demo_bundle("ncnn"), served.url) == ["['MainThread']"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_child_streams_and_leaves_the_parents_video_alone(demo_bundle, tmp_path):
    code = """
detector = edge_sdk.load(sys.argv[1], threads=2)
video = Video(sys.argv[2])
stream = detector.stream(video)
next(stream)
if not os.fork():
    print(len(list(detector.stream(Video(sys.argv[2])))))
    for inherited in (stream, video):
        try:
            list(inherited)
        except edge_sdk.EdgeError as error:
            print("forked" in error.cause)
    sys.exit()
print(os.wait()[1], 1 + len(list(stream)))
"""
    clip = write_numbered(tmp_path / "clip.mp4", range(20), "mp4v")
    assert run_program(code, demo_bundle("ncnn"), clip) == ["20", "True", "True", "0 20"]
