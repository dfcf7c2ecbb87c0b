"""Two peaks of different, known widths on a line. Both places are free, and start anywhere."""

import numpy as np
from family import Problem, curve, linear_fits, log_uniform, spec_of, squares_nll, valleys

BOUNDS = {"first": (0, np.inf), "second": (0, np.inf), "at_first": (0, 10), "at_second": (0, 10)}


def draw(rng: np.random.Generator, signal: float = 1.0, is_small: bool = False) -> Problem:
    x = np.linspace(0, 10, 30 if is_small else 100)
    widths = [log_uniform(rng, 0.4 if is_small else 0.12, 0.8) for _ in range(2)]
    heights = [log_uniform(rng, 5, 40) * np.sqrt(x[1] / (np.sqrt(np.pi) * width)) for width in widths]

    def peak(place, width):
        return np.exp(-0.5 * ((x - place) / width) ** 2)

    def model(first, second, at_first, at_second, level, tilt):
        return first * peak(at_first, widths[0]) + second * peak(at_second, widths[1]) + level + tilt * x

    names = [*BOUNDS, "level", "tilt"]
    truth = dict(
        zip(names, [signal * heights[0], heights[1], *rng.uniform(1, 9, 2), 5, rng.normal(0, 0.3)], strict=True)
    )
    start = dict(zip(names, [*heights * rng.uniform(0.1, 3, 2), *rng.uniform(1, 9, 2), 1, 0], strict=True))
    y = rng.normal(model(**truth))

    def starts():
        along, across = (np.linspace(0, 10, int(15 / width)) for width in widths)
        bases = np.broadcast_arrays(peak(along[:, None, None], widths[0]), peak(across[:, None], widths[1]), 1, x)
        coefficients, depths = linear_fits(np.stack(bases, axis=-1), y)
        depths[(coefficients[..., :2] < 0).any(axis=-1)] = np.inf
        for i in valleys(depths.min(axis=1), 4):
            for j in valleys(depths[i], 2):
                yield *coefficients[i, j, :2], along[i], across[j], *coefficients[i, j, 2:]

    peaks = (f"{name} * exp(-0.5 * ((x - at_{name}) / {width})**2)" for name, width in zip(names, widths, strict=False))
    spec = spec_of(start, BOUNDS, channels={"spectrum": curve(" + ".join([*peaks, "level + tilt * x"]), 1, x=x, y=y)})
    return Problem(spec, truth, lambda *point: squares_nll(y, model(*point), 1), starts, BOUNDS)
