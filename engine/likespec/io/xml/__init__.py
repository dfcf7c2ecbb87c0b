"""HistFactory's XML files and the ROOT histograms that they name."""
