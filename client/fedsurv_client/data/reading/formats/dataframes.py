"""Matrices that arrive as typed cells: DataFrames, workbooks, and the files of SPSS, Stata and SAS."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from fedsurv_client.data.reading import limits
from fedsurv_client.data.reading.cells import NotANumber, as_text, is_text
from fedsurv_client.data.reading.cohort_toml import Description
from fedsurv_client.data.reading.column_roles import assign_columns
from fedsurv_client.data.reading.matrix import Matrix, to_values, value_type
from fedsurv_client.data.reading.tables import statistical_files, workbooks
from fedsurv_client.data.reading.tables.layout import HEAD_ROWS
from fedsurv_common.arrays import Floats
from fedsurv_common.errors import FedsurvError


def read_workbook(path: Path, description: Description) -> Matrix:
    (header, *rows), _ = workbooks.read_sheet(path, description.expression_part, "expression")
    description = description.model_copy(update={"expression_part": None})
    frame = pd.DataFrame([row for row in rows if any(cell != "" for cell in row)], columns=header)
    return from_frame(str(path), frame, description, "workbook", use_index=False)


def read_statistical(path: Path, description: Description) -> Matrix:
    frame, _ = statistical_files.read_statistical_file(path)
    return from_frame(str(path), frame, description, path.suffix, use_index=False)


def from_frame(
    source: str,
    frame: pd.DataFrame,
    description: Description,
    format: str = "DataFrame",
    *,
    use_index: bool = True,
) -> Matrix:
    """Copies the values, so that the caller's frame is never changed."""
    if frame.empty:
        raise FedsurvError(f"{source} has no rows of values.")
    if frame.columns.nlevels > 1:
        raise FedsurvError(f"{source} has several rows of column names. Keep one.")
    limits.check_shape(source, *frame.shape)
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels) if use_index]

    def cells(position: int, rows: int | None = None) -> list[str]:
        column = levels[position] if position < len(levels) else frame.iloc[:, position - len(levels)].array
        return [as_text(cell) for cell in column[:rows].tolist()]

    header = [as_text(name) for name in (*(level.name for level in levels), *frame.columns.tolist())]
    types = [*(level.dtype for level in levels), *frame.dtypes]
    numeric = [dtype.kind in "iuf" for dtype in types]
    texts = [not numeric[position] and is_text(cells(position, HEAD_ROWS)) for position in range(len(header))]
    for position, level in enumerate(levels):
        texts[position] |= level.name is not None
    roles = assign_columns(source, header, texts, description)
    text_columns = {position: cells(position) for position in roles.texts}
    labels = text_columns[roles.labels[0]]

    stored = {types[position] for position in roles.values}
    is_single = all(str(dtype).lower() in ("float16", "float32") for dtype in stored)
    dtype = value_type(len(frame) * len(roles.values), np.float32 if is_single else np.float64)
    values = np.empty((len(frame), len(roles.values)), dtype, order="F")
    step = max(4_000_000 // len(frame), 1)
    for start in range(0, len(roles.values), step):
        part = roles.values[start : start + step]
        if all(numeric[position] for position in part):
            block = frame.iloc[:, np.subtract(part, len(levels))].to_numpy(dtype, na_value=np.nan)
        else:
            strings = [pa.array(cells(position), pa.string()) for position in part]
            block = parse_columns(source, [header[p] for p in part], labels, strings, description).T
        values[:, start : start + step] = block
    matrix = roles.matrix(source, format, text_columns, values)
    return replace(matrix, columns=["sample"]) if matrix.columns == [""] else matrix


def parse_columns(
    source: str, names: list[str], labels: list[str], columns: list[pa.Array], description: Description
) -> Floats:
    """Columns of strings as numbers, one row for each."""
    try:
        return to_values(pa.concat_arrays(columns), description).reshape(len(columns), -1)
    except NotANumber as error:
        column, row = divmod(error.position, len(labels))
        raise FedsurvError(f"{source}, row {labels[row]!r}, column {names[column]!r}: {error}.") from None
