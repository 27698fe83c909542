"""Finds one patient entered twice, in one cohort or in two, from the expression profiles alone.

Any two tumours correlate highly, so profiles are compared by what sets each apart from its cohort. A copy of
the same assay is then near-identical. A second assay of the same tumour is not, and may correlate less than
two tumours of one subtype. It shows once subtypes are damped: the two are each other's best match by far.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fedsurv_client.data.checks.values import spread_out
from fedsurv_client.data.cohort import Cohort
from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.statistics.ranks import doubled_ranks

Pair = tuple[int, int]  # Two rows of the profiles, the earlier first.

_FEWEST_GENES = 40
_CANDIDATE_GENES = 1500
_GENES_FOR_COPIES = 300
_GENES_FOR_SECOND_ASSAYS = 1000

_COPY_CORRELATION = 0.9
# Past this many patients, copies are found by hashing, and second assays on fewer genes.
_ALL_PAIRS_UP_TO = 3000
_HASH_ORDERS = 20
_HASH_BITS = 20
_BLOCK = 256

_SECOND_ASSAYS_UP_TO = 20_000  # In patients, since all pairs must be compared.
_DAMPED_COMPONENTS = 30
# By how much a pair's correlation must exceed the third best of either: to count alone, and among several.
_CLEAR_LEAD = 0.35
_SUGGESTIVE_LEAD = 0.15
_SEVERAL = 5


def near_duplicates(cohorts: Sequence[Cohort]) -> list[str]:
    """A warning for each cohort, or pair of cohorts, that seems to hold a patient twice. It names samples."""
    if not cohorts:
        return []
    common = sorted(set(cohorts[0].expression.genes).intersection(*(c.expression.genes for c in cohorts[1:])))
    if len(common) < _FEWEST_GENES:
        return [warning for cohort in cohorts if len(cohorts) > 1 for warning in near_duplicates([cohort])]
    sizes = [len(cohort.expression.samples) for cohort in cohorts]
    genes = _GENES_FOR_SECOND_ASSAYS if sum(sizes) <= _ALL_PAIRS_UP_TO else _GENES_FOR_COPIES
    profiles = _profiles(cohorts, common[spread_out(len(common), _CANDIDATE_GENES)], genes)
    pairs = _copies(_of_unit_length(profiles[:, :_GENES_FOR_COPIES]))
    if len(cohorts) > 1 and sum(sizes) <= _SECOND_ASSAYS_UP_TO:
        pairs |= _second_assays(profiles, np.repeat(np.arange(len(cohorts)), sizes))

    owners = [(cohort.name, sample) for cohort in cohorts for sample in cohort.expression.samples]
    found = defaultdict(list)
    for first, second in sorted(pairs):
        ours, one = owners[first]
        theirs, other = owners[second]
        found[ours if ours == theirs else f"{ours} and {theirs}"].append(f"{one!r} and {other!r}")
    return [
        f"Matching profiles in {where} may be duplicated patients ({len(named):,}): "
        f"{'; '.join(named[:5])}{'; ...' if named[5:] else ''}. A patient who counts twice makes validation "
        "look too good."
        for where, named in found.items()
    ]


def _profiles(cohorts: Sequence[Cohort], candidates: list[str], genes: int) -> Floats:
    """All patients × the genes that vary most, those first. The others are mostly noise."""
    columns = [_columns(cohort, candidates) for cohort in cohorts]
    variation = sum(_variation(cohort, at) for cohort, at in zip(cohorts, columns, strict=True))
    varied = np.argsort(variation)[::-1][:genes]
    return np.concatenate([_residuals(c, at[varied]) for c, at in zip(cohorts, columns, strict=True)])


def _columns(cohort: Cohort, genes: list[str]) -> Integers:
    position = {gene: column for column, gene in enumerate(cohort.expression.genes)}
    return np.array([position[gene] for gene in genes])


def _variation(cohort: Cohort, columns: Integers) -> Floats:
    values = cohort.expression.values
    spread: Floats = doubled_ranks(values[spread_out(len(values), 40)], columns).std(axis=1)
    return spread


def _residuals(cohort: Cohort, columns: Integers) -> Floats:
    """Patients × genes: ranks less the cohort's mean, with each gene scaled alike."""
    ranks = doubled_ranks(cohort.expression.values, columns).T.astype(np.float32, order="C")
    ranks -= ranks.mean(axis=0)
    ranks /= np.maximum(ranks.std(axis=0), 1)
    return ranks


