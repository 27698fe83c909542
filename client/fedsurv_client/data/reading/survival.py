"""Finds an endpoint's time and status in a clinical table. What is ambiguous is asked for."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from fedsurv_client.data.reading import statuses
from fedsurv_client.data.reading.cells import (
    Decimal,
    NotANumber,
    check_points,
    examples,
    is_missing,
    is_text,
    squashed,
    to_numbers,
)
from fedsurv_client.data.reading.description import Description, Endpoint, is_overall
from fedsurv_client.data.reading.statuses import CENSORING
from fedsurv_client.data.reading.tables import find_column
from fedsurv_common.arrays import Floats
from fedsurv_common.errors import FedsurvError
from fedsurv_common.plan import TimeUnit

_SPELLINGS = (
    "os|overallsurvival|survival|surv",
    "dss|css|bcss|(disease|cancer)specificsurvival",
    "rfs|(relapse|recurrence)free(survival)?",
    "dfs|diseasefree(survival)?",
    "pfs|progressionfree(survival)?",
    "pfi|progressionfreeinterval",
    "dfi|diseasefreeinterval",
    "efs|eventfree(survival)?",
    "dmfs|distantmetastasisfree(survival)?",
)
_UNITS: dict[TimeUnit, str] = {
    "days": "days?|d",
    "weeks": "weeks?|wks?",
    "months": "months?|mos?|mths?|mon",
    "years": "years?|yrs?|y",
}
_UNIT = f"({'|'.join(_UNITS.values())})"
_LONG_UNIT = "(days|weeks|months|years)"
_TIME_OF = f"STEM(time)?(in)?{_UNIT}?|(time|t|{_LONG_UNIT})(to|of)?STEM{_UNIT}?"
_STATUS_OF = "STEM(status|stat|event|ind|indicator|e)|(e|event|status)STEM"
_ANY_TIME = f"(time|futime|fu|followup(time)?)(in)?{_UNIT}?|{_LONG_UNIT}(of)?(followup)?"
_ANY_STATUS = "(event|fu|followup)?status|fustat"
_DEATH = "dead|death(event|status)?|died|deceased"
_DEATH_DAYS = re.compile("daystodeath|deathdaysto")
_CONTACT_DAYS = re.compile("daystolast(followup|contact)|lastcontactdaysto")
_OUTCOME = re.compile(
    "|".join((_TIME_OF, _STATUS_OF)).replace("STEM", f"({'|'.join(_SPELLINGS)})")
    + f"|{_ANY_TIME}|{_ANY_STATUS}|{_DEATH}|event|vitalstatus|censored"
    + f"|{_DEATH_DAYS.pattern}|{_CONTACT_DAYS.pattern}"
)
# As Excel counts days, from 1970 to 2050, and as 20150301.
_DATE_RANGES = ((25_569, 55_000), (19_000_101, 21_001_231))


@dataclass(frozen=True)
class Survival:
    time: Floats  # NaN where unknown, as is `event`, which is otherwise 0 or 1.
    event: Floats
    endpoint: Endpoint  # All that was stated or inferred.


@dataclass(frozen=True)
class _Table:
    """The clinical table, with what messages about it need."""

    cells: pd.DataFrame
    source: str
    endpoint: str
    decimal: Decimal | None

    def ask(self, problem: str, keys: str) -> FedsurvError:
        place = (
            "cohort.toml" if is_overall(self.endpoint) else f"cohort.toml, under [endpoints.{self.endpoint}]"
        )
        return FedsurvError(f"{self.source}: {problem}. State {keys} in {place}.")

    def named(self, pattern: str | re.Pattern[str]) -> list[str]:
        """Columns with such a name and any value."""
        names = [name for name in self.cells.columns if re.fullmatch(pattern, statuses.plain(name))]
        return sorted(name for name in names if not all(map(is_missing, self.cells[name])))


def names_outcome(name: str) -> bool:
    """Whether a clinical table's column of this name would hold some endpoint's time or status."""
    return _OUTCOME.fullmatch(squashed(name)) is not None


def read_survival(clinical: pd.DataFrame, source: str, endpoint: str, description: Description) -> Survival:
    table, stated = _Table(clinical, source, endpoint, description.decimal), description.endpoint(endpoint)
    columns = {
        key: find_column(clinical, name, source, key)
        for key in ("time", "censored_time", "event")
        if (name := getattr(stated, key)) is not None
    }
    stem = next((s for s in _SPELLINGS if re.fullmatch(s, squashed(endpoint))), re.escape(squashed(endpoint)))
    if "time" not in columns:
        columns |= _find_time(table, f"({stem})", columns.get("event"))
    time = _times(table, columns["time"])
    if stated.time is None:
        _refuse_dates(table, columns["time"], time)
    candidates = (
        [columns["event"]] if "event" in columns else _event_columns(table, f"({stem})", columns["time"])
    )
    if candidates:
        event, coding = _read_event(table, candidates, stated)
        if "event" not in columns:
            _check_is_death(table, candidates[0], event, columns["time"])
    elif "censored_time" in columns:
        event, coding = np.where(np.isnan(time), 0.0, 1.0), {}
    else:
        problem = f"no column says who had the {endpoint} event, among {examples(clinical.columns, 30)}"
        raise table.ask(problem, 'event = "COLUMN"')
    if "censored_time" in columns:
        time = np.where(event == 1, time, _times(table, columns["censored_time"]))
    else:
        _require_times_of_both(table, columns["time"], time, event)
    unit = _unit(table, columns["time"], stated.time_unit)
    return Survival(time, event, stated.model_copy(update={**columns, **coding, "time_unit": unit}))


def _find_time(table: _Table, stem: str, event: str | None) -> dict[str, str]:
    death, contact = table.named(_DEATH_DAYS), table.named(_CONTACT_DAYS)
    patterns = [_TIME_OF.replace("STEM", stem), *(("time", _ANY_TIME) if is_overall(table.endpoint) else ())]
    for pattern in patterns:
        names = [name for name in table.named(pattern) if name != event and not _is_status(table, name, stem)]
        if names:
            # Follow-up may end at the last visit, long before a death.
            return {"time": _one_time(table, names + death if pattern == _ANY_TIME else names)}
    death = death or [name for name in table.cells.columns if _DEATH_DAYS.fullmatch(statuses.plain(name))]
    if is_overall(table.endpoint) and len(death) == len(contact) == 1:
        return {"time": death[0], "censored_time": contact[0]}
    problem = f"no column holds the {table.endpoint} time, among {examples(table.cells.columns, 30)}"
    raise table.ask(problem, 'time = "COLUMN"')


def _is_status(table: _Table, name: str, stem: str) -> bool:
    """A column called just "OS" is the status in some tables and the time in others."""
    cells = table.cells[name].tolist()
    is_bare = re.fullmatch(stem, statuses.plain(name)) is not None
    return is_bare and (is_text(cells) or set(map(statuses.code, cells)) <= {"", "0", "1", "2"})


def _one_time(table: _Table, names: list[str]) -> str:
    """Of columns that give one time in several units, the most complete and the finest."""
    times = {name: _times(table, name) for name in names}
    best = max(
        names, key=lambda n: (np.isfinite(times[n]).sum(), len(np.unique(times[n])), np.nansum(times[n]))
    )
    for name, time in times.items():
        both = np.isfinite(time + times[best])
        ours, theirs = times[best][both], time[both]
        rounding = 1.0 if (theirs % 1 == 0).all() else 0.1
        if name != best and not (
            ours.sum() and np.allclose(ours * theirs.sum() / ours.sum(), theirs, rtol=0.03, atol=rounding)
        ):
            raise table.ask(f"both {best!r} and {name!r} may be the time, and they differ", 'time = "COLUMN"')
    return best


def _times(table: _Table, name: str) -> Floats:
    cells = table.cells[name].tolist()
    try:
        time = to_numbers(
            pa.array(cells, pa.string()), table.decimal, delimiter=table.cells.attrs.get("delimiter", "")
        )
        if np.isinf(time).any():
            position = int(np.isinf(time).argmax())
            raise NotANumber(position, cells[position], "is not a time. Correct it, or empty the cell")
    except NotANumber as error:
        raise FedsurvError(
            f"{table.source}, column {name!r}, at {table.cells.index[error.position]!r}: {error}."
        ) from None
    if table.decimal is None:
        check_points(cells, f"{table.source}, column {name!r}")
    return time


def _refuse_dates(table: _Table, column: str, time: Floats) -> None:
    known = time[~np.isnan(time)]
    if known.size and any(first <= known.min() and known.max() <= last for first, last in _DATE_RANGES):
        problem = f"column {column!r} seems to hold dates, such as {known[0]:.0f}. Add one of durations"
        raise table.ask(problem, 'time = "COLUMN"')


def _require_times_of_both(table: _Table, column: str, time: Floats, event: Floats) -> None:
    """Leaving out the patients without a time would leave only those who died, or only the others."""
    for status, who in enumerate(("censored patients", "patients with the event")):
        ours, theirs = np.isnan(time[event == status]), np.isnan(time[event == 1 - status])
        if ours.sum() > max(0.8 * len(ours), 2) and theirs.sum() < 0.5 * len(theirs):
            problem = f"column {column!r} has no time for {ours.sum():,} of the {len(ours):,} {who}"
            raise table.ask(problem, 'time = "COLUMN" for events and censored_time = "COLUMN" for the others')


def _unit(table: _Table, column: str, stated: TimeUnit | None) -> TimeUnit | None:
    """From the column's name, or from a column such as Xena's OS.unit."""
    words = re.findall("[a-z0-9]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", column).casefold())
    for name in table.named(re.escape(squashed(column).removesuffix("time")) + "(time)?units?"):
        words += {cell.casefold() for cell in table.cells[name] if not is_missing(cell)}
    units = [
        unit
        for unit, pattern in _UNITS.items()
        if unit in squashed(column)
        or any(re.fullmatch(f"([a-z]{{1,3}}s)?({pattern})", word) for word in words)
    ]
    if len(units) > 1 and stated is None:
        raise table.ask(
            f"the times in {column!r} are in {' and '.join(units)}. Bring them to one unit", "time_unit"
        )
    if stated is not None and units and stated not in units:
        raise table.ask(f"column {column!r} is in {units[0]}, not {stated}", "the right time_unit, or none,")
    return stated or (units[0] if units else None)


def _own_statuses(table: _Table, stem: str) -> list[list[str]]:
    """The status columns that bear an endpoint's name: of its event, and of its censoring."""
    bare = [name for name in table.named(stem) if _is_status(table, name, stem)]
    censoring = table.named(f"{stem}{CENSORING}|{CENSORING}{stem}")
    return [bare + table.named(_STATUS_OF.replace("STEM", stem)), censoring]


