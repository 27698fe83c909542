"""The tables of a private study. Columns that another study has too keep their names."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from fedsurv_common.arrays import Floats
from fedsurv_common.differential.scales import YEARS
from fedsurv_common.signature import Signature
from fedsurv_common.statistics.estimate import Estimate
from fedsurv_server.results.panel_table import panel_table
from fedsurv_server.results.private.findings import Pairs, PrivateFindings, PrivateTests
from fedsurv_server.results.records import CohortSummary, Results

_CLEAR_OF_NOISE = 3.0  # A denominator must be this many times the deviation of its noise.
_CURVE_DRAWS = 1000


def private_tables(results: Results, signature: Signature) -> dict[str, pd.DataFrame]:
    findings = results.private
    assert findings is not None
    tables = {}
    if findings.forecast:  # In the order of their names, since no order of strength would be true.
        tables["genes.csv"] = pd.DataFrame({"gene": signature.genes, "weight": signature.weights})
        if results.plan.panel:
            tables["panel.csv"] = panel_table(signature)
    if tests := findings.tests:
        tables |= _discrimination(results, findings, tests)
        tables["survival.csv"] = pd.DataFrame(
            _survival(tests),
            columns=["group", "years", "at_risk", "survival", "survival_low", "survival_high"],
        )
        if tests.log_hazard_ratios:
            tables["coefficients.csv"] = pd.DataFrame(_coefficients(tests))
    return tables


def _discrimination(
    results: Results, findings: PrivateFindings, tests: PrivateTests
) -> dict[str, pd.DataFrame]:
    by_cohort = []
    pooled = []
    for method, pairs in tests.pairs.items():
        tested = [cohort for cohort in results.cohorts if cohort.name in pairs]
        for cohort in tested:
            role = "held out in turn" if cohort.name in findings.held_out_in_turn else "validation only"
            row = _row([cohort], [pairs[cohort.name]], frozenset())
            by_cohort.append({"method": method, "cohort": cohort.name, "role": role} | row)
        row = _row(tested, [pairs[cohort.name] for cohort in tested], findings.held_out_in_turn)
        pooled.append({"method": method, "cohorts": len(tested)} | row)
    return {"validation.csv": pd.DataFrame(by_cohort), "pooled.csv": pd.DataFrame(pooled)}


def _row(
    cohorts: Sequence[CohortSummary], pairs: Sequence[Pairs], in_turn: frozenset[str]
) -> dict[str, float]:
    c_index = _c_index(cohorts, pairs, in_turn)
    low, high = np.clip(c_index.interval, 0, 1)
    return {
        "n": sum(cohort.patients for cohort in cohorts),
        "events": sum(cohort.events for cohort in cohorts),
        "c_index": float(np.clip(c_index.value, 0, 1)),
        "c_index_se": c_index.standard_error,
        "c_index_low": low,
        "c_index_high": high,
    }


def _c_index(cohorts: Sequence[CohortSummary], pairs: Sequence[Pairs], in_turn: frozenset[str]) -> Estimate:
    """Harrell's, with each cohort weighted by its pairs per patient. Undefined if noise hides those.

    A cohort's sampling variance is taken to be 1 / (9 × events), that of a useless score without censoring,
    which is about the largest. Cohorts that are held out in turn flatter each other, which doubles it.
    """
    sizes = np.array([each.concordant + each.discordant for each in pairs])
    noise = np.sqrt(sum(each.deviation**2 for each in pairs))
    if sizes.sum() < _CLEAR_OF_NOISE * np.sqrt(2) * noise:
        return Estimate()
    value = sum(each.concordant for each in pairs) / sizes.sum()
    # No cohort has more pairs per patient than events, whatever the noise made of either number.
    events = np.maximum([cohort.events for cohort in cohorts], np.maximum(sizes, 1))
    factors = np.array([2 if cohort.name in in_turn else 1 for cohort in cohorts])
    sampling = np.sum(factors * sizes**2 / (9 * events))
    return Estimate(value, float(np.sqrt(sampling + noise**2 * (value**2 + (1 - value) ** 2)) / sizes.sum()))


def _survival(tests: PrivateTests) -> Iterator[tuple[int, float, int, float, float, float]]:
    """Actuarial curves, as far as those still at risk stand clear of the noise.

    Group 1 has the lowest scores. The intervals come from redrawing each cell with its error and its noise.
    """
    noise = tests.life_table_deviation
    generator = np.random.default_rng(0)
    for group, table in enumerate(tests.life_tables, start=1):
        errors = np.sqrt(noise**2 + np.maximum(table, 0))
        redrawn = table + errors * generator.normal(size=(_CURVE_DRAWS, *table.shape))
        low, high = np.quantile(_actuarial(redrawn), [0.025, 0.975], axis=0)
        curve = np.minimum.accumulate(_actuarial(table))
        for period, years in enumerate(YEARS[1:-1]):
            remaining = table[period + 1 :]
            if remaining.sum() < max(_CLEAR_OF_NOISE * noise * np.sqrt(remaining.size), 1):
                break
            yield (
                group,
                years,
                round(remaining.sum()),
                curve[period],
                min(low[period], curve[period]),
                high[period],
            )


def _actuarial(tables: Floats) -> Floats:
    """Survival to the end of each period. Noisy cells stay negative, since raising them would bias it."""
    censored = tables[..., 0]
    events = tables[..., 1]
    at_risk = (censored + events)[..., ::-1].cumsum(axis=-1)[..., ::-1] - censored / 2
    return np.asarray(np.clip(np.cumprod(1 - events / np.maximum(at_risk, 1), axis=-1), 0, 1))


def _coefficients(tests: PrivateTests) -> Iterator[dict[str, object]]:
    for term, estimate in tests.log_hazard_ratios.items():
        low, high = np.exp(estimate.interval)
        yield {
            "term": term,
            "log_hazard_ratio": estimate.value,
            "log_hazard_ratio_se": estimate.standard_error,
            "hazard_ratio": np.exp(estimate.value),
            "hazard_ratio_low": low,
            "hazard_ratio_high": high,
            "p": estimate.p_value,
        }
