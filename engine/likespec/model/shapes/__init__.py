"""Densities over observables, one module for each family. `registry` finds them."""
