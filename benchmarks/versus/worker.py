"""One side of the comparison, in a process of its own. It answers one line of JSON for each that it reads.

The peer's interpreter runs this file too, so it imports each side's packages only when asked.
"""

import json
import os
import pickle
import shutil
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

_CONF = 0.25
Columns = dict[str, Any]  # the fields of `Detections` as arrays, and `masks`: the part of each inside its box


class Ours:
    def __init__(self, path: str, threads: int) -> None:
        import edge_sdk

        self._detector = edge_sdk.load(path, threads)

    def detect(self, frame: Any, conf: float) -> Any:
        return self._detector(frame, conf)

    def finish(self, frame: Any) -> Any:
        """All that a caller may read, so masks too, each as large as the frame."""
        return self.detect(frame, _CONF).mask

    def columns(self, frame: Any, conf: float) -> Columns:
        found = self.detect(frame, conf)
        masks = [found.box_mask(index) for index in range(len(found))] if found.lazy_masks else None
        columns = {name: getattr(found, name) for name in ("xyxy", "confidence", "class_id", "keypoints")}
        return columns | {"masks": masks}

    def stream(self, video: str) -> Iterable[Any]:
        from edge_sdk.video import Video

        with Video(Path(video)) as frames:
            yield from self._detector.stream(frames)


class Unmodified(Ours):
    """A network that the peer cannot load, as its authors export it: square, float32, in ONNX Runtime. We decode."""

    def __init__(self, path: str, threads: int) -> None:
        from msgspec.structs import replace

        from edge_sdk.converters.graph.reference import Reference
        from edge_sdk.converters.loaders import load_source

        self._source = load_source(path)
        self._input = replace(self._source.input, fixed=True)
        self._run = Reference(self._source.export(self._input.height, self._input.width))

    def detect(self, frame: Any, conf: float) -> Any:
        import cv2

        from edge_sdk.core.letterbox import letterbox
        from edge_sdk.core.tensors import Outputs
        from edge_sdk.tasks import Limits

        pixels, geometry = letterbox(frame, self._input)
        wanted = self._source.pixel_format
        batch = cv2.dnn.blobFromImage(pixels, 1 / wanted.deviation[0], swapRB=wanted.rgb)
        task = self._source.task
        return task.to_frame(task.decode(Outputs(self._run(batch)), Limits(conf)), geometry)


class Peer:
    def __init__(self, path: str, threads: int) -> None:
        from ultralytics import YOLO

        _give_threads(Path(path), threads)
        self._model = YOLO(path)

    def finish(self, frame: Any) -> Any:
        """By default its masks stay at the input's size, which is less work than ours do."""
        return self._model.predict(frame, conf=_CONF, verbose=False)

    def columns(self, frame: Any, conf: float) -> Columns:
        found = self._model.predict(frame, conf=conf, retina_masks=True, verbose=False)[0]
        boxes, masks = found.boxes.data.numpy(), None
        if self._model.task == "segment":
            windows = enumerate(found.boxes.xyxy.ceil().int().tolist())
            masks = [found.masks.data[index, y1:y2, x1:x2].bool().numpy() for index, (x1, y1, x2, y2) in windows]
        columns = {"xyxy": boxes[:, :4], "confidence": boxes[:, 4], "class_id": boxes[:, 5].astype(int), "masks": masks}
        return columns | {"keypoints": None if found.keypoints is None else found.keypoints.data.numpy()}

    def stream(self, video: str) -> Iterable[Any]:
        return self._model.predict(video, stream=True, verbose=False)


def _give_threads(path: Path, threads: int) -> None:
    """Left alone, the peer's engines ignore the cores that this process has, and LiteRT leaves one idle."""
    if path.suffix == ".tflite":
        from ultralytics.nn.backends import litert

        litert.NUM_THREADS = threads
    elif path.suffix == ".onnx":
        import onnxruntime

        open_session = onnxruntime.InferenceSession

        def with_threads(model: Any, sess_options: Any = None, **keywords: Any) -> Any:
            options = sess_options or onnxruntime.SessionOptions()
            options.intra_op_num_threads = threads
            return open_session(model, options, **keywords)

        onnxruntime.InferenceSession = with_threads
    elif "ncnn" in path.name:
        import ncnn

        new_net = ncnn.Net

        def net_with_threads() -> Any:
            net = new_net()
            net.opt.num_threads = threads
            return net

        ncnn.Net = net_with_threads


def export(checkpoint: str, folder: str, **options: Any) -> str:
    from ultralytics import YOLO

    return str(YOLO(shutil.copyfile(checkpoint, Path(folder, Path(checkpoint).name))).export(**options))


class Session:
    def load(self, side: str, path: str, cores: list[int]) -> None:
        os.sched_setaffinity(0, cores)
        self._side = {"ours": Ours, "peer": Peer, "unmodified": Unmodified}[side](path, len(cores))

    def time(self, images: list[str]) -> float:
        frames = self._read(images)
        self._side.finish(frames[0])  # the other side has had the caches
        return _seconds(lambda: deque(map(self._side.finish, frames), maxlen=0))

    def detect(self, image: str, conf: float, file: str) -> None:
        Path(file).write_bytes(pickle.dumps(self._side.columns(self._read([image])[0], conf)))

    def stream(self, video: str) -> float:
        return _seconds(lambda: sum(1 for _ in self._side.stream(video)))

    export = staticmethod(export)

    @staticmethod
    def _read(images: list[str]) -> list[Any]:
        import cv2

        return [cv2.imread(image) for image in images]


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    session = Session()
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)  # engines and exporters print
        for line in sys.stdin:
            method, arguments = json.loads(line)
            print(json.dumps(getattr(session, method)(**arguments)), file=answers, flush=True)


if __name__ == "__main__":
    main()
