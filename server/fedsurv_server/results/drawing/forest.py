"""Forest plots: a row for each estimate, with its interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan, nan
from typing import TYPE_CHECKING

from fedsurv_server.results.drawing.colours import BLUE, INK, MUTED

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from fedsurv_server.results.drawing.sheet import Sheet


@dataclass(frozen=True)
class Interval:
    """A row of a forest plot. With a label alone, it is a heading for the rows below."""

    label: str
    value: float = nan
    low: float = nan
    high: float = nan
    text: str = ""  # The numbers, as they are printed beside the row.
    weight: float = nan  # From 0 to 1, for the square's area. A row without one is a summary: a diamond.

    @property
    def is_heading(self) -> bool:
        return not self.text


@dataclass(frozen=True)
class Forest:
    rows: Sequence[Interval]
    reference: float  # The value of no effect, drawn as a dashed line.
    x_label: str
    log_x: bool = False

    @property
    def description(self) -> str:
        return f"Forest plot: {self.x_label}"

    def draw(self, sheet: "Sheet") -> None:
        """On a narrow sheet, each row's words stand above its interval, and not beside it."""
        numbers_width = max(sheet.text_width(row.text) for row in self.rows) + 12
        if sheet.is_narrow:
            pitch = 38
            start = 16.0
            end = sheet.width - 16.0
        else:
            pitch = 23
            labels_width = max(sheet.text_width(row.label) for row in self.rows if not row.is_heading)
            start = min(labels_width, 230) + 18
            end = sheet.width - numbers_width - 8
        bottom = pitch * len(self.rows) + 6
        axes = sheet.axes(start, 0, end - start, bottom)
        axes.set_xscale("log" if self.log_x else "linear")
        axes.axvline(self.reference, color=MUTED, linestyle="--", linewidth=0.8)

        for place, row in enumerate(self.rows):
            y = pitch * (place + 1) - 9
            words_y = y - 14 if sheet.is_narrow and not row.is_heading else y
            # The words may lie over the grid and the dashed line.
            cover = {"facecolor": "white", "linewidth": 0, "pad": 0.5}
            if row.is_heading:
                sheet.text(1, words_y, row.label.upper(), color=MUTED, bbox=cover)
                continue
            backing = cover if sheet.is_narrow else None
            room = sheet.width - sheet.text_width(row.text) - 10 if sheet.is_narrow else start - 16
            sheet.text(1, words_y, row.label, room, bbox=backing)
            sheet.text(sheet.width - 1, words_y, row.text, ha="right", bbox=backing)
            _draw_interval(axes, row, y)

        axes.set_ylim(bottom, 0)
        axes.set_yticks([])
        axes.autoscale_view(scaley=False)
        sheet.number_ticks(axes.xaxis, 6)
        axes.grid(axis="x")
        centre = (start + end) / 2
        room = 2 * min(centre, sheet.width - centre)
        sheet.paragraph(centre, bottom + 23, self.x_label, room, color=MUTED)


def _draw_interval(axes: "Axes", row: Interval, y: float) -> None:
    is_summary = isnan(row.weight)
    if is_summary and not isnan(row.value + row.low):
        axes.fill([row.low, row.value, row.high, row.value], [y, y - 6, y, y + 6], color=INK, linewidth=0)
        return
    colour = INK if is_summary else BLUE
    axes.plot([row.low, row.high], [y, y], color=colour, linewidth=1.2)
    side = 5 if is_summary else 3.5 + 5 * row.weight**0.5
    axes.plot([row.value], [y], color=colour, marker="s", markersize=side)
