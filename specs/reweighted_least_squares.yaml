likespec: 1
title: Errors that are a share of the true value
description: The data are simulated.

parameters: {offset: 0, slope: 1}

channels:
  points:
    kind: gaussian
    data:
      columns:
        x: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]
        y: [2.67, 4.32, 7.16, 8, 12.29, 13.93, 12, 17.46, 16.91, 21.07, 23.1, 20.03]
    measured: y
    model: offset + slope * x
    sigma: 0.1 * (offset + slope * x)

inferences:
  best: {kind: fit}
