"""From a scorer's recipe to each patient's score."""

import numpy as np

from fedsurv_client.compute.ranked import RankedCohort
from fedsurv_client.data.cohort import Cohort
from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.wire import fedsurv_pb2 as pb

_RANDOM_SIGNATURES = 200
_LEAST_CENTROID_GENES = 3


def score(ranked: RankedCohort, scorer: pb.Scorer) -> tuple[Floats, int]:
    """Each patient's score, and how many genes it rests on. With none, all scores are 0."""
    weights, positions = np.array(scorer.weights), np.array(scorer.positions, dtype=np.intp)
    columns = _columns_named(ranked.cohort, list(scorer.names)) if scorer.names else ranked.columns[positions]
    found = columns >= 0
    if scorer.form == pb.Scorer.RANKS:
        return _tied_scores(ranked, positions, weights[None])[0], int(found.sum())
    if scorer.form == pb.Scorer.CENTROID and found.sum() < _LEAST_CENTROID_GENES:
        found[:] = False
    if not found.any():
        return np.zeros(len(ranked.cohort.time)), 0

    values, weights = log_values(ranked.cohort, columns[found]), weights[found]
    if scorer.form == pb.Scorer.STANDARDISED:
        values = standardised(values)
    if scorer.form == pb.Scorer.CENTROID:
        profiles = standardised((values - values.mean(axis=1, keepdims=True)).T)
        return -profiles @ standardised(weights[None])[0] / (len(weights) - 1), len(weights)
    return weights @ values, len(weights)


def random_scores(ranked: RankedCohort, request: pb.Evaluate, secret_seed: int) -> Floats:
    """Signatures × patients, each of as many genes as the first scorer uses."""
    generator = np.random.default_rng(secret_seed)
    ours, directions = np.array(request.scorers[0].weights), np.array(request.random_weights)
    ours = ours[ours != 0]
    weights = np.zeros((_RANDOM_SIGNATURES, len(ranked.universe)))
    for row in weights:
        genes = generator.choice(len(row), len(ours), replace=False)
        row[genes] = directions[genes] if len(directions) else ours
    return _tied_scores(ranked, np.arange(len(ranked.universe)), weights)


def log_values(cohort: Cohort, columns: Integers) -> Floats:
    """Genes × patients on a log scale, which the models of other authors take for granted."""
    values = cohort.expression.values[:, columns].T.astype(np.float64)
    if cohort.value_kind == "counts":
        values *= 1e6 / np.maximum(cohort.expression.values.sum(axis=1, dtype=np.float64), 1)
    if cohort.value_kind in ("counts", "intensities"):
        values = np.log2(np.maximum(values, 0) + 1)
    return np.asarray(values)


def standardised(rows: Floats) -> Floats:
    """Each row with mean 0 and standard deviation 1. A constant row becomes 0."""
    deviations = np.where(np.ptp(rows, axis=1) > 0, rows.std(axis=1, ddof=1), np.inf)
    return np.asarray((rows - rows.mean(axis=1, keepdims=True)) / deviations[:, None])


def _columns_named(cohort: Cohort, names: list[str]) -> Integers:
    columns = {gene: column for column, gene in enumerate(cohort.expression.genes)}
    return np.array([columns.get(name, -1) for name in names])


def _tied_scores(ranked: RankedCohort, positions: Integers, weights: Floats) -> Floats:
    """Equal sums of different ranks can differ in their last bits, and must still count as tied."""
    scale = np.abs(weights).sum(axis=1, keepdims=True) + np.finfo(float).tiny
    return np.asarray(np.round(ranked.scores(positions, weights) / scale, 12) * scale)
