"""Checks the chosen times against the table's other times and dates, and against their unit."""

from dataclasses import replace

import numpy as np

from fedsurv_client.data.checks.follow_up import median_follow_up
from fedsurv_client.data.cohort import DAYS_IN
from fedsurv_client.data.reading.clinical.durations import Durations, excess
from fedsurv_client.data.reading.clinical.headings import ENDPOINTS
from fedsurv_client.data.reading.clinical.outcome_records import Column, Records
from fedsurv_client.data.reading.clinical.times import TimeColumns, is_calendar_year, likely_times, readable
from fedsurv_client.data.reading.questions import Answer
from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.plan import TimeUnit

_FEWEST_TO_JUDGE = 10
_SHORTEST_MEDIAN_DAYS = 120
_LONGEST_MEDIAN_DAYS = 35 * DAYS_IN["years"]
_LONGEST_DAYS = 100 * DAYS_IN["years"]
_PLACEHOLDERS = (0, 9999, 99999)  # What tables give the living as a time of death.


def check_times(records: Records, chosen: TimeColumns, time: Floats, event: Floats) -> list[str]:
    """Raises where another column contradicts the times. If the site has stated `time`, it only warns."""
    main = replace(chosen.main, unit=records.stated.time_unit or chosen.main.unit)
    warnings = []
    for other in _times_of(records, "death") + _times_of(records, "contact"):
        if other.column is main.column:
            continue
        beyond = excess(time, main, records.highest(other.values), other)
        compare = _against_deaths if other.column.subject == "death" else _against_contacts
        problem, answers = compare(records, chosen, other, beyond, time, event)
        if answers and records.stated.time is None:
            raise records.ask(f"{problem}, and either may be the OS time", answers)
        if problem:
            warnings.append(f"{problem}. Check them.")
    return warnings + _longer_than_life(records, main, time)


def check_meaning(records: Records, chosen: TimeColumns, status: Column, time: Floats, event: Floats) -> None:
    """Asks where the time was chosen by a heading that leaves open whether it ends at the event."""
    column = chosen.main.column
    if records.stated.time is not None:
        return
    known = time[~np.isnan(time)]
    distinct = set(known.tolist())
    # A heading that names the endpoint is believed, unless a status seems to stand under it.
    is_doubtful = distinct <= {0, 1} if column.subject == records.endpoint else len(distinct) <= 2
    if is_doubtful and chosen.main.start is None and len(known) >= _FEWEST_TO_JUDGE:
        problem = f"column {column.name!r} has only one or two values, which is unlike a time"
        raise records.ask(problem, likely_times(records, "time"))

    if not records.is_overall or not (event == 1).any() or column.subject == "death":
        return
    if _times_of(records, "death"):
        return  # `check_times` has compared the times with these.
    confirmation = [records.answer(f"For the dead, {column.name!r} ends at their death", time=column.name)]
    has_visits = len(records.record_of_row) > len(records.identifiers)
    if column.subject == "contact" and "last" in column.name.casefold() and not has_visits:
        problem = f"the dead have no time but {column.name!r}, which may end at a visit before their death"
        raise records.ask(problem, confirmation)
    if column.subject == "" and status.subject in ("death", "OS") and (rival := _untimed_status(records)):
        problem = f"column {column.name!r} may be the time of {status.name!r} or of {rival.name!r}"
        raise records.ask(problem, confirmation)


def checked_unit(
    records: Records, chosen: TimeColumns, time: Floats, event: Flags
) -> tuple[TimeUnit | None, list[str]]:
    """The unit that is stated or named, and warnings. Raises if the times are implausible in a named one."""
    name = chosen.main.column.name
    stated = records.stated.time_unit
    named = chosen.main.unit or next((other.unit for other in chosen.censored), None)
    is_from_dates = chosen.main.start is not None
    doubt = _doubt_of_unit(named, time, event)
    if stated and named and stated != named and (is_from_dates or not doubt):
        answer = records.answer("Its own unit", time_unit=named)
        raise records.ask(f"column {name!r} is in {named}, not {stated}", [answer])
    if stated is None and doubt and not is_from_dates:
        units = sorted(DAYS_IN, key=lambda unit: _doubt_of_unit(unit, time, event) is not None)
        answers = [records.answer(f"The times are in {unit}", time_unit=unit) for unit in units]
        raise records.ask(f"column {name!r} is named as {named}, but then {doubt}", answers)

    unit = stated or named
    if unit and len(time) and time.max() * DAYS_IN[unit] > _LONGEST_DAYS:
        problem = f"time in {name!r} is {time.max():,.0f} {unit}, over a century"
        if stated is None:
            raise records.ask(f"the longest {problem}. Correct it or its unit, or empty the cell")
        return unit, [f"The longest {problem}. Check it, and the unit."]
    doubt = _doubt_of_unit(unit, time, event)
    return unit, [f"Check the unit of {name!r}: {doubt}."] if doubt else []


