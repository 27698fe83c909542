"""A consortium of sites on other machines."""

import hashlib
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from fedsurv_common.errors import FedsurvError
from fedsurv_common.questions import KINDS, kind_of
from fedsurv_common.questions.kind import Mechanism
from fedsurv_common.refusals import Refused
from fedsurv_common.study import Study
from fedsurv_common.version import VERSION, release
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import PROTOCOL, from_fixed_point
from fedsurv_server.exchange.checkpoint import Checkpoint
from fedsurv_server.exchange.consortium import Answers, describe_round
from fedsurv_server.exchange.replies import read_reply, size_limit, sum_bytes
from fedsurv_server.exchange.traffic import Release, Traffic
from fedsurv_server.exchange.transport import Transport

_LONGEST_PAUSE = 30.0  # Between asking for approvals. Each time leaves a line in a site's audit log.
# A site would refuse the same run for ever, so the same command must start another.
_ENDS_THE_RUN = (pb.DATA_CHANGED, pb.UNIVERSE_CHANGED, pb.QUESTION_CHANGED)


class RemoteConsortium:
    pool = None

    def __init__(
        self,
        study: Study,
        transport: Transport,
        checkpoint: Checkpoint,
        notify: Callable[[str], None],
        patience: float,
    ) -> None:
        self.study, self._transport, self._checkpoint = study, transport, checkpoint
        self._notify, self._patience = notify, patience
        self._site_of = {cohort: card.name for card in study.sites for cohort in card.cohorts}
        self._universe_size = self._rounds = self._asked_bytes = 0
        self._replies: Counter[tuple[str, bool]] = Counter()  # By kind, and whether masked.
        self._reply_bytes: Counter[tuple[str, bool]] = Counter()
        self._noisy = False
        self._noisy_messages: set[str] = set()  # The kinds whose answers said that they have noise.

    @property
    def traffic(self) -> Traffic:
        releases = tuple(
            Release(
                KINDS[kind].release,
                count,
                masked,
                kind in self._noisy_messages
                or KINDS[kind].mechanism is Mechanism.DISCRETE_GAUSSIAN
                or (self._noisy and KINDS[kind].mechanism in (Mechanism.GENE_NOISE, Mechanism.RESULT_NOISE)),
                self._reply_bytes[kind, masked],
            )
            for (kind, masked), count in self._replies.items()
        )
        return Traffic(self._rounds, 0.0, self._asked_bytes + self._reply_bytes.total(), releases)

    @property
    def run(self) -> str:
        return self._checkpoint.run

    @property
    def site_versions(self) -> Mapping[str, str]:
        return dict(sorted(self._transport.versions.items()))

    def ask(self, questions: Sequence[pb.Question]) -> list[Answers]:
        self._rounds += 1
        self._tell(describe_round(self._rounds, questions))
        if questions[0].HasField("universe"):
            self._universe_size = len(questions[0].universe.genes)
        # A resumed study proposes itself anew, so that the sites check their approval and their data.
        replayable = not questions[0].HasField("propose")
        digest = hashlib.sha256(
            pb.Request(questions=questions).SerializeToString(deterministic=True)
        ).digest()
        if (recalled := self._checkpoint.recall(digest)) is not None:
            combined = pb.Reply.FromString(recalled)
        else:
            combined = self._combine(questions, self._exchange(questions))
            if replayable:
                self._checkpoint.record(digest, combined.SerializeToString())
        answers = iter(combined.answers)
        return [self._account(q, [next(answers) for _ in range(self._answer_count(q))]) for q in questions]

    def _exchange(self, questions: Sequence[pb.Question]) -> dict[str, Sequence[pb.Answer]]:
        places: dict[str, list[int]] = {}
        for place, question in enumerate(questions):
            for cohort in question.cohorts:
                places.setdefault(self._site_of[cohort], []).append(place)
        encoded = {
            each: self._request(questions, each) for each in {tuple(sorted({*p})) for p in places.values()}
        }
        requests = {site: encoded[tuple(sorted({*own}))] for site, own in places.items()}
        asked = {site: [questions[place] for place in own] for site, own in places.items()}
        limit = max(size_limit(own, self._universe_size) for own in asked.values())

        answers, start = {}, time.monotonic()
        while True:
            for site, reply in self._transport.exchange(requests, limit).items():
                try:
                    answers[site] = read_reply(site, requests[site], reply, asked[site], self._universe_size)
                except Refused as refusal:
                    if refusal.code in _ENDS_THE_RUN:
                        self._checkpoint.discard()
                    self._blame_versions(site, refusal)
                    if refusal.code != pb.AWAITING_APPROVAL:
                        raise
            requests = {site: request for site, request in requests.items() if site not in answers}
            if not requests:
                return answers
            self._wait_for_approval(sorted(requests), time.monotonic() - start)

    def _blame_versions(self, site: str, refusal: Refused) -> None:
        """A site cannot make sense of a plan or a question from a later release. Name who must upgrade."""
        if refusal.code not in (pb.OTHER_PROTOCOL, pb.MALFORMED):
            return
        versions = self.site_versions
        older = {name: version for name, version in versions.items() if release(version) < release(VERSION)}
        if site in older:
            listed = ", ".join(f"{name} (now {version})" for name, version in older.items())
            raise Refused(
                refusal.code,
                f"{site} refused: the plan needs more than fedsurv {older[site]} can do. These sites must "
                f"upgrade to {VERSION}: {listed}. Until then, use only what their release knows in the plan.",
            )
        if release(versions.get(site, VERSION)) > release(VERSION):
            raise Refused(
                refusal.code, f"{site} refused: it runs fedsurv {versions[site]}. Upgrade the coordinator."
            )

    def _request(self, questions: Sequence[pb.Question], places: Sequence[int]) -> bytes:
        own = [questions[place] for place in places]
        request = pb.Request(
            protocol=PROTOCOL, study=self.study.hash, run=self._checkpoint.run, questions=own
        )
        return request.SerializeToString(deterministic=True)

    def _wait_for_approval(self, sites: Sequence[str], waited: float) -> None:
        if waited > self._patience:
            raise FedsurvError(
                f"After {self._patience:g} s, study {self.study.hash} still lacks the approval of "
                f"{', '.join(sites)}. It stays in their `fedsurv site review`. Run the same command once "
                "they have approved."
            )
        self._tell(f"study {self.study.hash} waits for approval from {', '.join(sites)}")
        time.sleep(min(0.5 + waited / 10, _LONGEST_PAUSE))

    def _combine(
        self, questions: Sequence[pb.Question], by_site: Mapping[str, Sequence[pb.Answer]]
    ) -> pb.Reply:
        """One answer for each sum, and one for each cohort otherwise."""
        remaining, combined = {site: iter(answers) for site, answers in by_site.items()}, pb.Reply()
        for question in questions:
            parts = [next(remaining[self._site_of[cohort]]) for cohort in question.cohorts]
            if not (size := sum_bytes(question, self._universe_size)):
                combined.answers.extend(parts)
                continue
            total = np.zeros(size // 8, dtype="<u8")
            for part in parts:
                total += np.frombuffer(part.sum, dtype="<u8")
            if total[-1]:
                raise FedsurvError(
                    f"The masks of {', '.join(question.cohorts)} do not cancel, so the sum was refused. "
                    "Have each site run `fedsurv site doctor`. Then the same command resumes the study."
                )
            combined.answers.add(sum=total.tobytes())
        return combined

    def _answer_count(self, question: pb.Question) -> int:
        return 1 if sum_bytes(question, self._universe_size) else len(question.cohorts)

    def _account(self, question: pb.Question, parts: Sequence[pb.Answer]) -> Answers:
        """Traffic is counted here, so that a resumed study reports the same as an undisturbed one."""
        kind = kind_of(question)
        members = len(question.cohorts)
        size = sum_bytes(question, self._universe_size)
        self._asked_bytes += question.ByteSize() * len({self._site_of[cohort] for cohort in question.cohorts})
        if kind.mechanism is not Mechanism.NONE:
            release = kind.name, size > 0 and members > 1
            self._replies[release] += members
            self._reply_bytes[release] += size * members or sum(part.ByteSize() for part in parts)
        if not size:
            if any(part.expansions.noisy or part.assessment.noisy for part in parts):
                self._noisy_messages.add(kind_of(question).name)
            return Answers(by_cohort=dict(zip(question.cohorts, parts, strict=True)))
        total = from_fixed_point(np.frombuffer(parts[0].sum, dtype="<u8"))
        self._noisy |= question.HasField("gradients") and bool(total[-2:].any())
        return Answers(sum=total)

    def _tell(self, progress: str) -> None:
        self._notify(progress)
        self._transport.report(progress)
