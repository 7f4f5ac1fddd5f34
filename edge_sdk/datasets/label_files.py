"""Which YOLO label file belongs to which image."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from edge_sdk.core.errors import EdgeError
from edge_sdk.datasets.text_files import read_text
from edge_sdk.media.images import IMAGE_SUFFIXES

_NAMING = "Name each label file after its image: photo.txt or photo.jpg.txt for photo.jpg."


class LabelFiles:
    """`images` are those that are scored together, no two of which may claim one file."""

    def __init__(self, images: Sequence[Path]) -> None:
        self._listing = cache(_list_folder)
        self._label_folders = cache(self._find_label_folders)
        self._images = images
        self._owners = defaultdict(list)
        for image in images:
            self._owners[self._search(image)].append(image)

    def find(self, image: Path) -> Path | None:
        file = self._search(image)
        if file and len(owners := self._owners.get(file, [])) > 1:
            cause = f"it could hold the labels of {owners[0].name} or of {owners[1].name}"
            raise EdgeError(file, cause, f"Remove one image, or give each a file such as {owners[0].name}.txt.")
        return file

    def review(self, place: Path) -> tuple[str, ...]:
        """A few strays are usual. Many images without a file, beside many files without an image, are misnamed."""
        bare = self._owners.get(None, [])
        strays = [file for folder in dict.fromkeys(i.parent for i in self._images) for file in self._strays(folder)]
        if not strays:
            return ()
        facts = f"{len(strays)} label files, such as {strays[0].name}, have no image"
        if bare:
            facts += f", and {len(bare)} images, such as {bare[0].name}, have no label file"
        if min(len(bare), len(strays)) > max(2, len(self._images) / 10):
            raise EdgeError(place, facts, f"{_NAMING} If those images hold no object, remove the stray files.")
        return (f"{facts}{' and count as background' if bare else ''}.",)

    def _search(self, image: Path) -> Path | None:
        for folder in self._label_folders(image.parent):
            files = [file for name in (image.name, image.stem) for file in self._named(folder, f"{name}.txt")]
            # Beside 1.png, the 1.txt is that image's, and 1.jpg.txt this one's.
            if len(files) > 1 and not self._has_twin(image) and len({tuple(read_text(f).split()) for f in files}) > 1:
                cause = f"both {files[0].name} and {files[1].name} hold its labels, and they differ"
                raise EdgeError(image, cause, f"Remove one of them from {folder}.")
            if files:
                return files[0]
        return None

    def _has_twin(self, image: Path) -> bool:
        listing = self._listing(image.parent)
        return sum(_folded(image.stem + suffix) in listing for suffix in IMAGE_SUFFIXES) > 1

    def _strays(self, image_folder: Path) -> list[Path]:
        images = [Path(name) for name in self._listing(image_folder) if Path(name).suffix in IMAGE_SUFFIXES]
        expected = {"classes.txt", *(f"{name}.txt" for image in images for name in (image.name, image.stem))}
        listing = self._listing(self._label_folders(image_folder)[0])
        return [files[0] for name, files in listing.items() if name.endswith(".txt") and name not in expected]

    def _find_label_folders(self, image_folder: Path) -> list[Path]:
        """An `images` in the path becomes `labels`, the last one first. Files may also lie beside the images."""
        mirrors = [
            labels / image_folder.relative_to(folder)
            for folder in (image_folder, *image_folder.parents)
            if _folded(folder.name) == "images"
            for labels in self._named(folder.parent, "labels")
        ]
        return [*filter(Path.is_dir, mirrors), image_folder]

    def _named(self, folder: Path, name: str) -> list[Path]:
        """The entry of that name, or else those that Windows or macOS would open for it."""
        alike = self._listing(folder).get(_folded(name), [])
        return [path for path in alike if path.name == name] or alike


def _list_folder(folder: Path) -> dict[str, list[Path]]:
    entries = defaultdict(list)
    for path in sorted(folder.iterdir()) if folder.is_dir() else ():
        if not path.name.startswith("."):
            entries[_folded(path.name)].append(path)
    return entries


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
