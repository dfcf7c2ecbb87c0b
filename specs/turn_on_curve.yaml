likespec: 1
title: The efficiency of a trigger
description: The data are simulated.

parameters: {plateau: {value: 0.9, min: 0, max: 1}, threshold: 25, width: {value: 5, min: 0.1}}

channels:
  points:
    kind: binomial
    data:
      columns:
        pt: [10, 15, 20, 25, 30, 35, 40, 45, 50, 55]
        fired: [1, 0, 5, 10, 25, 37, 47, 46, 48, 47]
    passed: fired
    trials: 50
    model: plateau / (1 + exp((threshold - pt) / width))

inferences:
  best: {kind: fit}
  agreement: {kind: gof, method: asymptotic}
