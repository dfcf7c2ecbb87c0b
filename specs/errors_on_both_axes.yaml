likespec: 1
title: A line with errors on x and y
description: The data are simulated.

parameters: {offset: 0, slope: 1}

channels:
  points:
    kind: gaussian
    data:
      columns:
        x: [1.25, 2.25, 2.82, 3.98, 5.41, 5.88, 7.06, 7.99, 9.18, 9.89, 10.95, 12.07]
        y: [3.04, 4.65, 7.36, 8.48, 10.52, 12.49, 15.39, 16.86, 18.61, 20.55, 23.17, 24.58]
    measured: y
    model: offset + slope * x
    sigma: 0.4
    column_errors: {x: 0.3}

inferences:
  best: {kind: fit}
  agreement: {kind: gof, method: asymptotic}
