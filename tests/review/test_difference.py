import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pytest

import likespec
from likespec.cli.main import main
from likespec.expressions import Node
from likespec.review.comparison import changes_between
from likespec.spec.records import record
from likespec.spec.types import Component

SPECS = Path(__file__).parents[2] / "specs"
SPEC = """likespec: 1
title: A search
poi: mu
observables: {x: {range: [0, 10]}}
parameters: {mu: 1, k: {value: 1, min: 0}, a: 1}
nuisances: {jes: normal, lumi: normal, other: normal}
correlations: [{between: [jes, lumi], rho: 0.3}]
define: {rate: 4 * mu * k}
channels:
  sr:
    kind: binned
    data: [50, 40, 30]
    signal: {new: {template: [1, 2, 3], scale: mu * (k + a), systematics: {lumi: 2%}}}
    background:
      ttbar:
        template: [50.4, 40, 30]
        systematics: {jes: {shape: {up: [52, 41, 30], down: [49, 39, 30]}}, other: 5%}
  peak:
    kind: unbinned
    observable: x
    data: [1, 5, 6]
    signal:
      bump:
        yield: rate
        shape: {sum: [{fraction: 0.25, normal: {mean: 5, sigma: 1}}, {exponential: {slope: -0.1}}]}
  line: {kind: gaussian, data: {columns: {t: [1, 2, 3], y: [1, 2.2, 2.9]}}, measured: y, model: a * t, sigma: 0.2}
inferences: {best: {kind: fit}, upper: {kind: limit, method: asymptotic}}
"""
REWRITTEN = """# The same, by another hand.
inferences:
  upper: {method: asymptotic, kind: limit, cl: 0.95, poi: mu}
  best: {kind: fit}
likespec: 1
title: A search
poi: mu
include: [line.yaml]
observables: {x: {range: [0.0, 1e1]}}
nuisances:
  $(n): {for: {n: [other, lumi, jes]}, normal: {sigma: 1, mean: 0}}
correlations: [{between: [lumi, jes], matrix: [[1, 0.3], [0.3, 1]]}]
parameters: {k: {min: 0, value: 1}, mu: {value: 1}}
define: {rate: k * 2 * mu * 2}
channels:
  peak:
    kind: unbinned
    observable: x
    data: [6, 1, 5]
    signal:
      bump:
        yield: 4 * k
        scale: mu
        shape: {sum: [{fraction: 0.75, exponential: {slope: -1 / 10}}, {normal: {sigma: 1, mean: 5}}]}
  sr:
    kind: binned
    data: {file: bins.csv, counts: n}
    background:
      ttbar:
        systematics: {other: 5.0%, jes: {shape: {down: [49, 39, 30], up: [52, 41, 30], interpolation: code4p}}}
        template: {file: bins.csv, counts: top}
    signal: {new: {systematics: {lumi: 2%}, scale: a * mu + k * mu, template: [1, 2, 3]}}
"""
LINE = """likespec: 1
parameters: {a: 1}
channels:
  line: {kind: gaussian, data: {columns: {y: [2.9, 1, 2.2], t: [3, 1, 2]}}, measured: y, model: t * a, sigma: 0.2}
"""


@pytest.fixture
def diff(tmp_path, capsys):
    def run(old, new, *options):
        for name, text in (("old", old), ("new", new)):
            (tmp_path / f"{name}.yaml").write_text(text)
        status = main(["diff", str(tmp_path / "old.yaml"), str(tmp_path / "new.yaml"), "--jobs", "1", *options])
        return status, "".join(capsys.readouterr())

    return run


