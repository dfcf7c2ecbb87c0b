"""The direct reader of ROOT histograms gives what uproot gives, and leaves to it what it does not know."""

import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
import uproot
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from uproot.writing.identify import to_TAxis, to_TH1x

from likespec.io.data.root import RootFile
from likespec.problems import InputError

pytestmark = pytest.mark.core

COMPRESSIONS = [None, uproot.ZLIB(1), uproot.ZLIB(9), uproot.LZMA(1), uproot.LZ4(4), uproot.ZSTD(5)]
FOLDERS = ["", "", "sr/", "sr/deep/er/", "µ/"]
NAMES = ["h", "ttbar_JESUp", "a b", "σ", "n" * 300]


@st.composite
def histograms(draw):
    bins = draw(st.integers(1, 40))
    dtype = draw(st.sampled_from([">f8", ">f4", ">i4", ">i2", "i1"]))
    contents = draw(arrays(dtype, bins + 2, elements={"allow_nan": False} if "f" in dtype else None))
    squares = draw(st.none() | arrays(">f8", bins + 2))
    edges = np.sort(draw(arrays(float, bins + 1, elements=st.floats(-1e6, 1e6), unique=True)))
    title = draw(st.sampled_from(["", "m (GeV)", "t" * 254, "t" * 255]))
    axis = to_TAxis("xaxis", title, bins, edges[0], edges[-1], draw(st.sampled_from([None, edges])))
    contour = draw(st.sampled_from([None, np.arange(3.0)]))
    return to_TH1x(None, title, contents, 1, 1, 1, 0, 0, squares, axis, fContour=contour, fOption=title)


def plain(contents, squares=None):
    axis = to_TAxis("xaxis", "", len(contents), 0, 1)
    return to_TH1x(None, "", np.pad(np.array(contents, float), 1), 1, 1, 1, 0, 0, squares, axis)


def as_bytes(histogram):
    return [part.tobytes() for part in histogram]


def compare_with_uproot(path):
    """Returns the number of histograms."""
    with closing(RootFile(path)) as file, uproot.open(path) as general:
        classes = general.classnames(cycle=False)
        assert [(name, key.kind) for name, key in file._keys.items()] == list(classes.items())
        names = [name for name, kind in classes.items() if kind.startswith("TH1")]
        for name in names:
            assert as_bytes(file._direct_histogram(name)) == as_bytes(file._general_histogram(name))
    return len(names)


@settings(max_examples=40)
@given(
    st.sampled_from(COMPRESSIONS),
    st.lists(st.tuples(st.sampled_from(FOLDERS), st.sampled_from(NAMES), histograms()), min_size=1, max_size=8),
)
def test_written_histograms(tmp_path_factory, compression, entries):
    path = tmp_path_factory.mktemp("root") / "h.root"
    with uproot.recreate(path, compression=compression) as file:
        for folder, name, histogram in entries:  # a name that comes again makes another cycle
            file[folder + name] = histogram
    assert compare_with_uproot(path) == len({entry[:2] for entry in entries})


def test_published_files_from_many_versions_of_root(shared_data):
    assert sum(map(compare_with_uproot, shared_data.rglob("*.root"))) > 1000


def test_offsets_of_64_bits(tmp_path, monkeypatch):
    monkeypatch.setattr(uproot.const, "kStartBigFile", 50_000)  # in place of 2 GB
    with uproot.recreate(tmp_path / "h.root", compression=None) as file:
        file["filler"] = plain(np.ones(10_000))
        file["sr/h"] = plain(np.arange(10_000))
    with uproot.open(tmp_path / "h.root") as file:
        assert file.file.is_64bit and file.key("sr/h").is_64bit
    assert compare_with_uproot(tmp_path / "h.root") == 2


@pytest.mark.parametrize("compression", [None, uproot.ZLIB(1)])
def test_damage_gives_no_other_numbers_than_it_does_in_uproot(tmp_path, compression):
    path = tmp_path / "h.root"
    with uproot.recreate(path, compression=compression) as file:
        file["h"] = plain([1, 2, 3], np.arange(5.0))
    whole, random = path.read_bytes(), np.random.default_rng(1)
    with closing(RootFile(path)) as file:
        key, intact = file._keys["h"], as_bytes(file.histogram("h"))
    refused = 0
    for at in random.choice(key.stored_bytes, 120, replace=False) + key.start:
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << random.integers(8)]) + whole[at + 1 :])
        with closing(RootFile(path)) as file:
            direct = file._direct_histogram("h")
            refused += direct is None
            assert (
                direct is None
                or as_bytes(direct) == intact
                or as_bytes(direct) == as_bytes(file._general_histogram("h"))
            )
    assert refused > 10


def test_an_unknown_version_is_left_to_uproot(tmp_path):
    path = tmp_path / "h.root"
    with uproot.recreate(path, compression=None) as file:
        file["h"] = plain([1, 2])
    with closing(RootFile(path)) as file:
        start = file._keys["h"].start
    content = bytearray(path.read_bytes())
    assert content[start + 11] == 8  # the version of TH1
    content[start + 11] = 9
    path.write_bytes(content)
    with closing(RootFile(path)) as file:
        assert file._direct_histogram("h") is None


def test_only_the_histogram_that_is_asked_for_is_unpacked(tmp_path):
    path = tmp_path / "h.root"
    with uproot.recreate(path) as file:
        file.update({"before": plain([1, 2]), "blind": plain([3, 4]), "after": plain([5, 6])})
    with closing(RootFile(path)) as file:
        key = file._keys["blind"]
    with path.open("r+b") as stream:
        stream.seek(key.start)
        stream.write(bytes(key.stored_bytes))
    with closing(RootFile(path)) as file:
        assert [file.histogram(name).contents.tolist() for name in ("before", "after")] == [[1, 2], [5, 6]]
        with pytest.raises(InputError, match="cannot read the ROOT file"):
            file.histogram("blind")


def test_plain_histograms_do_not_import_uproot(tmp_path):
    with uproot.recreate(tmp_path / "h.root") as file:
        file["sr/h"] = plain([1, 2])
    program = (
        "import sys; from likespec.io.data.files import DataFiles; files = DataFiles();"
        "print(files.array('h.root', 'sr/h'), files.has_histogram('h.root', 'no'), 'uproot' in sys.modules)"
    )
    shown = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert shown.stdout == "[1. 2.] False False\n"
