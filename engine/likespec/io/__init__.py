"""Users' data files as arrays, and other programs' models as documents in the spec language."""
