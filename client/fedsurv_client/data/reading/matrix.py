"""A matrix as its file lays it out, and the rules that part its labels from its values."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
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
    is_missing,
    is_number,
    squashed,
    to_numbers,
)
from fedsurv_client.data.reading.clinical.headings import names_outcome
from fedsurv_client.data.reading.cohort_toml import Axis, Description
from fedsurv_client.data.reading.measures import choose_measure
from fedsurv_common.arrays import Floats
from fedsurv_common.errors import FedsurvError

UNDETECTED_CYCLE = 50  # No qPCR runs for longer.
CONTROL_ROW = "__control"  # The label of a row that its table marks as a control of the assay.

SYMBOL_HEADER = re.compile(r"(hugo|hgnc|gene|approved)?symbols?|genenames?|externalgenename|hgnc")
_GENE_HEADER = re.compile(
    r"genes?(ids?)?|(entrez|ensembl)(gene)?(ids?)?|probes?(set)?(ids?|names?)?|idref|target(id|name)"
    r"|(feature|mirna|protein)s?(ids?)?|hybridizationref"
)
_SAMPLE_HEADER = re.compile(r"samples?(ids?|names?)?")
_OTHER_ID_HEADER = re.compile(
    r"(patient|case|subject)s?(ids?|number|no)?|mrn|id|names?|index|rownames|barcode|recordid"
)
_LABEL_HEADER = re.compile(
    "|".join(p.pattern for p in (SYMBOL_HEADER, _GENE_HEADER, _SAMPLE_HEADER, _OTHER_ID_HEADER))
)
_CLASS_HEADER = re.compile("codeclass|classname")  # NanoString's.
_CONTROL_CLASS = re.compile("positive|negative|spike.?in|ligation|binding|purification", re.IGNORECASE)
_ANNOTATION_HEADER = re.compile(
    r"chr|chrom(osome)?|start|end|strand|(gene|eff|effective)?length|description|unnamed[0-9]+|codeclass"
    r"|classname|accession|(gene)?(bio)?type|gi|probestart|arrayaddressid|(avg|min|max)count|stddev"
)
_COVARIATE = re.compile("age|sex|gender|stage|grade|batch", re.IGNORECASE)
# Short capitals may be a gene's symbol, as EFS is, except these.
_FEATURE = re.compile(
    r"[A-Z]++[0-9][A-Z0-9]*+|[^(=0-9]*+[0-9][^(=]*+|(?!(OS|RFS|DFS|PFS|DSS|PFI|DFI|DMFS|AGE|SEX|TIME|DEAD|DAYS)$)[A-Z]{1,4}"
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


@dataclass(frozen=True)
class ColumnRoles:
    header: Sequence[str]
    labels: list[int]  # The first names the rows. The others stand in where it is empty.
    values: list[int]
    names: list[str]  # Of the columns of values.
    genes_in: Axis | None = None
    others: Sequence[int] = ()  # Text and clinical variables.
    measure: str | None = None

    @property
    def texts(self) -> list[int]:
        """The columns that `matrix` needs as text."""
        return [*self.labels, *self.others]

    def matrix(self, source: str, format: str, cells: Mapping[int, list[str]], values: Floats) -> Matrix:
        """`cells` holds the columns in `texts`."""
        heading = self.header[self.labels[0]]
        rows = _first_known([cells[position] for position in self.labels])
        if heading and not names_labels(heading) and _are_measurements(rows[:100]):
            raise no_names(source, heading)
        if len(self.values) > 3 and not names_labels(heading) and 10 * len(set(rows)) < len(rows):
            raise FedsurvError(
                f"{source} has no column that names its rows: {heading!r} repeats {examples(rows)}. "
                'State the right one as label_column = "NAME" in cohort.toml.'
            )
        others = {self.header[position]: cells[position] for position in self.others}
        for name in [name for name in others if _CLASS_HEADER.fullmatch(squashed(name))]:
            is_control = map(_CONTROL_CLASS.match, others.pop(name))
            rows = [CONTROL_ROW if control else row for row, control in zip(rows, is_control, strict=True)]
        format = f"{format}, {self.measure}" if self.measure else format
        return Matrix(source, format, rows, self.names, values, self.genes_in, None, heading, others)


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


def names_labels(header: str) -> bool:
    return _LABEL_HEADER.fullmatch(squashed(header)) is not None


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


def assign_columns(
    source: str,
    header: Sequence[str],
    is_text: Sequence[bool],
    description: Description,
    measures: Sequence[str] | None = None,
) -> ColumnRoles:
    """`is_text` says which columns hold words, and `measures` is a second row of headings."""
    keys = [squashed(name) for name in header]
    named = [position for position, key in enumerate(keys) if _LABEL_HEADER.fullmatch(key)]
    annotations = {position for position, key in enumerate(keys) if _ANNOTATION_HEADER.fullmatch(key)}
    words = [position for position, text in enumerate(is_text) if text]

    def having(pattern: re.Pattern[str]) -> list[int]:
        return [position for position in named if pattern.fullmatch(keys[position])]

    of_genes = having(SYMBOL_HEADER) + having(_GENE_HEADER)
    stated = description.label_column
    if stated is not None and stated not in header:
        raise no_label_column(source, stated)
    unnamed_words = [position for position in words if not keys[position]]
    other_words = [
        position for position in words if position not in annotations and not is_clinical(header[position])
    ]
    likeliest = [*having(_SAMPLE_HEADER), *unnamed_words, *named, *other_words, 0][0]
    labels = [header.index(stated)] if stated is not None else of_genes or [likeliest]
    genes_in: Axis | None = "rows" if of_genes and stated is None else None

    # A column without a heading never holds values.
    headed = [position for position, name in enumerate(header) if name and position not in labels]
    no_values = {*named, *annotations, *words}
    if genes_in is None or description.genes_in == "columns":
        # A covariate in capitals, such as ESR1, may have a gene of the same name.
        variables = {name for name in description.clinical_columns if not name.isupper()}
        no_values |= {p for p in headed if header[p] in variables or is_clinical(header[p])}
    numbers = [position for position in headed if position not in no_values]
    if not numbers and of_genes and len(header) == 2:
        numbers = [p for p in having(_SAMPLE_HEADER) if not is_text[p]]  # One sample, called "sample".
    chosen = choose_measure(
        source,
        [header[position] for position in numbers],
        description.expression_part,
        None if measures is None else [measures[position] for position in numbers],
    )
    values = [numbers[position] for position in chosen.positions]
    if not values:
        raise FedsurvError(
            f"{source} has no column of numbers below its header, which starts {examples(header)}. It needs "
            "one row of names, then rows of a name and its values, parted by tabs, commas or semicolons."
        )
    if len(values) > 1 and not names_labels(header[labels[0]]) and _are_measurements(chosen.names):
        raise FedsurvError(
            f"{source} has no header: its first row holds values. Add a row of names above it."
        )

    others = [position for position in headed if position in no_values and position not in values]
    if genes_in == "rows" and description.genes_in != "columns":  # What is said of genes is of no use.
        of_no_use = {*named, *annotations} - {p for p in others if _CLASS_HEADER.fullmatch(keys[p])}
        others = [position for position in others if position not in of_no_use]
    return ColumnRoles(
        header, labels, values, chosen.names, "rows" if chosen.measure else genes_in, others, chosen.measure
    )


def text_warnings(matrix: Matrix) -> list[str]:
    """A sample's column may pass for text, if it holds many words."""
    keys = {name: squashed(name) for name in matrix.other_columns}
    ignored = [
        name
        for name, key in keys.items()
        if not (_LABEL_HEADER.fullmatch(key) or _ANNOTATION_HEADER.fullmatch(key) or is_clinical(name))
    ]
    return (
        [f"Columns of the expression table that hold text were ignored: {examples(ignored)}."]
        if ignored
        else []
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


def _first_known(labels: Sequence[list[str]]) -> list[str]:
    """One label for each row, from several columns of them."""
    if len(labels) == 1:
        return labels[0]
    return [
        # GENCODE lists a few genes again for the Y chromosome, with the same symbol and no reads.
        min(row, key=lambda cell: (not cell.endswith("_PAR_Y"), is_missing(cell)))
        for row in zip(*labels, strict=True)
    ]


def _are_measurements(cells: Sequence[str]) -> bool:
    return all(map(is_number, cells)) and not all(cell.removesuffix(".0").isdigit() for cell in cells)
