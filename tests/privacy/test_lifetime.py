"""What all of a site's studies together give away, measured by reading patients back from them.

The genes here are independent, so whatever is read back is the patient's own.
"""

from functools import cache, partial

import numpy as np
import pandas as pd
import pytest

from benchmarks.leaks import changes
from benchmarks.leaks.read_back import LastingSites, added, profiles_of, read_back, targets_of
from fedsurv_client.privacy import accounts, rules
from fedsurv_client.privacy.exposure import Cover, Exposure
from fedsurv_client.privacy.ledger import Ledger
from fedsurv_common.plan import Plan

PATIENTS, GENES = 40, 1500
NO_NOISE = "gradient_noise = 0"


@cache
def frames():
    rng = np.random.default_rng(0)
    found = {}
    for name in "abc":
        samples = pd.Index([f"{name}{number}" for number in range(PATIENTS + 2)], name="sample")
        genes = pd.Index([f"g{number}" for number in range(GENES - 50 * (name == "c"))], name="gene")
        expression = pd.DataFrame(rng.normal(8, 1, (len(genes), len(samples))), genes, samples)
        outcomes = {"os_time": rng.exponential(30, PATIENTS), "os_event": np.arange(PATIENTS) % 3 > 0}
        found[name] = (
            expression,
            changes.with_more_columns(pd.DataFrame(outcomes, samples[:PATIENTS]).astype(float)),
        )
    return found


def added_by(case, root, policy="", task="train"):
    sites = LastingSites(root, frames(), policy)
    study = partial(sites.study, task, agreement=False, comparators=["riester"])
    profiles = profiles_of(frames()["a"][0], list(study().signature.universe))
    first = sites.received("a")
    targets = targets_of(profiles, case(sites, "a", study))
    return added(read_back(sites.received("a"), targets), read_back(first, targets)).max()


@pytest.mark.parametrize("case", changes.CASES.values(), ids=lambda case: case.__name__)
def test_a_later_study_adds_little_about_a_changed_patient(tmp_path, case):
    assert added_by(case, tmp_path) <= 0.45


def test_nor_does_a_later_validation_with_riesters_sums(tmp_path):
    assert added_by(changes.withdrawal, tmp_path, task="validate") <= 0.45


@pytest.mark.parametrize("case", [changes.withdrawal, changes.censored_ties, changes.two_strata])
def test_without_noise_she_is_read_back(tmp_path, case):
    assert added_by(case, tmp_path, NO_NOISE) > 0.7


def test_every_key_of_the_plan_is_flipped_by_the_next_test():
    assert set(changes.FLIPPED_KEYS) == set(Plan.model_fields) - {"format"}


def test_no_key_of_the_plan_shows_a_patient_when_it_is_flipped(tmp_path):
    """One after another at the same sites, each measured beside the first study."""
    sites = LastingSites(
        tmp_path, frames(), "exact_hinge = true\ncox_gradients = true", stated={"time_unit": "months"}
    )
    study = partial(sites.study, "train")
    profiles = profiles_of(frames()["a"][0], list(study().signature.universe))
    first, shown = sites.received("a"), {}
    for key in changes.FLIPPED_KEYS:
        before = sites.received("a").shape[1]
        targets = targets_of(profiles, changes.flip(key, sites, "a", study))
        both = pd.concat([first, sites.received("a").iloc[:, before:]], axis=1)
        shown[key] = added(read_back(both, targets), read_back(first, targets)).max()
    assert {key: value for key, value in shown.items() if value > 0.45} == {}


def without_the_accounts(monkeypatch):
    """Leaves only the least noise, as if no patient stood out."""
    monkeypatch.setattr(Exposure, "least_cover", lambda _, parts, room, least: Cover(least, 0 * parts))
    monkeypatch.setattr(rules, "check_allowance", lambda *_: None)


def test_a_chain_of_updates_needs_the_accounts(tmp_path, monkeypatch):
    without_the_accounts(monkeypatch)
    assert added_by(changes.ten_updates, tmp_path) > 0.45


