"""Turns people's lists of names into ranks, and refuses what would give a misleading answer."""

import re
from collections.abc import Iterable, Mapping, Sequence
from collections.abc import Set as AnySet
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fedsurv_common.agreement.lists import RankedLists
from fedsurv_common.arrays import Integers
from fedsurv_common.errors import FedsurvError

_BLANKS = (
    "",
    "NA",
    "N/A",
    "n/a",
    "NaN",
    "nan",
    "<NA>",
    "#N/A",
    "NULL",
    "null",
    "-",
    "--",
    "\N{EN DASH}",
    ".",
)
_NUMBERING = re.compile(r"|#|rank(ing)?|position|index|depth|row|no\.?|(unnamed:|column) \d+", re.IGNORECASE)
_DECIMAL = r"[-+]?(\d*[.,]\d+([eE][-+]?\d+)?|\d+[eE][-+]\d+)"


@dataclass(frozen=True)
class NamedLists:
    names: tuple[str, ...]
    items: tuple[str, ...]  # Those that some list names, sorted. Any others follow them in `ranked`.
    ranked: RankedLists
    warnings: tuple[str, ...]


def from_columns(columns: Iterable[tuple[object, object]], total: int | None) -> NamedLists:
    """Each column is a name and its items, best first. `total` counts all the items that were ranked."""
    cells = []
    names = []
    warnings = []
    given = [(str(heading), _items(str(heading), column)) for heading, column in columns]
    lists_of_names = sum(not listed.head(20).str.fullmatch(r"\d+\.?").all() for _, listed in given)
    only_one_has_numbers = len(given) > 2 and lists_of_names == len(given) - 1
    for name, listed in given:
        if (_NUMBERING.fullmatch(name) or only_one_has_numbers) and _counts_rows(listed):
            warnings.append(f"The column {name!r} only numbers the rows, and is left out.")
        elif len(listed) or not _NUMBERING.fullmatch(name):
            names.append(name)
            cells.append(listed)
    _require_lists(names, cells)
    _refuse_table_of_ranks(names, cells)

    codes, items = pd.factorize(pd.concat(cells, ignore_index=True), sort=True)
    orders = np.split(codes, np.cumsum([len(each) for each in cells])[:-1])
    named_in = np.bincount(codes)
    _refuse_lists_in_rows(orders, named_in)
    for name, order in zip(names, orders, strict=True):
        _require_distinct(name, order, items)
    for name, order in zip(names, orders, strict=True):
        if named_in[order].max() == 1:
            warnings.append(_shares_nothing(name, items[order]))
    _require_header(names, orders, items)
    if total is not None and total < len(items):
        raise FedsurvError(
            f"The lists name {len(items):,} different items, more than the total of {total:,} that was "
            "given. Correct the total, or check that all lists spell the items alike."
        )
    if len(items) < 2 and (total or 1) < 2:
        raise FedsurvError("The lists name only one item, so there is no order to agree on.")

    ranked = RankedLists.from_orders(orders, total or len(items))
    if total is None and ranked.is_partial:
        warnings.append(
            f"Not every list names all {len(items):,} items, and the total is taken to be just those. If "
            "more were ranked, give their number (--items), or the band and the test understate agreement."
        )
    if not ranked.is_partial and _are_places(items):
        warnings.append(
            f"The lists hold the numbers 1 to {len(items):,}, which were read as items, best first. If they "
            "are ranks, with a row for each item, give the items in order instead: order(ranks) in R."
        )
    return NamedLists(tuple(names), tuple(items.tolist()), ranked, (*warnings, *_case_warnings(items)))


def _items(name: str, column: object) -> "pd.Series[str]":
    if not isinstance(column, Iterable) or isinstance(column, str | bytes | Mapping | AnySet):
        raise FedsurvError(
            f"List {name!r} is of type {type(column).__name__}. Give each list as a sequence of items, "
            "best first, such as [['A', 'B', 'C'], ['B', 'A', 'C']]."
        )
    values = column if isinstance(column, pd.Series) else pd.Series(list(column), dtype=object)
    cells = values.astype("str").fillna("").str.strip()
    is_blank = cells.isin(_BLANKS).to_numpy()
    length = int((~is_blank).sum())
    if is_blank[:length].any():
        raise FedsurvError(
            f"List {name!r} has no item at rank {is_blank.argmax() + 1}, but goes on after it. "
            "Close the gap: only the end of a list may be blank."
        )
    cells = cells.iloc[:length]
    # Padding a column of whole numbers with NaN makes pandas write 17 as 17.0.
    if cells.str.endswith(".0").all() and cells.str.fullmatch(r"\d+\.0").all():
        return cells.str.removesuffix(".0")
    return cells


