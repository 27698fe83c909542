"""Who was studied: the flow of patients, and Table 1."""

from collections.abc import Container, Iterator

import pandas as pd

from fedsurv_server.results.clinical.table_one import MISSING, OTHER, OVERALL
from fedsurv_server.results.cohort_tables import Row, rows_of
from fedsurv_server.results.drawing.flow import Box, Flow
from fedsurv_server.results.evidence import Tables
from fedsurv_server.results.records import Results
from fedsurv_server.results.report.building_blocks import Figure, Section
from fedsurv_server.results.report.wording import count, counted, number

_COHORTS_PER_TABLE = 5  # More would not fit a printed page.
_LEVEL_NAMES = {OTHER: "rarer values", MISSING: "missing"}


def patients_section(results: Results, tables: Tables) -> Section | None:
    if "flow.csv" not in tables:
        return None
    flow = Flow(list(_boxes(results)), "Flow of patients through the study")
    characteristics = results.clinical.characteristics.values() if results.clinical else ()
    values = {
        "parts": list(_table_parts(tables["table1.csv"])) if "table1.csv" in tables else [],
        "smallest_count": max((each.smallest_count for each in characteristics), default=1),
        "held_back": _held_back(results),
    }
    return Section("patients", "Who was studied", [Figure("flow", flow, tables["flow.csv"])], values)


def _boxes(results: Results) -> Iterator[Box]:
    cohorts = results.cohorts
    analysed = sum(cohort.patients for cohort in cohorts)
    if exclusions := results.exclusions:
        left_out = sum(number for number, _ in exclusions.values())
        at_least = any(is_bound for _, is_bound in exclusions.values())
        yield Box(
            f"In the files of {counted(len(cohorts), 'cohort')}: {count(analysed + left_out, at_least)}"
        )
        reasons = [f"{reason}: {count(*own)}" for reason, own in exclusions.items()]
        yield Box(f"Left out: {count(left_out, at_least)}", reasons, leaves=True)
    else:
        yield Box(
            f"In the files of {counted(len(cohorts), 'cohort')}: {count(analysed)}", ["Nobody was left out"]
        )
    events = count(sum(each.events for each in cohorts), any(each.events_at_least for each in cohorts))

    def share(label: str, names: Container[str]) -> str:
        own = [cohort for cohort in cohorts if cohort.name in names]
        return f"{label}: {count(sum(each.patients for each in own))} in {counted(len(own), 'cohort')}"

    uses = [share("Trained the signature", results.training_cohorts)] if results.training else []
    uses.append(share("Tested a signature that they did not train", results.evaluations))
    if results.clinical:
        tested = results.clinical.assessments.items()
        if compared := [name for name, each in tested if each.HasField("gain")]:
            uses.append(share("Tested the clinical and combined models", compared))
        if calibrated := [name for name, each in tested if each.HasField("observed_risk")]:
            uses.append(share("Tested the absolute risks", calibrated))
    yield Box(f"Analysed: {counted(analysed, 'patient')}, {events} events", uses)


def _held_back(results: Results) -> int:
    described = results.clinical.characteristics if results.clinical else {}
    return sum(
        each.patients - described[each.name].patients for each in results.cohorts if each.name in described
    )


def _table_parts(table1: pd.DataFrame) -> Iterator[tuple[list[str], list[list[str]]]]:
    """The headings and the rows of each part of the table, which has a few of the cohorts."""
    cells: dict[str, list[str]] = {}
    for row in rows_of(table1):
        cells.setdefault(_label(row), []).append(_cell(row))
    cohorts = table1.loc[table1["characteristic"] == "patients", "cohort"].tolist()
    names = [*cohorts[:-1], OVERALL.capitalize()]
    order = [len(names) - 1, *range(len(names) - 1)]
    for first in range(0, len(order), _COHORTS_PER_TABLE + 1):
        places = order[first : first + _COHORTS_PER_TABLE + 1]
        rows = [[label, *(own[place] for place in places)] for label, own in cells.items()]
        yield ["", *(names[place] for place in places)], rows


def _label(row: Row) -> str:
    name = row["characteristic"][0].upper() + row["characteristic"][1:]
    if row["level"]:
        return f"{name}: {_LEVEL_NAMES.get(row['level'], row['level'])}"
    if row["characteristic"] == "follow-up":
        return "Median follow-up"
    return (
        name
        if row["characteristic"] in ("patients", "events", "deaths from other causes")
        else f"{name}, mean (SD)"
    )


def _cell(row: Row) -> str:
    if pd.notna(row["mean"]):
        return f"{_three_digits(row['mean'])} ({_three_digits(row['sd'])})"
    if pd.notna(row["median"]):
        return f"{_three_digits(row['median'])} {row['unit']}".strip()
    if pd.notna(row["n_below"]):
        return f"<{row['n_below']}"
    if pd.isna(row["n"]):
        return number(float("nan"))
    share = f" ({row['percent']:.0f}%)" if row["n"] and pd.notna(row["percent"]) else ""
    return count(row["n"], row["n_at_least"]) + share


def _three_digits(value: float) -> str:
    return number(value, ".3g" if abs(value) < 999 else ",.0f")
