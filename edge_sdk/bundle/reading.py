"""Opening a bundle: nothing reaches an engine until the manifest and every file check out."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

from edge_sdk.bundle.manifest import FORMAT_VERSION, Manifest
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.paths import native_path
from edge_sdk.core.versioned import read_versioned

MANIFEST_NAME = "manifest.json"
_GUARDED_FIELDS = ("engine", "input", "head", "network", "stem", "staged", "files")
_RESTORE = "Copy the bundle again, or make a new one with edge-convert."


@dataclass(frozen=True)
class Bundle:
    path: Path
    manifest: Manifest

    @property
    def size_bytes(self) -> int:
        """The size of the whole network's files."""
        return sum((self.path / name).stat().st_size for name in self.manifest.network.files)

    @property
    def folder_bytes(self) -> int:
        """What has to be copied to a device."""
        return sum((self.path / name).stat().st_size for name in (MANIFEST_NAME, *self.manifest.files))


def file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def open_bundle(path: str | os.PathLike[str]) -> Bundle:
    folder = Path(path)
    if folder.is_file() and folder.name == MANIFEST_NAME:
        raise EdgeError(
            folder, "this is only the manifest, and a bundle is its folder", f"Give {folder.absolute().parent}."
        )
    if folder.is_file():
        # A PyTorch checkpoint is a ZIP archive too, so the suffix decides.
        if folder.suffix.lower() == ".zip":
            raise EdgeError(folder, "this is a ZIP archive, and a bundle is a folder", "Unzip it first.")
        raise EdgeError(folder, "this is a file, and a bundle is a folder", "Give the folder that edge-convert wrote.")
    if not (folder / MANIFEST_NAME).is_file():
        cause = f"this is not a bundle: it has no {MANIFEST_NAME}" if folder.exists() else "there is no such folder"
        raise EdgeError(folder, cause, "Give the folder that edge-convert wrote.")
    native_path(folder)
    manifest = read_manifest(folder / MANIFEST_NAME)
    for name, digest in manifest.files.items():
        file = folder / name
        if not file.is_file():
            raise EdgeError(file, "the bundle lacks this file", _RESTORE)
        if file_digest(file) != digest:
            raise EdgeError(file, "the file is truncated or was changed after conversion", _RESTORE)
    return Bundle(folder, manifest)


def field_digests(text: str | bytes) -> dict[str, str]:
    """Of a manifest as written, so that they hold whatever fields a later release adds. Class names may be edited."""
    fields = json.loads(text)
    canonical = {name: json.dumps(fields.get(name), sort_keys=True).encode() for name in _GUARDED_FIELDS}
    return {name: hashlib.sha256(value).hexdigest()[:16] for name, value in canonical.items()}


def read_manifest(file: Path) -> Manifest:
    manifest = read_versioned(file, Manifest, FORMAT_VERSION, _RESTORE)
    for name, digest in field_digests(file.read_bytes()).items():
        if manifest.digests.get(name) != digest:
            raise EdgeError(file, f"`{name}` was changed after conversion, and no longer describes the model", _RESTORE)
    if manifest.head:
        level = manifest.head.levels[0]
        (scores,) = (output for output in manifest.network.outputs if output.name == level.classes)
        if (count := scores.shape[1] // level.predictions_per_cell) != len(manifest.names):
            raise EdgeError(file, f"there are {len(manifest.names)} names for {count} classes", "Give one for each.")
    return manifest
