"""Public files as they were published, against the answers that come with them."""

import shutil

import numpy as np
import pandas as pd
import pytest

from fedsurv_client.data.reading import near_duplicates, read_cohort, read_expression
from fedsurv_client.data.reading.clinical.loading import read_clinical
from fedsurv_client.data.reading.clinical.outcome_records import Records
from fedsurv_client.data.reading.clinical.survival import read_survival
from fedsurv_client.data.reading.cohort_toml import Description
from fedsurv_client.data.reading.formats import read_matrix
from fedsurv_client.data.reading.probes import read_probe_map
from fedsurv_common.errors import FedsurvError

SERIES = "geo-series-matrix-GSE14520/GSE14520-GPL571_series_matrix.txt.gz"
CDR = "xlsx-tcga-cdr/TCGA-CDR-SupplementalTableS1.xlsx"


@pytest.fixture
def files(shared):
    return shared / "files"


def survival_of(table, description):
    rows = {f"row {row}": [row] for row in range(len(table.cells))}
    return read_survival(Records(table, rows, "OS", description))


def sizes(cohort):
    return len(cohort.time), cohort.event.sum(), len(cohort.expression.genes)


@pytest.mark.parametrize(
    ("name", "patients", "events", "genes", "log_ratios"),
    [
        ("glioma", 391, 300, 6652, set()),
        ("breast", 797, 162, 4384, {"GSE1992", "GSE4335"}),
        ("ovarian", 405, 223, 1462, {"GSE51088", "GSE8842"}),
    ],
)
def test_consortia(shared, name, patients, events, genes, log_ratios):
    cohorts = [read_cohort(path, gene_ids="as-is") for path in (shared / "data" / name).iterdir()]
    assert sum(len(cohort.time) for cohort in cohorts) == patients
    assert sum(cohort.event.sum() for cohort in cohorts) == events
    assert len(set.intersection(*(set(cohort.expression.genes) for cohort in cohorts))) == genes
    assert {cohort.name for cohort in cohorts if cohort.value_kind == "log-ratios"} == log_ratios
    assert near_duplicates(cohorts) == []


def test_standardised_cohorts_are_read_only_when_meant(shared):
    folders = list((shared / "data/ovarian_zscored").iterdir())
    for folder in folders:
        with pytest.raises(FedsurvError, match="standardised per gene"):
            read_cohort(folder)
    cohorts = [read_cohort(folder, stated={"standardised": True}) for folder in folders]
    assert np.sum([sizes(cohort) for cohort in cohorts], axis=0).tolist() == [912, 465, 4 * 128]


@pytest.mark.parametrize("name", ["E-MTAB-386", "GSE8842"])
def test_preparation_equals_pandas(shared, name):
    folder = shared / "data/ovarian" / name
    table = pd.read_csv(folder / "expression.tsv.gz", sep="\t", index_col=0)
    table = table.iloc[np.argsort(-table.mean(axis=1).to_numpy(), kind="stable")]
    table = table[~table.index.duplicated() & (table.isna().mean(axis=1) <= 0.2)]
    expected = table.where(table.notna(), table.median(axis=1), axis=0).T
    found = read_cohort(folder, gene_ids="as-is").expression
    assert set(found.genes) == set(expected.columns)
    np.testing.assert_allclose(found.values, expected.loc[list(found.samples), list(found.genes)], rtol=1e-14)


@pytest.mark.parametrize(
    ("file", "genes", "samples", "first_sample"),
    [
        (SERIES, 22268 - 53, 43, "GSM362947"),  # Less the AFFX controls.
        ("gct-1.2/Leukemia_hgu95av2.trim.gct", 9020, 48, "ALL_1"),
        ("featurecounts/featureCounts.txt", 1378 - 92, 6, "HBR_1"),  # Less the ERCC spike-ins.
        ("counts-entrez-r-style/counts.tsv", 20531, 15, "TCGA-E2-A15F-01"),
        ("xena-kirc/miRNA_GA_gene.gz", 1964, 259, "TCGA-BP-4972-01"),
        ("gdc-star-counts/test_set_1.final.tsv.gz", 96, 1, "test_set_1.final"),
        ("gdc-htseq", 60483, 2, "dfe06359-c16a-4959-bb04-298f18474a17"),
        ("cbioportal-study-es0", 6, 526, "TCGA-A1-A0SD-01"),
    ],
)
def test_matrices(files, file, genes, samples, first_sample):
    expression = read_expression(files / file, gene_ids="as-is")
    assert expression.values.shape == (samples, genes)
    assert expression.samples[0] == first_sample


