"""iminuit, with densities from numba-stats in a compiled likelihood."""

from collections.abc import Callable
from functools import partial

import numba
import numpy as np
from iminuit import Minuit
from iminuit.cost import LeastSquares
from numba_stats import crystalball, norm, truncexpon, voigt

import decays
from contenders.with_scipy import curve, curve_gradient
from models import CONTOUR_CL, CONTOUR_POIS, CURVE_START, MASS_RANGE, parameters
from worker import Answer, Attempt, Attempts

PARALLEL_FROM = 10_000  # events; threads only cost time below this
CONTOUR_POINTS = 40  # a polygon of this many misses 0.4% of an ellipse's area

Amplitudes = tuple[np.ndarray, np.ndarray]  # the first resonance's at each event, and s13
Likelihood = Callable[[np.ndarray], float]

_LOW, _HIGH = MASS_RANGE
_EDGES = np.array(MASS_RANGE)
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(128)
_NODES, _WEIGHTS = _LOW + (_NODES + 1) * (_HIGH - _LOW) / 2, _WEIGHTS * (_HIGH - _LOW) / 2


# Each peak is normalised over the range. `p` is in the order of `parameters`: yields, mean, sigma, slope, the rest.
def _normal(x: np.ndarray, p: np.ndarray) -> np.ndarray:
    below = norm.cdf(_EDGES, p[2], p[3])
    return norm.pdf(x, p[2], p[3]) / (below[1] - below[0])


def _crystal_ball(x: np.ndarray, p: np.ndarray) -> np.ndarray:
    below = crystalball.cdf(_EDGES, p[5], p[6], p[2], p[3])
    return crystalball.pdf(x, p[5], p[6], p[2], p[3]) / (below[1] - below[0])


def _voigt(x: np.ndarray, p: np.ndarray) -> np.ndarray:
    return voigt.pdf(x, p[5] / 2, p[2], p[3]) / np.sum(_WEIGHTS * voigt.pdf(_NODES, p[5] / 2, p[2], p[3]))


def _likelihood(shape: str, x: np.ndarray, parallel: bool) -> Callable[[np.ndarray], float]:
    compiled = numba.njit(parallel=parallel, fastmath=True)
    peak = compiled({"normal": _normal, "crystal_ball": _crystal_ball, "voigt": _voigt}[shape])

    @compiled
    def density(x: np.ndarray, p: np.ndarray) -> np.ndarray:
        return p[0] * peak(x, p) + p[1] * truncexpon.pdf(x, _LOW, _HIGH, _LOW, -1 / p[4])

    @compiled
    def threaded(x: np.ndarray, p: np.ndarray) -> float:
        return p[0] + p[1] - np.sum(np.log(density(x, p)))

    # NumPy's vectorised logarithm beats numba's on one thread.
    return partial(threaded, x) if parallel else lambda p: p[0] + p[1] - np.log(density(x, p)).sum()


def _minimum(minuit: Minuit, strategy: int = 0) -> Minuit:
    minuit.strategy = strategy
    if not minuit.migrad().hesse().valid:
        raise RuntimeError("Minuit found no valid minimum")
    return minuit


def _answer(minuit: Minuit) -> Answer:
    return {"values": minuit.values.to_dict(), "errors": minuit.errors.to_dict()}


def _event_attempts(events: str, shape: str, finish: Callable[[Minuit], Answer]) -> Attempts:
    x = np.load(events)
    table = parameters(shape, len(x))
    start = np.array([row[0] for row in table.values()])

    def call(nll: Callable[[np.ndarray], float], strategy: int) -> Answer:
        minuit = Minuit(nll, start, name=list(table))
        minuit.errordef, minuit.limits = Minuit.LIKELIHOOD, [row[1:] for row in table.values()]
        return finish(_minimum(minuit, strategy))

    for parallel in [False, True] if len(x) >= PARALLEL_FROM else [False]:
        nll = _likelihood(shape, x, parallel)
        for strategy in (0, 1) if shape != "normal" else (0,):  # 0 misjudges the errors of correlated tails
            setting = f"{'parallel' if parallel else 'serial'}, strategy {strategy}"
            yield Attempt(setting, partial(call, nll, strategy), warm=partial(nll, start))


