"""Which clinical column holds what: as cohort.toml states, or else as the headings alone show."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fedsurv_client.data.reading.cells import examples, squashed
from fedsurv_client.data.reading.clinical.headings import Measure, endpoint_name, parse_heading
from fedsurv_client.data.reading.clinical.joining import PATIENT_COLUMN, SAMPLE_COLUMN
from fedsurv_client.data.reading.clinical.outcome_records import PARAMETER_COLUMNS
from fedsurv_client.data.reading.cohort_toml import Description, Endpoint
from fedsurv_common.errors import FedsurvError

STATE_IT = "`fedsurv check --write-toml` states in cohort.toml what it finds. Read that file, and correct it."
_TISSUE_COLUMN = re.compile("(sample|tissue)type|tissue")


@dataclass(frozen=True)
class Roles:
    """Each name is a heading as the table spells it."""

    sample: str
    patient: str | None
    tissue: str | None
    parameter: str | None  # The column that tells each row's endpoint.
    endpoint: Endpoint  # With its columns and its unit filled in.
    covariates: dict[str, str]  # From the consortium's name to the heading.
    outcomes: tuple[str, ...]  # The columns that bear on any outcome.


@dataclass(frozen=True)
class Headings:
    source: str
    names: Sequence[str]

    def stated(self, name: str, key: str) -> str:
        """In any letter case and punctuation."""
        alike = [each for each in self.names if squashed(each) == squashed(name)]
        if name in self.names or len(alike) == 1:
            return name if name in self.names else alike[0]
        raise FedsurvError(
            f"{self.source} has no column {name!r}, only {examples(self.names, 30)}. Correct {key} in "
            "cohort.toml. A study with `epsilon` takes the headings from the first row."
        )

    def optional(self, name: str | None, key: str) -> str | None:
        return None if name is None else self.stated(name, key)

    def matching(self, pattern: re.Pattern[str]) -> str | None:
        return next((name for name in self.names if pattern.fullmatch(squashed(name))), None)

    def only(self, key: str, subjects: Sequence[str], measure: Measure) -> str:
        """The one column with this measure, of the first of the subjects that has any. `key` breaks a tie."""
        headings = {name: parse_heading(name) for name in self.names}
        for subject in subjects:
            found = [
                name
                for name, heading in headings.items()
                if heading.is_understood and (heading.subject, heading.measure) == (subject, measure)
            ]
            found = [name for name in found if squashed(name) == key] or found
            if len(found) == 1 and not headings[found[0]].legend:
                return found[0]
            if found:
                break
        raise self.undeclared(f"which column holds the `{key}`")

    def undeclared(self, choice: str) -> FedsurvError:
        return FedsurvError(
            f"A study with `epsilon` judges nothing from the patients' values, and the headings of "
            f"{self.source} do not show {choice}. It takes them from the first row: "
            f"{examples(self.names, 6)}. {STATE_IT}"
        )


def roles_of(headings: Headings, description: Description, endpoint: str) -> Roles:
    patient = headings.optional(description.patient_column, "patient_column")
    if patient is None and (named := headings.matching(PATIENT_COLUMN)):
        patient = named if re.search("patient|id$", squashed(named)) else None  # "case" may hold yes and no.
    sample = headings.optional(description.sample_column, "sample_column")
    tissue = headings.optional(description.tissue_column, "tissue_column")
    outcome = _endpoint(headings, description.endpoint(endpoint), endpoint_name(endpoint))
    parameter = headings.matching(re.compile("|".join(PARAMETER_COLUMNS)))
    if parameter and squashed(parameter) == "paramcd" and outcome.parameter is None:
        raise headings.undeclared("which rows hold the endpoint, by their `parameter`")

    stated = {
        name: headings.stated(each.column or name, f"covariates.{name}")
        for name, each in description.covariates.items()
    }
    outcomes = tuple(
        name
        for name in headings.names
        if name in outcome.columns or (parse_heading(name).bears_on_outcome and name not in stated.values())
    )
    replaced = set(map(squashed, stated))
    covariates = {name: name for name in headings.names if squashed(name) not in replaced} | stated
    return Roles(
        sample=sample or headings.matching(SAMPLE_COLUMN) or patient or headings.names[0],
        patient=patient,
        tissue=tissue or headings.matching(_TISSUE_COLUMN),
        parameter=None if outcome.parameter is None else parameter,
        endpoint=outcome,
        covariates={name: column for name, column in covariates.items() if column not in outcomes},
        outcomes=outcomes,
    )


def _endpoint(headings: Headings, stated: Endpoint, name: str) -> Endpoint:
    is_overall = name == "OS"
    time = headings.optional(stated.time, "time")
    time = time or headings.only("time", (name, "") if is_overall else (name,), "duration")
    event = headings.optional(stated.event, "event")
    event = event or headings.only("event", (name, "", "death") if is_overall else (name,), "status")
    is_customary = not parse_heading(event).terms & {"alive", "censoring"}
    if not (is_customary or stated.event_values or stated.censored_values):
        raise headings.undeclared(f"what the values of {event!r} mean, as `event_values` would")
    unit = "days" if stated.start_date else stated.time_unit or parse_heading(time).unit
    if unit is None:
        raise FedsurvError(
            f"A study with `epsilon` needs the unit of the times in {headings.source}. State it in "
            'cohort.toml, as in time_unit = "months".'
        )
    found = {
        "time": time,
        "censored_time": tuple(headings.stated(each, "censored_time") for each in stated.censored_times),
        "start_date": headings.optional(stated.start_date, "start_date"),
        "time_unit": unit,
        "event": event,
    }
    return stated.model_copy(update=found)
