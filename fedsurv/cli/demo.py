"""`fedsurv demo`."""

import warnings
from pathlib import Path

import typer

import fedsurv
from fedsurv.cli.study_commands import Out, Overwrite

app = typer.Typer()

_PLAN = {
    "endpoint": "DSS",
    "include": ["age >= 45"],
    "covariates": ["age", "sex", "stage"],
    "subgroups": ["sex", "stage >= 3"],
    "horizon": 5,
    "time_unit": "years",
}


@app.command()
def demo(out: Out = Path("demo"), overwrite: Overwrite = False) -> None:
    """Run a whole study of four simulated hospitals over Flower, and give a fifth's patient her risk."""
    from fedsurv.cli.display import show_progress, show_result
    from fedsurv.cli.risk_display import one_patient

    simulation = fedsurv.simulate(sites=5, patients=200, genes=3000, clinical=True)
    hospitals = dict(simulation.cohorts)
    newcomer, (expression, clinical) = hospitals.popitem()
    with show_progress() as progress:
        result = fedsurv.validate(
            hospitals, out, plan=_PLAN, rehearse=True, overwrite=overwrite, progress=progress
        )
    truth = simulation.effects
    found = result.genes.set_index("gene")["weight"].reindex(truth.index) * truth > 0
    print(
        f"Of the {len(truth)} genes that truly matter, the signature has {found.sum()} with the right sign."
    )
    show_result(result, out)

    assert result.model is not None
    patient = clinical.dropna().query("age >= 45 and sex == 'female'").iloc[-1]
    with warnings.catch_warnings():
        # The fifth hospital's platform lacks a few genes, and a few of its patients are not eligible.
        warnings.simplefilter("ignore", fedsurv.FedsurvWarning)
        others = expression.drop(columns=[patient.name]), clinical.drop([patient.name])
        reference = fedsurv.calibrate(result.model, others)
        scored = fedsurv.score(
            result.model, expression[[patient.name]], reference=reference, clinical=clinical
        )
    print(
        f"\n{newcomer} took no part. It makes a reference of {len(reference.scores)} of its own patients, "
        f"and scores a woman of {patient['age']:.0f} in stage {patient['stage']}."
    )
    print(one_patient(scored, result.model))
