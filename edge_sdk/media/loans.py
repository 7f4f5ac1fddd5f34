"""The frames that a stream has read ahead of its results, so that their source can take them back."""

import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import Any, TypeVar

from edge_sdk.core.errors import EdgeError

Item = TypeVar("Item")
_reading = threading.local()


def current_loan() -> "Loan | None":
    """That of the stream which this thread reads for, through whatever iterators lie between."""
    return getattr(_reading, "loan", None)


class Loan:
    def __init__(self, direct: bool) -> None:
        self.direct = direct  # whether the stream was given the source itself, so that a frame makes one result
        self.recalled_by: str | None = None
        self._lock = threading.Lock()
        self._asked = self._answered = 0
        self._owed: deque[tuple[int, Any]] = deque()  # each frame, by the number of the result it was read for

    def ask(self, frames: Iterable[Item]) -> Iterator[Item]:
        """For the stream's reading thread."""
        _reading.loan = self
        for frame in frames:
            self._asked += 1
            yield frame
            _reading.loan = self  # another thread may have taken over

    def answer(self, results: Generator[Item, None, None]) -> Generator[Item, None, None]:
        """For the stream's caller."""
        with closing(results):
            for result in results:
                self._settle(self._answered + 1)
                yield result
        self._settle(self._asked + 1)

    def record(self, frame: object) -> None:
        with self._lock:
            self._owed.append((self._asked, frame if self.direct else None))

    def recall(self, source: str) -> list[Any]:
        """End the stream, and give what it had no result for yet."""
        with self._lock:
            self.recalled_by = source
            return [frame for _, frame in self._owed]

    def check(self) -> None:
        if self.recalled_by is not None:
            raise EdgeError(
                self.recalled_by,
                "a stream and another loop read this video at once, so each would miss the other's frames",
                "To have frames beside their results, call the detector on each frame, or open a file twice.",
            )

    def _settle(self, answered: int) -> None:
        with self._lock:
            self.check()
            self._answered = answered
            while self._owed and self._owed[0][0] < answered:
                self._owed.popleft()
