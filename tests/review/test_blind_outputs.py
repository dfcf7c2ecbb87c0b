"""Changing the hidden data, in their values or their number, changes no byte of any output."""

import json
import os
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import likespec
from likespec.cli.main import main

SPEC = """likespec: 1
poi: mu
observables: {x: {range: [0, 4]}}
parameters: {mu: 1, k: 1}
TABLES
channels:
  control: {kind: binned, observable: x, bins: 1, data: CONTROL, background: {b: {yield: 10 * k, shape: uniform}}}
  search:
    observable: x
    signal: {s: {yield: 9 * mu, shape: {normal: {mean: 1.5, sigma: 0.15}}}}
    background: {b: {yield: 20 * k, shape: uniform}}
    SEARCH
inferences:
  best: {kind: fit}
  excess: {kind: significance, method: toys, toys: 20}
"""
EVENTS, SHARED = "{file: events.csv, where: region == 1}", "{file: events.csv, where: region == 0}"
BINNED, WINDOW = ["kind: binned", "bins: 4"], "blind: {range: [1, 2]}"
# The data of the control region, and the keys of the blind one.
LAYOUTS = {
    "inline bins": ("[12]", [*BINNED, "blind: {bins: [1]}", "data: [5, COUNT, 6, 7]"]),
    "inline channel": ("[12]", [*BINNED, "blind: true", "data: [5, COUNT, 6, 7]"]),
    "table": ("[12]", [*BINNED, "blind: {above: 20%}", "data: bins.n"]),
    "definition": ("[12]", [*BINNED, "blind: true", "data: observed"]),
    "sideband": ("{file: events.csv, column: 4 * (x - 3)}", ["kind: unbinned", WINDOW, f"data: {EVENTS}"]),
    "counts": ("[12]", [*BINNED, "blind: {above: 20%}", "data: {file: bins.csv, counts: n}"]),
    "weighted": (SHARED, [*BINNED, WINDOW, f"data: {EVENTS.replace('}', ', weight: w}')}"]),
    "events": (SHARED, ["kind: unbinned", WINDOW, f"data: {EVENTS}"]),
    "shared file": (SHARED, ["kind: unbinned", "blind: true", f"data: {EVENTS}"]),
    "tree": (SHARED.replace("csv", "root"), [*BINNED, WINDOW, f"data: {EVENTS.replace('csv', 'root')}"]),
    "histogram": ("{file: events.root, name: control}", [*BINNED, WINDOW, "data: {file: events.root, name: search}"]),
}
RUN = ["spec.yaml", "--jobs", "1"]
COMMANDS = [
    ["validate", "spec.yaml"],
    ["explain", "spec.yaml", "--full"],
    ["run", *RUN, "--json", "out.json", "--csv", "out.csv"],
    ["lock", *RUN],
    ["run", *RUN, "--locked", "--only", "best"],
    ["generate", "spec.yaml"],
    ["diff", "open.yaml", *RUN, "--results", "--full"],
    ["convert", "spec.yaml", "--to", "pyhf"],
    ["convert", "spec.yaml", "--to", "hs3"],
    ["run", *RUN, "--set", "k=-9"],
]
FIGURES = [["run", *RUN, "--only", "best", "--report", "out.html", "--plots", "plots"]]
FEW, MANY = [(1.2, 1.0)], [(1 + i / 400, 0.5 + i % 3) for i in range(1, 320)]


