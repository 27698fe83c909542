"""What an ε will cost a signature's accuracy. It needs no patient's data, so it can come before approval."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace

from fedsurv_common.differential.schedule import Statistic, models_of, schedule_of
from fedsurv_common.study import Study

# Both are rough. `benchmarks.private_accuracy curve` checks the forecast on the public consortia.
_SIGNAL = 0.005  # A patient's mean gradient along the score, against noise of deviation 1.
_SPREAD = 0.5  # A profile's distance from the mean profile, over that from the middle rank.
_LEAST_KEPT = 0.7
_EXAMPLE_LEAD = 0.15
_MOST_PATIENTS = 10**8
_EXAMPLE_PATIENTS = (300, 1000, 3000, 10_000)
_EXAMPLE_GENES = (500, 20_000)


@dataclass(frozen=True)
class Forecast:
    study: Study
    patients: int  # In all training cohorts.
    genes: int

    @property
    def kept(self) -> float:
        """The share of a noiseless signature's lead over a c-index of 0.5 that is expected to remain.

        The noise on the weights adds noise to every score. That on the mean profile lengthens every
        patient's deviation, and so dilutes her gradient.
        """
        steps = schedule_of(self.study).steps.values()
        models = models_of(self.study)
        training = self.study.training
        used = (training,) if training in models else models
        gradients = [s for s in steps if s.statistic is Statistic.GRADIENT and s.group in used]
        precision = sum((len(step.group) / len(training) / step.deviation) ** 2 for step in gradients)
        centre = next(step for step in steps if step.statistic is Statistic.CENTRE)
        centre_noise = self.genes * (centre.deviation / self.patients) ** 2
        dilution = 1 + centre_noise / (1 + centre_noise) / _SPREAD**2
        return 1 / math.sqrt(1 + dilution / (precision * (_SIGNAL * self.patients) ** 2))

    @property
    def is_too_small(self) -> bool:
        return self.kept < _LEAST_KEPT

    @property
    def patients_needed(self) -> int:
        sizes = range(100, _MOST_PATIENTS, 100)
        return sizes[bisect_left(sizes, True, key=lambda size: not replace(self, patients=size).is_too_small)]

    @property
    def sentence(self) -> str:
        cost = (
            f"With {self.patients:,} patients and {self.genes:,} genes, ε = {self.study.plan.epsilon:g} is "
            f"expected to turn a c-index of {0.5 + _EXAMPLE_LEAD:.2f} into about "
            f"{0.5 + _EXAMPLE_LEAD * self.kept:.2f}."
        )
        if not self.is_too_small:
            return cost
        return (
            f"{cost} The consortium is too small for this ε: it needs about {self.patients_needed:,} "
            "patients, or a larger `epsilon`, or fewer genes in `universe`."
        )


def foretell(study: Study, patients: int | None, genes: int | None) -> Iterator[str]:
    """For a proposal. The coordinator knows neither number yet, so examples stand in for one not given."""
    if study.plan.epsilon is None:
        return
    yield f"For each patient, {schedule_of(study).largest_loss}."
    if not study.training:
        return
    genes = genes or len(study.plan.universe or ())
    for each_genes in [genes] if genes else _EXAMPLE_GENES:
        for each_patients in [patients] if patients else _EXAMPLE_PATIENTS:
            yield Forecast(study, each_patients, each_genes).sentence
