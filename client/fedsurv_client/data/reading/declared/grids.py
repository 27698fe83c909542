"""A table's cells under its header. Only the header and cohort.toml decide how a cell is read."""

import codecs
import csv
import io
import itertools
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fedsurv_client.data.reading import limits
from fedsurv_client.data.reading.cells import UNDETECTED, as_text
from fedsurv_client.data.reading.cohort_toml import Description
from fedsurv_client.data.reading.column_roles import names_labels
from fedsurv_client.data.reading.matrix import UNDETECTED_CYCLE
from fedsurv_client.data.reading.tables import statistical_files, workbooks
from fedsurv_client.data.reading.tables.layout import END_MARKS
from fedsurv_client.data.reading.tables.streams import explained, format_suffix, lines_of, open_bytes
from fedsurv_client.data.reading.tables.string_tables import PARQUET_SUFFIXES
from fedsurv_common.arrays import Floats
from fedsurv_common.errors import FedsurvError
from fedsurv_common.parallel import on_all_cores

Measurements = NDArray[np.float32]

_OTHER_SUFFIXES = {".rdata", ".rda", ".rds", ".h5ad", ".gct", ".gctx"}
_ABOVE_HEADER = ("#", "!", '"#', '"!')
_FIRST_DELIMITER = re.compile(r'(?:"[^"]*"|[^"\t,;])*+([\t,;])')
_NUMBER = r"^[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?|[iI]nf(inity)?)$"
_BLOCK_CELLS = 500_000
_FOOTER_LIMIT = 1_000_000_000  # Arrow's defaults refuse the footer of a Parquet file with many columns.


class Grid(Protocol):
    source: str
    header: list[str]
    overlong_lines: int  # They have more cells than the header, and are not among the rows.

    def texts(self, column: int) -> list[str]: ...

    def measurements(self, columns: Sequence[int], description: Description) -> Measurements:
        """Rows × these columns, with NaN for a cell that is no number."""


def numbers_of(cells: Sequence[str] | pa.Array, description: Description) -> Floats:
    """NaN for each cell that is not a number with the stated decimal mark, which is otherwise a point."""
    texts = pc.utf8_trim(pa.array(cells, pa.string()), ' "\xa0')
    if description.decimal == ",":
        texts = pc.replace_substring(pc.replace_substring(texts, ".", "?"), ",", ".")
    numerals = pc.if_else(pc.match_substring_regex(texts, _NUMBER), texts, None)
    numbers: Floats = numerals.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return numbers


def read_grid(path: Path, sheet: str | None, usual_sheet: str) -> Grid:
    suffix = format_suffix(path)
    if path.is_dir() or suffix in _OTHER_SUFFIXES:
        raise FedsurvError(
            f"A study with `epsilon` reads only plain tables, and {path} is none. Save it as TSV, CSV, "
            "Parquet or a workbook, with one row of headings."
        )
    if suffix in workbooks.SUFFIXES:
        return FrameGrid(str(path), _sheet(path, sheet, usual_sheet))
    if suffix in statistical_files.SUFFIXES:
        return FrameGrid(str(path), statistical_files.read_statistical_file(path)[0])
    if suffix in PARQUET_SUFFIXES:
        return FrameGrid(str(path), _parquet(path))
    return TextGrid(path)


