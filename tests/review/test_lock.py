import copy
import json
import re
import shutil
import sys
from functools import cache
from pathlib import Path

import pytest

import likespec
from every_kind import every_kind, with_toys
from likespec.cli.main import main
from likespec.review.lock_changes import lock_changes
from likespec.review.lock_file import lock_of, lock_text

SPEC = """likespec: 1
parameters: {rate: {value: 90, min: 0}}
define: {time: 1}
channels:
  counter:
    kind: counting
    data: {file: counts.csv, counts: n}
    signal: {source: {yield: rate * time}}
inferences:
  best: {kind: fit}
  range: {kind: interval, method: asymptotic}
"""
SAME_SPEC = """# The same, laid out in another way.
likespec: 1
title: Now with a title
channels:
  counter: {signal: {source: {yield: "rate*time"}}, kind: counting, data: {counts: n, file: counts.csv}}
define:
  time: 1.0
parameters:
  rate: {min: 0, value: 9e1}   # a guess
inferences:
  range: {method: asymptotic, kind: interval}
  best: {kind: fit, description: The best value}
"""
LOCK = Path("spec.yaml.lock")
ERROR = re.compile(r'"error": [\d.]+')


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs likespec in a folder with a locked spec, and gives the exit status and standard error."""

    def call(*arguments):
        status = main([*arguments, "spec.yaml", "--jobs", "1"])
        return status, capsys.readouterr().err

    monkeypatch.chdir(tmp_path)
    Path("spec.yaml").write_text(SPEC)
    Path("counts.csv").write_text("n\n100\n")
    assert call("lock") == (0, "")
    return call


def edit(path, old, new):
    text = Path(path).read_text()
    changed = old.sub(new, text) if isinstance(old, re.Pattern) else text.replace(old, new)
    assert changed != text
    Path(path).write_text(changed)


def test_a_lock_is_short_and_holds_the_closed_form(command):
    lock = json.loads(LOCK.read_text())
    assert lock["results"]["best"]["parameters"] == {"rate": pytest.approx({"value": 100, "error": 10}, rel=1e-3)}
    assert list(lock["inputs"]) == ["counts.csv", "spec.yaml"]
    assert "correlation" not in LOCK.read_text()
    assert command("run", "--locked") == (0, "likespec: this run agrees with spec.yaml.lock\n")


def test_comments_layout_and_line_ends_change_nothing(command):
    before = LOCK.read_bytes()
    Path("spec.yaml").write_text(SAME_SPEC, newline="\r\n")
    Path("counts.csv").write_bytes(b"n\r\n100\r\n")
    assert command("run", "--locked")[0] == 0
    assert command("lock")[0] == 0
    assert LOCK.read_bytes() == before


@pytest.mark.parametrize(
    ("path", "old", "new", "words"),
    [
        ("counts.csv", "100", "121", "best: parameters.rate.value was 100.0, and is now 121.0 (tolerance 0.11)"),
        ("counts.csv", "100", "100.001", "the input 'counts.csv' changed"),
        ("spec.yaml", "min: 0", "min: 1", "the input 'spec.yaml' changed"),
        ("spec.yaml", "  best: {kind: fit}\n", "", "the inference 'best' was removed"),
        ("spec.yaml", "inferences:", "inferences:\n  again: {kind: fit}", "the inference 'again' was added"),
        ("spec.yaml", "{kind: fit}", "{kind: breakdown}", "best: the kind was fit, and is now breakdown"),
        ("spec.yaml", "asymptotic", "toys, toys: 200", "range: the method was asymptotic, and is now"),
        ("spec.yaml", "asymptotic", "asymptotic, cl: 0.683", "range: the option cl was absent, and is now 0.683"),
        ("spec.yaml", "asymptotic", "asymptotic, seed: 2", "range: the option seed was 1, and is now 2"),
        ("spec.yaml", "counting", "counting\n    blind: true", "the channel 'counter' is now blind"),
        (LOCK, '"value": 100.0, "error"', '"value": 100.11, "error"', "best: parameters.rate.value was 100.11"),
        (LOCK, ERROR, '"error": 10.11', "best: parameters.rate.error was 10.11"),
        (LOCK, ERROR, '"error": null', "best: parameters.rate.error was null"),
        (LOCK, '"lower"', '"other"', "range: lower was absent"),
    ],
)
def test_what_moved_is_named(command, path, old, new, words):
    edit(path, old, new)
    status, said = command("run", "--locked")
    assert status == 1
    assert words in said


def test_a_hundredth_of_an_error_is_allowed(command):
    edit(LOCK, '"value": 100.0', '"value": 100.09')
    edit(LOCK, ERROR, '"error": 9.91')
    assert command("run", "--locked")[0] == 0


def test_other_versions_are_a_note(command):
    edit(LOCK, '"numpy": "', '"numpy": "1.')
    status, said = command("run", "--locked")
    assert status == 0
    assert "note: the version of numpy was 1." in said


def test_only_checks_those_inferences_and_all_inputs(command):
    edit(LOCK, ERROR, '"error": 12.0')
    assert [command("run", "--locked", "--only", name)[0] for name in ("range", "best")] == [0, 1]
    edit("counts.csv", "100", "100.001")
    assert command("run", "--locked", "--only", "range")[0] == 1


def test_set_values_are_locked(command):
    assert command("lock", "--set", "time=2")[0] == 0
    assert command("run", "--locked", "--set", "time=2")[0] == 0
    assert "--set time was 2.0, and is now absent" in command("run", "--locked")[1]


def test_sweeps(command):
    edit("spec.yaml", "define: {time: 1}", "sweep: {time: [1, 2]}")
    assert "best: the sweep was added" in command("run", "--locked")[1]
    assert [command(*arguments)[0] for arguments in (["lock"], ["run", "--locked"])] == [0, 0]
    edit(LOCK, '"value": 50.0, "error"', '"value": 51.0, "error"')
    edit("spec.yaml", "[1, 2]", "[2, 4]")
    status, said = command("run", "--locked")
    assert status == 1
    assert "best at time = 2: parameters.rate.value was 51.0, and is now 50.0" in said
    assert "the point time = 4 was added" in said and "the point time = 1 was removed" in said
    assert command("run", "--locked", "--at", "time=2")[0] == 2


def test_a_failure_is_not_locked_and_breaks_a_lock(command):
    before = LOCK.read_bytes()
    edit("spec.yaml", "{rate: {", "{twin: 1, rate: {")
    edit("spec.yaml", "rate * time", "rate * twin * time")
    edit("spec.yaml", "kind: interval", "kind: interval, poi: rate")
    status, said = command("lock")
    assert status == 1
    assert "no lock was written" in said and "'best' failed" in said
    assert LOCK.read_bytes() == before
    assert "best: the status was ok, and is now failed" in command("run", "--locked")[1]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: None, "there is no lock"),
        (lambda text: "", "the lock is damaged"),
        (lambda text: text[:300], "the lock is damaged"),
        (lambda text: "<<<<<<< HEAD\n" + text, "spec.yaml.lock:1:1: the lock is damaged"),
        (lambda text: "[]", "this is not a lock"),
        (lambda text: text.replace('"likespec_lock": 1', '"likespec_lock": 2'), "upgrade likespec"),
        (lambda text: text.replace('"inputs"', '"input"'), "the lock is damaged"),
        (lambda text: text.replace('"status": "ok"', '"status": 1'), "the lock is damaged at results.best.status"),
    ],
)
def test_a_missing_or_damaged_lock_is_invalid_input(command, damage, words):
    text = damage(LOCK.read_text())
    LOCK.unlink() if text is None else LOCK.write_text(text)
    status, said = command("run", "--locked")
    assert status == 2
    assert words in said
    assert [command(*arguments)[0] for arguments in (["lock"], ["run", "--locked"])] == [0, 0]


def test_neither_an_input_nor_the_lock_is_overwritten(command):
    assert command("run", "--locked", "--json", str(LOCK))[0] == 2
    LOCK.unlink()
    LOCK.symlink_to("counts.csv")
    assert command("lock")[0] == 2
    assert Path("counts.csv").read_text() == "n\n100\n"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_unicode(command):
    name = str(Path("spec.yaml").rename("d\udce9bit.yaml"))
    assert main(["lock", name, "--jobs", "1"]) == main(["run", name, "--locked", "--jobs", "1"]) == 0


def test_a_lock_of_format_1_is_still_read(tmp_path, capsys):
    """These files are never regenerated: they stand for the locks in users' repositories."""
    shutil.copytree(Path(__file__).with_name("lock_format_1"), tmp_path, dirs_exist_ok=True)
    arguments = ["run", str(tmp_path / "spec.yaml"), "--locked", "--jobs", "1"]
    assert main(arguments) == 0, capsys.readouterr().err
    edit(tmp_path / "counts.csv", "100", "101")
    assert main(arguments) == 1


