"""Reads a cohort for a private study, in which no patient may change what is read of another.

The usual reader judges whole columns. This one goes by the headings and by cohort.toml, and then reads each
patient from her own rows. A cell that it cannot read is a gap. So whether it succeeds depends on no patient.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedsurv_client.data.cohort import Cohort
from fedsurv_client.data.reading.cells import examples
from fedsurv_client.data.reading.cohort_toml import Description
from fedsurv_client.data.reading.declared.clinical_rows import clinical_rows
from fedsurv_client.data.reading.declared.grids import FrameGrid, Grid, TextGrid, numbers_of, read_grid
from fedsurv_client.data.reading.declared.patient_rows import PatientReader, PatientRecord
from fedsurv_client.data.reading.declared.roles import Headings, Roles, roles_of
from fedsurv_client.data.reading.declared.samples import Samples
from fedsurv_client.data.reading.folders import describe, files_of
from fedsurv_client.data.reading.formats import geo
from fedsurv_common.conditions import Condition
from fedsurv_common.errors import FedsurvError
from fedsurv_common.plan import Plan


def read_declared(name: str, path: Path, plan: Plan) -> Cohort:
    """The patients whom the plan includes, from a cohort's folder or its cohort.toml."""
    folder, description = describe(path)
    outcomes_file = folder / (description.clinical or description.expression or "")
    if outcomes_file.is_file() and geo.is_series_matrix(outcomes_file):
        raise FedsurvError(
            f"A study with `epsilon` cannot read the outcomes from the characteristics in {outcomes_file}. "
            "Save them as clinical.tsv, with a row for each sample."
        )
    clinical = None
    if description.clinical is not None:
        clinical = read_grid(folder / description.clinical, description.clinical_part, "clinical")
    matrix = read_grid(folder / (description.expression or ""), description.expression_part, "expression")
    cohort = _assemble(name, folder, description, matrix, clinical, plan)
    return replace(cohort, files=files_of(path, description))


def declared_from_frames(
    name: str, expression: pd.DataFrame, clinical: pd.DataFrame | None, stated: Mapping[str, Any], plan: Plan
) -> Cohort:
    """The same from DataFrames. `stated` holds the keys of cohort.toml."""
    description = Description.parse(stated, source=f"The options of {name}")
    matrix = FrameGrid(f"The expression table of {name}", expression)
    table: Grid | None = None
    if clinical is not None and clinical is not expression:
        table = FrameGrid(f"The clinical table of {name}", clinical)
    elif description.clinical is not None:
        table = read_grid(Path(description.clinical), description.clinical_part, "clinical")
    return _assemble(name, Path(), description, matrix, table, plan)


def _assemble(
    name: str, folder: Path, description: Description, matrix: Grid, clinical: Grid | None, plan: Plan
) -> Cohort:
    """Without `clinical`, the matrix has a row for each sample, and holds the outcomes too."""
    conditions = {text: Condition.parse(text) for text in plan.include}
    wanted = {each.casefold() for each in (*plan.covariates, *(each.column for each in conditions.values()))}
    if clinical is None:
        description = description.model_copy(update={"genes_in": "columns"})
    headings, rows = clinical_rows(folder, description, matrix, clinical, wanted)
    roles = roles_of(headings, description, plan.endpoint)
    not_genes = [*description.ignore_columns, *roles.endpoint.columns]
    samples = Samples(matrix, folder, description, plan.gene_ids, not_genes if clinical else headings.names)

    # Only text has a decimal mark of its own. A typed number is spelled with a point.
    is_text = isinstance(clinical or matrix, TextGrid)
    notation = description if is_text else description.model_copy(update={"decimal": "."})
    number = cache(lambda cell: float(numbers_of([cell], notation)[0]))
    reader = PatientReader(roles, description, plan.endpoint, number)
    found = [reader.read(own, samples.named) for own in reader.by_patient(rows)]
    records = sorted(
        (each for each in found if isinstance(each, PatientRecord)), key=lambda each: each.sample
    )
    covariates = {
        column: pd.array([reader.covariate(record, column) for record in records], dtype="str")
        for column in roles.covariates
        if column.casefold() in wanted
    }
    cohort = Cohort(
        name=name,
        expression=samples.expression_of([record.sample for record in records]),
        time=np.array([record.time for record in records], dtype=float),
        event=np.array([record.event for record in records], dtype=bool),
        covariates=pd.DataFrame(covariates, index=[record.sample for record in records]),
        time_unit=roles.endpoint.time_unit,
        left_out=dict(Counter(each for each in found if isinstance(each, str))),
        how_read=_how_read(matrix, headings, samples, roles),
        description=description.model_dump(mode="json", exclude_defaults=True),
        outcome_columns=roles.outcomes,
    )
    for text, condition in conditions.items():
        cohort = _meeting(cohort, text, condition)
    return cohort


def _meeting(cohort: Cohort, text: str, condition: Condition) -> Cohort:
    """The condition, and not the column, decides whether numbers or words are compared."""
    column = cohort.covariate_named(condition.column)
    if column is None:
        reason = "that is an outcome" if cohort.is_outcome(condition.column) else "it has no such column"
        raise FedsurvError(f'{cohort.name} cannot apply "{text}" of `include`: {reason}.')
    cells = cohort.covariates[column]
    if condition.is_numeric:
        cells = pd.Series(numbers_of(cells.fillna("").tolist(), Description()))
    meets = condition.holds(cells)
    failing = {f"not known to meet {text}": int(np.sum(~meets))} if not meets.all() else {}
    return replace(cohort.of(meets), left_out=cohort.left_out | failing)


def _how_read(matrix: Grid, headings: Headings, samples: Samples, roles: Roles) -> dict[str, str]:
    endpoint = roles.endpoint
    times = [name for name in endpoint.columns if name != endpoint.event]
    events = examples(map(str, endpoint.event_values), 5)
    censored = examples(map(str, endpoint.censored_values), 5)
    unstated = f"all but {censored}" if censored else "1, yes and words such as 'dead'"
    return {
        "expression": f"{matrix.source} (genes in {samples.genes_in})",
        "clinical": f"{headings.source}, each patient from her own rows alone",
        "joined": f"on {roles.sample!r}, with patients named by {roles.patient or roles.sample!r}",
        "time": f"{examples(times, 6)}, in {endpoint.time_unit}",
        "status": f"{endpoint.event!r}: the event is {events or unstated}",
        "genes": "; ".join(samples.genes.how),
    }
