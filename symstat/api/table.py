"""The one table of questions, which drives Python, the command line and problem sheets."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ..checks import bayes as cb
from ..checks import gaussian as cg
from ..checks import inference as ci
from ..checks import likelihood as cl
from ..checks import matrices as cm
from ..checks.trial import Trial
from ..core.answer import Answer, Ask
from ..core.model import Declared
from ..core.steps import Work
from ..questions import (
    asymptotics,
    bounds,
    cells,
    credible,
    decisions,
    derived,
    distribution,
    estimation,
    evidence,
    family,
    identifiability,
    information,
    intervals,
    likelihood,
    m_estimation,
    minimaxity,
    monotonicity,
    planning,
    posterior,
    priors,
    statistic,
    testing,
    unbiased,
)
from ..questions.linear import contrasts, gaussian, least_squares, penalties
from ..questions.linear import likelihood as linear_likelihood

COMMON = (
    "data",
    "column",
    "at",
    "mine",
    "assume",
    "name",
    "field",
    "minimise",
    "maximise",
    "solve",
    "limit",
    "hint",
    "plot",
)
STANDARD = ("likelihood", "score", "fisher", "crlb", "mle", "family", "sufficient", "conjugate")
TRAITS = {  # what the rest of the program needs to know of a question
    "estimate": "its fields estimate the parameters",
    "maximum": "they maximise over the parameter space",
    "interval": "its fields are the ends of an interval",
    "per-parameter": "it has a field for each parameter, or each pair",
    "whole-space": "it ranges over the parameter space, of which `assume` may take no part away",
    "one-observation": "it is about the law of one observation, which a vector of counts is not",
    "implied": "its check shows only a consequence, and so cannot confirm a student's formula",
    "any-rank": "the design may have dependent columns",
}


@dataclass(frozen=True)
class Question:
    title: str
    derive: Callable[[Any, Any, Work], Answer]  # of the model and the arguments
    check: Callable[[Any], None]
    method: str  # of the check
    arguments: str = ""  # a star marks one that is needed
    methods: str = ""
    of: str = "target"  # what `of` is: a function of the parameters, a "statistic", an "event" or a "pair"
    traits: str = ""  # keys of TRAITS

    def __post_init__(self) -> None:
        assert TRAITS.keys() >= set(self.traits.split())

    def has(self, trait: str) -> bool:
        return trait in self.traits.split()

    @property
    def takes(self) -> list[str]:
        return self.arguments.replace("*", "").split() + ["method"] * bool(self.methods)

    @property
    def needs(self) -> list[str]:
        return [a[:-1] for a in self.arguments.split() if a.endswith("*")]


def _probability(model: Declared, ask: Ask, work: Work) -> Answer:
    return (distribution.probability if ask.prior is None else evidence.posterior_probability)(model, ask, work)


def _check_probability(trial: Trial) -> None:
    (cl.expect if trial.ask.prior is None else cb.probability)(trial)


def _nothing(*_: Any) -> Any:
    """A working is marked, and nothing is derived."""


QUADRATURE, LATTICE, RANDOM = "quadrature", "quadrature over samples", "random matrices of several sizes"
BAYES = "prior times likelihood, normalised numerically"
TESTS, INTERVALS = "ump umpu lrt wald score bayes", "exact wald score lrt hoeffding chebyshev excess"

# fmt: off
QUESTIONS = {
    "moments": Question("Moments", distribution.moments, cl.moments, QUADRATURE, traits="one-observation"),
    "expect": Question("Expectation", distribution.expect, cl.expect, QUADRATURE, "of* given", of="statistic", traits="any-rank"),
    "variance": Question("Variance", distribution.variance, cl.variance, QUADRATURE, "of* given", of="statistic", traits="any-rank"),
    "covariance": Question("Covariance", derived.covariance, cl.covariance, LATTICE, "of*", of="pair", traits="any-rank"),
    "probability": Question("Probability", _probability, _check_probability, QUADRATURE, "of* given prior", of="event"),
    "bound": Question("Tail bound", bounds.bound, ci.bound, "the probability by quadrature", "of*",
                      "markov chebyshev hoeffding chernoff berry-esseen", "event", traits="implied"),
    "law": Question("Law", derived.law, cl.law, LATTICE, "of* given", "cdf mgf jacobian", "statistic"),
    "entropy": Question("Entropy", distribution.entropy, cl.entropy, QUADRATURE, traits="one-observation"),
    "kl": Question("Kullback–Leibler divergence", distribution.kl, cl.kl, QUADRATURE, "to*", traits="one-observation"),
    "likelihood": Question("Likelihood", likelihood.likelihood, cl.likelihood, "the product of the densities", traits="any-rank"),
    "score": Question("Score", likelihood.score, cl.score, "finite differences", traits="per-parameter any-rank"),
    "fisher": Question("Fisher information", information.fisher, cl.fisher, QUADRATURE, "", "hessian score observed", traits="per-parameter any-rank"),
    "crlb": Question("Cramér–Rao bound", information.crlb, cl.crlb, QUADRATURE, "of", traits="per-parameter"),
    "mle": Question("Maximum likelihood estimator", estimation.mle, cl.mle, "numerical maximisation", "of", traits="estimate maximum per-parameter whole-space"),
    "mom": Question("Method of moments", estimation.mom, cl.mom, "moments by quadrature", "of", traits="estimate per-parameter one-observation"),
    "umvue": Question("UMVUE", unbiased.umvue, ci.umvue, "unbiasedness", "of", traits="estimate per-parameter implied"),
    "family": Question("Exponential family", family.family, cl.family, "multiplying back", traits="one-observation"),
    "sufficient": Question("Sufficiency", statistic.sufficient, cl.sufficient, "likelihood ratios", "of", of="statistic", traits="whole-space"),
    "identifiable": Question("Identifiability", identifiability.identifiable, cl.identifiable, "comparing likelihoods"),
    "risk": Question("Risk", decisions.risk, ci.risk, LATTICE, "estimator* of loss", traits="any-rank"),
    "efficiency": Question("Efficiency", decisions.efficiency, ci.efficiency, LATTICE, "estimator* of versus"),
    "minimax": Question("Minimaxity", minimaxity.minimax, cb.minimax, LATTICE, "estimator loss prior of", traits="whole-space"),
    "m-estimator": Question("M-estimator", m_estimation.m_estimator, ci.m_estimator, QUADRATURE, "loss equation", traits="one-observation"),
    "rao-blackwell": Question("Rao–Blackwell estimator", unbiased.rao_blackwell, ci.rao_blackwell, "equal means", "estimator*", traits="implied"),
    "asymptotic": Question("Limit law", asymptotics.asymptotic, ci.asymptotic, "large samples, or the information by quadrature", "estimator of"),
    "interval": Question("Confidence interval", intervals.interval, ci.interval, "coverage", "of level side using", INTERVALS, traits="interval whole-space"),
    "mlr": Question("Monotone likelihood ratio", monotonicity.monotone_ratio, ci.monotone_ratio, "ratios over samples", "of", of="statistic", traits="one-observation"),
    "test": Question("Test", testing.test, ci.test, "rates of rejection", "null* alternative size level using prior", TESTS, traits="whole-space"),
    "goodness-of-fit": Question("Goodness of fit", cells.goodness_of_fit, ci.goodness_of_fit, "numerical maximisation", "null size"),
    "power": Question("Power", planning.power, ci.power, LATTICE, "reject* null"),
    "sample-size": Question("Sample size", planning.sample_size, ci.sample_size, "size and power or coverage, and the requirement at n and n − 1",
                            "null alternative size power of level side width using", f"{TESTS} {INTERVALS}"),
    "conjugate": Question("Conjugate prior", priors.conjugate, cb.conjugate, BAYES, traits="whole-space"),
    "posterior": Question("Posterior", posterior.posterior, cb.posterior, BAYES, "prior* of", traits="any-rank"),
    "bayes": Question("Bayes estimator", decisions.bayes, cb.bayes, BAYES, "prior* of loss", traits="estimate per-parameter"),
    "bayes-risk": Question("Bayes risk", decisions.bayes_risk, cb.bayes_risk, LATTICE, "prior* of loss estimator"),
    "evidence": Question("Evidence", evidence.evidence, cb.evidence, QUADRATURE, "prior*"),
    "bayes-factor": Question("Bayes factor", evidence.bayes_factor, cb.bayes_factor, QUADRATURE, "prior* null* alternative"),
    "laplace": Question("Laplace approximation", credible.laplace, cb.laplace, "numerical maximisation", "prior* of"),
    "predictive": Question("Predictive law", evidence.predictive, cb.predictive, BAYES, "prior*", traits="one-observation"),
    "credible": Question("Credible interval", credible.credible, cb.credible, BAYES, "prior* level of", "equal hpd"),
    "jeffreys": Question("Jeffreys prior", priors.jeffreys, cb.jeffreys, QUADRATURE, traits="whole-space"),
    "check": Question("Your working", _nothing, _nothing, "", "working* prior", traits="one-observation"),
}


def _like(find: str, derive: Any, check: Any, arguments: str = "", methods: str = "") -> tuple[str, Question]:
    return find, replace(QUESTIONS[find], derive=derive, check=check, method=RANDOM, arguments=arguments, methods=methods)


LINEAR = {
    "ols": Question("Least squares", least_squares.ols, cm.ols, RANDOM, "of", traits="whole-space"),
    "gauss-markov": Question("Gauss–Markov", least_squares.gauss_markov, cm.gauss_markov, RANDOM, "of estimator"),
    "predict": Question("Prediction", contrasts.predict, cm.predict, RANDOM, "of level"),
    "anova": Question("Analysis of variance", contrasts.anova, cm.anova, RANDOM),
    "leverage": Question("Leverage", contrasts.leverage, cm.leverage, RANDOM),
    "ridge": Question("Ridge regression", penalties.ridge, cm.ridge, RANDOM, "penalty of", traits="whole-space any-rank"),
    "lasso": Question("Lasso", penalties.lasso, cm.lasso, RANDOM, "penalty", traits="whole-space any-rank"),
} | dict([
    _like("likelihood", linear_likelihood.likelihood, cm.likelihood),
    _like("score", linear_likelihood.score, cm.score),
    _like("fisher", linear_likelihood.fisher, cm.fisher),
    _like("crlb", linear_likelihood.crlb, cm.crlb, "of"),
    _like("mle", linear_likelihood.mle, cm.mle, "of"),
    _like("identifiable", least_squares.identifiable, cm.identifiable),
    _like("expect", least_squares.expect, cm.expect, "of*"),
    _like("variance", least_squares.variance, cm.variance, "of*"),
    _like("covariance", least_squares.covariance, cm.covariance, "of*"),
    _like("law", least_squares.law, cm.law, "of"),
    _like("risk", least_squares.risk, cm.risk, "estimator* of"),
    _like("interval", contrasts.interval, cm.interval, "of level side", "exact bonferroni"),
    _like("test", contrasts.test, cm.test, "null* alternative size level"),
    _like("posterior", penalties.posterior, cm.posterior, "prior*"),
    _like("minimax", penalties.minimax, cm.minimax),
])
GAUSSIAN = dict([
    _like("moments", gaussian.moments, cg.moments),
    _like("likelihood", gaussian.likelihood, cg.likelihood),
    _like("score", gaussian.score, cg.score),
    _like("fisher", gaussian.fisher, cg.fisher),
    _like("mle", gaussian.mle, cg.mle),
    _like("entropy", gaussian.entropy, cg.entropy),
    _like("kl", gaussian.kl, cg.kl, "to*"),
    _like("law", gaussian.law, cg.law, "of* given"),
    _like("posterior", gaussian.posterior, cg.posterior, "prior*"),
])
# fmt: on
EVERY = QUESTIONS | {find: question for find, question in LINEAR.items() if find not in QUESTIONS}
