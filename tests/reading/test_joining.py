import numpy as np
import pandas as pd
import pytest

from fedsurv_client.data.reading import cohort_from_frames, read_cohort, read_expression
from fedsurv_common.errors import FedsurvError
from tests.reading.examples import EVENTS, SAMPLES, TIMES, assert_is_the_example, clinical, expression, warned


def times_by_sample(samples, table, **options):
    cohort = cohort_from_frames("a", expression().set_axis(samples, axis=1), table, **options)
    return dict(zip(cohort.expression.samples, cohort.time, strict=True)), cohort.left_out


def test_identifiers_are_text(tmp_path):
    names = ["007", "7", "07", "1e3", "1000"]
    expression().set_axis(names, axis=1).to_csv(tmp_path / "expression.csv")
    clinical().assign(sample=names)[::-1].to_csv(tmp_path / "clinical.csv", index=False)
    cohort = read_cohort(tmp_path)
    assert dict(zip(cohort.expression.samples, cohort.time, strict=True)) == dict(
        zip(names, TIMES, strict=True)
    )


def test_numbered_samples_are_not_joined_on_a_number_such_as_age():
    table = clinical().assign(sample=["01", "02", "03", "04", "05"], age=[5, 4, 3, 2, 1])
    with pytest.raises(FedsurvError, match="leading zeros"):
        times_by_sample(list("12345"), table)


def test_r_spellings_match_only_where_they_leave_no_choice():
    table = clinical().assign(sample=["1-a", "b c", "d-1", "d 1", "e"])
    times, left_out = times_by_sample(["X1.a", "b.c", "d.1", "other", "E"], table)
    assert times == {"X1.a": TIMES[0], "b.c": TIMES[1], "E": TIMES[4]}
    assert left_out == {"no clinical record": 2, "no expression profile": 2}


def test_barcodes_join_by_patient_who_counts_once():
    samples = [
        "TCGA-AA-0001-06A",
        "TCGA.AA.0001.01B.11R",
        "TCGA-AA-0001-11A",
        "TCGA-AA-0002-11",
        "TCGA-AA-0003-06",
    ]
    table = pd.DataFrame(
        {"bcr_patient_barcode": [f"TCGA-AA-000{n}" for n in (1, 2, 3)], "time": [1, 2, 3], "event": 1}
    )
    times, left_out = times_by_sample(samples, table)
    assert times == {"TCGA.AA.0001.01B.11R": 1, "TCGA-AA-0003-06": 3}
    assert left_out == {"normal tissue": 2, "further sample of a patient": 1}


def test_a_patient_column_and_a_tissue_column():
    kinds = ["Recurrent", "Primary", "Adjacent normal", "normal-like", "Primary"]
    table = clinical().assign(patient_id=["a", "a", "b", "", ""], sample_type=kinds)
    assert list(times_by_sample(SAMPLES, table, tissue_column="sample_type")[0]) == ["P2", "P4", "P5"]
    assert list(times_by_sample(SAMPLES, table, tissue_column="sample_type", keep_normals=True)[0]) == [
        "P2",
        "P3",
        "P4",
        "P5",
    ]


def test_sample_numbers_outrank_patient_numbers():
    table = clinical().assign(sample=[1, 2, 3, 4, 5], patient_id=[5, 4, 3, 2, 1])
    assert list(times_by_sample(list("12345"), table)[0].values()) == TIMES


def test_columns_that_join_differently_are_asked_about():
    table = clinical().assign(array_id=SAMPLES[::-1])
    with pytest.raises(FedsurvError, match="sample_column"):
        times_by_sample(SAMPLES, table)
    assert list(times_by_sample(SAMPLES, table, sample_column="array_id")[0].values()) == TIMES[::-1]


def test_repeated_rows_must_agree():
    assert_is_the_example(cohort_from_frames("a", expression(), pd.concat([clinical(), clinical()])))
    with pytest.raises(FedsurvError, match="different outcomes"):
        cohort_from_frames("a", expression(), pd.concat([clinical(), clinical().assign(time=1)]))


def test_order_of_the_files_does_not_matter():
    assert_is_the_example(cohort_from_frames("a", expression().iloc[:, [3, 0, 4, 2, 1]], clinical()[::-1]))


def test_numbers_on_both_axes_are_asked_about():
    frame = pd.DataFrame(np.arange(25.0).reshape(5, 5) ** 2)
    table = clinical().assign(sample=range(5))
    with pytest.raises(FedsurvError, match="genes_in"):
        cohort_from_frames("a", frame, table)
    np.testing.assert_array_equal(
        cohort_from_frames("a", frame, table, genes_in="columns").expression.values, frame
    )


