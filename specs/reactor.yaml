# Antineutrinos disappear on their way to three detectors. Simulated with s2 = 0.085 and dm2 = 2.5.
likespec: 1
title: Reactor oscillation
poi: s2

tables:
  detectors: {file: data/reactor/detectors.csv}
  nu: {file: data/reactor/spectra.csv}            # a row for each true energy

observables:
  prompt: {range: [1, 7], unit: MeV}

parameters:
  s2: {value: 0.1, min: 0, max: 1, label: sin²2θ}
  dm2: {value: 2, min: 0.5, max: 8, label: Δm², unit: 10⁻³ eV²}

nuisances:
  flux: {normal: {mean: [1, 1, 1, 1], sigma: [0.025, 0.08, 0.03, 0.03]}}
  energy_scale: normal
  efficiency_$(d.name): {for: {d: detectors}, normal: {mean: 0, sigma: 1}}

correlations:                                     # U238 is predicted separately
  - between: ["flux[0]", "flux[2]", "flux[3]"]
    matrix: [[1, 0.8, 0.8], [0.8, 1, 0.8], [0.8, 0.8, 1]]

define:
  emitted: flux[0] * nu.U235 + flux[1] * nu.U238 + flux[2] * nu.Pu239 + flux[3] * nu.Pu241
  theta: asin(sqrt(s2)) / 2 * 180 / pi

channels:
  $(d.name):
    for: {d: detectors}
    kind: binned
    observable: prompt
    bins: 12
    data: {file: data/reactor/counts.csv, counts: $(d.name)}
    signal:
      antineutrinos:
        template: emitted * (1 - s2 * sin(1.267 * dm2 * d.baseline / nu.E)**2)
        scale: d.exposure / d.baseline**2
        response: {file: data/reactor/response.txt}
        systematics:
          efficiency_$(d.name): 0.3%
          energy_scale:                           # ±1%
            response: {up: {file: data/reactor/response_up.txt}, down: {file: data/reactor/response_down.txt}}
    background:
      accidentals: {yield: d.accidentals, shape: uniform}

inferences:
  best: {kind: fit, derived: [theta], grid: {dm2: {range: [0.5, 8], points: 12}}}
  region:                                         # Feldman-Cousins; a paper wants more toys
    kind: contour
    pois: [s2, dm2]
    cl: [0.9]
    method: toys
    toys: 300
    grid: {dm2: {range: [0.5, 8], points: 12}}
