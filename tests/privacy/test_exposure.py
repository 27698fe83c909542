"""The arithmetic of the patients' accounts, against the formula that it stands for."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedsurv_client.privacy.exposure import BLUR, Cover, Exposure

PATIENTS = 12


def fresh():
    return Exposure(np.zeros((0, PATIENTS)))


def random_releases(seed, count):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        blurred = rng.normal(size=PATIENTS) * (rng.random(PATIENTS) < 0.2)
        yield rng.normal(size=PATIENTS), Cover(rng.uniform(0.1, 9), blurred)


def test_exposure_is_what_the_best_estimate_from_all_releases_explains():
    """h = Uᵀ(UUᵀ + Σ)⁻¹U, where U has a row for each release and for each blurred profile."""
    releases = list(random_releases(0, 30))
    exposure = fresh()
    for parts, cover in releases:
        exposure.record(parts, cover)
    rows = np.vstack([[parts for parts, _ in releases], np.eye(PATIENTS)])
    lasting = BLUR * np.vstack([[cover.blurred for _, cover in releases], np.eye(PATIENTS)])
    noise = lasting @ lasting.T + np.diag([cover.variance for _, cover in releases] + [0] * PATIENTS)
    expected = np.diag(rows.T @ np.linalg.solve(rows @ rows.T + noise, rows))
    assert exposure.of_patients == pytest.approx(expected)
    assert exposure.compressed().of_patients == pytest.approx(expected)
    assert exposure.compressed().gains(rows[0], 1) == pytest.approx(exposure.gains(rows[0], 1))


@given(st.integers(0, 10**6), st.floats(-9, -1), st.floats(-3, 3))
def test_the_least_cover_keeps_every_patient_within_her_room(seed, log_room, log_size):
    rng = np.random.default_rng(seed)
    exposure = fresh()
    exposure.record(rng.normal(size=PATIENTS), Cover(0.0, np.zeros(PATIENTS)))
    room = 10**log_room * rng.uniform(0.01, 1, PATIENTS)
    for _ in range(5):
        before = exposure.of_patients
        parts = 10**log_size * rng.standard_cauchy(PATIENTS)
        exposure.record(parts, exposure.least_cover(parts, room, least_variance=0.5))
        assert (exposure.of_patients - before <= room * (1 + 1e-6) + 1e-15).all()


def test_a_patient_who_left_is_covered_once_and_for_all():
    parts = np.linspace(-1, 1, PATIENTS)
    exposure = fresh()
    exposure.record(parts, Cover(0.0, np.zeros(PATIENTS)))
    before = exposure.of_patients[0]
    without_her = np.where(np.arange(PATIENTS) == 0, 0, parts)
    for _ in range(100):
        cover = exposure.least_cover(without_her, np.full(PATIENTS, 1e-3), least_variance=1)
        exposure.record(without_her, cover)
    assert cover.variance == 1
    assert np.linalg.norm(cover.blurred) < 1.1 * abs(parts[0])
    assert exposure.of_patients[0] - before < 0.02


def test_noise_stays_bounded_once_every_allowance_is_used_up():
    rng = np.random.default_rng(0)
    exposure = fresh()
    screen = rng.normal(size=PATIENTS)
    exposure.record(screen, Cover(0.0, np.zeros(PATIENTS)))
    exposure.record(rng.normal(size=PATIENTS), Cover(0.01, np.zeros(PATIENTS)))
    news = rng.normal(size=PATIENTS)
    cover = exposure.least_cover(100 * screen + news, np.full(PATIENTS, 1e-12), least_variance=1)
    assert cover.total_variance <= 1 + BLUR**2 * news @ news
