"""The errors that users see."""

import os
import re
from importlib import import_module
from types import ModuleType

from edge_sdk.core.redaction import is_address, redact, redact_prose

# As the system, OpenCV, PyTorch, ONNX Runtime, C++ and the dynamic loader put it.
_NO_MEMORY = re.compile(
    r"(can't|cannot|failed to) allocate memory|insufficient memory|bad_alloc|failed to map segment", re.IGNORECASE
)


class EdgeError(Exception):
    """A failure that the user can act on: where it is, what caused it and what to do next. It shows no password."""

    def __init__(self, place: object, cause: str, next_step: str) -> None:
        self.place = redact(str(place))
        self.cause, self.next_step = (redact_prose(text.replace(str(place), self.place)) for text in (cause, next_step))
        super().__init__(self.place, self.cause, self.next_step)

    def __str__(self) -> str:
        return f"{self.place}: {self.cause.rstrip('.')}. {self.next_step}"


def refuse_address(*paths: object) -> None:
    """Call it before using a user's paths: a library's error, or a new folder's name, would show a URL's password."""
    for path in paths:
        if isinstance(path, str | os.PathLike) and is_address(os.fsdecode(path)):
            raise EdgeError(
                os.fsdecode(path),
                "this looks like a network address, and a local path is needed here",
                "Give a path on this machine. A camera's address is a source for edge-run or Video, as in rtsp://host.",
            )


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or bool(_NO_MEMORY.search(str(error)))


def first_line(error: BaseException) -> str:
    """A library's error, cut to what fits inside one of our messages."""
    return next((line.strip() for line in str(error).splitlines() if line.strip()), type(error).__name__)[:400]


def describe_exit(status: int, stderr: str) -> str:
    """How a child process ended, and its last words."""
    how = f"signal {-status}" if status < 0 else f"exit status {status}"
    return ": ".join([how, *stderr.strip().splitlines()[-1:]])[:400]


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise EdgeError(
            module,
            f"this package is needed but cannot be imported ({first_line(error)})",
            f'In the Edge SDK folder, run: pip install ".[{extra}]"',
        ) from error
