"""Drawing from a posterior until the chains agree and the Monte Carlo errors are small enough."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.model.derived import Derived
from likespec.model.term import Order
from likespec.problems import InferenceError, listed
from likespec.stats.sampling.diagnostics import Diagnostics, diagnose
from likespec.stats.sampling.mixture import pick
from likespec.stats.sampling.modes import Modes, descend
from likespec.stats.sampling.poles import has_pole
from likespec.stats.sampling.posterior import Posterior, Target
from likespec.stats.sampling.summaries import Summary, error_of_mean, summarise
from likespec.stats.sampling.table_ends import check_table_ends
from likespec.stats.sampling.tails import examine_tails
from likespec.stats.sampling.tempering import Show, log_integral
from likespec.stats.sampling.warm_up import CHAINS, Warm, around_modes, explored, first_modes, is_plain

_SHARE_OF_STD, _SHARE_OF_LIMIT, _OF_A_PROBABILITY = 0.02, 0.01, 0.01  # the Monte Carlo errors that are aimed at
_OF_A_STD = 0.05  # likewise. Only a variance that lies in rare far draws misses it
_R_HAT, _R_HAT_OF_FEW = 1.01, 1.05  # the most, by default and with a given number of samples
_LEAST_ESS = 400  # in the bulk and in the tails; Vehtari et al. advise it for R̂ to mean anything
_OF_A_TAIL = 0.15  # the error of the share beyond a quantile: a farther one rests on too few draws
_IN_A_GAP = 50_000  # effective samples, after which a quantile that is still loose lies where there is no mass
# Divergences for each effective sample. A region that turns back more could hold some percent of the posterior.
_MOST_DIVERGENT, _MOST_HALVINGS = 0.1, 2
_HEAVY, _HEAVY_IF_SUSPECT = 0.45, 0.3  # tail indices from which a variance counts as infinite: it is so from 0.5
_MOMENTS_FOR_A_STD = 3  # with fewer, so much of the variance lies beyond all draws that its error would be too small
_IN_SIGHT = 0.25  # the tail index of draws that have reached a power law; an exponential tail shows about 0.2
_FIRST_LENGTH, _LEAST_KEPT = 64, 4  # draws of each chain
_LEAST_GROWTH, _MOST_GROWTH, _AMPLE = 1.2, 4.0, 1.1  # of the chains' length in one round; times what seems needed
_MOST_FLOATS, _FLOATS_AT_ONCE = 20_000_000, 500_000  # of all draws, beyond which they are thinned; of one summary
_MOST_LENGTH = 5000  # likewise
_MOST_GRADIENTS, _MOST_GRADIENTS_IF_PLAIN = 60_000, 20_000  # of each chain
_PATIENCE = 0.05  # of those, which are spent before the chains are given up as hopeless
_Parts = TypeVar("_Parts", Summary, Diagnostics)


class Request(NamedTuple):
    levels: Floats  # of the quantiles
    derived: Mapping[str, Derived]
    seed: int
    samples: int | None  # in place of the goals for the errors
    limit_on: str | None = None  # then only its first quantile has a goal
    evidence: bool = False


class Samples(NamedTuple):
    """The quantities are the free parameters and then the derived ones."""

    names: list[str]
    draws: Floats  # (quantities, chains, draws)
    choices: Floats  # the value of each discrete parameter, as (parameters, chains, draws)
    probabilities: Floats  # of each choice of each discrete parameter in turn, as (choices, chains)
    summary: Summary
    diagnostics: Diagnostics
    has_variance: Mask
    has_std: Mask  # one that the draws can measure
    divergences: int
    notes: list[str]
    evidence: tuple[float, float] | None = None  # its logarithm, with the Monte Carlo error


def sample(posterior: Posterior, request: Request) -> Samples:
    generator = np.random.default_rng(request.seed)
    with posterior.study.workers.run() as run:

        def show(label: str, share: float) -> None:
            run.progress.show(label, int(100 * share), 100)

        if not len(posterior.entries):
            return _without_parameters(posterior, request, generator)
        first, modes = first_modes(posterior)
        tails, found = examine_tails(first, modes), None
        if is_plain(posterior):
            try:
                warm = around_modes(first, modes, generator, show)
                found = _Drawing(warm, request, tails.moments, _MOST_GRADIENTS_IF_PLAIN).finished(show)
            except InferenceError:
                pass  # it is less plain than it looks
        if found is None:
            warm = explored(first, modes, generator, show)
            try:
                found = _Drawing(warm, request, tails.moments, _MOST_GRADIENTS).finished(show)
            except InferenceError:
                _examine_strays(first, modes, warm)
                raise
        found.notes.extend(tails.notes)
        _check_objections(posterior, found)
        size = len(posterior.entries)
        check_table_ends(warm, found.draws[:size].reshape(size, -1).T, request.levels)
        return found._replace(evidence=_evidence(warm, generator, show)) if request.evidence else found


def _examine_strays(first: Target, modes: Modes, warm: Warm) -> None:
    """Chains that do not settle may have found an endless tail which the main mode does not lead to."""
    points = first.coordinates.points_of(warm.target.coordinates.mapped(warm.chains.state.points).values)
    farthest = np.argmax(np.linalg.norm(modes.normals.whitened(points)[0], axis=1))
    examine_tails(first, descend(first, points[[farthest]]))


def _check_objections(posterior: Posterior, found: Samples) -> None:
    point = posterior.points(found.draws[None, : len(posterior.entries), 0, -1], posterior.bases[0])[0]
    objective = posterior.study.objective
    for objection in posterior.likelihood.objections(point, objective.data, objective.free):
        raise InferenceError(f"within the posterior, {objection.message}; {objection.hint}")


def _evidence(warm: Warm, generator: np.random.Generator, show: Show) -> tuple[float, float]:
    chains, target = warm
    estimate, error = log_integral(target, chains.mixture, generator, show)
    return target.posterior.log_evidence(estimate, target.coordinates.mapped(chains.state.points).values[0]), error


def _without_parameters(posterior: Posterior, request: Request, generator: np.random.Generator) -> Samples:
    """The evidence is then the likelihood itself, and choices are drawn with their exact probabilities."""
    if len(posterior.bases) == 1 and not request.evidence:
        raise InferenceError("there is no free parameter, and so no posterior; only 'evidence' can be asked for")
    energy = float(posterior.evaluate(np.empty((1, 0)), Order.GRADIENT)[0][0])
    if math.isinf(energy):
        raise InferenceError("the data are impossible at these values")
    length = max(-(-(request.samples or _IN_A_GAP) // CHAINS), _LEAST_KEPT)
    draws, choices, shares = _quantities(posterior, request, np.empty((length, CHAINS, 0)), generator)
    summary, diagnostics = _in_parts(lambda part: summarise(part, request.levels), draws), _in_parts(diagnose, draws)
    evidence = (posterior.log_evidence(-energy, np.empty(0)), 0.0) if request.evidence else None
    parts, everyone = (draws, choices, shares.mean(axis=2), summary, diagnostics), np.ones(len(draws), dtype=bool)
    return Samples(list(request.derived), *parts, everyone, everyone, 0, [], evidence)


def _quantities(posterior: Posterior, request: Request, values: Floats, generator: np.random.Generator) -> list[Floats]:
    """From (draws, chains, parameters): the quantities, the choices drawn, and each choice's probability."""
    (length, chains, size), table, bases = values.shape, posterior.study.parameters, posterior.bases
    flat = values.reshape(length * chains, size)
    rows, choices, shares = [flat.T], np.empty((0, len(flat))), np.empty((0, len(flat)))
    if len(bases) > 1:
        logs = posterior.log_shares(flat)
        makes = [bases[:, at] == value for at in posterior.discrete.tolist() for value in table.choices[at].values]
        shares, bases = np.array(makes) @ np.exp(logs), bases[pick(logs, generator)]
        choices = bases[:, posterior.discrete].T
    points = posterior.points(flat, bases) if request.derived else flat
    for name, function in request.derived.items():
        rows.append(np.broadcast_to(function.values(points), (1, len(flat))))
        if not np.isfinite(rows[-1]).all():
            raise InferenceError(
                f"'{name}' is not a finite number in {np.mean(~np.isfinite(rows[-1])):.2%} of the posterior"
            )
    return [
        np.ascontiguousarray(part.reshape(len(part), length, chains).mT) for part in (np.vstack(rows), choices, shares)
    ]


