"""Finding users' files, and the folder for ours."""

import os
from collections.abc import Collection
from pathlib import Path

from edge_sdk.core.errors import EdgeError


def find_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The matching files at any depth, in a stable order, without hidden ones such as macOS's `._photo.jpg`.

    Links to folders are followed, unless they lead back into the search.
    """
    found, top, seen = [], folder.resolve(), set()

    def is_new(path: Path) -> bool:
        real = path.resolve()
        if real in seen or (path.is_symlink() and (real.is_relative_to(top) or top.is_relative_to(real))):
            return False
        seen.add(real)
        return True

    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [name for name in sorted(folders) if not name.startswith(".") and is_new(Path(parent, name))]
        found += [Path(parent, name) for name in files if not name.startswith(".")]
    return sorted(path for path in found if path.suffix.lower() in suffixes)


def native_path(path: Path) -> str:
    """For OpenCV and the engines, which fail or crash on a name that is not Unicode.

    It is absolute, so that FFmpeg does not take a name with a colon for a protocol.
    """
    text = str(path.absolute())
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise EdgeError(text, "a name in this path is not UTF-8", "Rename that file or folder.") from error
    return text


def cache_folder(name: str) -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "edge-sdk", name)
