"""`score`: a signature's scores for new patients."""

import warnings
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedsurv_client.data.reading import read_expression
from fedsurv_common.errors import FedsurvError, FedsurvWarning
from fedsurv_common.signature import Signature


def as_signature(signature: Signature | str | PathLike[str]) -> Signature:
    """A study's folder stands for the signature in it."""
    if isinstance(signature, Signature):
        return signature
    path = Path(signature)
    return Signature.load(path / "signature.json" if path.is_dir() else path)


def score(
    signature: Signature | str | PathLike[str], expression: pd.DataFrame | str | PathLike[str], **stated: Any
) -> pd.DataFrame:
    """A row for each sample: `sample`, `score` (higher means higher risk) and `genes_absent`.

    A sample's score does not depend on the others, nor on whether its values are raw or logarithms. It is
    NaN if the sample has too many gaps. Further keywords are the keys of cohort.toml.
    """
    model = as_signature(signature)
    source = expression if isinstance(expression, pd.DataFrame) else Path(expression)
    matrix = read_expression(source, gene_ids=model.gene_ids, known_genes=model.all_genes, **stated)
    if shortfall := model.shortfall(matrix.genes):
        raise FedsurvError(
            f"The expression table {shortfall}. Score whole profiles, with genes named as in the study."
        )
    scores, absent = model.score(matrix.genes, matrix.values)
    if np.isnan(scores).all():
        raise FedsurvError("Every sample lacks too many of the signature's genes. Score whole profiles.")

    notes = list(matrix.warnings)
    if absent.any():
        notes.append(
            f"Samples lack up to {absent.max():,.0f} of the signature's {len(model.all_genes):,} genes. "
            "The rest are ranked among themselves, and an absent gene counts as the middle rank."
        )
    if unscored := int(np.isnan(scores).sum()):
        notes.append(f"{unscored:,} of the samples lack too many genes, and have no score.")
    for note in notes:
        warnings.warn(note, FedsurvWarning, stacklevel=2)
    return pd.DataFrame({"sample": matrix.samples, "score": scores, "genes_absent": absent.astype(int)})
