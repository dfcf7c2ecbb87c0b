"""Neyman's construction: the outermost value that a toy test accepts, with its Monte Carlo error."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats
from likespec.problems import InferenceError
from likespec.stats.asymptotics import BAND, CRITERIA, Criterion
from likespec.stats.method import Plan
from likespec.stats.neyman.belt import Belt, make_belt, spread_nodes
from likespec.stats.neyman.p_values import JUMP_SIGMAS, ToyTest, Unresolved
from likespec.stats.profile import Profile
from likespec.stats.study import Study
from likespec.stats.toys.tails import FIRST_TOYS, LIMIT_PRECISION, P_VALUE_PRECISION, add_until_precise

NEARLY_ZERO = 0.002  # of a window's far end, about 0.01 standard deviations: a lower limit by CLs+b counts as 0
_MOST_WINDOWS = 9
_MOST_NODES = 48
_FINE_STEPS = 16
_ISLAND_HEIGHT = 1.0  # how far ln p may jump when one more outcome joins the tail
_AT_THE_BOUND = 1e-3  # of the distance from the best fit
_CLEAR_SIGMAS = 3  # errors between a p-value and alpha, at which more toys would not change the decision
_FIRST_NODES = 5  # of a window; one more for a band, and for each window that has missed
_INWARDS, _OUTWARDS = 3, 1.7  # factors by which a window that misses an end grows, as seen from the accepted value
_FIRST_APPROACH, _NEXT_APPROACH = 10, 6  # a window that would pass a bound ends so many times nearer to it instead
_TRIAL_TOYS, _WORTH_A_TRIAL = 512, 1500  # before more than the second are spent on a window, the first try it
_FEW_OUTCOMES = 500  # so few make islands, and are cheap to sum again
_FINE_HALVINGS, _HALVINGS = 14, 6  # the most of the cell of an end: p jumps most with few outcomes
_FEWEST_TOYS = 10  # fewer cannot tell their own error
_CRAMPED = 0.75  # of a window: an end beyond it leaves too little room to see an island
_LOWEST_EXCESS, _LARGEST_ERROR = -50, 10  # of ln p; they keep the interpolation finite where no toy reaches the tail


class Ends(NamedTuple):
    """One value for each entry of `ToyTest.log_p` that was asked for. ±inf if even the bound is accepted."""

    values: Floats
    errors: Floats
    toys: int  # 0 after exact sums
    scanned: Floats
    p_values: Floats  # (scanned, entries of the test)


@dataclass(frozen=True, eq=False)
class Construction:
    study: Study
    profile: Profile
    plan: Plan
    alpha: float
    criterion: Criterion = CRITERIA["feldman_cousins"]
    others: Sequence[Floats] = ()  # the background, if there is a band, and truths that fill its tail
    band: Sequence[float] = BAND

    def _test(self, belt: Belt, value: float) -> ToyTest:
        return ToyTest(belt, value, self.criterion, self.band if self.others else ())

    def accepts(self, value: float) -> tuple[bool, int]:
        """Whether the observed data lie inside the belt at one value, and the number of toys that it took."""
        if math.isinf(self.profile.at(value).delta):
            return False, 0
        belt = make_belt(self.study, self.profile, [value], self.others, self.plan.seed)

        def extend(total: int) -> float:
            belt.extend(total)
            test = self._test(belt, value)
            p = math.exp(test.log_p[0])
            error = p * test.error(0) if p else 0.0
            return error / max(P_VALUE_PRECISION * self.alpha / 2, abs(p - self.alpha) / _CLEAR_SIGMAS)

        add_until_precise(self.study, extend, self.plan.toys, self.plan.cap)
        belt.report(self.alpha)
        return math.exp(self._test(belt, value).log_p[0]) > self.alpha, 0 if belt.is_exact else belt.size

    def ends(
        self,
        inner: float,
        near: float,
        far: float,
        which: Sequence[int],
        scale: Callable[[Floats], Floats],
        bound: float,
    ) -> Ends:
        """Search from `near` to `far`, and widen that window towards `bound` until it holds every end.

        `inner` is a value that is surely accepted. `scale` gives the sizes that the ends' errors are measured against.
        """
        side = math.copysign(1, far - inner)
        if side * (far - bound) >= 0:
            near = inner + side * min(abs(near - inner), abs(bound - inner) / 2)
            far = bound if self.others else bound + (near - bound) / _FIRST_APPROACH
        for attempt in range(_MOST_WINDOWS):
            nodes = spread_nodes(self.profile, near, far, _FIRST_NODES + (len(which) > 1) + attempt)
            found = self._within(nodes, which, scale)
            is_short, is_long = side * found.values == np.inf, side * found.values == -np.inf
            if abs(bound - far) <= _AT_THE_BOUND * abs(bound - inner) < math.inf:
                is_short[:] = False
            if not is_short.any() and not is_long.any():
                return found
            if is_long.any():
                near, far = inner + (near - inner) / _INWARDS, (near + far) / 2 if is_long.all() else far
            if is_short.any():
                near, far = (near + far) / 2 if is_short.all() else near, inner + _OUTWARDS * (far - inner)
                if side * (far - bound) >= 0:
                    far = bound if self.others else bound + (nodes[-1] - bound) / _NEXT_APPROACH
        raise InferenceError(
            f"the toys give no end for '{self.profile.name}' anywhere near the asymptotic one; "
            "the data may not limit it on that side"
        )

    def _sound_belt(self, nodes: list[float], has_band: bool) -> Belt:
        """A belt with more nodes wherever these are too far apart."""
        while len(nodes) <= _MOST_NODES:
            belt = make_belt(self.study, self.profile, nodes, self.others, self.plan.seed, has_band)
            if not (gaps := belt.gaps()):
                return belt
            nodes = sorted([*nodes, *gaps], reverse=nodes[0] > nodes[-1])
        raise InferenceError(
            f"the toys change too abruptly with '{self.profile.name}' to be weighted from one value to the next; "
            "test single values with 'cls', or use 'method: asymptotic'"
        )

    def _within(self, nodes: list[float], which: Sequence[int], scale: Callable[[Floats], Floats]) -> Ends:
        belt, found = self._sound_belt(nodes, len(which) > 1), []
        require_enough_toys(belt, self.plan)

        def extend(total: int) -> float:
            belt.extend(total)
            found.append(self._crossings(belt, nodes[0], nodes[-1], which))
            values, errors = found[-1][:2]
            if np.isnan(values).any():
                return math.inf
            return float((errors / scale(values)).max() / LIMIT_PRECISION) if np.isfinite(values).all() else 0.0

        if (self.plan.toys or FIRST_TOYS) > _WORTH_A_TRIAL:
            extend(_TRIAL_TOYS)
        if not found or not (np.isinf(found[-1].values).any() or belt.is_exact):
            add_until_precise(self.study, extend, self.plan.toys, self.plan.cap)
        belt.report(self.alpha)
        if np.isnan(found[-1].values).any():
            raise Unresolved(belt.size)
        return found[-1]

    def _scan(self, belt: Belt, values: Floats, finely: Sequence[int]) -> tuple[Floats, Floats]:
        """With few outcomes, Feldman-Cousins belts have narrow islands, so look closely where p comes near alpha."""
        log_p = np.array([self._test(belt, value).log_p for value in values.tolist()])
        excess = log_p[:, [] if self.criterion.is_one_sided else finely] - math.log(self.alpha)
        is_close = (np.maximum(excess[1:], excess[:-1]) > -_ISLAND_HEIGHT) & (excess[1:] <= 0)
        cells = np.flatnonzero(is_close.any(axis=1))
        more = np.linspace(values[cells], values[cells + 1], _FINE_STEPS, endpoint=False)[1:].ravel()
        log_p = np.vstack([log_p, *(self._test(belt, value).log_p for value in more.tolist())])
        values = np.append(values, more)
        order = np.argsort(np.abs(values - values[0]))
        return values[order], log_p[order]

    def _crossings(self, belt: Belt, near: float, far: float, which: Sequence[int]) -> Ends:
        if belt.is_exact:
            is_small = belt.size < _FEW_OUTCOMES
        else:
            is_small = not self.criterion.is_one_sided and self._test(belt, (near + far) / 2).distribution.has_ties
        scanned, log_p = self._scan(belt, np.linspace(near, far, belt.scan_points), which if is_small else [])
        if np.isnan(log_p[:, which]).any():
            return Ends(np.full(len(which), np.nan), np.zeros(len(which)), belt.size, scanned, np.exp(log_p))
        excess = np.maximum(log_p - math.log(self.alpha), _LOWEST_EXCESS)
        values, errors = np.array([self._crossing(belt, scanned, excess[:, k], k, is_small) for k in which]).T
        return Ends(values, errors, 0 if belt.is_exact else belt.size, scanned, np.exp(log_p))

    def _crossing(self, belt: Belt, scanned: Floats, excess: Floats, which: int, is_small: bool) -> tuple[float, float]:
        accepted, outward = np.flatnonzero(excess > 0), math.copysign(math.inf, scanned[-1] - scanned[0])
        if not len(accepted):
            is_empty = self.criterion.may_exclude_all and scanned[0] <= 2 * NEARLY_ZERO * scanned[-1]
            return 0.0 if is_empty else -outward, 0.0
        last = accepted[-1]
        # A belt in the order of Feldman and Cousins may go on beyond a gap, so its end must not be close to the edge.
        is_cramped = (belt.is_exact or is_small) and not self.criterion.is_one_sided
        is_cramped &= abs(scanned[last] - scanned[0]) > _CRAMPED * np.ptp(scanned)
        is_cramped &= self.profile.lower < 2 * scanned[-1] - scanned[0] < self.profile.upper
        if last == len(scanned) - 1 or is_cramped:
            return outward, 0.0
        error = 0.0
        for _ in range(_FINE_HALVINGS if is_small and belt.is_exact else _HALVINGS):
            middle, straight = scanned[last : last + 2].mean(), excess[last : last + 2].mean()
            test = self._test(belt, middle)
            height = max(test.log_p[which] - math.log(self.alpha), _LOWEST_EXCESS)
            scanned, excess = np.insert(scanned, last + 1, middle), np.insert(excess, last + 1, height)
            last, error = last + int(height > 0), error or min(test.error(which), _LARGEST_ERROR)
            if is_straight := abs(height - straight) < error / 2:
                break
        value = _outermost_zero(scanned, excess)
        if belt.is_exact:
            return value, 0.0
        # Beside a jump of p an end does not move at all, unless the noise reaches another jump or an island.
        shifts = [_outermost_zero(scanned, excess + side * JUMP_SIGMAS * error) - value for side in (-1, 1)]
        cell = 0.0 if is_straight else scanned[last + 1] - scanned[last]
        return value, float(np.abs([*shifts, cell]).max()) / JUMP_SIGMAS


def require_enough_toys(belt: Belt, plan: Plan) -> None:
    if not belt.is_exact and (plan.toys or FIRST_TOYS) < _FEWEST_TOYS:
        raise InferenceError(f"this inference needs 'toys' of at least {_FEWEST_TOYS}")


def _outermost_zero(values: Floats, heights: Floats) -> float:
    last = max(np.flatnonzero(heights > 0), default=-1)
    if last in (-1, len(values) - 1):
        return float(values[max(last, 0)])
    return float(values[last] + (values[last + 1] - values[last]) * heights[last] / (heights[last] - heights[last + 1]))