def write_inputs(layout, hidden, control=12):
    """`hidden` has the place and the weight of each hidden event."""
    rows = [(1, x, w) for x, w in hidden] + [(1, x, 2) for x in (0.5, 2.5, 3.5) * 6] + [(0, 1.5, 1)] * control
    Path("events.csv").write_text("region,x,w\n" + "".join(f"{r},{x!r},{w!r}\n" for r, x, w in rows))
    Path("bins.csv").write_text(f"n\n5\n{len(hidden)}\n6\n7\n")
    data, keys = LAYOUTS[layout]
    if "root" in data:
        import uproot

        with uproot.recreate("events.root") as file:
            file.mktree("events", {"region": float, "x": float})
            file["events"].extend(dict(zip(("region", "x"), np.array(rows).T.copy(), strict=False)))
            file["control"] = np.array([float(control)]), np.array([0.0, 4])
            file["search"] = np.array([5.0, len(hidden), 6, 7]), np.arange(5.0)
    text = SPEC.replace("CONTROL", data).replace("SEARCH", "\n    ".join(keys)).replace("COUNT", str(len(hidden)))
    text = text.replace("TABLES", "tables: {bins: {file: bins.csv}}" * (layout == "table"))
    text += f"define: {{observed: [5, {len(hidden)}, 6, 7]}}\n" * (layout == "definition")
    if layout == "weighted":  # such data have no likelihood for a test
        text = text.partition("  excess")[0]
    Path("spec.yaml").write_text(text.replace("[12]", f"[{control}]"))
    Path("open.yaml").write_text(re.sub(r"    blind: .*\n", "", text))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Empties the working folder, whose path thus stays the same."""
    monkeypatch.chdir(tmp_path)

    def emptied():
        for path in tmp_path.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    return emptied


def outputs(commands, capsys):
    inputs = set(Path().iterdir())
    printed = [(main(command), *capsys.readouterr()) for command in commands]
    return printed, {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and path not in inputs}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_command(folder, capsys, layout):
    seen = []
    for hidden in (FEW, MANY):
        folder()
        write_inputs(layout, hidden)
        seen.append(outputs(COMMANDS + FIGURES * (layout in ("events", "inline bins")), capsys))
    assert seen[0] == seen[1]
    assert [status for status, *_ in seen[0][0]][:9] == [0, 0, 0, 0, 0, 0, 1, 2, 2]


@pytest.mark.parametrize("layout", ["weighted", "events", "counts"])
@settings(max_examples=6, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(hidden=st.lists(st.tuples(st.floats(1, 2, exclude_max=True), st.floats(-5, 5)), max_size=30))
def test_python_and_the_keys_of_checkpoints(folder, layout, hidden):
    from likespec.workers.digest import digest

    seen = []
    for events in (FEW, hidden):
        write_inputs(layout, events)
        analysis = likespec.load("spec.yaml")
        results = analysis.run("best")
        seen.append([results.to_json(), repr(results["best"]), analysis.nll(), digest(analysis.likelihood())])
        seen[-1].append(pickle.dumps(analysis.likelihood().observed))
    assert seen[0] == seen[1]


@pytest.mark.parametrize("layout", ["inline bins", "shared file"])
def test_a_lock_still_notices_the_open_data(folder, capsys, layout):
    write_inputs(layout, FEW)
    assert main(["lock", *RUN]) == 0
    write_inputs(layout, MANY)
    assert main(["run", *RUN, "--locked"]) == 0
    write_inputs(layout, MANY, control=13)
    assert main(["run", *RUN, "--locked"]) == 1
    assert re.search(r"the input '(spec.yaml|events.csv)' changed", capsys.readouterr().err)


@pytest.mark.parametrize(
    ("old", "new"), [("{bins: [1]}", "{bins: [2]}"), ("true", "{bins: [1]}"), ("{bins: [1]}", "false")]
)
def test_a_locked_run_stops_before_it_opens_a_bin(folder, capsys, old, new):
    write_inputs("inline bins", FEW)
    text = Path("spec.yaml").read_text()
    Path("spec.yaml").write_text(text.replace("{bins: [1]}", old))
    assert main(["lock", *RUN]) == 0
    capsys.readouterr()
    Path("spec.yaml").write_text(text.replace("{bins: [1]}", new))
    assert main(["run", *RUN, "--locked"]) == 1
    out, err = capsys.readouterr()
    assert (out, "blind" in err) == ("", True)


def test_the_cache_knows_no_file_with_hidden_events(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("LIKESPEC_CACHE", str(cache := tmp_path / "cache"))
    write_inputs("tree", MANY)
    os.utime("events.root", (1e9, 1e9))  # a file that was only just written is never cached

    def kept():
        return sum(path.stat().st_size for path in cache.rglob("*") if path.is_file())

    likespec.load("spec.yaml")
    while_blind = kept()
    likespec.load("open.yaml")
    assert while_blind == 0 < kept()


def test_a_model_of_another_program(folder):
    sample = {"name": "s", "data": [100], "modifiers": [{"name": "mu", "type": "normfactor", "data": None}]}
    spec = {
        "likespec": 1,
        "include": [{"file": "model.json", "blind": ["secret"]}],
        "inferences": {"a": {"kind": "fit"}},
    }
    seen = []
    for count in (7, 1400):
        workspace = {
            "version": "1.0.0",
            "channels": [{"name": "secret", "samples": [sample]}],
            "observations": [{"name": "secret", "data": [count]}],
            "measurements": [{"name": "only", "config": {"poi": "mu", "parameters": []}}],
        }
        Path("model.json").write_text(json.dumps(workspace))
        seen.append(likespec.load(spec).run().to_json())
    assert seen[0] == seen[1]