def locked(spec):
    analysis = likespec.load(spec)
    return json.loads(lock_text(lock_of(analysis.spec, {}, analysis.run())))


@cache
def lock_of_every_kind():
    return locked(every_kind())


def numbers(holder):
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        if isinstance(value, dict | list):
            yield from numbers(value)
        elif isinstance(value, float):
            yield holder, key


def test_every_number_of_every_kind_is_guarded():
    old, new = copy.deepcopy(lock_of_every_kind()), lock_of_every_kind()
    unguarded = set()
    for name, result in old["results"].items():
        for holder, key in list(numbers(result)):
            value = holder[key]
            holder[key] = value + {"ensemble": 5, "posterior": 0.2}.get(name, 0.03) * (1 + abs(value))
            if not lock_changes(old, new).moved:
                unguarded.add(f"{name}.{key}")
            holder[key] = value
    errors = {f"ensemble.{name}_error" for name in ("bias", "pull_mean", "pull_width", "coverage")}
    errors |= {f"posterior.{name}_error" for name in ("mean", "std", "median", "lower", "upper", "log_evidence")}
    diagnostics = {f"posterior.{name}" for name in ("ess", "tail_ess", "r_hat")}
    assert unguarded == errors | diagnostics | {"ensemble.wilks_p_value"}


