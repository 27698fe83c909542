"""R's classes that the rdata library does not convert: dates, Surv, and Bioconductor's containers."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np
import pandas as pd

from fedsurv_client.data.reading.clinical.headings import names_outcome


@dataclass(frozen=True)
class Surv:
    """Right-censored times."""

    time: np.ndarray
    status: np.ndarray

    def columns(self, name: str) -> dict[str, np.ndarray]:
        stem = name if names_outcome(name) else "survival"
        endpoint = re.sub("(?i)[._ ]?(time|days|weeks|months|years)", "", stem)
        return {f"{stem} time": self.time, f"{endpoint} event".strip(): self.status}


@dataclass(frozen=True)
class Experiment:
    """An ExpressionSet or a SummarizedExperiment."""

    assays: dict[str, Any]  # Each is genes × samples.
    genes: pd.DataFrame
    samples: pd.DataFrame


def constructors() -> dict[Any, Callable[[Any, Mapping[str, Any]], Any]]:
    """For rdata's conversion, by the name of the class."""
    from rdata.conversion import DEFAULT_CLASS_MAP

    def data_frame(columns: Any, attributes: Mapping[str, Any]) -> Any:
        plain = _plain_columns(columns) if isinstance(columns, Mapping) else columns
        return DEFAULT_CLASS_MAP["data.frame"](plain, attributes)

    return {
        **DEFAULT_CLASS_MAP,
        "data.frame": data_frame,
        "Date": lambda days, _: _dates(days, "D"),
        "POSIXct": lambda seconds, _: _dates(seconds, "s"),
        "difftime": _durations,
        "Surv": _surv,
    }


def as_experiment(value: Any) -> Experiment | None:
    """By its slots, so that subclasses such as DESeqDataSet count too."""
    if not isinstance(value, SimpleNamespace):
        return None
    if hasattr(value, "assayData") and hasattr(value, "phenoData"):
        return Experiment(dict(value.assayData), value.featureData.data, value.phenoData.data)
    if not (hasattr(value, "assays") and hasattr(value, "colData")):
        return None
    # Before Bioconductor 3.10 the assays stood in an environment.
    holder = value.assays.data if hasattr(value.assays, "data") else getattr(value.assays, ".xData")["data"]
    listed = holder.listData
    assays = (
        dict(listed) if isinstance(listed, Mapping) else {str(n): assay for n, assay in enumerate(listed, 1)}
    )
    ranges = getattr(value, "rowRanges", None)
    if ranges is None:
        genes = _s4_frame(value.elementMetadata, value.NAMES)
    else:
        named = ranges.partitioning if hasattr(ranges, "partitioning") else ranges.ranges
        genes = _s4_frame(ranges.elementMetadata, named.NAMES)
    return Experiment(assays, genes, _s4_frame(value.colData, value.colData.rownames))


def _s4_frame(frame: SimpleNamespace, names: Any) -> pd.DataFrame:
    """An empty slot holds a string in place of the names."""
    index = pd.RangeIndex(1, int(frame.nrows[0]) + 1) if isinstance(names, str) else pd.Index(names)
    columns = _plain_columns(frame.listData or {})
    return pd.DataFrame({name: pd.Series(column).to_numpy(object) for name, column in columns.items()}, index)


def _plain_columns(columns: Mapping[str, Any]) -> dict[str, Any]:
    """A Surv becomes two columns. Columns of lists or of tables are of no use."""
    plain: dict[str, Any] = {}
    for name, column in columns.items():
        if isinstance(column, Surv):
            plain |= column.columns(str(name))
        elif getattr(column, "ndim", 0) == 1:
            plain[str(name)] = column
        elif getattr(column, "shape", ())[1:] == (1,):  # As R's scale() leaves a column.
            plain[str(name)] = np.asarray(column)[:, 0]
    return plain


def _floats(values: Any) -> np.ndarray:
    return np.ma.filled(np.ma.asarray(values, dtype=float), np.nan)


def _dates(counts: Any, unit: Literal["D", "s"]) -> np.ndarray:
    """R counts from the start of 1970."""
    moments = pd.to_datetime(_floats(counts), unit=unit).round("D")  # Midnight in any zone is that day.
    return np.array(moments.strftime("%Y-%m-%d").fillna(""), dtype=str)


def _durations(values: Any, attributes: Mapping[str, Any]) -> np.ndarray:
    unit = attributes["units"][0]
    return np.array(["" if np.isnan(value) else f"{value} {unit}" for value in _floats(values)], dtype=str)


def _surv(matrix: Any, attributes: Mapping[str, Any]) -> Surv | None:
    """None for delayed entry and other kinds of censoring, which no study here can use."""
    return Surv(*np.asarray(matrix).T) if attributes["type"][0] == "right" else None
