"""A file for each sample, often each in its own folder: STAR, HTSeq, RSEM, salmon and kallisto."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fedsurv_client.data.reading import limits
from fedsurv_client.data.reading.cells import examples, squashed
from fedsurv_client.data.reading.cohort_toml import Description
from fedsurv_client.data.reading.formats import delimited
from fedsurv_client.data.reading.matrix import Matrix, value_type
from fedsurv_client.data.reading.probes import TRANSCRIPT, read_probe_map
from fedsurv_common.arrays import Floats
from fedsurv_common.errors import FedsurvError
from fedsurv_common.parallel import on_all_cores

_SAMPLE_FILE = re.compile(
    r"(?![.]).*?(star_gene_counts\.tsv|\.htseq[._]counts(\.txt)?|\.FPKM(-UQ)?\.txt|(genes|isoforms)\.results"
    r"|quant(\.genes)?\.sf|abundance(\.genes?)?\.tsv)(\.gz)?",
    re.IGNORECASE,
)
# Each program writes these beside its table of genes.
_OF_TRANSCRIPTS = {"isoforms.results", "quant.sf", "abundance.tsv"}
_GENE_IN_NAME = re.compile(r"\|(ENSG[0-9]{11}[^|]*)")  # As in the names of GENCODE's transcripts.


def is_sample_file(path: Path) -> bool:
    return _SAMPLE_FILE.fullmatch(path.name) is not None


def known_files(folder: Path) -> list[Path]:
    """Those that are named as one of these programs names them, up to two levels down."""
    found = sorted(
        path for depth in ("*", "*/*", "*/*/*") for path in folder.glob(depth) if is_sample_file(path)
    )
    return [path for path in found if _kind(path) not in _OF_TRANSCRIPTS] or found


def files_in(folder: Path) -> list[Path]:
    return known_files(folder) or sorted(p for p in folder.iterdir() if p.is_file() and p.name[0] != ".")


def read(path: Path, description: Description, probe_map: Path | None = None) -> Matrix:
    files = files_in(path) if path.is_dir() else [path]
    if not files:
        raise FedsurvError(f"{path} is empty. It should hold one file of counts for each sample.")
    kinds = set(map(_kind, files))
    if len(kinds) > 1:
        raise FedsurvError(f"{path} mixes kinds of file: {examples(sorted(kinds))}. Keep those of one kind.")
    first = _read_sample(files[0], description)
    genes, gene_of_row = _genes(first, kinds.pop(), probe_map)
    limits.check_shape(str(path), len(genes), len(files))
    values = np.empty((len(files), len(genes)), value_type(len(files) * len(genes)))

    def fill(row: int) -> None:
        sample = _read_sample(files[row], description) if row else first
        measured = _in_order_of(first, sample)
        values[row] = measured if gene_of_row is None else np.bincount(gene_of_row, measured)

    on_all_cores(fill, range(len(files)))
    format = first.format if gene_of_row is None else f"{first.format}, summed over transcripts"
    return Matrix(
        str(path), format, genes, _sample_names(files), values.T, "rows", is_mapped=gene_of_row is not None
    )


def named_by_sheet(matrix: Matrix, sheet: pd.DataFrame) -> Matrix:
    """The GDC names files at random, and its sample sheet says whose they are."""
    columns = {squashed(name): sheet[name] for name in sheet.columns}
    if "filename" not in columns or "sampleid" not in columns:
        return matrix
    samples = dict(zip(map(delimited.file_stem, columns["filename"]), columns["sampleid"], strict=True))
    names: dict[str, None] = {}
    for stem in matrix.columns:
        name = samples.get(stem, stem)
        names[f"{name} ({stem})" if name in names else name] = None
    return replace(matrix, columns=list(names)) if len(names) == len(matrix.columns) else matrix


def _in_order_of(first: Matrix, sample: Matrix) -> Floats:
    """The sample's values for the rows of `first`. salmon lists the genes in another order each time."""
    if sample.rows == first.rows:
        return sample.values[:, 0]
    if sorted(sample.rows) != sorted(first.rows):
        raise FedsurvError(
            f"{sample.source} lists other genes than {first.source}. It may be cut short, or from another "
            "release: download all files again together."
        )
    measured = np.empty(len(first.rows))
    measured[np.argsort(first.rows, kind="stable")] = sample.values[np.argsort(sample.rows, kind="stable"), 0]
    return measured


def _kind(path: Path) -> str:
    match = _SAMPLE_FILE.fullmatch(path.name)
    return match[1].lower() if match else ""


def _sample_names(files: list[Path]) -> list[str]:
    """By file, or by folder where the files' names are all alike."""
    stems = [delimited.file_stem(file.name) for file in files]
    if all(stems) and len(set(stems)) == len(stems):
        return stems
    return [
        re.sub("(?i)[._](quant|salmon|kallisto|rsem)$", "", file.absolute().parent.name) for file in files
    ]


def _read_sample(path: Path, description: Description) -> Matrix:
    matrix = delimited.read(path, description)
    format = matrix.format.replace("text", "one file a sample", 1)
    if len(matrix.columns) == 1:
        return replace(matrix, format=format)
    keys = [squashed(name) for name in matrix.columns]
    stated = description.expression_part
    if stated is None or squashed(stated) not in keys:
        raise FedsurvError(
            f"{path} has the columns {examples(matrix.columns, 8)}. State the one to read as "
            'expression_part = "NAME" in cohort.toml.'
        )
    return replace(
        matrix, format=f"{format}, {stated}", values=matrix.values[:, [keys.index(squashed(stated))]]
    )


def _genes(sample: Matrix, kind: str, probe_map: Path | None) -> tuple[list[str], list[int] | None]:
    """The genes and, if the rows are transcripts whose values add up, each row's gene among them."""
    names = sample.rows
    if kind in _OF_TRANSCRIPTS and 2 * sum(bool(TRANSCRIPT.match(name)) for name in names) > len(names):
        mapped = read_probe_map(probe_map) if probe_map else {}
        known = {transcript.partition(".")[0]: gene for transcript, gene in mapped.items()}
        names = [
            found[1] if (found := _GENE_IN_NAME.search(name)) else known.get(name.partition(".")[0], "")
            for name in names
        ]
        if 2 * names.count("") > len(names):
            raise FedsurvError(
                f"{sample.source} lists transcripts, such as {sample.rows[0][:40]!r}, and not their genes. "
                "Add a table of transcripts and genes as tx2gene.tsv, or use the results at gene level."
            )
    elif kind != "isoforms.results":  # RSEM's rows already have their genes' names.
        return names, None
    positions = {gene: position for position, gene in enumerate(dict.fromkeys(names))}
    return list(positions), [positions[name] for name in names]
