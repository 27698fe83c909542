"""`calibrate`: a laboratory's reference, from its own patients. Nothing leaves the machine."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedsurv.inputs import Frames, Location, frame_parts
from fedsurv.models import ModelSource, as_model
from fedsurv.risks import Patients, Table, clinical_table, is_cohort
from fedsurv.scoring import read_profiles, score_profiles
from fedsurv_client.compute.clinical.modelled_patients import cases_and_survivors, fates_of
from fedsurv_client.data.cohort import Cohort, Expression
from fedsurv_client.data.reading import cohort_from_frames, read_cohort
from fedsurv_common.errors import FedsurvError, FedsurvWarning
from fedsurv_common.likeness import Likeness
from fedsurv_common.plan import Plan
from fedsurv_common.risk.baseline import Baseline
from fedsurv_common.risk.coding import filled, known_means, normal_scores
from fedsurv_common.risk.horizon import duration
from fedsurv_common.risk.model import RiskModel, can_tell_risk
from fedsurv_common.risk.patient import predictor
from fedsurv_common.risk.reference import LEAST_PATIENTS, Reference
from fedsurv_common.statistics.subdistribution import PartialLikelihood

_LEAST_EVENTS = 10  # By the horizon, and as many patients followed beyond it.


def calibrate(
    model: ModelSource, cohort: Table | Frames, *, clinical: Location | None = None, **stated: Any
) -> Reference:
    """Make the reference against which `score` places one patient of this laboratory.

    `cohort` is an expression file or DataFrame, a cohort's folder or cohort.toml, or a pair of DataFrames
    (expression, clinical). Its patients should be like those who will be scored, and measured in the same
    way. No outcomes are needed. With enough of them, the reference gets its own baseline hazard.
    `clinical` is the file of their variables and any outcomes, if `cohort` holds only profiles. Further
    keywords are the keys of cohort.toml, as for `score`.
    """
    signature, locked = as_model(model, prefers_model=True)
    expression, frame, keys = frame_parts(cohort) if isinstance(cohort, tuple) else (cohort, None, {})
    given = clinical if frame is None else frame
    stated = keys | stated
    profiles = read_profiles(signature, expression, **stated)
    scored, notes = score_profiles(signature, profiles)
    for note in notes:
        _warn(note)
    scored = scored.dropna(subset="score")
    if locked is None:
        return Reference(
            signature=signature.fingerprint, scores=_enough(scored), likeness=_likeness(profiles, scored)
        )

    table = None
    try:
        table = clinical_table(given, expression, locked, **stated)
    except FedsurvError as error:
        if given is not None:
            raise
        _warn(f"No clinical variables were read, so the reference holds every profile and no means. {error}")
    if table is not None:
        obstacles = Patients(scored["sample"].tolist(), table, locked).obstacles
        for reason, count in pd.Series(obstacles[obstacles != ""]).value_counts().items():
            _warn(f"{count:,} of the samples stay out of the reference: {reason}.")
        scored = scored[obstacles == ""]
    scores = _enough(scored)
    terms = Patients(scored["sample"].tolist(), table, locked).terms(
        normal_scores(np.array(scores), np.sort(scores))
    )
    means = known_means(terms)

    baseline = None
    if locked.horizon and (given is not None or is_cohort(expression)):
        try:
            by_sample = pd.DataFrame(filled(terms, means), scored["sample"])
            baseline = _own_baseline(
                _with_outcomes(expression, given, locked, stated), by_sample, locked, locked.horizon
            )
        except FedsurvError as error:
            _warn(f"The baseline was not updated, so risks rest on the consortium's. {error}")
    return Reference(
        signature=signature.fingerprint,
        model=locked.fingerprint,
        means=tuple(means.tolist()),
        baseline=baseline,
        scores=scores,
        likeness=_likeness(profiles, scored),
    )


def _enough(scored: pd.DataFrame) -> tuple[float, ...]:
    if len(scored) < LEAST_PATIENTS:
        raise FedsurvError(
            f"A reference needs at least {LEAST_PATIENTS} usable profiles, and there are {len(scored)}. "
            "A hundred or more make the patients' intervals much shorter."
        )
    return tuple(scored["score"].tolist())


def _likeness(profiles: Expression, scored: pd.DataFrame) -> Likeness | None:
    """Of the profiles that are still in the table, whose index gives their rows."""
    return Likeness.of(profiles.genes, profiles.values[scored.index.to_numpy()])


def _with_outcomes(
    expression: Table, clinical: Table | None, model: RiskModel, stated: dict[str, Any]
) -> Cohort:
    endpoint, gene_ids = model.endpoint, model.signature.gene_ids
    if clinical is not None and not isinstance(clinical, pd.DataFrame):
        stated = stated | {"clinical": str(Path(clinical).resolve())}
        clinical = None
    if isinstance(expression, pd.DataFrame):
        return cohort_from_frames(
            "The cohort", expression, clinical, endpoint=endpoint, gene_ids=gene_ids, **stated
        )
    path = Path(expression)
    if not is_cohort(path):
        stated = stated | {"expression": str(path.resolve())}
        return read_cohort(path.resolve().parent, endpoint=endpoint, gene_ids=gene_ids, stated=stated)
    is_described = path.is_file() or (path / "cohort.toml").exists()
    return read_cohort(path, endpoint=endpoint, gene_ids=gene_ids, stated=None if is_described else stated)


def _own_baseline(cohort: Cohort, terms: pd.DataFrame, model: RiskModel, horizon: float) -> Baseline:
    """Breslow's, with the model's coefficients. `terms` is indexed by sample."""
    if cohort.time_unit is None:
        raise FedsurvError("The cohort's unit of time is unknown: state time_unit in its cohort.toml.")
    if not can_tell_risk(model.endpoint, model.competing_deaths, cohort.competing is not None):
        raise FedsurvError("The clinical table does not tell who died of another cause.")
    samples = pd.Index(cohort.expression.samples)
    is_known = samples.isin(terms.index)
    fates = fates_of(cohort, Plan(horizon=horizon, time_unit=model.time_unit)).of(is_known)
    if min(map(np.sum, cases_and_survivors(fates, horizon))) < _LEAST_EVENTS:
        raise FedsurvError(
            f"It needs {_LEAST_EVENTS} events within {duration(horizon, model.time_unit)}, and as many "
            "patients who are followed for longer."
        )
    own = terms.loc[samples[is_known]].to_numpy()
    baseline = PartialLikelihood(own, predictor(own, model.combined.coefficients), fates).baseline(horizon)
    return Baseline.pooled(np.array([baseline.logarithm]), np.sqrt([baseline.variance]), baseline.slope[None])


def _warn(message: str) -> None:
    warnings.warn(message, FedsurvWarning, stacklevel=3)
