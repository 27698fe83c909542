"""Numbers and names as the report writes them."""

from collections.abc import Iterable
from math import floor, isnan

_UNDEFINED = "–"
# Each method as a label, and as it reads within a sentence.
_METHODS = {
    "fedsurv": ("This signature", "this signature"),
    "riester": ("Riester's score", "Riester's score"),
    "random": ("Random genes", "random genes"),
    "merged-cox": ("Merged ridge Cox", "merged ridge Cox"),
    "stratified-cox": ("Stratified ridge Cox", "stratified ridge Cox"),
}
# By the start of their names: how to label one, and what to call each when they are counted.
_FAMILIES = {
    "max-genes-": ("Size limit: ", "other size limit"),
    "single-gene-": ("Top gene ", "single gene"),
    "single-cohort-cox: ": ("Cox on ", "single-cohort Cox model"),
}


def method_name(method: str) -> str:
    for start, (label, _) in _FAMILIES.items():
        if method.startswith(start):
            return label + method.removeprefix(start)
    return _METHODS[method][0] if method in _METHODS else method


def method_phrases(methods: Iterable[str]) -> dict[str, list[str]]:
    """What a sentence calls these methods, and which of them each phrase covers. A family is counted."""
    kinds: dict[str, list[str]] = {}
    for method in methods:
        kinds.setdefault(next(filter(method.startswith, _FAMILIES), method), []).append(method)

    def phrase(kind: str) -> str:
        if kind in _FAMILIES:
            return counted(len(kinds[kind]), _FAMILIES[kind][1])
        return _METHODS[kind][1] if kind in _METHODS else kind

    return {phrase(kind): members for kind, members in kinds.items()}


def cohort_form(mode: str) -> str:
    """The format of one cohort's c-index. A site with a small cohort releases only two decimals."""
    return ".3f" if mode == "local" else ".2f"


def number(value: float, form: str = ".3f") -> str:
    """With a true minus sign, and none on a zero."""
    if isnan(value):
        return _UNDEFINED
    sign, rest = ("+", form[1:]) if form.startswith("+") else ("", form)
    return f"{value:{sign}z{rest}}".replace("-", "−")


def with_interval(value: float, low: float, high: float, form: str = ".3f") -> str:
    return number(value, form) + ("" if isnan(low) else f" ({number(low, form)} to {number(high, form)})")


def share(value: float) -> str:
    """Rounded down, so that 100% means all."""
    return _UNDEFINED if isnan(value) else f"{floor(round(100 * value, 9))}%"


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else number(value, ".3f" if value < 0.1 else ".2f")


def count(value: int, at_least: bool = False) -> str:
    return f"{'at least ' if at_least else ''}{value:,}"


def counted(value: int, noun: str) -> str:
    return f"{value:,} {noun}{'' if value == 1 else 's'}"


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last
