from scipy.optimize import minimize_scalar

import likespec
from exported_models import peak


def test_the_search_for_other_minima_keeps_a_peak_near_the_data():
    """Far enough out, the normalisation of a power-law tail loses its digits and fakes a lower minimum."""
    analysis = likespec.load(peak("double_crystal_ball"))
    best = {name: own.value for name, own in analysis.fit().parameters.items()}
    alone = minimize_scalar(lambda p: analysis.nll(best | {"p": p}), bounds=(1, 10), method="bounded")
    assert abs(best["p"] - alone.x) < 1e-3
