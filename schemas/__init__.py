"""The JSON Schemas of specs and results."""
