"""Finds one patient entered twice, in one cohort or in two, from near-identical profiles."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fedsurv_client.data.checks.values import spread_out
from fedsurv_client.data.cohort import Cohort
from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.statistics.ranks import doubled_ranks

# Any two tumours correlate highly. What sets a patient apart from their cohort does so only in a copy.
THRESHOLD = 0.9
_MIN_GENES, _GENES, _CANDIDATES = 40, 300, 1500
_ALL_PAIRS_UP_TO, _ORDERS, _BLOCK = 3000, 20, 256


def near_duplicates(cohorts: Sequence[Cohort]) -> list[str]:
    """A warning for each cohort, or pair of cohorts, that holds near-identical profiles. It names samples."""
    if not cohorts:
        return []
    common = sorted(set(cohorts[0].expression.genes).intersection(*(c.expression.genes for c in cohorts[1:])))
    if len(common) < _MIN_GENES:
        return [warning for cohort in cohorts if len(cohorts) > 1 for warning in near_duplicates([cohort])]
    common = common[spread_out(len(common), _CANDIDATES)]
    columns = [_columns(cohort, common) for cohort in cohorts]
    # A replicate repeats the genes that vary most. The others are mostly noise.
    variation = sum(_variation(cohort, at) for cohort, at in zip(cohorts, columns, strict=True))
    varied = np.argsort(variation)[-_GENES:]
    profiles = np.concatenate([_residuals(c, at[varied]) for c, at in zip(cohorts, columns, strict=True)])
    owners = [(cohort.name, sample) for cohort in cohorts for sample in cohort.expression.samples]
    found = defaultdict(list)
    for first, second in sorted(_close_pairs(profiles)):
        (ours, one), (theirs, other) = owners[first], owners[second]
        found[ours if ours == theirs else f"{ours} and {theirs}"].append(f"{one!r} and {other!r}")
    return [
        f"Near-identical profiles in {where} may be duplicated patients ({len(pairs):,}): "
        f"{'; '.join(pairs[:5])}{'; ...' if pairs[5:] else ''}. A patient who counts twice makes validation "
        "look too good."
        for where, pairs in found.items()
    ]


def _columns(cohort: Cohort, genes: list[str]) -> Integers:
    position = {gene: column for column, gene in enumerate(cohort.expression.genes)}
    return np.array([position[gene] for gene in genes])


def _variation(cohort: Cohort, columns: Integers) -> Floats:
    values = cohort.expression.values
    spread: Floats = doubled_ranks(values[spread_out(len(values), 40)], columns).std(axis=1)
    return spread


def _residuals(cohort: Cohort, columns: Integers) -> Floats:
    """Patients × genes: ranks less the cohort's mean, each gene scaled alike, each patient of length 1."""
    ranks = doubled_ranks(cohort.expression.values, columns).T.astype(np.float32, order="C")
    ranks -= ranks.mean(axis=0)
    ranks /= np.maximum(ranks.std(axis=0), 1)
    ranks /= np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-6)
    return ranks


def _close_pairs(profiles: Floats) -> set[tuple[int, int]]:
    """Each profile that has a copy, paired with an earlier one."""
    count = len(profiles)
    if count <= _ALL_PAIRS_UP_TO:
        earlier = _earlier_copies(profiles, np.arange(count))
    else:
        from threadpoolctl import threadpool_limits

        # Near-identical profiles lie on the same side of most random planes, so sorting by those sides
        # brings them into one block in some of the orders. That keeps the work close to linear.
        planes = np.random.default_rng(0).standard_normal((_ORDERS, profiles.shape[1], 20), dtype=np.float32)
        earlier = {}
        with threadpool_limits(1):  # Threads would mostly wait for each other on such small products.
            for sides in planes:
                order = np.argsort((profiles @ sides > 0) @ 2 ** np.arange(20))
                for start in range(0, count, _BLOCK):
                    earlier.update(_earlier_copies(profiles, np.sort(order[start : start + _BLOCK])))
    return {(first, second) for second, first in earlier.items()}


def _earlier_copies(profiles: Floats, block: Integers) -> dict[int, int]:
    part = profiles[block]
    is_close = part @ part.T > THRESHOLD
    first = is_close.argmax(axis=1)
    copies = is_close.any(axis=1) & (first < np.arange(len(block)))
    return dict(zip(block[copies].tolist(), block[first[copies]].tolist(), strict=True))
