"""Published signatures, from a table to a scorer that sites can evaluate."""

import re

import numpy as np
import pandas as pd

from fedsurv_common.errors import FedsurvError
from fedsurv_common.wire import fedsurv_pb2 as pb

_GENE_HEADINGS = {"gene", "genes", "symbol", "gene_symbol", "gene_name", "gene_id", "hgnc_symbol"}
_WEIGHT_HEADINGS = {"weight", "weights", "coefficient", "coefficients", "coef", "beta", "log_hr"}
# What turns the column into the good-prognosis centroid that sites expect.
_CENTROID_SIGNS = {"good_prognosis_centroid": 1, "poor_prognosis_centroid": -1}
_REMEDY = (
    "Give it a column 'gene', alone for a gene list, or with one of 'weight' (higher means higher risk), "
    "'good_prognosis_centroid' and 'poor_prognosis_centroid'."
)


def is_gene_heading(heading: str) -> bool:
    return _plain(heading) in _GENE_HEADINGS


def gene_column(name: str, table: pd.DataFrame) -> str:
    """The heading of the column that names the genes."""
    found = [heading for heading in table.columns if is_gene_heading(heading)]
    if len(found) != 1:
        raise FedsurvError(f"The signature '{name}' needs exactly one column of genes. {_REMEDY}")
    return found[0]


def published_scorer(name: str, table: pd.DataFrame) -> pb.Scorer:
    """A gene list, a weighted sum or a centroid, as the headings of this table of text say.

    A repeated gene counts once in a list, adds up in a weighted sum, and is averaged in a centroid.
    """
    heading = gene_column(name, table)
    genes = table[heading].fillna("").str.strip()
    table = table[genes != ""].drop(columns=heading)
    genes = genes[genes != ""]
    if genes.empty:
        raise FedsurvError(f"The signature '{name}' has no genes. {_REMEDY}")

    heading_of_numbers = _number_column(name, table)
    if heading_of_numbers is None:
        names = genes.unique()
        weights = np.full(len(names), 1 / len(names))
        return pb.Scorer(method=name, form=pb.Scorer.VALUES, names=list(names), weights=weights.tolist())

    numbers = _numbers(table[heading_of_numbers])
    if not (readable := np.isfinite(numbers)).all():
        raise FedsurvError(
            f"In the signature '{name}', '{heading_of_numbers}' of {genes[~readable].iloc[0]} is not a "
            "number. Give every gene a number, or remove its row."
        )
    by_gene = numbers.groupby(genes, sort=False)
    sign = _CENTROID_SIGNS.get(_plain(heading_of_numbers))
    merged = by_gene.sum() if sign is None else sign * by_gene.mean()
    if sign is not None and (len(merged) < 3 or merged.nunique() < 2):
        raise FedsurvError(f"The centroid '{name}' needs at least three genes, with values that differ.")
    form = pb.Scorer.VALUES if sign is None else pb.Scorer.CENTROID
    return pb.Scorer(method=name, form=form, names=merged.index.tolist(), weights=merged.tolist())


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]+", "_", heading.strip().lower())


def _numbers(cells: "pd.Series[str]") -> "pd.Series[float]":
    # Typeset tables have a true minus sign. No weight is large enough for a comma to mark thousands.
    plain = cells.str.strip().str.replace(",", ".").str.replace("−", "-")
    return pd.to_numeric(plain, errors="coerce").astype(float)


def _number_column(name: str, table: pd.DataFrame) -> str | None:
    known = [heading for heading in table.columns if _plain(heading) in {*_WEIGHT_HEADINGS, *_CENTROID_SIGNS}]
    if len(known) == 1:
        return known[0]
    # Any other column may hold directions ("up", "down") or weights, and ignoring those would be wrong.
    if unclear := known or list(table.columns):
        headings = ", ".join(f"'{heading}'" for heading in unclear)
        raise FedsurvError(f"It is not clear how the signature '{name}' uses {headings}. {_REMEDY}")
    return None
