"""Refuses covariates that would make an adjusted result mean something else than it says."""

from collections.abc import Mapping

from fedsurv_common.errors import FedsurvError
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb

_REMEDY = "`fedsurv check` lists the covariates that a cohort has."


def require_covariates(study: Study, summaries: Mapping[str, pb.Summary]) -> None:
    """After the first round, so before any site has spent anything. Some cohorts may lack a covariate."""
    for name in study.plan.covariates if study.tested else ():
        if holders := [cohort for cohort, summary in summaries.items() if name in summary.outcome_covariates]:
            raise FedsurvError(
                f"The covariate '{name}' is an outcome in {', '.join(holders)}: it is known only after "
                f"follow-up, so adjusting for it would mislead. Remove it from the plan. {_REMEDY}"
            )
        if all(name in summary.absent_covariates for summary in summaries.values()):
            raise FedsurvError(
                f"No cohort has the covariate '{name}'. Correct or remove it in the plan. {_REMEDY}"
            )
