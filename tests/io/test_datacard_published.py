"""Combine's published results, and the tables of docs/published-results.md that set ours beside them."""

import json
import re
from functools import cache
from pathlib import Path

import pytest

import likespec
from likespec.problems import InputError

PAGE = Path(__file__).parents[2] / "docs" / "published-results.md"


@cache
def table_rows():
    """The cells of the Combine section's rows that start with a card."""
    section = PAGE.read_text(encoding="utf-8").split("\n## Combine")[1].split("\n## ")[0]
    rows = [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("| `")]
    return [[row[0].strip("`"), *row[1:]] for row in rows]


def numbers(cell):
    return [float(word) for word in re.findall(r"-?[0-9.]+", cell.replace("−", "-"))]


def load(card, least=None, **options):
    if card.parent.name == "ci":
        options["mass"] = 125 if card.name.startswith("htt") else 200
    spec = {"likespec": 1, "include": [{"file": str(card), **options}]}
    return likespec.load(spec | ({"parameters": {"r": {"value": 1, "min": least, "max": -least}}} if least else {}))


def interval(analysis, **options):
    found = analysis.interval(method="asymptotic", **options)
    return [found.value, found.lower, found.upper]


def ends(published):
    return [published["best"], published["best"] - published["minus"], published["best"] + published["plus"]]


def with_groups_held(card, groups):
    analysis = load(card, -5)
    lines = [line.split() for line in card.read_text().splitlines()]
    held = [name for words in lines if words[1:2] == ["group"] and words[0] in groups for name in words[3:]]
    best = analysis.fit().parameters
    return interval(analysis, cl=0.68, fix={name: best[name].value for name in held} or None)


def by_channel(card, folder):
    lines = "".join(f"\nr_{channel} rateParam {channel} *H_hgg 1" for channel in ("dijet", "incl"))
    (folder / card.name).write_text(card.read_text() + lines)
    common, apart = load(card), load(folder / card.name)
    intervals = [end for poi in ("r_dijet", "r_incl") for end in interval(apart, poi=poi, fix={"r": 1})]
    return [*interval(common), *intervals, 2 * (common.fit().nll - apart.fit(fix={"r": 1}).nll)]


def compared(entry, card, folder):
    """The row's title, the published numbers, ours, and how far apart they may be, if they must agree."""
    quantity, value = entry["quantity"], entry["value"]
    if card.name == "myanalysis.dc.txt":
        groups = quantity.partition("groups ")[2].partition(" ")[0]
        title = f"interval, {groups} held" if groups else "interval"
        return title, ends(value["r"]), with_groups_held(card, groups.split(",")), 0.001
    if quantity == "channel compatibility":
        published = [end for name in ("r", "r_dijet", "r_incl") for end in ends(value[name])]
        return quantity, [*published, value["chi2_like"]], by_channel(card, folder), 0.005
    if "r_ggH" in str(value):
        analysis = load(card, strengths="per_process")
        pois = [name + "_hgg" * (name not in analysis.spec.parameters) for name in value]
        if quantity == "best fit":
            return quantity, list(value.values()), [analysis.fit().parameters[poi].value for poi in pois], 0.002
        ours = [end for poi in pois for end in interval(analysis, poi=poi)]
        return "intervals", [end for own in value.values() for end in ends(own)], ours, 0.002
    if "interval" in quantity:
        channels = ["htt_tt_0_8TeV", "htt_tt_1_8TeV"] if "mask_" in entry["how"] else None
        return "interval", ends(value["r"]), interval(load(card, -5), channels=channels), 0.004
    if quantity == "best fit":
        return quantity, [value["r"]], [load(card).fit().parameters["r"].value], 0.006
    if "significance" in quantity:
        z, ours = (
            value["significance"] if isinstance(value, dict) else value,
            load(card).significance(method="asymptotic").z,
        )
        return (
            ("significance, toys", [z["best"]], [ours], None)
            if "toys" in quantity
            else ("significance", [z], [ours], 0.005)
        )
    limit = load(card).limit(method="asymptotic")
    if "asymptotic" in quantity:
        return (
            "limit, median expected",
            [value["observed"], value["expected"][2]],
            [limit.observed, limit.expected[2]],
            0.02,
        )
    title = "limit, Bayesian" if "Bayesian" in quantity else "limit, p_mu toys" if "p_mu" in quantity else "limit, toys"
    return title, [value["r"]], [limit.observed], None


def comparisons(shared_data, folder):
    refused = {row[0] for row in table_rows() if len(row) == 2}
    for entry in json.loads((shared_data / "published.json").read_text())["results"]:
        source, _, name = entry["file"].partition("/")
        if source == "combine" and name not in refused:
            yield name, *compared(entry, shared_data / entry["file"], folder)


def test_published_results(shared_data, tmp_path):
    rows = {(row[0], row[1]): row[2:4] for row in table_rows() if len(row) > 2}
    for name, title, published, ours, tolerance in comparisons(shared_data, tmp_path):
        if tolerance is not None:
            assert ours == pytest.approx(published, abs=tolerance), (name, title)
        for cell, values in zip(rows.pop((name, title)), (published, ours), strict=True):
            assert numbers(cell) == pytest.approx(values, abs=6e-4), (name, title)
    assert not rows


def test_every_card_fits_or_is_listed_as_refused(shared_data):
    refused = set()
    for card in sorted((shared_data / "combine").glob("*/*.txt")):
        try:
            assert load(card).fit().nll > 0
        except InputError as error:
            assert "RooWorkspace" in str(error)
            refused.add(f"{card.parent.name}/{card.name}")
    assert refused == {row[0] for row in table_rows() if len(row) == 2}
