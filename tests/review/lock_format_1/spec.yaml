likespec: 1
title: A rate, for two lengths of the run
sweep: {time: [1, 4]}
parameters:
  rate: {value: 90, min: 0}
channels:
  counter:
    kind: counting
    data: {file: counts.csv, counts: n}
    signal:
      source: {yield: rate * time}
inferences:
  best: {kind: fit}
  range: {kind: interval, cl: 0.9, method: asymptotic}
