"""Samples, selections and top-level systematics, with loops, sweeps and includes."""

import numpy as np
import pytest
import uproot

from likespec import InputError
from small_ntuples import EDGES, HEAD, loaded, looped, made_events, one_channel, sides_of, template_of, write_events

A, B, UP = made_events(150, 3), made_events(120, 4), made_events(130, 5)
SAMPLES = "samples: {top: {file: [a.root, b.root], tree: nominal, weight: w, where: n > 0, label: Top}}\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    for name, events in (("a", A), ("b", B)):
        write_events(folder / f"{name}.root", events, up=UP)
        (folder / f"{name}.csv").write_text("x,w,n\n" + "".join(f"{e['x']!r},{e['w']!r},{e['n']}\n" for e in events))
    (folder / "sub").mkdir()
    return folder


@pytest.mark.parametrize("files", ["[a.root, b.root], tree: nominal", "'?.csv'"])
def test_all_conditions_hold_and_a_side_replaces_only_the_sources_own(folder, files):
    rest = f"""samples: {{top: {{file: {files}, weight: w, where: n > 0, label: Top}}}}
systematics: {{s: {{shape: {{up: {{where: w > 0}}, down: {{reweight: x / 50}}}}}}}}"""
    analysis = loaded(folder, one_channel("{sample: top, where: w > 1}", "where: x > 10\n    overflow: true", rest))

    def expected(least, **options):
        return looped(A + B, lambda e: e["n"] > 0 and e["x"] > 10 and e["w"] > least, overflow=True, **options)

    assert template_of(analysis) == pytest.approx(expected(1))
    assert sides_of(analysis)["s"][0] == pytest.approx(expected(0))
    assert sides_of(analysis)["s"][1] == pytest.approx(expected(1, weight=lambda e: e["w"] * e["x"] / 50))
    assert analysis.spec.channels["SR"].components[0].label == "Top"


def test_a_side_may_name_another_tree_file_or_sample(folder):
    rest = """samples:
  top: {file: a.root, tree: nominal, weight: w}
  other: {file: b.csv, weight: 2}
systematics:
  s: {shape: {up: {tree: up}, down: {file: b.root}}}
  t: {shape: {up: {sample: other}, down: {file: b.csv}}}"""
    sides = sides_of(loaded(folder, one_channel("{sample: top, column: x / 2}", rest=rest, data=0)))
    expected = [(UP, lambda e: e["w"]), (B, lambda e: e["w"]), (B, lambda e: 2), (B, lambda e: e["w"])]
    for side, (events, weight) in zip([*sides["s"], *sides["t"]], expected, strict=True):
        assert side == pytest.approx(looped(events, value=lambda e: e["x"] / 2, weight=weight))


def test_each_key_keeps_the_variables_of_its_own_loop(folder):
    analysis = loaded(
        folder,
        HEAD
        + """tables: {regions: {columns: {id: [low, high], cut: [x < 50, x >= 50]}}}
samples:
  s$(i): {for: {i: [1, 2, 3]}, where: i < 3, file: a.root, tree: nominal, weight: w * i}
  n$(i): {for: {i: [1]}, where: n == i, file: a.root, tree: nominal, weight: w}
channels:
  c$(i):
    for: {i: [0, 2]}
    where: n == i
    kind: binned
    observable: x
    bins: 4
    data: [1, 1, 1, 1]
    background: {b: {template: {sample: s2, column: x + i}, scale: k}}
  $(r.id):
    for: {r: regions}
    where: $(r.cut)
    kind: binned
    observable: x
    bins: 4
    data: [0, 0, 0, 0]
    background: {b: {template: {sample: n1}}}
systematics:
  alt$(i): {for: {i: [0, 1]}, channels: c*, shape: {up: {reweight: "alt[i]"}}}
""",
    )
    options = {"where": lambda e: e["n"] == 2, "value": lambda e: e["x"] + 2}
    assert template_of(analysis, "c2") == pytest.approx(2 * looped(A, **options))
    up = sides_of(analysis, channel="c2")["alt1"][0]
    assert up == pytest.approx(2 * looped(A, weight=lambda e: e["w"] * e["alt"][1], **options))
    assert template_of(analysis, "low") == pytest.approx(looped(A, lambda e: e["n"] == 1 and e["x"] < 50))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("weight: w", "weight: w * v", lambda v: v * looped(A + B, lambda e: e["n"] > 0)),
        ("weight: w", "weight: w * c", lambda v: v * looped(A + B, lambda e: e["n"] > 0)),
        ("n > 0", "n >= v", lambda v: looped(A + B, lambda e: e["n"] >= v)),
        ("bins: 4", "bins: 4\n    where: n >= v", lambda v: looped(A + B, lambda e: e["n"] >= v)),
    ],
)
def test_a_sweep_reaches_the_templates(folder, old, new, expected):
    rest = SAMPLES + "sweep: {v: [1, 2]}\ndefine: {c: v}\nsystematics: {s: {shape: {up: {reweight: 1 + v / 10}}}}"
    sweep = loaded(folder, one_channel("{sample: top}", rest=rest).replace(old, new))
    for v in (1, 2):
        assert template_of(sweep.at(v=v)) == pytest.approx(expected(v))
        assert sides_of(sweep.at(v=v))["s"][0] == pytest.approx((1 + v / 10) * expected(v))


