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
    if not np.ptp(coefficients[-1] * terms[:, -1]):
        return parts
    shares = (np.arange(_GENE_SCORES_TRIED) + 0.5) / _GENE_SCORES_TRIED
    clinical = predictor(terms[:, :-1], coefficients[:-1])
    log_hazards, holders = np.unique(predictor(terms, coefficients), return_index=True)
    between = (log_hazards[1:] + log_hazards[:-1]) / 2
    total = np.zeros_like(parts)
    for genetic in coefficients[-1] * np.quantile(terms[:, -1], shares):
        # With this score, she would have the parts of the patient whose log hazard is nearest.
        total += parts[holders[np.searchsorted(between, clinical + genetic)]]
    return np.asarray((total - total.mean(axis=0)) / _GENE_SCORES_TRIED)
