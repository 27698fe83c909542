"""Charts, from plain values to SVG and PDF. They know nothing of a study.

Matplotlib takes longer to import than a small study takes to run, so only `draw` imports it.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from fedsurv_server.results.drawing.sheet import Sheet

# In CSS pixels: a journal's two columns, and a phone's screen less its margins.
WIDE = 720
NARROW = 350


class Chart(Protocol):
    @property
    def description(self) -> str:
        """What the chart shows, for those who cannot see it."""

    def draw(self, sheet: "Sheet") -> None:
        """Lay the chart out for the sheet's width."""


@dataclass(frozen=True)
class Drawing:
    svg: str
    pdf: bytes
    narrow_svg: str  # Laid out anew, since the wide one would shrink its text past reading.


def draw(chart: Chart) -> Drawing:
    from fedsurv_server.results.drawing.sheet import Sheet, house_style

    with house_style():
        wide = Sheet(WIDE)
        narrow = Sheet(NARROW)
        chart.draw(wide)
        chart.draw(narrow)
        return Drawing(wide.svg(chart.description), wide.pdf(), narrow.svg(chart.description))


def load_matplotlib() -> None:
    """For a caller that would otherwise only wait."""
    for module in ("fedsurv_server.results.drawing.sheet", "matplotlib.backends.backend_pdf"):
        import_module(module)
