"""`score`: a signature's scores for new patients."""

import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedsurv.models import ModelSource, as_model, as_reference
from fedsurv.risks import with_risks
from fedsurv.withholding import ADVICE, reasons_to_withhold
from fedsurv_client.data.checks.values import looks_like_cycles
from fedsurv_client.data.cohort import Expression
from fedsurv_client.data.reading import read_expression
from fedsurv_client.data.reading.preparation import select
from fedsurv_common.errors import FedsurvError, FedsurvWarning
from fedsurv_common.likeness import Likeness
from fedsurv_common.risk.reference import Reference
from fedsurv_common.signature import LEAST_FIDELITY, Signature


def score(
    signature: ModelSource,
    expression: pd.DataFrame | str | PathLike[str],
    *,
    reference: Reference | str | PathLike[str] | None = None,
    clinical: pd.DataFrame | str | PathLike[str] | None = None,
    **stated: Any,
) -> pd.DataFrame:
    """A row for each sample: `sample`, `score` (higher means higher risk), `genes_absent` and `withheld`.

    A sample's score does not depend on the others, nor on whether its values are raw or logarithms. It is
    NaN if the sample cannot be right, and `withheld` then says why. Further keywords are the keys of
    cohort.toml, such as `scale="ct"` for qPCR.

    With a `reference` from `calibrate`, a row also has `percentile`. If `signature` is a locked model, it
    then has `risk_group`, `risk`, `risk_low`, `risk_high` and `note` too. `clinical` is a table of the
    patients' variables, by sample. A cohort's folder brings its own.
    """
    model, locked = as_model(signature, prefers_model=reference is not None or clinical is not None)
    known = None if reference is None else as_reference(reference, model, locked)
    matrix = read_profiles(model, expression, **stated)
    table, notes = score_profiles(model, matrix, known.likeness if known else None)
    table, risk_notes = with_risks(table, locked, known, clinical, expression, **stated)
    for note in (*notes, *risk_notes):
        warnings.warn(note, FedsurvWarning, stacklevel=2)
    return table


def read_profiles(
    signature: Signature, expression: pd.DataFrame | str | PathLike[str], **stated: Any
) -> Expression:
    """Only the signature's genes are kept, so that no other gene can change a sample's result."""
    source = expression if isinstance(expression, pd.DataFrame) else Path(expression)
    wanted = set(signature.all_genes)
    matrix = read_expression(
        source, gene_ids=signature.gene_ids, known_genes=wanted, lists_faults=True, **stated
    )
    coverage = signature.coverage(matrix.genes)
    if coverage.fidelity < LEAST_FIDELITY:
        raise FedsurvError(
            f"The expression table {coverage}, and a patient's score needs {LEAST_FIDELITY}. Score whole "
            "profiles, with genes named as in the study, or train a `panel` for this assay."
        )
    columns = [column for column, gene in enumerate(matrix.genes) if gene in wanted]
    genes = tuple(matrix.genes[column] for column in columns)
    return replace(matrix, genes=genes, values=select(matrix.values, range(len(matrix.samples)), columns))


def score_profiles(
    signature: Signature, matrix: Expression, likeness: Likeness | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """The table of scores, and what to warn of."""
    scores, absent = signature.score(matrix.genes, matrix.values)
    reasons = reasons_to_withhold(matrix, np.isnan(scores), signature, likeness)
    table = pd.DataFrame(
        {
            "sample": matrix.samples,
            "score": np.where(reasons == "", scores, np.nan),
            "genes_absent": absent.astype(int),
            "withheld": reasons,
        }
    )
    return table, [*matrix.warnings, *_notes(signature, matrix, table)]


def _notes(signature: Signature, matrix: Expression, table: pd.DataFrame) -> Iterator[str]:
    if most_absent := table["genes_absent"].max():
        coverage = signature.coverage(matrix.genes)
        yield (
            f"Samples lack up to {most_absent:,} of the signature's {len(signature.all_genes):,} genes. "
            "The rest are ranked among themselves, and an absent gene counts as the middle rank."
            + (f" The table {coverage}." if coverage.fidelity < 0.995 else "")
        )
    for reason, count in Counter(table.loc[table["withheld"] != "", "withheld"]).items():
        yield f"No score for {count:,} of the {len(table):,} samples: {reason}. {ADVICE[reason]}"
    if signature.landmarks is None and any(map(looks_like_cycles, matrix.values)):
        yield (
            "The values lie where qPCR's Ct values do, and this signature cannot check their direction. If "
            "they are Ct values, the risks are reversed: state --scale ct."
        )
