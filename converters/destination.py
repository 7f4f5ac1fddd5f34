"""Putting a finished bundle in its place without ever losing a file."""

import os
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

import msgspec

from edge_sdk.bundle.manifest import Manifest
from edge_sdk.bundle.manifest_file import (
    DESCRIBING_FILES,
    MANIFEST_NAME,
    bundle_files,
    read_edited_names,
    read_unchecked,
    write_manifest,
)
from edge_sdk.bundle.reading import file_digest
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.paths import native_path
from edge_sdk.core.progress import say
from edge_sdk.datasets.names import numbered_names


def seal(folder: Path, manifest: Manifest) -> None:
    """Write the manifest, with the hash of every file beside it."""
    files = {file.name: file_digest(file) for file in sorted(folder.iterdir()) if file.name not in DESCRIBING_FILES}
    write_manifest(folder, msgspec.structs.replace(manifest, files=files))


def existing_bundle(output: Path) -> Manifest | None:
    """The bundle that a new one at `output` would replace. Anything but a bundle or an empty folder is refused."""
    if not output.exists() or (output.is_dir() and not any(output.iterdir())):
        return None
    try:
        manifest = read_unchecked(output / MANIFEST_NAME)
    except EdgeError as error:
        cause = "it exists and is not a bundle that this release can read, so it will not be replaced"
        raise EdgeError(output, cause, "Give -o a new or empty folder.") from error
    if Path.cwd().is_relative_to(output.resolve()):
        raise EdgeError(output, "a bundle cannot be replaced from inside it", "Change to another folder first.")
    return msgspec.structs.replace(manifest, names=read_edited_names(output, manifest))


def bundle_to_replace(output: Path, source_sha256: str, output_was_chosen: bool) -> Manifest | None:
    """Another model's bundle is replaced only in a folder that the user named."""
    old = existing_bundle(output)
    if old and old.source_sha256 != source_sha256 and not output_was_chosen:
        origin = "another model" if old.source_sha256 else "a model that it does not identify"
        cause = f"it holds the bundle of {origin} ({old.source})"
        raise EdgeError(output, cause, f"Give -o a new folder, or -o {output} to replace it.")
    return old


def surviving_names(old: Manifest | None, new: Manifest) -> tuple[str, ...]:
    """Names that the user gave to the replaced bundle stay, where the classes are known to be the same."""
    if old is None or old.names in (new.names, old.source_names, numbered_names(len(old.names))):
        return new.names
    if _has_same_classes(old, new) and len(old.names) == len(new.names):
        say("Keeping the class names of the bundle that is replaced; --names sets others")
        return old.names
    say(f"The bundle that is replaced may have other classes, so its names are not kept: {', '.join(old.names)}")
    return new.names


def _has_same_classes(old: Manifest, new: Manifest) -> bool:
    if old.source_sha256 is None:  # the first release kept only the file's name: enough to prefer names to numbers
        return old.source == new.source and new.names == numbered_names(len(new.names))
    return old.source_sha256 == new.source_sha256 or (bool(new.source_names) and old.source_names == new.source_names)


def check_destination(output: Path) -> None:
    """Fail now, not after minutes of calibration."""
    native_path(output)
    replacing = existing_bundle(output)
    _users_files(output, replacing, DESCRIBING_FILES)
    home = output.resolve().parent if replacing else output.resolve()
    home = next(folder for folder in (home, *home.parents) if folder.exists())
    if not (home.is_dir() and os.access(home, os.W_OK)):
        raise EdgeError(home, "the bundle cannot be written there", "Give -o a folder that you may write to.")


def publish(bundle: Path, output: Path) -> None:
    """An existing bundle stays whole until the new one is complete, and files that the user added to it are kept."""
    output = output.resolve()
    old = existing_bundle(output)
    extras = _users_files(output, old, [file.name for file in bundle.iterdir()])
    fill_in_place = output.is_dir() and not old  # it may be a mount point, or someone's working folder
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        prefix=f".{output.name}-", dir=output if fill_in_place else output.parent
    ) as scratch:
        staged = Path(scratch, "new")
        staged.mkdir()
        for file in bundle.iterdir():
            shutil.copyfile(file, staged / file.name)
        if fill_in_place:
            for file in sorted(staged.iterdir(), key=lambda file: file.name == MANIFEST_NAME):
                file.rename(output / file.name)
        elif old:
            _swap(staged, output, extras)
        else:
            staged.rename(output)


def _users_files(output: Path, old: Manifest | None, needed: Collection[str]) -> list[Path]:
    """What the user added to the old bundle's folder. None may have a name that the new bundle needs."""
    extras = [path for path in output.iterdir() if path.name not in bundle_files(old)] if old else []
    if clash := next((path for path in extras if path.name.lower() in map(str.lower, needed)), None):
        raise EdgeError(clash, "the new bundle needs this name, and the file is not the old bundle's", "Move it away.")
    return extras


def _swap(staged: Path, output: Path, extras: list[Path]) -> None:
    previous = staged.parent.with_name(f"{staged.parent.name}-previous")  # outside what a failure cleans up
    try:
        output.rename(previous)
        staged.rename(output)
    finally:
        if not output.exists():
            previous.rename(output)
    for path in extras:
        (previous / path.name).rename(path)
    shutil.rmtree(previous)
