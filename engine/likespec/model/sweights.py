"""sWeights (Pivk and Le Diberder, NIM A 555 (2005) 356), and their part in the errors of a fit that uses them.

With the pdfs P_c and the yields N_c, an event has the shares q_c = P_c / Σ N P and the weights w = W⁻¹ q, where
W = Σ_e q qᵀ. The yields solve Σ_e q_c = 1.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.expressions import constant
from likespec.model.channels.kinds.registry import kind_of
from likespec.model.channels.unbinned.events import Events
from likespec.model.parameters import ParameterTable
from likespec.model.term import Term
from likespec.problems import InferenceError
from likespec.spec.types import Channel, UnbinnedChannel

# Of a parameter's error. Central differences are then good to 1e-5, and stay above the noise of numerical integrals.
_STEP = 1e-2
_SINGULAR = 1e-10  # the least eigenvalue of W with a unit diagonal, below which rounding rules the weights
_CONVERGED = 1e-16  # the squared distance of the yields from their solution, in errors
_MOST_STEPS = 200  # damped Newton steps, of which a start from the best fit needs a few


def slopes(
    function: Callable[[Floats], Floats], point: Floats, entries: Indices, errors: Floats, table: ParameterTable
) -> Floats:
    """Central differences within the bounds, as (entries, ...). The graph gives only sums over events, not each."""
    found = np.empty((len(entries), *function(point).shape))
    for row, (entry, error) in enumerate(zip(entries, errors, strict=True)):
        step = min(_STEP * error, (point[entry] - table.lower[entry]) / 2, (table.upper[entry] - point[entry]) / 2)
        shift = step * (np.arange(len(point)) == entry)
        found[row] = (function(point + shift) - function(point - shift)) / (2 * step)
    return found


def log_rates(channel: Channel, term: Term, table: ParameterTable) -> Callable[[Floats], Floats]:
    """From a point to ln L for each unit of weight, at each event or in each bin, less a constant."""
    if isinstance(channel, UnbinnedChannel):
        events = Events(channel, table)
        return lambda point: np.log(events.density(point, channel.events)[0])

    def in_bins(point: Floats) -> Floats:
        rates = term.expected_counts(point)[channel.name]
        return np.log(rates / np.nansum(rates) if kind_of(channel).has_relative_yields() else rates)

    return in_bins


def component_pdfs(channel: UnbinnedChannel, table: ParameterTable) -> Callable[[Floats], Floats]:
    """From a point to P as (events, components), normalised over the fitted ranges."""
    one = constant(1.0)
    alone = [
        replace(channel, extended=False, components=(replace(c, events=one, scale=one),)) for c in channel.components
    ]
    terms = [Events(part, table) for part in alone]

    def pdfs(point: Floats) -> Floats:
        return np.column_stack([term.density(point, channel.events)[0] / term.observed.count[0] for term in terms])

    return pdfs


def solved_shares(pdfs: Floats, yields: Floats) -> Floats:
    """q at the best yields, all free. Newton steps are damped by the largest relative change of any event's density."""
    for _ in range(_MOST_STEPS):
        shares = pdfs / (pdfs @ yields)[:, None]
        matrix, excess = shares.T @ shares, shares.sum(axis=0) - 1
        scale = np.sqrt(np.diag(matrix))
        if not (scale > 0).all() or not np.linalg.eigvalsh(matrix / np.outer(scale, scale))[0] > _SINGULAR:
            break
        step = np.linalg.solve(matrix, excess)
        if step @ excess < _CONVERGED:
            return shares
        yields = yields + step / (1 + max(-(shares @ step).min(), 0))
    raise InferenceError("the events do not tell the yields of all components apart, so there are no sWeights")


def weights_of(shares: Floats) -> Floats:
    return shares @ np.linalg.inv(shares.T @ shares)


def share_slopes(pdfs: Floats, pdf_slopes: Floats, shares: Floats) -> Floats:
    """dq = δ − q (w · Σ_e δ), where δ = (dP − q N·dP) / N·P is the change at fixed yields. Slopes are (p, n, k)."""
    weights = weights_of(shares)
    yields = weights.sum(axis=0)
    direct = (pdf_slopes - shares * (pdf_slopes @ yields)[..., None]) / (pdfs @ yields)[:, None]
    return direct - shares * (direct.sum(axis=1) @ weights.T)[..., None]
