"""The models' c-indices, with the noise that their patients' ranks call for."""

from collections.abc import Mapping

import numpy as np

from fedsurv_client.compute.clinical.linear.parts_in_sums import foreseen
from fedsurv_client.compute.clinical.modelled_patients import ModelledPatients
from fedsurv_client.compute.clinical.safeguards import Safeguards
from fedsurv_common.arrays import Floats
from fedsurv_common.risk.coding import percentiles
from fedsurv_common.risk.patient import predictor
from fedsurv_common.statistics.concordance import dense_ranks
from fedsurv_common.statistics.discrimination import harrell_c
from fedsurv_common.wire import fedsurv_pb2 as pb

# In events: about how far a c-index moves when one patient moves a quarter of the way along the order.
_LEAST_PART = 0.25
_WITH_AN_INTERVAL = 0.01, 0.99  # Noise can take a c-index past 0 or 1, where its interval is undefined.


def add_c_indices(
    assessment: pb.Assessment,
    models: Mapping[str, pb.Coefficients],
    patients: ModelledPatients,
    safeguards: Safeguards,
) -> None:
    """Harrell's c-index is all but a sum: of each patient's rank, times the pairs that she is known to be
    the earlier of, less those that she is the later of.

    Each c-index is the one before it, from the gene score's on, plus a difference that carries the noise.
    So two models that order the patients alike get the same c-index.
    """
    outcomes = patients.outcomes
    balance = np.zeros(len(outcomes))
    for stratum in outcomes.risk_orders:
        balance[stratum.patients] = stratum.balance

    def parts_of(scores: Floats) -> Floats:
        parts = np.zeros(len(scores))
        for stratum in outcomes.risk_orders:
            own = scores[stratum.patients]
            parts[stratum.patients] = (percentiles(own, np.sort(own)) - 0.5) / outcomes.pairs
        return parts

    def known_of(own: Floats, model: pb.Coefficients) -> Floats:
        known = np.zeros(len(own))
        for members in (stratum.patients for stratum in outcomes.risk_orders):
            known[members] = foreseen(own[members, None], model.values, patients.terms[members])[:, 0]
        return known

    predictors = [safeguards.tempered(predictor(patients.terms, each.values)) for each in models.values()]
    scores = np.array([patients.gene_scores, *predictors])
    exact = harrell_c(scores, outcomes).c_index
    parts = np.column_stack([parts_of(each) for each in scores])
    known = np.column_stack(list(map(known_of, parts.T[1:], models.values())))
    steps = np.diff(parts, axis=1)
    is_reordered = np.diff(dense_ranks(scores), axis=0).any(axis=1)
    sums = safeguards.sums(
        [f"c-index of {method}" for method in models],
        steps,
        np.diff(known, axis=1, prepend=0),
        balance,
        least_parts=is_reordered * _LEAST_PART / outcomes.event.sum(),
    )
    changes = np.diff(exact) + sums.noise
    for place, method in enumerate(models):
        c_index = exact[0] + changes[: place + 1].sum()
        noise_variance = sums.noise_covariance[: place + 1, : place + 1].sum()
        # The parts give the variance at a c-index of a half, where it is largest.
        variance = balance.var() * share_of_variance(c_index)
        own = parts[:, place + 1]
        result = getattr(assessment, method)
        error = np.sqrt(variance * own @ own + noise_variance)
        result.c_index.CopyFrom(safeguards.as_measure(np.clip(c_index, *_WITH_AN_INTERVAL), error))
        error = np.sqrt(variance * np.sum((own - parts[:, 0]) ** 2) + noise_variance)
        result.difference.CopyFrom(safeguards.as_measure(exact[0] - c_index, error))
        if place == 1:
            error = np.sqrt(variance * np.sum(steps[:, 1] ** 2) + sums.noise_covariance[1, 1])
            assessment.gain.CopyFrom(safeguards.as_measure(-changes[1], error))


def share_of_variance(share: float) -> float:
    """The variance of a c-index or an AUC of this size, over that of one at a half."""
    share = float(np.clip(share, 0.2, 0.8))
    return 4 * share * (1 - share)
