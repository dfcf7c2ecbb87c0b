import numpy as np
import pytest
from scipy.special import ndtr

from likespec.numerics.smoothing import smooth_353qh, smooth_ratio, smooth_weighted

X = np.linspace(-1, 1, 25)


@pytest.mark.parametrize(
    ("values", "smoothed"),
    [
        ([1, 4, 2], [2, 2, 2]),
        ([-1, 3, 0, 2, -4, 5, 1], [-1, -0.25, 0.25, 0.75, 1, 1, 1]),
        (
            [2, 1, 5, 5, 5, 3, 8, 0, 4, 7, 7, 1],
            [2, 2.75, 4.25, 5, 5, 4.395833, 3.069444, 2.597222, 4.069444, 6.145833, 7, 7],
        ),
    ],
)
def test_353qh_gives_what_th1_smooth_gave_in_root_6_40(values, smoothed):
    assert smooth_353qh(np.array(values, float)) == pytest.approx(smoothed, abs=1e-6)


@pytest.mark.parametrize(("truth", "share"), [(0 * X, 0.2), (2 * X, 0.2), (4 * np.exp(-8 * X**2), 0.45)])
@pytest.mark.parametrize("overstated", [1, 10])
def test_the_weighted_smoother_comes_closer_to_the_truth(truth, share, overstated):
    """Also where the errors are overstated, as those of samples that share their events are."""
    errors, random = np.linspace(0.5, 1.5, len(X)), np.random.default_rng(0)
    curves = np.array([smooth_weighted(random.normal(truth, errors), overstated * errors) for _ in range(100)])
    assert np.mean(((curves - truth) / errors) ** 2) < share * (1 if overstated == 1 else 2)


@pytest.mark.parametrize("bins", [4, 6, 12, 30])
@pytest.mark.parametrize(("shift", "stretch"), [(0.05, 1), (0, 1.05)])
def test_a_varied_copy_of_few_events_keeps_its_trend(bins, shift, stretch):
    """That is well within the errors of two independent samples, which are all that is known of two trees."""
    edges, random, kept = np.linspace(-2, 2, bins + 1), np.random.default_rng(0), []
    shares = np.diff(ndtr(edges))
    trend = np.diff(ndtr((edges - shift) / stretch)) / shares
    trend -= np.average(trend, weights=shares)
    for events in random.normal(size=(200, 1000)):
        nominal, varied = (np.histogram(x, edges)[0] for x in (events, stretch * events + shift))
        curve = smooth_ratio(varied / nominal, np.sqrt(varied + nominal) / nominal)
        kept.append(curve @ (shares * trend) / (shares @ trend**2))
    assert np.mean(kept) == pytest.approx(1, abs=0.12)


def test_a_bin_with_a_large_error_has_no_say():
    values, errors = 1 + 0.1 * X, np.full(len(X), 0.01)
    values[7], errors[7] = 30, 30
    assert smooth_weighted(values, errors) == pytest.approx(1 + 0.1 * X, abs=1e-3)
