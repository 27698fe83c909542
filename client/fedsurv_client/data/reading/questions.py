"""What reading asks when the files leave a choice, with the lines of cohort.toml that make each choice."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fedsurv_common.errors import FedsurvError

_MOST_ANSWERS = 6


@dataclass(frozen=True)
class Answer:
    meaning: str
    keys: Mapping[str, Any]
    # The table under [endpoints] that takes the keys, if they are not at the top.
    endpoint: str | None = None

    @property
    def lines(self) -> list[str]:
        table = [] if self.endpoint is None else [f"[endpoints.{_toml_key(self.endpoint)}]"]
        return table + [
            f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in self.keys.items()
        ]

    def added_to(self, stated: Mapping[str, Any]) -> dict[str, Any]:
        """The contents of a cohort.toml, with this answer."""
        if self.endpoint is None:
            return {**stated, **self.keys}
        endpoints = dict(stated.get("endpoints", {}))
        endpoints[self.endpoint] = {**endpoints.get(self.endpoint, {}), **self.keys}
        return {**stated, "endpoints": endpoints}


class Question(FedsurvError):
    """A refusal that lines in cohort.toml can settle. `check` asks it on a terminal."""

    def __init__(self, problem: str, answers: Sequence[Answer] = ()) -> None:
        super().__init__(problem, answers)
        self.problem = problem
        self.answers = tuple(answers[:_MOST_ANSWERS])

    def __str__(self) -> str:
        if not self.answers:
            return self.problem
        lead = "Put the lines that are true in cohort.toml:"
        choices = ["\n  ".join([f"  # {answer.meaning}", *answer.lines]) for answer in self.answers]
        return "\n\n".join([f"{self.problem} {lead}", *choices])


def _toml_key(name: str) -> str:
    return name if name.isascii() and name.isalnum() else json.dumps(name, ensure_ascii=False)
