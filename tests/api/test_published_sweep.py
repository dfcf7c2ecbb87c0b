"""CLs at the 125 signal points of the ATLAS 1Lbb search, against the values that IRIS-HEP published from pyhf."""

import json

import numpy as np
import pytest
from scipy.stats import norm

import likespec

# Here a published fit stopped in a local minimum, with a nuisance on its other side. The statistics for the observed
# and the Asimov data are from pyhf's own likelihood, at the lowest of the minima that 30 random starts reached.
LOWER_MINIMA = {
    "300_0": (18.8863, 29.5037),
    "300_50": (11.6307, 17.5073),
    "325_0": (23.9432, 35.1177),
    "325_50": (24.8759, 36.9440),
    "350_0": (14.7581, 21.1671),
    "375_50": (14.9665, 20.8638),
    "400_0": (18.3087, 27.1643),
    "500_0": (13.6943, 21.5734),
    "600_100": (5.8057, 11.3200),
    "650_0": (4.7671, 10.1208),
}


def cls_from(q, q_asimov):
    """The observed value and the band, for q below q_asimov (Eur. Phys. J. C 71 (2011) 1554)."""
    pulls = np.array([np.sqrt(q_asimov) - np.sqrt(q), -2, -1, 0, 1, 2])
    return norm.cdf(pulls - np.sqrt(q_asimov)) / norm.cdf(pulls)


def test_every_point_of_the_patchset(shared_data):
    folder = shared_data / "histfactory" / "1Lbb_patchset"
    patchset, harvest = str(folder / "patchset.json.gz"), json.loads((folder / "harvest.json").read_text())
    include = {"file": str(folder / "BkgOnly.json.gz"), "patchset": patchset, "patch": "$(point)"}
    sweep = likespec.load({"likespec": 1, "sweep": {"point": {"patchset": patchset}}, "include": [include]}, jobs=2)
    points = {point.at["point"]: point for point in sweep.cls(method="asymptotic").points}
    assert points.keys() == harvest.keys()
    for name, point in points.items():
        expected = [harvest[name]["CLs_obs"], *harvest[name]["CLs_exp"]]
        if statistics := LOWER_MINIMA.get(name.removeprefix("C1N2_Wh_hbb_")):
            assert cls_from(*statistics)[[0, 3]].sum() > expected[0] + expected[3]
            expected = cls_from(*statistics)
        assert [point.observed, *point.expected] == pytest.approx(expected, rel=1e-3, abs=0), name
