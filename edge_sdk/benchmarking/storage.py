"""Saving results as JSON, CSV and HTML, and opening the JSON again."""

import csv
import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from edge_sdk.benchmarking.page import render_page
from edge_sdk.benchmarking.results import FORMAT_VERSION, Energy, Latency, Model, Report, Result, Stages, report_of
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.versioned import parse_versioned

JSON_NAME = "benchmark.json"
_NAMES = (JSON_NAME, "benchmark.csv", "benchmark.html")
_MAX_BYTES = 64_000_000
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def read_results(file: Path) -> list[Result]:
    next_step = f"Give a bundle's folder, or a {JSON_NAME} that edge-bench saved."
    if file.stat().st_size > _MAX_BYTES:
        raise EdgeError(file, f"saved results are never over {_MAX_BYTES // 10**6} MB", next_step)
    return parse_versioned(file, file.read_bytes(), Report, FORMAT_VERSION, next_step).results


@contextmanager
def claim_folder(folder: Path, included: Sequence[Path]) -> Iterator[None]:
    """Keep other runs out. Fail now, not after the run, if saving would fail or replace results not `included`."""
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise EdgeError(folder, "you may not write there", "Choose another folder.")
    next_step = f"Choose another folder, or name {folder / JSON_NAME} before the bundles to add to it"
    try:
        lock = FileLock(folder / ".benchmark.lock").acquire(timeout=0)  # the system frees it however this run ends
    except Timeout as error:
        raise EdgeError(folder, "another edge-bench is saving there", f"{next_step} once that has ended.") from error
    with lock:
        extending = (folder / JSON_NAME).resolve() in [file.resolve() for file in included]
        if not extending and (taken := next((name for name in _NAMES if (folder / name).exists()), None)):
            raise EdgeError(folder / taken, "saving would replace it", f"{next_step}.")
        yield


def save(results: list[Result], folder: Path) -> None:
    text = msgspec.json.format(msgspec.json.encode(report_of(results))).decode() + "\n"
    for name, content in zip(_NAMES, (text, render_csv(results), render_page(results)), strict=True):
        draft = folder / f".{name}.{os.getpid()}"
        try:
            with draft.open("w", encoding="utf-8", newline="") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(folder / name)
        finally:
            draft.unlink(missing_ok=True)


def render_csv(results: Sequence[Result]) -> str:
    rows = [_row(result) for result in results]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(rows[0])
    writer.writerows(map(_cell, row.values()) for row in rows)
    return text.getvalue()


def _row(result: Result) -> dict[str, object]:
    def pick(source: object, names: Sequence[str], prefix: str = "") -> dict[str, object]:
        return {prefix + name: getattr(source, name, None) for name in names}

    row = pick(result, ("bundle", "device", "provider", "threads", "date", "complete"))
    row |= pick(result.model, Model.__struct_fields__)
    row |= pick(result, ("load_ms", "first_frame_ms", "peak_memory_mb", "fps", "map", "map_data", "map_data_digest"))
    row["frames"] = result.latency.total.count
    for stage in Stages.__struct_fields__:
        latency: Latency = getattr(result.latency, stage)
        row |= {f"{stage}_{name}_ms": getattr(latency, name) for name in ("mean", "p50", "p90", "p99")}
    row |= pick(result.energy, Energy.__struct_fields__, "energy_") | {"no_energy": result.no_energy}
    row |= pick(result.versus, ("baseline",))
    for measure in ("latency", "energy"):
        row |= pick(getattr(result.versus, measure, None), ("value", "low", "high"), f"{measure}_ratio_")
    return row | {"notes": " ".join(result.notes)}


def _cell(value: object) -> object:
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS):
        return f"'{value}"  # a spreadsheet would run it
    return round(value, 4) if isinstance(value, float) else value