def test_an_outcome_in_the_matrix_never_becomes_a_gene():
    cohort = cohort_from_frames(
        "a", expression().T.assign(time=TIMES, event=EVENTS), clinical().assign(ESR1="positive")
    )
    assert_is_the_example(cohort)
    assert warned(cohort, "Clinical columns among the genes")


def test_covariates_are_numbers_or_text():
    table = clinical().assign(age=["50", "NA", "61,5", "", "7"], stage=["I", "II", "[Unknown]", "2", "None"])
    covariates = cohort_from_frames("a", expression(), table[::-1]).covariates
    assert list(covariates) == ["age", "stage"]
    np.testing.assert_array_equal(covariates["age"], [50, np.nan, 61.5, np.nan, 7])
    assert covariates["stage"].fillna("gap").tolist() == ["I", "II", "gap", "2", "None"]


def test_row_numbers_join_only_if_they_fit_every_sample():
    table = clinical().drop(columns="sample")
    assert list(times_by_sample(list("01234"), table)[0].values()) == TIMES
    with pytest.raises(FedsurvError, match="same identifiers"):
        times_by_sample(list("12345"), table)


def test_patient_numbers_that_fit_better_by_chance_are_asked_about():
    table = clinical().assign(sample=[1, 2, 3, 4, 9], patient_id=[5, 4, 3, 2, 1])
    with pytest.raises(FedsurvError, match="sample_column"):
        times_by_sample(list("12345"), table)


@pytest.mark.parametrize(
    ("column", "cells", "kept"),
    [
        ("sample_type", ["T", "N"], 4),
        ("group", ["Tumor", "Normal"], 4),
        ("tissue", ["HCC", "Control"], 4),
        ("tissue", ["Y", "N"], 5),
        ("type", ["LumA", "Normal"], 5),
        ("tissue", ["AML", "AML, normal karyotype"], 5),
    ],
)
def test_normal_tissue_by_other_words(column, cells, kept):
    table = clinical().assign(**{column: [cells[0]] * 4 + [cells[1]]})
    assert list(times_by_sample(SAMPLES, table)[0]) == SAMPLES[:kept]


def test_a_record_number_names_the_patient():
    with pytest.raises(FedsurvError, match="several samples, such as 'P1', 'P5'"):
        times_by_sample(SAMPLES, clinical().assign(MRN=[71, 72, 73, 74, 71]))


def test_clinical_columns_that_only_the_matrix_has_never_become_genes():
    table = expression().T.assign(futime=TIMES, OS=EVENTS, OS_STATUS=EVENTS, Age=60)
    assert_is_the_example(cohort_from_frames("a", table, clinical()))
    kept = cohort_from_frames("a", table.assign(EFS=3, OS9=4), clinical()).expression.genes
    assert kept[-2:] == ("EFS", "OS9")


def test_a_turned_table_that_kept_its_corner():
    turned = expression().T.rename_axis("gene")
    with pytest.raises(FedsurvError, match='genes_in = "columns"'):
        cohort_from_frames("a", turned, clinical())
    assert_is_the_example(cohort_from_frames("a", turned, clinical(), genes_in="columns"))
    assert list(read_expression(turned, known_genes=expression().index).samples) == SAMPLES


def test_a_long_table_is_not_taken_for_one_sample():
    long = expression().reset_index().melt("gene")
    with pytest.raises(FedsurvError, match="Pivot it"):
        read_expression(long)
    with pytest.raises(FedsurvError, match="Pivot it"):
        cohort_from_frames("a", long, clinical())


def test_one_sample_may_be_called_sample():
    matrix = read_expression(expression()["P1"].to_frame("sample"))
    np.testing.assert_array_equal(matrix.values, [expression()["P1"]])


def test_no_outcome_is_offered_as_a_covariate():
    outcomes = {"time_days": TIMES, "rfs_time": 1, "DSS_event": 0, "competing_cause": 0, "cause of death": ""}
    table = clinical().assign(**outcomes, er_status=1, smoking_years=3, dose=2, prior_relapse=0)
    cohort = cohort_from_frames("a", expression(), table)
    assert list(cohort.covariates) == ["er_status", "smoking_years", "dose", "prior_relapse"]
    assert cohort.outcome_columns == ("time", "event", *outcomes) and cohort.is_outcome("dss_EVENT")
