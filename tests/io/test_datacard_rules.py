"""Where Combine's code decides what a card means: each against a plain card that says the same, or a closed form."""

import json
import math

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import likespec
from likespec.export import to_spec

HEADER = "bin a b\nobservation 12 30\nbin a a a b\nprocess sig tt ttH qcd\nprocess 0 1 2 3\nrate 3 10 1 25\n"
U, V = "u lnN - 1.5 - -\n", "v lnN - 1.2 1.8 -\n"
EDIT = "nuisance edit "
FRAME = "shapes * * s.csv $CHANNEL:$PROCESS $CHANNEL:$PROCESS:$SYSTEMATIC\n"
TEMPLATES = "bin c\nobservation -1\nbin c c c\nprocess sig tt dy\nprocess 0 1 2\nrate -1 -1 -1\n"
# The contents of each bin, and their squared errors.
HISTOGRAMS = {
    "data_obs,nominal": ([30, 9], [30, 9]),
    "sig,nominal": ([1, 4], [0, 0]),
    "tt,nominal": ([20, 6], [1, 1]),
    "tt,jUp": ([25, 6], [1, 1]),
    "tt,jDown": ([16, 6], [1, 1]),
    "dy,nominal": ([8, -3], [1, 1]),
}


@pytest.fixture
def load(tmp_path):
    rows = [f"c,{name},{j},{w2},{w}" for name, bins in HISTOGRAMS.items() for j, (w, w2) in enumerate(np.array(bins).T)]
    (tmp_path / "s.csv").write_text("\n".join(["channel,process,systematic,bin,sum_ww,sum_w", *rows]))

    def loaded(text, **options):
        (tmp_path / "card.txt").write_text(text)
        return likespec.load({"likespec": 1, "include": [{"file": str(tmp_path / "card.txt"), **options}]})

    return loaded


def rates(analysis, **values):
    likelihood = analysis.likelihood()
    point = likelihood.parameters.replaced(likelihood.parameters.start, values)
    return likelihood.terms[0].expected(point, likelihood.observed[0])


def assert_same(found, expected):
    def settings(analysis):
        return {n: (p.value[0], p.lower[0], p.upper[0], p.fixed[0]) for n, p in analysis.spec.parameters.items()}

    assert settings(found) == settings(expected)
    point = {name: 0.6 + 0.1 * i for i, name in enumerate(settings(found))}
    assert found.nll(point) == pytest.approx(expected.nll(point), abs=1e-10)


SAME = {
    "a rateParam's process is absent": ("k rateParam a tt 1\nk rateParam b tt 1", "k rateParam a tt 1"),
    "an extArg wins": ("k rateParam a tt 1 [0,3]\nk extArg 2 [const]", "k rateParam a tt 2\n" + EDIT + "freeze k"),
    "the last extArg wins": ("k extArg 1\nk extArg 2\nk rateParam a tt 3", "k rateParam a tt 2"),
    "a value wins over a formula": ("k rateParam a tt 2*@0 r\nk rateParam a ttH 3", "k rateParam a tt* 3"),
    "a param wins over a formula": ("k rateParam a tt 2*@0 r\nk param 1 0.2", "k rateParam a tt 1\nk param 1 0.2"),
    "definitions go by column": (
        "j rateParam a tt 1\nk rateParam b qcd 2\nk rateParam a tt 3",
        "j rateParam a tt 1\nk rateParam b qcd 3\nk rateParam a tt 3",
    ),
    "an idle line declares nothing": ("k lnN - 1 - -\nk rateParam a tt 2", "k rateParam a tt 2"),
    "a leading digit": ("1k rateParam a tt 2\n1k param 1 0.2", "theta1k rateParam a tt 1\ntheta1k param 1 0.2"),
    "an open range": ("k rateParam a tt 1 [-inf,inf]", "k rateParam a tt 1"),
    "an unknown flatParam": ("z flatParam", ""),
    "a shape without histograms": (U + "j shape - 1 - -", U + "j param 0 1"),
    "a param sets the range": (U + "u param 0 2 [-7,7]", U),
    "autoMCStats matches nothing": ("x* autoMCStats 0", ""),
    "edits that may match nothing": (f"{U}{EDIT}drop * * w\n{EDIT}add x y u lnN 2\n{EDIT}changepdf w lnU", U),
    "a rename overwrites": (U + V + EDIT + "rename tt a u v", "v lnN - 1.5 1.8 -"),
    "a rename copies dashes": (U + V + EDIT + "rename * * u v", "v lnN - 1.5 - -"),
    "a rename misses added lines": (f"{U}{EDIT}add tt a v lnN 2\n{EDIT}rename * * u v", "v lnN - 3 - -"),
    "a rename leaves a rateParam": (
        U + "u rateParam b qcd 2\n" + EDIT + "rename u w",
        "w lnN - 1.5 - -\nu rateParam b qcd 2",
    ),
    "a param takes its rateParam along": (
        "k param 1 0.2\n" + EDIT + "rename k j\nk rateParam a tt 1",
        "j param 1 0.2\nj rateParam a tt 1",
    ),
    "the first alternative counts": (V + EDIT + "drop tt|ttH a v", "v lnN - - 1.8 -"),
    "adding 1 does not overwrite": (U + EDIT + "add tt a u lnN 1 overwrite", U),
    "addq wins over overwrite": (
        U + EDIT + "add tt a u lnN 1.5 overwrite addq",
        f"u lnN - {1.5 ** math.sqrt(2)} - -",
    ),
    "a merge meets its own line": (U + V + EDIT + "merge * * u2 u.*", V),
    "added pairs flip together": (
        f"{EDIT}add tt.* a u lnN 0.8/2\n{EDIT}flip tt a u p2n",
        "u lnN - 1.25/0.5 1.25/0.5 -",
    ),
    "freezing stops at a rateParam": (
        U + "uk rateParam b qcd 2\n" + EDIT + "freeze u.*",
        U + "uk rateParam b qcd 2 [const]",
    ),
}


