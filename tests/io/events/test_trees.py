"""Histograms from each format against a loop over the events, and the faults that name a file and an entry."""

import struct
from types import SimpleNamespace

import numpy as np
import pytest
import uproot

from likespec import InputError
from likespec.io.events import filling, trees
from likespec.io.events.baskets import read_baskets
from likespec.io.events.histograms import bin_numbers
from small_ntuples import HEAD, loaded, looped, made_events, one_channel, sides_of, template_of, write_events

EVENTS = made_events(300, 1)
FILES = {"TTree": "t.root", "RNTuple": "r.root", "Parquet": "p.parquet"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trees")
    for form, name in FILES.items():
        write_events(folder / name, EVENTS, form, basket=70)
    return folder


@pytest.fixture(autouse=True)
def _small_chunks(monkeypatch):
    monkeypatch.setenv("LIKESPEC_CACHE_MIB", "0")
    monkeypatch.setattr(trees, "_CHUNK_ENTRIES", 30)
    monkeypatch.setattr(filling, "_TASK_ENTRIES", 100)


SELECTIONS = [
    ("pt[1] > 40", "x", lambda e: e["pt"][1] > 40, lambda e: e["x"]),
    ("not pt[1] > 40", "pt[0]", lambda e: not e["pt"][1] > 40, lambda e: e["pt"][0]),
    ("len(pt) < 2 or pt[1] < 50", "sum(pt)", lambda e: len(e["pt"]) < 2 or e["pt"][1] < 50, lambda e: sum(e["pt"])),
    ("pt[1] < 50 or n == 0", "x", lambda e: e["pt"][1] < 50 or e["n"] == 0, lambda e: e["x"]),
    ("not (n > 0 and pt[2] > 30)", "x", lambda e: not (e["n"] > 0 and e["pt"][2] > 30), lambda e: e["x"]),
    ("sum(pt / 10 > 5) == 1", "min(pt)", lambda e: sum(p > 50 for p in e["pt"]) == 1, lambda e: min(e["pt"])),
    ("max(pt * n) > 60", "x * alt[2]", lambda e: max(e["pt"]) * e["n"] > 60, lambda e: e["x"] * e["alt"][2]),
    ("n > 0", "where(len(pt) > 0, pt[0], 1)", lambda e: e["n"] > 0, lambda e: (e["pt"] or [1])[0]),
    ("len(pt[1:]) == 1", "sum(pt[0:2] / 2)", lambda e: len(e["pt"]) == 2, lambda e: sum(e["pt"][:2]) / 2),
    ("x < 0 or sqrt(x) > 6", "x", lambda e: e["x"] < 0 or e["x"] > 36, lambda e: e["x"]),
    ("sqrt(pt[0] - pt[2]) > 4", "x", lambda e: e["pt"][0] - e["pt"][2] > 16, lambda e: e["x"]),
    ("n > 0", "integral(2 * t, t, 0, x) / 99", lambda e: e["n"] > 0, lambda e: e["x"] ** 2 / 99),
]


@pytest.mark.core
@pytest.mark.parametrize("file", FILES.values())
def test_selections_agree_with_a_loop(folder, file):
    channels = "".join(
        f"  c{i}: {{kind: binned, observable: x, bins: 4, data: 0, where: '{where}', background: "
        f"{{b: {{scale: k, errors: from_template, template: {{file: {file}, weight: w, column: '{column}'}}}}}}}}\n"
        for i, (where, column, _, _) in enumerate(SELECTIONS)
    )
    analysis = loaded(folder, f"{HEAD}channels:\n{channels}")
    for i, (_, _, where, value) in enumerate(SELECTIONS):
        (component,) = analysis.spec.channels[f"c{i}"].components
        assert component.template.value == pytest.approx(looped(EVENTS, where, value), rel=1e-12)
        assert component.errors**2 == pytest.approx(looped(EVENTS, where, value, lambda e: e["w"] ** 2), rel=1e-12)


@pytest.mark.parametrize("file", FILES.values())
def test_an_array_gives_the_rows_of_a_vector(folder, file):
    rest = "nuisances: {v: {normal: {mean: 0, sigma: 1}, size: 3}}\nsystematics: {v: {shape: {up: {reweight: alt**2}}}}"
    sides = sides_of(
        analysis := loaded(folder, one_channel(f"{{file: {file}, weight: w}}", rest=rest + "\nprune: {norm: 0}"))
    )
    for i in range(3):
        up = looped(EVENTS, weight=lambda e, i=i: e["w"] * e["alt"][i] ** 2)
        assert np.array(sides[f"v[{i}]"]) == pytest.approx(np.array([up, 2 * template_of(analysis) - up]))


def test_unbinned_events_take_arrays_and_several_files(folder):
    data = "{file: [t.root, p.parquet], column: 'pt[1]', weight: w}"
    channel = (
        f"{{kind: unbinned, observable: x, where: n > 0, data: {data}, signal: {{s: {{yield: k, shape: uniform}}}}}}"
    )
    found = loaded(folder, f"{HEAD}channels: {{c: {channel}}}").spec.channels["c"]
    kept = 2 * [e for e in EVENTS if e["n"] > 0 and len(e["pt"]) > 1]
    assert (found.events["x"].tolist(), found.weights.tolist()) == ([e["pt"][1] for e in kept], [e["w"] for e in kept])


def test_text_is_compared_beside_arrays(tmp_path):
    events = [event | {"flavour": "e" if event["n"] else "mu"} for event in EVENTS]
    write_events(tmp_path / "e.parquet", events)
    analysis = loaded(tmp_path, one_channel("{file: e.parquet, weight: w}", "where: flavour == 'e' and len(pt) > 1"))
    assert template_of(analysis) == pytest.approx(looped(events, lambda e: e["n"] and len(e["pt"]) > 1))


def test_any_number_of_workers_gives_the_same_bits(folder, monkeypatch):
    monkeypatch.setattr(filling, "_WORTH_WORKERS", 0)
    spec = one_channel("{file: [t.root, r.root, p.parquet], weight: w / 3}")
    more = spec + "systematics: {a: {shape: {replicas: {reweight: alt}}}}"
    found = [template_of(loaded(folder, text, jobs=jobs)).tobytes() for text, jobs in ((spec, 1), (spec, 3), (more, 2))]
    assert len(set(found)) == 1


@pytest.mark.parametrize(
    ("change", "keys", "words"),
    [
        (
            {"w": np.nan},
            "weight: w",
            "'w' needs a value that is no finite number in entry 217 of the tree 'nominal' in '.*bad.root'",
        ),
        ({"w": 0.0}, "weight: 1 / w", "but it is inf in entry 217"),
        ({"w": np.nan}, "where: w > 0", "no finite number in entry 217"),
        ({"w": -1.0}, "where: not sqrt(w) > 3", "no finite number in entry 217"),
        ({"pt": [-1.0]}, "weight: sum(log(pt) > 0)", "no finite number in entry 217"),
        ({"pt": []}, "weight: 'pt[0]'", r"'pt\[0\]' needs an entry that the array lacks in entry 217"),
        ({"n": 2}, "where: n", "must be true or false, but it is 2 in entry 217"),
        ({"pt": [1.0]}, "weight: sum(pt * alt)", "arrays of different lengths in entry 217"),
    ],
)
def test_a_bad_event_is_named(tmp_path, change, keys, words):
    events = [{"x": 5.0, "w": 1.0, "n": 1, "pt": [3.0, 2.0, 1.0], "alt": [1.0] * 3}] * 300
    write_events(tmp_path / "good.root", events)
    write_events(tmp_path / "bad.root", [*events[:217], events[0] | change, *events[218:]], basket=70)
    with pytest.raises(InputError, match=words) as caught:
        loaded(tmp_path, one_channel(f"{{file: [good.root, bad.root], {keys}}}"))
    assert [problem.place.line for problem in caught.value.problems] == [12]


def test_a_bad_value_in_an_event_that_is_not_selected_does_no_harm(tmp_path):
    events = [event | ({} if event["n"] else {"w": np.nan}) for event in EVENTS]
    write_events(tmp_path / "e.root", events)
    analysis = loaded(tmp_path, one_channel("{file: e.root, weight: w, where: w > 0.5}", "where: n > 0"))
    assert template_of(analysis) == pytest.approx(looped(events, lambda e: e["n"] and e["w"] > 0.5))


def test_replicas_must_be_as_many_in_every_event(folder):
    rest = "systematics: {a: {shape: {replicas: {reweight: pt}}}}"
    with pytest.raises(InputError, match=r"entries in .*earlier event"):
        loaded(folder, one_channel("{file: t.root}", "where: len(pt) > 0", rest))


def test_baskets_read_as_uproot_reads_them(folder):
    with uproot.open(folder / "t.root") as file, (folder / "t.root").open("rb") as stream:
        for name in ("x", "n", "pt", "alt"):
            column = read_baskets(stream, file["nominal"][name], 65, 215)
            assert column.values.tolist() == np.hstack([event[name] for event in EVENTS[65:215]]).tolist()


def test_the_header_of_a_std_vector_is_skipped(tmp_path):
    rows, own = [[1.5, 2.5], [], [3.5]], 40
    entries = [b"@" + bytes(9) + np.array(row, ">f4").tobytes() for row in rows]
    starts = own + np.cumsum([0, *map(len, entries)])
    contents = b"".join(entries) + np.array([4, *starts[:-1], 0], ">i4").tobytes()
    key = struct.pack(">i2xi4xh15xiix", own + len(contents), len(contents), own, 3, starts[-1])
    (tmp_path / "basket").write_bytes(key + contents)
    branch = SimpleNamespace(interpretation=uproot.AsJagged(uproot.AsDtype(">f4"), 10), entry_offsets=[0, 3])
    branch.member = {"fBasketSeek": [0], "fWriteBasket": 1}.get
    with (tmp_path / "basket").open("rb") as stream:
        column = read_baskets(stream, branch, 0, 3)
    assert (column.values.tolist(), column.lengths.tolist()) == ([1.5, 2.5, 3.5], [2, 0, 1])


def test_bins_in_two_columns_run_as_numpy_flattens_them():
    x, y = np.random.default_rng(0).integers(-1, 6, (2, 500)) * 1.0
    edges = [[0, 1, 4], [0, 2, 3, 5]]
    assert (
        np.bincount(bin_numbers([x, y], edges, False))[:-1].tolist() == np.histogram2d(x, y, edges)[0].ravel().tolist()
    )


@pytest.mark.parametrize(
    ("column", "where"), [("pt", "len(pt) == 0"), ("pt", "sum(2 * pt) < 5"), ("pt", "pt[0] > 1"), ("tag", "tag != 'e'")]
)
def test_a_null_is_neither_an_empty_array_nor_a_word(tmp_path, column, where):
    event = {"x": 5.0, "n": 1, "pt": [3.0], "tag": "e"}
    write_events(tmp_path / "e.parquet", [event] * 40 + [event | {"n": 0, column: None}, event])
    with pytest.raises(InputError, match="no finite number in entry 40"):
        loaded(tmp_path, one_channel("{file: e.parquet}", f"where: {where}"))
    kept = loaded(tmp_path, one_channel("{file: e.parquet}", f"where: n > 0 and ({where} or x > 0)", data=0))
    assert template_of(kept).sum() == 41


def test_an_event_number_beyond_double_precision_is_not_compared(folder):
    with pytest.raises(InputError, match="cannot be told from its neighbours"):
        loaded(folder, one_channel("{file: t.root}", "where: n != 9007199254740993"))
    assert template_of(loaded(folder, one_channel("{file: t.root, weight: w}", "where: n != 1e18"))) == pytest.approx(
        looped(EVENTS)
    )
