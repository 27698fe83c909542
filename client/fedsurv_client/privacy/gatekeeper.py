"""The one way in to a site: checks each request, has it answered, charges the accounts, and logs it all."""

import hashlib
import json
import logging
import re
import threading
from collections import Counter, OrderedDict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial

from google.protobuf.message import DecodeError

from fedsurv_client.data.cache import CachedCohort, CohortCache
from fedsurv_client.folder import SiteFolder
from fedsurv_client.privacy import held_outside, rules
from fedsurv_client.privacy.accounts import Accounts
from fedsurv_client.privacy.admission import admit, check_approved_data, check_budget, check_named_genes
from fedsurv_client.privacy.audit import AuditLog
from fedsurv_client.privacy.ledger import Charge, Ledger, approval_of
from fedsurv_client.privacy.policy import Policy
from fedsurv_client.privacy.privacy_loss import DiscreetRefusal
from fedsurv_client.privacy.private_release import PrivateCohort
from fedsurv_client.privacy.proposal import Proposal
from fedsurv_client.privacy.recognition import Members
from fedsurv_client.privacy.release import ProtectedCohort
from fedsurv_common.masking import Masks
from fedsurv_common.questions import kind_of
from fedsurv_common.refusals import Refused, require
from fedsurv_common.study import Study
from fedsurv_common.version import VERSION
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import PROTOCOL, term_of_sum

_RUNS_IN_MEMORY = 2
_STALE = -1  # No ledger has this revision, so the next request reads the accounts anew.
_log = logging.getLogger("fedsurv.site")


@dataclass
class _CohortInRun:
    data: CachedCohort
    policy: Policy
    protected: ProtectedCohort | PrivateCohort
    masks: Masks
    universe_size: int = 0
    universe_digest: bytes = b""


@dataclass(frozen=True)
class _Asked:
    """One question to one of the site's cohorts."""

    question: pb.Question
    encoded: bytes
    digest: bytes
    cohort: str


