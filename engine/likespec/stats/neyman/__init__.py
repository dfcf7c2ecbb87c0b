"""Neyman's construction from toys or exact sums, for tests, limits, intervals and regions."""
