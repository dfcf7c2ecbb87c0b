"""The directions in which a covariance has no variance, as far as the digits of its entries can tell."""

import numpy as np

from likespec.arrays import Floats
from likespec.spec.types import LostDirections

_SAMPLE = 500  # entries from which the number of digits is read
_ARITHMETIC = 1e-14  # the error of an eigenvalue of a correlation matrix that was computed in full precision
_LAST_BITS = 1e-14  # what arithmetic leaves of an exact leading digit
_SINGLE_DIGITS, _SINGLE_ROUNDING = 9, 2.0**-24  # a float32 never needs more digits, and has this relative error
_SHORT_DIGITS = 2  # among such numbers, a single digit is likely to be exact
# Many roundings seldom all push one way, but they spread several zero eigenvalues evenly about 0. So a zero is likely
# to stay within these multiples of their quadratic sum, or of the most negative eigenvalue.
_LIKELY_SHIFTS, _LIKELY_SPREAD = 2.5, 1.5
_CLEARLY_WITHIN = 0.999  # an eigenvalue that rounding explains only at its very worst is taken as real


def rounding(values: Floats) -> Floats:
    """Half a unit of the last digit of each, if all were rounded to the same significant digits or decimal places."""
    sizes = np.abs(values)
    written = sizes[(sizes > 0) & (sizes < np.inf)]
    if not written.size:
        return sizes
    sample = written[np.linspace(0, len(written) - 1, min(len(written), _SAMPLE)).astype(int)]
    texts = [f"{size:.13e}".split("e") for size in sample]
    counts = np.array([(len(digits.rstrip("0")) - 1, int(exponent)) for digits, exponent in texts])
    digits, decimals = counts[:, 0].max(), (counts[:, 0] - 1 - counts[:, 1]).max()
    with np.errstate(all="ignore"):
        if digits > _SINGLE_DIGITS and (written.astype(np.float32) == written).all():
            return sizes * _SINGLE_ROUNDING
        leading = 10 ** np.floor(np.log10(sizes) + _LAST_BITS)
        unit = np.maximum(leading * 10.0 ** (1 - digits), 10.0**-decimals)
        # The 1 beside 0.999 is meant exactly, and so is any single digit among numbers that are nearly as short.
        is_exact = np.abs(sizes / leading - (np.round(sizes / leading) if digits <= _SHORT_DIGITS else 1)) < _LAST_BITS
        return np.where((sizes == 0) | is_exact, 0, unit / 2)


def lost_directions(covariance: Floats, sigma: Floats, rounded: Floats | None = None) -> LostDirections | None:
    """Of covariance + diag σ². None if it is regular, or further from any covariance than rounding explains.

    `rounded` bounds the errors of its entries, if it was computed from the matrices that were written.
    """
    from scipy.linalg.lapack import dpotrf

    variances = covariance.diagonal() + sigma**2
    if (variances < 0).any() or not variances.any() or covariance[variances == 0].any():
        return None
    widths = np.sqrt(np.maximum(variances, variances[variances > 0].min()))
    scale = np.outer(widths, widths)
    correlation = (covariance + np.diag(sigma**2)) / scale
    # Either the covariance was rounded, or the correlations from which it was made.
    ways = [
        (covariance, (rounding(covariance) if rounded is None else rounded) / scale),
        (correlation, rounding(correlation)),
    ]
    least = _ARITHMETIC + len(widths) * np.finfo(float).eps
    most = least + max(errors.sum(axis=1).max() for _, errors in ways)
    if not dpotrf(correlation - most * np.eye(len(widths)))[1]:
        return None
    levels, directions = np.linalg.eigh(correlation)
    bounds: list[float] = []
    for level, direction in zip(levels, directions.T, strict=True):
        shifts = [_shifts(entries, errors, direction) for entries, errors in ways]
        worst = max(np.abs(shift).sum() for shift in shifts)
        likely = max(_LIKELY_SHIFTS * max(np.linalg.norm(shift) for shift in shifts), -_LIKELY_SPREAD * levels[0])
        if level < -least - max(np.abs(direction) @ errors @ np.abs(direction) for _, errors in ways):
            return None
        if level > least + _CLEARLY_WITHIN * min(worst, likely):
            break
        bounds.append(least + max(min(worst, likely), -level))
    count = len(bounds)
    if count in (0, len(widths)):
        return None
    return LostDirections(vectors=directions[:, :count].T, widths=widths, variances=np.array(bounds))


def _shifts(entries: Floats, errors: Floats, direction: Floats) -> Floats:
    """How far the rounding of each distinct number can move an eigenvalue: equal entries were rounded alike."""
    groups = np.unique(np.abs(entries).ravel(), return_inverse=True)[1]
    return np.bincount(groups, (np.sign(entries) * errors * np.outer(direction, direction)).ravel())
