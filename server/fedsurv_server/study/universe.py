"""Who takes part with what, and the genes that they have in common."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fedsurv_common.arrays import Integers
from fedsurv_common.errors import FedsurvError
from fedsurv_common.genes import named_as_in_signature
from fedsurv_common.plan import Plan
from fedsurv_common.signature import LEAST_FIDELITY, Signature
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.rounds import Step
from fedsurv_server.results.records import CohortSummary

_NEARLY_UNDISTURBED = 0.99


@dataclass(frozen=True)
class Universe:
    genes: tuple[str, ...]
    partial: frozenset[str]  # Those of `genes` that some cohort lacks.

    @property
    def common(self) -> tuple[str, ...]:
        return tuple(gene for gene in self.genes if gene not in self.partial)

    @property
    def common_positions(self) -> Integers:
        return np.flatnonzero([gene not in self.partial for gene in self.genes])

    def question(self, study: Study) -> pb.Question:
        partial = [position for position, gene in enumerate(self.genes) if gene in self.partial]
        return pb.Question(cohorts=study.cohorts, universe=pb.Universe(genes=self.genes, partial=partial))


def meet(study: Study) -> Step[dict[str, pb.Summary]]:
    proposal = pb.Propose(study=study.text)
    answers = yield [pb.Question(cohorts=[cohort], propose=proposal) for cohort in study.cohorts]
    return {
        cohort: each.by_cohort[cohort].summary for cohort, each in zip(study.cohorts, answers, strict=True)
    }


def agree_on_genes(study: Study, summaries: Mapping[str, pb.Summary]) -> Universe:
    holders = _count_holders(summaries)
    least = study.plan.gene_coverage * len(summaries) - 1e-9
    genes = sorted(gene for gene, count in holders.items() if count >= least)
    if (assay := study.plan.universe) is not None:
        genes = sorted(set(genes).intersection(assay))
        if sum(holders[gene] == len(summaries) for gene in genes) < 2:
            raise FedsurvError(
                f"Fewer than two of the {len(assay):,} genes of the plan's `universe`, such as "
                f"{', '.join(assay[:3])}, are in every cohort. `fedsurv check` shows how they are named."
            )
    universe = Universe(tuple(genes), frozenset(gene for gene in genes if holders[gene] < len(summaries)))
    if len(universe.common) < 2:
        examples = "; ".join(f"{name} has {', '.join(each.genes[:3])}" for name, each in summaries.items())
        raise FedsurvError(
            f"The cohorts have {'only one gene' if universe.common else 'no gene'} in common, so there is "
            f"nothing to rank. They may name genes differently: {examples}. "
            "`fedsurv check` shows how each is read."
        )
    return universe


def universe_of(signature: Signature, summaries: Mapping[str, pb.Summary]) -> Universe:
    """A cohort may lack any share of it, as long as it can rank and score something."""
    for cohort, summary in summaries.items():
        measured = set(_genes_for(signature, summary))
        if len(measured.intersection(signature.universe)) < 2 or measured.isdisjoint(signature.genes):
            raise FedsurvError(
                f"{cohort} has next to none of the signature's genes, such as {signature.genes[0]}. "
                f"It has {', '.join(summary.genes[:3])}. Check its gene names, or leave it out."
            )
    return Universe(signature.all_genes, frozenset(signature.all_genes) - frozenset(signature.universe))


def _genes_for(signature: Signature, summary: pb.Summary) -> Sequence[str]:
    """The cohort's genes, under the names that they had when the signature was trained."""
    if signature.gene_ids == "as-is":
        return summary.genes
    return named_as_in_signature(summary.genes, signature.all_genes)


def assay_warnings(plan: Plan, universe: Universe) -> Iterator[str]:
    if lacking := sorted(set(plan.universe or ()).difference(universe.genes)):
        yield (
            f"{len(lacking):,} of the genes in the plan's `universe` are left out, as not every cohort has "
            f"them: {', '.join(lacking[:5])}{' and others' if len(lacking) > 5 else ''}."
        )


def coverage_warnings(signature: Signature, summaries: Mapping[str, pb.Summary]) -> Iterator[str]:
    for cohort, summary in summaries.items():
        coverage = signature.coverage(_genes_for(signature, summary))
        if coverage.fidelity < _NEARLY_UNDISTURBED:
            too_few = " That is too little for `score`." if coverage.fidelity < LEAST_FIDELITY else ""
            yield f"{cohort} {coverage}.{too_few}"


def describe_cohorts(
    study: Study, summaries: Mapping[str, pb.Summary], existing: Signature | None
) -> tuple[CohortSummary, ...]:
    nearly_common = {gene for gene, count in _count_holders(summaries).items() if count == len(summaries) - 1}
    if study.plan.universe is not None:
        nearly_common.intersection_update(study.plan.universe)
    return tuple(
        CohortSummary(
            name=name,
            patients=summary.patients,
            events=summary.events,
            events_at_least=summary.events_at_least,
            events_estimated=summary.events_estimated,
            genes=len(summary.genes),
            value_kind=summary.value_kind,
            time_unit=summary.time_unit or None,
            left_out={why: count or None for why, count in sorted(summary.left_out.items())},
            genes_cost=0 if study.task == "test" else len(nearly_common.difference(summary.genes)),
            validation_only=name not in study.training,
            coverage=existing.coverage(summary.genes) if existing else None,
        )
        for name, summary in summaries.items()
    )


def _count_holders(summaries: Mapping[str, pb.Summary]) -> Counter[str]:
    holders: Counter[str] = Counter()
    for summary in summaries.values():
        holders.update(set(summary.genes))
    return holders
