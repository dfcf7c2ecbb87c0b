likespec: 1
title: A search with figures for its paper
description: Invented counts, with two signal, one control and one validation region.
poi: mu_ggF

plots:
  experiment: Example
  status: Preliminary
  energy: 13.6
  lumi: 140
  lower: ratio
  log: [SR_*]
  systematics: true

observables:
  met: {range: [200, 1000], unit: GeV, label: '$E_\mathrm{T}^\mathrm{miss}$'}

parameters:
  mu_ggF: {value: 1, label: '$\mu_\mathrm{ggF}$'}
  mu_VBF: {value: 1, label: '$\mu_\mathrm{VBF}$'}
  top_norm: {value: 1, min: 0, label: '$t\bar{t}$ normalisation'}

nuisances:
  lumi: {normal: {mean: 0, sigma: 1}, label: Luminosity}
  jes: {normal: {mean: 0, sigma: 1}, label: Jet energy scale}
  z_rate: {normal: {mean: 0, sigma: 1}, label: '$Z$ + jets cross-section'}

systematics:
  lumi: {norm: 1.7%}

channels:
  SR_ggF:
    label: Signal region, one jet
    kind: binned
    observable: met
    bins: &bins [200, 250, 300, 350, 400, 500, 700, 1000]
    data: [1612, 771, 352, 196, 163, 88, 25]
    signal:
      ggF: {template: [12, 18, 21, 22, 35, 33, 14], scale: mu_ggF, label: '$gg \to H$'}
      VBF: {template: [1, 2, 2, 2, 4, 3, 1], scale: mu_VBF, label: '$qq \to qqH$'}
    background:
      top:
        label: &top '$t\bar{t}$'
        template: [820, 371, 160, 71, 48, 15, 2.1]
        errors: [16, 10, 7, 4, 3, 1.6, 0.5]
        scale: top_norm
        systematics:
          jes:
            shape: {up: [812, 388, 163, 79, 52, 18, 2.4], down: [831, 358, 155, 64, 45, 12, 1.9]}
            smooth: true
      zjets: {label: &z '$Z$ + jets', template: [610, 298, 141, 72, 61, 27, 5.5], systematics: {z_rate: 10%}}
      diboson: {label: &vv Diboson, color: "#92dadd", template: [62, 38, 22, 13, 14, 8, 2.2]}
  SR_VBF:
    label: Signal region, two jets
    kind: binned
    observable: met
    bins: [200, 300, 500, 1000]
    data: [131, 61, 14]
    signal:
      ggF: {template: [3, 5, 2], scale: mu_ggF, label: '$gg \to H$'}
      VBF: {template: [11, 19, 9], scale: mu_VBF, label: '$qq \to qqH$'}
    background:
      top: {label: *top, template: [38, 9, 0.7], errors: [3, 1.2, 0.3], scale: top_norm}
      zjets: {label: *z, template: [71, 26, 3.4], systematics: {z_rate: 10%, jes: 8%}}
  CR_top:
    label: '$t\bar{t}$ control region'
    kind: counting
    data: 2310
    background:
      top: {label: *top, yield: 2050 * top_norm, systematics: {jes: 3%}}
      zjets: {label: *z, yield: 60, systematics: {z_rate: 10%}}
  VR:
    label: Low $\Delta\phi$
    kind: binned
    validation: true
    observable: met
    bins: *bins
    data: [512, 228, 109, 41, 35, 9, 0]
    background:
      top: {label: *top, template: [330, 148, 62, 26, 17, 5, 0.6], scale: top_norm, systematics: {jes: 5%}}
      zjets: {label: *z, template: [140, 66, 31, 15, 12, 5, 1], systematics: {z_rate: 10%}}
      diboson: {label: *vv, template: [11, 7, 4, 2, 2, 1, 0.3]}

inferences:
  best: {kind: fit}
  gluon_fusion: {kind: interval, poi: mu_ggF, method: asymptotic}
  boson_fusion: {kind: interval, poi: mu_VBF, method: asymptotic}
  both: {kind: contour, pois: [mu_ggF, mu_VBF], method: asymptotic}
  ranking: {kind: impacts}