def _event_columns(table: _Table, stem: str, time: str) -> list[str]:
    groups = _own_statuses(table, stem)
    if is_overall(table.endpoint):
        groups.insert(0 if squashed(time) == "time" else 1, table.named("event"))
        groups.insert(2, table.named(_DEATH))
        groups += map(table.named, ("vitalstatus|vital", _ANY_STATUS, f"{CENSORING}|alive"))
    return next((names for group in groups if (names := [name for name in group if name != time])), [])


def _read_event(table: _Table, names: list[str], stated: Endpoint) -> tuple[Floats, dict[str, object]]:
    events, codings = {}, {}
    for name in names:
        codes = list(map(statuses.code, table.cells[name].tolist()))
        try:
            codings[name] = statuses.meanings(Counter(codes), name, table.endpoint, stated)
        except statuses.Unclear as error:
            keys = f'event = "{name}", event_values = [...] and censored_values = [...]'
            raise table.ask(f"column {name!r} {error}", keys) from None
        events[name] = np.array([codings[name][code] for code in codes])
    best = max(names, key=lambda name: np.isfinite(events[name]).sum())
    for name in names:
        if np.nansum(abs(events[name] - events[best])):
            raise table.ask(
                f"both {best!r} and {name!r} may be the status, and they differ", 'event = "COLUMN"'
            )
    if is_overall(table.endpoint):
        _check_against_words(table, best, events[best])
    coding = {
        key: tuple(sorted(code for code, meaning in codings[best].items() if meaning == value))
        for key, value in (("event_values", 1), ("censored_values", 0))
    }
    return events[best], {"event": best, **coding}


