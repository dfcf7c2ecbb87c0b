import gzip
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likespec.io.data import text
from likespec.io.data.files import DataFiles
from likespec.io.data.table import inline_table
from likespec.problems import InputError, Place

pytestmark = pytest.mark.core


@pytest.fixture
def files():
    files = DataFiles()
    yield files
    files.close()


def written(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def test_text_is_decoded_and_kept(files, tmp_path):
    plain = written(tmp_path / "a b.txt", "\ufeffé\r\nb\rc")
    packed = written(tmp_path / "a.txt.gz", gzip.compress(plain.read_bytes()))
    assert files.text(plain) == files.text(packed) == "é\nb\nc"
    plain.unlink()
    assert files.text(plain) == "é\nb\nc"
    assert files.paths == (plain, packed)


TEXTS = ["x,y\n1,2\né\n", "µ\n1\n", "a±b,€\n1,–2\n", "Größe;T (°C)\n" + "1,5;2,7\n" * 500]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("content", TEXTS, ids=range(len(TEXTS)))
def test_encodings(files, tmp_path, content, encoding):
    assert files.text(written(tmp_path / "a.txt", content.encode(encoding))) == content


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")), st.sampled_from(["utf-8", "utf-16"]))
def test_unicode_is_never_taken_for_a_code_page(tmp_path_factory, content, encoding):
    path = written(tmp_path_factory.getbasetemp() / "a.txt", f"#{content}".encode(encoding))
    assert DataFiles().text(path) == f"#{content}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("sample", range(40, 46))
@pytest.mark.parametrize("content", ["σ−µ\n" * 100, "σ−µ " * 100, "a" + "µ" * 50], ids=["lines", "one line", "the end"])
def test_a_sample_may_end_inside_a_character(files, tmp_path, monkeypatch, encoding, sample, content):
    monkeypatch.setattr(text, "_SAMPLE_BYTES", sample * 2)
    assert files.text(written(tmp_path / "a.txt", content.encode(encoding))) == content


NOT_TEXT = {
    "binary": (b"\x89HDF\r\n\x1a\n\0\0", "3:1"),
    "in no encoding": (b"x\n12\x81\n", "2:3"),
    "beyond the sample": (b"x\n" + b"1\n" * 200 + b"23\xe9", "202:3"),
    "UTF-16-LE": ("x,y\n1,2\n".encode("utf-16-le"), "1:2"),
    "UTF-16-BE": ("x,y\n1,2\n".encode("utf-16-be"), "1:1"),
}


@pytest.mark.parametrize("read", ["text", "array"])
@pytest.mark.parametrize(("content", "place"), NOT_TEXT.values(), ids=NOT_TEXT)
def test_a_bad_byte_is_located(files, tmp_path, monkeypatch, read, content, place):
    monkeypatch.setattr(text, "_SAMPLE_BYTES", 100)
    monkeypatch.setattr(text, "MIB", 3)
    with pytest.raises(InputError, match=rf"a\.txt:{place}: this is not text in UTF-8.* with a byte-order mark"):
        getattr(files, read)(written(tmp_path / "a.txt", content))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.h5", "HDF5"),
        ("a.FITS.gz", "FITS"),
        ("a.tar.gz", "tar"),
        ("a.rds", "R data"),
        ("a.json", "JSON"),
        ("a.csv.zst", "Zstandard"),
        ("a.npy.gz", "compressed .npy"),
    ],
)
def test_formats_that_are_not_read_are_named(files, tmp_path, name, cause):
    for read in (files.table, files.matrix, files.array):
        with pytest.raises(InputError, match=cause):
            read(written(tmp_path / name, "1\n"))


