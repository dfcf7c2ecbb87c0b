# A line at the Q value of germanium-76, sought in 40 partitions of the data. Simulated without a signal.
likespec: 1
title: Neutrinoless double-beta decay
poi: rate

tables:
  partitions: {file: data/double_beta/partitions.csv}

observables:
  E: {range: [1930, 2190], unit: keV}

parameters:
  rate: {value: 0.5, min: 0, label: 1/T½, unit: 10⁻²⁶ / yr}
  index: {value: 0.002, min: 0, label: background index, unit: 1 / (keV kg yr)}

nuisances:
  efficiency: normal
  shift: {normal: {mean: 0, sigma: 0.2}, unit: keV}
  resolution_$(p.id):
    for: {p: partitions}
    normal: {mean: p.resolution, sigma: p.resolution_error}

define:
  decays: log(2) * 6.022e23 / 0.0756 * 1e-26 * rate    # for each kg yr
  half_life: 1e26 / rate                               # yr

channels:
  partition_$(p.id):
    for: {p: partitions}
    kind: unbinned
    observable: E
    data: {file: data/double_beta/events.csv, where: partition == p.id}
    signal:
      line:
        yield: decays * p.exposure * p.efficiency
        shape: {normal: {mean: 2039.06 + shift, sigma: resolution_$(p.id)}}
        systematics: {efficiency: $(p.efficiency_error)%}
    background:
      flat: {yield: index * 260 * p.exposure, shape: uniform}

inferences:
  best: {kind: fit}
  lower: {kind: limit, cl: 0.9, derived: [half_life], method: toys, toys: 1000}
  bayesian: {kind: limit, criterion: bayesian, cl: 0.9, derived: [half_life]}    # flat in the rate
