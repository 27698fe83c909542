"""A Matplotlib figure that is laid out in pixels from its top left corner, and grows downwards.

Placing things by hand is several times faster than Matplotlib's layout engines, which draw a figure twice.
"""

import gc
import io
import re
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from html import escape
from math import ceil
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import Affine2D

from fedsurv_server.results.drawing import NARROW
from fedsurv_server.results.drawing.colours import INK, MUTED, RULE

_PIXELS_PER_INCH = 96
_FONT_PIXELS = 12
_LINE_PIXELS = 16
_LONGEST_LABEL = 120
_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_STYLE: dict[Any, Any] = {
    "font.size": _FONT_PIXELS * 72 / _PIXELS_PER_INCH,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "text.color": INK,
    "text.parse_math": False,  # A dollar sign in a cohort's name starts no formula.
    "axes.edgecolor": MUTED,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.axisbelow": True,
    "grid.color": RULE,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "ytick.left": False,
    "ytick.major.pad": 1,
    "svg.fonttype": "none",  # Text stays text.
    "svg.hashsalt": "fedsurv",  # The same chart gives the same file.
    # Journals refuse the default, Type 3. Embedding a face takes as long as drawing, so nothing is bold.
    "pdf.fonttype": 42,
}
_style_lock = threading.Lock()  # Matplotlib's settings belong to the whole process.


@contextmanager
def house_style() -> Iterator[None]:
    """Our settings in place of the user's own, which come back afterwards."""
    with _style_lock, matplotlib.rc_context(), warnings.catch_warnings(), _without_collecting():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        # A browser finds a font for any letter. Only the PDF shows a placeholder for one that DejaVu lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


@contextmanager
def _without_collecting() -> Iterator[None]:
    """A figure and its font make so many objects that collecting meanwhile slows drawing markedly."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


class Sheet:
    def __init__(self, width: int) -> None:
        self.width = width
        self.height = 0.0  # The bottom of the lowest thing so far.
        self._figure = Figure(dpi=_PIXELS_PER_INCH)
        self._frames: dict[Axes, tuple[float, float, float, float]] = {}
        self._to_inches = Affine2D()  # Set at the end, when the height is known.
        self._from_pixels = self._to_inches + self._figure.dpi_scale_trans

    @property
    def is_narrow(self) -> bool:
        return self.width <= NARROW

    def axes(self, left: float, top: float, width: float, height: float) -> Axes:
        """Their tick labels lie outside this frame: about 20 pixels below it, and 40 to its left."""
        axes = self._figure.add_axes((0, 0, 1, 1), facecolor="none")
        self._frames[axes] = (left, top, width, height)
        self.height = max(self.height, top + height)
        return axes

    def text(self, x: float, y: float, words: str, room: float | None = None, **style: Any) -> None:
        """One line, centred on `y`, and shortened to `room` pixels. `style` is that of Matplotlib's text."""
        words = self.shortened(words, room or self.width)
        self._figure.text(x, y, words, transform=self._from_pixels, va="center_baseline", **style)
        self.height = max(self.height, y + _LINE_PIXELS / 2)

    def paragraph(self, centre: float, top: float, words: str, room: float, **style: Any) -> None:
        """Centred lines, each at most `room` pixels long."""
        lines = [""]
        for word in words.split():
            if lines[-1] and self.text_width(f"{lines[-1]} {word}") > room:
                lines.append("")
            lines[-1] = f"{lines[-1]} {word}".lstrip()
        for place, line in enumerate(lines):
            self.text(centre, top + (place + 0.5) * _LINE_PIXELS, line, room, ha="center", **style)

    def legend(self, entries: Mapping[str, Artist]) -> None:
        """A key to these artists, by their labels, below all that the sheet has so far."""
        if not entries:
            return
        key_width = 52
        labels = [self.shortened(label, self.width - key_width) for label in entries]
        most_columns = max(self.width // (max(map(self.text_width, labels)) + key_width), 1)
        rows = ceil(len(labels) / most_columns)
        self._figure.legend(
            entries.values(),
            labels,
            loc="upper center",
            bbox_to_anchor=(self.width / 2, self.height + 4),
            bbox_transform=self._from_pixels,
            ncols=ceil(len(labels) / rows),
            frameon=False,
            borderaxespad=0,
            columnspacing=1.2,
            handlelength=1.8,
            handletextpad=0.5,
        )
        self.height += 10 + 18.5 * rows

    @staticmethod
    def number_ticks(axis: Axis, most: int, ticks: Sequence[float] = ()) -> None:
        """Give an axis whose limits are set these ticks, or about `most` round ones, as plain numbers."""
        low, high = sorted(axis.get_view_interval())
        if axis.get_scale() == "log" and high / low > 4:
            digits = (1, 2, 5) if high / low < 10 ** (most / 3) else (1,)
            candidates = LogLocator(subs=digits, numticks=most + 2).tick_values(low, high)
        else:
            candidates = MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high)
        margin = 0 if axis.get_scale() == "log" else 1e-9 * (high - low)
        axis.set_ticks(ticks or [tick for tick in candidates if low - margin <= tick <= high + margin])
        axis.set_major_formatter(FuncFormatter(lambda tick, _: f"{round(tick, 12):z,g}".replace("-", "−")))
        axis.set_minor_locator(NullLocator())

    @staticmethod
    @lru_cache(maxsize=2000)
    def text_width(words: str) -> float:
        """In pixels, in the PDF's font, which is wider than those that browsers put in its place."""
        font = FontProperties(size=_FONT_PIXELS)
        words = _NOT_IN_XML.sub("�", words[:_LONGEST_LABEL])
        return float(text_to_path.get_text_width_height_descent(words, font, ismath=False)[0])

    def shortened(self, words: str, room: float) -> str:
        """Cut in the middle, since names that start alike often differ at the end."""
        words = _NOT_IN_XML.sub("�", words)
        label = words
        kept = min(len(words), _LONGEST_LABEL) // 2
        while kept > 1 and (width := self.text_width(label)) > room:
            kept = max(min(kept - 1, int(kept * room / width)), 1)
            label = f"{words[:kept]}…{words[-kept:]}"
        return label

    def svg(self, description: str) -> str:
        """An <svg> element, which serves both as a file and within a page."""
        document = self._saved("svg", dict.fromkeys(["Creator", "Date", "Format", "Type"])).decode()
        element = document[document.index("<svg") + len("<svg") :]
        # Matplotlib numbers its groups anew in each figure, and a page must not repeat an id.
        element = re.sub(r'<g id="[^"]*"', "<g", element)
        return f'<svg role="img" aria-label="{escape(_NOT_IN_XML.sub("�", description))}"{element}'

    def pdf(self) -> bytes:
        return self._saved("pdf", {"CreationDate": None})

    def _saved(self, kind: str, metadata: dict[str, Any]) -> bytes:
        height = self.height + 4
        inch = _PIXELS_PER_INCH
        self._figure.set_size_inches(self.width / inch, height / inch)
        self._to_inches.clear().scale(1 / inch, -1 / inch).translate(0, height / inch)
        for axes, (left, top, across, down) in self._frames.items():
            axes.set_position(
                (left / self.width, 1 - (top + down) / height, across / self.width, down / height)
            )
        file = io.BytesIO()
        self._figure.savefig(file, format=kind, metadata=metadata)
        return file.getvalue()