def _against_deaths(
    records: Records, chosen: TimeColumns, deaths: Durations, beyond: Floats, time: Floats, event: Floats
) -> tuple[str, list[Answer]]:
    """The disagreement, if any, and the answers to it. One that is harmless has none."""
    main = chosen.main.column
    is_dead = event == 1
    differs = is_dead & (abs(beyond) > 0)
    if not differs.any():
        return "", []
    pair = f"{main.name!r} and {deaths.column.name!r}"
    problem = f"{pair} give different times of death for {records.count(differs)}"
    # A column that names the endpoint may count from another day than the dates do.
    if main.subject == "OS" and deaths.start is not None and _is_shift(beyond[is_dead], time[is_dead]):
        return problem, []
    instead = {"time": deaths.column.name}
    if np.isnan(records.highest(deaths.values)[event == 0]).any():
        instead["censored_time"] = main.name
    answers = [records.answer(main, time=main.name), records.answer(deaths.column, **instead)]
    return problem, answers


def _against_contacts(
    records: Records, chosen: TimeColumns, contacts: Durations, beyond: Floats, time: Floats, event: Floats
) -> tuple[str, list[Answer]]:
    """As `_against_deaths`, for times of last contact."""
    main = chosen.main.column
    other = contacts.column
    is_later = beyond > 0
    if not is_later.any():
        return "", []
    problem = f"{other.name!r} follows {records.count(is_later)} for longer than {main.name!r} does"
    if main.subject != "OS" and not chosen.censored:
        answers = [records.answer(main, time=main.name), records.answer(other, time=other.name)]
        return problem, answers

    # A column that names the endpoint may censor the living early on purpose, or count from another day.
    after_death = is_later & (event == 1)
    if not after_death.any() or (main.subject == "OS" and _is_shift(beyond, time)):
        return problem, []
    as_read: dict[str, object] = {"time": main.name}
    if chosen.censored:
        as_read["censored_time"] = [each.column.name for each in chosen.censored]
    answers = [
        records.answer(f"{main.name!r} is right: the later contact was not with the patient", **as_read),
        records.answer(f"{other.name!r} is right, also for the dead", time=other.name),
    ]
    return (
        f"{records.count(after_death)} have their {other.name!r} after their death in {main.name!r}",
        answers,
    )


def _times_of(records: Records, subject: str) -> list[Durations]:
    """The times of "death" or of last "contact" that can be read. They check only the overall survival."""
    if not records.is_overall:
        return []
    columns = records.having(subject, "duration") + records.having(subject, "date")
    return [
        replace(times, values=np.where(np.isin(times.values, _PLACEHOLDERS), np.nan, times.values))
        for times in readable(records, [column for column in columns if not is_calendar_year(column)])
    ]


def _untimed_status(records: Records) -> Column | None:
    """The status of a relapse or of another endpoint that has no time of its own."""
    for subject in ("relapse", *sorted(ENDPOINTS.keys() - {"OS", "DSS"})):
        statuses = records.having(subject, "status")
        if statuses and not records.having(subject, "duration") and not records.having(subject, "date"):
            return statuses[0]
    return None


def _is_shift(beyond: Floats, time: Floats) -> bool:
    """Whether most times differ, and by little, as those from diagnosis and from surgery do."""
    known = np.isfinite(beyond)
    sizes = abs(beyond[known])
    if 2 * np.count_nonzero(sizes) <= len(sizes):
        return False
    return bool(np.median(sizes) < 0.5 * np.median(time[known]))


def _longer_than_life(records: Records, main: Durations, time: Floats) -> list[str]:
    """No endpoint's time can exceed the overall survival."""
    endpoints = sorted(ENDPOINTS.keys() - {"OS"}) if records.is_overall else ["OS"]
    columns = [column for endpoint in endpoints for column in records.having(endpoint, "duration")]
    warnings = []
    for other in readable(records, columns):
        beyond = excess(time, main, records.highest(other.values), other)
        exceeds = beyond > 0 if records.is_overall else beyond < 0
        longer, shorter = (other, main) if records.is_overall else (main, other)
        if exceeds.any():
            warnings.append(
                f"{longer.column.name!r} exceeds the overall survival in {shorter.column.name!r} for "
                f"{records.count(exceeds)}. Check them."
            )
    return warnings


def _doubt_of_unit(unit: TimeUnit | None, time: Floats, event: Flags) -> str | None:
    if unit is None or len(time) < _FEWEST_TO_JUDGE:
        return None
    median = median_follow_up(time, event) or float(time.max())
    median_days = median * DAYS_IN[unit]
    is_short = median_days < _SHORTEST_MEDIAN_DAYS and time.max() * DAYS_IN[unit] < 1.5 * DAYS_IN["years"]
    if is_short or median_days > _LONGEST_MEDIAN_DAYS:
        return f"the median follow-up is {median:,.4g} {unit}, which is implausible"
    return None
