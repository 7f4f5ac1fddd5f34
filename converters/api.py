"""`edge_sdk.convert`: checks its options first, so that a typo costs no time."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, get_args

from edge_sdk.bundle.manifest import Precision
from edge_sdk.converters.destination import check_destination
from edge_sdk.converters.pixel_formats import parse_pixels
from edge_sdk.converters.request import YOLOX_ACTIVATIONS, Request
from edge_sdk.core.errors import EdgeError, refuse_address, require
from edge_sdk.datasets import YAML_SUFFIXES, DataYaml
from edge_sdk.datasets.names import names_in_order
from edge_sdk.datasets.text_files import read_json, read_text

PathLike = str | os.PathLike[str]


def convert(
    model: Any,
    target: str = "ncnn",
    calib: PathLike | None = None,
    output: PathLike | None = None,
    *,
    precision: Precision | None = None,
    max_drop: float = 1.0,
    imgsz: int | str | tuple[int, int] | None = None,
    nms_free: bool = False,
    focus: str | None = None,
    code: PathLike | None = None,
    names: PathLike | Sequence[str] | None = None,
    pixels: str | None = None,
    activation: str | None = None,
    task: str | None = None,
) -> Path:
    """Convert a checkpoint, an ONNX file or an `nn.Module` into a verified bundle, and return the bundle's folder.

    The options are those of `edge-convert`. With `calib` the default precision is int8; without, fp16.
    """
    refuse_address(model, calib, output, code, names)
    precision = precision or ("fp16" if calib is None else "int8")
    _check_choice("precision", precision, get_args(Precision))
    _check_choice("focus", focus, ("fold", "slice"))
    _check_choice("activation", activation, YOLOX_ACTIVATIONS)
    _check_choice("task", task, ("classify", "raw"))
    if pixels is not None:
        parse_pixels(pixels)
    if precision == "int8" and calib is None:
        raise EdgeError("--precision int8", "int8 needs images to calibrate on", "Give a folder of them with --calib.")
    if not 0 <= max_drop <= 100:
        raise EdgeError(f"--max-drop {max_drop}", "this is not a number of points", "Give 0 to 100.")
    source_name = Path(model).name if isinstance(model, str | os.PathLike) else type(model).__name__
    source_name = os.fsencode(source_name).decode(errors="replace")  # the manifest is UTF-8
    folder = Path(f"{Path(source_name).stem}-{target}" if output is None else output)
    check_destination(folder)

    for module in ("onnx", "onnxruntime"):
        require(module, "convert")
    from edge_sdk.converters.pipeline import run

    request = Request(
        model=model,
        source_name=source_name,
        target=target,
        calib=None if calib is None else Path(calib),
        output=folder,
        output_was_chosen=output is not None,
        precision=precision,
        max_drop=max_drop,
        imgsz=imgsz,
        nms_free=nms_free,
        focus=focus,
        code=None if code is None else Path(code),
        names=None if names is None else _given_names(names),
        pixels=pixels,
        activation=activation,
        task=task,
    )
    run(request)
    return folder


def _given_names(names: PathLike | Sequence[str]) -> tuple[str, ...]:
    if isinstance(names, str | os.PathLike):
        return read_names(Path(names))
    return names_in_order(names, "names") if isinstance(names, dict) else tuple(map(str, names))


def read_names(file: Path) -> tuple[str, ...]:
    """Class names from a data.yaml, a JSON list or map, or a text file with one name a line."""
    if file.suffix.lower() in YAML_SUFFIXES:
        return DataYaml(file).names
    if file.suffix.lower() == ".json":
        return names_in_order(read_json(file), file)
    return tuple(line.strip() for line in read_text(file).splitlines() if line.strip())


def _check_choice(option: str, value: str | None, choices: Collection[str]) -> None:
    if value is not None and value not in choices:
        raise EdgeError(f"{option}={value!r}", "there is no such choice", f"Choose one of {', '.join(choices)}.")
