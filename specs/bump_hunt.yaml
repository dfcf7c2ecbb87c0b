# A peak of unknown mass on a falling spectrum. Simulated data.
likespec: 1
title: Bump hunt
poi: n_sig

observables:
  mass: {range: [100, 160], unit: GeV}

parameters:
  n_sig: 0
  peak: 125
  n_bkg: 9000
  slope: -0.02

channels:
  spectrum:
    kind: binned
    observable: mass
    bins: 30
    data: [615, 545, 533, 515, 496, 436, 397, 408, 379, 360, 334, 327, 346, 301, 306,
           319, 264, 242, 252, 229, 232, 212, 183, 179, 190, 154, 136, 136, 150, 123]
    signal:
      resonance: {yield: n_sig, shape: {normal: {mean: peak, sigma: 2}}}
    background:
      continuum: {yield: n_bkg, shape: {exponential: {slope: slope}}}

inferences:
  hunt: {kind: significance, search: {over: peak, range: [110, 150]}}
