"""A site's account of what its clinical answers have shown of each patient's outcome, over all studies.

Each such answer is a sum Σ uᵢyᵢ, where yᵢ is a score of patient i's outcome and her part uᵢ follows from
variables that the coordinator may know. The site keeps orthonormal directions qₖ over its patients. Along
each, sums have lasting noise of τₖ standard deviations of y. Whatever is left of u meets each patient's own
lasting noise, of σ standard deviations. So any number of answers, however they are aimed, tell no more than

    qₖ·y + τₖ × noise for each k,   and   yᵢ + σ × noise for each i.

From these, the best guess of yᵢ correlates with it by at most √hᵢ, with hᵢ = 1/(1 + σ²) + Σₖ qₖᵢ²/(1 + τₖ²).
A direction is added only with so much noise that every hᵢ stays under MOST_CORRELATION².

Strangers who replace a cohort may be its patients measured anew, and nobody knows who is who. So each such
intake counts apart, and a patient's figure is her own hᵢ plus the largest of every other intake.
"""

import hashlib
import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property

import numpy as np

from fedsurv_client.privacy.keyed_normals import KeyedNormals
from fedsurv_client.privacy.ledger import SITE, Ledger
from fedsurv_common.arrays import Flags, Floats, Integers

MOST_CORRELATION = 0.2
OWN_NOISE = 10.0  # σ
_OWN_CLARITY = 1 / (1 + OWN_NOISE**2)
_SHARE_OF_ROOM = 0.5  # What one set of sums may use of what is left to each patient.
_NEGLIGIBLE = 0.3  # Noise of this share of a sum's error widens that error by only 4%.
_MOST_DIRECTIONS = 200  # For any one patient, so that the ledger does not grow with the number of studies.
_SOURCES = 12  # Of noise, of each of two kinds. Each score of outcomes mixes them in its own way.
_FOR_DIFFERENCES = 0.4

_DIRECTIONS = "outcome directions"  # These three stand in for runs, among the ledger's facts.
_INTAKES = "outcome intakes"
_SUMS = "outcome sums"
_WRITTEN_OFF = "outcomes written off"


@dataclass(frozen=True)
class _Direction:
    parts: Floats  # By place in the site's account, and of length 1. Later patients have no part.
    noise: float  # τ

    def to_bytes(self) -> bytes:
        return np.append(self.noise, self.parts).tobytes()

    @classmethod
    def from_bytes(cls, stored: bytes) -> "_Direction":
        numbers = np.frombuffer(stored)
        return cls(numbers[1:], float(numbers[0]))


@dataclass(frozen=True)
class _Intake:
    """Strangers who came together in place of a cohort, and have been in an answer."""

    clarity: float  # 1/(1 + σ²). Their own noise is new, so it must fit into what is left.
    written_off: float  # The part of their hᵢ that every other patient has too, and that counts once.


