"""The small-count rule, and the rounding that keeps exact counts out of released statistics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import nan

import numpy as np
from google.protobuf.message import Message

from fedsurv_client.compute.evaluation import ExactEvaluation
from fedsurv_client.compute.evaluation.adjustment import CompleteCases
from fedsurv_client.compute.exact import CohortSize
from fedsurv_client.privacy.life_tables import rounded_table
from fedsurv_client.privacy.policy import Policy
from fedsurv_common.arrays import Flags
from fedsurv_common.statistics.life_table import LifeTable
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import encode_life_table

# An exact c-index is a fraction whose denominator, the number of pairs, tells of the events and censoring.
# Its third decimal is released only where pairs are expected to outnumber the values that it can take.
_PAIRS_FOR_THREE_DECIMALS = 2000
_LEAST_ADJUSTED_EVENTS = 2  # In smallest counts: by default, the 10 that a whole cohort needs.


@dataclass(frozen=True)
class ReleasedCount:
    count: int
    at_least: bool


def released_count(count: int, total: int, smallest_count: int) -> ReleasedCount:
    """A count of `total`, as a lower bound if its complement is small. Zero is hidden among those."""
    if smallest_count > 1 and total - count < smallest_count:
        return ReleasedCount(total - smallest_count, at_least=True)
    return ReleasedCount(count, at_least=False)


def estimated_events(outcomes: Outcomes, counted: Flags) -> int:
    """The cohort's number of events, as the patients who are counted suggest it."""
    return round(float(outcomes.event[counted].mean()) * len(outcomes))


def released_size(outcomes: Outcomes, policy: Policy, counted: Flags | None = None) -> CohortSize:
    if counted is None:
        counted = np.ones(len(outcomes), dtype=bool)
    events = released_count(estimated_events(outcomes, counted), len(outcomes), policy.smallest_count).count
    pairs = round(outcomes.of(counted).pairs / counted.mean() ** 2)
    return CohortSize(max(events, 1), max(pairs, 1), policy.folds(len(outcomes), events))


def release_summary(exact: pb.Answer, smallest_count: int) -> pb.Answer:
    answer = pb.Answer(summary=exact.summary)
    summary = answer.summary
    events = released_count(summary.events, summary.patients, smallest_count)
    summary.events = events.count
    summary.events_at_least = events.at_least
    for reason, count in exact.summary.left_out.items():
        summary.left_out[reason] = count if count >= smallest_count else 0
    return answer


def release_evaluation(exact: ExactEvaluation, smallest_count: int, secret_seed: int) -> pb.Answer:
    """`secret_seed` is the site's own, and the same for the same data."""
    answer = pb.Answer()
    answer.CopyFrom(exact.answer)
    evaluation = answer.evaluation
    _round_life_tables(evaluation, exact.tables_on_grid, smallest_count, secret_seed)
    if smallest_count == 1:
        return answer
    if evaluation.events < smallest_count:
        raise ValueError("the cohort has too few events to release anything")

    events = released_count(evaluation.events, evaluation.patients, smallest_count)
    evaluation.events = events.count
    evaluation.events_at_least = events.at_least
    if exact.uno_support < smallest_count:  # It would rest on few events, or differ from Harrell's by few.
        for performance in evaluation.performances:
            performance.uno_c = nan
    if evaluation.adjustment.patients:
        _limit_adjustment(evaluation, exact.complete_cases, smallest_count)

    # From released counts alone, so that the choice itself tells nothing new.
    expected_pairs = evaluation.patients * evaluation.events / 2 / exact.strata
    _round(answer, _roundings(3 if expected_pairs >= _PAIRS_FOR_THREE_DECIMALS else 2))
    return answer


def _limit_adjustment(evaluation: pb.Evaluation, cases: CompleteCases, smallest_count: int) -> None:
    adjustment = evaluation.adjustment
    # Someone who knows the covariates knows who ranks first by them, and would see her outcome in these.
    # The clinical model's c-index, which has noise for that, takes their place.
    adjustment.covariates_c_index = adjustment.combined_c_index = adjustment.gain_se = nan
    if cases.events < _LEAST_ADJUSTED_EVENTS * smallest_count:
        adjustment.patients = 0
        for field in adjustment.DESCRIPTOR.fields:
            if field.type == field.TYPE_DOUBLE:
                setattr(adjustment, field.name, nan)
    elif len(cases.gaps) > 1:
        # Beside Table 1's gaps in each covariate, the exact number would give the few who lack two, or the
        # few gaps that the table hides. This bound follows from the table.
        most_gaps = sum(max(gaps, smallest_count) for gaps in cases.gaps)
        adjustment.patients = max(evaluation.patients - most_gaps, _LEAST_ADJUSTED_EVENTS * smallest_count)
        adjustment.patients_at_least = True
    else:
        patients = released_count(adjustment.patients, evaluation.patients, smallest_count)
        adjustment.patients = patients.count
        adjustment.patients_at_least = patients.at_least


Rounding = Callable[[float], float]


def _roundings(c_index_decimals: int) -> dict[str, Rounding]:
    """By the name of the field. A number with no rule here cannot leave."""

    def to_decimals(decimals: int) -> Rounding:
        return lambda value: float(np.round(value, decimals))

    def to_two_digits(value: float) -> float:
        return float(f"{value:.2g}")

    c_indices = ("c_index", "uno_c", "quantiles", "covariates_c_index", "combined_c_index")
    errors = ("c_index_se", "difference_se", "log_hazard_ratio_se", "gain_se")
    return (
        dict.fromkeys(c_indices, to_decimals(c_index_decimals))
        | dict.fromkeys((*errors, "proportional_hazards_p"), to_two_digits)
        | {"values": to_decimals(2), "log_hazard_ratio": to_decimals(3)}
        | dict.fromkeys(("horizon", "times"), float)  # These are round already, and no patient's own.
    )


def _round(message: Message, roundings: dict[str, Rounding]) -> None:
    for field, value in message.ListFields():
        if field.type == field.TYPE_MESSAGE:
            for part in value if field.is_repeated else [value]:
                _round(part, roundings)
        elif field.type == field.TYPE_DOUBLE and field.is_repeated:
            value[:] = [roundings[field.name](each) for each in value]
        elif field.type == field.TYPE_DOUBLE:
            setattr(message, field.name, roundings[field.name](value))


def _round_life_tables(
    evaluation: pb.Evaluation, tables: Sequence[LifeTable], smallest_count: int, secret_seed: int
) -> None:
    """Replaces the exact tables, which hold each patient's own time."""
    groups = evaluation.risk_groups
    if any(group.patients < smallest_count for group in groups):
        del groups[:]
        return
    for place, (group, table) in enumerate(zip(groups, tables, strict=True)):
        key = f"{secret_seed} group {place} of {len(groups)}".encode()
        group.life_table.CopyFrom(encode_life_table(rounded_table(table, smallest_count, key)))
