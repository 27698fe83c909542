"""The default against a full search for λ and the number of genes, on simulated signals.

python -m benchmarks.accuracy_simulated [small|large|levels]...

The search is written apart from the product's solver, on pooled ranks, with SciPy's L-BFGS.
"""

import sys
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

import fedsurv
from benchmarks.sites import across_sites
from benchmarks.timing import print_table
from fedsurv_common.statistics.concordance import c_index, dense_ranks, permutation_z
from fedsurv_common.statistics.hinge import ROUNDING, hinge_loss
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.statistics.ranks import doubled_ranks

STUDIES = 30
_SIGNALS = {
    "10 scattered genes": {"causal_modules": 0, "causal_genes": 10},
    "40 genes in 4 modules": {},
    "300 genes in 30 modules": {"causal_modules": 30, "causal_genes": 300, "effect": 0.7},
    "500 scattered genes": {"causal_modules": 0, "causal_genes": 500},
}
_TRAINING_HOSPITALS = 4
_PENALTIES = (10, 3, 1, 0.3)  # Times the genes' total variance ÷ events. The default's is 2.
_HEADER = (
    *("True signature", "Patients", "Protected", "Local", "Cross-validated search"),
    *("Protected − that (SE)", "Best in hindsight", "Protected − that (SE)", "Its genes"),
)
_LEVELS_HEADER = "Level of the causal genes", "Default, local", "`level_weights = false`"


@dataclass(frozen=True)
class Hospital:
    genes: list[str]
    percentiles: np.ndarray  # Genes × patients.
    outcomes: Outcomes
    z: np.ndarray

    @classmethod
    def of(cls, expression, clinical):
        ranks = doubled_ranks(np.ascontiguousarray(expression.to_numpy(np.float32).T))
        outcomes = Outcomes(clinical["os_months"].to_numpy(), clinical["os_event"].to_numpy() == 1)
        percentiles = ranks / np.float32(2 * len(ranks))
        z = np.nan_to_num(permutation_z(ranks, outcomes))
        return cls(expression.index.tolist(), percentiles, outcomes, z)

    @property
    def events(self):
        return int(self.outcomes.event.sum())


def small():
    gene_counts = (10, 20, 50, 100, 300, 1000, 3000, 6000)
    for name, signal in _SIGNALS.items():
        studies = (
            fedsurv.simulate(14, 130, 6000, seed=10 + seed, missing_genes=0, **signal)
            for seed in range(STUDIES)
        )
        yield [name, "520", *_compare(studies, gene_counts)]


def large():
    for name, signal in _SIGNALS.items():
        study = fedsurv.simulate(5, 5000, 2000, seed=10, missing_genes=0, **signal | {"effect": 1.5})
        yield [name, "20,000", *_compare([study], (20, 100, 500, 2000))]


def levels():
    """What `level_weights` does if all causal genes are moved to one level, and no gene is measured worse."""
    for name, level in (("Low", 5.0), ("Middle", 8.0), ("High", 11.0)):
        c_indices = []
        for seed in range(STUDIES):
            study = fedsurv.simulate(8, 130, 2000, causal_modules=0, seed=10 + seed, missing_genes=0)
            causal = study.effects.index
            for expression, _ in study.cohorts.values():
                usual = expression.to_numpy().mean() / 8  # The platform's gain. Levels are drawn around 8.
                values = expression.loc[causal]
                expression.loc[causal] = values.sub(values.mean(axis=1), axis=0) + level * usual
            training = dict(list(study.cohorts.items())[:_TRAINING_HOSPITALS])
            tests = [Hospital.of(*frames) for name, frames in study.cohorts.items() if name not in training]
            results = [fedsurv.train(training, plan={"level_weights": each}) for each in (True, False)]
            c_indices.append(_test(np.array([_weights(each, tests[0].genes) for each in results]), tests))
        yield [name, *(f"{each:.3f}" for each in np.mean(c_indices, axis=0))]


def _weights(result, genes):
    by_gene = dict(zip(result.signature.genes, result.signature.weights, strict=True))
    return [by_gene.get(gene, 0) for gene in genes]


