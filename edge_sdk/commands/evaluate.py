"""edge-eval"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from edge_sdk.commands.common import add_engine_options, add_json_option, print_json, print_table, run_command


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="edge-eval", description="Score a bundle on labelled images.")
    parser.add_argument("bundle")
    parser.add_argument("--data", required=True, metavar="PATH", help="a YOLO data.yaml, COCO JSON or class folders")
    parser.add_argument("--images", type=Path, metavar="DIR", help="a COCO file's pictures, if they are not beside it")
    add_engine_options(parser)
    add_json_option(parser)
    return run_command(parser, _evaluate, argv)


def _evaluate(arguments: argparse.Namespace) -> None:
    from edge_sdk.datasets import load_dataset
    from edge_sdk.inference.evaluation import evaluate
    from edge_sdk.inference.loading import load

    detector = load(arguments.bundle, arguments.threads, arguments.device, arguments.stem)
    scores = evaluate(detector, load_dataset(arguments.data, arguments.images))
    if arguments.json:
        print_json({**vars(scores), "provider": detector.engine.provider})
        return
    for table in scores.tables():
        print_table(*table)
    print(f"{scores.images} images on {detector.engine.provider}.")
    print(detector.task.metric.note)
