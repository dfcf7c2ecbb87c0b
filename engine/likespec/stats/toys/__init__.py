"""Pseudo-experiments: drawing them reproducibly, and turning them into probabilities."""
