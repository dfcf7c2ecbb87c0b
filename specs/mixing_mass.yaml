likespec: 1
title: A mass fit, and its sWeights
description: Simulated B candidates. mixing.yaml takes the weights of the mesons from here.

observables:
  mass: {range: [5.15, 5.45], unit: GeV}

parameters:
  n_meson: 2500
  n_random: 2500
  peak: {value: 5.28, unit: GeV}
  width: {value: 0.03, min: 0.001, unit: GeV}
  slope: -2

channels:
  spectrum:
    kind: unbinned
    observable: mass
    data: {file: data/mixing/candidates.csv}
    signal:
      meson: {yield: n_meson, shape: {normal: {mean: peak, sigma: width}}}
    background:
      random: {yield: n_random, shape: {exponential: {slope: slope}}}

inferences:
  best: {kind: fit}
  weights: {kind: sweights}
