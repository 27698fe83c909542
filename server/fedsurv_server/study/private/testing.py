"""Tests scores on cohorts that did not train them, from noisy sums."""

from collections.abc import Mapping
from typing import Any

from fedsurv_common.comparators import CLINICAL, COMBINED, OURS
from fedsurv_common.differential.scales import PAIRS_SCALE, PERIODS, risk_groups_scale
from fedsurv_common.differential.schedule import Statistic, fits_covariates
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.rounds import Step, together
from fedsurv_server.results.private.findings import Pairs, PrivateTests
from fedsurv_server.study.private.asking import Asker
from fedsurv_server.study.private.covariates import fit_covariates
from fedsurv_server.study.private.description import Description
from fedsurv_server.study.private.private_models import Model


def evaluate_models(asker: Asker, described: Description, models: Mapping[str, Model]) -> Step[PrivateTests]:
    """`models` has the one that each tested cohort is scored with."""
    study = asker.study
    scorers = {
        cohort: pb.PrivateMember(weights=models[cohort].weights.tolist(), panel=models[cohort].panel)
        for cohort in study.tested
    }
    pairs = {OURS: (yield from _pairs(asker, OURS, scorers))}
    tables = yield from asker.ask(Statistic.RISK_GROUPS, study.tested, members=list(scorers.values()))
    scale = risk_groups_scale(study.plan.risk_groups)
    life_tables = tables.values.reshape(-1, PERIODS, 2) / scale
    if not fits_covariates(study):
        return PrivateTests(pairs, life_tables, tables.deviation / scale, {})

    fit = yield from fit_covariates(asker, described, scorers)
    pairs[CLINICAL], pairs[COMBINED] = yield from together(
        _pairs(asker, method, fit.members, coefficients=coefficients, **fit.coding)
        for method, coefficients in ((CLINICAL, fit.clinical), (COMBINED, fit.combined))
    )
    return PrivateTests(pairs, life_tables, tables.deviation / scale, fit.log_hazard_ratios)


def _pairs(
    asker: Asker, method: str, members: Mapping[str, pb.PrivateMember], **fields: Any
) -> Step[dict[str, Pairs]]:
    answers = yield from together(
        asker.ask(Statistic.CONCORDANCE, (cohort,), method, [member], **fields)
        for cohort, member in members.items()
    )
    return {
        cohort: Pairs(
            each.values[0] / PAIRS_SCALE, each.values[1] / PAIRS_SCALE, each.deviation / PAIRS_SCALE
        )
        for cohort, each in zip(members, answers, strict=True)
    }