def _of_unit_length(profiles: Floats) -> Floats:
    return np.asarray(profiles / np.maximum(np.linalg.norm(profiles, axis=1, keepdims=True), 1e-6))


def _copies(profiles: Floats) -> set[Pair]:
    """Each profile that has a near-identical one, paired with an earlier one."""
    count, genes = profiles.shape
    if count <= _ALL_PAIRS_UP_TO:
        earlier = _earlier_copies(profiles, np.arange(count))
    else:
        from threadpoolctl import threadpool_limits

        # Near-identical profiles lie on the same side of most random planes, so sorting by those sides
        # brings them into one block in some of the orders. That keeps the work close to linear.
        planes = np.random.default_rng(0).standard_normal((_HASH_ORDERS, genes, _HASH_BITS), dtype=np.float32)
        earlier = {}
        with threadpool_limits(1):  # Threads would mostly wait for each other on such small products.
            for sides in planes:
                order = np.argsort((profiles @ sides > 0) @ 2 ** np.arange(_HASH_BITS))
                for start in range(0, count, _BLOCK):
                    earlier.update(_earlier_copies(profiles, np.sort(order[start : start + _BLOCK])))
    return {(first, second) for second, first in earlier.items()}


def _earlier_copies(profiles: Floats, block: Integers) -> dict[int, int]:
    part = profiles[block]
    is_close = part @ part.T > _COPY_CORRELATION
    first = is_close.argmax(axis=1)
    copies = is_close.any(axis=1) & (first < np.arange(len(block)))
    return dict(zip(block[copies].tolist(), block[first[copies]].tolist(), strict=True))


def _second_assays(profiles: Floats, cohort_of: Integers) -> set[Pair]:
    """Pairs from two cohorts that are each other's best match by far.

    The lead is over the third best match, since a patient may be in three cohorts. Cohorts rarely share just
    one patient, so a smaller lead counts where the same two cohorts have several such pairs.
    """
    best, correlation, third = _best_matches(_without_subtypes(_of_unit_length(profiles)))
    rows = np.arange(len(profiles))
    is_mutual = (best[best] == rows) & (cohort_of < cohort_of[best])
    lead = correlation - np.maximum(third, third[best])
    chance = profiles.shape[1] ** -0.5  # The deviation of the correlation between two unrelated profiles.
    suggestive: dict[Pair, list[int]] = defaultdict(list)
    for row in np.flatnonzero(is_mutual & (lead > max(_SUGGESTIVE_LEAD, 3 * chance))).tolist():
        suggestive[cohort_of[row], cohort_of[best[row]]].append(row)
    return {
        (row, int(best[row]))
        for candidates in suggestive.values()
        for row in candidates
        if len(candidates) >= _SEVERAL or lead[row] > max(_CLEAR_LEAD, 6 * chance)
    }


def _without_subtypes(profiles: Floats) -> Floats:
    """With the leading principal components shrunk to the size of the last of them."""
    count = max(min(_DAMPED_COMPONENTS, min(profiles.shape) // 6), 1)
    # A few power iterations from random directions come close enough, in a fraction of a full SVD's time.
    basis = np.random.default_rng(0).standard_normal((profiles.shape[1], 2 * count), dtype=np.float32)
    for _ in range(3):
        basis = np.linalg.qr(profiles.T @ (profiles @ basis))[0]
    scores, sizes, turn = np.linalg.svd(profiles @ basis, full_matrices=False)
    excess = np.maximum(sizes - sizes[count - 1], 0)
    return _of_unit_length(profiles - (scores * excess) @ (turn @ basis.T))


def _best_matches(profiles: Floats) -> tuple[Integers, Floats, Floats]:
    """For each profile: its best match, their correlation, and its correlation with its third best."""
    matches = np.empty((3, len(profiles)), dtype=np.intp)
    correlations = np.empty(matches.shape)
    for start in range(0, len(profiles), _BLOCK):
        part = slice(start, start + _BLOCK)
        block = profiles[part] @ profiles.T
        rows = np.arange(len(block))
        block[rows, start + rows] = -1
        for place in range(3):
            matches[place, part] = block.argmax(axis=1)
            correlations[place, part] = block[rows, matches[place, part]]
            block[rows, matches[place, part]] = -1
    return matches[0], correlations[0], correlations[2]
