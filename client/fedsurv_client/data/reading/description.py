"""cohort.toml: what a site states outright. docs/cohorts.md explains each key."""

from typing import Literal

from pydantic import Field

from fedsurv_client.data.reading.cells import Decimal, squashed
from fedsurv_common.plan import TimeUnit
from fedsurv_common.settings import Settings

Axis = Literal["rows", "columns"]
Codes = tuple[bool | int | str, ...]


class Endpoint(Settings):
    time: str | None = None
    censored_time: str | None = None
    time_unit: TimeUnit | None = None
    event: str | None = None
    event_values: Codes = ()
    censored_values: Codes = ()
    unknown_values: Codes = ()


class Description(Endpoint):
    """The keys that it inherits describe overall survival."""

    format: Literal[1] = 1

    expression: str | None = None
    expression_part: str | None = None
    clinical: str | None = None
    clinical_part: str | None = None
    samples: str | None = None
    probe_map: str | None = None
    gene_table: str | None = None

    genes_in: Axis | None = None
    label_column: str | None = None
    decimal: Decimal | None = None
    features: Literal["genes", "other"] | None = None
    standardised: bool = False

    sample_column: str | None = None
    patient_column: str | None = None
    keep_normals: bool = False

    endpoints: dict[str, Endpoint] = Field(default_factory=dict)

    def endpoint(self, name: str) -> Endpoint:
        for key, stated in self.endpoints.items():
            if squashed(key) == squashed(name):
                return stated
        keys = set(Endpoint.model_fields) if is_overall(name) else set()
        return Endpoint(**self.model_dump(include=keys))


def is_overall(endpoint: str) -> bool:
    return squashed(endpoint) in ("os", "overallsurvival")
