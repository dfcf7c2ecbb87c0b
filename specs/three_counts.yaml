likespec: 1
title: The rate of a source, from three counts
parameters:
  rate: {value: 3, min: 0}
channels:
  counter:
    kind: counting
    data: [5, 1, 7]
    signal:
      source: {yield: rate}
inferences:
  best: {kind: fit}
  range: {kind: interval, poi: rate}
