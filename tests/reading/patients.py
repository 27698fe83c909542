"""Forty patients, for tests that need enough of them to tell a pattern from an accident."""

import tomllib

import numpy as np
import pandas as pd
import pytest

from fedsurv_client.data.reading import cohort_from_frames
from fedsurv_client.data.reading.questions import Question
from tests.reading.examples import GENES

NAMES = [f"P{number}" for number in range(101, 141)]
MONTHS = np.random.default_rng(0).permutation(np.arange(3, 123, 3))
DAYS = np.round(MONTHS * 30.44).astype(int)
DIED = np.arange(40) % 5 < 2
FLAG = DIED.astype(int)
FIRST_FIVE = np.arange(40) < 5
START = pd.Timestamp("2008-01-20") + pd.to_timedelta(np.arange(40) * 11, "D")
END = START + pd.to_timedelta(DAYS, "D")


def coded(dead, alive):
    return [dead if died else alive for died in DIED]


def of_dead(values):
    return [value if died else None for value, died in zip(values, DIED, strict=True)]


def of_living(values):
    return [None if died else value for value, died in zip(values, DIED, strict=True)]


VITAL = coded("Dead", "Alive")


def matrix(names=NAMES):
    noise = np.random.default_rng(1).normal(size=(len(GENES), len(names))).round(3)
    return pd.DataFrame(3 * np.arange(1, 7)[:, None] + noise, pd.Index(GENES, name="gene"), names)


def table(columns, names=NAMES):
    return columns if isinstance(columns, pd.DataFrame) else pd.DataFrame({"sample": names, **columns})


def read(columns, names=NAMES, **stated):
    return cohort_from_frames("a", matrix(names), table(columns, names), **stated)


def assert_is_right(cohort, unit="months"):
    assert (cohort.event.tolist(), cohort.time_unit) == (DIED.tolist(), unit)
    np.testing.assert_allclose(cohort.time, DAYS if unit == "days" else MONTHS)


def answered(columns, cause, answer, names=NAMES, **stated):
    """Reads the table with the lines that its refusal offers under the comment that holds `answer`."""
    with pytest.raises(Question, match=cause) as refusal:
        read(columns, names, **stated)
    blocks = str(refusal.value).split("\n\n")[1:]
    return read(
        columns,
        names,
        **stated | tomllib.loads(next(each for each in blocks if answer in each.split("\n")[0])),
    )
