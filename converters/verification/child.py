"""Runs a bundle as a user would, in a process of its own: the arguments are the bundle and two .npz files."""

import sys

import numpy as np

import edge_sdk
from edge_sdk.core.results import agreement
from edge_sdk.core.tensors import Tensors
from edge_sdk.inference.sparse import LOWEST_SPARSE_CONF
from edge_sdk.tasks.decoding import candidates


def main(bundle: str, inputs: str, outputs: str) -> None:
    detector = edge_sdk.load(bundle)
    results = {}
    for index, pixels in np.load(inputs).items():
        tensors = detector.engine.run(pixels)
        for position, output in enumerate(detector.bundle.manifest.network.outputs):
            results[f"{index}_{position}"] = tensors[output.name]
        if detector.bundle.manifest.staged:
            _check_stages(detector, pixels, tensors)
        detector(pixels)
    np.savez(outputs, **results)  # type: ignore[arg-type]


def _check_stages(detector: edge_sdk.Detector, pixels: np.ndarray, whole: Tensors) -> None:
    staged, head = detector.infer(pixels, LOWEST_SPARSE_CONF), detector.bundle.manifest.head
    assert head
    expected = candidates(whole, head, 2 * LOWEST_SPARSE_CONF)[:300]
    expected = expected[(expected.xyxy[:, 2:] > expected.xyxy[:, :2] + 1).all(axis=1)]
    # Where the arithmetic is FP16, a window rounds otherwise than the whole map.
    if len(expected) and agreement(expected, candidates(staged, head, LOWEST_SPARSE_CONF), 0.8).mean() < 0.9:
        sys.exit("its box branches give other boxes on their own")


if __name__ == "__main__":
    main(*sys.argv[1:])
