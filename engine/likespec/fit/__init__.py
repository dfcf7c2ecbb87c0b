"""Finding the minimum of a likelihood, and the errors there."""
