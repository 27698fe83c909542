"""How often `score` withholds good and bad samples, and how far absent genes disturb a score.

python -m benchmarks.withholding [samples|tissues|votes|absent]...

Each real cohort is scored with a signature that the other cohorts of its consortium trained.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from functools import cache
from itertools import permutations, product
from unittest import mock

import numpy as np
import pandas as pd
from scipy.special import ndtr

import fedsurv
from benchmarks.accuracy import CONSORTIA
from benchmarks.sites import across_sites, real_cohorts
from benchmarks.timing import print_table
from fedsurv.scoring import read_profiles, score_profiles
from fedsurv_client.data.reading import read_cohort
from fedsurv_common import signature as signatures
from fedsurv_common.likeness import Likeness
from fedsurv_common.questions.level_votes import vote_steps

_PLANS = {"Default": {}, "`panel = 50`": {"panel": 50}}
_KINDS = {"log-ratios": "Log-ratios", "standardised": "Z-scores"}
_LEAST_FOR_A_REFERENCE = 40
_VOTE_DRAWS = 10


@cache
def _held_out(plan_name):
    """Each cohort's samples and kind of values, with a protected signature that never saw them."""
    found = []
    for consortium in CONSORTIA:
        folders = real_cohorts(consortium)
        for name, folder in folders.items():
            # The held-out cohort still narrows the universe, as it does in a validation.
            signature = across_sites("train", folders, validation_only=[name], **_PLANS[plan_name]).signature
            matrix = read_profiles(signature, folder)
            found.append((signature, matrix, read_cohort(folder).value_kind))
    return found


def samples():
    generator = np.random.default_rng(0)
    faults = {
        "Good": lambda values: values,
        "Shuffled": lambda values: generator.permuted(values, axis=1),
        "Reversed": _reversed,
        "Constant": np.ones_like,
    }
    rows = []
    for plan_name in _PLANS:
        withheld = defaultdict(lambda: defaultdict(list))
        for signature, matrix, kind in _held_out(plan_name):
            group = _KINDS.get(kind, "Expression levels")
            for fault, spoil in faults.items():
                withheld[group, "No"][fault] += _withheld(signature, matrix, spoil(matrix.values))
            if len(matrix.samples) < _LEAST_FOR_A_REFERENCE:
                continue
            halves = np.array_split(generator.permutation(matrix.values), 2)
            for known, later in permutations(halves):
                # As in `calibrate`, a sample that gets no score stays out of the reference.
                likeness = Likeness.of(matrix.genes, known[~np.array(_withheld(signature, matrix, known))])
                for fault, spoil in faults.items():
                    withheld[group, "Yes"][fault] += _withheld(signature, matrix, spoil(later), likeness)
        for labels, by_fault in sorted(withheld.items()):
            shares = (f"{np.mean(each):.2%}" for each in by_fault.values())
            rows.append([plan_name, *labels, f"{len(by_fault['Good']):,}", *shares])
    print_table(["Signature", "Values", "Reference", "Samples", *faults], rows)


def _reversed(values):
    """As Ct values, or with the dyes swapped if the values are centred on zero."""
    return -values if np.nanquantile(values, 0.25) < 0 else 40 - values


def _withheld(signature, matrix, values, likeness=None):
    changed = replace(matrix, samples=matrix.samples[: len(values)], values=values)
    return score_profiles(signature, changed, likeness)[0]["score"].isna().tolist()


def tissues():
    """TCGA's tumours of three organs, whose miRNAs one laboratory measured in one way."""
    organs = ("mirna_brca", "mirna_kidney", "mirna_nsclc")
    cohorts = [read_cohort(real_cohorts(organ)["Other_sites"]).expression for organ in organs]
    genes = sorted(set.intersection(*(set(each.genes) for each in cohorts)))
    profiles = [each.values[:, [each.genes.index(gene) for gene in genes]] for each in cohorts]
    rows = []
    for organ, own in zip(organs, profiles, strict=True):
        withheld = [[] for _ in organs]
        for half in (0, 1):
            likeness = Likeness.of(genes, own[half::2])
            for found, values in zip(withheld, profiles, strict=True):
                found.extend(np.logical_or(*likeness.judge(genes, values[1 - half :: 2])))
        rows.append([organ, *(f"{np.mean(found):.1%}" for found in withheld)])
    print_table(["Reference", *organs], rows)


def votes():
    """Whether someone who holds profiles can tell from one cohort's unmasked votes who was in it.

    A third of a cohort votes, a third stands in for the others, and the last third is her reference.
    """
    generator = np.random.default_rng(0)
    rows = []
    for consortium, name in (("glioma", "Phillips"), ("breast", "GSE3143"), ("dlbcl", "CHOP")):
        cohort = read_cohort(real_cohorts(consortium)[name])
        table = pd.DataFrame(cohort.expression.values.T, cohort.expression.genes, cohort.expression.samples)
        table = table.sample(1000, random_state=0)
        clinical = pd.DataFrame({"time": cohort.time, "event": cohort.event.astype(int)}, table.columns)
        aucs = defaultdict(list)
        for seed, (plan_name, plan) in product(range(_VOTE_DRAWS), _PLANS.items()):
            members, others, reference = np.array_split(generator.permutation(table.columns), 3)
            frames = {name: (table[members], clinical.loc[members])}
            levels = pd.Series(across_sites("train", frames, secrets=seed, **plan).signature.landmarks.levels)
            ranks = table.loc[levels.index].rank(pct=True)
            evidence = _evidence(levels, ranks, reference, len(members), vote_steps(fedsurv.Plan(**plan)))
            aucs[plan_name].append(
                np.mean(evidence[members].to_numpy()[:, None] > evidence[others].to_numpy())
            )
        rows.append([name, len(members), *(f"{np.mean(each):.2f}" for each in aucs.values())])
    print_table(["Cohort", "Patients who vote", *_PLANS], rows)


def _evidence(levels, ranks, reference, voters, steps):
    """How far each patient's ranks depart from the usual ones in the same way as the votes do."""
    usual = ranks[reference].mean(axis=1)
    spread = ranks[reference].std(axis=1) + 0.01
    noise = 3 * np.sqrt(len(ranks)) / voters * np.maximum(spread, np.sqrt(np.mean(spread**2)))
    edges = (np.arange(steps // 2) + 0.5) / steps
    expected_vote = sum(
        side * ndtr((side * (usual - 0.5) - edge) / noise) for edge in edges for side in (1, -1)
    )
    return ((levels - 0.5) * steps - expected_vote) / noise @ ranks.sub(usual, axis=0)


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
    parts = {part.__name__: part for part in (samples, tissues, votes, absent)}
    for name in sys.argv[1:] or parts:
        parts[name]()
