"""Gaussian channels: a model fitted to the rows of a table."""
