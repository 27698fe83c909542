"""Numbers and names as the report writes them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import floor, isnan
from typing import Any, Self

from fedsurv_common.comparators import OURS, SIZE_LIMIT_PREFIX, comparator_of

_UNDEFINED = "–"


@dataclass(frozen=True)
class KeyNumber:
    """One of the large numbers on the first screen."""

    label: str
    value: str
    detail: str

    @classmethod
    def of(cls, label: str, row: Mapping[str, Any], column: str, form: str = ".3f") -> Self:
        """From a table's column and its `_low` and `_high`."""
        low, high = (number(row[f"{column}_{end}"], form) for end in ("low", "high"))
        return cls(label, number(row[column], form), f"{low} to {high}")


def method_name(method: str) -> str:
    """The method's label in a table or figure."""
    if method == OURS:
        return "This signature"
    if method.startswith(SIZE_LIMIT_PREFIX):
        return f"Size limit: {method.removeprefix(SIZE_LIMIT_PREFIX)}"
    if (comparator := comparator_of(method)) is None:
        return method
    return comparator.label + (method.removeprefix(comparator.prefix) if comparator.prefix else "")


def method_phrases(methods: Iterable[str]) -> dict[str, list[str]]:
    """What a sentence calls these methods, and which of them each phrase covers. A family is counted."""
    members: dict[tuple[str, bool], list[str]] = {}
    for method in methods:
        members.setdefault(_phrase(method), []).append(method)
    return {
        counted(len(covered), phrase) if is_family else phrase: covered
        for (phrase, is_family), covered in members.items()
    }


def _phrase(method: str) -> tuple[str, bool]:
    """How a sentence names the method or its family, and whether it has a family."""
    if method.startswith(SIZE_LIMIT_PREFIX):
        return "other size limit", True
    comparator = comparator_of(method)
    return (comparator.phrase, bool(comparator.prefix)) if comparator else (method, False)


def cohort_form(mode: str) -> str:
    """The format of one cohort's c-index. A site with a small cohort releases only two decimals."""
    return ".3f" if mode == "local" else ".2f"


def number(value: float, form: str = ".3f") -> str:
    """With a true minus sign, and none on a zero."""
    if isnan(value):
        return _UNDEFINED
    sign = "+" if form.startswith("+") else ""
    return f"{value:{sign}z{form.removeprefix('+')}}".replace("-", "−")


def with_interval(value: float, low: float, high: float, form: str = ".3f") -> str:
    return number(value, form) + ("" if isnan(low) else f" ({number(low, form)} to {number(high, form)})")


def interval(row: Mapping[str, Any], column: str, form: str = ".3f") -> str:
    """A table's column with its `_low` and `_high`. A line may break only before the bracket."""
    text = with_interval(row[column], row[f"{column}_low"], row[f"{column}_high"], form)
    return text.replace(" to ", "\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}")


def share(value: float) -> str:
    """Rounded down, so that 100% means all."""
    return _UNDEFINED if isnan(value) else f"{floor(round(100 * value, 9))}%"


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else number(value, ".3f" if value < 0.1 else ".2f")


def count(value: int, at_least: bool = False, about: bool = False) -> str:
    return f"{'about ' if about else 'at least ' if at_least else ''}{value:,}"


def counted(value: int, noun: str) -> str:
    return f"{value:,} {noun}{'' if value == 1 else 's'}"


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def duration(time: float, unit: str) -> str:
    return f"{time:g} {unit.removesuffix('s') if time == 1 else unit}"
