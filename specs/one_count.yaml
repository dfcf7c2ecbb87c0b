likespec: 1
title: The rate of a source, from one count
parameters:
  rate: {value: 3, min: 0}
channels:
  counter:
    kind: counting
    data: 5
    signal:
      source: {yield: rate}
inferences:
  best: {kind: fit}
  range: {kind: interval, poi: rate}
