"""Who died of something other than the endpoint's event, which makes that event impossible."""

import numpy as np

from fedsurv_client.data.cohort import DAYS_IN
from fedsurv_client.data.reading.clinical.outcome_records import Records
from fedsurv_client.data.reading.clinical.statuses import Status, codes_of, vital_meaning
from fedsurv_client.data.reading.clinical.survival import Survival, read_survival
from fedsurv_common.arrays import Flags
from fedsurv_common.errors import FedsurvError

_TOLERANCE_DAYS = 31


def competing_deaths(records: Records, survival: Survival, overall: Records | None) -> Flags | None:
    """For each record, whether a death of another kind censors it. None if the table does not tell.

    `overall` holds the same records, as they are read for overall survival.
    """
    is_censored = survival.event == 0
    if records.endpoint == "DSS" and (by_cause := _by_cause(records, survival)) is not None:
        return by_cause
    try:
        life = read_survival(overall) if overall else None
    except FedsurvError:
        life = None
    if life is None:
        return _by_words(records, survival)

    impossible = (survival.event == 1) & (life.event == 0)
    if records.endpoint == "DSS" and records.stated.event is None and impossible.any():
        name = str(survival.endpoint.event)
        other = life.endpoint.event
        problem = f"{records.count(impossible)} died of the disease by {name!r}, but live by {other!r}"
        raise records.ask(problem, [records.answer(f"{name!r} is right", event=name)])
    ours = survival.endpoint.time_unit
    theirs = life.endpoint.time_unit
    death = life.time * (DAYS_IN[theirs] / DAYS_IN[ours] if ours and theirs else 1)
    tolerance = _TOLERANCE_DAYS / DAYS_IN[ours] if ours else 0
    # Someone who was censored well before her death was lost to this endpoint while still at risk.
    is_comparable = (ours is None) == (theirs is None) or np.nanmedian(abs(death - survival.time)) == 0
    ends_at_death = (
        ~(death > 1.03 * survival.time + tolerance) if is_comparable else records.endpoint == "DSS"
    )
    competing: Flags = is_censored & (life.event == 1) & ends_at_death
    return competing


def _by_cause(records: Records, survival: Survival) -> Flags | None:
    """A column such as `competing_cause` has 0 for the living, 1 for the event and 2 for other deaths."""
    for column in records.columns.values():
        if "competing" in column.heading.terms and "2" in codes_of(column):
            cause = records.highest(Status(column, {"0": 0.0, "1": 1.0, "2": 2.0}).events)
            differs = ((cause == 1) != (survival.event == 1)) & ~np.isnan(cause + survival.event)
            if differs.any():
                problem = (
                    f"{survival.endpoint.event!r} and {column.name!r} disagree for {records.count(differs)}"
                )
                raise records.ask(problem, [records.ignoring(column)])
            competing: Flags = (cause == 2) & (survival.event == 0)
            return competing
    return None


def _by_words(records: Records, survival: Survival) -> Flags | None:
    """The endpoint's own status may tell, with values such as "died of other causes"."""
    if survival.endpoint.event is None:
        return None
    column = records.columns[survival.endpoint.event]
    dead = {value: 1.0 for value in codes_of(column) if vital_meaning(value) == 1}
    competing: Flags = (records.highest(Status(column, dead).events) == 1) & (survival.event == 0)
    return competing if competing.any() else None
