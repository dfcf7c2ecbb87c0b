likespec: 1
title: A search with blind bins and a validation region
description: >-
  The control region sets the top background, and the validation region checks it. The bins of the signal region that
  are rich in signal are blind, so only the expected limits mean anything. Remove `blind` to open them.
poi: mu
parameters:
  mu: {value: 1, min: 0}
  k_top: {value: 1, min: 0}
nuisances:
  jet_scale: normal
  extrapolation: normal
channels:
  control:
    kind: binned
    data: [2291, 1164, 402]
    background:
      top:
        template: [2000, 1000, 350]
        scale: k_top
        systematics:
          jet_scale: {shape: {up: [1975, 1015, 365], down: [2025, 985, 335]}}
  check:
    kind: binned
    validation: true
    data: [702, 331, 143]
    background:
      top:
        template: [600, 300, 115]
        errors: [15, 10, 6]
        scale: k_top
        systematics:
          extrapolation: 4%
  search:
    kind: binned
    blind: {above: 5%}
    data: [468, 219, 101, 38, 14]
    signal:
      resonance: {template: [1, 4, 16, 14, 3], scale: mu}
    background:
      top:
        template: [400, 195, 85, 33, 11]
        errors: [9, 6, 4, 2.5, 1.5]
        scale: k_top
        systematics:
          jet_scale: {shape: {up: [396, 197, 89, 36, 12.5], down: [404, 193, 81, 30, 9.5]}}
inferences:
  best: {kind: fit}
  reach: {kind: limit, method: asymptotic}
