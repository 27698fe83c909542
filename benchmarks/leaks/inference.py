"""What a curious coordinator can work out from all that it received."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata, spearmanr

from fedsurv_common.study import Folds
from fedsurv_common.wire.codec import GRADIENT_EXTRAS, Models

_REFERENCE_PARTS = 4


@dataclass(frozen=True)
class Patients:
    """Members and non-members alike, as someone who holds their profiles knows them."""

    profiles: np.ndarray  # Patients × universe: percentile ranks, centred within each cohort.
    cohort: np.ndarray
    member: np.ndarray
    risk: np.ndarray  # From the outcome alone: whom she failed before, less whom she outlived.


@dataclass(frozen=True)
class Gradients:
    """All that came for one group of cohorts and one loss."""

    cohorts: tuple[str, ...]
    genes: np.ndarray
    folds: np.ndarray
    weights: np.ndarray
    sums: np.ndarray

    def centred(self) -> np.ndarray:
        """Less each fold's mean, which takes out all the noise that does not change."""
        centred = self.sums.copy()
        for fold in np.unique(self.folds):
            centred[self.folds == fold] -= centred[self.folds == fold].mean(axis=0)
        return centred

    def differences(self) -> np.ndarray:
        """Of each gradient from that of the nearest other weights in its fold."""
        squares = (self.weights**2).sum(axis=1)
        distances = squares[:, None] + squares - 2 * self.weights @ self.weights.T
        distances[(self.folds[:, None] != self.folds) | np.eye(len(squares), dtype=bool)] = np.inf
        return self.sums - self.sums[distances.argmin(axis=1)]


def collect_gradients(transcript) -> list[Gradients]:
    groups = defaultdict(list)
    for question, answer in transcript:
        if question.HasField("gradients"):
            models = Models.decode(question.gradients.models)
            groups[tuple(question.cohorts), models.loss].append(
                (models, answer.sum.reshape(len(models.folds), -1))
            )
    return [
        Gradients(
            cohorts,
            rounds[0][0].genes,
            np.concatenate([models.folds for models, _ in rounds]),
            np.vstack([models.weights for models, _ in rounds]),
            np.vstack([sums[:, :-GRADIENT_EXTRAS] for _, sums in rounds]),
        )
        for (cohorts, _), rounds in groups.items()
    ]


def auc(statistic: np.ndarray, member: np.ndarray) -> float:
    return float((rankdata(statistic)[member].mean() - (member.sum() + 1) / 2) / (~member).sum())


def whitened(patients: Patients, genes: np.ndarray) -> np.ndarray:
    """What is each patient's own, once what she shares with a reference of non-members is taken out.

    No patient is ever in her own reference, so members and non-members are treated alike.
    """
    profiles, part = patients.profiles[:, genes], np.arange(len(patients.member)) % _REFERENCE_PARTS
    own = np.empty(profiles.shape)
    for each in range(_REFERENCE_PARTS):
        reference, targets = profiles[~patients.member & (part != each)], profiles[part == each]
        gram = reference @ reference.T
        gram += 0.3 * np.trace(gram) / len(gram) * np.eye(len(gram))
        own[part == each] = targets - targets @ reference.T @ np.linalg.solve(gram, reference)
    return own


def alignment_tests(patients: Patients, vectors: dict[str, np.ndarray]) -> dict[str, float]:
    """Does the vector for her cohort lean towards her profile? NaN marks a gene that it does not cover."""
    rows = np.array([vectors[name] for name in patients.cohort])
    genes = np.flatnonzero(np.isfinite(rows).any(axis=0))
    rows, profiles = _unit(np.nan_to_num(rows[:, genes])), patients.profiles[:, genes]
    spread = np.sqrt(np.mean(profiles**2, axis=0))
    scaled = Patients(
        patients.profiles / np.maximum(patients.profiles.std(axis=0), 1e-3),
        *list(vars(patients).values())[1:],
    )
    results = {}
    for form, own, against in (
        ("plain", profiles, rows),
        ("whitened", whitened(patients, genes), rows),
        ("standardised and whitened", whitened(scaled, genes), _unit(rows / np.maximum(spread, 1e-3))),
    ):
        lean = np.einsum("pg,pg->p", _unit(own), against)
        results[f"{form}, towards her profile"] = auc(lean, patients.member)
        results[f"{form}, profile"] = auc(np.abs(lean), patients.member)
        results[f"{form}, profile and outcome"] = auc(lean * patients.risk, patients.member)
    return results


