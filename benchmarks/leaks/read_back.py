"""Sites that last over many studies, and the best that a coordinator can read back from all they sent.

The coordinator is given more than it has. It sees each cohort's own term of every sum, as if there were no
masks, and the noisy mean ranks that scale its gradients. And it fits its linear combination of them to the
true profile on some genes, to be tested on others.
"""

import shutil
from collections import defaultdict

import numpy as np
import pandas as pd

from benchmarks.sites import Sites
from fedsurv.inputs import write_frames
from fedsurv_client.privacy import consent
from fedsurv_client.privacy.gatekeeper import Gatekeeper
from fedsurv_common.plan import Plan
from fedsurv_common.refusals import Refused
from fedsurv_common.study import StudyDraft
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import GRADIENT_EXTRAS, PROTOCOL, Models
from fedsurv_server.results.outputs import StudyResult
from fedsurv_server.study.progress import Progress
from fedsurv_server.study.run import run_study

_GENE_FOLDS = 5
_LEAST_GENES = 200  # On fewer, a correlation is mostly chance.
_RIDGES = (1e-9, 1e-6, 1e-4, 1e-3, 1e-2, 0.1, 1)


class _Watched(Gatekeeper):
    """Notes each vector of genes before it is masked."""

    def __init__(self, folder, received):
        super().__init__(folder)
        self._received = received

    def _release(self, request, asked, own):
        question = asked.question
        if question.HasField("universe"):
            self._genes = pd.Index(list(question.universe.genes))
        elif question.WhichOneof("kind") in ("screen", "cox_screen", "gradients"):
            term = own.protected.release(question)
            if question.HasField("gradients"):
                genes_asked = list(question.gradients.models.genes)
                genes, rows = self._genes[genes_asked], term[:, :-GRADIENT_EXTRAS]
                # A gradient grows with each gene's deviation, and a z-score does not.
                deviations = np.maximum(own.protected._participant.ranked.deviations[genes_asked], 1e-9)
                mean_ranks = own.protected._mean_ranks
                if question.gradients.models.weighted_by_level and mean_ranks is not None:
                    rows = np.vstack([rows / mean_ranks[genes_asked], mean_ranks[genes_asked]])
                rows = rows / deviations
            else:
                genes, rows = self._genes, term[:1]
            # A repeated release is the same, and tells nothing more.
            vectors = {row.tobytes(): pd.Series(row, genes) for row in rows if row.any()}
            self._received[own.data.cohort.name].update(vectors)
        elif question.private_sum.statistic == "gradient" and not question.private_sum.panel:
            term = own.protected.release(question)
            self._received[own.data.cohort.name][term.tobytes()] = pd.Series(term, self._genes)
        return super()._release(request, asked, own)


