"""Time every stem on every engine: `python -m benchmarks.stems`."""

import argparse
import sys
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import nn

import edge_sdk.nn as blocks
from benchmarks.block_timing import add_timing_options, bundle_for, settled, time_networks
from edge_sdk.commands.common import print_table, run_command

STEMS: dict[str, Callable[[int, int], nn.Module]] = {
    "StrideStem": blocks.StrideStem,
    "SeparableStem": blocks.SeparableStem,
    "Focus 2x": partial(blocks.Focus, expansion=2),
    "Focus": blocks.Focus,
    "Focus 8x": partial(blocks.Focus, expansion=8),
    "GroupNormFocus": blocks.GroupNormFocus,
    "ShuffleFocus": blocks.ShuffleFocus,
    "AttentionFocus": blocks.AttentionFocus,
    "CrossStageFocus": blocks.CrossStageFocus,
    "DynamicFocus": blocks.DynamicFocus,
}


def measure(arguments: argparse.Namespace) -> None:
    torch.manual_seed(0)
    width = arguments.channels
    stems = {name: settled(stem(3, width)) for name, stem in STEMS.items()}
    # In a detector the stem's output stays in the engine. This reader spares the copy, which would outweigh the stem.
    reader = nn.Conv2d(width, width, 1, stride=16)
    rows = {name: [name, sum(parameter.numel() for parameter in stem.parameters())] for name, stem in stems.items()}
    for target in arguments.targets:
        bundles = {
            name: bundle_for(nn.Sequential(stem, reader), f"{name} {width}", target, "fp16", arguments)
            for name, stem in stems.items()
        }
        for name, times in time_networks(bundles, arguments.rounds).items():
            rows[name].append(f"{np.median(times):.2f}")
    title = f"Median ms, one thread, {arguments.imgsz} px to {width} channels"
    print_table(["stem", "parameters", *arguments.targets], rows.values(), title)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.stems", description=__doc__)
    parser.add_argument("--channels", type=int, default=16, help="of the output (default: 16, as in nano models)")
    add_timing_options(parser, "runs/stems", rounds=100)
    return run_command(parser, measure, argv)


if __name__ == "__main__":
    sys.exit(main())
