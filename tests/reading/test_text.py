"""The parsers for text: tables as people save them, generated tables, and the limits."""

import csv
import gzip
import io
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedsurv_client.data.reading import limits, read_cohort, read_expression, read_table
from fedsurv_client.data.reading.cells import NotANumber, to_numbers
from fedsurv_client.data.reading.cohort_toml import Description
from fedsurv_client.data.reading.formats import delimited, read_matrix
from fedsurv_common.errors import FedsurvError
from tests.reading.examples import assert_is_the_example, clinical, expression, save_clinical, save_expression

HABITS = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": lambda text: text.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": lambda text: re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', text),
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "capitals": str.upper,
    "stray spaces": lambda text: text.replace(",", " , ").replace("\n", " \n"),
    "quotes": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n,,\n"),
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "title": lambda text: "Export of March, 2024\n\n" + text,
    "title without a gap": lambda text: "Our cohort,,\n" + text,
    "export details": lambda text: "Exported by,lab 4\nDate,2024-03-01\n" + text,
    "no last line end": str.rstrip,
}


@pytest.mark.parametrize("habit", HABITS)
def test_cohort_as_people_save_it(tmp_path, habit):
    (tmp_path / "expression.csv").write_bytes(HABITS[habit](expression().to_csv()).encode())
    (tmp_path / "clinical.csv").write_bytes(HABITS[habit](clinical().to_csv(index=False)).encode())
    assert_is_the_example(read_cohort(tmp_path))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(("word", "rows"), [("Süd", 1), ("é", 40_000), ("5 µg – €3", 40), ("Ångström", 40)])
