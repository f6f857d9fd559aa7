"""A theorem is used only where its hypotheses hold, and `none` is said only of what does not exist."""

from math import exp, inf

import numpy as np
import pytest
from scipy import special

from symstat import Model

COIN, WEIGHTED = "P(1) = 1/2, P(1/2) = 1/2", {"loss": "(d - p)^2/(p*(1 - p))", "prior": "Beta(1, 1)"}
TWO = {"data": {"x": [1, 2], "y": [3, 5]}}
GAP = "Piecewise((1/2, x < 1), (0, x < 2), (1/2, True)), 0 < x < 3"
LINE = {"z": [1, 2, 3, 4, 6], "y": [1.1, 1.9, 3.4, 3.9, 6.5]}

NUMBERS = [
    ("Bernoulli(p)", {}, "probability", {"of": "p = 1", "prior": COIN, "data": [1, 1, 1]}, "value", 8 / 9),
    ("Bernoulli(p)", {}, "bayes", {"prior": COIN, "data": [1, 0, 1]}, "p", 1 / 2),
    ("Bernoulli(p)", {}, "bayes", {"prior": COIN, "loss": "map", "data": [1, 1]}, "p", 1),
    ("Exponential(r)", {}, "laplace", {"prior": "Uniform(0, 10)", "data": [1, 2, 3]}, "variance", 1 / 12),
    ("Normal(t, 1)", {}, "laplace", {"prior": "Exponential(1)", "data": [1, 2, 3]}, "mean", 5 / 3),
    ("Normal(t, 1)", {}, "laplace", {"prior": "Laplace(0, 1)", "data": [1, 2, 3]}, "variance", 1 / 3),
    ("DiscreteUniform(1, N)", {}, "probability", {"of": "N = 7", "prior": "1/N", "data": [3, 7, 5]}, "value", 7**-4 / special.zeta(4, 7)),
    ("Poisson(t), t in {1, 3}", {}, "probability", {"of": "t = 1", "prior": "1/t", "data": [1]}, "value", 0.8807970779778823),
    ("Bernoulli(p)", {}, "bayes", WEIGHTED | {"data": [0, 0, 0]}, "p", 0),
    ("Bernoulli(p)", {}, "bayes", WEIGHTED | {"data": [1, 1, 1]}, "p", 1),
    ("Uniform(0, t)", {}, "bayes-factor", {"prior": "Uniform(0, 4)", "null": "t <= 1", "data": [0.5, 2]}, "value", 0),
    ("Normal(mu, sigma^2)", {}, "expect", {"of": "(x1 - mu)^2", "given": "xbar", "at": {"mu": 1, "sigma": 2}, "data": [2, 4]}, "value", 6),
    ("Normal(mu, 1)", {}, "variance", {"of": "x1 - mu", "given": "xbar", "at": {"mu": 1}, "data": [2, 4]}, "value", 1 / 2),
    ("Normal(mu, 1)", {}, "probability", {"of": "x1 < mu", "given": "xbar", "at": {"mu": 1}, "data": [1, 3]}, "value", special.ndtr(-(2**0.5))),
    ("Poisson(t)", {}, "expect", {"of": "x1 - t", "given": "sum(x)", "at": {"t": 1}, "data": [2, 4]}, "value", 2),
    ("X ~ 2*x/a^2, 0 < x < a; Y ~ 2*y/b^2, 0 < y < b", {}, "mle", TWO, "b", 5),
    ("X ~ exp(t - x), x > t; Y ~ exp(t - y), y > t", {}, "mle", TWO, "t", 1),
    ("Exponential(1)", {}, "bound", {"of": "abs(x - 1) >= 2", "method": "chernoff", "at": {"n": 1}}, "value", 3 * exp(-2)),
    ("Binomial(10, 1/2)", {}, "bound", {"of": "x >= 10", "method": "chernoff", "at": {"n": 1}}, "value", 2**-10),
    ("Poisson(3)", {}, "bound", {"of": "x <= 0", "method": "chernoff", "at": {"n": 1}}, "value", exp(-3)),
    ("Binomial(20, 9/10)", {}, "bound", {"of": "20 - x >= 10", "method": "markov", "at": {"n": 1}}, "value", 1 / 5),
    ("Laplace(mu, 1), mu in {1, 2, ...}", {}, "mle", {"data": [2.3, 2.6, 3.9]}, "mu", 3),
    ("Bernoulli(p)", {}, "bayes", {"prior": "Beta(1, 1)", "loss": "map", "data": [1, 1, 1]}, "p", 1),
    ("Poisson(t)", {}, "posterior", {"prior": "Exponential(1)", "data": [0, 0]}, "mode", 0),
    ("Exponential(b)", {"censored": "x > 2"}, "mle", {"data": [0.5, 1, 2, 2]}, "b", 2 / 5.5),
    ("DiscreteUniform(1, N), N in {99, 100}", {}, "mle", {"data": [100, 3]}, "N", 100),
    ("Uniform(0, t), t in {1, 2}", {}, "mle", {"data": [0.9, 0.3]}, "t", 1),
    ("Binomial(2, p), p in {1/4, 1/2}", {}, "goodness-of-fit", {"data": {0: 31, 1: 38, 2: 31}, "size": 0.05}, "df", 2),
    ("Binomial(2, p)", {}, "goodness-of-fit", {"data": [0, 0, 2, 2, 2, 0], "size": 0.05}, "pearson", 6),
    ("Uniform(0, t)", {}, "power", {"reject": "max(x) > 1", "null": "t <= 1", "at": {"n": 3, "t": 2}}, "size", 0),
    ("X ~ Exponential(a); Y ~ Exponential(b)", {}, "probability", {"of": "x < y", "given": "y = 2", "at": {"a": 1}}, "value", 1 - exp(-2)),
    ("Normal(mu, 1)", {}, "expect", {"of": "x1 + x2", "given": "x1 = 2", "at": {"mu": 1}}, "value", 3),
    ("X ~ Poisson(a); Y ~ Poisson(b)", {}, "law", {"of": "x", "given": "x + y = 2", "at": {"a": 1, "b": 3, "w": 1}}, "density", 3 / 8),
    ("Normal(mu, 1)", {"n": 1}, "variance", {"of": "x1 + xbar", "at": {"mu": 1}}, "value", 4),
    ("P(0) = 1/2, exp(-x)/2, x > 0", {}, "kl", {"to": "Exponential(1)", "at": {"n": 1}}, "value", inf),
    ("Binomial(2, p)", {}, "kl", {"to": "P(0) = 1/2, P(2) = 1/2", "at": {"p": 0.5}}, "value", inf),
    ("Uniform(0, 3)", {}, "kl", {"to": GAP, "at": {"n": 1}}, "value", inf),
    ("P(1/2) = 1/2, P(1) = 1/2", {}, "kl", {"to": "Poisson(1)", "at": {"n": 1}}, "value", inf),
    ("Cauchy(t, 1)", {}, "mle", {"data": [1e6 - 0.5, 1e6 + 0.5]}, "se(t)", (2 * 2 * 0.75 / 1.25**2) ** -0.5),
    ("y = a + b*z, noise ~ Normal(0, 2*sigma^2)", {}, "ols", {"data": LINE}, "b", 1.077027),
    ("y = b*z, noise ~ Normal(0, sigma^2*z^2)", {}, "variance", {"of": "ols", "data": {"z": [1, 2], "y": [1, 3]}, "at": {"sigma": 1}}, "value", np.array([[17 / 25]])),
]  # fmt: skip


