"""Finds a cohort's files in its folder, by the names that people and data portals give them."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from fedsurv_client.data.reading.cohort_toml import FILE_KEYS, Description
from fedsurv_client.data.reading.formats import sample_files
from fedsurv_client.data.reading.questions import Answer, Question
from fedsurv_common.errors import FedsurvError
from fedsurv_common.storage import write_atomically

# For each role, patterns for a whole file name. The first that any file matches settles it.
_USUAL_NAMES = {
    "expression": (
        r"expression(\..+)?",
        r"data_(mrna|expression|rna_seq)(?!.*z_?scores?).*",
        r"data_(mrna|expression|rna_seq).*",
        r".*series_matrix.*|.*\.(gctx?|h5ad|rdata|rda|rds)(\.gz)?",
        r".*(express|counts|hiseq|mirna|tpm|fpkm).*",
    ),
    "clinical": (
        r"clinical(\..+)?",
        r"data_clinical(_patient)?\..+",
        r".*(clinical(?!_sample)|survival).*",
        r"(adtte|pdata)\..+",
    ),
    "samples": (r"samples\..+", r"data_clinical_sample\..+|gdc_sample_sheet.*"),
    "probe_map": (r"probe_map\..+", r"gpl[0-9]+.*|.*probemap.*|(tx2gene|t2g)\..+"),
    "gene_table": (r"hgnc_complete_set.*",),
}
_NOT_DATA = re.compile(
    r"[.~].*|meta_.*|.*(\.(toml|md|pdf|png|jpg|html|json|bak|summary|md5|log|r|py)|~)", re.IGNORECASE
)


def cohort_name(path: Path) -> str:
    """The name of the cohort's folder, given the folder or its cohort.toml."""
    folder = path.parent if is_description(path) else path
    return folder.name if folder.name not in ("", "..") else folder.resolve().name


def is_description(path: Path) -> bool:
    return path.suffix.lower() == ".toml" and not path.is_dir()


def description_path(path: Path) -> Path:
    return path if is_description(path) else path / "cohort.toml"


def write_description(path: Path, description: Mapping[str, Any], *, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise FedsurvError(
            f"{path} exists. Add --overwrite to replace it: its keys stay, its comments do not."
        )
    write_atomically(path, tomli_w.dumps(description))


def describe(
    path: Path, roles: tuple[str, ...] = tuple(_USUAL_NAMES), stated: Mapping[str, Any] | None = None
) -> tuple[Path, Description]:
    """The cohort's folder, and its description with the files for these roles filled in.

    `stated` stands in for the contents of its cohort.toml.
    """
    file = description_path(path)
    folder = file.parent
    if not folder.is_dir():
        raise FedsurvError(
            f"{folder} is not a folder. A cohort is a folder that holds expression.* and clinical.*, or a "
            "cohort.toml that names other files."
        )
    if stated is not None:
        given = Description.parse(stated, source=str(file))
    else:
        given = Description.load(file) if file == path or file.exists() else Description()
    names = other_files(folder, given)
    found = {}
    for role in roles:
        if getattr(given, role) is None and (name := _find(role, names, folder)):
            found[role] = name
    description = given.model_copy(update=found)
    if description.expression is None and given.clinical is not None:  # One table may hold both.
        description = description.model_copy(update={"expression": given.clinical})
    if description.expression is None:
        raise FedsurvError(
            f"{folder} holds no expression file. Name it expression.tsv, or expression.* for its format, "
            'or state expression = "FILE" in cohort.toml.'
        )
    return folder, description


def other_files(folder: Path, description: Description) -> list[str]:
    """The names in the folder that may hold data, and to which the description gives no role."""
    taken = {getattr(description, role) for role in FILE_KEYS}
    return sorted(p.name for p in folder.iterdir() if p.name not in taken and not _NOT_DATA.fullmatch(p.name))


def files_of(path: Path, description: Description) -> tuple[Path, ...]:
    """All files that the cohort at `path` is read from, given its description with the files filled in."""
    toml = description_path(path)
    named = [toml.parent / name for role in FILE_KEYS if (name := getattr(description, role))]
    within = [file for place in named if place.is_dir() for file in sample_files.files_in(place)]
    return tuple(file for file in dict.fromkeys([toml, *named, *within]) if file.is_file())


def _find(role: str, names: list[str], folder: Path) -> str | None:
    def matching(pattern: str) -> list[str]:
        return [name for name in names if re.fullmatch(pattern, name, re.IGNORECASE)]

    patterns = _USUAL_NAMES[role]
    if role == "expression":
        if not matching(patterns[0]) and sample_files.known_files(folder):
            return "."
        if len(names) == 1 and (folder / names[0]).is_file():  # It may hold the outcomes and the genes.
            patterns = (*patterns, ".*")
        others = "|".join(p for other, group in _USUAL_NAMES.items() if other != role for p in group)
        names = sorted(set(names) - set(matching(others)))
    for matches in map(matching, patterns):
        if len(matches) > 1:
            raise Question(
                f"{folder} holds several files that may be the {role} file.",
                [Answer(f"It is {name!r}", {role: name}) for name in matches],
            )
        if matches:
            return matches[0]
    return None
