"""A matrix as its file lays it out, with the checks that every format shares."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike

from fedsurv_client.data.reading import limits
from fedsurv_client.data.reading.cells import (
    UNDETECTED,
    examples,
    to_numbers,
)
from fedsurv_client.data.reading.clinical.headings import names_outcome
from fedsurv_client.data.reading.cohort_toml import Axis, Description
from fedsurv_common.arrays import Floats
from fedsurv_common.errors import FedsurvError

UNDETECTED_CYCLE = 50  # No qPCR runs for longer.
_COVARIATE = re.compile("age|sex|gender|stage|grade|batch", re.IGNORECASE)
# The labels that cannot be clinical variables.
_FEATURE = re.compile(
    r"[A-Z]++[0-9][A-Z0-9]*+"  # A typical symbol, which is the quickest to match.
    r"|[^(=0-9]*+[0-9][^(=]*+"  # Any name with a digit, unless it holds a legend.
    r"|(?!(OS|RFS|DFS|PFS|DSS|PFI|DFI|DMFS|AGE|SEX|TIME|DEAD|DAYS)$)[A-Z]{1,4}"  # Short capitals, as EFS.
)


@dataclass(frozen=True)
class Matrix:
    source: str
    format: str
    rows: list[str]
    columns: list[str]
    values: Floats  # The reader's own array, which later steps rearrange in place.
    genes_in: Axis | None = None  # Where the format or the header settles it.
    clinical: pd.DataFrame | None = None  # What the same file says about its samples.
    label_heading: str = ""  # The heading above the rows' names.
    other_columns: dict[str, list[str]] = field(default_factory=dict)  # Those that hold no expression.
    is_mapped: bool = False  # Whether the probe map has been applied.


def value_type(count: int, stored: DTypeLike = np.float64) -> np.dtype[np.floating]:
    """The precision that was stored, unless the matrix is so large that memory matters more."""
    return np.dtype(
        np.float32 if count > limits.LARGE_MATRIX or np.can_cast(stored, np.float32) else np.float64
    )


def to_values(cells: pa.Array, description: Description, delimiter: str = "") -> Floats:
    """A matrix's strings as numbers. Raises NotANumber."""
    if description.scale == "ct":
        cells = pc.replace_substring_regex(cells, f"(?i)^{UNDETECTED}$", str(UNDETECTED_CYCLE))
    return to_numbers(cells, description.decimal, delimiter=delimiter)


def is_clinical(label: str) -> bool:
    """Whether a matrix's label names an outcome or a common covariate, and not a gene or a sample."""
    return not _FEATURE.fullmatch(label) and bool(_COVARIATE.fullmatch(label) or names_outcome(label))


def clinical_labels(labels: Iterable[str]) -> set[str]:
    """Those for which `is_clinical` holds, found quickly among 60,000 genes."""
    return set(filter(is_clinical, itertools.filterfalse(_FEATURE.fullmatch, labels)))


def no_label_column(source: object, name: str, place: str = "") -> FedsurvError:
    return FedsurvError(f"{source} has no column {name!r}{place}. Correct label_column in cohort.toml.")


def no_names(source: str, heading: str) -> FedsurvError:
    return FedsurvError(
        f"{source} has no column that names its rows: the first column, {heading!r}, holds values. Export it "
        "again with the names of the genes (or of the samples) in the first column."
    )


def check_unique(source: str, samples: Sequence[str]) -> None:
    if repeated := [name for name, count in Counter(samples).items() if count > 1]:
        raise FedsurvError(
            f"{source} has several samples named {examples(repeated)}. Keep one of each, or give each its "
            "own name."
        )


def check_wide(matrix: Matrix) -> None:
    """A long table would pass for one sample, with several rows for every gene."""
    counts = Counter(matrix.rows if len(matrix.columns) <= 3 else ())
    if sum(count > 1 for count in counts.values()) > max(0.9 * len(counts), 2):
        raise FedsurvError(
            f"{matrix.source} repeats its rows' names ({examples(counts)}), as a table with a row for each "
            "value does. Pivot it to a row for each gene and a column for each sample."
        )