class TextGrid:
    """Each line is a row, so a stray quotation mark spoils no other. Short lines end in empty cells."""

    def __init__(self, path: Path) -> None:
        self.source = str(path)
        self.overlong_lines = 0
        self._blocks: list[pa.Array] = []  # The cells of some rows, one row after another.
        with open_bytes(path) as stream:
            is_utf16 = stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            text = io.TextIOWrapper(stream, "utf-16" if is_utf16 else "utf-8-sig", errors="replace")
            lines = (line.removesuffix("\n") for line in lines_of(text, path) if line.strip())
            first = next(itertools.dropwhile(lambda line: line.startswith(_ABOVE_HEADER), lines), None)
            if first is None:
                raise FedsurvError(f"{path} is empty. Export it again.")
            delimiter = _FIRST_DELIMITER.match(first)
            self._delimiter = delimiter[1] if delimiter else "\t"
            self.header = list(map(_bare, self._split(first)))
            rows = (line for line in lines if not line.startswith(END_MARKS))
            count = 0
            while block := list(itertools.islice(rows, 1 + _BLOCK_CELLS // len(self.header))):
                count += len(block)
                limits.check_shape(self.source, count, len(self.header))
                self._blocks.append(self._cells(block))

    def texts(self, column: int) -> list[str]:
        cells = (cell for block in self._blocks for cell in block[column :: len(self.header)].to_pylist())
        return list(map(_bare, cells))

    def measurements(self, columns: Sequence[int], description: Description) -> Measurements:
        def of_block(block: pa.Array) -> Measurements:
            starts = np.arange(0, len(block), len(self.header))
            cells = block.take((starts[:, None] + np.array(columns, dtype=int)).ravel())
            return _measurements_of(cells, description).reshape(len(starts), len(columns))

        none = np.empty((0, len(columns)), np.float32)
        return np.concatenate([none, *on_all_cores(of_block, self._blocks)])

    def _cells(self, lines: list[str]) -> pa.Array:
        width = len(self.header)
        rows = pc.split_pattern(pa.array(lines, pa.string()), self._delimiter)
        parts = [pa.array([], pa.string())]
        for line, row in zip(lines, rows, strict=True):
            if len(row) == width and (self._delimiter == "\t" or '"' not in line):
                parts.append(row.values)
                continue
            cells = self._split(line)
            if any(map(str.strip, cells[width:])):
                self.overlong_lines += 1
            else:
                parts.append(pa.array((cells + [""] * width)[:width], pa.string()))
        return pa.concat_arrays(parts)

    def _split(self, line: str) -> list[str]:
        """Every tab ends a cell. Quotation marks protect only a comma or a semicolon, as in CSV."""
        if self._delimiter != "\t":
            with suppress(csv.Error):  # A cell is too long for that module.
                return next(csv.reader([line], delimiter=self._delimiter, skipinitialspace=True))
        return line.split(self._delimiter)


class FrameGrid:
    """A DataFrame's index is its first column, unless it only numbers rows that the next column names."""

    overlong_lines = 0

    def __init__(self, source: str, frame: pd.DataFrame) -> None:
        limits.check_shape(source, *frame.shape)
        self.source = source
        self._frame = frame
        has_names = any(names_labels(as_text(heading)) for heading in frame.columns[:1])
        is_counter = has_names and frame.index.name is None and frame.index.dtype.kind == "i"
        self._levels = 0 if is_counter else frame.index.nlevels
        self.header = [as_text(name) for name in (*frame.index.names[: self._levels], *frame.columns)]

    def texts(self, column: int) -> list[str]:
        if column < self._levels:
            return list(map(as_text, self._frame.index.get_level_values(column).tolist()))
        return list(map(as_text, self._frame.iloc[:, column - self._levels].tolist()))

    def measurements(self, columns: Sequence[int], description: Description) -> Measurements:
        is_typed = [False] * self._levels + [dtype.kind in "iuf" for dtype in self._frame.dtypes]
        typed = [place for place, column in enumerate(columns) if is_typed[column]]
        values = np.empty((len(self._frame), len(columns)), np.float32)
        block = self._frame.iloc[:, [columns[place] - self._levels for place in typed]]
        values[:, typed] = _narrowed(block.to_numpy(np.float64, na_value=np.nan))
        # A typed number becomes text with a point, so here a stated decimal comma does not apply.
        with_points = description.model_copy(update={"decimal": "."})
        for place, column in enumerate(columns):
            if not is_typed[column]:
                values[:, place] = _measurements_of(pa.array(self.texts(column), pa.string()), with_points)
        return values


def _bare(cell: str) -> str:
    """Without the spaces and quotation marks around it."""
    return cell.strip().strip('"').strip()


def _measurements_of(cells: pa.Array, description: Description) -> Measurements:
    if description.scale == "ct":
        cells = pc.replace_substring_regex(cells, f"(?i)^{UNDETECTED}$", str(UNDETECTED_CYCLE))
    return _narrowed(numbers_of(cells, description))


def _narrowed(numbers: Floats) -> Measurements:
    """Always to single precision: a choice by the matrix's size would let one patient round the others."""
    largest = np.finfo(np.float32).max
    return np.clip(numbers, -largest, largest).astype(np.float32)


def _sheet(path: Path, name: str | None, usual_name: str) -> pd.DataFrame:
    """The stated sheet, or the one with the usual name, or the first. Its first row holds the headings."""
    with workbooks.open_workbook(path, name) as workbook:
        usual = (each for each in workbook.sheet_names if each.casefold() == usual_name)
        name = name or next(usual, workbook.sheet_names[0])
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        limits.check_shape(str(path), sheet.height, sheet.width, limits.MAX_TABLE_CELLS)
        header, *rows = sheet.to_python() or [[""]]
    return pd.DataFrame(rows, columns=header, dtype=object)


def _parquet(path: Path) -> pd.DataFrame:
    import pyarrow.parquet as pq

    limit = {"thrift_string_size_limit": _FOOTER_LIMIT, "thrift_container_size_limit": _FOOTER_LIMIT}
    with explained(path), pq.ParquetFile(path, **limit) as file:
        limits.check_shape(str(path), file.metadata.num_rows, file.metadata.num_columns)
        # Otherwise one gap would turn a column of long identifiers into floats, and round them.
        frame: pd.DataFrame = file.read().to_pandas(integer_object_nulls=True)
    return frame
