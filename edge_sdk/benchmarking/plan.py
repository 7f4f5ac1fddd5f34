"""What to measure, and in which order."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from msgspec import Struct

from edge_sdk.core.progress import say

Item = TypeVar("Item")
_COOL_ENOUGH_C = 2.0
_COOLING_POLL_S = 0.5


class Plan(Struct, frozen=True, kw_only=True):
    duration_s: float = 5.0  # timed for each bundle, over all its blocks
    blocks: int = 1
    fps: float | None = None  # frame n is due n / fps after the first, or as soon as it can. None: back to back
    warmup_s: float = 0.5  # each block warms up for this long, and for `warmup_frames`
    warmup_frames: int = 3
    idle_s: float = 2.0  # of idle power before and after each block, where there is a power sensor
    cooldown_s: float = 60.0  # the longest wait between blocks
    device: str = "cpu"
    threads: int | None = None
    stem: str | None = None
    images: str | None = None  # an image or a folder. None: a generated frame

    @property
    def block_s(self) -> float:
        return self.duration_s / self.blocks


def alternate(items: Sequence[Item], blocks: int) -> list[Item]:
    """A B B A A B ...: a steady drift in temperature or load falls on every item alike."""
    return [item for block in range(blocks) for item in (reversed(items) if block % 2 else items)]


def cool_down(read_c: Callable[[], float | None], start_c: float | None, limit_s: float) -> str | None:
    """Wait until the device is about as cool as it started. If it is not by the limit, return a note that says so."""
    if start_c is None:
        return None
    deadline = time.monotonic() + limit_s
    announced = False
    while (now_c := read_c()) is not None and now_c > start_c + _COOL_ENOUGH_C:
        if time.monotonic() >= deadline:
            return f"A block started above the first one's {start_c:.0f} °C. A longer --cooldown evens that out."
        if not announced:
            say(f"Cooling down from {now_c:.0f} °C to {start_c + _COOL_ENOUGH_C:.0f} °C, for {limit_s:g} s at most")
            announced = True
        time.sleep(_COOLING_POLL_S)
    return None
