"""mAP of each model on each target, in fp32 and in int8 calibrated without labels.

python -m benchmarks.accuracy MODEL... --data data.yaml --calib FOLDER
"""

import argparse
from pathlib import Path
from statistics import mean

import edge_sdk
from edge_sdk.bundle.manifest import Manifest
from edge_sdk.datasets import load_dataset
from edge_sdk.inference.evaluation import evaluate


def converted(model: Path, target: str, precision: str, calib: Path, work: Path) -> Path:
    """The default bundle, kept in `work` between runs and between benchmarks."""
    folder = work / f"{model.name.replace('.', '_')}-{target}-{precision}"
    if not folder.exists():
        edge_sdk.convert(model, target, calib if precision == "int8" else None, folder, precision=precision)  # type: ignore[arg-type]
    return folder


def printed_loss(manifest: Manifest) -> str:
    accuracy = manifest.verification and manifest.verification.accuracy
    return "{:.1f} to {:.1f}".format(*accuracy.range) if accuracy and accuracy.range else "no int8"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--data", required=True, type=Path)
    parser.add_argument("--calib", required=True, type=Path)
    parser.add_argument("--targets", nargs="+", default=["ncnn", "onnx", "tflite"])
    parser.add_argument("--work", type=Path, default=Path("runs/benchmarks"), help="delete it to convert again")
    arguments = parser.parse_args()
    dataset = load_dataset(arguments.data)

    print("| Target | Model | fp32 mAP | int8 mAP | Loss | Printed | In int8 |\n|---|---|---|---|---|---|---|")
    for target in arguments.targets:
        losses = []
        for model in arguments.models:
            exact, int8 = (
                edge_sdk.load(converted(model, target, precision, arguments.calib, arguments.work))
                for precision in ("fp32", "int8")
            )
            before, after = (evaluate(detector, dataset).map for detector in (exact, int8))
            manifest = int8.bundle.manifest
            losses.append(before - after)
            figures = (*(f"{value:.2f}" for value in (before, after, losses[-1])), printed_loss(manifest))
            print("", target, model.name, *figures, f"{manifest.int8_share:.0%}", "", sep=" | ", flush=True)
        print("", target, "mean", "", "", f"{mean(losses):.2f}", "", "", "", sep=" | ", flush=True)


if __name__ == "__main__":
    main()
