import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter

from fedsurv.checking import check, check_together
from fedsurv.cli import main
from fedsurv_client.data.checks.follow_up import median_follow_up
from fedsurv_client.data.reading import cohort_from_frames, near_duplicates, read_cohort, read_expression
from fedsurv_client.data.reading.cohort_toml import Description
from fedsurv_common.errors import FedsurvError
from tests.manual import blocks
from tests.reading.examples import EVENTS, TIMES, assert_is_the_example, clinical, expression, save_expression

MANUAL = (Path(__file__).parents[2] / "docs/cohorts.md").read_text(encoding="utf-8")


def profiles(patients=60, genes=400, seed=0):
    """Patients × genes on a log scale. Every seed has the same genes, and other patients."""
    level, spread = np.random.default_rng(99).uniform([3, 0.3], [12, 1.5], (genes, 2)).T
    values = level + spread * np.random.default_rng(seed).normal(size=(patients, genes))
    return pd.DataFrame(values, [f"s{seed}-{n:04}" for n in range(patients)], [f"f{n}" for n in range(genes)])


def with_outcomes(frame):
    count = np.arange(len(frame))
    return frame, pd.DataFrame({"time": count + 1, "event": count % 2}, frame.index)


@pytest.mark.parametrize(
    ("transform", "kind", "warning"),
    [
        (lambda x: x, "log-intensities", None),
        (lambda x: 2**x, "intensities", None),
        (lambda x: x - 7, "log-intensities", None),
        (lambda x: (2**x).round(), "counts", "raw counts"),
        (lambda x: x.iloc[1:] - x.iloc[0], "log-ratios", "log-ratios"),
        (lambda x: x.clip(lower=7.5), "log-intensities", "tied at one value"),
        (lambda x: (2 * x).round() / 2, "log-intensities", "coarsely rounded"),
    ],
)
def test_kinds_of_value(transform, kind, warning):
    result = check(with_outcomes(transform(profiles())))
    assert result.value_kind == kind
    assert [warning in told for told in result.warnings] == ([True] if warning else [])


@pytest.mark.parametrize(
    "scale",
    [
        lambda x: (x - x.mean()) / x.std(),
        lambda x: ((x - x.mean()) / x.std())[:15],
        lambda x: (x - x.min()) / (x.max() - x.min()),
        lambda x: x.rank(),
    ],
)
def test_scaling_each_gene_is_refused_for_training_and_scoring(scale):
    frame, table = with_outcomes(scale(profiles()))
    with pytest.raises(FedsurvError, match="standardised per gene"):
        check((frame, table))
    with pytest.raises(FedsurvError, match="standardised per gene"):
        read_expression(frame, known_genes=frame.columns)
    assert cohort_from_frames("a", frame, table, standardised=True).value_kind == "standardised"


def test_scaling_each_patient_keeps_ranks_and_is_accepted():
    frame = profiles().T
    assert check(with_outcomes(((frame - frame.mean()) / frame.std()).T)).samples == 60


def test_a_patient_in_two_cohorts_is_found_on_any_scale():
    first, second = profiles(), profiles(seed=1)
    assert check_together([with_outcomes(first), with_outcomes(second)]).warnings == ()
    second.iloc[7] = first.iloc[3] + np.random.default_rng(0).normal(0, 0.1, 400)
    [warning] = check_together([with_outcomes(first), with_outcomes(2**second)]).warnings
    assert "cohort 1 and cohort 2" in warning and "(1): 's0-0003' and 's1-0007'" in warning


def test_duplicates_are_found_without_comparing_all_pairs():
    frame = profiles(patients=5000, genes=200)
    frame.iloc[4900:] = frame.iloc[:100].to_numpy() + np.random.default_rng(1).normal(0, 0.1, (100, 200))
    [warning] = near_duplicates([cohort_from_frames("a", *with_outcomes(frame))])
    assert "(100): 's0-0000' and 's0-4900'" in warning


@pytest.mark.parametrize("seed", range(5))
def test_median_follow_up_equals_lifelines(seed):
    random = np.random.default_rng(seed)
    time, event = random.integers(1, 30, 75).astype(float), random.random(75) < 0.4
    assert median_follow_up(time, event) == KaplanMeierFitter().fit(time, ~event).median_survival_time_
    assert median_follow_up(time, np.ones(75, bool)) is None


