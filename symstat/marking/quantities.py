"""What the names in a working stand for: L, ℓ, I, E, Var, hats, the posterior, and those that it defines."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from sympy import Abs, Add, Basic, Expr, ImmutableMatrix, Integral, Mul, Pow, S, Symbol, exp, hessian, log, sqrt

from ..checks.trial import mentioned
from ..core.algebra import collect, refine
from ..core.errors import Stuck
from ..core.nodes import Ind, Reducer, Total, outermost, put
from ..core.sample import gather
from ..core.solve import extent
from ..core.steps import Work
from ..questions.likelihood import log_likelihood, support_facts
from .verdict import Setting

CUES = {
    "mle": r"(?i:likelihood|\bMLE?\b|score|maximi[sz])|ℓ|\\ell|\b[lL]'*\(|\bd ?l ?/", "mom": r"(?i)moment|\bMO?ME?\b|equat(e|ing)",
    "bayes": r"(?i)bayes|posterior", "map": r"MAP|\bmode\b", "umvue": r"(?i)\bU?MVUE?\b",
}  # fmt: skip

NAMES = r"\b(?:u?mvue|mle|maximum.likelihood|of.moments|moments? estimat\w+|bayes estimat\w+)"
ASIDE = r"\b(since|because|unlike|than|compare\w*|consider|instead|not|from|\w*bias\w*|correct\w*|multiple)\b"


def named_in(lead: str, methods: list[str]) -> list[str]:
    """The one kind of estimator that the prose before a formula says it is, if it does."""
    found = [m for m in methods if re.search(CUES[m], " ".join(re.findall(NAMES, lead)))]
    return found if len(found) == 1 and not re.search(ASIDE, lead) else []


@dataclass
class Memory:
    """What the working has said so far."""

    setting: Setting
    methods: list[str]  # the kinds of estimator that it speaks of
    prior: Any = None  # as the question `posterior` takes it
    loss: str | None = "squared"  # None if it is one that is not read
    names: dict[str, Expr] = field(default_factory=dict)
    functions: dict[str, tuple[list[Expr], Expr]] = field(default_factory=dict)
    believed: dict[Any, Expr] = field(default_factory=dict)  # what its slips have made of each quantity
    stated: dict[Any, Expr] = field(default_factory=dict)  # estimators
    targets: list[Expr] = field(default_factory=list)
    estimators: list[Expr] = field(default_factory=list)
    tied: dict[Symbol, Expr] = field(default_factory=dict)  # letters that stand for a value of a statistic
    unknowns: set[str] = field(default_factory=set)  # letters that it uses and has not defined
    needs: list[Basic] = field(default_factory=list)
    results: dict[Any, Any] = field(default_factory=dict)

    def result(self, find: str, **given: Any) -> dict[str, Any]:
        """The fields of a checked answer. Its conditions hold from here on."""
        key = (find, *given.items())
        if key not in self.results:
            signs = [
                f"{s} > 0"
                for s, e in self.tied.items()
                if s in mentioned(*given.values()) and self.setting.dom.positive(e)
            ]
            assume = ", ".join(filter(None, [self.setting.given.get("assume"), *signs])) or None
            self.results[key] = self.setting.oracle(find, **given, assume=assume)
        self.needs += [c for c in self.results[key].conditions if c not in self.needs]
        return self.results[key].answer

    def derived(self, find: str, name: str, **given: Any) -> Expr:
        if name not in (found := self.result(find, **given)):
            raise Stuck(f"symstat found no `{find}` to compare with")
        return found[name]

    def bayes(self) -> dict[str, Any]:
        """The arguments of the Bayes rule that the working is about."""
        if self.loss is None:
            raise Stuck("only squared and absolute loss are read in a working; check this rule as a final answer")
        return {"prior": self.prior, "loss": self.loss}

    def estimates(self, method: str) -> dict[Symbol, Expr]:
        given = {"prior": self.prior, "loss": "map"} if method == "map" else self.bayes() if method == "bayes" else {}
        found = self.result("bayes" if given else method, **given)
        return {p: found[p.name] for p in self.setting.model.parameters if p.name in found}


class Quantities:
    """One reading of the ambiguous names, as the truth has them or as the working believes them to be."""

    def __init__(self, memory: Memory, picks: dict[str, int], believing: bool = False) -> None:
        self.memory, self.picks, self.believing = memory, picks, believing
        self.model = memory.setting.model
        self.sample, self.theta = self.model.samples[0], self.model.parameters
        self.offered: dict[str, int] = {}  # how many readings each ambiguous name has
        self.last: tuple[Any, Expr] | None = None  # the latest quantity, and its value
        self.variables: list[Symbol] = []  # of the posterior that it speaks of
        self.slopes: list[Expr] = []  # the derivatives that it has taken
        self.unsolved = False  # whether a parameter stands for its estimate

    def choose(self, name: str, options: list[Any]) -> Any:
        if not options:
            raise Stuck(f"it is not clear which {name} is meant")
        self.offered[name] = max(len(options), self.offered.get(name, 0))
        return options[self.picks.get(name, 0) % len(options)]

    def known(self, key: Any, truth: Callable[[], Expr]) -> Expr:
        value = self.memory.believed[key] if self.believing and key in self.memory.believed else truth()
        self.last = (key, value)
        return value

    @property
    def single(self) -> bool:
        return self.sample.size != 1 and self.choose("sample", [False, True])

    def density(self, joint: bool = False) -> Expr:
        return exp(self.whole_log()) if joint else self.known(("f",), lambda: self.sample.density.formula)

    def whole_log(self) -> Expr:
        return log_likelihood(self.model, Work(self.model.dom))

    def likelihood(self) -> Expr:
        inside = Mul(*map(Ind, support_facts(self.model)))
        return self.known(("L",), lambda: self.density() if self.single else exp(self.whole_log()) * inside)

    def log_likelihood(self) -> Expr:
        if self.believing and ("L",) in self.memory.believed:
            return self.known(("l",), lambda: log(self.likelihood()))
        return self.known(("l",), lambda: log(self.density()) if self.single else self.whole_log())

    def derivative(self, e: Expr, v: Expr) -> Expr:
        """In a symbol, or in a function of one such as σ²."""

        def slope() -> Expr:
            if v in self.memory.tied and e == self.sample.x:
                return 1 / self.memory.tied[v].diff(e)
            (s,) = v.free_symbols
            smooth = gather(e, self.memory.setting.dom) if e.has(Reducer) else e
            smooth = refine(smooth, self.memory.setting.dom) if smooth.has(Abs) else smooth
            if not smooth.has(s):
                raise Stuck(f"what is differentiated does not hold {s}")
            return smooth.diff(s) / v.diff(s)

        self.slopes.append(self.known(("slope", e, v), slope))
        return self.slopes[-1]

    def information(self, size: str) -> Any:
        """`size` is 1, n, or nothing if the working leaves that open."""
        size = size or self.choose("information", ["1", "n"])

        def matrix() -> Any:
            believed, n = self.memory.believed if self.believing else {}, self.sample.size
            if (other := ("I", "1" if size == "n" else "n")) in believed:
                return believed[other] * (n if size == "n" else 1 / n)
            if believed and len(self.theta) == 1:  # by the second derivative, as the working has it
                e, count = self.choose("route", [(self.log_likelihood(), n), (log(self.density()), 1)])
                bend = self.derivative(self.derivative(e, self.theta[0]), self.theta[0])
                return -self.moment("expect", bend) / count * (n if size == "n" else 1)
            found = self.memory.result("fisher")
            entries = [[found.get(f"{p},{q}", found.get(f"{q},{p}")) for q in self.theta] for p in self.theta]
            if None in entries[0]:
                raise Stuck("symstat found no information to compare with")
            whole = ImmutableMatrix(entries) / (n if size == "1" else 1)
            return whole[0] if len(self.theta) == 1 else whole

        return self.known(("I", size), matrix)

    def observed_information(self) -> Any:
        found = -ImmutableMatrix(hessian(self.log_likelihood(), self.theta))
        return found[0] if len(self.theta) == 1 else found

    def target(self, given: Expr | None = None, strict: bool = False) -> Expr:
        stated = self.memory.targets[::-1]
        return (
            given
            if given is not None
            else self.choose("target", stated if strict and stated else [*stated, *self.theta])
        )

    def bound(self, target: Expr | None) -> Expr:
        slope = ImmutableMatrix([self.derivative(self.target(target, strict=True), p) for p in self.theta])
        return self.known(("bound",), lambda: (slope.T * ImmutableMatrix([self.information("n")]).inv() * slope)[0])

    def estimator(self, given: Expr | None = None) -> Expr:
        if given is None:
            return self.choose("estimator", self.memory.estimators[::-1][:3] or [self.hat("hat_n", self.theta[0])])
        if given not in self.memory.estimators:
            self.memory.estimators.append(given)
        return given

    def hat(self, mark: str, target: Expr) -> Expr:
        """The estimator that the working has stated, or one of a kind that it speaks of, or the root of its equations."""
        key, memory = ("hat", mark, target), self.memory
        if not target.has(*self.theta):
            raise Stuck("a hat stands on something that is no parameter")
        named = [method for method, cue in CUES.items() if re.search(cue, mark.partition("_")[2])]
        options = [*["stated"] * (key in memory.stated), *(named or memory.methods or ["mle", "mom"]), "root"]

        def value() -> Expr:
            method = self.choose(f"estimate {mark}", options)
            if (
                method in ("bayes", "umvue")
                and not target.is_Symbol
                and self.choose(
                    "invariance", [True, False][: 1 + any(s.name.endswith("^2") for s in target.free_symbols)]
                )
            ):
                return memory.derived(method, "value", of=target, **memory.bayes() if method == "bayes" else {})
            found = {} if method in ("stated", "root") else memory.estimates(method)
            if method != "stated" and not target.free_symbols & set(self.theta) <= found.keys():
                self.unsolved = True
                return target
            return memory.stated[key] if method == "stated" else target.xreplace(found)

        return self.known(key, value)

    def moment(self, find: str, g: Expr, given: Any = None) -> Expr:
        """`find` is expect, variance or probability."""
        memory, random = self.memory, self.model.is_random(g)
        if self.unsolved:
            raise Stuck("the estimator has no formula")

        def value() -> Expr:
            if not random and g.has(*self.theta) and memory.prior is not None and given is not None:
                return self.posterior_moment(find, g)
            if not random and g.has(*self.theta) and memory.prior is not None:
                raise Stuck("a mean over the prior is not compared")
            if not random:
                return g if find == "expect" else S.Zero
            if (
                self.believing
                and find == "variance"
                and {("expect", e, None) for e in (g, g**2)} & memory.believed.keys()
            ):
                return self.moment("expect", g**2) - self.moment("expect", g) ** 2
            if self.believing and find == "expect" and given is None and (linear := self.by_linearity(g)) is not None:
                return linear
            return memory.derived(find, "value", of=g, given=given if given is not True else None)

        if random and find != "probability" and (g.has(Reducer) or given is None and not g.has(*self.theta)):
            self.estimator(g)
        return self.known((find, g, given), value)

    def by_linearity(self, g: Expr) -> Expr | None:
        x, dom, marks = self.sample.x, self.memory.setting.dom, dict[Expr, Expr]()
        for t in outermost(g := gather(g, dom), Reducer):
            marks[t] = t.size * put(t.term, {self.sample.row: x}) if isinstance(t, Total) else t
        terms = collect(g.xreplace(marks), [x], dom)
        if (
            list(terms) == [g]
            or any(p.base.has(Reducer) for p in g.atoms(Pow))
            or any(c.has(Reducer) for c in terms.values())
        ):
            return None
        return Add(*(c * self.moment("expect", t) for t, c in terms.items()))

    def posterior_moment(self, find: str, g: Expr) -> Expr:
        if self.believing and find == "expect" and len(self.theta) == 1 and ("posterior",) in self.memory.believed:
            span = extent(self.theta[0], self.model.space)
            kernel, limits = self.memory.believed["posterior",], (self.theta[0], span.lo.value, span.hi.value)
            return Integral(g * kernel, limits) / Integral(kernel, limits)
        name = {"expect": "bayes", "variance": "posterior", "probability": "probability"}[find]
        return self.memory.derived(name, "variance" if find == "variance" else "value", of=g, prior=self.memory.prior)

    def bayes_rule(self) -> Expr:
        if self.memory.loss == "squared":
            return self.moment("expect", self.target(), True)
        return self.known(
            ("rule",), lambda: self.memory.derived("bayes", "value", of=self.target(), **self.memory.bayes())
        )

    def bias(self, estimator: Expr | None, target: Expr | None = None) -> Expr:
        e = self.estimator(estimator)
        return self.known(("bias", e), lambda: self.moment("expect", e) - self.target(target))

    def squared_error(self, estimator: Expr | None, target: Expr | None = None) -> Expr:
        e = self.estimator(estimator)
        return self.known(("mse", e), lambda: self.moment("variance", e) + self.bias(e, target) ** 2)

    def limit_variance(self, estimator: Expr | None) -> Expr:
        def value() -> Expr:
            if estimator is None and self.choose("limit", [True, False][: 1 + bool(self.memory.estimators)]):
                return self.bound(None) * self.sample.size
            return self.memory.derived("asymptotic", "variance", estimator=self.estimator(estimator))

        return self.known(("limit",), lambda: value() / self.choose("scale", [1, self.sample.size]))

    def law(self, statistic: Expr, at: Expr) -> Expr:
        """The density of a statistic, at a value."""
        if statistic == self.sample.x:
            return self.density().xreplace({statistic: at})
        if at.is_Symbol and not self.model.is_random(at):
            self.memory.tied[at] = statistic

        def density() -> Expr:
            for sign, event in ((1, statistic <= at), (-1, statistic > at)) if self.believing and at.is_Symbol else ():
                if (chance := self.memory.believed.get(("probability", event, None))) is not None:
                    return sign * chance.diff(at)
            return self.memory.derived("law", "density", of=statistic).xreplace({self.memory.setting.ask.y: at})

        return self.known(("law", statistic), density)

    def prior(self) -> Expr:
        if self.memory.prior == "jeffreys":
            return self.known(("prior",), lambda: sqrt(ImmutableMatrix([self.information("1")]).det()))
        if (stated := self.memory.setting.ask.prior) is None:
            return self.known(("prior",), lambda: self.memory.stated.get("prior") or _unknown("prior"))
        return self.known(("prior",), lambda: Mul(*(layer.formula for layer in stated.layers)))

    def posterior(self, exact: bool) -> Expr:
        def value() -> Expr:
            if (
                exact
                and not self.believing
                and "density" in (found := self.memory.result("posterior", prior=self.memory.prior))
            ):
                return found["density"]
            return exp(self.whole_log()) * self.prior()

        return self.known(("posterior",), value)

    def at(self, e: Expr, values: list[Expr]) -> Expr:
        """With the parameters at the values given, unless those only name them."""
        if len(values) != len(self.theta) or all(v.has(*self.theta) and not self.model.is_random(v) for v in values):
            return e
        change = dict(zip(self.theta, values, strict=True))
        held = {r: r.of(r.term.xreplace(change)) for r in outermost(e, Reducer)}
        return put(e, change).xreplace(held)


def _unknown(what: str) -> Expr:
    raise Stuck(f"no {what} was given")
