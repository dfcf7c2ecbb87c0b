"""Densities that are normalised over several observables at once, for each event, or on simulated events."""
