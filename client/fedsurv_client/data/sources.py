"""The files that a cohort came from, by which a change shows without reading them again."""

import hashlib
import time
from dataclasses import dataclass
from pathlib import Path

from fedsurv_common.plan import Plan


@dataclass(frozen=True)
class Sources:
    home: Path  # The cohort's folder.
    samples: Path  # Its matrix, or its folder of one file for each sample.
    files: tuple[Path, ...]  # Every file that was read.

    def state(self) -> str:
        """Changes whenever reading the cohort again might give another."""
        statuses = {file: file.stat() for file in self.files if file.is_file()}
        stamps = [(file, status.st_size, status.st_ctime_ns) for file, status in statuses.items()]
        # A new file matters too: it may be a probe map, or another sample.
        listing = sorted({*self.home.iterdir(), *self.samples.rglob("*")})
        return hashlib.sha256(ascii((stamps, listing)).encode()).hexdigest()

    def changed_since(self, nanoseconds: int) -> bool:
        """A time in the future is that of a file server's clock, and no change."""
        stamps = [file.stat().st_ctime_ns for file in self.files if file.is_file()]
        return any(nanoseconds < stamp <= time.time_ns() for stamp in stamps)


def way_of_reading(plan: Plan, smallest_count: int) -> tuple[object, ...]:
    """Under two plans that agree in this, the same files give the same cohort."""
    # A private study reads only the plan's covariates, and checks them against the plan's values.
    private = None if plan.epsilon is None else repr(plan.covariate_values)
    return plan.endpoint, plan.gene_ids, plan.include, smallest_count, private
