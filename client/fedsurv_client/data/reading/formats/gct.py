"""GCT 1.2 and 1.3. The second line gives the sizes, and 1.3 may describe its samples above the values."""

import re
from dataclasses import replace
from pathlib import Path

from fedsurv_client.data.reading import limits
from fedsurv_client.data.reading.cohort_toml import Description
from fedsurv_client.data.reading.column_roles import ColumnRoles
from fedsurv_client.data.reading.formats.delimited import Body, read_body
from fedsurv_client.data.reading.matrix import Matrix, no_label_column
from fedsurv_client.data.reading.tables.layout import split_lines
from fedsurv_client.data.reading.tables.streams import open_text, read_line
from fedsurv_client.data.reading.tables.string_tables import table_from_rows
from fedsurv_common.errors import FedsurvError

VERSIONS = ("#1.2", "#1.3")


def read(path: Path, description: Description) -> Matrix:
    with open_text(path) as text:
        version = read_line(text, path).lstrip('"')[:4]
        sizes = re.findall("[0-9]{1,18}", read_line(text, path))
        if version == "#1.2":
            sizes = [*sizes, "1", "0"]
        if len(sizes) != 4:
            raise FedsurvError(f"{path}, line 2: a GCT file gives its numbers of rows and columns here.")
        genes, samples, gene_fields, sample_fields = map(int, sizes)
        limits.check_shape(str(path), genes + sample_fields, samples + gene_fields)
        header, *fields = split_lines([read_line(text, path) for _ in range(1 + sample_fields)], "\t")
        first = 1 + gene_fields
        if sum(map(bool, header[first:])) != samples or not samples:
            raise FedsurvError(
                f"{path}, line 3: line 2 promises {samples} samples, but there are not as many names, parted "
                "by tabs. Correct one or the other."
            )
        label = description.label_column or header[0]
        if label not in header[:first]:
            raise no_label_column(path, label)
        values = list(range(first, first + samples))
        roles = ColumnRoles(header, [header.index(label)], values, header[first : first + samples], "rows")
        matrix, _ = read_body(Body(str(path), "\t", roles, description), [], text, 4 + sample_fields)
    if len(matrix.rows) != genes or any(len(row) < first + samples for row in fields):
        raise FedsurvError(
            f"{path} has {len(matrix.rows):,} full rows, but line 2 promises {genes:,}. It may be cut short: "
            "copy it again, or correct line 2."
        )
    columns = [["sample", *matrix.columns], *([row[0], *row[first : first + samples]] for row in fields)]
    clinical = table_from_rows(str(path), zip(*columns, strict=True)) if fields else None
    return replace(matrix, format=f"GCT {version[1:]}", clinical=clinical)
