"""The one way out of a site: an exact answer, and then the mechanism that its kind of question names."""

import hashlib
from functools import cached_property, partial

import numpy as np

from fedsurv_client.compute.clinical import ClinicalAnswer
from fedsurv_client.compute.evaluation import ExactEvaluation
from fedsurv_client.compute.exact import GeneSums, Gradients, HeldOutResults, MeanRanks
from fedsurv_client.compute.participant import Participant
from fedsurv_client.compute.splits import outcomes_of
from fedsurv_client.data.cache import CachedCohort
from fedsurv_client.privacy import small_counts
from fedsurv_client.privacy.accounts import Accounts, Roll
from fedsurv_client.privacy.clinical_rules import ClinicalRules, release_clinical
from fedsurv_client.privacy.holding_back import HoldingBack
from fedsurv_client.privacy.keyed_normals import KeyedNormals, as_blocks
from fedsurv_client.privacy.noise import GeneNoise, NoiseSettings
from fedsurv_client.privacy.policy import Policy
from fedsurv_client.privacy.proposal import Proposal
from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.identity import derive_key
from fedsurv_common.questions import kind_of
from fedsurv_common.questions.kind import Draw, Mechanism
from fedsurv_common.wire import fedsurv_pb2 as pb


class ProtectedCohort:
    """One cohort in one run. Its participant is never asked but through `release`."""

    def __init__(
        self,
        proposal: Proposal,
        data: CachedCohort,
        policy: Policy,
        accounts: Accounts,
        roll: Roll,
        secret: bytes,
    ) -> None:
        self._proposal = proposal
        self._data = data
        self._policy = policy
        self._accounts = accounts
        self._roll = roll
        self._normals = KeyedNormals(secret)
        self._clinical_key = derive_key(secret, b"clinical " + data.whole_digest)
        self._noise_level = policy.noise_for(proposal.study)

        outcomes = outcomes_of(data.cohort, proposal.study.plan, policy.smallest_count)
        counted = self._kept(b"counts", is_first=True)
        self._counts_are_exact = bool(counted.all())
        size = small_counts.released_size(outcomes, policy, counted)
        self._events = small_counts.estimated_events(outcomes, counted)
        seed = int.from_bytes(derive_key(derive_key(secret, data.digest), b"resampling")[:16])
        self._participant = Participant(
            proposal.study, data.cohort, outcomes, size, policy.smallest_count, seed
        )
        self._remaining: dict[bytes, tuple[Participant, Flags]] = {}
        self._mean_ranks: Floats | None = None  # As protected. They are the same for every gradient.

    def release(self, question: pb.Question) -> pb.Answer | Floats:
        """A message, or the cohort's term of a sum. A pairing that is not listed here releases nothing."""
        smallest_count = self._policy.smallest_count
        participant, kept = self._participant_for(question)
        match kind_of(question).mechanism, participant.answer(question):
            case Mechanism.NONE, _:
                return pb.Answer()
            case Mechanism.COUNTS, pb.Answer() as summary:
                summary.summary.events = self._events
                summary.summary.events_estimated = not self._counts_are_exact
                return small_counts.release_summary(summary, smallest_count)
            case Mechanism.GENE_NOISE, Gradients(mean_ranks=MeanRanks() as exact_means) as gradients:
                if self._mean_ranks is None:
                    self._mean_ranks = self._release_sums(exact_means)
                return self._release_sums(gradients.weighted_by(self._mean_ranks))
            case Mechanism.GENE_NOISE, GeneSums() as sums:
                return self._release_sums(sums)
            case Mechanism.RESULT_NOISE, HeldOutResults() as results:
                return (
                    self._noise.release_results(question.SerializeToString(), results)
                    if self._noise_level
                    else results.exact_sum()
                )
            case Mechanism.STATISTICS, ExactEvaluation() as evaluation:
                return small_counts.release_evaluation(evaluation, smallest_count, participant.seed)
            case Mechanism.STATISTICS, ClinicalAnswer() as answer:
                patients = self._roll.patients[kept]
                occasion = question.SerializeToString(deterministic=True) + patients.tobytes()
                accounted = partial(self._accounts.outcomes.noise, patients)
                rules = ClinicalRules(
                    smallest_count, self._noise_level, self._clinical_key, occasion, accounted
                )
                return release_clinical(answer, question, rules)
        raise TypeError(f"no mechanism protects the answer to '{kind_of(question).name}'")

    def _release_sums(self, sums: GeneSums) -> Floats:
        if self._noise_level:
            return self._noise.release(sums)
        # The policy has turned the accounts off. Should it turn them on again, they know what they lack.
        self._accounts.note_gap()
        return sums.exact_sum()

    def _participant_for(self, question: pb.Question) -> tuple[Participant, Flags]:
        """Statistics of outcomes are computed without the patients who are held back."""
        kind = kind_of(question)
        if kind.mechanism is not Mechanism.STATISTICS:
            return self._participant, np.ones(len(self._roll.patients), dtype=bool)
        data = self._roll.records + self._data.covariates_digest
        asked = hashlib.sha256(self._proposal.hash.encode() + data + self._noise.names.tobytes())
        family = "statistics"
        if kind.held_back is Draw.PER_QUESTION:
            asked.update(question.SerializeToString())
            family = kind.name
        occasion = data if kind.held_back is Draw.PER_DATA else asked.digest()
        if occasion not in self._remaining:
            kept = self._kept(occasion, is_first=self._accounts.is_first(self._roll, family, asked.digest()))
            remaining = self._participant if kept.all() else self._participant.of_patients(kept)
            self._remaining[occasion] = remaining, kept
        return self._remaining[occasion]

    def _kept(self, occasion: bytes, *, is_first: bool) -> Flags:
        event = self._data.cohort.event
        has_changed = self._roll.has_changed or bool(self._roll.gap and self._noise_level)
        if is_first and not has_changed:
            return np.ones(len(event), dtype=bool)
        keys = [self._accounts.key_of(patient) for patient in self._roll.patients]
        holding_back = HoldingBack(keys, event, self._roll.records, self._policy.smallest_count)
        return holding_back.kept(occasion, has_changed=has_changed)

    @cached_property  # The universe must be known first.
    def _noise(self) -> GeneNoise:
        settings = NoiseSettings(
            level=self._noise_level,
            limit=self._policy.exposure_limit,
            study=self._proposal.hash,
            cohort=self._data.cohort.name,
            events=self._participant.size.events,
        )
        names = as_blocks(self._participant.ranked.universe)
        return GeneNoise(self._accounts, self._roll, self._normals, names, settings)
