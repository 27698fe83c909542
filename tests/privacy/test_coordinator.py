"""What the coordinator gets, what it refuses, and how it resumes."""

import shutil
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

import fedsurv
from fedsurv_common.errors import FedsurvError
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.checkpoint import open_checkpoint
from fedsurv_server.results.outputs import StudyResult
from tests.privacy.federation import (
    PATIENTS,
    Federation,
    cohorts,
    draft,
    evaluate,
    gene_names,
    propose,
    screen,
    universe,
    with_events,
    with_one_outcome_changed,
)

QUICK = draft(penalty=0.1)


class Interrupted(Exception):
    pass


def after_each_round(sites, meddle):
    """`meddle` gets the replies on their way to the coordinator."""

    def exchange(requests, limit):
        replies = Federation.exchange(sites, requests, limit)
        meddle(replies)
        return replies

    sites.exchange = exchange


def run_until(sites, draft, rounds):
    """The sites answer the last of these rounds, but the coordinator dies before it hears them."""
    remaining = iter(range(rounds - 1))

    def die(_):
        if next(remaining, None) is None:
            raise Interrupted

    after_each_round(sites, die)
    try:
        with pytest.raises(Interrupted):
            sites.run(draft)
    finally:
        del sites.exchange


def journal_of(sites, draft):
    return sites.root / draft.on_sites(sites.coordinator, sites.sites).hash


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    sites = Federation(tmp_path_factory.mktemp("undisturbed"))
    return sites.run(QUICK)[0], sites.spent()


def test_a_study_killed_in_every_round_gives_the_same_signature_for_the_same_budget(tmp_path):
    calm, troubled = Federation(tmp_path / "calm"), Federation(tmp_path / "troubled")
    signature, results = calm.run(draft())
    # Each attempt proposes, gets the round that the last one lost, and loses the next.
    for attempt in range(results.traffic.rounds):
        run_until(troubled, draft(), min(attempt + 1, 3))
        if attempt % 4 == 0:
            troubled.restart()
    resumed, resumed_results = troubled.run(draft())
    assert resumed == signature
    assert resumed_results.traffic == results.traffic
    assert troubled.spent() == calm.spent()
    assert sum(entry["event"] == "release" for entry in troubled.log("A")) <= 3 * results.traffic.rounds


def test_a_damaged_record_is_asked_for_again(sites, undisturbed):
    run_until(sites, QUICK, 5)
    for record in set(journal_of(sites, QUICK).iterdir()) - {journal_of(sites, QUICK) / "run.json"}:
        contents = bytearray(record.read_bytes())
        contents[100] ^= 0x10
        record.write_bytes(contents)
    assert (sites.run(QUICK)[0], sites.spent()) == undisturbed


def test_changed_data_stops_a_resumed_study_and_the_next_starts_afresh(sites):
    run_until(sites, QUICK, 5)
    sites.replace_cohort("b", clinical=with_one_outcome_changed("b"))
    with pytest.raises(FedsurvError, match="B refused: its data"):
        sites.run(QUICK)
    with pytest.raises(FedsurvError, match="still lacks the approval of B"):
        sites.run(QUICK)
    assert sites.run(QUICK)[1].cohorts[1].patients == PATIENTS


def test_a_site_restored_from_a_backup_does_not_block_a_study_for_good(sites, undisturbed):
    sites.consortium(QUICK)
    ledger = sites.folders["B"].path / "ledger.sqlite"
    shutil.copy(ledger, sites.root / "backup")
    run_until(sites, QUICK, 5)
    shutil.copy(sites.root / "backup", ledger)
    sites.restart()
    with pytest.raises(FedsurvError, match=r"B refused.*start afresh"):
        sites.run(QUICK)
    assert sites.run(QUICK)[0] == undisturbed[0]


def test_a_study_resumes_once_an_exhausted_budget_is_raised(sites, undisturbed):
    sites.set_policy("gradient_budget = 2", "C")
    with pytest.raises(FedsurvError, match=r"C refused.*gradient_budget"):
        sites.run(QUICK)
    sites.set_policy("", "C")
    assert (sites.run(QUICK)[0], sites.spent()) == undisturbed


