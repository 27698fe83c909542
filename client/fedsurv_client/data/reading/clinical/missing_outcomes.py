"""Checks who lacks an outcome. Leaving out mostly the living, or mostly the dead, would bias a study."""

import numpy as np

from fedsurv_client.data.reading.clinical.outcome_records import Records
from fedsurv_client.data.reading.clinical.status_checks import Evidence
from fedsurv_client.data.reading.clinical.statuses import Status
from fedsurv_client.data.reading.clinical.times import TimeColumns, likely_times
from fedsurv_client.data.reading.questions import Answer
from fedsurv_common.arrays import Flags, Floats

# By how much the share without an outcome may differ between the two groups.
_WARNING_GAP = 0.1
_REFUSAL_GAP = 0.25
_REFUSAL_GAP_OF_FEW = 0.5  # For under five patients.


def check_missing_outcomes(
    records: Records, chosen: TimeColumns, status: Status, time: Floats, evidence: list[Evidence]
) -> list[str]:
    """Raises if the losses are very uneven, unless the site accepts them. Returns warnings."""
    event = records.highest(status.events)
    lacks_status = np.isnan(event) & (time >= 0)
    _check_tick_box(records, status, event, lacks_status)

    known_event = event
    for each in evidence:
        if not each.is_unsigned:
            known_event = np.where(np.isnan(known_event), each.events, known_event)
    lacks_outcome = ~(time >= 0) | np.isnan(event)
    warnings = []
    for had_event, who in enumerate(("living", "dead") if records.is_overall else ("censored", "affected")):
        group = known_event == had_event
        others = known_event == 1 - had_event
        is_zero_a_placeholder = 2 * (time[group] == 0).sum() > group.sum()
        lost = lacks_outcome | ((time == 0) & is_zero_a_placeholder)
        count = int(lost[group].sum())
        gap = _share(lost, group) - _share(lost, others)
        if count < 3 or gap < _WARNING_GAP or not others.any():
            continue

        is_status_lacking = 2 * lacks_status[group].sum() > count
        times = chosen.censored[0] if chosen.censored and not had_event else chosen.main
        lacking = status.column if is_status_lacking else times.column
        problem = (
            f"{count:,} of the {group.sum():,} {who} patients have no usable value in {lacking.name!r}, "
            f"against {lost[others].sum():,} of the {others.sum():,} others. Leaving them out "
            "biases the study"
        )
        if records.stated.accept_uneven_losses or gap < (_REFUSAL_GAP if count >= 5 else _REFUSAL_GAP_OF_FEW):
            warnings.append(f"{problem}.")
            continue
        answers = [] if lacking is status.column else _other_sources(records, chosen, had_event, group & lost)
        remedy = 'Fill these in, or name a file with further rows as follow_up = "FILE"'
        raise records.ask(f"{problem}. {remedy}", [*answers[:4], _acceptance(records)])
    return warnings


def _check_tick_box(records: Records, status: Status, event: Floats, lacks_status: Flags) -> None:
    """A box that is ticked for the dead and left empty for the living gives a column with one value."""
    stated = records.stated
    found = set(event[~np.isnan(event)])
    has_blanks = lacks_status.sum() > max(2, len(event) / 10) and not stated.unknown_values
    if len(found) != 1 or not has_blanks or stated.accept_uneven_losses:
        return
    name = status.column.name
    if found == {1}:
        keys = {"event_values": status.meaning(1), "censored_values": [""]}
    else:
        keys = {"censored_values": status.meaning(0), "event_values": [""]}
    answer = records.answer(
        f"An empty cell means {'censored' if found == {1} else 'the event'}", event=name, **keys
    )
    problem = f"column {name!r} has one value, and is empty for {records.count(lacks_status)}"
    raise records.ask(problem, [answer, _acceptance(records)])


def _acceptance(records: Records) -> Answer:
    return records.answer("They are truly unknown: leave these patients out", accept_uneven_losses=True)


def _share(chosen: Flags, group: Flags) -> float:
    return float(chosen[group].mean()) if group.any() else 0.0


def _other_sources(records: Records, chosen: TimeColumns, had_event: int, lost: Flags) -> list[Answer]:
    """Answers that take the lost patients' times from a column that has most of them."""
    main = chosen.main.column
    answers = []
    for answer in likely_times(records, "time", besides=main):
        column = records.columns[answer.keys["time"]]
        is_filled = records.has_any(column, set(column.values))
        if column.heading.bears_on_outcome and column not in chosen.columns and _share(is_filled, lost) > 0.5:
            at_event, censored = (column, chosen.columns[-1]) if had_event else (main, column)
            answers.append(records.answer(column, time=at_event.name, censored_time=censored.name))
    return answers
