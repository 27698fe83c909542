"""The gene score within each of the plan's subgroups."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from fedsurv_client.compute.clinical.columns_in_use import Columns
from fedsurv_client.compute.clinical.modelled_patients import ModelledPatients
from fedsurv_client.compute.clinical.safeguards import Column, Safeguards
from fedsurv_common.arrays import Flags
from fedsurv_common.conditions import as_condition, column_of
from fedsurv_common.plan import Plan
from fedsurv_common.statistics.discrimination import harrell_c
from fedsurv_common.statistics.subdistribution import Influenced, fit_slope
from fedsurv_common.wire import fedsurv_pb2 as pb


def subgroup_results(
    columns: Columns, patients: ModelledPatients, plan: Plan, safeguards: Safeguards
) -> Iterator[pb.Subgroup]:
    outcomes = patients.outcomes
    for entry in dict.fromkeys(plan.subgroups):
        column = columns[column_of(entry)]
        for level, members in _members(entry, column, safeguards).items():
            own = outcomes.of(members)
            if not (members.any() and own.pairs and safeguards.admits_subgroup(members, outcomes.event)):
                continue
            scores = safeguards.tempered(patients.terms[members, -1])
            harrell = harrell_c(scores[None], own)
            blurred = partial(safeguards.of_subgroup, members=members, events=int(own.event.sum()))
            exact = Influenced(harrell.c_index[0], harrell.influence[0])
            c_index = blurred("c-index", exact, exact.standard_error)
            c_index.value = np.clip(c_index.value, 0, 1)
            result = pb.Subgroup(variable=entry, level=level, patients=len(own), c_index=c_index)
            if slope := fit_slope(scores, patients.fates.of(members).cause_specific):
                ratio = blurred("hazard ratio", slope.coefficient, slope.standard_error)
                result.log_hazard_ratio.CopyFrom(ratio)
            yield result


def _members(entry: str, column: Column, safeguards: Safeguards) -> dict[str, Flags]:
    """A patient whose value is unknown, or too rare to have a level, is in no subgroup."""
    condition = as_condition(entry)
    if condition is None:
        if column.levels is None:
            return {}
        return {
            level: (column.levels == level).to_numpy() for level in sorted(column.levels.dropna().unique())
        }
    values = column.levels if column.numbers is None else column.numbers
    if values is None:
        return {}
    known = (values if column.levels is None else column.levels).notna().to_numpy()
    if column.numbers is not None and column.levels is None:
        values = safeguards.for_conditions(column.numbers)
    try:
        holds = condition.holds(values)
    except ValueError:
        return {}  # The coordinator sees from Table 1 that the column is of the other kind, and says so.
    return {"yes": known & holds, "no": known & ~holds}
