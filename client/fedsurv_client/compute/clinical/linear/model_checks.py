"""How the models do on a cohort that did not fit them, from sums of its outcome scores."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from fedsurv_client.compute.clinical.linear.outcome_scores import (
    LogRankScores,
    OutcomeScores,
    PseudoValues,
    log_baselines,
)
from fedsurv_client.compute.clinical.linear.parts_in_sums import balanced, foreseen
from fedsurv_client.compute.clinical.modelled_patients import ModelledPatients, equal_groups
from fedsurv_client.compute.clinical.safeguards import Safeguards
from fedsurv_common.arrays import Floats
from fedsurv_common.risk.baseline import absolute_risk
from fedsurv_common.risk.coding import percentiles
from fedsurv_common.risk.patient import predictor
from fedsurv_common.statistics.concordance import dense_ranks
from fedsurv_common.statistics.discrimination import harrell_c
from fedsurv_common.statistics.prediction import observed_risk
from fedsurv_common.wire import fedsurv_pb2 as pb

# Noise would be all that one saw of small groups. This many patients make two, and 25 times as many make ten.
_PATIENTS_FOR_TWO_GROUPS = 160
_MOST_STEPS = 6
_LARGEST_ERROR_TO_ITERATE = 0.3  # Of a slope. With a larger one, its equation often has no solution.
# In events: about how far a c-index moves when one patient moves a quarter of the way along the order.
_LEAST_PART = 0.25


def check_models(
    models: Mapping[str, pb.Coefficients],
    patients: ModelledPatients,
    safeguards: Safeguards,
) -> pb.Assessment:
    assessment = pb.Assessment()
    if patients.outcomes.pairs and models:
        _add_c_indices(assessment, models, patients, safeguards)
    log_rank = LogRankScores.of(patients.fates.cause_specific)
    for method, model in models.items():
        check = _ModelCheck(method, model, patients, safeguards)
        result = getattr(assessment, method)
        if ratio := check.slope("hazard ratio", log_rank, per_deviation=True):
            result.log_hazard_ratio.CopyFrom(ratio)
        if patients.horizon and model.HasField("log_baseline"):
            observed = safeguards.measure("observed risk", observed_risk(patients.fates, patients.horizon))
            assessment.observed_risk.CopyFrom(observed)
            result.MergeFrom(check.calibration(PseudoValues.of(patients.fates, patients.horizon), observed))
    return assessment


def _add_c_indices(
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

    def tempered_parts_of(log_hazards: Floats) -> Floats:
        return parts_of(safeguards.tempered(log_hazards))

    predictors = [safeguards.tempered(predictor(patients.terms, each.values)) for each in models.values()]
    scores = np.array([patients.gene_scores, *predictors])
    exact = harrell_c(scores, outcomes).c_index
    parts = np.column_stack([parts_of(each) for each in scores])
    known = np.column_stack([foreseen(tempered_parts_of, each.values, patients) for each in models.values()])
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
        variance = balance.var() * _share_of_variance(c_index)
        own = parts[:, place + 1]
        result = getattr(assessment, method)
        error = np.sqrt(variance * own @ own + noise_variance)
        result.c_index.CopyFrom(safeguards.as_measure(np.clip(c_index, 0, 1), error))
        error = np.sqrt(variance * np.sum((own - parts[:, 0]) ** 2) + noise_variance)
        result.difference.CopyFrom(safeguards.as_measure(exact[0] - c_index, error))
        if place == 1:
            error = np.sqrt(variance * np.sum(steps[:, 1] ** 2) + sums.noise_covariance[1, 1])
            assessment.gain.CopyFrom(safeguards.as_measure(-changes[1], error))


def _share_of_variance(share: float) -> float:
    """The variance of a c-index or an AUC of this size, over that of one at a half."""
    share = float(np.clip(share, 0.2, 0.8))
    return 4 * share * (1 - share)


class _ModelCheck:
    def __init__(
        self, method: str, model: pb.Coefficients, patients: ModelledPatients, safeguards: Safeguards
    ) -> None:
        self._method = method
        self._model = model
        self._patients = patients
        self._safeguards = safeguards
        self._raw = predictor(patients.terms, model.values)

    def slope(self, name: str, scores: OutcomeScores, *, per_deviation: bool = False) -> pb.Measure | None:
        """The coefficient of the model's log hazards at which their sum with the scores is as expected."""
        safeguards = self._safeguards
        log_hazards = safeguards.predictor(self._raw)
        if not np.ptp(log_hazards) > 1e-9:
            return None
        # The variables' own part is linear in them, so it is a sum that the fit may have had already.
        parts = balanced(self._raw[:, None], self._patients)
        clinical = predictor(self._patients.terms[:, :-1], self._model.values[:-1])
        known = balanced(clinical[:, None], self._patients)
        sums = safeguards.sums([f"{name} of {self._method}"], parts, known, scores.values)

        slope = 1.0
        for _ in range(_MOST_STEPS):
            means, slopes = scores.expected(slope * log_hazards)
            centred = log_hazards - slopes @ log_hazards / slopes.sum()
            derivative = parts[:, 0] @ (slopes * centred)
            if not derivative > 0:
                return None
            variance = max(scores.values.var() - means.var(), scores.values.var() / 2)
            error = np.sqrt(variance * np.sum(parts**2) + sums.noise_covariance[0, 0]) / derivative
            step = (sums.values[0] - parts[:, 0] @ means) / derivative
            if error > _LARGEST_ERROR_TO_ITERATE or abs(step) < error / 10:
                slope += step
                break
            slope += np.clip(step, -0.5, 0.5)
        scale = log_hazards.std(ddof=1) if per_deviation else 1.0
        return safeguards.as_measure(slope * scale, error * scale)

    def calibration(self, outcome: PseudoValues, observed: pb.Measure) -> pb.ModelPerformance:
        safeguards = self._safeguards
        patients = len(self._raw)
        risk = float(np.clip(observed.value, 1 / patients, 1 - 1 / patients))
        own_baseline = log_baselines(safeguards.predictor(self._raw), np.array([risk]))[0]
        baselines = self._model.log_baseline, own_baseline
        parts_of = partial(self._parts_at_horizon, baselines)
        parts = parts_of(self._raw)
        groups = self._groups(self._raw)
        names = ["AUC", "transported Brier score", "updated Brier score"]
        names += [f"risk of group {number}" for number in range(groups.shape[1])]
        sums = safeguards.sums(
            [f"{name} of {self._method}" for name in names],
            parts,
            foreseen(parts_of, self._model.values, self._patients),
            outcome.values,
        )
        null_variance = risk * (1 - risk)
        sampling = outcome.values.var() * (parts**2).sum(axis=0)
        noise = np.diag(sums.noise_covariance)

        auc = 0.5 + sums.values[0] / null_variance
        error = np.sqrt(sampling[0] * _share_of_variance(auc) + noise[0]) / null_variance
        result = pb.ModelPerformance(auc=safeguards.as_measure(np.clip(auc, 0, 1), error))
        if slope := self.slope("slope", outcome):
            result.calibration_slope.CopyFrom(slope)
        members = groups[:, groups.any(axis=0)].T
        for place, forecast in enumerate((result.transported, result.updated), start=1):
            risks = self._risks(baselines[place - 1], self._raw)
            shortfall = risk - risks.mean()
            gain = 2 * sums.values[place] - risks.var() - shortfall**2
            error = np.sqrt(4 * (sampling[place] + noise[place] + (shortfall * observed.standard_error) ** 2))
            forecast.expected_risk = safeguards.rounded(risks.mean())
            forecast.brier_gain.CopyFrom(safeguards.as_measure(gain, error))
            forecast.group_risks.extend(safeguards.rounded(risks[own].mean()) for own in members)
        for place, own in zip((3 + np.flatnonzero(groups.any(axis=0))).tolist(), members, strict=True):
            error = np.sqrt(sampling[place] + noise[place] + observed.standard_error**2)
            group_risk = safeguards.as_measure(observed.value + sums.values[place], error)
            result.groups.add(patients=int(own.sum()), observed_risk=group_risk)
        return result

    def _parts_at_horizon(self, baselines: tuple[float, float], log_hazards: Floats) -> Floats:
        """Patients × sums: for the AUC, the Brier score under each baseline, and each group's excess risk."""
        tempered = self._safeguards.tempered(log_hazards)
        groups = self._groups(log_hazards)
        values = np.column_stack(
            [
                percentiles(tempered, np.sort(tempered)),
                *(self._risks(baseline, log_hazards) for baseline in baselines),
                groups / np.maximum(groups.mean(axis=0), 1e-9),
            ]
        )
        return np.asarray((values - values.mean(axis=0)) / len(values))

    def _risks(self, log_baseline: float, log_hazards: Floats) -> Floats:
        tempered = self._safeguards.tempered
        return tempered(absolute_risk(log_baseline + tempered(log_hazards)))

    def _groups(self, log_hazards: Floats) -> np.ndarray:
        """Patients × groups of like predicted risk. Ties can leave a group empty."""
        count = int(np.clip(2 * np.sqrt(len(log_hazards) / _PATIENTS_FOR_TWO_GROUPS), 2, 10))
        groups = equal_groups(self._safeguards.tempered(log_hazards), count)
        return np.asarray(self._safeguards.joined(groups)[:, None] == np.arange(count))
