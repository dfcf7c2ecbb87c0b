"""Counting and binned channels."""
