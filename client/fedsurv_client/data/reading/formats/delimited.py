"""Matrices in delimited text, which most formats are at heart.

Arrow splits and converts all the cells of a block of lines as one array. Unlike a CSV reader, which pays
for each column of each block, that costs the same per value however wide the table is.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedsurv_client.data.reading import limits
from fedsurv_client.data.reading.cells import (
    NotANumber,
    check_points,
    is_missing,
    is_number,
    is_text,
    is_undetected,
)
from fedsurv_client.data.reading.cohort_toml import Description
from fedsurv_client.data.reading.column_roles import ColumnRoles, assign_columns, names_labels
from fedsurv_client.data.reading.matrix import Matrix, to_values, value_type
from fedsurv_client.data.reading.measures import is_measure
from fedsurv_client.data.reading.tables.layout import END_MARKS, Head, read_head, split_lines
from fedsurv_client.data.reading.tables.streams import explained, lines_of, open_text, read_line
from fedsurv_common.arrays import Floats
from fedsurv_common.errors import FedsurvError
from fedsurv_common.parallel import streamed

BLOCK_CHARACTERS = 1 << 20
_ALIGNMENT = re.compile(r"([._]?(Aligned|sorted\w*|out))*\.(bam|sam|cram)$", re.IGNORECASE)
# A row of such words must not be passed over.
_TISSUE_OR_STATUS = re.compile(r"normal|control|adjacent|non.?tumou?r|\bN(AT)?\b|alive|dead", re.IGNORECASE)
_FILE_ENDING = re.compile(
    r"(\.rna_seq\.\w+|\.htseq|\.FPKM(-UQ)?|(^|[._])(rsem\.)?(genes|isoforms)\.results|(^|[._])quant(\.genes)?\.sf"
    r"|(^|[._])abundance(\.genes?)?)?(\.(counts|txt|tsv|csv|gz))*$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Body:
    """How to read the lines below a header."""

    source: str
    delimiter: str
    roles: ColumnRoles
    description: Description


@dataclass(frozen=True)
class _Block:
    texts: list[list[str]]  # The columns in ColumnRoles.texts.
    values: Floats
    has_end_mark: bool


def read(path: Path, description: Description) -> Matrix:
    with explained(path, csv.Error), open_text(path) as text:
        return read_below(read_head(lines_of(text, path), path), text, path, description)[0]


def read_below(head: Head, text: IO[str], path: Path, description: Description) -> tuple[Matrix, bool]:
    """The matrix that starts with `head` and goes on in `text`, and whether a line marks its end."""
    header, measures, header_lines = _header(head, path)
    data = [head.rows[0], *head.data][header_lines:]
    if not data:
        raise FedsurvError(f"{path} has a header but no rows of values. Export it again.")
    limits.check_shape(str(path), len(data), len(header))
    # One row of numbers shows a column of values, so only that row's words need a closer look.
    texts = [
        not (position < len(data[-1]) and is_number(data[-1][position]))
        and is_text(row[position] for row in data if position < len(row))
        for position in range(len(header))
    ]
    roles = assign_columns(str(path), header, texts, description, measures)
    if description.decimal is None:
        check_points([row[at] for row in data for at in roles.values[:30] if at < len(row)], str(path))
    body = Body(str(path), head.delimiter, roles, description)
    matrix, has_end_mark = read_body(body, head.lines[header_lines:], text, head.first_line + header_lines)
    if matrix.columns == [""]:
        matrix = replace(matrix, columns=[file_stem(path.name) or path.absolute().parent.name])
    elif all(_ALIGNMENT.search(name) for name in matrix.columns):
        matrix = replace(
            matrix, format="featureCounts", columns=_sample_names(matrix.columns), genes_in="rows"
        )
    return matrix, has_end_mark


def read_body(body: Body, lines: list[str], text: IO[str], first_line: int) -> tuple[Matrix, bool]:
    """Reads `lines`, then the rest of `text`, on all cores. Also returns whether a line marks the end."""
    roles = body.roles
    texts: dict[int, list[str]] = {position: [] for position in roles.texts}
    values = np.empty((0, len(roles.values)))
    count = 0
    has_end_mark = False
    blocks = _blocks_of_lines(body, "".join(lines), text, first_line)
    for block in streamed(lambda numbered: _parse(body, *numbered), blocks):
        for position, cells in zip(roles.texts, block.texts, strict=True):
            texts[position] += cells
        start = count
        count += len(block.values)
        values = values.astype(value_type(count * values.shape[1]), copy=False)
        if count > len(values):  # Growing in place spares the second copy that joining blocks takes.
            values.resize((count + count // 16, values.shape[1]), refcheck=False)
        values[start:count] = block.values
        has_end_mark |= block.has_end_mark
    values.resize((count, values.shape[1]), refcheck=False)
    return roles.matrix(body.source, "text", texts, values), has_end_mark


def file_stem(name: str) -> str:
    """What a file's name says of its sample. It is empty for a name such as quant.sf."""
    return _FILE_ENDING.sub("", name, count=1)


