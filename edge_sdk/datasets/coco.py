"""COCO's JSON format."""

import sys
from collections import defaultdict
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Struct

from edge_sdk.datasets.samples import Dataset, Sample
from edge_sdk.datasets.text_files import read_json
from edge_sdk.errors import EdgeError

Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
Side = Annotated[float, Meta(gt=0, le=sys.float_info.max)]


class _Image(Struct):
    id: int | str
    file_name: str
    width: Side
    height: Side


class _Category(Struct):
    id: int
    name: str | int


class _Annotation(Struct):
    image_id: int | str
    category_id: int
    bbox: tuple[Finite, Finite, Finite, Finite]
    area: Finite | None = None
    iscrowd: bool | None = None


class _File(Struct):
    images: Annotated[list[_Image], Meta(min_length=1)]
    categories: list[_Category]
    annotations: list[_Annotation]


def load_coco(file: Path, images: Path | None) -> Dataset:
    try:
        coco = msgspec.convert(read_json(file), _File, strict=False)  # some tools write numbers as text
    except msgspec.ValidationError as error:
        advice = "It needs `images`, `annotations` with `bbox`, and `categories`."
        raise EdgeError(file, f"this is not a COCO detection file ({error})", advice) from error
    categories = sorted(coco.categories, key=lambda category: category.id)
    class_of = {category.id: number for number, category in enumerate(categories)}
    labels = defaultdict(list)
    for position, label in enumerate(coco.annotations):
        if label.category_id not in class_of:
            cause = f"annotations[{position}] has the category {label.category_id}, which `categories` lacks"
            raise EdgeError(file, cause, "Add it there.")
        x, y, width, height = label.bbox
        extras = (class_of[label.category_id], bool(label.iscrowd), label.area or width * height)
        labels[str(label.image_id)].append((x, y, x + width, y + height, *extras))

    file_names = [image.file_name.replace("\\", "/") for image in coco.images]
    folder = images or _image_folder(file, file_names[0])
    samples = []
    for image, name in zip(coco.images, file_names, strict=True):
        rows = np.array(labels[str(image.id)], np.float64).reshape(-1, 7)
        xyxy = rows[:, :4] / ([image.width, image.height] * 2)
        samples.append(Sample(folder / name, xyxy, rows[:, 4].astype(int), rows[:, 5] > 0, rows[:, 6]))
    return Dataset(file, tuple(str(category.name) for category in categories), samples)


def _image_folder(file: Path, first_image: str) -> Path:
    here = file.absolute().parent
    split = file.stem.rsplit("_", 1)[-1]  # annotations/instances_val2017.json goes with val2017/
    for base in (here, here.parent):
        for folder in (base, base / split, base / "images" / split, base / "images"):
            if (folder / first_image).is_file():
                return folder
    raise EdgeError(file, f"its image {first_image} is not nearby", "Name the images' folder with --images.")
