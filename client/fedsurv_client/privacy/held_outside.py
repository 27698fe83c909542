"""A site's demand for differential privacy follows its patients, under whatever name a cohort holds them."""

import numpy as np

from fedsurv_client.folder import SiteFolder
from fedsurv_client.privacy.accounts import RECORD
from fedsurv_client.privacy.ledger import SITE, Ledger
from fedsurv_client.privacy.policy import Policy
from fedsurv_client.privacy.privacy_loss import DiscreetRefusal, PrivacyLosses
from fedsurv_client.privacy.recognition import Members, marks_of, patients_secret, recognise
from fedsurv_common.arrays import Flags, Integers
from fedsurv_common.errors import FedsurvError
from fedsurv_common.plan import Plan


def note_demand(ledger: Ledger, policy: Policy, cohort: str) -> None:
    """So that it outlasts the cohort's name, which must leave the policy's list when it leaves the site."""
    held = policy.profiles_held_outside
    is_named = cohort in held if isinstance(held, tuple) else held
    if is_named and not policy.has_public_outcomes(cohort):
        ledger.set_once(SITE, f"demand of {cohort}", b"")


def check_none_held(
    site: SiteFolder, ledger: Ledger, policy: Policy, plan: Plan, members: Members, patients: Integers
) -> None:
    """Refuses a study without `epsilon` of anyone who is, or was, in a cohort for which it is demanded.

    `patients` holds the cohort's places in the site's accounts.
    """
    for name in demanding_cohorts(site, ledger, policy):
        is_held = np.isin(patients, _recorded_under(name, ledger))
        if name in site.cohorts:
            is_held |= _are_now_in(name, site, plan, members)
        if is_held.any():
            raise DiscreetRefusal(
                f"{is_held.sum():,} patients of {members.cohort} seem to be those of {name}, for which the "
                "policy demands a plan with `epsilon`"
            )


def demanding_cohorts(site: SiteFolder, ledger: Ledger, policy: Policy) -> list[str]:
    """Its cohorts under the demand, and those that left the site under it, unless that was lifted since."""
    present = [name for name in site.cohorts if policy.demands_epsilon(name, site.cohorts)]
    if policy.profiles_held_outside is False:
        return present
    former = sorted(ledger.last_cohorts().keys() - site.cohorts.keys())
    noted = [name for name in former if ledger.fact(SITE, f"demand of {name}") is not None]
    return present + [name for name in noted if not policy.has_public_outcomes(name)]


def _recorded_under(name: str, ledger: Ledger) -> Integers:
    last_records = b"".join(ledger.last_cohorts().get(name, {}).values())
    return np.union1d(np.frombuffer(last_records, RECORD)["patient"], PrivacyLosses(ledger).charged_as(name))


def _are_now_in(name: str, site: SiteFolder, plan: Plan, members: Members) -> Flags:
    """All its samples count, with or without an outcome."""
    from fedsurv_client.data.reading import read_expression  # Most approvals need no reader.

    try:
        held = read_expression(site.cohorts[name], gene_ids=plan.gene_ids, known_genes=members.genes)
    except (FedsurvError, OSError) as error:
        raise DiscreetRefusal(
            f"{name} demands `epsilon`, and cannot be compared with others: {error}"
        ) from error
    return recognise(members.marks, marks_of(held, patients_secret(site.keys.noise))) >= 0