@pytest.mark.parametrize(("line", "options", "find", "given", "field", "wanted"), NUMBERS)
def test_the_number_is_right(line, options, find, given, field, wanted):
    result = Model(line, **options).ask(find, **given)
    assert result.value.get(field) == pytest.approx(wanted, rel=1e-4), result


NOT_STATED = [
    ("Bernoulli(p)", {}, "minimax", {"estimator": "(sum(x) + 1)/(n + 2)", "at": {"n": 4}}, "minimax"),
    ("Normal(mu, sigma^2)", {}, "bayes", {"prior": "1/sigma^2", "of": "mu", "data": [1, 2]}, "value"),
    ("Normal(0, sigma^2)", {"n": 2}, "expect", {"of": "xbar/S"}, "value"),
    ("Exponential(r)", {}, "laplace", {"prior": "Uniform(0, 1/4)", "data": [1, 2, 3]}, "variance"),
    ("Normal(t, 1)", {}, "laplace", {"prior": "Laplace(0, 1)", "data": [0.1, 0.2]}, "variance"),
    ("Uniform(t, t + 1)", {"n": 1}, "sufficient", {}, "complete"),
    ("Uniform(t, 2*t)", {"n": 1}, "umvue", {}, "t"),
    ("Cauchy(m, s)", {"known": "m"}, "sufficient", {}, "statistic"),
    ("Logistic(2, s)", {}, "sufficient", {}, "statistic"),
    ("w*Normal(0, 1) + (1 - w)*Normal(1, 4), 0 < w < 1", {}, "sufficient", {}, "statistic"),
    ("(1 + t*sin(x))/(2*pi), 0 < x < 2*pi, -1 < t < 1", {}, "sufficient", {}, "statistic"),
    ("Normal(mu, 1)", {}, "sufficient", {"of": "(x1 + x2)/2", "data": [1, 2]}, "minimal"),
    ("Uniform(t, t + 1)", {"n": 1}, "test", {"null": "t = 0", "method": "ump", "size": 0.05}, "reject"),
    ("Normal(mu, 1)", {}, "test", {"null": "1/mu <= 1", "method": "ump", "size": 0.05}, "reject"),
    ("x[0] = 0; x[i] ~ Normal(r*x[i-1], sigma^2)", {}, "interval", {"of": "sigma^2", "method": "exact"}, "lower"),
    ("Normal(mu, 1)", {}, "m-estimator", {"loss": "-(x - d)^2"}, "value"),
    ("Normal(0, 1)", {}, "covariance", {"of": "[x1 + a*x2, x1 - x2]", "at": {"a": 1}}, "independent"),
    ("Exponential(scale=t)", {}, "interval", {"method": "score", "level": 0.95, "data": [1, 2, 3]}, "upper"),
    ("Normal(mu, 1), mu > 0", {}, "interval", {"of": "mu^2", "level": 0.95, "data": [0.05] * 100}, "lower"),
    ("Cauchy(t, 1)", {}, "interval", {"method": "lrt", "level": 0.95, "data": [-4, -3.2, 3, 4.1]}, "upper"),
    ("x[0] = 0; x[i] ~ Normal(r*x[i-1], 1)", {}, "test", {"null": "r = 1", "alternative": "r < 1"}, "p_value"),
    ("Normal(mu, 1)", {}, "test", {"null": "mu = 0", "alternative": "mu = 1", "method": "lrt"}, "statistic"),
    ("Bernoulli(p)", {"n": 5}, "probability", {"of": "x1 = 1", "given": "sum(x) = 7"}, "value"),
    ("Poisson(t)", {}, "expect", {"of": "x1", "given": "sum(x) = 2.5"}, "value"),
    ("Uniform(0, 1)", {}, "law", {"of": "x1", "given": "x1 + x2 = 3"}, "density"),
    ("Exponential(b)", {"n": 1}, "law", {"of": "x1", "given": "sum(x) = 3"}, "density"),
    ("2*(t - x)/t^2, 0 < x < t", {}, "asymptotic", {"estimator": "max(x) - xbar"}, "law"),
    (GAP, {}, "asymptotic", {"estimator": "median(x)"}, "limit"),
    ("Exponential(b)", {"censored": "x > 2", "n": 1}, "test", {"null": "b = 1", "alternative": "b = 1/2", "size": 0.05}, "power"),
    ("X ~ Normal(a, 1); Y ~ Normal(b, 1)", {}, "test", {"null": "a*b = 0"}, "statistic"),
    ("Normal(mu, 1)", {}, "test", {"null": "mu^3 = 0", "method": "wald"}, "p_value"),
    ("Normal(1/t, 1)", {}, "mlr", {}, "increasing"),
    ("P(0) = 1/2, P(1) = a, P(2) = 1/2 - a, 0 < a < 1/2", {"censored": "x > 0"}, "identifiable", {}, "value"),
    ("y = a + b*z + c*(1 - z)", {}, "expect", {"of": "b_hat"}, "value"),
    ("y = a + b*z", {}, "mle", {"data": {"z": [1, 2, 3], "y": [1, 3, 5]}}, "sigma^2"),
    ("MultivariateNormal(mu, Sigma)", {}, "mle", {"data": [[1, 2], [2, 4], [3, 6], [5, 10]]}, "Sigma"),
]  # fmt: skip


