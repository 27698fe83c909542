"""Where the report answers each item of two reporting guidelines, and what the authors must write.

The numbers are those of TRIPOD+AI (Collins and others, BMJ 2024;385:e078378) and of REMARK (Altman and
others, PLoS Medicine 2012;9:e1001216). The wording is ours.
"""

import tomllib
from collections.abc import Sequence
from importlib.resources import files

import pandas as pd

from fedsurv_server.results.evidence import Tables
from fedsurv_server.results.records import Results
from fedsurv_server.results.report.building_blocks import Section


def checklist_section(results: Results, tables: Tables) -> Section | None:
    return Section("checklist", "Reporting checklists") if results.evaluations else None


def checklist(sections: Sequence[Section]) -> pd.DataFrame:
    """A row for each item, with those of its sections that this report has."""
    present = {section.name for section in sections}
    if "checklist" not in present:
        return pd.DataFrame()
    text = files("fedsurv_server.results.report").joinpath("templates", "checklists.toml").read_text("utf-8")
    rows = []
    for guideline, items in tomllib.loads(text).items():
        for item, entry in items.items():
            found = [name for name in entry.get("see", ()) if name in present]
            rows.append(
                {
                    "guideline": guideline,
                    "item": item,
                    "asks_for": entry["asks"],
                    "sections": " ".join(found),
                    "authors_write": entry.get("authors", "") if found else "All of it",
                }
            )
    return pd.DataFrame(rows)
