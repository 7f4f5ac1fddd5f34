"""Runs a bundle as a user would, in a process of its own: the arguments are the bundle and two .npz files."""

import sys

import numpy as np

from edge_sdk.inference.loading import load


def main(bundle: str, inputs: str, outputs: str) -> None:
    detector = load(bundle)
    results = {}
    for index, pixels in np.load(inputs).items():
        for position, tensor in enumerate(detector.engine.run(pixels).values()):
            results[f"{index}_{position}"] = tensor
        detector(pixels)
    np.savez(outputs, **results)  # type: ignore[arg-type]


if __name__ == "__main__":
    main(*sys.argv[1:])
