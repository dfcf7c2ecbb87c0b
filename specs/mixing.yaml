likespec: 1
title: A mixing frequency from sWeighted decay times
description: >
  Simulated with a lifetime of 1.52 ps, a frequency of 0.507 / ps and 20% of wrong tags.
  The sWeights of mixing_mass.yaml cancel the background, so its decay times need no model.
poi: dm

observables:
  time: {range: [0.3, 12], unit: ps}
  tag: {values: [-1, 1], description: 1 if the meson seems to decay with the flavour that it was made with}

parameters:
  dm: {value: 0.4, min: 0, max: 2, unit: 1/ps}
  tau: {value: 1.4, min: 0.1, unit: ps}
  mistag: {value: 0.25, min: 0, max: 0.5}

channels:
  decays:
    kind: unbinned
    observable: [time, tag]
    given: [time_error]
    extended: false
    data:
      file: data/mixing/candidates.csv
      weight: {from: {spec: mixing_mass.yaml, inference: weights}, component: meson}
    signal:
      meson:
        shape:
          convolve:
            - decay: {tau: tau, dm: dm, cos: tag * (1 - 2 * mistag)}
            - normal: {mean: 0, sigma: time_error}

inferences:
  best: {kind: fit}
