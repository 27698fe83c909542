"""The screen and the fit alone, against R and Python's libraries."""

import numpy as np
from lifelines.utils import concordance_index
from sksurv.metrics import concordance_index_censored

import fedsurv
from benchmarks.speed.measuring import PAPER_SIZE, glmnet_seconds, r_seconds
from benchmarks.timing import best_seconds, print_table
from fedsurv.inputs import load_cohort
from fedsurv.local import local_consortium
from fedsurv_common.statistics.concordance import c_index, permutation_z
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.statistics.ranks import doubled_ranks
from fedsurv_common.study import StudyDraft
from fedsurv_server.exchange.rounds import run
from fedsurv_server.study.training import Screened
from fedsurv_server.study.universe import meet

_PEER_GENES = 300


def kernels(folder):
    ((expression, clinical),) = fedsurv.simulate(1, 450, 12_000, missing_genes=0, seed=2027).cohorts.values()
    ranks = doubled_ranks(expression.to_numpy().T)
    times, event = clinical["os_months"].to_numpy(), clinical["os_event"].to_numpy() == 1
    outcomes, some, scale = (
        Outcomes(times, event),
        ranks[:_PEER_GENES].astype(float),
        len(ranks) / _PEER_GENES,
    )
    ours = best_seconds(lambda: permutation_z(ranks, outcomes), 5)
    both = best_seconds(lambda: (permutation_z(ranks, outcomes), c_index(ranks, outcomes)), 5)
    peers = {
        "R survival": r_seconds("concordance", folder, times, event, 0 * times, some.T),
        "lifelines": best_seconds(lambda: [concordance_index(times, row, event) for row in some], 1),
        "scikit-survival": best_seconds(
            lambda: [concordance_index_censored(event, times, row) for row in some], 1
        ),
    }
    rows = [
        ["z (the screen), 12,000 genes × 450", ours, peer, round(s * scale, 1), f"{s * scale / ours:.0f}"]
        for peer, s in peers.items()
    ]
    fastest = min((peer for peer in peers if peers[peer] > 0), key=peers.get)
    rows.append(
        [
            "c-index and z, in two calls",
            both,
            fastest,
            round(peers[fastest] * scale, 1),
            f"{peers[fastest] * scale / both:.0f}",
        ]
    )

    plan = fedsurv.Plan(genes=500, penalty="search")
    cohorts = [
        load_cohort(name, frames, plan) for name, frames in fedsurv.simulate(**PAPER_SIZE).cohorts.items()
    ]
    study = StudyDraft("train", plan).on_cohorts(cohort.name for cohort in cohorts)
    with local_consortium(study, cohorts, lambda line: None) as consortium:
        screened = Screened.of(consortium, run(consortium, meet(study)))
        screen = screened.screen(study.training)
        ours = best_seconds(
            lambda: run(consortium, screened.fit(study.training, screen, plan, published=True))
        )
    glmnet = glmnet_seconds(folder, cohorts, np.array(screened.universe.genes)[screen.selected])
    rows.append(
        [
            "Penalty and fit, 9 cohorts, 1,503 × 500",
            ours,
            "R cv.glmnet",
            round(glmnet, 1),
            f"{glmnet / ours:.0f}",
        ]
    )
    print_table(["Work", "Seconds", "Peer", "Its seconds", "Times faster"], rows)
