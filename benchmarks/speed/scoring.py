"""`fedsurv score` as a laboratory starts it: for one patient, and for 100,000 with a panel."""

import sys

import numpy as np
import pandas as pd

import fedsurv
from benchmarks.speed.measuring import command, process
from benchmarks.timing import print_table

_REPEATS = 5
_MANY = 100_000
_PLAN = {"covariates": ["age", "sex", "stage"], "horizon": 5, "time_unit": "years", "comparators": []}
_LAYOUTS = {
    "CSV, genes in rows": ("rows.csv", lambda table, path: table.to_csv(path)),
    "CSV, genes in columns": ("columns.csv", lambda table, path: table.T.to_csv(path)),
    "Gzipped TSV, genes in rows": ("rows.tsv.gz", lambda table, path: table.to_csv(path, sep="\t")),
    "Parquet, genes in columns": ("columns.parquet", lambda table, path: table.T.to_parquet(path)),
}


def scoring(folder):
    """The peer is the least that any program on pandas takes: to start, and to read the same file."""
    print_table(
        ["`score`, whole process", "Seconds", "CPU seconds", "GB", "Over `pandas.read_csv`'s seconds"],
        (_row(*case) for case in _cases(folder)),
    )


def _cases(folder):
    """Each one's name, the CSV file for the peer, and the arguments of `score`."""
    cohorts = fedsurv.simulate(4, 150, 12_000, missing_genes=0, clinical=True, seed=2029).cohorts
    expression, clinical = cohorts.pop("hospital-4")
    variables = clinical[_PLAN["covariates"]]
    out = "--out", folder / "scores.csv", "--overwrite"

    one = folder / "one.csv"
    expression.iloc[:, :1].to_csv(one)
    variables[:1].to_csv(folder / "patient.csv")
    model, reference = _model_files(folder / "default", cohorts, _PLAN, expression, clinical)
    risk = "--reference", reference, "--clinical", folder / "patient.csv"
    yield "One profile of 12,000 genes", one, (model.with_name("signature.json"), one, *out)
    yield "That profile, with a model and a reference", one, (model, one, *risk, *out)

    model, reference = _model_files(folder / "panel", cohorts, _PLAN | {"panel": 50}, expression, clinical)
    signature = model.with_name("signature.json")
    assay = expression.loc[list(fedsurv.Signature.load(signature).universe)]
    one = folder / "assay.csv"
    assay.iloc[:, :1].to_csv(one)
    risk = "--reference", reference, "--clinical", folder / "patient.csv"
    yield "One patient's panel of 50", one, (signature, one, *out)
    yield "That panel, with a model and a reference", one, (model, one, *risk, *out)

    table, patients = _many_like(assay, variables)
    patients.to_csv(folder / "patients.csv")
    for name, write in _LAYOUTS.values():
        write(table, folder / name)
    peer = folder / "columns.csv"
    for layout, (name, _) in _LAYOUTS.items():
        yield f"{_MANY:,} patients' panels: {layout}", peer, (signature, folder / name, *out)
    risk = "--reference", reference, "--clinical", folder / "patients.csv"
    yield "Their risks, from the CSV with genes in columns", peer, (model, peer, *risk, *out)


def _model_files(folder, cohorts, plan, expression, clinical):
    model = fedsurv.validate(cohorts, plan=plan).model
    folder.mkdir()
    (folder / "signature.json").write_text(model.signature.model_dump_json(indent=1))
    (folder / "model.json").write_text(model.to_json())
    (folder / "reference.json").write_text(fedsurv.calibrate(model, (expression, clinical)).to_json())
    return folder / "model.json", folder / "reference.json"


def _many_like(assay, clinical):
    generator = np.random.default_rng(0)
    originals = generator.integers(len(clinical), size=_MANY)
    samples = pd.Index([f"P{number:06}" for number in range(_MANY)], name="sample")
    values = assay.to_numpy(float)[:, originals] + generator.normal(0, 0.1, (len(assay), _MANY))
    return pd.DataFrame(values.round(3), assay.index, samples), clinical.iloc[originals].set_axis(samples)


def _row(name, peer_file, arguments):
    """The quickest of several runs, which other work on the machine has disturbed least."""
    reading = sys.executable, "-c", "import pandas, sys; pandas.read_csv(sys.argv[1])", peer_file
    runs = [(command("score", *arguments), process(*reading)) for _ in range(_REPEATS)]
    ours, peer = (min(costs, key=lambda cost: cost.seconds) for costs in zip(*runs, strict=True))
    return [name, ours.seconds, ours.cpu_seconds, ours.gigabytes, ours.seconds / peer.seconds]
