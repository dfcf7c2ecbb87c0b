"""Merged bins and the steps on the sides of systematics, on templates whose outcome is known by hand."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likespec import InputError
from likespec.review.explanation import explain
from likespec.spec.merged_bins import kept_edges
from small_ntuples import loaded, looped, made_events, one_channel, sides_of, template_of, write_events

NOMINAL = "[100, 50, 20, 10]"


def with_systematic(folder, entry, template=NOMINAL, rest="", **options):
    return loaded(folder, one_channel(template, rest=f"systematics: {{s: {entry}}}\n{rest}", **options))


@pytest.mark.parametrize(
    ("entry", "up", "down"),
    [
        ("{shape: {envelope: [[110, 45, 21, 9], [104, 48, 25, 12]]}}", [110, 50, 25, 12], [100, 45, 20, 9]),
        ("{shape: {envelope: [[1.1, 1, 1, 0.5]], relative: true}}", [110, 50, 20, 10], [100, 50, 20, 5]),
        ("{shape: {replicas: [[107, 50, 19, 30], [101, 50, 27, 30]]}}", [105, 50, 25, 30], [95, 50, 15, 0]),
        (
            "{shape: {up: [110, 52, 20, 40], down: [94, 54, 16, 10]}, symmetrise: true}",
            [108, 49, 22, 25],
            [92, 51, 18, 0],
        ),
        # ROOT smooths the ratios 3, 9, 1, 6 to 3, 3.75, 5.25, 6, whose template has the sum 652.5 in place of 830.
        (
            "{shape: {up: [300, 450, 20, 60], down: [100, 50, 20, 10]}, smooth: 353qh}",
            np.array([300, 187.5, 105, 60]) * 830 / 652.5,
            [100, 50, 20, 10],
        ),
    ],
)
def test_steps(tmp_path, entry, up, down):
    assert np.array(sides_of(with_systematic(tmp_path, entry))["s"]) == pytest.approx(np.array([up, down]))


@pytest.mark.parametrize(
    ("up", "down", "kept", "words"),
    [
        ([101, 50.4, 20.2, 10.1], [99, 49.5, 19.8, 9.9], None, "both sides"),
        ([95, 53, 23, 10.8], [100, 50, 20, 10], np.array([95, 53, 23, 10.8]) / 1.01, "change of the sum"),
        ([110.5, 54.8, 21.8, 10.9], [100, 50, 20, 10], [110, 55, 22, 11], "change of shape"),
        ([101, 50.5, 20.2, 10.1], [80, 50, 20, 10], [101, 50.5, 20.2, 10.1], None),
    ],
)
def test_pruning_a_shape(tmp_path, up, down, kept, words):
    analysis = with_systematic(
        tmp_path, f"{{shape: {{up: {up}, down: {down}}}}}", rest="prune: {norm: 2%, shape: 0.01}"
    )
    assert sides_of(analysis) == {} if kept is None else sides_of(analysis)["s"][0] == pytest.approx(kept)
    assert "pruned" not in str(explain(analysis)) if words is None else words in str(explain(analysis))


def test_a_norm_goes_only_if_both_factors_are_small_and_its_nuisance_stays(tmp_path):
    rest = "systematics: {a: 2%, b: {norm: {up: 1.01, down: 0.97}}}\nprune: {norm: 2%}"
    analysis = loaded(tmp_path, one_channel(NOMINAL, rest=rest))
    assert list(sides_of(analysis, "norm")) == ["b"]
    assert analysis.fit().parameters["a"].error == pytest.approx(1)


def test_everything_is_merged_alike(tmp_path):
    entry = "{shape: {up: [1, 1, 2, 3], relative: true}}"
    bins = "{start: 4, min_background: 50, max_error: 20%}"
    analysis = with_systematic(tmp_path, entry, bins=bins, data="[1, 2, 3, 4]", component="errors: [1, 12, 4, 3]")
    channel = analysis.spec.channels["SR"]
    assert (channel.edges.tolist(), channel.counts.tolist()) == ([0, 25, 100], [1, 9])
    assert (template_of(analysis).tolist(), channel.components[0].errors.tolist()) == ([100, 80], [1, 13])
    assert np.array(sides_of(analysis)["s"]).tolist() == [[100, 120], [100, 40]]
    assert "0, 25, 100" in str(explain(analysis))
    doubled = loaded(tmp_path, one_channel(NOMINAL, bins="{start: 4, min_background: 50}"), values={"k": 2})
    assert doubled.spec.channels["SR"].edges.tolist() == [0, 25, 50, 100]


@given(st.lists(st.integers(0, 9), min_size=1, max_size=12), st.integers(1, 20))
def test_merged_bins_are_large_enough_and_no_larger(counts, least):
    kept = kept_edges(np.array(counts, float), np.zeros(len(counts)), least, np.inf)
    groups = [counts[first:last] for first, last in pairwise(kept)]
    assert all(groups)
    assert [count for group in groups for count in group] == counts
    assert all(sum(group) >= min(least, sum(counts)) for group in groups)
    assert all(sum(group[1:]) < least for group in groups[1:])


def test_noise_is_flagged_and_smoothed_away_but_a_reweighting_is_neither(tmp_path):
    events = [event | {"w": 1.0} for event in made_events(1500, 6)]
    write_events(tmp_path / "e.root", events, again=[event | {"w": 1.0} for event in made_events(1500, 7)])
    options = {"template": "{file: e.root, tree: nominal}", "bins": 20, "data": [60] * 20}
    noise, trend = "shape: {up: {tree: again}}", "shape: {up: {reweight: 1 + x / 5000}}"
    flags = [
        "noisy variation" in str(explain(with_systematic(tmp_path, f"{{{shape}}}", **options)))
        for shape in (noise, trend)
    ]
    assert flags == [True, False]
    analysis = with_systematic(tmp_path, f"{{{noise}, smooth: true}}", **options)
    steps = np.diff(sides_of(analysis)["s"][0] / template_of(analysis))
    assert np.std(steps) < 0.2 * np.sqrt(4 / 62)  # a fifth of the noise from bin to bin
    assert "smoothed" in str(explain(analysis))
    up = looped(events, weight=lambda e: 1 + e["x"] / 5000, edges=np.linspace(0, 100, 21))
    analysis = with_systematic(tmp_path, f"{{{trend}, smooth: true}}", **options)
    assert sides_of(analysis)["s"][0] == pytest.approx(up, rel=3e-4)


@pytest.mark.parametrize(
    ("entry", "options", "words"),
    [
        ("{shape: {up: [1, 2, 3, 4]}, smooth: true}", {}, "'top' has none"),
        ("{shape: {up: [1, 2, 3, 4], envelope: [[1, 2, 3, 4]]}}", {}, "'up' cannot stand beside it"),
        (
            "{shape: {up: [1, 2, 3, 4]}, symmetrise: true}",
            {"template": "[k, 1, 1, 1]"},
            "needs a template of constants",
        ),
        ("1%", {"rest": "prune: {norm: 2}"}, "a percentage such as 5%"),
        ("1%", {"bins": "{start: 4, max_error: 5%}"}, "no background has any"),
        ("1%", {"bins": "{start: 5, min_background: 5}"}, "has 4 entries, but the channel has 5"),
        (
            "1%",
            {"bins": "{start: 4, min_background: 5}", "rest": "      b: {yield: 1, shape: uniform}"},
            "cannot be merged",
        ),
    ],
)
def test_mistakes(tmp_path, entry, options, words):
    spec = one_channel(**{"template": NOMINAL} | options) + f"systematics: {{s: {entry}}}"
    with pytest.raises(InputError, match=words):
        loaded(tmp_path, spec)
