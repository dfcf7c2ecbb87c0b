likespec: 1
title: A line through outliers
description: The data are simulated.

parameters: {offset: 0, slope: 1}

channels:
  points:
    kind: gaussian
    data:
      columns:
        x: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]
        y: [1.25, 2.12, 2.26, 7.94, 3.5, 3.91, 4.49, 5.27, 2.4, 5.75, 6.13, 6.96]
    measured: y
    model: offset + slope * x
    sigma: 0.2
    loss: {huber: {delta: 1.345}}   # or absolute, or {pseudo_huber: {delta: 1}}

inferences:
  best: {kind: fit}
  residuals: {kind: describe}
