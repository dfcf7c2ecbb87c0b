"""Fits of gaussian and binomial channels, against closed forms and SciPy."""

import numpy as np
import pytest
from scipy import optimize, stats

import likespec
from likespec.problems import InferenceError, InputError

X = np.linspace(1, 10, 12)
Y = 2 + 0.7 * X + np.random.default_rng(3).normal(0, 0.3, 12)
DESIGN = np.column_stack([np.ones(12), X])


def rows(columns=None, **options):
    columns = columns or {"x": X, "y": Y}
    return {"kind": "gaussian", "data": {"columns": columns}, "measured": "y", "model": "a + b * x"} | options


def load(*channels, parameters=None, **top):
    channels = {f"c{i}": channel for i, channel in enumerate(channels)}
    return likespec.load({"likespec": 1, "parameters": parameters or {"a": 1, "b": 1}, "channels": channels} | top)


def estimates(fit, names="ab"):
    return np.array([[getattr(fit.parameters[name], part) for name in names] for part in ("value", "error")])


def linear_solution(covariance, y=Y):
    inverse = np.linalg.inv(DESIGN.T @ np.linalg.solve(covariance, DESIGN))
    return np.array([inverse @ DESIGN.T @ np.linalg.solve(covariance, y), np.sqrt(inverse.diagonal())])


@pytest.mark.parametrize("minimizer", ["newton", "minuit"])
def test_weighted(minimizer):
    fit = load(rows(sigma="0.1 * x"), minimizer=minimizer).fit()
    assert estimates(fit) == pytest.approx(linear_solution(np.diag(0.01 * X**2)), rel=1e-5)


def test_a_linear_systematic_is_the_same_as_a_constraint_term_and_as_a_covariance():
    covariance = np.outer(0.02 * X**2, 0.02 * X**2)
    constrained = load(rows(sigma=0.3, model="a + b * x + s * 0.02 * x**2"), nuisances={"s": "normal"}).fit()
    folded = load(rows(sigma=0.3, covariance=covariance.tolist())).fit()
    for fit in (constrained, folded):
        assert estimates(fit) == pytest.approx(linear_solution(covariance + 0.09 * np.eye(12)))
    assert constrained.deviance == pytest.approx(folded.deviance)


@pytest.mark.parametrize("unit", [1e-15, 1, 1e15])
def test_ordinary_errors_come_from_the_residuals(unit):
    fit = load(rows({"x": X, "y": Y * unit})).fit()
    variance = np.linalg.lstsq(DESIGN, Y)[1][0] / 10
    assert estimates(fit) / unit == pytest.approx(linear_solution(variance * np.eye(12)))
    assert (fit.residuals["c0"].sigma / unit, fit.residuals["c0"].dof) == pytest.approx((np.sqrt(variance), 10))
    assert fit.deviance is None


def test_a_fixed_parameter_costs_no_degree_of_freedom():
    fit = load(rows()).fit(fix={"b": 0.7})
    assert fit.parameters["a"].error == pytest.approx(np.std(Y - 0.7 * X, ddof=1) / np.sqrt(12))


def test_an_unknown_sigma_weighs_its_channel_as_a_fitted_one_does():
    other = rows({"x": [0.0], "y": [1.5]}, sigma=0.2)
    parameters = {"a": 1, "b": 1, "s": {"value": 1, "min": 1e-3}}
    fitted = load(rows(sigma="s", method="likelihood"), other, parameters=parameters).fit()
    profiled = load(rows(), other).fit()
    assert estimates(profiled)[0] == pytest.approx(estimates(fitted)[0])
    assert profiled.nll == pytest.approx(fitted.nll)
    assert 10 < profiled.residuals["c0"].dof < 11


def test_a_perfect_fit_says_so():
    fit = load(rows({"x": X, "y": 3 * np.exp(-X / 4)}, model="a * exp(-b * x)")).fit()
    assert estimates(fit) == pytest.approx(np.array([[3, 0.25], [0, 0]]), abs=1e-9)
    assert fit.nll is None
    assert any("exactly" in note for note in fit.notes)