@pytest.mark.parametrize(
    ("file", "probes", "filled"),
    [("geo-gpl-table/GPL96.txt.gz", 22283, 20995), ("geo-gpl-annot/GPL97.annot.gz", 22645, 13179)],
)
def test_platform_tables(files, file, probes, filled):
    genes = read_probe_map(files / file)
    assert (len(genes), sum(map(bool, genes.values()))) == (probes, filled)
    assert sum("///" in gene for gene in genes.values()) == {22283: 862, 22645: 754}[probes]


def test_series_without_survival_says_so_and_can_be_scored(files, tmp_path):
    shutil.copy(files / SERIES, tmp_path)
    shutil.copy(files / "geo-gpl-table/GPL96.txt.gz", tmp_path)
    with pytest.raises(FedsurvError, match=r"no column holds the OS time.*disease state"):
        read_cohort(tmp_path)
    expression = read_expression(tmp_path)
    assert expression.values[0, expression.genes.index("RFC2")] >= 5.07


@pytest.mark.parametrize(
    ("file", "rows", "timed", "events", "unit"),
    [
        ("cbioportal-study-es0/data_clinical_patient.txt", 841, 808, 87, "months"),
        ("cbioportal-clinical-a/data_clinical_patient.txt", 566, 505, 182, "months"),
        ("cbioportal-clinical-c/data_clinical_patient.txt", 255, 255, 97, "months"),
        ("gdc-htseq/clinical.tsv", 12, 12, 1, "days"),
        (CDR, 11160, 11094, 3592, None),
    ],
)
def test_clinical_tables(files, file, rows, timed, events, unit):
    table = read_clinical(files / file)
    survival = survival_of(table, Description())
    usable = np.isfinite(survival.time + survival.event)
    assert (len(table.cells), usable.sum(), survival.event[usable].sum()) == (rows, timed, events)
    assert survival.endpoint.time_unit == unit


def test_a_censoring_flag_is_asked_about(files):
    table = read_clinical(files / "csv-riaz-clinical/bms038_clinical_data.csv")
    for stated in (Description(), Description(event="OS_SOR")):
        with pytest.raises(FedsurvError, match=r"OS_SOR.*may flag censoring"):
            survival_of(table, stated)
    survival = survival_of(table, Description(event_values=(0,)))
    assert (len(survival.time), survival.event.sum(), survival.endpoint.time) == (73, 42, "OS")


def test_xena(files):
    cohort = read_cohort(files / "xena-kirc")
    assert sizes(cohort)[:2] == (259, 94)
    assert cohort.time_unit == "days"
    assert all(gene.startswith("MIMAT") for gene in cohort.expression.genes)


def test_cbioportal_prefers_measured_values_to_z_scores(files, tmp_path):
    study = files / "cbioportal-study-es0"
    assert read_cohort(study).expression.genes == ("CREB3L1", "RPS11", "PNMA1", "MMP2", "ZHX3", "ERCC5")
    renamed = shutil.copy(study / "data_expression_median_Zscores.txt", tmp_path / "expression.tsv")
    with pytest.raises(FedsurvError, match="standardised"):
        read_expression(renamed)


def test_counts_join_the_workbook_by_patient_barcode(files, tmp_path):
    shutil.copy(files / "counts-entrez-r-style/counts.tsv", tmp_path)
    shutil.copy(files / CDR, tmp_path / "clinical.xlsx")
    cohort = read_cohort(tmp_path)
    assert (len(cohort.time), cohort.value_kind) == (15, "counts")
    assert {"TP53", "ESR1"} <= set(cohort.expression.genes)


def test_gdc_files_need_their_sample_sheet(files):
    with pytest.raises(FedsurvError, match="gdc_sample_sheet"):
        read_cohort(files / "gdc-htseq")


def test_the_papers_format_equals_its_text_copy(shared, files):
    ours = read_cohort(files / "rdata-meta-surv", gene_ids="as-is")
    text = read_cohort(shared / "data/ovarian/GSE19829", gene_ids="as-is")
    assert sizes(ours) == (42, 23, 6622)
    assert (ours.expression.samples, ours.expression.genes) == (
        text.expression.samples,
        text.expression.genes,
    )
    assert (ours.time == text.time).all() and (ours.event == text.event).all()
    # Before preparation, as rounding to five digits reverses the means of TRIM31's two rows.
    saved = read_matrix(files / "rdata-meta-surv/GSE19829.RData", Description())
    written = read_matrix(shared / "data/ovarian/GSE19829/expression.tsv.gz", Description())
    np.testing.assert_allclose(saved.values.T, written.values, rtol=1e-4)
