"""Rules at the edge of where they hold: whole numbers, poles, branches, supports and identifiability."""

from math import exp, pi, sqrt

import numpy as np
import pytest
from scipy import special, stats

from symstat import InputError, Model, declare

TABLE, ATOM = "P(0) = 1/2, P(1) = 1/4, P(2) = 1/4", "P(1) = w, (1-w)*exp(-x), x > 0, 0 < w < 1"
GEOMETRIC = {"assume": "k > 1", "at": {"k": 3, "p": 0.5}}

NUMBERS = [
    ("Geometric(p)", {}, "probability", {"of": "x >= k", **GEOMETRIC}, "value", 1 / 4),
    ("Geometric(p)", {}, "probability", {"of": "x > k", **GEOMETRIC}, "value", 1 / 8),
    ("Geometric(p)", {}, "probability", {"of": "x < k", **GEOMETRIC}, "value", 3 / 4),
    ("Geometric(p)", {}, "probability", {"of": "x >= k", **GEOMETRIC, "at": {"k": 2.5, "p": 0.5}}, "value", 1 / 4),
    ("Poisson(1)", {}, "probability", {"of": "x < k", "assume": "k > 0", "at": {"k": 2}}, "value", 2 / exp(1)),
    ("Zeta(3)", {}, "expect", {"of": "x", "at": {"n": 1}}, "value", special.zeta(2) / special.zeta(3)),
    ("Zeta(4)", {}, "moments", {"at": {"n": 1}}, "variance", stats.zipf(4).var()),
    ("propto 1/x^2, x in {1, 2, ...}", {}, "probability", {"of": "x = 1", "at": {"n": 1}}, "value", 6 / pi**2),
    ("Normal(0, 1)", {}, "expect", {"of": "x + cdf(DiscreteUniform(1, 6), 5/2)", "at": {"n": 1}}, "value", 1 / 3),
    ("Normal(0, 1)", {}, "expect", {"of": "x + cdf(Geometric(1/2), 5/2)", "at": {"n": 1}}, "value", 3 / 4),
    ("propto p^x, x in {0, 1, ...}, x > 1/2, 0 < p < 1", {}, "expect", {"of": "x", "at": {"p": 0.5}}, "value", 2),
    ("propto p^x*(1 + I(x > 3/2)), x in {0, 1, ...}, 0 < p < 1", {}, "expect", {"of": "x", "at": {"p": 0.5}}, "value", 1.4),
    (TABLE, {}, "expect", {"of": "I(x > 0)/x", "at": {"n": 1}}, "value", 3 / 8),
    ("Normal(mu, 1)", {}, "law", {"of": "x^3", "at": {"mu": 1, "y": -8}}, "density", stats.norm.pdf(-3) / 12),
    ("Normal(0, 1)", {}, "law", {"of": "1/(x - 1)", "at": {"y": -0.5}}, "density", 4 * stats.norm.pdf(-1)),
    ("Normal(theta^3, 1)", {}, "mle", {"data": [-9, -7]}, "theta", -2),
    (ATOM, {}, "moments", {"at": {"w": 0.5, "x": 1}}, "cdf", 1 - exp(-1) / 2),
    (ATOM, {}, "moments", {"at": {"w": 0.5, "x": 0.5}}, "cdf", (1 - exp(-0.5)) / 2),
    (
        "propto Piecewise((a^x, x < 2), (b^x, True)), x in {0, 1, ...}, 0 < a < 1, 0 < b < 1", {}, "likelihood",
        {"data": [2], "at": {"a": 0.5, "b": 0.5}}, "likelihood", 1 / 8,
    ),
    ("Bernoulli(p)", {}, "expect", {"of": "xbar + floor(1 - 1/n)", "limit": "n -> oo", "at": {"p": 0.5}}, "value", 0.5),
    # outside the support
    ("Exponential(1)", {}, "law", {"of": "x1 + x2", "given": "x2 = 1", "at": {"y": 0.5}}, "density", 0),
    ("Exponential(1)", {}, "law", {"of": "x1", "at": {"y": -1}}, "density", 0),
    ("Exponential(1)", {}, "law", {"of": "x1", "at": {"y": 0}}, "density", 1),
    ("Uniform(0, 1)", {}, "law", {"of": "[x1 + x2, x1 - x2]", "at": {"u": 5, "v": 5}}, "density", 0),
    ("Poisson(2)", {"n": 2}, "law", {"of": "xbar", "at": {"y": 0.3}}, "density", 0),
    ("Poisson(2)", {"n": 2}, "law", {"of": "xbar", "at": {"y": 0.5}}, "density", 4 * exp(-4)),
    ("Exponential(1)", {}, "moments", {"at": {"x": -1}}, "cdf", 0),
    ("Uniform(0, 2)", {}, "moments", {"at": {"x": 3}}, "cdf", 1),
    ("Geometric(1/2)", {}, "moments", {"at": {"x": 2.5}}, "cdf", 3 / 4),
    ("P(0) = 1/2, P(1) = 1/4, P(5) = 1/4", {}, "moments", {"at": {"x": 3}}, "cdf", 3 / 4),
]  # fmt: skip


