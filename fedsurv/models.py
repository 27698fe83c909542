"""What users may pass for a signature, a locked model and a laboratory's reference."""

import json
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path

from fedsurv_common.errors import FedsurvError
from fedsurv_common.plan import Plan
from fedsurv_common.questions.clinical import LOCKED_MODEL
from fedsurv_common.risk.model import RiskModel
from fedsurv_common.risk.reference import Reference
from fedsurv_common.signature import Signature
from fedsurv_common.study import StudyDraft, Task

ModelSource = Signature | RiskModel | str | PathLike[str]


def as_model(source: ModelSource, *, prefers_model: bool = False) -> tuple[Signature, RiskModel | None]:
    """The signature, and the locked model if the source is one.

    A study's folder stands for its signature.json or, if that is preferred and it has one, its model.json.
    """
    if isinstance(source, Signature):
        return source, None
    if isinstance(source, RiskModel):
        return source.signature, source
    path = Path(source)
    if path.is_dir():
        has_model = prefers_model and (path / RiskModel.file_name).exists()
        path /= RiskModel.file_name if has_model else "signature.json"
    if _holds_model(path):
        model = RiskModel.load(path)
        return model.signature, model
    return Signature.load(path), None


def as_reference(
    source: Reference | str | PathLike[str], signature: Signature, model: RiskModel | None
) -> Reference:
    reference = source if isinstance(source, Reference) else Reference.load(source)
    fits = reference.signature == signature.fingerprint
    if model:
        fits &= reference.model == model.fingerprint and len(reference.means) == len(model.terms)
        fits &= not reference.baseline or len(reference.baseline.slope) == len(model.terms)
    if not fits:
        raise FedsurvError(
            f"The reference was made for another {'model' if model else 'signature'}. "
            "Make one for this one with `fedsurv calibrate`."
        )
    return reference


def draft_of(task: Task, plan: Plan, signature: Signature | None, model: RiskModel | None) -> StudyDraft:
    """The study as sites approve it. That of a locked model says so, and sites then fit nothing."""
    if model is None:
        return StudyDraft.of(task, plan, signature)
    draft = StudyDraft.of(task, _plan_to_test(model, plan), signature)
    return replace(draft, signature=LOCKED_MODEL + model.fingerprint)


def _plan_to_test(model: RiskModel, plan: Plan) -> Plan:
    """The model decides the covariates, the horizon and who is eligible. The plan may narrow the last."""
    variables = tuple(variable.name for variable in model.variables)
    decided: dict[str, object] = {"covariates": variables, "endpoint": model.endpoint}
    decided |= {"horizon": model.horizon, "time_unit": model.time_unit} if model.horizon else {}
    for key, value in decided.items():
        stated = getattr(plan, key)
        # The plan that made the model may name a covariate that the model had to leave out.
        agrees = set(variables) <= set(stated) if key == "covariates" else stated == value
        if key in plan.model_fields_set and stated and not agrees:
            raise FedsurvError(
                f"The plan's `{key}` differs from the model's, which is {json.dumps(value)}. Take it out "
                "of the plan, or test the signature.json to fit a new model."
            )
    decided["covariates"] = plan.covariates or variables
    return plan.model_copy(
        update=decided | {"include": tuple(dict.fromkeys([*model.include, *plan.include]))}
    )


def _holds_model(path: Path) -> bool:
    """By its contents, since users rename files. Loading says what is wrong with one that cannot be read."""
    with suppress(OSError, ValueError, RecursionError):
        values = json.loads(path.read_bytes())
        return isinstance(values, dict) and "combined" in values
    return path.name == RiskModel.file_name
