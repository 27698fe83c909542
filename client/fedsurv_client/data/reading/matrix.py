"""A matrix as its file lays it out, and the rules that part its labels from its values."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from fedsurv_client.data.reading.cells import examples, is_missing, is_number, squashed
from fedsurv_client.data.reading.description import Axis
from fedsurv_common.arrays import Floats
from fedsurv_common.errors import FedsurvError

NARROW_PAST = 200_000_000

SYMBOL_HEADER = re.compile(r"(hugo|hgnc|gene|approved)?symbols?|genenames?|externalgenename|hgnc")
_GENE_HEADER = re.compile(
    r"genes?(ids?)?|(entrez|ensembl)(gene)?(ids?)?|probes?(set)?(ids?)?|idref|(feature|mirna|protein)s?(ids?)?"
)
_SAMPLE_HEADER = re.compile(r"samples?(ids?|names?)?")
_OTHER_ID_HEADER = re.compile(
    r"(patient|case|subject)s?(ids?|number|no)?|mrn|id|names?|index|rownames|barcode"
)
_LABEL_HEADER = re.compile(
    "|".join(p.pattern for p in (SYMBOL_HEADER, _GENE_HEADER, _SAMPLE_HEADER, _OTHER_ID_HEADER))
)
_ANNOTATION_HEADER = re.compile(r"chr|chrom(osome)?|start|end|strand|(gene)?length|description|unnamed[0-9]+")


@dataclass(frozen=True)
class Matrix:
    source: str
    format: str
    rows: list[str]
    columns: list[str]
    values: Floats  # The reader's own array, which later steps rearrange in place.
    genes_in: Axis | None = None  # Where the format or the header settles it.
    clinical: pd.DataFrame | None = None  # What the same file says about its samples.
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class ColumnRoles:
    labels: list[int]  # The first names the rows. The others stand in where it is empty.
    values: list[int]
    genes_in: Axis | None
    warnings: tuple[str, ...]


def value_type(count: int, stored: DTypeLike = np.float64) -> np.dtype[np.floating]:
    """The precision that was stored, unless the matrix is so large that memory matters more."""
    return np.dtype(np.float32 if count > NARROW_PAST or np.can_cast(stored, np.float32) else np.float64)


def names_labels(header: str) -> bool:
    return _LABEL_HEADER.fullmatch(squashed(header)) is not None


def assign_columns(
    source: str, header: Sequence[str], texts: Sequence[bool], stated: str | None
) -> ColumnRoles:
    """`texts` says which columns hold words. Columns without a name never hold values."""
    names = [squashed(name) for name in header]
    named = [position for position, name in enumerate(names) if _LABEL_HEADER.fullmatch(name)]
    words = [position for position, text in enumerate(texts) if text]

    def having(pattern: re.Pattern[str]) -> list[int]:
        return [position for position in named if pattern.fullmatch(names[position])]

    of_genes = having(SYMBOL_HEADER) + having(_GENE_HEADER)
    labels = (
        of_genes
        or [
            *having(_SAMPLE_HEADER),
            *(position for position in words if not names[position]),
            *named,
            *(position for position in words if not _ANNOTATION_HEADER.fullmatch(names[position])),
            0,
        ][:1]
    )
    if stated is not None:
        if stated not in header:
            raise FedsurvError(f"{source} has no column {stated!r}. Correct label_column in cohort.toml.")
        labels = [header.index(stated)]
    known = {*labels, *named, *(p for p, name in enumerate(names) if _ANNOTATION_HEADER.fullmatch(name))}
    ignored = {*words, *(position for position, name in enumerate(header) if not name)} - known
    values = [
        position for position in range(len(header)) if position not in known and position not in ignored
    ]
    if not values and of_genes and len(header) == 2:
        values = [p for p in having(_SAMPLE_HEADER) if not texts[p]]  # One sample, called "sample".
    if not values:
        raise FedsurvError(
            f"{source} has no column of numbers below its header, which starts {examples(header)}. It needs "
            "one row of names, then rows of a name and its values, parted by tabs, commas or semicolons."
        )
    if (
        len(values) > 1
        and not names_labels(header[labels[0]])
        and _are_measurements([header[p] for p in values])
    ):
        raise FedsurvError(
            f"{source} has no header: its first row holds values. Add a row of names above it."
        )
    told = examples(header[position] for position in sorted(ignored) if header[position])
    warnings = (f"Columns of the expression table that hold text were ignored: {told}.",) if told else ()
    return ColumnRoles(labels, values, "rows" if of_genes and stated is None else None, warnings)


def first_known(labels: Sequence[Sequence[str]]) -> list[str]:
    """One label for each row, from the columns in ColumnRoles.labels."""
    if len(labels) == 1:
        return list(labels[0])
    return [
        # GENCODE lists a few genes again for the Y chromosome, with the same symbol and no reads.
        min(row, key=lambda cell: (not cell.endswith("_PAR_Y"), is_missing(cell)))
        for row in zip(*labels, strict=True)
    ]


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


def _are_measurements(header: Sequence[str]) -> bool:
    return all(map(is_number, header)) and not all(name.isdigit() for name in header)
