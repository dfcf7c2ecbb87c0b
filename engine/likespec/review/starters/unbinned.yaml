# A fit of shapes to single events. The numbers are invented: put in your own.
likespec: 1
title: A peak over a falling background
poi: n_signal                    # the parameter of interest

observables:
  mass: {range: [100, 160], unit: GeV}       # shapes are normalised over the range

parameters:                      # free in the fit, unless fixed
  n_signal: {value: 10, min: 0}
  n_background: {value: 30, min: 0}
  slope: -0.03
  peak: {value: 125, fixed: true}

nuisances:                       # each has a constraint term
  resolution: {normal: {mean: 1.5, sigma: 0.1}}

channels:
  spectrum:
    kind: unbinned
    observable: mass
    # blind: true                # leaves the data unread, and gives expected results
    data: [                      # or {file: events.csv, column: mass}; Parquet, NumPy and ROOT files work too
      100.4, 101.2, 102.9, 103.3, 104.8, 105.5, 107.1, 108.6, 109.2, 111.0, 112.7, 113.9, 115.4, 117.8,
      119.3, 121.1, 122.9, 123.4, 123.9, 124.2, 124.6, 124.8, 125.0, 125.1, 125.5, 125.8, 126.2, 126.7,
      127.5, 129.9, 132.4, 135.0, 138.3, 141.7, 145.2, 149.8, 153.6, 158.1]
    signal:
      resonance:
        yield: n_signal          # the expected number of events in the range
        shape: {normal: {mean: peak, sigma: resolution}}
    background:
      continuum:
        yield: n_background
        shape: {exponential: {slope: slope}}

inferences:                      # run in order; each name is a key of the results
  best: {kind: fit}
  # Without `method`, so few events would get pseudo-experiments, which are safer and slower.
  range: {kind: interval, method: asymptotic}
