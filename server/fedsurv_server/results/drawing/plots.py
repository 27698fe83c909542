"""Lines and bands on two axes, in one panel or several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fedsurv_server.results.drawing.colours import BLUE, MUTED

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

    from fedsurv_server.results.drawing.sheet import Sheet

_LEFT_MARGIN = 62
_RIGHT_MARGIN = 18
_ROW = 17
_COLUMNS_FOR_PANELS = {1: 1, 2: 2, 4: 2}


@dataclass(frozen=True)
class Line:
    """A NaN leaves a gap. A line with no label is left out of the legend."""

    x: Sequence[float]
    y: Sequence[float]
    label: str = ""
    colour: str = BLUE
    dots: bool = False
    joined: bool = True  # Leave points unjoined where the course between them is unknown.
    dashed: bool = False
    steps: bool = False  # Each value holds until the next x.
    low: Sequence[float] = ()  # With `high`, an upright bar through each point.
    high: Sequence[float] = ()


@dataclass(frozen=True)
class Band:
    x: Sequence[float]
    low: Sequence[float]
    high: Sequence[float]
    label: str = ""
    colour: str = MUTED
    steps: bool = False


@dataclass(frozen=True)
class Counts:
    """A row of numbers under a plot, such as the patients at risk. The x axis has its ticks at them."""

    label: str
    by_x: Mapping[float, int]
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
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    counts: Sequence[Counts] = ()
    title: str = ""


@dataclass(frozen=True)
class Plots:
    """A chart of one panel for each plot, with one legend for all."""

    plots: Sequence[Plot]
    description: str

    def draw(self, sheet: "Sheet") -> None:
        count = len(self.plots)
        columns = 1 if sheet.is_narrow else _COLUMNS_FOR_PANELS.get(count, 3)
        height = 170 if count < 5 else 125
        if count == 1 and not sheet.is_narrow:
            height = 260
        width = sheet.width / columns
        legend: dict[str, Artist] = {}
        for first in range(0, count, columns):
            top = sheet.height + (10 if first else 0)
            for column, plot in enumerate(self.plots[first : first + columns]):
                legend |= _draw_panel(sheet, plot, column * width, top, width, height)
        sheet.legend(legend)


def _draw_panel(
    sheet: "Sheet", plot: Plot, left: float, top: float, width: float, height: float
) -> dict[str, "Artist"]:
    """Returns the artists that belong in the legend, by their labels."""
    start = left + _LEFT_MARGIN
    length = width - _LEFT_MARGIN - _RIGHT_MARGIN
    if plot.title:
        sheet.text(start, top + 8, plot.title, length)
    top += 8 + (14 if plot.title else 0) + (12 if plot.marks else 0)
    axes = sheet.axes(start, top, length, height)
    axes.set_xscale("log" if plot.log_x else "linear", **({"nonpositive": "mask"} if plot.log_x else {}))
    axes.set_yscale("log" if plot.log_y else "linear", **({"nonpositive": "mask"} if plot.log_y else {}))
    legend = {line.label: _draw_line(axes, line) for line in plot.lines}
    for band in plot.bands:
        step = "post" if band.steps else None
        style = {"color": band.colour, "alpha": 0.18, "linewidth": 0, "step": step}
        legend[band.label] = axes.fill_between(band.x, band.low, band.high, **style)  # type: ignore[arg-type]
    for x, _ in plot.marks:
        axes.axvline(x, color=MUTED, linestyle="--", linewidth=0.8)
    if plot.x_range:
        axes.set_xlim(plot.x_range)
    if plot.y_range:
        margin = 0 if plot.log_y else 0.03 * (plot.y_range[1] - plot.y_range[0])
        axes.set_ylim(plot.y_range[0], plot.y_range[1] + margin)

    def pixel(x: float) -> float:
        scale = np.log if plot.log_x else np.asarray
        return float(np.interp(scale(x), scale(axes.get_xlim()), [start, start + length]))

    axes.autoscale_view()
    ticks = sorted({x for row in plot.counts for x in row.by_x})
    sheet.number_ticks(axes.xaxis, min(max(int(length // 42), 4), 12), ticks)
    sheet.number_ticks(axes.yaxis, 6)
    axes.grid(axis="y")
    for x, label in plot.marks:
        half = min(sheet.text_width(label), length) / 2
        centre = min(max(pixel(x), start + half), start + length - half)
        sheet.text(centre, top - 9, label, length, ha="center")
    upright = {"rotation": 90, "rotation_mode": "anchor", "ha": "center"}
    sheet.text(left + 9, top + height / 2, plot.y_label, height + 40, color=MUTED, **upright)
    sheet.text(start + length / 2, top + height + 32, plot.x_label, length + 30, ha="center", color=MUTED)
    for place, row in enumerate(plot.counts):
        y = top + height + 52 + 2 * _ROW * place
        sheet.text(left + 2, y, row.label, width, color=row.colour)
        for x, count in row.by_x.items():
            sheet.text(pixel(x), y + _ROW - 1, f"{count:,}", ha="center", color=row.colour)
    return {label: artist for label, artist in legend.items() if label}


def _draw_line(axes: "Axes", line: Line) -> "Artist":
    if len(line.low):
        axes.vlines(line.x, line.low, line.high, color=line.colour, linewidth=1)
    return axes.plot(
        line.x,
        line.y,
        color=line.colour,
        linestyle="none" if not line.joined else "--" if line.dashed else "-",
        drawstyle="steps-post" if line.steps else "default",
        marker="o" if line.dots or not line.joined or len(line.x) == 1 else "",
        markerfacecolor="white" if line.dashed else line.colour,
        markersize=2.8 if line.steps and line.joined else 4.5,
    )[0]
