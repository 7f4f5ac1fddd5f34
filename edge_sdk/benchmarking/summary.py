"""Results in words and cells, for the terminal and the HTML page alike."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import PurePath
from typing import NamedTuple

from edge_sdk.benchmarking.results import Latency, Ratio, Result
from edge_sdk.benchmarking.timeline import SUSTAINED_S

Table = tuple[list[str], list[list[str]]]
_SCOPES = {"module": "module", "board": "whole board", "phone": "whole phone"}
_NONE = "-"


class Scoring(NamedTuple):
    """Only figures that agree in both may share a row or an axis."""

    metric: str
    dataset: str


def labels(results: Sequence[Result]) -> list[str]:
    """The shortest names that tell the results apart."""
    names = [PurePath(result.bundle).name or result.bundle for result in results]
    if len(set(names)) < len({result.bundle for result in results}):
        names = [result.bundle for result in results]
    return _numbered_if_repeated(names)


def datasets(results: Sequence[Result]) -> dict[Scoring, str]:
    """A name for the dataset of each kind of score. Different ones may have had the same path."""
    paths = {scoring: str(result.map_data) for result in results if (scoring := scoring_of(result))}
    names: dict[Scoring, str] = {}
    for metric in {scoring.metric for scoring in paths}:
        own = {scoring: path for scoring, path in paths.items() if scoring.metric == metric}
        names.update(zip(own, _numbered_if_repeated(list(own.values())), strict=True))
    return {scoring: names[scoring] for scoring in paths}


def scoring_of(result: Result) -> Scoring | None:
    dataset = result.map_data_digest or result.map_data
    return Scoring(result.model.metric, dataset) if dataset else None


def overview(results: Sequence[Result]) -> Table:
    """A column for each result. Rows that are empty for all of them are left out."""
    rows: dict[str, Callable[[Result], str | None]] = {
        "Model": lambda r: f"{r.model.target} {r.model.precision}, {r.model.size_mb:.1f} MB",
        "Device": lambda r: r.device if len({other.device for other in results}) > 1 else None,
        "Ran on": lambda r: r.provider,
        "Threads": lambda r: f"{'' if r.plan.threads else 'up to '}{r.threads}" if r.threads else None,
        "Load, ms": lambda r: _number(r.load_ms),
        "First frame, ms": lambda r: _number(r.first_frame_ms),
        "Frames timed": lambda r: str(r.latency.total.count),
        "p50 / p90 / p99, ms": lambda r: _percentiles(r.latency.total),
        "  preprocess": lambda r: _percentiles(r.latency.preprocess),
        "  inference": lambda r: _percentiles(r.latency.inference),
        "  postprocess": lambda r: _percentiles(r.latency.postprocess),
        "Frames per second": lambda r: f"{r.fps:.1f}" + (f" (set to {r.plan.fps:g})" if r.plan.fps else ""),
        "Peak memory, MB": lambda r: _number(r.peak_memory_mb, 0),
        "Power, W": lambda r: f"{r.energy.power_w:.2f} ({_SCOPES[r.energy.scope]})" if r.energy else None,
        "  idle": lambda r: _number(r.energy.idle_w, 2) if r.energy else None,
        "  samples": lambda r: str(r.energy.samples) if r.energy else None,
        "mJ per frame": lambda r: _number(r.energy.mj_per_frame) if r.energy else None,
        "  above idle": lambda r: _number(r.energy.mj_above_idle) if r.energy else None,
        "Frames per joule": lambda r: _number(r.energy.frames_per_joule) if r.energy else None,
        "Rails, W": lambda r: (
            None if r.energy else ", ".join(f"{n} {w:.2f}" for n, w in r.rails_w.items() if w >= 0.005)
        ),
        "Hottest, °C": lambda r: _number(max(r.temperature_c.values, default=None), 0),
        **{f"{scoring.metric} on {name}": partial(_map_on, scoring) for scoring, name in datasets(results).items()},
        **{f"{r.model.short_metric} lost to int8": partial(_int8_drop, r.model.metric) for r in results},
        "Time ratio (95%)": lambda r: _ratio(r.versus.latency) if r.versus else None,
        "Energy ratio (95%)": lambda r: _ratio(r.versus.energy) if r.versus and r.versus.energy else None,
    }
    cells = {name: [cell(result) for result in results] for name, cell in rows.items()}
    body = [[name, *(cell or _NONE for cell in row)] for name, row in cells.items() if any(row)]
    return ["", *labels(results)], body


def sustained(result: Result) -> Table | None:
    """A row for each window, if the run was long enough for heat to show."""
    if max(block.seconds for block in result.blocks) < SUSTAINED_S * 0.95:
        return None
    header = ["Seconds", "Frames", "p50, ms", "Power, W", "°C", "MHz", "Throttled"]
    rows = [
        [
            f"{window.start_s:.0f}-{window.end_s:.0f}",
            str(window.frames),
            _number(window.p50_ms),
            _number(window.power_w, 2),
            _number(window.temperature_c, 0),
            ", ".join(f"{name} {mhz:.0f}" for name, mhz in window.clocks_mhz.items()),
            {True: "yes", False: "no", None: None}[window.throttled],
        ]
        for window in result.windows
    ]
    used = [column for column in range(len(header)) if any(row[column] for row in rows)]
    return [header[column] for column in used], [[row[column] or _NONE for column in used] for row in rows]


def devices(results: Sequence[Result]) -> list[str]:
    facts = ((result.device, ", ".join(map(" ".join, result.details.items()))) for result in results)
    return list(dict.fromkeys(f"{device}: {details}" if details else device for device, details in facts))


def notes(results: Sequence[Result]) -> list[str]:
    """Each note once, with the names of the results that it is about unless it is about them all."""
    about: dict[str, list[str]] = {}
    for label, result in zip(labels(results), results, strict=True):
        own = list(result.notes)
        if result.versus:
            own.append(f"Ratios are to {result.versus.baseline} in the same run; below 1 is less.")
        if result.latency.total.count < 100:
            own.append("With under 100 frames, p99 is only about the slowest of them. Give a longer --duration.")
        if result.no_energy:
            own.append(f"No energy figure. {result.no_energy}")
        if result.plan.images is None:
            own.append("The frame was generated, 1280x720 and empty. --images times your own, with their detections.")
        for note in own:
            about.setdefault(note, []).append(label)
    return [note if len(names) == len(results) else f"{', '.join(names)}: {note}" for note, names in about.items()]


def _numbered_if_repeated(names: list[str]) -> list[str]:
    return [f"{name} ({place})" if names.count(name) > 1 else name for place, name in enumerate(names, 1)]


def _number(value: float | None, decimals: int | None = None) -> str | None:
    if value is None:
        return None
    return f"{value:.{(value < 10) + (value < 100) if decimals is None else decimals}f}"


def _percentiles(latency: Latency) -> str:
    return " / ".join(_number(ms) or _NONE for ms in (latency.p50, latency.p90, latency.p99))


def _ratio(ratio: Ratio) -> str:
    return f"{ratio.value:.3f} " + ("(no interval)" if ratio.low is None else f"({ratio.low:.3f}-{ratio.high:.3f})")


def _map_on(scoring: Scoring, result: Result) -> str | None:
    return _number(result.map, 1) if scoring_of(result) == scoring else None


def _int8_drop(metric: str, result: Result) -> str | None:
    drop = result.model.int8_drop if result.model.metric == metric else None
    return None if drop is None else f"{drop:.1f}" + ("" if result.model.int8_drop_measured else " (estimate)")
