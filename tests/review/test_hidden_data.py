"""Whatever the hidden data are, everything that is printed or written stays the same."""

import re
import shutil
from pathlib import Path

import pytest

from likespec.cli.main import main

SPEC = """likespec: 1
observables: {x: {range: [0, 4]}}
parameters: {n: {value: 20, min: 0}}
channels:
  c: {CHANNEL, observable: x, signal: {s: {yield: n, shape: uniform}}}
inferences: {best: {kind: fit}}
"""
CHANNELS = {
    "inline": "kind: binned, bins: 4, data: [5, HIDDEN, 6, 7]",
    "histogrammed": "kind: binned, bins: 4, data: {file: events.csv, weight: 2}",
    "unbinned": "kind: unbinned, data: {file: events.csv}",
}
HIDING = {"window": "fit_ranges: [[0, 1], [2, 4]]", "blind": "blind: true"}
RUN = ["run", "spec.yaml", "--jobs", "1"]


@pytest.fixture
def shown(tmp_path, monkeypatch, capsys):
    """What the commands print and write, which must not depend on the hidden count."""

    def outcome(hidden, texts, commands):
        (folder := tmp_path / str(hidden)).mkdir()
        monkeypatch.chdir(folder)
        Path("events.csv").write_text("x,w\n" + "0.5,2\n2.5,2\n3.5,2\n" * 4 + "1.5,2\n" * hidden)
        for name, text in texts.items():
            Path(name).write_text(text.replace("HIDDEN", str(hidden)))
        inputs = set(folder.iterdir())
        statuses = [main(command) for command in commands]
        written = [path.read_text() for path in sorted(folder.rglob("*")) if path.is_file() and path not in inputs]
        text = "\n".join([*capsys.readouterr(), *written]).replace(str(folder), "")
        shutil.rmtree(folder)
        return statuses, re.sub(r"(sha256|model):\w+", "", text)

    def check(texts, *commands):
        first = outcome(13, texts, commands)
        assert first == outcome(41, texts, commands)
        return first

    return check


def spec(*keys):
    return SPEC.replace("CHANNEL", ", ".join(keys))


@pytest.mark.parametrize("hiding", HIDING)
@pytest.mark.parametrize("channel", CHANNELS)
def test_every_command(shown, channel, hiding):
    statuses, _ = shown(
        {"spec.yaml": spec(CHANNELS[channel], HIDING[hiding])},
        ["explain", "spec.yaml", "--full"],
        [*RUN, "--json", "out.json", "--csv", "out.csv", "--report", "out.html"],
        ["lock", *RUN[1:]],
        ["generate", "spec.yaml"],
        ["convert", "spec.yaml", "--to", "pyhf"],
        ["convert", "spec.yaml", "--to", "hs3"],
    )
    assert statuses == [0, 0, 0, 0, 2, 2]


@pytest.mark.parametrize(
    "change", [("", ""), ("  c:", "  renamed:"), ("likespec: 1", "likespec: 1\nsweep: {k: [1, 2]}")]
)
@pytest.mark.parametrize("hiding", HIDING)
@pytest.mark.parametrize("channel", CHANNELS)
def test_a_diff_with_the_open_spec(shown, channel, hiding, change):
    texts = {
        "spec.yaml": spec(CHANNELS[channel], HIDING[hiding]),
        "open.yaml": spec(CHANNELS[channel]).replace(*change),
    }
    options = ["--results", "--full", "--jobs", "1"]
    statuses, text = shown(texts, ["diff", *texts, *options], ["diff", *reversed(texts), *options])
    assert (statuses, text.count("They are not compared")) == ([1, 1], 2)


@pytest.mark.parametrize("hiding", HIDING)
def test_results_are_compared_where_both_hide_the_same(shown, hiding):
    old = spec(CHANNELS["inline"], HIDING[hiding])
    texts = {"old.yaml": old, "new.yaml": old.replace("yield: n", "yield: 2 * n").replace("HIDDEN", "9")}
    _, text = shown(texts, ["diff", *texts, "--results", "--jobs", "1"])
    assert ("1 change" in text, "parameters n" in text) == (True, True)


