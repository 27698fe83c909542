"""A tree of clusters, with its leaves on the left."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fedsurv_common.arrays import Floats
from fedsurv_server.results.drawing.colours import BLUE, MUTED

if TYPE_CHECKING:
    from fedsurv_server.results.drawing.sheet import Sheet

_ROW = 22


@dataclass(frozen=True)
class Dendrogram:
    linkage: Floats  # In SciPy's form.
    names: Sequence[str]  # In the linkage's order.
    leaves: Sequence[str]  # The same names, from top to bottom.
    x_label: str
    description: str

    def draw(self, sheet: "Sheet") -> None:
        start = min(max(map(sheet.text_width, self.names)), sheet.width / 3) + 14
        length = sheet.width - start - 20
        bottom = _ROW * len(self.names) + 8
        axes = sheet.axes(start, 0, length, bottom)
        y_of = {name: _ROW * (place + 0.6) for place, name in enumerate(self.leaves)}
        for name, y in y_of.items():
            sheet.text(start - 6, y, name, start - 8, ha="right")
        nodes = [(0.0, y_of[name]) for name in self.names]
        for first, second, distance, _ in self.linkage:
            upper_x, upper_y = nodes[int(first)]
            lower_x, lower_y = nodes[int(second)]
            axes.plot(
                [upper_x, distance, distance, lower_x], [upper_y, upper_y, lower_y, lower_y], color=BLUE
            )
            nodes.append((distance, (upper_y + lower_y) / 2))
        axes.set(xlim=(0, 1.03 * self.linkage[-1, 2] or 1), ylim=(bottom, 0), yticks=[])
        sheet.number_ticks(axes.xaxis, int(length // 60))
        sheet.paragraph(start + length / 2, bottom + 23, self.x_label, length, color=MUTED)
