"""Convert the demo's detector to ncnn int8, run it on new scenes and save what it finds."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import edge_sdk
from edge_sdk.commands.common import run_command
from edge_sdk.demo import WEIGHTS

_CALIBRATION_SCENES = 64
_ROWS, _COLUMNS = 2, 2
_FRAME_SIZE = (384, 512)


def demo(arguments: argparse.Namespace) -> None:
    import numpy as np

    from edge_sdk.core.results import agreement
    from edge_sdk.demo.scenes import make_scene, write_dataset
    from edge_sdk.media.images import write_image

    folder = arguments.output
    write_dataset(folder / "scenes", train=_CALIBRATION_SCENES, val=32)
    bundle = edge_sdk.convert(WEIGHTS, target="ncnn", calib=folder / "scenes/images/train", output=folder / "bundle")
    detector = edge_sdk.load(bundle)

    pictures, hits = [], []
    for seed in range(1000, 1000 + _ROWS * _COLUMNS):  # none of them was used to train or calibrate
        scene = make_scene(seed, _FRAME_SIZE)
        found = detector(scene.image)
        hits += agreement(scene.truth, found, 0.5).tolist()
        pictures.append(detector.task.draw(scene.image, found, detector.names))
    picture = folder / "detections.jpg"
    write_image(picture, np.vstack([np.hstack(pictures[row::_ROWS]) for row in range(_ROWS)]))
    print(f"Found {sum(hits)} of the {len(hits)} shapes in {len(pictures)} new scenes.")
    print(f"Bundle:  {bundle}\nPicture: {picture}")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m edge_sdk.demo", description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/demo"), help="folder (default: runs/demo)")
    return run_command(parser, demo, argv)


if __name__ == "__main__":
    sys.exit(main())
