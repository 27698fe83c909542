"""An endpoint's time and status for each record. A contradiction stops the reading, and doubts are asked."""

from dataclasses import dataclass

import numpy as np

from fedsurv_client.data.checks.follow_up import median_follow_up
from fedsurv_client.data.cohort import DAYS_IN
from fedsurv_client.data.reading.cells import examples
from fedsurv_client.data.reading.clinical import events, times
from fedsurv_client.data.reading.clinical.outcome_records import Records
from fedsurv_client.data.reading.clinical.statuses import Status
from fedsurv_client.data.reading.clinical.witnesses import Witness, check_status, find_witnesses
from fedsurv_client.data.reading.cohort_toml import Endpoint
from fedsurv_client.data.reading.questions import Answer
from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.plan import TimeUnit

_FEWEST_TO_JUDGE = 10
_SHORTEST_MEDIAN_DAYS = 120
_LONGEST_MEDIAN_DAYS = 35 * DAYS_IN["years"]
_LONGEST_DAYS = 100 * DAYS_IN["years"]
_CODES_FOR_GAPS = (999, 9999, 99999)


@dataclass(frozen=True)
class Survival:
    time: Floats  # NaN where unknown, as is `event`, which is otherwise 0 or 1.
    event: Floats
    endpoint: Endpoint  # All that was stated or inferred.
    how_read: dict[str, str]
    warnings: list[str]


def read_survival(records: Records) -> Survival:
    chosen = times.choose_times(records)
    column = chosen.main.column
    named_status = events.choose_status(records, column, bool(chosen.censored))
    status = named_status or events.events_by_presence(records, column, bool(chosen.censored))
    witnesses = find_witnesses(records, status, column)
    warnings = check_status(records, status, column, witnesses)

    event = records.highest(status.events)
    chosen = times.with_times_of_the_living(records, chosen, event)
    time = _without_codes_for_gaps(times.times_of_records(records, chosen, status.events), warnings)
    warnings += _check_losses(records, chosen, status, time, witnesses)
    warnings += times.check_times(records, chosen, time, event)
    usable = (time >= 0) & ~np.isnan(event)
    unit = _unit(records, chosen, time[usable], event[usable] == 1, warnings)
    times.check_meaning(records, chosen, status.column, time, event)

    censored = [other.column.name for other in chosen.censored]
    start = next((each.start.name for each in (chosen.main, *chosen.censored) if each.start), None)
    found = {
        "parameter": records.parameter,
        "time": column.name,
        "censored_time": tuple(censored) if censored[1:] else next(iter(censored), None),
        "start_date": start,
        "time_unit": unit,
    }
    if named_status is not None:
        found |= {
            "event": status.column.name,
            "event_values": tuple(status.meaning(1)),
            "censored_values": tuple(status.meaning(0)),
        }
    used = records.stated.model_copy(update=found)
    agreeing = [each.column.name for each in witnesses if each.column is not status.column]
    return Survival(time, event, used, _how_read(used, status, agreeing), warnings)


def _how_read(used: Endpoint, status: Status, checked_against: list[str]) -> dict[str, str]:
    time = repr(used.time)
    if names := used.censored_times:
        time += f", or {'the latest of ' * (len(names) > 1)}{examples(names, 5)} if censored"
    if used.start_date:
        time += f", counted from {used.start_date!r}"
    time += f", in {used.time_unit or 'a unit that is not stated'}"
    if used.parameter:
        time += f", in the rows of {used.parameter!r}"
    meanings = {"the event": used.event_values, "censored": used.censored_values}
    coding = ", ".join(
        f"{examples(map(str, codes), 5)} is {word}" for word, codes in meanings.items() if codes
    )
    told = f"{used.event!r}: {coding}" if used.event else f"the event is a value in {status.column.name!r}"
    if checked_against:
        told += f"; checked against {examples(checked_against, 6)}"
    return {"time": time, "status": told}


def _without_codes_for_gaps(time: Floats, warnings: list[str]) -> Floats:
    """A 999 or 9999 is no time if it is far above all others, or is the longest and the commonest."""
    longest = np.nanmax(time, initial=0)
    if longest not in _CODES_FOR_GAPS:
        return time
    is_longest = time == longest
    others = time[time < longest]
    is_far_above = others.max(initial=0) <= longest / 2
    is_commonest = is_longest.sum() > np.unique(others, return_counts=True)[1].max(initial=2)
    if not (is_far_above or is_commonest):
        return time
    warnings.append(f"A time of {longest:.0f} was read as a code for unknown ({is_longest.sum():,}).")
    return np.where(is_longest, np.nan, time)


