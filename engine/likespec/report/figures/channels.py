"""A figure for every channel, at the best fit. Of many channels a summary and a few are drawn, and the others wait."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from likespec.arrays import Floats
from likespec.model.build import validation_terms
from likespec.model.channels.kinds.registry import CHANNELS, kind_of
from likespec.model.pictures import Points, Stack, Viewpoint
from likespec.model.term import Term, TermData
from likespec.numerics.covariance import Covariance, DenseRoot
from likespec.problems import InferenceError, listed
from likespec.report.figures.canvas import Plot, styled
from likespec.report.figures.points import points_figure
from likespec.report.figures.stacks import Key, ranked_components, regions_figure, stack_figure
from likespec.report.figures.survey import Survey
from likespec.report.origin import Origin, replayed
from likespec.spec.types import Channel
from likespec.stats.blinding import revealing_channels
from likespec.workers.threads import one_blas_thread

_MOST_REGIONS = 30  # in one figure
_MOST_DRAWN = 50  # channels with a figure of their own, each of which adds 0.1 MB to a page

Picture = Stack | Points


@dataclass(frozen=True)
class Scene:
    view: Viewpoint
    stage: str
    channels: list[Channel]
    terms: dict[str, tuple[Term, TermData]]
    poi: int | None
    start: Floats  # with the values of `fix`
    withheld: list[str]  # the channels whose figures would reveal a blind parameter

    def overviews(self) -> Iterator[Stack]:
        for name, kind in CHANNELS.items():
            yield from kind.overviews([channel for channel in self.channels if channel.kind == name], self.view)

    def pictures(self, channel: Channel) -> list[Picture]:
        return list(kind_of(channel).pictures(self.view, *self.terms[channel.name]))

    def mention_withheld(self) -> None:
        if self.withheld:
            raise InferenceError(f"that of {listed(self.withheld)} would reveal a blind parameter")

    def everything(self) -> list[Picture]:
        return [*self.overviews(), *(picture for channel in self.channels for picture in self.pictures(channel))]

    def along_poi(self) -> "Scene":
        """Its bands are those of the parameter of interest alone, which cost little and show the sensitivity."""
        lone = np.where(np.arange(len(self.view.point)) == self.poi, self.view.uncertainty.errors**2, 0)
        return replace(self, view=replace(self.view, uncertainty=Covariance(DenseRoot(np.empty((len(lone), 0))), lone)))


def channel_figures(
    origin: Origin | None, best: tuple[Floats, Covariance] | None = None
) -> Iterator[tuple[str, Plot | Callable[[], Plot]]]:
    """`best` spares a new fit. A function stands for a figure that waits."""
    scene = scene_of(origin, best)
    yield from _figures(scene)
    scene.mention_withheld()


def _figures(scene: Scene) -> Iterator[tuple[str, Plot | Callable[[], Plot]]]:
    with one_blas_thread():
        if len(scene.channels) > _MOST_DRAWN:
            rough = scene.along_poi()
            sketches = {channel.name: rough.pictures(channel) for channel in scene.channels}
            if sum(not is_region(found[0]) for found in sketches.values()) > _MOST_DRAWN:
                yield from _summarised(scene, sketches)
                return
        found = scene.everything()
    overall = ranked_components([picture for picture in found if isinstance(picture, Stack)])
    for picture in found:
        if not is_region(picture):
            yield picture_name(picture), _figure(picture, overall, scene.stage)
    yield from _regions(found, overall, scene.stage)


def pictures_of(origin: Origin | None) -> tuple[list[Picture], str]:
    """At the best fit, or at the starting values if there is none; and words that say which."""
    scene = scene_of(origin, None)
    return scene.everything(), scene.stage


def scene_of(origin: Origin | None, best: tuple[Floats, Covariance] | None) -> Scene:
    with replayed(origin, minds_blinding=True) as study:
        stage = "Post-fit"
        try:
            if best is None:
                minimum, covariance = study.certified_best()
                best = minimum.point, covariance
        except InferenceError:
            best, stage = (study.start, study.prior_covariance()), "Pre-fit (the fit failed)"
    spec, table, truth = study.spec, study.parameters, study.setting.truth if study.setting.is_asimov else None
    view = Viewpoint(table, *best, truth, table.replaced(table.start, spec.stand_in or {}))
    pairs = list(study.likelihood.pairs(study.objective.data))
    pairs += [(term, term.observed if truth is None else term.asimov(truth)) for term in validation_terms(spec, table)]
    terms = {name: (term, data) for term, data in pairs for name in term.channels}
    withheld = [name for name in revealing_channels(study) if name in terms]
    channels = [channel for name, channel in spec.channels.items() if name in terms and name not in withheld]
    return Scene(view, stage, channels, terms, table.index.get(study.poi_name), study.start, withheld)


def _summarised(scene: Scene, sketches: dict[str, list[Picture]]) -> Iterator[tuple[str, Plot | Callable[[], Plot]]]:
    overall = ranked_components([found[0] for found in sketches.values() if isinstance(found[0], Stack)])
    poi = None if scene.poi is None else scene.view.table.names[scene.poi]
    survey = Survey([found[0] for found in sketches.values()], poi)
    regions = [found[0].channel for found in sketches.values() if is_region(found[0])]
    chosen = survey.chosen(sketches.keys() - {channel.name for channel in regions})
    yield f"channel summary of {len(sketches)}", survey.summary_figure(chosen, scene.stage)
    if pulls := survey.pulls_figure():
        yield f"channel pulls of {len(sketches)}", pulls
    for stack in scene.overviews():
        yield picture_name(stack), _figure(stack, overall, scene.stage)

    def drawn(sketch: Picture, position: int) -> Plot:
        with styled(), one_blas_thread(), np.errstate(all="ignore"):
            return _figure(scene.pictures(sketch.channel)[position], overall, scene.stage)

    for name, reason in chosen.items():
        for position, sketch in enumerate(sketches[name]):
            plot = drawn(sketch, position)
            plot.caption += f" It is {reason}."
            yield picture_name(sketch), plot
    yield from _regions([picture for channel in regions for picture in scene.pictures(channel)], overall, scene.stage)
    for name, found in sketches.items():
        if name not in chosen and not is_region(found[0]):
            yield from (
                (picture_name(sketch), partial(drawn, sketch, position)) for position, sketch in enumerate(found)
            )


def is_region(picture: Picture) -> bool:
    return isinstance(picture, Stack) and len(picture.counts) == 1


def picture_name(picture: Picture) -> str:
    along = picture.observable if isinstance(picture, Stack) and picture.is_projection else None
    return f"channel {picture.channel.name}" + (f" {along.name}" if along else "")


def _figure(picture: Picture, overall: Sequence[Key], stage: str) -> Plot:
    if isinstance(picture, Points):
        return points_figure(picture, stage)
    if isinstance(picture, Stack):
        return stack_figure(picture, overall, stage)
    raise TypeError(f"no figure draws the {type(picture).__name__} of the channel '{picture.channel.name}'")


def _regions(pictures: Sequence[Picture], overall: Sequence[Key], stage: str) -> Iterator[tuple[str, Plot]]:
    stacks = [picture for picture in pictures if isinstance(picture, Stack) and is_region(picture)]
    for is_asimov, name in ((False, "regions"), (True, "Asimov regions")):
        regions = [stack for stack in stacks if stack.is_asimov == is_asimov]
        for first in range(0, len(regions), _MOST_REGIONS):
            yield name, regions_figure(regions[first : first + _MOST_REGIONS], overall, stage)
