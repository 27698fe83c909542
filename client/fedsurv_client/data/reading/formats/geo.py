"""GEO series matrices, whose samples' characteristics serve as the clinical table."""

import csv
import itertools
from dataclasses import replace
from pathlib import Path

import pandas as pd

from fedsurv_client.data.reading.cohort_toml import Description
from fedsurv_client.data.reading.formats.delimited import read_below
from fedsurv_client.data.reading.matrix import Matrix
from fedsurv_client.data.reading.tables.layout import read_head, split_lines
from fedsurv_client.data.reading.tables.streams import explained, lines_of, open_text
from fedsurv_client.data.reading.tables.string_tables import table_from_rows
from fedsurv_common.errors import FedsurvError

_ABOUT_SAMPLES = (
    "!Sample_geo_accession",
    "!Sample_title",
    "!Sample_source_name_ch1",
    "!Sample_characteristics",
)
_PROSE = ("!Series_summary", "!Series_overall_design", "!Sample_description")  # It may hold a legend.
_ROW_COUNT = "!Sample_data_row_count"
_TABLE_BEGIN = "!series_matrix_table_begin"


def read(path: Path, description: Description) -> Matrix:
    about = []
    promised = 0
    count = 0
    with explained(path, csv.Error), open_text(path) as text:
        lines = lines_of(text, path)
        for line in lines:
            count += 1
            tag = line.lstrip('"')
            if tag.startswith(_TABLE_BEGIN):
                break
            if tag.startswith(_ABOUT_SAMPLES + _PROSE):
                about.append(line)
            elif tag.startswith(_ROW_COUNT):
                promised = max(
                    (int(cell) for cell in split_lines([line], "\t")[0] if cell.isdecimal()), default=0
                )
        else:
            raise FedsurvError(f"{path} is cut short: it has no line {_TABLE_BEGIN}. Download it again.")
        head = read_head(lines, path)
        if len(head.rows) < 3:
            raise FedsurvError(
                f"{path} holds no values, as is usual for sequencing studies. Download the series' "
                "supplementary matrix, and state it as expression, and this file as clinical, in cohort.toml."
            )
        matrix, has_end = read_below(
            replace(head, first_line=head.first_line + count), text, path, description
        )
    if not has_end and not 0 < promised <= len(matrix.rows):
        extent = f", and {len(matrix.rows):,} of the {promised:,} rows that it declares" if promised else ""
        raise FedsurvError(
            f"{path} is cut short: it has no line !series_matrix_table_end{extent}. Download it again."
        )
    # People trim the lines about the samples when the outcomes are in a table of their own.
    has_samples = any(line.lstrip('"').startswith(_ABOUT_SAMPLES) for line in about)
    clinical = _sample_table(about, path) if has_samples else None
    return replace(matrix, format="GEO series matrix", genes_in="rows", clinical=clinical)


def is_series_matrix(path: Path) -> bool:
    return "series_matrix" in path.name.lower()


def read_characteristics(path: Path) -> pd.DataFrame:
    with explained(path, csv.Error), open_text(path) as text:
        lines = [
            line for line in lines_of(text, path) if line.lstrip('"').startswith(_ABOUT_SAMPLES + _PROSE)
        ]
        return _sample_table(lines, path)


def _sample_table(lines: list[str], path: Path) -> pd.DataFrame:
    """A column for each line, named as GEOquery's pData names them."""
    columns = []
    notes = []
    for position, (tag, *cells) in enumerate(split_lines(lines, "\t")):
        if tag.startswith(_PROSE):
            notes += [[cell] for cell in cells[:1] if "=" in cell]
            continue
        name = tag.removeprefix("!Sample_")
        columns.append([f"{name}.{position}" if name.startswith("characteristics") else name, *cells])
    if not columns:
        raise FedsurvError(f"{path} has no line !Sample_geo_accession. Download it again.")
    table = table_from_rows(str(path), itertools.zip_longest(*columns, fillvalue=""))
    table.attrs["notes"] = notes
    return table
