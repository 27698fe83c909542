"""A cohort as separate patients. All that is known of one comes from her own record and the plan."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedsurv_client.data.cohort import DAYS_IN, Cohort, covariate
from fedsurv_client.data.reading.cells import as_text
from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.differential.scales import PERIODS, YEARS, terms_of
from fedsurv_common.plan import Plan
from fedsurv_common.statistics.ranks import doubled_ranks
from fedsurv_common.wire import fedsurv_pb2 as pb


@dataclass(frozen=True)
class Patient:
    years: float
    event: bool
    cell: int  # Her place in a life table: twice her period, plus 1 if it ends with her event.
    terms: Floats  # Her covariates, from −1 to 1. NaN where one is unknown.
    ranks: Integers  # Doubled, and 0 for a gene that she lacks.
    ranked_genes: int

    @property
    def profile(self) -> Floats:
        """Her percentile ranks less one half. A gene that she lacks has the middle rank, as in `score`."""
        profile = self.ranks * (0.5 / max(self.ranked_genes, 1)) - 0.5
        profile[self.ranks == 0] = 0
        return profile


@dataclass(frozen=True)
class Patients:
    cohort: Cohort  # As `read_declared` reads it.
    plan: Plan
    universe: pb.Universe

    @cached_property
    def years(self) -> Floats:
        assert self.cohort.time_unit is not None
        return self.cohort.time * (DAYS_IN[self.cohort.time_unit] / DAYS_IN["years"])

    @cached_property
    def cells(self) -> Integers:
        periods = np.searchsorted(YEARS[1:PERIODS], self.years, side="left")
        return np.asarray(2 * periods + (self.cohort.event & (self.years <= YEARS[-1])))

    @cached_property
    def lots(self) -> Integers:
        """A number from each one's name, which puts patients with equal scores in a lasting order."""
        digests = (hashlib.sha256(sample.encode()).digest()[:8] for sample in self.cohort.expression.samples)
        return np.frombuffer(b"".join(digests), dtype="<i8")

    def ranked_among(self, panel: tuple[int, ...]) -> Iterator[Patient]:
        """Within these positions of the universe or, with none, within all of it."""
        ranks, counts = self._ranks(panel) if panel else self._universe_ranks
        rows = zip(self.years, self.cohort.event, self.cells, self._terms, ranks, counts, strict=True)
        for years, event, cell, terms, own_ranks, count in rows:
            yield Patient(float(years), bool(event), int(cell), terms, own_ranks, int(count))

    @cached_property
    def _universe_ranks(self) -> tuple[Integers, Integers]:
        return self._ranks(tuple(range(len(self.universe.genes))))

    def _ranks(self, positions: tuple[int, ...]) -> tuple[Integers, Integers]:
        """Patients × genes, and among how many genes each patient's are ranked."""
        expression = self.cohort.expression
        column_of = {gene: column for column, gene in enumerate(expression.genes)}
        columns = np.array([column_of.get(self.universe.genes[position], -1) for position in positions])
        present = columns >= 0
        reference = ~np.isin(positions, list(self.universe.partial))[present]
        measured = ~np.isnan(expression.values)[:, columns[present]]
        found = doubled_ranks(expression.values, columns[present], reference).T
        ranks = np.zeros((len(found), len(positions)), dtype=found.dtype)
        ranks[:, present] = found * measured
        return ranks, measured[:, reference].sum(axis=1)

    @cached_property
    def _terms(self) -> Floats:
        terms = terms_of(self.plan)
        coded = np.full((len(self.cohort.time), len(terms)), np.nan)
        for place, term in enumerate(terms):
            for row, value in enumerate(covariate(self.cohort.covariates, term.covariate)):
                coded[row, place] = term.code(as_text(value))
        return coded