def test_size_limit_holds_after_unpacking(files, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_TEXT_BYTES", 1000)
    for name, content in (("a.txt", b" " * 1001), ("a.gz", gzip.compress(b" " * 1001))):
        with pytest.raises(InputError, match="larger than the limit"):
            files.text(written(tmp_path / name, content))


def test_paths_are_local_files(files, tmp_path):
    written(tmp_path / "events.csv", "x\n1\n")
    for name, cause in (("event.csv", "did you mean 'events.csv'"), (".", "folder"), ("https://a/b.root", "local")):
        with pytest.raises(InputError, match=cause) as caught:
            files.table(tmp_path / name)
        assert caught.value.problems[0].place is None


@pytest.mark.parametrize(
    ("content", "where", "cause"),
    [
        ('{"a": {"b": 1},\n "b": 2, "\\u0061": 3}', (2, 10), "'a' is repeated"),
        ('{"NaN": "NaN",\n "b": [-Infinity]}', (2, 8), "-Infinity is not a finite"),
        ('{"a": 1\n "b": 2}', (2, 2), "invalid JSON"),
        ('{"a": [1,', (1, 10), "ends too early"),
        ("[" * 101 + "]" * 101, (1, 101), "nesting"),
    ],
)
def test_json_faults_are_located(files, tmp_path, content, where, cause):
    with pytest.raises(InputError, match=cause) as caught:
        files.json(written(tmp_path / "a.json", content))
    place = caught.value.problems[0].place
    assert (place.line, place.column) == where


def test_brackets_in_json_strings_are_no_nesting(files, tmp_path):
    content = {"a\\": '"' + "[" * 200, "b": [1.5, None]}
    assert files.json(written(tmp_path / "a.json", json.dumps(content))) == content


@pytest.mark.parametrize(
    "content",
    [
        "1.5 2\n3 4.5\n",
        "Covariance\na,b\n1.5,2\n\n3,4.5",
        "# remark\n1,5;2\n3;4,5\n",
        "1,5\t2\n3\t4,5\n",
        "1,5 2,0\n3,0 4,5\n",
        "2\n1.5\n2\n3\n4.5\n",
        "2\n1,5\n2,0\n3,0\n4,5\n",
        "2\n1.5 2 3\n4.5\n",
        "2\n1.5, 2\n3, 4.5\n",
        ",0,1\n0,1.5,2\n1,3,4.5\n",
        "Title\n,a,b\na,1.5,2\nb,3,4.5\n",
        '"V1" "V2"\n"1" 1.5 2\n"2" 3 4.5\n',
        '"";"V1";"V2"\n"1";1,5;2\n"2";3;4,5\n',
        ",V1,V2\n1,1.5,2\n2,3,4.5\n",
    ],
)
def test_text_matrices(files, tmp_path, content):
    assert files.matrix(written(tmp_path / "m.txt", content)).tolist() == [[1.5, 2], [3, 4.5]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("2\n1\n2\n3\n", "size 2 has 4 entries, but 3 follow"),
        ("1 2\n3 4\n5\n", ":3:1: this row has 1 entries"),
        ("1 nan\n3 4\n", ":1:1: cell 2 holds 'nan'"),
        ("nan nan\n3 4\n", ":1:1: cell 1 holds 'nan'"),
        ("O.5 2\n3 4\n", ":1:1: cell 1 holds 'O.5'"),
        (",0.2,0.1\n0.2,3,0\n0.1,0,4\n", ":1:1: cell 1 is empty"),
        (",a,b\na,1,2\nb,3,x\n", ":3:1: cell 2 holds 'x'"),
        ("words\n", "no rows of numbers"),
    ],
)
def test_faulty_text_matrices(files, tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        files.matrix(written(tmp_path / "m.txt", content))


@pytest.mark.parametrize(
    "content",
    [
        "#: name: Table 2\n#: SQRT(S),,13000\np,p,Covariance\n5,5,4\n5,15,-1.5\n15,5,-1.5\n15,15,9\n\n",
        "bin,bin,cov\nlow SR,low SR,4\nlow SR,high SR,-1.5\nhigh SR,low SR,-1.5\nhigh SR,high SR,9\n",
        "i;j;cov\n1;1;4\n2;1;-1,5\n1;2;-1,5\n2;2;9\n",
        "0 0 4\n0 1 -1.5\n1 0 -1.5\n1 1 9\n",
    ],
)
def test_a_row_for_each_pair_of_bins(files, tmp_path, content):
    assert files.matrix(written(tmp_path / "m.csv", content), symmetric=True).tolist() == [[4, -1.5], [-1.5, 9]]


def test_what_only_resembles_pairs_of_bins(files, tmp_path):
    assert files.matrix(written(tmp_path / "events", "0 0 4\n0 1 2\n1 0 2\n1 1 9\n")).shape == (4, 3)
    blocks = written(tmp_path / "blocks", "1 1 0 0\n1 2 0 0\n0 0 3 1\n0 0 1 3\n")
    assert files.matrix(blocks, symmetric=True).shape == (4, 4)
    with pytest.raises(InputError, match=":3:1: cell 3 holds '-'"):
        files.matrix(written(tmp_path / "gap", "i,j,c\n0,0,4\n0,1,-\n1,0,2\n1,1,9\n"), symmetric=True)


def test_numpy_tables(files, tmp_path):
    np.save(tmp_path / "plain.npy", np.array([1, 2], dtype=">i4"))
    np.save(tmp_path / "named.npy", np.array([(1, b"EB"), (2, b"EE")], dtype=[("m", "f4"), ("kind", "S2")]))
    np.savez_compressed(tmp_path / "many.npz", m=[1, 2], kind=["EB", "EE"], longer=[1, 2, 3], square=np.eye(2))
    for name in ("plain.npy", "named.npy", "many.npz"):
        column = files.table(tmp_path / name).column("M")
        assert (column.tolist(), column.dtype) == ([1, 2], np.float64)
    for name in ("named.npy", "many.npz"):
        assert files.table(tmp_path / name).column("kind").tolist() == ["EB", "EE"]
    for column, cause in (("longer", "has 3 rows"), ("square", "shape")):
        with pytest.raises(InputError, match=cause):
            files.table(tmp_path / "many.npz").column(column)


def test_numpy_arrays_and_matrices(files, tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, signal=[1, 2], response=[[1, 2], [3, 4]], broken=[1, np.inf])
    assert files.array(path, "signal").tolist() == files.histogram(path, "signal").contents.tolist() == [1, 2]
    assert files.histogram(path, "signal").errors is None
    assert files.matrix(path, "response").tolist() == [[1, 2], [3, 4]]
    for name, cause in (("signl", "did you mean"), ("response", "shape"), ("broken", "index 1"), (None, "3 arrays")):
        with pytest.raises(InputError, match=cause):
            files.array(path, name)


def test_pickles_are_refused(files, tmp_path):
    objects = np.array([{}], dtype=object)
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "a.npz", a=objects)
    for name in ("a.npy", "a.npz"):
        with pytest.raises(InputError, match=r"cannot read the NumPy file .*[Oo]bject"):
            files.array(tmp_path / name)