def test_nor_can_its_noise_be_averaged_over_endpoints_that_are_nearly_the_same(tmp_path):
    def upgrade_and_repeat_under_other_names(sites, name, study):
        changed = changes.upgrade(sites, name, study)
        for strata in ("all", "everyone", "whole", "total", "each", "any"):
            for cohort, (_, clinical) in sites.frames.items():
                sites.update(cohort, clinical=clinical.assign(**{strata: "same"}))
            study(
                strata=strata,
                min_genes=len(strata) * 100,
                z_score="noether" if "a" in strata else "permutation",
            )
        return changed

    assert added_by(upgrade_and_repeat_under_other_names, tmp_path) <= 0.45


def test_an_upgraded_site_needs_to_know_of_its_gap(tmp_path, monkeypatch):
    monkeypatch.setattr(changes, "note_gap", lambda _: None)
    assert added_by(changes.upgrade, tmp_path) > 0.7


def test_patients_who_are_not_recognised_under_an_old_name_are_still_protected(tmp_path, monkeypatch):
    monkeypatch.setattr(accounts, "recognise", lambda marks, _: np.full(len(marks.digests), -1))
    assert added_by(changes.withdrawal, tmp_path) <= 0.45


def most_read_back_by_crafted_weights(root):
    sites = LastingSites(root, frames())
    profiles = profiles_of(frames()["a"][0], list(sites.study().signature.universe))
    sites.ask_crafted("a", 300)
    return read_back(sites.received("a"), profiles).max()


def test_crafted_weights_read_nobody_back_past_the_limit(tmp_path):
    assert most_read_back_by_crafted_weights(tmp_path) <= 0.65


def test_crafted_weights_do_without_the_accounts(tmp_path, monkeypatch):
    without_the_accounts(monkeypatch)
    assert most_read_back_by_crafted_weights(tmp_path) > 0.7


def test_a_first_screen_is_exact(tmp_path):
    (tmp_path / "exact").mkdir()
    exact = LastingSites(tmp_path / "exact", frames(), NO_NOISE).study().genes
    assert LastingSites(tmp_path, frames()).study().genes["meta_z"].equals(exact["meta_z"])


def test_a_repeat_gives_the_same_and_costs_nothing_even_after_a_restart(tmp_path):
    sites = LastingSites(tmp_path, frames())
    ledger = Ledger(sites.folders["a"].path)

    def state():
        result = sites.study("validate", agreement=False)
        return (
            result.signature,
            result.validation.to_csv(),
            ledger.spent(),
            ledger.select("SELECT * FROM exposure"),
        )

    for change in (lambda: None, lambda: changes.withdrawal(sites, "a", lambda: None)):
        change()
        first = state()
        sites.restart()
        assert state() == first


def null_z_after_an_update(root):
    sites = LastingSites(root, frames())
    sites.study()
    for name in frames():
        changes.withdrawal(sites, name, lambda: None)
    return sites.study().genes


def test_p_values_allow_for_the_noise(tmp_path):
    genes = null_z_after_an_update(tmp_path)
    assert genes["meta_z"].std() == pytest.approx(1, abs=0.05)
    assert (genes["p"] < 0.05).mean() == pytest.approx(0.05, abs=0.015)


def test_the_size_of_the_change_does_not_show_how_early_her_event_was(tmp_path):
    def change_without(place):
        (root := tmp_path / str(place)).mkdir()
        sites = LastingSites(root, {"a": frames()["a"]})
        before = sites.study().genes.set_index("gene")["meta_z"]
        sites.update("a", clinical=frames()["a"][1].drop(frames()["a"][1].index[place]))
        return (sites.study().genes.set_index("gene")["meta_z"] - before).var()

    # A secret factor of up to 1.3 is all that differs. Noise sized to each patient would differ fivefold.
    assert 1 / 1.5 < change_without(0) / change_without(PATIENTS // 2) < 1.5
