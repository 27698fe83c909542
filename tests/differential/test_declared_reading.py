"""A private study reads each patient from her own cells, and a doubtful reading is stopped in time."""

import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from fedsurv import FedsurvError, check
from fedsurv.inputs import load_cohort
from fedsurv_client.data.cache import CohortCache
from fedsurv_client.data.reading.folders import write_description
from fedsurv_common.plan import Plan

COVARIATES = {"covariates": ["age", "stage"], "covariate_values": {"age": [18, 100], "stage": [1, 4]}}
PLAN = Plan(epsilon=4, gene_ids="as-is", **COVARIATES)
GENES = ["twice", *(f"g{number}" for number in range(6)), "twice"]
HEADINGS = ["sample", "patient_id", "sample_type", "os_months", "os_event", "age", "stage"]


def ordinary_rows(count=12):
    """The two rows of the first gene are nearly tied, so that one patient could tip a choice between them."""
    generator = np.random.default_rng(0)
    values = generator.normal(generator.normal(8, 2, len(GENES)), 0.5, (count, len(GENES))).round(2)
    values[:, -1] = np.roll(values[:, 0], 1) - 0.01
    matrix = [[f"s{row:02}", *map(str, values[row])] for row in range(count)]
    clinical = [
        [f"s{row:02}", f"p{row}", "Primary", f"{10 + 3 * row}", f"{row % 2}", f"{50 + row}", f"{1 + row % 4}"]
        for row in range(count)
    ]
    return matrix, clinical


def write_cohort(folder, matrix, clinical, layout="tsv", headings=HEADINGS, **keys):
    """`matrix` has a row for each sample. With the layout "csv", so does its file."""
    folder.mkdir(exist_ok=True)
    for old in folder.iterdir():
        old.unlink()
    table = [["sample" if layout == "csv" else "gene", *GENES], *matrix]
    tables = {"expression": table if layout == "csv" else list(zip(*table, strict=True))}
    for name, rows in (tables | {"clinical": [headings, *clinical]}).items():
        if layout == "xlsx":
            pd.DataFrame(rows).to_excel(folder / f"{name}.xlsx", header=False, index=False)
            continue
        with (folder / f"{name}.{layout}").open("w", newline="") as file:
            if layout == "csv":
                csv.writer(file).writerows(rows)
            else:  # With no quoting, so that a stray quotation mark stays one.
                file.writelines("\t".join(row) + "\n" for row in rows)
    write_description(folder / "cohort.toml", keys, overwrite=True)
    return folder


def records_at_a_site(folder, plan=PLAN):
    """All that a study can use: the genes, the columns, and each sample's record."""
    cohort = CohortCache({"a": folder}).get("a", plan).cohort
    covariates = cohort.covariates.astype(object).fillna("").to_numpy().tolist()
    rows = zip(map(bytes, cohort.expression.values), cohort.time, cohort.event, covariates, strict=True)
    public = cohort.expression.genes, list(cohort.covariates), cohort.outcome_columns, cohort.time_unit
    return public, sorted(zip(cohort.expression.samples, rows, strict=True))


def bare(name):
    return name.strip().strip('"').strip()


ODD_CELL = st.sampled_from(
    [
        *(
            "",
            "NA",
            "0",
            "1",
            "2",
            "-1",
            "600",
            "999",
            "-999",
            "25000",
            "1e999",
            "-inf",
            "+3",
            "1,5",
            "1.200",
        ),
        *("dead", "Alive", "Normal", "IIIA", ">89", "12+", "71 days", "2020-01-02", "1 = alive, 0 = dead"),
        *('"', '"x', ";", "#", "é", "s01", "S01", "p1", "Total", "symbol", "gene", "age", "g1", "new_TPM"),
    ]
) | st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), max_size=4)
NAMES_IN_USE = {name for row in ordinary_rows()[1] for name in row[:2]}
HER_NAME = (st.just("new") | st.just("s01-T") | ODD_CELL).filter(lambda name: bare(name) not in NAMES_IN_USE)


def mostly(usual):
    return st.just(usual) | ODD_CELL


