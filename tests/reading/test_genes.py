import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fedsurv
from fedsurv_client.data.reading import cohort_from_frames, preparation, read_expression
from fedsurv_common.errors import FedsurvError
from fedsurv_common.genes import map_gene_names
from fedsurv_common.genes.table import SHIPPED_TABLE, shipped_table
from tests.reading import patients
from tests.reading.examples import GENES, SAMPLES, clinical, expression, noted, warned

CURRENT = ["CEP55", "MARCHF1", "PCLAF", "HLA-A", "NSD2", "C1orf21"]


def cohort_with(genes, **options):
    values = np.arange(len(genes))[:, None] + np.arange(5.0) / 8
    return cohort_from_frames("a", pd.DataFrame(values, genes, SAMPLES), clinical(), **options)


@pytest.mark.parametrize(
    "names",
    [
        ["C10orf3", "MARCH1", "KIAA0101", "HLA.A", "WHSC1", "C1ORF21"],
        [name.lower() for name in CURRENT],
        [55165, 55016, 9768, 3105, 7468, 81563],
        ["X55165", "X55016", "X9768", "X3105", "X7468", "X81563"],
        ["ENSG00000138180.16", "ENSG00000145416", "Entrezid:9768", "HLA-A|3105", "7468_at", "C1orf21"],
        ["CEP55_ENSG00000138180", "MARCH1|ENSG00000145416.5", "PCLAF (9768)", "3105.0", "NSD2", "C1orf21"],
    ],
)
def test_sites_meet_in_one_universe(names):
    assert list(cohort_with(names).expression.genes) == CURRENT
    assert list(cohort_with(names, gene_ids="as-is").expression.genes) == list(map(str, names))
    assert map_gene_names(list(map(str, names))) == CURRENT


@pytest.mark.parametrize(
    "names",
    [
        [str(number) for number in range(12, 40)],
        [f"X{number}" for number in range(1, 40)],
        [f"G{number}" for number in range(1, 40)],
        ["hsa-mir-21", "hsa-mir-155", "hsa-let-7b", "hsa-miR-21-5p"],
        ["p53", "p21", "Bcl-2", "E-Cadherin", "beta-Catenin", "HER2", "EGFR"],
        ["P53", "AKT", "AKT_pS473", "HER2", "EGFR"],
        ["1007_s_at", "1053_at", "117_at", "121_at", "1255_g_at"],
    ],
)
def test_other_features_stay_as_they_are(names):
    assert list(cohort_with(names).expression.genes) == names


def test_cohort_toml_overrules_that_judgement():
    assert cohort_with(["p53", "Bcl-2"], features="genes").expression.genes == ("TP53", "BCL2")
    assert cohort_with(["HER2", "EGFR"], features="other").expression.genes == ("HER2", "EGFR")


def test_doubtful_names_are_reported_and_kept():
    names = [*GENES, "ASP", "P53", "NOVEL1", "A///B", "X11"]
    cohort = cohort_with(names)
    assert list(cohort.expression.genes) == names
    assert noted(cohort, "Ambiguous gene names were kept as they are (2): 'ASP', 'P53'")
    assert noted(cohort, "several genes, and match only the same name (1)")


def test_symbols_and_ensembl_ids_end_with_the_same_names():
    names = {
        "ENSG00000184012.12": "TMPRSS2",  # NCBI also links these three to a neighbour.
        "ENSG00000143384.14": "MCL1",
        "ENSG00000156273": "BACH1",
        "ENSG00000198804.2": "MT-CO1",
        "ENSG00000198712.1": "MT-CO2",
        "ENSG00000211459": "MT-RNR1",
        "ENSG00000168385": "SEPT2",
        "ENSG00000238009.5": "RP11-34P13.7",  # It has no symbol.
    }
    by_symbol = map_gene_names(list(names.values()))
    assert map_gene_names(list(names)) == by_symbol
    assert by_symbol[:7] == ["TMPRSS2", "MCL1", "BACH1", "MT-CO1", "MT-CO2", "MT-RNR1", "SEPTIN2"]
    assert map_gene_names(["TP53", "COX1", "4513", "ENSG00000999999.3"]) == [
        "TP53",
        "MT-CO1",
        "MT-CO2",
        "ENSG00000999999",
    ]


def test_a_signature_finds_its_genes_under_the_names_of_its_day():
    stored = ["TP53", "COX1", "MTCO2P12", "ENSG00000143384.14", "C1orf43", "RP11-34P13.7"]
    by_symbol = ["TP53", "MT-CO1", "MT-CO2", "MCL1", "LTAP1", "RP11-34P13.7"]
    by_id = [f"ENSG00000{number}" for number in (141510, 198804, 198712, 143384, 143612, 238009)]
    for names in (by_symbol, by_id):
        assert list(read_expression(expression().set_axis(names), known_genes=stored).genes) == stored
    both = expression().set_axis([*GENES[:4], "MT-CO2", "MTCO2P12"])
    assert read_expression(both, known_genes=stored).genes[4:] == ("MT-CO2", "MTCO2P12")


def test_a_stored_signature_is_validated_on_genes_that_were_renamed_since():
    def c_index(names):
        genes = names[3:]
        signature = fedsurv.Signature(
            genes=genes, weights=(1, -2, 1), penalty=1, gene_ids="symbols", universe=names
        )
        values = (patients.matrix() % 1 + np.arange(6)[:, None] / 10).set_axis(current)
        cohorts = {"a": (values, patients.table({"time": patients.MONTHS, "event": patients.FLAG}))}
        return fedsurv.validate(cohorts, signature=signature).validation["c_index"][0]

    current = (*GENES[:3], "MT-CO1", "MT-CO2", "MCL1")
    assert c_index((*GENES[:3], "COX1", "MTCO2P12", "ENSG00000143384")) == c_index(current) != 0.5


