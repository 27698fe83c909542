import io

import pandas as pd
import pytest

from fedsurv_common.errors import FedsurvError
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.study.published import published_scorer


def read(text):
    scorer = published_scorer(
        "mine", pd.read_csv(io.StringIO(text), sep=";", dtype=str, keep_default_na=False)
    )
    return pb.Scorer.Form.Name(scorer.form), dict(zip(scorer.names, scorer.weights, strict=True))


def test_a_gene_list_is_a_mean_and_counts_a_repeat_once():
    assert read("Gene Symbol\nA\n NA \nA") == ("VALUES", {"A": 0.5, "NA": 0.5})


def test_a_weighted_sum_takes_decimal_commas_and_adds_repeats():
    assert read("Coef;GENE\n0,5;A\n−1.5;B\n;\n0,25;A") == ("VALUES", {"A": 0.75, "B": -1.5})


def test_a_centroid_averages_repeats_and_follows_its_heading():
    rows = "\nA;1\nB;2\nC;4\nA;2"
    assert read("gene;good_prognosis_centroid" + rows) == ("CENTROID", {"A": 1.5, "B": 2, "C": 4})
    assert read("gene;Poor prognosis centroid" + rows) == ("CENTROID", {"A": -1.5, "B": -2, "C": -4})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("gene;centroid\nA;1", "not clear"),
        ("gene;direction\nA;down", "not clear"),
        ("gene;weight;beta\nA;1;2", "not clear"),
        ("FOXM1\nCDC20", "column of genes"),
        ("gene\n", "no genes"),
        ("gene;weight\nA;1\nB;", "of B is not a number"),
        ("gene;weight\nA;inf", "not a number"),
        ("gene;good_prognosis_centroid\nA;1\nB;2", "three genes"),
    ],
)
def test_what_is_unclear_is_asked(text, cause):
    with pytest.raises(FedsurvError, match=cause):
        read(text)


def test_real_signatures(shared):
    gene70, ccp = (
        published_scorer(name, pd.read_csv(shared / f"signatures/{name}.csv", dtype=str))
        for name in ("gene70", "ccp")
    )
    assert (gene70.form, len(gene70.names)) == (pb.Scorer.CENTROID, 52)
    assert (ccp.form, len(ccp.names)) == (pb.Scorer.VALUES, 31)