def _compare(simulations, gene_counts):
    results = np.array([_c_indices(each.cohorts, gene_counts) for each in simulations])
    protected, local, searched = results[:, :3].T
    grid = results[:, 3:]
    best = int(grid.mean(axis=0).argmax())
    return [
        *(f"{each.mean():.3f}" for each in (protected, local, searched)),
        _mean_and_error(protected - searched),
        f"{grid[:, best].mean():.3f}",
        _mean_and_error(protected - grid[:, best]),
        f"{gene_counts[best // len(_PENALTIES)]:,}",
    ]


def _mean_and_error(differences):
    mean = f"{differences.mean():+.4f}"
    if len(differences) == 1:
        return mean
    return f"{mean} ({differences.std(ddof=1) / np.sqrt(len(differences)):.4f})"


def _c_indices(cohorts, gene_counts):
    """On the hospitals that did not train: protected, local, the search's choice, and then its whole grid."""
    hospitals = [Hospital.of(*frames) for frames in cohorts.values()]
    training = hospitals[:_TRAINING_HOSPITALS]
    tests = hospitals[_TRAINING_HOSPITALS:]

    training_frames = dict(list(cohorts.items())[:_TRAINING_HOSPITALS])
    results = across_sites("train", training_frames), fedsurv.train(training_frames)
    defaults = [_weights(result, hospitals[0].genes) for result in results]

    by_fold = []
    for held_out in training:
        others = [each for each in training if each is not held_out]
        by_fold.append(_test(_fit_grid(others, gene_counts), [held_out]))
    chosen = np.mean(by_fold, axis=0).argmax()
    grid = _test(_fit_grid(training, gene_counts), tests)
    return [*_test(np.array(defaults), tests), grid[chosen], *grid]


def _fit_grid(hospitals, gene_counts):
    """Weights for each pair of a gene count and a penalty. These hospitals alone screen the genes."""
    meta_z = sum(np.sqrt(each.events) * each.z for each in hospitals)
    best_first = np.argsort(-np.abs(meta_z))
    weights = np.zeros((len(gene_counts), len(_PENALTIES), len(meta_z)))
    for row, count in enumerate(gene_counts):
        genes = best_first[:count]
        weights[row][:, genes] = list(_ridge_path(hospitals, genes))
    return weights.reshape(-1, len(meta_z))


def _ridge_path(hospitals, genes):
    """The minimum of the joint hinge loss for each penalty, starting from that of the one before."""
    events = sum(each.events for each in hospitals)
    profiles = [each.percentiles[genes] for each in hospitals]
    profiles = [each - each.mean(axis=1, keepdims=True) for each in profiles]
    total_variance = np.mean([each.var(axis=1).sum() for each in profiles])

    def objective(scaled_weights, scale):
        """In terms of w × √λ, whose penalty is half its squared length."""
        value = scaled_weights @ scaled_weights / 2
        gradient = scaled_weights.copy()
        for hospital, matrix in zip(hospitals, profiles, strict=True):
            scores = (scaled_weights * scale).astype(np.float32) @ matrix
            losses, slopes = hinge_loss(scores[None].astype(float), hospital.outcomes, ROUNDING)
            share = hospital.events / events / hospital.outcomes.pairs
            value += share * losses[0]
            gradient += share * scale * (matrix @ slopes[0].astype(np.float32))
        return value, gradient

    weights = np.zeros(len(genes))
    for factor in _PENALTIES:
        scale = float(np.sqrt(events / (factor * total_variance)))
        solved = minimize(objective, weights / scale, (scale,), "L-BFGS-B", jac=True, options={"ftol": 1e-5})
        weights = solved.x * scale
        yield weights


def _test(weights, hospitals):
    """Each row's mean c-index."""
    weights = weights.astype(np.float32)
    return np.mean([c_index(dense_ranks(weights @ each.percentiles), each.outcomes) for each in hospitals], 0)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (small, large, levels)}
    for name in sys.argv[1:] or parts:
        print_table(_LEVELS_HEADER if name == "levels" else _HEADER, parts[name]())
