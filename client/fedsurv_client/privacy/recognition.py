"""Knows a patient again by her profile, whatever her cohort or her sample is called."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from fedsurv_common.arrays import Flags, Floats, Integers
from fedsurv_common.identity import derive_key
from fedsurv_common.statistics.ranks import doubled_ranks

if TYPE_CHECKING:
    from fedsurv_client.data.cohort import Cohort, Expression

SKETCH_LENGTH = 256
_GENES = 1024
# Two profiles this alike differ by so little that it does no harm to take them for one patient's.
_LEAST_COSINE = 0.8
_BLOCK = 1024


@dataclass(frozen=True)
class Marks:
    """What a site keeps of patients' profiles. Both are keyed by its secret, and neither ever leaves."""

    digests: tuple[bytes, ...]  # The same for the same order of genes, so for raw values and logarithms.
    sketches: Floats  # Patients × SKETCH_LENGTH, of length 1. Alike for a profile that was normalised anew.


@dataclass(frozen=True)
class Members:
    """A cohort as the accounts need it: who is in it, and with which outcome."""

    cohort: str
    genes: tuple[str, ...]
    marks: Marks
    time: Floats
    event: Flags

    @classmethod
    def of(cls, cohort: "Cohort", site_secret: bytes) -> Self:
        marks = marks_of(cohort.expression, patients_secret(site_secret))
        return cls(cohort.name, cohort.expression.genes, marks, cohort.time, cohort.event)


def patients_secret(site_secret: bytes) -> bytes:
    return derive_key(site_secret, b"patients")


def marks_of(expression: "Expression", secret: bytes) -> Marks:
    if not expression.samples:  # A private study takes even an empty cohort.
        return Marks((), np.empty((0, SKETCH_LENGTH), dtype=np.float32))
    hashes = b"".join(
        hashlib.blake2b(g.encode(), key=secret, digest_size=16).digest() for g in expression.genes
    )
    priorities, draws = np.frombuffer(hashes, dtype="<u8").reshape(-1, 2).T
    # Picked by their names alone, so that a matrix with some genes more or fewer has mostly the same.
    genes = np.argsort(priorities)[:_GENES]
    ranks = np.ascontiguousarray(doubled_ranks(expression.values, genes).T)

    seen: Counter[bytes] = Counter()
    digests = []
    for profile in ranks:
        digest = hashlib.blake2b(profile.data, key=secret, digest_size=16).digest()
        seen[digest] += 1  # Two patients with equal profiles are still two.
        digests.append(digest + seen[digest].to_bytes(4))

    # A count sketch: each gene is added to one place, with a sign, which keeps cosines about as they are.
    projection = np.zeros((len(genes), SKETCH_LENGTH), dtype=np.float32)
    places = draws[genes] % SKETCH_LENGTH
    signs = np.where(draws[genes] >> 63, 1, -1)
    projection[np.arange(len(genes)), places] = signs
    sketches = (ranks - ranks.mean(axis=0)).astype(np.float32) @ projection
    lengths = np.linalg.norm(sketches, axis=1, keepdims=True)
    return Marks(tuple(digests), sketches / np.maximum(lengths, np.finfo(np.float32).tiny))


def recognise(marks: Marks, known: Marks) -> Integers:
    """Each patient's place among the known ones, or -1. No two get the same."""
    place_of = {digest: place for place, digest in enumerate(known.digests)}
    places = np.array([place_of.get(digest, -1) for digest in marks.digests])
    strangers = np.flatnonzero(places < 0)
    unclaimed = np.setdiff1d(np.arange(len(known.digests)), places)
    if not len(strangers) or not len(unclaimed):
        return places

    candidates = known.sketches[unclaimed].T
    nearest = np.empty(len(strangers), dtype=int)
    cosines = np.empty(len(strangers))
    for start in range(0, len(strangers), _BLOCK):
        block = slice(start, start + _BLOCK)
        similarities = marks.sketches[strangers[block]] @ candidates
        nearest[block] = similarities.argmax(axis=1)
        cosines[block] = similarities.max(axis=1)
    # Of several who are nearest to the same known patient, the most alike is she.
    best_first = np.argsort(-cosines, kind="stable")
    winners = best_first[np.unique(nearest[best_first], return_index=True)[1]]
    winners = winners[cosines[winners] >= _LEAST_COSINE]
    places[strangers[winners]] = unclaimed[nearest[winners]]
    return places
