"""A site whose first releases were exact, as under fedsurv 0.1.0, and whose accounts lack them."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.leaks.read_back import added, profiles_of, read_back
from benchmarks.sites import note_gap
from fedsurv_client.privacy.noise import GeneNoise
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import from_fixed_point
from tests.privacy.federation import OTHER_RUN, RUN, Federation, draft, screen, universe

PATIENTS = 200
GENES = pd.Index([f"g{number:04}" for number in range(1500)], name="gene")


def independent_genes(name):
    """The first patient dies first."""
    rng = np.random.default_rng(ord(name))
    samples = pd.Index([f"{name}{number}" for number in range(PATIENTS)], name="sample")
    outcomes = {"os_time": np.arange(1.0, PATIENTS + 1), "os_event": np.arange(PATIENTS) % 5 != 1}
    return (
        pd.DataFrame(rng.normal(8, 1, (len(GENES), PATIENTS)), GENES, samples),
        pd.DataFrame(outcomes, samples).astype(float),
    )


def screens(sites, run):
    """Genes × each cohort's z-scores and Cox scores, as a validation shows them."""
    sites.study = sites.consortium(draft("validate", gene_ids="as-is")).study
    assert sites.code("A", universe(list(GENES), cohorts=["a", "b"]), run=run) == "NONE"
    found = {}
    for cohort in "ab":
        for kind in ("screen", "cox_screen"):
            words = sites.words("A", pb.Question(cohorts=[cohort], **{kind: {}}), run=run)
            found[cohort, kind] = from_fixed_point(words)[: len(GENES)]
    return pd.DataFrame(found, GENES)


@pytest.fixture(scope="module")
def around_a_withdrawal(tmp_path_factory):
    """Her profile, and what one site with two cohorts sent before and after she left the first of them."""
    frames = {name: independent_genes(name) for name in "ab"}
    sites = Federation(tmp_path_factory.mktemp("sites"), {"A": ["a", "b"]}, frames)
    sites.set_policy("gradient_noise = 0")
    before = screens(sites, RUN)
    sites.set_policy("")
    expression, clinical = frames["a"]
    sites.replace_cohort("a", expression.iloc[:, 1:], clinical.iloc[1:])
    return profiles_of(expression, GENES)[["a0"]], before, screens(sites, OTHER_RUN)


@pytest.mark.parametrize(
    "other", [("b", "screen"), ("a", "cox_screen")], ids=["another cohort's", "that on Cox scores"]
)
def test_no_other_noise_cancels_that_which_covers_a_gap(around_a_withdrawal, other):
    profile, before, after = around_a_withdrawal
    columns = [("a", "screen"), other]
    both = pd.concat([before[columns], after[columns]], axis=1)
    assert added(read_back(both, profile), read_back(before[columns], profile)).max() <= 0.4


def test_the_noise_of_a_sites_cohorts_is_independent_as_the_meta_z_assumes(around_a_withdrawal):
    _, before, after = around_a_withdrawal
    noise = after / after.std() - before / before.std()
    assert abs(noise["a", "screen"].corr(noise["b", "screen"])) < 0.1


def test_a_gap_ends_a_run_since_a_mask_would_else_cover_two_values(sites):
    assert sites.begin().code("A", screen()) == "NONE"
    note_gap(sites.folders["A"].path)
    assert sites.code("A", screen()) == "DATA_CHANGED"


def test_each_site_adds_more_lasting_noise_than_it_states_by_a_secret_factor(sites, monkeypatch):
    def note_factor(*arguments):
        noise = lasting(*arguments)
        factors.append(noise.variance / noise.stated_variance)
        return noise

    factors = []
    lasting = GeneNoise._lasting
    monkeypatch.setattr(GeneNoise, "_lasting", note_factor)
    for folder in sites.folders.values():
        note_gap(folder.path)
    sites.begin()
    for site in sites.folders:
        sites.words(site, screen())
    assert min(factors) > 1 and 0.02 < np.ptp(factors) < 0.3
