"""Models of other programs, translated into documents in the spec language."""
