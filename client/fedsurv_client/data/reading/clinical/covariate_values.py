"""Brings a covariate's cells to a coding that sites can share: numbers, stages or categories."""

import re
import unicodedata
from collections import Counter

import numpy as np
import pyarrow as pa

from fedsurv_client.data.cohort import DAYS_IN
from fedsurv_client.data.reading.cells import (
    NotANumber,
    as_text,
    examples,
    folded,
    is_missing,
    is_number,
    squashed,
    to_numbers,
)
from fedsurv_client.data.reading.clinical.clinical_table import ClinicalTable
from fedsurv_client.data.reading.clinical.headings import words_of
from fedsurv_client.data.reading.clinical.statuses import code
from fedsurv_client.data.reading.cohort_toml import Covariate, Description
from fedsurv_common.errors import FedsurvError

Values = dict[str, float | str | None]  # What each distinct cell stands for. None is a gap.

_MAY_BE_CODE = "may be a code for unknown: empty the cell, or state it in cohort.toml"

_NUMBER = r"([0-9]+(?:[.,][0-9]+)?)"
_BOUND = re.compile(
    rf"(?:([<>≤≥]=?|over|under) ?{_NUMBER}|{_NUMBER}(?: years)? ?(?:\+|(?:or|and) (?:older|over|above|more)))"
    r"(?: ?(?:years|yrs|y))?"
)
_OVER_89 = re.compile("89|90")
_OLDEST = 125
_WITH_UNIT = re.compile(rf"{_NUMBER} ?(years?( old)?|yrs?|y|yo|mm|cm|kg|%)\.?")
_CODES_FOR_GAPS = (99, 888, 998, 999, 8888, 9999, 99999, -1, -9, -88, -99, -888, -999, -9999)
_CODES_OR_DAYS = ("8888", "9999")
_STAGE_HEADING = re.compile(
    "stag(e|ing)|stadium|grad(e|ing)|figo|^ajcc$|^(path(ologic)?|clinical|[pc])?[tnm]$"
)
# Tis and Ta come before T1, and X stands for a level that was not assessed.
_LEVELS: Values = {"is": 0, "a": 0, "i": 1, "ii": 2, "iii": 3, "iv": 4, "x": None} | {
    str(n): n for n in range(5)
}
_STAGE = re.compile(
    r"(?:(?:figo|ajcc|uicc|who|stage|stadium|grade|grad|st|g|y?[pc]?[tnm]|[pc])[ .:_-]*)*"
    r"(is(?<=tis)|iv|i{1,3}|[0-4]|x|a)(?:[.,]0)?(?: ?(?:[a-es][0-9]?|mi|is|nos))?"
    r"(?: ?\(.*\)|[ :,-]+\w+ differentiated)?"
)
_GRADE_WORDS = {"well": 1, "moderately": 2, "moderate": 2, "poorly": 3, "poor": 3, "undifferentiated": 4}
_THREE_GRADES = {"low": 1, "intermediate": 2, "high": 3}  # Low and high alone are another scale.
_SEXES = {
    **dict.fromkeys(("m", "male", "man", "männlich"), "male"),
    **dict.fromkeys(("f", "female", "woman", "w", "weiblich"), "female"),
}
_SIGNS = {
    **dict.fromkeys(("+", "pos", "positive"), "Positive"),
    **dict.fromkeys(("-", "neg", "negative"), "Negative"),
}


