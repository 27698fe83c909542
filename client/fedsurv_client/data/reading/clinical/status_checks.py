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
from fedsurv_client.data.reading.questions import Answer
from fedsurv_common.arrays import Floats

MOST_CODES = 12
_NO_CAUSE = re.compile(r"none|no|n|not dead|censored|lost.*", re.IGNORECASE)
_OF_SOMEONE_ELSE = re.compile(
    "mother|father|parent|sibling|spouse|family|relative|cell|graft|donor.?(type|source)", re.IGNORECASE
)
_OF_NO_DEATH = re.compile(r"\b(no|not|free|available|known|unknown|missing|score|risk)\b")
_NO_DURATION = re.compile(r"(0|-[0-9]+|9{3,})([.,]0*)?")


@dataclass(frozen=True)
class Evidence:
    """A column that tells who had the event."""

    column: Column
    events: Floats  # One for each record, NaN where it does not tell.
    is_status: bool = True  # If not, it tells of a death by having a value, as a date of death does.
    is_unsigned: bool = False  # If so, its 1 and 0 may be the other way round.


def gather_evidence(records: Records, status: Status, time: Column) -> list[Evidence]:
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
                found.append(Evidence(column, records.highest(read.events)))
        elif column.subject is None:
            # Under a heading such as "status at 5 years", the living may have died since.
            found.append(Evidence(column, _only(1, records.highest(read.events))))
        elif read.coding and (read.is_spelled_out or not read.unclear or column.subject != ""):
            found.append(Evidence(column, records.highest(read.events)))
        elif len(codes) == 2 and are_flags(codes) and (column.subject or "censoring" in column.heading.terms):
            either_way = Status(column, {codes[0]: 0.0, codes[1]: 1.0})
            events = records.highest(either_way.events)
            is_constant = events == records.lowest(either_way.events)
            found.append(Evidence(column, np.where(is_constant, events, np.nan), is_unsigned=True))
    if records.is_overall:
        found += _evidence_of_death(records, status)
    return found


def check_status(records: Records, status: Status, time: Column, evidence: list[Evidence]) -> list[str]:
    """Raises at a contradiction. One that the site has settled by naming the status gives a warning."""
    events = records.highest(status.events)
    warnings = []
    for other in evidence:
        differs = events + other.events == 1
        agrees = events == other.events
        if other.is_unsigned and differs.sum() > agrees.sum():
            differs, agrees = agrees, differs
        if not differs.any():
            continue
        problem = _disagreement(status.column, other, records.count(differs))
        answers = _ways_to_settle(records, status, other)
        if differs.sum() > max(9 * agrees.sum(), (events == 0).sum() / 2, 2):
            reversal = _reversal(records, status, f"{status.column.name!r} is the other way round")
            raise records.ask(f"{problem}. As read, the status says the opposite", [reversal, *answers])
        is_settled = records.stated.event is not None or other.column is status.column
        if not (is_settled and other.is_status):
            raise records.ask(f"{problem}. Correct the table, if one is wrong", answers)
        warnings.append(f"The status was read as stated, though {problem}.")
    is_plain = status.column.subject in ("", "contact") and not status.is_spelled_out
    if is_plain and records.stated.event is None:
        _check_plain_status(records, status, time, evidence)
    return warnings


def _disagreement(status: Column, other: Evidence, who: str) -> str:
    if other.column is status:
        return f"cohort.toml goes against the words or legend of {status.name!r} for {who}"
    if other.is_status:
        return f"{status.name!r} and {other.column.name!r} disagree on who had the event, for {who}"
    return f"{who} are alive by {status.name!r}, but have a value in {other.column.name!r}"


def _ways_to_settle(records: Records, status: Status, other: Evidence) -> list[Answer]:
    column = other.column
    if column is status.column:
        return []
    if not other.is_status:
        return [records.ignoring(column)]
    cleared: dict[str, list[str]] = {
        key: [] for key in ("event_values", "censored_values") if getattr(records.stated, key)
    }
    return [records.ignoring(column), records.answer(f"{column}, and is right", event=column.name, **cleared)]


def _reversal(records: Records, status: Status, meaning: str) -> Answer:
    """The answer that swaps the event's values with the censored ones."""
    return records.answer(
        meaning, event=status.column.name, event_values=status.meaning(0), censored_values=status.meaning(1)
    )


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


def _evidence_of_death(records: Records, status: Status) -> list[Evidence]:
    """Columns that can show that someone died, but not that she lives."""
    events = records.highest(status.events)
    found = []
    for column in records.columns.values():
        if column is status.column or not column.values:
            continue
        if column.subject == "DSS" and column.measure == "status":
            of_disease = records.highest(read_status(records, column, "DSS").events)
            found.append(Evidence(column, _only(1, of_disease)))
            continue
        values = _values_of_deaths(column)
        if not values:
            continue
        has_value = records.has_any(column, values).astype(float)
        shares = [has_value[events == event].sum() / max((events == event).sum(), 1) for event in (0, 1)]
        # Some tables give everyone a "time to death", which for the living is their follow-up.
        is_for_all = min(shares) >= 0.8 and (events == 0).sum() > 1
        # Under a heading that is only partly understood, the values must show that they go with the status.
        is_unrelated = column.subject is None and 3 * min(shares) > max(shares)
        if not (is_for_all or is_unrelated):
            found.append(Evidence(column, _only(1, has_value), is_status=False))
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


def _check_plain_status(records: Records, status: Status, time: Column, evidence: list[Evidence]) -> None:
    """A column called just `event` or `status` may record relapses, or censoring."""
    name = status.column.name
    events = records.highest(status.events)
    confirmation = records.answer(f"{name!r} says who died", event=name)
    for each in evidence:
        other = each.column
        if each.is_unsigned and "censored" in other.name.casefold() and other.cells == status.column.cells:
            answers = [_reversal(records, status, f"{name!r} says who is censored"), confirmation]
            raise records.ask(f"column {name!r} equals {other.name!r}, so it may flag censoring", answers)
        is_undated = (events == 1) & np.isnan(each.events)
        is_time_of_death = other.subject == "death" and other.measure in ("date", "duration")
        if is_time_of_death and is_undated.sum() > max((events == 1).sum() / 4, 2):
            problem = f"{records.count(is_undated)} have the event by {name!r}, but nothing in {other.name!r}"
            raise records.ask(problem, [confirmation, records.ignoring(status.column)])

    if squashed(time.name) == "time" or any(each.column.subject in ("OS", "death") for each in evidence):
        return
    for endpoint in [*sorted(ENDPOINTS.keys() - {records.endpoint}), "relapse"]:
        times = records.having(endpoint, "duration")
        if endpoint == "relapse":  # A time that only the relapsed have needs no status.
            times = [column for column in times if set(column.cells) <= real_values(column)]
        if times and not records.having(endpoint, "status"):
            raise records.ask(
                f"column {name!r} may belong to {time.name!r} or to {times[0].name!r}", [confirmation]
            )
