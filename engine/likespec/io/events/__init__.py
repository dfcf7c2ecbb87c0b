"""Histograms from trees of events, which are read in chunks."""
