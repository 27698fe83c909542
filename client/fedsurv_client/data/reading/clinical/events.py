"""Who had the event: by the likeliest status column, checked against every other column that tells."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from fedsurv_client.data.reading.cells import examples, is_number, squashed
from fedsurv_client.data.reading.clinical import dates
from fedsurv_client.data.reading.clinical.headings import ENDPOINTS
from fedsurv_client.data.reading.clinical.outcome_records import Column, Records
from fedsurv_client.data.reading.clinical.statuses import (
    Status,
    code,
    codes_of,
    read_status,
    stated_status,
    vital_meaning,
)
from fedsurv_client.data.reading.questions import Answer, Question
from fedsurv_common.arrays import Floats

_MOST_CODES = 12
_NO_CAUSE = re.compile(r"none|no|n|not dead|censored|lost.*", re.IGNORECASE)
_OF_SOMEONE_ELSE = re.compile("mother|father|parent|sibling|spouse|family|relative|cell", re.IGNORECASE)
_NO_DURATION = re.compile(r"(0|-[0-9]+|9{3,})([.,]0*)?")


@dataclass(frozen=True)
class Witness:
    """A column that tells who had the event."""

    column: Column
    events: Floats  # One for each record, NaN where it does not tell.
    is_status: bool = True  # If not, it tells of a death by having a value, as a date of death does.
    is_unsigned: bool = False  # If so, its 1 and 0 may be the other way round.


def choose_status(records: Records, time: Column, has_censored_time: bool) -> Status | None:
    """None if no status is needed, as a time or a date of death shows who died."""
    stated = records.stated
    candidates = [records.named(stated.event, "event")] if stated.event else _candidates(records, time)
    if candidates and (stated.event_values or stated.censored_values):
        status = stated_status(records, candidates[0])
        if status.unclear:
            raise _ask_coding(records, status, "not all of which are stated")
        return status

    unclear: list[Status] = []
    for column in candidates:
        status = read_status(records, column, records.endpoint)
        # A column that plainly tells of deaths can stand in for an unclear one, which then checks it.
        if not status.unclear and (not unclear or status.is_spelled_out or column.subject == "death"):
            return status
        is_other_text = not status.coding and not any(len(value) <= 5 for value in status.unclear)
        if stated.event or column.subject or not is_other_text:
            unclear.append(status)
    shows_deaths = _marks_of_death(records) or has_censored_time
    if shows_deaths and not stated.event and all(len(codes_of(status.column)) == 2 for status in unclear):
        return None
    if unclear:
        raise _ask_coding(records, unclear[0], _doubt(unclear[0]))
    raise records.ask(
        f"no column says who had the {records.endpoint} event, among {examples(records.columns, 30)}",
        likely_statuses(records),
    )


def events_by_presence(records: Records, time: Column, has_censored_time: bool) -> Status:
    """Where no column is a status, those died who have a time or a date of death."""
    column = time if has_censored_time else _marks_of_death(records)[0]
    present = {code(cell) for cell in _real_values(column)}
    coding = {value: float(value in present) for value in map(code, set(column.cells))}
    if all(coding.values()) and len(records.identifiers) > 10:
        problem = f"everyone has a value in {column.name!r}, and no column says who had the event"
        raise records.ask(problem, likely_statuses(records))
    return Status(column, coding)


def likely_statuses(records: Records) -> list[Answer]:
    columns = [column for column in records.columns.values() if 1 <= len(column.values) <= 5]
    columns.sort(key=lambda column: (not column.heading.bears_on_outcome, len(column.values) != 2))
    return [records.answer(column, event=column.name) for column in columns]


def witnesses(records: Records, status: Status, time: Column) -> list[Witness]:
    """Every column that tells who had the event, other than by the reading in `status`."""
    columns = records.having(records.endpoint, "status")
    if records.is_overall:
        columns += records.having("death", "status") + _vital_columns(records)
        # A plain status may be another endpoint's, but then so may a plain time.
        if time.subject == "" or status.column.subject in ("", "contact"):
            columns += _plain_statuses(records)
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
        elif len(codes) == 2 and all(len(value) <= 5 for value in codes) and column.subject != "":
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
        is_opposite = differs.sum() > 9 * agrees.sum() and differs.sum() > 2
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
    _check_owner(records, status, time, others)
    return warnings


def _no_stated_values(records: Records) -> dict[str, list[str]]:
    return {key: [] for key in ("event_values", "censored_values") if getattr(records.stated, key)}


def _candidates(records: Records, time: Column) -> list[Column]:
    """The columns that may be the status, the likeliest first."""
    columns = records.having(records.endpoint, "status")
    if records.is_overall:
        columns += records.having("death", "status") + _plain_statuses(records)
        columns += [column for column in _vital_columns(records) if not re.search("[0-9]", column.name)]

    def rank(column: Column) -> tuple[int, int]:
        terms = column.heading.terms
        is_own = column.subject == records.endpoint
        kinds = (
            squashed(column.name) == "event" and squashed(time.name) == "time",
            is_own and "censoring" not in terms,
            column.subject == "" and "event" in terms,
            column.subject == "death" and "death" in terms,
            is_own,
            "vital" in terms,
            column.subject is not None and not terms & {"censoring", "alive"},
            True,
        )
        known = set(column.values)
        return kinds.index(True), -sum(cell in known for cell in column.cells)

    return sorted((column for column in dict.fromkeys(columns) if column is not time), key=rank)


def _plain_statuses(records: Records) -> list[Column]:
    """Such as `event`, `status`, `fustat` and `censored`, which name no endpoint."""
    columns = records.having("", "status") + records.having("contact", "status")
    return [column for column in columns if column.heading.measure == "status"]


def _vital_columns(records: Records) -> list[Column]:
    """Those whose values are words of life and death, whatever their headings."""
    return [
        column
        for column in records.columns.values()
        if column.subject not in ENDPOINTS
        and 0 < len(column.values) <= _MOST_CODES
        and not _OF_SOMEONE_ELSE.search(column.name)
        and column.heading.subject not in ENDPOINTS.keys() - {"OS"}
        and column.heading.measure != "cause"
        and 2 * sum(vital_meaning(value) is not None for value in column.values) > len(column.values)
    ]


def _marks_of_death(records: Records) -> list[Column]:
    """Dates of death that some patients have and others lack."""
    columns = records.having("death", "date") if records.is_overall else []
    return [column for column in columns if not set(column.cells) <= _real_values(column)]


def _real_values(column: Column) -> set[str]:
    """Without the placeholders that the living get in a column about deaths."""
    if column.measure == "cause":
        words = (value for value in column.values if not is_number(value) and not _NO_CAUSE.fullmatch(value))
        return {value for value in words if vital_meaning(value) != 0}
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
        if not (_NO_DURATION.fullmatch(value) and 5 * counts[value] > len(column.cells))
    }


def _witnesses_of_death(records: Records, status: Status) -> list[Witness]:
    events = records.highest(status.events)
    found = []
    for column in records.columns.values():
        if column is status.column or not column.values:
            continue
        if column.subject == "DSS" and column.measure == "status":
            found.append(
                Witness(column, _only(1, records.highest(read_status(records, column, "DSS").events)))
            )
        elif column.subject == "death" and column.measure in ("duration", "date", "calendar", "cause"):
            values = _real_values(column)
            if column.measure == "duration":
                values = {value for value in values if not _NO_DURATION.fullmatch(value)}
            has_value = records.highest(np.array([cell in values for cell in column.cells], dtype=float))
            # Some tables give everyone a "time to death", which for the living is their follow-up.
            is_for_all = all(
                has_value[events == event].sum() >= 0.8 * (events == event).sum() for event in (0, 1)
            )
            if not (is_for_all and (events == 0).sum() > 1):
                found.append(Witness(column, _only(1, has_value), is_status=False))
    return found


def _only(event: float, events: Floats) -> Floats:
    return np.where(events == event, event, np.nan)


def _check_owner(records: Records, status: Status, time: Column, others: list[Witness]) -> None:
    """A column called just `event` or `status` may belong to another endpoint's time that has no status."""
    is_plain = status.column.subject in ("", "contact") and not status.is_spelled_out
    is_confirmed = any(witness.column.subject in ("OS", "death") for witness in others)
    if not is_plain or is_confirmed or records.stated.event or squashed(time.name) == "time":
        return
    for endpoint in ENDPOINTS.keys() - {records.endpoint}:
        if (times := records.having(endpoint, "duration")) and not records.having(endpoint, "status"):
            name = status.column.name
            answer = records.answer(f"{name!r} says who died", event=name)
            raise records.ask(
                f"column {name!r} may belong to {time.name!r} or to {times[0].name!r}", [answer]
            )


