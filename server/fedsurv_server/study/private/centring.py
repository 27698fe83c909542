"""Where the cohorts' profiles lie, and how much each gene varies. No outcome plays a part.

A patient's part in a gradient has a fixed length. The less of it goes to what she shares with her whole
cohort, the more is left for what tells her from the others.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.differential.scales import DIRECTION_SCALE, DISTANCE_SCALE, longest_profile
from fedsurv_common.differential.schedule import Group, Statistic
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.rounds import Step, together
from fedsurv_server.study.private.asking import Asker, Noisy
from fedsurv_server.study.private.description import Description

_OFFSET_MARGIN = 2.0  # In standard errors. Most small cohorts' offsets are noise, which would do harm.
_CLEAR_CENTRE = 0.6  # About the correlation of a patient's ranks with the noisy centre.
_SPREAD_FLOOR = 0.5  # Times the median, added to each gene's. It keeps a nearly constant gene from swelling.


@dataclass(frozen=True)
class Centring:
    centre: Floats  # The mean percentile ranks, less one half.
    spreads: Floats  # In proportion to each gene's standard deviation within cohorts, with a mean of 1.
    offsets: Mapping[str, Floats] = field(default_factory=dict)  # For the cohorts large enough to have one.
    panel: tuple[int, ...] = ()  # Positions in the universe, if only these are ranked, among themselves.

    @property
    def low_to_high(self) -> Integers:
        """The genes, by their usual level. Empty if that is unknown, as with log-ratios or too much noise.

        Both leave the centre short, since it was shrunk by its share of noise.
        """
        is_clear = np.linalg.norm(self.centre) >= _CLEAR_CENTRE * longest_profile(len(self.centre))
        return np.argsort(self.centre, kind="stable") if is_clear else np.empty(0, dtype=np.int64)


@dataclass(frozen=True)
class CentredGroup:
    """Some cohorts, whose patients enter a sum by their directions from their own cohort's centre."""

    asker: Asker
    described: Description
    group: Group
    centring: Centring

    @property
    def patients(self) -> int:
        return self.described.size(self.group)

    def mean(self, statistic: Statistic, label: str = "", **fields: Any) -> Step[Noisy]:
        """The statistic's sum over the number of patients. `fields` are those of a PrivateSum."""
        members = [
            pb.PrivateMember(
                hazard_scale=self.described.hazard_scales[cohort], offset=self.centring.offsets.get(cohort)
            )
            for cohort in self.group
        ]
        total = yield from self.asker.ask(
            statistic,
            self.group,
            label,
            members,
            panel=self.centring.panel,
            centre=self.centring.centre,
            **fields,
        )
        return total.over(self.patients)


def centre_cohorts(asker: Asker, described: Description) -> Step[Centring]:
    """The centre of all training cohorts, then each one's offset from it, then the spread around those."""
    training = asker.study.training
    centring = yield from common_centre(asker, described, training)
    found = yield from together(
        _offset(CentredGroup(asker, described, (cohort,), centring)) for cohort in training
    )
    offsets = {cohort: offset for cohort, offset in zip(training, found, strict=True) if offset.any()}
    centring = replace(centring, offsets=offsets)
    spreads = yield from _spreads(CentredGroup(asker, described, training, centring))
    return replace(centring, spreads=spreads)


def common_centre(
    asker: Asker, described: Description, group: Group, panel: tuple[int, ...] = ()
) -> Step[Centring]:
    total = yield from asker.ask(Statistic.CENTRE, group, "panel" if panel else "", panel=panel)
    genes = len(total.values)
    centre = total.shrunk(margin=0) * longest_profile(genes) / described.size(group)
    return Centring(np.clip(centre, -0.5, 0.5), np.ones(genes), panel=panel)


def _offset(cohort: CentredGroup) -> Step[Floats]:
    """Its patients' mean direction from the common centre, times their mean distance from it."""
    mean = yield from cohort.mean(Statistic.OFFSET)
    direction = Noisy(mean.values[:-1], mean.deviation).shrunk(_OFFSET_MARGIN) / DIRECTION_SCALE
    distance = np.clip(mean.values[-1] / DISTANCE_SCALE, 0, 1) * longest_profile(len(direction))
    return np.asarray(np.clip(direction * distance, -1, 1))


def _spreads(cohorts: CentredGroup) -> Step[Floats]:
    squares = yield from cohorts.mean(Statistic.SPREAD)
    typical = max(squares.values.mean(), squares.deviation / len(squares.values))
    variances = typical + Noisy(squares.values - typical, squares.deviation).shrunk()
    deviations = np.sqrt(np.maximum(variances, typical / len(variances)))
    floored = deviations + _SPREAD_FLOOR * np.median(deviations)
    return np.asarray(floored / floored.mean())
