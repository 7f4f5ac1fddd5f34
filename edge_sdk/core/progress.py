"""Progress of long work. It goes to stderr, so that stdout holds only results."""

import sys
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

Item = TypeVar("Item")
_LOG_INTERVAL_S = 10


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def track(items: Iterable[Item], description: str) -> Iterator[Item]:
    """A bar on a terminal; in a log, a line every few seconds."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import track as bar

        yield from bar(items, escape(description), console=Console(stderr=True), transient=True)
        return
    total = f"/{len(items)}" if isinstance(items, Sized) else ""
    last = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - last > _LOG_INTERVAL_S:
            say(f"{description}: {done}{total}")
            last = time.monotonic()
        yield item
