"""One patient, one tumour."""

import numpy as np
import pandas as pd
import pytest

from fedsurv_client.data.reading import cohort_from_frames, read_cohort
from fedsurv_common.errors import FedsurvError
from tests.reading.patients import FLAG, MONTHS, NAMES, answered, assert_is_right, matrix, read, table

# The sample to keep is the later one by name.
PAIRS = [f"{name}-{letter}" for name in NAMES for letter in "AB"]
OUTCOMES = {"os_months": MONTHS.repeat(2), "os_event": FLAG.repeat(2)}
PATIENTS = OUTCOMES | {"patient_id": np.repeat(NAMES, 2)}


def assert_kept_the_second(cohort):
    assert_is_right(cohort)
    assert list(cohort.expression.samples) == PAIRS[1::2]


@pytest.mark.parametrize(
    ("column", "other", "primary"),
    [
        ("tissue_type", "NAT", "Tumor"),
        ("source_name_ch1", "adjacent normal lung", "lung tumour"),
        ("title", "Non-tumor liver of a cancer patient", "HCC"),
        ("tissue", "tumor-adjacent tissue", "tumour adjacent to the aorta"),
        ("tissue", "paracancerous", "cancer with matched normal"),
        ("tissue", "normal mucosa from tumour patient", "carcinoma invading adjacent organ"),
        ("Gewebe", "Normal", "Tumor"),
        ("tissue", "Normalgewebe", "Tumorgewebe"),
        ("tissue", "tissu sain", "tumeur"),
        ("tissue", "matched control", "tumor"),
        ("disease", "not cancer", "cancer"),
        ("tissue_status", "Normal", "Tumor"),
        ("tumor_status", "Normal", "Tumor"),
        ("shortLetterCode", "TR", "TP"),
        ("Tumor Descriptor", "Recurrence", "Primary"),
        ("sample_type", "Liver metastasis", "Non-metastatic tumour"),
        ("timepoint", "relapse", "diagnosis"),
        ("disease", "Metastatic", "Primary"),
    ],
)
def test_the_primary_tumour_is_kept(column, other, primary):
    assert_kept_the_second(read(PATIENTS | {column: [other, primary] * 40}, PAIRS))


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("tissue", ["primary tumour", "primary tumour invading adjacent organ"]),
        ("hemoglobin", ["Normal", "Low"]),
        ("tumor_status", ["TUMOR FREE", "WITH TUMOR"]),
        ("subtype", ["Normal", "Basal cancer"]),
        ("title", ["control arm 1", "treated 2"]),
        ("margin", ["normal", "tumor"]),
        ("cytology", ["benign", "malignant"]),
        ("p53", ["normal", "tumor-specific mutation"]),
        ("history", ["normal", "other cancer"]),
        ("source_name_ch1", ["AML, normal cytogenetics", "AML"]),
    ],
)
def test_tumours_are_not_taken_for_normal_tissue(column, values):
    assert_is_right(read({"os_months": MONTHS, "os_event": FLAG, column: values * 20}))


@pytest.mark.parametrize(
    ("columns", "answer"),
    [
        (PATIENTS, "end in '-B'"),
        (OUTCOMES, "end in '-B'"),
        (PATIENTS | {"sample_type": "Tumor"}, "end in '-B'"),
        (PATIENTS | {"kind": ["x", "y"] * 40}, "'kind' is 'y'"),
    ],
)
def test_no_sample_is_picked_by_its_identifier(columns, answer):
    assert_kept_the_second(
        answered(columns, "40 patients have several samples.*primary tumour", answer, PAIRS)
    )


def test_columns_that_disagree_on_the_tissue_are_asked_about():
    columns = PATIENTS | {"sample_type": ["Normal", "Primary"] * 40, "tissue": ["Primary", "Normal"] * 40}
    assert_kept_the_second(answered(columns, "disagree on whether", "'sample_type'", PAIRS))


def test_of_two_pieces_of_a_primary_tumour_the_better_measured_is_kept():
    values = matrix(PAIRS)
    values.iloc[:3, ::2] = 0
    assert_kept_the_second(
        cohort_from_frames("a", values, table(PATIENTS | {"sample_type": "Primary"}, PAIRS))
    )
    with pytest.raises(FedsurvError, match="different statuses"):
        read(PATIENTS | {"sample_type": "Primary", "os_event": [0, 1] * 40}, PAIRS)


def test_a_gdc_sheet_of_another_project_with_pooled_aliquots(tmp_path):
    samples = [f"{name}-{kind}" for name in NAMES for kind in ("04A", "09A")]
    sheet = pd.DataFrame({"Sample ID": samples, "Case ID": np.repeat(NAMES, 2), "Tissue Type": "Tumor"})
    sheet["Tumor Descriptor"] = ["Recurrence", "Primary"] * 40
    sheet.iloc[1] = ["P101-09A, P101-09B", "P101, P101", "Tumor, Tumor", "Primary, Primary"]
    sheet["File Name"] = [f"file{number}.htseq.counts" for number in range(80)]
    for name, values in matrix(sheet["File Name"]).items():
        values.to_csv(tmp_path / name, sep="\t", header=False)
    sheet.to_csv(tmp_path / "gdc_sample_sheet.tsv", sep="\t", index=False)
    cases = {"case_submitter_id": NAMES, "os_months": MONTHS, "os_event": FLAG}
    pd.DataFrame(cases).to_csv(tmp_path / "clinical.tsv", sep="\t", index=False)
    cohort = read_cohort(tmp_path)
    assert_is_right(cohort)
    assert all("-09A" in sample for sample in cohort.expression.samples)
    assert cohort.left_out == {"further sample of a patient": 40}


def test_pairs_of_samples_with_unrelated_names_are_asked_about():
    names = [f"GSM{number}" for number in range(100, 180)]
    columns = OUTCOMES | {"Fall": np.repeat(NAMES, 2), "is_tumor": [0, 1] * 40}
    assert_is_right(read(columns, names))
    with pytest.raises(FedsurvError, match=r'(?s)occurs in pairs.*patient_column = "Fall"'):
        read(columns, names, ignore_columns=["is_tumor"])


def test_normal_tissue_by_the_samples_names():
    names = [*NAMES, "P201_Normal", "P202-normal"]
    cohort = read({"os_months": [*MONTHS, 7, 8], "os_event": [*FLAG, 0, 1]}, names)
    assert_is_right(cohort)
    assert cohort.left_out == {"normal tissue": 2}


def test_a_tissue_that_is_not_understood_is_asked_about():
    columns = {"os_months": MONTHS, "os_event": FLAG, "tissue": ["HCC"] * 38 + ["cirrhotic liver"] * 2}
    assert_is_right(answered(columns, "'tissue' is 'cirrhotic liver' are tumours", "tumours too"))
    assert len(answered(columns, "are tumours", "no tumours").time) == 38


def test_second_samples_show_by_their_outcomes_alone():
    names = [*NAMES, *(f"Q{number}" for number in range(6))]
    columns = {
        "os_months": [*MONTHS, *MONTHS[:6]],
        "os_event": [*FLAG, *FLAG[:6]],
        "tkanka": ["guz"] * 40 + ["zdrowa"] * 6,
    }
    assert_is_right(answered(columns, "6 samples whose 'tkanka' is 'zdrowa'", "'guz'", names))


def test_outcomes_that_recur_by_chance_are_not_asked_about():
    years = np.arange(40) % 6 + 1
    assert len(read({"os_years": years, "os_event": FLAG, "arm": ["a"] * 30 + ["b"] * 10}).time) == 40
