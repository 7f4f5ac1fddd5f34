"""edge-run"""

import argparse
import json
import sys
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edge_sdk.commands.common import add_engine_options, add_json_option, run_command
from edge_sdk.core.progress import say

if TYPE_CHECKING:
    from edge_sdk.inference.detector import Detector
    from edge_sdk.media.sources import SourceFrame


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="edge-run", description="Run a bundle on images, folders, videos and cameras."
    )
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

    detector = load(arguments.bundle, arguments.threads, arguments.device, arguments.stem)
    reader = FrameReader(arguments.sources, skip=arguments.save)
    results = detector.stream(reader.images(), arguments.conf, arguments.iou, arguments.max_det, reader.live)
    saver = Saver(arguments.save)

    def processed() -> Generator[tuple["SourceFrame", Any], None, None]:
        with closing(results), closing(saver):
            for found in results:
                frame = reader.pending.popleft()
                if arguments.save:
                    saver.write(frame, detector.task.draw(frame.image, found, detector.names))
                yield frame, found

    with closing(processed()) as stream:
        (_print_json if arguments.json else _print_text)(stream, detector)
    if saver.saved_any:
        say(f"Saved to {arguments.save}")
    return 1 if reader.failures or saver.unsaved else 0


def _print_text(results: Iterable[tuple["SourceFrame", Any]], detector: "Detector") -> None:
    for frame, found in results:
        number = "" if frame.number is None else f" frame {frame.number}"
        print(f"{frame.source.name}{number}: {detector.task.to_text(found, detector.names)}", flush=True)


def _print_json(results: Iterable[tuple["SourceFrame", Any]], detector: "Detector") -> None:
    """One array, written a frame at a time and closed however the run ends."""
    separator = ""
    try:
        sys.stdout.write("[")
        for frame, found in results:
            height, width = frame.image.shape[:2]
            record = {"source": frame.source.name, "frame": frame.number, "width": width, "height": height}
            record |= detector.task.to_json(found, detector.names)
            line, separator = f"{separator}{json.dumps(record)}\n", ","
            print(line, end="", flush=True)
    finally:
        sys.stdout.write("]\n")
