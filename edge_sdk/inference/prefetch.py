"""Running an iterator ahead of its consumer."""

import queue
import threading
import weakref
from collections.abc import Generator, Iterable
from typing import Any, TypeVar

from edge_sdk.core.errors import EdgeError
from edge_sdk.core.forking import this_process

Item = TypeVar("Item")
_END = object()


def prefetch(items: Iterable[Item], ahead: int = 1) -> Generator[Item, None, None]:
    """Yield `items` in order, while a thread produces the next `ahead`. Its errors are raised in their place."""
    ready: queue.SimpleQueue[tuple[Any, BaseException | None]] = queue.SimpleQueue()
    wanted = threading.Semaphore(ahead - 1)
    abandoned = threading.Event()

    def produce() -> None:
        try:
            for item in items:
                ready.put((item, None))
                wanted.acquire()
                if abandoned.is_set():
                    return
            ready.put((_END, None))
        except BaseException as error:
            ready.put((_END, error))

    def stop() -> None:
        if this_process() == process:
            abandoned.set()
            wanted.release()
            if producer is not threading.current_thread():  # garbage may be collected in any thread
                producer.join(timeout=2)

    # A daemon, and a bounded wait for it: a stalled camera must not hang the program's exit.
    producer = threading.Thread(target=produce, name="edge-sdk-prefetch", daemon=True)
    process = this_process()
    producer.start()
    # Python kills a daemon that comes back from C++ during shutdown, which aborts the process.
    stop_now_or_at_exit = weakref.finalize(producer, stop)
    try:
        while this_process() == process:
            item, error = ready.get()
            if error:
                raise error
            if item is _END:
                return
            wanted.release()
            yield item
        raise EdgeError("stream", "it was started before this process was forked", "Start a new one in this process.")
    finally:
        stop_now_or_at_exit()
