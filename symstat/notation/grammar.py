"""The grammar of typed mathematics: precedence, brackets and products without a sign."""

import re
from collections.abc import Callable
from itertools import takewhile
from typing import Any

import sympy as sp
from sympy import And, Basic, Eq, Expr, Or, Rational, S

from ..core.errors import InputError, reading_input
from ..core.nodes import Ind, Reducer, rows_in, symbol
from ..core.sizes import LARGEST_POWER, MOST_DIGITS, MOST_ROOT_DIGITS, digits, reach
from .tokens import CAPITALS, DEEPEST, GREEK, Token, shown, tokens
from .vocabulary import REDUCERS, RELATIONS, WORDS, Scope

CLOSING = {"(": ")", "[": "]", "{": "}"}
DOTS = object()


def _depth(e: Basic) -> int:
    level, depth = {e}, 0
    while level := {arg for node in level for arg in node.args}:
        depth += 1
    return depth


class Grammar:
    def __init__(self, text: str, scope: Scope) -> None:
        self.text, self.scope, self.at, self.bars = text, scope, 0, 0
        whole = tokens(text)
        self.names = scope.declared | scope.bound.keys() | {t.text for t in whole if len(t.text) == 1}
        self.bare = {
            t.text for t, after in zip(whole, [*whole[1:], None], strict=False) if not after or after.text != "("
        }
        self.tokens = [part for i, t in enumerate(whole) for part in self._split(t, whole[i + 1 : i + 2])]

    def whole(self) -> Any:
        with reading_input(f"{shown(self.text)} puts together things that do not fit; check its brackets"):
            value = self.logic()
            whole = value if isinstance(value, Basic) else sp.Tuple(*(v for v in value if isinstance(v, Basic)))
        if _depth(whole) > 2 * DEEPEST:
            raise InputError(f"operations may be nested {2 * DEEPEST} deep at most, in {shown(self.text)}")
        if digits(whole) > MOST_DIGITS:
            raise InputError(f"a number may have {MOST_DIGITS} digits at most, in {shown(self.text)}")
        if self.peek():
            raise self.fault("unexpected")
        if isinstance(value, Basic) and value.has(S.ComplexInfinity, S.NaN, sp.I):
            raise InputError(f"{shown(self.text)} is not a real number: look for a division by zero or a negative root")
        return value

    def _split(self, t: Token, after: list[Token]) -> list[Token]:
        """`thetax` is θ·x, while an unknown longer word is one name."""
        word, follows = t.text, after[0].text if after else ""
        stem = re.sub(r"_?\d+$|_\w+$", "", word)
        whole = word in WORDS or word in self.names or stem in (*GREEK, *CAPITALS, "sum", "prod") or len(stem) == 1
        if t.kind != "name" or whole or re.fullmatch("[xyXY](bar|i|n)", word) or (word[0].isupper() and follows == "("):
            return [t]
        parts = sorted({*GREEK, *self.names, "x", "e", "n", "exp", "log", "sqrt"}, key=len, reverse=True)
        pattern = "|".join(p for p in parts if p.isalnum() and p[0].isalpha()) + ("|[a-zA-Z]" if len(stem) == 2 else "")
        found = re.findall(f"(?:{pattern})\\d*", word)
        if "".join(found) != word or (follows == "=" and len(word) > 2 or word == "sd"):
            return [t]
        return [Token("name", part, t.start, t.spaced and not i) for i, part in enumerate(found)]

    def peek(self, ahead: int = 0) -> str:
        return self.tokens[self.at + ahead].text if self.at + ahead < len(self.tokens) else ""

    def take(self, *options: str) -> str:
        if (text := self.peek()) in options:
            self.at += 1
            return text
        return ""

    def fault(self, what: str) -> InputError:
        where = f"at {shown(self.text[self.tokens[self.at].start :])} in" if self.peek() else "at the end of"
        return InputError(f"{what} {where} {shown(self.text)}")

    def logic(self) -> Any:
        left = self.relation()
        while not isinstance(left, Expr) and (joiner := self.take("and", "&", "or", "|")):
            left = (And if joiner in ("and", "&") else Or)(left, self.relation())
        return left

    def relation(self) -> Any:
        left, links = self.sum(), []
        if self.take("in"):
            return self.membership(left)
        while sign := self.take(*RELATIONS):
            right = self.sum()
            if not (isinstance(left, Expr) and isinstance(right, Expr)):
                raise self.fault("a comparison needs an expression on each side,")
            links.append(RELATIONS[sign](left, right))
            left = right
        return And(*links) if links else left

    def membership(self, s: Expr) -> Basic:
        if self.peek() == "(" and self.peek(1) == "(":
            self.at += 1
        if not (opening := self.take("(", "[", "{")):
            raise self.fault("write a set as {0, 1, ...} or an interval as (0, 1),")
        items = self.items("")
        closing = self.take(")", "]", "}")
        if opening != "{" and len(items) == 2 and closing:
            return And(
                items[0] < s if opening == "(" else items[0] <= s, s < items[1] if closing == ")" else s <= items[1]
            )
        if DOTS not in items:
            return Or(*(Eq(s, v) for v in items))
        values = [v for v in items if v is not DOTS]
        if len(items) > 2 and DOTS not in items[:2] and sp.expand(items[1] - items[0]) != 1:
            raise InputError(f"the values in {shown(self.text)} must go up in steps of 1")
        self.scope.integers.add(s)
        return And(items[0] is DOTS or s >= values[0], items[-1] is DOTS or s <= values[-1])

    def sum(self) -> Any:
        left = self.term()
        while sign := self.take("+", "-"):
            left = left + self.term() if sign == "+" else left - self.term()
        return left

    def follows(self) -> bool:
        """Whether the next token starts a factor of an implicit product."""
        text = self.peek()
        starts = bool(text) and self.tokens[self.at].kind != "sign" and text not in ("in", "and", "or")
        return starts or text in ("(", "[", "{") or (text == "|" and not self.bars)

    def ambiguous(self, first: int, middle: int, operand: Callable[[], Any]) -> InputError:
        end = self.tokens[self.at].start
        operand()
        rest = self.text[end : self.tokens[self.at].start if self.peek() else None].strip()
        head, inner = (
            self.text[self.tokens[first].start : self.tokens[middle].start],
            self.text[self.tokens[middle].start : end],
        )
        joined = f"{inner}{rest}" if rest.startswith("/") else f"{inner}*{rest}"
        apart = f"({head}{inner}){rest}" if rest.startswith("/") else f"({head}{inner})*{rest}"
        return InputError(
            f"{shown(head + inner + rest)} has two readings: write {shown(f'{head}({joined})')} or {shown(apart)}"
        )

    def together(self, first: int, middle: int) -> bool:
        """Whether the c of `a/bc` is below the line, and that of `e^b/c` in the exponent."""
        raise self.ambiguous(first, middle, lambda: (self.take("/"), self.power()))

    def factors(self) -> list[tuple[Any, int]]:
        """Those of a product, each with the place where it ends."""
        first, parts = self.at, [(self.unary(), self.at)]
        while isinstance(parts[0][0], Expr):
            if self.take("/"):
                middle, below = self.at, self.unary()
                while self.follows() and not self.tokens[self.at].spaced and self.together(first, middle):
                    below *= self.power()
                parts.append((self.raised(below, S.NegativeOne), self.at))
            elif self.take("*"):
                parts.append((self.unary(), self.at))
            elif self.follows():
                numbers = self.tokens[self.at].kind == "number" == self.tokens[self.at - 1].kind
                if numbers and self.peek(1) not in ("(", "{", "_") and self.tokens[self.at - 2].text != "^":
                    raise self.fault("an operator is missing")
                parts.append((self.power(), self.at))
            else:
                break
        return parts

    def multiplied(self, parts: list[Any]) -> Any:
        if len(parts) > 1 and not all(isinstance(p, Expr) for p in parts):
            raise InputError(f"{shown(self.text)} multiplies by a condition or a list; write I(...) for an indicator")
        return parts[0] if len(parts) == 1 else sp.Mul(*parts)

    def raised(self, base: Expr, exponent: Expr) -> Expr:
        return base**exponent

    def term(self) -> Any:
        return self.multiplied([part for part, _ in self.factors()])

    def operand(self, name: str) -> Expr:
        """What a Σ or a Π runs over: up to the last factor that holds an observation, and for Π what is not yet about all n."""
        parts, letters = self.factors(), set(map(symbol, self.scope.sizes))
        ends = [i + 1 for i, (e, _) in enumerate(parts) if e.free_symbols & letters or rows_in(e)]
        end = ends[-1] if ends else len(parts)
        while name == "prod" and end < len(parts) and not parts[end][0].has(Reducer, symbol("n")):
            end += 1
        self.at = parts[end - 1][1]
        return self.multiplied([part for part, _ in parts[:end]])

    def is_operator(self, name: str) -> bool:
        """Whether `sum` stands as Σ does: `sum (x_i - xbar)^2` sums the squares, while `sum(x)^2` squares the sum."""
        if name not in REDUCERS or self.peek() != "(":
            return not (name in ("min", "max") and self.peek() == "{")
        inside = list(takewhile(lambda text: text != ")", (t.text for t in self.tokens[self.at :])))
        indexed = any(re.fullmatch("[xyXY]_?i", text) for text in inside)
        return name in ("sum", "prod") and indexed and (self.tokens[self.at].spaced or inside[2:3] in (["-"], ["+"]))

    def unary(self) -> Any:
        sign = self.take("+", "-")
        return self.power() if not sign else self.unary() if sign == "+" else -self.unary()

    def power(self) -> Any:
        first, base = self.at, self.atom()
        while self.take("!"):
            base = self.call("factorial", [base])
        if not self.take("^"):
            return base
        middle, natural = self.at, base == symbol("e") and "e" not in self.scope.declared
        grouped, exponent = self.peek() in CLOSING, self.unary()
        while natural and not grouped and (self.peek() == "/" or self.follows() and not self.tokens[self.at].spaced):
            if not self.together(first, middle):
                break
            exponent = exponent / self.power() if self.take("/") else exponent * self.power()
        return self.call("exp", [exponent]) if natural else self.checked_power(base, exponent)

    def checked_power(self, base: Expr, exponent: Expr) -> Expr:
        if any(
            abs(k) > LARGEST_POWER for k in [exponent, *(p.exp * exponent for p in base.atoms(sp.Pow))] if k.is_Number
        ):
            raise InputError(f"a numerical exponent may be {LARGEST_POWER} at most, in {shown(self.text)}")
        if isinstance(exponent, Expr) and base != 1 and reach(exponent) * digits(base) > MOST_DIGITS:
            raise InputError(f"a number may have {MOST_DIGITS} digits at most, in {shown(self.text)}")
        if not exponent.is_Integer and digits(base) > MOST_ROOT_DIGITS:
            raise InputError(f"a number under a root may have {MOST_ROOT_DIGITS} digits at most, in {shown(self.text)}")
        return self.raised(base, exponent)

    def items(self, closing: str, keywords: dict[str, Expr] | None = None) -> list[Any]:
        found: list[Any] = []
        bars, self.bars = self.bars, 0
        while self.peek() != closing:
            if keywords is not None and self.peek(1) == "=":
                key, self.at = self.peek(), self.at + 2
                keywords[key] = self.logic()
            elif found[-1:] == [DOTS] and re.fullmatch("[xyXY]_?n", self.peek()):
                self.at += 1
            else:
                found.append(DOTS if self.take("...", "..") else self.logic())
            if not self.take(","):
                break
        self.bars = bars
        if closing and not self.take(closing):
            raise self.fault(f"`{closing}` is missing")
        return found

    def skip(self) -> None:
        """Passes over one token, or all that is in one pair of brackets."""
        depth = 0
        while self.peek():
            depth += (self.peek() in CLOSING) - (self.peek() in CLOSING.values())
            self.at += 1
            if depth <= 0:
                return

    def atom(self) -> Any:
        if not self.peek():
            raise self.fault("something is missing")
        t = self.tokens[self.at]
        if opening := self.take(*CLOSING):
            items = self.items(CLOSING[opening])
            alone = len(items) == 1 and self.tokens[self.at - 2].text != ","
            return items[0] if alone else items
        if self.take("|"):
            self.bars += 1
            inner, self.bars = self.sum(), self.bars - 1
            if not self.take("|"):
                raise self.fault("`|` is missing")
            return sp.Abs(inner)
        if t.kind == "sign":
            raise self.fault("unexpected")
        self.at += 1
        if t.text in ("1", "I") and (self.take("_") or self.peek() in CLOSING):
            start, inner = self.at, self.atom()
            if isinstance(inner, list) and len(inner) == 2:  # I_(a, b)(x)
                s = self.atom()
                return Ind(And(inner[0] <= s, s <= inner[1]))
            if not isinstance(inner, Expr):
                return Ind(inner)
            self.at = start
        if t.kind == "number":
            if len(t.text) > 4000 or abs(int(t.text.lower().partition("e")[2] or 0)) > LARGEST_POWER:
                raise InputError(f"the number {shown(t.text)} is too large")
            return Rational(t.text)
        return self.name(t.text)

    def call(self, name: str, args: list[Any]) -> Any:
        raise NotImplementedError

    def name(self, name: str) -> Any:
        raise NotImplementedError
