"""Running an iterator ahead of its consumer."""

import queue
import threading
from collections.abc import Generator, Iterable
from typing import Any, TypeVar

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

    # A daemon, and a bounded wait for it: a stalled camera must not hang the program's exit.
    producer = threading.Thread(target=produce, name="edge-sdk-prefetch", daemon=True)
    producer.start()
    try:
        while True:
            item, error = ready.get()
            if error:
                raise error
            if item is _END:
                return
            wanted.release()
            yield item
    finally:
        abandoned.set()
        wanted.release()
        producer.join(timeout=2)
