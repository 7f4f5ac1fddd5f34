"""Reading the kernel's small files."""

import os
from pathlib import Path


def read_text(file: Path) -> str | None:
    """The file's content, or None where it is absent or its device does not answer."""
    try:
        # A powered-down sensor answers EAGAIN, which Python's buffered files turn into a TypeError.
        descriptor = os.open(file, os.O_RDONLY)
        try:
            return os.read(descriptor, 4096).decode(errors="replace").strip("\0 \n")
        finally:
            os.close(descriptor)
    except OSError:
        return None


def read_int(file: Path) -> int | None:
    try:
        return int((read_text(file) or "").partition(" ")[0])  # a unit may follow
    except ValueError:
        return None


def is_forbidden(path: Path) -> bool:
    try:
        os.close(os.open(path, os.O_RDONLY))
    except OSError as error:
        return isinstance(error, PermissionError)
    return False
