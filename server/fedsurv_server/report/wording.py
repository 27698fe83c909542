"""Numbers and names as the report writes them."""

from collections.abc import Iterable
from math import isnan

_UNDEFINED = "–"
_METHODS = {
    "fedsurv": "This signature",
    "riester": "Riester's score",
    "random": "Random genes",
    "merged-cox": "Merged ridge Cox",
    "stratified-cox": "Stratified ridge Cox",
    "single-cohort-cox": "Single-cohort ridge Cox",
}


def method_name(method: str) -> str:
    return _METHODS.get(method, method)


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


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else number(value, ".3f" if value < 0.1 else ".2f")


def count(value: int, at_least: bool = False) -> str:
    return f"{'at least ' if at_least else ''}{value:,}"


def counted(value: int, noun: str) -> str:
    return f"{value:,} {noun}{'' if value == 1 else 's'}"


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last
