"""One cohort's part in a step of Newton's method for the clinical and combined models."""

import numpy as np

from fedsurv_client.compute.clinical.modelled_patients import ModelledPatients
from fedsurv_client.compute.clinical.safeguards import Safeguards
from fedsurv_client.compute.ranked import RankedCohort
from fedsurv_common.arrays import Floats
from fedsurv_common.plan import Plan
from fedsurv_common.risk.patient import predictor
from fedsurv_common.statistics.subdistribution import PartialLikelihood
from fedsurv_common.wire import fedsurv_pb2 as pb

_LEAST_EXPECTED_EVENTS = 0.25


def expand(ranked: RankedCohort, request: pb.Likelihood, plan: Plan, safeguards: Safeguards) -> pb.Answer:
    patients = ModelledPatients.of(ranked, request.terms, plan, safeguards)
    models = [_expansion(patients, model, safeguards) for model in request.points]
    return pb.Answer(expansions=pb.Expansions(models=models, noisy=safeguards.is_noisy))


def _expansion(patients: ModelledPatients, model: pb.Coefficients, safeguards: Safeguards) -> pb.Expansion:
    log_hazards = safeguards.predictor(predictor(patients.terms, model.values))
    likelihood = PartialLikelihood(patients.terms, log_hazards, patients.fates)
    names = [f"gradient of {name}" for name in patients.names]
    # Few patients may have a part in a level's gradient, so it counts as at least one event at the extreme.
    extremes = np.abs(likelihood.centred).max(axis=0)
    noise, noise_sizes = safeguards.noise(
        names, np.maximum(safeguards.large_part(likelihood.score_residuals), extremes)
    )
    information_noise, information_sizes = _noise_on_information(patients.names, likelihood, safeguards)
    expansion = pb.Expansion(
        gradient=(likelihood.gradient + noise).tolist(),
        gradient_noise=noise_sizes.tolist(),
        information=(likelihood.information + information_noise).ravel().tolist(),
        information_noise=information_sizes.ravel().tolist(),
    )
    if patients.horizon:
        baseline = likelihood.baseline(patients.horizon)
        expansion.log_baseline.CopyFrom(
            safeguards.measure("baseline", baseline.logarithm, baseline.variance**0.5)
        )
        # The slope is a mean of the terms, in which a patient weighs about as much as in the baseline.
        parts = safeguards.large_part(baseline.logarithm.influence[:, None]) * extremes
        noise = safeguards.noise([f"baseline by {name}" for name in patients.names], parts)[0]
        expansion.baseline_slope.extend((baseline.slope + noise).tolist())
    return expansion


def _noise_on_information(
    names: tuple[str, ...], likelihood: PartialLikelihood, safeguards: Safeguards
) -> tuple[Floats, Floats]:
    """Both are symmetric. A patient's part is her expected events times the product of her two terms."""
    sizes = np.abs(likelihood.centred)
    weighted = likelihood.expected_events * sizes
    parts = np.array([safeguards.large_part(weighted * term[:, None]) for term in sizes.T])
    parts = np.maximum(parts, _LEAST_EXPECTED_EVENTS * np.outer(sizes.max(axis=0), sizes.max(axis=0)))
    rows, columns = np.triu_indices(len(names))
    pairs = [f"information of {sorted([names[a], names[b]])}" for a, b in zip(rows, columns, strict=True)]
    matrices = np.zeros((2, len(names), len(names)))
    matrices[:, rows, columns] = safeguards.noise(pairs, parts[rows, columns])
    matrices[:, columns, rows] = matrices[:, rows, columns]
    return matrices[0], matrices[1]
