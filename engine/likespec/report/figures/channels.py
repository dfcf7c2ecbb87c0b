"""A figure for every channel, at the best fit."""

from collections.abc import Iterator

from likespec.model.channels.kinds.registry import CHANNELS, kind_of
from likespec.model.pictures import Points, Stack, Viewpoint
from likespec.numerics.covariance import Covariance
from likespec.problems import InferenceError
from likespec.report.figures.canvas import Plot
from likespec.report.figures.points import points_figure
from likespec.report.figures.stacks import ranked_components, regions_figure, stack_figure
from likespec.report.origin import Origin, replayed
from likespec.stats.study import Study

_MOST_REGIONS = 30  # in one figure


def channel_figures(origin: Origin | None) -> Iterator[tuple[str, Plot]]:
    found, stage = pictures_of(origin)
    stacks = [picture for picture in found if isinstance(picture, Stack)]
    overall = ranked_components(stacks)
    for picture in found:
        channel = picture.channel
        if isinstance(picture, Points):
            yield f"channel {channel.name}", points_figure(picture, stage)
        elif not isinstance(picture, Stack):
            raise TypeError(f"no figure draws the {type(picture).__name__} of the channel '{channel.name}'")
        elif len(picture.counts) > 1:
            along = f" {picture.observable.name}" if picture.is_projection and picture.observable else ""
            yield f"channel {channel.name}{along}", stack_figure(picture, overall, stage)
    for is_asimov, name in ((False, "regions"), (True, "Asimov regions")):
        regions = [stack for stack in stacks if len(stack.counts) == 1 and stack.is_asimov == is_asimov]
        for first in range(0, len(regions), _MOST_REGIONS):
            yield name, regions_figure(regions[first : first + _MOST_REGIONS], overall, stage)


def pictures_of(origin: Origin | None) -> tuple[list[Stack | Points], str]:
    """At the best fit, or at the starting values if there is none; and words that say which."""
    with replayed(origin) as study:
        covariance: Covariance
        try:
            best, covariance = study.certified_best()
            point, stage = best.point, "Post-fit"
        except InferenceError:
            point, covariance, stage = study.start, study.prior_covariance(), "Pre-fit (the fit failed)"
        truth = study.setting.truth if study.setting.is_asimov else None
        return list(_pictures(study, Viewpoint(study.parameters, point, covariance, truth))), stage


def _pictures(study: Study, view: Viewpoint) -> Iterator[Stack | Points]:
    pairs = study.likelihood.pairs(study.objective.data)
    terms = {name: (term, data) for term, data in pairs for name in term.channels}
    channels = [channel for name, channel in study.spec.channels.items() if name in terms]
    for name, kind in CHANNELS.items():
        yield from kind.overviews([channel for channel in channels if channel.kind == name], view)
    for channel in channels:
        yield from kind_of(channel).pictures(view, *terms[channel.name])