def test_inline_table():
    table = inline_table({"x": [1, 2.5], "id": ["a", "b"], "gap": [1, None]}, Place("s.yaml", 3, 5))
    assert (table.size, table.column("x").tolist(), table.column("id").tolist()) == (2, [1, 2.5], ["a", "b"])
    with pytest.raises(InputError, match=r"s\.yaml:3:5: the cell in column 'gap' is empty \(row 2\)"):
        table.column("gap")
    with pytest.raises(InputError, match="'x' has 1, 'y' has 2"):
        inline_table({"x": [1], "y": [1, 2]}, Place("s.yaml"))


def write_parquet(path):
    import pyarrow as pa
    import pyarrow.parquet as pq

    kinds = pa.array(["EB", "EE", "EB"]).dictionary_encode()
    pq.write_table(pa.table({"m": [1, 2, 3], "gap": [1, None, 3], "jets": [[1], [], [2, 3]], "kind": kinds}), path)


def event_columns():
    import awkward as ak

    jets, kinds = ak.Array([[1], [], [2, 3]]), ak.Array(["EB", "EE", "EB"])
    return {"m": np.array([1, 2, 3], "f4"), "gap": np.array([1, np.nan, 3]), "jets": jets, "kind": kinds}


def write_ttree(path):
    import uproot

    with uproot.recreate(path) as file:
        file.mktree("events", event_columns())


