"""Numerical methods that know nothing of statistics."""

TINY = 1e-300  # keeps a divisor, a tolerance or a logarithm off 0, and is lost beside any other number
