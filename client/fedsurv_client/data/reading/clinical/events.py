"""Who had the event: the likeliest status column, and what its values mean."""

import re
from collections import Counter

from fedsurv_client.data.reading.cells import examples, squashed
from fedsurv_client.data.reading.clinical.outcome_records import Column, Records
from fedsurv_client.data.reading.clinical.status_checks import (
    MOST_CODES,
    are_flags,
    plain_statuses,
    real_values,
    vital_columns,
)
from fedsurv_client.data.reading.clinical.statuses import (
    Status,
    code,
    codes_of,
    read_status,
    stated_status,
)
from fedsurv_client.data.reading.questions import Answer, Question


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
    marks = _marks_of_death(records)
    column = time if not marks or (has_censored_time and time.subject != "OS") else marks[0]
    present = {code(cell) for cell in real_values(column)}
    coding = {value: float(value in present) for value in map(code, set(column.cells))}
    if all(coding.values()) and len(records.identifiers) > 10:
        problem = f"everyone has a value in {column.name!r}, and no column says who had the event"
        raise records.ask(problem, likely_statuses(records))
    return Status(column, coding)


def likely_statuses(records: Records) -> list[Answer]:
    columns = [column for column in records.columns.values() if 1 <= len(column.values) <= 5]
    columns.sort(key=lambda column: (not column.heading.bears_on_outcome, len(column.values) != 2))
    return [records.answer(column, event=column.name) for column in columns]


def _candidates(records: Records, time: Column) -> list[Column]:
    """The columns that may be the status, the likeliest first."""
    columns = records.having(records.endpoint, "status")
    if records.is_overall:
        columns += records.having("death", "status") + plain_statuses(records)
        columns += [column for column in vital_columns(records) if not re.search("[0-9]", column.name)]

    def rank(column: Column) -> tuple[int, int]:
        """By the first of these kinds that it is, and then by how few gaps it has."""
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


def _marks_of_death(records: Records) -> list[Column]:
    """Dates of death that some patients have and others lack."""
    columns = records.having("death", "date") if records.is_overall else []
    return [column for column in columns if not set(column.cells) <= real_values(column)]


def _doubt(status: Status) -> str:
    codes = set(codes_of(status.column))
    if codes <= {"1", "2"} and "2" in codes:
        return "and either may be the event"
    if len(codes) <= 2 and are_flags(codes) and not status.coding and not status.is_spelled_out:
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

    if len(counts) > MOST_CODES:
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
