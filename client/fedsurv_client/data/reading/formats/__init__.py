"""One reader for each format of expression matrix. Rarer ones import their library when they run."""

from pathlib import Path

from fedsurv_client.data.reading.cohort_toml import Description
from fedsurv_client.data.reading.formats import (
    anndata,
    dataframes,
    delimited,
    gct,
    gctx,
    geo,
    parquet,
    rdata,
    sample_files,
)
from fedsurv_client.data.reading.matrix import Matrix
from fedsurv_client.data.reading.tables import statistical_files, workbooks
from fedsurv_client.data.reading.tables.streams import format_suffix, open_text
from fedsurv_client.data.reading.tables.string_tables import PARQUET_SUFFIXES

_BY_SUFFIX = {
    **dict.fromkeys(workbooks.SUFFIXES, dataframes.read_workbook),
    **dict.fromkeys(statistical_files.SUFFIXES, dataframes.read_statistical),
    **dict.fromkeys(PARQUET_SUFFIXES, parquet.read),
    **dict.fromkeys(rdata.SUFFIXES, rdata.read),
    ".gctx": gctx.read,
    ".h5ad": anndata.read,
}


def read_matrix(path: Path, description: Description, probe_map: Path | None = None) -> Matrix:
    """`probe_map` serves here only to sum transcripts by gene."""
    if path.is_dir() or sample_files.is_sample_file(path):
        return sample_files.read(path, description, probe_map)
    if reader := _BY_SUFFIX.get(format_suffix(path)):
        return reader(path, description)
    with open_text(path, start_bytes=1 << 13) as text:
        start = text.read(16).lstrip('"')
    if start.startswith(gct.VERSIONS):
        return gct.read(path, description)
    if start.startswith(("!Series_", "!Sample_")):
        return geo.read(path, description)
    return delimited.read(path, description)
