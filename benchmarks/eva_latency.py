"""What EVA costs a deployed YOLO26n on each engine, and its op counts: `python -m benchmarks.eva_latency`."""

import argparse
import sys
from collections import Counter
from collections.abc import Sequence
from itertools import product

import numpy as np
import torch
from torch import nn

from benchmarks.block_timing import add_timing_options, bundle_for, time_networks
from benchmarks.yolo26_variants import describe, isolate_ultralytics
from edge_sdk.commands.common import print_table, run_command
from edge_sdk.converters.graph import Graph
from edge_sdk.converters.loaders import load_source
from edge_sdk.converters.passes import optimise
from edge_sdk.nn import C3k2_EVA, EVABlock, EVABottleneck

_COMPARED = ("baseline", "stages-3-4", "everywhere")


def measure(arguments: argparse.Namespace) -> None:
    isolate_ultralytics(arguments.output / "settings")
    from ultralytics.nn.tasks import DetectionModel

    torch.manual_seed(0)
    networks = {name: _with_biases(DetectionModel(describe(name), verbose=False)) for name in _COMPARED}
    rows = []
    for target, precision in product(arguments.targets, arguments.precisions):
        bundles = {name: bundle_for(network, name, target, precision, arguments) for name, network in networks.items()}
        baseline, *others = time_networks(bundles, arguments.rounds).values()
        rows.append([target, precision, f"{np.median(baseline):.1f}", *(_spread(times / baseline) for times in others)])
    title = f"One thread, {arguments.imgsz} px. Ratios within a round: median (quartiles)"
    print_table(["target", "precision", "baseline ms", *_COMPARED[1:]], rows, title)
    blocks = [EVABlock(64), EVABottleneck(64, 64, e=1.0), C3k2_EVA(128, 128)]
    print_table(["block", "before", "after"], map(_op_counts, blocks), "Ops before and after the passes, in stage 3")


def _with_biases(network: nn.Module) -> nn.Module:
    """Without them, an untrained network's values fade towards denormals, on which a CPU is slow."""
    for norm in network.modules():
        if isinstance(norm, nn.BatchNorm2d):
            nn.init.normal_(norm.bias)
    return network.eval()


def _spread(ratios: np.ndarray) -> str:
    low, median, high = np.percentile(ratios, [25, 50, 75])
    return f"{median:.3f} ({low:.3f}-{high:.3f})"


def _op_counts(block: nn.Module) -> list[str]:
    channels = next(module for module in block.modules() if isinstance(module, nn.Conv2d)).in_channels
    source = load_source(nn.Sequential(nn.Conv2d(3, channels, 1), nn.ReLU(), block, nn.ReLU()))
    exported = source.export(32, 32)
    return [type(block).__name__, _ops_of(exported, "2"), _ops_of(optimise(exported, source.pixel_format), "2")]


def _ops_of(graph: Graph, module: str) -> str:
    ops = Counter(node.op for node in graph.nodes if node.module.split(".")[0] == module and node.op != "Constant")
    return f"{ops.total()}: " + ", ".join(f"{count} {op}" for op, count in ops.most_common())


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.eva_latency", description=__doc__)
    parser.add_argument("--precisions", nargs="+", choices=("fp32", "fp16", "int8"), default=("fp16", "int8"))
    add_timing_options(parser, "runs/eva-latency", rounds=50)
    return run_command(parser, measure, argv)


if __name__ == "__main__":
    sys.exit(main())
