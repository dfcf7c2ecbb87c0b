# A frequency from few samples has aliases, so its confidence region has islands. Simulated points.
likespec: 1
title: An oscillation sampled too rarely
poi: frequency

parameters:
  amplitude: {value: 1, min: 0}
  frequency: {value: 1, min: 0.2, max: 9}

channels:
  samples:
    kind: gaussian
    data:
      columns:
        t: [1, 2.02, 2.99, 4.01, 5, 5.98]
        y: [0.98, 0.35, -0.71, -0.83, 0.3, 1.02]
    measured: y
    model: amplitude * sin(frequency * t)
    sigma: 0.15

inferences:
  best: {kind: fit, grid: {frequency: {range: [0.2, 9], points: 60}}}
  range: {kind: interval, cl: 0.95, method: asymptotic, grid: {frequency: {range: [0.2, 9], points: 60}}}
  plane:
    kind: contour
    pois: [frequency, amplitude]
    cl: [0.95]
    method: asymptotic
    grid: {frequency: {range: [0.2, 9], points: 60}}
