"""Tests the clinical and combined models on a cohort that did not fit them."""

from collections.abc import Mapping

import numpy as np

from fedsurv_client.compute.clinical.calibration import calibration
from fedsurv_client.compute.clinical.linear.model_checks import check_models
from fedsurv_client.compute.clinical.modelled_patients import ModelledPatients
from fedsurv_client.compute.clinical.safeguards import Safeguards
from fedsurv_common.arrays import Floats
from fedsurv_common.comparators import CLINICAL, COMBINED
from fedsurv_common.risk.patient import predictor
from fedsurv_common.statistics.discrimination import harrell_c, jackknife_error, uno_c
from fedsurv_common.statistics.prediction import observed_risk
from fedsurv_common.statistics.subdistribution import fit_slope
from fedsurv_common.wire import fedsurv_pb2 as pb


def assess(patients: ModelledPatients, request: pb.Assess, safeguards: Safeguards) -> pb.Assessment:
    models = {method: getattr(request, method) for method in (COMBINED, CLINICAL) if request.HasField(method)}
    if CLINICAL in models and not np.ptp(predictor(patients.terms, models[CLINICAL].values)):
        # The cohort has none of the variables. A c-index of 0.5 would flatter the gain from the genes.
        del models[CLINICAL]
    check = check_models if safeguards.is_noisy else _check_exactly
    assessment = check(models, patients, safeguards)
    assessment.patients = len(patients.fates)
    assessment.noisy = safeguards.is_noisy
    return assessment


def _check_exactly(
    models: Mapping[str, pb.Coefficients],
    patients: ModelledPatients,
    safeguards: Safeguards,
) -> pb.Assessment:
    predictors = {
        method: safeguards.tempered(predictor(patients.terms, model.values))
        for method, model in models.items()
    }
    assessment = _discrimination(predictors, patients, safeguards)
    for method, model in models.items():
        if patients.horizon and model.HasField("log_baseline"):
            observed = observed_risk(patients.fates, patients.horizon)
            assessment.observed_risk.CopyFrom(safeguards.measure("observed risk", observed))
            results = calibration(
                predictors[method], model.log_baseline, patients, patients.horizon, safeguards
            )
            getattr(assessment, method).MergeFrom(results)
    return assessment


def _discrimination(
    predictors: Mapping[str, Floats], patients: ModelledPatients, safeguards: Safeguards
) -> pb.Assessment:
    assessment = pb.Assessment()
    outcomes = patients.outcomes
    if not outcomes.pairs:
        return assessment
    harrell = harrell_c(np.array([patients.gene_scores, *predictors.values()]), outcomes)

    def difference(first: int, second: int) -> pb.Measure:
        error = jackknife_error(harrell.influence[first] - harrell.influence[second])
        return safeguards.as_measure(harrell.c_index[first] - harrell.c_index[second], float(error))

    for row, (method, scores) in enumerate(predictors.items(), start=1):
        result = getattr(assessment, method)
        result.c_index.CopyFrom(safeguards.as_measure(harrell.c_index[row], harrell.standard_errors[row]))
        result.difference.CopyFrom(difference(0, row))
        if patients.horizon:
            result.uno_c = safeguards.rounded(uno_c(scores[None], outcomes, patients.horizon)[0])
        if np.ptp(scores) and (
            slope := fit_slope(scores / scores.std(ddof=1), patients.fates.cause_specific)
        ):
            result.log_hazard_ratio.CopyFrom(
                safeguards.as_measure(slope.coefficient.value, slope.standard_error)
            )
    if len(predictors) == 2:
        assessment.gain.CopyFrom(difference(1, 2))
    return assessment
