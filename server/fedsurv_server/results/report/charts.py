"""The kinds of chart, each from plain values to SVG. They know nothing of a study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import ceil, isclose, isnan, nan

import numpy as np
import pandas as pd

from fedsurv_server.results.report.drawing import (
    BLUE,
    INK,
    MUTED,
    RED,
    RULE,
    Axis,
    Canvas,
    drawable,
    label_width,
    shortened,
)

WIDTH = 840
_ROW = 26


@dataclass(frozen=True)
class Line:
    """A NaN leaves a gap. A line with no label is left out of the legend."""

    x: Sequence[float]
    y: Sequence[float]
    label: str = ""
    colour: str = BLUE
    dots: bool = False
    dashed: bool = False


@dataclass(frozen=True)
class Band:
    x: Sequence[float]
    low: Sequence[float]
    high: Sequence[float]
    label: str = ""
    colour: str = MUTED


@dataclass(frozen=True)
class Plot:
    lines: Sequence[Line]
    x_label: str
    y_label: str
    bands: Sequence[Band] = ()
    marks: Sequence[tuple[float, str]] = ()  # Upright lines, each at an x with its label.
    log_x: bool = False
    log_y: bool = False
    y_range: tuple[float, float] | None = None


@dataclass(frozen=True)
class Interval:
    """A row of a forest plot."""

    label: str
    value: float
    low: float
    high: float
    text: str
    weight: float = nan  # From 0 to 1, for the square's area. A row without one is a summary: a diamond.


def line_chart(plot: Plot, description: str, width: int = WIDTH, height: int = 320) -> str:
    legend = _legend_entries(plot)
    top = 24 if legend else 0
    canvas = Canvas(width, height + top, description)
    _draw_legend(canvas, legend)
    _draw_plot(canvas, plot, (0, top), (width, height))
    return canvas.svg()


def small_multiples(plots: Mapping[str, Plot], description: str) -> str:
    """A panel for each title, under the first one's legend."""
    columns = 2 if len(plots) in (1, 2, 4) else 3
    width, height = WIDTH // columns, 240
    canvas = Canvas(WIDTH, 30 + height * ceil(len(plots) / columns), description)
    _draw_legend(canvas, _legend_entries(next(iter(plots.values()))))
    for place, (title, plot) in enumerate(plots.items()):
        left, top = place % columns * width, 30 + place // columns * height
        canvas.text(left + 58, top + 12, shortened(title), font_weight=600)
        _draw_plot(canvas, plot, (left, top + 14), (width, height - 18))
    return canvas.svg()


def forest_plot(rows: Sequence[Interval], reference: float, x_label: str, description: str) -> str:
    bottom = _ROW * len(rows) + 10
    canvas = Canvas(WIDTH, bottom + 46, description)
    ends = [reference, *(end for row in rows for end in (row.low, row.value, row.high))]
    x = Axis.around(ends, label_width(row.label for row in rows) + 24, WIDTH - 190)
    for tick in x.ticks():
        canvas.line(x(tick), 0, x(tick), bottom, RULE)
    _draw_x_labels(canvas, x, bottom, x_label)
    canvas.line(x(reference), 0, x(reference), bottom, MUTED, stroke_dasharray="4 3")
    for place, row in enumerate(rows):
        y, summary = _ROW * place + 16, isnan(row.weight)
        weight = 600 if summary else 400
        canvas.text(0, y, shortened(row.label), font_weight=weight)
        canvas.text(WIDTH, y, row.text, "end", font_weight=weight)
        if summary and not isnan(row.value + row.low):
            corners = [(x(row.low), y), (x(row.value), y - 7), (x(row.high), y), (x(row.value), y + 7)]
            canvas.poly("polygon", corners, fill=INK)
            continue
        if not isnan(row.low):
            canvas.line(x(row.low), y, x(row.high), y, INK if summary else BLUE, stroke_width=1.6)
        if not isnan(row.value):
            side = 7 if summary else 5 + 8 * row.weight**0.5
            canvas.shape(
                "rect", x=x(row.value) - side / 2, y=y - side / 2, width=side, height=side, fill=BLUE
            )
    return canvas.svg()


