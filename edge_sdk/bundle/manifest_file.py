"""The files that describe a bundle: its manifest, the manifest's hash, and the class names that users may edit."""

import hashlib
import json
from pathlib import Path
from typing import Any

import msgspec

from edge_sdk.bundle.manifest import FORMAT_VERSION, Manifest
from edge_sdk.bundle.migrations import migrate
from edge_sdk.bundle.rules import first_fault
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.versioned import parse_versioned
from edge_sdk.tasks import TASKS

MANIFEST_NAME = "manifest.json"
HASH_NAME = "manifest.sha256"
NAMES_NAME = "names.json"
DESCRIBING_FILES = (MANIFEST_NAME, HASH_NAME, NAMES_NAME)
RESTORE = "Copy the bundle again, or make a new one with edge-convert."
_UNDO = f"Class names are edited in {NAMES_NAME}, and nothing else may be. {RESTORE}"
_UPGRADE = "Upgrade Edge SDK."


def bundle_files(manifest: Manifest) -> tuple[str, ...]:
    """Every file of the bundle. Any other in its folder is the user's."""
    return (*((MANIFEST_NAME,) if manifest.format == 1 else DESCRIBING_FILES), *manifest.files)


def write_manifest(folder: Path, manifest: Manifest) -> None:
    fields = msgspec.to_builtins(manifest) | {"format": FORMAT_VERSION}
    (folder / NAMES_NAME).write_bytes(_encoded(fields.pop("names")))
    content = _encoded(fields)
    (folder / MANIFEST_NAME).write_bytes(content)
    (folder / HASH_NAME).write_bytes(_digest(content) + f"  {MANIFEST_NAME}\n".encode())


def read_manifest(file: Path) -> Manifest:
    """With its class names, and only if it can be relied on."""
    content = _read_bytes(file)
    fields = _fields(file, content)
    is_hashed = fields["format"] != 1
    if is_hashed and not _read_bytes(file.with_name(HASH_NAME)).startswith(_digest(content)):
        raise EdgeError(file, f"it was changed after conversion, and no longer matches {HASH_NAME}", _UNDO)
    if isinstance(task := fields.get("task"), str) and task not in TASKS:
        raise EdgeError(file, f"this release does not know the task {task}", _UPGRADE)
    next_step = _UPGRADE if is_hashed else RESTORE  # what has its hash is as some release wrote it
    manifest = _typed(file, fields, next_step)
    if fault := first_fault(manifest):
        raise EdgeError(file, fault, next_step)

    names_file = file.with_name(NAMES_NAME) if is_hashed else file
    if is_hashed:
        manifest = msgspec.structs.replace(manifest, names=_read_names(names_file))
    if (count := manifest.task.class_count(manifest.network.shapes)) not in (None, len(manifest.names)):
        raise EdgeError(names_file, f"there are {len(manifest.names)} names for {count} classes", "Give one for each.")
    return manifest


def read_unchecked(file: Path) -> Manifest:
    """Enough to replace a bundle, which may be a damaged one. `read_edited_names` has the names."""
    return _typed(file, _fields(file, _read_bytes(file)), RESTORE)


def read_edited_names(folder: Path, manifest: Manifest) -> tuple[str, ...]:
    file = folder / NAMES_NAME
    return _read_names(file) if manifest.format != 1 and file.exists() else manifest.names


def _encoded(content: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(content), indent=1) + b"\n"


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def _fields(file: Path, content: bytes) -> dict[str, Any]:
    next_step = _UNDO if file.with_name(HASH_NAME).exists() else RESTORE
    return migrate(parse_versioned(file, content, dict, FORMAT_VERSION, next_step))


def _typed(file: Path, fields: dict[str, Any], next_step: str) -> Manifest:
    try:
        return msgspec.convert(fields, Manifest)
    except msgspec.ValidationError as error:
        raise EdgeError(file, f"it cannot be read ({error})", next_step) from error


def _read_names(file: Path) -> tuple[str, ...]:
    try:
        return tuple(map(str, msgspec.convert(json.loads(_read_bytes(file)), list[str | int])))
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        next_step = 'Write them as in ["cat", "dog"], and save the file as UTF-8.'
        raise EdgeError(file, f"the class names cannot be read ({error})", next_step) from error


def _read_bytes(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        cause = f"it cannot be read ({error.strerror})" if file.exists() else "the bundle lacks this file"
        raise EdgeError(file, cause, RESTORE) from error
