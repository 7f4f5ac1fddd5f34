"""edge-convert"""

import argparse
import os
from collections.abc import Sequence

from edge_sdk.commands.common import run_command
from edge_sdk.converters.targets import TARGETS


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="edge-convert", description="Turn a vision model into a verified bundle.")
    add = parser.add_argument
    add("model", help="a YOLOv5, YOLOX, Ultralytics, torchvision or timm checkpoint, or an ONNX file")
    add("--target", required=True, choices=TARGETS)
    add("--calib", metavar="DIR|data.yaml", help="typical images, which give int8; with labels the loss is measured")
    add("--precision", choices=("fp32", "fp16", "int8"), help="default: int8 with --calib, else fp16")
    add(
        "--max-drop",
        type=float,
        default=1.0,
        metavar="POINTS",
        help="accuracy that int8 may lose (default: 1.0)",
    )
    add("--imgsz", metavar="640|HxW", help="the long side, or a fixed height and width (default: as trained)")
    add("--task", choices=("classify", "raw"), help="read the output as classes, or as tensors (default: by family)")
    add("--nms-free", action="store_true", help="use the one-to-one head of YOLO26 or YOLOv10")
    add("--focus", choices=("fold", "slice"), help="fold Focus into its convolution, or keep it (default: the faster)")
    add("--code", metavar="FILE|DIR", help="Python code that defines the checkpoint's custom classes")
    add("--names", metavar="FILE", help="class names: a data.yaml, JSON, or one name a line")
    add("--pixels", metavar="FORMAT", help="rgb01, bgr255, imagenet, MEAN/STD... (default: as its weights show)")
    add("--activation", metavar="NAME", help="for YOLOX's weights: silu, relu, lrelu... (default: as they show)")
    add("-o", "--output", metavar="DIR", help="the bundle's folder (default: MODEL-TARGET)")
    return run_command(parser, _convert, argv)


def _convert(arguments: argparse.Namespace) -> None:
    from edge_sdk.bundle.reading import open_bundle
    from edge_sdk.bundle.summary import summarise
    from edge_sdk.converters.api import convert

    # On import, Ultralytics would look up two hosts to see if it is online. A user's own program keeps its settings.
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false")
    print(summarise(open_bundle(convert(**vars(arguments)))))
    if arguments.calib is None and arguments.precision is None:
        print("Add --calib with a folder of typical images to get int8.")
