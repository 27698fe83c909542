"""One reader for each format of expression matrix. Rarer ones import their library when they run."""

from pathlib import Path

from fedsurv_client.data.reading import workbooks
from fedsurv_client.data.reading.description import Description
from fedsurv_client.data.reading.formats import anndata, delimited, frames, gct, gdc, geo, parquet, rdata
from fedsurv_client.data.reading.matrix import Matrix
from fedsurv_client.data.reading.streams import format_suffix, open_text, read_line
from fedsurv_client.data.reading.tables import PARQUET_SUFFIXES

_BY_SUFFIX = {
    **dict.fromkeys(workbooks.SUFFIXES, frames.read_workbook),
    **dict.fromkeys(PARQUET_SUFFIXES, parquet.read),
    **dict.fromkeys(rdata.SUFFIXES, rdata.read),
    ".h5ad": anndata.read,
}


def read_matrix(path: Path, description: Description) -> Matrix:
    if path.is_dir() or gdc.is_sample_file(path):
        return gdc.read(path, description)
    if reader := _BY_SUFFIX.get(format_suffix(path)):
        return reader(path, description)
    with open_text(path) as text:
        start = read_line(text, path).lstrip('"') + read_line(text, path)
    if start.startswith(gct.VERSIONS):
        return gct.read(path, description)
    if start.startswith(("!Series_", "!Sample_")):
        return geo.read(path, description)
    if "stranded_first" in start:
        return gdc.read(path, description)
    return delimited.read(path, description)