@pytest.mark.parametrize("options", [{}, {"loss": "absolute"}, {"sigma": 1, "loss": {"huber": {"delta": 1}}}])
def test_errors_from_residuals_need_spare_rows(options):
    with pytest.raises(InferenceError, match="no more rows"):
        load(rows({"x": [1, 2], "y": [3, 7]}, **options)).fit()


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"sigma": "0.1 * b * x"}, "IRLS"), ({"sigma": 1, "loss": "absolute"}, "robust loss")],
)
def test_what_is_no_likelihood_gives_no_interval(options, reason):
    with pytest.raises(InferenceError, match=reason):
        load(rows(**options)).interval(poi="b")


@pytest.mark.parametrize("minimizer", ["newton", "minuit"])
@pytest.mark.parametrize("covariance", [np.zeros((12, 12)), np.full((12, 12), 0.04)])
def test_irls_ends_at_the_minimum_for_its_own_weights(covariance, minimizer):
    channel = rows(sigma="0.05 * (a + b * x)") | ({"covariance": covariance.tolist()} if covariance.any() else {})
    fit = load(channel, minimizer=minimizer).fit()
    sigma = 0.05 * DESIGN @ estimates(fit)[0]
    assert estimates(fit) == pytest.approx(linear_solution(covariance + np.diag(sigma**2)), rel=1e-4)
    assert any("IRLS" in note for note in fit.notes)


@pytest.mark.parametrize("cl", [0.6827, 0.99])
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_ordinary_regions_follow_the_t_and_f_distributions(cl, unit):
    analysis = load(rows({"x": X, "y": Y * unit}), define={"middle": "a + 5 * b"})
    solution, (squares,), *_ = np.linalg.lstsq(DESIGN, Y * unit)
    covariance = squares / 10 * np.linalg.inv(DESIGN.T @ DESIGN)
    for poi, slope in (("b", np.array([0, 1])), ("middle", np.array([1, 5]))):
        found = analysis.interval(poi=poi, cl=cl)
        expected = stats.t.interval(cl, 10, slope @ solution, np.sqrt(slope @ covariance @ slope))
        assert (found.lower, found.upper) == pytest.approx(expected, rel=1e-5, abs=0)
        assert any("F distribution" in note for note in found.notes)
        assert analysis.scan(poi=poi, values=list(expected)).delta == pytest.approx([stats.chi2.ppf(cl, 1)] * 2, 1e-4)
    area = np.pi * np.sqrt(np.linalg.det(covariance)) * 2 * stats.f.ppf(cl, 2, 10)
    assert analysis.contour(pois=["a", "b"], cl=[cl]).regions[0].area == pytest.approx(area, rel=2e-3, abs=0)


def test_an_ordinary_scan_spans_three_sigma_and_stays_finite_far_out():
    delta = load(rows()).scan(poi="b").delta
    assert (delta[0], delta[-1]) == pytest.approx((9, 9), rel=1e-3)
    many = rows({"y": np.tile([-1.0, 1.0], 5000)}, model="a")
    far = load(many, parameters={"a": 1}).scan(poi="a", values=[0.3, 1]).delta
    assert far == pytest.approx(1e4 * np.log([1.09, 2]), rel=1e-3)  # with so many rows the distributions agree


def test_ordinary_regions_need_the_channel_alone_and_no_toys():
    with pytest.raises(InferenceError, match="gives no errors"):
        load(rows(), rows(sigma=0.3)).interval(poi="b")
    with pytest.raises(InferenceError, match="gives no errors"):
        load(rows()).interval(poi="b", method="toys")


def test_goodness_of_an_irls_fit_uses_its_final_weights():
    analysis = load(rows(sigma="0.05 * (a + b * x)"))
    line = DESIGN @ estimates(analysis.fit())[0]
    squares, found = np.sum(((Y - line) / (0.05 * line)) ** 2), analysis.gof()
    assert (found.statistic, found.dof, found.p_value) == pytest.approx((squares, 10, stats.chi2.sf(squares, 10)), 1e-5)


def test_a_sigma_of_fixed_parameters_is_known():
    analysis = load(rows(sigma="s"), parameters={"a": 1, "b": 1, "s": {"value": 1, "fixed": True}})
    fit, plain = analysis.fit(fix={"s": 0.3}), load(rows(sigma=0.3)).fit()
    assert (fit.nll, fit.deviance) == pytest.approx((plain.nll, plain.deviance))
    assert estimates(fit) == pytest.approx(estimates(plain))


