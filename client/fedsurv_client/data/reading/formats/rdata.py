"""R's .RData and .rds: a Bioconductor container, or a matrix with vectors or a table about its samples."""

import io
import re
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from fedsurv_client.data.reading import limits
from fedsurv_client.data.reading.cells import examples, squashed
from fedsurv_client.data.reading.cohort_toml import Description
from fedsurv_client.data.reading.column_roles import SYMBOL_HEADER
from fedsurv_client.data.reading.formats.dataframes import from_frame
from fedsurv_client.data.reading.formats.r_classes import Experiment, Surv, as_experiment, constructors
from fedsurv_client.data.reading.matrix import Matrix, check_unique, no_label_column
from fedsurv_client.data.reading.questions import Answer, Question
from fedsurv_client.data.reading.tables.streams import explained, format_suffix, open_bytes
from fedsurv_client.data.reading.tables.string_tables import table_from_frame
from fedsurv_common.errors import FedsurvError

SUFFIXES = (".rdata", ".rda", ".rds")
# The best first.
_USUAL_ASSAYS = ("exprs", "tpm.*|abundance", "fpkm.*|rpkm", "logcounts|vst|norm.*", "counts|unstranded")
_LIBRARY_FAULTS = (
    ValueError,
    NotImplementedError,
    AssertionError,
    AttributeError,
    LookupError,
    TypeError,
    RecursionError,
)


def read(path: Path, description: Description) -> Matrix:
    objects = _load(path)
    experiments = {name: value for name, value in objects.items() if isinstance(value, Experiment)}
    tables = {name: _as_frame(value) for name, value in objects.items() if _dimensions(value) == 2}
    stated = description.expression_part
    if experiments and stated not in tables:
        # With one container, expression_part may name its assay.
        name = stated if stated in experiments else None
        name = _choose(path, experiments, name, "expression_part", list(experiments))
        return _of_experiment(path, experiments[name], None if stated == name else stated, description)

    name = _choose(path, tables, stated, "expression_part", _matrices(tables))
    matrix = _of_frame(path, tables.pop(name), description, f"R, object {name}")
    if description.clinical is not None:
        return matrix
    if frames := [name for name in tables if isinstance(objects[name], pd.DataFrame)]:
        name = _choose(path, tables, description.clinical_part, "clinical_part", frames)
        return replace(matrix, clinical=table_from_frame(str(path), tables[name]))
    vectors = {name: _as_series(value) for name, value in objects.items() if _dimensions(value) == 1}
    return _with_vectors(matrix, vectors)


def read_data_frame(path: Path, name: str | None) -> pd.DataFrame:
    objects = _load(path)
    frames = {key: value for key, value in objects.items() if isinstance(value, pd.DataFrame)}
    frames |= {key: value.samples for key, value in objects.items() if isinstance(value, Experiment)}
    return table_from_frame(str(path), frames[_choose(path, frames, name, "clinical_part", list(frames))])


def _of_frame(path: Path, frame: pd.DataFrame, description: Description, format: str) -> Matrix:
    return from_frame(str(path), frame, description.model_copy(update={"expression_part": None}), format)


def _of_experiment(
    path: Path, experiment: Experiment, stated: str | None, description: Description
) -> Matrix:
    assays = {str(name): assay for name, assay in experiment.assays.items()}
    likely = [
        name for pattern in _USUAL_ASSAYS for name in assays if re.fullmatch(pattern, name, re.IGNORECASE)
    ]
    name = _choose(path, assays, stated, "expression_part", likely[:1] or list(assays))
    if _dimensions(assays[name]) != 2:
        raise FedsurvError(f"{path}: the assay {name!r} is no plain matrix. Turn it into one with as.matrix.")
    label = description.label_column
    if label is not None and label not in experiment.genes:
        raise no_label_column(path, label, " about its genes")
    # Probes are known by their genes, where the container has those.
    symbols = [column for column in experiment.genes.columns if SYMBOL_HEADER.fullmatch(squashed(column))]
    names = {"gene": experiment.genes.index.tolist()}
    if label is not None or (symbols and description.probe_map is None):
        names = {"symbol": experiment.genes[label or symbols[0]].tolist(), **names}
    frame = _as_frame(assays[name]).set_axis(experiment.samples.index, axis=1)
    frame.index = pd.MultiIndex.from_arrays(list(names.values()), names=list(names))
    matrix = _of_frame(path, frame, description.model_copy(update={"label_column": None}), f"R, assay {name}")
    has_variables = len(experiment.samples.columns) > 0
    return replace(
        matrix, clinical=table_from_frame(str(path), experiment.samples) if has_variables else None
    )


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
    with explained(path, *_LIBRARY_FAULTS), warnings.catch_warnings(action="ignore"):
        parsed = rdata.parser.parse_data(contents, extension=format_suffix(path))
        loaded = rdata.conversion.convert(parsed, constructor_dict=constructors())
        named = dict(loaded) if isinstance(loaded, Mapping) else {path.stem: loaded}
        if isinstance(loaded, list) and len(loaded) == 1:
            named = {path.stem: loaded[0]}
        for name, value in list(named.items()):
            if isinstance(value, Mapping):  # A list, such as list(expr = ..., days = ...).
                named |= {f"{name}${key}" if key in named else key: item for key, item in value.items()}
        objects: dict[str, Any] = {}
        for name, value in named.items():
            if isinstance(value, Surv):
                objects |= value.columns(str(name))
            elif experiment := as_experiment(value):
                objects[str(name)] = experiment
            elif _dimensions(value):
                objects[str(name)] = value
    return objects


def _dimensions(value: Any) -> int:
    return int(getattr(value, "ndim", 0))


def _matrices(tables: dict[str, pd.DataFrame]) -> list[str]:
    """Those that may be the expression matrix: beside it, a clinical table is tiny."""
    largest = max((table.size for table in tables.values()), default=0)
    return [name for name, table in tables.items() if 2 * table.size > largest]


def _choose(path: Path, tables: Mapping[str, Any], stated: str | None, key: str, likely: list[str]) -> str:
    if stated in tables or (stated is None and len(likely) == 1):
        return stated or likely[0]
    if not tables:
        raise FedsurvError(
            f"{path} holds no matrix, data frame, ExpressionSet or SummarizedExperiment. Save one of those."
        )
    answers = [Answer(f"It is {name!r}", {key: name}) for name in dict.fromkeys([*likely, *tables])]
    raise Question(f"{path} holds {examples(tables, 10)}, and it is not clear which to read.", answers)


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
