"""Rank agreement: null curves against a quadratic peer, growth with size, and the cost in a study."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.timing import best_seconds, print_table
from fedsurv.agreement import agree
from fedsurv_common.agreement.between_cohorts import genes_by_agreement
from fedsurv_common.agreement.curves import curve, random_curves
from fedsurv_common.agreement.in_study import study_agreement
from fedsurv_common.agreement.lists import Measure, RankedLists
from fedsurv_common.agreement.within_cohort import gene_stability, permuted_z
from fedsurv_common.arrays import Flags, Integers
from fedsurv_common.statistics.outcomes import Outcomes

RNG = np.random.default_rng(0)


def random_lists(count: int, items: int) -> RankedLists:
    return RankedLists.from_scores(RNG.random((count, items)), 0)


def quadratic_null_curves(lists: int, items: int, count: int) -> None:
    """The peer: plain NumPy that finds the set of items anew at each depth."""
    for _ in range(count):
        ranks = np.array([RNG.permutation(items) for _ in range(lists)])
        variances, best = ranks.var(axis=0, ddof=1), ranks.min(axis=0)
        np.sqrt([variances[best <= depth].mean() for depth in range(items)])


def random_cohort(patients: int, genes: int) -> tuple[Integers, Flags, Outcomes]:
    ranks = RNG.integers(2 * genes, size=(genes, patients), dtype=np.uint16)
    return ranks, np.ones(genes, dtype=bool), Outcomes(RNG.random(patients), RNG.random(patients) < 0.4)


def rows() -> Iterator[tuple[str, float, str]]:
    golub = random_lists(4, 3051)  # Null curves depend on the lists' shape alone.
    ours = best_seconds(lambda: random_curves(golub, Measure(), 100), 10)
    peer = best_seconds(lambda: quadratic_null_curves(4, 3051, 100), 1)
    yield (
        "100 null curves, 4 lists × 3,051 (Golub)",
        ours,
        f"{peer / ours:,.0f}× quadratic NumPy ({peer:.2g} s)",
    )

    for shape in ((5, 20_000), (50, 20_000), (50, 200_000)):
        lists = random_lists(*shape)
        seconds = best_seconds(lambda lists=lists: curve(lists, Measure()), 10)
        yield (
            "One curve, {} lists × {:,}".format(*shape),
            seconds,
            f"{1e9 * seconds / lists.ranks.size:.2g} ns a rank",
        )

    frame = pd.DataFrame(random_lists(50, 20_000).ranks.T).add_prefix("list ")
    for form in ("sd", "mad"):
        seconds = best_seconds(lambda form=form: agree(frame, form=form), 1)
        yield f"`agree`, {form}, 50 lists × 20,000, 1,000 null curves", seconds, "goal: 15 s"

    cohorts = [random_cohort(170, 12_000) for _ in range(9)]
    z, null_z = RNG.normal(size=(9, 12_000)), RNG.normal(size=(39, 9, 12_000))
    methods, weights = {"a": z[0], "b": z[1]}, z[2] * (abs(z[2]) > 2)
    large = random_cohort(50_000, 12_000)
    seeds = iter(range(100))  # A new one each time, so that no band is reused.
    study = {
        "`study_agreement`, both bands": lambda: study_agreement(
            dict(zip("abcdefghi", z, strict=True)),
            next(seeds),
            null_z=null_z,
            methods=methods,
            weights=weights,
        ),
        "Choosing the genes in ten folds": lambda: [genes_by_agreement(z[1:], s) for s in [next(seeds)] * 10],
        "Bootstrap stability": lambda: [gene_stability(*cohort, 0) for cohort in cohorts],
        "39 permuted outcomes": lambda: [permuted_z(*cohort) for cohort in cohorts],
    }
    for name, work in study.items():
        yield name, best_seconds(work, 2), "nine cohorts of 170 × 12,000"
    yield "Bootstrap stability", best_seconds(lambda: gene_stability(*large, 0), 1), "one of 50,000 × 12,000"


def main() -> None:
    print_table(["Rank agreement", "Seconds", "Note"], rows())


if __name__ == "__main__":
    main()
