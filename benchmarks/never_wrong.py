"""Puts every question to seeded random models, and has each answer judged by code that shares nothing with symstat.

Prints each false answer with a counterexample, then the shares by question. Exits with 1 if any answer is false.
"""

import argparse
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from numpy import inf, nan
from scipy import stats

from symstat import Model

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from judge import Judge  # noqa: E402
from random_models import LAWS, RandomModel, evaluate, fill  # noqa: E402

PRIORS = {
    "Gamma(2, 3)": stats.gamma(2, scale=1 / 3),
    "InverseGamma(3, 2)": stats.invgamma(3, scale=2),
    "Pareto(3, 1/2)": stats.pareto(3, scale=0.5),
    "Beta(2, 3)": stats.beta(2, 3),
    "Normal(1, 4)": stats.norm(1, 2),
}
PLAIN = "moments entropy likelihood score fisher crlb mle mom family sufficient identifiable umvue jeffreys conjugate"


def questions(judge):
    """The questions for a judge's model, with their arguments. Tells the judge the priors and the rival parameter."""
    model, rng = judge.model, np.random.default_rng(judge.model.seed)

    def choose(*options):
        return options[rng.integers(len(options))]

    def prior_for(span):
        """Mostly the law likeliest to give a closed form, and now and then any that has weight in the range."""
        gamma, inverse, pareto, beta, normal = PRIORS
        steep = judge.last.loglik(np.full(len(model.names), 1e4)) < -1e3
        likely = (
            normal
            if span.low < 0
            else beta
            if span.high <= 2
            else pareto
            if judge.moving
            else gamma
            if steep
            else inverse
        )
        weighty = [text for text, law in PRIORS.items() if law.cdf(span.high) - law.cdf(span.low) > 0.1]
        return likely if rng.random() < 0.75 else choose(*weighty)

    laws = [prior_for(span) for span in judge.spans]
    flat = model.kind != "truncate" and rng.random() < 0.25  # a truncated density underflows where `flat` still weighs
    prior = "flat" if flat else "; ".join(f"{name} ~ {law}" for name, law in model.named(laws).items())
    judge.priors, judge.other = [] if flat else [PRIORS[law] for law in laws], np.round(judge.points[4] * 20) / 20
    other = model.named([f"{round(value * 20)}/20" for value in judge.other])
    terms = ["x^2", "exp(-x)", "abs(x - 1)", "max(x)", "min(x)", "xbar^2"]
    terms += ["log(x)", "1/x", "sqrt(x)"] if all(c.x[0] > 0 for c in judge.cases) else []
    cut = round(2 * np.median(judge.last.draws) + 0.5)
    null, alternative = (f"theta {sign} {other['theta']}" for sign in choose(("<=", ">"), (">=", "<")))
    method = "ump" if len(model.names) == 1 else "umpu"
    return [
        *((find, {}) for find in PLAIN.split()),
        *((find, {"prior": prior}) for find in ("posterior", "bayes", "evidence", "predictive")),
        *((find, {"of": choose(*terms)}) for find in ("expect", "variance")),
        ("probability", {"of": f"{choose('x >', 'x <=', 'max(x) <', 'min(x) >=', 'xbar >')} {cut}/2"}),
        ("kl", {"to": fill(model.text, **other)}),
        ("risk", {"estimator": choose("xbar", "2*xbar + 1", "max(x)", "min(x)"), "of": "theta"}),
        ("law", {"of": choose("sum(x)", "max(x)", "min(x)")}),
        ("law", {"of": choose("x^2", "1 - 2*x", "exp(-x)", "abs(x - 1)")}),
        ("sufficient", {"of": choose("sum(x)", "max(x)", "sum(x^2)")}),
        ("umvue", {"of": "theta^2"}),
        ("asymptotic", {"of": "theta"}),
        ("asymptotic", {"estimator": "xbar"}),
        ("mle", {"data": judge.last.sample.tolist()}),
        ("interval", {"of": "theta", "level": 0.8, "method": "exact"}),
        ("test", {"null": null, "alternative": alternative, "size": 0.2, "method": method}),
    ]


