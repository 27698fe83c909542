"""Real site folders and gatekeepers in this process, and a coordinator's questions written out by hand."""

import shutil
from functools import cache

import numpy as np
import pandas as pd

from benchmarks.sites import Sites
from fedsurv import simulate
from fedsurv.inputs import write_frames
from fedsurv_client.folder import POLICY, SiteFolder, SiteSettings
from fedsurv_client.privacy import consent
from fedsurv_client.privacy.audit import AuditLog
from fedsurv_client.privacy.ledger import Ledger
from fedsurv_client.privacy.policy import DEFAULT_POLICY_TEXT
from fedsurv_common.enrolment import Invitation
from fedsurv_common.identity import SiteKeys, derive_key
from fedsurv_common.plan import Plan
from fedsurv_common.study import StudyDraft
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import PROTOCOL, Models
from fedsurv_server.study.progress import Progress
from fedsurv_server.study.run import run_study

PATIENTS, GENES = 60, 40
EVERYONE = ("a", "b", "c")
RUN, OTHER_RUN = "1" * 32, "2" * 32


@cache
def cohorts():
    simulation = simulate(sites=3, patients=PATIENTS, genes=GENES, causal_genes=10, missing_genes=0)
    return dict(zip(EVERYONE, simulation.cohorts.values(), strict=True))


def draft(task="train", signature="", **plan):
    return StudyDraft(task, Plan(**plan), signature)


class Federation(Sites):
    """Sites A, B and C hold the cohorts a, b and c. It keeps all that they reply."""

    def __init__(self, root, holdings=None, frames=None, invitation=None):
        invitation = invitation or Invitation(coordinator=self.coordinator, address="127.0.0.1:443")
        self.root, self.folders, self.replies, self.reports = root, {}, [], []
        root.mkdir(exist_ok=True)
        for site, names in (holdings or {name.upper(): [name] for name in EVERYONE}).items():
            paths = {name: write_frames((frames or cohorts())[name], root / name) for name in names}
            settings, keys = (
                SiteSettings(name=site, cohorts=paths),
                SiteKeys(derive_key(site.encode(), b"test")),
            )
            self.folders[site] = SiteFolder.create(
                root / f"site {site}", settings, invitation, keys, DEFAULT_POLICY_TEXT
            )
        self.sites = [folder.card for folder in self.folders.values()]
        self.restart()

    def exchange(self, requests, reply_limit):
        replies = {site: self.gatekeepers[site].respond(request) for site, request in requests.items()}
        assert max(map(len, replies.values())) <= reply_limit
        self.replies += replies.values()
        return replies

    def report(self, progress):
        self.reports.append(progress)

    def run(self, draft, *, approved=True, existing=None):
        """An approval that stands is left alone, as a new one would bring a new allowance."""
        study = draft.on_sites(self.coordinator, self.sites)
        for folder in (self.folders[card.name] for card in study.sites if approved):
            if getattr(Ledger(folder.path).proposal(study.hash), "standing", None) != "approved":
                consent.approve(folder, study)
        return run_study(self.consortium(draft, approved=False), "federation", Progress(), existing)

    def begin(self, task="train", **plan):
        """An approved study, whose universe every site knows."""
        self.study = self.consortium(draft(task, **plan)).study
        for card in self.study.sites:
            assert self.code(card.name, universe(cohorts=self.study.cohorts)) == "NONE"
        return self

    def request(self, *questions, **fields):
        fields = {"protocol": PROTOCOL, "study": self.study.hash, "run": RUN} | fields
        return pb.Request(questions=questions, **fields).SerializeToString()

    def ask(self, site, *questions, **fields):
        return pb.Reply.FromString(self.gatekeepers[site].respond(self.request(*questions, **fields)))

    def code(self, site, *questions, **fields):
        """A refusal must be bare, and logged."""
        reply = self.ask(site, *questions, **fields)
        code = pb.Refusal.Name(reply.refusal)
        if reply.refusal:
            assert [field.name for field, _ in reply.ListFields()] == ["protocol", "request", "refusal"]
            assert self.log(site)[-1]["code"] == code
        return code

    def words(self, site, *questions, **fields):
        """The site's part of the last question's sum."""
        reply = self.ask(site, *questions, **fields)
        assert not reply.refusal, self.log(site)[-1]
        return np.frombuffer(reply.answers[-1].sum, dtype="<u8")

    def log(self, site):
        return [entry for entry, _ in AuditLog(self.folders[site].path).verified()]

    def spent(self):
        ledgers = (Ledger(folder.path) for folder in self.folders.values())
        return {cohort: vectors for ledger in ledgers for cohort, vectors in ledger.spent().items()}

    def set_policy(self, text, *sites):
        for site in sites or self.folders:
            (self.folders[site].path / POLICY).write_text(text)

    def replace_cohort(self, name, expression=None, clinical=None):
        old = cohorts()[name]
        shutil.rmtree(self.root / name)
        frames = (old[0] if expression is None else expression, old[1] if clinical is None else clinical)
        write_frames(frames, self.root / name)


def with_one_outcome_changed(name):
    clinical = cohorts()[name][1].copy()
    clinical.loc[clinical.index[0], "os_event"] ^= 1
    return clinical


def with_events(name, count):
    return cohorts()[name][1].assign(os_event=(pd.RangeIndex(PATIENTS) < count).astype(int))


def gene_names():
    return sorted(cohorts()["a"][0].index)


def propose(study, cohort="a"):
    return pb.Question(cohorts=[cohort], propose=pb.Propose(study=study.text))


def universe(genes=None, partial=(), cohorts=EVERYONE):
    return pb.Question(cohorts=cohorts, universe=pb.Universe(genes=genes or gene_names(), partial=partial))


def screen(cohorts=EVERYONE):
    return pb.Question(cohorts=cohorts, screen=pb.Screen())


def vectors(count=1, seed=0):
    return np.random.default_rng(seed).normal(size=(count, GENES))


def models(weights, genes=None, folds=None, loss=pb.HINGE, weighted_by_level=False):
    genes = np.arange(weights.shape[1]) if genes is None else np.array(genes)
    return Models(
        loss, genes, np.array(folds or [0] * len(weights)), weights, weighted_by_level=weighted_by_level
    ).encode()


def gradients(weights, cohorts=EVERYONE, **options):
    return pb.Question(cohorts=cohorts, gradients=pb.Gradients(models=models(weights, **options)))


def held_out(folds, cohorts=EVERYONE):
    return pb.Question(cohorts=cohorts, held_out=pb.HeldOut(models=models(vectors(len(folds)), folds=folds)))


def evaluate(cohorts=("a",), scorers=1, weight=1.0, **options):
    each = [pb.Scorer(method=f"score {n}", positions=[n], weights=[weight]) for n in range(scorers)]
    return pb.Question(cohorts=cohorts, evaluate=pb.Evaluate(scorers=each, **options))
