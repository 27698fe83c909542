"""The one way in to a site: checks each request, has it answered, masks the sums, and logs it all."""

import hashlib
import json
import logging
import re
import threading
from collections import Counter, OrderedDict
from dataclasses import dataclass

from google.protobuf.message import DecodeError

from fedsurv_client.data.cache import CohortCache
from fedsurv_client.data.cohort import Cohort
from fedsurv_client.folder import POLICY, SiteFolder
from fedsurv_client.privacy import rules
from fedsurv_client.privacy.audit import AuditLog
from fedsurv_client.privacy.ledger import Charge, Ledger, approval_of
from fedsurv_client.privacy.policy import Policy
from fedsurv_client.privacy.proposal import Proposal
from fedsurv_client.privacy.release import ProtectedCohort
from fedsurv_common.errors import FedsurvError
from fedsurv_common.identity import derive_key
from fedsurv_common.masking import Masks
from fedsurv_common.questions import kind_of
from fedsurv_common.refusals import Refused, require
from fedsurv_common.study import Study
from fedsurv_common.version import VERSION
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import PROTOCOL, term_of_sum

_RUNS_IN_MEMORY = 2
_log = logging.getLogger("fedsurv.site")


@dataclass
class _CohortInRun:
    cohort: Cohort
    protected: ProtectedCohort
    masks: Masks
    universe_size: int = 0
    universe_digest: bytes = b""


