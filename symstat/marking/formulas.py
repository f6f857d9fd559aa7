"""Reads one side of a line of working, with the named quantities: ℓ, I, E[·], densities and the like."""

from functools import reduce
from typing import Any

from sympy import Eq, Expr, S, Symbol, exp, gamma, polygamma, sqrt

from ..core.errors import Stuck
from ..core.nodes import dummy, put, symbol
from ..notation.grammar import CLOSING
from ..notation.tokens import Token
from .calculus import Calculus, cut

MOMENTS = {
    "E": "expect",
    "Var": "variance",
    "var": "variance",
    "V": "variance",
    "P": "probability",
    "Pr": "probability",
}


class Formula(Calculus):
    def applied(self) -> tuple[int, Any, list[Any]]:
        """What follows a name: its number of primes, its power and its arguments."""
        start = self.at
        while self.take("'"):
            pass
        return self.at - start, self.atom() if self.take("^") else 1, self.arguments()[0]

    def of_parameters(self, e: Any) -> Any:
        q, (count, power, values) = self.q, self.applied()
        named = [v for v in values if v.has(*q.theta) and not q.model.is_random(v)]
        for _ in range(count):
            e = q.derivative(e, named[0] if len(named) == 1 else q.choose("parameter", list(q.theta)))
        return q.at(e, values) ** power if power != 1 or values else e

    def moment(self, find: str) -> Expr:
        power = self.atom() if self.take("^") else 1
        if self.peek() not in CLOSING:
            return self.q.moment(find, self.power() if self.follows() else self.q.estimator()) ** power
        tokens, value = self.group(), symbol("_value")
        first, *rest = cut(tokens, ";", *["|"] * (len(cut(tokens, "|")) % 2 == 0))
        apart = find == "probability" and any(t.text == "x" for t in first[1:])
        g = self.part(first, **{"x": value} if apart else {})
        given = None
        if rest and not self.q.model.is_random(g):
            given = True
        elif rest and not {t.text for t in rest[0]} <= {",", *(p.name for p in self.q.theta)}:
            given = self.part(rest[0])
        if find == "probability":
            return self.chance(g, given, value)
        return self.q.moment(find, g, given) ** power

    def chance(self, event: Any, given: Any, value: Symbol) -> Expr:
        q, stand_in = self.q, symbol("w0")
        if isinstance(event, Eq) and given is None and not event.rhs.is_number:
            return q.law(event.lhs, event.rhs.xreplace({value: self.x}))
        sides = event.args if hasattr(event, "gts") else ()
        for a, b in (sides, sides[::-1]) if sides else ():
            if (
                b.is_Symbol
                and b != value
                and b not in q.model.symbols
                and q.model.is_random(a)
                and not q.model.is_random(b)
            ):
                q.memory.tied.setdefault(b, a)
        return q.moment("probability", event.xreplace({value: stand_in}), given).xreplace({stand_in: self.x})

    def distribution(self, stem: str, index: str) -> Expr:
        q, of = self.q, self.part(self.limits(index)[0]) if index or self.peek() == "_" else self.x
        of = of if q.model.is_random(of) or not of.has(*q.theta) else self.x
        start, count = self.at, 0
        while self.take("'"):
            count += 1
        inside = [t.text for t in self.tokens[self.at :]]
        values, given = self.arguments()
        if not values or not q.model.is_random(of):
            self.at = start
            raise Stuck(f"`{stem}` has no argument")
        if values[0].has(*q.theta) and not q.model.is_random(values[0]) and (given is None or "|" in inside):
            return q.prior() if given is None else self.posterior(values)
        at = values[0]
        if stem == "F":
            letter = at if at.is_Symbol and not q.model.is_random(at) else symbol("_value")
            e = (
                self.chance(of <= letter, None, symbol("_value"))
                if of != self.x
                else q.memory.derived("moments", "cdf")
            )
            e = q.derivative(e, self.x if of == self.x or letter != at else at) if count else e
            return put(e, {self.x: at}) if letter != at or of == self.x else e
        if of == self.x and (at is S.NaN or inside[1] == "x" and q.choose("density", [False, True])):
            return q.density(joint=True)
        return q.law(of, at)

    def posterior(self, values: list[Expr]) -> Expr:
        q = self.q
        q.variables = [p for p in q.theta if any(v.has(p) for v in values)] or list(q.theta)
        return q.posterior(self.exact and len(q.variables) == len(q.theta))

    def information(self, index: str) -> Any:
        q = self.q
        index = (
            index or "".join(t.text for end in self.limits()[:1] * (self.peek() == "_") for t in end if t.text != ",")
            if self.peek() == "_" or index
            else ""
        )
        whole = q.information({"1": "1", "n": "n", "X": ""}.get(index, ""))
        pairs = {
            key: (i, j)
            for i, p in enumerate(q.theta)
            for j, r in enumerate(q.theta)
            for key in (f"{i + 1}{j + 1}", f"{p}{r}")
        }
        if index in pairs and len(q.theta) > 1:
            return self.of_parameters(q.known(("entry", index), lambda: whole[pairs[index]]))
        if index not in ("", "1", "n", "X"):
            raise Stuck("it is not clear which information is meant")
        power, values = self.atom() if self.take("^") else 1, self.arguments()[0]
        if (
            len(values) == 1
            and len(named := values[0].free_symbols & set(q.theta)) == 1
            and not q.model.is_random(values[0])
        ):
            k = q.theta.index(p := named.pop())
            own = whole if len(q.theta) == 1 else whole[k, k]
            return (own if values[0] == p else own / values[0].diff(p) ** 2) ** power
        return q.at(whole, values) ** power if power != 1 else q.at(whole, values)

    def name(self, name: str) -> Any:
        q, (stem, _, index) = self.q, name.partition("_")
        stem, index = {"I1": ("I", "1"), "In": ("I", "n")}.get(name, (stem, index))
        called = self.peek() in ("(", "[", "'", "_", "{")
        if stem in ("hat", "tilde"):
            return q.hat(
                name,
                self.part(self.group())
                if self.peek(1) not in q.memory.functions
                else q.memory.functions[self.group()[0].text][1],
            )
        if name in q.memory.functions and called:
            return self.function(name)
        if self.peek() == "'" and f"{name}_prime" in self.scope.bound and self.take("'"):
            return self.scope.bound[f"{name}_prime"]
        if (
            stem in q.memory.names
            and index == "i"
            or name.removesuffix("bar") in q.memory.names
            and name.endswith("bar")
        ):
            own = self.scope.bound[stem.removesuffix("bar")]
            return own if index else self.reduce("mean", own)
        if stem in q.memory.unknowns and index in ("star", "opt", "min", "best"):
            return symbol(stem)
        if name in self.own and not (name == "pi" and called):
            return super().name(name)
        if name == "X" and self.peek() == "(" and self.peek(1) in ("1", "n") and self.peek(2) == ")":
            return self.part([Token("name", "X", 0, False), Token("sign", "_", 0, False), *self.taken()])
        if name in ("X_j", "x_j", "X_n"):
            return q.choose("index", [self.x, symbol("x2")])
        if stem == "int":
            return self.integral(index)
        if stem == "sum" and not index and self.peek() == "_" and (found := self.series()) is not None:
            return found
        if name == "d" and (found := self.differentiated()) is not None:
            return found
        if stem in MOMENTS and (called or stem in ("E", "Var")):
            if self.take("_"):
                self.skip()
            return self.moment(MOMENTS[stem])
        return self.quantity(name, stem, index, called)

    def quantity(self, name: str, stem: str, index: str, called: bool) -> Any:
        q = self.q
        if name in ("log", "ln") and self.peek() == "L":
            self.at += 1
            return self.of_parameters(q.log_likelihood())
        if stem in ("l", "L") and index in ("", "n", "1"):
            return self.of_parameters(q.log_likelihood() if stem == "l" else q.likelihood())
        if (
            stem in ("U", "S", "s", "u")
            and index in ("", "n", "1")
            and (
                self.peek() == "'"
                or self.peek() == "("
                and self.peek(1) in self.own - {"n"}
                and self.peek(2) in (")", ";", "|")
            )
        ):
            return self.of_parameters(q.derivative(q.log_likelihood(), q.choose("parameter", list(q.theta))))
        if stem == "I" or stem == "i" and self.peek() == "(":
            return self.information(index)
        if stem == "J" and self.peek() == "(":
            return self.of_parameters(q.choose("observed", [q.observed_information, lambda: q.information("")])())
        if name == "f" and not called:
            return q.density(q.choose("density", [False, True]))
        if stem in ("f", "F", "p", "pi") and called and (stem != "pi" or index or self.is_prior()):
            return self.distribution(stem, "" if index in ("J", "0") else index)
        if stem == "M" and called and index in ("", "X"):
            self.q.memory.functions[name] = ([t := symbol("t")], q.moment("expect", exp(t * self.x)))
            return self.function(name)
        if stem in ("psi", "Gamma") and (self.peek() == "'" or stem == "psi" and self.peek() == "("):
            u = dummy()
            e = self.primes(gamma(u) if stem == "Gamma" else polygamma(int(index or 0), u), u)
            return e.xreplace({u: self.part(self.group())})
        if name == "PRIOR":
            q.variables = list(q.theta)
            return q.prior()
        if stem.lower() in ("bias", "mse", "crlb", "crb", "avar", "cov", "se", "sd", "mle") or stem in (
            "BAYES",
            "CENTRE",
            "SPREAD",
            "MODE",
            "posterior",
        ):
            return self.summary(stem.lower())
        return super().name(name)

    def is_prior(self) -> bool:
        return self.peek() == "(" and self.peek(1) in self.own and self.peek(2) in (")", "|", ",", "^", ";")

    def summary(self, word: str) -> Expr:
        q, (count, power, values) = self.q, self.applied()
        if word == "posterior":
            return self.posterior(values)
        random = [v for v in values if q.model.is_random(v)]
        fixed = next((v for v in values if v not in random and v.has(*q.theta)), None)
        estimator = random[0] if random else None
        found = {
            "bias": lambda: q.bias(estimator, fixed), "mse": lambda: q.squared_error(estimator, fixed),
            "crlb": lambda: q.bound(fixed), "crb": lambda: q.bound(fixed), "avar": lambda: q.limit_variance(estimator),
            "cov": lambda: q.memory.derived("covariance", "value", of=tuple(values)),
            "se": lambda: sqrt(q.moment("variance", q.estimator(estimator))), "sd": lambda: sqrt(q.moment("variance", q.estimator(estimator))),
            "mle": lambda: q.hat("hat_MLE", q.target(fixed)), "centre": lambda: q.moment("expect", q.target(), True), "bayes": q.bayes_rule,
            "mode": lambda: q.hat("hat_MAP", q.target()), "spread": lambda: q.moment("variance", q.target(), True),
        }[word]()  # fmt: skip
        return reduce(q.derivative, values[:1] * count, found) ** power

    def function(self, name: str) -> Expr:
        letters, body = self.q.memory.functions[name]
        e = self.primes(self.q.known(("function", name), lambda: body), letters[0])
        values = self.arguments()[0]
        return e.xreplace({a: b for a, b in zip(letters, values, strict=False) if a != b})
