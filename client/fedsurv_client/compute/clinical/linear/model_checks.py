"""How the models do on a cohort that did not fit them, from sums of its outcome scores."""

from collections.abc import Mapping

import numpy as np

from fedsurv_client.compute.clinical.linear.noisy_c_indices import add_c_indices, share_of_variance
from fedsurv_client.compute.clinical.linear.outcome_scores import (
    LogRankScores,
    OutcomeScores,
    PseudoValues,
    log_baselines,
)
from fedsurv_client.compute.clinical.linear.parts_in_sums import balanced, foreseen
from fedsurv_client.compute.clinical.modelled_patients import ModelledPatients, equal_groups
from fedsurv_client.compute.clinical.safeguards import Safeguards
from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.risk.baseline import absolute_risk
from fedsurv_common.risk.coding import percentiles
from fedsurv_common.risk.patient import predictor
from fedsurv_common.statistics.prediction import observed_risk
from fedsurv_common.wire import fedsurv_pb2 as pb

# Noise would be all that one saw of small groups. This many patients make two, and 25 times as many make ten.
_PATIENTS_FOR_TWO_GROUPS = 160
_MOST_STEPS = 6
_LARGEST_ERROR_TO_ITERATE = 0.3  # Of a slope. With a larger one, its equation often has no solution.


def check_models(
    models: Mapping[str, pb.Coefficients],
    patients: ModelledPatients,
    safeguards: Safeguards,
) -> pb.Assessment:
    assessment = pb.Assessment()
    if patients.outcomes.pairs and models:
        add_c_indices(assessment, models, patients, safeguards)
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


class _ModelCheck:
    def __init__(
        self, method: str, model: pb.Coefficients, patients: ModelledPatients, safeguards: Safeguards
    ) -> None:
        self._method = method
        self._model = model
        self._patients = patients
        self._safeguards = safeguards
        self._raw = predictor(patients.terms, model.values)
        self._tempered = safeguards.tempered(self._raw)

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
        all_risks = [self._risks(baseline) for baseline in baselines]
        groups = self._groups()
        parts = self._parts_at_horizon(all_risks, groups)
        names = ["AUC", "transported Brier score", "updated Brier score"]
        names += [f"risk of group {number}" for number in range(len(groups))]
        sums = safeguards.sums(
            [f"{name} of {self._method}" for name in names],
            parts,
            foreseen(parts, self._model.values, self._patients.terms),
            outcome.values,
        )
        null_variance = risk * (1 - risk)
        sampling = outcome.values.var() * (parts**2).sum(axis=0)
        noise = np.diag(sums.noise_covariance)

        auc = 0.5 + sums.values[0] / null_variance
        error = np.sqrt(sampling[0] * share_of_variance(auc) + noise[0]) / null_variance
        result = pb.ModelPerformance(auc=safeguards.as_measure(np.clip(auc, 0, 1), error))
        if slope := self.slope("slope", outcome):
            result.calibration_slope.CopyFrom(slope)
        for place, forecast, risks in zip(
            (1, 2), (result.transported, result.updated), all_risks, strict=True
        ):
            shortfall = risk - risks.mean()
            gain = 2 * sums.values[place] - risks.var() - shortfall**2
            error = np.sqrt(4 * (sampling[place] + noise[place] + (shortfall * observed.standard_error) ** 2))
            forecast.expected_risk = safeguards.rounded(risks.mean())
            forecast.brier_gain.CopyFrom(safeguards.as_measure(gain, error))
            forecast.group_risks.extend(safeguards.rounded(risks[own].mean()) for own in groups)
        for place, own in enumerate(groups, start=3):
            error = np.sqrt(sampling[place] + noise[place] + observed.standard_error**2)
            group_risk = safeguards.as_measure(observed.value + sums.values[place], error)
            result.groups.add(patients=int(own.sum()), observed_risk=group_risk)
        return result

    def _parts_at_horizon(self, all_risks: list[Floats], groups: list[Flags]) -> Floats:
        """Patients × sums: for the AUC, the Brier score under each baseline, and each group's excess risk."""
        ranks = percentiles(self._tempered, np.sort(self._tempered))
        values = np.column_stack([ranks, *all_risks, *(members / members.mean() for members in groups)])
        return np.asarray((values - values.mean(axis=0)) / len(values))

    def _risks(self, log_baseline: float) -> Floats:
        return self._safeguards.tempered(absolute_risk(log_baseline + self._tempered))

    def _groups(self) -> list[Flags]:
        """Of like predicted risk, lowest first."""
        count = int(np.clip(2 * np.sqrt(len(self._raw) / _PATIENTS_FOR_TWO_GROUPS), 2, 10))
        groups = self._safeguards.joined(equal_groups(self._tempered, count))
        return [groups == group for group in np.unique(groups)]
