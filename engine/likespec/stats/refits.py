"""Many fits close to the best one, each with another parameter held."""

from contextlib import suppress

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.fit.objective import Minimum
from likespec.fit.solvers.bfgs import refits_near
from likespec.model.derived import Derived
from likespec.problems import InferenceError
from likespec.stats.profile import ParameterProfile
from likespec.stats.study import check_not_below

_BATCH_FLOATS = 20_000  # fits × parameters, to stay in cache
_LEAST_BATCH = 32  # fits, to share the overhead of the many tiles of a large model
_FEWEST_BATCHED = 12


def refits(best: Minimum, positions: Indices, values: Floats, watched: Derived) -> Floats:
    """Where the watched function ends when each position in turn is held at its value; NaN if that fit fails."""
    found = np.where(values == best.point[positions], watched.value(best.point), np.nan)
    objective = best.objective
    is_smooth = not (best.edges or len(best.kinked) or objective.grid or objective.choices)
    if is_smooth and objective.minimizer == "newton" and len(positions) >= _FEWEST_BATCHED:
        rows = np.flatnonzero(best.interior[positions] & np.isnan(found))
        length = max(_BATCH_FLOATS // len(best.point), _LEAST_BATCH)
        for batch in np.array_split(rows, len(rows) // length + 1) if len(rows) else ():
            fits = refits_near(best, positions[batch], values[batch])
            lowest = int(np.argmin(np.nan_to_num(fits.values, nan=np.inf)))
            check_not_below(best, fits.values[lowest], fits.points[lowest])
            found[batch] = np.where(fits.converged, watched.values(fits.points), np.nan)
    for position in np.unique(positions[np.isnan(found)]).tolist():
        profile = ParameterProfile(best, position)
        for row in np.flatnonzero((positions == position) & np.isnan(found)):
            with suppress(InferenceError):
                found[row] = watched.value(profile.possible_at(float(values[row])).point)
    return found
