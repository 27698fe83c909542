import subprocess
import sys

import pytest

from fedsurv.inputs import write_frames
from fedsurv_client.data import cache
from fedsurv_client.privacy import consent
from fedsurv_client.privacy.outlines import OUTLINES, outlines
from fedsurv_client.privacy.proposal import Proposal
from fedsurv_client.privacy.review import review
from fedsurv_common.errors import FedsurvError
from tests.privacy.federation import cohorts, draft, propose


@pytest.fixture
def readings(monkeypatch):
    """The names of the cohorts that were read from their files."""
    names, read = [], cache.read_usually
    monkeypatch.setattr(cache, "read_usually", lambda name, *rest: names.append(name) or read(name, *rest))
    return names


def study_of(sites, **plan):
    return sites.consortium(draft(**plan), approved=False).study


def test_only_the_first_review_reads_the_cohort(sites, readings):
    site = sites.folders["A"]
    first = outlines(site, study_of(sites))
    assert outlines(site, study_of(sites, genes=20, seed=3)) == first
    assert readings == ["a"]
    (kept,) = (site.path / OUTLINES).iterdir()
    assert b"patients" not in kept.read_bytes()

    kept.write_bytes(kept.read_bytes()[:-1])
    assert outlines(site, study_of(sites)) == first
    assert readings == ["a", "a"]


def withdraw_a_patient(sites):
    expression, clinical = cohorts()["a"]
    updated = write_frames((expression, clinical[1:]), sites.root / "updated")
    (updated / "clinical.parquet").replace(sites.folders["A"].cohorts["a"] / "clinical.parquet")


def test_data_that_changed_after_the_review_are_not_approved(sites):
    site = sites.folders["A"]
    study = study_of(sites)
    review(site, Proposal.of(study.text))
    withdraw_a_patient(sites)
    with pytest.raises(FedsurvError, match="a has changed since the review"):
        consent.approve(site, study, data=outlines(site, study))
    review(site, Proposal.of(study.text))
    consent.approve(site, study, data=outlines(site, study))


def test_files_that_change_while_they_are_read_are_read_again(sites, monkeypatch):
    read = cache.read_usually

    def read_and_change(*arguments):
        cohort = read(*arguments)
        withdraw_a_patient(sites)
        return cohort

    site = sites.folders["A"]
    with monkeypatch.context() as patch:
        patch.setattr(cache, "read_usually", read_and_change)
        before = outlines(site, study_of(sites))["a"]
    assert len(outlines(site, study_of(sites))["a"].time) == len(before.time) - 1


def test_other_patients_give_another_outline(sites):
    site = sites.folders["A"]
    everyone = outlines(site, study_of(sites))["a"]
    assert len(outlines(site, study_of(sites, include=["age > 60"]))["a"].time) < len(everyone.time)

    outlines(site, study_of(sites))
    withdraw_a_patient(sites)
    assert len(outlines(site, study_of(sites))["a"].time) == len(everyone.time) - 1


def test_an_approval_that_does_not_fit_the_data_is_not_given_again(sites, readings):
    site = sites.folders["A"]
    sites.study = study_of(sites)
    outdated = outlines(site, sites.study)["a"].model_copy(update={"digest": b"of another library"})
    consent.approve(site, sites.study, data={"a": outdated})
    assert sites.code("A", propose(sites.study)) == "AWAITING_APPROVAL"

    readings.clear()
    consent.approve(site, sites.study, data=outlines(site, sites.study))
    assert readings == ["a"]
    assert sites.code("A", propose(sites.study)) == "NONE"


def test_a_sites_everyday_commands_load_no_heavy_library():
    script = (
        "import sys, fedsurv.cli, fedsurv_client.node.health, fedsurv_client.privacy.review\n"
        "print(sorted({'numba', 'pandas', 'pyarrow', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
