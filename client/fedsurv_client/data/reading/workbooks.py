"""Excel and OpenDocument workbooks."""

import re
import zipfile
from pathlib import Path
from typing import Any

from fedsurv_client.data.reading import limits
from fedsurv_client.data.reading.cells import as_text, examples
from fedsurv_client.data.reading.layout import HEAD_ROWS, find_header
from fedsurv_client.data.reading.streams import explained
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
            of_notes = [name for name in visible if _NOTES_SHEET.fullmatch(name) and name != sheet]
            likeliest = sorted(visible, key=lambda name: (name.casefold() != usual_name, name in of_notes))
            for name in [sheet] if sheet else likeliest:
                found = workbook.get_sheet_by_name(name, load_merged_cells=False)
                limits.check_shape(str(path), found.height, found.width, limits.MAX_TABLE_CELLS)
                # A cover sheet holds a note or two. Lists may have one column, but a cohort's tables cannot.
                if found.height > 1 and found.width > bool(usual_name):
                    rows = found.to_python()
                    head = [list(map(as_text, row)) for row in rows[:HEAD_ROWS]]
                    start = find_header(head)
                    remarks = [
                        [": ".join(filter(None, map(as_text, row)))]
                        for other in of_notes
                        if other != name
                        for row in workbook.get_sheet_by_name(other, load_merged_cells=False).to_python(
                            nrows=500
                        )
                    ]
                    return rows[start:], head[:start] + remarks
    raise FedsurvError(f"{path} has no sheet with a header and rows of values below it. Export it again.")
