"""Parquet, read a few columns at a time into the one array that is kept."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from fedsurv_client.data.reading import limits
from fedsurv_client.data.reading.cells import as_text, is_text
from fedsurv_client.data.reading.cohort_toml import Description
from fedsurv_client.data.reading.formats.dataframes import parse_columns
from fedsurv_client.data.reading.layout import HEAD_ROWS
from fedsurv_client.data.reading.matrix import Matrix, assign_columns, value_type
from fedsurv_client.data.reading.streams import explained
from fedsurv_common.errors import FedsurvError

_BATCH_VALUES = 16_000_000
_FOOTER_LIMIT = 1_000_000_000  # The defaults refuse the footer of a table with many columns.


def read(path: Path, description: Description) -> Matrix:
    import pyarrow.parquet as pq

    source = str(path)
    limit = {"thrift_string_size_limit": _FOOTER_LIMIT, "thrift_container_size_limit": _FOOTER_LIMIT}
    with explained(path), pq.ParquetFile(path, **limit) as file:
        count = file.metadata.num_rows
        schema = file.schema_arrow
        limits.check_shape(source, count, len(schema))
        types = schema.types
        if not count or any(pa.types.is_nested(kind) for kind in set(types)):
            raise FedsurvError(f"{path} has no rows, or has columns of lists. Save it as a plain table.")

        def cells(position: int) -> list[str]:
            # By position, as names may repeat.
            return [as_text(cell) for cell in file.reader.read_column(position).to_pylist()]

        header = [as_text(name) for name in schema.names]
        numeric = [pa.types.is_floating(kind) or pa.types.is_integer(kind) for kind in types]
        texts = [
            not numeric[position] and is_text(cells(position)[:HEAD_ROWS]) for position in range(len(header))
        ]
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        for position, name in enumerate(header):
            if name.startswith("__index_level_"):
                header[position] = ""
            texts[position] |= name in index and (bool(header[position]) or not any(texts))
        roles = assign_columns(source, header, texts, description)
        if pa.types.is_floating(types[roles.labels[0]]):
            raise FedsurvError(f"{path} has no column that names its rows. Add one, called sample or gene.")
        text_columns = {position: cells(position) for position in roles.texts}
        labels = text_columns[roles.labels[0]]

        is_single = {types[position] for position in roles.values} <= {pa.float16(), pa.float32()}
        dtype = value_type(count * len(roles.values), np.float32 if is_single else np.float64)
        values = np.empty((len(roles.values), count), dtype)
        step = max(_BATCH_VALUES // count, 1)
        for start in range(0, len(values), step):
            part = roles.values[start : start + step]
            columns = file.reader.read_all(column_indices=part).columns
            for row, position, column in zip(values[start:], part, columns, strict=False):
                if numeric[position]:
                    row[:] = column.to_numpy()
                else:
                    strings = column.cast(pa.string()).combine_chunks()
                    row[:] = parse_columns(source, [header[position]], labels, [strings], description)[0]
    pa.default_memory_pool().release_unused()
    matrix = roles.matrix(source, "Parquet", text_columns, values.T)
    return replace(matrix, columns=[path.stem]) if matrix.columns == [""] else matrix
