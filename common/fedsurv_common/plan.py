"""The plan: all that a study's operator chooses. docs/reference.md explains each key."""

import hashlib
import math
from collections.abc import Iterable
from typing import Annotated, Any, Literal, get_args

from pydantic import AwareDatetime, Field, model_validator

from fedsurv_common.comparators import ComparatorName
from fedsurv_common.conditions import ConditionText, SubgroupText
from fedsurv_common.settings import Settings

TimeUnit = Literal["days", "weeks", "months", "years"]
TIME_UNITS: tuple[TimeUnit, ...] = get_args(TimeUnit)
GeneIds = Literal["symbols", "as-is"]
Count = Annotated[int, Field(gt=0, strict=True)]
Positive = Annotated[float, Field(gt=0, strict=True)]

GRADIENTS_PER_FIT = 6  # Under `penalty = "auto"`.
# λ falls as the events grow, and L-BFGS then needs more steps.
EVENTS_OF_A_LARGE_FIT = 1000
GRADIENTS_PER_LARGE_FIT = 8
GRADIENTS_PER_PANEL_FIT = 4  # A panel is fitted twice: to choose its genes, and to weigh them.
SMALLEST_PANEL = 5
# Any other penalty is the same for all genes, so that more of them would dilute a few strong ones.
MIN_GENES_WITHOUT_PRIOR = 1000

MOST_PRIVATE_TERMS = 12

# The keys that a private study honours. Any other, a later release's too, must keep its default there.
_KEYS_UNDER_EPSILON = frozenset(
    "format name seed sites cohorts validation_only endpoint gene_ids universe include censored_ties panel "  # noqa: SIM905
    "covariates risk_groups agreement epsilon shared_noise covariate_values proposed_at".split()
)

_PAPER = {
    "gene_ids": "as-is",
    "censored_ties": False,
    "z_score": "noether",
    "meta_weights": "equal",
    "genes": "significant",
    "min_genes": 0,
    "exact_hinge": True,
    "cohort_weights": "pairs",
    "penalty": "grid",
}


def panel_candidates(size: int) -> int:
    """A panel is chosen from this many of the screen's best genes."""
    return math.ceil(1.5 * size)


