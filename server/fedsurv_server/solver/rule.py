"""The default fit: λ follows from a rule, so that a handful of gradients is all that it takes.

It minimises  loss(w) + λ/2 Σ w_g² / d_g,  where d_g is gene g's prior variance, with a mean of 1. In terms
of v = w / √d that is plain ridge, which is what L-BFGS solves. Only gradients are used, so the same steps
also find the root where cohorts have weighted theirs gene by gene, as docs/method.md describes.
"""

from dataclasses import replace

import numpy as np

from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.errors import FedsurvError
from fedsurv_server.solver.cross_validation import largest
from fedsurv_server.solver.diagnostics import Convergence, Fit
from fedsurv_server.solver.lbfgs import Problems, take_steps
from fedsurv_server.solver.loss import Gradients, Loss, Rounds
from fedsurv_server.solver.stopping import NOISE_FLOOR

# λ over the squared length of the gradient's sampling error. Accuracy is flat from about 1.5 to 4.
_PENALTY_FACTOR = 2.0
# The first steps only find the scale of the problem, and are left out of the average.
_BURN_IN = 2
# The fit has converged once its gradient is within this many times its sampling error and noise.
_TOLERANCE = 2.0


def fit_by_rule(
    loss: Loss,
    z_scores: Floats,
    prior_variances: Floats,
    gradients: int,
    max_genes: int | None = None,
    penalty_factor: float = _PENALTY_FACTOR,
) -> Rounds[Fit]:
    """Asks for exactly this many `gradients`, one a round.

    `z_scores` are the genes' associations with risk, each of variance 1 by chance alone. Only the ratios of
    the `prior_variances` matter.
    """
    scales = np.sqrt(prior_variances / prior_variances.mean())

    def scaled_gradients(_: Integers, scaled_weights: Floats) -> Rounds[Gradients]:
        answer = yield from loss.gradients(np.zeros(1, dtype=np.int64), scaled_weights * scales)
        return replace(answer, values=answer.values * scales)

    at_zero = yield from scaled_gradients(np.zeros(1, dtype=np.int64), np.zeros((1, loss.dimension)))
    if not (at_zero.values.any() and z_scores.any()):
        raise FedsurvError(f"No selected gene has any bearing on survival in {loss.name}.")
    noise = float(at_zero.noise[0])
    sampling_error = _sampling_error(at_zero.values[0], noise, z_scores * scales)
    penalty = penalty_factor * sampling_error**2

    problem = Problems.at_zero(at_zero.values, at_zero.noise, np.array([penalty]), np.zeros(1))
    iterates, norms = yield from take_steps(problem, scaled_gradients, gradients - 1)
    # An iterate is as good as the gradient that it came from was short. So without noise the last one
    # decides, and at the noise floor all count alike, which averages their noise away.
    relative_norms = norms / norms[0]
    precisions = 1 / np.maximum(relative_norms, np.finfo(float).eps) ** 2
    burn_in = min(_BURN_IN, gradients - 1)
    weights = np.average(iterates[burn_in:], axis=0, weights=precisions[burn_in:]) * scales

    convergence = Convergence(
        converged=bool(norms.min() <= _TOLERANCE * np.hypot(sampling_error, noise)),
        gradient_norms=tuple(relative_norms.tolist()),
        at_noise_floor=bool(noise and norms.min() <= NOISE_FLOOR * noise),
    )
    return Fit(largest(weights, max_genes or loss.dimension), penalty, convergence)


def _sampling_error(gradient: Floats, noise: float, z_scores: Floats) -> float:
    """The length that the gradient at zero would have by chance alone: √(the genes' total variance ÷ events).

    Each gene's entry is close to minus its z-score times its standard error. So the slope of the one on the
    other gives the typical standard error, with no further release from the sites and no bias from noise.
    """
    length = float(np.linalg.norm(z_scores))
    projection = -float(gradient @ z_scores) / length
    # Under very heavy noise, a projection that is within its own error says nothing.
    projection = max(abs(projection), noise / len(gradient) ** 0.5)
    return float(projection / length * len(gradient) ** 0.5)
