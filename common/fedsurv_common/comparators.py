"""One record for each comparator: the scores that validation sets beside the signature's.

The plan, a site's rules, its consent text and the report all read these records. The code that trains each
comparator is in fedsurv_server.study.comparator_training.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import AfterValidator

OURS = "fedsurv"  # The method name of the study's own signature.
CLINICAL = "clinical"  # That of the model of the plan's covariates.
COMBINED = "combined"  # That of the model of those and the signature's score.
SIZE_LIMIT_PREFIX = "max-genes-"  # The start of the signature's under another `max_genes`.


@dataclass(frozen=True)
class Comparator:
    name: str  # In a plan's `comparators`. Unless there is a `prefix`, also its `method` in the results.
    label: str  # In a table or figure. For a family, the rest of each member's name follows.
    phrase: str  # Within a sentence. For a family, the noun by which its members are counted.
    definition: str
    # A local run has every comparator. Sites have it "by default", or "on request" of the plan, or "never".
    at_sites: Literal["by default", "on request", "never"] = "by default"
    scorers: int = 1  # How many it adds to the request that a held-out site evaluates.
    prefix: str = ""  # Set for a family of several scores, whose method names all start with it.
    needs_training: bool = True  # If not, an existing signature is compared with it too.
    needs_cox_screen: bool = False  # Sites release a Cox coefficient and its variance for each gene.
    needs_cox_gradients: bool = False  # Sites release gradients of Cox's partial likelihood.

    def covers(self, method: str) -> bool:
        """Whether this method name, as results give it, is of this comparator."""
        return method.startswith(self.prefix) if self.prefix else method == self.name


SINGLE_GENES = Comparator(
    name="single-genes",
    label="Top gene ",
    phrase="single gene",
    definition="Each of the three genes most associated with survival in the training cohorts, used alone "
    "as a score",
    scorers=3,
    prefix="single-gene-",
)
RIESTER = Comparator(
    name="riester",
    label="Riester's score",
    phrase="Riester's score",
    definition="A published way to build a signature from several cohorts. Each gene's Cox coefficient is "
    "pooled over the training cohorts with a fixed effect, and the 200 most significant genes are summed "
    "with those weights, on log values standardised within the cohort",
    needs_cox_screen=True,
)
RANDOM = Comparator(
    name="random",
    label="Random genes",
    phrase="random genes",
    definition="The median of 200 signatures that have as many genes as ours, drawn at random, all with "
    "weights of equal size",
    scorers=0,
    needs_training=False,
)
SINGLE_COHORT_COX = Comparator(
    name="single-cohort-cox",
    label="Cox on ",
    phrase="single-cohort Cox model",
    definition="A Cox model with a ridge penalty, trained on one cohort's ranks after that cohort's own "
    "screen, and tested on the others",
    at_sites="never",
    prefix="single-cohort-cox: ",
)
MERGED_COX = Comparator(
    name="merged-cox",
    label="Merged ridge Cox",
    phrase="merged ridge Cox",
    definition="A Cox model with a ridge penalty on the screened genes, with all training patients as one "
    "cohort",
    at_sites="never",
)
STRATIFIED_COX = Comparator(
    name="stratified-cox",
    label="Stratified ridge Cox",
    phrase="stratified ridge Cox",
    definition="A Cox model with a ridge penalty on the screened genes, with a baseline hazard for each "
    "training cohort",
    at_sites="on request",
    needs_cox_gradients=True,
)

# By name, in the order in which results list them.
COMPARATORS = {
    each.name: each for each in (SINGLE_GENES, RIESTER, RANDOM, SINGLE_COHORT_COX, MERGED_COX, STRATIFIED_COX)
}


def comparator_of(method: str) -> Comparator | None:
    """The record behind a method name of the results. None for our own and for published signatures."""
    return next((each for each in COMPARATORS.values() if each.covers(method)), None)


def is_built_in(method: str) -> bool:
    """A published signature must not take such a name."""
    return method == OURS or method.startswith(SIZE_LIMIT_PREFIX) or comparator_of(method) is not None


def _known(name: str) -> str:
    if name not in COMPARATORS:
        raise ValueError(f"should be among {', '.join(map(repr, COMPARATORS))}, and not '{name}'")
    return name


ComparatorName = Annotated[str, AfterValidator(_known)]