@pytest.mark.parametrize("file", ["a.root, tree: nominal", "a.csv"])
def test_a_setting_reaches_weights_and_cuts(folder, file):
    rest = "define: {lumi: 5, factor: 2 * lumi, least: 0}"
    spec = one_channel(f"{{file: {file}, weight: w * factor}}", "where: n >= least", rest)
    assert template_of(loaded(folder, spec)) == pytest.approx(10 * looped(A))
    analysis = loaded(folder, spec, values={"lumi": 3, "least": 1})
    assert template_of(analysis) == pytest.approx(6 * looped(A, lambda e: e["n"] >= 1))


def test_a_setting_reaches_the_model_of_a_table(folder):
    channel = "{kind: gaussian, data: {columns: {u: [1, 2], v: [6, 12]}}, measured: v, sigma: 1, model: k * unit * u}"
    analysis = loaded(folder, f"{HEAD}define: {{unit: 1}}\nchannels: {{line: {channel}}}", values={"unit": 2})
    assert analysis.fit().parameters["k"].value == pytest.approx(3)


def test_a_loop_variable_named_like_the_column_that_it_cuts_on_is_ambiguous(folder):
    spec = one_channel("{file: a.root, tree: nominal}", "for: {n: [1, 2]}\n    where: n == $(n)")
    with pytest.raises(InputError, match="'n' is ambiguous: it is a loop or sweep variable and a column"):
        loaded(folder, spec.replace("SR:", "SR$(n):"))


def test_a_sweep_shares_the_channels_that_it_does_not_touch(folder):
    rest = SAMPLES + "sweep: {v: [1, 2]}\ndefine: {c: v}\nprune: {norm: 1%}\nsystematics: {lumi: {norm: 2%, group: g}}"
    one, other = loaded(folder, one_channel("{sample: top}", "where: n > 1", rest)).specs
    assert one.channels["SR"] is other.channels["SR"]


def test_included_specs_keep_their_samples_and_systematics(folder):
    for name in "ab":
        rest = f"samples: {{top: {{file: ../{name}.root, tree: nominal, weight: w}}}}\nsystematics: {{only_{name}: 5%}}"
        (folder / f"sub/{name}.yaml").write_text(one_channel("{sample: top}", rest=rest))
    (folder / "sub/common.yaml").write_text("likespec: 1\nsystematics: {lumi: 2%}")
    includes = "[{file: sub/a.yaml, prefix: a_}, {file: sub/b.yaml, rename: {only_b: renamed}}, sub/common.yaml]"
    analysis = loaded(
        folder, f"likespec: 1\ninclude: {includes}\nsystematics: {{s: {{shape: {{up: {{file: b.root}}}}}}}}"
    )
    assert template_of(analysis, "a_SR") == pytest.approx(looped(A))
    assert template_of(analysis) == pytest.approx(looped(B))
    assert sides_of(analysis, channel="a_SR")["s"][0] == pytest.approx(looped(B))
    assert [set(sides_of(analysis, "norm", name)) for name in ("a_SR", "SR")] == [
        {"only_a", "lumi"},
        {"renamed", "lumi"},
    ]