def _header(head: Head, path: Path) -> tuple[list[str], list[str] | None, int]:
    """The columns' names, what they measure if a second row says so, and how many of the lines both take."""
    header = head.rows[0]
    if head.lacks_corner:
        return ["", *header], None, 1
    if len(header) == 2 and is_number(header[1]) and header[0] and not names_labels(header[0]):
        return ["gene", path.name.partition(".")[0]], None, 0  # One sample's file may have no header.
    above = head.notes[-1] if head.notes else []
    if len(above) == len(header) > 2 and 2 * above.count("") < len(above) and _repeats_measures(header):
        return above, header, 1
    below = head.rows[1] if len(head.rows) > 2 else []
    if len(below) == len(header) > 2 and _repeats_measures(below):
        return header, below, 2
    if (
        len(below) == len(header) > 2
        and _repeats_words(below)
        and not _TISSUE_OR_STATUS.search(" ".join(below))
    ):
        return header, None, 2  # It gives each sample's unit, batch or group.
    return header, None, 1


def _repeats_words(row: list[str]) -> bool:
    """Whether a row has no value, and mostly a few words over and over."""
    if any(is_number(cell) or is_undetected(cell) for cell in row):
        return False
    words = [cell for cell in row[1:] if not is_missing(cell)]
    return 2 * len(words) >= len(row) and len(set(words)) <= min(len(words) / 2, 8)


def _repeats_measures(row: list[str]) -> bool:
    return _repeats_words(row) and 2 * sum(map(is_measure, row)) > len(row)


def _sample_names(paths: list[str]) -> list[str]:
    """featureCounts names each sample by its alignment's path: use the file's name, else its folder's."""
    files = [_ALIGNMENT.sub("", PureWindowsPath(path).name) for path in paths]
    folders = [PureWindowsPath(path).parent.name for path in paths]
    return next((names for names in (files, folders) if all(names) and len(set(names)) == len(names)), paths)


def _blocks_of_lines(body: Body, start: str, text: IO[str], line: int) -> Iterator[tuple[pa.Array, int]]:
    """`start` and the rest of `text`, in blocks of whole lines, each with the number of its first line."""
    while block := start + text.read(BLOCK_CHARACTERS) + read_line(text, Path(body.source)):
        start = ""
        lines = pc.split_pattern(pa.array([block.removesuffix("\n")], pa.string()), "\n").flatten()
        limits.check_shape(body.source, line + len(lines), len(body.roles.header))
        yield lines, line
        line += len(lines)


def _parse(body: Body, lines: pa.Array, first_line: int) -> _Block:
    roles = body.roles
    width = len(roles.header)
    is_end = pc.match_substring_regex(lines, f"^({'|'.join(END_MARKS)})")
    is_blank = pc.match_substring_regex(lines, f'^[{body.delimiter} \t"]*$')
    kept = np.flatnonzero(~pc.or_(is_end, is_blank).to_numpy(zero_copy_only=False))
    rows = pc.split_pattern(lines if len(kept) == len(lines) else lines.take(kept), body.delimiter)
    irregular = np.flatnonzero(pc.list_value_length(rows).to_numpy() != width)
    if irregular.size:
        resplit = [
            _split_with_quotes(body, lines[kept[row]].as_py(), first_line + kept[row]) for row in irregular
        ]
        order = np.arange(len(rows))
        order[irregular] = len(rows) + np.arange(len(resplit))
        rows = pa.concat_arrays([rows, pa.array(resplit, rows.type)]).take(order)
    cells = rows.flatten()
    starts = np.arange(len(kept)) * width
    texts = [_unquoted(cells.take(starts + column)) for column in roles.texts]
    is_value = np.zeros(width, dtype=bool)
    is_value[roles.values] = True
    try:
        numbers = to_values(cells.filter(np.tile(is_value, len(kept))), body.description, body.delimiter)
    except NotANumber as error:
        row, column = divmod(error.position, len(roles.values))
        name = roles.header[roles.values[column]]
        raise FedsurvError(
            f"{body.source}, line {first_line + kept[row]}, column {name!r}: {error}."
        ) from None
    return _Block(texts, numbers.reshape(len(kept), len(roles.values)), is_end.true_count > 0)


def _split_with_quotes(body: Body, line: str, number: int) -> list[str]:
    """The cells of a line that a plain split gets wrong, as a quoted cell holds the delimiter."""
    width = len(body.roles.header)
    [cells] = split_lines([line], body.delimiter)
    if len(cells) <= body.roles.values[-1] or any(cells[width:]):
        raise FedsurvError(
            f"{body.source}, line {number}: there are {len(cells)} cells, but the header has {width}. The "
            "file may be cut short, a cell may hold a line break, or the line may not be part of the table."
        )
    return (cells + [""] * width)[:width]


def _unquoted(cells: pa.Array) -> list[str]:
    cells = pc.utf8_trim_whitespace(cells)
    is_quoted = pc.match_substring_regex(cells, '^".*"$')
    if is_quoted.true_count:
        within = pc.replace_substring(pc.utf8_slice_codeunits(cells, 1, -1), '""', '"')
        cells = pc.if_else(is_quoted, pc.utf8_trim_whitespace(within), cells)
    texts: list[str] = cells.to_numpy(zero_copy_only=False).tolist()
    return texts
