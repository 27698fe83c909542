"""From a plan and what `--signature` names to the study that sites are asked to approve."""

import codecs
import json
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from fedsurv.inputs import load_published
from fedsurv.models import ModelSource, as_model
from fedsurv_common.errors import FedsurvError
from fedsurv_common.identity import fingerprint
from fedsurv_common.plan import Plan
from fedsurv_common.questions.clinical import LOCKED_MODEL
from fedsurv_common.risk.model import RiskModel
from fedsurv_common.signature import Signature
from fedsurv_common.study import StudyDraft, Task
from fedsurv_common.wire import fedsurv_pb2 as pb


@dataclass(frozen=True)
class StudyRequest:
    """A study as sites approve it, with whatever it tests."""

    draft: StudyDraft
    existing: Signature | pb.Scorer | None = None  # A published table is a scorer.
    locked: RiskModel | None = None


def request_of(task: Task, plan: Plan, tested: ModelSource | None) -> StudyRequest:
    """With something to test, the task is a test."""
    if tested is None:
        return StudyRequest(StudyDraft(task, plan))
    if isinstance(tested, str | PathLike) and _holds_table(Path(tested)):
        _refuse_under_epsilon(plan, "a published table", "Name a signature.json, or remove `epsilon`.")
        (scorer,) = load_published([Path(tested)], plan)
        # Random genes are a rival on percentile ranks, which a published formula does not use.
        plan = plan.model_copy(update={"comparators": ()})
        return StudyRequest(StudyDraft("test", plan, fingerprint(scorer.SerializeToString())), scorer)
    signature, model = as_model(tested)
    if model is None:
        return StudyRequest(StudyDraft.of("test", plan, signature), signature)
    _refuse_under_epsilon(plan, "a locked model", "Name its signature.json instead.")
    draft = StudyDraft.of("test", _plan_to_test(model, plan), signature)
    return StudyRequest(replace(draft, signature=LOCKED_MODEL + model.fingerprint), signature, model)


def _refuse_under_epsilon(plan: Plan, tested: str, advice: str) -> None:
    if plan.epsilon is not None:
        raise FedsurvError(f"A study with `epsilon` cannot test {tested}. {advice}")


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


def _holds_table(path: Path) -> bool:
    if not path.is_file() or path.suffix.lower() == ".json":
        return False
    with path.open("rb") as file:
        return not file.read(64).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{")