class LastingSites(Sites):
    """One site for each pair of frames. `frames` holds the data as they are now.

    A patient with a profile and no clinical row is left out, and may join later.
    """

    def __init__(self, root, frames, policy="", seed=0, stated=None):
        """`stated` holds keys of cohort.toml, for every cohort."""
        self._received = defaultdict(dict)
        self._stated = stated or {}
        self.everyone = {name: expression for name, (expression, _) in frames.items()}
        self.frames = {
            name: (self.everyone[name][clinical.index], clinical) for name, (_, clinical) in frames.items()
        }
        self.ever_enrolled = {name: clinical.index for name, (_, clinical) in frames.items()}
        super().__init__(
            root, {name: (*pair, self._stated) for name, pair in self.frames.items()}, policy, seed
        )

    def restart(self):
        self.gatekeepers = {name: _Watched(folder, self._received) for name, folder in self.folders.items()}

    def update(self, name, expression=None, clinical=None):
        clinical = self.frames[name][1] if clinical is None else clinical
        self.frames[name] = (
            (self.everyone[name] if expression is None else expression)[clinical.index],
            clinical,
        )
        self.ever_enrolled[name] = self.ever_enrolled[name].union(clinical.index)
        shutil.rmtree(self.root / name)
        write_frames((*self.frames[name], self._stated), self.root / name)

    def study(self, task="train", **plan):
        consortium = self.consortium(StudyDraft(task, Plan(**{"gene_ids": "as-is"} | plan)))
        result = StudyResult(consortium.study, *run_study(consortium, "federation", Progress()))
        shutil.rmtree(self.root / consortium.study.hash)  # The checkpoint.
        return result

    def ask_crafted(self, name, count, seed=0):
        """Gradients at long weights and at nearly the same ones, whose differences hold few patients.

        The site approves again whenever it is asked to, which no careful one would.
        """
        rng = np.random.default_rng(seed)
        study = self.consortium(StudyDraft("train", Plan(gene_ids="as-is", genes="all"))).study
        genes = sorted(set.intersection(*(set(expression.index) for expression, _ in self.frames.values())))
        questions = [pb.Question(cohorts=study.cohorts, universe=pb.Universe(genes=genes))]
        weights = rng.normal(size=(count // 10, 1, len(genes))) + 0.05 * rng.normal(
            size=(count // 10, 10, len(genes))
        )
        for batch in weights * 900 / np.linalg.norm(weights, axis=2, keepdims=True):
            models = Models(pb.HINGE, np.arange(len(genes)), np.zeros(len(batch), dtype=int), batch)
            questions.append(
                pb.Question(cohorts=study.cohorts, gradients=pb.Gradients(models=models.encode()))
            )
        for question in questions:
            consent.approve(self.folders[name], study)
            request = pb.Request(protocol=PROTOCOL, study=study.hash, run=f"{seed:032}", questions=[question])
            if refusal := pb.Reply.FromString(
                self.gatekeepers[name].respond(request.SerializeToString())
            ).refusal:
                raise Refused(refusal)

    def received(self, name):
        """Genes × all different vectors that the cohort has sent. NaN where one lacks a gene."""
        return pd.concat(self._received[name].values(), axis=1, ignore_index=True)


def profiles_of(expression, genes):
    """Genes × patients: percentile ranks within these genes, each gene standardised over the patients."""
    ranks = expression.loc[genes].rank()
    deviations = ranks.std(axis=1)
    return ranks.sub(ranks.mean(axis=1), axis=0).div(deviations, axis=0)[deviations > 0]


def targets_of(profiles, changed):
    """A column for each patient's profile, or for each pair's order."""
    return pd.concat(
        [
            np.sign(profiles[each[0]] - profiles[each[1]]) if isinstance(each, tuple) else profiles[each]
            for each in changed
        ],
        axis=1,
    )


def read_back(received, targets, shared=None):
    """For each target, a column of genes: its correlation with the best combination of what was received.

    It is the best of four fits: on all genes, from the vectors that have them all; and on the genes of half
    the gradients, of nearly all, or of the shortest, from every vector that has most of those. `shared` holds
    genes × patterns that patients of this disease have in common, which are taken out of both sides first.
    """
    fits = _fits(received, targets, shared)
    return np.max([np.zeros(targets.shape[1]), *(_cross_validated(v, aims) for v, aims, _ in fits)], axis=0)


def added_by_later(received, first, targets, shared=None):
    """For each target, the most that the vectors after the `first` so many add in any of those fits.

    Both sides are fitted on the same genes. The strongest are easier to fit, even from the first study alone.
    """
    best = np.zeros(targets.shape[1])
    for vectors, aims, places in _fits(received, targets, shared):
        alone = _cross_validated(vectors[:, places < first], aims)
        best = np.maximum(best, added(_cross_validated(vectors, aims), alone))
    return best


def _fits(received, targets, shared):
    """For each set of genes: the vectors, the targets, and the places of the vectors among all."""
    received = received.loc[targets.index.intersection(received.dropna(how="all").index)]
    present = received.notna().to_numpy()
    is_whole = present.mean(axis=0) > 0.98
    fits = [(np.ones(len(received), dtype=bool), is_whole)]
    if (is_wide := ~is_whole & (present.sum(axis=0) >= _LEAST_GENES)).any():
        wide = present[:, is_wide]
        narrowest = wide[:, wide.sum(axis=0).argmin()]
        for common in (wide.mean(axis=1) >= 0.5, wide.mean(axis=1) >= 0.9, narrowest):
            fits.append((common, present[common].sum(axis=0) > 0.7 * common.sum()))
    for genes, columns in fits:
        names = received.index[genes]
        vectors = np.nan_to_num(received.to_numpy()[np.ix_(genes, columns)])
        aims = targets.loc[names].to_numpy()
        if shared is not None:
            basis = np.linalg.qr(shared.reindex(names).fillna(0))[0]
            vectors = vectors - basis @ (basis.T @ vectors)
            aims = aims - basis @ (basis.T @ aims)
        if len(names) >= _LEAST_GENES and columns.any():
            yield vectors, aims, np.flatnonzero(columns)


def added(together, alone):
    """The partial correlation: what the later releases explain of that which one study left unexplained."""
    return np.sqrt(np.maximum(together**2 - alone**2, 0) / (1 - alone**2))


def _cross_validated(vectors, targets):
    vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=0), 1e-300)
    folds = np.arange(len(vectors)) % _GENE_FOLDS
    predictions = np.empty((len(_RIDGES), *targets.shape))
    for fold in range(_GENE_FOLDS):
        fitted, tested = folds != fold, folds == fold
        left, sizes, right = np.linalg.svd(vectors[fitted], full_matrices=False)
        along, rotated = left.T @ targets[fitted], vectors[tested] @ right.T
        for prediction, ridge in zip(predictions, _RIDGES, strict=True):
            prediction[tested] = rotated * (sizes / (sizes**2 + ridge)) @ along
    cosines = (predictions * targets).sum(axis=1) / np.linalg.norm(predictions, axis=1)
    return np.maximum(cosines.max(axis=0) / np.linalg.norm(targets, axis=0), 0)
