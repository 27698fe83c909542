"""The GDC's downloads: one file of STAR or HTSeq counts for each sample, often each in its own folder."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fedsurv_client.data.reading import limits
from fedsurv_client.data.reading.cells import examples, squashed
from fedsurv_client.data.reading.description import Description
from fedsurv_client.data.reading.formats import delimited
from fedsurv_client.data.reading.matrix import Matrix, value_type
from fedsurv_common.errors import FedsurvError

_SAMPLE_FILE = re.compile(
    r"[^.].*(star_gene_counts\.tsv|\.htseq[._]counts(\.txt)?|\.FPKM(-UQ)?\.txt)(\.gz)?", re.IGNORECASE
)
# Corrected for gene length, which raw counts would carry into the ranks within a patient.
_STAR_COLUMNS = ("tpm_unstranded", "unstranded")


def is_sample_file(path: Path) -> bool:
    return _SAMPLE_FILE.fullmatch(path.name) is not None


def sample_files(folder: Path) -> list[Path]:
    return sorted(
        path for depth in ("*", "*/*", "*/*/*") for path in folder.glob(depth) if is_sample_file(path)
    )


def files_in(folder: Path) -> list[Path]:
    return sample_files(folder) or sorted(p for p in folder.iterdir() if p.is_file() and p.name[0] != ".")


def read(path: Path, description: Description) -> Matrix:
    files = files_in(path) if path.is_dir() else [path]
    if not files:
        raise FedsurvError(f"{path} is empty. It should hold one file of counts for each sample.")
    kinds = {match[1].lower() for file in files if (match := _SAMPLE_FILE.fullmatch(file.name))}
    if len(kinds) > 1:
        raise FedsurvError(f"{path} mixes kinds of file: {examples(sorted(kinds))}. Keep those of one kind.")
    first = _read_sample(files[0], description)
    limits.check_shape(str(path), len(first.rows), len(files))
    values = np.empty((len(files), len(first.rows)), value_type(len(files) * len(first.rows)))
    for row, file in zip(values, files, strict=True):
        sample = first if file == files[0] else _read_sample(file, description)
        if sample.rows != first.rows:
            raise FedsurvError(
                f"{file} lists other genes than {files[0]}. It may be cut short, or from another release: "
                "download all files again together."
            )
        row[:] = sample.values[:, 0]
    names = [_stem(file.name) for file in files]
    return Matrix(str(path), first.format, first.rows, names, values.T, "rows")


def named_by_sheet(matrix: Matrix, sheet: pd.DataFrame) -> Matrix:
    """The GDC names files at random, and its sample sheet says whose they are."""
    columns = {squashed(name): sheet[name] for name in sheet.columns}
    if "filename" not in columns or "sampleid" not in columns:
        return matrix
    samples = dict(zip(map(_stem, columns["filename"]), columns["sampleid"], strict=True))
    names: dict[str, None] = {}
    for stem in matrix.columns:
        name = samples.get(stem, stem)
        names[f"{name} ({stem})" if name in names else name] = None
    return replace(matrix, columns=list(names)) if len(names) == len(matrix.columns) else matrix


def _stem(file_name: str) -> str:
    return re.sub(r"(?i)(\.rna_seq\.\w+|\.htseq|\.FPKM(-UQ)?)?(\.(counts|txt|tsv|csv|gz))*$", "", file_name)


def _read_sample(path: Path, description: Description) -> Matrix:
    matrix = delimited.read(path, description)
    if len(matrix.columns) == 1:
        return replace(matrix, format="one file a sample")
    wanted = [description.expression_part] if description.expression_part else _STAR_COLUMNS
    places = {squashed(name): place for place, name in enumerate(matrix.columns)}
    for name in wanted:
        if squashed(name) in places:
            return replace(matrix, format=f"STAR, {name}", values=matrix.values[:, [places[squashed(name)]]])
    raise FedsurvError(
        f"{path} has the columns {examples(matrix.columns, 8)}. State the one to read as "
        'expression_part = "NAME" in cohort.toml.'
    )
