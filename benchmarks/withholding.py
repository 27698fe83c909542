"""How often `score` withholds good and bad samples, and how far absent genes disturb a score.

python -m benchmarks.withholding [samples|absent]...

Each real cohort is scored with a signature that the other cohorts of its consortium trained.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from functools import cache
from unittest import mock

import numpy as np

import fedsurv
from benchmarks.accuracy import CONSORTIA
from benchmarks.sites import across_sites, real_cohorts
from benchmarks.timing import print_table
from fedsurv.withholding import reasons_to_withhold
from fedsurv_client.data.reading import read_cohort, read_expression
from fedsurv_common import signature as signatures

_PLANS = {"Default": {}, "`panel = 50`": {"panel": 50}}


@cache
def _held_out(plan_name):
    """Each cohort's samples and kind of values, with a protected signature that never saw them."""
    found = []
    for consortium in CONSORTIA:
        folders = real_cohorts(consortium)
        for name, folder in folders.items():
            # The held-out cohort still narrows the universe, as it does in a validation.
            signature = across_sites("train", folders, validation_only=[name], **_PLANS[plan_name]).signature
            matrix = read_expression(folder, known_genes=signature.all_genes)
            found.append((signature, matrix, read_cohort(folder).value_kind))
    return found


def samples():
    generator = np.random.default_rng(0)
    faults = {
        "Good": lambda values: values,
        "Shuffled": lambda values: generator.permuted(values, axis=1),
        "Reversed": lambda values: np.nanmax(values) - values,
        "Constant": np.ones_like,
    }
    rows = []
    for plan_name in _PLANS:
        withheld = defaultdict(lambda: defaultdict(list))
        for signature, matrix, kind in _held_out(plan_name):
            group = (
                "Log-ratios or z-scores" if kind in ("log-ratios", "standardised") else "Expression levels"
            )
            for fault, spoil in faults.items():
                spoilt = replace(matrix, values=spoil(matrix.values))
                has_gaps = np.isnan(signature.score(spoilt.genes, spoilt.values)[0])
                withheld[group][fault] += [*(reasons_to_withhold(signature, spoilt, has_gaps) != "")]
        for group, by_fault in sorted(withheld.items()):
            shares = (f"{np.mean(each):.2%}" for each in by_fault.values())
            rows.append([plan_name, group, f"{len(by_fault['Good']):,}", *shares])
    print_table(["Signature", "Values", "Samples", *faults], rows)


def absent():
    """Genes are taken away at random, and the scores are compared with those from all genes."""
    generator = np.random.default_rng(0)
    rows = []
    for plan_name in _PLANS:
        for share in (0.9, 0.8, 0.65, 0.5, 0.35, 0.2):
            expected, found = np.array(
                [
                    _disturbance(signature, matrix, share, generator)
                    for signature, matrix, _ in _held_out(plan_name)
                ]
            ).T
            figures = np.median(expected), np.median(found), np.quantile(found, 0.05)
            scored = np.mean(expected >= signatures.LEAST_FIDELITY)
            rows.append([plan_name, f"{share:.0%}", *(f"{each:.2f}" for each in figures), f"{scored:.0%}"])
    print_table(["Signature", "Genes kept", "Expected", "Found", "5th percentile", "Scored"], rows)


def _disturbance(signature: fedsurv.Signature, matrix, share, generator):
    kept = set(generator.permutation(signature.universe)[: round(share * len(signature.universe))])
    columns = [column for column, gene in enumerate(matrix.genes) if gene in kept]
    genes = [matrix.genes[column] for column in columns]
    with mock.patch.object(signatures, "LEAST_FIDELITY", 0):
        whole = signature.score(matrix.genes, matrix.values)[0]
        part = signature.score(genes, matrix.values[:, columns])[0]
    return signature.coverage(genes).fidelity, np.corrcoef(whole, part)[0, 1] if np.ptp(part) else 0.0


if __name__ == "__main__":
    parts = {part.__name__: part for part in (samples, absent)}
    for name in sys.argv[1:] or parts:
        parts[name]()