def test_text_as_excel_saves_it(tmp_path, encoding, word, rows):
    (tmp_path / "a.txt").write_text("id\tward\n" + "P1\tNord\n" * rows + f"P2\t{word}\n", encoding)
    assert read_table(tmp_path / "a.txt").iloc[-1].tolist() == ["P2", word]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("gene\nA\nB\n", {"gene": ["A", "B"]}),
        ("sep=,\ngene\nA\n", {"gene": ["A"]}),
        ("Top genes\n\ngene\nA\n", {"gene": ["A"]}),
        ("a,b,c\nA,B,C\nD,,E\nF\nG\n", {"a": list("ADFG"), "b": ["B", "", "", ""], "c": ["C", "E", "", ""]}),
        ("Lists\na;b\nNA;007\n", {"a": ["NA"], "b": ["007"]}),
        ("a\tb\nr1\tx\t2\n", {"column 1": ["r1"], "a": ["x"], "b": ["2"]}),
        ("id,,age\nP1,note,50\n", {"id": ["P1"], "column 2": ["note"], "age": ["50"]}),
        ('id,note\nP1,"two\nlines"\nP2,x\n', {"id": ["P1", "P2"], "note": ["two\nlines", "x"]}),
    ],
)
def test_small_tables(tmp_path, text, columns):
    (tmp_path / "a.txt").write_text(text)
    assert read_table(tmp_path / "a.txt").to_dict("list") == columns


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "is empty"),
        (b"gene,P1,P2\n", "no rows of values"),
        (b"A,1.5,2.5\nB,3.5,4.5\n", "has no header"),
        (b"gene,P1,P2\nA,1,2\nB,about 3,4\nC,5,6\n", "line 3, column 'P1': 'about 3' is not a number"),
        (b"gene,P1,P2\nA,about 3,4\nB,1,2\n", "line 2, column 'P1'"),
        (b"gene,P1,P2\nA,1,2\nB,3\n", "line 3: there are 2 cells"),
        (b"gene\tP1\tP2\nA\t1,200\t850\nB\t3\t4\n", "decimal comma or a thousands separator"),
        (b"gene\tP1\tP2\nA\t1,200.5\t8.5\nB\t3\t4\n", "mixes commas and points"),
        (b"gene;P1;P2\nA;1.200;850\nB;3;4\n", "decimal point or a thousands separator"),
        (b"gene,P1,P1\nA,1,2\nB,3,4\n", "several samples named 'P1'"),
        (b"gene,P1,P2\nA,1,inf\nB,3,4\n", "infinite"),
        (b"gene,P\x811,P2\nA,1,2\n", "not UTF-8"),
        (b"P1,P2,P3\n1.5,2.5,3\n3.5,4.5,1\n", "the first column, 'P1', holds values"),
    ],
)
def test_a_faulty_matrix_names_its_cause(tmp_path, contents, cause):
    (tmp_path / "a.csv").write_bytes(contents)
    with pytest.raises(FedsurvError, match=cause):
        read_expression(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('id,note\nP1,"open\nP2,x\n', "quotation mark"),
        ("id,time\nP1,1\nP2,2\nP3,3,5\nP4,4\n", "line 4: there are more cells"),
        ("gene\nA\nB,C\nD\n", "line 3: there are more cells"),
        ("id,time,time\nP1,1,2\n", "several columns named 'time'"),
    ],
)
def test_a_faulty_table_names_its_cause(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(FedsurvError, match=cause):
        read_table(tmp_path / "a.csv")


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("generated")


labels = st.text("AZaz09 ,;\"'-/é#", max_size=6).map(lambda text: f"g{text}x")
numbers = st.floats(allow_infinity=False) | st.integers(-9999, 9999).map(float)
matrices = st.integers(1, 6).flatmap(
    lambda width: st.lists(
        st.tuples(labels, st.lists(numbers, min_size=width, max_size=width)), min_size=1, max_size=90
    )
)


@given(
    matrices,
    st.sampled_from("\t,;"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([0, 1]),
    st.integers(1, 200),
)
def test_any_written_matrix_is_read_back_exactly(scratch, rows, delimiter, line_end, quoting, block):
    names = [f"s{n}" for n in range(len(rows[0][1]))]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=line_end, quoting=quoting)
    writer.writerows([["gene", *names], *([label, *values] for label, values in rows)])
    (scratch / "m.txt").write_bytes(text.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK_CHARACTERS", block)
        matrix = read_matrix(scratch / "m.txt", Description())
    assert (matrix.rows, matrix.columns) == ([label for label, _ in rows], names)
    np.testing.assert_array_equal(matrix.values, [values for _, values in rows])


@given(
    st.lists(st.tuples(labels, labels | st.just(""), st.integers(0, 99).map(str)), min_size=1),
    st.sampled_from("\t,;"),
)
def test_any_written_table_is_read_back_exactly(scratch, rows, delimiter):
    table = pd.DataFrame(rows, columns=["id", "note", "age"])
    table.to_csv(scratch / "t.txt", sep=delimiter, index=False)
    assert read_table(scratch / "t.txt").to_dict("list") == table.to_dict("list")


pieces = st.sampled_from(
    [*'\t\t\n\n,;" #!\0\r', "1", "2.5", "NA", "P1", "P2", "TP53", "gene", "sample", "time", "event"]
)
starts = st.sampled_from(
    ["", "gene\tP1\n", "sample,time,event\n", "#1.2\n1\t1\n", "#1.3\n", "!Series_title\n", "^PLATFORM\n"]
)


@pytest.mark.parametrize("name", ["expression.tsv", "clinical.tsv", "probe_map.tsv", "samples.tsv"])
@given(starts, st.lists(pieces, max_size=30).map("".join))
def test_any_text_gives_a_cohort_or_a_message(scratch, name, start, rest):
    save_expression(scratch)
    save_clinical(scratch)
    (scratch / name).write_text(start + rest)
    try:
        assert np.isfinite(read_cohort(scratch).expression.values).all()
    except FedsurvError as error:
        assert str(scratch) in str(error)
    finally:
        (scratch / name).unlink()


@given(st.text("0123456789.,e-+ ", max_size=8))
def test_a_number_is_read_as_python_reads_it_or_refused(cell):
    try:
        [number] = to_numbers(pa.array([cell]))
    except NotANumber:
        assert "," in cell or not re.fullmatch(r" *[+-]?\d+(\.\d*)? *", cell)
    else:
        assert np.isnan(number) if not cell.strip(" .-") else number == float(cell.replace(",", "."))


def test_a_file_that_expands_too_far_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", 1000)
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"gene\tP1\n" + b"A\t1\n" * 1_000_000))
    for read in (read_expression, read_table):
        with pytest.raises(FedsurvError, match="expands to over"):
            read(tmp_path / "a.gz")


def test_a_promised_size_is_refused_before_any_value(tmp_path):
    (tmp_path / "a.gct").write_text("#1.2\n1000000\t1000000\n")
    with pytest.raises(FedsurvError, match="too large"):
        read_expression(tmp_path / "a.gct")


@pytest.mark.parametrize(
    ("limit", "cause"), [("MAX_AXIS", "too large"), ("MAX_LINE_CHARACTERS", "has a line of over")]
)
def test_rows_and_lines_are_limited(tmp_path, monkeypatch, limit, cause):
    save_expression(tmp_path)
    monkeypatch.setattr(limits, limit, 5)
    with pytest.raises(FedsurvError, match=cause):
        read_expression(tmp_path / "expression.tsv")


def test_a_sign_in_utf8_is_not_taken_for_windows_text(tmp_path):
    (tmp_path / "a.csv").write_text("id,age,x\nP2,≥90,1\n", "utf-8")
    assert read_table(tmp_path / "a.csv")["age"].tolist() == ["≥90"]


def test_a_file_that_is_no_text_is_refused(tmp_path):
    (tmp_path / "a.csv").write_bytes(bytes(range(32)) * 40)
    with pytest.raises(FedsurvError, match="is not UTF-8 text"):
        read_table(tmp_path / "a.csv")