def test_a_rewritten_spec_is_the_same(diff, tmp_path):
    (tmp_path / "line.yaml").write_text(LINE)
    (tmp_path / "bins.csv").write_text("n,top\n50,50.4\n40,40\n30,30\n")
    assert diff(SPEC, REWRITTEN) == (0, "The analysis is the same.\n")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (
            "[50.4, 40, 30]",
            "[50, 38.9, 30]",
            "sr: background ttbar: template changed in 2 of 3 bins, total 120.4 → 118.9",
        ),
        ("[50.4, 40, 30]", "[50.40000001, 40, 30]", "bin 0: 50.4 → 50.40000001"),
        ("data: [50, 40, 30]", "data: [40, 50, 30]", "channel sr: data changed in 2 of 3 bins, total still 120"),
        ("[1, 5, 6]", "[1, 5, 6, 7]", "channel peak: data in x changed from 3 to 4 events"),
        ("[1, 2.2, 2.9]", "[2.2, 1, 2.9]", "channel line: measured values changed in 2 of 3 rows"),
        ("poi: mu", "poi: k", "parameter of interest mu → k"),
        ("min: 0", "min: 0.5", "parameter k: min 0 → 0.5"),
        ("min: 0", "min: 0, fixed: true", "parameter k: fixed no → yes"),
        (" a: 1}", " a: 1, b: 2}", "parameter b added: value 2"),
        ("other: normal", "other: {normal: {mean: 0, sigma: 2}}", "nuisance other: constraint term: sigma 1 → 2"),
        ("other: normal", "other: {uniform: {min: -1, max: 1}}", "constraint term normal(0, 1) → uniform"),
        ("rho: 0.3", "rho: 0.4", "correlation of jes and lumi 0.3 → 0.4"),
        ("4 * mu * k", "5 * mu * k", "signal bump: yield 4 * mu * k → 5 * mu * k"),
        ("(k + a)", "(k - a / 2)", "signal new: scale mu * (k + a) → mu * (k - a / 2)"),
        ("lumi: 2%", "lumi: 3%", "norm systematic lumi: up 1.02 → 1.03"),
        (", other: 5%", "", "norm systematic other removed: was up 1.05"),
        ("[52, 41, 30]", "[53, 41, 30]", "shape systematic jes: up changed in 1 of 3 bins, total 123 → 124"),
        ("[49, 39, 30]", "[49, 39, 30], interpolation: code0", "jes: interpolation code4p → code0"),
        ("[49, 39, 30]", "[49, 39, 30], strength: 0.5", "jes: strength 1 → 0.5"),
        ("      ttbar:", "      ttbar:\n        floor: 0.1", "ttbar: floor added: 0.1"),
        ("      ttbar:", "      ttbar:\n        morphing: {logarithmic: true}", "logarithmic morphing no → yes"),
        ("      ttbar:", "      ttbar:\n        morphing: {keep_sum: true}", "morphing with keep_sum no → yes"),
        ("      ttbar:", "      ttbar:\n        errors: [1, 1, 1]", "nuisance sr_stat added"),
        (
            "      ttbar:",
            "      ttbar:\n        errors: [1, 1, 1]\n        error_nuisances: [other, null, null]",
            "ttbar: error_nuisances added: other",
        ),
        ("signal:\n      bump", "background:\n      bump", "bump: role signal → background"),
        ("mean: 5", "mean: 6", "shape: parts[0]: mean 5 → 6"),
        ("{exponential: {slope: -0.1}}", "{uniform: {}}", "exponential(x; slope = -0.1) → uniform(x)"),
        ("[0, 10]", "[0, 12]", "observable x: max 10 → 12"),
        ("kind: unbinned", "kind: unbinned\n    extended: false", "channel peak: extended yes → no"),
        ("sigma: 0.2", "sigma: 0.2, loss: absolute", "channel line: loss squared → absolute"),
        ("method: asymptotic", "method: asymptotic, cl: 0.9", "inference upper: cl 0.95 → 0.9"),
        ("best: {kind: fit}, ", "", "inference best removed"),
        ("poi: mu", "poi: mu\nsweep: {m: [1, 2]}\ndescription: $(m)", "sweep added, with 2 points"),
    ],
)
def test_each_kind_of_change_is_named(diff, old, new, words):
    assert SPEC.count(old) == 1
    status, text = diff(SPEC, SPEC.replace(old, new))
    assert status == 1, text
    assert words in text


def test_a_new_title_is_told_but_is_no_change(diff):
    status, text = diff(SPEC, SPEC.replace("A search", "<b>|@all"), "--format", "markdown")
    assert status == 0
    assert r"| title | A search → \<b\>\|@&NoBreak;all |" in text


def test_blinding_is_named_and_shows_no_data(diff):
    seen = SPEC.replace("[50, 40, 30]", "[4711, 40, 30]")
    blind = seen.replace("kind: binned", "kind: binned\n    blind: true")
    for old, new, words in ((seen, blind, "blind no → yes"), (blind, seen, "UNBLINDED")):
        status, text = diff(old, new)
        assert (status, words in text, "4711" in text) == (1, True, False)


COUNT = """likespec: 1
parameters: {n: 90}
channels: {c: {kind: counting, data: 100, signal: {s: {yield: n}}}}
inferences: {best: {kind: fit}}
"""


def test_sweeps_are_matched_point_by_point(diff):
    swept = COUNT.replace("yield: n", "yield: m * n") + "sweep: {m: [1, 2, 3]}"
    assert diff(swept, swept.replace("1, 2, 3", "3, 1, 2"))[0] == 0
    assert "sweep removed 1 point: (m = 3)" in diff(swept, swept.replace("1, 2, 3", "1, 2"))[1]
    status, text = diff(swept, swept.replace("m * n", "'min(m, 2) * n'"), "--results")
    assert status == 1
    assert "yield 3 * n → 2 * n [at m = 3]" in text
    assert float(re.search(r"\(m = 3\) parameters n .* (\S+) σ", text)[1]) == pytest.approx(
        5, abs=0.01
    )  # (50 − 33.3)/3.33


