likespec: 1
parameters: {offset: 0, slope: 1}
channels:
  points:
    kind: gaussian
    data: {file: data/line.csv}      # simulated, with the columns x, y and dy
    measured: y
    sigma: dy
    model: offset + slope * x
inferences:
  best: {kind: fit}
