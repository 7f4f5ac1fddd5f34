"""What a model and its checkpoint say about the pictures that it was trained on."""

from typing import Any

from edge_sdk.converters.loaders.checkpoint.unknown import is_unknown


def trained_size(entries: dict[str, Any]) -> int | None:
    """From a checkpoint's entries or a model's attributes, where trainers keep their options."""
    for options in (entries.get("train_args"), entries.get("opt"), entries.get("args"), entries):
        if is_unknown(options):
            continue
        size = options.get("imgsz") if isinstance(options, dict) else getattr(options, "imgsz", None)
        sides: Any = size if isinstance(size, list | tuple) else [size]
        if sides and all(isinstance(side, int) and side > 0 for side in sides):
            return max(sides)  # as the trainers do
    return None
