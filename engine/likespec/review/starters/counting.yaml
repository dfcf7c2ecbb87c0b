# A search that counts events. The numbers are invented: put in your own.
likespec: 1
title: A counting experiment
poi: mu                          # the parameter of interest

parameters:                      # free in the fit
  mu: {value: 1, min: 0}         # the signal strength

nuisances:                       # each has a constraint term; `normal` is a standard normal
  efficiency: normal
  background_rate: normal

channels:
  search:
    kind: counting
    # blind: true                # leaves the data unread, and gives expected results
    data: 168                    # the observed count
    signal:
      new_physics:
        yield: 30 * mu           # the expected count; any expression will do
        systematics: {efficiency: 5%}
    background:
      known:
        yield: 150
        systematics: {background_rate: 4%}

inferences:                      # run in order; each name is a key of the results
  best: {kind: fit}
  excess: {kind: significance}
  upper: {kind: limit, cl: 0.95}
