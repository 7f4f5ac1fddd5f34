"""Opening a bundle: nothing reaches an engine until the manifest and every file check out."""

import hashlib
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from edge_sdk.bundle.manifest import Manifest
from edge_sdk.bundle.manifest_file import MANIFEST_NAME, RESTORE, bundle_files, read_manifest
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.paths import native_path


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
        return sum((self.path / name).stat().st_size for name in bundle_files(self.manifest))

    def check_files(self, keep: Collection[str] = ()) -> dict[str, bytes]:
        """Read each file once. Those in `keep` are returned, as the very bytes that were checked."""
        contents = {}
        for name, digest in self.manifest.files.items():
            file = self.path / name
            if not file.is_file():
                raise EdgeError(file, "the bundle lacks this file", RESTORE)
            if name in keep:
                contents[name] = file.read_bytes()
            if digest != (hashlib.sha256(contents[name]).hexdigest() if name in keep else file_digest(file)):
                raise EdgeError(file, "the file is truncated or was changed after conversion", RESTORE)
        return contents


def file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def open_bundle(path: str | os.PathLike[str]) -> Bundle:
    bundle = find_bundle(path)
    bundle.check_files()
    return bundle


def find_bundle(path: str | os.PathLike[str]) -> Bundle:
    """Only its manifest is checked."""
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
    return Bundle(folder, read_manifest(folder / MANIFEST_NAME))
