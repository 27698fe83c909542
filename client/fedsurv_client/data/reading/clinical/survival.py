"""An endpoint's time and status for each record. A contradiction stops the reading, and doubts are asked."""

from dataclasses import dataclass

import numpy as np

from fedsurv_client.data.reading.cells import examples
from fedsurv_client.data.reading.clinical import events, times
from fedsurv_client.data.reading.clinical.missing_outcomes import check_missing_outcomes
from fedsurv_client.data.reading.clinical.outcome_records import Records
from fedsurv_client.data.reading.clinical.status_checks import check_status, gather_evidence
from fedsurv_client.data.reading.clinical.statuses import Status
from fedsurv_client.data.reading.clinical.time_checks import check_meaning, check_times, checked_unit
from fedsurv_client.data.reading.cohort_toml import Endpoint
from fedsurv_common.arrays import Floats
from fedsurv_common.plan import TimeUnit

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
    evidence = gather_evidence(records, status, column)
    warnings = check_status(records, status, column, evidence)

    event = records.highest(status.events)
    chosen = times.with_times_of_the_living(records, chosen, event)
    time, code_warnings = _without_codes_for_gaps(times.times_of_records(records, chosen, status.events))
    warnings += code_warnings
    warnings += check_missing_outcomes(records, chosen, status, time, evidence)
    warnings += check_times(records, chosen, time, event)
    usable = (time >= 0) & ~np.isnan(event)
    unit, unit_warnings = checked_unit(records, chosen, time[usable], event[usable] == 1)
    warnings += unit_warnings
    check_meaning(records, chosen, status.column, time, event)

    used = _as_stated(records, chosen, named_status, unit)
    checked_against = [each.column.name for each in evidence if each.column is not status.column]
    return Survival(time, event, used, _how_read(used, status, checked_against), warnings)


def _as_stated(
    records: Records, chosen: times.TimeColumns, status: Status | None, unit: TimeUnit | None
) -> Endpoint:
    """The keys of cohort.toml that state this reading."""
    censored = [other.column.name for other in chosen.censored]
    found = {
        "parameter": records.parameter,
        "time": chosen.main.column.name,
        "censored_time": tuple(censored) if len(censored) > 1 else next(iter(censored), None),
        "start_date": next((each.start.name for each in (chosen.main, *chosen.censored) if each.start), None),
        "time_unit": unit,
    }
    if status is not None:
        found |= {
            "event": status.column.name,
            "event_values": tuple(status.meaning(1)),
            "censored_values": tuple(status.meaning(0)),
        }
    return records.stated.model_copy(update=found)


def _how_read(used: Endpoint, status: Status, checked_against: list[str]) -> dict[str, str]:
    time = repr(used.time)
    if names := used.censored_times:
        latest = "the latest of " if len(names) > 1 else ""
        time += f", or {latest}{examples(names, 5)} if censored"
    if used.start_date:
        time += f", counted from {used.start_date!r}"
    time += f", in {used.time_unit or 'a unit that is not stated'}"
    if used.parameter:
        time += f", in the rows of {used.parameter!r}"
    meanings = {"the event": used.event_values, "censored": used.censored_values}
    coding = ", ".join(
        f"{examples(map(str, codes), 5)} is {word}" for word, codes in meanings.items() if codes
    )
    status_text = (
        f"{used.event!r}: {coding}" if used.event else f"the event is a value in {status.column.name!r}"
    )
    if checked_against:
        status_text += f"; checked against {examples(checked_against, 6)}"
    return {"time": time, "status": status_text}


def _without_codes_for_gaps(time: Floats) -> tuple[Floats, list[str]]:
    """A 999 or 9999 is no time if it is far above all others, or is the longest and the commonest."""
    longest = np.nanmax(time, initial=0)
    if longest not in _CODES_FOR_GAPS:
        return time, []
    is_longest = time == longest
    others = time[time < longest]
    is_far_above = others.max(initial=0) <= longest / 2
    is_commonest = is_longest.sum() > np.unique(others, return_counts=True)[1].max(initial=2)
    if not (is_far_above or is_commonest):
        return time, []
    warning = f"A time of {longest:.0f} was read as a code for unknown ({is_longest.sum():,})."
    return np.where(is_longest, np.nan, time), [warning]
