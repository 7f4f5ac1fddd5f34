"""Runs a bundle as a user would, in a process of its own: the arguments are the bundle and two .npz files."""

import sys

import numpy as np

import edge_sdk


def main(bundle: str, inputs: str, outputs: str) -> None:
    detector = edge_sdk.load(bundle)
    results = {}
    for index, pixels in np.load(inputs).items():
        tensors = detector.engine.run(pixels)
        for position, output in enumerate(detector.bundle.manifest.network.outputs):
            results[f"{index}_{position}"] = tensors[output.name]
        detector(pixels)
    np.savez(outputs, **results)  # type: ignore[arg-type]


if __name__ == "__main__":
    main(*sys.argv[1:])
