"""Outcomes in the shapes that exports have, and tables that contradict themselves."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedsurv_client.data.reading import read_cohort
from fedsurv_common.errors import FedsurvError
from tests.reading.examples import warned
from tests.reading.patients import (
    DAYS,
    DIED,
    END,
    FIRST_FIVE,
    FLAG,
    MONTHS,
    NAMES,
    START,
    VITAL,
    answered,
    assert_is_right,
    coded,
    matrix,
    of_dead,
    of_living,
    read,
    table,
)

EARLIER = MONTHS // 2
SOME_DEATHS = np.where(FIRST_FIVE, 0, FLAG)


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        *(
            (name, "months")
            for name in (
                "OS (m)",
                "OS_mo",
                "overall survival months since diagnosis",
                "os months:ch1",
                "os.months.ch1",
                "Survival time (in months)",
                "months_to_death_or_last_contact",
                "FU_MONTHS",
                "Months of follow-up",
                "OSMONTHS",
                "overall.survival..mths.",
            )
        ),
        *(
            (name, None)
            for name in (
                "donor_survival_time",
                "OS.time.y",
                "time_to_event",
                "survtime",
                "tte_os",
                "OS",
                "Follow-up",
            )
        ),
    ],
)
def test_headings_of_times(name, unit):
    assert_is_right(read({name: MONTHS, "vital status": VITAL}), unit)


@pytest.mark.parametrize(
    "columns",
    [
        {"status": coded("DOD (dead of disease)", "NED (no evidence of disease)")},
        {"status": np.where(FIRST_FIVE, coded("DOC", "AWD"), coded("DOD", "NED"))},
        {"Outcome": coded("Died of other causes", "Alive with disease")},
        {"patient's state": coded("deceased", "not dead")},
        {"status": coded("verstorben", "lebt")},
        {"vital_status": coded("D", "A")},
        {"status": "Public on Jan 01 2020", "os event:ch1": FLAG},
        {"status (0='alive', 1='dead')": FLAG},
        {"status [1: alive; 2: dead]": FLAG + 1},
        {"os_status (dead=0, alive=1)": 1 - FLAG},
        {"status (0=dead)": 1 - FLAG},
        {"status (1=event-free)": 1 - FLAG},
        {"status (no event=1)": 1 - FLAG},
        {"death (0: yes, 1: no)": 1 - FLAG},
        {"death (y/n)": coded("Y", "N")},
        {"censored (1=yes, 0=no)": 1 - FLAG},
        {"OS censor (1=censored, 0=death)": 1 - FLAG},
        {"status..1.alive..0.dead.": 1 - FLAG},
        {"status_0dead_1alive": 1 - FLAG},
        {"status": coded("2 - Dead", "1 - Alive")},
        {"is_alive": ~DIED},
        {"alive(1)/dead(0)": 1 - FLAG},
        {"status": coded("Died, NED", "NED")},
        {"os_event": FLAG, "DOD": SOME_DEATHS, "cancer_death": SOME_DEATHS, "death data checked": FIRST_FIVE},
        {"os_event": FLAG, "survival": np.where(MONTHS > 60, "long", "short")},
        {"os_status": FLAG + 1, "vital_status": VITAL},
        {"censor": 1 - FLAG, "date_of_death": of_dead(END)},
        {"date of death": of_dead(END)},
        {
            "death": FLAG,
            "date_of_death": np.where(DIED, END.astype(str), "1900-01-01"),
            "year_of_death": of_dead(END.year),
        },
        {"death": FLAG, "cause_of_death": coded("cancer", "alive"), "days_to_death": DAYS * FLAG},
        {"os_event": FLAG, "status at 5 years": np.where(DIED & (MONTHS < 60), "dead", "alive")},
        {"os_event": FLAG, "mother": "dead", "dss_event": SOME_DEATHS, "er_status": 1 - FLAG},
    ],
    ids=", ".join,
)
def test_statuses(columns):
    cohort = read({"os_months": MONTHS} | columns)
    assert_is_right(cohort)
    assert not cohort.expression.warnings
    assert_is_right(read({"os_months": MONTHS} | columns, **cohort.description))


@pytest.mark.parametrize(
    ("columns", "unit"),
    [
        ({"days_to_death": DAYS, "vital_status": VITAL}, "days"),
        ({"death_days": of_dead(DAYS), "followup_days": of_living(DAYS), "vital_status": VITAL}, "days"),
        (
            {"months_to_death": of_dead(MONTHS), "fu_months": np.where(DIED, EARLIER, MONTHS), "dead": FLAG},
            "months",
        ),
        (
            {
                "days_to_death": of_dead(DAYS),
                "days_to_last_known_alive": np.where(FIRST_FIVE, DAYS, 1),
                "days_to_last_followup": np.where(FIRST_FIVE, 1, DAYS),
            },
            "days",
        ),
        (
            {"donor_survival_time": of_dead(MONTHS), "donor_interval_of_last_followup": MONTHS, "dead": FLAG},
            None,
        ),
        ({"survival": [f"{months} months" for months in MONTHS], "status": VITAL}, "months"),
        (
            {
                "os_months": [
                    f"{months}{'' if died else '+'}" for months, died in zip(MONTHS, DIED, strict=True)
                ]
            },
            "months",
        ),
        ({"os_time_x": MONTHS, "os_time_y": MONTHS, "os_event": FLAG}, None),
        (
            {"os_months": of_dead(MONTHS), "overall survival (months)": of_living(MONTHS), "os_event": FLAG},
            "months",
        ),
        ({"days_to_death": np.where(DIED, DAYS, "alive"), "days_to_last_contact": DAYS}, "days"),
        ({"day": 1, "duration": 5, "follow_up_months": MONTHS, "death": FLAG}, "months"),
        ({"time": EARLIER, "event": 1, "os_months": MONTHS, "os_event": FLAG}, "months"),
        ({"time_from_diagnosis_to_surgery": 1, "follow_up_months": MONTHS, "death": FLAG}, "months"),
        (
            {
                "diagnosis_date": START,
                "death_date": of_dead(END),
                "last_contact_date": of_living(END),
                "death": FLAG,
            },
            "days",
        ),
        (
            {
                "Date of surgery": START,
                "DOD": of_dead(END),
                "Last seen": END.where(~DIED, START),
                "dob": START,
            },
            "days",
        ),
        ({"date_dx": START, "date of death or last follow-up": END, "status": VITAL}, "days"),
        ({"RANDDT": START, "DTHDT": of_dead(END), "LSTALVDT": END}, "days"),
    ],
    ids=lambda value: ", ".join(value) if isinstance(value, dict) else "",
)
def test_times(columns, unit):
    cohort = read(columns)
    assert_is_right(cohort, unit)
    assert_is_right(read(columns, **cohort.description), unit)


def dated(write):
    return {
        "diagnosis date": write(START),
        "death date": of_dead(write(END)),
        "last contact date": of_living(write(END)),
    }


@pytest.mark.parametrize(
    "form", ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d%b%Y", "%b %d, %Y", "%Y%m%d", "%Y-%m-%dT%H:%M", "Excel"]
)
def test_dates_in_any_form(form):
    def write(dates):
        return (dates - pd.Timestamp("1899-12-30")).days if form == "Excel" else dates.strftime(form)

    assert_is_right(read(dated(write)), "days")


def test_an_ambiguous_order_of_day_and_month_is_asked_for():
    columns = {"diagnosis date": "01/02/2010", "last contact or death date": "01/05/2012", "status": VITAL}
    assert answered(columns, "order of day and month", "3rd of April").time[0] == 820
    assert answered(columns, "order of day and month", "4th of March").time[0] == 733
    with pytest.raises(FedsurvError, match="'2012-05' is not a whole date"):
        read(columns | {"last contact or death date": "2012-05"}, date_order="day-first")


def test_the_start_of_follow_up_is_asked_for():
    columns = dated(lambda dates: dates) | {"surgery date": START + pd.Timedelta(9, "D")}
    assert_is_right(answered(columns, "date that times count from", "diagnosis"), "days")


@pytest.mark.parametrize(
    ("columns", "cause", "answer"),
    [
        (
            {"death": SOME_DEATHS, "vital_status": VITAL},
            "'death' and 'vital_status' disagree.* 2 of 40",
            "is right",
        ),
        ({"os_event": SOME_DEATHS, "outcome": VITAL}, "disagree.* 2 of 40", "is right"),
        ({"os_event": SOME_DEATHS, "alive": 1 - FLAG}, "disagree.* 2 of 40", "is right"),
        ({"status": 1 - FLAG, "alive": coded("no", "yes")}, "the opposite", "other way round"),
        (
            {"status": 1 - FLAG, "date_of_death": of_dead(END)},
            "16 of 40.*'date_of_death'.*opposite",
            "other way",
        ),
        ({"os_event": 1 - FLAG, "cause of death": of_dead(["cancer"] * 40)}, "opposite", "other way"),
        ({"status": 1 - FLAG, "year_of_death": of_dead(END.year)}, "opposite", "other way"),
        ({"status": 1 - FLAG, "age_at_death": of_dead(60 + MONTHS / 12)}, "opposite", "other way"),
        ({"death": FLAG, "vital_status": SOME_DEATHS + 1}, "disagree.* 2 of 40", "is wrong"),
        ({"death": FLAG, "dss_event": FIRST_FIVE}, "disagree.* 3 of 40", "is wrong"),
        (
            {"status": VITAL, "months_to_death": np.where(DIED | FIRST_FIVE, MONTHS, None)},
            "3 of 40.* are alive",
            "is wrong",
        ),
        ({"death": FLAG, "cause": np.where(FIRST_FIVE, "other", "")}, "3 of 40.*'cause'", "is wrong"),
        ({"death": coded("yes", "N/A")}, "one value", "means censored"),
        ({"death": coded(1, None)}, "one value, and is empty for 24", "means censored"),
        ({"status": 1 - FLAG, "place_of_death": of_dead(["home"] * 40)}, "opposite", "other way"),
        ({"status": 1 - FLAG, "censored": 1 - FLAG}, "equals 'censored'", "who is censored"),
        ({"event": FLAG, "died_of_other": FIRST_FIVE & ~DIED}, "3 of 40.*'died_of_other'", "is wrong"),
        ({"event": 1, "date_of_death": of_dead(END)}, "24 of 40.*nothing in 'date_of_death'", "is wrong"),
        ({"status": FLAG + 1}, "either may be the event", "'2' is the event"),
        ({"status": np.where(FIRST_FIVE & ~DIED, "LTFU", VITAL)}, r"'ltfu' \(3\)", ": censored"),
        ({"status (0=NED, 1=relapse)": FLAG}, "not clear which", "'1' is the event"),
        ({"v7": FLAG, "sex": "f"}, "no column says who", "'v7' holds '1', '0'"),
    ],
    ids=lambda value: ", ".join(value) if isinstance(value, dict) else "",
)
def test_a_doubt_of_the_status_is_asked_with_lines_that_settle_it(columns, cause, answer):
    assert_is_right(answered({"follow_up_months": MONTHS} | columns, cause, answer))


@pytest.mark.parametrize(
    ("columns", "cause", "answer", "unit"),
    [
        (
            {"time": EARLIER, "relapse": 1, "time_to_death": MONTHS},
            "different times of death for 16",
            "'time_to",
            None,
        ),
        (
            {"time": np.where(FIRST_FIVE, EARLIER, MONTHS), "followup": MONTHS},
            "follows 5 of 40",
            "'followup'",
            None,
        ),
        (
            {"os_months": np.where(DIED, EARLIER, MONTHS), "months_to_death": of_dead(MONTHS)},
            "times of death",
            "'months_to",
            "months",
        ),
        (
            {"os_months": DAYS, "diagnosis_date": START, "death_date": of_dead(END)},
            "times of death",
            None,
            None,
        ),
        (
            {"os_months": of_dead(MONTHS), "months followed at clinic": of_living(MONTHS)},
            "24 of the 24 living",
            "'months followed",
            "months",
        ),
        ({"time": MONTHS, "relapse": FIRST_FIVE}, "time of 'death' or of 'relapse'", "their death", None),
        ({"time": MONTHS, "rfs_event": FIRST_FIVE}, "or of 'rfs_event'", "their death", None),
        ({"months_to_last_visit": MONTHS}, "may end at a visit before", "their death", "months"),
        (
            {"days_to_death": of_dead(DAYS), "days_to_last_contact": DAYS + 400 * (FIRST_FIVE & DIED)},
            "2 of 40 .* after their death",
            "not with the patient",
            "days",
        ),
        (
            {"os_days": DAYS - 200 * (DIED & (DAYS > 3000)), "days_to_last_contact": DAYS},
            "after their death",
            "also for the dead",
            "days",
        ),
        ({"time": FIRST_FIVE + 1, "v2": MONTHS}, "only one or two values", "'v2' holds", None),
        ({"os_time": np.arange(40) % 2, "v2": MONTHS}, "only one or two values", "'v2' holds", None),
        ({"os_days": MONTHS}, "median follow-up is 87 days", "in months", "months"),
        ({"os_years": MONTHS}, "median follow-up is 87 years", "in months", "months"),
        ({"Überleben": MONTHS, "age": 50 + MONTHS}, "no column holds the OS time", "'Überleben' holds", None),
    ],
    ids=lambda value: ", ".join(value) if isinstance(value, dict) else "",
)
def test_a_doubt_of_the_time_is_asked_with_lines_that_settle_it(columns, cause, answer, unit):
    if answer is None:
        with pytest.raises(FedsurvError, match=cause):
            read(columns | {"death": FLAG})
    else:
        assert_is_right(answered(columns | {"death": FLAG}, cause, answer), unit)


@pytest.mark.parametrize("gap", [None, -1, 0, 9999])
@pytest.mark.parametrize(("lost", "who"), [(~DIED, "living"), (DIED, "dead")])
def test_losing_mostly_one_group_is_refused(gap, lost, who):
    lost = lost & (np.arange(40) < 30)
    columns = {"os_months": np.where(lost, gap, MONTHS), "os_event": FLAG}
    accepted = answered(columns, f"{lost.sum()} of the .. {who} patients", "truly unknown")
    assert warned(accepted, "biases the study")


def test_a_longest_time_of_9999_that_many_share_is_unknown():
    cohort = read({"os_days": np.where(FIRST_FIVE, 9999, 2 * DAYS), "os_event": FLAG})
    assert (cohort.time == 2 * DAYS[5:]).all()


def test_even_losses_are_only_counted():
    cohort = read({"os_months": np.where(np.arange(40) < 20, "#NULL!", MONTHS), "os_event": FLAG})
    assert (cohort.left_out, cohort.expression.warnings) == ({"no time or no status": 20}, ())


def test_what_cohort_toml_states_is_still_checked():
    columns = {"os_months": MONTHS, "death": SOME_DEATHS, "vital_status": VITAL}
    assert warned(read(columns, event="death"), "disagree on who had the event, for 2")
    with pytest.raises(FedsurvError, match="the opposite"):
        read(columns, event="vital_status", event_values=["Alive"])
    assert warned(read({"time": MONTHS, "event": FLAG}, time_unit="days"), "87 days, which is implausible")


def test_an_endpoint_that_outlasts_life_gets_a_warning():
    columns = {
        "os_months": MONTHS,
        "os_event": FLAG,
        "dfs_days": np.where(FIRST_FIVE, DAYS + 400, DAYS // 2),
        "dfs_event": 1,
    }
    for endpoint in ("OS", "DFS"):
        assert warned(
            read(columns, endpoint=endpoint), "'dfs_days' exceeds the overall survival in 'os_months' for 5"
        )


def save(folder, text, name="clinical.csv"):
    matrix().to_csv(folder / "expression.csv")
    (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize(
    ("above", "below_header", "foot"),
    [
        ("# status: 1 = alive, 0 = dead\n# os_time in months\n", "", ""),
        ("Survival times are in months\nCoding: 0 means the patient died\n\n", "", ""),
        ("# sex: 0 = male, 1 = female; status: alive = 1, deceased = 0; os_time (months)\n", "", ""),
        ("# status\n#   0 = dead\n#   1 = alive\n# os_time: months\n", "", ""),
        ("# dead: 0\n# alive: 1\n# times in months\n", "", ""),
        ("# 0 -> dead\n# times in months\n", "", ""),
        ("# status: zero = dead, one = alive\n# times in months\n", "", ""),
        ("#Name,Time (months),0=dead 1=alive,Sex\n", "", ""),
        ("", ",months,1=alive; 0=dead,\n", ""),
        ("", ",(months),,\n", "\n* status: 0 - dead, 1 - alive\n"),
        (
            "Table 1: patients alive or dead\n\n",
            "",
            '"Note: status is 0 for death and 1 for censored"\nos_time: in months\n',
        ),
    ],
)
def test_legends_around_the_table(tmp_path, above, below_header, foot):
    header, _, body = (
        table({"os_time": MONTHS, "status": 1 - FLAG, "sex": 0}).to_csv(index=False).partition("\n")
    )
    cohort = read_cohort(save(tmp_path, f"{above}{header}\n{below_header}{body}{foot}"))
    assert_is_right(cohort)
    assert cohort.left_out == {}


def test_a_legend_on_another_sheet(tmp_path):
    matrix().to_csv(tmp_path / "expression.csv")
    with pd.ExcelWriter(tmp_path / "clinical.xlsx") as writer:
        legend = {"variable": ["status", "os"], "meaning": ["1 = alive, 0 = dead", "in months"]}
        pd.DataFrame(legend).to_excel(writer, sheet_name="Codebook", index=False)
        table({"os": MONTHS, "status": 1 - FLAG}).to_excel(writer, sheet_name="Data", index=False)
    assert_is_right(read_cohort(tmp_path))


def visits(first, last):
    return pd.concat([table(last), table(first)]).sample(frac=1, random_state=0)


def test_of_several_visits_the_last_counts():
    rows = visits(
        {"fu_months": EARLIER, "status": "Alive", "age": 60}, {"fu_months": MONTHS, "status": VITAL}
    )
    cohort = read(rows)
    assert_is_right(cohort)
    assert (cohort.covariates["age"] == 60).all()
    assert_is_right(
        answered(rows.rename(columns={"fu_months": "os_months"}), "different outcomes", "are visits")
    )
    with pytest.raises(FedsurvError, match=r"16 of 40 patients .* go on after the event"):
        read(visits({"fu_months": EARLIER, "status": VITAL}, {"fu_months": MONTHS, "status": "Alive"}))


def test_redcap_keeps_the_start_and_the_visits_in_different_rows():
    baseline = table({"diagnosis_date": START, "death_date": of_dead(END)})
    later = visits({"visit_date": START + pd.Timedelta(30, "D")}, {"visit_date": of_living(END)})
    assert_is_right(read(pd.concat([baseline, later])), "days")


def test_the_first_relapse_counts():
    rows = visits(
        {"visit": 1, "rfs_months": MONTHS, "rfs_event": FLAG},
        {"rfs_months": MONTHS + 9 * FLAG, "rfs_event": FLAG},
    )
    assert_is_right(read(rows, endpoint="RFS"))


def test_a_further_file_of_visits(tmp_path):
    cases = {"vital_status": VITAL, "days_to_death": of_dead(DAYS), "days_to_last_follow_up": None}
    save(tmp_path, table(cases).to_csv(index=False))
    table({"follow_ups.days_to_follow_up": of_living(DAYS)}).to_csv(tmp_path / "visits.csv", index=False)
    with pytest.raises(FedsurvError, match=r"24 of the 24 living.*follow_up"):
        read_cohort(tmp_path)
    (tmp_path / "cohort.toml").write_text('follow_up = "visits.csv"')
    cohort = read_cohort(tmp_path)
    assert_is_right(cohort, "days")
    assert {file.name for file in cohort.files} == {
        "cohort.toml",
        "clinical.csv",
        "expression.csv",
        "visits.csv",
    }


def test_cdisc_adtte():
    overall = {
        "PARAMCD": "TTD",
        "PARAM": "Overall Survival (months)",
        "AVAL": MONTHS,
        "CNSR": coded(0, 1) * np.where(FIRST_FIVE, 2, 1),
    }
    progression = {"PARAMCD": "PFS", "PARAM": "PFS", "AVAL": DAYS // 2, "AVALU": "DAYS", "CNSR": 0}
    rows = visits(overall, progression).rename(columns={"sample": "USUBJID"}).assign(STUDYID="S1", AGE=60)
    cohort = read(rows)
    assert_is_right(cohort)
    assert list(cohort.covariates) == ["STUDYID", "AGE"]
    assert_is_right(read(rows, **cohort.description))
    other = read(rows, endpoint="PFS")
    assert (other.time == DAYS // 2).all() and other.event.all() and other.time_unit == "days"
    with pytest.raises(FedsurvError, match="which rows hold DSS"):
        read(rows, endpoint="DSS")


@pytest.mark.parametrize(
    "columns",
    [
        {
            "characteristics_ch1": [f"os_months: {time}" for time in MONTHS],
            "characteristics_ch1.1": [f"death (1: yes, 0: no): {flag}" for flag in FLAG],
        },
        {
            "characteristics_ch1": [
                f"Side: left; OS (months): {time}; Status: {word}"
                for time, word in zip(MONTHS, VITAL, strict=True)
            ]
        },
        {
            "characteristics_ch1": [
                f"os_months = {time}, os event={flag}, note: a, b"
                for time, flag in zip(MONTHS, FLAG, strict=True)
            ]
        },
        {
            "status": "Public on Jan 01 2020",
            "characteristics_ch1": [f"status: {word}" for word in VITAL],
            "characteristics_ch1.1": [f"os{' _'[time % 2]}months: {time}" for time in MONTHS],
            "status:ch1": VITAL,
        },
    ],
)
def test_geo_characteristics(columns):
    assert_is_right(read(columns))


def test_a_table_with_a_column_for_each_patient(tmp_path):
    turned = pd.DataFrame({"os_months": MONTHS, "status": VITAL, "sex": "female"}, NAMES).T
    assert_is_right(read_cohort(save(tmp_path, turned.to_csv(index_label="attrib_name"))))


@pytest.mark.parametrize(
    "columns",
    [
        {"dss_event": SOME_DEATHS, "competing_cause": FLAG + (DIED & FIRST_FIVE)},
        {"dss_event": SOME_DEATHS, "os_days": DAYS, "vital_status": VITAL},
        {"dss_status": np.where(FIRST_FIVE, coded("died of other causes", "alive"), coded("DOD", "NED"))},
    ],
    ids=", ".join,
)
def test_deaths_of_other_causes(columns):
    cohort = read({"dss_months": MONTHS} | columns, endpoint="DSS")
    assert (cohort.event == SOME_DEATHS).all() and (cohort.competing == DIED & FIRST_FIVE).all()


def test_a_death_long_after_censoring_does_not_compete():
    columns = {"os_months": MONTHS + 12 * ~FIRST_FIVE, "os_event": FLAG, "pfi_months": MONTHS, "pfi_event": 0}
    assert (read(columns, endpoint="PFI").competing == DIED & FIRST_FIVE).all()
    assert read(columns).competing is None
    assert read({"pfi_months": MONTHS, "pfi_event": FLAG}, endpoint="PFI").competing is None


def test_an_endpoint_of_the_site_s_own():
    assert_is_right(
        read({"BCR time (months)": MONTHS, "bcr_status": FLAG, "time": 1, "event": 0}, endpoint="BCR")
    )


HEADINGS = [
    *("time", "event", "status", "OS", "os_months", "os_event", "vital_status", "death", "alive", "censored"),
    *("days_to_death", "days_to_last_follow_up", "fu_months", "diagnosis_date", "death_date", "visit_date"),
    *("cause_of_death", "dss_event", "dss_months", "relapse", "PARAMCD", "AVAL", "CNSR", "time_unit"),
    *("patient_id", "tissue", "age", "stage", "characteristics_ch1"),
]
CONTENTS = [
    *(
        MONTHS,
        DAYS,
        EARLIER,
        of_dead(DAYS),
        of_living(DAYS),
        -MONTHS,
        0,
        None,
        FLAG,
        1 - FLAG,
        FLAG + 1,
        VITAL,
    ),
    *(
        START,
        END,
        of_dead(END),
        "01/02/2010",
        "OS",
        "months",
        coded("normal", "tumour"),
        coded("12+", "a: 1"),
    ),
]


@settings(max_examples=150)
@given(
    st.dictionaries(st.sampled_from(HEADINGS), st.sampled_from(range(len(CONTENTS))), max_size=5),
    st.sampled_from([{}, {"os_months": MONTHS}, {"time": MONTHS, "death": FLAG}]),
    st.sampled_from(["OS", "DSS"]),
    st.randoms(use_true_random=False),
)
def test_any_table_and_any_answers_give_a_message_or_a_reading_that_can_be_saved(
    picks, base, endpoint, random
):
    columns = base | {name: CONTENTS[pick] for name, pick in picks.items()}
    stated = {}
    for _ in range(4):
        try:
            cohort = read(columns, endpoint=endpoint, **stated)
        except FedsurvError as error:
            if not getattr(error, "answers", ()):
                return
            stated = random.choice(error.answers).added_to(stated)
        else:
            again = read(columns, endpoint=endpoint, **cohort.description)
            assert (again.time.tolist(), again.event.tolist()) == (
                cohort.time.tolist(),
                cohort.event.tolist(),
            )
            return


@pytest.mark.parametrize(
    ("heading", "values"),
    [
        ("Survival status (1, dead; 0, alive)", FLAG),
        ("status (0, deceased; 1, living)", 1 - FLAG),
        ("status (alive, 1; dead, 0)", 1 - FLAG),
        ("status (alive 1, dead 0, by the registry)", 1 - FLAG),
        ("status (dead: 0, alive: 1, by the registry)", 1 - FLAG),
        ("survival status", coded("D", "A")),
        ("Outcome", coded("Died", "Censored")),
        ("status", coded("DUC", "NED")),
    ],
)
def test_more_ways_to_write_the_status(heading, values):
    assert_is_right(read({"os_months": MONTHS, heading: values}))


@pytest.mark.parametrize(
    ("heading", "values"),
    [
        ("Sterbedatum", of_dead(END)),
        ("Date de décès", of_dead(END)),
        ("cause_of_death", of_dead([2] * 40)),
        ("patient_status", coded("D", "A")),
    ],
)
def test_a_reversed_status_is_caught_by_other_columns(heading, values):
    with pytest.raises(FedsurvError, match=heading):
        read({"os_months": MONTHS, "status": 1 - FLAG, heading: values})


@pytest.mark.parametrize(
    "other",
    [
        {"donor type": ["living", "deceased"] * 20},
        {"transplant": ["living donor", "deceased donor"] * 20},
        {"cause_of_death": coded(1, 8)},
    ],
)
def test_columns_that_only_seem_to_contradict(other):
    assert_is_right(read({"os_months": MONTHS, "os_event": FLAG, **other}))


def test_an_endpoint_that_is_called_death_is_no_status():
    labels = {"PARAMCD": "DEATH", "PARAM": "Overall Survival (months)"}
    assert_is_right(read({**labels, "AVAL": MONTHS, "CNSR": 1 - FLAG}))


def test_characteristics_under_a_general_key():
    columns = {
        "characteristics_ch1": [f"Clinical info: Follow up status: {word}" for word in VITAL],
        "characteristics_ch1.1": [f"Clinical info: days before death/censor: {days}" for days in DAYS],
    }
    assert_is_right(read(columns), "days")


def test_a_clinical_table_under_another_name_is_offered(tmp_path):
    matrix().to_csv(tmp_path / "expression.csv")
    table({"os_months": MONTHS, "os_event": FLAG}).to_csv(tmp_path / "export.csv")
    with pytest.raises(FedsurvError, match=r'clinical = "export\.csv"'):
        read_cohort(tmp_path)


def test_a_date_last_seen_alive_is_no_status():
    columns = {"Diagnosis date": START, "Date of death": of_dead(END), "Last seen alive": of_living(END)}
    assert_is_right(read(columns), "days")


def test_a_plain_event_may_belong_to_a_time_to_relapse():
    columns = {"Survival months": MONTHS, "Event": FLAG, "Time to relapse": EARLIER}
    assert_is_right(answered(columns, "may belong to", "says who died"))
    assert_is_right(read(columns | {"Time to relapse": of_dead(EARLIER)}))
