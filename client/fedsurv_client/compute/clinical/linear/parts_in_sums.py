"""Each patient's part in a sum, and how much of it someone who knows her variables can work out."""

from collections.abc import Sequence

import numpy as np

from fedsurv_client.compute.clinical.modelled_patients import ModelledPatients
from fedsurv_common.arrays import Floats
from fedsurv_common.risk.patient import predictor

_GENE_SCORES_TRIED = 32


def balanced(values: Floats, patients: ModelledPatients) -> Floats:
    """Patients × columns, centred, with each row times that patient's weight."""
    weights = patients.weights
    return np.asarray(weights[:, None] * (values - weights @ values / weights.sum()))


def foreseen(parts: Floats, coefficients: Sequence[float], terms: Floats) -> Floats:
    """The mean of a patient's parts over the gene scores that she might have, as her own is secret.

    `parts` is patients × sums, and must be centred and follow from each patient's log relative hazard.
    """
    shares = (np.arange(_GENE_SCORES_TRIED) + 0.5) / _GENE_SCORES_TRIED
    genetic = coefficients[-1] * np.quantile(terms[:, -1], shares)
    if not np.ptp(coefficients[-1] * terms[:, -1]):
        return parts
    possible = predictor(terms[:, :-1], coefficients[:-1])[:, None] + genetic
    log_hazards, holders = np.unique(predictor(terms, coefficients), return_index=True)
    means = np.column_stack(
        [np.interp(possible, log_hazards, each).mean(axis=1) for each in parts[holders].T]
    )
    return np.asarray(means - means.mean(axis=0))
