"""Line and point charts as inline SVG, so that a report needs no script and no plotting library."""

import math
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

_WIDTH, _HEIGHT = 520, 300
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 504, 14, 252
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#888888")
_DASHES = ("none", "6 3", "2 3")


class Line(NamedTuple):
    place: int  # of its result, which keeps one colour in every chart
    label: str
    x: Sequence[float]
    y: Sequence[float]


class _Axis:
    def __init__(self, values: Sequence[float], from_zero: bool, first_px: int, last_px: int) -> None:
        low, high = min([*values, 0] if from_zero else values), max(values)
        if high - low < 1e-6 * max(abs(high), 1):
            low, high = low - (not from_zero), high + 1
        rough = (high - low) / 6
        step = min(s for s in (m * 10 ** math.floor(math.log10(rough)) for m in (1, 2, 5, 10)) if s >= rough)
        self.ticks = [n * step for n in range(math.floor(low / step), math.ceil(high / step - 1e-9) + 1)]
        self._first_px, self._length_px = first_px, last_px - first_px

    def __call__(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self._first_px + share * self._length_px, 1)


def chart(title: str, x_label: str, y_label: str, lines: Sequence[Line], y_from_zero: bool = True) -> str:
    """A figure, or nothing where no line has a point. A line of one point is drawn as a dot."""
    lines = [line for line in lines if line.x and line.y]
    if not lines:
        return ""
    x_of = _Axis([x for line in lines for x in line.x], True, _LEFT, _RIGHT)
    y_of = _Axis([y for line in lines for y in line.y], y_from_zero, _BOTTOM, _TOP)
    parts = []
    for tick in y_of.ticks:
        parts.append(f'<path class="grid" d="M{_LEFT} {y_of(tick)}H{_RIGHT}"/>')
        parts.append(f'<text x="{_LEFT - 8}" y="{y_of(tick) + 4}" text-anchor="end">{tick:g}</text>')
    parts += [f'<text x="{x_of(tick)}" y="{_BOTTOM + 18}">{tick:g}</text>' for tick in x_of.ticks]
    parts.append(f'<text x="{(_LEFT + _RIGHT) / 2}" y="{_HEIGHT - 6}">{escape(x_label)}</text>')
    parts.append(f'<text transform="translate(13 {(_TOP + _BOTTOM) / 2}) rotate(-90)">{escape(y_label)}</text>')
    keys = []
    for line in lines:
        color, dashes = _COLORS[line.place % len(_COLORS)], _DASHES[line.place // len(_COLORS) % len(_DASHES)]
        name = f"<title>{escape(line.label)}</title>"
        if len(line.x) == 1:
            parts.append(f'<circle cx="{x_of(line.x[0])}" cy="{y_of(line.y[0])}" r="6" fill="{color}">{name}</circle>')
        else:
            points = " ".join(f"{x_of(x)},{y_of(y)}" for x, y in zip(line.x, line.y, strict=False))
            parts.append(f'<polyline points="{points}" stroke="{color}" stroke-dasharray="{dashes}">{name}</polyline>')
        style = "solid" if dashes == "none" else "dashed"
        keys.append(f'<span><i style="border-top:4px {style} {color}"></i>{escape(line.label)}</span>')
    return (
        f"<figure><figcaption>{escape(title)}</figcaption>"
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(title)}" text-anchor="middle">'
        f'{"".join(parts)}</svg><div class="keys">{"".join(keys)}</div></figure>'
    )
