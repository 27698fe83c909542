"""From patients' scores to their percentiles, risk groups and risks. Each row depends on no other."""

from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fedsurv_client.data import reading
from fedsurv_client.data.cohort import covariate
from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.conditions import Condition
from fedsurv_common.errors import FedsurvError
from fedsurv_common.risk.coding import Variable, encode, filled, normal_scores, percentiles
from fedsurv_common.risk.model import RiskModel
from fedsurv_common.risk.patient import predictor, risk_with_interval
from fedsurv_common.risk.reference import Reference

Table = pd.DataFrame | str | PathLike[str]

_MOST_DEVIATIONS = 10  # A number further from the consortium's mean is in another unit, or mistyped.
_USUAL_DEVIATIONS = 3  # Beyond this, few patients stand behind a linear term.
_MEAN_OF_POSITIVES = 0.25  # In deviations. Even a count that is mostly 0 has a larger mean.


def clinical_table(
    clinical: Table | None, expression: Table, model: RiskModel, *, each_alone: bool = False, **stated: Any
) -> pd.DataFrame | None:
    """The table that was given, or else the cohort's own. None if the model needs no variable.

    It is read as a study reads a cohort, by whole columns, unless `each_alone` is set.
    """
    needed = {each.name: each.levels for each in model.variables}
    for condition in map(Condition.parse, model.include):
        needed.setdefault(condition.column, () if condition.is_numeric else condition.values)
    if not needed:
        return None
    alone = needed if each_alone else None
    if clinical is not None:
        return reading.read_covariates(
            clinical if isinstance(clinical, pd.DataFrame) else Path(clinical), alone, **stated
        )
    remedy = f"The model needs each patient's {', '.join(needed)}: name a table with --clinical."
    if not is_cohort(expression):
        raise FedsurvError(remedy)
    try:
        return reading.read_covariates(Path(str(expression)), alone, **stated)
    except FedsurvError as error:
        raise FedsurvError(f"{error} {remedy}") from error


def is_cohort(source: Table) -> bool:
    """Whether it is a folder or a cohort.toml, which may have a clinical table too."""
    return not isinstance(source, pd.DataFrame) and (Path(source).is_dir() or Path(source).suffix == ".toml")


class Patients:
    """Samples as a model sees them: their clinical terms, and why any of them is outside its scope."""

    def __init__(self, samples: list[str], table: pd.DataFrame | None, model: RiskModel) -> None:
        self._model = model
        self._table = pd.DataFrame(index=samples) if table is None else table.reindex(samples)
        numeric = [each.name for each in model.variables if not each.levels]
        numeric += [each.column for each in map(Condition.parse, model.include) if each.is_numeric]
        self._numbers = {name: _as_numbers(name, self._as_read(name)) for name in numeric}
        self.obstacles = np.full(len(samples), "", dtype=object)  # The first reason for giving no risk.
        if table is not None:
            self._object(table.index.get_indexer(pd.Index(samples)) < 0, "not in the clinical table")
            for name, doubts in table.attrs.get("doubts", {}).items():
                self._object_to_doubts(
                    name, np.array([doubts.get(each, "") for each in samples], dtype=object)
                )
        for text in model.include:
            self._object(~self._meet(Condition.parse(text)), f"not known to meet {text}")
        for variable in model.variables:
            is_far = self._lies_beyond(variable, _MOST_DEVIATIONS)
            self._object(is_far, f"{variable.name} is far outside what the model has seen")

    def terms(self, gene_term: Floats) -> Floats:
        """Patients × terms, with NaN where a value is unknown."""
        variables = self._model.variables
        return encode(variables, {each.name: self._column(each.name) for each in variables}, gene_term)

    def cautions(self) -> NDArray[np.object_]:
        """For each patient, which variables have no value that the model knows, and which an unusual one."""
        variables = self._model.variables
        cautions = np.full(len(self._table), "", dtype=object)
        unknown = np.array([np.isnan(each.encode(self._column(each.name))[:, 0]) for each in variables])
        unusual = np.array([self._lies_beyond(each, _USUAL_DEVIATIONS) for each in variables])
        names = [each.name for each in variables]
        for row in np.flatnonzero((unknown | unusual).any(axis=0)) if variables else ():
            gaps = ", ".join(compress(names, unknown[:, row]))
            extremes = ", ".join(compress(names, unusual[:, row]))
            notes = [f"no usable {gaps}: the reference's mean stands in"] if gaps else []
            notes += (
                [f"unusual {extremes}: check it, as the model knows few such patients"] if extremes else []
            )
            cautions[row] = "; ".join(notes)
        return cautions

    def _object_to_doubts(self, name: str, doubts: NDArray[np.object_]) -> None:
        """A number such as 99 or -1 counts as measured where the model has seen its like."""
        for variable in self._model.variables:
            if variable.name == name and not variable.levels:
                numbers = self._column(name).to_numpy()
                may_be_negative = variable.means[0] < _MEAN_OF_POSITIVES * variable.deviation
                is_possible = numbers >= (-np.inf if may_be_negative else 0)
                doubts[is_possible & ~self._lies_beyond(variable, _USUAL_DEVIATIONS)] = ""
        for doubt in set(doubts) - {""}:
            self._object(doubts == doubt, f"{name} {doubt}")

    def _lies_beyond(self, variable: Variable, deviations: float) -> Flags:
        """From the consortium's mean. No category does, and no value of a number that is 0 or 1."""
        distances = np.abs(variable.encode(self._column(variable.name))[:, 0])
        return np.asarray(distances > max(deviations * variable.deviation, 1))

    def _column(self, name: str) -> "pd.Series":
        return self._numbers[name] if name in self._numbers else self._as_read(name)

    def _as_read(self, name: str) -> "pd.Series":
        return covariate(self._table, name).reindex(range(len(self._table)))

    def _meet(self, condition: Condition) -> Flags:
        if condition.is_numeric:
            return condition.holds(self._numbers[condition.column])
        return condition.holds(self._as_read(condition.column).astype("str"))

    def _object(self, patients: Flags, reason: str) -> None:
        self.obstacles[patients & (self.obstacles == "")] = reason


