"""Each channel as a distribution and a data set."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from likespec.export.hs3.objects import Entry, Objects
from likespec.export.hs3.shapes import Shapes
from likespec.export.hs3.templates import Templates
from likespec.export.samples import counts_of
from likespec.model.channels.kinds.base import ExportForm
from likespec.spec.types import BinnedChannel, CountedChannel, Observable, UnbinnedChannel

_BIN_PRECISION = 1e-9  # of ROOT's integrals over bins


@dataclass(frozen=True, slots=True)
class Written:
    distribution: str
    data: Entry  # without its name
    constraints: set[str] = field(default_factory=set)  # those that the distribution names itself


def _templates(channel: CountedChannel, objects: Objects, constraints: Mapping[str, str]) -> Written:
    """The axis counts the bins, since their widths play no part."""
    counts, templates = counts_of(channel).tolist(), Templates(channel, objects, constraints)
    name = objects.declare(objects.fresh(f"obs_x_{channel.name}"), 0.5, 0, len(counts))
    axis = {"name": name, "min": 0, "max": len(counts), "nbins": len(counts)}
    data = {"type": "binned", "axes": [axis], "contents": counts}
    return Written(templates.distribution(axis), data, templates.named_constraints)


def _range(observable: Observable, objects: Objects) -> Entry:
    lower, upper = observable.lower, observable.upper
    if observable.values:
        objects.findings.refuse(observable.place, f"the discrete observable '{observable.name}'", "an axis is a range")
    if np.isinf(upper - lower):
        objects.findings.refuse(observable.place, f"the open range of '{observable.name}'", "an axis has two ends")
    name = objects.declare(objects.variable(observable.name), (lower + upper) / 2, lower, upper)
    return {"name": name, "min": lower, "max": upper}


def _unbinned(channel: UnbinnedChannel, objects: Objects, constraints: Mapping[str, str]) -> Written:
    axes = [_range(observable, objects) for observable in channel.observables]
    if channel.simulation:
        objects.findings.refuse(channel.simulation.place, "'normalise_on'", "ROOT integrates over the ranges")
    entries = np.column_stack([channel.events[observable.name] for observable in channel.observables])
    data = {"type": "unbinned", "axes": axes, "entries": entries.tolist()}
    if channel.weights is not None:
        data["weights"] = channel.weights.tolist()
    return Written(Shapes(objects, channel.observables).mixture(channel), data)


def _binned_shapes(channel: BinnedChannel, objects: Objects, constraints: Mapping[str, str]) -> Written:
    """Without a binsampling_dist ROOT would take each shape at the centres of the bins."""
    observable, edges = channel.observable, channel.edges
    assert observable and edges is not None
    if [edges[0], edges[-1]] != [observable.lower, observable.upper]:
        objects.findings.refuse(channel.place, f"bins that cover only a part of the range of '{observable.name}'")
    with objects.separate_variable(observable.name, channel.name):
        name = _range(observable, objects)["name"]
        mixture = Shapes(objects, [observable]).mixture(channel)
    keys = {"pdf": mixture, "observable": name, "epsilon": _BIN_PRECISION}
    axis = {"name": name, "edges": edges.tolist()}
    data = {"type": "binned", "axes": [axis], "contents": counts_of(channel).tolist()}
    return Written(objects.distribution(f"{channel.name}_in_bins", "binsampling_dist", **keys), data)


WRITERS: dict[ExportForm, Callable[..., Written]] = {
    "templates": _templates,
    "binned shapes": _binned_shapes,
    "events": _unbinned,
}