def test_a_journal_is_kept_until_its_study_ends_and_serves_one_process(tmp_path):
    with pytest.raises(Interrupted), open_checkpoint(tmp_path, "study") as checkpoint:
        checkpoint.record(b"question", b"answer")
        with pytest.raises(FedsurvError, match="running already"), open_checkpoint(tmp_path, "study"):
            pass
        with open_checkpoint(tmp_path, "other") as other:
            assert other.run != checkpoint.run and other.recall(b"question") is None
        raise Interrupted
    with open_checkpoint(tmp_path, "study") as resumed:
        assert (resumed.run, resumed.recall(b"question")) == (checkpoint.run, b"answer")
    assert not (tmp_path / "studies" / "study").exists()


def edited(change):
    def meddle(replies):
        reply = pb.Reply.FromString(replies["B"])
        change(reply)
        replies["B"] = reply.SerializeToString()

    return meddle


def setting(part, **fields):
    return edited(lambda reply: [setattr(part(reply), *field) for field in fields.items()])


def whole(reply):
    return reply


def last(reply):
    return reply.answers[-1]


BAD_REPLIES = {
    "rubbish": (lambda replies: replies.update(B=b"\xff" * 9), "reply of B cannot be read"),
    "nothing": (lambda replies: replies.update(B=b""), "reply of B answers another request"),
    "newer": (setting(whole, protocol=2), "B speaks protocol 2.* Upgrade fedsurv on the coordinator"),
    "an unknown refusal": (setting(whole, refusal=99), "B refused: for an unknown reason"),
    "an answer fewer": (edited(lambda reply: reply.answers.pop()), "reply of B has the wrong number"),
    "an answer more": (edited(lambda reply: reply.answers.add()), "reply of B has the wrong number"),
    "a short sum": (setting(last, sum=bytes(16)), "reply of B has an answer of the wrong kind or shape"),
    "another kind": (setting(lambda reply: last(reply).summary, patients=1), "reply of B has an answer of"),
    "another site's part": (lambda replies: replies.update(B=replies["A"]), "masks of a, b, c do not cancel"),
}


@pytest.fixture(scope="module")
def shared_sites(tmp_path_factory):
    return Federation(tmp_path_factory.mktemp("replies"))


@pytest.mark.parametrize(("meddle", "message"), BAD_REPLIES.values(), ids=BAD_REPLIES)
def test_a_bad_reply_is_refused_by_name_and_not_recorded(shared_sites, meddle, message):
    after_each_round(shared_sites, meddle)
    with pytest.raises(FedsurvError, match=message):
        shared_sites.consortium(QUICK).ask([universe(), screen()])
    assert not journal_of(shared_sites, QUICK).exists()


@pytest.mark.parametrize("fields", [{"events": PATIENTS + 1}, {"folds": 99}, {"time_unit": "<b>"}])
def test_an_impossible_summary_is_refused(shared_sites, fields):
    after_each_round(shared_sites, setting(lambda reply: last(reply).summary, **fields))
    consortium = shared_sites.consortium(QUICK)
    with pytest.raises(FedsurvError, match="reply of B has an answer of the wrong"):
        consortium.ask([propose(consortium.study, "b")])


def test_an_evaluation_of_other_scores_is_refused(sites):
    consortium = sites.consortium(draft("validate"))
    consortium.ask([universe()])
    after_each_round(sites, setting(lambda reply: last(reply).evaluation.performances[0], method="other"))
    with pytest.raises(FedsurvError, match="reply of B has an answer of the wrong"):
        consortium.ask([evaluate(["b"])])


def test_a_late_or_repeated_reply_is_refused_and_the_study_resumes(sites, undisturbed):
    history = []

    def repeat(replies):
        history.append(replies["B"])
        if len(history) == 4:  # Gradients of the same shape as those of the round before.
            replies["B"] = history[-2]

    after_each_round(sites, repeat)
    with pytest.raises(FedsurvError, match="reply of B answers another request"):
        sites.run(QUICK)
    assert (sites.run(QUICK)[0], sites.spent()) == undisturbed


