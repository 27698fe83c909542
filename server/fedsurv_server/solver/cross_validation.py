"""Chooses the penalty, with all folds and penalties advancing in the same rounds."""

from dataclasses import dataclass

import numpy as np

from fedsurv_common.arrays import Floats, Integers
from fedsurv_server.solver.diagnostics import PenaltyPoint, SizePoint
from fedsurv_server.solver.lbfgs import Problems, minimise
from fedsurv_server.solver.loss import Loss, Rounds
from fedsurv_server.solver.penalties import Penalties
from fedsurv_server.solver.stopping import Solution, StoppingRule

_MOST_EXTENSIONS = 2
_MOST_EXTENSIONS_WITH_NOISE = 1
_SIZES = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)


@dataclass(frozen=True)
class Choice:
    penalty: float
    problem: Problems  # The fit on all cohorts at that penalty, as far as it has come.
    gradient_norms: tuple[float, ...] = ()  # On its way there.
    penalty_curve: tuple[PenaltyPoint, ...] = ()
    size_curve: tuple[SizePoint, ...] = ()
    bracketed: bool = True
    unfinished_folds: int = 0


@dataclass(frozen=True)
class _Candidate:
    """One penalty, fitted on all cohorts and without each fold."""

    penalty: float
    problems: Problems
    solution: Solution
    rows: Integers  # Its own among those problems.
    losses: Floats  # Held out, with the weights cut to each size.
    c_indices: Floats


def choose_penalty(loss: Loss, penalties: Penalties, rule: StoppingRule) -> Rounds[Choice]:
    most_genes = penalties.regularisation.max_genes
    genes = loss.dimension
    sizes = sorted({min(size, genes) for size in (*_SIZES, most_genes, genes)}) if most_genes else [genes]
    planned = sizes.index(min(most_genes or genes, genes))

    values = penalties.first()
    problems = penalties.problems_at_zero(values)
    candidates: list[_Candidate] = []
    for _ in range(1 + (_MOST_EXTENSIONS_WITH_NOISE if penalties.noisy else _MOST_EXTENSIONS)):
        candidates += yield from _try(loss, problems, values, sizes, rule, with_full_data=not penalties.noisy)
        tried, losses, c_indices = np.array(
            [(each.penalty, each.losses[planned], each.c_indices[planned]) for each in candidates]
        ).T
        best = candidates[penalties.choose(tried, losses, c_indices)]
        if not len(values := penalties.beyond(tried, best.penalty)):
            break
        problems = best.problems.warm_start(
            best.rows.repeat(len(values)), *penalties.split(np.tile(values, len(best.rows)))
        )

    norms = best.solution.gradient_norms[:, best.rows[0]]
    return Choice(
        best.penalty,
        best.problems.warm_start(best.rows[:1], *penalties.split(np.array([best.penalty]))),
        gradient_norms=tuple(norms[np.isfinite(norms)][:-1].tolist()),
        penalty_curve=tuple(PenaltyPoint(*point) for point in sorted(np.c_[tried, losses].tolist())),
        size_curve=_size_curve(candidates, sizes) if most_genes else (),
        bracketed=not len(values),
        unfinished_folds=int(np.sum(~best.solution.converged[best.rows[1:]])),
    )


def largest(weights: Floats, size: int) -> Floats:
    """Each vector with all but its `size` largest weights set to zero."""
    if size >= weights.shape[-1]:
        return weights
    cut = weights.copy()
    np.put_along_axis(cut, np.argsort(-np.abs(weights), kind="stable")[..., size:], 0, axis=-1)
    return cut


def _try(
    loss: Loss,
    problems: Problems,
    values: Floats,
    sizes: list[int],
    rule: StoppingRule,
    *,
    with_full_data: bool,
) -> Rounds[list[_Candidate]]:
    """`problems` are folds × penalties. Solving those on the full data too saves rounds later."""
    folds = np.arange(loss.folds + 1).repeat(len(values))
    first = 0 if with_full_data else len(values)
    solution = yield from minimise(
        problems, lambda rows, weights: loss.gradients(folds[rows], weights), rule, first
    )
    by_fold = solution.weights[len(values) :].reshape(loss.folds, len(values), -1)
    held_out = yield from loss.held_out(np.hstack([largest(by_fold, size) for size in sizes]))
    places = [slice(column, None, len(values)) for column in range(len(values))]
    return [
        _Candidate(
            value,
            problems,
            solution,
            np.arange(len(folds))[own],
            held_out.losses[own],
            held_out.c_indices[own],
        )
        for value, own in zip(values.tolist(), places, strict=True)
    ]


def _size_curve(candidates: list[_Candidate], sizes: list[int]) -> tuple[SizePoint, ...]:
    """The best that each size gives, as far as a larger one still adds genes."""
    most = max(int(np.count_nonzero(each.solution.weights[each.rows], axis=1).max()) for each in candidates)
    best = np.max([each.c_indices for each in candidates], axis=0).tolist()
    points = {min(size, most): c_index for size, c_index in zip(sizes, best, strict=True)}
    return tuple(SizePoint(*point) for point in points.items())
