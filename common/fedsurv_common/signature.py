"""The result of a study: weights on percentile ranks, and the universe in which to rank."""

import json
from collections.abc import Collection, Sequence
from os import PathLike
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.errors import FedsurvError
from fedsurv_common.identity import fingerprint
from fedsurv_common.plan import GeneIds
from fedsurv_common.settings import Settings
from fedsurv_common.statistics.ranks import doubled_ranks

FORMAT = 1
ABSENT_RANK = 0.5  # No cohort's mean profile is released, so nothing better is known of an absent gene.

_MOST_ABSENT = 0.2
_MOST_ABSENT_WITH_PARTIAL_GENES = 0.5


class Signature(Settings):
    """A score is Σ weight × the gene's percentile rank in the universe. Higher means higher risk.

    A gene that only some cohorts had lies outside the universe, and is placed among its genes.
    """

    format: Literal[1] = 1
    genes: tuple[str, ...]
    weights: tuple[float, ...]
    penalty: float
    l1_ratio: float = 0.0
    gene_ids: GeneIds = "as-is"
    endpoint: str = "OS"
    trained_on: tuple[str, ...] = ()  # The names of the cohorts.
    universe: tuple[str, ...] = Field(min_length=1, repr=False)

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if not len(self.weights) == len(self.genes) == len(set(self.genes)) or not any(self.weights):
            raise ValueError(
                "a signature needs distinct genes, one weight for each, and not all of them zero"
            )
        if len(set(self.universe)) < len(self.universe):
            raise ValueError("the universe repeats a gene")
        return self

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a signature.json."""
        try:
            values = json.loads(Path(path).read_bytes())
        except OSError as error:
            raise FedsurvError(f"Cannot read {path}: {error.strerror}. Name a signature.json.") from error
        except ValueError as error:
            raise FedsurvError(f"{path} is not JSON: {error}. Name a study's signature.json.") from error
        if not isinstance(values, dict) or "universe" not in values:
            raise FedsurvError(f"{path} is not a signature. Name a study's signature.json.")
        if isinstance(values.get("format"), int) and values["format"] > FORMAT:
            raise FedsurvError(f"{path} comes from a newer fedsurv. Upgrade this one.")
        return cls.parse(values, source=str(path))

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.model_dump_json().encode())

    # Nothing derived is cached on the model: pydantic would compare it, and carry it into changed copies.
    @property
    def all_genes(self) -> tuple[str, ...]:
        """The universe and the weighted genes outside it, sorted."""
        return tuple(sorted({*self.universe, *self.genes}))

    @property
    def in_universe(self) -> Flags:
        return self._among(frozenset(self.universe))

    @property
    def all_weights(self) -> Floats:
        by_gene = dict(zip(self.genes, self.weights, strict=True))
        return np.array([by_gene.get(gene, 0.0) for gene in self.all_genes])

    def shortfall(self, genes: Collection[str]) -> str | None:
        """Why data with only these genes cannot be scored soundly, if so."""
        absent = ~self._among(frozenset(genes))
        if self._is_sound(absent[:, None])[0]:
            return None
        lacking = int((absent & self.in_universe).sum())
        share = np.abs(self.all_weights[absent]).sum() / np.abs(self.all_weights).sum()
        return (
            f"lacks {lacking:,} of the {len(self.universe):,} genes of the signature's universe, and genes "
            f"that carry {share:.0%} of its weight. Past {_MOST_ABSENT:.0%} of either, scores are unsound"
        )

    def score(self, genes: Sequence[str], values: Floats) -> tuple[Floats, Floats]:
        """For patients × genes: each one's score, NaN if she lacks too much, and how many genes she lacks."""
        column_of = {gene: column for column, gene in enumerate(genes)}
        columns = np.array([column_of.get(gene, -1) for gene in self.all_genes])
        present = columns >= 0
        weights = self.all_weights
        weighted = np.flatnonzero(weights)
        in_universe = self.in_universe
        scores, lacking = np.empty((2, len(values)))
        step = max(2_000_000 // len(columns), 1)
        for start in range(0, len(values), step):
            part = slice(start, start + step)
            block = values[part][:, columns[present]]
            absent = np.ones((len(columns), len(block)), dtype=bool)
            absent[present] = np.isnan(block).T
            ranks = np.zeros(absent.shape, dtype=np.uint32)
            ranks[present] = doubled_ranks(block, reference=in_universe[present])
            ranked = np.maximum((~absent[in_universe]).sum(axis=0), 1)
            percentiles = np.where(absent[weighted], ABSENT_RANK, ranks[weighted] / (2 * ranked))
            # Row by row, not by BLAS, so that a patient's last digits do not depend on her batch.
            summed = np.multiply(percentiles.T, weights[weighted], order="C").sum(axis=1)
            scores[part], lacking[part] = np.where(self._is_sound(absent), summed, np.nan), absent.sum(axis=0)
        return scores, lacking

    def _among(self, genes: frozenset[str]) -> Flags:
        return np.array([gene in genes for gene in self.all_genes])

    def _is_sound(self, absent: Flags) -> Flags:
        """For genes × patients."""
        sizes = np.abs(self.all_weights)
        limits = (
            (self.in_universe.astype(float), _MOST_ABSENT),
            (sizes * self.in_universe, _MOST_ABSENT),
            (sizes, _MOST_ABSENT_WITH_PARTIAL_GENES),
        )
        shares = np.array([share for share, _ in limits]) @ absent
        return np.asarray(([most * share.sum() for share, most in limits] >= shares.T).all(axis=1))
