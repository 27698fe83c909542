"""Agreement curves and clusters, drawn with the report's charts."""

from collections.abc import Sequence

import numpy as np

from fedsurv_common.arrays import Floats, Integers
from fedsurv_server.results.report.charts import WIDTH, Band, Line
from fedsurv_server.results.report.drawing import BLUE, MUTED, Axis, Canvas, label_width, shortened

_POINTS = 250
_ROW = 22


def drawn_depths(length: int) -> Integers:
    """Enough depths for a smooth line on a logarithmic axis."""
    return np.unique(np.geomspace(1, length, _POINTS).round().astype(np.int64))


def curve_line(sra: Floats, label: str, colour: str = BLUE) -> Line:
    depths = drawn_depths(len(sra))
    return Line(depths.tolist(), sra[depths - 1].tolist(), label, colour)


def curve_band(lower: Floats, upper: Floats, label: str, colour: str = MUTED) -> Band:
    depths = drawn_depths(len(lower))
    depths = depths[np.isfinite(upper[depths - 1])]
    return Band(depths.tolist(), lower[depths - 1].tolist(), upper[depths - 1].tolist(), label, colour)


def depth_marks(depth: int) -> list[tuple[float, str]]:
    return [(depth, f"depth of agreement: {depth:,}")] if depth else []


def dendrogram(names: Sequence[str], leaves: Sequence[str], linkage: Floats) -> str:
    """`names` are in the linkage's order, and `leaves` in the order to draw them."""
    bottom = _ROW * len(names) + 12
    canvas = Canvas(WIDTH, bottom + 46, "The lists, clustered by their agreement in pairs")
    x = Axis(0, 1.03 * float(linkage[-1, 2]) or 1, label_width(names) + 16, WIDTH - 24)
    canvas.line(x.start, bottom, x.end, bottom, MUTED)
    for tick in x.ticks():
        canvas.text(x(tick), bottom + 14, f"{tick:g}", "middle", fill=MUTED)
    canvas.text((x.start + x.end) / 2, bottom + 33, "Spread of ranks between two lists", "middle", fill=MUTED)

    nodes = [(x.start, _ROW * leaves.index(name) + 16.0) for name in names]
    for name, (_, y) in zip(names, nodes, strict=True):
        canvas.text(x.start - 8, y, shortened(name), "end")
    for first, second, height, _ in linkage:
        upper, lower, joint = nodes[int(first)], nodes[int(second)], x(height)
        corners = [upper, (joint, upper[1]), (joint, lower[1]), lower]
        canvas.poly("polyline", corners, fill="none", stroke=BLUE, stroke_width=1.6)
        nodes.append((joint, (upper[1] + lower[1]) / 2))
    return canvas.svg()
