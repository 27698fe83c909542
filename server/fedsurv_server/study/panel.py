"""Chooses a panel: a few genes that are ranked only among themselves, as a laboratory would measure them."""

from dataclasses import replace

import numpy as np

from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.plan import GRADIENTS_PER_PANEL_FIT, panel_candidates
from fedsurv_server.exchange.rounds import Step
from fedsurv_server.solver.diagnostics import Fit
from fedsurv_server.solver.rule import fit_by_rule
from fedsurv_server.study.objective import Objective


def choose_panel(objective: Objective, meta_z: Floats, size: int) -> Step[Integers]:
    """From the objective's genes, as ascending positions in the universe.

    The strongest candidates are fitted together, ranked among themselves. A gene then keeps its place by
    weight × meta-z. That is small for one which repeats the others, and for one whose order among them does
    not carry its signal on the cohorts' platforms, as when it is always the highest.
    """
    genes = objective.genes
    candidates = genes[balanced_best(np.abs(meta_z[genes]), meta_z[genes], panel_candidates(size))]
    trial = yield from fit_panel(replace(objective, genes=candidates), meta_z)
    return np.asarray(candidates[balanced_best(trial.weights * meta_z[candidates], meta_z[candidates], size)])


def fit_panel(objective: Objective, meta_z: Floats) -> Step[Fit]:
    """All of its genes were picked as strong, so all get the same prior."""
    among_themselves = replace(objective, among_themselves=True)
    prior = np.ones(objective.dimension)
    return (yield from fit_by_rule(among_themselves, meta_z[objective.genes], prior, GRADIENTS_PER_PANEL_FIT))


def balanced_best(merits: Floats, z: Floats, count: int) -> Integers:
    """The best harmful and the best protective genes in turn, as ascending indices.

    Ranks within a panel have a fixed sum, so genes that all rise together would show no change.
    """
    best_first = np.argsort(-merits, kind="stable")
    is_harmful = z[best_first] > 0
    turns = np.where(is_harmful, np.cumsum(is_harmful), np.cumsum(~is_harmful))
    return np.sort(best_first[np.argsort(turns, kind="stable")[:count]])
