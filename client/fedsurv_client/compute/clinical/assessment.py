"""Tests the clinical and combined models on a cohort that did not fit them."""

import numpy as np

from fedsurv_client.compute.clinical.calibration import calibration
from fedsurv_client.compute.clinical.modelled_patients import ModelledPatients
from fedsurv_client.compute.clinical.safeguards import Safeguards
from fedsurv_client.compute.clinical.subgroup_results import subgroup_results
from fedsurv_client.compute.ranked import RankedCohort
from fedsurv_common.arrays import Floats
from fedsurv_common.plan import Plan
from fedsurv_common.risk.patient import predictor
from fedsurv_common.statistics.concordance import dense_ranks
from fedsurv_common.statistics.discrimination import harrell_c, uno_c
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.statistics.prediction import observed_risk
from fedsurv_common.statistics.subdistribution import Influenced, fit_slope
from fedsurv_common.wire import fedsurv_pb2 as pb

# In events: about how far a c-index moves when one patient moves a quarter of the way along the order.
_LEAST_PART = 0.25


def assess(ranked: RankedCohort, request: pb.Assess, plan: Plan, safeguards: Safeguards) -> pb.Answer:
    patients = ModelledPatients.of(ranked, request.terms, plan, safeguards)
    outcomes = Outcomes(patients.fates.time, patients.fates.event, ranked.strata)
    assessment = pb.Assessment(
        patients=len(outcomes),
        noisy=safeguards.is_noisy,
        subgroups=subgroup_results(ranked.cohort, patients, outcomes, plan, safeguards),
    )
    predictors = {
        method: safeguards.tempered(predictor(patients.terms, getattr(request, method).values))
        for method in ("combined", "clinical")
        if request.HasField(method)
    }
    if "clinical" in predictors and not np.ptp(predictors["clinical"]):
        # The cohort has none of the variables. A c-index of 0.5 would flatter the gain from the genes.
        del predictors["clinical"]

    _add_discrimination(assessment, predictors, patients, outcomes, safeguards)
    calibrated = [method for method in predictors if getattr(request, method).HasField("log_baseline")]
    if patients.horizon and calibrated:
        observed = observed_risk(patients.fates, patients.horizon)
        assessment.observed_risk.CopyFrom(safeguards.measure("observed risk", observed))
        for method in calibrated:
            log_baseline = getattr(request, method).log_baseline
            results = calibration(predictors[method], log_baseline, patients, patients.horizon, safeguards)
            getattr(assessment, method).MergeFrom(results)
    return pb.Answer(assessment=assessment)


def _add_discrimination(
    assessment: pb.Assessment,
    predictors: dict[str, Floats],
    patients: ModelledPatients,
    outcomes: Outcomes,
    safeguards: Safeguards,
) -> None:
    """Each c-index is the one before it, from the gene score's on, plus a difference that carries the noise.

    So two models that order the patients alike get the same c-index, and two that differ in one pair
    differ by noise that hides it.
    """
    all_scores = np.array([patients.gene_scores, *predictors.values()])
    harrell = harrell_c(all_scores, outcomes)
    ranks = dense_ranks(all_scores)
    if not outcomes.pairs:
        return
    released = harrell.c_index[0]
    noise_variance = 0.0
    for row, (method, scores) in enumerate(predictors.items(), start=1):
        loss = Influenced(
            harrell.c_index[row - 1] - harrell.c_index[row],
            harrell.influence[row - 1] - harrell.influence[row],
        )
        part = safeguards.large_part(loss.influence[:, None])
        if not np.array_equal(ranks[row - 1], ranks[row]):
            part = np.maximum(part, _LEAST_PART / outcomes.event.sum())
        noise, size = safeguards.noise([f"c-index of {method}"], part)
        released -= loss.value + noise[0]
        noise_variance += size[0] ** 2

        result = getattr(assessment, method)
        for measure, value, influence in (
            (result.c_index, np.clip(released, 0, 1), harrell.influence[row]),
            (result.difference, harrell.c_index[0] - released, harrell.influence[0] - harrell.influence[row]),
        ):
            measure.value = safeguards.rounded(value)
            measure.standard_error = safeguards.to_two_digits(np.sqrt(influence @ influence + noise_variance))
        if row == 2:
            assessment.gain.value = safeguards.rounded(loss.value + noise[0])
            assessment.gain.standard_error = safeguards.to_two_digits(np.hypot(loss.standard_error, size[0]))
        if patients.horizon:
            uno = uno_c(scores[None], outcomes, patients.horizon)[0] + released - harrell.c_index[row]
            result.uno_c = safeguards.rounded(np.clip(uno, 0, 1))
        if np.ptp(scores) and (
            slope := fit_slope(scores / scores.std(ddof=1), patients.fates.cause_specific)
        ):
            ratio = safeguards.measure("hazard ratio", slope.coefficient, slope.standard_error)
            result.log_hazard_ratio.CopyFrom(ratio)
