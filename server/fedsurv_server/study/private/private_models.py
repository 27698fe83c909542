"""Trains a private study's models: one for each fold, and the signature."""

from dataclasses import dataclass, replace

import numpy as np

from fedsurv_common.arrays import Floats
from fedsurv_common.differential.schedule import Group, models_of
from fedsurv_server.exchange.rounds import Step, together
from fedsurv_server.study.panel import anchors_of, balanced_best
from fedsurv_server.study.private.ascent import ascend
from fedsurv_server.study.private.asking import Asker
from fedsurv_server.study.private.centring import CentredGroup, Centring, centre_cohorts, common_centre
from fedsurv_server.study.private.description import Description
from fedsurv_server.study.private.smoothing import smooth


@dataclass(frozen=True)
class Model:
    weights: Floats  # Of length 1, on percentile ranks.
    panel: tuple[int, ...] = ()  # Positions in the universe, if it ranks only these among themselves.
    centring: Centring | None = None  # Of the genes that it ranks, if this study trained it.


def train_models(asker: Asker, described: Description) -> Step[dict[Group, Model]]:
    """A model for each fold, and the signature under the name of all training cohorts."""
    training = asker.study.training
    groups = models_of(asker.study)
    centring = yield from centre_cohorts(asker, described)
    trained = yield from together(_train(CentredGroup(asker, described, group, centring)) for group in groups)
    models = dict(zip(groups, trained, strict=True))
    if training not in models:
        total = np.sum([described.size(group) * models[group].weights for group in groups], axis=0)
        models[training] = Model(_of_length_one(total), centring=centring)
    return models


def _train(cohorts: CentredGroup) -> Step[Model]:
    weights = _of_length_one((yield from ascend(cohorts)))
    size = cohorts.asker.study.plan.panel
    if size is None:
        smoothed = yield from smooth(cohorts, weights)
        return Model(_of_length_one(smoothed), centring=cohorts.centring)
    panel = _choose_panel(weights, cohorts.centring, min(size, len(weights)))
    centring = yield from common_centre(cohorts.asker, cohorts.described, cohorts.group, panel)
    panel_weights = yield from ascend(replace(cohorts, centring=centring))
    return Model(_of_length_one(panel_weights), panel, centring)


def _choose_panel(weights: Floats, centring: Centring, size: int) -> tuple[int, ...]:
    """A few anchors, and the genes of each sign that move the score most."""
    anchors = anchors_of(centring.low_to_high, size)
    others = np.setdiff1d(np.arange(len(weights)), anchors)
    merits = np.abs(weights) * centring.spreads
    best = others[balanced_best(merits[others], weights[others], size - len(anchors))]
    return tuple(np.union1d(anchors, best).tolist())


def _of_length_one(weights: Floats) -> Floats:
    return np.asarray(weights / np.linalg.norm(weights))
