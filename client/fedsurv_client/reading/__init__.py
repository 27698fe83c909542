"""Reads cohorts and expression matrices from the files that hospitals have."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from fedsurv_client.cohort import Cohort, Expression
from fedsurv_client.reading.tables import read_table as read_table
from fedsurv_common.plan import GeneIds


def cohort_name(path: Path) -> str:
    path = path.resolve()
    return path.parent.name if path.suffix == ".toml" else path.name


def _matrix(frame: pd.DataFrame, genes_in_columns: bool) -> pd.DataFrame:
    return frame if genes_in_columns else frame.T


def cohort_from_frames(
    name: str,
    expression: pd.DataFrame,
    clinical: pd.DataFrame,
    *,
    endpoint: str = "OS",
    gene_ids: GeneIds = "symbols",
    standardised: bool = False,
) -> Cohort:
    clinical = clinical.set_index("sample") if "sample" in clinical else clinical
    matrix = _matrix(expression, bool(expression.index.isin(clinical.index).any()))
    clinical = clinical.dropna(subset=["time", "event"])
    clinical = clinical.loc[sorted(clinical.index.intersection(matrix.index))]
    matrix = matrix.loc[clinical.index]
    matrix = matrix.iloc[:, (-matrix.mean().to_numpy()).argsort(kind="stable")]
    matrix = matrix.loc[:, ~matrix.columns.duplicated()]
    matrix = matrix.loc[:, matrix.isna().mean() <= 0.2]
    gaps = matrix.columns[matrix.isna().any()]
    matrix = matrix.fillna(matrix[gaps].median())
    return Cohort(
        name,
        Expression(tuple(matrix.index), tuple(matrix.columns), matrix.to_numpy(dtype=float)),
        clinical["time"].to_numpy(dtype=float),
        clinical["event"].to_numpy(dtype=bool),
        clinical.drop(columns=["time", "event"]),
    )


def _read_plain(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", index_col=0, keep_default_na=False, na_values=[""], dtype={0: str})


def read_cohort(
    path: Path, *, endpoint: str = "OS", gene_ids: GeneIds = "symbols", standardised: bool = False
) -> Cohort:
    expression = _read_plain(next(path.glob("expression.*")))
    return cohort_from_frames(cohort_name(path), expression, _read_plain(path / "clinical.tsv"))


def read_expression(
    source: Path | pd.DataFrame, *, gene_ids: GeneIds = "symbols", known_genes: Collection[str] = ()
) -> Expression:
    frame = _read_plain(source) if isinstance(source, Path) else source
    matrix = _matrix(frame, bool(frame.columns.isin(list(known_genes)).any()))
    if not matrix.columns.is_unique:
        matrix = matrix.T.groupby(level=0).max().T
    return Expression(tuple(matrix.index), tuple(matrix.columns), matrix.to_numpy(dtype=float))
