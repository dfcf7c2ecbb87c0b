"""Whether the end of an interpolated table cuts a posterior off. The data do not exclude what lies beyond it."""

import numpy as np

from likespec.arrays import Floats
from likespec.expressions.graph import topological
from likespec.expressions.interpolation import curve_of, watching_ends
from likespec.problems import InferenceError
from likespec.stats.sampling.warm_up import Warm

_MOST_DRAWS = 10_000
# A normal posterior then passes if it ends at 3 standard deviations, or for a 95% limit at 3.5.
_STRETCH, _OF_A_TAIL = 1.15, 0.02


def check_table_ends(warm: Warm, draws: Floats, levels: Floats) -> None:
    """Each of the (draws, parameters) moves a little farther from its mode, and only a few may leave a table."""
    mixture, posterior, coordinates = warm.chains.mixture, warm.target.posterior, warm.target.coordinates
    formulas = [node for term in posterior.likelihood.terms for node in term.formulas()]
    if not any((curve := curve_of(part)) and not curve.clamp for part in topological(formulas)):
        return
    points = coordinates.points_of(draws := draws[:: 1 + len(draws) // _MOST_DRAWS])
    centres = mixture.means[mixture.log_parts(mixture.whitened(points)).argmax(axis=0)]
    probes = coordinates.mapped(centres + _STRETCH * (points - centres)).values
    is_inside = ((posterior.lower <= probes) & (probes <= posterior.upper)).all(axis=1)
    left = _OF_A_TAIL * np.minimum(levels, 1 - levels).min() * len(draws)
    for choice, shares in enumerate(np.exp(posterior.log_shares(draws))):
        with watching_ends() as misses:
            is_lost = ~np.isfinite(posterior.energy_under(choice, probes))
        # A choice that is invalid everywhere has no draws, and so no weight by which to judge it.
        weights = shares if shares.any() else np.ones(len(draws))
        is_lost &= is_inside & ~posterior.is_negative(choice, probes) & bool(misses)
        for row in np.flatnonzero(is_lost):  # one by one, since the model may have other edges too
            with watching_ends() as misses:
                posterior.energy_under(choice, probes[[row]])
            if misses and (left := left - weights[row]) < 0:
                raise InferenceError(
                    "the posterior is cut off by the end of a table; extend that, or bound the parameters"
                )
