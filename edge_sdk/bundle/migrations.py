"""Manifests of earlier formats, in the terms of the newest."""

from typing import Any


def migrate(fields: dict[str, Any]) -> dict[str, Any]:
    """`format` stays, since it says which files the folder has."""
    if fields["format"] == 1:  # it knew only boxes and raw tensors
        return fields | {"task": "raw" if fields.get("head") is None else "detect"}
    return fields