def _counts_rows(items: "pd.Series[str]") -> bool:
    numbers = [str(number) for number in range(len(items) + 1)]
    return len(items) > 0 and items.str.removesuffix(".").tolist() in (numbers[:-1], numbers[1:])


def _are_places(items: "pd.Series[str] | pd.Index[str]") -> bool:
    return set(items.tolist()) == set(map(str, range(1, len(items) + 1)))


def _require_lists(names: list[str], cells: list["pd.Series[str]"]) -> None:
    if len(names) < 2:
        found = f"only one, {names[0]!r}" if names else "none"
        raise FedsurvError(
            f"Agreement needs at least two lists, and there is {found}. Put each list in a column of its own."
        )
    for place, (name, items) in enumerate(zip(names, cells, strict=True)):
        if not len(items):
            raise FedsurvError(f"List {name!r} is empty. Remove it, or give it at least one item.")
        if name in names[:place]:
            raise FedsurvError(f"Two lists are called {name!r}. Start each with a name of its own.")


def _refuse_table_of_ranks(names: list[str], cells: list["pd.Series[str]"]) -> None:
    """A column of names beside columns of ranks would otherwise pass for lists of numbered items."""
    labels, *others = cells
    if not all(column.str.isdigit().all() for column in others):
        return
    # Entrez IDs are numbers too, but not those from 1 to the number of rows.
    is_numbered = labels.isin(others[0]).mean() < 0.5 and all(map(_are_places, others))
    if is_numbered or not labels.str.isdigit().any():
        raise FedsurvError(
            f"The column {names[0]!r} holds names and all others hold numbers, as in a table of ranks. Give "
            "each ranking as a column of the items' names instead, sorted best first."
        )


def _refuse_lists_in_rows(orders: Sequence[Integers], named_in: Integers) -> None:
    """Such a table is wide, starts with a column of the lists' names, and repeats no item within a row."""
    longest = max(map(len, orders))
    if len(orders) <= max(longest, 9) or named_in[orders[0]].max() > 1:
        return
    rows = ([order[row] for order in orders if row < len(order)] for row in range(longest))
    if (longest == 1 or named_in.max() > 1) and all(len(set(row)) == len(row) for row in rows):
        raise FedsurvError(
            f"There are {len(orders):,} lists of at most {longest:,} items, so the lists seem to be the "
            "table's rows. Transpose it: each list needs a column of its own."
        )


def _require_distinct(name: str, order: Integers, items: "pd.Index[str]") -> None:
    repeated = np.bincount(order)[order] > 1
    if repeated.any():
        item = order[repeated.argmax()]
        first, second = np.flatnonzero(order == item)[:2] + 1
        raise FedsurvError(
            f"List {name!r} has {items[item]!r} twice, at ranks {first} and {second}. A list holds the "
            "items' names, best first, and each only once: keep the better rank."
        )


def _shares_nothing(name: str, items: "pd.Index[str]") -> str:
    if items.str.fullmatch(_DECIMAL).mean() > 0.5:
        raise FedsurvError(
            f"List {name!r} holds numbers such as {items[0]}, which look like scores. Sort the items by "
            "their score, and give their names, best first."
        )
    return f"List {name!r} shares no item with any other. Check that it uses the same kind of names."


def _require_header(names: list[str], orders: Sequence[Integers], items: "pd.Index[str]") -> None:
    """Names that are items of other lists, and never of their own, are really the first row."""
    codes = items.get_indexer(pd.Index(names))
    if (codes >= 0).any() and not any(code in order for code, order in zip(codes, orders, strict=True)):
        raise FedsurvError(
            f"{names[(codes >= 0).argmax()]!r} is both the name of a list and an item of another, so the "
            "header seems to be missing. Add a first row that names the lists, or rename that list."
        )


def _case_warnings(items: "pd.Index[str]") -> list[str]:
    folded = items.str.lower()
    clashes = folded[folded.duplicated()]
    if not len(clashes):
        return []
    first, second = items[folded == clashes[0]][:2]
    return [f"Names that differ only in case, such as {first!r} and {second!r}, count as different items."]
