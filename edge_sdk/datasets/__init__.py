"""Labelled images, from a YOLO `data.yaml`, a COCO JSON file or class folders."""

import os
from pathlib import Path

from edge_sdk.core.errors import EdgeError, refuse_address
from edge_sdk.datasets.class_folders import load_class_folders
from edge_sdk.datasets.coco import load_coco
from edge_sdk.datasets.samples import Dataset, Sample
from edge_sdk.datasets.yolo import YAML_SUFFIXES, DataYaml

__all__ = ["YAML_SUFFIXES", "DataYaml", "Dataset", "Sample", "load_dataset"]


def load_dataset(path: str | os.PathLike[str], images: Path | None = None, fallback: Path | None = None) -> Dataset:
    """The `val` split of a data.yaml or of class folders, or a COCO file.

    A COCO file's pictures are in `images`, or else near it, or else in `fallback`.
    """
    refuse_address(path, images)
    file = Path(path)
    if file.suffix.lower() == ".json":
        return load_coco(file, images, fallback)
    if images:
        raise EdgeError("--images", "only a COCO file needs it", "Leave the option out, or give a COCO file.")
    return load_class_folders(file) if file.is_dir() else DataYaml(file).dataset()
