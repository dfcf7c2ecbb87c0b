import pytest

from likespec.documents import bindings_of
from likespec.problems import InputError


@pytest.mark.parametrize(
    ("sweep", "points"),
    [
        ("{a: [1, 2.0], b: [x, 0.5]}", [{"a": a, "b": b} for a in (1, 2) for b in ("x", 0.5)]),
        ("{s: signals}", [{"s.m": 500, "s.tag": "low"}, {"s.m": 600, "s.tag": "high"}]),
        ("{s: {file: signals.csv, where: m > 500}}", [{"s.m": 600, "s.tag": "high"}]),
        ("{m: {file: signals.csv, column: m}}", [{"m": 500}, {"m": 600}]),
    ],
)
def test_points(load, write, sweep, points):
    write("signals.csv", "m,tag\n500,low\n600,high\n")
    assert load(f"tables: {{signals: {{file: signals.csv}}}}\nsweep: {sweep}").points == points


def test_what_the_sweep_does_not_touch_is_the_same_object(load):
    documents = load("""
        sweep: {mass: [30, 50]}
        parameters: {mu: {value: 1, label: mass scale}}
        channels:
          c$(i):
            for: {i: [1, 2]}
            kind: counting
            data: 4
            signal:
              filled: {yield: $(mass + i)}
              bound: {yield: mass * mu}
            background:
              flat: {yield: i * massive}
    """)
    first, second = (documents.document(index).content for index in (0, 1))
    assert "sweep" not in second
    assert first["parameters"] is second["parameters"]
    assert first["channels"]["c2"]["background"] is second["channels"]["c2"]["background"]
    assert bindings_of(second["channels"]["c2"]["background"]["flat"]) == {"i": 2}
    signals = [content["channels"]["c2"]["signal"] for content in (first, second)]
    assert [signal["filled"]["yield"] for signal in signals] == [32, 52]
    assert [bindings_of(signal["bound"]) for signal in signals] == [{"mass": 30, "i": 2}, {"mass": 50, "i": 2}]
    assert signals[1]["bound"].place.within == "at mass = 50, row i = 2"


def test_a_table_that_follows_the_sweep_touches_whatever_uses_it(load, write):
    write("t1.csv", "x\n10\n")
    write("t2.csv", "x\n20\n")
    documents = load("""
        sweep: {k: [1, 2]}
        tables: {moving: {file: t$(k).csv}, still: {columns: {x: [1]}}}
        define:
          vector: {value: 2 * moving.x}
          other: {value: 2 * still.x}
          row: {for: {r: moving}, value: [r.x]}
    """)
    first, second = documents.document(0), documents.document(1)
    assert second.tables["moving"].column("x").tolist() == [20]
    assert first.tables["still"] is second.tables["still"]
    assert first.content["define"]["vector"] is not second.content["define"]["vector"]
    assert first.content["define"]["other"] is second.content["define"]["other"]
    assert bindings_of(second.content["define"]["row"]["value"]) == {"r.x": 20}


def test_a_bad_point_is_refused_every_time_and_spares_the_others(load, write):
    write("1.yaml", "likespec: 1")
    write("2.yaml", "likespec: 1\nparameters: {a: true}")
    write("3.yaml", "likespec: 1\nparameters: {a: 3}")
    documents = load("sweep: {k: [1, 2, 3]}\ninclude: [$(k).yaml]")
    for _ in range(2):
        with pytest.raises(InputError, match="not true"):
            documents.document(1)
    assert documents.document(2).content["parameters"] == {"a": 3}
