"""Matrices in delimited text, which most formats are at heart.

Arrow splits and converts all the cells of a block of lines as one array. Unlike a CSV reader, which pays
for each column of each block, that costs the same per value however wide the table is.
"""

import csv
import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedsurv_client.data.reading import limits
from fedsurv_client.data.reading.cells import (
    Decimal,
    NotANumber,
    check_points,
    is_number,
    is_text,
    to_numbers,
)
from fedsurv_client.data.reading.description import Description
from fedsurv_client.data.reading.layout import END_MARKS, Head, read_head, split_lines
from fedsurv_client.data.reading.matrix import (
    ColumnRoles,
    Matrix,
    assign_columns,
    first_known,
    names_labels,
    value_type,
)
from fedsurv_client.data.reading.streams import explained, lines_of, open_text, read_line
from fedsurv_common.arrays import Floats
from fedsurv_common.errors import FedsurvError
from fedsurv_common.parallel import CORES

BLOCK_CHARACTERS = 1 << 20
_ALIGNMENT = re.compile(r"([._]?(Aligned|sorted\w*|out))*\.(bam|sam|cram)$", re.IGNORECASE)


@dataclass(frozen=True)
class Body:
    """How to read the lines below a header."""

    source: str
    delimiter: str
    header: list[str]
    roles: ColumnRoles
    decimal: Decimal | None


def read(path: Path, description: Description) -> Matrix:
    with explained(path, csv.Error), open_text(path) as text:
        return read_below(read_head(lines_of(text, path), path), text, path, description)


def read_below(head: Head, text: IO[str], path: Path, description: Description) -> Matrix:
    """The matrix that starts with `head` and goes on in `text`."""
    header, header_lines = _header(head, path)
    data = head.data if header_lines else [head.rows[0], *head.data]
    if not data:
        raise FedsurvError(f"{path} has a header but no rows of values. Export it again.")
    limits.check_shape(str(path), len(data), len(header))
    # One row of numbers shows a column of values, so only the first row's words need a closer look.
    texts = [
        not (position < len(data[-1]) and is_number(data[-1][position]))
        and is_text(row[position] for row in data if position < len(row))
        for position in range(len(header))
    ]
    roles = assign_columns(str(path), header, texts, description.label_column)
    if description.decimal is None:
        check_points([row[at] for row in data for at in roles.values[:30] if at < len(row)], str(path))
    body = Body(str(path), head.delimiter, header, roles, description.decimal)
    matrix = read_body(body, head.lines[header_lines:], text, head.first_line + header_lines)
    if all(_ALIGNMENT.search(name) for name in matrix.columns):
        return replace(matrix, format="featureCounts", columns=_sample_names(matrix.columns), genes_in="rows")
    return matrix


def read_body(body: Body, lines: list[str], text: IO[str], first_line: int) -> Matrix:
    """Reads `lines`, then the rest of `text`, on all cores."""
    labels: list[str] = []
    values = np.empty((0, len(body.roles.values)))
    for names, block in _parsed_blocks(body, "".join(lines), text, first_line):
        start = len(labels)
        labels += names
        values = values.astype(value_type(len(labels) * values.shape[1]), copy=False)
        if len(labels) > len(values):  # Growing in place spares the second copy that joining blocks takes.
            values.resize((len(labels) + len(labels) // 16, values.shape[1]), refcheck=False)
        values[start : len(labels)] = block
    values.resize((len(labels), values.shape[1]), refcheck=False)
    columns = [body.header[position] for position in body.roles.values]
    return Matrix(
        body.source, "text", labels, columns, values, body.roles.genes_in, None, body.roles.warnings
    )


def _header(head: Head, path: Path) -> tuple[list[str], int]:
    """The columns' names, and how many lines they take: one sample's file may have none."""
    header = head.rows[0]
    if head.lacks_corner:
        return ["", *header], 1
    if len(header) == 2 and is_number(header[1]) and header[0] and not names_labels(header[0]):
        return ["gene", path.name.partition(".")[0]], 0
    return header, 1


def _sample_names(paths: list[str]) -> list[str]:
    """featureCounts names each sample by its alignment's path: use the file's name, else its folder's."""
    files = [_ALIGNMENT.sub("", PureWindowsPath(path).name) for path in paths]
    folders = [PureWindowsPath(path).parent.name for path in paths]
    return next((names for names in (files, folders) if all(names) and len(set(names)) == len(names)), paths)


def _parsed_blocks(body: Body, start: str, text: IO[str], line: int) -> Iterator[tuple[list[str], Floats]]:
    pending: deque[Future[tuple[list[str], Floats]]] = deque()
    with ThreadPoolExecutor(CORES) as pool:
        while block := start + text.read(BLOCK_CHARACTERS) + read_line(text, Path(body.source)):
            lines, start = block.removesuffix("\n").split("\n"), ""
            limits.check_shape(body.source, line + len(lines), len(body.header))
            pending.append(pool.submit(_parse, body, lines, line))
            line += len(lines)
            if len(pending) > 2 * CORES:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _parse(body: Body, lines: list[str], first_line: int) -> tuple[list[str], Floats]:
    blank, width = f'{body.delimiter} \t"', len(body.header)
    kept = [at for at, line in enumerate(lines) if line.lstrip(blank) and not line.startswith(END_MARKS)]
    rows = pc.split_pattern(pa.array([lines[at] for at in kept], pa.string()), body.delimiter)
    if (irregular := np.flatnonzero(pc.list_value_length(rows).to_numpy() != width)).size:
        mended = [_mended(body, lines[kept[row]], first_line + kept[row]) for row in irregular]
        order = np.arange(len(rows))
        order[irregular] = len(rows) + np.arange(len(mended))
        rows = pa.concat_arrays([rows, pa.array(mended, rows.type)]).take(order)
    cells, starts = rows.flatten(), np.arange(len(kept)) * width
    labels = [list(map(_unquoted, cells.take(starts + column).to_pylist())) for column in body.roles.labels]
    is_value = np.zeros((len(kept), width), dtype=bool)
    is_value[:, body.roles.values] = True
    try:
        numbers = to_numbers(cells.filter(is_value.ravel()), body.decimal, delimiter=body.delimiter)
    except NotANumber as error:
        row, column = divmod(error.position, len(body.roles.values))
        name = body.header[body.roles.values[column]]
        raise FedsurvError(
            f"{body.source}, line {first_line + kept[row]}, column {name!r}: {error}."
        ) from None
    return first_known(labels), numbers.reshape(len(kept), len(body.roles.values))


def _mended(body: Body, line: str, number: int) -> list[str]:
    """The cells of a line that a plain split gets wrong, as a quoted cell holds the delimiter."""
    width = len(body.header)
    [cells] = split_lines([line], body.delimiter)
    if len(cells) <= body.roles.values[-1] or any(cells[width:]):
        raise FedsurvError(
            f"{body.source}, line {number}: there are {len(cells)} cells, but the header has {width}. The "
            "file may be cut short, a cell may hold a line break, or the line may not be part of the table."
        )
    return (cells + [""] * width)[:width]


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1].replace('""', '"').strip() if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell
