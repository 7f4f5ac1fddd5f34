"""The class names of a bundle."""

from dataclasses import replace

import numpy as np

from edge_sdk.converters.probes import probe_image
from edge_sdk.converters.source import Source
from edge_sdk.core.errors import EdgeError
from edge_sdk.datasets.names import numbered_names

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


_COCO_GROUPS = np.repeat(np.arange(12), (1, 8, 5, 10, 5, 10, 7, 10, 6, 6, 5, 7))  # person, vehicles, street, animals...


def class_names(given: tuple[str, ...] | None, own: tuple[str, ...], count: int) -> tuple[str, ...]:
    """The user's names, else the model's own, else numbers."""
    if given is None:
        return own if len(own) == count else numbered_names(count)
    if len(given) != count:
        cause = f"there are {len(given)} names for the model's {count} classes"
        raise EdgeError("--names", cause, "Give one for each class.")
    return given


def with_assumed_names(source: Source) -> Source:
    """ImageNet's for a stock classifier. A detector of 80 classes gets COCO's if it behaves as if trained on COCO."""
    if source.likely_names and not source.names:
        reason = "Class names are ImageNet's: it has none, and as many classes. --names sets others."
        return replace(source, names=source.likely_names, assumptions=(*source.assumptions, reason))
    if source.head is None or source.names:
        return source
    logits = _class_logits(source)
    if logits is None or len(logits) != len(_COCO_GROUPS):
        return source
    if _responds_as_coco(logits):
        reason = (
            "Class names are COCO's: it has none, and its 80 classes respond in COCO's groups. --names sets others."
        )
        return replace(source, names=tuple(_COCO.split(",")), assumptions=(*source.assumptions, reason))
    reason = "Classes are numbered: it has no names, and its 80 classes do not respond as COCO's. --names sets them."
    return replace(source, assumptions=(*source.assumptions, reason))


def _class_logits(source: Source) -> np.ndarray | None:
    """A row for each class, with its logit in every cell of a test pattern."""
    assert source.head
    spec, level = source.input, source.head.levels[0]
    try:
        outputs = source.run(source.pixel_format.apply(probe_image(spec.height, spec.width, spec.channels)))
    except EdgeError:  # it does not run at its default size, and --imgsz may give another
        return None
    tensor = outputs[level.classes][0]
    return tensor.reshape(level.predictions_per_cell, -1, tensor[0].size)[0]


def _responds_as_coco(logits: np.ndarray) -> bool:
    """People are by far the commonest class, and classes of one group, such as animals, rise and fall together."""
    centred = logits - logits.mean(axis=1, keepdims=True)
    centred -= centred.mean(axis=0)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)
    alike = unit @ unit.T
    related = (_COCO_GROUPS[:, None] == _COCO_GROUPS) & ~np.eye(len(logits), dtype=bool)
    by_shift = [alike[np.roll(related, shift, axis=(0, 1))].mean() for shift in range(len(logits))]
    # Published models give 0.26 to 0.35, and about 0.05 less with the groups shifted.
    return bool(logits.mean(axis=1).argmax() == 0 and np.argmax(by_shift) == 0 and by_shift[0] > 0.15)
