"""Nothing numbers, counts or quotes the rows of a file with hidden data, and nothing else may fit those data."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import likespec

OPEN = [0.1, 0.3, 0.5, 0.6, 2.5, 2.9, 3.5, 3.7]
WINDOW, BINNED = {"blind": {"range": [1, 2]}}, {"kind": "binned", "bins": 4}
COUNTS = BINNED | {"data": {"file": "counts.csv", "counts": "n"}}
SIDEBANDS = {"fit_ranges": [[0, 1], [2, 4]]}


def channel(**keys):
    flat = {"b": {"yield": "n", "shape": "uniform"}}
    return {"kind": "unbinned", "observable": "x", "data": {"file": "events.csv"}, "background": flat} | keys


def save(name, channels, **more):
    spec = {"likespec": 1, "observables": {"x": {"range": [0, 4]}}, "parameters": {"n": 8}, "channels": channels}
    Path(name).write_text(json.dumps(spec | {"inferences": {"best": {"kind": "fit"}}} | more))
    return name


def taking(name):
    return {"n": 8, "m": {"from": {"spec": name, "inference": "best", "parameter": "n"}, "fixed": True}}


def write_events(hidden, last=""):
    Path("events.csv").write_text("x,w\n" + "".join(f"{x},2\n" for x in [1.5] * hidden + OPEN) + last)
    columns = {"x": [1.5] * hidden + OPEN, "w": [2.0] * (hidden + len(OPEN) - 1) + [np.nan]}
    parquet.write_table(pa.table(columns), "events.parquet")
    Path("counts.csv").write_text(f"n,other\n4,1\n{hidden},2\n2,3\n2,4\n")


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_events(3)


@pytest.mark.parametrize("kind", [{}, BINNED], ids=["unbinned", "binned"])
@pytest.mark.parametrize(
    ("data", "last"),
    [
        ({"file": "events.csv"}, "oops,2\n"),
        ({"file": "events.csv"}, "0.2\n0.2,2\n"),
        ({"file": "events.csv", "weight": "w"}, "1.5,HIDDEN events\n" * 2),
        ({"file": "events.csv", "weight": "log(w)"}, "0.2,-1\n"),
        ({"file": "events.parquet", "weight": "w"}, ""),
    ],
)
def test_a_mistake_in_the_file_reads_the_same(kind, data, last):
    messages = set()
    for hidden in (3, 11):
        write_events(hidden, last.replace("HIDDEN", str(hidden)))
        with pytest.raises(likespec.InputError, match="not named, since the file holds blind data") as error:
            likespec.load(save("spec.yaml", {"c": channel(**WINDOW, **kind, data=data)}))
        messages.add(str(error.value))
    assert len(messages) == 1


def test_notes_count_no_hidden_rows_even_those_of_an_earlier_spec():
    save("side.yaml", {"side": channel()}, observables={"x": {"range": [2, 4]}})
    outputs = set()
    for hidden in (0, 11):
        write_events(hidden, "#0.2,2\n0.2,2\n")
        results = likespec.load(save("spec.yaml", {"c": channel(**WINDOW)}, parameters=taking("side.yaml"))).run()
        assert results["best"].parameters["m"].value == pytest.approx(4, abs=1e-3)
        outputs.add(results.to_json())
    assert len(outputs) == 1


def test_sweights_have_no_row_numbers():
    hidden, shown = ({"file": "events.csv", "where": f"x {sign} 1.5"} for sign in ("==", "!="))
    spec = save("spec.yaml", {"a": channel(blind=True, data=hidden), "b": channel(data=shown)})
    assert list(likespec.load(spec).sweights(channel="b").arrays) == ["weight.b", "event.x"]


@pytest.mark.parametrize("where", ["beside", "earlier", "two specs down"])
@pytest.mark.parametrize(
    ("blind", "exposing", "harmless"),
    [
        (WINDOW, BINNED, BINNED | SIDEBANDS),
        (WINDOW | BINNED, {}, SIDEBANDS),
        ({"blind": True, "data": {"file": "events.csv", "where": "x == 1.5"}}, {}, SIDEBANDS),
        (WINDOW | COUNTS, COUNTS, COUNTS | SIDEBANDS),
        ({"blind": True} | COUNTS, COUNTS | SIDEBANDS, COUNTS | {"data": {"file": "counts.csv", "counts": "other"}}),
    ],
)
def test_nothing_else_may_fit_hidden_data(where, blind, exposing, harmless):
    def load(keys):
        if where == "beside":
            return likespec.load(save("spec.yaml", {"c": channel(**blind), "d": channel(**keys, validation=True)}))
        source = save("first.yaml", {"d": channel(**keys)})
        if where == "two specs down":
            source = save("second.yaml", {"e": channel(data=[0.2, 0.4])}, parameters=taking(source))
        return likespec.load(save("spec.yaml", {"c": channel(**blind)}, parameters=taking(source)))

    with pytest.raises(likespec.InputError, match=r"the channel 'd'.* uses data that are hidden here"):
        load(exposing)
    assert load(harmless).fit().status == "ok"


def test_no_template_may_hold_hidden_events():
    def load(**cut):
        background = {"b": {"template": {"file": "events.csv", **cut}}, "f": {"template": [1] * 4, "scale": "n"}}
        return likespec.load(save("spec.yaml", {"c": channel(**WINDOW, **BINNED, background=background)}))

    with pytest.raises(likespec.InputError, match="the template of 'b' in 'c' uses data that are hidden"):
        load()
    assert load(where="x > 2").fit().status == "ok"
