"""Finds a signature's landmarks, by the training cohorts' votes on which genes are high or low."""

import numpy as np

from fedsurv_common.arrays import Integers
from fedsurv_common.landmarks import Landmarks
from fedsurv_common.questions.level_votes import MOST_GENES
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.rounds import Step
from fedsurv_server.study.universe import Universe


def find_landmarks(cohorts: tuple[str, ...], universe: Universe, genes: Integers) -> Step[Landmarks | None]:
    """Among these genes, or an even sample of them. None if no cohort's values tell a gene's level."""
    asked = genes[np.linspace(0, len(genes) - 1, min(len(genes), MOST_GENES)).round().astype(int)]
    (answer,) = yield [pb.Question(cohorts=cohorts, levels=pb.Levels(genes=asked.tolist()))]
    votes, voters = answer.sum[:-1], answer.sum[-1]
    high = tuple(universe.genes[gene] for gene in asked[votes > voters / 2])
    low = tuple(universe.genes[gene] for gene in asked[votes < -voters / 2])
    return Landmarks(high=high, low=low) if high and low else None
