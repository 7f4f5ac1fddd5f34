"""Reading a board's sensors while another process runs the network."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager

from edge_sdk.benchmarking.recording import Sensors, Series
from edge_sdk.jetson import Board

_THERMAL_INTERVAL_S = 0.5


@contextmanager
def sampling(board: Board, sensors: Sensors) -> Iterator[None]:
    """Fill `sensors` for as long as the block lasts. On entry, `sensors.scope` tells whether power is measured."""
    started, stop = threading.Event(), threading.Event()
    sensors.refresh_s = board.refresh_s

    def sample() -> None:
        thermal_due = 0.0
        try:
            with closing(board.watch_power()) as readings:
                for power in readings:
                    now = time.perf_counter()
                    _add(sensors.rails_w, now, power.rails_w)
                    if power.total_w is not None:
                        sensors.power_w.add(now, power.total_w)
                        sensors.scope, sensors.no_power = power.scope, None
                    elif sensors.scope is None:  # after a first good reading, a failed one is only a gap
                        sensors.no_power = power.no_total
                    if now >= thermal_due:
                        thermal_due = now + _THERMAL_INTERVAL_S
                        _add(sensors.temperatures_c, now, board.thermal.temperatures_c())
                        _add(sensors.clocks_mhz, now, board.thermal.clocks_mhz())
                        if (throttled := board.thermal.throttled()) is not None:
                            sensors.throttling.add(now, float(throttled))
                    started.set()
                    if stop.is_set():
                        return
        finally:
            started.set()

    thread = threading.Thread(target=sample, name="edge-sdk-sensors", daemon=True)
    thread.start()
    try:
        started.wait()
        yield
    finally:
        stop.set()
        thread.join()


def _add(series: dict[str, Series], now: float, readings: Mapping[str, float | None]) -> None:
    for name, value in readings.items():
        if value is not None:
            series.setdefault(name, Series()).add(now, value)
