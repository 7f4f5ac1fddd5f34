"""YOLO26 with and without our blocks, and a way to train it that stays off the network."""

import os
from pathlib import Path
from typing import Any

import yaml

import edge_sdk.nn

# The rows of the ablation: the YAML, and the keywords that its EVA blocks get.
VARIANTS: dict[str, tuple[str, dict[str, bool]]] = {
    "baseline": ("yolo26.yaml", {}),
    "fusion-only": ("yolo26-eva-all.yaml", {"refinement": False}),
    "refinement-only": ("yolo26-eva-all.yaml", {"fusion": False}),
    "stages-3-4": ("yolo26-eva.yaml", {}),
    "everywhere": ("yolo26-eva-all.yaml", {}),
}


def isolate_ultralytics(folder: Path) -> None:
    """Call before Ultralytics is imported: no analytics, no installs, no downloads, none of the user's loggers."""
    settings = folder / "Ultralytics"
    settings.mkdir(parents=True, exist_ok=True)
    for font in ("Arial.ttf", "Arial.Unicode.ttf"):  # fetched even when offline, though only plots use them
        (settings / font).touch()
    os.environ.update(YOLO_CONFIG_DIR=str(folder), YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false")


def describe(variant: str, scale: str = "n", width: float | None = None) -> dict[str, Any]:
    """The model YAML of a variant, at one scale. `width` replaces that scale's width multiple."""
    edge_sdk.nn.register()
    from ultralytics.nn.tasks import yaml_model_load

    name, keywords = VARIANTS[variant]
    model = yaml_model_load(name)
    for _, _, block, arguments in model["backbone"] + model["head"]:
        if block == "C3k2_EVA" and keywords:
            arguments.append(dict(keywords))
    depth, stock_width, cap = model["scales"][scale]
    return {**model, "scale": scale, "scales": {scale: [depth, width or stock_width, cap]}}


def train(model: dict[str, Any], data: Path, folder: Path, **settings: Any) -> Path:
    """Train from scratch into `folder`, and return the last epoch's checkpoint."""
    from ultralytics import YOLO

    folder.mkdir(parents=True, exist_ok=True)
    description = folder / f"yolo26{model['scale']}-variant.yaml"  # Ultralytics reads the scale from the name
    description.write_text(yaml.safe_dump(model))
    place = {"project": str(folder.resolve().parent), "name": folder.name, "exist_ok": True}
    YOLO(description).train(data=str(data.resolve()), plots=False, **place, **settings)
    return folder / "weights" / "last.pt"
