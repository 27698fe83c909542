"""What users may pass for cohorts, plans and signatures."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from fedsurv.gene_lists import assay_genes
from fedsurv_client.data.cache import read_usually
from fedsurv_client.data.cohort import Cohort
from fedsurv_client.data.eligibility import eligible
from fedsurv_client.data.reading import cohort_from_frames, cohort_name, read_table
from fedsurv_client.data.reading.cohort_toml import FILE_KEYS, Description
from fedsurv_client.data.reading.declared import declared_from_frames, read_declared
from fedsurv_client.data.reading.declared.comparison import compared
from fedsurv_client.data.reading.folders import write_description
from fedsurv_client.data.reading.naming import TOTALS
from fedsurv_common.comparators import CLINICAL, COMBINED, is_built_in
from fedsurv_common.errors import FedsurvError
from fedsurv_common.genes import map_gene_names
from fedsurv_common.plan import Plan
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.study.published import gene_column, published_scorer

Location = str | PathLike[str]
# Expression, clinical (None if the first holds the outcomes too) and, if any, the keys of a cohort.toml.
Frames = (
    tuple[pd.DataFrame, pd.DataFrame | None] | tuple[pd.DataFrame, pd.DataFrame | None, Mapping[str, Any]]
)
Cohorts = Location | Iterable[Location] | Mapping[str, Location | Frames]
PlanSource = Plan | Location | Mapping[str, Any] | None


def name_cohorts(cohorts: Cohorts) -> dict[str, Path | Frames]:
    """Sorted by name, so that the order in which they were given changes nothing."""
    if isinstance(cohorts, Mapping):
        named = [
            (str(name), each if isinstance(each, tuple) else Path(each)) for name, each in cohorts.items()
        ]
    else:
        paths = [Path(each) for each in ([cohorts] if isinstance(cohorts, str | PathLike) else cohorts)]
        named = [(cohort_name(path), path) for path in paths]
    if repeated := [name for name, count in Counter(name for name, _ in named).items() if count > 1]:
        raise FedsurvError(
            f"Two cohorts are named '{repeated[0]}'. Give each once, in a folder with its own name."
        )
    return dict(sorted(named, key=lambda pair: pair[0]))


def load_cohort(name: str, source: Path | Frames, plan: Plan) -> Cohort:
    """The patients whom the plan includes."""
    if plan.epsilon is None:
        return _load_usually(name, source, plan)
    if isinstance(source, Path):
        declared = read_declared(name, source, plan)
    else:
        declared = declared_from_frames(name, *frame_parts(source), plan)
    return compared(declared, lambda: _load_usually(name, source, plan), plan)


def _load_usually(name: str, source: Path | Frames, plan: Plan) -> Cohort:
    if isinstance(source, Path):
        return read_usually(name, source, plan)
    expression, clinical, stated = frame_parts(source)
    cohort = cohort_from_frames(
        name, expression, clinical, endpoint=plan.endpoint, gene_ids=plan.gene_ids, **stated
    )
    return eligible(cohort, plan.include)


def write_frames(frames: Frames, folder: Path) -> Path:
    """For a rehearsal, whose sites read files."""
    expression, clinical, stated = frame_parts(frames)
    folder.mkdir()
    _write_parquet(expression, folder / "expression.parquet")
    if clinical is not None and clinical is not expression:
        _write_parquet(clinical, folder / "clinical.parquet")
    keys = {key: str(Path(value).resolve()) if key in FILE_KEYS else value for key, value in stated.items()}
    write_description(folder / "cohort.toml", keys, overwrite=True)
    return folder


def _write_parquet(table: pd.DataFrame, path: Path) -> None:
    """A column that mixes numbers with words, such as ">89", can be stored only as text."""
    mixed = [name for name, dtype in table.dtypes.items() if pd.api.types.is_object_dtype(dtype)]
    table.astype(dict.fromkeys(mixed, "str")).rename(columns=str).to_parquet(path)


def frame_parts(frames: Frames) -> tuple[pd.DataFrame, pd.DataFrame | None, dict[str, Any]]:
    if len(frames) not in (2, 3) or not isinstance(frames[0], pd.DataFrame):
        raise FedsurvError(
            "A cohort of DataFrames is (expression, clinical), or (expression, clinical, keys) with a "
            "dict of cohort.toml's keys."
        )
    keys = frames[2] if len(frames) == 3 else {}
    stated = {key: os.fspath(value) if isinstance(value, PathLike) else value for key, value in keys.items()}
    description = Description.parse(stated, source="The keys of a cohort of DataFrames")
    return frames[0], frames[1], description.model_dump(mode="json", exclude_unset=True, exclude_none=True)


def load_plan(source: PlanSource) -> tuple[Plan, list[Path]]:
    """The plan as sites see it, and its published signatures' files, whose folders are not their business."""
    folder = Path()
    if isinstance(source, str | PathLike):
        plan = Plan.load(Path(source))
        folder = Path(source).parent
    else:
        plan = source if isinstance(source, Plan) else Plan.parse(source or {}, source="The plan")
    files = [folder / name for name in plan.signatures]
    resolved = {"signatures": tuple(file.name for file in files), "universe": assay_genes(plan, folder)}
    return plan.model_copy(update=resolved), files


def load_published(files: Iterable[Path], plan: Plan) -> list[pb.Scorer]:
    scorers: list[pb.Scorer] = []
    for file in files:
        is_model = bool(plan.covariates) and file.stem in (CLINICAL, COMBINED)
        if is_model or is_built_in(file.stem) or file.stem in (each.method for each in scorers):
            raise FedsurvError(f"Another comparator is named like '{file.stem}'. Rename {file}.")
        table = read_table(file)
        if "example_rank" in table.columns:
            raise FedsurvError(
                f"{file} explains a fedsurv panel, whose weights are for ranks and not for log values. To "
                "test the panel, give its signature.json or model.json to `validate --signature`."
            )
        heading = gene_column(file.stem, table)
        names = ["" if TOTALS.fullmatch(name) else name for name in table[heading].fillna("")]
        table[heading] = pd.array(names if plan.gene_ids == "as-is" else map_gene_names(names), dtype="str")
        scorers.append(published_scorer(file.stem, table))
    return scorers
