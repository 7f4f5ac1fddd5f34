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
        self._open_with, self._share_of = open_with, share_of
        self._copies = PerProcess(lambda: (threading.Lock(), dict[Engine, float]()))
        with holding_off_forks():
            self.provider = self._current().provider

    def run(self, array: np.ndarray) -> Tensors:
        with holding_off_forks():
            return self._current().run(array)

    def _current(self) -> Engine:
        """No engine can change its thread count once it is open, so each count has a copy."""
        cores = self._share_of
        threads = max(1, self.threads * threads_that_fit(cores) // cores) if cores else self.threads
        lock, last_used = self._copies.get()
        with lock:
            now = time.monotonic()
            engine = next((engine for engine in last_used if engine.threads == threads), None)
            for unused in [other for other, used in last_used.items() if now - used >= KEPT_S]:
                del last_used[unused]
            engine = engine or self._open_with(threads)
            last_used[engine] = now
            return engine
