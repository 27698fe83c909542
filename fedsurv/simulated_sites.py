"""A private study on cohorts in this process. Each adds its site's noise, but keeps no account."""

from collections.abc import Sequence

import numpy as np

from fedsurv_client.data.cohort import Cohort
from fedsurv_client.privacy.private_release import PrivateCohort
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.consortium import Answers


class SimulatedSites:
    def __init__(self, study: Study, cohorts: Sequence[Cohort]) -> None:
        self._cohorts = {
            cohort.name: PrivateCohort(study, cohort, lambda step, question, draw: draw())
            for cohort in cohorts
        }

    def ask(self, questions: Sequence[pb.Question]) -> list[Answers]:
        return [self._answer(question) for question in questions]

    def _answer(self, question: pb.Question) -> Answers:
        parts = {name: self._cohorts[name].release(question) for name in question.cohorts}
        messages = {name: part for name, part in parts.items() if isinstance(part, pb.Answer)}
        if messages:
            return Answers(by_cohort=messages)
        return Answers(sum=np.array(list(parts.values())).sum(axis=0))
