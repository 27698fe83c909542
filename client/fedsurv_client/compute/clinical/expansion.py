"""One cohort's part in a step of Newton's method for the clinical and combined models."""

import numpy as np

from fedsurv_client.compute.clinical.linear.estimating_equations import noisy_expansions
from fedsurv_client.compute.clinical.modelled_patients import ModelledPatients
from fedsurv_client.compute.clinical.safeguards import Safeguards
from fedsurv_common.risk.patient import predictor
from fedsurv_common.statistics.subdistribution import PartialLikelihood
from fedsurv_common.wire import fedsurv_pb2 as pb


def expand(patients: ModelledPatients, request: pb.Likelihood, safeguards: Safeguards) -> pb.Answer:
    if safeguards.is_noisy:
        models = list(noisy_expansions(patients, request.points, safeguards))
    else:
        models = [_expansion(patients, model, safeguards) for model in request.points]
    return pb.Answer(expansions=pb.Expansions(models=models, noisy=safeguards.is_noisy))


def _expansion(patients: ModelledPatients, model: pb.Coefficients, safeguards: Safeguards) -> pb.Expansion:
    log_hazards = safeguards.predictor(predictor(patients.terms, model.values))
    likelihood = PartialLikelihood(patients.terms, log_hazards, patients.fates)
    information = likelihood.information
    expansion = pb.Expansion(
        gradient=likelihood.gradient.tolist(),
        gradient_error=np.sqrt(np.maximum(np.diag(information), 0)).tolist(),
        information=information.ravel().tolist(),
        information_noise=[0.0] * information.size,
    )
    if patients.horizon:
        baseline = likelihood.baseline(patients.horizon)
        expansion.log_baseline.CopyFrom(safeguards.as_measure(baseline.logarithm, baseline.variance**0.5))
        expansion.baseline_slope.extend(baseline.slope.tolist())
    return expansion
