"""Writes the simulated candidates of mixing_mass.yaml and mixing.yaml beside this script."""

from pathlib import Path

import numpy as np

SIGNAL, BACKGROUND = 3000, 3000
TAU, DM, MISTAG = 1.52, 0.507, 0.2  # ps, 1/ps, and the share of wrong tags

generator = np.random.default_rng(511)
true_time = generator.exponential(TAU, SIGNAL)
is_unmixed = generator.random(SIGNAL) < (1 + (1 - 2 * MISTAG) * np.cos(DM * true_time)) / 2
tag = np.append(np.where(is_unmixed, 1, -1), generator.choice([1, -1], BACKGROUND))
mass = np.append(generator.normal(5.28, 0.02, SIGNAL), 5.15 + generator.exponential(0.4, BACKGROUND) % 0.3)
error = 0.04 + generator.gamma(4, 0.02, SIGNAL + BACKGROUND)
time = np.append(true_time, generator.exponential(0.5, BACKGROUND)) + generator.normal(0, error)
rows = generator.permutation(np.column_stack([mass, time, error, tag]))
header = "mass,time,time_error,tag"
np.savetxt(Path(__file__).with_name("candidates.csv"), rows, "%.4f,%.3f,%.3f,%d", header=header, comments="")
