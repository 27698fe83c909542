"""cohort.toml: what a site states outright. docs/cohorts.md explains each key."""

from typing import Literal

from pydantic import Field

from fedsurv_client.data.reading.cells import Decimal
from fedsurv_client.data.reading.clinical.headings import endpoint_name
from fedsurv_common.plan import TimeUnit
from fedsurv_common.settings import Settings

Axis = Literal["rows", "columns"]
DateOrder = Literal["day-first", "month-first"]
Codes = tuple[bool | int | str, ...]

FILE_KEYS = ("expression", "clinical", "follow_up", "samples", "probe_map", "gene_table")


class Endpoint(Settings):
    parameter: str | None = None
    time: str | None = None
    censored_time: str | tuple[str, ...] | None = None
    start_date: str | None = None
    time_unit: TimeUnit | None = None
    event: str | None = None
    event_values: Codes = ()
    censored_values: Codes = ()
    unknown_values: Codes = ()
    accept_uneven_losses: bool = False

    @property
    def censored_times(self) -> tuple[str, ...]:
        return (self.censored_time,) if isinstance(self.censored_time, str) else self.censored_time or ()

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that the time and the status are read from."""
        names = (self.time, *self.censored_times, self.start_date, self.event)
        return tuple(name for name in names if name is not None)


class Covariate(Settings):
    column: str | None = None
    values: dict[str, float | str] = Field(default_factory=dict)
    unknown_values: tuple[bool | int | float | str, ...] = ()


class Description(Endpoint):
    """The keys that it inherits describe overall survival."""

    format: Literal[1] = 1
    declared: bool = False

    expression: str | None = None
    expression_part: str | None = None
    clinical: str | None = None
    clinical_part: str | None = None
    follow_up: str | None = None
    samples: str | None = None
    probe_map: str | None = None
    gene_table: str | None = None

    genes_in: Axis | None = None
    label_column: str | None = None
    decimal: Decimal | None = None
    date_order: DateOrder | None = None
    features: Literal["genes", "other"] | None = None
    scale: Literal["expression", "ct"] | None = None
    gap_values: tuple[float, ...] | None = None
    standardised: bool = False

    sample_column: str | None = None
    patient_column: str | None = None
    tissue_column: str | None = None
    primary_values: Codes = ()
    keep_normals: bool = False
    exclude_samples: tuple[str, ...] = ()
    visits: bool = False
    ignore_columns: tuple[str, ...] = ()

    endpoints: dict[str, Endpoint] = Field(default_factory=dict)
    covariates: dict[str, Covariate] = Field(default_factory=dict)

    @property
    def clinical_columns(self) -> set[str]:
        """All that it names as outcomes or covariates, or to be ignored."""
        outcomes = (name for endpoint in (self, *self.endpoints.values()) for name in endpoint.columns)
        covariates = (each.column or name for name, each in self.covariates.items())
        return {*outcomes, *covariates, *self.ignore_columns}

    def overridden_by(self, other: "Description") -> "Description":
        return self.model_copy(update={key: getattr(other, key) for key in other.model_fields_set})

    def endpoint_table(self, endpoint: str) -> str | None:
        """The name under [endpoints] where this endpoint's keys belong, or None for the top of the file."""
        for key in self.endpoints:
            if endpoint_name(key) == endpoint_name(endpoint):
                return key
        return None if endpoint_name(endpoint) == "OS" else endpoint

    def endpoint(self, name: str) -> Endpoint:
        table = self.endpoint_table(name)
        if table is None:
            return Endpoint(**self.model_dump(include=set(Endpoint.model_fields)))
        return self.endpoints.get(table, Endpoint())
