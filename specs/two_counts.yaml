likespec: 1
title: The rate of a source, from two counts of which one is zero
parameters:
  rate: {value: 3, min: 0}
channels:
  counter:
    kind: counting
    data: [0, 2]
    signal:
      source: {yield: rate}
inferences:
  best: {kind: fit}
  range: {kind: interval, poi: rate}