def test_the_full_likelihood_fits_sigma():
    fit = load(rows(model="a", sigma="b", method="likelihood")).fit()
    assert estimates(fit) == pytest.approx(np.array([[Y.mean(), Y.std()], Y.std() / np.sqrt([12, 24])]), rel=1e-4)


def test_profiled_true_values_equal_fitted_ones():
    y = 5 * np.exp(-0.3 * X) + 0.1 * np.sin(7 * X)
    channel = rows({"x": X, "y": y}, model="a * exp(-b * x)", sigma=0.1)
    profiled = load(channel | {"column_errors": {"x": 0.3}}).fit()
    shifts = {"u": {"normal": {"mean": [0.0] * 12, "sigma": 0.3}}}
    explicit = load(channel | {"model": "a * exp(-b * (x + u))"}, nuisances=shifts).fit()

    def gradient(point):
        (a, b), u = point[:2], point[2:]
        curve = np.exp(-b * (X + u))
        slope = (a * curve - y) / 0.1**2 * curve
        return np.array([slope.sum(), -a * slope @ (X + u), *(u / 0.3**2 - a * b * slope)])

    best = optimize.root(gradient, [4.8, 0.29] + [0] * 12, tol=1e-12).x
    hessian = np.array([gradient(best + 1e-20j * step).imag / 1e-20 for step in np.eye(14)])
    for fit in (profiled, explicit):
        assert estimates(fit) == pytest.approx(np.array([best, np.linalg.inv(hessian).diagonal() ** 0.5])[:, :2], 1e-6)
    assert (profiled.nll, profiled.deviance) == pytest.approx((explicit.nll, explicit.deviance))


OUTLYING = Y + 6 * (np.arange(12) == 3) - 4 * (np.arange(12) == 8)


@pytest.mark.parametrize(("loss", "in_scipy"), [("huber", "huber"), ("pseudo_huber", "soft_l1")])
def test_robust_losses_and_their_sandwich(loss, in_scipy):
    fit = load(rows({"x": X, "y": OUTLYING}, sigma=0.3, loss={loss: {"delta": 1.5}})).fit()
    best = optimize.least_squares(
        lambda p: (DESIGN @ p - OUTLYING) / 0.3, [1, 1], loss=in_scipy, f_scale=1.5, ftol=1e-14
    )
    z, root = best.fun, np.hypot(1, best.fun / 1.5)
    slope, bend = (z.clip(-1.5, 1.5), abs(z) < 1.5) if loss == "huber" else (z / root, root**-3)
    bread = np.linalg.inv(DESIGN.T * bend @ DESIGN)
    errors = 0.3 * np.sqrt(np.diag(bread @ (DESIGN.T * slope**2 @ DESIGN) @ bread) * 12 / 10)
    assert estimates(fit) == pytest.approx(np.array([best.x, errors]), rel=1e-4)
    assert (fit.nll, fit.deviance) == (None, None)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_the_absolute_loss_ends_where_linear_programming_does(unit):
    constraints = np.hstack([DESIGN, np.eye(12), -np.eye(12)])
    best = optimize.linprog(
        [0, 0] + [1] * 24, A_eq=constraints, b_eq=OUTLYING, bounds=[(None, None)] * 2 + [(0, None)] * 24
    )
    fit = load(rows({"x": X, "y": OUTLYING * unit}, loss="absolute")).fit()
    assert estimates(fit)[0] / unit == pytest.approx(best.x[:2], rel=1e-6)


def test_the_error_of_a_median():
    y = np.random.default_rng(0).normal(5, 2, 20001)
    analysis = load(rows({"y": y}, model="a", sigma=2, loss="absolute"), parameters={"a": 0})
    expected = 2 * np.sqrt(np.pi / 2 / len(y))
    found = analysis.fit().parameters["a"]
    assert (found.value, found.error) == (pytest.approx(np.median(y)), pytest.approx(expected, rel=0.1))
    assert analysis.fit(data={"asimov": {"a": 5}}).parameters["a"].error == pytest.approx(expected, rel=1e-3)


def coin(passed, **bounds):
    channel = {"kind": "binomial", "data": {"columns": {"k": [passed]}}, "passed": "k", "trials": 20, "model": "p"}
    return load(channel, parameters={"p": {"value": 0.5} | bounds})