def _doubt(status: Status) -> str:
    codes = set(codes_of(status.column))
    if codes <= {"1", "2"} and "2" in codes:
        return "and either may be the event"
    if (
        len(codes) <= 2
        and all(len(value) <= 5 for value in codes)
        and not status.coding
        and not status.is_spelled_out
    ):
        return "and by its name may flag censoring rather than the event"
    return "and it is not clear which are events"


def _ask_coding(records: Records, status: Status, doubt: str) -> Question:
    column = status.column
    counts = Counter(filter(None, map(code, column.cells)))
    held = ", ".join(f"{value[:40]!r} ({count})" for value, count in counts.most_common(8))
    rest = status.unclear
    events, censored = ([value for value in status.meaning(event) if value in counts] for event in (1, 0))

    def answer(
        meaning: str, event_values: list[str], censored_values: list[str], **keys: list[str]
    ) -> Answer:
        return records.answer(
            meaning, event=column.name, event_values=event_values, censored_values=censored_values, **keys
        )

    if len(counts) > _MOST_CODES:
        answers = likely_statuses(records)
    elif events or censored:
        unknown = [*map(code, records.stated.unknown_values), *rest]
        answers = [
            answer(f"{examples(rest, 8)}: censored", events, censored + rest),
            answer(f"{examples(rest, 8)}: the event", events + rest, censored),
            answer(
                f"{examples(rest, 8)}: unknown, so leave these out", events, censored, unknown_values=unknown
            ),
        ]
    else:
        answers = [
            answer(f"{value!r} is the event", [value], [other for other in rest if other != value])
            for value in rest
        ]
    return records.ask(f"column {column.name!r} holds {held}, {doubt}", answers)
