"""Datacards against Combine's definitions, worked out here one number at a time."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
import uproot
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from uproot.writing.identify import to_TAxis, to_TH1x

import likespec
from likespec.io.combine.document import datacard_document
from likespec.io.data.files import DataFiles
from likespec.problems import InputError, Place
from likespec.spec.source.python_reader import read_python
from likespec.spec.source.schema import find_faults

COUNTING = """A title
imax 2 channels
jmax 1
kmax *
-----
bin          a  b
observation  12 30
bin      a    a    b    b
process  sig  bkg  sig  bkg
process  0    1    0    1
rate     3    10   1    25
-----
"""
ALL_TYPES = """lumi lnN 1.1 - 1.1 - a remark
tilt lnN - 0.7/1.2 - 0.9
loose lnU - - - 1.5
side gmN 20 - 0.5 - -
nothing lnN - 1 0 -
k rateParam b bkg 1.1 [0,5]
f rateParam * s* TMath::Exp(-@0)*pow(@1,2)+@0^2 p,e
e extArg 1.5 [const]
p param 0.2 -0.1/+0.3
k flatParam
theory group = lumi tilt
"""
HISTOGRAMS = {
    "data_obs": ([70, 41, 3, 2], None),
    "sig": ([2, 6, 3, 0.5], [0.2, 0.3, 0.1, 0.9]),
    "bkg": ([60, 30, 2, 1], [3, 2, 1, 0.7]),
    "bkg_jesUp": ([75, 31, 2.5, 0], None),
    "bkg_jesDown": ([52, 27, 1, 1.5], None),
    "bkg_resUp": ([57, 33, 2, 1.05], None),
    "bkg_resDown": ([64, 27, 1, 1], None),
    "top": ([8, 4, -0.2, 0.3], [1, 1, 0.3, 0.1]),
}
TEMPLATES = """shapes * * shapes.root $CHANNEL/$PROCESS $CHANNEL/$PROCESS_$SYSTEMATIC
bin c
observation 116
bin c c c
process sig bkg top
process 0 1 2
rate -1 93.5 -1
"""


def load(folder, text, **options):
    (folder / "card.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    return likespec.load({"likespec": 1, "include": [{"file": str(folder / "card.txt"), **options}]})


def document(folder, text, **options):
    (folder / "card.txt").write_text(text)
    files = DataFiles()
    try:
        return json.loads(json.dumps(datacard_document(folder / "card.txt", files, **options)))
    finally:
        files.close()


def rates(analysis, values):
    likelihood = analysis.likelihood()
    point = likelihood.parameters.replaced(likelihood.parameters.start, values)
    return likelihood.terms[0].expected(point, likelihood.observed[0])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cards")
    with uproot.recreate(folder / "shapes.root") as file:
        for name, (contents, errors) in HISTOGRAMS.items():
            squares = np.pad(np.square(errors or contents, dtype=float), 1)
            axis = to_TAxis("xaxis", "", 4, 0, 100)
            file[f"c/{name}"] = to_TH1x(name, "", np.pad(np.array(contents, float), 1), 1, 1, 1, 1, 1, squares, axis)
    return folder


def step(x):
    return (3 * x**5 - 10 * x**3 + 15 * x) / 8 if abs(x) < 1 else math.copysign(1, x)


def kappa(down, up, theta):
    return math.exp(theta / 2 * (math.log(up / down) + step(2 * theta) * math.log(up * down)))


@pytest.mark.parametrize(
    ("theta", "expected"), [(-2, 49), (-0.5, 83.666003), (0.25, 105.136831), (0.5, 109.544512), (2, 144)]
)
def test_asymmetric_lnn(folder, theta, expected):
    card = "observation 9\nbin 1\nprocess b\nprocess 1\nrate 100\n1 lnN 0.7/1.2"
    assert rates(load(folder, card), {"theta1": theta}) == pytest.approx([expected], abs=1e-6)


@pytest.mark.parametrize("p", [0.05, 0.6])
def test_counting_likelihood(folder, p):
    at = {"r": 1.3, "lumi": 0.4, "tilt": -0.3, "loose": 0.6, "side": 18.0, "k": 0.9, "p": p}
    signal = 1.3 * 1.1**0.4 * (math.exp(-p) * 1.5**2 + p**2)
    a = 3 * signal + 0.5 * 18 * kappa(0.7, 1.2, -0.3)
    b = signal + 25 * 0.9 * 0.9**-0.3 * 1.5**0.6
    log_l = stats.poisson.logpmf([12, 30, 20], [a, b, 18]).sum() + stats.norm.logpdf([0.4, -0.3]).sum()
    log_l += stats.norm.logpdf((p - 0.2) / (0.3 if p > 0.2 else 0.1)) - math.log(0.2)
    assert load(folder, COUNTING + ALL_TYPES).nll(at) == pytest.approx(-log_l, abs=1e-10)


def test_starts_and_bounds(folder):
    spec = load(folder, COUNTING + ALL_TYPES).spec
    found = {name: (p.value[0], p.lower[0], p.upper[0]) for name, p in spec.parameters.items()}
    assert spec.poi == "r" and "nothing" not in found and spec.parameters["e"].fixed
    assert (found["r"], found["side"], found["loose"]) == ((1, 0, np.inf), (21, 0, np.inf), (0, -1, 1))
    assert found["p"] == pytest.approx((0.2, -0.2, 1.4))
    assert [name for name, p in spec.parameters.items() if "theory" in p.groups] == ["lumi", "tilt"]


def morphed(kind, mode, strengths, thetas):
    """The bins of 'bkg' and its factor; mode 0 is a channel without autoMCStats."""
    nominal = np.array(HISTOGRAMS["bkg"][0], dtype=float)
    shifts, factor = np.zeros(4), 1.0
    for name, s in strengths.items():
        sides = [np.array(HISTOGRAMS[f"bkg_{name}{side}"][0]) for side in ("Down", "Up")]
        ratios = [side.sum() / 93 for side in sides]
        if mode != 2:
            sides = [side / ratio for side, ratio in zip(sides, ratios, strict=True)]
            if max(abs(ratio - 1) for ratio in ratios) > 1e-3:
                factor *= kappa(ratios[0] ** s, ratios[1] ** s, thetas[name])
        x = s * thetas[name]
        for j in range(4):
            if kind == "shapeN":
                down, up = (math.log(side[j] / nominal[j]) if side[j] > 0 else 0 for side in sides)
            else:
                down, up = (side[j] - nominal[j] for side in sides)
            shifts[j] += x / 2 * (up - down + (up + down) * step(x / min(1, *strengths.values())))
    bins = nominal * np.exp(shifts) if kind == "shapeN" else nominal + shifts
    bins = np.maximum(bins, 1e-9 * (93 if mode == 0 else 1))
    return bins * (93 / bins.sum() if mode == 0 or kind == "shapeN" else 1), factor


@pytest.mark.parametrize("mode", [0, 1, 2])
@pytest.mark.parametrize("kind", ["shape", "shapeN"])
def test_template_morphing(folder, kind, mode):
    lines = f"jes {kind} - 1 -\nres {kind} - 0.5 -\njes lnN - 1.1 -\n" + f"c autoMCStats -1 0 {mode}" * (mode > 0)
    analysis = load(folder, TEMPLATES + lines)
    top = np.maximum(HISTOGRAMS["top"][0], 1e-9) * (12.1 / 12.3 if mode == 0 else 1)
    for jes, res, r in np.random.default_rng(3).uniform([-2.5, -2.5, 0], 2.5, (20, 3)):
        bins, factor = morphed(kind, mode, {"jes": 1, "res": 0.5}, {"jes": jes, "res": res})
        expected = r * np.array(HISTOGRAMS["sig"][0]) + top + bins * factor * 1.1**jes * (1 if mode else 93.5 / 93)
        assert rates(analysis, {"jes": jes, "res": res, "r": r}) == pytest.approx(expected, abs=1e-7)


def test_optional_shape_is_lnn_without_histograms(folder):
    optional = load(folder, TEMPLATES + "jes shape? 0.9/1.2 1 1.3")
    explicit = load(folder, TEMPLATES + "jes shape - 1 -\njes lnN 0.9/1.2 - 1.3")
    assert optional.nll({"jes": 0.3}) == pytest.approx(explicit.nll({"jes": 0.3}), abs=1e-12)


def test_auto_mc_stats(folder):
    analysis = load(folder, TEMPLATES + "k rateParam c bkg 1\n* autoMCStats 5")
    pulls = {"0": 0.5, "1": -1, "2_sig": 0.3, "2_bkg": 1.2, "2_top": 0.6, "3_sig": 0.7, "3_bkg": 0.8, "3_top": -0.4}
    at = {f"prop_binc_bin{name}": value for name, value in pulls.items()}
    assert set(analysis.spec.parameters) == {"r", "k", *at}
    r, k = 2, 1.5
    expected = [
        r * 2 + k * 60 + 8 + 0.5 * math.hypot(r * 0.2, k * 3, 1),
        r * 6 + k * 30 + 4 - math.hypot(r * 0.3, k * 2, 1),
        r * (3 + 0.3 * 0.1) + k * 2 * 1.2 + 0.6 * 0.3,
        r * (0.5 + 0.7 * 0.9) + k * 1 * 0.8 + 0.3 - 0.4 * 0.1,
    ]
    log_l = stats.poisson.logpmf([70, 41, 3, 2, 4, 2], [*expected, 4 * 1.2, 2 * 0.8]).sum()
    log_l += stats.norm.logpdf([0.5, -1, 0.3, 0.6, 0.7, -0.4]).sum()
    assert analysis.nll({"r": r, "k": k, **at}) == pytest.approx(-log_l, abs=1e-8)


def test_auto_mc_stats_may_count_the_signal(folder):
    assert "prop_binc_bin2" in load(folder, TEMPLATES + "* autoMCStats 5 1").spec.parameters


def test_frames_and_mass(folder):
    rows = [
        f"c,{name.partition('_j')[0]}125,{name[4:] if '_j' in name else 'nominal'},{j},{value},1"
        for name, (contents, _) in HISTOGRAMS.items()
        for j, value in reversed(list(enumerate(contents)))
    ]
    (folder / "shapes.csv").write_text("\n".join(["channel,process,systematic,bin,sum_w,sum_ww", *rows]))
    line = "shapes * * shapes.csv $CHANNEL:$PROCESS$MASS $CHANNEL:$PROCESS$MASS:$SYSTEMATIC\n"
    card = TEMPLATES + "jes shape - 1 -"
    frames = load(folder, line + card.split("\n", 1)[1], mass=125.0)
    assert frames.nll({"jes": 0.4}) == pytest.approx(load(folder, card).nll({"jes": 0.4}))


def test_a_strength_for_each_signal(folder):
    analysis = load(folder, COUNTING.replace("0    1    0    1", "0 -1 0 -1"), strengths="per_process")
    assert rates(analysis, {"r_sig": 2, "r_bkg": 3}) == pytest.approx([36, 77])


def test_groups_may_overlap(folder):
    lines = "".join(f"{name} lnN 1.1 - - -\n" for name in "uvw")
    found = document(folder, COUNTING + lines + "one group = u\ntwo group = u\ntwo group += v\nthree group = w")
    assert [keys["group"] for keys in found["nuisances"].values()] == [["one", "two"], "two", "three"]


QUADRATURE = repr(math.exp(math.hypot(math.log(1.1), math.log(1.2))))
U, V = "u lnN 1.1 1.1 - 0.8/1.3\n", "v lnN 1.2 - 0.9 -\n"


@pytest.mark.parametrize(
    ("edit", "same_as"),
    [
        ("add b.g * w lnN 1.3", U + V + "w lnN - 1.3 - 1.3"),
        ("add sig a u lnN 1.2 addq", f"u lnN {QUADRATURE} 1.1 - 0.8/1.3\n" + V),
        ("add sig * u lnN 1.2 overwrite", "u lnN 1.2 1.1 1.2 0.8/1.3\n" + V),
        ("drop * a u|v", "u lnN - - - 0.8/1.3\nv lnN - - 0.9 -"),
        ("drop x * u ifexists", U + V),
        ("rename v w", U + "w lnN 1.2 - 0.9 -"),
        ("rename bkg * u v", "u lnN 1.1 - - -\nv lnN 1.2 1.1 0.9 0.8/1.3"),
        ("changepdf v lnU", U + "v lnU 1.2 - 0.9 -"),
        ("split sig a v x y 1.1 1.15", U + "v lnN - - 0.9 -\nx lnN 1.1 - - -\ny lnN 1.15 - - -"),
        ("merge * * u v", f"u lnN {QUADRATURE} 1.1 0.9 0.8/1.3"),
        ("flip * * v n2p", U + f"v lnN 1.2 - {1 / 0.9} -"),
        ("flip * b u p2n", f"u lnN 1.1 1.1 - 1.25/{1 / 1.3}\n" + V),
    ],
)
def test_edits(folder, edit, same_as):
    edited = document(folder, f"{COUNTING}{U}{V}nuisance edit {edit}")
    assert edited == document(folder, COUNTING + same_as)


def test_freezing_and_renaming_keep_histograms(folder):
    edited = load(folder, TEMPLATES + "jes shape - 1 -\nnuisance edit rename jes JES\nnuisance edit freeze J.*")
    assert edited.spec.parameters["JES"].fixed
    assert edited.nll({"JES": 0.4}) == load(folder, TEMPLATES + "jes shape - 1 -").nll({"jes": 0.4})


@pytest.mark.parametrize("card", [COUNTING + ALL_TYPES, TEMPLATES + "jes shapeN - 0.5 -\n* autoMCStats 5"])
def test_the_document_is_an_ordinary_spec(folder, card):
    spec = {"likespec": 1, **document(folder, card)}
    assert find_faults(read_python(spec, Place("card")), Place("card")) == []
    (folder / "spec.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
    assert likespec.load(folder / "spec.yaml").nll({"r": 2}) == load(folder, card).nll({"r": 2})


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text.split("\n", 1)[1],
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", "\u00a0"),
        lambda text: text.replace("\n", "  # a remark\n\n  "),
    ],
)
def test_cards_as_people_save_them(folder, saved):
    card = COUNTING + ALL_TYPES
    assert load(folder, saved(card)).nll() == load(folder, card).nll()


@pytest.mark.parametrize(
    ("card", "place", "message"),
    [
        (COUNTING + "u lnn 1 1 1 1", "13:3", "did you mean 'lnN'"),
        (COUNTING + "u trG 1 1 1 1", "13:3", "'trG' is not supported"),
        (COUNTING + "u discrete", "13:3", "'discrete' is not supported"),
        (COUNTING + "u lnN 1.1 -", "13:12", "only 2 of the 4 columns"),
        (COUNTING + "u lnN 1,1 - - -", "13:7", "a point, not a comma"),
        (COUNTING + "u lnN -1.1 - - -", "13:7", "cannot be negative"),
        (COUNTING + "u gmN 4 - 0.5 - -", "13:11", "a yield of 2, but its rate is 10"),
        (COUNTING + "u lnN 1.1 - - -\nu lnU - 2 - -", "14:1", "another constraint"),
        (COUNTING + "k rateParam a bgk 1", "13:15", "did you mean 'bkg'"),
        (COUNTING + "k rateParam a bkg 7 [0,5]", "13:1", "outside its bounds"),
        (COUNTING + "k rateParam a bkg x.root:w", "13:19", "HS3"),
        (COUNTING + "k rateParam a bkg 2*@0 j", "13:24", "unknown parameter 'j'"),
        (COUNTING + "k rateParam a bkg 2*@0 k", "13:1", "in a circle"),
        (COUNTING + "k rateParam a bkg 1/2*@0 r", "13:19", "whole-number division"),
        (COUNTING + "k rateParam a bkg @0%2 r", "13:19", "unexpected '%'"),
        (COUNTING + "k rateParam a bkg 1\n" * 51, "63:15", "the limit of 50"),
        (COUNTING + "g group = lumi", "13:11", "unknown nuisance 'lumi'"),
        (COUNTING + U + "nuisance edit drop (.*)*x * u", "14:20", "too long to match"),
        (COUNTING + U + f"nuisance edit drop {'.*' * 1000}x * u", "14:20", "too long to match"),
        (COUNTING + U + "nuisance edit add sig a u lnN 1.2", "14:15", "'addq' or 'overwrite'"),
        (COUNTING.replace("kmax *", "kmax 2") + U, "4:6", "kmax is 2"),
        (COUNTING.replace("1    25", "1"), "11:21", "entries in this 'rate' line"),
        (TEMPLATES.replace("shapes *", "shape *"), "1:1", "did you mean 'shapes'"),
        (TEMPLATES.replace("$CHANNEL/$PROCESS ", "w:$PROCESS "), "1:24", "HS3"),
        (TEMPLATES.replace("$PROCESS ", "$PROCESS$MASS "), "1:24", "mass: 125"),
        (TEMPLATES.replace("93.5", "90"), "7:9", "a sum of 93, but its rate is 90"),
        (TEMPLATES.replace("116", "100"), "3:13", "their sum is 116, not 100"),
        (TEMPLATES + "jez shape - 1 -", "8:13", "has no histogram 'c/bkg_jezUp'; did you mean 'c/bkg_jesUp'"),
        (TEMPLATES + "jes shape - 1 -\nres shapeN - 1 -", "9:14", "cannot mix"),
        (TEMPLATES + "* autoMCStats 0 0 3", "8:19", "hist-mode 3"),
    ],
    ids=lambda value: value[-24:],
)
def test_mistakes_point_at_the_card(folder, card, place, message):
    with pytest.raises(InputError) as caught:
        load(folder, card)
    assert f"card.txt:{place}: " in str(caught.value)
    assert message in str(caught.value)


def test_a_wrong_sum_of_blind_data_gives_no_numbers(folder):
    with pytest.raises(InputError, match="do not add up to its observation") as caught:
        load(folder, TEMPLATES.replace("116", "100"), blind=["c"])
    assert not {"116", "100"} & set(str(caught.value).replace(",", " ").replace(";", " ").split())


EDITS = "nuisance edit add sig . lumi lnN 1.2 addq\nnuisance edit rename p q\nnuisance edit merge * b tilt lumi\n"
SEEDS = [COUNTING + ALL_TYPES + EDITS, TEMPLATES + "jes shape? 1.1 1 -\nk rateParam * bkg 1\n* autoMCStats 5 0 1"]
ODD_WORDS = "- * 0 -1 1e200 1e-320 nan / 1/ [ [,] [1,1] ( @9 `a pi r k $X \0 = 1e200/1e200 ² FAKE"
WORDS = sorted({"", "\n", *" ".join([ODD_WORDS, *SEEDS]).split()})


@settings(max_examples=150)
@given(st.sampled_from(SEEDS), st.lists(st.tuples(st.integers(0, 200), st.sampled_from(WORDS)), max_size=3))
def test_damaged_cards_load_or_are_refused(folder, seed, changes):
    words = seed.replace("\n", " \n ").split(" ")
    words = [word for word in words if word]
    for position, word in changes:
        words[position % len(words)] = word
    try:
        assert load(folder, " ".join(words)).spec.channels
    except InputError as error:
        assert error.problems


@pytest.mark.parametrize(
    ("filler", "count", "limit"),
    [("\n", 200_000, "lines"), ("1 ", 2_000_000, "words"), ("- ", 5_000_001, "characters")],
)
def test_limits_of_size(folder, filler, count, limit):
    with pytest.raises(InputError, match=f"more {limit} than the limit"):
        load(folder, COUNTING + filler * count)


def test_the_manual_s_example_fits(folder):
    page = (Path(__file__).parents[2] / "docs" / "from-combine.md").read_text(encoding="utf-8")
    (folder / "example.yaml").write_text(page.split("```yaml")[-1].split("```")[0])
    assert likespec.load(folder / "example.yaml").fit().deviance < 1
