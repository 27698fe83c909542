"""Curves of rank agreement, thinned for a logarithmic axis of depths."""

import numpy as np

from fedsurv_common.arrays import Floats, Integers
from fedsurv_server.results.drawing.colours import BLUE
from fedsurv_server.results.drawing.plots import Band, Line

_POINTS = 250


def drawn_depths(length: int) -> Integers:
    """Enough depths for a smooth line on a logarithmic axis."""
    return np.unique(np.geomspace(1, length, _POINTS).round().astype(np.int64))


def curve_line(sra: Floats, label: str, colour: str = BLUE) -> Line:
    depths = drawn_depths(len(sra))
    return Line(depths.tolist(), sra[depths - 1].tolist(), label, colour)


def curve_band(lower: Floats, upper: Floats, label: str) -> Band:
    depths = drawn_depths(len(lower))
    depths = depths[np.isfinite(upper[depths - 1])]
    return Band(depths.tolist(), lower[depths - 1].tolist(), upper[depths - 1].tolist(), label)


def depth_marks(depth: int) -> list[tuple[float, str]]:
    return [(depth, f"depth of agreement: {depth:,}")] if depth else []
