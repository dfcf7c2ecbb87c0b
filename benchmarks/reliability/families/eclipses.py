"""A light curve with short eclipses of unknown period and epoch. It is seen only at night, so periods have aliases."""

import numpy as np
from family import Problem, curve, log_uniform, spec_of, squares_nll, valleys

SHORTEST, LONGEST = 1.5, 5.0
BOUNDS = {"depth": (0, 1), "period": (SHORTEST, LONGEST), "epoch": (0, LONGEST), "duration": (0.05, 0.4)}


def draw(rng: np.random.Generator, signal: float = 1.0, is_small: bool = False) -> Problem:
    nights = 8 if is_small else int(rng.integers(12, 30))
    rows = nights * (5 if is_small else int(rng.integers(5, 10)))
    t, sigma = np.sort(rng.integers(0, nights, rows) + rng.uniform(0, 0.5, rows)), log_uniform(rng, 0.002, 0.01)

    def eclipse(period, epoch, duration):
        return np.exp(-0.5 * (period / (np.pi * duration) * np.sin(np.pi * (t - epoch) / period)) ** 2)

    def model(depth, period, epoch, duration, level):
        return level * (1 - depth * eclipse(period, epoch, duration))

    while True:  # nobody fits a star whose eclipses all fell by day
        period = log_uniform(rng, 1.6, 4.8)
        orbit = {"period": period, "epoch": rng.uniform(0, period), "duration": rng.uniform(0.08, 0.25)}
        if (seen := rows * eclipse(**orbit).var()) > 2:
            break
    truth = {"depth": signal * sigma * log_uniform(rng, 7, 30) / np.sqrt(seen), **orbit, "level": rng.normal(1, 0.01)}
    start = {"depth": log_uniform(rng, 0.005, 0.1), "period": rng.uniform(2, 4), "epoch": 1, "duration": 0.15}
    start["level"] = 1
    y = rng.normal(model(**truth), sigma)

    def starts():
        """Fold at each period, and slide the eclipse through the phases by Fourier transforms."""
        periods, cells = 1 / np.linspace(1 / LONGEST, 1 / SHORTEST, 40 * nights), 256
        phases = (np.round(t / periods[:, None] * cells).astype(int) % cells) + cells * np.arange(len(periods))[:, None]
        lacking, entries = (
            np.fft.rfft(np.bincount(phases.ravel(), np.tile(w, len(periods)), len(periods) * cells).reshape(-1, cells))
            for w in (y.mean() - y, np.ones(rows))
        )
        sines = periods[:, None] / np.pi * np.sin(np.pi * np.arange(cells) / cells)
        for duration in (0.06, 0.13, 0.28):
            dip = np.exp(-0.5 * (sines / duration) ** 2)
            plain, squared = np.fft.rfft(dip), np.fft.rfft(dip**2)
            overlap, total = np.fft.irfft(lacking * plain), np.fft.irfft(entries * plain)
            depths = np.clip(overlap / (np.fft.irfft(entries * squared) - total**2 / rows + 1e-3), 0, 1)
            gains = depths * overlap
            for at in valleys(-gains.max(axis=1), 3):
                cell = gains[at].argmax()
                depth, level = depths[at, cell], y.mean() + depths[at, cell] * total[at, cell] / rows
                epoch = periods[at] * cell / cells
                for shifted in (epoch, epoch + periods[at])[: 1 + (epoch < 0.2)]:  # clear of the bound, too
                    yield depth, periods[at], shifted, duration, level

    dip = "exp(-0.5 * (period / (pi * duration) * sin(pi * (t - epoch) / period))**2)"
    spec = spec_of(start, BOUNDS, channels={"flux": curve(f"level * (1 - depth * {dip})", sigma, t=t, y=y)})
    return Problem(spec, truth, lambda *point: squares_nll(y, model(*point), sigma), starts, BOUNDS)