@pytest.mark.parametrize(("lines", "plain"), SAME.values(), ids=SAME)
def test_cards_that_mean_the_same(load, lines, plain):
    assert_same(load(HEADER + lines), load(HEADER + plain))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (EDIT + "drop * * w", "'w' matches no nuisance, so this 'drop' has no effect"),
        (EDIT + "add x y u lnN 2", "'y' matches no channel"),
        (EDIT + "add tt a j shape 1", "adding the value 1 has no effect"),
        (EDIT + "freeze u.*", "'u' stays free, since the pattern matches 'uk'"),
        ("j shape - 1 1 -", "'j' has no effect on 'tt' in 'a'"),
        ("z flatParam", "no parameter 'z'"),
        (EDIT + "drop * * w ifexists", None),
        (EDIT + "freeze uk", None),
        ("uk flatParam", None),
        ("j shape? - 1.1 - -", None),
    ],
)
def test_a_line_that_does_less_than_it_seems_to_is_noted(load, line, words):
    notes = load(f"{HEADER}{U}uk rateParam b qcd 1\n{line}").spec.notes
    assert [note.startswith("line 9 of 'card.txt': ") and words in note for note in notes] == [True] * bool(words)


def test_notes_reach_results_and_conversions_and_are_few(load, tmp_path):
    analysis = load(HEADER + "".join(f"z{i} flatParam\n" for i in range(25)))
    assert analysis.spec.notes[10:] == ("the files have 15 more such places",)
    assert analysis.fit().notes[:11] == to_spec(tmp_path / "card.txt").notes == analysis.spec.notes


@pytest.mark.parametrize(
    ("lines", "at", "expected"),
    [
        ("r rateParam b qcd 5", {"r": 2}, [17, 50]),
        ("r param 1 0.5", {"r": 2}, [17, 25]),
        (U + "u rateParam b qcd 5", {"u": 2}, [26.5, 50]),
        ("MH extArg 100\nk rateParam b qcd @0/50 MH", {}, [14, 62.5]),
        ("MH rateParam b qcd 1", {}, [14, 3125]),
        ("k rateParam b qcd x[0]>1?2^@0^2:.5 r", {"r": 2}, [17, 400]),
        ("k rateParam b qcd 1+(3>@0>1) r", {"r": 2}, [17, 25]),
        ("k rateParam b qcd r*1/2+1./2 r", {"r": 2}, [17, 37.5]),
    ],
)
def test_names_and_formulas(load, lines, at, expected):
    assert rates(load(HEADER + lines, mass=125), **at) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        *((f"k rateParam a tt {f} r", "whole-number") for f in ("@0*(1/(1+1))", "(@0>1)/2", "abs(3)/2", "(@0?3:5)/2")),
        ("k rateParam a tt 010*@0 r", "octal"),
        ("k rateParam a tt @1 r", "unexpected '@1'"),
        ("k rateParam a tt 2*@0 r\n" + EDIT + "freeze k", "'k' is a formula"),
        ("j rateParam a ttH @0 k\nj rateParam b qcd @0 r\nk rateParam a tt 2*@0 r", "another formula"),
        ("p param 1 1\nk rateParam a tt 2*@0 p\n" + EDIT + "rename p q", "'p' is renamed"),
        (f"{U}{EDIT}freeze u\n{EDIT}rename u w", "already frozen"),
        (f"{U}p param 1 2\n{EDIT}rename u p", "another constraint"),
        (f"{U}{EDIT}drop tt a w", "matches no nuisance"),
    ],
)
def test_refusals(load, lines, message):
    with pytest.raises(likespec.InputError, match=rf"card.txt:\d+:\d+: .*{message}"):
        load(HEADER + lines)