class CovariateReader:
    """Reads one covariate. Each step settles some of its distinct cells, and leaves the others as text."""

    def __init__(
        self, name: str, cells: list[str], stated: Covariate, table: ClinicalTable, description: Description
    ) -> None:
        self.warnings: list[str] = []
        self._name = name
        self._words = set(words_of(name))
        self._is_age = "age" in self._words
        self._counts = Counter(cells)
        self._stated = stated
        self._table = table
        self._decimal = description.decimal

    def read(self) -> Values:
        unknown = set(map(code, self._stated.unknown_values))
        mapped = {code(cell) or cell: value for cell, value in self._stated.values.items()}
        is_signed = "+" in self._counts  # Beside a plus, a minus is no gap.
        settled: Values = {}
        for cell in self._counts:
            is_gap = is_missing(cell) and not (is_signed and cell == "-")
            if mapped and (key := code(cell) or cell) in mapped:
                settled[cell] = mapped[key]
            elif is_gap or (unknown and code(cell) in unknown):
                settled[cell] = None
        rest = [cell for cell in self._counts if cell not in settled]
        values = settled | (self._stages(rest) or self._numbers(rest) or self._categories(rest))

        kinds = {isinstance(value, str) for value in values.values() if value is not None}
        if len(kinds) > 1:
            raise FedsurvError(
                f"{self._table.source}: covariates.{self._name} in cohort.toml mixes numbers and words. List "
                f"{examples(rest, 8) or 'only one kind'} in its values or its unknown_values."
            )
        return values

    def _stages(self, cells: list[str]) -> Values | None:
        """Stage, grade, T, N and M as numbers: "Stage IIIA", "3b" and "pT3" are all 3."""
        key = squashed(self._name)
        if not _STAGE_HEADING.search(key):
            return None
        values: Values = {}
        for cell in cells:
            text = unicodedata.normalize("NFKC", cell).casefold()  # Roman numerals have signs of their own.
            word = text.removesuffix(" differentiated")
            if match := _STAGE.fullmatch(text):
                values[cell] = _LEVELS[match[1]]
            elif "grad" in key and word in _GRADE_WORDS:
                values[cell] = _GRADE_WORDS[word]
        if "grad" in key and not values and set(map(str.casefold, cells)) == _THREE_GRADES.keys():
            return {cell: _THREE_GRADES[cell.casefold()] for cell in cells}
        others = [cell for cell in cells if cell not in values]
        # Other numbers show another scale, as Gleason's. Dukes' A is no stage 0.
        is_other_scale = any(
            is_number(cell) and cell not in ("9", "99", "999", "-1", "-9", "-99") for cell in others
        )
        words = [cell for cell in others if not is_number(cell)]
        if is_other_scale or self._share(words, cells) > 0.2 or {"A", "B"} <= set(cells):
            return None
        return values | self._as_gaps(others, "is no stage or grade")

    def _numbers(self, cells: list[str]) -> Values | None:
        written = {cell: cell for cell in cells if is_number(cell)}
        with_units = {
            cell: match
            for cell in cells
            if cell not in written and (match := _WITH_UNIT.fullmatch(cell.casefold()))
        }
        if len({match[2][0] for match in with_units.values()}) == 1:
            written |= {cell: match[1] for cell, match in with_units.items()}
        # Among a few categories, "<50" and ">=50" are groups, and "3+" is a score.
        is_top_coded_age = self._is_age and all(cell in written or _OVER_89.search(cell) for cell in cells)
        is_measurement = len(written) > (2 if self._is_age else 8) or is_top_coded_age
        bounds = {
            cell: match
            for cell in cells
            if is_measurement and cell not in written and (match := _BOUND.fullmatch(cell.casefold()))
        }
        written |= {cell: match[2] or match[3] for cell, match in bounds.items()}
        others = [cell for cell in cells if cell not in written]
        if others and (
            not is_measurement or self._share(others, cells) > 0.2 or self._words & {"id", "code"}
        ):
            return None
        strings = pa.array(list(written.values()), pa.string())
        try:
            numbers = to_numbers(strings, self._decimal, delimiter=self._table.delimiter)
        except NotANumber:
            return None
        values = dict(zip(written, numbers.tolist(), strict=True))
        for cell, match in bounds.items():
            # Whole years over 89, as de-identified tables have them, start at 90.
            if self._is_age and match[1] in (">", "over"):
                values[cell] += 1
        if bounds:
            readings = ", ".join(f"{cell!r} as {as_text(values[cell])}" for cell in list(bounds)[:3])
            self.warnings.append(f"In {self._name!r}, a bound was read as a number: {readings}.")
        gaps = self._as_gaps(
            self._codes_for_gaps(values), "lies far from all others, as a code for unknown does"
        )
        measured = self._in_years({cell: value for cell, value in values.items() if cell not in gaps})
        return {**measured, **gaps, **self._as_gaps(others, "is no number")}

    def _codes_for_gaps(self, values: dict[str, float]) -> list[str]:
        others = [value for value in values.values() if value not in _CODES_FOR_GAPS]
        if self._is_age and max(others, default=0) <= _OLDEST:
            return [
                cell
                for cell, value in values.items()
                if value in _CODES_FOR_GAPS and not 0 <= value <= _OLDEST
            ]
        if len(others) < 2:
            return []
        reach = 3 * max(map(abs, others))
        # A -1 beside 0 and 1 may be a loss beside a gain.
        is_positive = min(others) >= 0 and max(others) > 2
        return [
            cell
            for cell, value in values.items()
            if value in _CODES_FOR_GAPS and (abs(value) > reach or (value < 0 and is_positive))
        ]

    def _in_years(self, values: dict[str, float]) -> dict[str, float]:
        """The GDC gives ages in days."""
        if not self._is_age or not values or not 1000 < np.median(list(values.values())) < 45_000:
            return values
        if min(values.values()) > 1900 and max(values.values()) < 2100:
            return values
        self.warnings.append(f"Ages in {self._name!r} were read as days, and turned into years.")
        return {cell: value / DAYS_IN["years"] for cell, value in values.items()}

    def _categories(self, cells: list[str]) -> Values:
        """Spellings that differ only in letter case, or in how an accent is encoded, are one category."""
        usual = _SEXES if self._words & {"sex", "gender"} else _SIGNS
        spellings: dict[str, str] = {}
        for cell in sorted(cells, key=lambda cell: (-self._counts[cell], cell)):
            key = folded(cell)
            spellings.setdefault(key, usual.get(key, unicodedata.normalize("NFC", cell)))
        return {cell: spellings[folded(cell)] for cell in cells}

    def _share(self, some: list[str], cells: list[str]) -> float:
        return sum(self._counts[cell] for cell in some) / max(sum(self._counts[cell] for cell in cells), 1)

    def _as_gaps(self, cells: list[str], reason: str) -> Values:
        if cells:
            count = sum(self._counts[cell] for cell in cells)
            self.warnings.append(
                f"In {self._name!r}, {examples(cells)} {reason}, and was read as a gap ({count:,})."
            )
        return dict.fromkeys(cells)


class CellReader(CovariateReader):
    """Reads one patient's cell. Only a model, and no other patient, says whether it is a number."""

    def read_as(self, *, number: bool, signed: bool) -> tuple[float | str | None, str]:
        """Its value, and why that is in doubt, if it is. A `signed` variable can be "Negative"."""
        (cell,) = self._counts
        value = self.read()[cell]
        key = code(cell) or cell
        if key in {code(each) or each for each in (*self._stated.values, *self._stated.unknown_values)}:
            return value, ""
        if not number and is_missing(cell):
            return None, "may be negative or unknown: write which" if signed and cell == "-" else ""
        if not number:
            self.warnings.clear()
            return (value if is_number(cell) and value is not None else self._categories([cell])[cell]), ""
        if isinstance(value, str):
            is_amount = (
                is_number(cell) or _BOUND.fullmatch(cell.casefold()) or cell.casefold() in _THREE_GRADES
            )
            return None, "can stand for several numbers: write one plainly" if is_amount else ""
        if self._is_age:
            return value, _MAY_BE_CODE if cell in _CODES_OR_DAYS else ""
        return value, _MAY_BE_CODE if value in _CODES_FOR_GAPS else ""
