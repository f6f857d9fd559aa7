"""Tokens to SymPy, by recursive descent. Nothing is run as code."""

import re
from difflib import get_close_matches
from typing import Any

import sympy as sp
from sympy import Expr, S

from ..core.errors import InputError
from ..core.nodes import ALL_ORDERED, STANDARD_NORMAL, Greatest, Ind, Law, Least, Order, Quantile, put, row, symbol
from ..core.sizes import LARGEST_ARGUMENT, LARGEST_POWER, MOST_DIGITS, MOST_ROOT_DIGITS, digits, reach
from .grammar import CLOSING, DOTS, Grammar
from .tokens import CAPITALS, GREEK, normalise, shown
from .vocabulary import ALSO_LETTERS, CONSTANTS, FUNCTIONS, REDUCERS, WORDS, Scope

FACTORIALS = ("gamma", "Gamma", "factorial", "binomial", "choose", "beta", "loggamma")


def read(text: str, scope: Scope) -> Any:
    """An expression, a condition or a list."""
    return Parser(normalise(str(text)), scope).whole()


def expression(text: str, scope: Scope) -> Expr:
    value = read(text, scope)
    if not isinstance(value, Expr):
        raise InputError(f"{shown(str(text))} should be an expression")
    return value


class Parser(Grammar):
    """The grammar, with the names of symbols, functions, statistics and laws."""

    def name(self, name: str) -> Any:
        called = self.peek() in ("(", "[", "{")
        if name in self.scope.bound and not (called and name in WORDS):
            return self.scope.bound[name]
        if name in ("frac", "binom"):
            a, b = self.atom(), self.atom()
            return a / b if name == "frac" else self.call("binomial", [a, b])
        if name == "bar":
            term = self.atom()
            self.at += 2 * (self.peek() == "_" and self.peek(1) == "n")
            return self.reduce("mean", term)
        if name in ("z", "t") and self.peek() == "_" and self.peek(1) in CLOSING and self.take("_"):
            *df, p = found if isinstance(found := self.atom(), list) else [found]
            law = (
                Law("StudentT", *df) if df else STANDARD_NORMAL
            )  # books differ on the tail, and all mean the positive point
            return (
                Law("StudentT", p)
                if name == "t" and not df
                else Quantile(law, p if p.subs(symbol("alpha"), 0) > S.Half else 1 - p)
            )
        if name in ("x", "X") and self.take("_"):
            rank = self.atom()
            return (
                (Least if rank == 1 else Greatest)(row(symbol("x")), self.scope.sizes["x"])
                if rank in (1, symbol("n"))
                else self.call("order", [rank])
            )
        if name == "psi" and self.peek() == "(" and name not in self.bare | self.scope.declared and self.take("("):
            return self.call("digamma", self.items(")"))
        if name in ALSO_LETTERS:
            start = self.at
            if self.peek() == "(" and len(args := self.items(")") if self.take("(") else []) == ALSO_LETTERS[name]:
                if len(args) == 1 and name in self.bare | self.scope.declared:
                    raise InputError(
                        f"`{name}(...)` has two readings beside the symbol {name}: write `{name}*(...)` for the product or `Gamma(...)` for the function"
                    )
                return self.call({"B": "beta", "C": "binomial"}.get(name, name), args)
            self.at = start
        elif (
            name[0].isupper()
            and self.peek() in ("(", "[")
            and name not in self.scope.declared
            and (name == "Gamma" or name not in WORDS)
        ):
            start, keywords = self.at, dict[str, Expr]()
            args = self.items(CLOSING[self.take("(", "[")], keywords)
            if name == "Gamma" and len(args) == 1 and not keywords:
                return self.call(name, args)
            if (
                len(args) > 1
                or keywords
                or (len(name.partition("_")[0].rstrip("0123456789")) > 1 and name not in CAPITALS)
            ):
                return self.scope.law(name, args, keywords)
            self.at = start
        elif name.split("_")[0] in ("sum", "prod", "min", "max") and self.is_operator(name):
            for mark in "_^":  # the limits of \sum_{i=1}^n
                if self.take(mark):
                    self.skip()
            return self.reduce(name.split("_")[0], self.operand(name.split("_")[0]))
        elif name in FUNCTIONS or name in REDUCERS or name == "Piecewise" or (name == "order" and called):
            if name == "sqrt" and self.peek() == "[":
                degree = self.atom()
                return self.checked_power(self.atom(), 1 / degree)
            exponent = self.atom() if self.take("^") else None
            if opening := self.take(*CLOSING):
                args = self.items(CLOSING[opening])
            else:
                args = [self.power()]
                while args[0].is_number and self.follows() and not self.tokens[self.at].spaced:  # log 2π
                    args[0] *= self.power()
            return self.call(name, args) if exponent is None else self.checked_power(self.call(name, args), exponent)
        elif (
            called
            and len(name) > 2
            and name not in (*GREEK, *CAPITALS, *self.names, *CONSTANTS)
            and name.isalpha()
            and not name.endswith("bar")
        ):
            if (near := get_close_matches(name, [*FUNCTIONS, *REDUCERS], 1, 0.6)) or self.at > 1:
                raise InputError(
                    f"`{name}` is not a function"
                    + (f"; did you mean `{near[0]}`?" if near else f"; write `{name}*(...)` for a product")
                )
            keywords = {}
            return self.scope.law(name, self.items(CLOSING[self.take(*CLOSING)], keywords), keywords)
        return self.variable(re.sub(r"_(\d+)$", r"\1", name))

    def variable(self, name: str) -> Any:
        scope = self.scope
        if name in scope.bound or (name in CONSTANTS and name not in scope.declared):
            return scope.bound.get(name, CONSTANTS.get(name))
        if name.endswith("_i") and name[:-2].lower() in (*scope.sizes, *scope.bound):
            return self.variable(name[:-2])
        if name not in scope.declared:
            if (match := re.fullmatch(r"([xy])(bar|\d*|i|_n)", name.lower())) and match[1] in scope.sizes:
                if match[2] == "_n":
                    raise InputError(f"`{name}` is unclear; write `{name[0]}_(n)` for the largest observation")
                letter = symbol(match[1])
                return self.reduce("mean", letter) if match[2] == "bar" else symbol(name.lower().removesuffix("i"))
            if name == "order":
                return ALL_ORDERED
        return symbol(name)

    def reduce(self, name: str, term: Any) -> Expr:
        letters = [s for s in self.scope.sizes if symbol(s) in term.free_symbols]
        if len({self.scope.sizes[s] for s in letters}) > 1:
            raise InputError(f"`{name}` cannot run over two samples at once, in {shown(self.text)}")
        if isinstance(term, Expr) == (name == "count"):
            raise InputError(
                f"`{name}` takes {'a condition' if name == 'count' else 'an expression'}, in {shown(self.text)}"
            )
        term = put(Ind(term) if name == "count" else term, {symbol(s): row(symbol(s)) for s in letters})
        return REDUCERS[name](term, self.scope.sizes[letters[0] if letters else "x"])

    def call(self, name: str, args: list[Any]) -> Any:
        if name in ("min", "max") and DOTS in args:  # max(x1, ..., xn)
            return self.reduce(name, args[0].xreplace({symbol("x1"): symbol("x")}))
        if name in ("min", "max") and len(args) > 1:
            return (sp.Min if name == "min" else sp.Max)(*args)
        if name in REDUCERS and len(args) == 1:
            return self.reduce(name, args[0])
        if name == "order" and len(args) == 1:
            rank, size = args[0], self.scope.sizes["x"]
            if rank.is_number and (not rank.is_Integer or rank < 1 or size.is_Integer and rank > size):
                raise InputError(f"a rank is a whole number from 1 to {size}, in {shown(self.text)}")
            return Order(row(symbol("x")), size, rank)
        if name == "sqrt" and len(args) == 1 and isinstance(args[0], Expr) and digits(args[0]) > MOST_ROOT_DIGITS:
            return self.checked_power(args[0], S.Half)
        if name == "Piecewise":
            return sp.Piecewise(*map(tuple, args))
        if name in ("cdf", "quantile") and not (len(args) == 2 and isinstance(args[0], Law)):
            raise InputError(f"write `{name}(Law, value)`, in {shown(self.text)}")
        if name == "quantile" and args[1].is_number and not 0 <= args[1] <= 1:
            raise InputError(f"a quantile needs a probability between 0 and 1, in {shown(self.text)}")
        sized = [a for a in args if isinstance(a, Expr) and (a.is_Number or name in FACTORIALS)]
        if name not in ("exp", "log", "ln", "sqrt", "cdf", "quantile") and any(
            reach(a) > LARGEST_ARGUMENT for a in sized
        ):
            raise InputError(f"an argument of `{name}` may be {LARGEST_ARGUMENT} at most, in {shown(self.text)}")
        for term in sp.Add.make_args(args[0]) if name == "exp" and args and isinstance(args[0], Expr) else ():
            power = term.has(sp.log) and abs(term.as_coeff_Mul()[0]) > LARGEST_POWER
            if power or term.is_number and term.is_finite and term.is_real and term.n() > MOST_DIGITS:
                raise InputError(f"an exponent is too large to work with, in {shown(self.text)}")
        try:
            return FUNCTIONS[name](*args)
        except (TypeError, KeyError):
            raise InputError(f"`{name}` does not take these {len(args)} arguments, in {shown(self.text)}") from None
