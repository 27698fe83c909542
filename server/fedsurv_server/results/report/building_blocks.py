"""What a report is made of."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from fedsurv_server.results.drawing import Chart


@dataclass(frozen=True)
class Figure:
    name: str  # Of its files in figures/, and of its anchor.
    chart: Chart
    data: pd.DataFrame  # The numbers that it shows.


@dataclass(frozen=True)
class Section:
    """Its text is in templates/NAME.html, and any part of the methods in templates/methods/NAME.html."""

    name: str  # Also its anchor.
    title: str
    figures: Sequence[Figure] = ()
    values: Mapping[str, Any] = field(default_factory=dict)  # Its templates have these as `own`.


class Numbering:
    """Numbers the figures and the tables in the order in which the page shows them."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = defaultdict(int)
        self.labels: dict[str, str] = {}  # Such as "Figure 2", by the anchors of those shown so far.

    def add(self, kind: str, anchor: str) -> str:
        self._counts[kind] += 1
        self.labels[anchor] = f"{kind} {self._counts[kind]}"
        return self.labels[anchor]
