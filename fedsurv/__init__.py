"""Train and validate a prognostic gene signature across hospitals."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fedsurv.agreement import agree as agree
    from fedsurv.calibrating import calibrate as calibrate
    from fedsurv.checking import check as check
    from fedsurv.checking import check_together as check_together
    from fedsurv.scoring import score as score
    from fedsurv.simulation import simulate as simulate
    from fedsurv.studies import train as train
    from fedsurv.studies import validate as validate
    from fedsurv_common.errors import FedsurvError as FedsurvError
    from fedsurv_common.errors import FedsurvWarning as FedsurvWarning
    from fedsurv_common.plan import Plan as Plan
    from fedsurv_common.risk.model import RiskModel as RiskModel
    from fedsurv_common.risk.reference import Reference as Reference
    from fedsurv_common.signature import Signature as Signature
    from fedsurv_server.results.outputs import StudyResult as StudyResult
    from fedsurv_server.study.progress import Progress as Progress

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    "FedsurvError": "fedsurv_common.errors",
    "FedsurvWarning": "fedsurv_common.errors",
    "Plan": "fedsurv_common.plan",
    "Progress": "fedsurv_server.study.progress",
    "Reference": "fedsurv_common.risk.reference",
    "RiskModel": "fedsurv_common.risk.model",
    "Signature": "fedsurv_common.signature",
    "StudyResult": "fedsurv_server.results.outputs",
    "agree": "fedsurv.agreement",
    "calibrate": "fedsurv.calibrating",
    "check": "fedsurv.checking",
    "check_together": "fedsurv.checking",
    "score": "fedsurv.scoring",
    "simulate": "fedsurv.simulation",
    "train": "fedsurv.studies",
    "validate": "fedsurv.studies",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fedsurv' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)