def _check_is_death(table: _Table, column: str, event: Floats, time: str) -> None:
    """A column called just "event" or "status" may as well record relapses."""
    if not re.fullmatch(f"event|{_ANY_STATUS}", statuses.plain(column)):
        return
    deaths = _deaths(table, f"vitalstatus|event|{_ANY_STATUS}", statuses.VITAL_WORDS)
    deaths |= _deaths(table, _DEATH, statuses.VITAL_WORDS | statuses.FLAGS)
    if column in deaths:
        return
    for name, said in deaths.items():
        if differing := np.count_nonzero(said + event == 1):
            problem = f"both {column!r} and {name!r} may be the status, and they differ for {differing:,}"
            raise table.ask(problem, 'event = "COLUMN"')
    for stem in () if deaths or squashed(time) == "time" else _SPELLINGS[1:]:
        times = table.named(_TIME_OF.replace("STEM", f"({stem})"))
        if times and not any(_own_statuses(table, f"({stem})")):
            raise table.ask(
                f"column {column!r} may belong to {time!r} or to {times[0]!r}", 'event = "COLUMN"'
            )


def _deaths(table: _Table, pattern: str, known: dict[str, float]) -> dict[str, Floats]:
    """Who died, by each column of such a name that holds any of the known values. NaN at other values."""
    columns = {
        name: np.array([known.get(statuses.code(cell), np.nan) for cell in table.cells[name].tolist()])
        for name in table.named(pattern)
    }
    return {name: said for name, said in columns.items() if not np.isnan(said).all()}


def _check_against_words(table: _Table, column: str, event: Floats) -> None:
    """A column of "dead" and "alive" shows a status that was read the wrong way round."""
    for name, said in _deaths(table, "(vital|os|survival)?status", statuses.VITAL_WORDS).items():
        if (said + event == 1).sum() > 0.9 * np.isfinite(said + event).sum() > 0:
            keys = 'event = "COLUMN", event_values = [...] and censored_values = [...]'
            raise table.ask(f"column {column!r}, as read, says the opposite of {name!r}", keys)
