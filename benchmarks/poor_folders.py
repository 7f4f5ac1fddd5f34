"""The int8 loss that the converter prints beside the true one, with the calibration folders that people really give.

    python -m benchmarks.poor_folders MODEL... --data data.yaml --calib GOOD_FOLDER [--also FOLDER...]

The poor folders are made from the good one. `--also` adds others as they are, such as pictures of another domain.
"""

import argparse
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

import edge_sdk
from benchmarks.accuracy import printed_loss
from edge_sdk.datasets import load_dataset
from edge_sdk.inference.evaluation import evaluate
from edge_sdk.media.images import find_images, read_image, write_image

_PICTURES = 80


def _noise(shape: tuple[int, ...], seed: int, levels: int) -> np.ndarray:
    return np.random.default_rng(seed).integers(0, levels, shape, np.uint8)


# Each makes the picture of a given number from the good ones.
FAULTS: dict[str, Callable[[Sequence[np.ndarray], int], np.ndarray]] = {
    "one scene": lambda good, number: cv2.add(np.roll(good[1], number // 16, 1), _noise(good[1].shape, number, 4)),
    "dim": lambda good, number: good[number] // 2,
    "dark": lambda good, number: (good[number] * 0.15).astype(np.uint8),
    "gray": lambda good, number: cv2.cvtColor(good[number], cv2.COLOR_BGR2GRAY),
    "no objects": lambda good, number: cv2.GaussianBlur(good[number], (0, 0), 40),
    "lens cap": lambda good, number: _noise(good[number].shape, number, 6),
}


def write_poor_folder(fault: str, good_folder: Path, folder: Path) -> Path:
    good = [read_image(file) for file in find_images(good_folder)[:_PICTURES]]
    folder.mkdir(parents=True)
    for number in range(len(good)):
        write_image(folder / f"{number:03}.jpg", FAULTS[fault](good, number))
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--data", required=True, type=Path)
    parser.add_argument("--calib", required=True, type=Path)
    parser.add_argument("--also", nargs="+", default=[], type=Path)
    parser.add_argument("--targets", nargs="+", default=["ncnn", "onnx", "tflite"])
    parser.add_argument("--imgsz")
    arguments = parser.parse_args()
    dataset = load_dataset(arguments.data)

    print("| Model | Target | Folder | Printed | True loss | In int8 |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        bundle = Path(scratch, "bundle")
        folders = {fault: write_poor_folder(fault, arguments.calib, Path(scratch, fault)) for fault in FAULTS}
        folders = {"good": arguments.calib, **folders, **{folder.name: folder for folder in arguments.also}}
        for model in arguments.models:
            edge_sdk.convert(model, "onnx", output=bundle, precision="fp32", imgsz=arguments.imgsz)
            exact = evaluate(edge_sdk.load(bundle), dataset).map
            for target in arguments.targets:
                for name, folder in folders.items():
                    try:
                        int8 = edge_sdk.load(edge_sdk.convert(model, target, folder, bundle, imgsz=arguments.imgsz))
                        manifest, loss = int8.bundle.manifest, exact - evaluate(int8, dataset).map
                        cells = (printed_loss(manifest), f"{loss:.2f}", f"{manifest.int8_share:.0%}")
                    except edge_sdk.EdgeError as error:
                        cells = (f"Refused: {error.cause}", "", "")
                    print("", model.name, target, name, *cells, "", sep=" | ", flush=True)


if __name__ == "__main__":
    main()
