"""The report as one HTML page that needs no other file."""

from collections.abc import Callable, Sequence
from functools import partial
from html import escape
from importlib.resources import files
from string import Template

from edge_sdk.benchmarking import summary
from edge_sdk.benchmarking.charts import Line, chart
from edge_sdk.benchmarking.results import Result

Points = tuple[Sequence[float], Sequence[float]]
_TIME = "Measured time, s"


def render_page(results: Sequence[Result]) -> str:
    sustained = [
        f"<h2>Sustained run: {escape(label)}</h2>{_table(table)}"
        for label, result in zip(summary.labels(results), results, strict=True)
        if (table := summary.sustained(result))
    ]
    runs = dict.fromkeys(f"{result.date[:10]} with Edge SDK {result.release}" for result in results)
    return Template(files("edge_sdk.benchmarking").joinpath("page.html").read_text(encoding="utf-8")).substitute(
        devices="<br>".join(map(escape, [*summary.devices(results), f"Measured on {', '.join(runs)}"])),
        overview=_table(summary.overview(results)),
        notes="".join(f"<li>{escape(note)}</li>" for note in summary.notes(results)),
        charts="\n".join(_charts(results)),
        sustained="\n".join(sustained),
    )


def _table(table: summary.Table) -> str:
    header, rows = table
    head = "".join(f"<th>{escape(cell)}</th>" for cell in header)
    body = "".join(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>\n" for row in rows)
    return f'<div class="scroll"><table><thead><tr>{head}</tr></thead><tbody>\n{body}</tbody></table></div>'


def _charts(results: Sequence[Result]) -> list[str]:
    labels = summary.labels(results)

    def lines(points: Callable[[Result], Points]) -> list[Line]:
        return [Line(place, labels[place], *points(result)) for place, result in enumerate(results)]

    power = lines(lambda result: (result.power_w.time_s, result.power_w.values))
    heat = lines(lambda result: (result.temperature_c.time_s, result.temperature_c.values))
    charts = [
        chart("Latency distribution", "Frame to results, ms", "Frames done by then, %", lines(_distribution)),
        chart("Latency over time", _TIME, "p50 of each window, ms", lines(_window_latency)),
        chart("Power over time", _TIME, "W", power),
        chart("Temperature over time", _TIME, "Hottest sensor, °C", heat, y_from_zero=False),
    ]
    if len(results) > 1 and (datasets := summary.datasets(results)):
        for scoring, name in datasets.items():
            title, scores = f"Speed against accuracy on {name}", lines(partial(_map_against_speed, scoring))
            charts.append(chart(title, "p50, ms", scoring.metric, scores, y_from_zero=False))
    elif len(results) > 1:
        for metric in dict.fromkeys(each.model.short_metric for each in results if each.model.int8_drop is not None):
            axis, changes = f"{metric} change from int8", lines(partial(_int8_change_against_speed, metric))
            charts.append(chart("Speed against accuracy", "p50, ms", axis, changes, y_from_zero=False))
    return charts


def _distribution(result: Result) -> Points:
    count = len(result.quantiles_ms)
    return result.quantiles_ms, [100 * step / max(count - 1, 1) for step in range(count)]


def _window_latency(result: Result) -> Points:
    points = [((window.start_s + window.end_s) / 2, window.p50_ms) for window in result.windows if window.p50_ms]
    return [x for x, _ in points], [y for _, y in points]


def _map_against_speed(scoring: summary.Scoring, result: Result) -> Points:
    if result.map is None or summary.scoring_of(result) != scoring:
        return [], []
    return [result.latency.total.p50], [result.map]


def _int8_change_against_speed(metric: str, result: Result) -> Points:
    drop = result.model.int8_drop if result.model.precision == "int8" else 0
    if drop is None or result.model.short_metric != metric:
        return [], []
    return [result.latency.total.p50], [-drop]
