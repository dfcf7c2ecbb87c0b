"""Ways down from a valid point to the minimum below it."""
