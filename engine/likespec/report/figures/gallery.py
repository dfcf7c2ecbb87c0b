"""Which figures each kind of result has."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from likespec.inference.result import Origin, Result
from likespec.inference.swept import SweptResult
from likespec.problems import InferenceError
from likespec.report.figure_files import Figures, origin_of
from likespec.report.figures import distributions, profiles, rankings
from likespec.report.figures.canvas import Labels, Plot, styled
from likespec.report.figures.channels import channel_figures
from likespec.report.figures.sweeps import sweep_figures
from likespec.spec.types import Spec

Drawn = Iterator[tuple[str, Plot]]

_BY_KIND: dict[str, list[Callable[[Any, Labels], Drawn]]] = {
    "fit": [lambda fit, _: channel_figures(fit.origin), rankings.pull_figures, rankings.correlation_figures],
    "interval": [profiles.interval_figures],
    "scan": [profiles.scan_figures],
    "contour": [profiles.contour_figures],
    "limit": [profiles.limit_figures],
    "cls": [distributions.cls_figures],
    "significance": [distributions.significance_figures],
    "gof": [distributions.gof_figures],
    "ensemble": [distributions.ensemble_figures],
    "describe": [distributions.describe_figures],
    "impacts": [rankings.impact_figures],
    "breakdown": [rankings.breakdown_figures],
    "information": [rankings.correlation_figures],
}


def result_figures(result: Result, origin: Origin | None = None) -> Figures:
    """`origin` gives the labels of a result that has none of its own."""
    origin = origin_of(result) or origin
    labels = Labels(origin.spec if origin else None)
    if isinstance(result, SweptResult):
        return _collected([partial(sweep_figures, result, labels, origin.poi if origin else None)], origin)
    makers = _BY_KIND.get(result.kind, []) if result.status == "ok" else []
    return _collected([partial(make, result, labels) for make in makers], origin)


def figures_by_result(results: Mapping[str, Result], spec: Spec | None) -> dict[str | None, Figures]:
    """If no fit shows the channels, they come first, under None, with the data that the first inference sees."""
    asked = {name: Origin(spec, spec.inferences[name].options, None) for name in results} if spec else {}
    found: dict[str | None, Figures] = {}
    if spec and not any(result.kind == "fit" and result.origin for result in results.values()):
        origin = next((result.origin or asked[name] for name, result in results.items()), Origin(spec, {}, None))
        found[None] = _collected([partial(channel_figures, origin)], origin)
    for name, result in results.items():
        found[name] = result_figures(result, asked.get(name))
    return found


def _stamp(origin: Origin) -> str | None:
    """A figure travels without its report, so it must say itself that its data are not the observed ones."""
    channels = origin.spec.channels
    if isinstance(origin.options.get("data"), Mapping):
        return "Asimov data"
    if any(channels[name].blind for name in origin.options.get("channels", channels)):
        return "Blind analysis: Asimov data stand in"
    return None


def _collected(makers: Sequence[Callable[[], Drawn]], origin: Origin | None) -> Figures:
    figures, stamp = Figures(), origin and _stamp(origin)
    with styled(), np.errstate(all="ignore"):
        for make in makers:
            try:
                for name, plot in make():
                    if stamp:
                        plot.suptitle(stamp, x=0.99, ha="right", fontsize=11, fontstyle="italic")
                    figures.add(name, plot)
            except InferenceError as error:
                figures.notes.append(f"a figure is left out: {error}")
    return figures
