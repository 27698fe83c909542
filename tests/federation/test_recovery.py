import pytest

import fedsurv
from fedsurv_client.audit import AuditLog
from fedsurv_client.ledger import Ledger
from tests.federation.lab import approve_training


@pytest.mark.filterwarnings("ignore::fedsurv.FedsurvWarning")
def test_a_disturbed_study_gives_the_same_signature_for_the_same_budget(lab):
    def train(step=lambda line: None):
        progress = fedsurv.Progress(step=step)
        return fedsurv.train(federation=lab.folder.path, patience=120, progress=progress).signature

    def spent():
        return sum(sum(Ledger(site.path).spent().values()) for site in sites)

    def disturb(line):
        if victim := {"round 4": sites[0].name, "round 6": "serve"}.get(line.partition(":")[0]):
            lab.restart(victim)
        if line.startswith("round 8"):
            raise KeyboardInterrupt

    sites = lab.simulated_sites(patients=60, genes=150)
    lab.run_for_real(sites)
    approve_training(sites, fedsurv.Plan())
    expected, budget = train(), spent()

    with pytest.raises(KeyboardInterrupt):
        train(disturb)
    assert budget < spent() < 2 * budget
    resumed = train()
    assert (resumed.genes, resumed.weights) == (expected.genes, expected.weights)
    assert spent() == 2 * budget
    assert all(list(AuditLog(site.path).verified()) for site in sites)
