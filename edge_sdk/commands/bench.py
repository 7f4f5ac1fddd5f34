"""edge-bench: latency, memory and energy of bundles, here or on a phone."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from edge_sdk.commands.common import add_engine_options, add_json_option, print_json, print_table, run_command
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.progress import say

if TYPE_CHECKING:
    from edge_sdk.benchmarking.plan import Plan
    from edge_sdk.benchmarking.results import Result

_QUICK_S, _SUSTAINED_S, _COMPARING_BLOCKS = 5, 600, 4
_RANGES = {"duration": (0.01, 86_400), "blocks": (1, 100), "fps": (0.1, 10_000), "cooldown": (0, 3600)}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="edge-bench", description="Measure the latency, memory and energy of bundles."
    )
    add = parser.add_argument
    add("bundles", nargs="+", type=Path, metavar="BUNDLE", help="a bundle, or saved results to show beside the others")
    add("--on", default="local", metavar="local|android[:SERIAL]", help="where to run (default: local)")
    add_engine_options(parser)
    add("--duration", type=float, metavar="S", help=f"seconds to time each bundle (default: {_QUICK_S})")
    add("--sustained", action="store_true", help=f"one unbroken block for each bundle, of {_SUSTAINED_S} s by default")
    add("--blocks", type=int, help=f"turns that share that time (default: {_COMPARING_BLOCKS}, or 1 for one bundle)")
    add("--fps", type=float, help="run at this frame rate, as with a camera (default: flat out)")
    add("--cooldown", type=float, metavar="S", help="longest wait to cool between blocks (default: twice a block)")
    add("--images", metavar="PATH", help="an image or a folder to time (default: a generated frame)")
    add("--data", type=Path, metavar="PATH", help="labelled images, as for edge-eval, to show accuracy beside speed")
    add("--save", type=Path, metavar="DIR", help="write benchmark.json, benchmark.csv and benchmark.html there")
    add_json_option(parser)
    return run_command(parser, _bench, argv)


def _bench(arguments: argparse.Namespace) -> None:
    from edge_sdk.benchmarking.session import Session

    session = Session(arguments.bundles)
    plan = _plan(arguments, len(session.bundles))
    try:
        session.run(plan, arguments.on, arguments.data, arguments.save)
    finally:
        if session.results:
            _show(session.results, arguments.json)
    if arguments.save:
        say(f"Saved the results, and a page of charts: {arguments.save / 'benchmark.html'}")


def _plan(arguments: argparse.Namespace, bundle_count: int) -> "Plan":
    from edge_sdk.benchmarking.plan import Plan

    for option, (least, most) in _RANGES.items():
        if (value := getattr(arguments, option)) is not None and not least <= value <= most:
            raise EdgeError(f"--{option} {value:g}", "the value is out of range", f"Give {least} to {most}.")
    duration_s = arguments.duration or (_SUSTAINED_S if arguments.sustained else _QUICK_S)
    blocks = arguments.blocks or (_COMPARING_BLOCKS if bundle_count > 1 and not arguments.sustained else 1)
    block_s = duration_s / blocks
    return Plan(
        duration_s=duration_s,
        blocks=blocks,
        fps=arguments.fps,
        warmup_s=min(max(block_s / 10, 0.5), 3, block_s),
        idle_s=min(max(block_s / 4, 1), 15),
        cooldown_s=min(2 * block_s, 600) if arguments.cooldown is None else arguments.cooldown,
        device=arguments.device,
        threads=arguments.threads,
        stem=arguments.stem,
        images=arguments.images,
    )


def _show(results: "list[Result]", as_json: bool) -> None:
    import msgspec

    from edge_sdk.benchmarking import summary
    from edge_sdk.benchmarking.results import report_of

    if as_json:
        print_json(msgspec.to_builtins(report_of(results)))
        return
    print(*summary.devices(results), sep="\n")
    print_table(*summary.overview(results))
    for label, result in zip(summary.labels(results), results, strict=True):
        if table := summary.sustained(result):
            print_table(*table, title=label)
    for note in summary.notes(results):
        print(note)
