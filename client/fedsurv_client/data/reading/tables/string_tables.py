"""Small tables as strings: clinical data, sample sheets, gene lists."""

import csv
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pandas as pd

from fedsurv_client.data.reading import limits
from fedsurv_client.data.reading.cells import as_text, is_number
from fedsurv_client.data.reading.clinical.legends import is_legend
from fedsurv_client.data.reading.tables import statistical_files, workbooks
from fedsurv_client.data.reading.tables.layout import END_MARKS, Head, read_head
from fedsurv_client.data.reading.tables.streams import explained, format_suffix, lines_of, open_text
from fedsurv_common.errors import FedsurvError

PARQUET_SUFFIXES = {".parquet", ".pq"}
_START_BYTES = 1 << 24  # The one name with an accent may stand in the last row.


def read_table(path: Path, sheet: str | None = None, *, usual_sheet: str = "") -> pd.DataFrame:
    """A table in any format with every cell as a stripped string, and "" where it is empty.

    Titles and comments above the header are skipped, and empty rows dropped. Column names are unique:
    one without a name is called "column 1" and so on, by its position. `attrs` keeps what else the file
    says, where it does: its "delimiter", its rows of "notes", and the "labels" of its columns.
    """
    suffix = format_suffix(path)
    if suffix in workbooks.SUFFIXES:
        rows, notes = workbooks.read_sheet(path, sheet, usual_sheet)
        table = table_from_rows(str(path), (list(map(as_text, row)) for row in rows))
        table.attrs["notes"] = notes
    elif suffix in statistical_files.SUFFIXES:
        frame, labels = statistical_files.read_statistical_file(path)
        table = table_from_frame(str(path), frame)
        table.attrs["labels"] = labels
    elif suffix in PARQUET_SUFFIXES:
        import pyarrow.parquet as pq

        with explained(path):
            size = pq.read_metadata(path)
            limits.check_shape(str(path), size.num_rows, size.num_columns, limits.MAX_TABLE_CELLS)
            table = table_from_frame(str(path), pd.read_parquet(path))
    else:
        with explained(path, csv.Error), open_text(path, _START_BYTES) as text:
            lines = lines_of(text, path)
            head = read_head(lines, path)
            notes = list(head.notes)
            table = table_from_rows(str(path), _text_rows(head, lines, path, notes))
        table.attrs = {"delimiter": head.delimiter, "notes": notes}
    return table


def table_from_frame(source: str, frame: pd.DataFrame) -> pd.DataFrame:
    """The same for a DataFrame. Its index becomes the first column."""
    header = [as_text(name) for name in (*frame.index.names, *frame.columns)]
    levels = [frame.index.get_level_values(level).tolist() for level in range(frame.index.nlevels)]
    columns = [*levels, *(column.tolist() for _, column in frame.items())]
    if header[0] in header[1:]:
        header[0] = ""
    rows = zip(*([as_text(cell) for cell in column] for column in columns), strict=True)
    return table_from_rows(source, itertools.chain([header], rows))


def table_from_rows(source: str, rows: Iterable[Sequence[str]]) -> pd.DataFrame:
    """The first row is the header. Rows may be shorter than it."""
    rows = iter(rows)
    header = next(rows)
    body = []
    for count, row in enumerate(rows, start=1):
        limits.check_shape(source, count, len(header), limits.MAX_TABLE_CELLS)
        if any(row):
            body.append(row)
    columns: dict[str, Sequence[str]] = {}
    for position, (name, *cells) in enumerate(itertools.zip_longest(header, *body, fillvalue=""), start=1):
        if name in columns and columns[name] != cells:
            raise FedsurvError(f"{source} has several columns named {name!r}. Give each its own name.")
        if name or any(cells):
            columns[name or f"column {position}"] = cells
    return pd.DataFrame(columns, dtype=str)


def _text_rows(head: Head, lines: Iterator[str], path: Path, notes: list[list[str]]) -> Iterator[list[str]]:
    """The header and the rows. A legend that is wider than the table goes to `notes`."""
    kept = itertools.takewhile(
        lambda line: not line.startswith(END_MARKS), itertools.chain(head.lines, lines)
    )
    last_line = ""

    def remembered(line: str) -> str:
        nonlocal last_line
        last_line = line
        return line

    reader = csv.reader(map(remembered, kept), delimiter=head.delimiter, skipinitialspace=True, strict=True)
    try:
        rows = (list(map(str.strip, row)) for row in reader)
        header = next(rows)
        if len(header) > 1 and head.lacks_corner:
            header = ["", *header]
        yield header
        short_rows = 0
        row = header
        for row in rows:
            short_rows += len(row) < len(header) and any(row)
            is_too_wide = len(row) > len(header) and any(row[len(header) :])
            if is_too_wide and not any(map(is_number, row)) and is_legend(text := ", ".join(row)):
                notes.append([text])
                continue
            if is_too_wide:
                raise FedsurvError(
                    f"{path}, line {head.first_line + reader.line_num - 1}: there are more cells than the "
                    f"{len(header)} of the header, on line {head.first_line}. Remove what is not part of "
                    f"the table, and put quotes around cells that hold {head.delimiter!r}."
                )
            yield row
        is_data = len(header) > 2 and any(map(is_number, row)) and not is_legend(", ".join(row))
        if short_rows == 1 and len(row) < len(header) and is_data and not last_line.endswith("\n"):
            raise FedsurvError(f"{path} ends in the middle of a row, so it may be cut short. Copy it again.")
    except csv.Error as error:
        raise FedsurvError(
            f"{path}, line {head.first_line + reader.line_num - 1} or above: a quotation mark is not "
            f"closed, or text follows it ({error}). Remove it."
        ) from error
