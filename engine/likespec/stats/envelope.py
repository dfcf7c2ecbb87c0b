"""The profile likelihood under each choice of a discrete parameter, whose envelope is the profile itself."""

from collections.abc import Sequence

import numpy as np

from likespec.arrays import Floats
from likespec.problems import InferenceError
from likespec.stats.hypotheses import hypothesis
from likespec.stats.interest import function_named
from likespec.stats.profile import DerivedProfile, ParameterProfile, Profile, typical_change
from likespec.stats.study import LowerMinimum, Study


def choice_profiles(study: Study, position: int, values: Sequence[float]) -> dict[str, Floats]:
    """By choice: the penalised −2 ln L above the best fit, at these values of the quantity of interest.

    All else is profiled, the other discrete parameters too. Where a fit fails or the data are impossible it is NaN.
    """
    best, choices = study.best(), study.parameters.choices[position]
    curves = {label: np.full(len(values), np.nan) for label in choices.labels}
    for curve, choice in zip(curves.values(), choices.values.tolist(), strict=True):
        try:
            lowest = hypothesis(best.objective, best.point).holding({position: choice}).fit(best.objective)
            profile: Profile
            if study.poi_name in study.parameters.index:
                profile = ParameterProfile(lowest, study.poi)
            else:
                function = function_named(study, study.poi_name)
                profile = DerivedProfile(lowest, study.poi_name, function, typical_change(lowest, function))
            for at in np.argsort(np.abs(np.subtract(values, profile.centre.at))):
                curve[at] = profile.at(values[at]).delta + 2 * (lowest.value - best.value)
        except (InferenceError, LowerMinimum):
            continue
        curve[np.isinf(curve)] = np.nan
    return curves
