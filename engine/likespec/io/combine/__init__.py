"""Reads the datacards of CMS Combine as documents in the spec language."""
