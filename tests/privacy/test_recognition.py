"""A site follows the patient, and not the file."""

from dataclasses import replace

import numpy as np
import pytest

from fedsurv_client.data.cohort import Expression
from fedsurv_client.privacy.accounts import Accounts
from fedsurv_client.privacy.ledger import Ledger
from fedsurv_client.privacy.recognition import Members, marks_of, recognise
from tests.evidence.cohorts import ranked_cohort

PATIENTS, GENES = 80, 3000
RNG = np.random.default_rng(0)
# Genes differ far more than patients do, and two subtypes make many patients alike.
VALUES = 3 * RNG.normal(size=GENES) + RNG.normal(size=(2, GENES))[np.arange(PATIENTS) % 2]
VALUES += RNG.normal(size=(PATIENTS, GENES))


def marks(values, genes=slice(None)):
    names = tuple(f"G{number}" for number in np.arange(GENES)[genes])
    return marks_of(Expression(("any",) * len(values), names, values[:, genes]), b"secret")


SAME_PATIENTS = {
    "as they were": lambda values: marks(values),
    "without the logarithm": lambda values: marks(np.exp(values)),
    "to fewer digits": lambda values: marks(values.round(1)),
    "normalised anew": lambda values: marks(
        values + 0.2 * np.random.default_rng(1).normal(size=values.shape)
    ),
    "with fewer genes": lambda values: marks(values, slice(150, None)),
    "with the genes in another order": lambda values: marks(values, slice(None, None, -1)),
}


@pytest.mark.parametrize("read", SAME_PATIENTS.values(), ids=SAME_PATIENTS)
def test_patients_are_known_again_in_any_order_and_newcomers_are_not(read):
    present = np.random.default_rng(2).permutation(PATIENTS)[:60]
    assert list(recognise(read(VALUES[present]), marks(VALUES[:50]))) == [
        p if p < 50 else -1 for p in present
    ]


def test_two_patients_with_one_profile_stay_two():
    twice = marks(VALUES[[0, 0, *range(1, 20)]])
    assert list(recognise(twice, twice)) == list(range(21))


def test_a_renamed_cohort_keeps_its_account_and_a_replaced_one_is_not_trusted(tmp_path):
    ledger, cohort = Ledger(tmp_path), ranked_cohort().cohort
    accounts = Accounts(ledger, b"secret")
    first = accounts.enrol(Members.of(cohort, b"secret"), "OS", [cohort.name])
    with ledger.transaction() as database:
        accounts.commit(database)

    def roll(cohort, *others):
        return Accounts(ledger, b"secret").enrol(Members.of(cohort, b"secret"), "OS", [cohort.name, *others])

    renamed = roll(replace(cohort, name="other"))
    assert (renamed.records, renamed.has_changed, renamed.gap) == (first.records, False, b"")
    assert roll(cohort.of(np.arange(120) > 0)).has_changed
    strangers = ranked_cohort(seed=1).cohort
    assert roll(strangers).gap
    assert not roll(strangers, cohort.name).gap
