# A narrow peak in two categories, each over an envelope of three background functions. Simulated data.
likespec: 1
title: Diphoton search
poi: mu

observables:
  mass: {range: [110, 150], unit: GeV}

parameters:
  mu: 1
  family_central: {choices: [exponential, power, quadratic]}
  n_central: 6000
  slope_central: -0.025
  index_central: -3.2
  c_central: [-0.48, 0.07]
  family_forward: {choices: [exponential, power, quadratic]}
  n_forward: 18000
  slope_forward: -0.025
  index_forward: -3.2
  c_forward: [-0.48, 0.07]

nuisances:
  efficiency: normal

channels:
  central:
    kind: binned
    observable: mass
    bins: 40
    data: [271, 237, 240, 239, 236, 205, 187, 203, 191, 186, 176, 179, 206, 176, 190, 185, 180, 146, 145, 161,
           149, 156, 146, 126, 127, 142, 115, 103, 107, 123, 102, 89, 107, 87, 97, 94, 99, 76, 75, 90]
    signal:
      higgs: {yield: 110 * mu, shape: {normal: {mean: 125, sigma: 1.5}}, systematics: {efficiency: 5%}}
    background:
      continuum:
        yield: n_central
        shape:
          choose:
            by: family_central
            among:
              exponential: {exponential: {slope: slope_central}}
              power: {power_law: {index: index_central}}
              quadratic: {chebyshev: {coefficients: c_central}}
  forward:
    kind: binned
    observable: mass
    bins: 40
    data: [750, 714, 744, 632, 667, 653, 607, 573, 566, 603, 577, 541, 524, 553, 535, 506, 486, 499, 472, 441,
           379, 391, 410, 381, 371, 385, 376, 384, 332, 350, 351, 308, 299, 317, 302, 261, 314, 323, 288, 258]
    signal:
      higgs: {yield: 150 * mu, shape: {normal: {mean: 125, sigma: 2.2}}, systematics: {efficiency: 5%}}
    background:
      continuum:
        yield: n_forward
        shape:
          choose:
            by: family_forward
            among:
              exponential: {exponential: {slope: slope_forward}}
              power: {power_law: {index: index_forward}}
              quadratic: {chebyshev: {coefficients: c_forward}}

inferences:
  best: {kind: fit}
  strength: {kind: interval, method: asymptotic}
  excess: {kind: significance, method: asymptotic}
  # What a wrong function would cost, and what the envelope leaves of that.
  one_function:
    kind: ensemble
    truth: {family_central: power, family_forward: power}
    fix: {family_central: exponential, family_forward: exponential}
    toys: 500
  envelope: {kind: ensemble, truth: {family_central: power, family_forward: power}, toys: 500}
