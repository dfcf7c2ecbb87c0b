import bz2
import contextlib
import gzip
import io
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import likespec
from likespec.io.data import text, text_table
from likespec.io.data.files import DataFiles
from likespec.problems import InputError

pytestmark = pytest.mark.core


def table_of(folder, content, name="t.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return DataFiles().table(path)


SAME_TABLE = {
    "plain": "x,y\n1.5,2.771\n-3,4000\n",
    "no final newline": "x,y\n1.5,2.771\n-3,4000",
    "windows": "\ufeffx,y\r\n1.5,2.771\r\n-3,4000\r\n",
    "old mac": "x,y\r1.5,2.771\r-3,4000\r",
    "decimal commas": "x;y\n1,5;2,771\n-3;4000\n",
    "semicolons with points": "x;y\n1.5;2.771\n-3;4000\n",
    "quoted decimal commas": 'x,y\n"1,5","2,771"\n-3,4000\n',
    "tabs with decimal commas": "x\ty\n1,5\t2,771\n-3\t4000\n",
    "spaces with decimal commas": "x y\n1,5 2,771\n-3 4000\n",
    "case and padding": " X \tY\n1.5\t2.771\n-3\t4000\n",
    "aligned": "#   x      y\n  1.5  2.771\n   -3  4e3\n",
    "aligned by tabs": "x\t\ty\n1.5\t2.771\n-3\t4000\n",
    "hash then tab": "#\tx\ty\n1.5\t2.771\n-3\t4000\n",
    "surplus names": "#x y z\n1.5 2.771\n-3 4000\n",
    "unit in a name": "m (GeV) x y\n7 1.5 2.771\n8 -3 4000\n",
    "space in a name": "run id   x    y\n7   1.5  2.771\n8   -3   4000\n",
    "labelled header": "Data: x y\n1.5 2.771\n-3 4000\n",
    "titles": "Calibration, second run\nRun,2011\n\nx,y\n1.5,2.771\n\n-3,4000\n\n",
    "title above hash header": "Second run\n# x y\n1.5 2.771\n-3 4000\n",
    "remarks": "x,y\n# first, by eye\n1.5,2.771\n#9,9\n-3,4000\n",
    "empty spreadsheet rows": "Title,,\nx,y,\n1.5,2.771,\n,,\n-3,4000,\n",
    "index column": ",x,y\n0,1.5,2.771\n1,-3,4000\n",
    "rule below the header": "x    y\n---  ---\n1.5 2.771\n-3 4000\n",
    "typeset minus and Fortran": "x,y\n1.5,2.771\n−3,4D+03\n",
    "text with quotes and breaks": 'note,x,y\n"a, ""b""\nc",1.5,2.771\né,-3,4000\n',
    "Excel on Windows": "Größe;x;y\r\nµ;1,5;2,771\r\né;-3;4000\r\n".encode("cp1252"),
    "Excel's Unicode text": "σ\tx\ty\r\nµ\t1.5\t2.771\r\né\t-3\t4000\r\n".encode("utf-16"),
    "Excel's line for the separator": "sep=;\nx;y\n1,5;2,771\n-3;4000\n",
    "write.table": '"x" "y"\n"1" 1.5 2.771\n"2" -3 4000\n',
    "write.table with words": '"x"\t"a b"\t"y"\n"one"\t1.5\t"c"\t2.771\n"two"\t-3\tNA\t4000\n',
    "write.table with commas": '"x","y"\n"7",1.5,2.771\n"9",-3,4000\n',
    "write.csv": '"","x","y"\n"1",1.5,2.771\n"2",-3,4000\n',
    "write.csv2": '"";"x";"y"\n"1";1,5;2,771\n"2";-3;4000\n',
    "quoted title": '"Run 2"\n"x","y"\n"1.5","2.771"\n"-3","4000"\n',
    "names in brackets": "# [x] [value at z = 2] [y]\n1.5 7 2.771\n-3 8 4000\n",
    "single words in brackets": "[x] [y]\n1.5 2.771\n-3 4000\n",
    "one name in brackets": "x [value at z] y\n1.5 7 2.771\n-3 8 4000\n",
    "unit in brackets": "m [GeV] x y\n7 1.5 2.771\n8 -3 4000\n",
    "gap in an unused column": "x,z,y\n1.5,,2.771\n-3,n/a,4000\n",
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_ways_to_save_one_table(tmp_path, content):
    table = table_of(tmp_path, content)
    assert table.numbers("x").tolist() == [1.5, -3]
    assert table.column("y").tolist() == [2.771, 4000]
    assert table.size == 2


FAULTS = {
    "empty cell": ("x,y\n1,2\n\n3,\n5,6\n", 4, "column 'y' is empty"),
    "word": ("x,y\n1,2\n3,abc\n5,6\n", 3, "'abc', which is not a finite number"),
    "nan": ("x,y\n1,nan\n3,4\n5,6\n", 2, "'nan'"),
    "overflow": ("x,y\n1,2\n3,1e999\n", 3, "'1e999'"),
    "underscore": ("x,y\n1,2\n3,1_0\n5,6\n", 3, "'1_0'"),
    "spreadsheet error": ("y,x\n1,2\n#N/A,4\n5,6\n", 3, "'#N/A'"),
    "short row": ("x y z\n1 2 3\n4 6\n7 8 9\n", 3, "has 2 cells, but the table has 3"),
    "cut short": ("y,x,z\n1,2,3\n4,5,6\n7,8", 4, "cut short"),
    "long row": ("x,y\n1,2\n3,4,5\n6,7\n", 3, "has 3 cells"),
    "point among decimal commas": ("x;y\n1,5;2\n2,5;1.234\n", 3, "'1.234', which is ambiguous"),
    "point with semicolons": ("x;y\n1;2\n2;1.234\n", 3, "ambiguous"),
    "comma with tabs": ("x\ty\n1\t2\n2\t1,234\n", 3, "ambiguous"),
    "both marks": ("x\ty\n1,5\t2.5\n2\t1.234\n", 3, "ambiguous"),
    "unquoted decimal commas": ("x,y\n1,5,2,5\n3,5,4,5\n", 2, "no header above this row names its 4 cells"),
    "no header": ("1,2\n3,4\n", 1, "no header"),
    "repeated header": ("x,y\n1,2\nx,y\n3,4\n", 3, "holds 'y'"),
    "open quote": ('x,y,z\n1,2,a\n3,4,"b\n5,6,c\n', 3, "quotes"),
    "labels with a hash": ("id,y\n#1,2\n#2,3\n", 2, "every row starts with #"),
    "unquoted row names": ("x y\n1 5 2\n2 6 3\n", 2, "row names"),
    "unit after the first of a list": ("1.5 GeV\n2\n3\n", 1, "'1.5 GeV'"),
    "empty cell of a list": ('y\n1\n""\n3\n', 3, "is empty"),
}


@pytest.mark.parametrize(("content", "line", "cause"), FAULTS.values(), ids=FAULTS)
def test_faults_name_their_line(tmp_path, content, line, cause):
    with pytest.raises(InputError) as caught:
        table_of(tmp_path, content).numbers("y")
    (problem,) = caught.value.problems
    assert (problem.place.file, problem.place.line) == (str(tmp_path / "t.csv"), line)
    assert cause in str(problem)


@pytest.mark.parametrize("content", ["1.5\n2\n", "mass\n1,5\n2,0\n", "# mass\n1.5\n2\n", "mass\n# by eye\n1.5\n2\n"])
def test_one_column(tmp_path, content):
    assert table_of(tmp_path, content).numbers("mass").tolist() == [1.5, 2]


def test_only_selected_rows_must_be_numbers(tmp_path):
    table = table_of(tmp_path, "kind,y\nEB,1\nEE,\nEB,3\n")
    assert table.numbers("y", table.column("kind") == "EB").tolist() == [1, 3]
    with pytest.raises(InputError, match="is empty"):
        table.column("y")


def test_text_alone_and_numbers_as_names(tmp_path):
    assert table_of(tmp_path, "name,file\na,a.root\nb,b.root\n").column("file").tolist() == ["a.root", "b.root"]
    assert table_of(tmp_path, "bin,500,600\n0,1.5,2\n1,2.5,3\n").column("600").tolist() == [2, 3]


def test_label_that_ends_in_a_digit_makes_no_decimal_comma(tmp_path):
    assert table_of(tmp_path, "region,n\nSR 1,25\nSR 2,7\n").numbers("n").tolist() == [25, 7]


def test_finding_columns(tmp_path):
    table = table_of(tmp_path, "M,m,pt,Eta,ETA,q,q,extra\n1,2,3,4,5,6,7\n")
    assert [table.find(name) for name in ("M", "m", " PT", "phi")] == ["M", "m", "pt", None]
    for name in ("eta", "q"):
        with pytest.raises(InputError, match="several columns"):
            table.find(name)
    with pytest.raises(InputError) as caught:
        table.load(["ptt", "extra"])
    messages = sorted(map(str, caught.value.problems))
    assert "did you mean 'pt'?" in messages[0]
    assert "rows end after cell 7" in messages[1]
    assert [problem.place for problem in caught.value.problems] == [None, None]


def test_rows_and_lines_survive_block_boundaries(tmp_path, monkeypatch):
    monkeypatch.setattr(text_table, "_BLOCK_CHARACTERS", 64)
    rows = [f'{i},"two\nlines"\n\n' if i % 7 == 6 else f"{i},word\n" for i in range(200)]
    table = table_of(tmp_path, "x,note\n" + "".join(rows))
    assert table.numbers("x").tolist() == list(range(200))
    assert [table.place_of_row(i).line for i in range(200)] == [2 + i + 2 * (i // 7) for i in range(200)]


def zipped(content, names=("folder/", "folder/t.csv", "__MACOSX/folder/._t.csv")):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content if name.endswith("/t.csv") else b"")
    return packed.getvalue()


@pytest.mark.parametrize(
    ("suffix", "pack"), [("gz", gzip.compress), ("bz2", bz2.compress), ("XZ", lzma.compress), ("zip", zipped)]
)
def test_compressed_tables(tmp_path, monkeypatch, suffix, pack):
    name, packed = f"zip::t[1]*.csv.{suffix}", pack(("µ\n" + "1.5\n" * 1000).encode("utf-16"))  # no URL, no pattern
    assert table_of(tmp_path, packed, name).numbers("µ").sum() == 1500
    for damaged in (packed[:-10], b"x\n1\n"):
        with pytest.raises(InputError, match="cannot read"):
            table_of(tmp_path, damaged, name)
    monkeypatch.setattr(text, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="when unpacked"):
        table_of(tmp_path, packed, name)


def test_an_archive_of_several_tables_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds 2 files"):
        table_of(tmp_path, zipped(b"x\n1\n", ("a/t.csv", "b/t.csv")), "t.zip")


# x has the sum 10 and the mean 2.5; y has the sum 9.86, the mean 2.465 and the standard deviation 0.717.
ROWS = "a,1,1.57\nb,2,2.33\nc,3,2.67\nd,4,3.29\n"
SUMMARIES = {
    "total": (f"{ROWS}Total,10,9.86\n", 6),
    "stale total": (f"{ROWS}TOTAL:,,9.1\n", 6),
    "weighted mean": (f"{ROWS}Weighted mean,2.2,2.3\n", 6),
    "rounded": (f"{ROWS}Mittelwert,2.5,2.5\n", 6),
    "Russian": (f"{ROWS}Итого,10,9.86\n", 6),
    "unknown word": (f"{ROWS}Keskmine,2.5,2.465\n", 6),
    "unknown words": (f"{ROWS}Keskmine,2.5,2.47\nKokku,10,9.86\nHälve,1.29,0.72\n", 6),
    "unknown word, rounded": ("r1,1,1.57\nr2,2,2.33\nr3,3,2.67\nr4,4,3.29\nKeskmine,2.5,2.5\n", 6),
    "in the middle": (f"{ROWS}World average,2.2,2.3\ne,5,4\n", 6),
    "count": (f"{ROWS}N,4,4\n", 6),
    "no label": (f"{ROWS},10,9.86\n", 6),
    "below a gap": (f"{ROWS},,\nSumme,10,9.86\n\n", 7),
    "first row": (f"Average,2.5,2.465\n{ROWS}", 2),
    "first row without a label": (f",10,9.86\n{ROWS}", 2),
    "several": (f"{ROWS}Std dev,1.29,0.717\nmax,4,3.29\n", 6),
    "subtotal": ("a,1,1.57\nb,2,2.33\nSR total,3,3.9\nc,3,2.67\nd,4,3.29\n", 4),
    "label among numbers": ("1,1,1.57\n2,2,2.33\n3,3,2.67\nall,6,6.57\n", 5),
    "long table": (ROWS * 10_000 + "Mean,2.5,2.465\n", 40_002),
}


@pytest.mark.parametrize(("rows", "line"), SUMMARIES.values(), ids=SUMMARIES)
def test_summary_rows_are_refused(tmp_path, rows, line):
    table = table_of(tmp_path, f"id,x,y\n{rows}")
    table.load(["x", "y"])
    with pytest.raises(InputError, match=f":{line}:1: this row looks like a total, an average"):
        table.numbers("y")


def test_a_summary_may_be_left_out_and_have_its_label_last(tmp_path):
    table = table_of(tmp_path, "y,id\n2,a\n3,b\n5,Total\n")
    assert table.numbers("y", table.column("id") != "Total").tolist() == [2, 3]
    with pytest.raises(InputError, match="a total"):
        table.numbers("y")


@pytest.mark.parametrize(
    "rows",
    [
        "a,1\nb,2\nc,3\nd,6",
        "a,3\nb,5\nc,4\nd,4",
        "mean,91.2\nsigma,2.4\nmin,60\nmax,120",
        "mean,1.2\nwidth,0.3\nmean,1.4\nwidth,0.2\nmean,1.7",
        "a,1.5\nb,2.5\ntotal_rate,7",
        "a,1\nb,2\nc,4\nd,0e99999999999999999999",
        "nominal,1.125\nup1,1.225\ndown1,1.025\nup2,1.325\ndown2,0.925",
    ],
)
def test_what_only_resembles_a_summary_is_data(tmp_path, rows):
    expected = [float(row.split(",")[1]) for row in rows.split("\n")]
    assert table_of(tmp_path, f"id,y\n{rows}\n").numbers("y").tolist() == expected


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("id,y\n1,2\n#2,9\n3,4\n", 3),
        ("id;y\n#1;9\nb;2\nc;4\n", 2),
        ("id y\n1 2\n3 4\n# 5 9\n", 4),
        ("id,y\n1,2\n#,9\n3,4\n", 3),
        ("y\n2\n#9\n4\n", 3),
        ("# id y\n1 2\n# after the repair\n3 4\n", None),
    ],
)
def test_a_row_that_starts_with_a_hash_is_left_out_with_a_note(tmp_path, content, line):
    (tmp_path / "t.txt").write_text(content)
    (tmp_path / "s.yaml").write_text(
        "likespec: 1\nparameters: {a: 0}\ninferences: {best: {kind: fit}}\n"
        "channels: {c: {kind: gaussian, data: {file: t.txt}, measured: y, model: a, sigma: 1}}\n"
    )
    best = likespec.load(tmp_path / "s.yaml").run()["best"]
    assert best.parameters["a"].value == pytest.approx(3)
    assert [f"line {line} of 't.txt' starts with #" in note for note in best.notes] == [True] * bool(line)


def test_endless_line_is_refused(tmp_path):
    with pytest.raises(InputError, match="longer than the limit"):
        table_of(tmp_path, "x\n" + "1" * 2_000_000)


def test_text_tables_import_nothing_heavy(tmp_path):
    (tmp_path / "t.csv").write_text("x\n1\n")
    script = (
        "import sys; from likespec.io.data.files import DataFiles; DataFiles().table('t.csv').numbers('x');"
        "print(sorted({'uproot', 'pyarrow', 'pandas', 'fsspec', 'python_calamine'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).strip() == "[]"


FINITE = st.floats(allow_nan=False, allow_infinity=False)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(rows=st.lists(st.tuples(FINITE, FINITE), min_size=1, max_size=6), separator=st.sampled_from(",;\t "))
def test_numbers_come_back_exactly(tmp_path_factory, rows, separator):
    content = "".join(f"{x!r}{separator}{y!r}\n" for x, y in rows)
    content = content.replace(".", ",") if separator == ";" else content
    table = table_of(tmp_path_factory.getbasetemp(), f"x{separator}y\n{content}")
    np.testing.assert_array_equal(np.column_stack([table.numbers("x"), table.numbers("y")]), rows)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.text('xy12.,;\t \n\n"#-|', max_size=30))
def test_any_text_is_read_whole_or_refused(tmp_path_factory, content):
    folder = tmp_path_factory.getbasetemp()
    with contextlib.suppress(InputError):
        table = table_of(folder, content)
        assert all(len(table.column(name)) == table.size for name in table.names)
    with contextlib.suppress(InputError):
        assert np.isfinite(DataFiles().matrix(folder / "t.csv")).all()


def test_published_tables(shared_data):
    files = DataFiles()
    path = shared_data / "events/Zee_Run2011A.csv"
    expected = [float(line.rsplit(",", 1)[1]) for line in path.read_text().splitlines()[1:]]
    assert files.table(path).numbers("M").tolist() == expected
    assert files.table(shared_data / "tables/pantheon/lcparam_DS17f.txt").numbers("mb")[0] == 14.57001926
    covariance = files.matrix(shared_data / "tables/pantheon/sys_DS17f.txt")
    assert (covariance.shape, covariance[0, 1]) == ((40, 40), 0.000260445)


@pytest.mark.parametrize(("read", "content"), [("array", "0\n2.5\n3.0\n"), ("matrix", "0,1\n2,0.5\n3,1e-05\n")])
def test_the_default_header_of_pandas_is_not_data(tmp_path, read, content):
    (path := tmp_path / "t.csv").write_text(content)
    with pytest.raises(InputError, match=r"t.csv:1:1: .*pandas"):
        getattr(DataFiles(), read)(path)
    path.write_text(("x\n" if read == "array" else "x,y\n") + content)
    assert len(getattr(DataFiles(), read)(path)) == 3


@pytest.mark.parametrize("values", [[0, 3, 5], [0, 0.5, 1], [0.0, 2.5], [0]])
def test_a_list_may_start_with_zero(tmp_path, values):
    assert table_of(tmp_path, "\n".join(map(str, values))).numbers("x").tolist() == values


@pytest.mark.parametrize("column", ["2023 5.1 4.2 4.7", "1998 31 40 28", "0 103 98 110"])
def test_a_number_that_heads_a_column_is_not_data(tmp_path, column):
    with pytest.raises(InputError, match=r"t.csv:1:1: .*may be a header"):
        table_of(tmp_path, column.replace(" ", "\n"))


@pytest.mark.parametrize("column", ["2000 1987.3 2011.2", "2000 735.8 270.7 99.6 36.6 13.5", "0 5 7 6", "0 25 90 40"])
def test_a_first_number_that_fits_the_others_is_data(tmp_path, column):
    assert table_of(tmp_path, column.replace(" ", "\n")).numbers("x").tolist() == list(map(float, column.split()))
