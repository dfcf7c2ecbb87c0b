# A least-squares fit. The numbers are invented: put in your own.
likespec: 1
title: A straight line through points with errors
poi: slope                       # the parameter of interest

parameters:                      # free in the fit; these are the starting values
  offset: 0
  slope: 1

channels:
  points:
    kind: gaussian
    # blind: true                # leaves `measured` unread, and gives expected results
    data:                        # or {file: points.csv}
      columns:                   # their names can be used in expressions
        x: [1, 2, 3, 4, 5, 6]
        y: [2.6, 4.3, 6.7, 8.2, 10.9, 12.3]
        dy: [0.2, 0.2, 0.3, 0.3, 0.4, 0.4]
    measured: y
    model: offset + slope * x
    sigma: dy                    # leave this out to estimate the scatter from the residuals
    # loss: {huber: {delta: 1}}  # resists outliers; then ask for the fit alone

inferences:                      # run in order; each name is a key of the results
  best: {kind: fit}
  range: {kind: interval, cl: 0.95}
  agreement: {kind: gof}
