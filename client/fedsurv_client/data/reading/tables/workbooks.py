"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fedsurv_client.data.reading import limits
from fedsurv_client.data.reading.cells import as_text, examples
from fedsurv_client.data.reading.tables.layout import HEAD_ROWS, find_header
from fedsurv_client.data.reading.tables.streams import explained
from fedsurv_common.errors import FedsurvError

SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_NOTES_SHEET = re.compile(
    "legend|key|codes|coding|code ?book|(data )?dictionary|read ?me|notes", re.IGNORECASE
)


def read_sheet(
    path: Path, sheet: str | None, usual_name: str = ""
) -> tuple[list[list[Any]], list[list[str]]]:
    """The rows from the header on, and rows of notes: those above it, and those of a sheet such as "Legend".

    By default it reads the sheet named `usual_name`, else the first table.
    """
    import python_calamine as calamine

    with open_workbook(path, sheet) as workbook:
        visible = [
            each.name
            for each in workbook.sheets_metadata
            if each.visible == calamine.SheetVisibleEnum.Visible
        ]
        of_notes = [name for name in visible if _NOTES_SHEET.fullmatch(name) and name != sheet]
        likeliest = sorted(visible, key=lambda name: (name.casefold() != usual_name, name in of_notes))
        # Lists may have one column, but a cohort's tables cannot.
        name, rows = _first_table(path, workbook, [sheet] if sheet else likeliest, 2 if usual_name else 1)
        remarks = [row for other in of_notes if other != name for row in _remarks(workbook, other)]
    head = [list(map(as_text, row)) for row in rows[:HEAD_ROWS]]
    start = find_header(head)
    return rows[start:], head[:start] + remarks


@contextmanager
def open_workbook(path: Path, sheet: str | None) -> Iterator[Any]:
    """Within the limits of size. It must have this sheet, if one is named."""
    import python_calamine as calamine

    with explained(path, calamine.CalamineError):
        _check_size(path)
        with calamine.load_workbook(path) as workbook:
            if sheet is not None and sheet not in workbook.sheet_names:
                raise FedsurvError(
                    f"{path} has no sheet {sheet!r}, only {examples(workbook.sheet_names, 10)}."
                )
            yield workbook


def _check_size(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            expanded = sum(member.file_size for member in archive.infolist())
        limits.check_expansion(str(path), path.stat().st_size, expanded)
        limits.check_loaded_size(str(path), expanded)


def _first_table(
    path: Path, workbook: Any, names: list[str], fewest_columns: int
) -> tuple[str, list[list[Any]]]:
    """The name and the rows of the first of these sheets that is more than a cover sheet."""
    for name in names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        limits.check_shape(str(path), sheet.height, sheet.width, limits.MAX_TABLE_CELLS)
        if sheet.height > 1 and sheet.width >= fewest_columns:
            return name, sheet.to_python()
    raise FedsurvError(f"{path} has no sheet with a header and rows of values below it. Export it again.")


def _remarks(workbook: Any, name: str) -> list[list[str]]:
    rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=500)
    return [[": ".join(filter(None, map(as_text, row)))] for row in rows]
