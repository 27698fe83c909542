"""Who takes part with what, and the genes that they have in common."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from fedsurv_common.errors import FedsurvError
from fedsurv_common.signature import Signature
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.rounds import Step
from fedsurv_server.results.records import CohortSummary


@dataclass(frozen=True)
class Universe:
    genes: tuple[str, ...]
    partial: frozenset[str]  # Those of `genes` that some cohort lacks.

    @property
    def common(self) -> tuple[str, ...]:
        return tuple(gene for gene in self.genes if gene not in self.partial)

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
    for cohort, summary in summaries.items():
        if shortfall := signature.shortfall(summary.genes):
            raise FedsurvError(f"{cohort} {shortfall}. Leave it out, or check its gene names.")
    return Universe(signature.all_genes, frozenset(signature.all_genes) - frozenset(signature.universe))


def describe_cohorts(study: Study, summaries: Mapping[str, pb.Summary]) -> tuple[CohortSummary, ...]:
    nearly_common = {gene for gene, count in _count_holders(summaries).items() if count == len(summaries) - 1}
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
        )
        for name, summary in summaries.items()
    )


def _count_holders(summaries: Mapping[str, pb.Summary]) -> Counter[str]:
    holders: Counter[str] = Counter()
    for summary in summaries.values():
        holders.update(set(summary.genes))
    return holders
