"""Recordings of a device whose true latency and power are known."""

import numpy as np

from edge_sdk.benchmarking.analysis import analyse
from edge_sdk.benchmarking.plan import Plan
from edge_sdk.benchmarking.recording import Frames, Recording, Sensors, Series
from edge_sdk.benchmarking.results import Model

START_S, IDLE_W = 100.0, 3.0


def model(precision="fp16", **changes):
    facts = {"source": "net.pt", "target": "ncnn", "height": 640, "width": 640, "size_mb": 4.0}
    return Model(precision=precision, **facts | {"source_sha256": "1" * 64} | changes)


def frames(latencies_ms, fps=None):
    ms = np.asarray(latencies_ms, float)
    starts = np.arange(len(ms)) / fps if fps else (np.cumsum(ms) - ms) / 1000
    return Frames((START_S + starts).tolist(), (0.1 * ms).tolist(), (0.85 * ms).tolist(), (0.05 * ms).tolist())


def recording(bundle="a", ms=10.0, seconds=10.0, watts=None, **changes):
    """A steady run. With `watts`, a module's sensor is read every 50 ms, from 4 s before it until 4 s after."""
    end = START_S + seconds
    facts = {"device": "board", "provider": "ncnn CPU", "threads": 2, "load_ms": 80.0, "complete": True}
    facts["frames"] = frames([ms] * round(1000 * seconds / ms))
    if watts is not None:
        times = np.arange(START_S - 4, end + 4, 0.05) + 0.001
        power = Series(times.tolist(), np.where((times > START_S) & (times < end), watts, IDLE_W).tolist())
        facts["sensors"] = Sensors(power_w=power, scope="module", refresh_s=0)
        facts["idle"] = [(START_S - 4, START_S - 1), (end, end + 3)]
    return Recording(bundle=bundle, **facts | changes)


def results(*recordings, models=None, **plan):
    return analyse(recordings, Plan(**plan), models or {recording.bundle: model() for recording in recordings})
