"""Fit a task's factors for scores and for its own shapes to real losses, on int8 models of usual and far worse quality.

    python -m benchmarks.loss_estimate MODEL... --data data.yaml

By default it uses the labels of the `train` split, so that `benchmarks.accuracy` can check the result on `val`.
"""

import argparse
from pathlib import Path

import numpy as np

from edge_sdk.converters.loaders import load_source
from edge_sdk.converters.pipeline import prepare
from edge_sdk.converters.plan import Plan
from edge_sdk.converters.quantization.images import read_pixels
from edge_sdk.converters.quantization.loss import LossEstimate, MeasuredLoss
from edge_sdk.converters.quantization.quantizer import Quantizer
from edge_sdk.converters.quantization.statistics import collect
from edge_sdk.datasets import Dataset, DataYaml

_SKIPPED_LAYERS = 10  # the first layers can ruin a model alone, and the budget would keep them in float


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path, help="all of one task")
    parser.add_argument("--data", required=True, type=Path)
    parser.add_argument("--split", default="train", help="the one whose labels are used")
    parser.add_argument("--target", default="onnx")
    arguments = parser.parse_args()
    config = DataYaml(arguments.data)
    files = config.images("train")
    dataset = Dataset(arguments.data, config.names, [config.sample(file) for file in config.images(arguments.split)])

    rows = []
    print("model, bits wasted, each error, estimated loss, measured loss")
    for model in arguments.models:
        bench, _ = prepare(load_source(model), model.name, arguments.target)
        task = bench.task
        statistics = collect(bench.graph, read_pixels(files[:32], bench.input, "Calibrating"))
        reference = bench.engine(Plan(), threads=1).run
        estimate = LossEstimate(list(read_pixels(files[-32:], bench.input, "Reading")), reference, task)
        class_map = task.match_labels(dataset, bench.names, bench.graph.output_shapes)
        measured = MeasuredLoss(dataset, class_map, bench, reference)
        for bits in (0, 0.5, 1, 1.5, 2):
            wasteful = {name: tensor.widened(bits) for name, tensor in statistics.items()}
            quantizer = Quantizer(bench.graph, wasteful, bench.target.scheme, Plan(), task.head)
            run = bench.engine(quantizer.plan(quantizer.eligible[_SKIPPED_LAYERS:]), threads=1).run
            errors, drop = estimate.errors(run, range(32)), measured.drop(run)
            rows.append((errors[0], errors[-1] * estimate.tightness, drop))
            figures = (*(f"{error:.3g}" for error in errors), f"{task.points(errors, estimate.tightness):.2f}")
            print(model.name, bits, *figures, f"{drop:.2f}", sep=", ", flush=True)

    table = np.array(rows)
    fitted = np.linalg.lstsq(table[:, :2], table[:, 2], rcond=None)[0]
    for label, factors in (("in use", np.take(task.points_per_error, [0, -1])), ("fitted", fitted)):
        residual = np.sqrt(np.mean((table[:, :2] @ factors - table[:, 2]) ** 2))
        print(f"{label}: {factors[0]:.2f} and {factors[1]:.0f} points per unit; RMS residual {residual:.2f} points")


if __name__ == "__main__":
    main()