@pytest.mark.parametrize("verify", [True, False])
@pytest.mark.parametrize(("line", "options", "find", "given", "field", "wanted"), NUMBERS)
def test_the_number_is_right(line, options, find, given, field, wanted, verify):
    result = Model(line, verify=verify, **options).ask(find, **given)
    assert result.value[field] == pytest.approx(wanted), result


NOT_STATED = [
    ("Bernoulli(p)", {}, "expect", {"of": "(-3)^sum(x)", "limit": "n -> oo"}, "value"),
    ("x[0] = 1; x[i] ~ Normal(rho*x[i-1], 1), rho < 1", {}, "expect", {"of": "sum(x)", "limit": "n -> oo"}, "value"),
    ("Uniform(0, theta*z), z > 0", {"covariates": "z"}, "law", {"of": "max(x)"}, "density"),
    ("Normal(0, 1)", {}, "covariance", {"of": "[x1/x2, x3]"}, "value"),
    ("Normal(mu, 100)", {}, "power", {"reject": "abs(x1 - 90) > 20", "null": "mu <= 100"}, "size"),
    ("Normal(a + b*z, 1)", {"covariates": "z"}, "identifiable", {"data": {"x": [1, 2, 3], "z": [1, 1, 1]}}, "value"),
    ("Normal(mu^2, 1)", {}, "asymptotic", {}, "limit"),
    ("Normal(mu^2, 1)", {}, "test", {"null": "mu = -1.4", "method": "wald", "data": [1, 2, 3]}, "statistic"),
    ("Normal(mu^2, 1)", {}, "interval", {"method": "wald"}, "lower"),
    ("Bernoulli(p)", {}, "interval", {"of": "p*(1 - p)", "data": [0, 1, 0, 1], "level": 0.95}, "lower"),
    ("Exponential(t)", {"censored": "x > 1"}, "risk", {"estimator": "1/xbar"}, "bias"),
    ("Normal(1, sqrt(t)), t > 0", {}, "mom", {"data": [0.5, 0.1]}, "t"),
    ("Normal(sqrt(t), 1), t > 0", {}, "mle", {"data": [-2, -1]}, "t"),
    ("Laplace(theta, 1)", {}, "mlr", {}, "increasing"),
]


@pytest.mark.parametrize(("line", "options", "find", "given", "field"), NOT_STATED)
def test_what_does_not_follow_is_not_stated(line, options, find, given, field):
    assert field not in Model(line, verify=False, **options).ask(find, **given).answer


@pytest.mark.parametrize(
    ("line", "find", "given"),
    [
        ("Cauchy(t, 1)", "identifiable", {}),
        ("Weibull(k, b)", "identifiable", {}),
        ("Poisson(exp(t))", "jeffreys", {}),
        ("NegativeBinomial(3, exp(-t)), t > 0", "likelihood", {}),
        ("propto x*exp(-2*x^2), t < x, 1 <= t", "risk", {"estimator": "2*xbar + 1"}),
        ("t*Uniform(0, 1) + (1 - t)*Uniform(0, 1/2), 0 < t < 1", "interval", {"level": 0.8, "method": "exact"}),
        ("t*Uniform(0, 1) + (1 - t)*Uniform(0, 1/2), 0 < t < 1", "test", {"null": "t <= 0.45", "size": 0.2}),
        ("3*t^3/(x*(t + log(x))^4), x > 1, t > 0", "probability", {"of": "min(x) >= 2"}),
    ],
)
def test_the_check_does_not_withhold_it(line, find, given):
    result = Model(line).ask(find, **given)
    assert result.status == "solved", result.reason


