"""The gene screen: Stouffer's meta-z, and the genes that go on to the fit."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from fedsurv_common.agreement.between_cohorts import genes_by_agreement
from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.errors import FedsurvError
from fedsurv_common.plan import Plan
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.rounds import Step
from fedsurv_server.study.universe import Universe


@dataclass(frozen=True)
class ZScores:
    """Σ weight × z and Σ weight², per gene, for each group of cohorts that was asked."""

    sums: Mapping[tuple[str, ...], Floats]

    def meta_z(self, cohorts: tuple[str, ...]) -> Floats:
        """NaN for a gene that has a z-score in none of them."""
        weighted, squares = self._sums_over(cohorts)
        return np.asarray(weighted / np.sqrt(np.where(squares > 0, squares, np.nan)))

    def squared_weight(self, cohorts: tuple[str, ...]) -> float:
        """Σ weight², for a gene that all of them have."""
        _, squares = self._sums_over(cohorts)
        return float(squares.max())

    def own(self, cohorts: tuple[str, ...]) -> dict[str, Floats]:
        return {cohort: self.meta_z((cohort,)) for cohort in cohorts}

    def _sums_over(self, cohorts: tuple[str, ...]) -> Floats:
        if cohorts in self.sums:
            return self.sums[cohorts]
        return np.asarray(np.sum([self.sums[(cohort,)] for cohort in cohorts], axis=0))


@dataclass(frozen=True)
class Screen:
    meta_z: Floats
    p: Floats
    q: Floats
    significant: int
    selected: Integers  # Ascending positions in the universe.
    anchors: tuple[int, ...] = ()  # Those of them that a panel took for their levels, whatever their meta-z.

    @property
    def picks_by_chance(self) -> bool:
        """Most selected genes did not pass, and were preferred to others largely by luck."""
        return 2 * self.significant < len(self.selected) < int(np.isfinite(self.meta_z).sum())


def collect_z_scores(study: Study, universe: Universe) -> Step[ZScores]:
    groups = [(cohort,) for cohort in study.training] if study.needs_own_z_scores else [study.training]
    _, *answers = yield [
        universe.question(study),
        *(pb.Question(cohorts=g, screen=pb.Screen()) for g in groups),
    ]
    return ZScores({group: each.sum.reshape(2, -1) for group, each in zip(groups, answers, strict=True)})


def screen(plan: Plan, z_scores: ZScores, cohorts: tuple[str, ...], null_z: Floats | None = None) -> Screen:
    """`null_z` holds these cohorts' z-scores under permuted outcomes, which only local cohorts give."""
    meta_z = z_scores.meta_z(cohorts)
    p = 2 * ndtr(-np.abs(meta_z))
    q = benjamini_hochberg(p)
    significant = int(np.sum(q < plan.fdr))
    match plan.genes:
        case "all":
            count = len(meta_z)
        case "significant":
            count = max(significant, plan.min_genes)
        case "agreement":
            own = np.array(list(z_scores.own(cohorts).values()))
            count = max(genes_by_agreement(own, plan.seed_for("agreement"), null_z), plan.min_genes)
        case fixed:
            count = fixed
    count = min(count, plan.short_list or count)
    if not np.isfinite(meta_z).any():
        raise FedsurvError(
            f"No gene's rank varies between the patients of {', '.join(cohorts)}. Check the files."
        )
    if not count:
        cause = "is agreed on" if plan.genes == "agreement" else f"passes the screen at q < {plan.fdr:g}"
        raise FedsurvError(f"No gene {cause} in {', '.join(cohorts)}. Add cohorts, or set `min_genes`.")
    return Screen(meta_z, p, q, significant, np.sort(strongest(meta_z, count)))


def strongest(z: Floats, count: int) -> Integers:
    """The positions of the largest |z|, best first, without those that are undefined."""
    return np.argsort(-np.abs(z), kind="stable")[: min(count, int(np.isfinite(z).sum()))]


def benjamini_hochberg(p: Floats) -> Floats:
    """As scipy.stats.false_discovery_control, whose import alone takes longer than a screen. NaN stays."""
    tested = np.argsort(p)[: np.isfinite(p).sum()]
    q = np.full(len(p), np.nan)
    q[tested] = np.minimum.accumulate((p[tested] * len(tested) / np.arange(1, len(tested) + 1))[::-1])[::-1]
    return q
