import re
import shutil
import subprocess
from pathlib import Path

import pytest

import likespec
from likespec.cli.main import main
from likespec.report.latex import escaped, sections_latex
from likespec.report.markdown import sections_markdown
from likespec.review.explanation import explain
from small_specs import one_channel, search

SPECS = Path(__file__).parents[2] / "specs"
HOSTILE = "\\input{x} $a_b^$ & 5% #1 ~ <b>x</b> | [l](u) *s* @me \x1b[2J\n# é σ 漢 {"


def rows(analysis, heading, table=0, full=False):
    (section,) = (section for section in explain(analysis, full).sections if section.heading == heading)
    return [tuple(row) for row in section.tables[table].rows]


@pytest.mark.parametrize("path", sorted(SPECS.glob("*.yaml")), ids=lambda path: path.stem)
def test_every_example_shows_all_its_parameters_and_channels(path):
    analysis = likespec.load(path)
    explanation = explain(analysis)
    assert all(name in str(explanation) for name in [*analysis.spec.parameters, *analysis.spec.channels])
    latex = re.sub(r"\\[{}]", "", sections_latex(explanation.sections))
    assert latex.isascii()
    assert latex.count("{") == latex.count("}")


def test_yields_and_the_names_of_definitions():
    components = {"signal": {"s": {"yield": "n_sig / 2"}}, "background": {"b": {"yield": "k * k * (1 + k)"}}}
    analysis = one_channel({"kind": "counting", "data": 9, **components}, {"mu": 2, "k": 3}, define={"n_sig": "5 * mu"})
    assert [row[1:4] for row in rows(analysis, "Channel sample", 1)] == [
        ("s", 5, "n_sig / 2"),
        ("b", 36, "k**2 * (1 + k)"),
        ("", 41, ""),
    ]
    assert rows(analysis, "Parameters", 1) == [("n_sig", "5 * mu")]


def test_morphing_keys_show_in_the_expectation():
    shape = {"jes": {"shape": {"up": [5, 7], "down": [3, 5]}}}
    known = {
        "template": [4, 6],
        "systematics": shape,
        "floor": 0.5,
        "morphing": {"logarithmic": True, "keep_sum": True},
    }
    analysis = search([1, 1], known, [5, 7], nuisances={"jes": "normal"})
    assert rows(analysis, "Channel search", 1)[1][3] == "rescaled(max(T_b exp(Σ_j Δ_jb), 0.5))"


def test_logarithmic_and_plain_shifts_share_one_legend():
    plain = {"template": [4, 6], "systematics": {"jes": {"shape": {"up": [5, 7], "down": [3, 5]}}}}
    background = {"plain": plain, "logarithmic": plain | {"morphing": {"logarithmic": True}}}
    channels = {"c": {"kind": "binned", "data": [8, 12], "background": background}}
    analysis = likespec.load({"likespec": 1, "nuisances": {"jes": "normal"}, "channels": channels})
    paragraphs = [text for section in explain(analysis).sections for text in section.paragraphs]
    (words,) = (text for text in paragraphs if text.startswith("Δ is"))
    assert words.endswith("(inside exp, the logarithms of their ratios to them):")
    assert sum(text.startswith("code4p:") for text in paragraphs) == 1


def test_what_a_nuisance_touches():
    systematics = {"jes": {"norm": {"up": 1.2, "down": 0.9}, "shape": {"up": [5, 6], "down": [4, 5]}}}
    analysis = search([1, 1], {"template": [4, 6], "systematics": systematics}, [5, 7], nuisances={"jes": "normal"})
    heading = "What each nuisance touches"
    assert rows(analysis, heading) == [("jes", "norm, shape", "known in search", "+32.0%", "-19.0%", "known in search")]
    assert rows(analysis, heading, full=True) == [("jes", "norm, shape", "search", "known", "+32.0%", "-19.0%")]


