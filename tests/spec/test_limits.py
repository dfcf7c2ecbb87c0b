"""docs/limits.md states the limits that the code has, and each is refused where it says."""

import re
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from likespec.problems import InputError

ROOT = Path(__file__).parents[2]
SQUARE = f"{{i: {list(range(230))}, j: {list(range(230))}}}"
UNITS = {"MiB": 2**20, "GiB": 2**30}
ROWS = re.findall(r"\| ([\d,]+) ?(\w*)[^|\n]* \| `([\w.]+)\.(M\w+)` \|", (ROOT / "docs/limits.md").read_text("utf-8"))


@pytest.mark.parametrize(("number", "unit", "module", "name"), ROWS, ids=[f"{row[2]}.{row[3]}" for row in ROWS])
def test_the_page_gives_the_value_in_the_code(number, unit, module, name):
    assert getattr(import_module(f"likespec.{module}"), name) == int(number.replace(",", "")) * UNITS.get(unit, 1)


def test_the_page_has_every_limit_on_input():
    package = ROOT / "engine/likespec"
    in_code = {
        (".".join(path.relative_to(package).with_suffix("").parts), name)
        for folder in ("expressions", "fit", "io", "numerics", "spec")
        for path in (package / folder).rglob("*.py")
        for name in re.findall(r"^(MAX_\w+) =", path.read_text("utf-8"), re.MULTILINE)
    }
    assert in_code == {(module, name) for _, _, module, name in ROWS}


def polynomial(coefficients):
    signal = f"{{s: {{yield: 1, shape: {{chebyshev: {{coefficients: {coefficients}}}}}}}}}"
    channel = f"{{kind: unbinned, observable: x, data: [1], signal: {signal}}}"
    return f"observables: {{x: {{range: [0, 2]}}}}\nparameters: {{v: {[0] * 101}}}\nchannels: {{c: {channel}}}"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (polynomial([0] * 101), "this asks for 101 coefficients, more than the limit of 100"),
        (polynomial("v"), "this asks for 101 coefficients, more than the limit of 100"),
        (
            "parameters:" + "".join(f"\n  {name}$(i)_$(j): {{for: {SQUARE}, value: 1}}" for name in "ab"),
            "this makes 105,800 parameters, more than the limit of 100,000",
        ),
        (
            {"parameters": {"a": 1}, "define": {"v": [f"a + {i}" for i in range(2001)]}},
            "this asks for 2,001 different items that vary, more than the limit of 2,000",
        ),
        (
            {"parameters": {"a": 1}, "inferences": {"s": {"kind": "scan", "values": np.ones(100_001)}}},
            "this asks for 100,001 points, more than the limit of 100,000",
        ),
    ],
    ids=["listed coefficients", "vector of coefficients", "looped parameters", "varying items", "scan values"],
)
def test_past_a_limit(build, spec, message):
    with pytest.raises(InputError, match=message):
        build(spec)


@pytest.mark.parametrize(
    ("limit", "text", "message"),
    [
        ("MAX_LIST_ITEMS", "[1, 2, 3, 4]", "this list is longer than the limit of 3 items; keep the values in a file"),
        ("MAX_MAPPING_KEYS", "{a: 1, b: 2, c: 3, d: 4}", "this mapping has more than the limit of 3 keys"),
    ],
)
def test_too_much_written_out(build, monkeypatch, limit, text, message):
    monkeypatch.setattr(f"likespec.spec.source.yaml_reader.{limit}", 3)
    with pytest.raises(InputError, match=f"spec.yaml:1:9: {message}"):
        build(f"define: {text}")


def test_the_list_of_a_loop_is_not_counted_for_each_row(build):
    assert len(build(f"define:\n  d$(i): {{for: {{i: {list(range(3000))}}}, value: 1}}").definitions) == 3000


def test_a_mistake_in_every_row_is_shown_for_a_few(build):
    with pytest.raises(InputError) as caught:
        build(f"define:\n  d$(i):\n    for: {{i: {list(range(500))}}}\n    value: x_$(i)")
    assert [problem.message for problem in caught.value.problems] == [
        "there may be more mistakes, which were not looked for",
        "unknown name 'x_0'",
        "unknown name 'x_1'",
        "unknown name 'x_2', and more rows have mistakes here",
    ]
