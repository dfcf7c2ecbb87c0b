import pytest

from likespec.report.numbers import text_of
from likespec.report.tables import Estimate, Span


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (Estimate(value=2892.0, error=1.8e-15), "2892"),
        (Estimate(value=-2891.9999999999995, error=4e-12), "-2892"),
        (Estimate(value=2892.0, error=1.8e-6), "2892.0000000 ± 0.0000018"),
        (Estimate(value=3e-15, error=1.8e-15), "(3.0 ± 1.8)e-15"),
        (Span(2892.0, 2892.0 - 5e-13, 2892.0 + 5e-13), "2892  [2892, 2892]"),
    ],
)
def test_an_error_that_is_rounding_noise_is_left_out(cell, text):
    assert text_of(cell) == text
