# A search from ntuples to a limit. First write the ntuples: python specs/from_ntuples/generate.py
likespec: 1
title: A heavy partner of the top quark
poi: mu

observables:
  ht: {range: [150, 950], unit: GeV}
  met: {range: [0, 200], unit: GeV}

parameters:
  mu: 1
  k_top: 1

define:
  lumi_scale: 0.25                      # the simulation has four times the data's luminosity
  b_jets: sum(jet_btag > 0.7)

samples:
  data: {file: "data_*.root", tree: nominal}
  partner: {file: partner.root, tree: nominal, weight: w_mc * w_btag * lumi_scale / 10, label: Top partner}
  top: {file: [top_1.root, top_2.root], tree: nominal, weight: w_mc * w_btag * lumi_scale, label: Top pairs}
  wjets: {file: wjets.root, tree: nominal, weight: w_mc * w_btag * lumi_scale, label: W + jets}

channels:
  SR:
    kind: binned
    where: len(jet_pt) >= 4 and jet_pt[0] > 80 and b_jets >= 2
    observable: ht
    bins: {start: 40, min_background: 120, max_error: 5%}
    overflow: true
    data: {sample: data, column: sum(jet_pt)}
    signal:
      partner: {template: {sample: partner, column: sum(jet_pt)}, scale: mu}
    background:
      top: {template: {sample: top, column: sum(jet_pt)}, errors: from_template, scale: k_top}
      wjets: {template: {sample: wjets, column: sum(jet_pt)}, errors: from_template}
  CR_$(tags)b:
    for: {tags: [0, 1]}
    kind: binned
    where: len(jet_pt) >= 3 and b_jets == tags
    observable: met
    bins: 8
    overflow: true
    data: {sample: data}
    signal:
      partner: {template: {sample: partner}, scale: mu}
    background:
      top: {template: {sample: top}, errors: from_template, scale: k_top}
      wjets: {template: {sample: wjets}, errors: from_template}

systematics:
  lumi: 1.7%
  w_xsec: {components: [wjets], norm: 15%, group: theory}
  jes: {shape: {up: {tree: jes_up}, down: {tree: jes_down}}, smooth: true, symmetrise: true, group: detector}
  btag: {shape: {up: {reweight: w_btag_up / w_btag}}, group: detector}
  shower: {components: [top], channels: [SR], shape: {up: {file: top_other.root}}, smooth: true, group: theory}
  scales: {components: [top], shape: {envelope: {reweight: w_scale}}, group: theory}
  pdf: {components: [top, partner], shape: {replicas: {reweight: w_pdf}}, group: theory}

prune: {norm: 0.5%, shape: 0.5%}

inferences:
  best: {kind: fit}
  parts: {kind: breakdown}
  upper: {kind: limit}
