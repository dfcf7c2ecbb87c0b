# Every way to quote the uncertainty of one measurement. Simulated counts.
likespec: 1
title: A cross section from four bins and a control count
poi: mu

parameters:
  mu: {value: 1, min: 0}
  bkg_scale: {value: 1, min: 0}

nuisances:
  lumi: {normal: {mean: 0, sigma: 1}, group: detector}
  energy_scale: {normal: {mean: 0, sigma: 1}, group: detector}
  acceptance: {normal: {mean: 0, sigma: 1}, group: theory}

define:
  cross_section: 2.4 * mu        # pb
  ratio: mu / bkg_scale

channels:
  signal_region:
    kind: binned
    data: [131, 118, 96, 47]
    signal:
      process:
        template: [10, 35, 45, 20]
        scale: mu
        systematics: {lumi: 2.5%, acceptance: 8%}
    background:
      continuum:
        template: [120, 80, 45, 20]
        scale: bkg_scale
        systematics:
          energy_scale: {shape: {up: [114, 81, 49, 24], down: [126, 79, 41, 17]}}
  control:
    kind: counting
    data: 412
    background:
      continuum: {yield: 400 * bkg_scale}

inferences:
  best: {kind: fit, derived: [cross_section]}
  range: {kind: interval, method: asymptotic}
  ratio_range: {kind: interval, poi: ratio, cl: 0.95, method: asymptotic}
  curve: {kind: scan, points: 13}
  plane: {kind: contour, pois: [mu, bkg_scale], cl: [0.6827, 0.9545], method: asymptotic}
  parts: {kind: breakdown}
  ranking: {kind: impacts}
  forecast: {kind: information, at: {mu: 1}}
