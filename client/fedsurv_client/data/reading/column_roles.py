"""Tells which columns of a table name its rows, which hold values, and which hold something else."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fedsurv_client.data.reading.cells import (
    examples,
    is_missing,
    is_number,
    squashed,
)
from fedsurv_client.data.reading.cohort_toml import Axis, Description
from fedsurv_client.data.reading.matrix import Matrix, is_clinical, no_label_column, no_names
from fedsurv_client.data.reading.measures import choose_measure
from fedsurv_common.arrays import Floats
from fedsurv_common.errors import FedsurvError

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


def assign_columns(
    source: str,
    header: Sequence[str],
    is_text: Sequence[bool],
    description: Description,
    measures: Sequence[str] | None = None,
) -> ColumnRoles:
    """`is_text` says which columns hold words, and `measures` is a second row of headings."""
    columns = _Columns(header, is_text)
    of_genes = columns.headed(SYMBOL_HEADER) + columns.headed(_GENE_HEADER)
    stated = description.label_column
    if stated is None:
        labels = of_genes or [columns.likeliest_label()]
    elif stated in header:
        labels = [header.index(stated)]
    else:
        raise no_label_column(source, stated)
    genes_in: Axis | None = "rows" if of_genes and stated is None else None
    may_be_samples = genes_in is None or description.genes_in == "columns"  # Said of the rows.

    # A column without a heading never holds values.
    candidates = [position for position, name in enumerate(header) if name and position not in labels]
    no_values = {*columns.identifiers, *columns.annotations, *columns.words}
    if may_be_samples:
        # A covariate in capitals, such as ESR1, may have a gene of the same name.
        variables = {name for name in description.clinical_columns if not name.isupper()}
        no_values |= {at for at in candidates if header[at] in variables or is_clinical(header[at])}
    numbers = [position for position in candidates if position not in no_values]
    if not numbers and of_genes and len(header) == 2:  # The only sample may be called "sample".
        numbers = [position for position in columns.headed(_SAMPLE_HEADER) if not is_text[position]]
    chosen = choose_measure(
        source,
        [header[position] for position in numbers],
        description.expression_part,
        None if measures is None else [measures[position] for position in numbers],
    )
    values = [numbers[position] for position in chosen.positions]
    _check_header(source, header, header[labels[0]], chosen.names)

    others = [position for position in candidates if position in no_values and position not in values]
    if not may_be_samples:  # Of all that a table says about its genes, only NanoString's class matters.
        of_no_use = {*columns.identifiers, *columns.annotations}
        others = [at for at in others if at not in of_no_use or _CLASS_HEADER.fullmatch(columns.keys[at])]
    return ColumnRoles(
        header, labels, values, chosen.names, "rows" if chosen.measure else genes_in, others, chosen.measure
    )


def names_labels(header: str) -> bool:
    return _LABEL_HEADER.fullmatch(squashed(header)) is not None


def text_warnings(matrix: Matrix) -> list[str]:
    """A sample's column may pass for text, if it holds many words."""
    keys = {name: squashed(name) for name in matrix.other_columns}
    ignored = [
        name
        for name, key in keys.items()
        if not (_LABEL_HEADER.fullmatch(key) or _ANNOTATION_HEADER.fullmatch(key) or is_clinical(name))
    ]
    if not ignored:
        return []
    return [f"Columns of the expression table that hold text were ignored: {examples(ignored)}."]


class _Columns:
    """The positions of each kind of column that holds no values."""

    def __init__(self, header: Sequence[str], is_text: Sequence[bool]) -> None:
        self._header = header
        self.keys = [squashed(name) for name in header]
        self.identifiers = [at for at, key in enumerate(self.keys) if _LABEL_HEADER.fullmatch(key)]
        self.annotations = {at for at, key in enumerate(self.keys) if _ANNOTATION_HEADER.fullmatch(key)}
        self.words = list(itertools.compress(range(len(header)), is_text))

    def headed(self, pattern: re.Pattern[str]) -> list[int]:
        """The identifiers under such a heading."""
        return [position for position in self.identifiers if pattern.fullmatch(self.keys[position])]

    def likeliest_label(self) -> int:
        """In a table that has no column of genes."""
        unnamed = [position for position in self.words if not self.keys[position]]
        plain = [at for at in self.words if at not in self.annotations and not is_clinical(self._header[at])]
        return [*self.headed(_SAMPLE_HEADER), *unnamed, *self.identifiers, *plain, 0][0]


def _check_header(source: str, header: Sequence[str], label_heading: str, value_names: list[str]) -> None:
    if not value_names:
        raise FedsurvError(
            f"{source} has no column of numbers below its header, which starts {examples(header)}. It needs "
            "one row of names, then rows of a name and its values, parted by tabs, commas or semicolons."
        )
    if len(value_names) > 1 and not names_labels(label_heading) and _are_measurements(value_names):
        raise FedsurvError(
            f"{source} has no header: its first row holds values. Add a row of names above it."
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
