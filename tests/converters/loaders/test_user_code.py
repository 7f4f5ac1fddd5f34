"""`--code` against `torch.load` in the process that ran the script: right or refused, and nothing is written."""

import re
import socket
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import edge_sdk
from edge_sdk import EdgeError
from edge_sdk.bundle.reading import open_bundle
from edge_sdk.bundle.summary import summarise
from edge_sdk.converters.loaders import load_source
from edge_sdk.converters.loaders.checkpoint.user_code import harmless
from edge_sdk.converters.pixel_formats import PIXEL_FORMATS
from tests.graphs import random_pixels

SCRIPTS = Path(__file__).with_name("scripts")
PIXELS = random_pixels((32, 32))
BATCH = PIXEL_FORMATS["rgb01"].apply(PIXELS)
IMPORTS = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n"
SCALED = """
class Scaled(nn.Module):
    def __init__(self, gain):
        super().__init__()
        self.conv, self.gain = nn.Conv2d(3, 3, 1), gain
    def forward(self, x):
        return self.conv(x) * self.gain()
"""


def read_cases(name, preamble=IMPORTS):
    """Each case's files, and the words after its name."""
    cases = {}
    for text in (SCRIPTS / name).read_text().split("\n=== ")[1:]:
        title, _, body = text.partition("\n")
        script, *others = re.split(r"^--- (.*)\n", body, flags=re.MULTILINE)
        files = {"train.py": preamble + script, **dict(zip(others[::2], others[1::2], strict=True))}
        cases[title.partition(": ")[0]] = files, title.partition(": ")[2]
    return cases


RIGHT = read_cases("everyday.txt") | read_cases("saved_values.txt")
REFUSED = read_cases("ambiguous.txt", IMPORTS + SCALED)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    home = tmp_path_factory.mktemp("scripts").resolve()
    for name, (files, _) in (RIGHT | REFUSED).items():
        for path, text in files.items():
            (home / name / path).parent.mkdir(parents=True, exist_ok=True)
            (home / name / path).write_text(text)
    np.save(home / "batch.npy", BATCH)
    folders = [home / name for name in RIGHT | REFUSED]
    subprocess.run([sys.executable, SCRIPTS / "run_all.py", home / "batch.npy", *folders], check=True)
    return home


def process_state():
    private = [name for name in sys.modules if name.startswith(harmless.PRIVATE_PREFIX) or name in ("config", "net")]
    return list(sys.path), private, nn.ReLU.forward, nn.Tanh.forward, torch.backends.cudnn.deterministic


@pytest.fixture
def folder(name, trained, monkeypatch, capsys):
    """A case's folder, as the working one. It and this process must end as they began."""

    def contents():
        return {path: path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns) for path in home.rglob("*")}

    home = trained / name
    monkeypatch.chdir(home)
    before = contents(), process_state()
    yield home
    assert (contents(), process_state()) == before
    assert not capsys.readouterr().out


def code_of(folder):
    return folder if len(list(folder.rglob("*.py"))) > 1 else folder / "train.py"


@pytest.mark.parametrize("name", RIGHT)
def test_a_script_gives_what_torch_load_does(folder):
    found = load_source(folder / "best.pt", code_of(folder)).run(BATCH)["output0"]
    assert np.allclose(found, np.load(folder.with_suffix(".npy")), atol=1e-5)


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_known_is_refused_at_its_line(name, folder):
    files, words = REFUSED[name]
    marked = [number for number, line in enumerate(files["train.py"].splitlines(), 1) if line.endswith("# here")]
    with pytest.raises(EdgeError, match=words or rf"^\S*train\.py:{marked[0]}: "):
        load_source(folder / "best.pt", code_of(folder)).export(32, 32)


@pytest.mark.parametrize("name", ["functions_and_enums", "patched_library_layer", "yaml_and_logger"])
def test_the_bundle_gives_it_too_and_says_what_was_assumed(folder, tmp_path):
    options = {"code": code_of(folder), "imgsz": "32x32", "precision": "fp32"}
    bundle = edge_sdk.convert(folder / "best.pt", output=tmp_path, **options)
    assert np.allclose(edge_sdk.load(bundle)(PIXELS)[0], np.load(folder.with_suffix(".npy")), atol=1e-4)
    assert "Assumed   Pixels are rgb01" in summarise(open_bundle(bundle))


@pytest.mark.parametrize("name", ["patched_library_layer"])
def test_other_threads_never_see_a_scripts_patches(folder):
    source, seen = load_source(folder / "best.pt", code_of(folder)), []

    go, done = threading.Event(), threading.Event()

    def other_thread():
        go.wait(10)
        seen.append(nn.ReLU().forward(torch.zeros(1)).item())
        done.set()

    thread = threading.Thread(target=other_thread)
    thread.start()
    with nn.modules.module.register_module_forward_hook(lambda *_: (go.set(), done.wait(10))[0]):
        source.run(BATCH)
    thread.join()
    assert seen == [0]


@pytest.mark.parametrize(
    "work",
    [
        "open('new.txt', 'w')",
        "os.remove('best.pt')",
        "torch.save(1, 'best.pt')",
        "subprocess.run([sys.executable, '-c', 'open(\"new.txt\", \"w\")'])",
        "socket.create_connection(('127.0.0.1', PORT))",
    ],
)
def test_the_guard_stops_work_that_was_taken_for_harmless(work, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(harmless, "is_harmless", lambda function: True)
    torch.save(nn.Conv2d(3, 3, 1), "best.pt")
    with socket.create_server(("127.0.0.1", 0)) as server:
        Path("train.py").write_text(
            f"import os, socket, subprocess, sys, torch\nPORT = {server.getsockname()[1]}\n{work}"
        )
        before = {file: file.read_bytes() for file in tmp_path.iterdir()}
        load_source("best.pt", Path("train.py"))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