@pytest.mark.parametrize(("line", "options", "find", "given", "field"), NOT_STATED)
def test_what_is_false_here_is_not_stated(line, options, find, given, field):
    result = Model(line, **options).ask(find, **given)
    assert result.status != "error" and field not in result.answer | result.value, result


@pytest.mark.parametrize("line", ["X ~ Uniform(0, t); Y ~ Uniform(0, t)", "f(x, y) = 1/t^2, 0 < x < t, 0 < y < t"])
def test_two_samples_that_share_an_end_share_their_extreme(line):
    result = Model(line).sufficient(**TWO)
    assert result.value["statistic"] == [5] and result["complete"]


@pytest.mark.parametrize(
    "line", ["Cauchy(t, 1)", "Laplace(t, 1)", "Logistic(t, s)", "Weibull(k, 1)", "t/(t + x)^2, x > 0, t > 0"]
)
def test_the_order_statistics_are_minimal_where_nothing_folds(line):
    assert Model(line).sufficient().json()["answer"]["statistic"] == ["order"]


@pytest.mark.parametrize(
    ("line", "find", "given"),
    [
        ("Normal(t, 1)", "minimax", {"prior": "flat"}),
        ("Uniform(t, t + 1)", "interval", {}),
        ("X ~ Poisson(a); Y ~ Poisson(b/a)", "umvue", {"of": "(b/a)^4"}),
        ("Uniform(a, b)", "interval", {"of": "b - a"}),
        ("y = a + b*z", "ols", {"data": {"z": [1, 2], "y": [1, 3]}}),
        ("y = X*beta", "leverage", {"data": {"X": [[1, 1, 0], [1, 1, 0], [1, 0, 1], [1, 0, 1]], "y": [1, 2, 4, 5]}}),
    ],
)
def test_a_method_that_fails_does_not_deny_that_an_answer_exists(line, find, given):
    assert Model(line).ask(find, **given).status in ("unsolved", "solved")


