"""Sites of different releases in one study. The soak's `upgrade` runs the real first release."""

import hashlib

import numpy as np
import pytest

from fedsurv_common.errors import FedsurvError
from fedsurv_common.masking import Masks
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.consortium import sites_before
from tests.privacy.federation import EVERYONE, RUN, Federation, draft, screen, universe


@pytest.fixture
def sites(tmp_path):
    return Federation(tmp_path)


def test_masks_cancel_with_those_of_the_first_release(sites):
    total = sites.begin().words("A", screen()).copy()
    assert total[-1]
    asked = f"{sites.study.hash} {RUN} ".encode() + screen().SerializeToString(deterministic=True)
    context = (
        hashlib.sha256(asked).digest() + hashlib.sha256(universe().universe.SerializeToString()).digest()
    )
    public = {card.cohorts[0]: bytes.fromhex(card.masking_key) for card in sites.sites}
    for cohort in "bc":
        words = np.zeros_like(total)
        Masks(cohort, sites.folders[cohort.upper()].keys.masking, public).apply(words, EVERYONE, context)
        total += words
    assert not total[-1]


@pytest.mark.parametrize(
    ("versions", "message"),
    [
        ({"A": "0.1.0", "C": "0.1.0"}, r"must upgrade to .*: A \(now 0.1.0\), C \(now 0.1.0\)\."),
        ({"A": "99.0.0"}, "Upgrade the coordinator"),
    ],
)
def test_a_plan_that_a_release_lacks_names_who_must_upgrade(sites, monkeypatch, versions, message):
    def refuse(request):
        digest = hashlib.sha256(request).digest()
        return pb.Reply(protocol=1, request=digest, refusal=pb.OTHER_PROTOCOL).SerializeToString()

    sites.versions = versions
    monkeypatch.setattr(sites.gatekeepers["A"], "respond", refuse)
    with pytest.raises(FedsurvError, match=message):
        sites.run(draft())
    assert sites_before("0.2.0", sites.consortium(draft()), ["a", "b"]) == ["A"] * (versions["A"] == "0.1.0")


def test_a_site_that_runs_out_of_memory_says_so(sites, monkeypatch, caplog):
    monkeypatch.setattr("fedsurv_client.data.cache.CohortCache.get", lambda *_: np.empty(2**60, np.int8))
    with pytest.raises(FedsurvError, match="A refused: it ran out of memory"):
        sites.run(draft())
    assert "Traceback" not in caplog.text
