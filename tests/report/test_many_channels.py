"""What a report and the terminal show of a large model."""

import numpy as np
import pytest

import likespec
from likespec.report import tables
from likespec.report.figures import channels, survey

SIGNALS = [1, 2, 3, 30, 4, 5]


def analysis(**changes):
    """The data are the model at mu = 1, but for ±40 in the bins of c1, which leave mu where it is."""
    found = {
        f"c{i}": {
            "kind": "binned",
            "data": [100 + signal + 40 * (i == 1), 100 + signal - 40 * (i == 1)],
            "signal": {"s": {"template": [signal, signal], "scale": "mu"}},
            "background": {"b": {"template": [100, 100]}},
        }
        for i, signal in enumerate(SIGNALS)
    }
    spec = {"likespec": 1, "poi": "mu", "parameters": {"mu": 1}, "channels": found | changes}
    return likespec.load(spec | {"inferences": {"best": {"kind": "fit"}}})


@pytest.fixture(autouse=True)
def few_are_many(monkeypatch):
    monkeypatch.setattr(channels, "_MOST_DRAWN", 3)
    monkeypatch.setattr(survey, "_CHOSEN", 1)


def test_the_worst_and_the_most_sensitive_channels_stand_for_all():
    figures = analysis().fit().plot()
    (summary, pulls, worst, sensitive), (note,) = figures.on_page()
    information = np.array([signal**2 / (100 + signal) for signal in SIGNALS])
    deviance = 2 * (142 * np.log(142 / 102) + 62 * np.log(62 / 102))
    assert "'c1'" in worst.caption
    assert f"worst described, with a deviance of {deviance:.1f} in 2 bins" in worst.caption
    assert "'c3'" in sensitive.caption
    shares = np.concatenate([line.get_xydata() for line in summary.axes[1].lines])
    assert shares[np.argsort(shares[:, 0]), 1] == pytest.approx(100 * information / information.sum(), rel=1e-4)
    assert "all 12 observed bins" in pulls.caption
    assert note.startswith("12 more figures")


def test_the_other_figures_are_drawn_when_they_are_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr("likespec.report.figures.canvas.Plot.rendered", lambda plot, _: plot.caption.encode())
    results = analysis().run()
    page, figures = results.to_html(), results.plot()
    assert (page.count("<figure "), len(figures)) == (4, 16)
    assert "12 more figures are left out" in page
    figures["best-channel-c5"].caption = "changed"
    figures.save(tmp_path, "svg")
    assert (tmp_path / "best-channel-c5.svg").read_text() == "changed"
    assert (tmp_path / "best-channel-c4.svg").read_text().startswith("Channel 'c4'")


def test_channels_of_every_kind_are_surveyed_and_blind_ones_say_so():
    line = {"kind": "gaussian", "data": {"columns": {"t": [2, 1], "y": [2, 1]}}, "measured": "y", "model": "mu * t"}
    signal = {"s": {"yield": "3 * mu"}}
    hidden = {"kind": "binned", "blind": True, "data": [1, 1], "signal": {"s": {"template": [1, 1], "scale": "mu"}}}
    more = {"line": line | {"sigma": 0.01}, "one": {"kind": "counting", "data": 3, "signal": signal}, "hidden": hidden}
    figures = analysis(**more).fit().plot()
    assert "most sensitive" in figures["channel-line"].caption
    assert "regions" in figures
    assert "all 15 observed bins" in figures["channel-pulls-of-9"].caption
    assert figures["channel-hidden"].get_suptitle().startswith("Blind")


def test_the_terminal_shows_the_most_pulled_and_constrained_nuisances(monkeypatch):
    monkeypatch.setattr(tables, "_LONGEST", 4)
    monkeypatch.setattr(tables, "_KEPT", 2)
    measured = {"a": (0, 9), "pulled": (6, 1), "b": (1, 9), "constrained": (0, 0.1), "c": (0, 5)}
    rows = {
        name: {"kind": "gaussian", "measured": [y], "sigma": sigma, "model": name}
        for name, (y, sigma) in measured.items()
    }
    spec = {
        "likespec": 1,
        "nuisances": dict.fromkeys(measured, "normal"),
        "channels": {f"of_{n}": rows[n] for n in rows},
    }
    nuisances, rest, *_ = (table for table in likespec.load(spec).fit().tables() if table.rows)
    assert [row[0] for row in nuisances.rows] == ["pulled", "constrained"]
    assert "3 more are left out" in rest.rows[0][0]
