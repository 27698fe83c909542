"""Reads a matrix to be scored, in which no sample's values depend on any other's."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from fedsurv_client.data.checks.values import flat_profiles
from fedsurv_client.data.cohort import Expression
from fedsurv_client.data.reading.cells import examples
from fedsurv_client.data.reading.cohort_toml import Axis, Description
from fedsurv_client.data.reading.column_roles import text_warnings
from fedsurv_client.data.reading.folders import describe, is_description
from fedsurv_client.data.reading.formats.dataframes import from_frame
from fedsurv_client.data.reading.matrix import Matrix, check_wide, clinical_labels
from fedsurv_client.data.reading.naming import TOTALS, name_genes
from fedsurv_client.data.reading.preparation import count_gaps, for_scoring, select
from fedsurv_client.data.reading.probes import read_probe_map
from fedsurv_client.data.reading.profiles import (
    Profiles,
    judge_values,
    load_matrix,
    named_columns,
    oriented,
    to_expression_scale,
    with_sample_names,
)
from fedsurv_client.data.reading.sample_faults import take_out_faults
from fedsurv_common.errors import FedsurvError
from fedsurv_common.genes.mapping import map_names
from fedsurv_common.genes.table import shipped_table
from fedsurv_common.plan import GeneIds


def read_expression(
    source: Path | pd.DataFrame,
    *,
    gene_ids: GeneIds = "symbols",
    known_genes: Collection[str] = (),
    lists_faults: bool = False,
    **stated: Any,
) -> Expression:
    """All samples of a file, a cohort's folder, a cohort.toml or a DataFrame, in order. Gaps are NaN.

    `known_genes` show which axis holds the genes, and end under those names. With `lists_faults`, a value
    such as -999 puts its sample in `faults` and does not stop the reading. Further keywords are the keys of
    cohort.toml.
    """
    folder = Path()
    description = Description.parse(stated, source="The options")
    if isinstance(source, pd.DataFrame):
        matrix = from_frame("The expression table", source, description)
    else:
        found = Description(expression=str(source))
        if source.is_dir() or is_description(source):
            folder, found = describe(source, ("expression", "samples", "probe_map", "gene_table"))
        description = found.overridden_by(description)
        matrix = with_sample_names(load_matrix(folder, description), folder, description)
        if matrix.is_mapped:
            description = description.model_copy(update={"probe_map": None})

    check_wide(matrix)
    known = set(known_genes)
    profiles = oriented(matrix, description.genes_in or _orientation(matrix, folder, description, known))
    genes = name_genes(profiles.labels, folder, description, gene_ids, keep=known)
    genes.leave_out(clinical_labels(genes.names) - known, genes.names)
    named = named_columns(profiles, genes.names)
    faults: dict[str, str] = {}
    mended: list[str] = []
    if lists_faults:
        used = [column for column in named if genes.names[column] in known]
        faults, mended = take_out_faults(profiles, used, description)
        description = description.model_copy(update={"gap_values": description.gap_values or ()})
    to_expression_scale(profiles, named, description)
    profiles = _without_spreadsheet_rows(profiles)
    _, warnings = judge_values(profiles, named, description)
    if flat := [profiles.samples[row] for row in flat_profiles(profiles.values, named)]:
        warnings.append(
            f"Some samples have one value for all genes, as a failed assay has ({len(flat):,}): "
            f"{examples(flat)}."
        )
    expression = for_scoring(profiles.samples, genes.names, profiles.values)
    warnings = [*text_warnings(matrix), *mended, *warnings, *genes.warnings]
    notes = (*genes.notes, *expression.notes)
    return replace(expression, warnings=tuple(warnings), notes=notes, faults=tuple(faults.items()))


def _without_spreadsheet_rows(profiles: Profiles) -> Profiles:
    """Neither a row of sums nor an empty row without a name is a sample."""
    is_empty = count_gaps(profiles.values)[0] == len(profiles.labels)
    kept = [
        row
        for row, name in enumerate(profiles.samples)
        if (name or not is_empty[row]) and not TOTALS.fullmatch(name)
    ]
    values = select(profiles.values, kept, range(len(profiles.labels)))
    return replace(profiles, samples=[profiles.samples[row] for row in kept], values=values)


def _orientation(matrix: Matrix, folder: Path, description: Description, known: set[str]) -> Axis:
    """The axis with more known genes: as written, else once they are named. Without any, human genes."""
    # A table that was transposed in a spreadsheet keeps the heading "gene" above its samples.
    is_transposed = 2 * len(known.intersection(matrix.columns)) > len(known)
    if matrix.genes_in is not None and not is_transposed:
        return matrix.genes_in
    axes: dict[Axis, list[str]] = {"rows": matrix.rows, "columns": matrix.columns}
    counts = {axis: len(known.intersection(labels)) for axis, labels in axes.items()}
    if 2 * max(counts.values()) <= len(known):
        probes = read_probe_map(folder / description.probe_map) if description.probe_map else {}
        table = shipped_table()
        for axis, labels in axes.items():
            names = map_names([probes.get(label, label) for label in labels], table).names
            counts[axis] = len((known or table.symbols).intersection([*labels, *names]))
    if counts["rows"] == counts["columns"] and known:
        problem = "Both the rows and the columns" if counts["rows"] else "Neither the rows nor the columns"
        raise FedsurvError(
            f"{problem} of {matrix.source} are named like the signature's genes ({examples(sorted(known))}): "
            f"they start {examples(matrix.rows)} and {examples(matrix.columns)}. Name the genes as the study "
            'did, in a column called "gene". For probes, pass a cohort.toml that states a probe_map.'
        )
    return max(counts, key=counts.__getitem__)