class OutcomeAccount:
    """An answer changes it in memory, and `commit` stores that before the reply is sent."""

    def __init__(
        self, ledger: Ledger, secret: bytes, key_of: Callable[[int], bytes], gaps: Sequence[bytes] = ()
    ) -> None:
        """`gaps` names each patient's intake, if she came as such a stranger. It grows as patients come."""
        self._ledger = ledger
        self._gaps = gaps
        self._normals = KeyedNormals(secret)
        self._key_of = key_of
        self._uncommitted: dict[tuple[str, str], bytes] = {}
        self._drawn: dict[bytes, Floats] = {}
        self._largest: float | None = None  # Every reply logs it, and few change it.

    @property
    def has_uncommitted_changes(self) -> bool:
        return bool(self._uncommitted)

    @property
    def largest(self) -> float:
        """hᵢ of the most exposed patient, or of one who has yet to come."""
        if self._largest is None:
            self._largest = float(self.exposures(self._everyone).max())
        return self._largest

    def noise(
        self, patients: Integers, parts: Floats, outcome: Floats, errors: Floats | float = 0
    ) -> tuple[Floats, Floats]:
        """The noise for the sums of `outcome` with these patients × sums `parts`, and its covariance.

        `errors` are the sums' own, in standard deviations of the outcome, if they exceed those of the parts.
        Nothing is spent on making noise far smaller than they are.
        """
        size = max(patients.max() + 1, self._places)
        spread = np.zeros((size, parts.shape[1]))
        spread[patients] = parts.astype(np.float32)  # Rounded, so that the order of patients changes nothing.
        self._open_intakes(patients)
        directions = self._directions_for(spread, np.maximum(errors, np.linalg.norm(parts, axis=0)))
        basis = _as_rows(directions, size)
        along = basis @ spread
        rest = spread - basis.T @ along
        along *= np.array([each.noise for each in directions])[:, None]

        mixture = self._mixture(patients, outcome)
        touched = np.flatnonzero(rest.any(axis=1))
        rest = rest[touched]
        own = OWN_NOISE * self._of_patients(b"own noise", touched) @ mixture
        clarities = self._own_clarities(size)[touched]
        if (added := np.sqrt(1 / clarities - 1 / _OWN_CLARITY)).any():
            # It is drawn apart, since one draw at two sizes, as after a loss of records, would cancel.
            own += added * (self._of_patients(b"added noise", touched) @ mixture)
        shared = np.array([self._of_direction(each) @ mixture for each in directions])
        covariance = along.T @ along + (rest.T * (1 / clarities - 1)) @ rest
        return shared @ along + own @ rest, mixture @ mixture * covariance

    def exposures(self, size: int) -> Floats:
        """For the first `size` patients of the site's account: hᵢ, and what she may have as someone else."""
        everyone = max(size, self._everyone)
        own = self._recorded_exposures(everyone) + self._written_off(everyone)
        intakes = [self._members(gap, everyone) for gap in (b"", *self._intakes)]
        highest = [own[members].max(initial=0) for members in intakes]
        total = sum(highest) - sum(each.written_off for each in self._intakes.values())
        exposures = np.full(everyone, total)  # Strangers who were in no answer yet start here.
        for members, most in zip(intakes, highest, strict=True):
            exposures[members] = own[members] + (total - most)
        return exposures[:size]

    def write_off(self, exposure: float) -> None:
        """Some answers are lost. They left no hᵢ above this, so every patient, known or not, now has it."""
        self._largest = max(exposure, self.largest)
        lost = self._largest - self._recorded_exposures(self._everyone)
        self._uncommitted[SITE, _WRITTEN_OFF] = lost.tobytes()
        for gap, intake in self._intakes.items():
            self._store_intake(gap, replace(intake, written_off=self._largest))

    def commit(self, database: sqlite3.Connection) -> None:
        rows = [(*fact, value) for fact, value in self._uncommitted.items()]
        database.executemany("REPLACE INTO facts VALUES (?, ?, ?)", rows)
        self._uncommitted.clear()
        self._drawn.clear()

    @cached_property
    def _directions(self) -> list[_Direction]:
        rows = self._ledger.select("SELECT value FROM facts WHERE run = ? ORDER BY name", _DIRECTIONS)
        return [_Direction.from_bytes(stored) for (stored,) in rows]

    @property
    def _places(self) -> int:
        """How many of the site's first patients the directions reach."""
        return max((len(each.parts) for each in self._directions), default=0)

    @property
    def _everyone(self) -> int:
        """How many places hold every known patient, and one who has yet to come."""
        return max(self._places, len(self._gaps)) + 1

    @cached_property
    def _intakes(self) -> dict[bytes, _Intake]:
        rows = self._ledger.select("SELECT name, value FROM facts WHERE run = ? ORDER BY name", _INTAKES)
        return {bytes.fromhex(name): _Intake(*np.frombuffer(stored).tolist()) for name, stored in rows}

    def _members(self, gap: bytes, size: int) -> Flags:
        members = np.full(size, not gap)
        members[: len(self._gaps)] = [each == gap for each in self._gaps[:size]]
        return members

    def _open_intakes(self, patients: Integers) -> None:
        gaps = {self._gaps[each] for each in patients.tolist() if each < len(self._gaps)}
        for gap in sorted(gaps - {b"", *self._intakes}):
            clarity = min(_OWN_CLARITY, _SHARE_OF_ROOM * max(MOST_CORRELATION**2 - self.largest, 1e-12))
            self._store_intake(gap, _Intake(clarity, float(self._written_off(self._everyone)[-1])))
            self._largest = None

    def _store_intake(self, gap: bytes, intake: _Intake) -> None:
        self._intakes[gap] = intake
        self._uncommitted[_INTAKES, gap.hex()] = np.array(astuple(intake)).tobytes()

    def _own_clarities(self, size: int) -> Floats:
        clarities = np.full(size, _OWN_CLARITY)
        for gap, intake in self._intakes.items():
            clarities[self._members(gap, size)] = intake.clarity
        return clarities

    def _written_off(self, size: int) -> Floats:
        stored = self._fact(SITE, _WRITTEN_OFF)
        # The last number stands for every later patient.
        return np.pad(np.frombuffer(stored), (0, size), mode="edge")[:size] if stored else np.zeros(size)

    def _recorded_exposures(self, size: int) -> Floats:
        clarities = _clarity(np.array([each.noise for each in self._directions]))
        return np.asarray(self._own_clarities(size) + clarities @ _as_rows(self._directions, size) ** 2)

    def _fact(self, run: str, name: str) -> bytes | None:
        return self._uncommitted.get((run, name)) or self._ledger.fact(run, name)

    def _allowance(self, size: int) -> Floats:
        """A direction may reach every intake, and what it costs each of them adds up."""
        share = _SHARE_OF_ROOM / (1 + len(self._intakes))
        return np.asarray(share * np.maximum(MOST_CORRELATION**2 - self.exposures(size), 1e-12))

    def _directions_for(self, parts: Floats, errors: Floats) -> list[_Direction]:
        """Sums that were asked for before keep the directions of that time, and so their noise."""
        last = np.flatnonzero(parts.any(axis=1)).max(initial=0)  # Patients who join later change no name.
        name = hashlib.sha256(parts[: last + 1].tobytes()).hexdigest()
        if (count := self._fact(_SUMS, name)) is not None:
            return self._directions[: int(count)]
        for direction in _new_directions(parts, errors, self._directions, self._allowance(len(parts))):
            self._uncommitted[_DIRECTIONS, f"{len(self._directions):09}"] = direction.to_bytes()
            self._directions.append(direction)
            self._largest = None
        self._uncommitted[_SUMS, name] = b"%d" % len(self._directions)
        return self._directions

    def _mixture(self, patients: Integers, outcome: Floats) -> Floats:
        """How much of each source of noise this score of outcomes gets.

        Half the sources follow the shape of its distribution, with all of its standard deviation. Scores that
        are alike, such as survival to five and to six years or that of two selections of patients, thus have
        like noise, which no mean removes. The others follow who has which score, and hide what differs.
        """
        centred = outcome - outcome.mean()
        totals = np.concatenate([[0], np.cumsum(np.sort(centred))])
        ends = np.linspace(0, len(outcome), _SOURCES + 1)
        shape = np.diff(np.interp(ends, np.arange(len(totals)), totals))
        who = centred @ self._of_patients(b"mixture", patients)[:, :_SOURCES]
        mixture = np.concatenate([_of_length_one(shape), _FOR_DIFFERENCES * _of_length_one(who)])
        return np.asarray(outcome.std() * mixture)

    def _of_patients(self, purpose: bytes, patients: Integers) -> Floats:
        """Patients × sources, drawn from each patient's key."""
        asked = purpose + patients.tobytes()
        if asked not in self._drawn:
            names = np.frombuffer(b"".join(self._key_of(each)[-16:] for each in patients), "V16")
            sources = [self._normals.draw(purpose + bytes([source]), names) for source in range(2 * _SOURCES)]
            self._drawn[asked] = np.column_stack(sources)
        return self._drawn[asked]

    def _of_direction(self, direction: _Direction) -> Floats:
        name = direction.to_bytes()
        if name not in self._drawn:
            self._drawn[name] = self._normals.draw_many(b"direction " + name, (2 * _SOURCES,))
        return self._drawn[name]


