"""`score`: a signature's scores for new patients."""

import warnings
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedsurv.models import ModelSource, as_model, as_reference
from fedsurv.risks import with_risks
from fedsurv_client.data.reading import read_expression
from fedsurv_common.errors import FedsurvError, FedsurvWarning
from fedsurv_common.risk.reference import Reference


def score(
    signature: ModelSource,
    expression: pd.DataFrame | str | PathLike[str],
    *,
    reference: Reference | str | PathLike[str] | None = None,
    clinical: pd.DataFrame | str | PathLike[str] | None = None,
    **stated: Any,
) -> pd.DataFrame:
    """A row for each sample: `sample`, `score` (higher means higher risk) and `genes_absent`.

    A sample's score does not depend on the others, nor on whether its values are raw or logarithms. It is
    NaN if the sample has too many gaps. Further keywords are the keys of cohort.toml.

    With a `reference` from `calibrate`, a row also has `percentile`. If `signature` is a locked model, it
    then has `risk_group`, `risk`, `risk_low`, `risk_high` and `note` too. `clinical` is a table of the
    patients' variables, by sample. A cohort's folder brings its own.
    """
    model, locked = as_model(signature, prefers_model=reference is not None or clinical is not None)
    known = None if reference is None else as_reference(reference, model, locked)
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
    table = pd.DataFrame({"sample": matrix.samples, "score": scores, "genes_absent": absent.astype(int)})
    table, risk_notes = with_risks(table, locked, known, clinical, expression, **stated)
    for note in (*notes, *risk_notes):
        warnings.warn(note, FedsurvWarning, stacklevel=2)
    return table