def test_top_level_systematics_give_way_and_keep_a_declared_nuisance(folder):
    rest = """      other: {template: [1, 2, 3, 4]}
nuisances: {wide: {normal: {mean: 0, sigma: 2}, group: one}}
systematics: {lumi: 2%, wide: {norm: 10%, components: [oth*], group: two, label: Wide}}"""
    analysis = loaded(folder, one_channel("[4, 3, 2, 1]", rest=rest, component="systematics: {lumi: 5%}"))
    ups = [{name: up for name, (up, _) in sides_of(analysis, "norm", index=index).items()} for index in (0, 1)]
    assert ups == [{"lumi": 1.05}, {"lumi": 1.02, "wide": 1.1}]
    wide = analysis.spec.parameters["wide"]
    assert (wide.constraint.sigma, wide.groups, wide.label) == (2, ("one", "two"), "Wide")


def test_overflow_takes_that_of_a_root_histogram(folder):
    with uproot.recreate(folder / "h.ROOT") as file:
        axis = uproot.writing.identify.to_TAxis("xaxis", "", 4, 0.0, 100.0)
        contents, squares = np.array([7.0, 1, 2, 3, 4, 9]), np.array([8.0, 1, 4, 9, 16, 9])
        file["h"] = uproot.writing.identify.to_TH1x("h", "", contents, 1, 1, 1, 1, 1, squares, axis)
    spec = one_channel("{file: h.ROOT, name: h}", "overflow: true", component="errors: from_template", bins=EDGES)
    (component,) = loaded(folder, spec).spec.channels["SR"].components
    assert [*component.template.value, *component.errors] == pytest.approx([8, 2, 3, 13, 3, 2, 3, 5])


@pytest.mark.parametrize(
    ("template", "channel", "rest", "words"),
    [
        ("{sample: tip}", "", SAMPLES, "unknown sample 'tip'; did you mean 'top'"),
        ("[1, 1, 1, 1]", "where: n > 0", "", "'where' selects events, but the channel 'SR' reads none"),
        ("{sample: top}", "where: c > 1", SAMPLES + "define: {c: 0}", "names no column"),
        (
            "[1, 1, 1, 1]",
            "",
            "systematics: {s: {shape: {up: {tree: up}}}}",
            "'top' in 'SR', but that template has none",
        ),
        ("[1, 1, 1, 1]", "", "systematics: {s: {norm: 1%, channels: [VR*]}}", r"no channel matches 'VR\*'"),
        ("[1, 1, 1, 1]", "", "systematics: {s: {norm: 1%, components: [tip]}}", "unknown component 'tip'"),
        ("[1, 1, 1, 1]", "", "      b: {yield: 1, shape: uniform}\nsystematics: {s: {shape: {up: 0}}}", "'b' in 'SR'"),
        ("[1, 1, 1, 1]", "", "systematics: {k: 1%}", "'k' has no constraint term"),
        ("[1, 1, 1, 1]", "", "systematics: {s: {norm: 1%, smooth: true}}", "shape"),
        ("{sample: top}", "", SAMPLES + "systematics: {s: {shape: {up: {reweight: alt}}}}", "3 entries, but 's' has 1"),
        ("{file: '?.csv', counts: n}", "", "", "names 2 files, but only events are read from several"),
        ("{file: [a.csv, b.csv], weight: 1 / (n - 1)}", "", "", "is inf in line .* of .*a.csv"),
    ],
)
def test_mistakes(folder, template, channel, rest, words):
    with pytest.raises(InputError, match=words) as caught:
        loaded(folder, one_channel(template, channel, rest))
    assert len(caught.value.problems) == 1
    assert caught.value.problems[0].place.line


@pytest.mark.parametrize("suffix", ["npz", "parquet"])
@pytest.mark.parametrize("bins", [10, "{start: 20, min_background: 60}"])
def test_smoothing_keeps_the_trend_of_a_moved_observable(tmp_path, suffix, bins):
    """It is far within the errors of two separate samples of this size."""
    x = np.random.default_rng(2).exponential(20, 4000)
    np.savez(tmp_path / "e.npz", x=x)
    write_events(tmp_path / "e.parquet", [{"x": value} for value in x])
    rest = "systematics: {s: {shape: {up: {column: x * 1.02}}, smooth: true}}"
    analysis = loaded(tmp_path, one_channel(f"{{file: e.{suffix}}}", rest=rest, data=0, bins=bins))
    edges, nominal = analysis.spec.channels["SR"].edges, template_of(analysis)
    truth = np.diff(np.exp(-edges / 20.4)) / np.diff(np.exp(-edges / 20))
    miss = sides_of(analysis)["s"][0] / nominal - truth
    assert nominal @ miss**2 < 0.4**2 * nominal @ (truth - 1) ** 2