class Gatekeeper:
    """Answers one request at a time. `respond` is the only way in, and `_release` the only way out."""

    _accounts: Accounts
    _revision: int  # The ledger's revision that the accounts and the runs in memory reflect.

    def __init__(self, folder: SiteFolder) -> None:
        self._folder = folder
        self._cache = CohortCache(folder.cohorts)
        self._ledger = Ledger(folder.path)
        self._audit = AuditLog(folder.path)
        self._runs: OrderedDict[str, dict[str, _CohortInRun]] = OrderedDict()  # The last used comes last.
        self._one_at_a_time = threading.Lock()
        self._forget()

    def respond(self, message: bytes) -> bytes:
        """The same request always gets the same reply. Raises OSError if the site cannot keep its records."""
        digest = hashlib.sha256(message).digest()
        reply = pb.Reply(protocol=PROTOCOL, request=digest)
        with self._one_at_a_time:
            self._audit.append("request", request=digest.hex(), size=len(message))
            record: dict[str, object] = {"request": digest.hex()}
            try:
                with self._ledger.connected():
                    self._answer(_parse(message), reply, record)
            except Exception as error:
                if self._accounts.has_uncommitted_changes:
                    self._revision = _STALE  # Nothing was released, so nothing may stay charged.
                if isinstance(error, OSError):
                    raise
                code = _code_of(error)
                if isinstance(error, DiscreetRefusal):
                    self._ledger.withdraw(str(record["study"]), "pending")
                if code == pb.SITE_FAULT:
                    _log.exception("A request met a fault")
                self._audit.append("refusal", **record, code=pb.Refusal.Name(code), detail=str(error)[:2000])
                return pb.Reply(protocol=PROTOCOL, request=digest, refusal=code).SerializeToString()
            encoded = reply.SerializeToString(deterministic=True)
            self._audit.append(
                "release", **record, size=len(encoded), reply=hashlib.sha256(encoded).hexdigest()
            )
            return encoded

    def _answer(self, request: pb.Request, reply: pb.Reply, record: dict[str, object]) -> None:
        record.update(study=request.study, run=request.run)
        if self._ledger.revision() != self._revision:  # As after a restore. What is in memory is stale.
            self._forget()
        proposal, policy = admit(
            request, self._folder, self._ledger, is_new_run=request.run not in self._runs
        )
        self._make_room_for(request.run)
        asked = list(self._own_questions(request))
        names = sorted({each.cohort for each in asked})
        cohorts = {name: self._join(request, proposal, policy, name) for name in names}
        for each in asked:
            self._prepare(request, each, proposal.study, policy, cohorts[each.cohort])
            check_named_genes(self._ledger, proposal, each.question)

        charges = []
        for each in asked:
            own = cohorts[each.cohort]
            reply.answers.append(self._release(request, each, own))
            context = hashlib.sha256(request.study.encode() + own.universe_digest + each.digest).digest()
            charge = hashlib.sha256(context + own.data.whole_digest).digest()
            vectors = kind_of(each.question).vectors(each.question, each.cohort)
            charges.append(Charge(each.cohort, charge, vectors))
        self._revision = _STALE  # Should the commit fail, the accounts in memory are ahead of the ledger.
        with self._ledger.transaction() as database:
            revision = self._ledger.spend(database, request.study, charges, policy.gradient_budget)
            self._accounts.commit(database)
        self._revision = revision
        record.update(
            cohorts=list(cohorts),
            answers=Counter(kind_of(each.question).name for each in asked),
            vectors=sum(charge.vectors for charge in charges),
            revision=revision,
            spent=self._ledger.spent(),
            exposure=self._accounts.exposure.largest,
            outcome_exposure=self._accounts.outcomes.largest,
            rho=asdict(self._accounts.losses.largest),
        )

    def _own_questions(self, request: pb.Request) -> Iterator[_Asked]:
        for question in request.questions:
            encoded = question.SerializeToString(deterministic=True)
            digest = hashlib.sha256(encoded).digest()
            for name in question.cohorts:
                if name in self._folder.cohorts:
                    yield _Asked(question, encoded, digest, name)

    def _release(self, request: pb.Request, asked: _Asked, own: _CohortInRun) -> pb.Answer:
        question = asked.question
        released = pb.Answer() if question.HasField("universe") else own.protected.release(question)
        if isinstance(released, pb.Answer):
            return released
        words = term_of_sum(released, len(question.cohorts), own.data.cohort.name)
        # Sites of every release must derive their masks from the same bytes, or the masks do not cancel.
        context = hashlib.sha256(f"{request.study} {request.run} ".encode())
        context.update(asked.encoded)
        own.masks.apply(words, question.cohorts, context.digest() + own.universe_digest)
        return pb.Answer(sum=words.tobytes())

    def _forget(self) -> None:
        self._runs.clear()
        self._revision = self._ledger.revision()
        self._accounts = Accounts(self._ledger, self._folder.keys.noise)

    def _make_room_for(self, run: str) -> None:
        """A run that is dropped is taken up again from the ledger, should it go on."""
        others = [other for other in self._runs if other != run]
        for place, other in enumerate(reversed(others), start=1):
            if place >= _RUNS_IN_MEMORY or any(own.data.is_large for own in self._runs[other].values()):
                del self._runs[other]

    def _join(self, request: pb.Request, proposal: Proposal, policy: Policy, name: str) -> _CohortInRun:
        study = proposal.study
        data = self._cache.get(name, study.plan, policy.smallest_count)
        if study.plan.epsilon is None:  # With it, a refusal would be an exact statement about the patients.
            rules.check_size(data.cohort, policy)
        # A run is bound to all that shapes its answers, so that a mask never covers two different values.
        level = policy.noise_for(study)
        settings = [level, policy.smallest_count, policy.min_patients, policy.min_events, VERSION]
        binding = data.whole_digest + json.dumps(settings).encode() + (self._ledger.gap() if level else b"")
        is_unchanged = self._ledger.set_once(request.run, f"data of {name}", hashlib.sha256(binding).digest())
        require(is_unchanged, pb.DATA_CHANGED, f"the data, policy or software of {name} changed in this run")
        check_approved_data(self._folder, self._ledger, proposal, data)
        check_budget(self._ledger, proposal, policy, data)

        cohorts = self._runs.setdefault(request.run, {})
        self._runs.move_to_end(request.run)
        if name not in cohorts or cohorts[name].policy != policy:
            keys = self._folder.keys
            protected = self._protect(proposal, policy, data)
            public = {c: bytes.fromhex(card.masking_key) for card in study.sites for c in card.cohorts}
            cohorts[name] = _CohortInRun(data, policy, protected, Masks(name, keys.masking, public))
        return cohorts[name]

    def _protect(
        self, proposal: Proposal, policy: Policy, data: CachedCohort
    ) -> ProtectedCohort | PrivateCohort:
        study = proposal.study
        accounts = self._accounts
        members = Members.of(data.cohort, self._folder.keys.noise)
        roll = accounts.enrol(members, study.plan.endpoint, self._folder.cohorts)
        if study.plan.epsilon is not None:
            held_outside.note_demand(self._ledger, policy, data.cohort.name)
            charge = accounts.loss_charge(proposal, members.cohort, data.whole_digest, roll)
            accounts.losses.check(charge, policy)  # Now, before any other site has spent anything.
            return PrivateCohort(study, data.cohort, partial(accounts.losses.once, charge, policy))
        held_outside.check_none_held(self._folder, self._ledger, policy, study.plan, members, roll.patients)
        rules.check_allowance(study, policy, data.cohort.name, accounts.exposure.of_patients[roll.patients])
        accounts.losses.note_unprotected(roll.patients)
        return ProtectedCohort(proposal, data, policy, accounts, roll, self._folder.keys.noise)

    def _prepare(
        self,
        request: pb.Request,
        asked: _Asked,
        study: Study,
        policy: Policy,
        own: _CohortInRun,
    ) -> None:
        """Check the question, with the cohort ranked for it."""
        question = asked.question
        if question.HasField("propose"):
            return
        if question.HasField("universe"):
            rules.check_contents(question, study, policy, 0)
            rules.check_coverage(question.universe, study, own.data.cohort)
            self._settle_universe(request, question.universe.SerializeToString())
        if not own.universe_size:
            if (stored := self._ledger.fact(request.run, "universe")) is None:
                # As after a ledger was restored from a backup. This code makes the study start afresh.
                raise Refused(pb.DATA_CHANGED, "the site has no record of this run's universe")
            universe = pb.Universe.FromString(stored)
            # Another of the site's cohorts may have accepted a universe that this one refused.
            rules.check_coverage(universe, study, own.data.cohort)
            own.protected.release(pb.Question(universe=universe))
            own.universe_size = len(universe.genes)
            own.universe_digest = hashlib.sha256(stored).digest()
        if not question.HasField("universe"):
            rules.check_contents(question, study, policy, own.universe_size)
        kind = kind_of(question)
        if kind.once_per_run:
            name = f"{kind.name} {kind.step(question)} of {own.data.cohort.name}"
            is_first = self._ledger.set_once(request.run, name, asked.digest)
            require(is_first, pb.QUESTION_CHANGED, f"a second '{kind.name}' in one run")

    def _settle_universe(self, request: pb.Request, universe: bytes) -> None:
        """One approval covers one universe. Each further one would give new z-scores and new noise."""
        if not (
            self._ledger.set_once(approval_of(request.study), "universe", hashlib.sha256(universe).digest())
            and self._ledger.set_once(request.run, "universe", universe)
        ):
            raise Refused(pb.UNIVERSE_CHANGED, "the study began with other genes")


def _code_of(error: Exception) -> pb.Refusal:
    if isinstance(error, Refused):
        return error.code
    return pb.OUT_OF_MEMORY if isinstance(error, MemoryError) else pb.SITE_FAULT


def _parse(message: bytes) -> pb.Request:
    try:
        request = pb.Request.FromString(message)
    except DecodeError as error:
        raise Refused(pb.MALFORMED, "not a request") from error
    if request.protocol != PROTOCOL:
        raise Refused(pb.OTHER_PROTOCOL, f"protocol {request.protocol}, where this site speaks {PROTOCOL}")
    if not all(re.fullmatch("[0-9a-f-]{32,39}", name) for name in (request.study, request.run)):
        raise Refused(pb.MALFORMED, "no study or run is named")
    return request
