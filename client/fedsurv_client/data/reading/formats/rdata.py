"""R's .RData and .rds: a matrix or data frame, and beside it vectors or a data frame about its samples."""

import io
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedsurv_client.data.reading import limits
from fedsurv_client.data.reading.cells import examples
from fedsurv_client.data.reading.description import Description
from fedsurv_client.data.reading.formats.frames import from_frame
from fedsurv_client.data.reading.matrix import Matrix, check_unique
from fedsurv_client.data.reading.streams import explained, format_suffix, open_bytes
from fedsurv_client.data.reading.tables import table_from_frame
from fedsurv_common.errors import FedsurvError

SUFFIXES = (".rdata", ".rda", ".rds")


def read(path: Path, description: Description) -> Matrix:
    objects = _load(path)
    tables = {name: _as_frame(value) for name, value in objects.items() if np.ndim(value) == 2}
    name = _choose(path, tables, description.expression_part, "expression_part", _matrices(tables))
    matrix = replace(from_frame(str(path), tables.pop(name), description), format=f"R, object {name}")
    if description.clinical is not None:
        return matrix
    vectors = {name: _as_series(value) for name, value in objects.items() if np.ndim(value) == 1}
    if frames := [name for name in tables if isinstance(objects[name], pd.DataFrame)]:
        name = _choose(path, tables, description.clinical_part, "clinical_part", frames)
        return replace(matrix, clinical=table_from_frame(str(path), tables[name]))
    return _with_vectors(matrix, vectors)


def read_data_frame(path: Path, name: str | None) -> pd.DataFrame:
    frames = {key: value for key, value in _load(path).items() if isinstance(value, pd.DataFrame)}
    return table_from_frame(str(path), frames[_choose(path, frames, name, "clinical_part", list(frames))])


def _load(path: Path) -> dict[str, Any]:
    import rdata

    buffer = io.BytesIO()
    with open_bytes(path) as stream:  # The library would unpack without any limit.
        while chunk := stream.read(1 << 24):
            buffer.write(chunk)
            limits.check_loaded_size(str(path), buffer.tell())
    contents = buffer.getvalue()
    if not contents.startswith((b"RD", b"X\n", b"A\n", b"B\n")):
        raise FedsurvError(f"{path} was not written by R's save or saveRDS. Save it again with one of them.")
    faults = (
        ValueError,
        NotImplementedError,
        AssertionError,
        IndexError,
        KeyError,
        TypeError,
        RecursionError,
    )
    with explained(path, *faults), warnings.catch_warnings(action="ignore"):
        loaded = rdata.conversion.convert(rdata.parser.parse_data(contents, extension=format_suffix(path)))
    objects = dict(loaded) if isinstance(loaded, Mapping) else {path.stem: loaded}
    for name, value in list(objects.items()):
        if isinstance(value, Mapping):  # A list, such as list(expr = ..., days = ...).
            objects |= {f"{name}${key}" if key in objects else key: item for key, item in value.items()}
    return {str(name): value for name, value in objects.items() if hasattr(value, "ndim")}


def _matrices(tables: dict[str, pd.DataFrame]) -> list[str]:
    """Those that may be the expression matrix: beside it, a clinical table is tiny."""
    largest = max((table.size for table in tables.values()), default=0)
    return [name for name, table in tables.items() if 2 * table.size > largest]


def _choose(path: Path, tables: Mapping[str, Any], stated: str | None, key: str, likely: list[str]) -> str:
    if stated in tables or (stated is None and len(likely) == 1):
        return stated or likely[0]
    if not tables:
        raise FedsurvError(
            f"{path} holds no plain matrix or data frame. From an ExpressionSet, save exprs(x) and pData(x); "
            "from a SummarizedExperiment, assay(x) and as.data.frame(colData(x))."
        )
    raise FedsurvError(f'{path} holds {examples(tables, 10)}. State one as {key} = "NAME" in cohort.toml.')


def _as_frame(value: Any) -> pd.DataFrame:
    if isinstance(value, pd.DataFrame):
        return value
    frame: pd.DataFrame = value.to_pandas() if hasattr(value, "to_pandas") else pd.DataFrame(value)
    return frame.rename_axis(index=None, columns=None)


def _as_series(value: Any) -> "pd.Series[Any]":
    series: pd.Series[Any] = value.to_pandas() if hasattr(value, "to_pandas") else pd.Series(value)
    return series


def _with_vectors(matrix: Matrix, vectors: dict[str, "pd.Series[Any]"]) -> Matrix:
    """Vectors with one entry a sample, as the paper's `days` and `status`: by their names, else in order."""
    counts = [sum(len(vector) == size for vector in vectors.values()) for size in matrix.values.shape]
    if max(counts) < 2:
        return matrix
    # Genes may have vectors too, but a study has more genes than patients.
    in_rows = counts[0] >= 2 and (counts[1] < 2 or len(matrix.rows) <= len(matrix.columns))
    samples = matrix.rows if in_rows else matrix.columns
    check_unique(matrix.source, samples)
    columns = {
        name: _in_order_of(samples, vector, f"{matrix.source}, vector {name!r}")
        for name, vector in vectors.items()
        if len(vector) == len(samples)
    }
    clinical = table_from_frame(matrix.source, pd.DataFrame(columns, index=pd.Index(samples, name="sample")))
    return replace(matrix, clinical=clinical, genes_in="columns" if in_rows else "rows")


def _in_order_of(samples: list[str], vector: "pd.Series[Any]", source: str) -> list[Any]:
    if set(vector.index) == set(samples):
        return vector.loc[samples].tolist()
    known = set(samples)
    if any(name in known and name != sample for name, sample in zip(vector.index, samples, strict=True)):
        raise FedsurvError(
            f"{source} is in another order than the samples, and lacks the names of "
            f"{examples(sorted(known.difference(vector.index)))}. Give it the samples' names."
        )
    return vector.tolist()