def _check_losses(
    records: Records, chosen: times.TimeColumns, status: Status, time: Floats, witnesses: list[Witness]
) -> list[str]:
    """Leaving out mostly the living, or mostly the dead, would bias all that is learnt from the rest."""
    event = records.highest(status.events)
    known = event
    for witness in witnesses:
        known = known if witness.is_unsigned else np.where(np.isnan(known), witness.events, known)
    lacks_status = np.isnan(event) & (time >= 0)
    name = status.column.name
    accept = records.answer("They are truly unknown: leave these patients out", accept_uneven_losses=True)
    is_accepted = records.stated.accept_uneven_losses

    # A box that is ticked for the dead and left empty for the living gives a column with one value.
    told = set(event[~np.isnan(event)])
    has_blanks = lacks_status.sum() > max(2, len(event) / 10) and not records.stated.unknown_values
    if len(told) == 1 and has_blanks and not is_accepted:
        blank, given = (
            ("censored_values", "event_values") if told == {1} else ("event_values", "censored_values")
        )
        keys = {"event": name, given: status.meaning(told.pop()), blank: [""]}
        answer = records.answer(
            f"An empty cell means {'censored' if blank[0] == 'c' else 'the event'}", **keys
        )
        raise records.ask(
            f"column {name!r} has one value, and is empty for {records.count(lacks_status)}", [answer, accept]
        )

    is_lost = ~(time >= 0) | np.isnan(event)
    warnings = []
    for group, who in enumerate(("living", "dead") if records.is_overall else ("censored", "affected")):
        ours = known == group
        theirs = known == 1 - group
        # A time of 0 for most of a group is a placeholder too.
        lost = is_lost | ((time == 0) & (2 * (time[ours] == 0).sum() > ours.sum()))
        count = int(lost[ours].sum())
        gap = _share(lost, ours) - _share(lost, theirs)
        if count < 3 or gap < 0.1 or not theirs.any():
            continue
        columns = (
            [other.column for other in chosen.censored]
            if group == 0 and chosen.censored
            else [chosen.main.column]
        )
        lacking = name if 2 * lacks_status[ours].sum() > count else columns[0].name
        problem = (
            f"{count:,} of the {ours.sum():,} {who} patients have no usable value in {lacking!r}, against "
            f"{lost[theirs].sum():,} of the {theirs.sum():,} others. Leaving them out biases the study"
        )
        if is_accepted or gap < (0.25 if count >= 5 else 0.5):
            warnings.append(f"{problem}.")
            continue
        answers = [] if lacking == name else _other_sources(records, chosen, group, ours & lost)
        remedy = 'Fill these in, or name a file with further rows as follow_up = "FILE"'
        raise records.ask(f"{problem}. {remedy}", [*answers[:4], accept])
    return warnings


def _share(chosen: Flags, group: Flags) -> float:
    return float(chosen[group].mean()) if group.any() else 0.0


def _other_sources(records: Records, chosen: times.TimeColumns, group: int, lost: Flags) -> list[Answer]:
    """Answers that take the lost patients' times from a column that has most of them."""
    main = chosen.main.column
    answers = []
    for answer in times.likely_times(records, "time", besides=main):
        column = records.columns[answer.keys["time"]]
        values = set(column.values)
        is_filled = records.highest(np.array([cell in values for cell in column.cells], dtype=float)) == 1
        if column.heading.bears_on_outcome and column not in chosen.columns and _share(is_filled, lost) > 0.5:
            at_event, censored = (column, chosen.columns[-1]) if group else (main, column)
            answers.append(records.answer(column, time=at_event.name, censored_time=censored.name))
    return answers


def _unit(
    records: Records, chosen: times.TimeColumns, time: Floats, event: Flags, warnings: list[str]
) -> TimeUnit | None:
    """The unit that is stated or named, if the times are plausible in it."""
    name = chosen.main.column.name
    stated = records.stated.time_unit
    named = chosen.main.unit or next((other.unit for other in chosen.censored), None)
    doubt = _doubt_of_unit(named, time, event)
    if stated and named and stated != named and (chosen.main.start or not doubt):
        raise records.ask(
            f"column {name!r} is in {named}, not {stated}", [records.answer("Its own unit", time_unit=named)]
        )
    if stated is None and doubt and not chosen.main.start:
        answers = [
            records.answer(f"The times are in {unit}", time_unit=unit)
            for unit in sorted(DAYS_IN, key=lambda unit: _doubt_of_unit(unit, time, event) is not None)
        ]
        raise records.ask(f"column {name!r} is named as {named}, but then {doubt}", answers)
    unit = stated or named
    if unit and len(time) and time.max() * DAYS_IN[unit] > _LONGEST_DAYS:
        problem = f"time in {name!r} is {time.max():,.0f} {unit}, over a century"
        if stated is None:
            raise records.ask(f"the longest {problem}. Correct it or its unit, or empty the cell")
        warnings.append(f"The longest {problem}. Check it, and the unit.")
    elif doubt := _doubt_of_unit(unit, time, event):
        warnings.append(f"Check the unit of {name!r}: {doubt}.")
    return unit


def _doubt_of_unit(unit: TimeUnit | None, time: Floats, event: Flags) -> str | None:
    if unit is None or len(time) < _FEWEST_TO_JUDGE:
        return None
    median = median_follow_up(time, event) or float(time.max())
    is_short = (
        median * DAYS_IN[unit] < _SHORTEST_MEDIAN_DAYS and time.max() * DAYS_IN[unit] < 1.5 * DAYS_IN["years"]
    )
    if is_short or median * DAYS_IN[unit] > _LONGEST_MEDIAN_DAYS:
        return f"the median follow-up is {median:,.4g} {unit}, which is implausible"
    return None
