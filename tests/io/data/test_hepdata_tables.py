"""HEPData's YAML as columns and as a matrix."""

import json

import numpy as np
import pytest

import likespec
from likespec.io.data.files import DataFiles

TABLE = """independent_variables:
- header: {name: pt, units: GeV}
  values: [{low: 0, high: 10}, {low: 10, high: 30}]
dependent_variables:
- header: {name: xs}
  values:
  - value: 4
    errors: [{symerror: 25%, label: stat}, {asymerror: {plus: 0.3, minus: -0.1}, label: jes}]
  - value: '1e1'
    errors: [{symerror: 2, label: stat}]
"""
TRIANGLE = """independent_variables:
- {header: {name: a}, values: [{low: 0, high: 10}, {low: 10, high: 30}, {low: 10.0, high: 30}]}
- {header: {name: b}, values: [{low: 0, high: 10}, {low: 0, high: 10}, {low: 10, high: 30}]}
dependent_variables:
- {header: {name: covariance}, values: [{value: 1}, {value: 0.5}, {value: 4}]}
"""


def test_bins_and_errors_become_columns(tmp_path):
    (tmp_path / "t.yaml").write_text(TABLE)
    table = DataFiles().table(tmp_path / "t.yaml")
    expected = {"pt": [5, 20], "pt high": [10, 30], "xs": [4, 10], "stat": [1, 2], "xs jes -": [-0.1, 0]}
    assert {name: table.numbers(name).tolist() for name in expected} == expected
    with pytest.raises(likespec.InputError, match="not symmetric"):
        table.numbers("jes")


def test_an_average_with_a_covariance_from_one_triangle(tmp_path):
    (tmp_path / "t.yaml").write_text(TABLE)
    (tmp_path / "c.yaml").write_text(TRIANGLE)
    channel = {"kind": "gaussian", "data": {"file": tmp_path / "t.yaml"}, "measured": "xs", "model": "mean"}
    channel["covariance"] = {"file": tmp_path / "c.yaml"}
    mean = (
        likespec.load({"likespec": 1, "parameters": {"mean": 1}, "channels": {"c": channel}}).fit().parameters["mean"]
    )
    weights = np.linalg.solve([[1, 0.5], [0.5, 4]], [1, 1])
    assert (mean.value, mean.error) == pytest.approx((weights @ [4, 10] / weights.sum(), weights.sum() ** -0.5))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TABLE.replace(", {low: 10, high: 30}", ""), "'xs' has 2 values, but the variable before it has 1"),
        (TABLE.replace("'1e1'", "'-'"), r"t.yaml:9.*column 'xs'"),
        (TABLE + "---\n" + TABLE, "holds 2 HEPData tables"),
        ("name: Table 1\ndata_file: t1.yaml\n", "name one of the files that it lists"),
        ("a: " + "[" * 30 + "]" * 30, "nested more deeply"),
    ],
    ids=["short", "missing", "two", "index", "deep"],
)
def test_mistakes_are_named(tmp_path, text, words):
    (tmp_path / "t.yaml").write_text(text)
    with pytest.raises(likespec.InputError, match=words):
        DataFiles().table(tmp_path / "t.yaml").numbers("xs")


def test_a_response_whose_bins_fall_is_refused(tmp_path):
    def read(rows):
        pairs = [(row, column) for row in rows for column in (0, 1)]
        axes = [{"header": {"name": n}, "values": [{"value": pair[i]} for pair in pairs]} for i, n in enumerate("rt")]
        entries = [{"header": {"name": "p"}, "values": [{"value": 2 * row + column} for row, column in pairs]}]
        (tmp_path / "m.yaml").write_text(json.dumps({"independent_variables": axes, "dependent_variables": entries}))
        return DataFiles().matrix(tmp_path / "m.yaml", None, False, False).tolist()

    assert read([0, 1]) == [[0, 1], [2, 3]]
    with pytest.raises(likespec.InputError, match=r"the bins of 'r' .* do not rise"):
        read([1, 0])