class Plan(Settings):
    """A study's choices. Every key has a default, and docs/reference.md explains each.

    `Plan.load(path)` reads one from TOML, and raises FedsurvError at an unknown key or an unusable value.
    """

    format: Literal[1] = Field(default=1, exclude=True)  # A study has its own.
    name: str = Field(default="", exclude=True)  # It heads the report, and is no part of what sites approve.
    method: Literal["default", "paper"] = "default"
    seed: int = Field(default=0, ge=0, lt=2**63)

    # Who takes part, and with what.
    sites: tuple[str, ...] = ()
    cohorts: tuple[str, ...] = ()
    validation_only: tuple[str, ...] = ()
    endpoint: str = Field(default="OS", min_length=1)
    gene_ids: GeneIds = "symbols"
    gene_coverage: float = Field(default=1.0, gt=0, le=1)
    # The genes of an assay. A file's name is replaced by the genes in it before any site sees the plan.
    universe: str | tuple[str, ...] | None = None
    strata: str | None = None
    include: tuple[ConditionText, ...] = Field(default=(), max_length=20)

    # The screen.
    censored_ties: bool = True
    z_score: Literal["permutation", "noether"] = "permutation"
    meta_weights: Literal["events", "equal"] = "events"
    genes: Count | Literal["significant", "agreement", "all"] = "significant"
    fdr: float = Field(default=0.05, gt=0, le=1)
    min_genes: int = Field(default=4000, ge=0)

    # The fit.
    exact_hinge: bool = False
    cohort_weights: Literal["events", "pairs"] = "events"
    level_weights: bool = False  # True unless stated, wherever `penalty = "auto"` can use it.
    penalty: Positive | Literal["auto", "search", "grid"] = "auto"
    l1_ratio: float = Field(default=0.0, ge=0, le=1)
    max_genes: Count | None = None
    panel: int | None = Field(default=None, ge=SMALLEST_PANEL, le=1000, strict=True)
    gradient_noise: float | None = Field(default=None, ge=0)

    # Validation.
    comparators: tuple[ComparatorName, ...] | None = None
    signatures: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    subgroups: tuple[SubgroupText, ...] = Field(default=(), max_length=10)
    horizon: Positive | None = None
    time_unit: TimeUnit | None = None
    risk_groups: int = Field(default=2, ge=2, le=5)
    agreement: bool = True

    # Differential privacy.
    epsilon: float | None = Field(default=None, ge=0.1, le=100, strict=True)
    shared_noise: bool = True
    proposed_at: AwareDatetime | None = None  # A site that was restored takes only studies dated later.
    # For each covariate, its lowest and highest value, or its levels. These must not come from the data.
    covariate_values: dict[str, tuple[float, float] | tuple[str, ...]] | None = None

    @property
    def short_list(self) -> int | None:
        """Ridge spreads its weight over all that it gets, so `max_genes` picks from only the best genes."""
        applies = not self.l1_ratio and self.genes in ("significant", "agreement")
        return 3 * self.max_genes if self.max_genes and applies else None

    @property
    def cross_validates(self) -> bool:
        return self.penalty in ("search", "grid")

    def of_size(self, limit: int | None) -> "Plan":
        """The same under another `panel`, or else another `max_genes`."""
        return self.model_copy(update={"panel" if self.panel else "max_genes": limit})

    def chosen(self, offered: Iterable[str]) -> list[str]:
        """Those of these cohorts that the key `cohorts` lets take part."""
        return [cohort for cohort in offered if not self.cohorts or cohort in self.cohorts]

    def seed_for(self, purpose: str) -> int:
        return int.from_bytes(hashlib.sha256(f"{self.seed} {purpose}".encode()).digest()[:7])

    @model_validator(mode="before")
    @classmethod
    def _fill_dependent_defaults(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        if values.get("method") == "paper":
            values = _PAPER | values
        if values.get("l1_ratio"):
            values = {"penalty": "search"} | values
        if values.get("penalty", "auto") != "auto":
            values = {"min_genes": MIN_GENES_WITHOUT_PRIOR} | values
        elif values.get("epsilon") is None:
            values = {"level_weights": True} | values
        return values

    @model_validator(mode="after")
    def _epsilon_honours_every_key(self) -> "Plan":
        if self.epsilon is None:
            if self.covariate_values is not None or not self.shared_noise or self.proposed_at:
                raise ValueError(
                    "`covariate_values`, `shared_noise` and `proposed_at` go with `epsilon`. Add it, or "
                    "remove them"
                )
            return self
        for key, field in Plan.model_fields.items():
            value = getattr(self, key)
            if key not in _KEYS_UNDER_EPSILON and value not in (field.default, ()):
                # Setting `penalty` or `l1_ratio` changes the default of `min_genes`.
                if key == "min_genes" and self.penalty != "auto":
                    continue
                named = "l1_ratio" if key == "penalty" and self.l1_ratio else key
                raise ValueError(
                    f"a study with `epsilon` has a method of its own, without `{named}`. Remove it"
                )
        return self

    @model_validator(mode="after")
    def _private_covariates_have_values(self) -> "Plan":
        if self.epsilon is None:
            return self
        stated = self.covariate_values or {}
        if unmatched := set(self.covariates) ^ set(stated):
            raise ValueError(
                f"with `epsilon`, '{min(unmatched)}' must be both in `covariates` and in `covariate_values`, "
                'as in covariate_values = { age = [18, 90], sex = ["female", "male"] }'
            )
        for name, values in stated.items():
            is_range = len(values) == 2 and not isinstance(values[0], str) and values[0] < float(values[1])
            levels = {value.casefold() for value in values if isinstance(value, str)}
            if not (is_range or len(levels) == len(values) > 1):
                raise ValueError(
                    f"`covariate_values` needs a lowest and highest number for '{name}', or distinct levels"
                )
        if sum(len(values) - 1 for values in stated.values()) > MOST_PRIVATE_TERMS:
            raise ValueError(f"with `epsilon`, `covariates` may make at most {MOST_PRIVATE_TERMS} terms")
        return self

    @model_validator(mode="after")
    def _rule_is_for_ridge(self) -> "Plan":
        if self.penalty == "auto" and self.l1_ratio:
            raise ValueError('penalty = "auto" is for ridge alone. With `l1_ratio`, set "search" or a number')
        return self

    @model_validator(mode="after")
    def _panel_has_its_own_method(self) -> "Plan":
        if self.panel and (self.penalty, self.genes, self.max_genes) != ("auto", "significant", None):
            raise ValueError(
                "a `panel` chooses its own genes and penalty. Remove `method`, `genes`, `max_genes`, "
                "`penalty` and `l1_ratio`"
            )
        return self

    @model_validator(mode="after")
    def _horizon_has_a_unit(self) -> "Plan":
        if self.horizon is not None and self.time_unit is None:
            raise ValueError('a horizon needs its unit: add, for example, time_unit = "years"')
        return self
