"""Parts a clinical table by patient, and reads one patient from her own rows and samples."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from fedsurv_client.data.cohort import DAYS_IN
from fedsurv_client.data.reading.cells import as_text, is_missing, squashed
from fedsurv_client.data.reading.clinical import dates
from fedsurv_client.data.reading.clinical.headings import endpoint_name, parse_heading
from fedsurv_client.data.reading.clinical.joining import BARCODE, patient_of
from fedsurv_client.data.reading.clinical.statuses import YES_OR_NO, code, meaning_of
from fedsurv_client.data.reading.clinical.tissues import Tissue, tissue_named, tissue_of_barcode
from fedsurv_client.data.reading.cohort_toml import Covariate, Description
from fedsurv_client.data.reading.declared.roles import Roles

Row = Mapping[str, str]  # From a heading to a cell. A row of another file may lack some headings.

NO_PROFILE = "no usable expression profile"
NO_OUTCOME = "no usable time or status"


@dataclass(frozen=True)
class PatientRecord:
    sample: str
    time: float
    event: bool
    rows: Sequence[Row]  # Those that speak of this sample.


class PatientReader:
    """All that it knows before it sees a patient comes from the headings and from cohort.toml."""

    def __init__(
        self, roles: Roles, description: Description, endpoint: str, number: Callable[[str], float]
    ) -> None:
        self._roles = roles
        self._description = description
        self._endpoint = endpoint_name(endpoint)
        self._number = number
        self._status = cache(self._status_of)

    def by_patient(self, rows: Iterable[Row]) -> list[list[Row]]:
        """A row is its own barcode's patient's, or else that of its column of patients, or its sample's."""
        roles = self._roles
        groups = defaultdict(list)
        for row in rows:
            sample = row.get(roles.sample, "")
            patient = row.get(roles.patient, "") if roles.patient is not None else ""
            owner = patient_of(sample) or (
                f"sample {sample}" if is_missing(patient) else f"patient {patient}"
            )
            if not (is_missing(sample) and is_missing(patient)):
                groups[owner].append(row)
        return list(groups.values())

    def read(self, rows: Sequence[Row], samples_named: Callable[[str], Sequence[str]]) -> PatientRecord | str:
        """Her record, or why she has none. `samples_named` gives the usable samples of an identifier."""
        names = (sample for row in rows for sample in samples_named(row.get(self._roles.sample, "")))
        candidates = []
        for sample in set(names) - set(self._description.exclude_samples):
            own = self._rows_of(sample, rows)
            tissue = self._tissue(sample, own)
            if tissue is not Tissue.OTHER and (tissue is not Tissue.NORMAL or self._description.keep_normals):
                candidates.append((tissue, sample, own))
        for _, sample, own in sorted(candidates, key=lambda candidate: candidate[:2]):
            if outcome := self._outcome(own):
                return PatientRecord(sample, *outcome, own)
        return NO_OUTCOME if candidates else NO_PROFILE

    def covariate(self, record: PatientRecord, name: str) -> str | None:
        """Her first value, in the consortium's words. A number is spelled as Python spells it."""
        stated = self._description.covariates.get(name, Covariate())
        meanings = {code(cell) or cell: value for cell, value in stated.values.items()}
        for row in record.rows:
            cell = row.get(self._roles.covariates[name], "")
            if (code(cell) or cell) in meanings:
                return as_text(meanings[code(cell) or cell])
            if not is_missing(cell) and code(cell) not in map(code, stated.unknown_values):
                return as_text(self._number(cell)) or cell
        return None

    def _rows_of(self, sample: str, rows: Sequence[Row]) -> Sequence[Row]:
        """Those that name it or no sample. A barcode that no row spells out has all its patient's rows."""
        column = self._roles.sample
        if not any(row.get(column) == sample for row in rows):
            return rows
        return [row for row in rows if row.get(column, "") in (sample, "")]

    def _tissue(self, sample: str, rows: Sequence[Row]) -> Tissue:
        barcode = BARCODE.match(sample)
        if barcode and barcode[2] and self._description.tissue_column is None:
            return tissue_of_barcode(int(barcode[2]))
        if self._roles.tissue is None:
            return Tissue.UNKNOWN
        cells = [row.get(self._roles.tissue, "") for row in rows]
        if primary := set(map(code, self._description.primary_values)):
            return Tissue.PRIMARY if primary.intersection(map(code, cells)) else Tissue.OTHER
        return min(map(tissue_named, filter(None, cells)), default=Tissue.UNKNOWN)

    def _outcome(self, rows: Sequence[Row]) -> tuple[float, bool] | None:
        """Of several visits, the first with the event counts, or else the last."""
        endpoint = self._roles.endpoint
        outcomes = set()
        for row in rows:
            parameter = row.get(self._roles.parameter or "", "")
            if self._roles.parameter and squashed(parameter) != squashed(endpoint.parameter or ""):
                continue
            event = self._status(row.get(endpoint.event or "", ""))
            columns = endpoint.censored_times if event is False else ()
            times = (self._time(row, column) for column in columns or [endpoint.time or ""])
            time = max((time for time in times if 0 <= time < math.inf), default=None)
            if event is not None and time is not None:
                outcomes.add((time, event))
        are_visits = self._description.visits or self._description.follow_up is not None
        if not outcomes or (len(outcomes) > 1 and not are_visits):
            return None
        return min((outcome for outcome in outcomes if outcome[1]), default=max(outcomes))

    def _time(self, row: Row, column: str) -> float:
        endpoint = self._roles.endpoint
        if endpoint.start_date is not None:
            return self._day(row.get(column, "")) - self._day(row.get(endpoint.start_date, ""))
        time = self._number(row.get(column, ""))
        own_unit = parse_heading(column).unit if column != endpoint.time else None
        if own_unit is None or endpoint.time_unit in (None, own_unit):
            return time
        assert endpoint.time_unit is not None
        return time * DAYS_IN[own_unit] / DAYS_IN[endpoint.time_unit]

    def _day(self, cell: str) -> float:
        with suppress(dates.AmbiguousOrder):
            if not dates.PLACEHOLDER.fullmatch(cell):
                return dates.day_number(cell, self._description.date_order) or math.nan
        return math.nan

    def _status_of(self, cell: str) -> bool | None:
        """By the stated values. With none stated, 1 and yes are the event, and so are words such as dead."""
        endpoint = self._roles.endpoint
        events = set(map(code, endpoint.event_values))
        censored = set(map(code, endpoint.censored_values))
        value = code(cell)
        if value in events | censored:
            return value in events
        if not value or value in map(code, endpoint.unknown_values) or (events and censored):
            return None
        if events or censored:
            return bool(censored)
        meaning = YES_OR_NO.get(value, meaning_of(value[:200], self._endpoint))
        return None if meaning is None else bool(meaning)
