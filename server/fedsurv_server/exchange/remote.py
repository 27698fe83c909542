"""A consortium of sites on other machines."""

import hashlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial

import numpy as np

from fedsurv_common.errors import FedsurvError
from fedsurv_common.refusals import Refused
from fedsurv_common.study import Study
from fedsurv_common.version import VERSION, release
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import PROTOCOL, from_fixed_point
from fedsurv_server.exchange.checkpoint import Checkpoint
from fedsurv_server.exchange.consortium import Answers, describe_round
from fedsurv_server.exchange.replies import read_reply, size_limit, sum_bytes
from fedsurv_server.exchange.traffic import Traffic, TrafficMeter
from fedsurv_server.exchange.transport import Transport

_LONGEST_PAUSE = 30.0  # Between asking for approvals. Each time leaves a line in a site's audit log.
# A site would refuse the same run for ever, so the same command must start another.
_ENDS_THE_RUN = (pb.DATA_CHANGED, pb.UNIVERSE_CHANGED, pb.QUESTION_CHANGED)


class RemoteConsortium:
    """Sends each round over a transport, checks the replies, adds up masked sums, and keeps a checkpoint."""

    pool = None

    def __init__(
        self,
        study: Study,
        transport: Transport,
        checkpoint: Checkpoint,
        notify: Callable[[str], None],
        patience: float,
    ) -> None:
        self.study = study
        self._transport = transport
        self._checkpoint = checkpoint
        self._notify = notify
        self._patience = patience
        self._site_of = {cohort: card.name for card in study.sites for cohort in card.cohorts}
        self._universe_size = 0
        self._meter = TrafficMeter()

    @property
    def traffic(self) -> Traffic:
        return self._meter.total()

    @property
    def run(self) -> str:
        return self._checkpoint.run

    @property
    def site_versions(self) -> Mapping[str, str]:
        return dict(sorted(self._transport.versions.items()))

    def ask(self, questions: Sequence[pb.Question]) -> list[Answers]:
        self._meter.rounds += 1
        self._tell(describe_round(self._meter.rounds, questions))
        if questions[0].HasField("universe"):
            self._universe_size = len(questions[0].universe.genes)
        # A resumed study proposes itself anew, so that the sites check their approval and their data.
        replayable = not questions[0].HasField("propose")
        encoded = pb.Request(questions=questions).SerializeToString(deterministic=True)
        digest = hashlib.sha256(encoded).digest()
        if (recalled := self._checkpoint.recall(digest)) is not None:
            combined = pb.Reply.FromString(recalled)
        else:
            combined = self._combine(questions, self._exchange(questions))
            if replayable:
                self._checkpoint.record(digest, combined.SerializeToString())
        answers = iter(combined.answers)
        return [self._take_answers(question, answers) for question in questions]

    def _exchange(self, questions: Sequence[pb.Question]) -> dict[str, Sequence[pb.Answer]]:
        """Each site's answers, once all sites have approved the study and replied."""
        # A site that holds several of a question's cohorts gets it once, and answers it once for each.
        places: dict[str, list[int]] = {}
        for place, question in enumerate(questions):
            for cohort in question.cohorts:
                places.setdefault(self._site_of[cohort], []).append(place)
        request_for = cache(partial(self._request, questions))  # Most sites get the very same request.
        requests = {site: request_for(tuple(sorted(set(own)))) for site, own in places.items()}
        asked = {site: [questions[place] for place in own] for site, own in places.items()}
        limit = max(size_limit(own, self._universe_size) for own in asked.values())

        answers = {}
        start = time.monotonic()
        while True:
            for site, reply in self._transport.exchange(requests, limit).items():
                try:
                    answers[site] = read_reply(site, requests[site], reply, asked[site], self._universe_size)
                except Refused as refusal:
                    if refusal.code in _ENDS_THE_RUN:
                        self._checkpoint.discard()
                    self._raise_if_releases_differ(site, refusal)
                    if refusal.code != pb.AWAITING_APPROVAL:
                        raise
            requests = {site: request for site, request in requests.items() if site not in answers}
            if not requests:
                return answers
            self._wait_for_approval(sorted(requests), time.monotonic() - start)

    def _raise_if_releases_differ(self, site: str, refusal: Refused) -> None:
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
        remaining = {site: iter(answers) for site, answers in by_site.items()}
        combined = pb.Reply()
        for question in questions:
            parts = [next(remaining[self._site_of[cohort]]) for cohort in question.cohorts]
            if not (size := sum_bytes(question, self._universe_size)):
                combined.answers.extend(parts)
                continue
            total = np.zeros(size // 8, dtype="<u8")
            for part in parts:
                total += np.frombuffer(part.sum, dtype="<u8")
            if total[-1]:  # Each part ends in a zero, which the masks cover like any other value.
                raise FedsurvError(
                    f"The masks of {', '.join(question.cohorts)} do not cancel, so the sum was refused. "
                    "Have each site run `fedsurv site doctor`. Then the same command resumes the study."
                )
            combined.answers.add(sum=total.tobytes())
        return combined

    def _take_answers(self, question: pb.Question, combined: Iterator[pb.Answer]) -> Answers:
        """Traffic is counted here, so that a resumed study reports the same as an undisturbed one."""
        sites = {self._site_of[cohort] for cohort in question.cohorts}
        self._meter.count_question(question, len(sites))
        if sum_bytes(question, self._universe_size):
            words = np.frombuffer(next(combined).sum, dtype="<u8")
            total = from_fixed_point(words)
            self._meter.count_sum(question, total, words.nbytes)
            return Answers(sum=total)
        by_cohort = {cohort: next(combined) for cohort in question.cohorts}
        self._meter.count_messages(question, by_cohort.values())
        return Answers(by_cohort=by_cohort)

    def _tell(self, progress: str) -> None:
        self._notify(progress)
        self._transport.report(progress)
