"""A classifier's pictures, in a folder for each class."""

from pathlib import Path

import numpy as np

from edge_sdk.core.errors import EdgeError
from edge_sdk.datasets.samples import Dataset, Sample
from edge_sdk.media.images import IMAGE_SUFFIXES, find_images

_SPLITS = ("train", "val", "valid", "validation", "test")  # the first after `train` is scored
_HIDDEN = (".", "__MACOSX")
_ADVICE = "Give a data.yaml, a COCO file, or for a classifier a folder such as val/ with val/cat/1.jpg in it."


def load_class_folders(root: Path) -> Dataset:
    """A folder of class folders, or a root of such splits."""
    scored, *others = _splits(root)
    # Trainers number the sorted folders of `train`, and `val` may lack some of them.
    names = sorted({folder.name for split in (scored, *others) for folder in _folders(split)})
    box, no_crowd = np.array([[0.0, 0, 1, 1]]), np.zeros(1, bool)
    samples = []
    for folder in _folders(scored):
        class_id = np.array([names.index(folder.name)])
        samples += [Sample(image, box, class_id, no_crowd) for image in find_images(folder)]
    if not samples:
        raise EdgeError(scored, "it has no class folders with images in them", _ADVICE)
    loose = sorted(path.name for path in scored.glob("[!.]*") if path.suffix.lower() in IMAGE_SUFFIXES)
    remarks = [f"{len(loose)} images, such as {name}, are in no class folder and are left out." for name in loose[:1]]
    return Dataset(root, tuple(names), samples, tuple(remarks), has_boxes=False)


def _splits(root: Path) -> list[Path]:
    """The one that is scored, and then `train` if there is one."""
    children = {folder.name.casefold(): folder for folder in _folders(root)}
    found = {name: children[name] for name in _SPLITS if name in children and _folders(children[name])}
    train = [found.pop("train")] if "train" in found else []
    if found:
        return [next(iter(found.values())), *train]
    if train and children.keys() <= set(_SPLITS):  # beside `car` and `bus`, `train` is a class
        raise EdgeError(root, "it has no `val` folder with class folders in it", _ADVICE)
    return [root]


def _folders(parent: Path) -> list[Path]:
    try:
        return sorted(path for path in parent.iterdir() if path.is_dir() and not path.name.startswith(_HIDDEN))
    except OSError as error:
        raise EdgeError(parent, f"the folder cannot be read ({error.strerror})", "Check the path.") from error
