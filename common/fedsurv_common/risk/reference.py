"""reference.json: what a laboratory's own patients say about its platform. It stays in the laboratory."""

from typing import ClassVar, Literal

from pydantic import Field, field_validator

from fedsurv_common.likeness import Likeness
from fedsurv_common.risk.baseline import Baseline
from fedsurv_common.risk.files import JsonFile

LEAST_PATIENTS = 20


class Reference(JsonFile):
    file_name: ClassVar[str] = "reference.json"
    format: Literal[1, 2] = 2  # In format 1, the likeness is of percentile ranks and has no skew.
    signature: str  # The fingerprint of the signature that gave the scores.
    model: str = ""  # That of the model, unless the reference was made for a signature alone.
    means: tuple[float, ...] = ()  # Of each of the model's terms, less the consortium's.
    baseline: Baseline | None = None  # The laboratory's own, if it has outcomes.
    scores: tuple[float, ...] = Field(min_length=LEAST_PATIENTS, repr=False)  # Without their samples' names.
    likeness: Likeness | None = Field(default=None, repr=False)  # By which `score` knows an alien sample.

    @field_validator("scores")
    @classmethod
    def _sorted(cls, scores: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(scores))
