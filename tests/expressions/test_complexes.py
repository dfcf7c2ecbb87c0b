"""Complex arithmetic in the real graph, against NumPy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likespec.expressions import Differentiator, ExpressionError, evaluate, parse, symbol
from likespec.expressions.integrals import lower_integrals

Z, W = "complex(a, b)", "polar(2, b)"
FORMULAS = {
    f"{Z} * {W} - 3 / {Z} + {W} / a": lambda z, w: z * w - 3 / z + w / z.real,
    f"sqrt({Z}) + exp(-{Z})": lambda z, w: np.sqrt(z) + np.exp(-z),
    f"{Z}**5 + {W}**-3 + {Z}**0.3": lambda z, w: z**5 + w**-3 + z**0.3,
    f"{Z}**{W} + 2**{Z}": lambda z, w: z**w + 2**z,
    f"conj({Z}) * abs({W} + 1) + arg({Z})": lambda z, w: z.conjugate() * abs(w + 1) + np.angle(z),
    f"where(a > 0, {Z}, 1)": lambda z, w: z if z.real > 0 else 1 + 0j,
    "sqrt(complex(a, 0))": lambda z, w: np.sqrt(complex(z.real, 0)),
    "integral(exp(complex(a, b) * u), u, 0, 1)": lambda z, w: np.expm1(z) / z,
}
away_from_zero = st.floats(0.1, 3) | st.floats(-3, -0.1)


def node(text):
    return parse(text, lambda name, _: symbol(name))


@pytest.mark.parametrize("text", FORMULAS)
@given(a=away_from_zero, b=away_from_zero)
def test_values_are_the_principal_ones(text, a, b):
    found = complex(*(evaluate(node(f"{part}({text})"), {"a": a, "b": b}) for part in ("real", "imag")))
    assert found == pytest.approx(FORMULAS[text](complex(a, b), 2 * np.exp(1j * b)), rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("text", ["abs(complex(a, b))**2", "abs(complex(a, b)) * abs(complex(a, b))"])
def test_an_intensity_has_derivatives_where_its_amplitude_vanishes(text):
    differentiate, a = Differentiator(), symbol("a")
    assert evaluate(differentiate(differentiate(node(text), a), a), {"a": 0.0, "b": 0.0}) == 2


@pytest.mark.parametrize("text", [f"{Z} > 1", f"sin({Z})", f"max({Z}, 1)", f"polar({Z}, 1)", f"where({Z}, 1, 2)"])
def test_functions_of_real_numbers_refuse_complex_ones(text):
    with pytest.raises(ExpressionError, match="complex"):
        node(text)


@pytest.mark.parametrize(
    ("integrand", "slope"),
    [
        ("arg(complex(-1, u - a))", np.angle(-1 - 0.7j) - np.angle(-1 + 2.3j)),
        ("atan2(u - a, -1)", np.angle(-1 - 0.7j) - np.angle(-1 + 2.3j)),
        ("imag(sqrt(complex(-1, u - a)))", (np.sqrt(-1 - 0.7j) - np.sqrt(-1 + 2.3j)).imag),
        ("arg(u - a)", np.pi),
    ],
)
def test_a_branch_cut_that_moves_through_an_integral_counts_in_its_slope(integrand, slope):
    """The slope of ∫₀³ f(u − a) du is f(−a) − f(3 − a)."""
    a, (area,) = symbol("a"), lower_integrals([node(f"integral({integrand}, u, 0, 3)")])
    assert evaluate(Differentiator()(area, a), {"a": 0.7}) == pytest.approx(slope, rel=1e-8)
