"""Tables and histograms of other packages as data."""

import hist
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import uproot

import likespec

RANDOM = np.random.default_rng(0)
COLUMNS = {"x": RANDOM.uniform(-1, 5, 200), "w": RANDOM.uniform(0.5, 2, 200)}
EDGES = np.array([0.0, 1, 2, 4])
SUMS, SQUARES = (np.histogram(COLUMNS["x"], EDGES, weights=COLUMNS["w"] ** power)[0] for power in (1, 2))
TABLES = [pd.DataFrame, pl.DataFrame, pa.table, lambda columns: pd.DataFrame(columns).to_records(index=False)]


def channel_of(**keys):
    channel = {"kind": "binned", "observable": "x", "background": {"b": {"template": [1, 1, 1], "scale": "k"}}} | keys
    spec = {"likespec": 1, "observables": {"x": {"range": [0, 4]}}, "parameters": {"k": 1}, "channels": {"c": channel}}
    return likespec.load(spec).spec.channels["c"]


def weighted(storage="Weight", edges=EDGES):
    return getattr(hist.Hist.new.Var(edges), storage)().fill(COLUMNS["x"], weight=COLUMNS["w"])


@pytest.mark.parametrize("make", TABLES)
def test_a_table_is_a_source(make):
    table = make(COLUMNS | {"unused": np.full(200, np.nan)})
    assert channel_of(bins=EDGES, data=table).counts.tolist() == np.histogram(COLUMNS["x"], EDGES)[0].tolist()
    cut = channel_of(bins=EDGES, data={"file": table, "weight": "w", "where": "x > 1"})
    assert cut.counts == pytest.approx(SUMS * [0, 1, 1])


@pytest.mark.parametrize("make", TABLES[:3])
def test_a_missing_value_is_named(make):
    with pytest.raises(likespec.InputError, match="column 'x'"):
        channel_of(bins=EDGES, data=make({"x": [0.5, None, 1.5]}))


def test_a_histogram_brings_its_edges_variances_and_overflow(tmp_path):
    with uproot.recreate(tmp_path / "h.root") as file:
        file["h"] = weighted()
    with uproot.open(tmp_path / "h.root") as file:
        for histogram in (weighted(), file["h"]):
            channel = channel_of(data=histogram)
            assert channel.edges.tolist() == EDGES.tolist()
            assert np.array([channel.counts, channel.squared_weights]) == pytest.approx(np.array([SUMS, SQUARES]))
            assert channel_of(data=histogram, overflow=True).counts.sum() == pytest.approx(COLUMNS["w"].sum())


def test_a_numpy_histogram_holds_counts():
    counts, edges = np.histogram(COLUMNS["x"], EDGES)
    channel = channel_of(data=(counts, edges))
    assert (channel.counts.tolist(), channel.edges.tolist()) == (counts.tolist(), EDGES.tolist())


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"data": weighted("Double")}, "has not kept its variances"),
        ({"data": (SUMS, EDGES)}, "has not kept its variances"),
        ({"data": weighted(edges=[0, 1, 3, 4]), "bins": EDGES}, "has an edge at 3 where the channel has 2"),
        ({"data": weighted(), "kind": "unbinned"}, "this is a histogram"),
        ({"data": hist.Hist.new.StrCat(["a", "b", "c"]).Double()}, "axis of categories"),
        ({"data": pl.DataFrame(COLUMNS).lazy(), "bins": EDGES}, "collect a lazy one"),
    ],
)
def test_what_would_be_misread_is_refused(keys, words):
    with pytest.raises(likespec.InputError, match=words):
        channel_of(**keys)


def test_named_axes_must_be_in_the_order_of_the_observables():
    def expected(template):
        channel = {"kind": "binned", "observable": ["x", "y"], "bins": [2, 2], "data": [0, 3, 0, 0]}
        channel["signal"] = {"s": {"template": template, "scale": "k"}}
        spec = {"likespec": 1, "observables": {name: {"range": [0, 2]} for name in "xy"}, "parameters": {"k": 1}}
        return likespec.load(spec | {"channels": {"c": channel}}).expected("c").tolist()

    swapped = hist.Hist.new.Reg(2, 0, 2, name="y").Reg(2, 0, 2, name="x").Double().fill(x=[0.5], y=[1.5])
    with pytest.raises(likespec.InputError, match="has the axis 'y' where the channel has 'x'"):
        expected(swapped)
    assert expected(swapped.project("x", "y")) == [0, 1, 0, 0]


def test_a_series_is_no_file():
    with pytest.raises(likespec.InputError, match="give it without 'file'") as refusal:
        channel_of(bins=EDGES, data={"file": pd.Series(COLUMNS["x"])})
    assert len(refusal.value.problems) == 1
