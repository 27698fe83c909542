"""The one way in to a site: checks each request, has it answered, masks the sums, and logs it all."""

import hashlib
import json
import logging
import re
import threading
from collections import Counter
from dataclasses import dataclass

from google.protobuf.message import DecodeError
from pydantic import ValidationError

from fedsurv_client.compute.participant import Participant, Protection
from fedsurv_client.data.cache import CohortCache
from fedsurv_client.folder import POLICY, SiteFolder
from fedsurv_client.privacy import rules
from fedsurv_client.privacy.audit import AuditLog
from fedsurv_client.privacy.consent import is_from_newer_version
from fedsurv_client.privacy.ledger import Charge, Ledger, approval_of
from fedsurv_client.privacy.policy import Policy
from fedsurv_common.errors import FedsurvError
from fedsurv_common.identity import derive_key, fingerprint
from fedsurv_common.masking import Masks
from fedsurv_common.refusals import Refused
from fedsurv_common.study import Study
from fedsurv_common.version import VERSION
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import PROTOCOL

_RUNS_IN_MEMORY = 2
_log = logging.getLogger("fedsurv.site")


@dataclass
class _Seat:
    """A cohort's place in a run."""

    participant: Participant
    masks: Masks
    universe_size: int = 0
    universe_digest: bytes = b""


class Gatekeeper:
    def __init__(self, folder: SiteFolder) -> None:
        self._folder, self._holdings = folder, CohortCache(folder.cohorts)
        self._ledger, self._audit = Ledger(folder.path), AuditLog(folder.path)
        self._runs: dict[str, dict[str, _Seat]] = {}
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
        seats = {name: self._seat(request.run, study, policy, name) for name in {name for _, name in asked}}

        digests, charges = [], []
        for question, name in asked:
            context = f"{request.study} {request.run} ".encode() + question.SerializeToString(
                deterministic=True
            )
            digests.append(hashlib.sha256(context).digest())
            vectors = self._prepare(request.run, question, digests[-1], seats[name], policy)
            charges.append(Charge(name, digests[-1], vectors))
        self._ledger.spend(charges, policy.gradient_budget)

        for (question, name), digest in zip(asked, digests, strict=True):
            answer = (
                pb.Answer() if question.HasField("universe") else seats[name].participant.answer(question)
            )
            if isinstance(answer, pb.Answer):
                reply.answers.append(answer)
            else:
                # The run is bound to the data, so a mask that is bound to all the rest covers one value only.
                seats[name].masks.apply(answer, question.cohorts, digest + seats[name].universe_digest)
                reply.answers.add(sum=answer.tobytes())
        kinds = Counter(question.WhichOneof("kind") for question, _ in asked)
        record.update(cohorts=sorted(seats), answers=kinds, vectors=sum(charge.vectors for charge in charges))

    def _admit(self, request: pb.Request) -> tuple[Study, Policy]:
        """No patient's file is opened before this passes."""
        for question in request.questions:
            if question.HasField("propose"):
                self._receive(question.propose.study, request.study)
        proposal = self._ledger.proposal(request.study)
        if proposal is None:
            raise Refused(pb.OUTSIDE_PLAN, "no such study was proposed")
        if proposal.outdated:
            raise Refused(pb.OTHER_PROTOCOL, "the study was proposed to another version of fedsurv")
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
        if fingerprint(text.encode()) != claimed_hash:
            raise Refused(pb.WRONG_ROSTER, "the proposal does not match the study's hash")
        try:
            study = Study.model_validate_json(text)
        except ValidationError as error:
            code = pb.OTHER_PROTOCOL if is_from_newer_version(error) else pb.MALFORMED
            raise Refused(code, f"the proposal is no study: {error.errors()[0]['msg']}") from error
        if study.hash != claimed_hash:
            raise Refused(pb.OTHER_PROTOCOL, "the proposal lacks keys that this version of fedsurv has")
        rules.check_roster(study, self._folder)
        self._ledger.receive(study)

    def _seat(self, run: str, study: Study, policy: Policy, name: str) -> _Seat:
        holding = self._holdings.get(name, study.plan)
        rules.check_size(holding.cohort, policy)
        settings = [
            policy.noise_for(study),
            policy.smallest_count,
            policy.min_patients,
            policy.min_events,
            VERSION,
        ]
        binding = hashlib.sha256(
            holding.digest + holding.covariates_digest + json.dumps(settings).encode()
        ).digest()
        if not self._ledger.settle(run, f"data of {name}", binding):
            raise Refused(
                pb.DATA_CHANGED, f"the data, policy or software of {name} changed since the run began"
            )

        seats = self._runs[run] = self._runs.pop(run, {})
        while len(self._runs) > _RUNS_IN_MEMORY:
            del self._runs[next(iter(self._runs))]
        if name not in seats:
            keys = self._folder.keys
            protection = Protection(policy, derive_key(keys.noise, holding.digest))
            public = {c: bytes.fromhex(card.masking_key) for card in study.sites for c in card.cohorts}
            seats[name] = _Seat(
                Participant(study, holding.cohort, protection), Masks(name, keys.masking, public)
            )
        return seats[name]

    def _prepare(self, run: str, question: pb.Question, digest: bytes, seat: _Seat, policy: Policy) -> int:
        """Check the question, with the cohort ranked for it. Returns its cost in weight vectors."""
        study, cohort = seat.participant.study, seat.participant.cohort
        if question.HasField("propose"):
            return 0
        if question.HasField("universe"):
            rules.check_universe(question.universe, study, cohort)
            self._settle_universe(run, study, question.universe.SerializeToString())
        if not seat.universe_size:
            if (stored := self._ledger.fact(run, "universe")) is None:
                # As after a ledger was restored from a backup. This code makes the study start afresh.
                raise Refused(pb.DATA_CHANGED, "the site has no record of this run's universe")
            universe = pb.Universe.FromString(stored)
            rules.check_universe(universe, study, cohort)
            seat.participant.rank(universe)
            seat.universe_size, seat.universe_digest = len(universe.genes), hashlib.sha256(stored).digest()
        vectors = rules.check_contents(question, study, policy, cohort.name, seat.universe_size)
        if question.HasField("evaluate") and not self._ledger.settle(
            run, f"evaluation of {cohort.name}", digest
        ):
            raise Refused(pb.OUTSIDE_PLAN, "a second evaluation in one run")
        return vectors

    def _settle_universe(self, run: str, study: Study, universe: bytes) -> None:
        """One approval covers one universe. Each further one would give new z-scores and new noise."""
        if not (
            self._ledger.settle(approval_of(study.hash), "universe", hashlib.sha256(universe).digest())
            and self._ledger.settle(run, "universe", universe)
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