class Answer:
    """A JSON result. Called with a field or a formula, it gives NaN outside the conditions, and infinity for `none`."""

    def __init__(self, result):
        self.result, self.fields = result, result["value"] or result["answer"]

    def none(self, field):
        return (self.result["missing"].get(field) or self.result)["status"] == "none"

    def names_a_law(self):
        name, _, arguments = self.fields.get("law", "").partition("(")
        return name in LAWS and not any(word in arguments for word in ("=", "*" + name))

    def __call__(self, field, case, sample=None, **more):
        env, formula = case.env(sample) | more, "(" in field
        if self.none(field) and not formula:
            return np.float64(inf)
        value = evaluate(field if formula else self.fields.get(field, "unknown"), env)
        if field == "density" and self.result["support"]:
            value = np.where(evaluate(self.result["support"], env) == 0, 0, value)
        for condition in self.result["conditions"]:
            value = np.where(evaluate(condition, env) == 1, value, nan)
        return value + np.zeros(np.shape(sample)[1:])


def holds(got, want, error):
    """Whether a claim holds, or None. A number that is too rough to confirm a claim does not refute it either."""
    if np.isnan([got, want]).any() or (abs(want) < inf and not error < 0.05 * abs(want) + 0.02):
        return None
    if np.isinf([got, want]).any():
        return bool(np.isinf(got) and np.isinf(want))
    return bool(abs(got - want) <= 3 * error + 2e-5 * abs(want) + 1e-7)


@np.errstate(all="ignore")
def verdict(judge, find, arguments, result):
    """`right`, `false`, `undecided`, `implicit` or `unsolved`, with the counterexample or the reason."""
    if result["status"] not in ("solved", "none") and not result["value"]:
        return "implicit" if result["status"] == "implicit" else "unsolved", result["reason"]
    answer = Answer(result)
    claims = [(holds(*map(float, claim[1:4])), *claim) for claim in getattr(judge, find)(answer, **arguments)]
    absent = {field for true, field, *_ in claims if true and answer.none(field)}  # one place is enough for a `none`
    for true, field, got, want, error, place in claims:
        if true is False and field not in absent:
            where = ", ".join(map(str, place)) if isinstance(place, tuple) else place
            return "false", f"{field} is {float(got):.7g}, not {float(want):.7g} (± {error:.1g}), at {where}"
    return "right" if any(true for true, *_ in claims) else "undecided", ""


@np.errstate(all="ignore")
def prepare(seed):
    judge = Judge(RandomModel(seed))
    return judge, questions(judge)


def examine(seed, timeout=10):
    """For each question on one model: the line, the question, its arguments, the result, the outcome and why."""
    judge, asked = prepare(seed)
    subject = Model(judge.model.line, timeout=timeout)
    for find, arguments in asked:
        result = subject.ask(find, **arguments).json()
        yield judge.model.line, find, arguments, result, *verdict(judge, find, arguments, result)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=500)
    parser.add_argument("--start", type=int, default=0, help="the first seed")
    parser.add_argument("--timeout", type=float, default=10, help="seconds for one question")
    options, counts = parser.parse_args(), defaultdict(Counter)
    for seed in range(options.start, options.start + options.models):
        for line, find, arguments, result, outcome, why in examine(seed, options.timeout):
            counts[find][outcome] += 1
            if outcome == "false":
                said = result["value"] or result["answer"] or result["reason"]
                print(f"FALSE, seed {seed}: {line}\n  {find} {arguments}", flush=True)
                print(f"  {result['status']}: {said} if {result['conditions']}\n  {why}", flush=True)
    counts["all"] = sum(counts.values(), Counter())
    print("| question | asked | solved | implicit | judged right | undecided | false |\n|---" + "|--:" * 6 + "|")
    for find, count in counts.items():
        asked = count.total()
        shares = [asked - count["unsolved"] - count["implicit"], count["implicit"], count["right"], count["undecided"]]
        cells = " | ".join(f"{share / asked:.0%}" for share in shares)
        print(f"| {find} | {asked} | {cells} | {count['false']} ({count['false'] / asked:.1%}) |")
    return int(counts["all"]["false"] > 0)


if __name__ == "__main__":
    sys.exit(main())