def test_results_move_in_units_of_the_old_error(diff):
    text = diff(COUNT, COUNT.replace("100", "121"), "--results")[1]
    assert re.search(r"parameters n +100 → 121 +10 +\+2.10 σ", text)
    assert "None of" in diff(COUNT, COUNT, "--results")[1]


def test_the_mistakes_of_both_sides_give_status_2(diff):
    status, text = diff(COUNT.replace("yield: n", "yield: m"), COUNT.replace("counting", "count"))
    assert (status, "old.yaml:3" in text, "new.yaml:3" in text) == (2, True, True)


def test_notes_on_how_a_file_was_read_are_no_change(tmp_path):
    card = "imax 1\njmax 1\nkmax 0\nbin a\nobservation 5\nbin a a\nprocess s b\nprocess 0 1\nrate 1 4\nz flatParam\n"
    (tmp_path / "old.txt").write_text(card)
    (tmp_path / "new.txt").write_text(f"# A comment\n{card}")
    old, new = (likespec.load(tmp_path / name).spec for name in ("old.txt", "new.txt"))
    assert old.notes != new.notes
    assert changes_between(old, new) == []


# An inference's `needs` only repeat names from its options, which are changed too.
WITHOUT_EFFECT = ("place", "file", "inputs", "name", "title", "description", "label", "unit", "left_out", "needs")
WITHOUT_EFFECT += ("notes", "rows", "reliance", "plots", "color", "steps")
WITHOUT_EFFECT += ("weighting",)  # follows from the fit that gives the weights, which are compared
WITHOUT_EFFECT += ("functions", "written")  # only for people: the graphs that call a function hold it themselves


def mutants(value):
    """Copies of a value, each with one change somewhere inside it."""
    if dataclasses.is_dataclass(value):
        for name in (field.name for field in dataclasses.fields(value) if field.name not in WITHOUT_EFFECT):
            part = getattr(value, name)
            if name == "kind" and hasattr(value, "options"):
                changed = [((), "gof" if part == "fit" else "fit")]
            else:
                changed = [] if part is None else mutants(part)
            yield from (((name, *path), dataclasses.replace(value, **{name: item})) for path, item in changed)
    elif isinstance(value, Mapping):
        for key, part in value.items():
            yield from (((key, *path), {**value, key: item}) for path, item in mutants(part))
    elif isinstance(value, tuple | list):
        for i, part in enumerate(value[:3]):
            yield from (((i, *path), (*value[:i], item, *value[i + 1 :])) for path, item in mutants(part))
    elif isinstance(value, np.ndarray) and value.size:
        copy, at = value.copy(), min(1, value.size - 1)
        copy.flat[at] = not copy.flat[at] if value.dtype == bool else nudged(copy.flat[at])
        yield (), copy
    elif isinstance(value, Node):
        yield (), value + 1e-6
    elif isinstance(value, str | bool | int | float):
        yield (), value + "x" if isinstance(value, str) else not value if isinstance(value, bool) else nudged(value)


def nudged(number):
    return number + 1e-9 * (1 + abs(number)) if np.isfinite(number) else 0.0


@pytest.mark.parametrize("path", sorted(SPECS.glob("*.yaml")), ids=lambda path: path.stem)
def test_no_change_to_an_example_goes_unseen(path):
    spec = likespec.load(path).spec
    assert changes_between(spec, likespec.load(path).spec) == []
    # Of the copies that a loop makes, one is enough.
    changed = {(where[0], *where[2:]): (where, mutant) for where, mutant in mutants(spec)}.values()
    assert len(changed) > 5
    if named := [name for name, p in spec.parameters.items() if p.choices and not p.choices.is_numeric]:
        changed = [pair for pair in changed if pair[0][-1] not in ("values", *named)]  # these only number the names
    assert [where for where, mutant in changed if not any(c.matters for c in changes_between(spec, mutant))] == []


def test_a_field_that_is_added_later_is_compared(tmp_path):
    @record
    class Later(Component):
        smoothing: float

    (tmp_path / "spec.yaml").write_text(COUNT)
    spec = likespec.load(tmp_path / "spec.yaml").spec
    channel = spec.channels["c"]

    def smoothed(width):
        component = Later(**vars(channel.components[0]), smoothing=width)
        return dataclasses.replace(spec, channels={"c": dataclasses.replace(channel, components=(component,))})

    assert list(map(str, changes_between(smoothed(1.0), smoothed(2.0)))) == ["channel c: signal s: smoothing 1 → 2"]
