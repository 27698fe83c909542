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
    weights = np.array(scorer.weights)
    positions = np.array(scorer.positions, dtype=np.intp)
    columns = _columns_named(ranked.cohort, list(scorer.names)) if scorer.names else ranked.columns[positions]
    found = columns >= 0
    if scorer.form == pb.Scorer.RANKS:
        return _tied_scores(ranked, positions, weights[None])[0], int(found.sum())
    if scorer.form == pb.Scorer.PANEL:
        panel = ranked.among(positions)
        return _tied_scores(panel, np.arange(len(positions)), weights[None])[0], int(found.sum())
    if scorer.form == pb.Scorer.CENTROID and found.sum() < _LEAST_CENTROID_GENES:
        found[:] = False
    if not found.any():
        return np.zeros(len(ranked.cohort.time)), 0

    values = log_values(ranked.cohort, columns[found])
    weights = weights[found]
    if scorer.form == pb.Scorer.STANDARDISED:
        values = standardised(values)
    if scorer.form == pb.Scorer.CENTROID:
        profiles = standardised((values - values.mean(axis=1, keepdims=True)).T)
        return -profiles @ standardised(weights[None])[0] / (len(weights) - 1), len(weights)
    return weights @ values, len(weights)


def random_scores(ranked: RankedCohort, request: pb.Evaluate, our_score: Floats, secret_seed: int) -> Floats:
    """Signatures × patients, each of as many genes as the first scorer uses, with weights of +1 or −1.

    With arbitrary signs they would be no better than chance, and no rival. So a gene takes its direction from
    the training cohorts, or if there were none, from how it goes with our score. That uses no outcome.
    """
    generator = np.random.default_rng(secret_seed)
    genes = np.arange(len(ranked.universe))
    size = np.count_nonzero(request.scorers[0].weights)
    drawn = np.zeros((_RANDOM_SIGNATURES, len(genes)))
    for row in drawn:
        row[generator.choice(len(genes), size, replace=False)] = 1
    if request.random_weights:
        return _tied_scores(ranked, genes, drawn * np.array(request.random_weights))
    scores = np.zeros((len(drawn), len(our_score)))
    for part in ranked.blocks(len(genes)):
        scores += drawn[:, part] @ _turned_towards(our_score, ranked.percentiles(genes[part]))
    return scores


def _turned_towards(score: Floats, values: Floats) -> Floats:
    """Genes × patients, centred, each value with the sign of its gene's covariance with the score.

    That covariance leaves the patient herself out. With her in it, many genes of pure noise would together
    reproduce any score.
    """
    centred = values - values.mean(axis=1, keepdims=True)
    products = centred * (score - score.mean())
    others = products.sum(axis=1, keepdims=True) - products * len(score) / (len(score) - 1)
    return np.asarray(np.sign(others) * centred)


def log_values(cohort: Cohort, columns: Integers) -> Floats:
    """Genes × patients on a log scale, which the models of other authors take for granted."""
    values = cohort.expression.measurements(columns).T
    if cohort.value_kind == "counts":
        values *= 1e6 / np.maximum(cohort.expression.totals(), 1)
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
