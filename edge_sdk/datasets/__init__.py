"""Labelled images, from a YOLO `data.yaml` or a COCO JSON file."""

import os
from pathlib import Path

from edge_sdk.core.errors import EdgeError, refuse_address
from edge_sdk.datasets.coco import load_coco
from edge_sdk.datasets.samples import Dataset, Sample
from edge_sdk.datasets.yolo import YAML_SUFFIXES, DataYaml

__all__ = ["YAML_SUFFIXES", "DataYaml", "Dataset", "Sample", "load_dataset"]


def load_dataset(path: str | os.PathLike[str], images: Path | None = None) -> Dataset:
    """The `val` split of a data.yaml, or a COCO file whose pictures are in `images` or near it."""
    refuse_address(path, images)
    file = Path(path)
    if file.suffix.lower() == ".json":
        return load_coco(file, images)
    if images:
        raise EdgeError("--images", "a data.yaml names its own images", "Leave the option out, or give a COCO file.")
    return DataYaml(file).dataset()
