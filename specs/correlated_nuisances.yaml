likespec: 1
title: A line whose calibration constants are correlated
description: The data are simulated.

parameters: {offset: 0, slope: 1}
nuisances:
  gain: {normal: {mean: 1, sigma: 0.02}}
  pedestal: {normal: {mean: 0, sigma: 0.1}}
correlations: [{between: [gain, pedestal], rho: -0.6}]

channels:
  points:
    kind: gaussian
    data:
      columns:
        x: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]
        y: [1.58, 2.17, 2.17, 2.95, 3.3, 3.97, 4.24, 5, 5.49, 5.94, 6.29, 6.92]
    measured: y
    model: gain * (offset + slope * x) + pedestal
    sigma: 0.2

inferences:
  best: {kind: fit}
  agreement: {kind: gof, method: asymptotic}