@pytest.mark.parametrize(
    ("line", "truth"), [("Normal(t - 1/t, 1)", False), ("Poisson(k + p), k in {1, 2, ...}, 0 < p < 1", True)]
)
def test_identifiability_minds_poles_and_whole_numbers(line, truth):
    assert Model(line).identifiable().answer.get("value", truth) is truth


MATRIX = {"X": [[1, z] for z in LINE["z"]], "y": LINE["y"]}
ANSWERS = [
    ("y = a + b*z", "interval", {"of": "b", "level": 0.95, "data": LINE}, "[0.8509, 1.3032]", True),
    ("y = a + b*z", "test", {"null": "b = 0", "size": 0.05, "data": LINE}, "p = 0.00062", True),
    ("y = a + b*z", "ols", {"data": LINE}, "a = -0.086, b = 1.077", True),
    ("y = a + b*z", "ols", {"data": LINE}, "[-0.0865, 1.077]", True),
    ("y = a + b*z", "ols", {"data": LINE}, "s^2 = 0.0747", True),
    ("y = a + b*z", "ols", {"data": LINE}, "y = -0.086 + 1.077*z", None),
    ("y = X*beta", "ols", {"data": MATRIX}, "[-0.09, 1.08]", True),
    ("y = X*beta", "ols", {"data": MATRIX}, "[-0.0865, 1.079]", False),
    ("y = X*beta", "ols", {}, "Var(betahat) = sigma^2*inv(X'X)", True),
    ("y = X*beta", "likelihood", {}, {"loglikelihood": "-n/2*log(sigma^2) - norm(y - X*beta)^2/(2*sigma^2)"}, True),
    ("y = X*beta", "likelihood", {}, {"loglikelihood": "-norm(y - X*beta)^2/(2*sigma^2)"}, False),
    ("MultivariateNormal([0, 0], [[3, 1], [1, 4]])", "law", {"of": "x1 + x2"}, "Normal(0, sd=3)", True),
    ("MultivariateNormal([0, 0], [[3, 1], [1, 3]])", "law", {"of": "x1", "given": "x2 = 1"}, "Normal(0.33, 2.67)", True),
    ("Normal(mu, 1)", "test", {"null": "mu = 0", "size": 0.05, "data": [1.5, 2, 1.9, 1.4]}, {"p_value": "6.7e-4"}, True),
    ("Exponential(r)", "mle", {"data": [2.1e9, 3e8, 1.2e9]}, "0.000000009", False),
    ("Cauchy(t, 1)", "mle", {"data": [-5, 5]}, {"t": "4.899"}, True),
    ("Cauchy(t, 1)", "mle", {"data": [-5, 5]}, {"t": "-4.899"}, True),
    ("Cauchy(t, 1)", "mle", {"data": [-5, 5]}, {"t": "4.897"}, False),
]  # fmt: skip