def _in_parts(function: Callable[[Floats], _Parts], draws: Floats) -> _Parts:
    """A few quantities at a time, which bounds the memory."""
    if not len(draws):
        return type(found := function(np.zeros((1, *draws.shape[1:]))))(*(field[:0] for field in found))
    step = max(_FLOATS_AT_ONCE // draws[0].size, 1)
    parts = [function(draws[first : first + step]) for first in range(0, len(draws), step)]
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


class _Drawing:
    """The chains no longer adapt, so they are independent of one another."""

    def __init__(self, warm: Warm, request: Request, moments: Floats, most_gradients: int, halvings: int = 0) -> None:
        self.most_gradients, self.halvings = most_gradients, halvings
        (self.chains, self.target), self.request = warm, request
        self.posterior, self.moments = self.target.posterior, moments
        self.names = [*self.posterior.names, *request.derived]
        self.most_steps = most_gradients // (self.chains.steps + self.chains.is_wary)
        self.most_kept = max(min(_MOST_FLOATS // (CHAINS * len(self.names)), _MOST_LENGTH), 2 * _FIRST_LENGTH)
        self.least_kept = max(-(-(request.samples or 0) // CHAINS), _LEAST_KEPT)
        if self.least_kept * CHAINS * len(self.names) > _MOST_FLOATS:
            raise InferenceError(f"'samples' times the number of quantities is at most {_MOST_FLOATS:,}")
        self.steps, self.stride, self.chains.divergences = 0, 1, 0
        self.parts: list[Floats] = []
        self.has_pole = np.zeros(len(request.derived), dtype=bool)

    def _extend(self, total: int, show: Show) -> None:
        """To so many steps in all, of which every `stride`-th is kept."""
        while total // self.stride > max(self.most_kept, 2 * self.least_kept):
            self.stride, self.parts = 2 * self.stride, [part[:, :, ::2] for part in self.parts]

        def kept() -> Iterator[Floats]:
            while self.steps < total:
                show("sampling", self.steps / total)
                self.steps += self.stride
                yield self.target.coordinates.mapped(self.chains.run(self.stride)[-1]).values

        new = _quantities(self.posterior, self.request, np.array(list(kept())), self.chains.generator)
        self.parts = [np.concatenate(pair, axis=2) for pair in zip(self.parts, new, strict=True)] if self.parts else new
        flat, size = new[0].reshape(len(self.names), -1), len(self.posterior.entries)
        for row, function in enumerate(self.request.derived.values()):
            self.has_pole[row] |= has_pole(self.posterior, function, flat[:size].T, flat[size + row])

    def finished(self, show: Show) -> Samples:
        total = max(_FIRST_LENGTH, self.least_kept)
        while True:
            self._extend(total, show)
            summary = self._summary()
            need, reason = (0.0, "") if self.request.samples else self._imprecision(summary)
            if need <= 1 or need * self.steps > self.most_steps:
                diagnostics = _in_parts(diagnose, self.parts[0])
                disagreement = self._disagreement(diagnostics)
                need, reason = disagreement if disagreement[0] > 1 else (need, reason)
            if need <= 1 and self.chains.divergences <= _MOST_DIVERGENT * diagnostics.bulk_ess.min():
                return self._samples(summary, diagnostics)
            if need <= 1:
                return self._with_shorter_steps().finished(show)
            if need * self.steps > self.most_steps and self.steps > _PATIENCE * self.most_steps:
                raise InferenceError(f"after {self.steps:,} steps of {CHAINS} chains, {reason}")
            total = math.ceil(self.steps * min(max(_AMPLE * need, _LEAST_GROWTH), _MOST_GROWTH))

    def _with_shorter_steps(self) -> "_Drawing":
        """The draws so far may lack a neck, and are thrown away."""
        chains, self.parts = self.chains, []
        if self.halvings == _MOST_HALVINGS:
            raise InferenceError(
                f"{chains.divergences:,} of the chains' paths diverge, so there may be a neck that they never enter; "
                "choose parameters in which the posterior has no funnel or thin curved ridge"
            )
        chains.step_size, chains.most_steps = min(chains.step_size, chains.path / chains.steps) / 2, 2 * chains.steps
        chains.run(_FIRST_LENGTH // 2)
        return _Drawing(Warm(chains, self.target), self.request, self.moments, self.most_gradients, self.halvings + 1)

    def _summary(self) -> Summary:
        return _in_parts(lambda part: summarise(part, self.request.levels), self.parts[0])

    def _has_variance(self, summary: Summary) -> Mask:
        """A parameter's tails were followed. For a derived quantity only its farthest draws can tell."""
        is_finite = self.moments > 2
        is_heavy = summary.has_heavy_tail(_HEAVY if is_finite.all() else _HEAVY_IF_SUSPECT)
        return np.concatenate([is_finite, ~is_heavy[len(is_finite) :] & ~self.has_pole])

    def _loose_quantiles(self, summary: Summary) -> Floats:
        """Their errors over their goals, as (quantities, levels)."""
        if self.request.limit_on:
            is_limit = np.array(self.names)[:, None] == self.request.limit_on
            return np.nan_to_num(is_limit * summary.quantile_errors / (_SHARE_OF_LIMIT * np.abs(summary.quantiles)))
        spread = np.where(self._has_variance(summary), summary.std, np.ptp(summary.quantiles, axis=1) / 2)
        return np.nan_to_num(summary.quantile_errors / (_SHARE_OF_STD * spread[:, None]))

    def _imprecision(self, summary: Summary) -> tuple[float, str]:
        """By what factor the chains are too short for the goals, and why."""
        levels, names = self.request.levels, self.names
        in_a_gap = summary.level_errors / np.sqrt(levels * (1 - levels) / _IN_A_GAP)
        in_a_tail = summary.level_errors / (_OF_A_TAIL * np.minimum(levels, 1 - levels))
        ratios = np.maximum(np.minimum(self._loose_quantiles(summary), in_a_gap), in_a_tail).max(axis=1)
        if self.request.limit_on:
            ratios *= np.array(names) == self.request.limit_on
        else:
            of_means = np.nan_to_num(summary.mean_error / (_SHARE_OF_STD * summary.std))
            of_stds = np.nan_to_num(summary.std_error / (_OF_A_STD * summary.std))
            of_stds = np.minimum(of_stds, np.sqrt(_IN_A_GAP / (CHAINS * self.steps)))
            ratios = np.maximum(ratios, np.maximum(of_means, of_stds) * self._has_variance(summary))
            ratios = np.append(ratios, error_of_mean(self.parts[2].mean(axis=2)).max(initial=0) / _OF_A_PROBABILITY)
            names = [*names, "the choices"]
        worst = int(np.argmax(ratios))
        reason = f"the Monte Carlo error of '{names[worst]}' is {ratios[worst]:.2g} times its goal"
        return float(ratios[worst] ** 2), f"{reason}; give 'samples' to accept that"

    def _disagreement(self, diagnostics: Diagnostics) -> tuple[float, str]:
        """R̂ − 1 falls as 1/length, if the chains mix at all."""
        most = _R_HAT_OF_FEW if self.request.samples else _R_HAT
        ess = np.minimum(diagnostics.bulk_ess, diagnostics.tail_ess)
        needs = np.maximum((diagnostics.r_hat - 1) / (most - 1), _LEAST_ESS / ess)
        worst = int(np.argmax(needs))
        return float(needs[worst]), (
            f"the chains disagree on '{self.names[worst]}': R̂ is {diagnostics.r_hat[worst]:.3f}, with {ess[worst]:.0f} "
            "effective samples. The posterior has modes or necks that they cannot pass; narrow the priors, or "
            "write a parameter with a fitted spread as centre + spread × z"
        )

    def _samples(self, summary: Summary, diagnostics: Diagnostics) -> Samples:
        notes, has_variance = [], self._has_variance(summary)
        if self.request.samples:
            kept = np.linspace(0, self.parts[0].shape[2] - 1, self.least_kept).round().astype(int)
            self.parts = [part[:, :, kept] for part in self.parts]
            summary = self._summary()
            diagnostics = _in_parts(diagnose, self.parts[0])._replace(r_hat=diagnostics.r_hat)
        elif (is_loose := (self._loose_quantiles(summary) > 1).any(axis=1)).any():
            names = listed(np.array(self.names)[is_loose])
            notes.append(
                f"a quantile of {names} lies where there is next to no mass, so its Monte Carlo error stays large"
            )
        draws, choices, shares = self.parts
        has_variance &= summary.std_error <= 2 * _OF_A_STD * summary.std  # or it rests on a handful of draws
        is_light = ~summary.has_heavy_tail(1 / _MOMENTS_FOR_A_STD)
        is_in_sight = summary.has_heavy_tail(_IN_SIGHT)[: len(self.moments)]
        is_light[: len(self.moments)] = (self.moments > _MOMENTS_FOR_A_STD) | ~is_in_sight
        parts = draws, choices, shares.mean(axis=2), summary, diagnostics, has_variance, has_variance & is_light
        return Samples(self.names, *parts, self.chains.divergences, notes)
