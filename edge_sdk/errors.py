"""The errors that users see."""

from importlib import import_module
from types import ModuleType


class EdgeError(Exception):
    """A failure that the user can act on: where it is, what caused it and what to do next."""

    def __init__(self, place: object, cause: str, next_step: str) -> None:
        super().__init__(str(place), cause, next_step)
        self.place = str(place)
        self.cause = cause
        self.next_step = next_step

    def __str__(self) -> str:
        return f"{self.place}: {self.cause.rstrip('.')}. {self.next_step}"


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
