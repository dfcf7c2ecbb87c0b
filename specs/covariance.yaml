likespec: 1
title: Three results that share a systematic uncertainty
description: The data are simulated.

parameters: {average: 10}

channels:
  points:
    kind: gaussian
    data:
      columns:
        result: [10.3, 9.6, 10.9]
        stat: [0.4, 0.5, 0.6]
    measured: result
    model: average
    sigma: stat
    covariance: [[0.09, 0.06, 0.03], [0.06, 0.16, 0.04], [0.03, 0.04, 0.04]]

inferences:
  best: {kind: fit}
  agreement: {kind: gof, method: asymptotic}