@pytest.mark.parametrize(("line", "find", "given", "mine", "correct"), ANSWERS)
def test_a_final_answer_is_compared_with_its_own_field_to_its_own_digits(line, find, given, mine, correct):
    verdict = Model(line).ask(find, **given).check(mine)
    assert verdict.correct is correct, verdict.diagnosis


def test_an_integral_over_a_variance_is_printed():
    assert "integral" in str(Model("Normal(mu, sigma^2)").posterior(prior="1/sigma^2").json()).replace(
        r"\int", "integral"
    )


KERNEL = "pi(t | x) ∝ t^(sum(x) + 1)*exp(-(n + 1)*t)\n"
WORKINGS = [
    ("Normal(mu, sigma^2)", "dl/dmu = sum(x - mu)/sigma^2 = 0\nThe MLE is \\hat\\sigma^2 = sum((x - xbar)^2)/(n - 1)", False),
    ("Normal(mu, sigma^2)", "dl/dmu = sum(x - mu)/sigma^2 = 0\nSo \\hat\\sigma^2 = sum((x - xbar)^2)/(n - 1)", False),
    ("Uniform(0, t)", "L(t) = t^(-n)*I(max(x) <= t)\nThe MLE is 2*mean(x)", False),
    ("Uniform(0, t)", "The MLE is max(x)\nSince the MLE is biased, consider \\hat t = (n + 1)*max(x)/n", True),
    ("Uniform(0, t)", "E[X] = t/2\nSo \\hat t = mean(x)/2", False),
    ("Uniform(0, t)", "E[X] = t/2\nSo \\hat t = 2*mean(x)", True),
    ("Uniform(0, t)", "Method of moments: E[X] = t/2, so \\hat t = max(x)\nThe likelihood is L(t) = t^(-n)", False),
    ("Normal(mu, 1)", "H_0: mu = 0 against H_1: mu = 1\nE[mean(X)] = mu", True),
    ("Normal(mu, 1)", "Under H0: mu = 0\nsqrt(n)*mean(X) ~ N(0, 1)", True),
    ("Poisson(t)", "Suppose t = 3. Then P(X = 0) = exp(-3)", True),
    ("Poisson(t)", "Suppose t = 3. Then P(X = 0) = exp(-2)", False),
    ("Bernoulli(p)", "At p = 1/2, Var(X) = 1/4", True),
    ("Bernoulli(p)", "By the CLT, sum(X) ~ N(n p, n p (1-p))", True),
    ("Bernoulli(p)", "By the CLT, sum(X) ~ N(n p, p (1-p))", False),
    ("Uniform(0, t)", "n(t - max(X)) -> Exponential(rate=1/t)", True),
    ("Uniform(0, t)", "n(t - max(X)) -> Exponential(rate=2/t)", False),
    ("Poisson(t)", "l(t) = sum(x) log(t) - n t\nl''(t) = 0", None),
    ("Poisson(t)", "Var(X_1) = t\nVar(X_1) >= t/2\nVar(mean(X)) >= 0", True),
    ("Poisson(t)", KERNEL + "The Bayes estimator is \\hat t = mean(x)", False),
    ("Poisson(t)", KERNEL + "The posterior mode is (sum(x) + 2)/(n + 1)", False),
    ("Poisson(t)", KERNEL + "The posterior mode is (sum(x) + 1)/(n + 1)", True),
    ("Poisson(t)", KERNEL + "The posterior variance is (sum(x) + 2)/(n + 1)", False),
    ("Poisson(t)", KERNEL + "The posterior is t ~ Gamma(sum(x) + 2, rate=n + 1)", True),
    ("Poisson(t)", KERNEL + "Under the loss (d - t)^2/t, the Bayes estimator is (sum(x) + 1)/(n + 1)", None),
]  # fmt: skip


@pytest.mark.parametrize(("line", "working", "correct"), WORKINGS)
def test_a_line_is_judged_as_what_it_says_it_is(line, working, correct):
    verdict = Model(line).check(working=working, prior="Gamma(2, 1)" if KERNEL in working else None).verdict
    assert verdict.correct is correct, verdict.lines
