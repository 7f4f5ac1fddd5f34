"""The class names of a bundle."""

from collections.abc import Sequence
from pathlib import Path

from edge_sdk.datasets import read_names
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


def class_names(given: Path | Sequence[str] | None, own: tuple[str, ...], count: int) -> tuple[str, ...]:
    """The user's names, else the model's own, else COCO's for 80 classes, else numbers."""
    if given is None:
        known = (own, tuple(_COCO.split(",")), tuple(map(str, range(count))))
        return next(names for names in known if len(names) == count)
    names = read_names(given) if isinstance(given, Path) else tuple(map(str, given))
    if len(names) != count:
        place = given if isinstance(given, Path) else "names"
        raise EdgeError(
            place, f"there are {len(names)} names for the model's {count} classes", "Give one for each class."
        )
    return names
