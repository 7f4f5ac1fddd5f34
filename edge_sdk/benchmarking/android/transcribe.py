"""From the app's record to the `Recording` that the shared statistics take."""

from collections.abc import Sequence

from edge_sdk.benchmarking.android.battery import infer_power
from edge_sdk.benchmarking.android.protocol import Finished, FrameTimes, Idle, Loaded, Record, Sample
from edge_sdk.benchmarking.recording import Frames, Recording, Series


def transcribe(record: Record, recording: Recording) -> None:
    """Fill `recording` with as much as the record holds. A reason in `sensors.no_power` is respected."""
    if loaded := record.first(Loaded):
        recording.provider, recording.threads = loaded.provider, loaded.threads
        recording.load_ms, recording.first_frame_ms = loaded.load_ms, loaded.first_frame_ms
        clusters = (f"{cluster.cores} x {cluster.max_mhz / 1000:.2f} GHz" for cluster in loaded.clusters)
        recording.details["Cores"] = " + ".join(clusters) or "not disclosed"
    if finished := record.first(Finished):
        recording.peak_memory_mb, recording.complete = finished.peak_memory_mb, True
    frames = record.all(FrameTimes)
    recording.frames = Frames(
        start_s=[frame.time_s for frame in frames],
        preprocess_ms=[frame.preprocess_ms for frame in frames],
        inference_ms=[frame.inference_ms for frame in frames],
        postprocess_ms=[frame.postprocess_ms for frame in frames],
    )
    recording.idle = [(idle.start_s, idle.time_s) for idle in record.all(Idle)]
    _add_heat(record.all(Sample), recording)
    if not recording.sensors.no_power:
        _add_power(record.all(Sample), recording)


def _add_heat(samples: Sequence[Sample], recording: Recording) -> None:
    sensors = recording.sensors
    for sample in samples:
        sensors.throttling.add(sample.time_s, sample.thermal_status)
        if sample.battery_c is not None:
            sensors.temperatures_c.setdefault("battery", Series()).add(sample.time_s, sample.battery_c)
        for cluster, megahertz in sample.clocks_mhz.items():
            sensors.clocks_mhz.setdefault(cluster, Series()).add(sample.time_s, megahertz)


def _add_power(samples: Sequence[Sample], recording: Recording) -> None:
    power = infer_power(samples)
    if isinstance(power, str):
        recording.sensors.no_power = power
        return
    recording.sensors.power_w, recording.sensors.scope = power.watts, "phone"
    recording.details["Battery current"] = power.convention
    recording.notes += power.notes
