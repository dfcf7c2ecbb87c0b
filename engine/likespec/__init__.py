"""Fits, intervals, limits and significances from one readable likelihood spec."""
