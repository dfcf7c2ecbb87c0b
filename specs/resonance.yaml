likespec: 1
title: A narrow resonance, with a control count
description: Simulated events.
poi: mu

observables:
  mass: {range: [100, 160], unit: GeV}

parameters:
  mu: 1
  n_bkg: {value: 3000, min: 0}
  slope: -0.03

nuisances:
  lumi: normal
  resolution: {normal: {mean: 1.7, sigma: 0.2}}

channels:
  diphoton:
    kind: unbinned
    observable: mass
    data: {file: data/diphoton.csv}
    signal:
      resonance:
        yield: 80 * mu
        shape: {normal: {mean: 125, sigma: resolution}}
        systematics: {lumi: 2.5%}
    background:
      continuum: {yield: n_bkg, shape: {exponential: {slope: slope}}}
  control:
    kind: counting
    data: 6051
    background:
      continuum: {yield: 2 * n_bkg}

inferences:
  best: {kind: fit}
  excess: {kind: significance}
  upper: {kind: limit}
