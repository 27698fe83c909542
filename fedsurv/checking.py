"""What a cohort would bring to a study, told to its own site. Nothing leaves the machine."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fedsurv.inputs import Frames, Location, load_cohort
from fedsurv_client.data.checks.follow_up import median_follow_up
from fedsurv_client.data.cohort import Cohort, ValueKind
from fedsurv_client.data.reading import cohort_name, near_duplicates
from fedsurv_client.privacy.policy import Policy
from fedsurv_common.parallel import on_all_cores
from fedsurv_common.plan import GeneIds, Plan, TimeUnit

Source = Location | Frames
_USUAL_COVARIATES = re.compile("(?<![a-z])age|stage|grade", re.IGNORECASE)


@dataclass(frozen=True)
class CohortCheck:
    """A cohort as a study would use it. Every count is taken after `left_out`, with one sample a patient."""

    name: str
    samples: int
    events: int
    genes: int
    median_follow_up: float | None  # By reverse Kaplan-Meier. None if that curve never falls to a half.
    time_unit: TimeUnit | None
    value_kind: ValueKind
    covariates: tuple[str, ...]
    left_out: dict[str, int]  # By reason.
    how_read: dict[str, str]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]  # Routine steps, which nearly every cohort needs.
    meets_policy: bool
    shortfalls: tuple[str, ...]  # Why the policy is not met.
    description: dict[str, Any]  # The contents of a cohort.toml that states all that was inferred.


@dataclass(frozen=True)
class JointCheck:
    cohorts: tuple[CohortCheck, ...]
    samples: int
    events: int
    genes: int  # Those that all cohorts have.
    warnings: tuple[str, ...]  # Every cohort's, and those about several.
    meets_policy: bool


def check(
    cohort: Source,
    *,
    endpoint: str = "OS",
    gene_ids: GeneIds = "symbols",
    policy: Policy | Location | None = None,
) -> CohortCheck:
    """Check a cohort's folder, its cohort.toml, or DataFrames: (expression, clinical).

    A third member, a dict, states what a cohort.toml would. A cohort that cannot be read raises FedsurvError.
    `endpoint` and `gene_ids` are the plan's keys, and `policy` is the site's, if it is not the default.
    """
    rules = _load_policy(policy)
    read = _load_cohort(cohort, "cohort", endpoint, gene_ids)
    return _summary(read, rules, near_duplicates([read]))


def check_together(
    cohorts: Sequence[Source],
    *,
    endpoint: str = "OS",
    gene_ids: GeneIds = "symbols",
    policy: Policy | Location | None = None,
) -> JointCheck:
    """Check each cohort, and also count their common genes and look for patients that they share."""
    rules = _load_policy(policy)
    read = on_all_cores(
        lambda at: _load_cohort(cohorts[at], f"cohort {at + 1}", endpoint, gene_ids), range(len(cohorts))
    )
    checks = tuple(_summary(cohort, rules, []) for cohort in read)
    common = set.intersection(*(set(cohort.expression.genes) for cohort in read)) if read else set()
    warnings = [f"{each.name}: {warning}" for each in checks for warning in each.warnings]
    if read and not common:
        warnings.append("The cohorts have no gene in common. Check how each names its genes.")
    return JointCheck(
        cohorts=checks,
        samples=sum(each.samples for each in checks),
        events=sum(each.events for each in checks),
        genes=len(common),
        warnings=(*warnings, *near_duplicates(read)),
        meets_policy=all(each.meets_policy for each in checks),
    )


def _load_policy(policy: Policy | Location | None) -> Policy:
    if policy is None:
        return Policy()
    return policy if isinstance(policy, Policy) else Policy.load(Path(policy))


def _load_cohort(source: Source, name_of_frames: str, endpoint: str, gene_ids: GeneIds) -> Cohort:
    plan = Plan.parse({"endpoint": endpoint, "gene_ids": gene_ids}, source="The options")
    if isinstance(source, tuple):
        return load_cohort(name_of_frames, source, plan)
    return load_cohort(cohort_name(Path(source)), Path(source), plan)


def _summary(cohort: Cohort, policy: Policy, duplicates: list[str]) -> CohortCheck:
    patients = len(cohort.time)
    events = int(cohort.event.sum())
    warnings = [*cohort.expression.warnings, *duplicates]
    notes = list(cohort.expression.notes)
    # A table may have a hundred columns that no study will use.
    for name, told in cohort.covariate_warnings.items():
        is_likely = _USUAL_COVARIATES.search(name) or name in cohort.description.get("covariates", ())
        (warnings if is_likely else notes).extend(told)
    shortfalls = policy.shortfalls(patients, events)
    return CohortCheck(
        name=cohort.name,
        samples=patients,
        events=events,
        genes=len(cohort.expression.genes),
        median_follow_up=median_follow_up(cohort.time, cohort.event),
        time_unit=cohort.time_unit,
        value_kind=cohort.value_kind,
        covariates=tuple(cohort.covariates.columns),
        left_out=cohort.left_out,
        how_read=cohort.how_read,
        warnings=tuple(warnings),
        notes=tuple(notes),
        meets_policy=not shortfalls,
        shortfalls=tuple(shortfalls),
        description=cohort.description,
    )
