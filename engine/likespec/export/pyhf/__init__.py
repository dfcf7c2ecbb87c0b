"""A spec as a pyhf workspace."""
