"""What a user declares: a density, and the sample that is drawn from it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from sympy import Add, And, Basic, Eq, Expr, Le, Lt, Max, Min, Or, Piecewise, S, Symbol, floor, oo

from .algebra import extreme
from .domain import Domain
from .nodes import INDEX, PREVIOUS, Ind, Law, Row, Total, is_single, row


@dataclass(frozen=True)
class Piece:
    """One formula, on an interval or on the integers of one. A single point is a discrete piece."""

    formula: Expr
    lo: Expr
    hi: Expr
    discrete: bool = False

    @property
    def is_point(self) -> bool:
        return bool(self.lo == self.hi)

    def inside(self, variable: Symbol, dom: Domain) -> Domain:
        return dom.between(variable, self.lo, self.hi, self.discrete)

    def region(self, variable: Expr, closed: bool = True) -> Basic:
        if self.is_point:
            return Eq(variable, self.lo, evaluate=False)
        less = Le if closed or self.discrete else Lt
        ends = [(self.lo, variable)] * (self.lo != -oo) + [(variable, self.hi)] * (self.hi != oo)
        return And(*(less(a, b, evaluate=False) for a, b in ends))


@dataclass(frozen=True)
class Density:
    """A density, a mass function, or atoms together with a density. Points come first, then intervals in order."""

    variable: Symbol
    pieces: tuple[Piece, ...]
    law: Law | None = None

    @classmethod
    def on(cls, variable: Symbol, formula: Expr, lo: Expr, hi: Expr, discrete: bool = False) -> "Density":
        return cls(variable, (Piece(S(formula), S(lo), S(hi), discrete),))

    @property
    def discrete(self) -> bool:
        return all(p.discrete for p in self.pieces)

    @property
    def continuous(self) -> bool:
        return not any(p.discrete for p in self.pieces)

    @property
    def on_integers(self) -> bool:
        return self.discrete and not self.is_table

    @property
    def is_table(self) -> bool:
        return all(p.is_point for p in self.pieces)

    @cached_property
    def free_symbols(self) -> set[Symbol]:
        return {s for p in self.pieces for e in (p.formula, p.lo, p.hi) for s in e.free_symbols} - {self.variable}

    @cached_property
    def formula(self) -> Expr:
        """One expression for the whole support."""
        *first, last = self.pieces
        return Piecewise(*((p.formula, p.region(self.variable)) for p in first), (last.formula, True))

    def ends(self, dom: Domain) -> tuple[Expr, Expr]:
        return extreme(Min, [p.lo for p in self.pieces], dom), extreme(Max, [p.hi for p in self.pieces], dom)

    def inside(self, dom: Domain, variable: Symbol | None = None) -> Domain:
        """The domain, with the variable ranging over the support."""
        s, (lo, hi) = variable or self.variable, self.ends(dom)
        if self.continuous or (self.discrete and all(dom.is_integer(p.lo) or p.lo == -oo for p in self.pieces)):
            return dom.between(s, lo, hi, self.discrete)
        return dom.without(s).assume(Piece(S.One, lo, hi).region(s))

    def support(self, variable: Expr, closed: bool = True) -> Basic:
        return Or(*(p.region(variable, closed) for p in self.pieces))

    def last_value(self, at: Expr) -> Expr:
        """The greatest point of the support that is not above `at`, or −∞."""
        steps = floor(at, evaluate=False)
        ends = [
            Piecewise((Min(steps if p.discrete and not p.is_point else at, p.hi), at >= p.lo), (-oo, True))
            for p in self.pieces
        ]
        return Max(*ends, evaluate=False) if len(ends) > 1 else ends[0]

    def map(self, change: Callable[[Expr], Expr]) -> "Density":
        """With each formula changed."""
        return Density(self.variable, tuple(replace(p, formula=change(p.formula)) for p in self.pieces))

    def subs(self, values: dict[Expr, Expr]) -> "Density":
        pieces = tuple(
            Piece(S(p.formula.xreplace(values)), S(p.lo.xreplace(values)), S(p.hi.xreplace(values)), p.discrete)
            for p in self.pieces
        )
        return Density(values.get(self.variable, self.variable), pieces, self.law and self.law.xreplace(values))

    def named(self, variable: Symbol) -> "Density":
        return self.subs({self.variable: variable})


@dataclass(frozen=True)
class Sample:
    """Independent observations from one density, which may hold covariates as rows."""

    density: Density
    size: Expr
    censored: Basic | None = None  # the event in which only the fact is seen
    hidden: Expr = S.Zero  # its probability
    start: Any = None  # x[0], if the observations form a chain

    @property
    def x(self) -> Symbol:
        return self.density.variable

    @property
    def row(self) -> Row:
        return row(self.x)

    @property
    def covariates(self) -> list[Row]:
        return sorted((s for s in self.density.free_symbols if isinstance(s, Row)), key=str)

    @property
    def is_iid(self) -> bool:
        """Whether the observations have one law, are independent, and are seen in full."""
        return not self.covariates and self.censored is None and self.start is None

    def numbered(self, count: int) -> dict[Expr, Any]:
        """The values of the index, if the density holds it."""
        return {INDEX: np.arange(1.0, count + 1)} if INDEX in self.covariates else {}

    @cached_property
    def seen(self) -> Expr:
        """The likelihood of one observation."""
        f = self.density.formula
        return f if self.censored is None else Piecewise((self.hidden, self.censored), (f, True))


@dataclass(frozen=True, eq=False)
class Declared:
    """A model. `space` is the parameter space as declared; `dom` is its interior, with the ranges of the data."""

    samples: tuple[Sample, ...]
    parameters: tuple[Symbol, ...]
    space: Domain
    dom: Domain
    steps: tuple[Any, ...] = ()  # how the density came from what was typed
    joint: bool = False
    counts: tuple[Expr, ...] = ()  # of a multinomial law, whose trials are the sample
    implied: dict[str, Expr] = field(default_factory=dict)  # a last probability, which the others determine
    memo: dict[Any, Any] = field(default_factory=dict)

    @property
    def paired(self) -> bool:
        """Whether the second sample is drawn given the first, one for one."""
        return len(self.samples) == 2 and self.joint

    @property
    def symbols(self) -> set[Symbol]:
        own = {s for sample in self.samples for s in (*sample.density.free_symbols, *sample.size.free_symbols)}
        return (
            own
            | set(self.parameters)
            | {s for f in self.space.facts for s in f.free_symbols}
            | {s for sample in self.samples for s in sample.hidden.free_symbols}
        )

    @property
    def known(self) -> list[Symbol]:
        sizes = {sample.size for sample in self.samples}
        return sorted((s for s in self.symbols - {*self.parameters, *sizes} if not isinstance(s, Row)), key=str)

    def recounted(self, e: Basic) -> Any:
        """With the last count of a table written as n less the others."""
        for s in (s for s in self.samples if s.density.is_table):
            *others, last = (Total(Ind(Eq(s.row, p.lo)), s.size) for p in s.density.pieces)
            e = e.xreplace({last: s.size - Add(*others)}) if all(map(e.has, others)) else e
        return e

    def is_random(self, e: Basic) -> bool:
        """Whether the expression depends on the observations."""
        names = {PREVIOUS.name, *(sample.x.name for sample in self.samples)}
        return any(s.name in names or (is_single(s) and s.name[0] in names) for s in e.atoms(Symbol))