def test_the_gene_table_ships_with_its_notice():
    notice = SHIPPED_TABLE.with_name("NOTICE.txt").read_text()
    assert all(source in notice for source in ("HGNC", "Ensembl", "org.Hs.eg.db", "Artistic License 2.0"))


def test_dates_and_missing_names_are_counted():
    cohort = cohort_with(
        [*GENES, "1-Mar", "1-Mar", "Sep-02", pd.Timestamp("2021-12-01"), "44256", "NA", None]
    )
    assert list(cohort.expression.genes) == GENES
    assert warned(cohort, "as text (5)") and noted(cohort, "named NA, were left out (2)")


def test_a_newer_hgnc_table(tmp_path):
    (tmp_path / "hgnc.txt").write_text(
        "hgnc_id\tsymbol\talias_symbol\tprev_symbol\tentrez_id\n"
        'HGNC:1\tGBA1\t\t"GLUC|GBA"\t2629\nHGNC:2\tOTHER\tGBA\t\t1\nHGNC:3\tTP53\t\t\t7157\n'
    )
    assert cohort_with(["GBA", "7157"], gene_table=str(tmp_path / "hgnc.txt")).expression.genes == (
        "GBA1",
        "TP53",
    )


def test_a_probe_map(tmp_path):
    (tmp_path / "map.csv").write_text("probe,symbol\na,TP53\nb,TP53\nc,WHSC1\nd,---\n")
    cohort = cohort_with(list("abcd"), probe_map=str(tmp_path / "map.csv"))
    assert (cohort.expression.genes, cohort.expression.values[0].tolist()) == (("TP53", "NSD2"), [1, 2])
    with pytest.raises(FedsurvError, match="right platform"):
        cohort_with(list("wxyz"), probe_map=str(tmp_path / "map.csv"))


def test_training_keeps_the_largest_mean_and_fills_few_gaps():
    rows = [[9, 1, 1, 1, 1], [3, 3, 3, 3, 3], [1, 2, np.nan, 4, 9], [1, np.nan, np.nan, 1, 1]]
    frame = pd.DataFrame(rows, ["TP53", "TP53", "MYC", "KIT"], SAMPLES).assign(left_out=[99, 0, 99, 0])
    found = cohort_from_frames("a", frame, clinical()).expression
    assert (found.genes, found.values.T.tolist()) == (("TP53", "MYC"), [[3] * 5, [1, 2, 3, 4, 9]])


def test_a_scored_patient_depends_on_no_other_and_on_no_scale():
    frame = pd.concat([expression(), expression()[::-1].set_axis(GENES)]).rename_axis(None)
    frame.iloc[[0, 6], 1], frame.iloc[[1, 7], 1] = np.nan, 0
    batch = read_expression(frame, known_genes=GENES).values
    alone = read_expression(frame[["P2"]].T, known_genes=GENES).values
    with np.errstate(divide="ignore"):
        logged = read_expression(np.log(frame), known_genes=GENES).values
    np.testing.assert_array_equal(alone[0], batch[1])
    assert np.isnan(batch[1, 0]) and (logged.argsort(kind="stable") == batch.argsort(kind="stable")).all()


def test_scoring_finds_the_genes_on_either_axis_and_keeps_known_names():
    frame = expression().set_axis([7157, 1956, 4609, 2099, 3815, 4288]).T
    assert list(read_expression(frame, known_genes=GENES).genes) == GENES
    assert (
        "WHSC1" in read_expression(expression().rename(index={"KIT": "WHSC1"}), known_genes=["WHSC1"]).genes
    )
    with pytest.raises(FedsurvError, match="Neither the rows nor the columns"):
        read_expression(frame, known_genes=["AR", "PGR"])


@given(st.permutations(range(40)), st.permutations(range(30)), st.integers(1, 30), st.sampled_from("CF"))
def test_selecting_in_place_equals_indexing(rows, columns, count, order):
    values = np.arange(1200.0).reshape(40, 30).copy(order)
    expected = values[rows[:count]][:, columns[:count]]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(preparation, "_BLOCK_VALUES", 100)
        patch.setattr(preparation, "_COPY_BELOW", 0)
        found = preparation.select(values, rows[:count], columns[:count])
    assert np.shares_memory(found, values) and (found == expected).all()


def test_no_symbol_is_mistaken_for_a_heading_a_gap_or_a_date():
    symbols = sorted(shipped_table().symbols)
    frame = pd.DataFrame([np.arange(len(symbols), dtype=float)], ["P1"], symbols)
    assert set(symbols) - set(read_expression(frame).genes) == set()


def test_controls_are_left_out_unless_a_signature_has_them():
    frame = expression().rename({"KIT": "POS_A"})
    assert "POS_A" not in read_expression(frame).genes
    assert "POS_A" in read_expression(frame, known_genes=["POS_A"]).genes


def test_a_signature_with_two_names_for_one_gene_finds_both_rows():
    frame = expression().rename({"KIT": "MT-CO1", "MYC": "ENSG00000198804"})
    found = read_expression(frame, known_genes=["TP53", "COX1", "MT-CO1"])
    assert found.genes == ("TP53", "EGFR", "COX1", "ESR1", "MT-CO1", "MKI67")
