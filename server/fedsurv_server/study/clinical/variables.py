"""From the cohorts' characteristics to one coding of the plan's covariates."""

from collections.abc import Iterable, Sequence

from fedsurv_common.errors import FedsurvError
from fedsurv_common.questions.clinical import MOST_TERMS
from fedsurv_common.risk.coding import Variable, term_names
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.results.clinical.table_one import (
    column_in,
    pooled_levels,
    pooled_mean_and_deviation,
)

_LEAST_PATIENTS_PER_LEVEL = 10  # Over all cohorts. With fewer, a level often has no event, and no estimate.
# In standard deviations. Sites pull their extreme values in, so the fit tells nothing of values beyond this,
# and a patient's risk must not be extrapolated there.
_REACH = 3


def agree_on_coding(names: Sequence[str], cohorts: Iterable[pb.Characteristics]) -> tuple[Variable, ...]:
    """A covariate is left out if no cohort has it, or if it is the same for all patients."""
    cohorts = list(cohorts)
    distinct = {name.casefold(): name for name in names}.values()
    variables = tuple(filter(None, (_variable(name, cohorts) for name in distinct)))
    if (terms := len(term_names(variables))) > MOST_TERMS:
        raise FedsurvError(
            f"The covariates make {terms} terms, and a model can have {MOST_TERMS}. Name fewer covariates."
        )
    return variables


def _variable(name: str, cohorts: Sequence[pb.Characteristics]) -> Variable | None:
    """Numbers or text, whichever more patients have."""
    columns = [(described.patients, column_in(described, name)) for described in cohorts]
    with_numbers = sum(patients - each.missing for patients, each in columns if each.HasField("mean"))
    with_text = sum(sum(each.levels.values()) for _, each in columns if not each.HasField("mean"))
    if with_numbers > with_text:
        mean, deviation = pooled_mean_and_deviation(name, cohorts)
        varies = deviation > 1e-9 * abs(mean)
        # A number with few values, such as a rare 1 among zeros, has no extremes to pull in.
        has_many_values = any(each.HasField("mean") and not each.levels for _, each in columns)
        is_pulled_in = has_many_values and any(each.smallest_count > 1 for each in cohorts)
        reach = _REACH * deviation if is_pulled_in else None
        return Variable(name=name, means=(mean,), deviation=deviation, reach=reach) if varies else None
    counts = {level: n for level, n in pooled_levels(name, cohorts).items() if n >= _LEAST_PATIENTS_PER_LEVEL}
    if len(counts) < 2:
        return None
    shares = [count / sum(counts.values()) for count in counts.values()]
    return Variable(name=name, levels=tuple(counts), means=tuple(shares[1:]))
