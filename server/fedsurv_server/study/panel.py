"""Chooses a panel: a few genes that are ranked only among themselves, as a laboratory would measure them."""

from dataclasses import replace

import numpy as np

from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.plan import GRADIENTS_PER_PANEL_FIT, panel_candidates
from fedsurv_server.exchange.rounds import Step
from fedsurv_server.solver.diagnostics import Fit
from fedsurv_server.solver.rule import fit_by_rule
from fedsurv_server.study.objective import Objective

_SMALLEST_WITH_ANCHORS = 20
_GENES_PER_PAIR_OF_ANCHORS = 10
_MOST_PAIRS_OF_ANCHORS = 5
# Four times the default's. These genes were picked for their z-scores, so their gradients overstate them.
_PENALTY_FACTOR = 8.0


def choose_panel(objective: Objective, meta_z: Floats, anchors: Integers, size: int) -> Step[Integers]:
    """From the objective's genes, as ascending positions in the universe.

    For the places that the anchors leave, the strongest candidates are fitted together, ranked among
    themselves. A gene then keeps its place by weight × meta-z. That is small for one which repeats the
    others, and for one whose order among them does not carry its signal on the cohorts' platforms, as when
    it is always the highest.
    """
    genes = np.setdiff1d(objective.genes, anchors)
    candidates = genes[balanced_best(np.abs(meta_z[genes]), meta_z[genes], panel_candidates(size))]
    trial = yield from fit_panel(replace(objective, genes=candidates), meta_z)
    kept = balanced_best(trial.weights * meta_z[candidates], meta_z[candidates], size - len(anchors))
    return np.union1d(anchors, candidates[kept])


def anchors_of(low_to_high: Integers, size: int) -> Integers:
    """Genes that are nearly always the lowest or the highest, by which `score` knows a shuffled sample.

    Prognostic genes vary so much that their own order often cannot tell it from a good one.
    """
    if size < _SMALLEST_WITH_ANCHORS:
        return low_to_high[:0]
    pairs = min(size // _GENES_PER_PAIR_OF_ANCHORS, _MOST_PAIRS_OF_ANCHORS)
    return np.union1d(low_to_high[:pairs], low_to_high[::-1][:pairs])


def fit_panel(objective: Objective, meta_z: Floats) -> Step[Fit]:
    """The genes are ranked among themselves, and all get the same prior."""
    among_themselves = replace(objective, among_themselves=True)
    prior = np.ones(objective.dimension)
    z_scores = meta_z[objective.genes]
    return (
        yield from fit_by_rule(
            among_themselves, z_scores, prior, GRADIENTS_PER_PANEL_FIT, penalty_factor=_PENALTY_FACTOR
        )
    )


def balanced_best(merits: Floats, z: Floats, count: int) -> Integers:
    """The best harmful and the best protective genes in turn, as ascending indices.

    Ranks within a panel have a fixed sum, so genes that all rise together would show no change.
    """
    best_first = np.argsort(-merits, kind="stable")
    is_harmful = z[best_first] > 0
    turns = np.where(is_harmful, np.cumsum(is_harmful), np.cumsum(~is_harmful))
    return np.sort(best_first[np.argsort(turns, kind="stable")[:count]])
