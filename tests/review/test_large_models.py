"""What explain and diff say of many channels, long tables and vector systematics."""

import pytest

import likespec
from likespec.model.modifiers import vectors
from likespec.report import tables
from likespec.review import channel_sections, flags
from likespec.review.difference import compare
from likespec.review.explanation import explain

UP = [[1.1, 1, 0.9], [1, 1.2, 1]]


def chain(count=6, size=1):
    """Channel i has the nuisances n_i and n_i+1, which scale its background by (i + 1)% and 1%, times `size`."""
    channels = {}
    for i in range(count):
        systematics = {f"n{i}": f"{size * (i + 1)}%", f"n{i + 1}": f"{size}%"}
        background = {"b": {"yield": 100, "systematics": systematics}}
        channels[f"c{i}"] = {"kind": "counting", "data": 100, "background": background}
    nuisances = {f"n{i}": "normal" for i in range(count + 1)}
    return likespec.load({"likespec": 1, "nuisances": nuisances, "channels": channels})


def vector(shape=None, size=2, sigma=1, **keys):
    systematics = {"pdf": {"shape": shape or {"up": UP, "relative": True}}}
    background = {"b": {"template": [10, 20, 30], "systematics": systematics, **keys}}
    channels = {"sr": {"kind": "binned", "data": [12, 22, 31], "background": background}}
    nuisances = {"pdf": {"normal": {"mean": 0, "sigma": sigma}, "size": size}}
    return likespec.load({"likespec": 1, "nuisances": nuisances, "channels": channels})


def rows(analysis, heading, full=False):
    (section,) = (section for section in explain(analysis, full).sections if section.heading == heading)
    return [tuple(row) for table in section.tables for row in table.rows]


@pytest.fixture
def short_tables(monkeypatch):
    monkeypatch.setattr(tables, "_LONGEST", 4)
    monkeypatch.setattr(tables, "_KEPT", 2)


def test_nuisances_that_move_together_keep_their_own_effects():
    found = {(row[0], row[2]): row[4] for row in rows(chain(), "What each nuisance touches", full=True)}
    own = {(f"n{i}", f"c{i}"): f"+{i + 1}.0%" for i in range(1, 6)}
    assert {at: found[at] for at in own} == own
    assert {found[f"n{i + 1}", f"c{i}"] for i in range(6)} == {"+1.0%"}


def test_long_tables_keep_the_largest_effects_and_count_the_rest(short_tables):
    first, second, (rest,) = rows(chain(), "What each nuisance touches")
    assert (first[0], first[3], second[0]) == ("n5", "+6.0%", "n4")
    assert "5 more are left out" in rest
    assert [row[0] for row in rows(chain(), "Parameters")] == ["n0, n1, n2 and 4 more"]
    assert len(rows(chain(), "Parameters", full=True)) == 7


def test_each_kind_of_flag_keeps_its_largest(short_tables, monkeypatch):
    monkeypatch.setattr(flags, "_MOST_OF_A_KIND", 2)
    assert [row[1] for row in rows(chain(size=200), "To check")] == ["n5", "n4", "5 more"]
    assert len(rows(chain(size=200), "To check", full=True)) == 12


def test_many_channels_get_a_row_each(monkeypatch):
    monkeypatch.setattr(channel_sections, "_MOST_SECTIONS", 5)
    assert rows(chain(), "Channels") == [(f"c{i}", "counting", None, 1, 2, None, 100, "100") for i in range(6)]
    assert ["Channel c5" in str(explain(chain(), full)) for full in (False, True)] == [False, True]


def test_the_rows_of_a_vector_are_flagged_by_their_entries(monkeypatch):
    monkeypatch.setattr(vectors, "_CELLS_AT_ONCE", 3)
    analysis = vector({"up": [UP[0], [1, 1, 1], UP[1], [1, 3, 1]], "relative": True}, 4)
    assert rows(analysis, "To check") == [
        ("huge variation", "pdf[3]", "vector shape of b in sr, bin 1: up +200%, down -100%"),
        ("variation without effect", "pdf[1]", "vector shape of b in sr"),
    ]
    assert "the 4 entries of pdf (code4p, relative, 'down' mirrored)" in str(explain(analysis))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({}, []),
        ({"shape": {"up": UP}}, ["relative yes → no"]),
        ({"shape": {"up": UP, "down": UP, "relative": True}}, ["down mirrored → a 2 × 3 matrix"]),
        ({"shape": {"up": UP, "relative": True, "interpolation": "code0"}}, ["interpolation code4p → code0"]),
        ({"morphing": {"logarithmic": True}}, ["logarithmic morphing no → yes"]),
        (
            {"shape": {"up": [UP[0], [1, 1.3, 1]], "relative": True}},
            ["up row 1 changed in 1 of 3 bins (bin 1: 1.2 → 1.3)"],
        ),
        (
            {"shape": {"up": [[1.1, 1, 0.8], [1, 1.3, 1], UP[0]], "relative": True}, "size": 3},
            [
                "size 2 → 3",
                "up has 3 rows in place of 2; changed in 2 of 2 rows (0, 1): "
                "row 0 changed in 1 of 3 bins (bin 2: 0.9 → 0.8)",
            ],
        ),
    ],
)
def test_the_changes_of_a_vector_systematic(keys, words):
    assert [f"{change.path[-1]} {change.words}" for change in compare(vector(), vector(**keys)).changes] == words


def test_a_vector_is_shown_for_its_strongest_entry():
    # The sum of 60 changes by −2 for the first row, and by +4 for the second, which at σ = 2 is +8.
    assert rows(vector(sigma=[1, 2]), "What each nuisance touches") == [
        ("pdf", "vector shape, shown for pdf[1]", "b in sr", "+13.3%", "-13.3%", "b in sr")
    ]
    assert rows(vector(sigma=[3, 1]), "What each nuisance touches", full=True) == [
        ("pdf", "vector shape, shown for pdf[0]", "sr", "b", "-10.0%", "+10.0%")
    ]


def test_a_change_all_over_a_model_is_cut_short(short_tables):
    difference = compare(chain(10), chain(10, size=2))
    heading, *lines = difference.text([]).split("\n")
    assert (heading, len(lines)) == ("40 changes to the analysis:", 18)
    assert "  channel …: background …: norm systematic …: up have 12 more changes, which --full lists" in lines
    assert difference.text([], full=True).count("\n") == 40
