"""How often `score` withholds good and bad samples, and how far absent genes disturb a score.

python -m benchmarks.withholding [samples|sizes|tissues|votes|absent]...

Each real cohort is scored with a signature that the other cohorts of its consortium trained.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from functools import cache
from itertools import permutations
from unittest import mock

import numpy as np
import pandas as pd
from scipy.special import ndtr

import fedsurv
from benchmarks.accuracy import CONSORTIA
from benchmarks.sites import across_sites, real_cohorts, temporary_sites
from benchmarks.timing import print_table
from fedsurv.scoring import read_profiles, score_profiles
from fedsurv_client.data.reading import read_cohort
from fedsurv_common import signature as signatures
from fedsurv_common.likeness import Likeness
from fedsurv_common.questions.level_votes import vote_steps
from fedsurv_common.study import StudyDraft
from fedsurv_server.exchange.rounds import run
from fedsurv_server.study.training import Screened
from fedsurv_server.study.universe import meet

_PLANS = {"Default": {}, "`panel = 50`": {"panel": 50}}
_KINDS = {"log-ratios": "Two-colour log-ratios", "standardised": "Z-scores"}
_LEVELS = "Expression levels"
_LEAST_FOR_A_REFERENCE = 40
_NOISE_DRAWS = 3
_VOTE_DRAWS = 10


@cache
def _held_out(secrets, **plan):
    """Each cohort's samples and kind of values, with a protected signature that never saw them."""
    found = []
    for consortium in CONSORTIA:
        folders = real_cohorts(consortium)
        for name, folder in folders.items():
            # The held-out cohort still narrows the universe, as it does in a validation.
            study = across_sites("train", folders, secrets=secrets, validation_only=[name], **plan)
            kind = _KINDS.get(read_cohort(folder).value_kind, _LEVELS)
            kind = "Centred protein levels" if consortium.startswith("rppa") else kind
            found.append((study.signature, read_profiles(study.signature, folder), kind))
    return found


def samples():
    """The mean over several draws of the sites' noise, and of the references."""
    rows = []
    for plan_name, plan in _PLANS.items():
        draws = [_rates(_held_out(secrets, **plan), secrets) for secrets in range(_NOISE_DRAWS)]
        print(f"{plan_name}, expression levels, each draw:", *(each.loc[_LEVELS] for each in draws), sep="\n")
        for labels, rates in pd.concat(draws).groupby(level=[0, 1]).mean().iterrows():
            rows.append([plan_name, *labels, *_cells(rates)])
    print_table(["Signature", "Values", "Reference", *draws[0].columns], rows)


def sizes():
    """Smaller and larger panels, on expression levels."""
    rows = []
    for size in (10, 25, 100):
        table = _rates(_held_out(0, panel=size), 0).loc[_LEVELS]
        rows += [[size, reference, *_cells(rates)] for reference, rates in table.iterrows()]
    print_table(["`panel`", "Reference", *table.columns], rows)


def _cells(rates):
    return [f"{rates['Samples']:,.0f}", *(f"{share:.2%}" for share in rates.drop("Samples"))]


def _rates(held_out, seed):
    """The share that is withheld under each fault, by the kind of values and by the use of a reference."""
    generator = np.random.default_rng(seed)
    faults = {
        "Good": lambda values: values,
        "Shuffled": lambda values: generator.permuted(values, axis=1),
        "Reversed": _reversed,
        "Constant": np.ones_like,
    }
    trials = []
    for signature, matrix, kind in held_out:
        cases = [("No", matrix.values, None)]
        if len(matrix.samples) >= _LEAST_FOR_A_REFERENCE:
            for known, later in permutations(np.array_split(generator.permutation(matrix.values), 2)):
                # As in `calibrate`, a sample that gets no score stays out of the reference.
                usable = known[~_withheld(signature, matrix, known)]
                cases.append(("Yes", later, Likeness.of(matrix.genes, usable)))
        for reference, values, likeness in cases:
            found = {
                name: _withheld(signature, matrix, spoil(values), likeness) for name, spoil in faults.items()
            }
            trials.append(pd.DataFrame(found).assign(Values=kind, Reference=reference))
    groups = pd.concat(trials).groupby(["Values", "Reference"])
    return pd.concat([groups.size().rename("Samples"), groups.mean()], axis=1)


def _reversed(values):
    """As Ct values, or with the dyes swapped if the values are centred on zero."""
    return -values if np.nanquantile(values, 0.25) < 0 else 40 - values


def _withheld(signature, matrix, values, likeness=None):
    changed = replace(matrix, samples=matrix.samples[: len(values)], values=values)
    return score_profiles(signature, changed, likeness)[0]["score"].isna().to_numpy()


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
        for seed in range(_VOTE_DRAWS):
            members, others, reference = np.array_split(generator.permutation(table.columns), 3)
            frames = {name: (table[members], clinical.loc[members])}
            for release, steps, levels in _released_levels(frames, seed):
                ranks = table.loc[levels.index].rank(pct=True)
                evidence = _evidence(levels, ranks, reference, len(members), steps)
                aucs[release].append(
                    np.mean(evidence[members].to_numpy()[:, None] > evidence[others].to_numpy())
                )
        rows.append([name, len(members), *(f"{np.mean(each):.2f}" for each in aucs.values())])
    print_table(["Cohort", "Patients who vote", *aucs], rows)


def _released_levels(frames, secrets):
    """The landmarks of each plan's signature, and the votes on anchors, which only the coordinator sees."""
    for plan_name, plan in _PLANS.items():
        landmarks = across_sites(
            "train", frames, secrets=secrets, gene_ids="as-is", **plan
        ).signature.landmarks
        yield plan_name, vote_steps(fedsurv.Plan(**plan)), pd.Series(landmarks.levels)
    plan = fedsurv.Plan(panel=50, gene_ids="as-is")
    with temporary_sites(frames, seed=secrets) as sites:
        consortium = sites.consortium(StudyDraft("train", plan))
        screened = Screened.of(consortium, run(consortium, meet(consortium.study)))
    (total,) = screened.anchor_votes.sums.values()
    genes = [screened.universe.genes[gene] for gene in screened.anchor_votes.genes]
    yield "Its votes on anchors", vote_steps(plan), pd.Series(0.5 + total[:-1] / vote_steps(plan), genes)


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
    for plan_name, plan in _PLANS.items():
        for share in (0.9, 0.8, 0.65, 0.5, 0.35, 0.2):
            expected, found = np.array(
                [
                    _disturbance(signature, matrix, share, generator)
                    for signature, matrix, _ in _held_out(0, **plan)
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
    parts = {part.__name__: part for part in (samples, sizes, tissues, votes, absent)}
    for name in sys.argv[1:] or parts:
        parts[name]()
