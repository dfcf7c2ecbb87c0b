"""Every channel before and after a fit, and their summary. Of many channels a few are drawn, and the others wait."""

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
from likespec.report.figure_files import paged
from likespec.report.figures.canvas import Plot
from likespec.report.figures.layers import Look, ranked_components
from likespec.report.figures.palette import Palette
from likespec.report.figures.points import points_figure
from likespec.report.figures.stacks import regions_figure, stack_figure, totalled
from likespec.report.figures.survey import Survey
from likespec.report.labels import Labels
from likespec.report.origin import Origin, replayed
from likespec.spec.types import Channel, CountedChannel
from likespec.stats.blinding import revealing_channels
from likespec.workers.threads import one_blas_thread

_MOST_REGIONS = 30  # in one figure
_MOST_DRAWN = 50  # channels with a figure of their own, each of which adds 0.1 MB to a page
_MOST_DRAWN_TWICE = 16  # of more, the figures from before the fit wait
_MOST_SUMMARIES = 4  # pages that do not wait

Picture = Stack | Points
Figure = tuple[str, Plot | Callable[[], Plot]]  # with its name; a function stands for one that waits


@dataclass(frozen=True)
class Scene:
    view: Viewpoint
    stage: str
    channels: list[Channel]
    terms: dict[str, tuple[Term, TermData]]
    poi: int | None
    start: Floats  # with the values of `fix`
    withheld: list[str]  # the channels whose figures would reveal a blind parameter
    labels: Labels
    palette: Palette
    prefit: Viewpoint | None  # None if `view` is that already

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

    def before(self) -> "Scene | None":
        """At the starting values, with the widths of the constraint terms."""
        return replace(self, view=self.prefit, stage="Pre-fit", prefit=None) if self.prefit else None


def channel_figures(origin: Origin | None, best: tuple[Floats, Covariance] | None = None) -> Iterator[Figure]:
    """`best` spares a new fit."""
    scene = scene_of(origin, best)
    with one_blas_thread():
        figures = list(_Album(scene).figures())
    yield from figures
    scene.mention_withheld()


def pictures_of(origin: Origin | None) -> tuple[list[Picture], str]:
    """At the best fit, or at the starting values if there is none; and words that say which."""
    scene = scene_of(origin, None)
    return scene.everything(), scene.stage


def scene_of(origin: Origin | None, best: tuple[Floats, Covariance] | None) -> Scene:
    with replayed(origin, minds_blinding=True) as study:
        stage = "Post-fit"
        prefit = np.where(study.objective.free, study.parameters.start, study.start), study.prior_covariance()
        try:
            if best is None:
                minimum, covariance = study.certified_best()
                best = minimum.point, covariance
        except InferenceError:
            best, stage = prefit, "Pre-fit (the fit failed)"
    spec, table, truth = study.spec, study.parameters, study.setting.truth if study.setting.is_asimov else None
    view = Viewpoint(table, *best, truth, table.replaced(table.start, spec.stand_in or {}))
    pairs = list(study.likelihood.pairs(study.objective.data))
    pairs += [(term, term.observed if truth is None else term.asimov(truth)) for term in validation_terms(spec, table)]
    terms = {name: (term, data) for term, data in pairs for name in term.channels}
    withheld = [name for name in revealing_channels(study) if name in terms]
    channels = [channel for name, channel in spec.channels.items() if name in terms and name not in withheld]
    labels, poi = Labels(spec), table.index.get(study.poi_name)
    if best is not prefit and poi is not None and not study.objective.free[poi]:
        stage += f", {labels.short(study.poi_name, 16)} = {study.start[poi]:.4g}"
    before = None if best is prefit else replace(view, point=prefit[0], uncertainty=prefit[1])
    palette = Palette(spec.channels.values())
    return Scene(view, stage, channels, terms, poi, study.start, withheld, labels, palette, before)