def _as_numbers(name: str, column: "pd.Series") -> "pd.Series[float]":
    """One row's stray word makes its whole column text. Each other cell is then read as it would be alone."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    for cell in column[numbers.isna()].dropna().unique():
        alone = covariate(reading.read_covariates(pd.DataFrame({"sample": ["one"], name: [cell]})), name)
        numbers[column == cell] = pd.to_numeric(alone, errors="coerce").get(0, np.nan)
    return numbers


def with_risks(
    scores: pd.DataFrame,
    model: RiskModel | None,
    reference: Reference | None,
    clinical: Table | None,
    expression: Table,
    **stated: Any,
) -> tuple[pd.DataFrame, list[str]]:
    """The table of scores with the columns that the model and the reference allow, and what to warn of."""
    if clinical is not None and model is None:
        raise FedsurvError("A signature uses no clinical variables. Name the study's model.json.")
    if reference is None:
        advice = (
            "With no reference there is no risk, as scores shift between platforms: see `fedsurv calibrate`."
        )
        return scores, [advice] if model else []
    scores = scores.assign(
        percentile=100 * percentiles(scores["score"].to_numpy(), np.array(reference.scores))
    )
    if model is None:
        return scores, []
    table = clinical_table(clinical, expression, model, each_alone=True, **stated)
    return _with_model(scores, model, reference, table)


def _with_model(
    scores: pd.DataFrame, model: RiskModel, reference: Reference, table: pd.DataFrame | None
) -> tuple[pd.DataFrame, list[str]]:
    """The table with `risk_group`, `risk`, `risk_low`, `risk_high` and `note`; and what to warn of."""
    patients = Patients(scores["sample"].tolist(), table, model)
    terms = patients.terms(normal_scores(scores["score"].to_numpy(), np.array(reference.scores)))
    is_scored = scores["score"].notna().to_numpy()
    is_given = is_scored & (patients.obstacles == "")
    log_hazards = predictor(filled(terms, np.array(reference.means)), model.combined.coefficients)
    groups = pd.Series(1 + np.searchsorted(model.cut_offs, log_hazards), scores.index, dtype="Int64")

    mended = {} if table is None else table.attrs["warnings"]
    names = {variable.name.casefold() for variable in model.variables}
    warnings = [note for name, notes in mended.items() if name.casefold() in names for note in notes]
    risks = np.full((3, len(scores)), np.nan)
    if baseline := reference.baseline or model.combined.baseline:
        risks[:, is_given] = np.array(risk_with_interval(terms, model, reference, baseline))[:, is_given]
        if not reference.baseline and baseline.cohorts == 1:
            risks[1:] = np.nan
            warnings.append(
                "The risks have no interval: the model's baseline is from one cohort, so nothing tells how "
                "hospitals differ. Make the reference from a cohort with outcomes."
            )
    else:
        warnings.append(
            "The model has no baseline, so it gives no absolute risk. Its plan needs a `horizon`."
        )

    reasons = np.where(patients.obstacles == "", patients.cautions(), patients.obstacles)
    notes = pd.Series(np.where(is_scored, reasons, ""), scores.index, dtype="str")
    for note, count in notes[notes != ""].value_counts().items():
        warnings.append(f"{count:,} of the samples: {note}.")
    columns = {
        "risk_group": groups.where(is_given),
        "risk": risks[0],
        "risk_low": risks[1],
        "risk_high": risks[2],
    }
    return scores.assign(**columns, note=notes), warnings
