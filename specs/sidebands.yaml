likespec: 1
title: The background under a peak, from its sidebands
description: Simulated events. The yield refers to the whole range.

observables:
  mass: {range: [100, 160], unit: GeV}

parameters:
  n_bkg: 3000
  index: -3

define:
  in_window: n_bkg * integral(m**index, m, 120, 130) / integral(m**index, m, 100, 160)

channels:
  diphoton:
    kind: unbinned
    observable: mass
    data: {file: data/diphoton.csv}
    fit_ranges: [[100, 120], [130, 160]]
    background:
      continuum: {yield: n_bkg, shape: {power_law: {index: index}}}

inferences:
  best: {kind: fit, derived: [in_window]}
