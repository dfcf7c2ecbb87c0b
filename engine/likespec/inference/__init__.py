"""The questions that a spec can ask, one module for each kind."""