def heat_map(table: pd.DataFrame, centre: float, reach: float, description: str) -> str:
    """Blue above `centre` and red below it, at full strength `reach` away."""
    left = label_width(table.index) + 16
    cell = min(max((WIDTH - left - 40) / table.shape[1], 38), 110)
    headings = label_width(table.columns)
    slanted = headings > cell - 4
    top = 0.72 * headings + 22 if slanted else 26
    overhang = max(0.72 * label_width(table.columns[-3:]) - cell / 2, 0) if slanted else 0
    canvas = Canvas(left + cell * table.shape[1] + overhang, top + 30 * len(table), description)
    for column, heading in enumerate(table.columns):
        x, y = left + cell * (column + 0.5), top - 12
        turn = f"rotate({-45 if slanted else 0} {x:.1f} {y:.1f})"
        canvas.text(x, y, shortened(heading), "start" if slanted else "middle", transform=turn)
    for row, (label, values) in enumerate(zip(table.index, table.to_numpy(), strict=True)):
        y = top + 30 * row
        canvas.text(0, y + 14, shortened(label), font_weight=400 if row else 600)
        for column, value in enumerate(values):
            x, strength = left + cell * column, min(abs(np.nan_to_num(value - centre)) / reach, 1)
            colour = BLUE if value > centre else RED
            canvas.shape("rect", x=x, y=y, width=cell - 2, height=28, rx=3, fill=colour, opacity=strength)
            words = "–" if isnan(value) else f"{value:.2f}"
            canvas.text(x + cell / 2 - 1, y + 14, words, "middle", fill="white" if strength > 0.72 else INK)
    return canvas.svg()


def _legend_entries(plot: Plot) -> list[Line | Band]:
    entries: list[Line | Band] = [*plot.lines, *plot.bands]
    return [entry for entry in entries if entry.label]


def _draw_legend(canvas: Canvas, entries: Sequence[Line | Band]) -> None:
    x = 58
    for entry in entries:
        if isinstance(entry, Band):
            canvas.line(x, 12, x + 18, 12, entry.colour, stroke_width=10, opacity=0.25)
        else:
            canvas.line(x, 12, x + 18, 12, entry.colour, **_stroke(entry))
        canvas.text(x + 24, 12, shortened(entry.label))
        x += 36 + label_width([entry.label])


def _stroke(line: Line) -> dict[str, str | float]:
    return {"stroke_width": 2, "stroke_dasharray": "5 4" if line.dashed else "none"}


def _draw_plot(canvas: Canvas, plot: Plot, corner: tuple[float, float], size: tuple[float, float]) -> None:
    left, right = corner[0] + 58, corner[0] + size[0] - 14
    top, bottom = corner[1] + 14, corner[1] + size[1] - 44
    series: list[Line | Band] = [*plot.lines, *plot.bands]
    across = [*(value for each in series for value in each.x), *(position for position, _ in plot.marks)]
    x = Axis.around(across, left, right, plot.log_x)
    heights = [
        *(line.y for line in plot.lines),
        *(edge for band in plot.bands for edge in (band.low, band.high)),
    ]
    y = Axis.around(plot.y_range or (value for each in heights for value in each), bottom, top, plot.log_y)

    for tick in y.ticks():
        canvas.line(left, y(tick), right, y(tick), RULE)
        canvas.text(left - 6, y(tick), _tick_label(tick), "end", fill=MUTED)
    middle, margin = (top + bottom) / 2, corner[0] + 8
    canvas.text(
        margin, middle, plot.y_label, "middle", fill=MUTED, transform=f"rotate(-90 {margin} {middle})"
    )
    _draw_x_labels(canvas, x, bottom, plot.x_label)

    for band in plot.bands:
        outline = _runs([*band.x, *band.x[::-1]], [*band.low, *band.high[::-1]], x, y)
        canvas.poly("polygon", (point for run in outline for point in run), fill=band.colour, opacity=0.25)
    for position, label in plot.marks:
        canvas.line(x(position), top, x(position), bottom, MUTED, stroke_dasharray="4 3")
        on_left = x(position) > (left + right) / 2
        canvas.text(x(position) + (-6 if on_left else 6), top - 4, label, "end" if on_left else "start")
    for line in plot.lines:
        for run in _runs(line.x, line.y, x, y):
            canvas.poly("polyline", run, fill="none", stroke=line.colour, **_stroke(line))
            for dot in run if line.dots or len(run) == 1 else ():
                canvas.shape("circle", cx=dot[0], cy=dot[1], r=3, fill=line.colour)


def _runs(xs: Sequence[float], ys: Sequence[float], x: Axis, y: Axis) -> list[list[tuple[float, float]]]:
    """The stretches that have values, in pixels."""
    stretches = groupby(zip(xs, ys, strict=True), lambda p: drawable(p[0], x.log) and drawable(p[1], y.log))
    return [[(x(across), y(up)) for across, up in points] for known, points in stretches if known]


def _tick_label(tick: float) -> str:
    short = f"{tick:.0e}".replace("e-0", "e-") if 0 < abs(tick) < 0.001 else ""
    return (short if short and isclose(float(short), tick) else f"{tick:g}").replace("-", "−")


def _draw_x_labels(canvas: Canvas, x: Axis, bottom: float, label: str) -> None:
    canvas.line(x.start, bottom, x.end, bottom, MUTED)
    for tick in x.ticks(max(round((x.end - x.start) / 55), 5)):
        canvas.line(x(tick), bottom, x(tick), bottom + 4, MUTED)
        canvas.text(x(tick), bottom + 14, _tick_label(tick), "middle", fill=MUTED)
    canvas.text((x.start + x.end) / 2, bottom + 33, label, "middle", fill=MUTED)
