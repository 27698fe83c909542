"""What a running study tells whoever started it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fedsurv_server.results.records import CohortSummary


def _ignore(_: object) -> None:
    pass


@dataclass(frozen=True)
class Progress:
    step: Callable[[str], None] = _ignore  # Such as "round 7: fitting", or whom the study waits for.
    introduce: Callable[[Sequence[CohortSummary]], None] = _ignore  # The cohorts, as soon as they are known.
    # On local cohorts only. These may name samples, so they go into no result.
    caution: Callable[[str], None] = _ignore
