"""A theorem is used only where its hypotheses hold, and `none` is said only of what does not exist."""

from math import exp

import pytest
from scipy import special

from symstat import Model

COIN, WEIGHTED = "P(1) = 1/2, P(1/2) = 1/2", {"loss": "(d - p)^2/(p*(1 - p))", "prior": "Beta(1, 1)"}
TWO = {"data": {"x": [1, 2], "y": [3, 5]}}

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


def test_an_improper_prior_does_not_deny_that_a_minimax_rule_exists():
    assert Model("Normal(t, 1)").minimax(prior="flat").status == "unsolved"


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
