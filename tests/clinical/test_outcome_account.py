"""No number of clinical answers, however they are aimed, gives a patient's outcome away."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.leaks.clinical import PLAN, TERMS, Case, Site, cohort_of, subgroup_differences
from fedsurv_client.privacy import consent
from fedsurv_client.privacy.accounts import Accounts
from fedsurv_client.privacy.ledger import LEDGER, Ledger
from fedsurv_client.privacy.outcome_account import MOST_CORRELATION, OutcomeAccount
from fedsurv_client.privacy.recognition import Members
from fedsurv_client.privacy.recovery import recover
from fedsurv_client.privacy.review import review
from fedsurv_common.wire import fedsurv_pb2 as pb
from tests.clinical.test_questions import PLAN as AT_SITES
from tests.clinical.test_questions import likelihood
from tests.evidence.cohorts import ranked_cohort
from tests.privacy.federation import Federation

OLDEST = Case({"age": 99.0}, [1, 0, 0, 0, 0])
PATIENTS = np.arange(40)


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    return Ledger(tmp_path_factory.mktemp("site"))


def account(ledger, secret=b"secret"):
    return OutcomeAccount(ledger, secret, lambda patient: b"%20d" % patient)


def test_sums_that_would_solve_for_every_outcome_tell_little_of_any(ledger):
    """Five sets of 12 sums over 40 patients. The best guess follows from the noise's covariance."""
    rng = np.random.default_rng(0)
    parts = rng.normal(size=(40, 60)) ** 3
    outcome = rng.normal(size=40)
    own = account(ledger)
    for batch in np.split(parts, 5, axis=1):
        own.noise(PATIENTS, batch, outcome)
    covariance = own.noise(PATIENTS, parts, outcome)[1] / outcome.var()
    explained = np.diag(parts @ np.linalg.pinv(parts.T @ parts + covariance, hermitian=True) @ parts.T)
    assert explained.max() <= own.exposures(40).max() <= MOST_CORRELATION**2
    assert explained.max() > MOST_CORRELATION**2 / 3


def test_noise_is_as_large_as_it_says_and_cannot_be_averaged_away(ledger):
    rng = np.random.default_rng(0)
    parts = rng.normal(size=(40, 1))
    outcome = rng.normal(size=40)
    first, again = [], []
    for secret in range(100):
        own = account(ledger, bytes([secret]))
        noise, covariance = own.noise(PATIENTS, parts, outcome)
        first.append(noise[0])
        # Another aim, and another score of the outcomes.
        again.append(own.noise(PATIENTS, 3 * parts + 0.01, outcome + 0.2 * outcome**2)[0][0])
    assert np.std(first) == pytest.approx(covariance[0, 0] ** 0.5, rel=0.2)
    assert np.corrcoef(first, again)[0, 1] > 0.9


def test_a_large_cohort_needs_little_noise(ledger):
    rng = np.random.default_rng(0)
    parts = rng.uniform(-1, 1, size=(3000, 4))
    outcome = rng.normal(size=3000)
    covariance = account(ledger).noise(np.arange(3000), parts, outcome)[1]
    assert (np.diag(covariance) / (parts**2).sum(axis=0)).max() < 0.15


def test_a_model_of_the_genes_alone_spends_nothing():
    site = Site(cohort_of(OLDEST, True, 0))
    model = pb.Coefficients(values=[0.5], log_baseline=-1)
    site.ask(pb.Question(assess=pb.Assess(terms=pb.ModelTerms(gene_score=TERMS.gene_score), combined=model)))
    assert np.ptp(site.account.exposures(60)) == 0


def test_the_oldest_patient_moves_no_answer_by_much_of_its_noise():
    """The same cohort twice, but for whether she dies first or is followed longest."""
    model = pb.Coefficients(values=OLDEST.aim, log_baseline=-1)
    fit = pb.Question(likelihood=pb.Likelihood(terms=TERMS, points=[model]))
    test = pb.Question(assess=pb.Assess(terms=TERMS, clinical=model))
    plan = PLAN.model_copy(update={"subgroups": ()})

    def answers(dies):
        rows = []
        for secret in range(25):
            site = Site(cohort_of(OLDEST, dies, 0), bytes([secret]))
            gradient = site.ask(fit, plan).expansions.models[0].gradient[0]
            tested = site.ask(test, plan).assessment.clinical
            rows.append([gradient, tested.c_index.value, tested.auc.value])
        return np.array(rows)

    early, late = answers(True), answers(False)
    assert (np.abs((early - late).mean(axis=0)) / early.std(axis=0)).max() < 0.6


def test_coefficients_change_nothing_in_what_a_gradient_tells_of_outcomes():
    """Two patients swap their outcomes. That moves the gradient by the same amount wherever it is asked."""
    cohort = cohort_of(OLDEST, True, 0)
    swap = np.array([1, 0, *range(2, 60)])
    swapped = replace(cohort, time=cohort.time[swap], event=cohort.event[swap])
    points = [pb.Coefficients(values=[age, 0, 0, 0, 0]) for age in (0, 100)]
    question = pb.Question(likelihood=pb.Likelihood(terms=TERMS, points=points))
    before, after = (
        np.array([model.gradient for model in Site(each).ask(question).expansions.models])
        for each in (cohort, swapped)
    )
    assert (after - before)[0] == pytest.approx((after - before)[1])


