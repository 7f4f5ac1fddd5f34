"""edge-eval"""

import argparse
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from edge_sdk.commands.common import add_engine_options, add_json_option, print_json, print_table, run_command

_HEADINGS = {
    "map": "mAP50-95",
    "map50": "mAP50",
    "map75": "mAP75",
    "precision": "Precision",
    "recall": "Recall",
    "ap_small": "AP small",
    "ap_medium": "AP medium",
    "ap_large": "AP large",
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="edge-eval", description="Score a bundle on labelled images.")
    parser.add_argument("bundle")
    parser.add_argument("--data", required=True, metavar="FILE", help="a YOLO data.yaml (its val split) or COCO JSON")
    parser.add_argument("--images", type=Path, metavar="DIR", help="a COCO file's pictures, if they are not beside it")
    add_engine_options(parser)
    add_json_option(parser)
    return run_command(parser, _evaluate, argv)


def _evaluate(arguments: argparse.Namespace) -> None:
    from edge_sdk.datasets import load_dataset
    from edge_sdk.inference.evaluation import evaluate
    from edge_sdk.inference.loading import load
    from edge_sdk.tasks.scoring.objects import OPERATING_CONF

    detector = load(arguments.bundle, arguments.threads, arguments.device, arguments.stem)
    scores = asdict(evaluate(detector, load_dataset(arguments.data, arguments.images)))
    if arguments.json:
        print_json({**scores, "provider": detector.engine.provider})
        return
    print_table(("Class", "AP50-95"), ((name, f"{value:.1f}") for name, value in scores["ap_by_class"].items()))
    print_table(list(_HEADINGS.values()), [["-" if scores[key] is None else f"{scores[key]:.1f}" for key in _HEADINGS]])
    print(f"{scores['images']} images on {detector.engine.provider}.")
    print(f"Precision and recall are at confidence {OPERATING_CONF} and IoU 0.5.")
