"""Writes the simulated distances of supernovae.yaml beside this script. The survey is invented."""

from pathlib import Path

import numpy as np
from scipy.integrate import quad

MATTER, OFFSET = 0.3, 43.16  # flat ΛCDM; the offset is that of H₀ = 70 km/s/Mpc

redshifts = np.geomspace(0.02, 1.5, 12).round(3)
errors = (0.02 + 0.04 * redshifts).round(3)
distances = [(1 + z) * quad(lambda x: (MATTER * (1 + x) ** 3 + 1 - MATTER) ** -0.5, 0, z)[0] for z in redshifts]
moduli = np.random.default_rng(1).normal(OFFSET + 5 * np.log10(distances), errors)
rows = np.column_stack([redshifts, moduli, errors])
np.savetxt(Path(__file__).with_name("moduli.csv"), rows, "%.3f", ",", header="z,modulus,error", comments="")
