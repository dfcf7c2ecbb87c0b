likespec: 1
title: An angular analysis in a window of mass
description: Simulated, with FL = 0.6, S5 = −0.1 and AFB = 0.05, under the efficiency below.
poi: S5

observables:
  mass: {range: [5.17, 5.5], unit: GeV}
  cl: {range: [-1, 1], label: cos θl}
  ck: {range: [-1, 1], label: cos θK}
  phi: {range: [-pi, pi], label: φ}

parameters:
  n_sig: 800
  n_bkg: 400
  slope: -3
  FL: {value: 0.5, min: 0, max: 1}
  S3: 0
  S4: 0
  S5: 0
  AFB: 0
  S7: 0
  S8: 0
  S9: 0

define:
  sl: sqrt(1 - cl**2)
  sk: sqrt(1 - ck**2)
  rate: >-
    (1 - FL) * sk**2 * (1 + cl**2) / 2 + 2 * FL * (ck * sl)**2 + 4 / 3 * AFB * sk**2 * cl
    + (sk * sl)**2 * (S3 * cos(2 * phi) + S9 * sin(2 * phi))
    + 2 * sk * ck * sl * ((2 * cl * S4 + S5) * cos(phi) + (2 * cl * S8 + S7) * sin(phi))
  P5: S5 / sqrt(FL * (1 - FL))

channels:
  decays:
    kind: unbinned
    observable: [mass, cl, ck, phi]
    data: {file: data/angles.csv}
    signal:
      meson:
        yield: n_sig
        shape:
          product:
            mass: {normal: {mean: 5.28, sigma: 0.018}}
            cl, ck, phi: {formula: rate, efficiency: 1 - 0.3 * cl**2 - 0.2 * ck + 0.1 * ck * cl**2}
    background:
      random:
        yield: n_bkg
        shape:
          product:
            mass: {exponential: {slope: slope}}
            cl, ck, phi: uniform

inferences:
  best: {kind: fit, derived: [P5]}