@settings(
    max_examples=60,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    name=HER_NAME,
    profile=st.none() | st.tuples(*(mostly(f"{gene}") for gene in range(len(GENES)))),
    cells=st.none() | st.tuples(HER_NAME, *map(mostly, ["Primary", "5", "1", "60", "2"])),
    others=st.sampled_from([0, 1, 12]),
    place=st.integers(0, 12),
    layout=st.sampled_from(["tsv", "csv"]),
)
@example("new", ('"',) * 8, None, 12, 0, "tsv")
@example("new", ("1",) * 7 + ("99",), ("her", "Primary", "600", "1", "2000", "x"), 12, 0, "tsv")
def test_one_more_row_or_sample_changes_no_other_record_and_stops_nothing(
    tmp_path, name, profile, cells, others, place, layout
):
    matrix, clinical = (rows[:others] for rows in ordinary_rows())
    if others > 1:
        clinical[1][3] = clinical[2][5] = "999"
        matrix[3][2] = ""
    plan = PLAN.model_copy(update={"include": ("stage != 4",)})
    public, before = records_at_a_site(write_cohort(tmp_path, matrix, clinical, layout), plan)
    assert len(before) == {0: 0, 1: 1, 12: 9}[others]

    if profile:
        matrix.insert(place, [name, *profile])
    if cells:
        clinical.insert(place, [name, *cells])
    public_after, after = records_at_a_site(write_cohort(tmp_path, matrix, clinical, layout), plan)
    assert public_after == public
    assert [record for record in after if record[0] != bare(name)] == before
    assert len(after) <= len(before) + 1


@pytest.mark.parametrize(("time", "age"), [("600", "60"), ("5", "2000")])
def test_the_usual_reader_lets_one_row_change_other_records(tmp_path, time, age):
    """So the property above is not one that any reader would have."""
    matrix, clinical = ordinary_rows()
    clinical[1][3] = clinical[2][5] = "999"
    usual = Plan(gene_ids="as-is")

    def others():
        records = records_at_a_site(write_cohort(tmp_path, matrix, clinical), usual)[1]
        return [(sample, record[1:]) for sample, record in records if sample != "new"]

    before = others()
    matrix.append(["new", *matrix[0][1:]])
    clinical.append(["new", "her", "Primary", time, "1", age, "2"])
    assert others() != before


def test_a_row_that_names_anothers_sample_leaves_her_record_alone(tmp_path):
    matrix, clinical = ordinary_rows()
    before = records_at_a_site(write_cohort(tmp_path, matrix, clinical))[1]
    clinical.append(["s01", "somebody else", "Primary", "99", "0", "70", "2"])
    after = records_at_a_site(write_cohort(tmp_path, matrix, clinical))[1]
    assert [record for record in after if record[1][1] != 99] == before


def test_a_word_in_a_typed_column_changes_no_other_record(tmp_path):
    matrix, clinical = ordinary_rows()
    expression = (
        pd.DataFrame(matrix, columns=["sample", "first", *GENES[1:]]).set_index("sample").astype(float)
    )
    table = pd.DataFrame(clinical, columns=HEADINGS).astype({"os_months": float, "age": int})

    def read():
        expression.to_parquet(tmp_path / "expression.parquet")
        table.to_parquet(tmp_path / "clinical.parquet")
        return records_at_a_site(tmp_path)

    before = read()
    expression = expression.astype(str)
    expression.loc["new"] = "failed"
    table = table.astype(str)
    table.loc[12] = ["new", "her", "", "soon", "1", "old", "1"]
    assert read() == before


@pytest.mark.parametrize("layout", ["csv", "xlsx"])
def test_each_layout_gives_the_same_records(tmp_path, layout):
    expected = records_at_a_site(write_cohort(tmp_path, *ordinary_rows()))
    assert records_at_a_site(write_cohort(tmp_path, *ordinary_rows(), layout)) == expected


def tables(**columns):
    """A cohort that the usual reader takes, as DataFrames. A column of None is removed."""
    matrix, clinical = ordinary_rows()
    expression = (
        pd.DataFrame(matrix, columns=["sample", "first", *GENES[1:]]).set_index("sample").astype(float)
    )
    table = pd.DataFrame(clinical, columns=HEADINGS).assign(**columns)
    return expression, table.dropna(axis=1, how="all")


DAYS = 300 + 90 * np.arange(12)
IS_DEAD = np.arange(12) % 2 == 1
START = pd.Timestamp("2010-01-20")
WITHOUT_OUTCOMES = {"os_months": None, "os_event": None}


