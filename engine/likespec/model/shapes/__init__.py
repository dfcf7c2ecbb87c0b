"""Densities over observables, one module for each family. `registry` lists them."""
