"""Finding and certifying the minimum of a likelihood."""
