# 12 regions, 8 samples, 60 systematics and 50 masses. Simulated without a signal.
likespec: 1
title: Search for a heavy particle
poi: mu

sweep:
  mass: {file: data/mass_scan/masses.csv, column: mass}

tables:
  regions: {file: data/mass_scan/regions.csv}
  systematics: {file: data/mass_scan/systematics.csv}
  norms: {file: data/mass_scan/norms.csv}         # a row for each systematic and sample that it scales
  shapes: {file: data/mass_scan/shapes.csv}       # and for each that it reshapes

parameters:
  mu: 1

nuisances:
  $(s.name): {for: {s: systematics}, normal: {mean: 0, sigma: 1}}

channels:
  $(r.name):
    for: {r: regions}
    kind: binned
    data: {file: data/mass_scan/histograms.root, name: $(r.name)/data}
    signal:
      heavy:
        for: {sr: [SR1, SR2, SR3]}
        where: sr == r.name
        template: {file: data/mass_scan/histograms.root, name: $(r.name)/signal_$(mass)}
        scale: mu
        systematics: {lumi: 1.7%}
    background:
      $(sample):
        for: {sample: [ttbar, wjets, zjets, single_top, diboson, ttV, multijet]}
        template: {file: data/mass_scan/histograms.root, name: $(r.name)/$(sample)}
        systematics:
          lumi: 1.7%
          $(n.name):
            for: {n: norms}
            where: n.sample == sample
            norm: {up: n.up, down: n.down}
          $(s.name):
            for: {s: shapes}
            where: s.sample == sample
            shape:
              up: {file: data/mass_scan/histograms.root, name: $(r.name)/$(sample)_$(s.name)_up}
              down: {file: data/mass_scan/histograms.root, name: $(r.name)/$(sample)_$(s.name)_down}

inferences:
  upper: {kind: limit, method: asymptotic}
