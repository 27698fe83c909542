"""Patients who are in two cohorts, the second time through another assay."""

import numpy as np
import pandas as pd
import pytest

import fedsurv
from fedsurv_client.data.reading import cohort_from_frames, near_duplicates

GENES = [f"f{number}" for number in range(600)]


def cohorts(shared, copies=1, noise=0.7):
    """Three cohorts, alike in subtypes. `copies` of the others assay the first's leading patients again."""
    rng = np.random.default_rng(shared)
    subtypes = 0.6 * rng.normal(size=(4, len(GENES)))
    values = rng.normal(size=(3, 90, 4)) @ subtypes + rng.normal(size=(3, 90, len(GENES)))
    values[1 : 1 + copies, :shared] = values[0, :shared]
    values[1:] += noise * values.std() * rng.normal(size=values[1:].shape)
    values += rng.uniform(6, 12, len(GENES)) + rng.normal(size=(3, 1, len(GENES)))
    frames = {}
    for name, expression in zip("ABC", values, strict=True):
        samples = [f"{name}{number}" for number in range(90)]
        outcomes = {"time": rng.exponential(30, 90), "event": (rng.random(90) < 0.6).astype(int)}
        frames[name] = pd.DataFrame(expression, samples, GENES), pd.DataFrame(outcomes, samples)
    return frames


def search(frames):
    return near_duplicates([cohort_from_frames(name, *pair) for name, pair in frames.items()])


@pytest.mark.parametrize(("shared", "noise"), [(32, 0.7), (32, 1.0), (1, 0.5)])
def test_a_second_assay_is_found(shared, noise):
    [warning] = search(cohorts(shared, noise=noise))
    assert f"in A and B may be duplicated patients ({shared}): 'A0' and 'B0'" in warning


def test_patients_in_three_cohorts_do_not_hide_each_other():
    assert len(search(cohorts(32, copies=2))) == 2


def test_patients_of_one_subtype_are_not_taken_for_one_patient():
    assert search(cohorts(0)) == []


@pytest.mark.parametrize("rehearse", [False, True])
def test_a_study_says_so_and_its_result_names_no_sample(rehearse):
    cautions = []
    result = fedsurv.train(
        cohorts(32),
        plan={"name": "Trio"},
        rehearse=rehearse,
        progress=fedsurv.Progress(caution=cautions.append),
    )
    assert "(32): 'A0' and 'B0'" in cautions[0]
    report = result.files()["report.html"]
    assert "may be there twice" in report
    assert "B0" not in report
    assert "<b>Trio</b>" in report
    assert "Trio" not in result.study.text
