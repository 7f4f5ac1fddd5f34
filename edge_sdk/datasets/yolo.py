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
from edge_sdk.datasets.yolo_rows import KeypointLayout, parse_labels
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
        table, rows = parse_labels(read_text(file) if file else "", len(self.names), file, self._keypoint_layout)
        return Sample(image, table[:, 1:], table[:, 0].astype(np.int64), np.zeros(len(rows), bool), shapes=rows)

    @cached_property
    def _keypoint_layout(self) -> KeypointLayout | None:
        if not self.has("kpt_shape"):
            return None
        shape = self._positive_numbers("kpt_shape")
        if len(shape) != 2 or shape[0] % 1 or shape[1] not in (2, 3):
            advice = "Write the count of keypoints and then 2 for `x y` or 3 for `x y visibility`, as in [17, 3]."
            raise EdgeError(self.file, f"`kpt_shape` is {self._config['kpt_shape']}", advice)
        points, values = map(int, shape)
        sigmas = self._positive_numbers("kpt_oks_sigmas") if self.has("kpt_oks_sigmas") else None
        if sigmas is not None and len(sigmas) != points:
            cause = f"`kpt_oks_sigmas` is not a list of {points} positive numbers"
            raise EdgeError(self.file, cause, "Give one for each keypoint, or leave it out.")
        return KeypointLayout(points, values, sigmas)

    def _positive_numbers(self, key: str) -> np.ndarray:
        """None at all, if the entry holds anything else."""
        try:
            numbers = np.array(self._config[key], np.float64).ravel()
        except (ValueError, TypeError):
            return np.empty(0)
        return numbers if (np.isfinite(numbers) & (numbers > 0)).all() else np.empty(0)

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
