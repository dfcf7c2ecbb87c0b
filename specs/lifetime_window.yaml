likespec: 1
title: The same ten decays, if the watch ended after 15 days
observables:
  t: {range: [0, 15], unit: day}
parameters:
  tau: {value: 4, min: 0.1, unit: day}
channels:
  decays:
    kind: unbinned
    observable: t
    extended: false
    data: [5.6, 1.3, 2.4, 12.9, 6.8, 1.7, 9.8, 4, 8.1, 3.1]
    signal:
      isotope: {shape: {exponential: {slope: -1 / tau}}}
inferences:
  best: {kind: fit}
  range: {kind: interval, poi: tau, method: asymptotic}