def test_two_gradients_do_not_give_the_curvature_without_its_noise():
    """That of a level and the gene score is a sum of five patients' scores, and exactly would name each."""
    cohort = cohort_of(Case({"type": "rare"}, [], sharing=5), True, 0)
    step = 1e-4
    points = [pb.Coefficients(values=[0, 0, 0, 0, genes]) for genes in (0.5, 0.5 + step)]
    question = pb.Question(likelihood=pb.Likelihood(terms=TERMS, points=points))
    answers = [Site(cohort, bytes([secret])).ask(question).expansions.models for secret in range(8)]
    curvatures = [(first.gradient[1] - second.gradient[1]) / step for first, second in answers]
    assert np.std(curvatures) > np.reshape(answers[0][0].information_noise, (5, 5))[1, 4] / 2


@pytest.mark.parametrize("step", [1e-9, 1e-6])
def test_a_hairs_change_in_the_coding_shows_no_outcome(step):
    """Only the oldest patient's age is truncated, so only her part moves with the reach."""

    def change(dies, secret):
        cohort = cohort_of(OLDEST, dies, 0)
        cohort.covariates["age"] = [66.8, 66.3, 66.2, 66.1, 66, *np.linspace(58, 62, 55)]
        site = Site(cohort, bytes([secret]))
        gradients = []
        for reach in (6.5, 6.5 + step):
            age = pb.CodedVariable(name="age", means=[60], reach=reach)
            terms = pb.ModelTerms(variables=[age], gene_score=TERMS.gene_score)
            request = pb.Likelihood(terms=terms, points=[pb.Coefficients(values=[0, 0])])
            gradients.append(site.ask(pb.Question(likelihood=request)).expansions.models[0].gradient)
        return np.diff(gradients, axis=0)[0]

    early, late = (np.array([change(dies, secret) for secret in range(8)]) for dies in (True, False))
    shown = np.abs(early.mean(axis=0) - late.mean(axis=0))
    assert (shown <= early.std(axis=0) + late.std(axis=0) + 1e-14).all()


def test_two_models_of_one_question_get_other_noise():
    points = [pb.Coefficients(values=[0, 0, 0, 0, genes]) for genes in (0.5, 0.5 + 1e-11)]
    question = pb.Question(likelihood=pb.Likelihood(terms=TERMS, points=points))
    first, second = Site(cohort_of(OLDEST, True, 0)).ask(question).expansions.models
    assert first.information != pytest.approx(second.information, rel=1e-3)
    assert first.baseline_slope != pytest.approx(second.baseline_slope, rel=1e-3)


def test_a_site_remembers_its_account_and_writes_off_what_it_loses(tmp_path):
    sites = Federation(tmp_path).begin("validate", **AT_SITES)
    folder = sites.folders["A"]
    first = sites.ask("A", likelihood(0.01, 0.2))
    accounts = Accounts(Ledger(folder.path), folder.keys.noise)
    patients = len(accounts.exposure.of_patients)
    spent = accounts.outcomes.exposures(patients)
    assert spent.max() > 2 * spent.min()

    sites.restart()
    assert sites.ask("A", likelihood(0.01, 0.2)) == first
    assert Accounts(Ledger(folder.path), folder.keys.noise).outcomes.exposures(patients) == pytest.approx(
        spent
    )
    shown = f"outcome could be guessed at a correlation of at most {spent.max() ** 0.5:.2f}"
    assert shown in str(review(folder, consent.find(folder, sites.study.hash)))

    (folder.path / LEDGER).unlink()
    recover(folder, "a test", "the ledger is gone", None)
    recovered = Accounts(Ledger(folder.path), folder.keys.noise).outcomes
    assert recovered.exposures(patients) == pytest.approx(spent.max())
    sites.restart()
    assert sites.begin("validate", **AT_SITES).code("A", likelihood(0.01, 0.2)) == "NONE"
    after = Accounts(Ledger(folder.path), folder.keys.noise).outcomes.exposures(patients)
    assert spent.max() < after.max() < MOST_CORRELATION**2


def test_patients_who_are_measured_anew_keep_their_lifetime_limit(tmp_path):
    """Four measurements of the same 40 patients take turns. The best guess uses every answer."""
    rng = np.random.default_rng(0)
    ledger = Ledger(tmp_path)
    outcome = rng.normal(size=40)
    parts = rng.normal(size=(40, 3)) ** 3
    aimed = np.eye(40)[:, :3]
    precisions = {}
    for seed, asked in [(seed, asked) for asked in (parts, np.hstack([parts, aimed])) for seed in range(4)]:
        cohort = ranked_cohort(seed=seed).cohort.of(np.arange(120) < 40)
        accounts = Accounts(ledger, b"secret")
        before = accounts.outcomes.largest
        patients = accounts.enrol(Members.of(cohort, b"secret"), "OS", [cohort.name]).patients
        if seed not in precisions:
            assert accounts.outcomes.exposures(patients.max() + 1)[patients] == pytest.approx(before)
        covariance = accounts.outcomes.noise(patients, asked, outcome)[1] / outcome.var()
        precisions[seed] = asked @ np.linalg.solve(covariance, asked.T)
        with ledger.transaction() as database:
            accounts.commit(database)
    explained = 1 - np.diag(np.linalg.inv(np.eye(40) + sum(precisions.values())))
    stored = Accounts(ledger, b"secret").outcomes
    assert explained.max() <= stored.largest <= MOST_CORRELATION**2

    largest = stored.largest
    stored.write_off(0)
    assert stored.exposures(170) == pytest.approx(largest)


def test_the_subgroups_of_many_studies_differ_by_no_small_count():
    differences = subgroup_differences(thresholds=range(58, 63))
    assert differences.max() >= 5
    assert not ((differences > 0) & (differences < 5)).any()
