likespec: 1
title: A search in templates, with a control region
description: Invented counts.
poi: mu

parameters:
  mu: {value: 1, min: 0}
  top_norm: {value: 1, min: 0}

nuisances:
  lumi: {normal: {mean: 0, sigma: 1}, group: experiment}
  jes: {normal: {mean: 0, sigma: 1}, group: experiment}
  fake_rate: normal

channels:
  search:
    kind: binned
    data: [212, 131, 83, 47]
    signal:
      new: {template: [3, 8, 14, 11], scale: mu, systematics: {lumi: 1.7%, jes: {norm: {up: 1.06, down: 0.95}}}}
    background:
      top:
        template: [170, 102, 58, 31]
        errors: [5, 4, 3, 2]
        scale: top_norm
        systematics:
          jes: {shape: {up: [166, 105, 62, 35], down: [173, 100, 55, 28]}}
      fakes: {template: [35, 22, 12, 6], systematics: {fake_rate: 30%}}
  control:
    kind: binned
    data: [1290, 655]
    background:
      top:
        template: [1210, 640]
        scale: top_norm
        systematics:
          jes: {shape: {up: [1190, 668], down: [1226, 617]}}
      fakes: {template: [40, 15], systematics: {fake_rate: 30%}}

inferences:
  best: {kind: fit}
  agreement: {kind: gof}
  nominal: {kind: cls}
  upper: {kind: limit}
  reach: {kind: significance, data: {asimov: {mu: 1}}}
