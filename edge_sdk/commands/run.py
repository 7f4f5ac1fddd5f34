"""edge-run"""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edge_sdk.commands.common import add_engine_options, add_json_option, run_command
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.progress import say

if TYPE_CHECKING:
    from edge_sdk.media.sources import SourceFrame


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="edge-run", description="Detect in images, folders, videos and cameras.")
    add = parser.add_argument
    add("bundle")
    add(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="a file, a folder, a camera's number, a URL or a GStreamer pipeline",
    )
    add("--conf", type=float, default=0.25, help="lowest confidence to report (default: 0.25)")
    add("--iou", type=float, default=0.7, help="overlap above which NMS drops the weaker box (default: 0.7)")
    add("--max-det", type=int, default=300, help="most detections for one frame (default: 300)")
    add("--save", type=Path, metavar="DIR", help="write annotated pictures and videos here; nothing is overwritten")
    add_engine_options(parser)
    add_json_option(parser)
    return run_command(parser, _run, argv)


def _run(arguments: argparse.Namespace) -> int:
    from edge_sdk.inference.loading import load
    from edge_sdk.media.saving import Saver
    from edge_sdk.media.sources import FrameReader
    from edge_sdk.tasks.drawing import annotate

    detector = load(arguments.bundle, arguments.threads, arguments.device, arguments.stem)
    if arguments.save and detector.bundle.manifest.head is None:
        raise EdgeError("--save", "this network returns raw tensors, not boxes", "Use --json.")
    reader = FrameReader(arguments.sources, skip=arguments.save)
    results = detector.stream(reader.images(), arguments.conf, arguments.iou, arguments.max_det, reader.live)
    saver = Saver(arguments.save)

    def processed() -> Generator[tuple["SourceFrame", Any], None, None]:
        with closing(results), saver:
            for found in results:
                frame = reader.pending.popleft()
                if arguments.save:
                    saver.write(frame, annotate(frame.image, found, detector.names))
                yield frame, found

    with closing(processed()) as stream:
        (_print_json if arguments.json else _print_text)(stream, detector.names)
    if saver.saved_any:
        say(f"Saved to {arguments.save}")
    return 1 if reader.failures or saver.unsaved else 0


def _print_text(results: Iterable[tuple["SourceFrame", Any]], names: Mapping[int, str]) -> None:
    for frame, found in results:
        if isinstance(found, list):
            text = ", ".join(f"tensor {'x'.join(map(str, tensor.shape))}" for tensor in found)
        else:
            text = ", ".join(f"{count} {names[number]}" for number, count in Counter(found.class_id.tolist()).items())
        print(
            f"{frame.source.name}{'' if frame.number is None else f' frame {frame.number}'}: {text or 'nothing'}",
            flush=True,
        )


def _print_json(results: Iterable[tuple["SourceFrame", Any]], names: Mapping[int, str]) -> None:
    """One array, written a frame at a time and closed however the run ends."""
    separator = ""
    try:
        sys.stdout.write("[")
        for frame, found in results:
            height, width = frame.image.shape[:2]
            record = {"source": frame.source.name, "frame": frame.number, "width": width, "height": height}
            line, separator = f"{separator}{json.dumps(record | _as_fields(found, names))}\n", ","
            print(line, end="", flush=True)
    finally:
        sys.stdout.write("]\n")


def _as_fields(found: Any, names: Mapping[int, str]) -> dict[str, Any]:
    if isinstance(found, list):
        return {"outputs": [tensor.tolist() for tensor in found]}
    rows = zip(
        found.xyxy.astype(float).round(2).tolist(), found.confidence.tolist(), found.class_id.tolist(), strict=True
    )
    boxes = [
        {"xyxy": xyxy, "confidence": round(score, 4), "class_id": number, "name": names[number]}
        for xyxy, score, number in rows
    ]
    return {"detections": boxes}