def test_a_column_that_only_the_open_side_uses(shown):
    table = "kind: gaussian, data: {columns: {y: [HIDDEN, 5]}}, measured: y, model: n"
    model = "likespec: 1\nparameters: {n: 4}\nchannels: {c: {%s, %s}}"
    texts = {"old.yaml": model % (table, "sigma: 1, blind: true"), "new.yaml": model % (table, "sigma: sqrt(y)")}
    assert "UNBLINDED" in shown(texts, ["diff", *texts])[1]


def test_a_lock_shows_no_numbers_across_a_change_of_blinding(tmp_path, monkeypatch, capsys):
    def said(blind, *arguments):
        Path("spec.yaml").write_text(spec("kind: binned, bins: 1, data: [7351]", f"blind: {blind}"))
        main([*arguments, *RUN[1:]])
        return "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    said("true", "lock")
    text = said("false", "run", "--locked")
    assert ("no longer blind" in text, "735" in text) == (True, False)
    said("false", "lock")
    text = said("true", "run", "--locked")
    assert ("is now blind" in text, "735" in text) == (True, False)


@pytest.mark.parametrize(
    "slip", [("yield: n", "yield: m"), ("uniform", "uniform, colour: red"), ("x, signal", "x signal")]
)
@pytest.mark.parametrize("hiding", HIDING)
def test_a_mistake_beside_the_data(shown, hiding, slip):
    text = spec(CHANNELS["inline"], HIDING[hiding]).replace(*slip)
    assert shown({"spec.yaml": text}, ["validate", "spec.yaml"])[0] == [2]


@pytest.mark.parametrize("slip", [("", ""), ("yield: n", "yield: m"), ("uniform", "uniform, colour: red")])
def test_a_channel_that_an_include_blinds(shown, slip):
    top = "likespec: 1\ninclude: [{file: part.yaml, blind: [c]}]"
    texts = {"spec.yaml": top, "part.yaml": spec(CHANNELS["inline"]).replace(*slip)}
    assert shown(texts, ["convert", "spec.yaml", "--to", "pyhf"])[0] == [2]


def test_a_bad_cell_beside_blind_measurements(shown):
    channel = "kind: gaussian, blind: true, data: {file: rows.csv}, measured: y, sigma: dy, model: n"
    texts = {"spec.yaml": f"likespec: 1\nparameters: {{n: 4}}\nchannels: {{c: {{{channel}}}}}"}
    for rows in ("y,dy\n1,1\nHIDDEN,oops\n", "y,dy\n1,1\nHIDDEN,1,1\n"):
        assert shown({**texts, "rows.csv": rows}, ["validate", "spec.yaml"])[0] == [2]


@pytest.mark.parametrize("opened", ["fit_ranges: [[0, 4]]", "fit_ranges: [[0, 2], [3, 4]]", "blind: false"])
@pytest.mark.parametrize("channel", CHANNELS)
def test_a_locked_run_stops_at_an_opened_window(tmp_path, monkeypatch, capsys, channel, opened):
    monkeypatch.chdir(tmp_path)
    Path("events.csv").write_text("x\n0.5\n1.5\n2.5\n")
    text = spec(CHANNELS[channel], HIDING["window"]).replace("HIDDEN", "9")
    Path("spec.yaml").write_text(text)
    assert [main(["lock", *RUN[1:]]), main([*RUN, "--locked"])] == [0, 0]
    capsys.readouterr()
    Path("spec.yaml").write_text(text.replace(HIDING["window"], opened))
    assert main([*RUN, "--locked"]) == 1
    out, err = capsys.readouterr()
    assert (out, "the 'fit_ranges' of the channel 'c' changed" in err) == ("", True)


@pytest.mark.parametrize("hiding", HIDING)
def test_a_diff_with_an_open_spec_that_is_invalid(shown, hiding):
    faulty = spec(CHANNELS["inline"]).replace("bins: 4", "bins: 3")
    texts = {"spec.yaml": spec(CHANNELS["inline"], HIDING[hiding]), "open.yaml": faulty}
    assert shown(texts, ["diff", *texts])[0] == [2]
