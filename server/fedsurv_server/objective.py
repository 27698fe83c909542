"""The joint loss of some cohorts on some genes, as questions to their sites."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.errors import FedsurvError
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import GRADIENT_EXTRAS, Models
from fedsurv_server.rounds import Step

_LEAST_GENES_PER_ROW = 10
_ON = 1


@dataclass(frozen=True)
class HeldOut:
    """For each candidate, over all folds."""

    losses: Floats
    c_indices: Floats


@dataclass(frozen=True)
class Objective:
    cohorts: tuple[str, ...]
    genes: Integers
    loss: pb.Loss
    folds: int  # For cross-validation. 0 if the cohorts are too few and too small to split.
    z_scores: Floats  # Rows × genes: the exact ones known of these cohorts, each one's own or their sum.
    lasting_noise: Floats | float = 0.0  # As far as it is known.

    def start(self, folds: Integers) -> Step[tuple[Self, Floats, bool]]:
        """The objective to minimise, its gradients at zero, and whether the sites add noise.

        The gradient at zero is close to a multiple of the z-scores, which have no noise. Part of what it has
        beyond that is therefore noise that will last, and is taken out of every gradient. This uses only
        what the sites released, so it costs no privacy.
        """
        gradients, fresh, lasting = yield from self._ask(folds, np.zeros((len(folds), len(self.genes))))
        if not fresh.any() or len(self.genes) < _LEAST_GENES_PER_ROW * len(self.z_scores):
            return self, gradients, bool(fresh.any())
        rest = gradients[0] - np.linalg.lstsq(self.z_scores.T, gradients[0])[0] @ self.z_scores
        known = rest * lasting[0] / max(rest @ rest, fresh[0] + lasting[0]) * _ON
        return replace(self, lasting_noise=known), gradients - known, True

    def gradients(self, folds: Integers, weights: Floats) -> Step[tuple[Floats, Floats]]:
        """Of the joint mean loss without each model's fold; and the expected length of each one's noise."""
        gradients, fresh, _ = yield from self._ask(folds, weights)
        return gradients - self.lasting_noise, np.sqrt(fresh)

    def held_out(self, weights: Floats) -> Step[HeldOut]:
        """For weights of folds × candidates × genes."""
        folds = np.repeat(np.arange(1, self.folds + 1), weights.shape[1])
        models = Models(self.loss, self.genes, folds, weights.reshape(len(folds), -1)).encode()
        (answer,) = yield [pb.Question(cohorts=self.cohorts, held_out=pb.HeldOut(models=models))]
        losses, c_indices, totals = answer.sum.reshape(-1, 3).T
        return HeldOut(losses / self._checked(totals), c_indices / totals)

    def _ask(self, folds: Integers, weights: Floats) -> Step[tuple[Floats, Floats, Floats]]:
        models = Models(self.loss, self.genes, folds, weights).encode()
        (answer,) = yield [pb.Question(cohorts=self.cohorts, gradients=pb.Gradients(models=models))]
        rows = answer.sum.reshape(len(folds), -1)
        totals, fresh, lasting = np.abs(rows[:, -GRADIENT_EXTRAS:].T)
        return (
            rows[:, :-GRADIENT_EXTRAS] / self._checked(totals)[:, None],
            fresh / totals**2,
            lasting / totals**2,
        )

    def _checked(self, totals: Floats) -> Floats:
        if totals.min() <= 0:
            raise FedsurvError(
                f"A fold of {', '.join(self.cohorts)} has no comparable pair. Set a fixed `penalty` in the plan."
            )
        return totals
