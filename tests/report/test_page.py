"""The HTML report, from Python and from the command line, and in a browser."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest

import likespec
from likespec.api.analysis import Analysis
from likespec.cli.main import main

pytestmark = pytest.mark.core

SPECS = Path(__file__).parents[2] / "specs"
MARKUP = '"><script>alert(1)</script><img src=x>'
SPEC = """
likespec: 1
poi: mu
parameters: {mu: 1}
channels:
  count: {kind: counting, data: 25, signal: {s: {yield: 2 * mu}}, background: {b: {yield: 5}}}
inferences:
  best: {kind: fit}
"""
needs_chromium = pytest.mark.skipif(shutil.which("chromium") is None, reason="chromium is not installed")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def spec(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("spec.yaml").write_text(SPEC)
    return Path("spec.yaml")


def test_a_report_is_whole_and_the_same_every_time(spec):
    likespec.load(spec).run().report("first.html")
    assert main(["run", "spec.yaml", "--report", "second.html", "--plots", "plots"]) == 0
    assert Path("first.html").read_bytes() == Path("second.html").read_bytes()
    page = Page(Path("first.html").read_text(encoding="utf-8"))
    for words in ("10.0 ± 2.5", "Model", "Poisson", "sha256:"):
        assert words in page.text
    assert "BLIND" not in page.text
    assert page.tags.count("img") == 2
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert Path("plots/best-regions.pdf").read_bytes().startswith(b"%PDF")


def test_names_stay_text():
    channel = {"kind": "counting", "data": 5, "blind": True, "signal": {MARKUP: {"yield": "mu"}}}
    spec = {"likespec": 1, "title": MARKUP, "description": MARKUP, "parameters": {"mu": {"value": 4, "label": MARKUP}}}
    results = likespec.load(spec | {"channels": {MARKUP: channel}, "inferences": {MARKUP: {"kind": "fit"}}}).run()
    for html, images in ((results.to_html(), 2), (results._repr_html_(), 0), (results[MARKUP]._repr_html_(), 0)):
        page = Page(html)
        assert MARKUP in page.text
        assert (page.tags.count("script"), page.tags.count("img")) == (0, images)
        assert "blind" in page.text
    assert "BLIND" in Page(results.to_html()).text


def test_a_failed_fit_is_reported_with_the_model_before_it(spec):
    spec.write_text(SPEC.replace("{mu: 1}", "{mu: 1, k: 1}").replace("2 * mu", "k + mu"))
    assert main(["run", "spec.yaml", "--report", "report.html", "--plots", ".", "--plot-format", "svg"]) == 1
    assert re.search("FAILED:.*degenerate", Page(Path("report.html").read_text(encoding="utf-8")).text)
    assert "Pre-fit" in Path("regions.svg").read_text(encoding="utf-8")


def test_a_sweep_is_reported_from_several_processes(spec):
    spec.write_text(SPEC.replace("2 * mu", "size * mu") + "sweep: {size: [1, 2]}\n")
    assert main(["run", "spec.yaml", "--report", "report.html", "--jobs", "2"]) == 0
    page = Page(Path("report.html").read_text(encoding="utf-8"))
    assert "20.0 ± 5.0" in page.text
    assert page.tags.count("img") == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--report", "spec.yaml"], "is an input"),
        (["--report", "absent/report.html"], "does not exist"),
        (["--report", "out", "--json", "out"], "the same place"),
        (["--report", "out", "--plots", "out"], "is a folder"),
        (["--plots", "spec.yaml"], "this is a file"),
        (["--plots", "spec.yaml/plots"], "cannot be written"),
        (["--plot-format", "png"], "add --plots"),
    ],
)
def test_destinations_are_checked_before_the_work(spec, arguments, message, capsys, monkeypatch):
    monkeypatch.setattr(Analysis, "run", lambda *_: pytest.fail("the work started"))
    assert main(["run", "spec.yaml", *arguments]) == 2
    assert message in capsys.readouterr().err
    assert spec.read_text() == SPEC


def test_a_plain_run_imports_nothing_for_figures(spec):
    code = "import sys; from likespec.cli.main import main; main(['run', 'spec.yaml']); "
    code += "sys.exit(len({'matplotlib', 'mplhep', 'jinja2'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def in_browser(page):
    """The loaded document, the console's messages, and the addresses that were asked for on the page's behalf."""
    log = page.with_suffix(".net.json")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    flags += [f"--user-data-dir={page.with_suffix('.profile')}", "--enable-logging=stderr", f"--log-net-log={log}"]
    done = subprocess.run(
        ["chromium", *flags, "--dump-dom", page.as_uri()],
        capture_output=True,
        encoding="utf-8",
        check=True,
        timeout=120,
    )
    events = [event.get("params", {}) for event in json.loads(log.read_text(encoding="utf-8"))["events"]]
    requests = [event["url"] for event in events if event.get("initiator", "not an origin") != "not an origin"]
    return done.stdout, [line for line in done.stderr.splitlines() if ":CONSOLE" in line], requests


@needs_chromium
def test_the_browser_would_tell_of_a_request_and_an_error(tmp_path):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{server.getsockname()[1]}/figure.png"
        (tmp_path / "bad.html").write_text(f'<img src="{address}"><script>absent()</script>')
        _, console, requests = in_browser(tmp_path / "bad.html")
    assert "absent" in "".join(console)
    assert address in requests


@needs_chromium
def test_a_report_renders_in_a_browser(tmp_path):
    likespec.load(SPECS / "templates.yaml").run().report(tmp_path / "report.html")
    document, console, requests = in_browser(tmp_path / "report.html")
    assert Page(document).tags.count("img") >= 4
    assert (console, requests) == ([], [])
