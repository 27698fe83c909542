"""Conditions on a clinical column, such as `age >= 18`, for the plan's `include` and `subgroups`.

A condition is data: a column, one of eight relations, and values. Nothing in it is ever run.
"""

import math
import operator
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import AfterValidator, StringConstraints

if TYPE_CHECKING:  # Reading a plan must not wait for pandas to load.
    import pandas as pd

    from fedsurv_common.arrays import Flags

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NEGATIONS = ("!=", "not in")
_COLUMN = r"[^<>=!]+?"
_WITH_SIGN = re.compile(rf"({_COLUMN})\s*(<=|>=|==|!=|<|>|=)\s*([^<>=!]+)")
_WITH_LIST = re.compile(rf"({_COLUMN})\s+(not in|in)\s+([^<>=!]+)")
_EXAMPLES = '"age >= 18", "histology = GBM" or "stage in 1, 2"'


@dataclass(frozen=True)
class Condition:
    column: str
    relation: str
    values: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises ValueError unless the text is one condition."""
        found = _WITH_SIGN.fullmatch(text) or _WITH_LIST.fullmatch(text)
        if not found or not text.isprintable():
            raise ValueError(f"should hold one condition in each entry, such as {_EXAMPLES}, not {text!r}")
        column, relation, rest = found.groups()
        listed = rest.strip("[]() ").split(",") if relation.endswith("in") else [rest]
        values = tuple(value.strip("'\" ") for value in listed)
        if not all(values):
            raise ValueError(f"has an empty value in {text!r}")
        if relation in _ORDERS and not _is_number(values[0]):
            raise ValueError(f"needs a number after '{relation}' in {text!r}")
        return cls(column.strip(), relation, values)

    @property
    def is_numeric(self) -> bool:
        return all(map(_is_number, self.values))

    def holds(self, column: "pd.Series") -> "Flags":
        """False where the value is missing. Text matches in any letter case.

        Raises ValueError if the condition and the column disagree on whether the values are numbers.
        """
        known = column.notna()
        if not known.any():
            return known.to_numpy()
        if column.dtype.kind not in "fiub":
            if self.relation in _ORDERS:
                raise ValueError(f"'{self.column}' holds text, which '{self.relation}' cannot compare")
            matches = column.str.casefold().isin([value.casefold() for value in self.values])
        elif not self.is_numeric:
            raise ValueError(f"'{self.column}' is read as numbers, so the condition must give numbers too")
        elif self.relation in _ORDERS:
            matches = _ORDERS[self.relation](column, float(self.values[0]))
        else:
            matches = column.isin([float(value) for value in self.values])
        return (known & (~matches if self.relation in _NEGATIONS else matches)).to_numpy()


def as_condition(subgroup: str) -> Condition | None:
    """An entry of `subgroups` is a condition, which makes two groups, or else the name of a column."""
    is_name = re.fullmatch(_COLUMN, subgroup) and not _WITH_LIST.fullmatch(subgroup)
    return None if is_name else Condition.parse(subgroup)


def column_of(subgroup: str) -> str:
    condition = as_condition(subgroup)
    return condition.column if condition else subgroup


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def _checked_condition(text: str) -> str:
    Condition.parse(text)
    return text


def _checked_subgroup(text: str) -> str:
    as_condition(text)
    return text


_Short = Annotated[str, StringConstraints(max_length=200)]
ConditionText = Annotated[_Short, AfterValidator(_checked_condition)]
SubgroupText = Annotated[_Short, AfterValidator(_checked_subgroup)]
