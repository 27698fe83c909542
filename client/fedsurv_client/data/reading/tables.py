"""Small tables as strings: clinical data, sample sheets, gene lists."""

import csv
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pandas as pd

from fedsurv_client.data.reading import limits, workbooks
from fedsurv_client.data.reading.cells import as_text, examples, squashed
from fedsurv_client.data.reading.layout import END_MARKS, Head, read_head
from fedsurv_client.data.reading.streams import explained, format_suffix, lines_of, open_text
from fedsurv_common.errors import FedsurvError

PARQUET_SUFFIXES = {".parquet", ".pq"}


def read_table(path: Path, sheet: str | None = None, *, usual_sheet: str = "") -> pd.DataFrame:
    """A text, Excel or Parquet table with every cell as a stripped string, and "" where it is empty.

    Titles and comments above the header are skipped, and empty rows dropped. Column names are unique:
    one without a name is called "column 1" and so on, by its position.
    """
    suffix = format_suffix(path)
    if suffix in workbooks.SUFFIXES:
        rows = workbooks.read_sheet(path, sheet, usual_sheet)
        return table_from_rows(str(path), (list(map(as_text, row)) for row in rows))
    if suffix in PARQUET_SUFFIXES:
        import pyarrow.parquet as pq

        with explained(path):
            size = pq.read_metadata(path)
            limits.check_shape(str(path), size.num_rows, size.num_columns, limits.MAX_TABLE_CELLS)
            return table_from_frame(str(path), pd.read_parquet(path))
    with explained(path, csv.Error), open_text(path) as text:
        head = read_head(lines := lines_of(text, path), path)
        table = table_from_rows(str(path), _text_rows(head, lines, path))
    table.attrs["delimiter"] = head.delimiter  # It helps to tell what a comma in a number means.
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
    header, body = next(rows), []
    for count, row in enumerate(rows, start=1):
        limits.check_shape(source, count, len(header), limits.MAX_TABLE_CELLS)
        if any(row):
            body.append(row)
    columns: dict[str, Sequence[str]] = {}
    for position, (name, *cells) in enumerate(itertools.zip_longest(header, *body, fillvalue=""), start=1):
        if name in columns and columns[name] != cells:
            repeated = examples(name for name, count in Counter(header).items() if name and count > 1)
            raise FedsurvError(f"{source} has several columns named {repeated}. Give each its own name.")
        if name or any(cells):
            columns[name or f"column {position}"] = cells
    return pd.DataFrame(columns, dtype=str)


def find_column(table: pd.DataFrame, name: str, source: str, key: str) -> str:
    """The column that cohort.toml names under `key`, in any letter case."""
    alike = [column for column in table.columns if squashed(column) == squashed(name)]
    if name not in table.columns and len(alike) != 1:
        raise FedsurvError(
            f"{source} has no column {name!r}, only {examples(table.columns, 30)}. Correct {key} in "
            "cohort.toml."
        )
    return name if name in table.columns else alike[0]


def _text_rows(head: Head, lines: Iterator[str], path: Path) -> Iterator[list[str]]:
    kept = itertools.takewhile(
        lambda line: not line.startswith(END_MARKS), itertools.chain(head.lines, lines)
    )
    reader = csv.reader(kept, delimiter=head.delimiter, skipinitialspace=True, strict=True)
    try:
        rows = ([cell.strip() for cell in row] for row in reader)
        header = next(rows)
        if len(header) > 1 and head.lacks_corner:
            header = ["", *header]
        yield header
        for row in rows:
            if any(row[len(header) :]):
                raise FedsurvError(
                    f"{path}, line {head.first_line + reader.line_num - 1}: there are more cells than the "
                    f"{len(header)} of the header, on line {head.first_line}. Remove what is not part of "
                    f"the table, and put quotes around cells that hold {head.delimiter!r}."
                )
            yield row
    except csv.Error as error:
        raise FedsurvError(
            f"{path}, line {head.first_line + reader.line_num - 1} or above: a quotation mark is not "
            f"closed, or text follows it ({error}). Remove it."
        ) from error
