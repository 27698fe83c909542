"""A table of numbers, each on a colour that shows its size."""

from dataclasses import dataclass
from math import ceil
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from fedsurv_server.results.drawing.sheet import Sheet

_NARROWEST_CELL = 36
_CELL_HEIGHT = 23
_LONGEST_HEADING = 130


@dataclass(frozen=True)
class HeatMap:
    """Blue above `centre` and red below it, at full strength `reach` away."""

    table: pd.DataFrame
    centre: float
    reach: float
    description: str

    def draw(self, sheet: "Sheet") -> None:
        """Columns that do not fit continue in a further block below."""
        left = min(max(map(sheet.text_width, self.table.index)), 0.44 * sheet.width) + 10
        count = self.table.shape[1]
        blocks = ceil(count / ((sheet.width - left) // _NARROWEST_CELL))
        columns = ceil(count / blocks)
        cell = min((sheet.width - left) / columns, 110)
        for first in range(0, count, columns):
            self._draw_block(sheet, self.table.iloc[:, first : first + columns], left, cell)

    def _draw_block(self, sheet: "Sheet", block: pd.DataFrame, left: float, cell: float) -> None:
        heading_width = min(max(map(sheet.text_width, block.columns)), _LONGEST_HEADING)
        is_upright = heading_width > cell - 4
        top = sheet.height + (heading_width + 14 if is_upright else 24)
        turned = {"rotation": 90, "rotation_mode": "anchor"}
        for column, heading in enumerate(block.columns):
            x = left + cell * (column + 0.5)
            if is_upright:
                sheet.text(x, top - 5, heading, _LONGEST_HEADING, **turned)
            else:
                sheet.text(x, top - 10, heading, cell, ha="center")

        values = block.to_numpy(dtype=float)
        axes = sheet.axes(left, top, cell * values.shape[1], _CELL_HEIGHT * len(values))
        axes.set_axis_off()
        limits = self.centre - self.reach, self.centre + self.reach
        axes.pcolormesh(values[::-1], cmap="RdBu", clim=limits, edgecolor="white", linewidth=1)
        for row, label in enumerate(block.index):
            y = top + _CELL_HEIGHT * (row + 0.5)
            sheet.text(1, y, label, left - 8)
            for column, value in enumerate(values[row]):
                style = {"color": "white"} if abs(value - self.centre) > 0.6 * self.reach else {}
                words = "–" if np.isnan(value) else f"{value:.2f}"
                sheet.text(left + cell * (column + 0.5), y, words, None, ha="center", **style)
