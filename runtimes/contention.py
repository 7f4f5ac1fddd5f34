"""How many cores other programs leave free.

An engine's threads wait for each other after every layer. If one of them must also wait its turn on a core, a frame can
take twenty times as long as on a single thread.
"""

import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from edge_sdk.core.forking import PerProcess, is_forked
from edge_sdk.runtimes.cores import allowed_cpus

WINDOW_S = 0.25
CALM_S = 1.0  # how long cores must stay free before they are used again
_BACKGROUND_CORES = 0.25  # what an idle machine's own programs may take
_TICK_S = 1 / os.sysconf("SC_CLK_TCK") if hasattr(os, "sysconf") else 0.01


@dataclass(frozen=True)
class Usage:
    """Running totals, in seconds."""

    own: float
    idle: dict[int, float]  # of each CPU that we may use; empty where the system does not tell


def read_usage(stat: Path = Path("/proc/stat")) -> Usage:
    try:
        rows = {row[0]: row[1:] for row in map(str.split, stat.read_text().splitlines()) if row}
        # Idle, waiting for a disk, and stolen by a hypervisor: none of that is another program's work.
        idle = {cpu: _TICK_S * sum(int(rows[f"cpu{cpu}"][column]) for column in (3, 4, 7)) for cpu in allowed_cpus()}
    except (OSError, LookupError):
        idle = {}
    return Usage(time.process_time(), idle if any(idle.values()) else {})  # some sandboxes show only zeros


@dataclass(frozen=True)
class _Reading:
    time: float
    free_cores: float
    doubt: float  # the kernel rounds each CPU's total to a tick


class CoreWatch:
    """Reads the machine when it is asked, a few times a second at most. It has no thread, and needs no lock."""

    def __init__(
        self, wary: bool, read: Callable[[], Usage] = read_usage, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._wary, self._read, self._clock = wary, read, clock
        self._start = clock(), read()
        self._readings: list[_Reading] = []

    def threads_that_fit(self, most: int) -> int:
        """All of them, or three quarters, a half, a quarter and so on. Each count needs a copy of the model."""
        readings = self._recent_readings()
        if all(reading.free_cores + reading.doubt + _BACKGROUND_CORES >= most for reading in readings):
            return most
        # No allowance here. On a full machine, threads get nearly a core each, which must not pass for free ones.
        free = min(reading.free_cores for reading in readings)
        steps = [most * 3 // 4, *(most >> halvings for halvings in range(1, most.bit_length()))]
        return next((threads for threads in steps if 1 <= threads <= free), 1)

    def _recent_readings(self) -> list[_Reading]:
        (start, before), now = self._start, self._clock()
        if now - start >= WINDOW_S:
            usage = self._read()
            recent = [reading for reading in self._readings if now - reading.time < CALM_S]
            self._start, self._readings = (now, usage), [*recent, _compare(before, usage, start, now)]
        if self._readings:
            return self._readings
        return [_Reading(now, 0, 0) if self._wary and before.idle else _compare(before, self._read(), start, now)]


def _compare(before: Usage, after: Usage, start: float, end: float) -> _Reading:
    cpus = before.idle.keys() & after.idle.keys()
    if not cpus or end <= start:
        return _Reading(end, math.inf, 0)
    free = after.own - before.own + sum(after.idle[cpu] - before.idle[cpu] for cpu in cpus)
    return _Reading(end, min(len(cpus), free / (end - start)), _TICK_S * math.sqrt(len(cpus)) / (end - start))


# Forked workers start together, so none of them trusts the machine before it has seen the others at work.
_watch = PerProcess(lambda: CoreWatch(wary=is_forked()))
_watch.get()  # from now, so that there is something to go by at the first frame


def threads_that_fit(most: int) -> int:
    return _watch.get().threads_that_fit(most)
