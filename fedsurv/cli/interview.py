"""Asks, on a terminal, what a cohort's files leave open, and saves the answers as its cohort.toml."""

import tomllib
from pathlib import Path
from typing import Any

import typer

from fedsurv_client.data.reading import read_cohort
from fedsurv_client.data.reading.folders import description_path, write_description
from fedsurv_client.data.reading.questions import Answer, Question
from fedsurv_common.escaping import printable
from fedsurv_common.plan import GeneIds


def ask_and_save(path: Path, endpoint: str, gene_ids: GeneIds) -> bool:
    """Returns whether any answers were saved. A question that gets none is raised as an error."""
    file = description_path(path)
    stated: dict[str, Any] | None = None
    while True:
        try:
            read_cohort(path, endpoint=endpoint, gene_ids=gene_ids, stated=stated)
            break
        except Question as question:
            answer = _ask(question)
            if stated is None:
                stated = tomllib.loads(file.read_text(encoding="utf-8-sig")) if file.exists() else {}
            stated = answer.added_to(stated)
    if stated is None:
        return False
    loss = " Its keys stay, its comments do not." if file.exists() else ""
    typer.confirm(printable(f"Save the answers in {file}?{loss}"), default=True, abort=True, err=True)
    write_description(file, stated, overwrite=True)
    return True


def _ask(question: Question) -> Answer:
    if not question.answers:
        raise question
    choices = {str(number): answer for number, answer in enumerate(question.answers, start=1)}
    lines = [f"  {number}. {answer.meaning}" for number, answer in choices.items()]
    typer.echo(printable("\n".join(["", question.problem, *lines, "  0. None of these"])), err=True)
    while (reply := typer.prompt("Which is true?", prompt_suffix=" ", err=True).strip()) not in choices:
        if reply == "0":
            raise question
        typer.echo(f"Type a number from 0 to {len(choices)}.", err=True)
    return choices[reply]
