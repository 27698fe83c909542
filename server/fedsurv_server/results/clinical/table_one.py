"""The cohorts' characteristics, each alone and pooled: table1.csv."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from fedsurv_common.risk.coding import Variable
from fedsurv_common.wire import fedsurv_pb2 as pb

OVERALL = "overall"
OTHER, MISSING = "(other)", "(missing)"
_COLUMNS = [
    "characteristic",
    "level",
    "cohort",
    "n",
    "n_below",
    "n_at_least",
    "percent",
    "mean",
    "sd",
    "median",
    "unit",
]

Row = dict[str, Any]


def column_in(described: pb.Characteristics, name: str) -> pb.Characteristic:
    found = (column for column in described.columns if column.name.casefold() == name.casefold())
    return next(found, pb.Characteristic(name=name, missing=described.patients))


def lacks(described: pb.Characteristics, variable: Variable) -> bool:
    """Whether the cohort has no value of the variable that the coding can read."""
    column = column_in(described, variable.name)
    if not variable.levels and column.HasField("mean"):
        return False
    return bool(np.isnan(variable.encode(pd.Series(list(column.levels), dtype=object))).all())


def pooled_mean_and_deviation(name: str, cohorts: Iterable[pb.Characteristics]) -> tuple[float, float]:
    """Over the patients who have a number. Some cohort must have one."""
    columns = [(described.patients, column_in(described, name)) for described in cohorts]
    rows = [(n - each.missing, each.mean, each.deviation) for n, each in columns if each.HasField("mean")]
    counts, means, deviations = np.array(rows).T
    mean = np.average(means, weights=counts)
    squares = (counts - 1) @ deviations**2 + counts @ (means - mean) ** 2
    return float(mean), float(np.sqrt(squares / max(counts.sum() - 1, 1)))


def pooled_levels(name: str, cohorts: Iterable[pb.Characteristics]) -> dict[str, int]:
    """The patients with each value in any letter case, most common first."""
    spellings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for described in cohorts:
        for level, count in sorted(column_in(described, name).levels.items()):
            counts[spellings.setdefault(level.casefold(), level)] += count
    return dict(counts.most_common())


def table1(
    described: Mapping[str, pb.Characteristics], events: Mapping[str, tuple[int, bool]], names: Sequence[str]
) -> pd.DataFrame:
    """A row for each characteristic, level and cohort, and then overall.

    `events` has each cohort's count, and whether that is a lower bound.
    """
    groups = [*((name, {name: each}) for name, each in described.items()), (OVERALL, described)]
    rows = []
    for place, (cohort, members) in enumerate(groups):
        cohorts = list(members.values())
        patients = sum(each.patients for each in cohorts)
        own: list[Row] = [
            {"characteristic": "patients", "n": patients},
            {
                "characteristic": "events",
                "n": sum(events[name][0] for name in members),
                "n_at_least": any(events[name][1] for name in members),
            },
        ]
        if any(each.competing_known for each in described.values()):
            own.append(_competing_deaths(cohorts))
        own.append(_follow_up(cohorts))
        for name in names:
            own += _column_rows(name, cohorts, list(described.values()))
        for order, row in enumerate(own):
            is_share = row.get("level") and row.get("n") is not None
            share = 100 * row["n"] / patients if is_share else nan
            rows.append(
                ((order, place), {"level": "", "n_at_least": False, "cohort": cohort, "percent": share} | row)
            )
    table = pd.DataFrame([row for _, row in sorted(rows, key=lambda pair: pair[0])], columns=_COLUMNS)
    return table.astype({"n": "Int64", "n_below": "Int64"})


def _competing_deaths(cohorts: Sequence[pb.Characteristics]) -> Row:
    told = [each.competing_known and (each.competing_deaths or each.smallest_count == 1) for each in cohorts]
    count = sum(each.competing_deaths for each in cohorts) if any(told) else None
    return {
        "characteristic": "deaths from other causes",
        "n": count,
        "n_at_least": any(told) and not all(told),
    }


def _follow_up(cohorts: Sequence[pb.Characteristics]) -> Row:
    """Of several cohorts, the median of their medians, weighted by patients."""
    known = [
        each
        for each in cohorts
        if np.isfinite(each.median_follow_up) and (each.time_unit or len(cohorts) == 1)
    ]
    if not known:
        return {"characteristic": "follow-up"}
    medians = np.repeat([each.median_follow_up for each in known], [each.patients for each in known])
    return {"characteristic": "follow-up", "median": float(np.median(medians)), "unit": known[0].time_unit}


def _column_rows(
    name: str, cohorts: Sequence[pb.Characteristics], everyone: Sequence[pb.Characteristics]
) -> Iterator[Row]:
    """The same rows for every cohort. A number is shown by level if every cohort that has it gave levels."""
    all_columns = [column_in(each, name) for each in everyone]
    columns = [column_in(each, name) for each in cohorts]
    is_lacking = all(column.missing == each.patients for column, each in zip(columns, cohorts, strict=True))

    def count(level: str, patients: int) -> Row:
        """A zero stands for any count too small to release."""
        if level != MISSING and is_lacking:
            return {"characteristic": name, "level": level}
        is_hidden = not patients and any(each.smallest_count > 1 for each in cohorts)
        below = sum(each.smallest_count - 1 for each in cohorts) + 1
        return {"characteristic": name, "level": level} | (
            {"n_below": below} if is_hidden else {"n": patients}
        )

    has_many_numbers = any(column.HasField("mean") and not column.levels for column in all_columns)
    if has_many_numbers:
        row: Row = {"characteristic": name}
        if any(column.HasField("mean") for column in columns):
            row["mean"], row["sd"] = pooled_mean_and_deviation(name, cohorts)
        yield row
    else:
        own = {level.casefold(): patients for level, patients in pooled_levels(name, cohorts).items()}
        for level in sorted(pooled_levels(name, everyone), key=_numbers_first):
            yield count(level, own.get(level.casefold(), 0))
        if any(column.other for column in all_columns):
            yield count(OTHER, sum(column.other for column in columns))
    yield count(MISSING, sum(column.missing for column in columns))


def _numbers_first(level: str) -> tuple[float, str]:
    number = pd.to_numeric(level, errors="coerce")
    return (float(number) if np.isfinite(number) else np.inf), level.casefold()
