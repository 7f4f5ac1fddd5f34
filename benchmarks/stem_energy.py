"""Compare a Focus stem with a stride-2 convolution, for latency and energy, in otherwise equal YOLOX networks.

A saving of 8% in power has been claimed for Focus on a Xavier NX. Options not listed here go to edge-bench.
"""

import argparse
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import edge_sdk
from edge_sdk.benchmarking.comparison import ratio
from edge_sdk.benchmarking.results import Ratio, Result
from edge_sdk.benchmarking.storage import JSON_NAME, read_results
from edge_sdk.bundle.manifest_file import MANIFEST_NAME
from edge_sdk.commands import bench
from edge_sdk.commands.common import run_command
from edge_sdk.core.errors import require
from edge_sdk.jetson import Board

CLAIMED_POWER_RATIO = 0.92
# The block in `edge_sdk.nn`, and how the converter treats Focus. The first is the baseline.
STEMS = {"stride": ("StrideStem", None), "focus-sliced": ("Focus", "slice"), "focus-folded": ("Focus", "fold")}


def build(name: str, arguments: argparse.Namespace) -> Path:
    """Convert once; a device without PyTorch can then use a copy of the folder."""
    bundle = arguments.output / f"{arguments.target}-w{arguments.width}-{arguments.imgsz}" / name
    if (bundle / MANIFEST_NAME).is_file():
        return bundle
    torch = require("torch", "convert")
    from edge_sdk.converters.loaders.checkpoint.yolox_network import YoloX

    block, focus = STEMS[name]
    torch.manual_seed(0)
    network = YoloX(80, arguments.width, depth=1)
    network.backbone.backbone.stem = getattr(edge_sdk.nn, block)(3, arguments.width)
    # Untrained weights cost the same time, but zeros would cost less power: keep the activations alive.
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            torch.nn.init.constant_(module.weight, 0.3)
            torch.nn.init.constant_(module.bias, 1.0)
    for objectness in network.head.obj_preds:
        torch.nn.init.constant_(objectness.bias, -10)  # no detections, so no NMS to blur the comparison
    with torch.no_grad():
        network.train()(255 * torch.nn.functional.interpolate(torch.rand(4, 3, 16, 16), 256, mode="bilinear"))
    return edge_sdk.convert(network.eval(), arguments.target, output=bundle, imgsz=arguments.imgsz, focus=focus)


def verdict(result: Result, baseline: Result) -> str:
    def watts(of: Result) -> list[float]:
        return [block.mj_per_frame * block.frames / block.seconds / 1000 for block in of.blocks if block.mj_per_frame]

    def change(measured: Ratio) -> str:
        interval = f" ({measured.low - 1:+.1%} to {measured.high - 1:+.1%})" if measured.low and measured.high else ""
        return f"{measured.value - 1:+.1%}{interval}"

    assert result.versus
    line = f"{Path(result.bundle).name} against stride: time {change(result.versus.latency)}"
    if not result.versus.energy or not len(watts(result)) == len(watts(baseline)) == len(result.blocks):
        return f"{line}. Power was not measured in every block, so the claim is unchecked."
    power = ratio(watts(result), watts(baseline))
    line += f", energy per frame {change(result.versus.energy)}, power {change(power)}."
    if power.low is not None and power.low > CLAIMED_POWER_RATIO:
        return f"{line} An 8% saving in power is ruled out here."
    if power.high is not None and power.high < 1:
        return f"{line} That fits an 8% saving in power, or more."
    return f"{line} That is too uncertain to judge an 8% saving: run for longer."


def main(argv: Sequence[str] | None = None) -> int:
    on_jetson = Board.detect().is_jetson
    parser = argparse.ArgumentParser(prog="stem_energy.py", description=__doc__, allow_abbrev=False)
    parser.add_argument("--target", default="tensorrt" if on_jetson else "ncnn", help="default: %(default)s")
    parser.add_argument("--width", type=int, default=32, help="the stem's channels (default: 32, as in YOLOX-S)")
    parser.add_argument("--imgsz", type=int, default=640)
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/stem-energy"), help="default: %(default)s")
    arguments, bench_options = parser.parse_known_args(argv)

    def compare(_: argparse.Namespace) -> int:
        bundles = [str(build(name, arguments)) for name in STEMS]
        saved = arguments.output / time.strftime("%Y%m%d-%H%M%S")
        device = "tensorrt" if arguments.target == "tensorrt" else "cpu"
        defaults = ["--device", device, "--duration", "60", "--blocks", "6"]
        if status := bench.main([*bundles, *defaults, *bench_options, "--save", str(saved)]):
            return status
        baseline, *others = read_results(saved / JSON_NAME)[: len(STEMS)]
        print("", *(verdict(result, baseline) for result in others), sep="\n")
        return 0

    return run_command(parser, compare, [])


if __name__ == "__main__":
    sys.exit(main())
