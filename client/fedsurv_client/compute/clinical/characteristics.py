"""One cohort's column of Table 1."""

from collections import Counter
from math import nan

import numpy as np

from fedsurv_client.compute.clinical.columns_in_use import Columns
from fedsurv_client.compute.clinical.safeguards import Column, Safeguards
from fedsurv_client.compute.evaluation.time_scale import in_study_unit
from fedsurv_client.data.cohort import Cohort
from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.plan import Plan
from fedsurv_common.questions.clinical import described_columns
from fedsurv_common.statistics.kaplan_meier import survival
from fedsurv_common.wire import fedsurv_pb2 as pb


def describe(cohort: Cohort, columns: Columns, plan: Plan, safeguards: Safeguards) -> pb.Answer:
    time, unit = in_study_unit(cohort, plan)
    competing = np.zeros(len(time), dtype=bool) if cohort.competing is None else cohort.competing
    alive = ~cohort.event & ~competing
    tells_competing = safeguards.smallest_count == 1 or (
        min(competing.sum(), alive.sum()) >= safeguards.smallest_count
    )
    described = pb.Characteristics(
        patients=len(time),
        columns=[_characteristic(name, columns[name], safeguards) for name in described_columns(plan)],
        median_follow_up=_median_follow_up(time, alive, safeguards),
        time_unit=unit,
        competing_known=cohort.competing is not None,
        competing_deaths=int(competing.sum()) if tells_competing else 0,
        smallest_count=safeguards.smallest_count,
    )
    return pb.Answer(characteristics=described)


def _characteristic(name: str, column: Column, safeguards: Safeguards) -> pb.Characteristic:
    described = pb.Characteristic(name=name, other=column.other, missing=column.missing)
    if column.levels is not None:
        described.levels.update(Counter(each for each in column.levels.tolist() if isinstance(each, str)))
    if column.numbers is not None:
        numbers = column.numbers.to_numpy()
        described.mean, described.deviation = safeguards.mean_and_deviation(numbers[~np.isnan(numbers)])
    return described


def _median_follow_up(time: Floats, alive: Flags, safeguards: Safeguards) -> float:
    """Reverse Kaplan-Meier (Schemper and Smith, 1996): the first time at which half would have been lost."""
    times = np.unique(time[alive])
    reached = times[survival(time, alive, times) <= 0.5 + 1e-12]
    if not len(reached):
        return nan
    support = min(np.sum(alive & (time <= reached[0])), np.sum(time >= reached[0]))
    return safeguards.to_two_digits(float(reached[0])) if support >= safeguards.smallest_count else nan
