"""What a reader must be told about the clinical and combined models."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping

from fedsurv_common.comparators import COMBINED
from fedsurv_common.risk.coding import Variable, term_names
from fedsurv_common.risk.horizon import duration
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.results.clinical.clinical_findings import SharedModels
from fedsurv_server.results.clinical.table_one import column_in, lacks
from fedsurv_server.study.clinical.newton import Fits

_MOST_TIMES = 5  # A number whose mean and spread are both so many times another cohort's is in another unit.
_MAP_VALUES = "A site can map its values to the others' in cohort.toml."


def about_fits(fits: Fits) -> Iterator[str]:
    if not all(fitted.converged for methods in fits.by_group.values() for fitted in methods.values()):
        yield (
            "A clinical or combined model did not converge, so its coefficients are approximate. "
            "A level with no event, or covariates that say nearly the same, can cause this."
        )


def about_models(
    study: Study, models: SharedModels | None, described: Mapping[str, pb.Characteristics]
) -> Iterator[str]:
    if models is None:
        if study.plan.covariates or study.plan.horizon:
            yield (
                "There is no combined model and no absolute risk: the gene score's coefficient needs "
                "patients who did not train the signature. Name fewer cohorts in validation_only."
            )
        return
    coded = {variable.name.casefold() for variable in models.variables}
    for name in study.plan.covariates:
        if name.casefold() not in coded and models.fitted_on:
            yield f"The models leave out '{name}': it is the same for all patients, or too few have a value."
    for variable in models.variables:
        yield from _about_spelling(variable, described)
        yield from _about_unit(variable, described)
    if not models.fitted_on:
        return
    combined = models.equations[COMBINED]
    for place, term in enumerate(term_names(models.variables)):
        if not combined.covariance[place][place]:
            yield f"'{term}' has no coefficient: it varies within no cohort, or other terms determine it."
    if combined.coefficients[-1] < 0:
        yield "The gene score's coefficient is negative, so the combined model leaves the genes out."
    if len(models.fitted_on) == 1 and models.fitted_on == study.tested:
        yield "The models were fitted to the only cohort, so they were not tested."


def about_risks(
    study: Study,
    models: SharedModels | None,
    described: Mapping[str, pb.Characteristics],
    timed: Container[str],
    assessments: Mapping[str, pb.Assessment],
) -> Iterator[str]:
    plan = study.plan
    if models is None or not plan.horizon:
        return
    horizon = duration(plan.horizon, plan.time_unit)
    untold = [name for name, each in described.items() if each.time_unit and name not in timed]
    if untold:
        yield (
            f"No absolute risk for {', '.join(untold)}: the clinical table does not tell who died of another "
            "cause, and a risk that ignored such deaths would be too high. Add the overall survival status."
        )
    if unitless := [name for name, each in described.items() if not each.time_unit]:
        yield f"No absolute risk for {', '.join(unitless)}: state time_unit in cohort.toml."
    short = [
        name
        for name, each in assessments.items()
        if name in timed and each.HasField("combined") and not each.HasField("observed_risk")
    ]
    if short:
        yield (
            f"Risks at {horizon} were not tested in {', '.join(short)}: there, or in all the other cohorts, "
            "too few patients had the event by then or were followed beyond it. Try another `horizon`."
        )


def about_subgroups(study: Study, assessments: Mapping[str, pb.Assessment]) -> Iterator[str]:
    answered = {subgroup.variable for each in assessments.values() for subgroup in each.subgroups}
    for entry in study.plan.subgroups:
        if entry not in answered:
            yield (
                f"No cohort has a subgroup by '{entry}' that is large enough. Compare it with table1.csv. "
                'A column of many numbers needs a condition, such as "age >= 65".'
            )


def _about_unit(variable: Variable, described: Mapping[str, pb.Characteristics]) -> Iterator[str]:
    columns = {cohort: column_in(each, variable.name) for cohort, each in described.items()}
    spread = {cohort: column for cohort, column in columns.items() if column.deviation and not column.levels}
    if not spread:
        return
    by_spread = sorted(spread, key=lambda cohort: spread[cohort].deviation)
    narrow, wide = by_spread[0], by_spread[-1]
    small, large = spread[narrow], spread[wide]
    if large.deviation > _MOST_TIMES * small.deviation and abs(large.mean) > _MOST_TIMES * abs(small.mean):
        yield (
            f"'{variable.name}' has a mean of {small.mean:.3g} in {narrow} and of {large.mean:.3g} in "
            f"{wide}. If its units differ, the models are wrong: convert it, and run the study again."
        )


def _about_spelling(variable: Variable, described: Mapping[str, pb.Characteristics]) -> Iterator[str]:
    levels = {}
    for cohort, each in described.items():
        column = column_in(each, variable.name)
        if lacks(each, variable) and (column.levels or column.HasField("mean")):
            yield f"{cohort} writes '{variable.name}' in a way that the models cannot read. {_MAP_VALUES}"
        elif variable.levels and column.levels:
            levels[cohort] = {level.casefold() for level in column.levels}
    holders = Counter(level for own in levels.values() for level in own)
    for cohort, own in levels.items():
        if len(levels) > 1 and all(holders[level] == 1 for level in own):
            yield f"{cohort} shares no value of '{variable.name}' with another cohort. {_MAP_VALUES}"
