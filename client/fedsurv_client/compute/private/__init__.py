"""The exact statistics of a private study, as whole numbers.

Adding or removing one patient moves each of them by a Euclidean distance of at most `UNIT`, whatever the
question holds. docs/differential-privacy.md has the arguments.
"""

import numpy as np

from fedsurv_client.compute.private.ordering import pairs_per_patient, risk_group_table
from fedsurv_client.compute.private.parts import PARTS, Asked, ordering_score
from fedsurv_client.compute.private.patients import Patients
from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.differential.accounting import UNIT
from fedsurv_common.differential.schedule import Statistic
from fedsurv_common.wire import fedsurv_pb2 as pb


def exact_statistic(patients: Patients, question: pb.Question) -> Integers:
    message = question.private_sum
    asked = Asked(message, message.members[list(question.cohorts).index(patients.cohort.name)])
    each_patient = patients.ranked_among(tuple(message.panel or asked.member.panel))
    with np.errstate(all="ignore"):  # A warning that was raised as an error would tell of a patient.
        statistic = Statistic(message.statistic)
        if statistic is Statistic.CONCORDANCE:
            scores = np.array([ordering_score(patient, asked) for patient in each_patient])
            return pairs_per_patient(scores, patients)
        if statistic is Statistic.RISK_GROUPS:
            scores = np.array([ordering_score(patient, asked) for patient in each_patient])
            return risk_group_table(scores, patients)

        # One patient at a time, so that not even the last digit of her part depends on another.
        total = np.zeros(message.length, dtype=np.int64)
        for patient in each_patient:
            total += bounded(PARTS[statistic](patient, asked))
        return total


def bounded(part: Floats) -> Integers:
    """The part in multiples of 1 / UNIT, and never longer than UNIT. The last check is exact."""
    length = float(np.sqrt(np.square(part).sum()))
    if not np.isfinite(length):
        return np.zeros(len(part), dtype=np.int64)
    whole = (part * (UNIT / max(length, 1.0))).astype(np.int64)  # This rounds towards zero.
    return whole if np.square(whole).sum() <= UNIT**2 else np.zeros(len(part), dtype=np.int64)