def test_an_older_site_is_told_to_upgrade(sites, monkeypatch):
    for module in ("remote", "replies"):
        monkeypatch.setattr(f"fedsurv_server.exchange.{module}.PROTOCOL", 2)
    with pytest.raises(
        FedsurvError, match=r"A speaks protocol 1, and the coordinator 2\. Upgrade fedsurv at A"
    ):
        sites.run(QUICK)


def test_no_sample_identifier_reaches_the_coordinator(sites):
    expression, clinical = cohorts()["a"]
    # The site's own warnings and errors name these samples.
    sites.replace_cohort("a", clinical=clinical.iloc[2:])
    plan = draft("validate", penalty=0.1, covariates=["age", "sex"])
    signature, results = sites.run(plan)
    files = StudyResult(plan.on_sites(sites.coordinator, sites.sites), signature, results).files()
    checkpoint = [path.read_bytes() for path in journal_of(sites, plan).iterdir()]

    sites.replace_cohort("a", clinical=clinical.rename(index=lambda sample: sample.replace("H1", "X")[::-1]))
    with pytest.raises(FedsurvError, match="A refused") as refusal:
        sites.run(plan)
    assert any(sample in sites.log("A")[-1]["detail"] for sample in expression.columns)

    seen = [*sites.replies, *sites.reports, *checkpoint, *files.values(), str(refusal.value)]
    everything = b" ".join(each.encode() if isinstance(each, str) else each for each in seen)
    assert b"GENE00001" in everything and len(checkpoint) > 3 and "report.html" in files
    samples = [sample for expression, _ in cohorts().values() for sample in expression.columns]
    assert not [sample for sample in samples if sample.encode() in everything]


@pytest.mark.parametrize(
    ("censored", "events", "at_least"), [(0, 55, True), (1, 55, True), (4, 55, True), (6, 54, False)]
)
def test_a_summary_hides_a_small_number_of_censored_patients(sites, censored, events, at_least):
    summary = summary_of(sites, with_events("c", PATIENTS - censored))
    assert (summary.patients, summary.events, summary.events_at_least) == (PATIENTS, events, at_least)


@pytest.mark.parametrize(("unknown", "released"), [(1, 0), (4, 0), (5, 5)])
def test_a_summary_hides_a_small_number_of_patients_left_out(sites, unknown, released):
    clinical = cohorts()["c"][1]
    times = clinical.os_months.where(pd.RangeIndex(PATIENTS) >= unknown, np.nan)
    summary = summary_of(sites, clinical.assign(os_months=times))
    assert list(summary.left_out.values()) == [released]


def summary_of(sites, clinical):
    sites.replace_cohort("c", clinical=clinical)
    sites.study = sites.consortium(QUICK).study
    return sites.ask("C", propose(sites.study, "c")).answers[0].summary


def test_a_published_signature_that_is_corrected_after_an_interruption_is_tested_afresh(sites, monkeypatch):
    def interrupt(replies):
        if any(answer.HasField("evaluation") for answer in pb.Reply.FromString(replies["A"]).answers):
            raise Interrupted

    def validate(weight):
        (sites.root / "theirs.csv").write_text(
            f"gene,weight\n{gene_names()[0]},{weight}\n{gene_names()[1]},1\n"
        )
        return fedsurv.validate(
            federation=sites.root, plan=plan | {"signatures": [str(sites.root / "theirs.csv")]}
        )

    plan = {"penalty": 0.1, "comparators": [], "agreement": False}
    sites.consortium(draft("validate", **plan, signatures=["theirs.csv"]))
    monkeypatch.setattr("fedsurv_server.federation.connect", lambda *_, **__: nullcontext(sites))
    after_each_round(sites, interrupt)
    with pytest.raises(Interrupted):
        validate(1)
    del sites.exchange
    assert "theirs" in set(validate(-1).pooled["method"])
