"""Each patient's time: by the likeliest columns, checked against every other time and date."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from fedsurv_client.data.reading.cells import examples, is_number, is_text, squashed
from fedsurv_client.data.reading.clinical.durations import (
    Durations,
    excess,
    looks_like_dates,
    read_durations,
    start_columns,
)
from fedsurv_client.data.reading.clinical.headings import ENDPOINTS, Measure
from fedsurv_client.data.reading.clinical.outcome_records import Column, Records
from fedsurv_client.data.reading.questions import Answer, Question
from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.errors import FedsurvError

_FEWEST_TO_JUDGE = 10
_VISIT_WORDS = ("visit", "repeatinstance", "redcapevent", "timepoint", "followup")


@dataclass(frozen=True)
class TimeColumns:
    main: Durations  # Everyone's time, or only the events' if there are others.
    censored: tuple[Durations, ...] = ()  # A censored patient's time is the latest of these.

    @property
    def columns(self) -> list[Column]:
        return [times.column for times in (self.main, *self.censored)]


def choose_times(records: Records) -> TimeColumns:
    stated = records.stated
    censored = [records.named(name, "censored_time") for name in stated.censored_times]
    if stated.time is not None:
        main = read_durations(records, records.named(stated.time, "time"))
    else:
        candidates, contacts = _candidates(records)
        main = _one_of(records, candidates)
        censored = censored or contacts
        if looks_like_dates(main):
            example = main.column.values[0]
            problem = (
                f"column {main.column.name!r} seems to hold dates, such as {example}. Add one of durations"
            )
            raise records.ask(problem, likely_times(records, "time"))
    chosen = TimeColumns(main, tuple(read_durations(records, column) for column in censored))
    for other in chosen.censored:
        if (main.unit is None) != (other.unit is None) and stated.time_unit is None and main.column.values:
            unit = main.unit or other.unit
            problem = f"only one of {main.column.name!r} and {other.column.name!r} names its unit"
            raise records.ask(problem, [records.answer(f"Both are in {unit}", time_unit=unit)])
    return chosen


def with_times_of_the_living(records: Records, chosen: TimeColumns, event: Floats) -> TimeColumns:
    """ICGC, among others, gives a survival time only to the dead, and the living a time of follow-up."""
    main = chosen.main
    if chosen.censored or records.stated.time is not None or main.column.subject != "OS":
        return chosen
    is_lacking = np.isnan(records.highest(main.values))[event == 0]
    contacts = _readable(records, _having(records, "contact", "duration"))
    contacts = [other for other in contacts if (other.unit is None) == (main.unit is None)]
    if not contacts or 2 * is_lacking.sum() <= len(is_lacking):
        return chosen
    return TimeColumns(main, tuple(contacts if is_lacking.all() else [main, *contacts]))


def likely_times(records: Records, key: str, besides: Column | None = None) -> list[Answer]:
    columns = [
        column
        for column in records.columns.values()
        if column is not besides
        and column.values
        and (column.measure == "date" or (column.measure == "duration" and not is_text(column.values[:20])))
    ]
    columns.sort(key=lambda column: (not column.heading.bears_on_outcome, column.heading.measure is None))
    return [records.answer(column, **{key: column.name}) for column in columns]


def times_of_records(records: Records, chosen: TimeColumns, row_events: Floats) -> Floats:
    """One time for each record. Of several visits, the last one counts, or the first that has the event."""
    events = records.highest(row_events)
    main = chosen.main
    if chosen.censored:
        seen = np.fmax.reduce([records.highest(other.in_unit_of(main)) for other in chosen.censored])
        at_event = records.lowest(main.values)
        _refuse_conflicts(records, (events == 1) & (records.highest(main.values) > at_event))
        # The last visit may be long before a death. It stands in only if the other deaths fall on theirs.
        both = (events == 1) & np.isfinite(at_event + seen)
        if both.any() and np.allclose(at_event[both], seen[both], rtol=0.03):
            at_event = np.where(np.isnan(at_event), seen, at_event)
        return np.where(events == 1, at_event, seen)

    times = np.where(np.isnan(row_events) & (events[records.record_of_row] == 1), np.nan, main.values)
    latest = records.highest(times)
    at_event = records.lowest(np.where(row_events == 1, times, np.nan))
    last_without = records.highest(np.where(row_events == 0, times, np.nan))
    is_fatal = records.endpoint in ("OS", "DSS")
    _refuse_conflicts(records, (last_without >= at_event) | (is_fatal & (latest > at_event)))
    varies = latest > records.lowest(times)
    has_visits = any(word in squashed(name) for name in records.columns for word in _VISIT_WORDS)
    if varies.any() and not (has_visits or main.column.subject == "contact" or records.description.visits):
        problem = f"{records.count(varies)} have several rows, with different outcomes. Keep the right one"
        raise records.ask(problem, [Answer("The rows are visits, and the last counts", {"visits": True})])
    return np.where(events == 1, at_event, latest)


def check_times(records: Records, chosen: TimeColumns, time: Floats, event: Floats) -> list[str]:
    """Raises where another column gives other times of death, or shows that `time` ends too soon."""
    main = replace(chosen.main, unit=records.stated.time_unit or chosen.main.unit)
    is_stated = records.stated.time is not None
    # A column that names the endpoint may count from another day than the dates do, or be cut off on purpose.
    is_own = main.column.subject == records.endpoint
    warnings = []
    for other in _other_times(records, chosen):
        is_death = other.column.subject == "death"
        compared = (event == 1) if is_death else (event == 0)
        beyond = excess(time, main, records.highest(other.values), other)
        pair = f"{main.column.name!r} and {other.column.name!r}"
        if is_death:
            differs = compared & (abs(beyond) > 0)
            problem = f"{pair} give different times of death for {records.count(differs)}"
            is_shifted = other.start is not None and _is_shift(beyond[compared], time[compared])
            is_grave = not (is_own and is_shifted)
        else:
            differs = beyond > 0
            who = records.count(differs)
            problem = f"{other.column.name!r} follows {who} for longer than {main.column.name!r} does"
            is_grave = not is_own and not chosen.censored
            after_death = differs & (event == 1)
            is_shifted = is_own and _is_shift(beyond, time)
            if after_death.any() and not (is_stated or is_grave or is_shifted):
                raise _ask_of_contact_after_death(records, chosen, other.column, after_death)
        if not differs.any():
            continue
        if is_stated or not is_grave:
            warnings.append(f"{problem}. Check them.")
            continue
        instead = {"time": other.column.name}
        if is_death and np.isnan(records.highest(other.values)[event == 0]).any():
            instead["censored_time"] = main.column.name
        answers = [
            records.answer(main.column, time=main.column.name),
            records.answer(other.column, **instead),
        ]
        raise records.ask(f"{problem}, and either may be the {records.endpoint} time", answers)
    return warnings + _longer_than_life(records, main, time)


def check_meaning(records: Records, chosen: TimeColumns, status: Column, time: Floats, event: Floats) -> None:
    """Asks where the time was chosen by a heading that leaves open whether it ends at the event."""
    column = chosen.main.column
    if records.stated.time is not None:
        return
    known = time[~np.isnan(time)]
    if chosen.main.start is None and len(known) >= _FEWEST_TO_JUDGE and len(np.unique(known)) <= 2:
        problem = f"column {column.name!r} has only one or two values, which is unlike a time"
        raise records.ask(problem, likely_times(records, "time"))

    if not records.is_overall or not (event == 1).any():
        return
    if any(other.column.subject == "death" for other in _other_times(records, chosen)):
        return  # The times of death have been checked against that column.
    confirmation = [records.answer(f"For the dead, {column.name!r} ends at their death", time=column.name)]
    has_visits = len(records.record_of_row) > len(records.identifiers)
    if column.subject == "contact" and "last" in column.name.casefold() and not has_visits:
        problem = f"the dead have no time but {column.name!r}, which may end at a visit before their death"
        raise records.ask(problem, confirmation)
    is_paired = column.subject != "" or status.subject not in ("death", "OS")
    for subject in () if is_paired else ("relapse", *sorted(ENDPOINTS.keys() - {"OS", "DSS"})):
        rivals = records.having(subject, "status")
        if rivals and not records.having(subject, "duration") and not records.having(subject, "date"):
            problem = f"column {column.name!r} may be the time of {status.name!r} or of {rivals[0].name!r}"
            raise records.ask(problem, confirmation)


def _ask_of_contact_after_death(
    records: Records, chosen: TimeColumns, contact: Column, after_death: Flags
) -> Question:
    name = chosen.main.column.name
    censored = {"censored_time": [each.column.name for each in chosen.censored]} if chosen.censored else {}
    answers = [
        records.answer(
            f"{name!r} is right: the later contact was not with the patient", time=name, **censored
        ),
        records.answer(f"{contact.name!r} is right, also for the dead", time=contact.name),
    ]
    problem = f"{records.count(after_death)} have their {contact.name!r} after their death in {name!r}"
    return records.ask(f"{problem}. Correct the table, if one is wrong", answers)


def _candidates(records: Records) -> tuple[list[Column], list[Column]]:
    """Columns that should all give the time and, if those are only of deaths, the columns of last contact."""
    if own := _having(records, records.endpoint, "duration"):
        return own, []
    own_dates = _having(records, records.endpoint, "date")
    if records.is_overall:
        plain = [
            column for column in _having(records, "", "duration") if column.heading.measure == "duration"
        ]
        if _having(records, "contact", "duration"):  # Then a bare `day` or `duration` is of something else.
            plain = [
                column for column in plain if re.search("time|days|weeks|months|years", column.name, re.I)
            ]
        unitless = [column for column in plain if column.heading.unit is None]
        if unitless:
            return [column for column in unitless if squashed(column.name) == "time"] or unitless, []
        deaths = _having(records, "death", "duration")
        if plain and not _lack_the_dead(plain, deaths):
            return plain, []
        contacts = _having(records, "contact", "duration") + plain
        if deaths or contacts or not own_dates:
            deaths, contacts = _completed_by_dates(records, deaths, contacts)
        if deaths or contacts:
            return (deaths, contacts) if deaths else (contacts, [])
    if own_dates:
        return own_dates, []
    problem = f"no column holds the {records.endpoint} time, among {examples(records.columns, 30)}"
    raise records.ask(problem, likely_times(records, "time"))


def _completed_by_dates(
    records: Records, deaths: list[Column], contacts: list[Column]
) -> tuple[list[Column], list[Column]]:
    """The durations until death and until the last contact, with dates in place of those that are lacking."""
    death_dates = _having(records, "death", "date")
    if not deaths and (not contacts or _lack_the_dead(contacts, death_dates)):
        contacts = contacts or _having(records, "contact", "date")
        deaths = death_dates
    elif not contacts and start_columns(records):
        contacts = _having(records, "contact", "date")
    if not deaths and any("last" in column.name.casefold() for column in contacts):
        # An empty column of deaths still shows that the last visit is not their time.
        empty = (
            column for column in records.columns.values() if column.subject == "death" and not column.values
        )
        deaths = [column for column in empty if column.measure in ("duration", "date")][:1]
    return deaths, contacts


def _having(records: Records, subject: str, measure: Measure) -> list[Column]:
    columns = records.having(subject, measure)
    return [
        column for column in columns if column.name != records.stated.event and not _is_calendar_year(column)
    ]


def _is_calendar_year(column: Column) -> bool:
    years = [value for value in column.values[:20] if is_number(value) and value[:2] in ("19", "20")]
    return (
        column.heading.unit == "years"
        and bool(years)
        and all(len(value.partition(".")[0]) == 4 for value in years)
    )


def _lack_the_dead(columns: list[Column], deaths: list[Column]) -> bool:
    """Whether the first of `columns` is mostly empty where the first of `deaths` is filled."""
    if not deaths:
        return False
    known = set(columns[0].values)
    of_deaths = set(deaths[0].values)
    filled = [
        cell in known
        for cell, death in zip(columns[0].cells, deaths[0].cells, strict=True)
        if death in of_deaths
    ]
    return 2 * sum(filled) < len(filled)


def _one_of(records: Records, columns: list[Column]) -> Durations:
    """Of columns that give one time in several units, the most complete and the finest."""
    options = [read_durations(records, column) for column in columns]

    def merit(times: Durations) -> tuple[int, int, float]:
        known = times.values[np.isfinite(times.values)]
        return len(known), len(np.unique(known)), known.sum()

    best = max(options, key=merit)
    for other in options:
        beyond = excess(records.highest(best.values), best, records.highest(other.values), other)
        if other is not best and (differs := abs(beyond) > 0).any():
            pair = f"{best.column.name!r} and {other.column.name!r}"
            answers = [records.answer(column, time=column.name) for column in columns]
            raise records.ask(
                f"both {pair} may be the time, and they differ for {records.count(differs)}", answers
            )
    return best


def _other_times(records: Records, chosen: TimeColumns) -> list[Durations]:
    """The times of death and of last contact that can be read, other than those that the events have."""
    if not records.is_overall:
        return []
    columns = [
        column
        for subject in ("death", "contact")
        for column in records.having(subject, "duration") + records.having(subject, "date")
        if column is not chosen.main.column and not _is_calendar_year(column)
    ]
    found = _readable(records, columns)
    # A 0 or a 9999 that many share stands for no time.
    return [
        replace(times, values=np.where(np.isin(times.values, (0, 9999, 99999)), np.nan, times.values))
        for times in found
    ]


def _readable(records: Records, columns: list[Column]) -> list[Durations]:
    """A fault in a column that only serves as a check stops nothing."""
    found = []
    for column in columns:
        with suppress(FedsurvError):
            found.append(read_durations(records, column))
    return found


def _is_shift(beyond: Floats, time: Floats) -> bool:
    """Whether most times differ, and by little, as those from diagnosis and from surgery do."""
    known = np.isfinite(beyond)
    sizes = abs(beyond[known])
    return 2 * int(np.count_nonzero(sizes)) > len(sizes) and bool(
        np.median(sizes) < 0.5 * np.median(time[known])
    )


def _longer_than_life(records: Records, main: Durations, time: Floats) -> list[str]:
    """No endpoint's time can exceed the overall survival."""
    others = ENDPOINTS.keys() - {"OS"} if records.is_overall else {"OS"}
    warnings = []
    for other in _readable(
        records, [column for name in sorted(others) for column in records.having(name, "duration")]
    ):
        beyond = excess(time, main, records.highest(other.values), other)
        longer, shorter = (other, main) if records.is_overall else (main, other)
        if (exceeds := beyond > 0 if records.is_overall else beyond < 0).any():
            warnings.append(
                f"{longer.column.name!r} exceeds the overall survival in {shorter.column.name!r} for "
                f"{records.count(exceeds)}. Check them."
            )
    return warnings


def _refuse_conflicts(records: Records, conflicts: Flags) -> None:
    if conflicts.any():
        raise records.ask(
            f"{records.count(conflicts)} have several rows, with different outcomes, which cannot be one "
            "patient's visits: they go on after the event. Keep the right ones"
        )
