"""An engine that is opened again when the one in use no longer suits: after a fork, or while cores are taken."""

import threading
import time
from collections.abc import Callable

import numpy as np

from edge_sdk.core.forking import PerProcess, holding_off_forks
from edge_sdk.core.tensors import Tensors
from edge_sdk.runtimes import Engine
from edge_sdk.runtimes.contention import threads_that_fit

KEPT_S = 30  # how long an unused copy of the model stays in memory, ready for the next change of load


class ResilientEngine:
    """If `threads` is its share of a number of cores, it uses as large a share of those that are free."""

    def __init__(self, open_with: Callable[[int], Engine], threads: int, share_of: int | None) -> None:
        self.threads = threads
        self._share_of = share_of
        self._copies = PerProcess(lambda: _Copies(open_with))
        with holding_off_forks():
            self.provider = self._current().provider

    def run(self, array: np.ndarray) -> Tensors:
        with holding_off_forks():
            return self._current().run(array)

    def _current(self) -> Engine:
        threads, cores = self.threads, self._share_of
        return self._copies.get().with_threads(max(1, threads * threads_that_fit(cores) // cores) if cores else threads)


class _Copies:
    """No engine can change its thread count once it is open."""

    def __init__(self, open_with: Callable[[int], Engine]) -> None:
        self._open_with = open_with
        self._lock = threading.Lock()
        self._last_used: dict[Engine, float] = {}

    def with_threads(self, threads: int) -> Engine:
        with self._lock:
            now = time.monotonic()
            engine = next((engine for engine in self._last_used if engine.threads == threads), None)
            self._last_used = {other: used for other, used in self._last_used.items() if now - used < KEPT_S}
            engine = engine or self._open_with(threads)
            self._last_used[engine] = now
            return engine
