import threading
from contextlib import closing

import pytest

import fedsurv
from tests.federation.lab import Lab, approve_training, audit_logs_verify, spent, undisturbed

pytestmark = pytest.mark.filterwarnings("ignore::fedsurv.FedsurvWarning")


@pytest.fixture(scope="module")
def federation(tmp_path_factory):
    with closing(Lab(tmp_path_factory.mktemp("real"), forks=True)) as lab:
        sites = lab.simulated_sites(patients=60, genes=150)
        lab.run_for_real(sites)
        yield lab, sites


def train(lab, step=lambda line: None, plan=None):
    progress = fedsurv.Progress(step=step)
    signature = fedsurv.train(
        federation=lab.folder.path, plan=plan, patience=120, progress=progress
    ).signature
    return signature.genes, signature.weights


def test_a_disturbed_study_gives_the_same_signature_for_the_same_budget(federation):
    def disturb(line):
        if victim := {"round 4": sites[0].name, "round 6": "serve"}.get(line.partition(":")[0]):
            lab.restart(victim)
        if line.startswith("round 8"):
            raise KeyboardInterrupt

    lab, sites = federation
    approve_training(sites, fedsurv.Plan())
    expected, budget = undisturbed(sites, fedsurv.Plan())

    with pytest.raises(KeyboardInterrupt):
        train(lab, disturb)
    assert 0 < spent(sites) < budget
    assert train(lab) == (expected.genes, expected.weights)
    assert spent(sites) == budget
    assert audit_logs_verify(sites)


def test_two_studies_at_once_give_what_each_gives_alone(federation, background):
    def keep_in_step(line):
        if line.partition(":")[0] in ("round 2", "round 3", "round 4"):
            both.wait(120)

    lab, sites = federation
    plans, both = (
        [fedsurv.Plan(penalty=1.0), fedsurv.Plan(penalty=2.0, genes=20, min_genes=0)],
        threading.Barrier(2),
    )
    for plan in plans:
        approve_training(sites, plan)
    alone = [train(lab, plan=plan) for plan in plans]
    assert alone[0] != alone[1]
    together = [background(train, lab, keep_in_step, plan) for plan in plans]
    assert [study.result() for study in together] == alone
