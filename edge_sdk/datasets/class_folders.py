"""A classifier's pictures, in a folder for each class."""

from pathlib import Path

import numpy as np

from edge_sdk.core.errors import EdgeError
from edge_sdk.datasets.samples import Dataset, Sample
from edge_sdk.media.images import find_images

_VALIDATION = ("val", "valid", "validation", "test")  # the first that is there is scored
_HIDDEN = (".", "__MACOSX")
_ADVICE = "Give a data.yaml, a COCO file, or for a classifier a folder such as val/ with val/cat/1.jpg in it."


class ClassFolders:
    """A folder of class folders, which is then all `val`, or a root of such splits. It answers as `DataYaml` does."""

    def __init__(self, root: Path) -> None:
        self.file = root
        self._splits = _find_splits(root)
        # Trainers number the sorted folders of `train`, and `val` may lack some of them.
        self.names = tuple(sorted({each.name for split in self._splits.values() for each in _folders(split)}))
        self._numbers = {name: number for number, name in enumerate(self.names)}

    def has(self, split: str) -> bool:
        return split in self._splits

    def images(self, split: str) -> list[Path]:
        if not self.has(split):
            raise EdgeError(self.file, f"it has no `{split}` folder with class folders in it", _ADVICE)
        found = [image for folder in _folders(self._splits[split]) for image in find_images(folder)]
        if not found:
            raise EdgeError(self._splits[split], "it has no class folders with images in them", _ADVICE)
        return found

    def dataset(self) -> Dataset:
        """The whole `val` split."""
        images = self.images("val")
        folder = self._splits["val"]
        loose = [image.name for image in find_images(folder) if image.parent == folder]
        remark = f"{len(loose)} images, such as {min(loose, default='')}, are in no class folder and are left out."
        return Dataset(self.file, self.names, list(map(self.sample, images)), (remark,) if loose else ())

    def sample(self, image: Path) -> Sample:
        split = next(folder for folder in self._splits.values() if image.is_relative_to(folder))
        number = self._numbers[image.relative_to(split).parts[0]]
        return Sample(image, np.array([[0.0, 0, 1, 1]]), np.array([number]), np.zeros(1, bool), whole_picture=True)


def _find_splits(root: Path) -> dict[str, Path]:
    children = {folder.name.casefold(): folder for folder in _folders(root)}
    found = {name: children[name] for name in ("train", *_VALIDATION) if name in children and _folders(children[name])}
    validation = next((found[name] for name in _VALIDATION if name in found), None)
    # Beside `car` and `bus`, `train` is a class.
    if not validation and not (found and children.keys() <= {"train", *_VALIDATION}):
        return {"val": root}
    return {name: folder for name, folder in (("train", found.get("train")), ("val", validation)) if folder}


def _folders(parent: Path) -> list[Path]:
    try:
        return sorted(path for path in parent.iterdir() if path.is_dir() and not path.name.startswith(_HIDDEN))
    except OSError as error:
        raise EdgeError(parent, f"the folder cannot be read ({error.strerror})", "Check the path.") from error
