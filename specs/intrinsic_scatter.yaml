likespec: 1
title: A line with an unknown scatter beyond the errors
description: The data are simulated.

parameters: {offset: 0, slope: 1, scatter: {value: 1, min: 0}}

channels:
  points:
    kind: gaussian
    data:
      columns:
        x: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]
        y: [1.36, 1.85, 3.08, 2.29, 3.94, 3.34, 4.3, 4.5, 6.37, 6.34, 7.96, 7.39]
    measured: y
    model: offset + slope * x
    sigma: sqrt(0.2**2 + scatter**2)
    method: likelihood

inferences:
  best: {kind: fit}
  scatter: {kind: interval, poi: scatter, method: asymptotic}
