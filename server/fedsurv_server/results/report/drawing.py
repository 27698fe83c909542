"""SVG shapes and axes. Drawing them directly takes milliseconds, and keeps every label as text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil, floor, isfinite, log10
from xml.etree import ElementTree

INK, MUTED, RULE = "#1c2530", "#5b6673", "#e2e6ea"
BLUE, RED, AMBER, GREEN, PURPLE = "#1f5fa8", "#c2402f", "#c98a12", "#2b8a6e", "#7a54a3"

_LETTER_WIDTH = 7  # A generous average at our font size, in pixels.
_LONGEST_LABEL = 34
_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def shortened(label: str) -> str:
    """Cut in the middle, since names that start alike often differ at the end."""
    half = _LONGEST_LABEL // 2
    return label if len(label) <= _LONGEST_LABEL else f"{label[:half]}…{label[1 - half :]}"


def label_width(labels: Iterable[str]) -> int:
    return _LETTER_WIDTH * max((len(shortened(label)) for label in labels), default=0)


class Canvas:
    """Keyword arguments are SVG attributes, with underscores for hyphens."""

    def __init__(self, width: float, height: float, description: str) -> None:
        self._root = ElementTree.Element(
            "svg",
            _attributes(
                xmlns="http://www.w3.org/2000/svg",
                viewBox=f"0 0 {width:g} {height:g}",
                width=width,
                height=height,
                role="img",
                aria_label=description,
                font_family="system-ui, Helvetica, Arial, sans-serif",
                font_size=12,
            ),
        )
        self.shape("rect", width=width, height=height, fill="white")

    def shape(self, tag: str, **attributes: str | float) -> ElementTree.Element:
        return ElementTree.SubElement(self._root, tag, _attributes(**attributes))

    def text(self, x: float, y: float, words: str, anchor: str = "start", **attributes: str | float) -> None:
        """Centred on `y`."""
        style = {"fill": INK} | attributes
        self.shape("text", x=x, y=y, dy=4, text_anchor=anchor, **style).text = _NOT_IN_XML.sub("�", words)

    def line(
        self, x1: float, y1: float, x2: float, y2: float, colour: str, **attributes: str | float
    ) -> None:
        self.shape("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=colour, **attributes)

    def poly(self, tag: str, points: Iterable[tuple[float, float]], **attributes: str | float) -> None:
        self.shape(tag, points=" ".join(f"{x:.1f},{y:.1f}" for x, y in points), **attributes)

    def svg(self) -> str:
        return ElementTree.tostring(self._root, encoding="unicode")


@dataclass(frozen=True)
class Axis:
    """Maps values from `low` to `high` onto pixels from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float
    log: bool = False

    @classmethod
    def around(cls, values: Iterable[float], start: float, end: float, log: bool = False) -> "Axis":
        known = [log10(value) if log else value for value in values if drawable(value, log)] or [0.0]
        margin = 0.04 * (max(known) - min(known)) or 0.5
        low, high = min(known) - margin, max(known) + margin
        return cls(10**low, 10**high, start, end, log) if log else cls(low, high, start, end)

    def __call__(self, value: float) -> float:
        """Values beyond the axis land on its ends."""
        scale = log10 if self.log else float
        value = min(max(value, self.low), self.high)
        share = (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))
        return self.start + share * (self.end - self.start)

    def ticks(self, most: int = 7) -> list[float]:
        if self.log and self.high / self.low > 5:
            decades = range(floor(log10(self.low)), ceil(log10(self.high)) + 1)
            digits = (1, 2, 5) if self.high / self.low < 300 else (1,)
            ticks = [d * 10.0**e for e in decades for d in digits if self.low <= d * 10.0**e <= self.high]
            return ticks[:: ceil(len(ticks) / (most + 1))]
        rough = (self.high - self.low) / most
        steps = (digit * 10.0 ** floor(log10(rough)) for digit in (1, 2, 5, 10))
        step = next(step for step in steps if step >= rough)
        return [n * step for n in range(ceil(self.low / step), floor(self.high / step + 1e-9) + 1)]


def drawable(value: float, log: bool) -> bool:
    return isfinite(value) and (value > 0 or not log)


def _attributes(**attributes: str | float) -> dict[str, str]:
    return {
        name.replace("_", "-"): _NOT_IN_XML.sub("�", value) if isinstance(value, str) else f"{value:.5g}"
        for name, value in attributes.items()
    }
