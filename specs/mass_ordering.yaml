# Two orderings give slightly different oscillations, with no path from one to the other. Simulated data.
likespec: 1
title: Normal or inverted ordering

parameters:
  inverted: {value: 0, fixed: true}

nuisances:
  depth: {normal: {mean: 0.4, sigma: 0.03}}

channels:
  spectrum:
    kind: gaussian
    data:
      columns:
        phase: [2, 3, 4, 5, 6, 7, 8, 9]
        survival: [0.69, 1.01, 0.73, 0.67, 0.99, 0.77, 0.63, 0.97]
    measured: survival
    model: 1 - depth * sin(phase * where(inverted > 0, 1.02, 1))**2
    sigma: 0.03

inferences:
  order: {kind: compare, h0: {inverted: 0}, h1: {inverted: 1}, toys: 20000}
  with_another_experiment: {kind: combine, p_values: [order, 0.08]}