def test_an_efficiency():
    assert estimates(coin(5).fit(), "p")[:, 0] == pytest.approx([0.25, np.sqrt(0.25 * 0.75 / 20)], rel=1e-4)


@pytest.mark.parametrize("bounds", [{}, {"min": 0, "max": 1}])
@pytest.mark.parametrize("passed", [0, 20])
def test_an_efficiency_at_an_end_has_a_one_sided_interval(passed, bounds):
    analysis = coin(passed, **bounds)
    found = analysis.fit().parameters["p"]
    assert (found.value, found.error) == (pytest.approx(passed / 20, abs=1e-6), None)
    interval = analysis.interval(poi="p", method="asymptotic")
    assert (1 - interval.lower if passed else interval.upper) == pytest.approx(1 - np.exp(-1 / 40), rel=1e-3)


def test_separated_outcomes_have_no_best_fit():
    data = {"columns": {"x": X, "k": 1.0 * (X > 5)}}
    channel = {"kind": "binomial", "data": data, "passed": "k", "trials": 1, "model": "1 / (1 + exp(a - b * x))"}
    with pytest.raises(InferenceError, match="runs away"):
        load(channel).fit()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "a * x", "sigma": "b"}, "which IRLS cannot fit"),
        ({"blind": True}, "'blind' and no errors"),
        ({"sigma": 1, "loss": "absolute", "column_errors": {"x": 1}}, "and 'column_errors'"),
        ({"covariance": np.eye(12).tolist(), "column_errors": {"x": 1}}, "and a covariance"),
        ({"sigma": 1, "model": "a + b * log(x - 5)"}, "not a finite number in row 0"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        load(rows(**options))


def test_a_blind_channel_gives_expected_errors():
    fit = load(rows(sigma=0.3, blind=True)).fit()
    assert estimates(fit) == pytest.approx(linear_solution(0.09 * np.eye(12), 1 + X))


@pytest.mark.parametrize("loss", ["huber", "pseudo_huber"])
@pytest.mark.parametrize("delta", [1e-7, 1e-2, 0.3])
def test_a_small_delta_has_the_errors_of_theory(loss, delta):
    y = stats.norm.ppf((np.arange(401) + 0.5) / 401)
    slope = (lambda z: np.clip(z / delta, -1, 1)) if loss == "huber" else (lambda z: z / np.hypot(delta, z))
    variance = stats.norm.expect(lambda z: slope(z) ** 2) / stats.norm.expect(lambda z: z * slope(z)) ** 2
    channel = rows({"y": np.random.default_rng(0).permutation(y)}, model="a", sigma=1, loss={loss: {"delta": delta}})
    a = load(channel, parameters={"a": 1}).fit().parameters["a"]
    assert a.value == pytest.approx(0, abs=1e-4)
    assert a.error == pytest.approx(np.sqrt(variance / 401), rel=0.02)


@pytest.mark.parametrize(
    ("model", "parameters", "reason"),
    [
        ("where(x < b, a, 0)", {"a": 1, "b": 4}, "moves a step"),
        ("a * sin(b * x)", {"a": 1, "b": {"value": 1, "min": 0.01, "max": 3}}, "'b'"),
        ("a + b * x", {"a": 1, "b": {"value": 1, "min": 0}}, "bound"),
    ],
)
def test_the_f_law_is_refused_where_the_model_is_irregular(model, parameters, reason):
    analysis = load(rows({"x": X, "y": Y - 2 - 0.7 * X}, model=model), parameters=parameters)
    with pytest.raises(InferenceError, match=f"F distribution cannot be trusted.*{reason}"):
        analysis.interval(poi="b")


def test_the_f_law_serves_a_mildly_curved_model():
    def squares(rate):
        curve = np.exp(rate * X)
        return Y @ Y - (Y @ curve) ** 2 / (curve @ curve)

    found = load(rows(model="a * exp(b * x)"), parameters={"a": 2, "b": 0.1}).interval(poi="b", cl=0.9)
    top = optimize.minimize_scalar(squares, (0.1, 0.2)).fun * (1 + stats.f.ppf(0.9, 1, 10) / 10)
    assert [squares(found.lower), squares(found.upper)] == pytest.approx([top, top], rel=1e-4)
