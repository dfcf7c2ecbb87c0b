likespec: 1
title: An exclusion contour in mass and coupling
description: Invented counts. The signal grows with the square of the coupling, and falls steeply with the mass.
poi: mu

sweep:
  mass: [500, 750, 1000, 1250, 1500, 1750, 2000]
  coupling: [0.03, 0.06, 0.12, 0.25, 0.5, 1]

plots:
  axes:
    mass: {label: '$m_{Z^\prime}$', unit: GeV}
    coupling: {label: '$g_q$'}

parameters:
  mu: {value: 1, min: 0}

systematics:
  background_rate: {components: [known], norm: 8%}

channels:
  tail:
    kind: counting
    data: 131
    signal:
      resonance: {yield: mu * 5e4 * coupling**2 * exp(-mass / 300)}
    background:
      known: {yield: 120}

inferences:
  excluded: {kind: cls, method: asymptotic}
