"""Putting a finished bundle in its place without ever losing a file."""

import os
import shutil
import tempfile
from pathlib import Path

import msgspec

from edge_sdk.bundle import MANIFEST_NAME, field_digests, file_digest
from edge_sdk.errors import EdgeError
from edge_sdk.manifest import FORMAT_VERSION, Manifest
from edge_sdk.paths import native_path
from edge_sdk.versioned import read_versioned


def seal(folder: Path, manifest: Manifest) -> None:
    """Write the manifest, with the hash of every file beside it."""
    files = {file.name: file_digest(file) for file in sorted(folder.iterdir()) if file.name != MANIFEST_NAME}
    manifest = msgspec.structs.replace(manifest, files=files)
    encoded = msgspec.json.encode(
        msgspec.structs.replace(manifest, digests=field_digests(msgspec.json.encode(manifest)))
    )
    (folder / MANIFEST_NAME).write_bytes(msgspec.json.format(encoded, indent=1) + b"\n")


def replaceable_files(output: Path) -> set[str]:
    """The files that a new bundle at `output` may replace. Anything but a bundle or an empty folder is refused."""
    if not output.exists() or (output.is_dir() and not any(output.iterdir())):
        return set()
    try:
        manifest = read_versioned(output / MANIFEST_NAME, Manifest, FORMAT_VERSION, "")
    except EdgeError as error:
        cause = "it exists and is not a bundle that this release can read, so it will not be replaced"
        raise EdgeError(output, cause, "Give -o a new or empty folder.") from error
    if Path.cwd().is_relative_to(output.resolve()):
        raise EdgeError(output, "a bundle cannot be replaced from inside it", "Change to another folder first.")
    return {MANIFEST_NAME, *manifest.files}


def check_destination(output: Path) -> None:
    """Fail now, not after minutes of calibration."""
    native_path(output)
    replacing = replaceable_files(output)
    home = output.resolve().parent if replacing else output.resolve()
    home = next(folder for folder in (home, *home.parents) if folder.exists())
    if not (home.is_dir() and os.access(home, os.W_OK)):
        raise EdgeError(home, "the bundle cannot be written there", "Give -o a folder that you may write to.")


def publish(bundle: Path, output: Path) -> None:
    """An existing bundle stays whole until the new one is complete, and files that the user added to it are kept."""
    output = output.resolve()
    outdated = replaceable_files(output)
    extras = [path for path in output.iterdir() if path.name not in outdated] if outdated else []
    if clash := next((path for path in extras if (bundle / path.name).exists()), None):
        raise EdgeError(clash, "the new bundle needs this name, and the file is not the old bundle's", "Move it away.")
    fill_in_place = output.is_dir() and not outdated  # it may be a mount point, or someone's working folder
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
        elif outdated:
            _swap(staged, output, extras)
        else:
            staged.rename(output)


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
