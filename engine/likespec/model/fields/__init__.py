"""Vector functions of the parameters with exact derivatives, and the ways to combine them."""
