"""A cohort's answers about its clinical variables, the models that use them, and absolute risk."""

from collections.abc import Callable
from dataclasses import dataclass

from fedsurv_client.compute.clinical.safeguards import Safeguards
from fedsurv_common.wire import fedsurv_pb2 as pb


@dataclass(frozen=True)
class ClinicalAnswer:
    """An answer that has yet to be given its safeguards.

    They cannot be applied afterwards: a rare category must be gone before any statistic is made of it.
    """

    under: Callable[[Safeguards], pb.Answer]
