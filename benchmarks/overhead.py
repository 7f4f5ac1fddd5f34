"""The time that a frame spends outside the engine: preprocessing, decoding and NMS, in median milliseconds.

python -m benchmarks.overhead BUNDLE... --image PHOTO
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np

import edge_sdk
from edge_sdk.media.images import read_image

_RUNS = 15


def outside_engine_ms(detector: edge_sdk.Detector, frame: np.ndarray, conf: float) -> float:
    times = []
    for _ in range(_RUNS):
        start = time.perf_counter()
        array, geometry = detector.preprocess(frame)
        prepared = time.perf_counter()
        outputs = detector.infer(array, conf)  # run each time, so that the caches are as cold as in real use
        inferred = time.perf_counter()
        detector.postprocess(outputs, geometry, conf)
        times.append(prepared - start + time.perf_counter() - inferred - outputs.filling_s)
    return 1000 * float(np.median(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bundles", nargs="+", type=Path)
    parser.add_argument("--image", required=True, type=Path)
    arguments = parser.parse_args()
    photo = read_image(arguments.image)
    cases = {
        "640x480": (cv2.resize(photo, (640, 480)), 0.25),
        "1080p": (cv2.resize(photo, (1920, 1080)), 0.25),
        "4K": (cv2.resize(photo, (3840, 2160)), 0.25),
        "Crowded, at 0.001": (np.tile(cv2.resize(photo, (214, 160), interpolation=cv2.INTER_AREA), (3, 3, 1)), 0.001),
    }
    print(f"| Bundle | {' | '.join(cases)} |\n|{'---|' * (1 + len(cases))}")
    for bundle in arguments.bundles:
        detector = edge_sdk.load(bundle, threads=1)
        print(f"| {bundle.name} |", *(f"{outside_engine_ms(detector, *case):.2f} |" for case in cases.values()))


if __name__ == "__main__":
    main()
