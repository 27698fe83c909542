"""Checks who had the event against every other column that tells."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fedsurv_client.data.reading.cells import is_number, squashed
from fedsurv_client.data.reading.clinical import dates
from fedsurv_client.data.reading.clinical.headings import ENDPOINTS, words_of
from fedsurv_client.data.reading.clinical.outcome_records import PARAMETER_COLUMNS, Column, Records
from fedsurv_client.data.reading.clinical.statuses import (
    YES_OR_NO,
    Status,
    code,
    codes_of,
    read_status,
    vital_meaning,
)
from fedsurv_common.arrays import Floats

MOST_CODES = 12
_NO_CAUSE = re.compile(r"none|no|n|not dead|censored|lost.*", re.IGNORECASE)
_OF_SOMEONE_ELSE = re.compile(
    "mother|father|parent|sibling|spouse|family|relative|cell|graft|donor.?(type|source)", re.IGNORECASE
)
_OF_NO_DEATH = re.compile(r"\b(no|not|free|available|known|unknown|missing|score|risk)\b")
_NO_DURATION = re.compile(r"(0|-[0-9]+|9{3,})([.,]0*)?")


@dataclass(frozen=True)
class Witness:
    """A column that tells who had the event."""

    column: Column
    events: Floats  # One for each record, NaN where it does not tell.
    is_status: bool = True  # If not, it tells of a death by having a value, as a date of death does.
    is_unsigned: bool = False  # If so, its 1 and 0 may be the other way round.


def find_witnesses(records: Records, status: Status, time: Column) -> list[Witness]:
    """Every column that tells who had the event, other than by the reading in `status`."""
    columns = records.having(records.endpoint, "status")
    if records.is_overall:
        columns += records.having("death", "status") + vital_columns(records)
        # A plain status may be another endpoint's, but then so may a plain time.
        if time.subject == "" or status.column.subject in ("", "contact"):
            columns += plain_statuses(records)
    found = []
    for column in dict.fromkeys([status.column, *columns]):
        read = read_status(records, column, records.endpoint)
        codes = codes_of(column)
        if column is status.column:
            if read.is_spelled_out:
                found.append(Witness(column, records.highest(read.events)))
        elif column.subject is None:
            # Under a heading such as "status at 5 years", the living may have died since.
            found.append(Witness(column, _only(1, records.highest(read.events))))
        elif read.coding and (read.is_spelled_out or not read.unclear or column.subject != ""):
            found.append(Witness(column, records.highest(read.events)))
        elif len(codes) == 2 and are_flags(codes) and (column.subject or "censoring" in column.heading.terms):
            either_way = Status(column, {codes[0]: 0.0, codes[1]: 1.0})
            events = records.highest(either_way.events)
            is_constant = events == records.lowest(either_way.events)
            found.append(Witness(column, np.where(is_constant, events, np.nan), is_unsigned=True))
    if records.is_overall:
        found += _witnesses_of_death(records, status)
    return found


def check_status(records: Records, status: Status, time: Column, others: list[Witness]) -> list[str]:
    """Raises at a contradiction. One that the site has settled by naming the status gives a warning."""
    events = records.highest(status.events)
    name = status.column.name
    warnings = []
    for witness in others:
        differs = events + witness.events == 1
        agrees = events == witness.events
        if witness.is_unsigned and differs.sum() > agrees.sum():
            differs, agrees = agrees, differs
        if not differs.any():
            continue
        other = witness.column
        if other is status.column:
            problem = f"cohort.toml goes against the words or legend of {name!r} for {records.count(differs)}"
        elif witness.is_status:
            problem = (
                f"{name!r} and {other.name!r} disagree on who had the event, for {records.count(differs)}"
            )
        else:
            problem = f"{records.count(differs)} are alive by {name!r}, but have a value in {other.name!r}"
        is_opposite = differs.sum() > max(9 * agrees.sum(), (events == 0).sum() / 2, 2)
        is_settled = records.stated.event is not None or other is status.column
        if is_settled and witness.is_status and not is_opposite:
            warnings.append(f"The status was read as stated, though {problem}.")
            continue
        answers = [] if other is status.column else [records.ignoring(other)]
        if witness.is_status and other is not status.column:
            answers.append(
                records.answer(f"{other}, and is right", event=other.name, **_no_stated_values(records))
            )
        if is_opposite:
            turned = {"event_values": status.meaning(0), "censored_values": status.meaning(1)}
            answers.insert(0, records.answer(f"{name!r} is the other way round", event=name, **turned))
            problem += ". As read, the status says the opposite"
        raise records.ask(
            problem if is_opposite else f"{problem}. Correct the table, if one is wrong", answers
        )
    if (
        records.stated.event is None
        and not status.is_spelled_out
        and status.column.subject in ("", "contact")
    ):
        _check_plain_status(records, status, time, others)
    return warnings


def _no_stated_values(records: Records) -> dict[str, list[str]]:
    return {key: [] for key in ("event_values", "censored_values") if getattr(records.stated, key)}


def plain_statuses(records: Records) -> list[Column]:
    """Such as `event`, `status`, `fustat` and `censored`, which name no endpoint."""
    columns = records.having("", "status") + records.having("contact", "status")
    return [column for column in columns if column.heading.measure == "status"]


def vital_columns(records: Records) -> list[Column]:
    """Those whose values are words of life and death, whatever their headings."""
    return [
        column
        for column in records.columns.values()
        if column.subject not in ENDPOINTS
        and 0 < len(column.values) <= MOST_CODES
        and not _OF_SOMEONE_ELSE.search(column.name)
        and column.heading.subject not in ENDPOINTS.keys() - {"OS"}
        and column.heading.measure != "cause"
        and not (records.parameter and squashed(column.name) in PARAMETER_COLUMNS)
        and _are_vital_words(column.values)
    ]


def _are_vital_words(values: list[str]) -> bool:
    """Whether most tell of life or death. Beside such words alone, "censored" does too."""
    others = [value for value in values if vital_meaning(value) is None or "donor" in value.casefold()]
    is_censoring = [value.casefold() for value in others] == ["censored"] and len(values) > 1
    return is_censoring or 2 * len(others) < len(values)


def real_values(column: Column) -> set[str]:
    """Without the placeholders that the living get in a column about deaths."""
    if column.measure == "cause":
        # Where every cell is filled, any of the numbers may be the code for the living.
        is_filled = set(column.cells) <= set(column.values)
        return {
            value
            for value in column.values
            if not (is_number(value) and (is_filled or _NO_DURATION.fullmatch(value)))
            and not _NO_CAUSE.fullmatch(value)
            and vital_meaning(value) != 0
        }
    if column.measure == "date":
        return {
            value
            for value in column.values
            if re.search("[1-9]", value) and not dates.PLACEHOLDER.fullmatch(value)
        }
    counts = Counter(column.cells)
    # One patient may well die on day 0.
    return {
        value
        for value in column.values
        if vital_meaning(value) != 0
        and not (_NO_DURATION.fullmatch(value) and 5 * counts[value] > len(column.cells))
    }


def _witnesses_of_death(records: Records, status: Status) -> list[Witness]:
    """Columns that can show that someone died, but not that she lives."""
    events = records.highest(status.events)
    found = []
    for column in records.columns.values():
        if column is status.column or not column.values:
            continue
        if column.subject == "DSS" and column.measure == "status":
            of_disease = records.highest(read_status(records, column, "DSS").events)
            found.append(Witness(column, _only(1, of_disease)))
            continue
        values = _values_of_deaths(column)
        if not values:
            continue
        has_value = records.highest(np.array([cell in values for cell in column.cells], dtype=float))
        shares = [has_value[events == event].sum() / max((events == event).sum(), 1) for event in (0, 1)]
        # Some tables give everyone a "time to death", which for the living is their follow-up.
        is_for_all = min(shares) >= 0.8 and (events == 0).sum() > 1
        # Under a heading that is only partly understood, the values must show that they go with the status.
        is_unrelated = column.subject is None and 3 * min(shares) > max(shares)
        if not (is_for_all or is_unrelated):
            found.append(Witness(column, _only(1, has_value), is_status=False))
    return found


def _values_of_deaths(column: Column) -> set[str]:
    """The cells that only the dead can have: as a date of death, or a yes under `died_of_other_cause`."""
    if column.subject == "death" and column.measure in ("duration", "date", "calendar", "cause"):
        values = real_values(column)
        return {
            value for value in values if column.measure != "duration" or not _NO_DURATION.fullmatch(value)
        }
    words = " ".join(words_of(column.name))
    is_of_deaths = (
        column.subject is None and column.heading.subject == "death" and "death" in column.heading.terms
    )
    if not is_of_deaths or _OF_NO_DEATH.search(words) or _OF_SOMEONE_ELSE.search(words):
        return set()
    if set(codes_of(column)) <= YES_OR_NO.keys():
        return {value for value in column.values if YES_OR_NO.get(code(value))}
    return {
        value
        for value in real_values(column)
        if not (_NO_CAUSE.fullmatch(value) or _NO_DURATION.fullmatch(value))
    }


def are_flags(codes: Iterable[str]) -> bool:
    return all(value in YES_OR_NO or len(value) == 1 for value in codes)


def _only(event: float, events: Floats) -> Floats:
    return np.where(events == event, event, np.nan)


def _check_plain_status(records: Records, status: Status, time: Column, others: list[Witness]) -> None:
    """A column called just `event` or `status` may record relapses, or censoring."""
    name = status.column.name
    events = records.highest(status.events)
    confirmation = records.answer(f"{name!r} says who died", event=name)
    for witness in others:
        other = witness.column
        if witness.is_unsigned and "censored" in other.name.casefold() and other.cells == status.column.cells:
            turned = {"event_values": status.meaning(0), "censored_values": status.meaning(1)}
            answers = [records.answer(f"{name!r} says who is censored", event=name, **turned), confirmation]
            raise records.ask(f"column {name!r} equals {other.name!r}, so it may flag censoring", answers)
        is_undated = (events == 1) & np.isnan(witness.events)
        is_time_of_death = other.subject == "death" and other.measure in ("date", "duration")
        if is_time_of_death and is_undated.sum() > max((events == 1).sum() / 4, 2):
            problem = f"{records.count(is_undated)} have the event by {name!r}, but nothing in {other.name!r}"
            raise records.ask(problem, [confirmation, records.ignoring(status.column)])

    if squashed(time.name) == "time" or any(each.column.subject in ("OS", "death") for each in others):
        return
    for endpoint in [*sorted(ENDPOINTS.keys() - {records.endpoint}), "relapse"]:
        times = records.having(endpoint, "duration")
        if endpoint == "relapse":  # A time that only the relapsed have needs no status.
            times = [column for column in times if set(column.cells) <= real_values(column)]
        if times and not records.having(endpoint, "status"):
            raise records.ask(
                f"column {name!r} may belong to {time.name!r} or to {times[0].name!r}", [confirmation]
            )
