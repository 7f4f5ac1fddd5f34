"""Making each side's model files, once, and talking to its worker."""

import json
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edge_sdk.core.masks import pixel_windows
from edge_sdk.core.results import Detections
from edge_sdk.datasets import Dataset, Sample
from edge_sdk.media.images import read_image
from edge_sdk.tasks import Task
from edge_sdk.tasks.scoring.objects import EVALUATION_CONF

_WORKER = Path(__file__).with_name("worker.py")
PEER_FORMATS = {"ncnn": "ncnn", "onnx": "onnx", "tflite": "litert", "openvino": "openvino"}


class Worker:
    def __init__(self, process: subprocess.Popen[str], log: Path) -> None:
        self._process, self._log = process, log

    def ask(self, method: str, **arguments: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        print(json.dumps([method, arguments], default=str), file=self._process.stdin, flush=True)
        if not (answer := self._process.stdout.readline()):
            sys.exit(f"A worker failed in `{method}`. See {self._log}.")
        return json.loads(answer)


@contextmanager
def start_worker(python: str, log: Path) -> Iterator[Worker]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with log.open("a") as errors, subprocess.Popen([python, _WORKER], stderr=errors, text=True, **pipes) as process:
        yield Worker(process, log)


@dataclass(frozen=True)
class Side:
    kind: str  # "ours", "peer" or "unmodified"
    python: str
    path: Path
    label: str
    folder: Path  # for its log and its cached mAP

    @contextmanager
    def running(self, cores: list[int]) -> Iterator[Worker]:
        with start_worker(self.python, self.folder / "log.txt") as worker:
            worker.ask("load", side=self.kind, path=self.path, cores=cores)
            yield worker

    def map(self, task: Task, dataset: Dataset, cores: list[int]) -> float:
        cache = self.folder / "map.json"
        if not cache.exists():
            with self.running(cores) as worker:
                results = (self._result(worker, sample) for sample in dataset.samples)
                cache.write_text(json.dumps(task.score(dataset, results, np.arange(len(dataset.names))).map))
        return json.loads(cache.read_text())

    def _result(self, worker: Worker, sample: Sample) -> tuple[Sample, Detections, tuple[int, int]]:
        file, size = self.folder / "result.pickle", read_image(sample.image).shape[:2]
        worker.ask("detect", image=sample.image, conf=EVALUATION_CONF, file=file)
        columns = pickle.loads(file.read_bytes())
        parts = columns.pop("masks")
        masks = None if parts is None else _ReadMasks(parts, pixel_windows(columns["xyxy"], size), size)
        return sample, Detections(**columns, lazy_masks=masks), size  # type: ignore[arg-type]


@dataclass(frozen=True)
class _ReadMasks:
    """As `Masks`, for those that a worker has computed already."""

    parts: list[np.ndarray]
    windows: np.ndarray
    size: tuple[int, int]

    def __getitem__(self, selection: np.ndarray) -> "_ReadMasks":
        parts = [self.parts[index] for index in np.arange(len(self.parts))[selection]]
        return _ReadMasks(parts, self.windows[selection], self.size)

    def inside(self, index: int) -> np.ndarray:
        return self.parts[index]


def peer_export(python: str, checkpoint: Path, work: Path, engine: str, label: str, **options: Any) -> Side:
    size = "x".join(map(str, options.get("imgsz", [640])))
    folder = work / f"peer-{checkpoint.stem}-{engine}-{label}-{size}"
    record = folder / "export.txt"
    if not record.exists():
        print(f"Exporting {folder.name}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        with start_worker(python, folder / "log.txt") as worker:
            record.write_text(
                worker.ask("export", checkpoint=checkpoint, folder=folder, format=PEER_FORMATS[engine], **options)
            )
    return Side("peer", python, Path(record.read_text()), label, folder)
