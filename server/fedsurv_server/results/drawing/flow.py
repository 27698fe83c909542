"""A flow diagram: boxes down the page, with those who leave the flow in a box to the side."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fedsurv_server.results.drawing.colours import INK, MUTED

if TYPE_CHECKING:
    from fedsurv_server.results.drawing.sheet import Sheet

_GAP = 20
_PADDING = 7


@dataclass(frozen=True)
class Box:
    heading: str
    lines: Sequence[str] = ()
    leaves: bool = False  # It stands beside the flow. It must not be the first or the last.


@dataclass(frozen=True)
class Flow:
    boxes: Sequence[Box]
    description: str

    def draw(self, sheet: "Sheet") -> None:
        spine = 0.1 * sheet.width if sheet.is_narrow else 0.28 * sheet.width
        strokes: list[tuple[list[float], list[float]]] = []
        arrows: list[tuple[float, float, str]] = []
        top = 1.0
        last_bottom = None  # Of the last box in the flow.
        for box in self.boxes:
            left = spine + 28 if box.leaves else 1.0
            right = sheet.width - 1.0 if box.leaves or sheet.is_narrow else 2 * spine
            centre = (left + right) / 2
            room = right - left - 2 * _PADDING
            sheet.paragraph(centre, top + _PADDING, box.heading, room, color=INK)
            for line in box.lines:
                sheet.paragraph(centre, sheet.height, line, room, color=MUTED)
            bottom = sheet.height + _PADDING
            strokes.append(([left, right, right, left, left], [top, top, bottom, bottom, top]))
            if box.leaves:
                middle = (top + bottom) / 2
                strokes.append(([spine, left - 4], [middle, middle]))
                arrows.append((left - 4, middle, ">"))
            else:
                if last_bottom is not None:
                    strokes.append(([spine, spine], [last_bottom, top - 4]))
                    arrows.append((spine, top - 4, "v"))
                last_bottom = bottom
            top = bottom + _GAP

        height = top - _GAP + 2
        axes = sheet.axes(0, 0, sheet.width, height)
        axes.set_axis_off()
        for x, y in strokes:
            axes.plot(x, y, color=MUTED, linewidth=0.9)
        for tip_x, tip_y, marker in arrows:
            axes.plot([tip_x], [tip_y], color=MUTED, marker=marker)
        axes.set(xlim=(0, sheet.width), ylim=(height, 0))
