likespec: 1
title: A cooling curve without known errors
description: The data are simulated.

parameters: {room: 20, excess: 50, tau: 3}

channels:
  points:
    kind: gaussian
    data:
      columns:
        time: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]
        temperature: [67.4, 56.9, 49.2, 43.2, 38.6, 34.4, 31.2, 28.8, 27.6, 26.6, 24.9, 23.5]
    measured: temperature
    model: room + excess * exp(-time / tau)

inferences:
  best: {kind: fit}
  residuals: {kind: describe}