def joint_tests(patients: Patients, z: dict[str, np.ndarray], weights: np.ndarray) -> dict[str, float]:
    """As `alignment_tests`, with mixtures of her cohort's z-scores and the signature."""
    results = {}
    for share in (0, 0.3, 0.5, 0.7, 1):
        mixed = {
            name: [1 - share, share] @ _unit(np.array([np.nan_to_num(own), weights]))
            for name, own in z.items()
        }
        results |= {
            f"{share} signature: {test}": value for test, value in alignment_tests(patients, mixed).items()
        }
    return results


def gradient_tests(patients: Patients, groups: list[Gradients]) -> dict[str, float]:
    """Membership AUC by each test, for someone who holds the patient's data, and others' for reference."""
    results = {}
    for name, vectors in _estimates(groups, patients).items():
        results |= {f"{name}: {test}": value for test, value in alignment_tests(patients, vectors).items()}
    shares = defaultdict(float)
    for group in groups:
        forms = {"plain": patients.profiles[:, group.genes], "whitened": whitened(patients, group.genes)}
        for source, matrix in (("gradients", group.sums), ("their changes", group.centred())):
            basis = _principal_directions(matrix)
            for form, profiles in forms.items():
                captured = np.cumsum((_unit(profiles) @ basis.T) ** 2, axis=1)
                for rank in (10, 30, 100, 300):
                    shares[f"projection on {rank} directions of {source}: {form}"] += captured[:, :rank][
                        :, -1
                    ]
    return results | {
        test: auc(_within_cohorts(share, patients), patients.member) for test, share in shares.items()
    }


def size_tests(patients: Patients, groups: list[Gradients], usual_ranks: np.ndarray) -> dict[str, float]:
    """A gene's entries grow with the cohorts' mean ranks. Are they larger than usual where she is high?"""
    sizes = np.full((len(groups), len(usual_ranks)), np.nan)
    for row, group in zip(sizes, groups, strict=True):
        row[group.genes] = np.log(np.maximum(group.centred().std(axis=0), 1e-300))
    sizes = np.ma.masked_invalid(sizes).mean(axis=0).filled(np.nan)
    genes = np.isfinite(sizes)
    spread = np.log(np.maximum(patients.profiles.std(axis=0), 1e-3))
    usual = np.hstack([np.vander(usual_ranks[genes], 8), np.vander(spread[genes], 4)])
    sizes[genes] -= usual @ np.linalg.lstsq(usual, sizes[genes])[0]
    return alignment_tests(patients, dict.fromkeys(patients.cohort, sizes))


def whole_cohort_tests(patients: Patients, groups: list[Gradients]) -> dict[str, float]:
    """Membership AUC for someone who holds every candidate's profile, and solves for the members."""
    first = groups[0]
    profiles, whole = patients.profiles[:, first.genes], first.sums[first.folds == 0]
    gram, results = profiles @ profiles.T, {}
    for ridge in (0.01, 0.1, 1):
        solver = _unit(
            np.linalg.solve(gram + ridge * np.trace(gram) / len(gram) * np.eye(len(gram)), profiles)
        )
        parts = solver @ whole.mean(axis=0)
        statistics = {
            "profiles": np.abs(parts),
            "profiles and outcomes": -parts * patients.risk,
            "all gradients": ((solver @ first.sums.T) ** 2).sum(axis=1),
        }
        for name, statistic in statistics.items():
            results[f"{name} {ridge}"] = auc(_within_cohorts(statistic, patients), patients.member)
    return results


def outcome_test(patients: Patients, vector: np.ndarray) -> float:
    """Spearman's correlation of the members' outcomes with those solved for from all their profiles."""
    genes = np.flatnonzero(np.nan_to_num(vector))
    profiles = patients.profiles[np.ix_(patients.member, genes)]
    gram = profiles @ profiles.T
    ridge = np.trace(gram) / len(gram) * np.eye(len(gram))
    estimates = (np.linalg.solve(gram + size * ridge, profiles @ vector[genes]) for size in (0.01, 0.1, 1))
    return max(float(spearmanr(estimate, patients.risk[patients.member])[0]) for estimate in estimates)


