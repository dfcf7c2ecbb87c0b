"""What joint shapes refuse, and with which reason."""

import numpy as np
import pytest

from likespec.problems import InputError
from small_specs import one_channel

OBSERVABLES = {name: {"range": [0, 1]} for name in "xyz"} | {"t": {"range": [0, np.inf]}, "tag": {"values": [1, -1]}}
COLUMNS = {"columns": {name: [0.3, 0.6] for name in ("x", "y", "z", "t", "error")} | {"tag": [1, -1]}}
NORMAL = {"normal": {"mean": "a", "sigma": 1}}
TAGGED = {"formula": "2 + a * tag"}


@pytest.mark.parametrize(
    ("names", "shape", "more", "message"),
    [
        ("xy", {"formula": "x - a * y"}, {}, "is negative at x = 0, y = 0.01"),
        ("xy", {"formula": "sqrt(x - y) + a"}, {}, "is not a number at x = "),
        ("xy", {"formula": "a / abs(x - y - 0.1234)"}, {}, "does not converge"),
        ("xt", {"formula": "a + x / (1 + t)"}, {}, "does not converge"),
        ("xy", {"formula": "1 + a * x", "efficiency": "y - 0.1"}, {}, "is negative at"),
        ("xyz", {"formula": "1 + (x + y + z > a)"}, {}, "move with the parameters in x, y, z"),
        ("xy", {"product": {"x": NORMAL, "x, y": "uniform"}}, {}, "two shapes for 'x'"),
        (["x", "y", "tag"], {"product": {"x": TAGGED, "y": TAGGED}}, {}, "both use 'tag'"),
        (["tag"], NORMAL, {}, "'tag' is discrete"),
        ("x", {"sum": [{"fraction": "a", "efficiency": "x"} | NORMAL, NORMAL]}, {}, "'efficiency' belongs beside"),
        ("x", NORMAL, {"given": ["a"]}, "'a' is a parameter"),
        ("x", NORMAL, {"given": ["x"]}, "listed twice"),
        ("x", NORMAL, {"given": ["missing"]}, "missing"),
        ("x", NORMAL, {"given": ["error"], "normalise_on": COLUMNS}, "cannot stand beside 'given'"),
        ("x", NORMAL, {"given": ["error"], "fit_ranges": [[0, 0.5]]}, "cannot stand beside 'given'"),
        ("x", NORMAL, {"normalise_on": [2, 3]}, "no simulated events"),
        ("xy", {"histogram": {"contents": [[1, 2], [3, -4]]}}, {}, "cannot be negative"),
        ("xy", {"histogram": {"contents": [[1, 2], [3]]}}, {}, "as long as the first"),
        ("xy", {"histogram": {"contents": [1, 2, 3, 4]}}, {}, "how many bins each observable has"),
        (
            "xy",
            {"histogram": {"contents": [[1, 2, 3]] * 2, "edges": [3, 2]}},
            {},
            "has 2 × 3 bins, but the histogram has 3 × 2",
        ),
        (["x", "tag"], {"histogram": {"contents": [[1, 2]] * 2}}, {}, "list them in rising order"),
        ("xy", "uniform", {"kind": "binned", "bins": 4}, "one entry for each of x, y"),
        ("xy", "uniform", {"kind": "binned"}, "needs 'bins'"),
        ("xy", "uniform", {"kind": "binned", "bins": [10**4, 10**4]}, "limit"),
        ("xt", {"formula": "exp(-t - a * x * t)"}, {"kind": "binned", "bins": [2, [0, 1, np.inf]]}, "without an end"),
    ],
)
def test_bad_input(names, shape, more, message):
    channel = {"kind": "unbinned", "observable": list(names), "data": COLUMNS}
    with pytest.raises(InputError, match=message):
        one_channel(
            channel | {"signal": {"s": {"yield": "2 * a", "shape": shape}}} | more, {"a": 0.5}, observables=OBSERVABLES
        )
