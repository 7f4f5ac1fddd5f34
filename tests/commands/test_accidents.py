"""Output that goes nowhere, the wrong kind of file, and too little memory."""

import argparse
import os
import shutil
import struct
import subprocess
import sys
import zlib
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pytest

from edge_sdk import EdgeError
from edge_sdk.bundle.reading import open_bundle
from edge_sdk.commands import bench, inspect, run
from edge_sdk.commands.common import run_command
from edge_sdk.demo import WEIGHTS
from edge_sdk.media.images import as_bgr
from edge_sdk.video import Video
from tests.cameras import write_numbered
from tests.commands.calling import call, script

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and /proc")


@pytest.fixture
def clip(tmp_path):
    return write_numbered(tmp_path / "clip.mp4", range(12), "mp4v")


@contextmanager
def pipe_without_reader():
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        yield pipe


def in_shell(redirection, *command):
    """Unless it is redirected, stdout is a pipe whose reader has left."""
    with pipe_without_reader() as pipe:
        line = ["sh", "-c", f'exec "$@" {redirection}', "sh", *command]
        result = subprocess.run(line, stdout=pipe, stderr=subprocess.PIPE, text=True)
    assert "Traceback" not in result.stderr and "Exception" not in result.stderr
    return result.returncode, result.stderr


@pytest.mark.parametrize(
    ("redirection", "status", "message"),
    [
        ("", 0, "Saved"),
        ("--json 2>&1", 0, ""),
        ("<&- >&- 2>&-", 0, ""),
        (">/dev/full", 1, "stdout: the results cannot be printed (No space left on device), but the files were"),
    ],
)
def test_saving_is_finished_whatever_becomes_of_the_output(redirection, status, message, demo_bundle, clip, tmp_path):
    result = in_shell(redirection, script("edge-run"), demo_bundle("ncnn"), clip, "--save", tmp_path / "out")
    assert result[0] == status and message in result[1]
    with Video(tmp_path / "out/clip.mp4") as saved:
        assert len(list(saved)) == 12


def test_converting_is_finished_when_the_reader_leaves(tmp_path):
    command = [script("edge-convert"), WEIGHTS, "--target", "onnx", "--imgsz", "64x64", "-o", tmp_path / "out"]
    assert in_shell("2>&1", *command)[0] == 0
    assert open_bundle(tmp_path / "out").manifest.verification


@pytest.mark.parametrize(
    ("redirection", "status", "message"), [("", 141, ""), (">&-", 1, "it is closed"), (">/dev/full", 1, "No space")]
)
def test_results_that_were_not_printed_are_no_success(redirection, status, message, demo_bundle, clip):
    for command in ([script("edge-run"), demo_bundle("ncnn"), clip], [script("edge-inspect"), demo_bundle("ncnn")]):
        result = in_shell(redirection, *command)
        assert result[0] == status and message in result[1]


def test_with_stderr_closed_messages_stay_out_of_the_results(demo_bundle, capsys, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", None)
        assert call(run, capsys, demo_bundle("ncnn"), "missing.jpg", "--json") == (1, "", "")


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (lambda: np.empty(1 << 60, np.uint8), "not enough memory"),
        (lambda: cv2.resize(np.zeros((1, 1, 4)), (1 << 25, 1 << 25)), "not enough memory"),
        (lambda: pytest.importorskip("torch").empty(1 << 58), "not enough memory"),
        (lambda: os.write(os.pipe()[0], b""), "Bad file descriptor"),
    ],
)
def test_any_command_explains_what_the_system_refused(failure, message, capsys):
    assert run_command(argparse.ArgumentParser(), lambda _: failure(), []) == 1
    assert message in capsys.readouterr().err


def test_a_broken_pipe_to_a_helper_process_is_no_success():
    with pipe_without_reader() as pipe:
        assert run_command(argparse.ArgumentParser(), lambda _: os.write(pipe.fileno(), b"x"), []) == 1


def test_a_picture_that_does_not_fit_in_memory_is_named(tmp_path):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = b"IHDR" + struct.pack(">IIBBBBB", 30_000, 30_000, 8, 2, 0, 0, 0)
    chunks = map(chunk, (header, b"IDAT" + zlib.compress(bytes(1000)), b"IEND"))
    (tmp_path / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))
    import resource

    limits, pages = resource.getrlimit(resource.RLIMIT_AS), int(Path("/proc/self/statm").read_text().split()[0])
    resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + (1 << 30), limits[1]))
    try:
        with pytest.raises(EdgeError, match=r"huge\.png: there is not enough memory"):
            as_bgr(tmp_path / "huge.png")
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


@pytest.mark.parametrize("name", ["clip.mp4", "clip", "clip.jpg"])
def test_a_video_is_called_one_where_a_picture_is_needed_and_run_where_it_is_not(name, demo_bundle, clip, capsys):
    bundle, clip = demo_bundle("ncnn"), clip.rename(clip.with_name(name))
    for command, *options in [(inspect, "--slices", clip, clip.with_name("a.png")), (bench, "--images", clip)]:
        status, _, err = call(command, capsys, bundle, *options)
        assert status == 1 and "this is a video" in err
    status, out, _ = call(run, capsys, bundle, clip)
    assert (status, len(out.splitlines())) == (0, 12)


def test_a_zip_or_a_manifest_is_told_from_a_bundle(demo_bundle, tmp_path, capsys):
    bundle = demo_bundle("ncnn")
    archive = shutil.make_archive(tmp_path / "bundle", "zip", bundle)
    for given, advice in [(archive, "Unzip it"), (bundle / "manifest.json", f"Give {bundle}.")]:
        status, _, err = call(inspect, capsys, given)
        assert status == 1 and advice in err


def test_the_summary_gives_the_size_of_the_folder(demo_bundle, capsys):
    bundle = demo_bundle("ncnn")
    size = sum(file.stat().st_size for file in bundle.rglob("*"))
    assert f"(ncnn, fp16, {size / 1e6:.1f} MB" in call(inspect, capsys, bundle)[1]
