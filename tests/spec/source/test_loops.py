import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from likespec.documents import bindings_of, key_place_of, place_of
from likespec.io.data.files import DataFiles
from likespec.problems import InputError, Place, Problems
from likespec.spec.source.loading import open_documents
from likespec.spec.source.placeholders import fill_value

NOWHERE = Place("nowhere")
PARTS = "id,res,site,remark\n3,1.5,near,\n4,2,far,new\n5,2.5,far,\n"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("$(n)", 3),
        ("$(n / 2)", 1.5),
        ("$(x * -2)", 5),
        ("$(site)", "far"),
        ("$( site )", "far"),
        ("$(max((n), 1))_$(site)", "3_far"),
        ("m$(n * 0.1)", "m0.3"),
        ("$(site == ')')", 0),
        ("$(x) ** 2", "(-2.5) ** 2"),
        ("$m$ (GeV)", "$m$ (GeV)"),
    ],
)
def test_placeholders(text, value):
    found = fill_value(text, {"n": 3, "x": -2.5, "site": "far"}, NOWHERE)
    assert (found, type(found)) == (value, type(value))


def test_a_loop_over_a_table_binds_each_row_and_names_it(load, write):
    write("parts.csv", PARTS)
    document = load("""\
        tables: {parts: {file: parts.csv}}
        nuisances:
          res_$(p.id): {for: {p: parts}, where: p.site == 'far', normal: {mean: [p.RES], sigma: 1}, label: $(p.id)}
    """).document()
    nuisances = document.content["nuisances"]
    assert "tables" not in document.content
    assert document.tables["parts"].size == 3
    assert nuisances == {f"res_{i}": {"normal": {"mean": ["p.RES"], "sigma": 1}, "label": str(i)} for i in (4, 5)}
    means = nuisances["res_5"]["normal"]["mean"]
    assert bindings_of(means) == {"p.id": 5, "p.res": 2.5, "p.RES": 2.5, "p.site": "far"}
    assert place_of(means, 0, NOWHERE) == Place("spec.yaml", 4, 74, "row p.id = 5")
    assert key_place_of(nuisances, "res_4", NOWHERE) == Place("spec.yaml", 4, 3, "row p.id = 4")


@pytest.mark.parametrize("where", ["p.site == site", "p.site == '$(site)'", "'$(p.site)' == site"])
def test_nested_loops_see_the_outer_variables(load, write, where):
    write("parts.csv", PARTS)
    channels = (
        load(f"""
        tables: {{parts: {{file: parts.csv}}}}
        channels:
          $(site):
            for: {{site: [near, far, none]}}
            kind: counting
            data: 1
            signal:
              s$(p.id):
                for: {{p: parts}}
                where: "{where}"
                yield: 1
                systematics:
                  $(site)_$(k): {{for: {{k: [1, 2]}}, norm: {{up: $(k * p.res), down: 1}}}}
    """)
        .document()
        .content["channels"]
    )
    assert {name: list(channel["signal"]) for name, channel in channels.items()} == {
        "near": ["s3"],
        "far": ["s4", "s5"],
        "none": [],
    }
    norm = channels["far"]["signal"]["s5"]["systematics"]["far_2"]["norm"]
    assert norm == {"up": 5, "down": 1}
    assert norm.place.within == "row site = far, p.id = 5, k = 2"


def test_several_variables_give_every_combination(load):
    content = (
        load("""
        parameters:
          p$(i)$(j): {for: {i: [1, 2], j: [a, b]}, value: $(i), fixed: $(j == 'a')}
    """)
        .document()
        .content
    )
    assert [(name, p["value"], p["fixed"]) for name, p in content["parameters"].items()] == [
        ("p1a", 1, True),
        ("p1b", 1, False),
        ("p2a", 2, True),
        ("p2b", 2, False),
    ]


def test_for_is_a_loop_only_on_a_named_entry(load):
    content = (
        load("""
        parameters: {for: {value: 1}}
        inferences: {best: {kind: fit, grid: {for: {range: [0, 1], points: 2}}}}
    """)
        .document()
        .content
    )
    assert content["parameters"] == {"for": {"value": 1}}
    assert list(content["inferences"]["best"]["grid"]) == ["for"]


def test_a_table_keeps_the_rows_that_its_where_selects(load, write):
    write("parts.csv", "id,res\n1,\n2,0.5\n")
    table = load("tables: {parts: {file: parts.csv, where: id > 1}}").document().tables["parts"]
    assert (table.size, table.column("res").tolist()) == (1, [0.5])


PIECES = [
    "$(",
    "$(",
    ")",
    ")",
    "(",
    "i",
    "t.a",
    "t.b",
    "t",
    "'",
    "`",
    "*",
    "**",
    "/",
    "==",
    "0",
    "1e308",
    "[0]",
    ",",
    " ",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=7).map("".join)
SOURCES = st.just("t") | TEXTS | st.lists(st.integers(-2, 2) | st.floats() | TEXTS, max_size=3)


def open_or_refuse(spec):
    with contextlib.suppress(InputError):
        return open_documents(spec, DataFiles(), Problems()).document().content


@settings(max_examples=300)
@given(TEXTS, st.sampled_from(["name", "value", "where"]), SOURCES)
def test_any_loop_is_expanded_or_refused(text, position, values):
    parts = {"name": "p$(t.a)_$(i)", "value": "$(i)", "where": "t.a > 0", position: text}
    name = parts.pop("name")
    tables = {"t": {"columns": {"a": [1, 2], "b": ["x", "y"]}}}
    for source in ([1, 2], values):
        entry = {"for": {"t": "t", "i": source}, **parts}
        content = open_or_refuse({"likespec": 1, "tables": tables, "define": {name: entry}})
        assert content is None or not any(isinstance(e, dict) and "for" in e for e in content["define"].values())


KEYS = ["for", "where", "i", "p$(i)", "kind", "value", "signal", "systematics", "columns", "normal", "data", "yield"]
LEAVES = st.sampled_from([None, True, 1, "i", "$(i)", "counting", "normal", "5%", [1, 2], {"i": [1, 2]}])
TREES = st.recursive(LEAVES, lambda inner: st.dictionaries(st.sampled_from(KEYS), inner, max_size=4), max_leaves=8)
SECTIONS = ["sweep", "tables", "parameters", "nuisances", "define", "channels", "inferences", "correlations"]


@settings(max_examples=200)
@given(st.dictionaries(st.sampled_from(SECTIONS), TREES, max_size=2))
def test_any_tree_is_opened_or_refused(sections):
    content = open_or_refuse({"likespec": 1, **sections})
    assert content is None or not {"sweep", "tables"} & content.keys()


def test_conditions_count_towards_the_limit_even_if_they_keep_nothing(load):
    many = list(range(300))
    with pytest.raises(InputError, match="the loops generate too much"):
        load({"likespec": 1, "define": {"a": {"for": {"i": many, "j": many}, "where": "$(i) < 0", "value": 1}}})
