import numpy as np
import pandas as pd
import pytest

from fedsurv_client.data.reading import read_covariates
from fedsurv_common.errors import FedsurvError
from tests.reading.patients import DAYS, FLAG, MONTHS, NAMES, coded, matrix, read, table

OUTCOME = {"os_months": MONTHS, "os_event": FLAG}
AGES = list(range(40, 72))
GAP = "gap"


def cleaned(name, cells, **stated):
    covariates = read_covariates(table({name: cells}, range(len(cells))), **stated)
    return covariates.iloc[:, -1].astype(object).fillna(GAP).tolist(), str(covariates.attrs["warnings"])


@pytest.mark.parametrize(
    ("name", "cells", "values", "told"),
    [
        ("age", [*AGES, ">89", "90+", "≥ 90", "90 or older"], [*AGES, 90, 90, 90, 90], "'>89' as 90"),
        ("age", [*AGES, 99, 999, -1], [*AGES, 99, GAP, GAP], "'999', '-1' lies far"),
        ("age", [*AGES, "61 years", "refused"], [*AGES, 61, GAP], "'refused' is no number"),
        ("age", [">89"], [90], "a bound"),
        ("age", [999], [GAP], "999"),
        ("age_at_diagnosis", [14610, 21915], [40, 60], "as days"),
        ("age group", ["<50", "50-69", ">=70"], ["<50", "50-69", ">=70"], ""),
        ("nodes", [0, 1, 4, 12, 999, -99], [0, 1, 4, 12, GAP, GAP], "999"),
        ("platelets", [150, 420, 999], [150, 420, 999], ""),
        ("copy number", [-1, 0, 1], [-1, 0, 1], ""),
        (
            "stage",
            ["Stage IIIA", "IV", "stage ib", "2", "3C", "FIGO IIIc1", "Stage X", "0"],
            [3, 4, 1, 2, 3, 3, GAP, 0],
            "",
        ),
        ("pathologic_T", ["pT2a", "T1", "ypT3", "Tis", "TX"], [2, 1, 3, 0, GAP], ""),
        (
            "grade",
            ["G2", "III", "Grade 1", "poorly differentiated", "GX", "9"],
            [2, 3, 1, 3, GAP, GAP],
            "'9'",
        ),
        ("grade", ["high", "Low", "High", "High"], ["High", "Low", "High", "High"], ""),
        ("gleason grade", [6, 7, 9, 4], [6, 7, 9, 4], ""),
        ("dukes stage", ["A", "B", "C"], ["A", "B", "C"], ""),
        ("sex", ["M", "female", "F", "Male"], ["male", "female", "female", "male"], ""),
        ("er", ["+", "-", "pos", "NEGATIVE"], ["Positive", "Negative", "Positive", "Negative"], ""),
        ("her2", ["0", "1+", "3+"], ["0", "1+", "3+"], ""),
    ],
)
def test_usual_spellings(name, cells, values, told):
    found, warnings = cleaned(name, cells)
    assert found == values
    assert told in warnings if told else warnings == "{}"


def test_cohort_toml_maps_a_column_and_its_values():
    stated = {"stage": {"column": "Ausbreitung", "values": {"lokal": 1, "fern": 4}, "unknown_values": [7]}}
    assert cleaned("Ausbreitung", ["Lokal", "fern", "III", "7"], covariates=stated)[0] == [1, 4, 3, GAP]
    with pytest.raises(FedsurvError, match="List 'regional'"):
        cleaned("Ausbreitung", ["lokal", "regional"], covariates=stated)
    sexes = {"sex": {"column": "v3", "values": {"1": "male", "2": "female"}}}
    cohort = read(OUTCOME | {"v3": [1.0, 2.0] * 20}, covariates=sexes)
    assert cohort.covariates.to_dict("list") == {"sex": ["male", "female"] * 20}
    with pytest.raises(FedsurvError, match="'os_event' is the outcome"):
        read(OUTCOME, covariates={"sex": {"column": "os_event"}})


def test_an_outcome_under_any_name_is_no_covariate():
    columns = {
        "v1": DAYS,
        "v2": coded("x", "y"),
        "v3": coded("deceased", "living"),
        "recurrence": "Primary",
        "v4": MONTHS % 7,
    }
    cohort = read(OUTCOME | columns)
    assert list(cohort.covariates) == ["recurrence", "v4"]
    assert cohort.outcome_columns == ("os_months", "os_event", "v1", "v2", "v3")


def test_a_folder_s_covariates_need_no_outcome_and_follow_the_matrix_s_names(tmp_path):
    matrix([name.lower() for name in NAMES]).to_csv(tmp_path / "expression.csv")
    table({"Alter": np.arange(40) + 30})[::-1].to_csv(tmp_path / "clinical.csv", index=False)
    (tmp_path / "cohort.toml").write_text('covariates.age.column = "Alter"')
    expected = pd.DataFrame(
        {"age": np.arange(40.0) + 30}, pd.Index([name.lower() for name in NAMES], name="sample")
    )
    pd.testing.assert_frame_equal(read_covariates(tmp_path), expected)


@pytest.mark.parametrize(
    ("name", "cells", "numbers"),
    [
        ("stage", ["Stage \u2160", "Stage \u2161", "\u2162A", "IV"], [1, 2, 3, 4]),
        ("grade", ["G1", "G2: moderately differentiated", "G3 - Poorly differentiated", "2"], [1, 2, 3, 2]),
        ("grade", ["low", "Intermediate", "high", "low"], [1, 2, 3, 1]),
        ("age", ["61", "> 89 years", "90+ years", "90 years or older"], [61, 90, 90, 90]),
    ],
)
def test_more_spellings(name, cells, numbers):
    cohort = read({"os_months": MONTHS, "os_event": FLAG, name: cells * 10})
    assert cohort.covariates[name].tolist() == numbers * 10


def test_accents_match_however_they_are_encoded():
    parted = "Zu\u0308rich"
    names = [f"{parted} {name}" for name in NAMES]
    columns = {"os_months": MONTHS, "os_event": FLAG, "city": [parted, parted, "Zürich", "Bern"] * 10}
    cohort = read(table(columns, [f"Zürich {name}" for name in NAMES]), names)
    assert set(cohort.covariates["city"]) == {"Zürich", "Bern"}
