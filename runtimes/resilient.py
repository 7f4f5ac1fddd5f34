"""An engine that is opened again when the one in use no longer suits: after a fork, or while cores are taken."""

import threading
import time
from collections.abc import Callable

import numpy as np

from edge_sdk.core.tensors import Tensors
from edge_sdk.runtimes import Engine
from edge_sdk.runtimes.forking import PerProcess, holding_off_forks

KEPT_S = 30  # how long an unused copy of the model stays in memory, ready for the next change of load


class ResilientEngine:
    """`threads` is the most that it uses, and `threads_now` says how many the next frame gets."""

    def __init__(self, open_with: Callable[[int], Engine], threads: int, threads_now: Callable[[], int]) -> None:
        self.threads = threads
        self._threads_now = threads_now
        self._copies = PerProcess(lambda: _Copies(open_with))
        with holding_off_forks():
            self.provider = self._current().provider

    def run(self, array: np.ndarray) -> Tensors:
        with holding_off_forks():
            return self._current().run(array)

    def _current(self) -> Engine:
        return self._copies.get().with_threads(self._threads_now())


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