def unbinned(events: str, shape: str) -> Attempts:
    return _event_attempts(events, shape, _answer)


def contour(events: str, shape: str) -> Attempts:
    def area(minuit: Minuit) -> Answer:
        x, y = minuit.mncontour(*CONTOUR_POIS, cl=CONTOUR_CL, size=CONTOUR_POINTS).T
        return {"area": abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2}

    return _event_attempts(events, shape, area)


def least_squares(points: str) -> Attempts:
    x, y, sigma = np.load(points)

    def call(cost: LeastSquares) -> Answer:
        return _answer(_minimum(Minuit(cost, **CURVE_START)))

    for setting, gradient in {"numerical gradient": None, "exact gradient": curve_gradient}.items():
        attempt = partial(call, LeastSquares(x, y, sigma, curve, grad=gradient))
        yield Attempt(setting, attempt, warm=attempt)


def _summed_rate(re: np.ndarray, im: np.ndarray, s: np.ndarray, p: np.ndarray, rates: np.ndarray) -> float:
    """|first + coupling/(m² − s − imΓ)|² for each event, and their sum."""
    a, b, square, damping, total = p[0] * np.cos(p[1]), p[0] * np.sin(p[1]), p[2] ** 2, p[2] * p[3], 0.0
    for i in numba.prange(len(s)):
        offset = square - s[i]
        inverse = 1 / (offset * offset + damping * damping)
        rate = (re[i] + (a * offset - b * damping) * inverse) ** 2 + (im[i] + (a * damping + b * offset) * inverse) ** 2
        total += rate
        if len(rates):
            rates[i] = rate
    return total


def _floating_nll(summed: Callable[..., float], data: Amplitudes, simulated: Amplitudes) -> Likelihood:
    (events, means), unused = ((first.real.copy(), first.imag.copy(), s) for first, s in (data, simulated)), np.empty(0)
    rates = np.empty(len(events[0]))

    def nll(p: np.ndarray) -> float:
        summed(*events, p, rates)
        return len(rates) * np.log(summed(*means, p, unused) / len(means[0])) - np.log(rates).sum()

    return nll


def _coupling_nll(data: Amplitudes, simulated: Amplitudes) -> Likelihood:
    """As an expert writes it: the two amplitudes' products, and the means of those, are computed once."""
    (a, b), (c, d) = (
        (first, decays.pole(s, *map(decays.DALITZ_TRUTH.get, ("mass", "width")))) for first, s in (data, simulated)
    )
    mixed, mean = a.conj() * b, np.vdot(c, d)
    terms = np.array([np.abs(a) ** 2, np.abs(b) ** 2, 2 * mixed.real, -2 * mixed.imag])
    means = np.array([np.vdot(c, c).real, np.vdot(d, d).real, 2 * mean.real, -2 * mean.imag]) / len(c)

    def nll(p: np.ndarray) -> float:
        coefficients = np.array([1, p[0] ** 2, p[0] * np.cos(p[1]), p[0] * np.sin(p[1])])
        return len(a) * np.log(coefficients @ means) - np.log(coefficients @ terms).sum()

    return nll


def dalitz(events: str, simulation: str, floats: bool) -> Attempts:
    """From the files. The first resonance is computed once; a second that floats, in a loop that is vectorised."""
    table = decays.dalitz_parameters(floats)

    def call(build: Callable[..., Likelihood]) -> Answer:
        samples = [dict(np.load(file)) for file in (events, simulation)]
        nll = build(*((decays.first_amplitude(**sample), sample["s13"]) for sample in samples))
        minuit = Minuit(nll, np.array([row[0] for row in table.values()]), name=list(table))
        minuit.errordef, minuit.limits = Minuit.LIKELIHOOD, [row[1:] for row in table.values()]
        return _answer(_minimum(minuit))

    if not floats:
        yield Attempt("stored products, strategy 0", partial(call, _coupling_nll))
    for parallel in (False, True) if floats else ():
        summed = numba.njit(parallel=parallel, fastmath=True, error_model="numpy")(_summed_rate)
        attempt = partial(call, partial(_floating_nll, summed))
        yield Attempt(f"{'parallel' if parallel else 'serial'}, strategy 0", attempt, warm=attempt)