def write_rntuple(path):
    import uproot

    with uproot.recreate(path) as file:
        file.mkrntuple("events", event_columns())


@pytest.mark.parametrize(
    ("name", "write"), [("a.parquet", write_parquet), ("tree.root", write_ttree), ("tuple.root", write_rntuple)]
)
def test_columnar_files(files, tmp_path, name, write):
    write(tmp_path / name)
    table = files.table(tmp_path / name)
    assert (table.size, table.numbers("M").tolist()) == (3, [1, 2, 3])
    assert table.numbers("gap", table.column("kind") == "EB").tolist() == [1, 3]
    with pytest.raises(InputError, match=r"column 'gap'.*row 2"):
        table.numbers("gap")
    with pytest.raises(InputError, match="one real number per row"):
        table.column("jets")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.parquet", write_parquet),
        ("a.root", write_ttree),
        ("a.npy", lambda path: np.save(path, np.ones(100))),
        ("a.npz", lambda path: np.savez(path, m=np.ones(100))),
    ],
)
@pytest.mark.parametrize("kept", [0, 300])
def test_truncated_binary_files(files, tmp_path, name, write, kept):
    write(tmp_path / name)
    path = written(tmp_path / name, (tmp_path / name).read_bytes()[:kept])
    with pytest.raises(InputError, match=f"cannot read .*{name}"):
        files.table(path).numbers("m")


@pytest.fixture
def root_file(tmp_path):
    import uproot
    from uproot.writing.identify import to_TAxis, to_TH1x

    edges = np.array([0.0, 1.0, 4.0])
    contents, variances = np.array([99.0, 10, 20, 99]), np.array([99.0, 4, 9, 99])
    with uproot.recreate(tmp_path / "h.root") as file:
        axis = to_TAxis("x", "", 2, 0, 4, edges)
        file["sr/weighted"] = to_TH1x(None, "", contents, 30, 30, 13, 0, 0, variances, axis)
        file["counts"] = (np.array([1.0, 1.0]), edges)
        file["counts"] = (np.array([4.0, 16.0]), edges)
        file["response"] = (np.array([[1.0, 2, 3], [4, 5, 6]]), edges, np.arange(4.0))
        for name in ("one", "two"):
            file.mktree(name, {"m": np.array([len(file.keys())], float)})
    # A colon must not be taken for the start of a path inside the file.
    return (tmp_path / "h.root").rename(tmp_path / "h.root:x.root")


def test_root_histograms(files, root_file):
    weighted = files.histogram(root_file, "sr/weighted")
    assert [part.tolist() for part in weighted] == [[10, 20], [2, 3], [0, 1, 4]]
    assert files.histogram(root_file, "/counts").errors.tolist() == [2, 4]
    assert files.array(root_file, "counts;1").tolist() == [1, 1]
    assert files.array(root_file, "response").tolist() == [1, 2, 3, 4, 5, 6]
    assert files.matrix(root_file, "response").tolist() == [[1, 2, 3], [4, 5, 6]]
    assert [files.has_histogram(root_file, name) for name in ("counts", "sr", "one", "no")] == [True] + [False] * 3


def test_requests_that_a_root_file_cannot_meet(files, root_file):
    with pytest.raises(InputError, match=r"x\.root' has no histogram 'sr/weighed'; did you mean 'sr/weighted'"):
        files.histogram(root_file, "sr/weighed")
    with pytest.raises(InputError, match="is a TTree, not a histogram"):
        files.histogram(root_file, "one")
    with pytest.raises(InputError, match="holds 2 trees; name one with 'tree': one, two"):
        files.table(root_file)
    assert files.table(root_file, "two").size == 1