class Gatekeeper:
    def __init__(self, folder: SiteFolder) -> None:
        self._folder = folder
        self._cache = CohortCache(folder.cohorts)
        self._ledger = Ledger(folder.path)
        self._audit = AuditLog(folder.path)
        self._runs: OrderedDict[str, dict[str, _CohortInRun]] = OrderedDict()  # The last used comes last.
        self._one_at_a_time = threading.Lock()

    def respond(self, message: bytes) -> bytes:
        """The same request always gets the same reply. Raises OSError if the site cannot keep its records."""
        digest = hashlib.sha256(message).digest()
        reply = pb.Reply(protocol=PROTOCOL, request=digest)
        with self._one_at_a_time:
            self._audit.append("request", request=digest.hex(), size=len(message))
            record: dict[str, object] = {"request": digest.hex()}
            try:
                self._answer(_parse(message), reply, record)
            except OSError:
                raise
            except Exception as error:
                if not isinstance(error, Refused):
                    _log.exception("A request met a fault")
                code = error.code if isinstance(error, Refused) else pb.SITE_FAULT
                self._audit.append("refusal", **record, code=pb.Refusal.Name(code), detail=str(error)[:2000])
                return pb.Reply(protocol=PROTOCOL, request=digest, refusal=code).SerializeToString()
            encoded = reply.SerializeToString(deterministic=True)
            self._audit.append(
                "release", **record, size=len(encoded), reply=hashlib.sha256(encoded).hexdigest()
            )
            return encoded

    def _answer(self, request: pb.Request, reply: pb.Reply, record: dict[str, object]) -> None:
        record.update(study=request.study, run=request.run)
        study, policy = self._admit(request)
        for question in request.questions:
            rules.check_scope(question, study)
        asked = [(q, name) for q in request.questions for name in q.cohorts if name in self._folder.cohorts]
        cohorts = {name: self._join(request, study, policy, name) for name in {name for _, name in asked}}

        digests, charges = [], []
        for question, name in asked:
            digest = hashlib.sha256(f"{request.study} {request.run} ".encode())
            digest.update(question.SerializeToString(deterministic=True))
            digests.append(digest.digest())
            self._prepare(request, question, digests[-1], study, policy, cohorts[name])
            charges.append(Charge(name, digests[-1], kind_of(question).vectors(question, name)))
        self._ledger.spend(charges, policy.gradient_budget)

        for (question, name), context in zip(asked, digests, strict=True):
            own = cohorts[name]
            released = pb.Answer() if question.HasField("universe") else own.protected.release(question)
            if isinstance(released, pb.Answer):
                reply.answers.append(released)
            else:
                words = term_of_sum(released, len(question.cohorts), name)
                # The run is bound to the data, so a mask that is bound to all the rest covers one value only.
                own.masks.apply(words, question.cohorts, context + own.universe_digest)
                reply.answers.add(sum=words.tobytes())
        kinds = Counter(kind_of(question).name for question, _ in asked)
        record.update(
            cohorts=sorted(cohorts), answers=kinds, vectors=sum(charge.vectors for charge in charges)
        )

    def _admit(self, request: pb.Request) -> tuple[Study, Policy]:
        """No patient's file is opened before this passes."""
        for question in request.questions:
            if question.HasField("propose"):
                self._receive(question.propose.study, request.study)
        proposal = self._ledger.proposal(request.study)
        if proposal is None:
            raise Refused(pb.OUTSIDE_PLAN, "no such study was proposed")
        if request.run not in self._runs:  # The site's settings may have changed since it approved.
            rules.check_roster(proposal.study, self._folder)
        try:
            policy = Policy.load(self._folder.path / POLICY)
        except FedsurvError as error:
            raise Refused(pb.POLICY_UNREADABLE, str(error)) from error
        if objection := policy.objection(proposal.study):
            raise objection
        if proposal.standing != "approved":
            code = pb.REVOKED if proposal.standing == "revoked" else pb.AWAITING_APPROVAL
            raise Refused(code, f"the study is {proposal.standing}")
        if not self._ledger.settle(request.run, "study", request.study.encode()):
            raise Refused(pb.OUTSIDE_PLAN, "the run belongs to another study")
        return proposal.study, policy

    def _receive(self, text: str, claimed_hash: str) -> None:
        proposal = Proposal.of(text)
        require(
            proposal.hash == claimed_hash, pb.WRONG_ROSTER, "the proposal does not match the study's hash"
        )
        rules.check_roster(proposal.study, self._folder)
        self._ledger.receive(proposal)

    def _join(self, request: pb.Request, study: Study, policy: Policy, name: str) -> _CohortInRun:
        cached = self._cache.get(name, study.plan)
        rules.check_size(cached.cohort, policy)
        settings = [policy.noise_for(study), policy.smallest_count, policy.min_patients, policy.min_events]
        binding = cached.digest + cached.covariates_digest + json.dumps([*settings, VERSION]).encode()
        if not self._ledger.settle(request.run, f"data of {name}", hashlib.sha256(binding).digest()):
            raise Refused(
                pb.DATA_CHANGED, f"the data, policy or software of {name} changed since the run began"
            )

        cohorts = self._runs.setdefault(request.run, {})
        self._runs.move_to_end(request.run)
        if len(self._runs) > _RUNS_IN_MEMORY:
            self._runs.popitem(last=False)
        if name not in cohorts:
            keys = self._folder.keys
            protected = ProtectedCohort(study, cached.cohort, policy, derive_key(keys.noise, cached.digest))
            public = {c: bytes.fromhex(card.masking_key) for card in study.sites for c in card.cohorts}
            cohorts[name] = _CohortInRun(cached.cohort, protected, Masks(name, keys.masking, public))
        return cohorts[name]

    def _prepare(
        self,
        request: pb.Request,
        question: pb.Question,
        digest: bytes,
        study: Study,
        policy: Policy,
        own: _CohortInRun,
    ) -> None:
        """Check the question, with the cohort ranked for it."""
        if question.HasField("propose"):
            return
        if question.HasField("universe"):
            rules.check_contents(question, study, policy, 0)
            rules.check_coverage(question.universe, study, own.cohort)
            self._settle_universe(request, question.universe.SerializeToString())
        if not own.universe_size:
            if (stored := self._ledger.fact(request.run, "universe")) is None:
                # As after a ledger was restored from a backup. This code makes the study start afresh.
                raise Refused(pb.DATA_CHANGED, "the site has no record of this run's universe")
            universe = pb.Universe.FromString(stored)
            rules.check_coverage(universe, study, own.cohort)
            own.protected.release(pb.Question(universe=universe))
            own.universe_size = len(universe.genes)
            own.universe_digest = hashlib.sha256(stored).digest()
        if not question.HasField("universe"):
            rules.check_contents(question, study, policy, own.universe_size)
        kind = kind_of(question)
        if kind.once_per_run:
            is_first = self._ledger.settle(request.run, f"{kind.name} of {own.cohort.name}", digest)
            require(is_first, pb.QUESTION_CHANGED, f"a second '{kind.name}' in one run")

    def _settle_universe(self, request: pb.Request, universe: bytes) -> None:
        """One approval covers one universe. Each further one would give new z-scores and new noise."""
        if not (
            self._ledger.settle(approval_of(request.study), "universe", hashlib.sha256(universe).digest())
            and self._ledger.settle(request.run, "universe", universe)
        ):
            raise Refused(pb.UNIVERSE_CHANGED, "the study began with other genes")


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
