# Planning a search with little background, before there are any data.
likespec: 1
title: Reach of a rare-decay search
poi: signal

parameters:
  signal: {value: 5, min: 0}

channels:
  window:
    kind: counting
    blind: true
    signal: {decay: {yield: signal}}
    background: {known: {yield: 0.8}}

inferences:
  evidence: {kind: power, at: 5, z: 3}
  discovery: {kind: power, at: 5, z: 5, power: 0.5}
  intervals: {kind: ensemble, truth: {signal: 5}}
