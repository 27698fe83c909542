"""Reading cohorts: against pandas and SciPy, at ten times the size, and in every format.

`--large` adds 50,000 patients × 20,000 genes from Parquet, which needs 4 GB of disk and 5 GB of memory.
"""

import gzip
import multiprocessing
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.timing import best_seconds, print_table
from fedsurv_client.data.reading import near_duplicates, read_cohort, read_expression
from fedsurv_common.genes.table import shipped_table
from fedsurv_common.parallel import in_blocks
from fedsurv_common.statistics.concordance import permutation_z
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.statistics.ranks import doubled_ranks


def names(genes: int, patients: int) -> tuple[list[str], list[str]]:
    return sorted(shipped_table().symbols)[::3][:genes], [f"P{n}" for n in range(patients)]


def matrix(genes: int, patients: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    values = random.uniform(4, 12, (genes, 1)) + random.normal(0, 0.6, (genes, patients))
    symbols, samples = names(genes, patients)
    return pd.DataFrame(values.round(4), pd.Index(symbols, name="gene"), samples)


def new_cohort(parent: Path, patients: int) -> Path:
    """A folder with a clinical table, that waits for its matrix."""
    folder = Path(tempfile.mkdtemp(dir=parent))
    random = np.random.default_rng(1)
    outcome = {"time": random.exponential(50, patients).round(1), "event": random.integers(0, 2, patients)}
    pd.DataFrame(outcome, pd.Index(names(0, patients)[1], name="sample")).to_csv(folder / "clinical.csv")
    return folder


def as_text(frame: pd.DataFrame) -> bytes:
    table, sink = pa.Table.from_pandas(frame.reset_index()), pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    pyarrow.csv.write_csv(table, sink, options)
    return "\t".join(table.column_names).encode() + b"\n" + sink.getvalue().to_pybytes()


def read_and_rank(folder: Path) -> None:
    doubled_ranks(read_cohort(folder).expression.values)


def read_and_rank_with_pandas(folder: Path) -> None:
    import scipy.stats

    scipy.stats.rankdata(pd.read_csv(folder / "expression.tsv", sep="\t", index_col=0).to_numpy(), axis=0)


def _measure(work: Callable[[Path], None], folder: Path, repeats: int) -> tuple[float, float]:
    seconds = best_seconds(lambda: work(folder), repeats)
    # Unlike getrusage's, this peak is not inherited from the parent. Linux only.
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return seconds, int(peak) / 1e6


def in_own_process(work: Callable[[Path], None], folder: Path, repeats: int = 2) -> tuple[float, float]:
    """Seconds, and peak memory in GB."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_measure, (work, folder, repeats))


def against_pandas(scratch: Path) -> Iterator[tuple[object, ...]]:
    for genes, patients in ((20_000, 1_000), (20_000, 10_000)):
        folder = new_cohort(scratch, patients)
        (folder / "expression.tsv").write_bytes(as_text(matrix(genes, patients)))
        ours = in_own_process(read_and_rank, folder)
        theirs = in_own_process(read_and_rank_with_pandas, folder)
        yield f"{genes:,} × {patients:,}", *ours, *theirs, theirs[0] / ours[0]
        shutil.rmtree(folder)


def write_geo(frame: pd.DataFrame, folder: Path) -> None:
    start = b'!Series_title\t"A study"\n!series_matrix_table_begin\n'
    (folder / "GSE1_series_matrix.txt").write_bytes(start + as_text(frame) + b"!series_matrix_table_end\n")


def write_gct(frame: pd.DataFrame, folder: Path) -> None:
    (folder / "expression.gct").write_bytes(b"#1.3\n%d\t%d\t0\t0\n" % frame.shape + as_text(frame))


def write_htseq(frame: pd.DataFrame, folder: Path) -> None:
    for sample in frame.columns:
        (folder / f"{sample}.htseq.counts").write_bytes(as_text(frame[[sample]]).partition(b"\n")[2])


def write_anndata(frame: pd.DataFrame, folder: Path) -> None:
    import anndata

    obs, var = (pd.DataFrame(index=axis.astype(object)) for axis in (frame.columns, frame.index))
    anndata.AnnData(frame.T.to_numpy(), obs, var).write_h5ad(folder / "expression.h5ad")


def write_rds(frame: pd.DataFrame, folder: Path) -> None:
    script = 'saveRDS(as.matrix(read.delim(file("stdin"), row.names = 1)), "expression.rds")'
    subprocess.run(["Rscript", "-e", script], input=as_text(frame), cwd=folder, check=True)


WRITERS: dict[str, Callable[[pd.DataFrame, Path], object]] = {
    "TSV": lambda frame, to: (to / "expression.tsv").write_bytes(as_text(frame)),
    "TSV, genes in columns": lambda frame, to: (to / "expression.tsv").write_bytes(as_text(frame.T)),
    "TSV, gzip": lambda frame, to: (to / "expression.tsv.gz").write_bytes(gzip.compress(as_text(frame), 6)),
    "CSV, decimal commas": lambda frame, to: frame.to_csv(to / "expression.csv", sep=";", decimal=","),
    "Parquet": lambda frame, to: frame.to_parquet(to / "expression.parquet"),
    "Parquet, genes in columns": lambda frame, to: frame.T.to_parquet(to / "expression.parquet"),
    "Excel": lambda frame, to: frame.to_excel(to / "expression.xlsx"),
    "GCT": write_gct,
    "GEO series matrix": write_geo,
    "HTSeq, one file a sample": write_htseq,
    "AnnData": write_anndata,
} | ({"R": write_rds} if shutil.which("Rscript") else {})


def formats(scratch: Path) -> Iterator[tuple[object, ...]]:
    frame = matrix(12_000, 170)
    folders = {}
    for name, write in WRITERS.items():
        folder = folders[name] = new_cohort(scratch, 170)
        write(frame, folder)
        yield name, best_seconds(lambda folder=folder: read_cohort(folder))
    packed = folders["TSV, gzip"]
    yield "Nine gzipped TSVs, in turn", best_seconds(lambda: [read_cohort(packed) for _ in range(9)])
    yield (
        "Nine gzipped TSVs, in threads",
        best_seconds(lambda: in_blocks(lambda _: read_cohort(packed), 9, 1)),
    )
    cohorts = [read_cohort(folders["TSV"])] * 9
    yield "Duplicates among nine copies of a cohort", best_seconds(lambda: near_duplicates(cohorts))


def many_patients(scratch: Path) -> Iterator[tuple[object, ...]]:
    """As `score` reads them for a panel."""
    frame = matrix(50, 100_000)
    for genes_in, table in (("rows", frame), ("columns", frame.T.rename_axis("sample"))):
        (scratch / "panel.tsv").write_bytes(as_text(table))
        table.to_parquet(scratch / "panel.parquet")
        reads = (
            partial(read_expression, scratch / name, known_genes=frame.index)
            for name in ("panel.tsv", "panel.parquet")
        )
        yield f"Genes in {genes_in}", *map(best_seconds, reads)


def write_large_parquet(path: Path, genes: int, patients: int, genes_in: str) -> None:
    symbols, samples = names(genes, patients)
    rows, columns = (symbols, samples) if genes_in == "rows" else (samples, symbols)
    random = np.random.default_rng(0)
    label = "gene" if genes_in == "rows" else "sample"
    levels = random.uniform(4, 12, genes).astype(np.float32)
    schema = pa.schema([(label, pa.string()), *((name, pa.float32()) for name in columns)])
    with pyarrow.parquet.ParquetWriter(path, schema, use_dictionary=False) as writer:
        step = len(rows) // 5
        for start in range(0, len(rows), step):
            values = random.standard_normal((len(columns), step), dtype=np.float32)
            values += levels[start : start + step] if genes_in == "rows" else levels[:, None]
            writer.write_table(pa.table([rows[start : start + step], *values], schema=schema))


def read_rank_and_screen(folder: Path) -> None:
    cohort = read_cohort(folder)
    near_duplicates([cohort])
    permutation_z(doubled_ranks(cohort.expression.values), Outcomes(cohort.time, cohort.event))


def large(scratch: Path) -> Iterator[tuple[object, ...]]:
    folder = new_cohort(scratch, 50_000)
    for genes_in in ("rows", "columns"):
        write_large_parquet(folder / "expression.parquet", 20_000, 50_000, genes_in)
        yield f"Genes in {genes_in}", *in_own_process(read_rank_and_screen, folder, repeats=1)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        header = ["TSV, read and ranked", "s", "Peak GB", "pandas + rankdata, s", "Their GB", "Times as fast"]
        print_table(header, against_pandas(Path(scratch)))
        print_table(["12,000 genes × 170 patients, read", "s"], formats(Path(scratch)))
        print_table(
            ["50 genes × 100,000 patients, read", "TSV, s", "Parquet, s"], many_patients(Path(scratch))
        )
        if "--large" in sys.argv:
            header = [
                "50,000 × 20,000 from Parquet: read, ranked and screened",
                "s",
                "Peak GB",
            ]
            print_table(header, large(Path(scratch)))


if __name__ == "__main__":
    main()
