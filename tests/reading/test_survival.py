import numpy as np
import pytest

from fedsurv_client.data.reading import cohort_from_frames
from fedsurv_common.errors import FedsurvError
from tests.reading.examples import EVENTS, TIMES, assert_is_the_example, clinical, expression, noted, warned


def coded(event, censored):
    return [event if had_event else censored for had_event in EVENTS]


def read(columns, **options):
    return cohort_from_frames("a", expression(), clinical(**columns), **options)


@pytest.mark.parametrize(
    ("columns", "unit"),
    [
        ({"OS_MONTHS": TIMES, "OS_STATUS": coded("1:DECEASED", "0:LIVING")}, "months"),
        ({"OS.time": TIMES, "OS": EVENTS, "RFS.time": EVENTS, "RFS": 0}, None),
        ({"OS.time": TIMES, "OS": EVENTS, "OS.unit": "Days"}, "days"),
        ({"OS": TIMES, "Dead": coded(True, False)}, None),
        ({"Survival (yrs)": TIMES, "Vital status": coded("Dead", "alive")}, "years"),
        ({"futime": TIMES, "fustat": coded("1.0", "0.0")}, None),
        ({"FollowUpWeeks": TIMES, "death": coded("yes", "no")}, "weeks"),
        ({"t.os": TIMES, "e.os": coded("TRUE", "FALSE")}, None),
        ({"time": TIMES, "censoring": coded("event", "censored")}, None),
        ({"time": TIMES, "status (0=alive, 1=dead)": EVENTS}, None),
        ({"time": TIMES, "event": EVENTS, "status": "treated", "time_days": 1}, None),
        ({"time": TIMES, "survival status": EVENTS}, None),
        ({"time": TIMES, "alive": coded("no", "yes")}, None),
        ({"os_time": TIMES, "event": EVENTS, "rfs_time": 1, "death": EVENTS}, None),
        ({"os_time": TIMES, "status": EVENTS, "rfs_time": 1, "rfs_event": 0}, None),
        (
            {
                "demographic.days_to_death": np.where(EVENTS, TIMES, np.nan),
                "demographic.vital_status": coded("Dead", "Alive"),
                "diagnoses.days_to_last_follow_up": np.where(EVENTS, 1, TIMES),
            },
            "days",
        ),
        ({"os_days": TIMES, "os_weeks": np.divide(TIMES, 7), "os_event": EVENTS}, "days"),
        (
            {
                "days_to_death": np.where(EVENTS, TIMES, np.nan),
                "days_to_last_follow_up": np.where(EVENTS, 1, TIMES),
            },
            "days",
        ),
    ],
)
def test_usual_names_and_codings(columns, unit):
    cohort = read(columns)
    assert_is_the_example(cohort)
    assert cohort.time_unit == unit


@pytest.mark.parametrize(
    ("columns", "cause", "remedy"),
    [
        ({"status": coded(2, 1)}, "either may be the event", {"event_values": [2]}),
        ({"censored": coded(0, 1)}, "may flag censoring", {"censored_values": [1]}),
        ({"vital_status": EVENTS}, "may flag censoring", {"event_values": [1]}),
        ({"status (0=good, 1=bad)": EVENTS}, "not clear which", {"event_values": [1]}),
        ({"overall_survival": coded(0, 1)}, "may flag censoring", {"event_values": [0]}),
        ({"survival status": coded("no", "yes")}, "may flag censoring", {"event_values": ["no"]}),
        (
            {"event": [1, 1, 1, 0, 1], "death": EVENTS},
            "disagree on who had the event, for 1 of",
            {"event": "death"},
        ),
        ({"event": 1, "vital_status": coded("dead", "alive")}, "disagree", {"event": "vital_status"}),
        ({"os_time": TIMES, "rfs_time": 1, "status": EVENTS}, "or to 'rfs_time'", {"event": "status"}),
        (
            {"os_time": np.where(EVENTS, np.nan, TIMES), "event": EVENTS},
            "3 of the 3 dead patients have no usable value in 'os_time'",
            {"time": "time", "censored_time": "os_time"},
        ),
        ({"event": [1, 0, 1, 2, 1]}, "not clear which", {"event_values": [1], "censored_values": [0, 2]}),
        (
            {"event": ["dead", "lost", "dead", "alive", "dead"]},
            "'lost'",
            {"event_values": ["dead"], "censored_values": ["alive", "lost"]},
        ),
        ({"outcome": EVENTS}, "no column says who", {"event": "Outcome"}),
        ({"os_event": EVENTS, "os_status": 1}, "disagree", {"event": "os_event"}),
        (
            {"event": coded(0, 1), "vital_status": coded("dead", "alive")},
            "the opposite",
            {"event_values": [0]},
        ),
        ({"event": EVENTS, "os_days": TIMES[::-1], "os_time": TIMES}, "they differ", {"time": "os_time"}),
    ],
)
def test_what_is_ambiguous_is_asked_for(columns, cause, remedy):
    with pytest.raises(FedsurvError, match=cause):
        read({"time": TIMES} | columns)
    assert_is_the_example(read({"time": TIMES} | columns, **remedy))


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (["12", ">60", "3", "4", "5"], "at 'P2': '>60' is not a number"),
        (["850", "1.200", "400", "2.345", "90"], "thousands separator"),
        (["850", "1,200", "400", "2,345", "90"], "thousands separator"),
        ([1, 2, np.inf, 4, 5], "not a time"),
        ([42855, 43012, 41999, 44100, 42000], "seems to hold dates"),
        ([20150301, 20161231, 20170101, 20150704, 20200229], "seems to hold dates"),
    ],
)
def test_doubtful_times(times, cause):
    with pytest.raises(FedsurvError, match=cause):
        read({"time": times, "event": EVENTS})


