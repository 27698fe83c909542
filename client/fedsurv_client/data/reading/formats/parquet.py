"""Parquet, read a few columns at a time into the one array that is kept."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from fedsurv_client.data.reading import limits
from fedsurv_client.data.reading.cells import as_text, is_text
from fedsurv_client.data.reading.cohort_toml import Description
from fedsurv_client.data.reading.column_roles import assign_columns
from fedsurv_client.data.reading.formats.dataframes import parse_columns
from fedsurv_client.data.reading.matrix import Matrix, value_type
from fedsurv_client.data.reading.tables.layout import HEAD_ROWS
from fedsurv_client.data.reading.tables.streams import explained
from fedsurv_common.errors import FedsurvError
from fedsurv_common.parallel import streamed

_BATCH_VALUES = 2_000_000
_FOOTER_LIMIT = 1_000_000_000  # The defaults refuse the footer of a table with many columns.


def read(path: Path, description: Description) -> Matrix:
    import pyarrow.parquet as pq

    source = str(path)
    limit = {"thrift_string_size_limit": _FOOTER_LIMIT, "thrift_container_size_limit": _FOOTER_LIMIT}
    with explained(path), pq.ParquetFile(path, pre_buffer=False, **limit) as file:
        count = file.metadata.num_rows
        schema = file.schema_arrow
        limits.check_shape(source, count, len(schema))
        types = schema.types
        if not count or any(pa.types.is_nested(kind) for kind in set(types)):
            raise FedsurvError(f"{path} has no rows, or has columns of lists. Save it as a plain table.")

        def cells(position: int) -> list[str]:
            # By position, as names may repeat.
            return [as_text(cell) for cell in file.reader.read_column(position).to_pylist()]

        header = ["" if name.startswith("__index_level_") else name.strip() for name in schema.names]
        texts = [not _is_numeric(kind) and is_text(cells(at)[:HEAD_ROWS]) for at, kind in enumerate(types)]
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        for position, name in enumerate(schema.names):
            texts[position] |= name in index and (bool(header[position]) or not any(texts))
        roles = assign_columns(source, header, texts, description)
        if pa.types.is_floating(types[roles.labels[0]]):
            raise FedsurvError(f"{path} has no column that names its rows. Add one, called sample or gene.")
        text_columns = {position: cells(position) for position in roles.texts}
        labels = text_columns[roles.labels[0]]

        is_single = {types[position] for position in roles.values} <= {pa.float16(), pa.float32()}
        dtype = value_type(count * len(roles.values), np.float32 if is_single else np.float64)
        values = np.empty((len(roles.values), count), dtype)

        def store(batch: tuple[int, pa.Table]) -> None:
            start, table = batch
            for row, column in enumerate(table.columns, start):
                if _is_numeric(column.type):
                    parts = [chunk.to_numpy(zero_copy_only=False) for chunk in column.chunks]
                    np.concatenate(parts, out=values[row])
                else:
                    name = header[roles.values[row]]
                    strings = column.cast(pa.string()).combine_chunks()
                    values[row] = parse_columns(source, [name], labels, [strings], description)[0]

        step = max(_BATCH_VALUES // count, 1)
        batches = (
            (start, file.reader.read_all(column_indices=roles.values[start : start + step]))
            for start in range(0, len(values), step)
        )
        list(streamed(store, batches))
    pa.default_memory_pool().release_unused()
    matrix = roles.matrix(source, "Parquet", text_columns, values.T)
    return replace(matrix, columns=[path.stem]) if matrix.columns == [""] else matrix


def _is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind))
