"""Posteriors and their evidence, by Markov chains and tempering."""
