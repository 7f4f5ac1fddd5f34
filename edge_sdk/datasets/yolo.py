"""YOLO's format: a `data.yaml`, and a text file of labels for each image."""

import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from edge_sdk.core.errors import EdgeError
from edge_sdk.datasets.label_files import LabelFiles
from edge_sdk.datasets.names import names_in_order, numbered_names
from edge_sdk.datasets.samples import Dataset, Sample
from edge_sdk.datasets.text_files import read_text
from edge_sdk.media.images import find_images

YAML_SUFFIXES = (".yaml", ".yml")


class _Loader(yaml.BaseLoader):
    """Every value stays text, so that classes called "no", "on" or "010" keep their names."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        for key, value in node.value:
            if self.construct_object(value, deep) != mapping[key.value]:  # PyYAML lets the last one win
                raise yaml.YAMLError(f"`{key.value}` on line {key.start_mark.line + 1} is given again, differently")
        return mapping


class DataYaml:
    def __init__(self, file: Path) -> None:
        self.file = file
        try:
            self._config = yaml.load(read_text(file), _Loader)
        except (yaml.YAMLError, RecursionError) as error:
            raise EdgeError(file, f"this is not valid YAML ({' '.join(str(error).split())})", "Correct it.") from error
        if not isinstance(self._config, dict):
            raise EdgeError(file, "this is not a data.yaml", "It needs the keys `val` and `names`.")
        self.names = self._names()

    def has(self, key: str) -> bool:
        return self._config.get(key) not in (None, "", "null", "~", [])

    def images(self, split: str) -> list[Path]:
        if not self.has(split):
            raise EdgeError(self.file, f"there is no `{split}` entry", "Name a folder or a list of images there.")
        entries = self._config[split]
        found: list[Path] = []
        for entry in entries if isinstance(entries, list) else [entries]:
            path = self._locate(str(entry))
            if path.is_dir():
                found += find_images(path)
            elif path.suffix.lower() == ".txt":
                lines = filter(None, map(str.strip, read_text(path).splitlines()))
                found += [self._locate(line, path.parent) for line in lines]
            else:
                found.append(path)
        if not found:
            raise EdgeError(self.file, f"`{split}` holds no images", "Check its path.")
        return list(dict.fromkeys(found))

    def dataset(self) -> Dataset:
        """The whole `val` split."""
        samples = [self.sample(image) for image in self.images("val")]
        return Dataset(self.file, self.names, samples, self._label_files.review(self.file))

    def sample(self, image: Path) -> Sample:
        """An image with no label file is background."""
        file = self._label_files.find(image)
        rows = parse_labels(read_text(file) if file else "", len(self.names), file, self.has("kpt_shape"))
        return Sample(image, rows[:, 1:], rows[:, 0].astype(np.int64), np.zeros(len(rows), bool))

    @cached_property
    def _label_files(self) -> LabelFiles:
        return LabelFiles(self.images("val") if self.has("val") else [])

    def _names(self) -> tuple[str, ...]:
        if self.has("names"):
            names = names_in_order(self._config["names"], self.file)
            if self.has("nc") and str(self._config["nc"]) != str(len(names)):
                cause = f"`nc` is {self._config['nc']}, but there are {len(names)} `names`"
                raise EdgeError(self.file, cause, "List every class, and correct or remove `nc`.")
            return names
        if not re.fullmatch(r"[1-9][0-9]{0,5}", count := str(self._config.get("nc"))):
            raise EdgeError(self.file, "it has no class names", "List them under `names`, or give their count as `nc`.")
        return numbered_names(int(count))

    def _locate(self, entry: str, *first: Path) -> Path:
        here = self.file.absolute().parent
        root = Path(str(self._config.get("path") or ".").replace("\\", "/")).expanduser()
        entry = entry.replace("\\", "/")
        # Trainers resolve `path` against a folder of their own, and Roboflow writes a "../" too many.
        bases = (*first, here / root, here.parent / root, root.absolute(), here)
        tried = [base / name for base in bases for name in (entry, entry.removeprefix("../"))]
        for path in tried:
            if path.exists():
                return Path(os.path.normpath(path))
        raise EdgeError(self.file, f"{entry} was not found (expected at {tried[0]})", "Correct `path` or this entry.")


def parse_labels(text: str, class_count: int, place: object, keypoints: bool = False) -> np.ndarray:
    """Rows of class and corners, from lines that hold a class and then a centred box or a polygon.

    With `keypoints`, what follows a box is left out, since it could pass for a polygon.
    """
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip():
            continue
        try:
            rows.append(_parse_label(line.split()[: 5 if keypoints else None], class_count))
        except ValueError as error:
            advice = "Write `class x y width height`, with fractions of the image's size."
            raise EdgeError(f"{place}:{number}", str(error), advice) from error
    return np.array(list(dict.fromkeys(rows)), np.float64).reshape(-1, 5)  # trainers drop repeated rows too


def _parse_label(words: list[str], class_count: int) -> tuple[float, ...]:
    label, *values = map(float, words)
    if not (label.is_integer() and 0 <= label < class_count):
        raise ValueError(f"class {label:g} is not one of the {class_count} in `names`")
    if len(values) < 4 or len(values) % 2:
        raise ValueError(f"{len(values)} coordinates are neither a box nor a polygon")
    if not all(-0.05 <= value <= 1.05 for value in values):
        raise ValueError("a coordinate lies outside 0 to 1")
    if len(values) > 4:
        return label, min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
    x, y, width, height = values
    if min(width, height) < 0:
        raise ValueError("the box has a negative size")
    return label, x - width / 2, y - height / 2, x + width / 2, y + height / 2
