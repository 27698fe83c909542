"""Each patient's time: from the likeliest columns, and from the right one of her rows."""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from fedsurv_client.data.reading.cells import examples, is_number, is_text, squashed
from fedsurv_client.data.reading.clinical.durations import (
    Durations,
    excess,
    looks_like_dates,
    read_durations,
    start_columns,
)
from fedsurv_client.data.reading.clinical.headings import Measure
from fedsurv_client.data.reading.clinical.outcome_records import Column, Records
from fedsurv_client.data.reading.questions import Answer
from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.errors import FedsurvError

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
        main = _best_of_equivalents(records, candidates)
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
    contacts = readable(records, _usable(records, "contact", "duration"))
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
        _refuse_rows_after_event(records, (events == 1) & (records.highest(main.values) > at_event))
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
    _refuse_rows_after_event(records, (last_without >= at_event) | (is_fatal & (latest > at_event)))
    varies = latest > records.lowest(times)
    has_visits = any(word in squashed(name) for name in records.columns for word in _VISIT_WORDS)
    if varies.any() and not (has_visits or main.column.subject == "contact" or records.description.visits):
        problem = f"{records.count(varies)} have several rows, with different outcomes. Keep the right one"
        raise records.ask(problem, [Answer("The rows are visits, and the last counts", {"visits": True})])
    return np.where(events == 1, at_event, latest)


def _candidates(records: Records) -> tuple[list[Column], list[Column]]:
    """Columns that should all give the time and, if those are only of deaths, the columns of last contact."""
    if own := _usable(records, records.endpoint, "duration"):
        return own, []
    own_dates = _usable(records, records.endpoint, "date")
    if records.is_overall:
        plain = [
            column for column in _usable(records, "", "duration") if column.heading.measure == "duration"
        ]
        if _usable(records, "contact", "duration"):  # Then a bare `day` or `duration` is of something else.
            plain = [
                column for column in plain if re.search("time|days|weeks|months|years", column.name, re.I)
            ]
        unitless = [column for column in plain if column.heading.unit is None]
        if unitless:
            return [column for column in unitless if squashed(column.name) == "time"] or unitless, []
        deaths = _usable(records, "death", "duration")
        if plain and not _lack_the_dead(plain, deaths):
            return plain, []
        contacts = _usable(records, "contact", "duration") + plain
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
    death_dates = _usable(records, "death", "date")
    if not deaths and (not contacts or _lack_the_dead(contacts, death_dates)):
        contacts = contacts or _usable(records, "contact", "date")
        deaths = death_dates
    elif not contacts and start_columns(records):
        contacts = _usable(records, "contact", "date")
    if not deaths and any("last" in column.name.casefold() for column in contacts):
        # An empty column of deaths still shows that the last visit is not their time.
        empty = (
            column for column in records.columns.values() if column.subject == "death" and not column.values
        )
        deaths = [column for column in empty if column.measure in ("duration", "date")][:1]
    return deaths, contacts


def _usable(records: Records, subject: str, measure: Measure) -> list[Column]:
    columns = records.having(subject, measure)
    return [
        column for column in columns if column.name != records.stated.event and not is_calendar_year(column)
    ]


def is_calendar_year(column: Column) -> bool:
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


def _best_of_equivalents(records: Records, columns: list[Column]) -> Durations:
    """Of columns that give one time in several units, the most complete and the finest."""
    options = [read_durations(records, column) for column in columns]

    def completeness(times: Durations) -> tuple[int, int, float]:
        known = times.values[np.isfinite(times.values)]
        return len(known), len(np.unique(known)), known.sum()

    best = max(options, key=completeness)
    for other in options:
        beyond = excess(records.highest(best.values), best, records.highest(other.values), other)
        if other is not best and (differs := abs(beyond) > 0).any():
            pair = f"{best.column.name!r} and {other.column.name!r}"
            answers = [records.answer(column, time=column.name) for column in columns]
            raise records.ask(
                f"both {pair} may be the time, and they differ for {records.count(differs)}", answers
            )
    return best


def readable(records: Records, columns: list[Column]) -> list[Durations]:
    """A fault in a column that only serves as a check stops nothing."""
    found = []
    for column in columns:
        with suppress(FedsurvError):
            found.append(read_durations(records, column))
    return found


def _refuse_rows_after_event(records: Records, conflicts: Flags) -> None:
    if conflicts.any():
        raise records.ask(
            f"{records.count(conflicts)} have several rows, with different outcomes, which cannot be one "
            "patient's visits: they go on after the event. Keep the right ones"
        )
