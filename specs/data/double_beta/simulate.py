"""Writes the simulated inputs of double_beta.yaml beside this script: background only, in invented detectors."""

from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
LOW, HIGH, INDEX = 1930, 2190, 2e-3  # keV, and events per keV, kg and year

generator = np.random.default_rng(76)
partitions, events = ["id,exposure,efficiency,efficiency_error,resolution,resolution_error"], ["partition,E"]
for number in range(1, 41):
    exposure, efficiency, error, resolution = generator.uniform([1.5, 0.5, 2, 1.1], [5, 0.7, 5, 2]).round(2)
    partitions.append(f"{number},{exposure},{efficiency},{error},{resolution},{0.06 * resolution:.2f}")
    energies = generator.uniform(LOW, HIGH, generator.poisson(INDEX * exposure * (HIGH - LOW)))
    events += [f"{number},{energy:.2f}" for energy in energies]
(HERE / "partitions.csv").write_text("\n".join(partitions) + "\n")
(HERE / "events.csv").write_text("\n".join(events) + "\n")
