"""A command's stdout and stderr, which may be closed, on a full disk, or piped into a reader that leaves."""

import errno
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO, cast


class OutputLostError(Exception):
    """Not an OSError, which argparse and Rich would handle in their own ways."""


class Outlet:
    """A text stream that remembers its first failure, and discards all text from then on."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream
        self.failure: OSError | None = None
        self.essential = False  # whether a failure ends the work

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream or io.StringIO(), name)

    def write(self, text: str) -> int:
        self._attempt(lambda stream: stream.write(text))
        return len(text)

    def flush(self) -> None:
        if self._stream:
            self._attempt(lambda stream: stream.flush())

    def _attempt(self, action: Callable[[TextIO], object]) -> None:
        if self.failure:
            return
        try:
            if self._stream is None:
                raise OSError(errno.EBADF, "it is closed")
            action(self._stream)
        except OSError as error:
            self.failure = error
            if self._stream:  # child processes would fail on it too, and so would Python's flush at exit
                with suppress(OSError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                    os.dup2(nowhere.fileno(), self._stream.fileno())
            if self.essential:
                raise OutputLostError from error


@contextmanager
def guarded_streams() -> Iterator[Outlet]:
    """Put both streams behind outlets, and give that of stdout."""
    # The next file to be opened would take a closed stream's number, and with it whatever a library prints.
    while (number := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(number, True)
    os.close(number)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show is no failure
    stdout = Outlet(sys.stdout)
    with redirect_stdout(cast(TextIO, stdout)), redirect_stderr(cast(TextIO, Outlet(sys.stderr))):
        try:
            yield stdout
        finally:
            stdout.essential = False
            stdout.flush()