@pytest.fixture
def folder(tmp_path):
    save_expression(tmp_path)
    table = clinical(OS_MONTHS=TIMES, OS_STATUS=EVENTS, RFS_DAYS=TIMES, RFS=EVENTS, **{"\x1b[2J[red]": 1})
    table.to_csv(tmp_path / "clinical.csv", index=False)
    return tmp_path


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["fedsurv", "check", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert ended.value.code == status, printed.err
        return printed.err if status else printed.out

    return run


def test_json_and_policy(folder, run):
    printed = json.loads(run(folder, "--json"))
    assert [printed[key] for key in ("samples", "events", "genes", "warnings")] == [5, 3, 6, []]
    assert not printed["meets_policy"] and printed["shortfalls"]
    assert check(with_outcomes(profiles())).meets_policy
    (folder / "strict.toml").write_text("min_patients = 100")
    assert not check(with_outcomes(profiles()), policy=folder / "strict.toml").meets_policy


def test_the_summary_shows_text_as_text(folder, run):
    printed = run(folder, folder)
    assert "5 patients, 3 events, 6 genes" in printed and "NOT MET" in printed and "6 common genes" in printed
    assert "median 30.0 months" in printed and r"\x1b[2J[red]" in printed and "\x1b" not in printed


def test_the_written_description_reads_the_same_cohort(folder, run):
    run(folder, "--write-toml")
    assert "--overwrite" in run(folder, "--write-toml", status=2)
    run(folder, "--write-toml", "--overwrite", "--endpoint", "RFS")
    written = (folder / "cohort.toml").read_text()
    assert 'time = "OS_MONTHS"' in written and "[endpoints.RFS]" in written and str(folder) not in written
    for endpoint in ("OS", "RFS"):
        assert_is_the_example(read_cohort(folder, endpoint=endpoint))


def test_reading_for_a_score_imports_nothing_heavy(tmp_path):
    expression().to_csv(tmp_path / "a.csv")
    script = (
        "import sys, pathlib; from fedsurv_client.data.reading import read_expression;"
        "read_expression(pathlib.Path(sys.argv[1]));"
        "print({'numba', 'scipy', 'h5py', 'rdata', 'python_calamine', 'matplotlib', 'chardet', "
        "'fedsurv_client.data.reading.clinical.survival'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.csv"], text=True) == "set()\n"


def test_the_manuals_first_cohort_is_checked_as_shown(tmp_path, monkeypatch, run):
    matrix, table = blocks("cohorts.md", "csv")
    (session,) = blocks("cohorts.md", "console")
    (tmp_path / "leiden").mkdir()
    (tmp_path / "leiden/expression.csv").write_text(matrix)
    (tmp_path / "leiden/clinical.csv").write_text(table)
    monkeypatch.chdir(tmp_path)
    command, _, shown = session.partition("\n")
    assert run(*command.removeprefix("$ fedsurv check").split()).split() == shown.split()


def test_the_manuals_cohort_toml_works(tmp_path):
    (example,) = blocks("cohorts.md", "toml")
    (tmp_path / "cohort.toml").write_text(example)
    (tmp_path / "rna").mkdir()
    expression().to_excel(tmp_path / "rna/tpm.xlsx")
    censored = np.subtract(1, EVENTS)
    clinical(OS=TIMES, OS_SOR=censored, PFS=TIMES, PFS_SOR=censored, extent="local").to_csv(
        tmp_path / "outcomes.csv"
    )
    for endpoint in ("OS", "PFS"):
        assert_is_the_example(read_cohort(tmp_path, endpoint=endpoint))
    assert all(
        f"`{key}`" in MANUAL for key in Description.model_fields if key not in ("endpoints", "covariates")
    )


def test_failed_assays_are_left_out_of_a_study_and_named_in_a_score():
    frame = profiles()
    frame.iloc[3] = 0.0
    frame.iloc[8, 150:] = np.nan
    frame.iloc[20:, :140] = np.nan  # Another platform lacks these genes, so that they are dropped.
    frame, table = with_outcomes(frame)
    for source in ((frame, table), (table.join(frame).rename_axis("sample"), None)):
        result = check(source)
        assert (result.samples, result.genes, result.left_out) == (58, 260, {"no expression profile": 2})
        assert any("failed assays (2): 's0-0003', 's0-0008'" in warning for warning in result.warnings)
    assert "failed assay has (1): 's0-0003'" in read_expression(frame, genes_in="columns").warnings[-1]


def test_a_code_for_gaps_is_asked_about():
    frame = profiles(genes=1200)
    frame.iloc[5, 1] = -999
    with pytest.raises(FedsurvError, match=r"(?s)holds -999, far below.*gap_values = \[-999"):
        check(with_outcomes(frame))
    with pytest.raises(FedsurvError, match="holds -999"):
        read_expression(frame, genes_in="columns")
    assert np.isnan(read_expression(frame, genes_in="columns", gap_values=[-999]).values[5, 1])
    assert check((*with_outcomes(frame), {"gap_values": []})).description["gap_values"] == []
    one_table = with_outcomes(frame)[1].assign(age=[-999, 50, 61] * 20).join(profiles())
    assert check((one_table.rename_axis("sample"), None)).covariates == ("age",)
    frame.iloc[5, 2] = -700  # Then both are measurements, as after subtracting a background.
    assert read_expression(frame, genes_in="columns").values[5, 1] == -999


def test_values_that_may_be_cycles_are_asked_about():
    cycles = with_outcomes(35 - profiles())
    with pytest.raises(FedsurvError, match=r'(?s)Ct values.*scale = "ct".*scale = "expression"'):
        check(cycles)
    np.testing.assert_allclose(cohort_from_frames("a", *cycles, scale="ct").expression.values, profiles() + 5)
    assert check((*cycles, {"scale": "expression"})).description["scale"] == "expression"


def test_spike_ins_and_control_probes_are_no_genes():
    controls = ["ERCC-00002", "ERCC.00171", "AFFX-BioB-5_at", "DarkCorner", "(+)E1A_r60_a22"]
    frame = profiles(genes=8).set_axis(["ERCC1", "ERCC6L2", "AFF1", *controls], axis=1)
    assert cohort_from_frames("a", *with_outcomes(frame)).expression.genes == ("ERCC1", "ERCC6L2", "AFF1")
    assert "ERCC-00002" in read_expression(frame, known_genes=["ERCC1", "ERCC-00002"]).genes
