"""Trains signatures by a few steps of noisy gradient ascent on a proportional-hazards likelihood."""

from dataclasses import dataclass

import numpy as np

from fedsurv_common.arrays import Floats
from fedsurv_common.differential.scales import longest_profile
from fedsurv_common.differential.schedule import GRADIENT_STEPS, Group, Statistic, models_of
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.rounds import Step, together
from fedsurv_server.study.panel import balanced_best
from fedsurv_server.study.prior import prior_variances
from fedsurv_server.study.private.asking import Asker
from fedsurv_server.study.private.description import Description

# Profiles enter as directions of length 1, so these hold for any number of genes.
_FIRST_RATE = 8.0
_RATES = (2.0, 20.0)
_AVERAGED_STEPS = 2
_MEDIAN_SIZE_OF_Z = 0.6745
# Times the mean. A gene that merely varies much stands out too, and could make the steps overshoot.
_LARGEST_PRIOR = 2.0
# Noise alone may move a patient's log hazard by this much in all, so a small study takes short steps.
_MOST_SCORE_NOISE = 0.25


@dataclass(frozen=True)
class Model:
    weights: Floats  # Of length 1, on percentile ranks.
    panel: tuple[int, ...] = ()  # Positions in the universe, if it ranks only these among themselves.


def train_models(asker: Asker, described: Description) -> Step[dict[Group, Model]]:
    """A model for each fold, and the signature under the name of all training cohorts."""
    training = asker.study.training
    groups = models_of(asker.study)
    centre = yield from _centre(asker, described, training, ())
    trained = yield from together(_train(asker, described, group, centre) for group in groups)
    models = dict(zip(groups, trained, strict=True))
    if training not in models:
        models[training] = Model(_of_length_one(sum(described.size(g) * models[g].weights for g in groups)))
    return models


def _train(asker: Asker, described: Description, group: Group, centre: Floats) -> Step[Model]:
    weights = yield from _ascend(asker, described, group, centre, ())
    if (size := asker.study.plan.panel) is None:
        return Model(weights)
    panel = tuple(balanced_best(np.abs(weights), weights, size).tolist())
    panel_centre = yield from _centre(asker, described, group, panel)
    return Model((yield from _ascend(asker, described, group, panel_centre, panel)), panel)


def _centre(asker: Asker, described: Description, group: Group, panel: tuple[int, ...]) -> Step[Floats]:
    """The mean profile, shrunk towards the middle rank by the share of it that is noise."""
    total = yield from asker.ask(Statistic.CENTRE, group, "panel" if panel else "", panel=panel)
    genes = len(total.values)
    signal = max(1 - genes * total.deviation**2 / np.square(total.values).sum(), 0)
    return np.asarray(
        np.clip(signal * total.values * longest_profile(genes) / described.size(group), -0.5, 0.5)
    )


def _ascend(
    asker: Asker, described: Description, group: Group, centre: Floats, panel: tuple[int, ...]
) -> Step[Floats]:
    """Stopping early is the only penalty. Each step's length is Barzilai and Borwein's, within bounds."""
    members = [pb.PrivateMember(hazard_scale=described.hazard_scales[cohort]) for cohort in group]
    patients = described.size(group)
    iterates = [np.zeros(len(centre))]
    prior: Floats = np.ones(len(centre))
    previous = None
    rate = _FIRST_RATE
    for number in range(GRADIENT_STEPS):
        total = yield from asker.ask(
            Statistic.GRADIENT,
            group,
            f"panel {number}" if panel else f"{number}",
            members,
            panel=panel,
            centre=centre,
            weights=iterates[-1],
            baseline=described.baseline,
        )
        gradient = total.values / patients
        noise = total.deviation / patients
        if previous is None:
            prior = prior if panel else _prior(gradient)
        else:
            # The last step holds the last gradient's noise, which would pass for curvature.
            fall = (prior * ((previous - gradient) * previous - noise**2)).sum()
            curvature = fall / (rate * (prior * previous**2).sum())
            rate = 1 / float(np.clip(curvature, 1 / _RATES[1], 1 / _RATES[0]))
        rate = min(rate, _MOST_SCORE_NOISE / (noise * np.sqrt(GRADIENT_STEPS * np.mean(prior**2))))
        iterates.append(iterates[-1] + rate * prior * gradient)
        previous = gradient
    return _of_length_one(np.sum(iterates[-_AVERAGED_STEPS:], axis=0))


def _prior(gradient: Floats) -> Floats:
    """Each gene's multiple of a step, with a mean of 1. It is flat unless a few genes stand out.

    Most genes' first gradients are chance and noise, so their median size gives the scale of a z-score.
    """
    variances = prior_variances(gradient * _MEDIAN_SIZE_OF_Z / np.median(np.abs(gradient)))
    variances = np.minimum(variances, _LARGEST_PRIOR * variances.mean())
    return np.asarray(variances / variances.mean())


def _of_length_one(weights: Floats | int) -> Floats:
    return np.asarray(weights / np.sqrt(np.square(weights).sum()))
