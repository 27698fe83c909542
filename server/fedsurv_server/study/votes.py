"""The training cohorts' votes on their genes' levels: for a panel's anchors, and for the landmarks."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.landmarks import Landmarks
from fedsurv_common.questions.kind import Group
from fedsurv_common.questions.level_votes import (
    ANCHOR_LEVELS,
    MOST_ANCHOR_CANDIDATES,
    MOST_GENES,
    vote_steps,
)
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.rounds import Step
from fedsurv_server.study.universe import Universe


@dataclass(frozen=True)
class AnchorVotes:
    """On genes that no outcome has chosen, so that one vote of each cohort serves every training."""

    genes: Integers  # Positions in the universe.
    sums: Mapping[Group, Floats]  # For each group that was asked: the votes, and then the number of voters.

    def low_to_high(self, cohorts: Group) -> Integers:
        """The genes, by these cohorts' votes alone. Empty if none of them could vote."""
        groups = [cohorts] if cohorts in self.sums else [(cohort,) for cohort in cohorts]
        *votes, voters = np.sum([self.sums[group] for group in groups], axis=0)
        return self.genes[np.argsort(votes, kind="stable")] if voters else self.genes[:0]


def collect_anchor_votes(study: Study, universe: Universe) -> Step[AnchorVotes]:
    """Nobody is asked unless the plan has a panel."""
    genes = _even_sample(universe.common_positions, MOST_ANCHOR_CANDIDATES)
    groups = ANCHOR_LEVELS.groups_in(study)
    levels = pb.Levels(genes=genes.tolist())
    answers = yield [pb.Question(cohorts=group, anchor_levels=levels) for group in groups]
    return AnchorVotes(genes, {group: answer.sum for group, answer in zip(groups, answers, strict=True)})


def find_landmarks(study: Study, universe: Universe, genes: Integers) -> Step[Landmarks | None]:
    """Among these genes, or an even sample of them. None if no cohort's values tell a gene's level."""
    asked = _even_sample(genes, MOST_GENES)
    (answer,) = yield [pb.Question(cohorts=study.training, levels=pb.Levels(genes=asked.tolist()))]
    *votes, voters = answer.sum
    mean_ranks = 0.5 + np.array(votes) / max(voters, 1) / vote_steps(study.plan)
    return Landmarks.from_mean_ranks([universe.genes[gene] for gene in asked], mean_ranks)


def _even_sample(genes: Integers, most: int) -> Integers:
    places = np.linspace(0, len(genes) - 1, min(len(genes), most)).round().astype(int)
    return np.asarray(genes[places])
