"""The class names of a bundle."""

from pathlib import Path

from edge_sdk.datasets import YAML_SUFFIXES, DataYaml
from edge_sdk.datasets.names import names_in_order, numbered_names
from edge_sdk.datasets.text_files import read_json, read_text
from edge_sdk.errors import EdgeError

# YOLOX files carry no names, and the published ones are trained on COCO.
_COCO = (
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,stop sign,"
    "parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,backpack,umbrella,"
    "handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,baseball glove,"
    "skateboard,surfboard,tennis racket,bottle,wine glass,cup,fork,knife,spoon,bowl,banana,apple,"
    "sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,potted plant,bed,"
    "dining table,toilet,tv,laptop,mouse,remote,keyboard,cell phone,microwave,oven,toaster,sink,"
    "refrigerator,book,clock,vase,scissors,teddy bear,hair drier,toothbrush"
)


def read_names(file: Path) -> tuple[str, ...]:
    """Class names from a data.yaml, a JSON list or map, or a text file with one name a line."""
    if file.suffix.lower() in YAML_SUFFIXES:
        return DataYaml(file).names
    if file.suffix.lower() == ".json":
        return names_in_order(read_json(file), file)
    return tuple(line.strip() for line in read_text(file).splitlines() if line.strip())


def class_names(given: tuple[str, ...] | None, own: tuple[str, ...], count: int) -> tuple[str, ...]:
    """The user's names, else the model's own, else COCO's for 80 classes, else numbers."""
    if given is None:
        return next(names for names in (own, tuple(_COCO.split(",")), numbered_names(count)) if len(names) == count)
    if len(given) != count:
        cause = f"there are {len(given)} names for the model's {count} classes"
        raise EdgeError("--names", cause, "Give one for each class.")
    return given
