"""The joint loss of some cohorts on some genes, as questions to their sites."""

from dataclasses import dataclass

import numpy as np

from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.errors import FedsurvError
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import GRADIENT_EXTRAS, Models
from fedsurv_server.exchange.rounds import Step
from fedsurv_server.solver.loss import Gradients, HeldOut


@dataclass(frozen=True)
class Objective:
    """The solver's `Loss`."""

    cohorts: tuple[str, ...]
    genes: Integers
    loss: pb.Loss
    folds: int
    has_corners: bool
    has_selection_bias: bool
    among_themselves: bool = False  # The genes are ranked only among themselves, as in a panel.
    weighted_by_level: bool = False  # A cohort's gradient counts for more in the genes that are high in it.

    @property
    def name(self) -> str:
        return ", ".join(self.cohorts)

    @property
    def dimension(self) -> int:
        return len(self.genes)

    def gradients(self, folds: Integers, weights: Floats) -> Step[Gradients]:
        """Of the joint mean loss without each model's fold."""
        models = Models(self.loss, self.genes, folds, weights, self.among_themselves, self.weighted_by_level)
        (answer,) = yield [pb.Question(cohorts=self.cohorts, gradients=pb.Gradients(models=models.encode()))]
        rows = answer.sum.reshape(len(folds), -1)
        totals, fresh, lasting = np.abs(rows[:, -GRADIENT_EXTRAS:].T)
        values = rows[:, :-GRADIENT_EXTRAS] / self._checked(totals)[:, None]
        return Gradients(values, np.sqrt(fresh) / totals, np.sqrt(fresh + lasting) / totals)

    def held_out(self, weights: Floats) -> Step[HeldOut]:
        """For weights of folds × candidates × genes."""
        folds = np.repeat(np.arange(1, self.folds + 1), weights.shape[1])
        models = Models(self.loss, self.genes, folds, weights.reshape(len(folds), -1)).encode()
        (answer,) = yield [pb.Question(cohorts=self.cohorts, held_out=pb.HeldOut(models=models))]
        losses, c_indices, totals = answer.sum.reshape(-1, 3).T
        return HeldOut(losses / self._checked(totals), c_indices / totals)

    def _checked(self, totals: Floats) -> Floats:
        if totals.min() <= 0:
            raise FedsurvError(f"A fold of {self.name} has no comparable pair. Set a fixed `penalty`.")
        return totals
