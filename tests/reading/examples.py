"""A small cohort, for tests to save in their own ways."""

import numpy as np
import pandas as pd

GENES = ["TP53", "EGFR", "MYC", "ESR1", "KIT", "MKI67"]
SAMPLES = ["P1", "P2", "P3", "P4", "P5"]
TIMES = [12.5, 30.0, 7.25, 48.0, 3.0]
EVENTS = [1, 0, 1, 0, 1]


def expression():
    """Genes × samples, in eighths, which every format holds exactly."""
    noise = np.random.default_rng(0).integers(0, 16, (len(GENES), len(SAMPLES))) / 8
    levels = 2 * np.arange(1, len(GENES) + 1)[:, None]
    return pd.DataFrame(levels + noise, index=pd.Index(GENES, name="gene"), columns=SAMPLES)


def clinical(**columns):
    """The usual outcome, unless other columns are given."""
    return pd.DataFrame({"sample": SAMPLES} | (columns or {"time": TIMES, "event": EVENTS}))


def save_clinical(folder):
    clinical().to_csv(folder / "clinical.tsv", sep="\t", index=False)


def save_expression(folder):
    expression().to_csv(folder / "expression.tsv", sep="\t")


def assert_is_the_example(cohort):
    assert (list(cohort.expression.samples), list(cohort.expression.genes)) == (SAMPLES, GENES)
    np.testing.assert_array_equal(cohort.expression.values, expression().T)
    assert (cohort.time.tolist(), cohort.event.tolist()) == (TIMES, EVENTS)


def warned(cohort, words):
    return any(words in warning for warning in cohort.expression.warnings)


def noted(cohort, words):
    return any(words in note for note in cohort.expression.notes) and not warned(cohort, words)
