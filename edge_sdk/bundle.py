"""Opening a bundle: nothing reaches an engine until the manifest and every file check out."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import msgspec

from edge_sdk.errors import EdgeError
from edge_sdk.manifest import FORMAT_VERSION, Manifest

MANIFEST_NAME = "manifest.json"
_RESTORE = "Copy the bundle again, or make a new one with edge-convert."


@dataclass(frozen=True)
class Bundle:
    path: Path
    manifest: Manifest

    @property
    def size_bytes(self) -> int:
        """The size of the files that the engine loads."""
        return sum((self.path / name).stat().st_size for name in self.manifest.network.files)


class _Versioned(msgspec.Struct):
    format: int


def file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def open_bundle(path: str | os.PathLike[str]) -> Bundle:
    folder = Path(path)
    if not (folder / MANIFEST_NAME).is_file():
        cause = f"this is not a bundle: it has no {MANIFEST_NAME}" if folder.exists() else "there is no such folder"
        raise EdgeError(folder, cause, "Give the folder that edge-convert wrote.")
    manifest = read_manifest(folder / MANIFEST_NAME)
    for name, digest in manifest.files.items():
        file = folder / name
        if not file.is_file():
            raise EdgeError(file, "the bundle lacks this file", _RESTORE)
        if file_digest(file) != digest:
            raise EdgeError(file, "the file is truncated or was changed after conversion", _RESTORE)
    return Bundle(folder, manifest)


def read_manifest(file: Path) -> Manifest:
    try:
        text = file.read_text(encoding="utf-8-sig")
        version = msgspec.json.decode(text, type=_Versioned).format
        if version > FORMAT_VERSION:
            cause = f"the bundle has format {version}, and this release reads up to {FORMAT_VERSION}"
            raise EdgeError(file, cause, "Upgrade Edge SDK.")
        manifest = msgspec.json.decode(text, type=Manifest)
    except (OSError, ValueError, RecursionError, msgspec.DecodeError) as error:
        raise EdgeError(file, f"the manifest cannot be read ({error})", _RESTORE) from error
    if contradiction := _contradiction(manifest):
        raise EdgeError(file, contradiction, _RESTORE)
    return manifest


def _contradiction(manifest: Manifest) -> str | None:
    """What an edit has made inconsistent, if anything."""
    needed = set(manifest.network.files)
    if manifest.stem:
        needed |= {manifest.stem.weights, *manifest.stem.trunk.files}
    if unlisted := needed - manifest.files.keys():
        return f"{min(unlisted)} has no hash under `files`"
    if len(manifest.network.files) != (2 if manifest.engine == "ncnn" else 1):
        return f"the network's files are not those of a {manifest.engine} model"
    if manifest.head is None:
        return None

    spec = manifest.input
    shapes = {output.name: output.shape for output in manifest.network.outputs}
    for level in manifest.head.levels:
        if spec.stride % level.stride or spec.height % spec.stride or spec.width % spec.stride:
            return f"the input size and stride do not fit the head's stride of {level.stride}"
        if (manifest.head.coding == "anchors") != bool(level.anchors):
            return f"the anchors do not fit boxes coded as {manifest.head.coding!r}"
        grid = (spec.height // level.stride, spec.width // level.stride)
        for name in filter(None, (level.box, level.classes, level.objectness)):
            if shapes.get(name, ())[2:] != grid:
                return f"the network has no output {name!r} of {grid[0]}x{grid[1]} cells"
        class_count = shapes[level.classes][1] // max(len(level.anchors), 1)
        if class_count != len(manifest.names):
            return f"there are {len(manifest.names)} names for {class_count} classes"
    return None
