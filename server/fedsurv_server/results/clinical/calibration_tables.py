"""calibration.csv, calibration_groups.csv and decision_curves.csv: absolute risks on held-out cohorts."""

from collections.abc import Container, Mapping
from math import exp, log, nan
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.questions.clinical import THRESHOLDS
from fedsurv_common.risk.baseline import absolute_risk
from fedsurv_common.statistics.discrimination import c_index_interval
from fedsurv_common.statistics.estimate import Estimate
from fedsurv_common.statistics.pooling import weighted_mean
from fedsurv_common.statistics.prediction import net_benefit
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.results.clinical.clinical_findings import MODELS
from fedsurv_server.results.clinical.columns import estimate_of, with_interval
from fedsurv_server.results.clinical.table_one import OVERALL

TRANSPORTED, UPDATED = "transported", "updated"
TREAT_ALL = "treat all"
_LEAST_RISK = 0.001  # Noise can take an observed risk to zero or one, where its interval is undefined.
_TYPICAL_PATIENTS = 500

Assessments = Mapping[str, pb.Assessment]


def calibration_table(assessments: Assessments, in_turn: Container[str]) -> pd.DataFrame:
    """A row for each method, baseline and cohort, and then overall. Empty if no risk was tested."""
    rows = []
    for method in MODELS:
        tested = _tested(assessments, method)
        for baseline in (TRANSPORTED, UPDATED) if tested else ():
            by_cohort = {cohort: _estimates(each, method, baseline) for cohort, each in tested.items()}
            patients = np.array([each.patients for each in tested.values()], dtype=float)
            flags = np.array([cohort in in_turn for cohort in tested])
            pooled = {
                name: _mean([each[name] for each in by_cohort.values()], patients, flags, name)
                for name in next(iter(by_cohort.values()))
            }
            head = {"method": method, "baseline": baseline}
            for cohort, estimates in by_cohort.items():
                rows.append(head | {"cohort": cohort, "n": tested[cohort].patients} | _row(estimates))
            rows.append(head | {"cohort": OVERALL, "n": int(patients.sum())} | _row(pooled))
    return pd.DataFrame(rows)


def groups_table(assessments: Assessments) -> pd.DataFrame:
    """A row for each method, cohort and group of similar predicted risk."""
    rows = []
    for method in MODELS:
        for cohort, assessment in _tested(assessments, method).items():
            model = getattr(assessment, method)
            for place, group in enumerate(model.groups):
                rows.append(
                    {"method": method, "cohort": cohort, "group": place + 1, "n": group.patients}
                    | {"expected_transported": model.transported.group_risks[place]}
                    | {"expected_updated": model.updated.group_risks[place]}
                    | _share("observed", estimate_of(group, "observed_risk"))
                    | {"observed_unclipped": group.observed_risk.value}
                )
    return pd.DataFrame(rows)


def decision_curves_table(assessments: Assessments) -> pd.DataFrame:
    """Net benefit with the transported baseline, over the cohorts in which every model was tested."""
    methods = [method for method in MODELS if _tested(assessments, method)]
    shared = [each for each in assessments.values() if all(getattr(each, name).groups for name in methods)]
    if not methods or not shared:
        return pd.DataFrame()
    patients = [each.patients for each in shared]
    observed = np.average([each.observed_risk.value for each in shared], weights=patients)
    curves = {TREAT_ALL: net_benefit(1.0, float(observed), THRESHOLDS)}
    for method in methods:
        curves[method] = np.average([_curve(getattr(each, method)) for each in shared], 0, weights=patients)
    return pd.concat(
        [
            pd.DataFrame(
                {"method": method, "threshold": THRESHOLDS, "net_benefit": curve, "n": sum(patients)}
            )
            for method, curve in curves.items()
        ],
        ignore_index=True,
    )


def _tested(assessments: Assessments, method: str) -> dict[str, pb.Assessment]:
    return {cohort: each for cohort, each in assessments.items() if getattr(each, method).groups}


def _curve(model: pb.ModelPerformance) -> Floats:
    if model.net_benefit:
        return np.array(model.net_benefit)
    predicted, observed = _typical_patients(model)
    is_treated = (predicted >= THRESHOLDS[:, None]).astype(float)
    return np.asarray(net_benefit(is_treated, observed, THRESHOLDS[:, None]).mean(axis=1))


