likespec: 1
title: A straight line through points with errors
description: The data are simulated.

parameters: {offset: 0, slope: 1}

channels:
  points:
    kind: gaussian
    data:
      columns:
        x: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]
        y: [1.39, 2.22, 2.53, 2.69, 3.48, 3.74, 4.35, 4.87, 5.3, 6.17, 6.48, 6.8]
        dy: [0.12, 0.14, 0.16, 0.18, 0.2, 0.22, 0.24, 0.26, 0.28, 0.3, 0.32, 0.34]
    measured: y
    model: offset + slope * x
    sigma: dy

inferences:
  best: {kind: fit}
  agreement: {kind: gof, method: asymptotic}
  slope: {kind: interval, poi: slope, method: asymptotic}
