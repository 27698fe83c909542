"""CSV that a spreadsheet can open without running anything."""

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def to_csv(table: pd.DataFrame) -> str:
    """The table without its index. Text that would start a formula gets a leading apostrophe."""
    safe = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        safe[name] = table[name].map(_as_text)
    return safe.rename(columns=_as_text).to_csv(index=False, lineterminator="\n")
