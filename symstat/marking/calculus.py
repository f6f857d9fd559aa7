"""Reads the calculus of a working: integrals, series, derivatives and brackets between limits."""

import operator
import re
from copy import copy
from dataclasses import replace
from functools import reduce
from itertools import product, takewhile
from typing import Any

from sympy import Expr, ImmutableMatrix, Integral, S, Sum

from ..core.errors import Stuck
from ..core.limits import limit
from ..core.nodes import dummy, put, symbol
from ..notation.grammar import CLOSING
from ..notation.reader import Parser
from ..notation.tokens import Token
from ..notation.vocabulary import RELATIONS
from .chains import NAMED
from .quantities import Quantities

Tokens = list[Token]


def cut(tokens: Tokens, *marks: str) -> list[Tokens]:
    """At the marks that lie outside all brackets."""
    parts: list[Tokens] = [[]]
    depth = 0
    for t in tokens:
        depth += (t.text in CLOSING) - (t.text in CLOSING.values())
        if t.text in marks and not depth:
            parts.append([])
        else:
            parts[-1].append(t)
    return parts


class Calculus(Parser):
    def __init__(self, text: str, names: Quantities, exact: bool = True) -> None:
        memory = names.memory
        believed = {k[1]: v for k, v in memory.believed.items() if k[0] == "name" and names.believing}
        scope = memory.setting.scope
        scope = replace(
            scope, bound=scope.bound | memory.names | believed, declared=scope.declared | {"d", *memory.functions}
        )
        self.q, self.exact, self.x = names, exact, names.sample.x
        self.own = {s.name for s in names.model.symbols} | memory.names.keys()
        super().__init__(
            re.sub(
                r"frac\W?\s*\{\s*(d[^{}]*(?:\{[^{}]*\}[^{}]*)*)\}\s*\{\s*(d(?:[^{}]|\{[^{}]*\})*)\}", r" \1/\2 ", text
            ),
            scope,
        )

    def _split(self, t: Token, after: Tokens) -> Tokens:
        whole = (
            t.text.partition("_")[0] in (*NAMED.split(), "BAYES", "PRIOR", "SPREAD", "MODE", "In")
            or t.text.endswith("bar")
            and len(t.text) == 4
        )
        return [t] if whole else super()._split(t, after)

    def part(self, tokens: Tokens, **bound: Expr) -> Any:
        inner = copy(self)
        inner.tokens, inner.at, inner.bars = tokens, 0, 0
        inner.scope = replace(self.scope, bound=self.scope.bound | bound)
        return inner.whole()

    def taken(self) -> Tokens:
        start = self.at
        self.skip()
        return self.tokens[start : self.at]

    def group(self) -> Tokens:
        """The next token, or what the next pair of brackets holds."""
        found = self.taken()
        return found[1:-1] if found and found[0].text in CLOSING else found

    def arguments(self) -> tuple[list[Any], Tokens | None]:
        """Those before a `;` or a `|`, and the tokens after it."""
        if self.peek() not in ("(", "[") or self.tokens[self.at].spaced and self.peek() == "[":
            return [], None
        tokens = self.group()
        first, *rest = cut(tokens, ";", *["|"] * (len(cut(tokens, "|")) % 2 == 0))
        items = cut(first, ",")
        return [S.NaN] if any(t.text == "..." for t in first) else [self.part(item) for item in items if item], rest[
            0
        ] if rest else None

    def together(self, first: int, middle: int) -> bool:
        return self.q.choose("slash" if self.tokens[middle - 1].text == "/" else "power", [True, False])

    def multiplied(self, parts: list[Any]) -> Any:
        return (
            reduce(operator.mul, parts)
            if any(getattr(p, "is_Matrix", False) for p in parts)
            else super().multiplied(parts)
        )

    def follows(self) -> bool:
        return super().follows() and not (self.peek() == "|" and self.peek(1) == "_")

    def term(self) -> Any:
        value = super().term()
        return self.between(value) if self.peek() == "|" and self.peek(1) == "_" and self.take("|") else value

    def atom(self) -> Any:
        bracket = self.peek() == "["
        ahead = takewhile(lambda t: t.text not in CLOSING.values(), self.tokens[self.at :])
        if (
            self.peek() == "I"
            and not any(t.text in RELATIONS for t in ahead)
            and (self.peek(1), self.peek(2)) not in product("_", "([")
        ):
            self.at += 1
            return self.name("I")
        value = super().atom()
        if isinstance(value, list) and all(isinstance(line, list) for line in value):
            return ImmutableMatrix(value)
        return self.between(value) if bracket and self.peek() == "_" else value

    def limits(self, first: str = "") -> list[Tokens]:
        found = {"_": [Token("number" if first.isdigit() else "name", first, 0, False)]} if first else {}
        while self.peek() in ("_", "^"):
            mark, sign = self.take("_", "^"), self.tokens[self.at : self.at + 1] * bool(self.peek() in "+-")
            self.at += len(sign)
            found[mark] = sign + self.group()
        return [found[mark] for mark in "_^" if mark in found]

    def between(self, e: Expr) -> Expr:
        """[F]_a^b, or a formula at one value."""
        ends = [cut(end, "=") for end in self.limits()]
        letters = sorted(e.free_symbols - self.q.model.symbols, key=lambda s: (s != self.x, s.name))
        s = self.part(ends[0][0]) if len(ends[0]) > 1 else self.q.choose("variable", letters or list(self.q.theta))
        values = [self.part(end[-1]) for end in ends]
        if len(values) == 1:
            return e.xreplace({s: values[0]})
        inside = self.q.memory.setting.dom.assume(*self.q.memory.needs).between(s, *values)
        return limit(e, s, values[1], inside) - limit(e, s, values[0], inside)

    def integral(self, first: str) -> Expr:
        ends = self.limits(first)
        rest = self.tokens[self.at :]
        k = next(
            (
                k
                for k, t in enumerate(rest[:-1])
                if t.text == "d" and rest[k + 1].kind == "name" and rest[k - 1].text != "/"
            ),
            None,
        )
        if k is None:
            raise Stuck("an integral has no `dx`")
        letter, u = rest[k + 1].text, dummy()
        own = symbol(letter) if letter == self.x.name or symbol(letter) in self.q.theta else u
        body = self.part(rest[:k], **{letter: own}) if k else S.One
        self.at += k + 2
        if not ends and own != self.x:
            raise Stuck("an integral has no limits")
        lo, hi = map(self.part, ends) if len(ends) == 2 else self.q.sample.density.ends(self.q.model.dom)
        return Integral(put(body, {own: u}), (u, lo, hi))

    def series(self) -> Expr | None:
        """A sum over the values of a variable, and not over the sample."""
        start, ends = self.at, self.limits()
        index, *first = cut(ends[0], "=", ">=") if ends else [[]]
        upper = [t.text for t in ends[1]] if len(ends) > 1 else []
        if len(index) != 1 or index[0].text == "i" and upper != ["oo"] or index[0].text == "j" and upper in ([], ["n"]):
            self.at = start
            return None
        k, letter, (lo, hi) = dummy("k"), index[0].text, self.q.sample.density.ends(self.q.model.dom)
        self.scope, outer = (
            replace(self.scope, bound=self.scope.bound | ({letter: k} if letter != self.x.name else {})),
            self.scope,
        )
        body, self.scope = self.term(), outer
        body = put(body, {self.x: k}) if letter == self.x.name else body
        return Sum(body, (k, self.part(first[0]) if first else lo, self.part(ends[1]) if upper else hi))

    def differentiated(self) -> Expr | None:
        """d/dθ, dℓ/dθ, d²ℓ/dθ² and d²ℓ/dμ dσ²."""
        texts = [t.text for t in self.tokens[self.at :]]
        slash = next((k for k in range(len(texts) - 1) if texts[k : k + 2] == ["/", "d"]), None)
        if slash is None:
            return None
        slash += self.at
        order = int(self.atom()) if self.take("^") else 1
        top, self.at, variables = self.tokens[self.at : slash], slash + 1, list[Expr]()
        while len(variables) < order and self.take("d"):
            v = self.part(self.group())
            k = self.atom() if self.take("^") else 1
            twice = order - len(variables) == 2 and k in (2, 4) and self.peek() != "d"
            variables += [v ** (k // 2)] * 2 if twice else [v**k]
        return reduce(self.q.derivative, variables, self.part(top) if top else self.term())

    def primes(self, e: Expr, v: Expr) -> Expr:
        while self.take("'"):
            e = self.q.derivative(e, v)
        return e