def _new_directions(
    parts: Floats, errors: Floats, known: list[_Direction], allowance: Floats
) -> list[_Direction]:
    """Those that these sums need, with as little noise as every patient's allowance permits."""
    basis = _as_rows(known, len(parts))
    if np.count_nonzero(basis[:, parts.any(axis=1)].any(axis=1)) >= _MOST_DIRECTIONS:
        return []
    noises = np.array([each.noise for each in known])
    least_noises = []
    for own, own_error in zip(parts.T, errors, strict=True):
        along = basis @ own
        rest = own - along @ basis
        error = np.hypot(own_error, np.linalg.norm(noises * along[: len(known)]))
        length = np.linalg.norm(rest)
        if OWN_NOISE * length > 2 * _NEGLIGIBLE * error:
            basis = np.vstack([basis, rest / length])
            least_noises.append(_NEGLIGIBLE * error / length)
    if not least_noises:
        return []

    # Each direction is first made as clear as it could be alone, and then all are dimmed alike to fit.
    new = basis[len(known) :]
    costs = new**2 / allowance
    clarity = np.minimum(1 / costs.max(axis=1), _clarity(np.array(least_noises)))
    clarity /= max((clarity @ costs).max(), 1)
    directions = map(_Direction, new, np.sqrt(1 / clarity - 1).tolist())
    return [each for each in directions if each.noise < OWN_NOISE]


def _clarity(noises: Floats) -> Floats:
    """The share of a noisy sum's variance that is the outcomes' own."""
    return 1 / (1 + noises**2)


def _of_length_one(vector: Floats) -> Floats:
    return vector / max(float(np.linalg.norm(vector)), 1e-300)


def _as_rows(directions: list[_Direction], size: int) -> Floats:
    return np.array([_padded(each.parts, size) for each in directions]).reshape(len(directions), size)


def _padded(values: Floats, size: int) -> Floats:
    return np.concatenate([values[:size], np.zeros(max(size - len(values), 0))])