def _typical_patients(model: pb.ModelPerformance) -> tuple[Floats, Floats]:
    """The predicted and the observed risks of patients who stand in for a cohort that gave only groups.

    Their log hazards are normal, with the spread that the groups' mean risks show. Each group's observed
    risk is shared among them as the calibration slope has it.
    """
    sizes = np.array([group.patients for group in model.groups])
    shares = (np.arange(_TYPICAL_PATIENTS) + 0.5) / _TYPICAL_PATIENTS
    present, place = np.unique(np.searchsorted(np.cumsum(sizes) / sizes.sum(), shares), return_inverse=True)

    def within_groups(values: Floats) -> Floats:
        return np.asarray(values - (np.bincount(place, values) / np.bincount(place))[place])

    group_risks = np.array(model.transported.group_risks)[present][place]
    log_hazards = np.log(-np.log1p(-np.clip(group_risks, _LEAST_RISK, 1 - _LEAST_RISK)))
    normal = ndtri(shares)
    between = normal - within_groups(normal)
    spread = between @ log_hazards / (between @ between) if len(present) > 1 else 0.0
    deviations = within_groups(absolute_risk(log_hazards + spread * within_groups(normal)))
    slope = model.calibration_slope.value if model.HasField("calibration_slope") else 1.0
    observed = np.array([group.observed_risk.value for group in model.groups])[present][place]
    return group_risks + deviations, observed + slope * deviations


def _estimates(assessment: pb.Assessment, method: str, baseline: str) -> dict[str, Estimate]:
    model = getattr(assessment, method)
    forecast = getattr(model, baseline)
    observed = estimate_of(assessment, "observed_risk")
    return {
        "observed": observed,
        "expected": Estimate(forecast.expected_risk, 0.0),
        "null_brier": Estimate(observed.value * (1 - observed.value), 0.0),
        "brier_gain": estimate_of(forecast, "brier_gain"),
        "slope": estimate_of(model, "calibration_slope"),
        "auc": estimate_of(model, "auc"),
    }


def _mean(estimates: list[Estimate], patients: Floats, in_turn: Flags, name: str) -> Estimate:
    """Weighted by patients, or for the slope by precision, as in one model stratified by cohort."""
    values = np.array([each.value for each in estimates])
    errors = np.array([each.standard_error for each in estimates])
    known = np.isfinite(values) & ((errors > 0) | (name != "slope"))
    if not known.any():
        return Estimate()
    weights = errors[known] ** -2 if name == "slope" else patients[known]
    # What was observed owes nothing to the models, so holding cohorts out in turn does not widen it.
    return weighted_mean(values[known], errors[known], weights, in_turn[known] & (name != "observed"))


def _row(estimates: Mapping[str, Estimate]) -> dict[str, Any]:
    observed, expected = estimates["observed"], estimates["expected"].value
    ratio, interval = nan, (nan, nan)
    if observed.value > 0 and expected > 0:
        ratio = observed.value / expected
        low, high = Estimate(log(ratio), observed.standard_error / observed.value).interval
        interval = exp(low), exp(min(high, 700))
    gain, null_brier = estimates["brier_gain"], estimates["null_brier"].value
    return (
        _share("observed", observed)
        | {"expected": expected, "oe_ratio": ratio, "oe_ratio_low": interval[0], "oe_ratio_high": interval[1]}
        | with_interval("slope", estimates["slope"])
        | {"brier": null_brier - gain.value, "null_brier": null_brier}
        | with_interval("brier_gain", gain)
        | {"scaled_brier": gain.value / null_brier if null_brier > 0 else nan}
        | _share("auc", estimates["auc"])
    )


def _share(name: str, share: Estimate) -> dict[str, Any]:
    """The interval is made on the logit scale."""
    inside = Estimate(float(np.clip(share.value, _LEAST_RISK, 1 - _LEAST_RISK)), share.standard_error)
    value = float(np.clip(share.value, 0, 1))
    low, high = c_index_interval(inside)
    return {
        name: value,
        f"{name}_low": min(low, value),
        f"{name}_high": max(high, value),
        f"{name}_se": share.standard_error,
    }
