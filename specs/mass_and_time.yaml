likespec: 1
title: A lifetime from a fit to mass and decay time
description: Simulated events, with a lifetime of 1.5 ps and a resolution of 0.2 ps.
poi: tau

observables:
  mass: {range: [5.1, 5.5], unit: GeV}
  time: {range: [-2, 12], unit: ps}

parameters:
  n_sig: 250
  n_bkg: 500
  peak: 5.28
  core: {value: 0.7, min: 0, max: 1}
  tau: {value: 1, min: 0.1}
  resolution: {value: 0.3, min: 0.01}
  spread: {value: 0.3, min: 0.01}

channels:
  decays:
    kind: unbinned
    observable: [mass, time]
    data: {file: data/decays.csv}
    signal:
      meson:
        yield: n_sig
        shape:
          product:
            mass:
              sum:
                - {fraction: core, normal: {mean: peak, sigma: 0.015}}
                - {normal: {mean: peak, sigma: 0.04}}
            time:
              convolve:
                - formula: where(time > 0, exp(-time / tau), 0)
                - normal: {mean: 0, sigma: resolution}
    background:
      prompt:
        yield: n_bkg
        shape:
          product:
            mass: uniform
            time: {normal: {mean: 0, sigma: spread}}

inferences:
  best: {kind: fit}
