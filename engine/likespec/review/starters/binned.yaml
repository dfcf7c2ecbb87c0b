# A fit of templates to a histogram. The numbers are invented: put in your own.
likespec: 1
title: A template fit
poi: mu                          # the parameter of interest

parameters:                      # free in the fit
  mu: {value: 1, min: 0}         # the signal strength

nuisances:                       # each has a constraint term; `normal` is a standard normal
  lumi: normal
  energy_scale: normal

channels:
  search:
    kind: binned
    # blind: true                # leaves the data unread, and gives expected results
    data: [512, 371, 268, 151]   # or {file: histograms.root, name: data}; templates are read in the same way
    signal:
      new_physics:
        template: [4, 16, 30, 14]            # the expected count in each bin
        scale: mu
        systematics: {lumi: 2%}
    background:
      known:
        template: [500, 360, 240, 140]
        errors: [8, 7, 5, 4]                 # from the size of the simulation
        systematics:
          lumi: 2%                           # the same name means fully correlated
          energy_scale:                      # whole templates at +1 and -1
            shape: {up: [490, 362, 245, 146], down: [511, 357, 236, 135]}

inferences:                      # run in order; each name is a key of the results
  best: {kind: fit}
  agreement: {kind: gof}
  upper: {kind: limit, cl: 0.95}
  ranking: {kind: impacts}
