"""A real site, under a limit on its memory, meets a valid cohort that does not fit."""

import resource
import subprocess
import sys
import threading
from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse

import fedsurv
from fedsurv_client.data.reading import read_cohort
from fedsurv_client.data.reading.tables.streams import explained
from tests.federation.lab import FEDSURV, approve_training, audit_logs_verify

MEMORY = 4 * 2**30
PATIENTS = 20_000
GENES = 100_000  # The matrix is within the limits, and takes 8 GB: one allocation fails, and at once.

limit_memory = partial(resource.setrlimit, resource.RLIMIT_DATA, (MEMORY, MEMORY))


def write_large_cohort(folder):
    """Sparse, so that the file is small."""
    anndata = pytest.importorskip("anndata")
    samples = pd.Index([f"S{number}" for number in range(PATIENTS)], dtype=object)
    genes = pd.Index([f"G{number}" for number in range(GENES)], dtype=object)
    outcomes = pd.DataFrame({"time": np.arange(PATIENTS) + 1.0, "event": np.arange(PATIENTS) % 2}, samples)
    values = scipy.sparse.eye(PATIENTS, GENES, dtype=np.float32, format="csr")
    folder.mkdir()
    anndata.AnnData(values, outcomes, pd.DataFrame(index=genes)).write_h5ad(folder / "expression.h5ad")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
@pytest.mark.filterwarnings("ignore::fedsurv.FedsurvWarning")
def test_a_site_says_that_it_ran_out_of_memory_and_stays_up(lab):
    others = lab.simulated_sites(patients=60, genes=150, sites=2)
    write_large_cohort(lab.root / "large-cohort")
    large = lab.new_site("large", cohort=lab.root / "large-cohort")
    lab.start("large", *FEDSURV, "site", "run", "--dir", large.path, preexec_fn=limit_memory)
    lab.run_for_real(others)
    approve_training([*others, large], fedsurv.Plan())

    with pytest.raises(fedsurv.FedsurvError, match="large refused: it ran out of memory"):
        fedsurv.train(federation=lab.folder.path, patience=120)
    assert "was refused with OUT_OF_MEMORY" in lab.log("large")
    assert "Traceback" not in lab.log("large")
    assert lab.processes["large"].poll() is None
    assert audit_logs_verify([large])

    doctor = subprocess.run(
        ["prlimit", f"--data={MEMORY}", *FEDSURV, "site", "doctor", "--dir", large.path],
        capture_output=True,
        text=True,
    )
    assert doctor.returncode == 2
    assert doctor.stderr.startswith("Error: This machine ran out of memory")
    assert "Traceback" not in doctor.stderr


def test_a_lack_of_memory_in_arrow_is_not_blamed_on_the_file(tmp_path):
    (path := tmp_path / "expression.tsv").touch()
    with pytest.raises(MemoryError), explained(path):
        raise pa.ArrowMemoryError("realloc of size 223232 failed")


def test_no_room_for_a_reading_thread_is_a_lack_of_memory(tmp_path):
    cohorts = fedsurv.simulate(sites=1, patients=60, genes=150).write(tmp_path)
    no_room = RuntimeError("can't start new thread")
    with mock.patch.object(threading.Thread, "start", side_effect=no_room), pytest.raises(MemoryError):
        read_cohort(cohorts[0])
