import json
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from fedsurv.agreement import agree
from fedsurv_common.errors import FedsurvError

EXAMPLE = {"one": list("ABCDE"), "two": list("ACDBE"), "three": list("BAECD")}


def run(*arguments):
    command = [sys.executable, "-m", "fedsurv", "agree", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_every_kind_of_input_gives_the_same_result(tmp_path):
    frame = pd.DataFrame(EXAMPLE)
    frame.to_csv(tmp_path / "plain.csv", index=False)
    frame.to_csv(tmp_path / "numbered.tsv", sep="\t")
    frame.to_excel(tmp_path / "lists.xlsx", index=False)
    frame.to_parquet(tmp_path / "lists.parquet")
    expected = agree(EXAMPLE).curve
    for lists in (frame, list(EXAMPLE.values()), frame.to_numpy().T, *tmp_path.iterdir()):
        pd.testing.assert_frame_equal(agree(lists).curve, expected)


def test_row_numbers_under_any_name_and_dashes_are_no_items():
    lists = {"x": list("ABC"), "y": list("BA")}
    typed = {"Platz": ["1.", "2.", "3."], "x": list("ABC"), "y": list("BA-")}
    pd.testing.assert_frame_equal(agree(typed, curves=39).curve, agree(lists, curves=39).curve)


def test_padded_numbers_are_the_same_items(tmp_path):
    lists = {"long": [7, 8, 9, 10], "short": [8, 7]}
    padded = pd.DataFrame({name: pd.Series(items) for name, items in lists.items()})
    padded.to_csv(tmp_path / "padded.csv", index=False, na_rep="NA")
    for given in (padded, tmp_path / "padded.csv"):
        pd.testing.assert_frame_equal(agree(given, curves=39).curve, agree(lists, curves=39).curve)


def test_the_depth_takes_in_the_items_that_the_lists_share():
    rng = np.random.default_rng(0)
    lists = [[*rng.permutation(20), *(20 + rng.permutation(980))] for _ in range(4)]
    result = agree(lists, threshold=10)
    assert (result.depth, result.p_value) == (20, 1 / 1001)
    assert sorted(map(int, result.agreed_items)) == list(range(20))
    assert agree(lists).depth > 20


def test_judging_can_pass_over_a_bad_start():
    lists = [list(range(200)), [199, *range(1, 199), 0]]
    assert agree(lists, threshold=100).depth == 0
    assert agree(lists, threshold=100, judge_from=10).depth == 200


def test_partial_lists_agree_no_further_than_they_reach():
    result = agree([list("ABCD"), list("ABC"), list("BAC")], items=500, curves=39)
    assert (len(result.curve), result.depth, result.warnings) == (500, 4, ())
    assert result.curve["average_overlap"].notna().sum() == 3


def test_a_seed_repeats_the_run():
    first, again, other = (agree([list("ABC"), list("CA")], items=30, curves=39, seed=s) for s in (1, 1, 2))
    pd.testing.assert_frame_equal(first.curve, again.curve)
    assert not first.curve["sra"].equals(other.curve["sra"])


def test_similar_lists_cluster():
    rng = np.random.default_rng(0)
    sources = dict(zip("ab", rng.normal(size=(2, 300)), strict=True))
    lists = {name: np.argsort(sources[name[0]] + rng.normal(size=300)) for name in ("a1", "b1", "a2", "b2")}
    result = agree(lists, curves=39)
    assert set(result.clusters.iloc[-1][["first", "second"]]) == {"a1 + a2", "b1 + b2"}
    assert result.pairs.loc["a1", "a2"] < result.pairs.loc["a1", "b1"]


@pytest.mark.parametrize(
    ("lists", "options", "message"),
    [
        ({"x": list("ABA"), "y": list("AB")}, {}, "'x' has 'A' twice, at ranks 1 and 3"),
        ([list("AB")], {}, "at least two lists"),
        ([], {}, "at least two lists"),
        ([list("AB"), []], {}, "'list 2' is empty"),
        ([["A", None, "B"], list("AB")], {}, "no item at rank 2"),
        (["TP53", "MYC"], {}, "sequence of items"),
        ([{"A", "B"}, list("AB")], {}, "of type set"),
        ([["A"], ["A"]], {}, "only one item"),
        ([[0.5, 0.25], [0.7, 0.1]], {}, "look like scores"),
        ({"gene": list("ABC"), "x": [1, 2, 3], "y": [2, 3, 1]}, {}, "table of ranks"),
        ({"gene": [7157, 4609, 2], "x": [1, 2, 3], "y": [2, 3, 1]}, {}, "table of ranks"),
        ({"x": list("AB"), "y": list("BA"), "p": ["1e-08", "2e-05"]}, {}, "look like scores"),
        (list(zip(["x", *"ABCDEFGHIJ"], ["y", *"BACDEFGHJI"], strict=True)), {}, "the table's rows"),
        ({"A": list("BC"), "B": list("AC")}, {}, "header seems to be missing"),
        (EXAMPLE, {"items": 4}, "5 different items"),
        (EXAMPLE, {"epsilon": 1}, "epsilon"),
        (EXAMPLE, {"form": "iqr"}, "form"),
        (EXAMPLE, {"curves": 10}, "curves"),
        (EXAMPLE, {"curves": 10**9}, "4 GB"),
        (EXAMPLE, {"judge_from": 6}, "cannot start at depth 6"),
    ],
)
def test_mistakes_are_named(lists, options, message):
    with pytest.raises(FedsurvError, match=message):
        agree(lists, **options)


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ([list("ABC"), list("ADE")], "--items"),
        ([list("ABC"), list("ABC"), list("XYZ")], "'list 3' shares no item"),
        ([list("ABC"), list("ABc")], "differ only in case"),
        ([[1, 2, 3], [2, 3, 1]], "If they are ranks"),
    ],
)
def test_doubtful_lists_get_a_warning(lists, message):
    assert any(message in warning for warning in agree(lists, curves=39).warnings)


def test_names_stay_text_in_every_file(tmp_path):
    agree({"=cmd()": ["@x", "B"], "<script>\x1b": ["B", "@x"]}, tmp_path, threshold=1)
    assert "'@x" in pd.read_csv(tmp_path / "items.csv")["item"].tolist()
    assert "'=cmd()" in pd.read_csv(tmp_path / "pairs.csv")["first"].tolist()
    assert "<script>" in "".join(ElementTree.parse(tmp_path / "clusters.svg").getroot().itertext())


@pytest.mark.parametrize("epsilon", [0, 0.9])
def test_identical_lists_can_be_drawn(tmp_path, epsilon):
    result = agree([range(100)] * 3, tmp_path, epsilon=epsilon)
    assert result.depth == 100
    assert "nan" not in (tmp_path / "agreement.svg").read_text()


def test_the_command_writes_a_result_and_keeps_it(tmp_path):
    lists, out = tmp_path / "lists.csv", tmp_path / "out"
    pd.DataFrame(EXAMPLE).to_csv(lists, index=False)
    done = run(lists, "--out", out, "--form", "mad", "--threshold", "5")
    assert (done.returncode, done.stderr) == (0, "")
    assert "Depth of agreement: 5." in done.stdout
    assert (
        pd.read_csv(out / "agreement.csv")["sra"].tolist() == agree(EXAMPLE, form="mad").curve["sra"].tolist()
    )
    assert json.loads((out / "summary.json").read_text())["depth"] == 5

    refused = run(lists, "--out", out)
    assert refused.returncode == 2
    assert "--overwrite" in refused.stderr
