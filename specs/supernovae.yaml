# Do supernovae ask for dark energy other than a constant? The evidences of two flat models answer.
# The distances are binned in redshift, and simulated with Ωm = 0.3 and w = −1.
likespec: 1
title: Dark energy from supernovae
poi: w

parameters:
  matter: {value: 0.3, min: 0, max: 1, label: Ωm}
  w: {value: -1, min: -3, max: 0}
  offset: {value: 43, unit: mag}    # holds H₀ and the absolute magnitude

define:
  deceleration: (1 + 3 * w * (1 - matter)) / 2

channels:
  hubble_diagram:
    kind: gaussian
    data: {file: data/supernovae/moduli.csv}
    measured: modulus
    sigma: error
    unit: mag
    model: >-
      offset + 5 * log10((1 + z)
      * integral(1 / sqrt(matter * (1 + x)**3 + (1 - matter) * (1 + x)**(3 + 3 * w)), x, 0, z))

inferences:
  constant:
    kind: posterior
    fix: {w: -1}
    priors: {offset: {normal: {mean: 43, sigma: 1}}}
    evidence: true
  free:
    kind: posterior
    priors: {offset: {normal: {mean: 43, sigma: 1}}, w: {uniform: {min: -3, max: 0}}}
    derived: [deceleration]
    evidence: true
