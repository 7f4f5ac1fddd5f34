"""Surviving `fork`. A child inherits its parent's locks and thread pools, but none of the threads behind them."""

import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

from edge_sdk.core.errors import EdgeError

Value = TypeVar("Value")

_LONGEST_WAIT_S = 10  # for other threads' work, which might itself be waiting for the thread that forks
_PF_FORKNOEXEC = 0x40  # Linux's mark on a process that has not started another program since it was forked

_generation = 0  # tells a process from an ancestor whose id it was given again
_gpu_owner: tuple[int, int] | None = None
_gate = threading.RLock()
_working_threads: list[int] = []
_pool_owners: WeakValueDictionary[int, object] = WeakValueDictionary()
_held_over_fork: list[object] = []


def this_process() -> tuple[int, int]:
    return os.getpid(), _generation


class PerProcess(Generic[Value]):
    """A value that each process makes for itself, when it first needs it."""

    def __init__(self, make: Callable[[], Value]) -> None:
        self._make = make
        self._values: dict[tuple[int, int], Value] = {}

    def get(self) -> Value:
        process = this_process()
        return self._values[process] if process in self._values else self._values.setdefault(process, self._make())


@contextmanager
def holding_off_forks() -> Iterator[None]:
    """A fork waits for this block, so that no library's own lock reaches the child held."""
    with _gate:
        _working_threads.append(threading.get_ident())
    try:
        yield
    finally:
        _working_threads.remove(threading.get_ident())


def never_free_in_children(pool_owner: object) -> None:
    """Its destructor would wait there for threads that do not exist, or end a session of the parent's."""
    _pool_owners[id(pool_owner)] = pool_owner


def claim_gpu(place: str) -> None:
    """Call before any use of a GPU. Once a process has started a driver, it hangs or fails in that one's children."""
    global _gpu_owner
    _gpu_owner = _gpu_owner or this_process()
    if _gpu_owner != this_process():
        raise EdgeError(
            place,
            "this process was forked from one that had opened a GPU, and GPU drivers do not survive a fork",
            "Load only in the workers (in gunicorn, without --preload), or start them with the 'spawn' method.",
        )


def _has_fork_mark() -> bool:
    with suppress(OSError):
        return bool(int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]) & _PF_FORKNOEXEC)
    return False


def _skip_native_destructors() -> None:
    """End right after Python's shutdown. GPU drivers and PyTorch would go on to wait for their parent's threads."""
    if hasattr(libc := ctypes.CDLL(None), "on_exit"):
        libc.on_exit(libc._exit, None)


_fork_mark = PerProcess(_has_fork_mark)
_skipping_native_destructors = PerProcess(_skip_native_destructors)
_fresh_thread = PerProcess(lambda: ThreadPoolExecutor(1, "edge-sdk-openmp"))


def is_forked() -> bool:
    """Also if we were first imported after the fork."""
    return _generation > 0 or _fork_mark.get()


def ensure_clean_exit() -> None:
    """Call before an engine starts threads. One that reuses a dead thread's stack would be waited for in its place."""
    if "torch" in sys.modules and is_forked():
        _skipping_native_destructors.get()


def with_working_openmp(work: Callable[[], Value]) -> Value:
    """GNU OpenMP keeps a pool for each calling thread. The one that forked would wait for its parent's for ever."""
    if threading.get_native_id() == os.getpid() and is_forked():
        return _fresh_thread.get().submit(work).result()
    return work()


def _before_fork() -> None:
    _gate.acquire()
    deadline = time.monotonic() + _LONGEST_WAIT_S
    while set(_working_threads) - {threading.get_ident()} and time.monotonic() < deadline:
        time.sleep(0.001)
    # The child drops what only other threads refer to, before it gives us a turn.
    _held_over_fork[:] = [reference() for reference in _pool_owners.valuerefs()]


def _after_fork_in_parent() -> None:
    _held_over_fork.clear()
    _gate.release()


def _after_fork_in_child() -> None:
    global _gate, _generation
    _gate = threading.RLock()
    _generation += 1
    _working_threads[:] = [thread for thread in _working_threads if thread == threading.get_ident()]
    for pool_owner in _held_over_fork:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(pool_owner))  # unlike a global, this outlasts Python's shutdown
    if _gpu_owner:
        _skipping_native_destructors.get()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child)
