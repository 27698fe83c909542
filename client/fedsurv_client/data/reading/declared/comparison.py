"""Holds a private study's reading against the usual one, with all its checks, before anyone relies on it.

The result depends on the patients. It is for whoever holds the files, and never shapes a reply.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from fedsurv_client.data.cohort import DAYS_IN, Cohort, covariate
from fedsurv_client.data.reading.cells import as_text, examples
from fedsurv_client.data.reading.declared.roles import STATE_IT
from fedsurv_client.data.reading.preparation import MAX_MISSING
from fedsurv_common.arrays import Integers
from fedsurv_common.differential.scales import terms_of
from fedsurv_common.errors import FedsurvError
from fedsurv_common.plan import Plan

_MOST_SPELLINGS = 20


def compared(declared: Cohort, read_usually: Callable[[], Cohort], plan: Plan) -> Cohort:
    """The same cohort, with warnings. A difference is an error, unless cohort.toml has `declared = true`."""
    try:
        usual = read_usually()
    except FedsurvError as error:
        warnings: tuple[str, ...] = ()
        doubts = [str(error)]
    else:
        warnings = usual.expression.warnings
        doubts = list(_differences(declared, usual, plan))
    if doubts and not declared.description.get("declared"):
        raise FedsurvError(
            f"A study with `epsilon` reads {declared.name} by its headings and its cohort.toml alone, and "
            f"that is in doubt. {' '.join(doubts)}\nIf the study's reading is the right one, state "
            "declared = true in cohort.toml."
        )
    return replace(declared, expression=replace(declared.expression, warnings=(*warnings, *doubts)))


def _differences(declared: Cohort, usual: Cohort, plan: Plan) -> Iterator[str]:
    ours = declared.expression.samples
    theirs = usual.expression.samples
    if lacking := sorted(set(theirs) - set(ours)):
        yield (
            f"It lacks samples that other studies use ({len(lacking):,}): {examples(lacking)}. Spell them "
            "alike in both tables, and write times as plain numbers. A decimal comma needs `decimal`, and "
            f"a patient's several rows need `visits`. {STATE_IT}"
        )
    if further := sorted(set(ours) - set(theirs)):
        yield (
            f"It uses samples that other studies leave out ({len(further):,}): {examples(further)}. State "
            "tissue_column and primary_values, patient_column, or exclude_samples."
        )
    names, our_rows, their_rows = np.intersect1d(ours, theirs, return_indices=True)
    if not len(names):
        return
    differs = declared.event[our_rows] != usual.event[their_rows]
    unit = declared.time_unit or "days"
    their_times = usual.time[their_rows] * DAYS_IN[usual.time_unit or unit] / DAYS_IN[unit]
    differs |= ~np.isclose(declared.time[our_rows], their_times)
    if differs.any():
        yield f"It finds another time or status for {examples(names[differs].tolist())}. {STATE_IT}"
    yield from _differences_in_genes(declared, usual)
    yield from _differences_in_covariates(declared, usual, our_rows, their_rows, plan)


def _differences_in_genes(declared: Cohort, usual: Cohort) -> Iterator[str]:
    """The usual reader drops genes with many gaps, so only those with few should be the same."""
    gaps = np.isnan(declared.expression.values).mean(axis=0)
    is_full = dict(zip(declared.expression.genes, gaps <= MAX_MISSING, strict=True))
    if odd := sorted({gene for gene, full in is_full.items() if full} ^ set(usual.expression.genes)):
        yield (
            f"It differs from other studies in the genes that it finds ({len(odd):,}): {examples(odd)}. "
            "State label_column, decimal or ignore_columns."
        )


def _differences_in_covariates(
    declared: Cohort, usual: Cohort, our_rows: Integers, their_rows: Integers, plan: Plan
) -> Iterator[str]:
    for name in dict.fromkeys(plan.covariates):
        if usual.is_outcome(name) and not declared.is_outcome(name):
            yield f"The covariate {name!r} seems to be an outcome under another name. State ignore_columns."
        if declared.covariate_named(name) is None or usual.covariate_named(name) is None:
            continue
        term = next(term for term in terms_of(plan) if term.covariate == name)
        ours = map(as_text, covariate(declared.covariates, name).iloc[our_rows])
        theirs = covariate(usual.covariates, name).iloc[their_rows].tolist()
        meanings = {
            cell: meant
            for cell, meant in zip(ours, theirs, strict=True)
            if np.isnan(term.code(cell)) and not np.isnan(term.code(as_text(meant)))
        }
        problem = f"It cannot read some values of {name!r}"
        if len(meanings) > _MOST_SPELLINGS:
            yield f"{problem}, such as {examples(meanings)}. Write them as `covariate_values` does."
        elif meanings:
            pairs = (f"{json.dumps(cell)} = {json.dumps(meanings[cell])}" for cell in sorted(meanings))
            yield f"{problem}. Under [covariates.{name}], state values = {{ {', '.join(pairs)} }}."
