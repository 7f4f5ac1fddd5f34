"""COCO's JSON format."""

import sys
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np
from msgspec import Meta, Struct

from edge_sdk.core.errors import EdgeError
from edge_sdk.datasets.coco_shapes import AnnotationShape
from edge_sdk.datasets.samples import Dataset, Sample
from edge_sdk.datasets.text_files import read_json

Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
Side = Annotated[float, Meta(gt=0, le=sys.float_info.max)]
_BOX_ADVICE = "Write `bbox` as [left, top, width, height], in pixels."


class _Image(Struct):
    id: int | str
    file_name: str
    width: Side
    height: Side

    @property
    def path(self) -> Path:
        return Path(self.file_name.replace("\\", "/"))


class _Category(Struct):
    id: int
    name: str | int
    keypoints: Any = None


class _Annotation(Struct):
    image_id: int | str
    category_id: int
    bbox: tuple[Finite, Finite, Finite, Finite]
    area: Finite | None = None
    iscrowd: bool | Finite | None = None  # pandas writes 0.0
    segmentation: Any = None
    keypoints: Any = None


class _File(Struct):
    images: Annotated[list[_Image], Meta(min_length=1)]
    categories: list[_Category]
    annotations: list[_Annotation]


_Entry = TypeVar("_Entry", _Image, _Category)
_Label = tuple[tuple[float, ...], AnnotationShape]  # corners, class, crowd and area; and the rest


def load_coco(file: Path, images: Path | None, fallback: Path | None = None) -> Dataset:
    try:
        coco = msgspec.convert(read_json(file), _File, strict=False)  # some tools write numbers as text
    except msgspec.ValidationError as error:
        advice = "It needs `images`, `annotations` with `bbox`, and `categories`."
        raise EdgeError(file, f"this is not a COCO detection file ({error})", advice) from error
    pictures = _by_id(coco.images, "images", file)
    categories = sorted(_by_id(coco.categories, "categories", file).values(), key=lambda category: category.id)
    class_of = {category.id: number for number, category in enumerate(categories)}
    labels: dict[str, list[_Label]] = {image_id: [] for image_id in pictures}
    for position, label in enumerate(coco.annotations):
        place = f"annotations[{position}]"
        if label.category_id not in class_of:
            cause = f"{place} has the category {label.category_id}, which `categories` lacks"
            raise EdgeError(file, cause, "Add it there.")
        if str(label.image_id) not in pictures:
            cause = f"{place} is of the image {label.image_id!r}, which `images` lacks"
            raise EdgeError(file, cause, "Add it there, or remove its annotations.")
        x, y, width, height = label.bbox
        if min(width, height) < 0:
            cause = f"{place} has a negative size ({width:g} by {height:g})"
            raise EdgeError(file, cause, _BOX_ADVICE)
        area = label.area if label.area and label.area > 0 else width * height
        extras = (class_of[label.category_id], bool(label.iscrowd), area)
        shape = _shape(f"{file}, {place}", label, pictures[str(label.image_id)], categories[extras[0]])
        labels[str(label.image_id)].append(((x, y, x + width, y + height, *extras), shape))
    _check_box_form(coco.annotations, pictures, file)

    folder = images or _image_folder(file, coco.images[0].path, fallback)
    samples = [_sample(folder, image, labels[str(image.id)]) for image in _each_file_once(pictures, labels, file)]
    return Dataset(file, tuple(str(category.name) for category in categories), samples)


def _shape(place: str, label: _Annotation, image: _Image, category: _Category) -> AnnotationShape:
    return AnnotationShape(
        place,
        msgspec.json.encode(label.segmentation),
        msgspec.json.encode(label.keypoints),
        size=(image.height, image.width),
        keypoint_count=len(category.keypoints) if isinstance(category.keypoints, list) else None,
        area=label.area / image.height / image.width if label.area and label.area > 0 else None,
    )


def _by_id(entries: list[_Entry], section: str, file: Path) -> dict[str, _Entry]:
    found: dict[str, _Entry] = {}
    for position, entry in enumerate(entries):
        if (first := found.setdefault(str(entry.id), entry)) != entry:
            cause = f"{section}[{entries.index(first)}] and {section}[{position}] both have the id {entry.id!r}"
            raise EdgeError(file, cause, "Give each its own id, in `annotations` too.")
    return found


def _each_file_once(pictures: dict[str, _Image], labels: dict[str, list[_Label]], file: Path) -> list[_Image]:
    by_path: dict[Path, _Image] = {}
    for image_id, image in pictures.items():
        first = by_path.setdefault(image.path, image)
        if set(labels[str(first.id)]) != set(labels[image_id]):
            cause = f"{image.file_name} is listed under the ids {first.id!r} and {image.id!r}, with different labels"
            raise EdgeError(file, cause, "List it once, or if they are two pictures, put the folder in `file_name`.")
    return list(by_path.values())


def _sample(folder: Path, image: _Image, labels: list[_Label]) -> Sample:
    labels = list(dict.fromkeys(labels))  # a repeated label is one object
    rows = np.array([row for row, _ in labels], np.float64).reshape(-1, 7)
    xyxy = rows[:, :4] / ([image.width, image.height] * 2)
    size, shapes = (image.height, image.width), [shape for _, shape in labels]
    return Sample(folder / image.path, xyxy, rows[:, 4].astype(int), rows[:, 5] > 0, rows[:, 6], size, shapes)


def _check_box_form(annotations: list[_Annotation], pictures: dict[str, _Image], file: Path) -> None:
    """A box may pass the picture's edge. But if some do, and all fit when read another way, that way was meant."""
    if not annotations:
        return
    boxes = np.array([label.bbox for label in annotations])
    sizes = np.array(
        [(image.width, image.height) for image in (pictures[str(label.image_id)] for label in annotations)]
    )
    first, second = boxes[:, :2] / sizes, boxes[:, 2:] / sizes
    spilling = (first + second > 1.05).any()
    forms = {
        "fractions of the picture": boxes.max() <= 1.05,
        "two corners": spilling and (first < second).all() and (second <= 1.01).all(),
        "a centre and a size": spilling and (abs(first - 0.5) + second / 2 <= 0.51).all(),
    }
    for form, fits in forms.items():
        if fits:
            raise EdgeError(file, f"each `bbox` in `annotations` seems to hold {form}", _BOX_ADVICE)


def _image_folder(file: Path, first_image: Path, fallback: Path | None) -> Path:
    here = file.absolute().parent
    split = file.stem.rsplit("_", 1)[-1]  # annotations/instances_val2017.json goes with val2017/
    usual = [base / part for base in (here, here.parent) for part in (".", split, f"images/{split}", "images")]
    for folder in filter(None, (*usual, fallback)):
        if (folder / first_image).is_file():
            return folder
    raise EdgeError(file, f"its image {first_image} is not nearby", "Name the images' folder with --images.")