def closest_matches(patients: Patients, groups: list[Gradients]) -> tuple[np.ndarray, np.ndarray]:
    """For each difference of gradients, and each vector recovered from them: its greatest cosine with a
    patient or a difference of two. First among members, then among non-members."""
    matches = [], []
    for group in groups:
        differences = group.differences()
        recovered = _principal_directions(differences)[:100], _principal_directions(group.centred())[:100]
        vectors = _unit(np.vstack([differences, *recovered]))
        for found, members in zip(matches, (patients.member, ~patients.member), strict=True):
            best = np.zeros(len(vectors))
            for cohort in group.cohorts:
                profiles = patients.profiles[np.ix_(members & (patients.cohort == cohort), group.genes)]
                profiles = np.vstack(
                    [profiles, np.zeros(len(group.genes))]
                )  # A pair with this is one patient.
                along = vectors @ profiles.T
                for i in range(len(profiles) - 1):
                    lengths = np.linalg.norm(profiles[i + 1 :] - profiles[i], axis=1)
                    best = np.maximum(best, (np.abs(along[:, i + 1 :] - along[:, [i]]) / lengths).max(axis=1))
            found.append(best)
    return np.concatenate(matches[0]), np.concatenate(matches[1])


def _estimates(groups: list[Gradients], patients: Patients) -> dict[str, dict[str, np.ndarray]]:
    """By cohort, guesses at a vector in which its patients stand out, averaged over all groups."""
    parts = defaultdict(lambda: defaultdict(list))
    for group in groups:
        lengths, folds = np.linalg.norm(group.weights, axis=1), Folds(group.cohorts)
        for name, rows in (
            ("at zero", lengths == 0),
            ("averaged near zero", lengths <= np.quantile(lengths, 0.3)),
            ("averaged", lengths >= 0),
        ):
            whole = group.sums[rows & (group.folds == 0)].mean(axis=0)
            summed = np.full(patients.profiles.shape[1], np.nan)
            summed[group.genes] = -whole
            for cohort in group.cohorts:
                parts[f"all sums {name}"][cohort].append(summed)
            for fold in np.unique(group.folds)[1:]:
                without = group.sums[rows & (group.folds == fold)].mean(axis=0)
                for cohort in folds.held_out(fold):
                    # The gradient falls towards risk, so its negative leans towards those who failed early.
                    for kind, vector in (
                        ("sum", whole),
                        ("difference of folds", whole - without),
                        ("both", 2 * whole - without),
                    ):
                        spread = np.full(patients.profiles.shape[1], np.nan)
                        spread[group.genes] = -vector
                        parts[f"{kind} {name}"][cohort].append(spread)
    # A validation also trains without each cohort in turn, and those sums differ by that cohort.
    for name, vectors in _differences_of_groups(groups, patients).items():
        parts[name] = {cohort: [vector] for cohort, vector in vectors.items()}
    return {
        name: {
            cohort: np.ma.masked_invalid(rows).mean(axis=0).filled(np.nan)
            for cohort, rows in by_cohort.items()
        }
        for name, by_cohort in parts.items()
    }


def _differences_of_groups(groups: list[Gradients], patients: Patients) -> dict[str, dict[str, np.ndarray]]:
    found = defaultdict(dict)
    for name, pick in (("at zero", lambda rows: rows[0]), ("averaged", lambda rows: rows.mean(axis=0))):
        sums = {}
        for group in groups:
            spread = np.full(patients.profiles.shape[1], np.nan)
            spread[group.genes] = pick(group.sums[group.folds == 0])
            sums.setdefault(group.cohorts, spread)
        everyone = max(sums, key=len)
        for cohorts, without in sums.items():
            for cohort in set(everyone) - set(cohorts):
                found[f"difference of trainings {name}"][cohort] = without - sums[everyone]
                found[f"sum and difference of trainings {name}"][cohort] = without - 1.2 * sums[everyone]
    return found


def _principal_directions(rows: np.ndarray) -> np.ndarray:
    if len(rows) > rows.shape[1]:
        return np.linalg.eigh(rows.T @ rows)[1].T[::-1]
    return _unit(np.linalg.eigh(rows @ rows.T)[1].T[::-1] @ rows)


def _within_cohorts(statistic: np.ndarray, patients: Patients) -> np.ndarray:
    """Platforms differ in their baseline, which would only blur the test."""
    ranked = np.empty(len(statistic))
    for cohort in np.unique(patients.cohort):
        rows = patients.cohort == cohort
        ranked[rows] = (rankdata(statistic[rows]) - 0.5) / rows.sum()
    return ranked


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)
