"""Tables, histograms and matrices in files, read into arrays."""
