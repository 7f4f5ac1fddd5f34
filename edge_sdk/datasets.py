"""Labelled images, from a YOLO `data.yaml` or a COCO JSON file."""

import json
import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from edge_sdk.errors import EdgeError
from edge_sdk.images import find_files

YAML_SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class Sample:
    image: Path
    xyxy: np.ndarray  # (n, 4), as fractions of the image's width and height
    class_id: np.ndarray
    crowd: np.ndarray  # COCO's regions of many objects, which count neither for nor against
    area: np.ndarray | None = None  # COCO's mask areas in pixels; else the boxes' are used


@dataclass(frozen=True)
class Dataset:
    path: Path
    names: tuple[str, ...]
    samples: list[Sample]

    @property
    def has_labels(self) -> bool:
        return any(len(sample.class_id) for sample in self.samples)


def load_dataset(path: str | os.PathLike[str], images: Path | None = None) -> Dataset:
    """The `val` split of a data.yaml, or a COCO file whose pictures are in `images` or near it."""
    file = Path(path)
    if file.suffix.lower() == ".json":
        return _load_coco(file, images)
    config = DataYaml(file)
    return Dataset(file, config.names, [config.sample(image) for image in config.images("val")])


def read_text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise EdgeError(file, "the file is not UTF-8 text", "Save it as UTF-8.") from error
    except OSError as error:
        raise EdgeError(file, f"the file cannot be read ({error.strerror})", "Check the path.") from error


def read_names(file: Path) -> tuple[str, ...]:
    """Class names from a data.yaml, a JSON list or map, or a text file with one name a line."""
    if file.suffix.lower() in YAML_SUFFIXES:
        return DataYaml(file).names
    if file.suffix.lower() == ".json":
        return names_in_order(_read_json(file), file)
    return tuple(line.strip() for line in read_text(file).splitlines() if line.strip())


def names_in_order(names: Any, place: object) -> tuple[str, ...]:
    """Names given as a list, or as a map from class number to name."""
    if isinstance(names, dict):
        by_number = {str(number).strip(): name for number, name in names.items()}
        names = [by_number.get(str(number)) for number in range(len(names))]
    if not isinstance(names, list | tuple) or not all(isinstance(name, str | int) for name in names):
        raise EdgeError(place, "the class names are not a list, or a map numbered from 0", "Correct `names`.")
    return tuple(map(str, names))


class DataYaml:
    def __init__(self, file: Path) -> None:
        self.file = file
        try:
            # Every value stays text, so that classes called "no", "on" or "010" keep their names.
            self._config = yaml.load(read_text(file), yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            raise EdgeError(file, f"this is not valid YAML ({' '.join(str(error).split())})", "Correct it.") from error
        if not isinstance(self._config, dict):
            raise EdgeError(file, "this is not a data.yaml", "It needs the keys `val` and `names`.")
        self.names = names_in_order(self._config.get("names"), file)

    def has(self, split: str) -> bool:
        return self._config.get(split) not in (None, "", "null", "~", [])

    def images(self, split: str) -> list[Path]:
        if not self.has(split):
            raise EdgeError(self.file, f"there is no `{split}` entry", "Name a folder or a list of images there.")
        entries = self._config[split]
        found: list[Path] = []
        for entry in entries if isinstance(entries, list) else [entries]:
            path = self._locate(str(entry))
            if path.is_dir():
                found += find_files(path)
            elif path.suffix.lower() == ".txt":
                lines = filter(None, map(str.strip, read_text(path).splitlines()))
                found += [self._locate(line, path.parent) for line in lines]
            else:
                found.append(path)
        if not found:
            raise EdgeError(self.file, f"`{split}` holds no images", "Check its path.")
        return found

    def sample(self, image: Path) -> Sample:
        """An image with no label file is background."""
        folders = list(image.parent.parts)
        if "images" in folders:
            folders[len(folders) - 1 - folders[::-1].index("images")] = "labels"
        places = (Path(*folders, f"{image.stem}.txt"), image.with_suffix(".txt"))
        file = next((place for place in places if place.is_file()), None)
        rows = parse_labels(read_text(file), len(self.names), file) if file else np.empty((0, 5))
        return Sample(image, rows[:, 1:], rows[:, 0].astype(np.int64), np.zeros(len(rows), bool))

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


def parse_labels(text: str, class_count: int, place: object) -> np.ndarray:
    """Rows of class and corners, from lines that hold a class and then a centred box or a polygon."""
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip():
            continue
        try:
            rows.append(_parse_label(line, class_count))
        except ValueError as error:
            advice = "Write `class x y width height`, with fractions of the image's size."
            raise EdgeError(f"{place}:{number}", str(error), advice) from error
    return np.array(list(dict.fromkeys(rows)), np.float64).reshape(-1, 5)  # trainers drop repeated rows too


def _parse_label(line: str, class_count: int) -> tuple[float, ...]:
    label, *values = map(float, line.split())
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


def _read_json(file: Path) -> Any:
    try:
        return json.loads(read_text(file))
    except (ValueError, RecursionError) as error:
        raise EdgeError(file, f"this is not valid JSON ({error})", "Correct it.") from error


def _load_coco(file: Path, images: Path | None) -> Dataset:
    coco = _read_json(file)
    try:
        categories = sorted(coco["categories"], key=lambda category: category["id"])
        class_of = {category["id"]: number for number, category in enumerate(categories)}
        labels = defaultdict(list)
        for label in coco["annotations"]:
            x, y, width, height = label["bbox"]
            extras = (class_of[label["category_id"]], label.get("iscrowd", 0), label.get("area") or width * height)
            labels[label["image_id"]].append((x, y, x + width, y + height, *extras))
        folder = images or _coco_image_folder(file, coco["images"][0]["file_name"])
        samples = []
        for image in coco["images"]:
            rows = np.array(labels[image["id"]], np.float64).reshape(-1, 7)
            xyxy = rows[:, :4] / ([image["width"], image["height"]] * 2)
            samples.append(
                Sample(folder / image["file_name"], xyxy, rows[:, 4].astype(int), rows[:, 5] > 0, rows[:, 6])
            )
        return Dataset(file, tuple(str(category["name"]) for category in categories), samples)
    except (LookupError, TypeError, ValueError) as error:
        cause = f"this is not a COCO detection file ({type(error).__name__}: {error})"
        raise EdgeError(file, cause, "It needs `images`, `annotations` with `bbox`, and `categories`.") from error


def _coco_image_folder(file: Path, first_image: str) -> Path:
    here = file.absolute().parent
    split = file.stem.rsplit("_", 1)[-1]  # annotations/instances_val2017.json goes with val2017/
    for base in (here, here.parent):
        for folder in (base, base / split, base / "images" / split, base / "images"):
            if (folder / first_image).is_file():
                return folder
    raise EdgeError(file, f"its image {first_image} is not nearby", "Name the images' folder with --images.")
