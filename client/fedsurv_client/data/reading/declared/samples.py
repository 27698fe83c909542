"""The samples of an expression table. Each one's values come from her own cells."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from fedsurv_client.data.cohort import Expression
from fedsurv_client.data.reading.cells import squashed
from fedsurv_client.data.reading.clinical.joining import PATIENT_COLUMN, SAMPLE_COLUMN, patient_of
from fedsurv_client.data.reading.cohort_toml import Axis, Description
from fedsurv_client.data.reading.declared.grids import Grid
from fedsurv_client.data.reading.declared.roles import Headings
from fedsurv_client.data.reading.matrix import UNDETECTED_CYCLE, clinical_labels
from fedsurv_client.data.reading.naming import name_genes
from fedsurv_client.data.reading.preparation import for_scoring
from fedsurv_common.errors import FedsurvError
from fedsurv_common.plan import GeneIds

_HEADS_SAMPLES = re.compile(f"{SAMPLE_COLUMN.pattern}|{PATIENT_COLUMN.pattern}")
_LAST_CYCLE = 40


class Samples:
    """The first column names the rows, unless `label_column` does. Its heading shows what they are."""

    def __init__(
        self, grid: Grid, folder: Path, description: Description, gene_ids: GeneIds, clinical: Collection[str]
    ) -> None:
        """`clinical` holds the headings of outcomes and covariates, which are never genes."""
        stated = Headings(grid.source, grid.header).optional(description.label_column, "label_column")
        label = 0 if stated is None else grid.header.index(stated)
        heads_samples = _HEADS_SAMPLES.fullmatch(squashed(grid.header[label]))
        self.genes_in: Axis = description.genes_in or ("columns" if heads_samples else "rows")
        columns = [column for column in range(len(grid.header)) if column != label]
        values = grid.measurements(columns, description)
        names = grid.texts(label)
        labels = [grid.header[column] for column in columns]
        if self.genes_in == "rows":
            _require_whole_lines(grid)
            names, labels = labels, names
            values = values.T

        self.genes = name_genes(labels, folder, description, gene_ids)
        self.genes.leave_out({*clinical, *clinical_labels(labels)}, labels)
        if not any(self.genes.names):
            raise FedsurvError(
                f"{grid.source} names no gene. State genes_in and label_column in cohort.toml."
            )
        values[np.isin(values, np.array(description.gap_values or (), np.float32))] = np.nan
        if description.scale == "ct":
            values = _LAST_CYCLE - np.minimum(values, UNDETECTED_CYCLE)
        # A spare row of gaps lets a table without any sample be read like any other.
        values = values if len(values) else np.full((1, len(labels)), np.nan, np.float32)
        self._all = for_scoring(names, self.genes.names, values)

        # A sample that is there twice cannot be told from its namesake, and one value for all has no ranks.
        counts = Counter(names)
        varies = np.fmax.reduce(self._all.values, axis=1) > np.fmin.reduce(self._all.values, axis=1)
        self._rows = {
            name: row for row, name in enumerate(names) if name and counts[name] == 1 and varies[row]
        }
        self._of_patient = defaultdict(list)
        for name in self._rows:
            if patient := patient_of(name):
                self._of_patient[patient].append(name)

    def named(self, identifier: str) -> Sequence[str]:
        """The usable sample of this very name or, for a TCGA barcode, all of that patient."""
        if patient := patient_of(identifier):
            return self._of_patient.get(patient, ())
        return (identifier,) if identifier in self._rows else ()

    def expression_of(self, names: Sequence[str]) -> Expression:
        values = self._all.values[[self._rows[name] for name in names]]
        return Expression(tuple(names), self._all.genes, np.ascontiguousarray(values))


def _require_whole_lines(grid: Grid) -> None:
    if grid.overlong_lines:
        raise FedsurvError(
            f"{grid.source} has lines with more cells than its header. A study with `epsilon` needs a "
            "heading above the genes' names too, as R's write.table gives with col.names = NA."
        )
