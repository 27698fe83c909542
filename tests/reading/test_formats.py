import bz2
import gzip
import lzma
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse

from fedsurv_client.data.reading import cohort_from_frames, cohort_name, limits, read_cohort, read_expression
from fedsurv_common.errors import FedsurvError
from tests.reading.examples import (
    EVENTS,
    GENES,
    SAMPLES,
    TIMES,
    assert_is_the_example,
    clinical,
    expression,
    noted,
    save_clinical,
    save_expression,
)

FROM_R = Path(__file__).with_name("files")
ENSEMBL = [
    "ENSG00000141510",
    "ENSG00000146648",
    "ENSG00000136997",
    "ENSG00000091831",
    "ENSG00000157404",
    "ENSG00000148773",
]


def tsv(frame, **options):
    return frame.to_csv(sep="\t", **options)


def by_sample():
    return expression().T.rename_axis(index="sample", columns=None)


WRITERS = {
    "columns.csv": lambda path: by_sample().to_csv(path),
    "unnamed.csv": lambda path: by_sample().rename_axis(None).to_csv(path),
    "numbered.csv": lambda path: expression().reset_index().to_csv(path),
    "r.txt": lambda path: expression().to_csv(path, sep=" ", index_label=False, quoting=2),
    "r.tsv": lambda path: expression().to_csv(path, sep="\t", index_label=False),
    "hash.tsv": lambda path: path.write_text("# a comment\n#" + tsv(expression())),
    "annotated.csv": lambda path: expression().assign(description='a, "b"', Length=900).to_csv(path),
    "tsv.gz": lambda path: path.write_bytes(gzip.compress(tsv(expression()).encode())),
    "unpacked.tsv.gz": lambda path: path.write_text(tsv(expression())),
    "tsv.bz2": lambda path: path.write_bytes(bz2.compress(tsv(expression()).encode(), 5)),
    "tsv.xz": lambda path: path.write_bytes(lzma.compress(tsv(expression()).encode())),
    "tsv.zst": lambda path: path.write_bytes(pa.compress(tsv(expression()).encode(), "zstd", asbytes=True)),
    "csv.zip": lambda path: expression().to_csv(path),
    "xlsx": lambda path: expression().to_excel(path, startrow=2, startcol=1),
    "columns.xlsx": lambda path: by_sample().to_excel(path),
    "parquet": lambda path: expression().to_parquet(path),
    "columns.parquet": lambda path: by_sample().rename_axis(None).to_parquet(path, row_group_size=2),
    "plain.parquet": lambda path: by_sample().reset_index().to_parquet(path),
    "strings.parquet": lambda path: expression().astype(str).to_parquet(path),
    "gct": lambda path: path.write_text(
        "#1.2\n6\t5\n" + tsv(expression().assign(Description="na")[["Description", *SAMPLES]])
    ),
    "rds": lambda path: shutil.copy(FROM_R / "matrix.rds", path),
    "frame.rds": lambda path: shutil.copy(FROM_R / "frame.rds", path),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_cohort_and_scores(tmp_path, suffix):
    path = tmp_path / f"expression.{suffix}"
    WRITERS[suffix](path)
    save_clinical(tmp_path)
    assert_is_the_example(read_cohort(tmp_path))
    np.testing.assert_array_equal(read_expression(path, known_genes=GENES).values, expression().T)


@pytest.mark.parametrize(
    "turn", [lambda f: f, lambda f: f.T, lambda f: f.reset_index(), lambda f: by_sample().reset_index()]
)
@pytest.mark.parametrize("indexed", [False, True])
def test_frames_in_any_layout_stay_unchanged(turn, indexed):
    frame, table = turn(expression()), clinical()[::-1]
    before = frame.copy()
    assert_is_the_example(cohort_from_frames("a", frame, table.set_index("sample") if indexed else table))
    pd.testing.assert_frame_equal(frame, before)


def test_gct_13_carries_its_clinical_table(tmp_path):
    table = pd.concat([clinical().set_index("sample").T, expression()])
    table.insert(0, "is_landmark", 1)
    text = "#1.3\n6\t5\t1\t2\n" + tsv(table, index_label="id")
    (tmp_path / "study.gct").write_text(text)
    assert_is_the_example(read_cohort(tmp_path))
    (tmp_path / "study.gct").write_text(text[: text.index("MKI67")])
    with pytest.raises(FedsurvError, match="cut short"):
        read_cohort(tmp_path)


def test_a_series_matrix_without_its_sample_lines_is_read_beside_a_clinical_table(tmp_path):
    (tmp_path / "GSE1_series_matrix.txt").write_text(
        f"!series_matrix_table_begin\n{tsv(expression().rename_axis('ID_REF'))}!series_matrix_table_end\n"
    )
    outcomes = pd.DataFrame({"sample": SAMPLES, "os_months": TIMES, "os_event": EVENTS})
    outcomes.to_csv(tmp_path / "clinical.csv", index=False)
    assert_is_the_example(read_cohort(tmp_path))


def test_geo_characteristics_are_read_by_key(tmp_path):
    cells = [
        ["age: 50", f"overall survival (months): {time}", f"status: {'dead' if event else 'alive'}"]
        for time, event in zip(TIMES, EVENTS, strict=True)
    ]
    cells[1] = [*cells[1][1:], ""]  # With no age, the rest moves up.
    about = pd.DataFrame([SAMPLES, *zip(*cells, strict=True), ["tissue: normal pool"] * 5])
    about.index = [
        "!Sample_geo_accession",
        *["!Sample_characteristics_ch1"] * 3,
        "!Sample_characteristics_ch2",
    ]
    probes = expression().set_axis([f"{n}_at" for n in range(6)]).rename_axis("ID_REF")
    probes.loc["AFFX_at"] = 1.0
    (tmp_path / "GSE1_series_matrix.txt").write_text(
        f'!Series_title\t"A study"\n\n{tsv(about, header=False)}!series_matrix_table_begin\n'
        f"{tsv(probes, quoting=2)}!series_matrix_table_end\n"
    )
    rows = "".join(f'{n}_at\t"5 end\t{gene}\n' for n, gene in enumerate(GENES))
    (tmp_path / "GPL1.txt").write_text(f"#ID = probe\nID\tTitle\tGene Symbol\n{rows}AFFX_at\t\t\n")
    cohort = read_cohort(tmp_path)
    assert_is_the_example(cohort)
    assert cohort.time_unit == "months" and noted(cohort, "Probes without a gene")
    np.testing.assert_array_equal(cohort.covariates["age"], [50, np.nan, 50, 50, 50])


def test_cbioportal_links_samples_to_patients(tmp_path):
    table = expression().rename_axis("Hugo_Symbol").rename(index={"KIT": ""}).assign(P0=1.0)
    table.insert(0, "Entrez_Gene_Id", [7157, 1956, 4609, 2099, 3815, 4288])
    (tmp_path / "data_mrna_seq_v2_rsem.txt").write_text(tsv(table))
    (tmp_path / "data_mrna_seq_v2_rsem_zscores_ref_all_samples.txt").write_text(tsv(table))
    (tmp_path / "meta_mrna_seq_v2_rsem.txt").write_text("datatype: CONTINUOUS\n")
    status = [["0:LIVING", "1:DECEASED"][event] for event in EVENTS]
    patients = pd.DataFrame({"PATIENT_ID": list("abcde"), "OS_STATUS": status, "OS_MONTHS": TIMES})
    samples = pd.DataFrame(
        {
            "PATIENT_ID": list("aabcde"),
            "SAMPLE_ID": ["P0", *SAMPLES],
            "SAMPLE_TYPE": ["Metastasis", *["Primary"] * 5],
        }
    )
    for name, frame in {"patient": patients, "sample": samples}.items():
        (tmp_path / f"data_clinical_{name}.txt").write_text("#A\tB\tC\n#1\t1\t1\n" + tsv(frame, index=False))
    cohort = read_cohort(tmp_path)
    assert_is_the_example(cohort)
    assert cohort.left_out == {"further sample of a patient": 1}


def test_featurecounts_names_samples_by_folder_if_files_are_alike(tmp_path):
    table = expression().rename(columns=lambda name: f"/runs/{name}/Aligned.sortedByCoord.out.bam")
    notes = pd.DataFrame(
        {"Chr": "1;1", "Start": 5, "End": 9, "Strand": "+;+", "Length": 4}, index=table.index
    )
    (tmp_path / "counts.txt").write_text(
        "# Program:featureCounts\n" + tsv(notes.join(table), index_label="Geneid")
    )
    save_clinical(tmp_path)
    assert_is_the_example(read_cohort(tmp_path))


def star(values):
    rows = "".join(
        f"{e}.3\t{g}\tprotein_coding\t9\t0\t0\t{v}\n" for e, g, v in zip(ENSEMBL, GENES, values, strict=True)
    )
    header = "gene_id\tgene_name\tgene_type\tunstranded\tstranded_first\tstranded_second\ttpm_unstranded"
    return f"# gene-model: GENCODE v36\n{header}\nN_unmapped\t\t\t7\t7\t7\t\n{rows}"


def htseq(values):
    return "".join(f"{e}.3\t{v}\n" for e, v in zip(ENSEMBL, values, strict=True)) + "__no_feature\t99\n"


@pytest.mark.parametrize(
    ("suffix", "write"), [("rna_seq.augmented_star_gene_counts.tsv", star), ("htseq.counts", htseq)]
)
def test_gdc_folder_with_its_sample_sheet(tmp_path, suffix, write):
    names = [f"file{9 - n}.{suffix}" for n in range(5)]
    for name, (_, values) in zip(names, expression().items(), strict=True):
        (tmp_path / name[:5]).mkdir()
        (tmp_path / name[:5] / name).write_text(write(values))
    sheet = pd.DataFrame({"File Name": names, "Case ID": list("abcde"), "Sample ID": SAMPLES})
    (tmp_path / "gdc_sample_sheet.2024-01-01.tsv").write_text(tsv(sheet, index=False))
    cases = pd.DataFrame(
        {
            "case_submitter_id": list("abcde"),
            "vital_status": ["Dead" if event else "Alive" for event in EVENTS],
            "days_to_death": [time if event else "'--" for time, event in zip(TIMES, EVENTS, strict=True)],
            "days_to_last_follow_up": [
                2 if event else time for time, event in zip(TIMES, EVENTS, strict=True)
            ],
        }
    )
    (tmp_path / "clinical.tsv").write_text(tsv(pd.concat([cases, cases]), index=False))  # A row a treatment.
    assert_is_the_example(read_cohort(tmp_path))


@pytest.mark.parametrize("store", [np.asarray, scipy.sparse.csr_matrix, scipy.sparse.csc_matrix])
def test_anndata(tmp_path, store):
    anndata = pytest.importorskip("anndata")
    values = expression().T.to_numpy(dtype=np.float32)
    obs = clinical().drop(columns="sample").set_axis(pd.Index(SAMPLES, dtype=object))
    var = pd.DataFrame(index=pd.Index(GENES, dtype=object))
    anndata.AnnData(store(2 * values), obs, var, layers={"tpm": store(values)}).write_h5ad(
        tmp_path / "a.h5ad"
    )
    assert read_cohort(tmp_path).expression.values.sum() == 2 * values.sum()
    (tmp_path / "cohort.toml").write_text('expression_part = "tpm"')
    assert_is_the_example(read_cohort(tmp_path))


@pytest.mark.parametrize("files", ["vectors.RData", "frames.RData", "list.rds", "matrix.rds clinical.rds"])
def test_cohorts_saved_by_r(tmp_path, files):
    for name in files.split():
        shutil.copy(FROM_R / name, tmp_path)
    cohort = read_cohort(tmp_path)
    assert_is_the_example(cohort)
    assert cohort.time_unit == "days"


def test_a_missing_integer_in_r_is_a_gap():
    np.testing.assert_array_equal(read_expression(FROM_R / "gap.rds").values, [[1, np.nan], [3, 4]])


def test_one_workbook_holds_both_tables(tmp_path):
    with pd.ExcelWriter(tmp_path / "study.xlsx") as writer:
        pd.DataFrame({"Read me": ["A cover sheet"]}).to_excel(writer, sheet_name="About", index=False)
        expression().to_excel(writer, sheet_name="Values")
        clinical().to_excel(writer, sheet_name="Clinical", index=False)
    (tmp_path / "cohort.toml").write_text('expression = "study.xlsx"\nclinical = "study.xlsx"')
    assert_is_the_example(read_cohort(tmp_path / "cohort.toml"))


def test_precision_is_kept_until_the_matrix_is_huge(tmp_path, monkeypatch):
    save_expression(tmp_path)
    expression().astype(np.float32).to_parquet(tmp_path / "single.parquet")
    assert read_expression(tmp_path / "expression.tsv").values.dtype == np.float64
    assert read_expression(tmp_path / "single.parquet").values.dtype == np.float32
    monkeypatch.setattr(limits, "LARGE_MATRIX", 10)
    narrowed = read_expression(tmp_path / "expression.tsv").values
    assert narrowed.dtype == np.float32 and (narrowed == expression().T.to_numpy()).all()


@pytest.mark.parametrize("suffix", ["tsv.gz", "tsv.xz", "csv.zip", "xlsx", "parquet", "rds"])
def test_a_file_cut_short_is_named(tmp_path, suffix):
    path = tmp_path / f"expression.{suffix}"
    WRITERS[suffix](path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(FedsurvError, match="cut short"):
        read_expression(path)


def test_an_archive_of_several_files_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", "")
        archive.writestr("b.csv", "")
    with pytest.raises(FedsurvError, match="Unpack it"):
        read_expression(tmp_path / "a.zip")


def test_files_that_are_missing_or_compete_are_named(tmp_path):
    with pytest.raises(FedsurvError, match="no expression file"):
        read_cohort(tmp_path)
    save_expression(tmp_path)
    with pytest.raises(FedsurvError, match="no clinical table"):
        read_cohort(tmp_path)
    expression().to_csv(tmp_path / "expression.csv")
    with pytest.raises(FedsurvError, match="several files"):
        read_cohort(tmp_path)


def test_a_cohort_is_named_after_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = [tmp_path, tmp_path / "cohort.toml", Path(), Path("cohort.toml")]
    assert set(map(cohort_name, paths)) == {tmp_path.name}


def test_r_vectors_whose_names_show_another_order_are_refused():
    with pytest.raises(FedsurvError, match="another order than the samples, and lacks the names of 'P5'"):
        read_expression(FROM_R / "misnamed.rds")


def test_star_columns_are_found_in_any_spelling(tmp_path):
    path = tmp_path / "a.star_gene_counts.tsv"
    path.write_text(star(expression()["P1"]).replace("tpm_unstranded", "TPM Unstranded"))
    np.testing.assert_array_equal(read_expression(path).values, [expression()["P1"]])