def test_a_stated_code_that_never_occurs_is_a_mistake():
    with pytest.raises(FedsurvError, match="not all of which are stated"):
        read({"time": TIMES, "event": coded("D", "A")}, event_values=["dead"])


def test_units_that_disagree_are_refused():
    with pytest.raises(FedsurvError, match="in months, not days"):
        read({"OS_MONTHS": TIMES, "event": EVENTS}, time_unit="days")
    mixed = read(
        {
            "time": np.where(EVENTS, TIMES, np.divide(TIMES, 7)),
            "event": EVENTS,
            "time_unit": coded("days", "weeks"),
        }
    )
    np.testing.assert_allclose(mixed.time, TIMES)
    assert mixed.time_unit == "days"


def test_another_endpoint_never_falls_back_on_overall_survival():
    columns = {"time": TIMES[::-1], "event": 1}
    with pytest.raises(FedsurvError, match=r"\[endpoints.RFS\]"):
        read(columns, endpoint="RFS", time="time", event="event")
    assert_is_the_example(read(columns | {"rfs_time": TIMES, "rfs_event": EVENTS}, endpoint="RFS"))
    stated = {"rfs": {"time": "t", "event": "r"}}
    assert_is_the_example(read(columns | {"t": TIMES, "r": EVENTS}, endpoint="RFS", endpoints=stated))
    status = coded("1:DEAD WITH TUMOR", "0:ALIVE OR DEAD TUMOR FREE")
    assert_is_the_example(read({"DSS_MONTHS": TIMES, "DSS_STATUS": status}, endpoint="DSS"))


def test_patients_without_an_outcome_are_counted():
    cohort = read({"time": [0, "[Not Available]", -3, 4, 5], "event": [1, 1, 1, 9, 0]}, unknown_values=[9])
    assert cohort.expression.samples == ("P1", "P5")
    assert cohort.left_out == {"no time or no status": 2, "negative time": 1}
    assert warned(cohort, "negative time") and noted(cohort, "time of 0")


def test_disease_free_may_mean_either():
    with pytest.raises(FedsurvError, match="may flag censoring"):
        read({"DFS_MONTHS": TIMES, "disease free": coded("no", "yes")}, endpoint="DFS")


def test_a_last_visit_is_not_taken_for_the_time_of_death():
    columns = {"days_to_death": np.where(EVENTS, TIMES, np.nan), "follow_up_days": np.where(EVENTS, 2, TIMES)}
    assert_is_the_example(read(columns | {"event": EVENTS}))
    assert_is_the_example(read(columns | {"event": EVENTS, "follow_up_days": TIMES}))


def test_implausible_times_are_never_used_unasked():
    columns = {"OS_MONTHS": np.multiply(TIMES, 30), "event": EVENTS}
    with pytest.raises(FedsurvError, match="over a century"):
        read(columns)
    assert warned(read(columns, time_unit="months"), "over a century")
    assert read({"time": [*TIMES[:4], 999], "event": EVENTS}).time.tolist() == TIMES[:4]
