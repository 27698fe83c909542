"""The clinical columns that a plan names, as the site's rules leave them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from fedsurv_client.compute.clinical.safeguards import Column, Safeguards
from fedsurv_client.data.cohort import Cohort, covariate


@dataclass(frozen=True)
class Columns:
    by_folded_name: Mapping[str, Column]
    smallest_count: int

    @classmethod
    def of(cls, cohort: Cohort, names: Iterable[str], safeguards: Safeguards) -> Self:
        """A column that the cohort lacks is all gaps."""

        def column(name: str) -> Column:
            values = covariate(cohort.covariates, name)
            return safeguards.column(values if len(values) else values.reindex(range(len(cohort.time))))

        return cls({name.casefold(): column(name) for name in names}, safeguards.smallest_count)

    def __getitem__(self, name: str) -> Column:
        return self.by_folded_name[name.casefold()]
