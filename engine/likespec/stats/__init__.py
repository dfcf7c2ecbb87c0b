"""Profiles, test statistics and their distributions: what the inferences are made of."""
