"""Where the profile likelihood of one parameter, or of a function of the parameters, is below a level."""

import itertools
import math

import numpy as np

from likespec.inference.profile import Profile, profile_of_interest
from likespec.inference.roots import crossing
from likespec.inference.study import Study
from likespec.model.derived import Derived


def profile_interval(study: Study, level: float) -> tuple[float, list[tuple[float, float]]]:
    """The best value, and the pieces of the region where −2Δln L is below `level`."""
    if study.poi_name in study.spec.definitions:
        function = Derived(study.spec.definitions[study.poi_name], study.parameters)
        varying = function.parameters[study.objective.free[function.parameters]]
        if len(varying) == 1:  # then the region is the image of that parameter's, even where the function is infinite
            profile = Profile(study.certified_best()[0], int(varying[0]))
            pieces = sorted(_image(function, profile, piece) for piece in _pieces(study, profile, level))
            return float(function.values(profile.best.point[None])[0]), _merged(pieces)
    profile = profile_of_interest(study)
    return profile.centre.at, _pieces(study, profile, level)


def _pieces(study: Study, profile: Profile, level: float) -> list[tuple[float, float]]:
    nodes = study.objective.grid.get(study.parameters.index.get(profile.name, -1))
    pieces = [(profile.end(level, -1), profile.end(level, 1))]
    for node in [] if nodes is None else _valley_floors(profile, nodes):
        if profile.at(node).delta < level and not any(low <= node <= high for low, high in pieces):
            pieces.append((_island_end(profile, level, node, nodes, -1), _island_end(profile, level, node, nodes, 1)))
    pieces = _merged(sorted(pieces))
    low, high = pieces[0][0], pieces[-1][1]
    for end, bound, word in ((low, profile.lower, "lower"), (high, profile.upper, "upper")):
        if math.isinf(end) and math.isfinite(bound):
            study.notes.append(f"the interval reaches the {word} bound of '{profile.name}', {bound:g}")
    return [(max(low, profile.lower), min(high, profile.upper)) for low, high in pieces]


def _valley_floors(profile: Profile, nodes: np.ndarray) -> list[float]:
    """The grid's nodes, and between each two that face downhill to each other, the lowest point."""
    known = [profile.at(node) for node in nodes.tolist()]
    floors = nodes.tolist()
    for left, right in itertools.pairwise(known):
        if left.slope < 0 < right.slope:
            for _ in range(4):
                middle = profile.at(left.at - left.slope * (right.at - left.at) / (right.slope - left.slope))
                left, right = (middle, right) if middle.slope < 0 else (left, middle)
            floors.append(middle.at)
    return floors


def _island_end(profile: Profile, level: float, inside: float, nodes: np.ndarray, side: int) -> float:
    outside = [node for node in nodes[::side].tolist() if side * (node - inside) > 0 and profile.at(node).delta > level]
    reach = abs((outside[0] if outside else profile.upper if side > 0 else profile.lower) - inside)

    def excess(distance: float) -> tuple[float, float]:
        root, slope = profile.at(inside + side * distance).signed_root(side)
        return root - math.sqrt(level), slope

    return inside + side * (
        crossing(excess, reach if outside else np.ptp(nodes) / len(nodes), reach) if reach else math.inf
    )


def _merged(pieces: list[tuple[float, float]]) -> list[tuple[float, float]]:
    merged = pieces[:1]
    for low, high in pieces[1:]:
        merged[-1:] = [(merged[-1][0], max(high, merged[-1][1]))] if low <= merged[-1][1] else [merged[-1], (low, high)]
    return merged


def _image(function: Derived, profile: Profile, piece: tuple[float, float]) -> tuple[float, float]:
    low, high = np.nan_to_num(piece, posinf=1e150, neginf=-1e150)
    points = np.tile(profile.best.point, (4001, 1))
    points[:, profile.position] = np.linspace(low, high, len(points))
    values = function.values(points)
    extremes = []
    for side in (-1, 1):
        at = int(np.nanargmax(side * values))
        # An extreme inside the piece that towers over its neighbours is a pole.
        is_pole = 0 < at < len(values) - 1 and abs(values[at]) > 1.5 * np.abs(values[[at - 1, at + 1]]).min()
        is_pole = is_pole and abs(values[at]) > 100 * np.nanmedian(np.abs(values))
        extremes.append(side * math.inf if is_pole or abs(values[at]) > 1e100 else float(values[at]))
    return extremes[0], extremes[1]
