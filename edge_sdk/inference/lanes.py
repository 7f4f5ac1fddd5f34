"""A frame for each core. That gives more frames a second than all cores on one frame, and each frame takes longer."""

import queue
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from edge_sdk.core.forking import PerProcess
from edge_sdk.inference.sparse import SparseEngine

_MAX_LANES = 4  # each holds a copy of the model


class Lanes:
    """Engines that share `threads` among them, each opened when it is first needed."""

    def __init__(self, open_engine: Callable[[int], SparseEngine], threads: int) -> None:
        self.count = max(count for count in range(1, _MAX_LANES + 1) if threads % count == 0)
        self._open = lambda: open_engine(threads // self.count)
        self._idle = PerProcess(self._unopened)  # a forked child would never get back those that were lent out

    @contextmanager
    def borrow(self) -> Iterator[SparseEngine]:
        idle = self._idle.get()
        engine = idle.get()
        try:
            engine = engine or self._open()
            yield engine
        finally:
            idle.put(engine)

    def _unopened(self) -> queue.LifoQueue[SparseEngine | None]:
        idle: queue.LifoQueue[SparseEngine | None] = queue.LifoQueue()
        for _ in range(self.count):
            idle.put(None)
        return idle
