likespec: 1
title: A fit to selected, weighted events, with a background shape from a control sample
description: Simulated events. Those of low quality are nearly all background.

observables:
  mass: {range: [5.1, 5.5], unit: GeV}

parameters:
  n_sig: 250
  n_bkg: 300
  peak: 5.28
  width: {value: 0.02, min: 0.001}

channels:
  selected:
    kind: unbinned
    observable: mass
    data: {file: data/decays.csv, where: quality > 0.4, weight: weight}
    signal:
      meson: {yield: n_sig, shape: {student_t: {mean: peak, sigma: width, dof: 4}}}
    background:
      random_pairs:
        yield: n_bkg
        shape:
          kde: {events: {file: data/decays.csv, where: quality <= 0.4}, bandwidth: 0.08}

inferences:
  best: {kind: fit}