def test_a_point_that_fails_is_named():
    spec = every_kind(["information"]) | {"sweep": {"size": [0.5, 1.5]}}
    spec["channels"]["search"]["data"] = [112, 127, "96 * size"]
    old = locked(spec)
    spec["channels"]["search"]["data"] = [112, 127, "96 * (size - 1)"]
    assert "information at size = 0.5: the status was ok, and is now failed" in lock_changes(old, locked(spec)).moved


def test_another_minimiser_stays_within_the_tolerances():
    spec = every_kind() | {"minimizer": "minuit"}
    assert lock_changes(lock_of_every_kind(), locked(spec)).moved == []


def test_other_random_numbers_stay_within_the_tolerances():
    first, second = locked(with_toys(1)), locked(with_toys(2))
    assert first["results"]["limit"]["observed"] != second["results"]["limit"]["observed"]
    assert [change for change in lock_changes(first, second).moved if "seed was 1" not in change] == []


def test_the_monte_carlo_errors_of_both_runs_count():
    old, new = copy.deepcopy(lock_of_every_kind()), lock_of_every_kind()
    ((name, result),) = ((name, r) for name, r in old["results"].items() if r["kind"] == "ensemble")
    holder = next(holder for holder, key in numbers(result) if key == "bias")
    error = holder["bias_error"]
    holder["bias"] += 6 * error
    assert lock_changes(old, new).moved[0].startswith(name)
    holder["bias_error"] = 2 * error  # the difference then has an error of √5, and 6 is less than three of those
    assert not lock_changes(old, new).moved
