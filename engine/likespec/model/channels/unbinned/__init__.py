"""Channels that are lists of events."""