def test_flags():
    systematics = {
        "lopsided": {"norm": {"up": 1.1, "down": 1.05}},
        "half": {"shape": {"up": [11, 0, 5], "down": [10, 0, 5]}},
        "vast": "150%",
        "idle": {"norm": {"up": 1, "down": 1}},
        "fine": "10%",
    }
    known = {"template": [10, 0, 5], "errors": [0.1, 0, 3], "systematics": systematics}
    more = {"parameters": {"spare": 1}, "nuisances": dict.fromkeys(systematics, "normal")}
    found = rows(search([-1, 0, 1], known, [9, 0, 7], **more), "To check")
    assert {row[:2] for row in found} == {
        ("unused parameter", "spare"),
        ("negative template", "new in search"),
        ("nothing expected", "search"),
        ("empty template", "known in search"),
        ("no events", "search"),
        ("large simulation error", "search"),
        ("huge variation", "vast"),
        ("one-sided variation", "lopsided"),
        ("one-sided variation", "half"),
        ("variation without effect", "idle"),
    }
    assert ("large simulation error", "search", "up to 50% of the expected count, in bin 2") in found


def test_left_out_events_and_blind_data():
    component = {"yield": "n", "shape": "uniform"}
    channel = {"kind": "binned", "observable": "x", "bins": 1, "background": {"flat": component}}
    more = {"observables": {"x": {"range": [0, 1]}}}
    events = one_channel({**channel, "data": {"columns": {"x": [0.5, 2, 3]}}}, {"n": 2}, **more)
    assert rows(events, "To check") == [("left-out events", "sample", "2 outside the range")]
    blind = one_channel({**channel, "data": [4711], "blind": True}, {"n": 2}, **more)
    assert rows(blind, "To check")[0][:2] == ("blind channel", "sample")
    assert "4711" not in str(explain(blind, full=True))


def test_the_command_explains_one_point_of_a_sweep(tmp_path, capsys):
    path = tmp_path / "spec.yaml"
    path.write_text(
        "likespec: 1\nsweep: {m: [11, 22]}\nparameters: {mu: 1}\n"
        "channels: {c: {kind: counting, data: 3, signal: {s: {yield: m * mu}}}}"
    )
    assert main(["explain", str(path)]) == 0
    assert re.search(r"2 points.*11 \* mu", capsys.readouterr().out, re.DOTALL)
    assert main(["explain", str(path), "--at", "m=22", "--format", "markdown"]) == 0
    assert "`22 * mu`" in capsys.readouterr().out


@pytest.fixture
def hostile():
    name = HOSTILE.replace("\n", "").replace("\x1b", "")
    label = HOSTILE.replace("$", r"\$")
    channel = {"kind": "counting", "data": 3, "label": label, "signal": {name: {"yield": f"`{name}`**2"}}}
    spec = {"likespec": 1, "title": HOSTILE, "description": HOSTILE, "channels": {name: channel}}
    return explain(likespec.load({**spec, "parameters": {name: {"value": 1, "label": label, "unit": "[*]"}}}))


def test_users_text_stays_text(hostile):
    assert "\x1b" not in str(hostile)
    assert "\n#" not in str(hostile)
    markdown = sections_markdown(hostile.sections)
    assert not re.search(r"(?<!\\)[<*$\[]|@me|^# ", markdown.split("### Likelihood")[0], re.MULTILINE)
    assert r"\input" not in sections_latex(hostile.sections)
    assert escaped("a_b 5% é") == r"a\_\allowbreak{}b 5\% \'{e}"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(hostile, tmp_path):
    examples = [explain(likespec.load(SPECS / f"{name}.yaml")) for name in ("templates", "mass_and_time", "covariance")]
    sections = [section for explanation in (hostile, *examples) for section in explanation.sections]
    (tmp_path / "model.tex").write_text(sections_latex(sections))
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "-interaction=nonstopmode", "model.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout[-1000:]


def test_repeats_of_a_count_share_one_yield():
    analysis = one_channel({"kind": "counting", "data": [3, 5, 4], "signal": {"s": {"yield": "n"}}}, {"n": 4.5})
    assert rows(analysis, "Channel sample", 1)[0][2] == 4.5
