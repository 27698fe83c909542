"""Each patient's part in a sum, and how much of it someone who knows her variables can work out."""

from collections.abc import Callable, Sequence

import numpy as np

from fedsurv_client.compute.clinical.modelled_patients import ModelledPatients
from fedsurv_common.arrays import Floats
from fedsurv_common.risk.patient import predictor

_GENE_SCORES_TRIED = 16


def balanced(values: Floats, patients: ModelledPatients) -> Floats:
    """Patients × columns, centred, with each row times that patient's weight."""
    weights = patients.weights
    return np.asarray(weights[:, None] * (values - weights @ values / weights.sum()))


def foreseen(
    parts_of: Callable[[Floats], Floats], coefficients: Sequence[float], patients: ModelledPatients
) -> Floats:
    """The mean of a patient's parts over the gene scores that she might have, as her own is secret.

    `parts_of` takes all patients' log relative hazards.
    """
    clinical = predictor(patients.terms[:, :-1], coefficients[:-1])
    if not coefficients[-1]:
        return parts_of(clinical)
    shares = (np.arange(_GENE_SCORES_TRIED) + 0.5) / _GENE_SCORES_TRIED
    genetic = coefficients[-1] * np.quantile(patients.terms[:, -1], shares)
    # Neighbours take unlike scores, so that in each turn the scores owe nothing to the variables.
    first_turns = 7 * np.argsort(np.argsort(clinical, kind="stable"))
    turns = (genetic[(first_turns + turn) % _GENE_SCORES_TRIED] for turn in range(_GENE_SCORES_TRIED))
    return np.asarray(sum(parts_of(clinical + each) for each in turns) / _GENE_SCORES_TRIED)
