"""The result of a study: weights on percentile ranks, and the universe in which to rank."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Final, Literal, Self

import numpy as np
from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.errors import FedsurvError
from fedsurv_common.identity import fingerprint
from fedsurv_common.landmarks import Landmarks
from fedsurv_common.parallel import in_blocks
from fedsurv_common.plan import GeneIds
from fedsurv_common.settings import Settings
from fedsurv_common.statistics.ranks import doubled_ranks

FORMAT: Final = 3  # Format 1 has no landmarks, and format 2 only lists the high and the low ones.
ABSENT_RANK = 0.5  # No cohort's mean profile is released, so nothing better is known of an absent gene.
LEAST_FIDELITY = 0.85
_BLOCK_VALUES = 500_000

# These two were fitted to real cohorts from which genes were taken away. See `_fidelity`.
_GENE_CORRELATION = 0.4  # Two genes' terms in the score correlate at this, over √(the number of genes).
_GAP_SHIFT = 3.0  # The squared shift from putting the middle rank in a gap, over the gene's variance.


@dataclass(frozen=True)
class Coverage:
    """How much of a signature some data measures."""

    universe: float  # The share of the universe's genes.
    weight: float  # The share of the absolute weights.
    fidelity: float  # The expected correlation of its scores with those from all genes.

    def __str__(self) -> str:
        return (
            f"has {self.universe:.0%} of the genes of the signature's universe, and genes that carry "
            f"{self.weight:.0%} of its weight. Its scores should correlate at about {self.fidelity:.2f} with "
            "those from all genes"
        )


class Signature(Settings):
    """A score is Σ weight × the gene's percentile rank in the universe. Higher means higher risk.

    A gene that only some cohorts had lies outside the universe, and is placed among its genes. The universe
    of a panel is the panel itself.
    """

    format: Literal[1, 2, 3] = 1
    genes: tuple[str, ...]
    weights: tuple[float, ...]
    penalty: float
    l1_ratio: float = 0.0
    gene_ids: GeneIds = "as-is"
    endpoint: str = "OS"
    trained_on: tuple[str, ...] = ()  # The names of the cohorts.
    universe: tuple[str, ...] = Field(min_length=1, repr=False)
    landmarks: Landmarks | None = Field(default=None, repr=False)  # By which `score` knows a bad sample.

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if not len(self.weights) == len(self.genes) == len(set(self.genes)) or not any(self.weights):
            raise ValueError(
                "a signature needs distinct genes, one weight for each, and not all of them zero"
            )
        if len(set(self.universe)) < len(self.universe):
            raise ValueError("the universe repeats a gene")
        return self

    @model_serializer(mode="wrap")
    def _without_absent_landmarks(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """So a signature of format 1 keeps its bytes, and the fingerprint by which sites approved it."""
        return {key: value for key, value in serialise(self).items() if value is not None}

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
        # The universe is usually sorted already, and keeping its order makes the sort quick.
        return tuple(sorted(dict.fromkeys(self.universe + self.genes)))

    @property
    def all_weights(self) -> Floats:
        """For each of `all_genes`."""
        by_gene = dict(zip(self.genes, self.weights, strict=True))
        return np.array([by_gene.get(gene, 0.0) for gene in self.all_genes])

    def coverage(self, genes: Collection[str]) -> Coverage:
        """Of data that has only these genes."""
        present = self._among(genes)
        in_universe = self._among(self.universe)
        weights = self.all_weights
        fidelity = _fidelity(weights, in_universe, present, present[:, None])
        share_of_weight = np.abs(weights[present]).sum() / np.abs(weights).sum()
        return Coverage(float(present[in_universe].mean()), float(share_of_weight), float(fidelity[0]))

    def score(self, genes: Sequence[str], values: Floats) -> tuple[Floats, Floats]:
        """For patients × genes, with NaN for a gap: each one's score, and how many genes she lacks.

        The genes that she has are ranked among themselves, with ties sharing their average, and one that she
        lacks has the middle rank. Her score is NaN if that would disturb it past `LEAST_FIDELITY`.
        """
        column_of = {gene: column for column, gene in enumerate(genes)}
        columns = np.array([column_of.get(gene, -1) for gene in self.all_genes])
        present = columns >= 0
        weights = self.all_weights
        weighted = np.flatnonzero(weights)
        in_universe = self._among(self.universe)
        scores = np.empty(len(values))
        lacking = np.empty(len(values))

        def score_block(part: slice) -> None:
            block = values[part][:, columns[present]]
            measured = np.zeros((len(columns), len(block)), dtype=bool)
            measured[present] = ~np.isnan(block).T
            ranks = np.zeros(measured.shape, dtype=np.uint32)
            ranks[present] = doubled_ranks(block, reference=in_universe[present])
            ranked = np.maximum(measured[in_universe].sum(axis=0), 1)
            percentiles = np.where(measured[weighted], ranks[weighted] / (2 * ranked), ABSENT_RANK)
            # Row by row, not by BLAS, so that a patient's last digits do not depend on her batch.
            summed = np.multiply(percentiles.T, weights[weighted], order="C").sum(axis=1)
            is_sound = _fidelity(weights, in_universe, present, measured) >= LEAST_FIDELITY
            scores[part] = np.where(is_sound, summed, np.nan)
            lacking[part] = (~measured).sum(axis=0)

        in_blocks(score_block, len(values), _BLOCK_VALUES // len(columns))
        return scores, lacking

    def _among(self, genes: Collection[str]) -> Flags:
        wanted = frozenset(genes)
        return np.array([gene in wanted for gene in self.all_genes])


def _fidelity(weights: Floats, in_universe: Flags, on_platform: Flags, measured: Flags) -> Floats:
    """Each patient's expected correlation of her score with that from all genes.

    `measured` is genes × patients. The genes' terms are taken to have equal variance and one small
    correlation, so that the others stand in for an absent one. Ranks have a fixed sum, so only a weight's
    distance from the mean of the ranked genes' weights counts: genes that are all harmful cannot be scored
    among themselves. A gap in a gene that the platform has also shifts her against the other patients.
    """
    directions = np.sign(weights)
    effective_genes = np.abs(weights).sum() ** 2 / (weights @ weights)
    correlation = _GENE_CORRELATION / np.sqrt(effective_genes)

    def effective_weights(known: Flags) -> Floats:
        ranked = known & in_universe[:, None]
        return np.asarray(
            weights[:, None] * known - ranked * (weights @ ranked / np.maximum(ranked.sum(axis=0), 1))
        )

    def covariance(first: Floats, second: Floats) -> Floats:
        return np.asarray(
            correlation * (directions @ first) * (directions @ second) + (first * second).sum(axis=0)
        )

    fidelity = np.ones(measured.shape[1])
    incomplete = ~measured.all(axis=0)
    whole = effective_weights(np.ones((len(weights), 1), dtype=bool))
    own = effective_weights(measured[:, incomplete])
    shift = _GAP_SHIFT * weights**2 @ (on_platform[:, None] & ~measured[:, incomplete])
    variances = (covariance(own, own) + shift) * covariance(whole, whole)
    fidelity[incomplete] = covariance(own, whole) / np.sqrt(np.maximum(variances, np.finfo(float).tiny))
    return fidelity
