# Two events over a background of about one. No method is named, so toys take over where the formulas would be wrong.
likespec: 1
title: A search with few events
poi: mu

parameters:
  mu: {value: 1, min: 0}

nuisances:
  background_rate: normal

channels:
  search:
    kind: counting
    data: 2
    signal:
      new: {yield: 3 * mu}
    background:
      known: {yield: 0.8, systematics: {background_rate: 25%}}

inferences:
  excess: {kind: significance}
  upper: {kind: limit}
  formula: {kind: limit, method: asymptotic}
  unified: {kind: interval, cl: 0.9, toys: 5000, seed: 7}