class _Album:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        is_large = len(scene.channels) > _MOST_DRAWN
        sketched = scene.along_poi() if is_large else scene
        self._sketches = {channel.name: sketched.pictures(channel) for channel in scene.channels}
        self._pictures = {} if is_large else {(scene.stage, name): found for name, found in self._sketches.items()}
        self._ranks = ranked_components([last for *_, last in self._sketches.values() if isinstance(last, Stack)])

    def _look(self, scene: Scene) -> Look:
        return Look(scene.labels, scene.palette, self._ranks, scene.stage)

    def _pictures_of(self, scene: Scene, channel: Channel) -> list[Picture]:
        if (key := (scene.stage, channel.name)) not in self._pictures:
            self._pictures[key] = scene.pictures(channel)
        return self._pictures[key]

    def _stages(self, channel: Channel) -> list[tuple[str, Scene]]:
        """Each with the end of its figures' names. A curve's starting values are usually mere guesses."""
        scene, wanted = self._scene, self._scene.labels.plots.prefit
        before = (isinstance(channel, CountedChannel) if wanted is None else wanted) and scene.before()
        return [(" prefit", before), ("", scene)] if before else [("", scene)]

    def figures(self) -> Iterator[Figure]:
        scene, sketches = self._scene, self._sketches
        wide = [channel for channel in scene.channels if not is_region(sketches[channel.name][-1])]
        chosen = None
        if len(wide) > _MOST_DRAWN:
            poi = None if scene.poi is None else scene.view.table.names[scene.poi]
            survey = Survey([found[0] for found in sketches.values()], poi)
            chosen = survey.chosen({channel.name for channel in wide})
            yield f"channel summary of {len(sketches)}", survey.summary_figure(chosen, scene.stage)
            if pulls := survey.pulls_figure():
                yield f"channel pulls of {len(sketches)}", pulls
            order = {name: place for place, name in enumerate(chosen)}
            wide.sort(key=lambda channel: order.get(channel.name, len(order)))
        counted = [channel for channel in scene.channels if isinstance(channel, CountedChannel)]
        regions = [channel for channel in counted if channel not in wide]
        if len(counted) > max(len(regions), 1):
            subject = "The total of each counting and binned channel, over the bins whose data are shown"
            yield from self._side_by_side("summary", counted, subject, waits=chosen is not None)
        for stack in scene.overviews():
            yield picture_name(stack), _figure(stack, self._look(scene))
        for channel in wide:
            reason = chosen.get(channel.name) if chosen else None
            for position, sketch in enumerate(sketches[channel.name]):
                for ending, stage in self._stages(channel):
                    draw = partial(self._single, stage, channel, position, None if ending else reason)
                    waits = (chosen is not None and not reason) or (
                        ending and (chosen or len(wide) > _MOST_DRAWN_TWICE)
                    )
                    yield picture_name(sketch) + ending, draw if waits else draw()
        for is_asimov, name in ((False, "regions"), (True, "Asimov regions")):
            alike = [channel for channel in regions if sketches[channel.name][-1].is_asimov == is_asimov]
            yield from self._side_by_side(name, alike, "The channels that have one bin", waits=False)

    def _single(self, scene: Scene, channel: Channel, position: int, reason: str | None) -> Plot:
        plot = _figure(self._pictures_of(scene, channel)[position], self._look(scene))
        plot.caption += f" It is {reason}." if reason else ""
        return plot

    def _side_by_side(self, name: str, channels: Sequence[Channel], subject: str, waits: bool) -> Iterator[Figure]:
        def draw(scene: Scene, members: Sequence[Channel]) -> Plot:
            stacks = [self._pictures_of(scene, channel)[-1] for channel in members]
            totals = [totalled(stack) for stack in stacks if isinstance(stack, Stack)]
            return regions_figure(totals, self._look(scene), subject)

        for page, first in enumerate(range(0, len(channels), _MOST_REGIONS)):
            for ending, stage in self._stages(channels[0]):
                figure = partial(draw, stage, channels[first : first + _MOST_REGIONS])
                yield paged(name, page) + ending, figure if waits or page >= _MOST_SUMMARIES else figure()


def is_region(picture: Picture) -> bool:
    return isinstance(picture, Stack) and isinstance(picture.channel, CountedChannel) and len(picture.counts) == 1


def picture_name(picture: Picture) -> str:
    along = picture.observable if isinstance(picture, Stack) and picture.is_projection else None
    return f"channel {picture.channel.name}" + (f" {along.name}" if along else "")


def _figure(picture: Picture, look: Look) -> Plot:
    if isinstance(picture, Points):
        return points_figure(picture, look)
    if isinstance(picture, Stack):
        return stack_figure(picture, look)
    raise TypeError(f"no figure draws the {type(picture).__name__} of the channel '{picture.channel.name}'")