def test_a_pole_is_no_monotone_function():
    result = Model("Uniform(0, 3)", n=2, verify=False).probability(of="min(1/(x - 1)) < 0")
    assert float(result["value"]) == pytest.approx(5 / 9)


def test_an_indeterminate_term_is_no_proof_of_divergence():
    assert Model(TABLE).expect(of="x*log(x)").status != "none"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("propto x - 1, 0 < x < 3", "negative"),
        ("f(x, y) = 4*y - 1, 0 < x < 1, 0 < y < 1", "negative"),
        ("(1 + theta*x)/2, -1 < x < 1, 0 < theta < 1.2", "negative"),
        ("1/(50*x^1.01), x > 1", "integrates to 2"),
        ("F(x) = 2 - exp(-theta*x), x > 0, theta > 0", "ends at 2"),
        ("MultivariateNormal([0, 0], [[1, 2], [2, 1]])", "positive definite"),
    ],
)
def test_what_is_no_law_is_refused(line, cause):
    result = Model(line).moments()
    assert result.status == "error" and cause in result.reason


@pytest.mark.parametrize(
    ("signature", "line", "cause"),
    [
        ("Kern(rate)", "propto x*exp(-rate*x), x > 0, rate > 0", "by its density"),
        ("Short(rate)", "rate*x*exp(-rate*x), x > 0, rate > 0", "not to 1"),
        ("Oops(a)", "a*(x, x > 0", "bracket"),
        ("K(rate)", "rate*exp(-rate*x), x > 0, rate > 0", "longer name"),
        ("Loose(rate)", "b*exp(-b*x), x > 0, b > 0", "not one of its arguments"),
    ],
)
def test_a_faulty_declaration_is_refused_at_once(signature, line, cause):
    with pytest.raises(InputError, match=cause):
        declare(signature, line)
    assert Model("Exponential(1)").law(of="x1^2").status == "solved"


@pytest.mark.parametrize("unit", [1e-7, 1, 1e6])
@pytest.mark.parametrize("second", ["rate", "scale"])
def test_a_numerical_mle_does_not_depend_on_the_unit(second, unit):
    data = np.array([2.1, 3.5, 9, 4.2, 1.3])
    shape, _, scale = stats.gamma.fit(data, floc=0)
    found = Model(f"Gamma(a, {second}=b)").mle(data=list(data * unit)).value
    assert [found["a"], found["b"]] == pytest.approx([shape, (scale * unit) ** (1 if second == "scale" else -1)], 1e-4)


@pytest.mark.parametrize(
    ("line", "options", "find", "given", "words"),
    [
        ("Poisson(t)", {}, "interval", {"method": "wald"}, "level is approximate"),
        ("Laplace(t, 1)", {}, "mle", {}, "two middle values"),
        ("Normal(mu^2, 1)", {}, "mle", {"data": [1, 2, 3]}, "not unique"),
        ("Normal(mu, 1), mu >= 0", {}, "interval", {"data": [-3, -2, -4], "level": 0.95}, "outside the range"),
        ("Binomial(k, p)", {"parameters": "k, p"}, "mom", {"data": [0, 1, 9, 2]}, "does not keep to"),
        ("Poisson(t)", {"verify": False}, "mle", {}, "turned off"),
    ],
)
def test_a_caveat_stands_beside_the_bare_answer(line, options, find, given, words):
    assert words in Model(line, **options).ask(find, **given).latex(detail="answers")


def test_the_check_says_which_fields_it_reached():
    result = Model("Poisson(t)").test(null="t = 1", method="wald")
    assert result.checks[0]["passed"] and "reject" not in result.checks[0]["fields"]


def test_an_interval_far_from_the_right_one_is_wrong():
    result = Model("Normal(mu, 1)").interval(data=[1, 2, 3], level=0.95)
    assert result.check("[100, 200]").correct is False
    assert result.check(f"[{2 - 1.96 / sqrt(3):.3f}, {2 + 1.96 / sqrt(3):.3f}]").correct


def test_a_compiled_density_is_zero_outside_its_support():
    f = Model("Exponential(1)").law(of="2*x1").to_numpy("density")
    assert f(y=[-1, 2]) == pytest.approx([0, exp(-1) / 2])
