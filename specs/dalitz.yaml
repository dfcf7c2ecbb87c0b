likespec: 1
title: Two resonances in a Dalitz plot
description: >
  Simulated, with r = 1.5 and a phase of 1. To take the efficiency from a simulation, give the channel
  `normalise_on` and leave out the boundary.
poi: phase

observables:
  s12: {range: [0, 3.1], unit: GeV²}
  s13: {range: [0, 3.1], unit: GeV²}

parameters:
  r: {value: 1, min: 0, max: 10}
  phase: {value: 0.5, min: -pi, max: pi}

define:
  parent: 1.87
  daughter: 0.14
  s23: parent**2 + 3 * daughter**2 - s12 - s13
  is_allowed: s23 > 0 and s12 * s13 * s23 > (daughter * (parent**2 - daughter**2))**2
  pole(s, mass, width): 1 / complex(mass**2 - s, -mass * width)
  vector: (s13 - s23) * pole(s12, 0.775, 0.15)
  scalar: polar(r, phase) * pole(s13, 1, 0.13)

channels:
  plane:
    kind: unbinned
    observable: [s12, s13]
    extended: false
    data: {file: data/dalitz.csv}
    signal:
      meson:
        shape:
          formula: where(is_allowed, abs(vector + scalar)**2, 0)

inferences:
  best: {kind: fit}
