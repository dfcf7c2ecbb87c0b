"""The cache serves what is unchanged, and nothing else."""

import hashlib
import os

import pytest

from likespec import InputError
from likespec.inference import provenance
from likespec.io.events import filling
from small_ntuples import loaded, looped, made_events, one_channel, template_of, write_events

EVENTS = made_events(100, 2)
SPEC = one_channel("{file: [a.root, b.root], weight: w * c}", "where: n > 0", "define: {c: 2}")


@pytest.fixture
def fills(tmp_path, monkeypatch):
    """The name of the file and the number of histograms, for each pass over a tree."""
    monkeypatch.setenv("LIKESPEC_CACHE", str(tmp_path / "cache"))
    for name in ("a.root", "b.root"):
        write_events(tmp_path / name, EVENTS)
    passes, fill = [], filling._fill

    def watched(requests, task):
        passes.append((task.path.name, len(requests[task.plan])))
        return fill(requests, task)

    monkeypatch.setattr(filling, "_fill", watched)
    return passes


def entries(folder):
    return sorted((folder / "cache").rglob("*.entry"))


def test_only_what_changed_is_filled_again(tmp_path, fills):
    first = template_of(loaded(tmp_path, SPEC))
    assert template_of(loaded(tmp_path, SPEC.replace("k: 1", "k: 2"))).tobytes() == first.tobytes()
    assert fills == [("a.root", 1), ("b.root", 1)]
    loaded(tmp_path, SPEC + "systematics: {s: {shape: {up: {reweight: 'alt[0]'}, down: {reweight: 'alt[1]'}}}}")
    write_events(tmp_path / "b.root", EVENTS[:50])
    loaded(tmp_path, SPEC)
    assert fills[2:] == [("a.root", 2), ("b.root", 2), ("b.root", 1)]


@pytest.mark.parametrize(
    ("old", "new", "factor", "changes"),
    [
        ("c: 2", "c: 3", 3, {}),
        ("n > 0", "n > 1", 2, {"where": lambda e: e["n"] > 1}),
        ("bins: 4", "bins: [0, 25, 50, 76, 100]", 2, {"edges": [0, 25, 50, 76, 100]}),
        ("bins: 4", "bins: 4\n    overflow: true", 2, {"overflow": True}),
        ("w * c", "w * c, column: x + 1", 2, {"value": lambda e: e["x"] + 1}),
    ],
)
def test_a_changed_spec_is_never_served(tmp_path, fills, old, new, factor, changes):
    loaded(tmp_path, SPEC)
    expected = 2 * factor * looped(EVENTS, **{"where": lambda e: e["n"] > 0} | changes)
    assert template_of(loaded(tmp_path, SPEC.replace(old, new))) == pytest.approx(expected)


def test_a_changed_function_is_never_served(tmp_path, fills):
    for height in (2, 3):
        table = f"define:\n  f(t): {{interpolate: {{x: [-20, 120], y: [{height}, {height}]}}}}"
        spec = one_channel("{file: a.root, weight: w * f(x) * g(x)}", rest=table)
        for factor in (1, 5):
            analysis = loaded(tmp_path, spec, functions={"g": lambda x, factor=factor: 0 * x + factor})
            assert template_of(analysis) == pytest.approx(height * factor * looped(EVENTS))
        assert template_of(loaded(tmp_path, spec.replace(" * g(x)", ""))) == pytest.approx(height * looped(EVENTS))


def test_a_file_that_keeps_its_size_and_time_is_still_seen_to_change(tmp_path, fills, monkeypatch):
    monkeypatch.setattr(provenance, "_WORTH_KEEPING", 0)
    monkeypatch.setattr("likespec.io.data.cache._ENDS", 0)
    path = tmp_path / "a.root"
    loaded(tmp_path, SPEC).run()
    before = path.stat()
    with path.open("r+b") as stream:
        stream.seek(50)  # in the file's UUID
        byte = stream.read(1)[0]
        stream.seek(50)
        stream.write(bytes([byte ^ 1]))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    for _ in range(2):
        digests = loaded(tmp_path, SPEC).run().provenance["inputs"]
        assert digests["a.root"] == f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}"
    assert fills[2:] == [("a.root", 1)]


@pytest.mark.parametrize("damage", [lambda b: b[:-8], lambda b: b[:-2] + bytes([b[-2] ^ 1]) + b[-1:], lambda b: b""])
def test_damaged_entries_are_filled_again(tmp_path, fills, damage):
    first = template_of(loaded(tmp_path, SPEC))
    for path in entries(tmp_path):
        path.write_bytes(damage(path.read_bytes()))
    assert [template_of(loaded(tmp_path, SPEC)).tobytes() for _ in range(2)] == 2 * [first.tobytes()]
    assert len(fills) == 4


def test_the_size_is_limited(tmp_path, fills, monkeypatch):
    monkeypatch.setenv("LIKESPEC_CACHE_MIB", "0.012")  # three blocks
    loaded(tmp_path, SPEC)
    assert len(entries(tmp_path)) == 3
    monkeypatch.setenv("LIKESPEC_CACHE_MIB", "lots")
    with pytest.raises(InputError, match="'lots' is no size"):
        loaded(tmp_path, SPEC)


def test_a_cache_that_cannot_be_written_is_no_error(tmp_path, fills):
    (tmp_path / "cache").write_text("a file")
    assert template_of(loaded(tmp_path, SPEC)) == pytest.approx(4 * looped(EVENTS, lambda e: e["n"] > 0))


def test_data_with_blind_bins_are_read_each_time(tmp_path, fills, monkeypatch):
    monkeypatch.setattr(provenance, "_WORTH_KEEPING", 1000)  # bytes: the tree, but not the spec
    for _ in range(2):
        loaded(tmp_path, one_channel("[5, 5, 5, 5]", "blind: {bins: [1]}", data="{file: a.root}")).run()
    assert (len(fills), entries(tmp_path)) == (2, [])


def test_blind_data_stay_out(tmp_path, fills):
    analysis = loaded(tmp_path, one_channel("[5, 5, 5, 5]", "blind: true", data="{file: '?.root'}"))
    assert (fills, entries(tmp_path)) == ([], [])
    assert [path.name for path in analysis.spec.blind_files] == ["a.root", "b.root"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("b.root", "'c*.root'", r"no file matches '.*c\*.root'; there are 'a.root', 'b.root'"),
        ("b.root", "'?.root'", "a.root' is named twice"),
        ("b.root", "link.ROOT", "link.ROOT' is named twice, once as"),
        ("b.root", "other.root", "the tree 'nominal' in '.*other.root' has no column 'w'"),
        ("w * c", "w * c, tree: up", "a.root' has no tree 'up'"),
        ("w * c", "w * alt", "'alt' is an array"),
        ("w * c", "w * k", "must be a constant"),
        ("scale: k", "scale: kk", "unknown name 'kk'"),
    ],
)
def test_mistakes_show_before_anything_is_filled(tmp_path, fills, old, new, words):
    (tmp_path / "link.ROOT").symlink_to("a.root")
    if "other" in new:
        write_events(tmp_path / "other.root", [{"x": 1.0, "n": 1}])
    with pytest.raises(InputError, match=words) as caught:
        loaded(tmp_path, SPEC.replace(old, new))
    assert (fills, {problem.place.line for problem in caught.value.problems}) == ([], {12})
