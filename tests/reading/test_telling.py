"""What people are told of a reading, and what they are asked."""

import os
import pty
import subprocess
import sys
import tomllib

import numpy as np
import pytest

import fedsurv
from fedsurv.inputs import load_cohort, write_frames
from fedsurv_client.data.reading import read_cohort
from fedsurv_client.data.summary import describe_reading
from tests.reading.patients import FIRST_FIVE, FLAG, MONTHS, assert_is_right, matrix, read, table

AGES = np.where(FIRST_FIVE, 999, 40 + MONTHS % 17)


def test_the_lines_for_the_person_who_approves():
    columns = {
        "os_months": np.where(np.arange(40) < 4, None, MONTHS),
        "death": FLAG,
        "alive": 1 - FLAG,
        "age": AGES,
    }
    cohort = read(columns)
    lines = dict(describe_reading(cohort, ["Age"]))
    assert lines["patients"] == "36, with 14 events"
    assert lines["time"] == "'os_months', in months"
    assert lines["status"] == "'death': '1' is the event, '0' is censored; checked against 'alive'"
    assert lines["follow-up"].endswith("months") and lines["left out"] == "4 (no time or no status)"
    assert "'999'" in lines["warning"] and "warning" not in dict(describe_reading(cohort))


def test_training_says_who_was_left_out():
    told = []
    clinical = table(
        {"os_months": MONTHS, "status": FLAG + 1, "tissue": np.where(FIRST_FIVE, "normal", "tumour")}
    )
    cohorts = {"leiden": (matrix(), clinical, {"event_values": [2]})}
    fedsurv.train(cohorts, plan={"penalty": 1.0}, progress=fedsurv.Progress(caution=told.append))
    assert told == ["leiden: left out 5 (normal tissue)."]


def test_dataframes_state_what_cohort_toml_can_also_in_a_rehearsal(tmp_path):
    clinical = table({"t": MONTHS, "d": FLAG + 1, "Alter": [">89", *range(40, 79)]}).set_axis(range(1, 41))
    keys = {
        "time": "t",
        "time_unit": "months",
        "event": "d",
        "event_values": [2],
        "covariates": {"age": {"column": "Alter"}},
    }
    frames = (matrix(), clinical, keys)
    for cohort in (
        load_cohort("a", frames, fedsurv.Plan()),
        read_cohort(write_frames(frames, tmp_path / "a")),
    ):
        assert_is_right(cohort)
        assert cohort.covariates["age"].iloc[0] == 90
    one_table = (clinical.join(matrix().T, on="sample"), None, keys)
    assert_is_right(read_cohort(write_frames(one_table, tmp_path / "b")))
    with pytest.raises(fedsurv.FedsurvError, match="did you mean 'time_unit'"):
        fedsurv.check((matrix(), clinical, {"timeunit": "days"}))


def check_on_a_terminal(folder, typed):
    ours, theirs = pty.openpty()
    os.write(ours, typed.encode())
    command = [sys.executable, "-m", "fedsurv", "check", folder]
    done = subprocess.run(
        command, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, text=True, timeout=120
    )
    asked = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    return done, asked


def test_check_asks_on_a_terminal_and_saves_the_answers(tmp_path):
    matrix().to_csv(tmp_path / "expression.csv")
    table({"Monate": MONTHS, "status": FLAG + 1}).to_csv(tmp_path / "clinical.csv", index=False)
    (tmp_path / "cohort.toml").write_text('time_unit = "months"')
    done, _ = check_on_a_terminal(tmp_path, "1\n0\n")
    assert done.returncode == 2 and (tmp_path / "cohort.toml").read_text() == 'time_unit = "months"'

    done, asked = check_on_a_terminal(tmp_path, "1\nwhat\n2\ny\n")
    assert "1. 'Monate' holds" in asked and "2. '2' is the event" in asked
    assert done.returncode == 0 and "40 patients, 16 events" in done.stdout
    assert tomllib.loads((tmp_path / "cohort.toml").read_text())["time"] == "Monate"
    assert_is_right(read_cohort(tmp_path))
