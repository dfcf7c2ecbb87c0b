"""No name that a user chooses changes a number."""

import json
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose

import likespec
from likespec.cli.main import main
from likespec.review.reach import yields_at

ROLES = ("x", "column", "theta", "mu", "definition", "channel", "signal", "background", "group", "fit", "limit")
AWKWARD = ("counts", "passed", "nan", "weight", "variance", "measured", "auxiliary", "trials", "from", "x")
AWKWARD += ("#weights", "#0", "#x", "A", "zz")
KINDS = ("counting", "binned", "unbinned", "gaussian", "binomial")


def spec_with(kind, names):
    n, q = names, {role: f"`{name}`" for role, name in names.items()}
    signal = {"yield": q["definition"]}
    background = {"yield": 20, "systematics": {n["theta"]: "10%"}}
    shaped = {
        "observable": n["x"],
        "signal": {n["signal"]: signal | {"shape": {"normal": {"mean": 2, "sigma": 0.5}}}},
        "background": {n["background"]: background | {"shape": "uniform"}},
    }
    rows = {"data": {"columns": {n["column"]: [1, 2, 3, 4]}}}
    line = f"{q['definition']} * {q['column']} + {q['theta']}"
    channel = {
        "counting": {"data": 27, "signal": {n["signal"]: signal}, "background": {n["background"]: background}},
        "binned": shaped | {"bins": 4, "data": [4, 9, 8, 5]},
        "unbinned": shaped | {"data": [*np.linspace(0.1, 3.9, 20).tolist(), 1.7, 1.9, 2.0, 2.1, 2.4]},
        "gaussian": rows
        | {"measured": [5, 11, 14, 21], "sigma": 2, "model": line, "column_errors": {n["column"]: 0.1}},
        "binomial": rows | {"passed": [26, 29, 36, 41], "trials": 100, "model": f"0.2 + ({line}) / 100"},
    }[kind]
    return {
        "likespec": 1,
        "observables": {n["x"]: {"range": [0, 4]}},
        "parameters": {n["mu"]: 1},
        "nuisances": {n["theta"]: {"normal": {"mean": 0, "sigma": 1}, "group": n["group"]}},
        "define": {n["definition"]: f"5 * {q['mu']}"},
        "channels": {n["channel"]: {"kind": kind, **channel}},
        "inferences": {n["fit"]: {"kind": "fit"}, n["limit"]: {"kind": "limit"}},
    }


def numbers(kind, names, folder):
    folder.mkdir()
    path = folder / "spec.yaml"
    path.write_text(json.dumps(spec_with(kind, names)), encoding="utf-8")
    analysis = likespec.load(path)
    found = [*yields_at(analysis.likelihood(), {}).values(), analysis.limit().observed]
    fits = [analysis.fit()]
    for name, options in (("toy", ["--seed", "3"]), ("asimov", ["--asimov"])):
        assert main(["generate", str(path), "--output", str(folder / name), *options]) == 0
        fits.append(likespec.load(path, data=folder / name).fit())
    estimates = [fit.parameters[names[role]] for fit in fits for role in ("mu", "theta")]
    return found + [number for estimate in estimates for number in (estimate.value, estimate.error)]


@pytest.mark.parametrize("kind", KINDS)
def test_renaming_changes_no_number(kind, tmp_path):
    """The roles that reach the files of `generate` get names that look like a number, a comment or a key."""
    expected = numbers(kind, {role: f"my_{role}" for role in ROLES}, tmp_path / "plain")
    generator = random.Random(KINDS.index(kind))
    for turn, first in enumerate(
        [("nan", "#0", "#x"), ("#weights", "measured", "nan"), ("weight", "counts", "passed")]
    ):
        others = generator.sample([name for name in AWKWARD if name not in first], len(ROLES) - len(first))
        names = dict(zip(ROLES, [*first, *others], strict=True))
        found = numbers(kind, names, tmp_path / str(turn))
        assert_allclose(found, expected, rtol=1e-7, atol=1e-9, err_msg=str(names))
