likespec: 1
title: A fraction from a fixed number of events
description: The data are simulated.

parameters: {fraction: {value: 0.5, min: 0, max: 1}}

channels:
  angles:
    kind: binned
    extended: false
    data: [62, 51, 38, 29, 20]
    signal:
      forward: {template: [0.36, 0.28, 0.2, 0.12, 0.04], scale: fraction}
    background:
      flat: {template: [0.2, 0.2, 0.2, 0.2, 0.2], scale: 1 - fraction}

inferences:
  best: {kind: fit}
  agreement: {kind: gof, method: asymptotic}
