"""A cohort as the clinical and combined models see it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from fedsurv_client.compute.clinical.columns_in_use import Columns
from fedsurv_client.compute.clinical.linear.outcome_scores import LogRankScores
from fedsurv_client.compute.clinical.safeguards import Column, Safeguards
from fedsurv_client.compute.evaluation.scorers import score
from fedsurv_client.compute.evaluation.time_scale import in_study_unit
from fedsurv_client.compute.ranked import RankedCohort
from fedsurv_client.data.cohort import Cohort
from fedsurv_common.arrays import Flags, Floats, Integers
from fedsurv_common.plan import Plan
from fedsurv_common.risk.coding import (
    Variable,
    encode,
    filled,
    known_means,
    normal_scores,
    percentiles,
    term_names,
)
from fedsurv_common.statistics.leverage import leverages
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.statistics.subdistribution import Fates
from fedsurv_common.wire import fedsurv_pb2 as pb


@dataclass(frozen=True)
class ModelledPatients:
    names: tuple[str, ...]  # Of the terms.
    terms: Floats  # Patients × terms, with no gaps.
    gene_scores: Floats
    fates: Fates
    outcomes: Outcomes  # The same, with the plan's strata, for c-indices.
    horizon: float | None  # None unless the cohort can tell the risk at the plan's.

    @classmethod
    def of(
        cls,
        ranked: RankedCohort,
        columns: Columns,
        request: pb.ModelTerms,
        plan: Plan,
        safeguards: Safeguards,
    ) -> Self:
        cohort = ranked.cohort
        variables = [_variable(each, columns[each.name], safeguards) for each in request.variables]
        stand_ins = safeguards.stand_ins([columns[name] for name in plan.covariates], len(cohort.time))
        values = {each.name: _values(columns[each.name], each).reindex(stand_ins) for each in variables}
        scores = score(ranked, request.gene_score)[0]
        terms = encode(variables, values, normal_scores(scores, np.sort(scores)))
        terms = np.column_stack([safeguards.tempered(term) for term in filled(terms, known_means(terms)).T])

        fates = fates_of(cohort, plan)
        horizon = plan.horizon if cohort.time_unit else None
        if horizon and min(map(np.sum, cases_and_survivors(fates, horizon))) < safeguards.smallest_count:
            horizon = None
        return cls(
            term_names(variables),
            terms,
            scores,
            fates,
            Outcomes(fates.time, fates.event, ranked.strata),
            horizon,
        )

    @cached_property
    def log_rank_scores(self) -> LogRankScores:
        return LogRankScores.of(self.fates)

    @cached_property
    def weights(self) -> Floats:
        """Mallows's: under 1 for a patient whose variables give her more leverage than the average one.

        The noise on a sum must hide the patient with the largest part in it. They make that part smaller,
        and bias nothing, as they owe nothing to the outcomes.
        """
        own = leverages(self.terms[:, :-1])
        return np.asarray(np.sqrt(np.minimum((own.mean() + 1e-12) / (own + 1e-12), 1)))


def _variable(coded: pb.CodedVariable, column: Column, safeguards: Safeguards) -> Variable:
    reach = None
    if coded.reach and column.numbers is not None:
        reach = max(coded.reach, safeguards.least_reach(column.numbers.dropna().to_numpy() - coded.means[0]))
    return Variable(name=coded.name, levels=tuple(coded.levels), means=tuple(coded.means), reach=reach)


def _values(column: Column, variable: Variable) -> "pd.Series":
    """Levels never come from a column of many numbers, where each would pick out a patient."""
    values = column.levels if variable.levels or column.numbers is None else column.numbers
    return pd.Series(dtype=float) if values is None else values


def fates_of(cohort: Cohort, plan: Plan) -> Fates:
    """Other deaths compete only for an absolute risk. Without a horizon, they censor, as in training."""
    competing = cohort.competing if plan.horizon else None
    nobody = np.zeros(len(cohort.time), dtype=bool)
    return Fates(in_study_unit(cohort, plan)[0], cohort.event, nobody if competing is None else competing)


def cases_and_survivors(fates: Fates, horizon: float) -> tuple[Flags, Flags]:
    """Who had the event by the horizon, and who was followed beyond it."""
    return fates.event & (fates.time <= horizon), fates.time > horizon


def equal_groups(scores: Floats, count: int) -> Integers:
    """Each patient's group, from 0 for the lowest scores. Equal scores stay together."""
    return np.asarray((percentiles(scores, np.sort(scores)) * count).astype(int))