@pytest.mark.parametrize(
    "columns",
    [
        {"os_days": DAYS, "vital_status": np.where(IS_DEAD, "Dead", "Alive")},
        {"os_days": DAYS, "OS_STATUS": np.where(IS_DEAD, "1:DECEASED", "0:LIVING")},
        {"os_days": DAYS, "status (1=alive, 2=dead)": 1 + IS_DEAD},
        {"os_days": DAYS, "alive": np.where(IS_DEAD, "no", "yes")},
        {
            "days_to_death": np.where(IS_DEAD, DAYS, np.nan),
            "days_to_last_follow_up": np.where(IS_DEAD, np.nan, DAYS),
            "vital_status": np.where(IS_DEAD, "Dead", "Alive"),
        },
        {
            "diagnosis_date": f"{START:%Y-%m-%d}",
            "os_date": (START + pd.to_timedelta(DAYS, "D")).strftime("%Y-%m-%d"),
            "dead": 1 * IS_DEAD,
        },
        {"PARAMCD": "OS", "AVAL": DAYS, "AVALU": "DAYS", "CNSR": 1 - IS_DEAD},
    ],
    ids=lambda columns: " ".join(columns),
)
def test_what_check_writes_is_enough_of_a_declaration(columns):
    frames = tables(**WITHOUT_OUTCOMES, **columns)
    cohort = load_cohort("a", (*frames, check(frames).description), PLAN)
    assert (list(cohort.time), list(cohort.event), cohort.time_unit) == (list(DAYS), list(IS_DEAD), "days")


def test_visits_a_sample_sheet_and_barcodes_are_read_as_usual(tmp_path):
    matrix, clinical = ordinary_rows()
    write_cohort(
        tmp_path, matrix, [row[1:2] + row[3:] for row in clinical], headings=HEADINGS[1:2] + HEADINGS[3:]
    )
    sheet = pd.DataFrame([row[:3] for row in clinical], columns=HEADINGS[:3])
    sheet.loc[0, "sample_type"] = "Normal"
    sheet.to_csv(tmp_path / "samples.csv", index=False)
    (tmp_path / "later.csv").write_text("patient_id,visit,os_months,os_event\np2,2,70,1\n")
    (tmp_path / "cohort.toml").write_text('follow_up = "later.csv"')
    cohort = load_cohort("a", tmp_path, PLAN)
    assert (len(cohort.time), cohort.time[1], cohort.event[1]) == (11, 70, True)

    expression, table = tables(
        patient_id=None, sample_type=None, sample=[f"TCGA-AA-00{n:02}" for n in range(12)]
    )
    expression.index = pd.Index([*(table["sample"][:11] + "-01A"), "TCGA-AA-0000-11A"], name="sample")
    assert load_cohort("a", (expression, table), PLAN).expression.samples == tuple(expression.index[:11])


def test_one_table_may_hold_both_outcomes_and_genes():
    expression, table = tables(patient_id=None, sample_type=None)
    both = expression.join(table.set_index("sample").astype(float))
    assert load_cohort("a", (both, None), PLAN).expression.genes == tuple(expression.columns)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"os_months": None, "time": DAYS}, "needs the unit"),
        ({"os_event": None, "OS": 1 * IS_DEAD}, "do not show which column holds the `event`.*--write-toml"),
        ({"os_event": None, "censored": 1 * IS_DEAD}, "do not show what the values of 'censored' mean"),
    ],
)
@pytest.mark.parametrize("patients", [0, 12])
def test_an_undeclared_choice_is_refused_whoever_the_patients_are(columns, message, patients):
    expression, table = tables(**columns)
    with pytest.raises(FedsurvError, match=message):
        load_cohort("a", (expression[:patients], table[:patients], {"declared": True}), PLAN)


@pytest.mark.parametrize(
    ("columns", "message", "remedy"),
    [
        ({"os_event": 1 + IS_DEAD}, "event_values", {"event_values": [2], "censored_values": [1]}),
        ({"os_months": [999, *range(20, 31)]}, "leave out .1.: 's00'", {"exclude_samples": ["s00"]}),
        (
            {"sample_type": None, "group": ["Normal", *["Tumor"] * 11]},
            "tissue_column",
            {"tissue_column": "group"},
        ),
        (
            {"stage": ["IIIA", "I"] * 6},
            'state values = { "I" = 1.0, "IIIA" = 3.0 }',
            {"covariates": {"stage": {"values": {"I": 1, "IIIA": 3}}}},
        ),
    ],
)
def test_a_reading_that_differs_from_the_usual_one_waits_for_a_declaration(columns, message, remedy):
    frames = tables(**columns)
    with pytest.raises(FedsurvError, match=message):
        load_cohort("a", frames, PLAN)
    assert not load_cohort("a", (*frames, remedy), PLAN).expression.warnings
    assert load_cohort("a", (*frames, {"declared": True}), PLAN).expression.warnings


def test_other_formats_are_refused_with_the_remedy(tmp_path):
    write_cohort(tmp_path, *ordinary_rows())
    (tmp_path / "expression.tsv").rename(tmp_path / "expression.rds")
    with pytest.raises(FedsurvError, match=r"only plain tables.*Save it as TSV"):
        load_cohort("a", tmp_path, PLAN)
