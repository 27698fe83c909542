"""How a cohort was read, in lines for the people at its site. They may name samples, so none may leave."""

from collections.abc import Collection

from fedsurv_client.data.checks.follow_up import median_follow_up
from fedsurv_client.data.cohort import Cohort


def describe_reading(cohort: Cohort, covariates: Collection[str] = ()) -> list[tuple[str, str]]:
    """Pairs of a topic and a sentence: the columns, coding, unit, counts, who was left out, and warnings.

    The warnings include those about `covariates`, which are the ones that a study uses.
    """
    return [
        ("patients", f"{len(cohort.time):,}, with {cohort.event.sum():,} events"),
        *cohort.how_read.items(),
        ("follow-up", describe_follow_up(median_follow_up(cohort.time, cohort.event), cohort.time_unit)),
        ("left out", describe_left_out(cohort.left_out)),
        *(("warning", warning) for warning in _warnings(cohort, covariates)),
    ]


def cautions(cohort: Cohort, covariates: Collection[str] = ()) -> list[str]:
    """What someone who starts a study on this cohort must hear: who was left out, and the warnings."""
    left_out = [f"left out {describe_left_out(cohort.left_out)}."] if cohort.left_out else []
    return [f"{cohort.name}: {sentence}" for sentence in (*left_out, *_warnings(cohort, covariates))]


def _warnings(cohort: Cohort, covariates: Collection[str]) -> list[str]:
    used = set(map(str.casefold, covariates))
    of_covariates = (
        sentences for name, sentences in cohort.covariate_warnings.items() if name.casefold() in used
    )
    return [*cohort.expression.warnings, *(warning for sentences in of_covariates for warning in sentences)]


def describe_follow_up(median: float | None, unit: str | None) -> str:
    if median is None:
        return "no median, as too few patients are censored"
    return f"median {median:,.1f} {unit or 'time units'}"


def describe_left_out(left_out: dict[str, int]) -> str:
    return ", ".join(f"{count:,} ({reason})" for reason, count in left_out.items()) or "nobody"
