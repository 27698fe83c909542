"""A private study on cohorts in this process. Each adds its site's noise, but keeps no account."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from fedsurv_client.data.cohort import Cohort
from fedsurv_client.privacy.private_release import PrivateCohort
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.consortium import Answers, describe_round
from fedsurv_server.exchange.traffic import Traffic


class SimulatedSites:
    pool = None

    def __init__(self, study: Study, cohorts: Sequence[Cohort], notify: Callable[[str], None]) -> None:
        self.study = study
        self._notify = notify
        self._rounds = 0
        self._cohorts = {
            cohort.name: PrivateCohort(study, cohort, lambda step, question, draw: draw())
            for cohort in cohorts
        }

    @property
    def site_versions(self) -> Mapping[str, str]:
        return {}

    @property
    def traffic(self) -> Traffic:
        return Traffic(self._rounds, 0.0, 0)

    def ask(self, questions: Sequence[pb.Question]) -> list[Answers]:
        self._rounds += 1
        self._notify(describe_round(self._rounds, questions))
        return [self._answer(question) for question in questions]

    def _answer(self, question: pb.Question) -> Answers:
        parts = {name: self._cohorts[name].release(question) for name in question.cohorts}
        messages = {name: part for name, part in parts.items() if isinstance(part, pb.Answer)}
        if messages:
            return Answers(by_cohort=messages)
        return Answers(sum=np.array(list(parts.values())).sum(axis=0))
