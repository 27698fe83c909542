"""What assays, quantifiers and statistics programs write."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyreadstat
import pytest

from fedsurv_client.data.reading import cohort_from_frames, read_cohort, read_expression
from fedsurv_common.errors import FedsurvError
from tests.reading import patients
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


def interleaved(*headings):
    """The expression under the first heading of each sample, and other numbers under the rest."""
    columns = [
        values if not place else values / 99
        for _, values in expression().items()
        for place in range(len(headings))
    ]
    names = [heading.format(sample) for sample in SAMPLES for heading in headings]
    return pd.concat(columns, axis=1).set_axis(names, axis=1)


def two_headers(*measures):
    header = "\t".join(["Hybridization REF", *np.repeat(SAMPLES, len(measures))])
    return header + "\n" + interleaved(*measures).to_csv(sep="\t", index_label="gene_id")


def nanostring(class_heading, name_heading):
    controls = pd.DataFrame(7.0, ["POS_A", "NEG_B", "ath-miR159a"], SAMPLES)
    table = pd.concat([controls, expression()]).rename_axis(name_heading).reset_index()
    table.insert(0, class_heading, ["Positive", "Negative", "SpikeIn", *["Endogenous"] * 5, "Housekeeping"])
    return table.assign(Accession="NM_1.1", **{"Avg Count": 3.0}).to_csv(index=False)


TABLES = {
    "Illumina": lambda: interleaved("{}", "Detection Pval").to_csv(),
    "Illumina through R": lambda: interleaved("{}", "Detection.Pval.{}").to_csv(),
    "GenomeStudio": lambda: (
        "[Header]\nGSGX Version\t1.9\n\n"
        + interleaved("{}.AVG_Signal", "{}.BEAD_STDERR", "{}.Detection Pval")
        .assign(ProbeID=9)
        .to_csv(sep="\t", index_label="TargetID")
    ),
    "BeadStudio": lambda: interleaved("AVG_Signal-{}", "Detection-{}").to_csv(),
    "TPM beside counts": lambda: interleaved("{}_TPM", "{}_count", "{}_FPKM").to_csv(),
    "TCGA, normalised": lambda: two_headers("normalized_count"),
    "TCGA, three measures": lambda: two_headers("scaled_estimate", "raw_count", "transcript_id"),
    "NanoString": lambda: nanostring("CodeClass", "Name"),
    "nSolver": lambda: nanostring("Class Name", "Probe Name"),
}


@pytest.mark.parametrize("kind", TABLES)
def test_only_expression_is_read(tmp_path, kind):
    (tmp_path / "expression.txt").write_text(TABLES[kind]())
    save_clinical(tmp_path)
    cohort = read_cohort(tmp_path)
    assert_is_the_example(cohort)
    assert cohort.left_out == {} and cohort.expression.warnings == ()
    assert noted(cohort, "Controls") == ("Name" in TABLES[kind]())
    scored = read_expression(tmp_path / "expression.txt", known_genes=GENES)
    assert (list(scored.samples), list(scored.genes)) == (SAMPLES, GENES)


def test_samples_named_like_measures_keep_their_names():
    names = [f"{sample}_TPM" for sample in SAMPLES]
    assert list(read_expression(expression().set_axis(names, axis=1)).samples) == names


def rsem(values):
    columns = {
        "transcript_id(s)": "a,b",
        "length": 9,
        "effective_length": 8,
        "expected_count": 5,
        "TPM": values,
        "FPKM": 1,
    }
    return pd.DataFrame(columns).rename_axis("gene_id")


def salmon(values):
    table = pd.DataFrame({"Length": 9, "EffectiveLength": 8, "TPM": values, "NumReads": 5}).rename_axis(
        "Name"
    )
    return table.sample(frac=1, random_state=int(values.name[1]))


def kallisto(values, name="ENST0000000000{n}.{part}"):
    names = [name.format(n=n, part=part, gene=gene) for part in (1, 2) for n, gene in enumerate(GENES)]
    columns = {"length": 9, "eff_length": 8, "est_counts": 5, "tpm": [*values / 4, *values * 3 / 4]}
    return pd.DataFrame(columns, pd.Index(names, name="target_id"))


@pytest.mark.parametrize(
    ("pattern", "write"),
    [
        ("{}.genes.results", rsem),
        ("rsem/{}/rsem.genes.results", rsem),
        ("quant/{}_quant/quant.genes.sf", salmon),
        ("{}/abundance.tsv", kallisto),
    ],
)
def test_a_folder_of_results(tmp_path, pattern, write):
    for sample, values in expression().items():
        path = tmp_path / pattern.format(sample)
        path.parent.mkdir(parents=True, exist_ok=True)
        write(values).to_csv(path, sep="\t")
        if write is salmon:
            path.with_name("quant.sf").write_text("Name\tTPM\nENST00000000001\t1\n")
    save_clinical(tmp_path)
    if write is kallisto:
        with pytest.raises(FedsurvError, match=r"lists transcripts.*tx2gene"):
            read_cohort(tmp_path)
        (tmp_path / "tx2gene.csv").write_text(
            "".join(f"ENST0000000000{n},{gene}\n" for n, gene in enumerate(GENES))
        )
    found = read_cohort(tmp_path).expression
    pd.testing.assert_frame_equal(
        pd.DataFrame(found.values, found.samples, found.genes)[GENES], expression().T, check_names=False
    )


@pytest.mark.parametrize("name", ["P1.genes.results", "P1.tsv"])
def test_one_sample_s_measures_are_not_samples(tmp_path, name):
    rsem(expression()["P1"]).to_csv(tmp_path / name, sep="\t")
    found = read_expression(tmp_path / name, known_genes=GENES)
    assert (found.samples, found.values.tolist()) == (("P1",), [expression()["P1"].tolist()])
    assert (read_expression(tmp_path / name, expression_part="expected_count").values == 5).all()


def one_table():
    others = {
        "OS.time": patients.DAYS,
        "Status": patients.VITAL,
        "age": [">89", *range(40, 79)],
        "tumor_size": patients.MONTHS % 7 + 0.5,
        "ER": [0, 1] * 20,
    }
    return patients.table(others).join(patients.matrix().T, on="sample")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("expression.csv", lambda table, path: table.to_csv(path, index=False)),
        ("study.xlsx", lambda table, path: table.to_excel(path, index=False)),
        ("expression.parquet", lambda table, path: table.astype({"age": str}).to_parquet(path)),
        (
            "study.dta",
            lambda table, path: (
                table.astype({"age": str})
                .rename(columns={"OS.time": "os_time"})
                .to_stata(path, write_index=False)
            ),
        ),
    ],
)
def test_outcomes_and_genes_in_one_table(tmp_path, name, write):
    write(one_table(), tmp_path / name)
    for keys in ("", f'clinical = "{name}"'):
        (tmp_path / "cohort.toml").write_text(keys)
        cohort = read_cohort(tmp_path)
        assert (list(cohort.expression.genes), set(cohort.covariates)) == (GENES, {"age", "tumor_size", "ER"})
        assert (cohort.time == patients.DAYS).all() and (cohort.event == patients.DIED).all()
        assert cohort.expression.warnings == ()


def test_one_frame_in_either_direction():
    turned = pd.concat([clinical().set_index("sample").T, expression()])
    assert_is_the_example(cohort_from_frames("a", turned, None))
    stated = expression().T.assign(t=TIMES, d=EVENTS)
    assert_is_the_example(cohort_from_frames("a", stated, stated, time="t", event="d"))


@pytest.mark.parametrize("suffix", ["sav", "dta", "xpt"])
def test_spss_stata_and_sas(tmp_path, suffix):
    table = clinical(v1=TIMES, status=np.add(EVENTS, 1))
    labels = {"column_labels": {"v1": "Overall survival (months)"}}
    if suffix == "xpt":
        labels["column_labels"]["status"] = "1=alive, 2=dead"
    else:
        labels["variable_value_labels"] = {"status": {1: "Alive", 2: "Dead"}}
    write = {"sav": pyreadstat.write_sav, "dta": pyreadstat.write_dta, "xpt": pyreadstat.write_xport}[suffix]
    path = tmp_path / f"clinical.{suffix}"
    write(table, str(path), **labels)
    save_expression(tmp_path)
    cohort = read_cohort(tmp_path)
    assert_is_the_example(cohort)
    assert cohort.time_unit == "months"
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(FedsurvError, match="cut short"):
        read_cohort(tmp_path)


@pytest.mark.parametrize(
    "files",
    ["expression-set.rds", "summarized-experiment.rds", "ranged.RData", "matrix.rds clinical-surv.rds"],
)
def test_bioconductor_and_surv(tmp_path, files):
    for name in files.split():
        shutil.copy(FROM_R / name, tmp_path)
    assert_is_the_example(read_cohort(tmp_path))


def test_r_s_dates_and_another_assay(tmp_path):
    for name in ("summarized-experiment.rds", "clinical-dates.rds"):
        shutil.copy(FROM_R / name, tmp_path)
    (tmp_path / "cohort.toml").write_text('expression_part = "counts"')
    cohort = read_cohort(tmp_path)
    assert (cohort.time.tolist(), cohort.event.tolist()) == ([125, 300, 72, 480, 30], EVENTS)
    assert cohort.expression.values[0, 1] == 400


def test_gctx(tmp_path):
    with h5py.File(tmp_path / "study.gctx", "w") as file:
        file["0/DATA/0/matrix"] = expression().T.to_numpy(np.float32)
        file["0/META/ROW/id"] = np.array(GENES, "S")
        file["0/META/COL/id"] = np.array(SAMPLES, "S")
        file["0/META/COL/time"] = TIMES
        file["0/META/COL/event"] = EVENTS
    assert_is_the_example(read_cohort(tmp_path))


def test_affymetrix_gene_assignments(tmp_path):
    rows = [
        f"{n}\tNM_{n} // {gene} // a title // 1p1 // 7 /// ENST{n} // {gene} // b // 1p1 // 7"
        for n, gene in enumerate(GENES, 7892501)
    ]
    (tmp_path / "GPL6244.txt").write_text(
        "\n".join(["#ID = probe set", "ID\tgene_assignment", *rows, "7\t---\n"])
    )
    expression().set_axis(range(7892501, 7892507)).to_csv(tmp_path / "expression.csv", index_label="ID_REF")
    save_clinical(tmp_path)
    assert_is_the_example(read_cohort(tmp_path))


def test_a_series_matrix_that_is_cut_short(tmp_path):
    start = '!Series_title\t"A"\n!Sample_geo_accession\tP1\n'
    start += '!Sample_data_row_count\t"9"\n!series_matrix_table_begin\n'
    path = tmp_path / "GSE1_series_matrix.txt"
    path.write_text(start + expression().to_csv(sep="\t"))
    with pytest.raises(FedsurvError, match=r"cut short.* 6 of the 9 rows"):
        read_expression(path)
    path.write_text(path.read_text() + "!series_matrix_table_end\n")
    assert len(read_expression(path).genes) == 6


def test_counts_without_a_column_of_genes(tmp_path):
    (expression() * 8).astype(int).to_csv(tmp_path / "expression.csv", index=False)
    save_clinical(tmp_path)
    with pytest.raises(FedsurvError, match="the first column, 'P1', holds values"):
        read_cohort(tmp_path)


def test_qpcr_cycles(tmp_path):
    cycles = (40 - expression()).astype(object)
    cycles.iloc[:5, 0] = "Undetermined"
    cycles.to_csv(tmp_path / "expression.csv")
    with pytest.raises(FedsurvError, match='scale = "ct"'):
        read_expression(tmp_path / "expression.csv")
    expected = expression().T
    expected.iloc[0, :5] = -10
    for source in (tmp_path / "expression.csv", cycles):
        np.testing.assert_array_equal(read_expression(source, scale="ct").values, expected)
    np.testing.assert_array_equal(
        cohort_from_frames("a", cycles, clinical(), scale="ct").expression.values, expected
    )


def test_a_clinical_table_or_a_platform_table_that_is_cut_short(tmp_path):
    save_expression(tmp_path)
    (tmp_path / "clinical.csv").write_text(clinical().to_csv(index=False).partition("8.0,0")[0])
    with pytest.raises(FedsurvError, match="ends in the middle of a row"):
        read_cohort(tmp_path)
    (tmp_path / "GPL1.txt").write_text(
        "^PLATFORM = GPL1\n!platform_table_begin\nID\tGene Symbol\nTP53\tTP53\n"
    )
    with pytest.raises(FedsurvError, match="no line !platform_table_end"):
        read_expression(tmp_path)
