# An efficiency, from trials that pass or fail. The numbers are invented: put in your own.
likespec: 1
title: The turn-on of a trigger
poi: threshold                   # the parameter of interest

parameters:                      # free in the fit, within their bounds
  plateau: {value: 0.9, min: 0, max: 1}
  threshold: {value: 30, unit: GeV}
  width: {value: 8, min: 0.1, unit: GeV}

channels:
  trigger:
    kind: binomial
    # blind: true                # leaves `passed` unread, and gives expected results
    data:                        # or {file: counts.csv}
      columns:                   # their names can be used in expressions
        pt: [15, 20, 25, 30, 35, 40, 50, 60]
        fired: [27, 71, 139, 231, 330, 392, 451, 463]
        tried: [500, 500, 500, 500, 500, 500, 500, 500]
    passed: fired
    trials: tried
    model: plateau / (1 + exp((threshold - pt) / width))     # the chance to pass

inferences:                      # run in order; each name is a key of the results
  best: {kind: fit}
  range: {kind: interval}
  agreement: {kind: gof}
