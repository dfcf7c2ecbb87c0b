# A limit on spin-independent scattering off xenon, for several WIMP masses. The efficiency and the events are invented.
likespec: 1
title: Nuclear recoils of dark matter
poi: sigma

sweep:
  mass: [10, 20, 50, 200, 1000]    # GeV

observables:
  E: {range: [3, 55], unit: keV, label: recoil energy}

parameters:
  sigma: {value: 0.3, min: 0, label: cross section on a nucleon, unit: 10⁻⁴⁶ cm²}

nuisances:
  energy_scale: {normal: {mean: 1, sigma: 0.03}}
  leakage: {normal: {mean: 14, sigma: 2}, label: electron recoils}

define:
  A: 131
  nucleus: 0.9315 * A    # GeV
  exposure: 1.2          # tonne years
  reduced(a, b): a * b / (a + b)
  momentum(energy): sqrt(2e-6 * nucleus * energy)    # GeV

  # Helm's form factor, with lengths in fm.
  sphere(x): 3 * (sin(x) - x * cos(x)) / x**3
  form_factor(q): sphere(q * 1.14 * A**(1 / 3) / 0.1973) * exp(-(q * 0.9 / 0.1973)**2 / 2)

  # The mean inverse speed, in s/km, of a Maxwellian halo that ends at the escape speed.
  v0: 238
  v_earth: 250
  escape: 544 / v0
  within(x): erf(min(x, escape)) - 2 / sqrt(pi) * min(x, escape) * exp(-escape**2)
  inverse_speed(v): (within((v + v_earth) / v0) - within((v - v_earth) / v0)) / (2 * v_earth * within(escape))

  # Recoils for each tonne, year and keV at sigma = 1, with 0.3 GeV/cm³ of dark matter.
  c: 299792
  units: 1e-46 * 1e5 * c**2 * 5.61e29 * 3.156e7 * 1e-6
  strength: units * 0.3 * A**2 / (2 * mass * reduced(mass, 0.9315)**2)
  rate(q): strength * form_factor(q)**2 * inverse_speed(c * q / (2 * reduced(mass, nucleus)))

  efficiency(energy):
    interpolate: {file: data/recoil_efficiency.csv, x: energy, y: efficiency}
    method: pchip
  seen(energy): exposure * rate(momentum(energy)) * efficiency(energy_scale * energy)

channels:
  recoils:
    kind: binned
    observable: E
    bins: [3, 6, 10, 15, 20, 30, 40, 55]
    data: [1, 1, 2, 1, 4, 3, 2]
    signal:
      wimp:
        yield: sigma * integral(seen(E), E, 3, 55)
        shape: {formula: seen(E)}
    background:
      electrons:
        yield: leakage
        shape: {formula: efficiency(E)}

inferences:
  upper: {kind: limit, cl: 0.9, method: asymptotic}