def test_processes_named_by_numbers(load):
    card = "bin a\nobservation 9\nbin a a\nprocess 125 0\nprocess 0 1\nrate 3 10"
    assert rates(load(card), r=2) == pytest.approx([16])


def test_a_combination_with_a_rate_param_in_every_channel(load):
    channels = [f"c{i}" for i in range(1500)]
    lines = [f"bin {' '.join(channels)}", "observation" + " 5" * 1500, f"bin {' '.join(channels)}"]
    lines += ["process" + " tt" * 1500, "process" + " 1" * 1500, "rate" + " 4" * 1500]
    assert rates(load("\n".join(lines + [f"k rateParam {c} tt 2" for c in channels]))) == pytest.approx([8] * 1500)


def test_a_negative_bin_is_floored_before_events_are_counted(load):
    """The second bin has 6²/2 = 18 effective events, not 3²/2."""
    pooled = load(FRAME + TEMPLATES + "c autoMCStats 10")
    assert rates(pooled, prop_binc_bin1=1) == pytest.approx([29, 10 + math.sqrt(2)])
    alone = load(FRAME + TEMPLATES + "c autoMCStats 20")
    assert rates(alone, prop_binc_bin1_dy=0.5) == pytest.approx([29, 10.5])


def test_gamma_with_auto_mc_stats(load):
    analysis = load(FRAME + TEMPLATES + "n gmN 13 - 2 -\nc autoMCStats 0")
    assert rates(analysis, n=26, prop_binc_bin0=1) == pytest.approx([49 + math.sqrt(5), 16])


@pytest.mark.parametrize(
    ("lines", "plain"),
    [
        (EDIT + "add tt c j shape 1", ""),
        ("j shape - 1 -\n" + EDIT + "add tt c j shape 0.5", "j shape - 0.5 -"),
        ("j shape2 - 1 -", "j shape? - 1 -"),
        ("j shapeN2 - 1 -", "j shapeN - 1 -"),
        ("j shape - 1 -\n" + EDIT + "merge * * w j", ""),
    ],
)
def test_shapes_that_mean_the_same(load, lines, plain):
    assert_same(load(FRAME + TEMPLATES + lines), load(FRAME + TEMPLATES + plain))


def test_a_uniform_shape_has_no_penalty(load):
    uniform, normal = (load(f"{FRAME}{TEMPLATES}j {kind} - 1 -") for kind in ("shapeU", "shape"))
    assert normal.nll({"j": 1}) - uniform.nll({"j": 1}) == pytest.approx(0.5 + math.log(2 * math.pi) / 2)


def test_a_second_rename_looks_for_the_histograms_of_the_first(load):
    with pytest.raises(likespec.InputError, match="c:tt:kUp"):
        load(f"{FRAME}{TEMPLATES}j shape - 1 -\n{EDIT}rename j k\n{EDIT}rename k l")


def test_parquet_is_indexed_as_pandas_says_and_keeps_the_order_of_rows(load, tmp_path):
    columns = {"w": [7, 8, 1, 2], "w2": [1] * 4, "note": [0] * 4, "bin": [0, 1, 1, 0], "mass": [125.0] * 4}
    table = pa.table(columns | {"process": ["data_obs"] * 2 + ["sig"] * 2})
    metadata = {"pandas": json.dumps({"index_columns": ["process", "mass", "bin"]})}
    pq.write_table(table.replace_schema_metadata(metadata), tmp_path / "s.parquet")
    card = "shapes * * s.parquet $PROCESS:125.0,w:w2\nbin c\nobservation 15\nbin c\nprocess sig\nprocess 0\nrate 3"
    assert rates(load(card)) == pytest.approx([1, 2])
