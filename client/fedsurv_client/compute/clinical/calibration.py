"""How one model's risks at the horizon match what happened in a cohort, where there is no noise."""

import numpy as np

from fedsurv_client.compute.clinical.modelled_patients import (
    ModelledPatients,
    cases_and_survivors,
    equal_groups,
)
from fedsurv_client.compute.clinical.safeguards import Safeguards
from fedsurv_common.arrays import Floats
from fedsurv_common.questions.clinical import THRESHOLDS
from fedsurv_common.risk.baseline import absolute_risk
from fedsurv_common.statistics.prediction import (
    brier_gain,
    decision_curve,
    observed_risk,
    time_dependent_auc,
)
from fedsurv_common.statistics.subdistribution import PartialLikelihood, fit_slope
from fedsurv_common.wire import fedsurv_pb2 as pb

_MOST_GROUPS = 10
_LEAST_GROUP_SIZE = 15


def calibration(
    log_hazards: Floats,
    log_baseline: float,
    patients: ModelledPatients,
    horizon: float,
    safeguards: Safeguards,
) -> pb.ModelPerformance:
    fates = patients.fates
    result = pb.ModelPerformance(
        auc=safeguards.measure("AUC", time_dependent_auc(log_hazards, fates, horizon))
    )
    if slope := fit_slope(log_hazards, fates.up_to(horizon)):
        result.calibration_slope.CopyFrom(
            safeguards.as_measure(slope.coefficient.value, slope.standard_error)
        )

    count = int(np.clip(len(fates) // _LEAST_GROUP_SIZE, 1, _MOST_GROUPS))
    groups = safeguards.joined(equal_groups(log_hazards, count), *cases_and_survivors(fates, horizon))
    members = [groups == group for group in np.unique(groups)]
    for number, own in enumerate(members):
        observed = safeguards.measure(f"risk of group {number}", observed_risk(fates.of(own), horizon))
        result.groups.add(patients=int(own.sum()), observed_risk=observed)

    likelihood = PartialLikelihood(patients.terms[:, :0], safeguards.predictor(log_hazards), fates)
    own_baseline = safeguards.rounded(likelihood.baseline(horizon).logarithm)
    for forecast, baseline in ((result.transported, log_baseline), (result.updated, own_baseline)):
        risks = safeguards.tempered(absolute_risk(baseline + log_hazards))
        forecast.expected_risk = safeguards.rounded(risks.mean())
        forecast.brier_gain.CopyFrom(safeguards.measure("Brier score", brier_gain(risks, fates, horizon)))
        forecast.group_risks.extend(safeguards.rounded(risks[own].mean()) for own in members)
    if safeguards.smallest_count == 1:
        risks = absolute_risk(log_baseline + log_hazards)
        result.net_benefit.extend(decision_curve(risks, fates, horizon, THRESHOLDS).tolist())
    return result
