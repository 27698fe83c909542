"""Excel and OpenDocument workbooks."""

import zipfile
from pathlib import Path
from typing import Any

from fedsurv_client.data.reading import limits
from fedsurv_client.data.reading.cells import as_text, examples
from fedsurv_client.data.reading.layout import HEAD_ROWS, find_header
from fedsurv_client.data.reading.streams import explained
from fedsurv_common.errors import FedsurvError

SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}


def read_sheet(path: Path, sheet: str | None, usual_name: str = "") -> list[list[Any]]:
    """The rows from the header on. By default, of the sheet named `usual_name`, else of the first table."""
    import python_calamine as calamine

    with explained(path, calamine.CalamineError):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                expanded = sum(member.file_size for member in archive.infolist())
            limits.check_expansion(str(path), path.stat().st_size, expanded)
            limits.check_loaded_size(str(path), expanded)
        with calamine.load_workbook(path) as workbook:
            if sheet is not None and sheet not in workbook.sheet_names:
                raise FedsurvError(
                    f"{path} has no sheet {sheet!r}, only {examples(workbook.sheet_names, 10)}."
                )
            visible = [
                s.name for s in workbook.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible
            ]
            for name in [sheet] if sheet else sorted(visible, key=lambda name: name.casefold() != usual_name):
                found = workbook.get_sheet_by_name(name, load_merged_cells=False)
                limits.check_shape(str(path), found.height, found.width, limits.MAX_TABLE_CELLS)
                # A cover sheet holds a note or two. Lists may have one column, but a cohort's tables cannot.
                if found.height > 1 and found.width > bool(usual_name):
                    rows = found.to_python()
                    return rows[find_header([list(map(as_text, row)) for row in rows[:HEAD_ROWS]]) :]
    raise FedsurvError(f"{path} has no sheet with a header and rows of values below it. Export it again.")
