"""What is known of each symbol, and the signs that follow from it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cmp_to_key
from itertools import product
from typing import Any

from sympy import And, Basic, Eq, Expr, Ge, Gt, Le, Lt, Max, Min, Mul, Ne, Not, Or, S, Symbol, ceiling, floor, oo
from sympy.core.relational import Relational

from .nodes import Reducer, Row, is_observation, parts_of
from .ring import factor, factors, ring_of
from .signs import signs_of
from .spans import ANY, MINUS, PLUS, ZERO, Bound, Signs, Span

SATISFYING = {Gt: PLUS, Ge: PLUS | ZERO, Lt: MINUS, Le: MINUS | ZERO, Eq: ZERO, Ne: PLUS | MINUS}


def _parts(e: Expr, kind: type[Expr]) -> tuple[Expr, ...]:
    return e.args if isinstance(e, kind) else ()


@dataclass(frozen=True, eq=False)
class Domain:
    """A set of points, given by relations. What it says of a sign is proved; what it cannot prove it leaves open."""

    facts: tuple[Basic, ...] = ()
    integers: frozenset[Symbol] = frozenset()
    lower: dict[Expr, tuple[Bound, ...]] = field(default_factory=dict)  # the facts that bound one atom
    upper: dict[Expr, tuple[Bound, ...]] = field(default_factory=dict)
    known: dict[Expr, Signs] = field(default_factory=dict)  # the signs that the facts state
    memo: dict[Any, Any] = field(default_factory=dict)

    def signs(self, e: Expr) -> Signs:
        """The signs that e may take, where it is defined."""
        if (signs := self.memo.get(e)) is None:
            self.memo[e], stated = ANY, self.known.get(e, ANY)  # a proof may not rest on itself
            try:
                signs = self.memo[e] = signs_of(e, self) & stated or stated
            except BaseException:  # a proof that was cut short has shown nothing
                del self.memo[e]
                raise
        return signs

    def positive(self, e: Expr) -> bool:
        return self.signs(S(e)) == PLUS

    def negative(self, e: Expr) -> bool:
        return self.signs(S(e)) == MINUS

    def nonnegative(self, e: Expr) -> bool:
        return -1 not in self.signs(S(e))

    def nonzero(self, e: Expr) -> bool:
        return 0 not in self.signs(S(e))

    def direction(self, e: Expr) -> int:
        """1 or -1 if e may have that sign and never has the other, else 0."""
        signs = self.signs(S(e))
        return (1 in signs) - (-1 in signs)

    def at_most(self, a: Expr, b: Expr) -> bool:
        return bool(a == b or a == -oo or b == oo or (a != oo and b != -oo and self.nonnegative(b - a)))

    def ordered(self, values: Iterable[Expr], doubt: Callable[[Basic], Exception]) -> list[Expr]:
        """From the least. `doubt` makes the exception for two whose order is not known."""

        def order(a: Expr, b: Expr) -> int:
            if not (self.at_most(a, b) or self.at_most(b, a)):
                raise doubt(a < b)
            return -1 if self.at_most(a, b) else 1

        return sorted(dict.fromkeys(values), key=cmp_to_key(order))

    def outside(self, value: Expr, lo: Expr, hi: Expr) -> bool:
        """Whether the value is shown not to lie strictly between lo and hi."""
        return self.at_most(value, lo) or self.at_most(hi, value)

    def whole_end(self, side: int, bound: Bound) -> Expr:
        """The first integer above (1) or below (-1) the bound that it allows."""
        if self.is_integer(bound.value):
            return bound.value if bound.closed else bound.value + side
        return (ceiling if (side > 0) == bound.closed else floor)(bound.value) + (0 if bound.closed else side)

    def decide(self, condition: Basic) -> bool | None:
        """Whether the condition holds throughout, or nowhere. None if neither is proved."""
        if isinstance(condition, Relational):
            signs, good = self.signs(condition.lhs - condition.rhs), SATISFYING[type(condition)]
            return True if signs <= good else None if signs & good else False
        if isinstance(condition, Not):
            inner = self.decide(condition.args[0])
            return None if inner is None else not inner
        if isinstance(condition, And | Or):
            verdicts, settles = {self.decide(c) for c in condition.args}, isinstance(condition, Or)
            return settles if settles in verdicts else None if None in verdicts else not settles
        return bool(condition)

    def is_integer(self, e: Expr) -> bool:
        if e.is_Add or e.is_Mul:
            return all(map(self.is_integer, e.args))
        if isinstance(e, Reducer):
            return type(e).__name__ in ("Total", "Least", "Greatest", "Order") and self.is_integer(e.term)
        if e.is_Pow:
            return bool(e.exp.is_Integer and e.exp > 0 and self.is_integer(e.base))
        return bool(e.is_Integer or e in self.integers or type(e).__name__ in ("Ind", "floor", "ceiling"))

    def whole(self, *symbols: Symbol) -> "Domain":
        return replace(self, integers=self.integers | set(symbols), memo={})

    def without(self, *symbols: Expr) -> "Domain":
        """Forgets all that mentions the symbols, but for a < b where a < s < b."""
        gone = [f for f in self.facts if f.has(*symbols)]
        if gone and symbols not in self.memo:
            kept = tuple(f for f in self.facts if f not in gone)

            def clean(table: dict[Expr, tuple[Bound, ...]]) -> dict[Expr, tuple[Bound, ...]]:
                return {
                    a: tuple(b for b in old if not b.value.has(*symbols))
                    for a, old in table.items()
                    if not a.has(*symbols)
                }

            known = {e: signs for e, signs in self.known.items() if not e.has(*symbols)}
            rest = Domain(kept, self.integers, clean(self.lower), clean(self.upper), known)
            orders = [f for f in gone if hasattr(f, "gts")]
            chains = [
                (Le if "=" in a.rel_op and "=" in b.rel_op else Lt)(a.lts, b.gts)
                for a, b in product(orders, orders)
                if a.gts == b.lts and a.gts in symbols and not (a.lts + b.gts).has(*symbols)
            ]
            displaced = [f for f in kept if any(s in f.args for g in gone for s in g.free_symbols)]
            for fact in (f for f in (*chains, *displaced) if isinstance(f, Relational)):
                rest = rest._learn(fact) if fact in kept or not rest.decide(fact) else rest
            self.memo[symbols] = rest
        return self.memo[symbols] if gone else self

    def between(self, s: Symbol, lo: Expr, hi: Expr, discrete: bool = False) -> "Domain":
        """With s ranging over an open interval, or over the integers of a closed one, whatever it was before."""
        key = ("between", s, lo, hi, discrete)
        if key not in self.memo:
            base = self.without(s)
            relation = Le if discrete else Lt
            ends = [(lo, s)] * (lo != -oo) + [(s, hi)] * (hi != oo)
            self.memo[key] = replace(
                base,
                facts=base.facts + tuple(relation(a, b, evaluate=False) for a, b in ends),
                integers=base.integers | {s} if discrete else base.integers - {s},
                lower=base.lower | {s: tuple(Bound(v, discrete) for v in (*_parts(lo, Max), S(lo)) if lo != -oo)},
                upper=base.upper | {s: tuple(Bound(v, discrete) for v in (*_parts(hi, Min), S(hi)) if hi != oo)},
                memo={},
            )
        return self.memo[key]

    def assume(self, *conditions: Basic) -> "Domain":
        for condition in (c for whole in conditions for c in parts_of(whole)):
            if condition is not S.true and condition not in self.facts:
                self = self._learn(condition)
        return self

    def _learn(self, condition: Basic) -> "Domain":
        new = replace(self, facts=tuple(dict.fromkeys((*self.facts, condition))), memo={})
        if isinstance(condition, Or) and all(isinstance(c, Eq) and c.rhs.is_number for c in condition.args):
            s, values = condition.args[0].lhs, [c.rhs for c in condition.args]
            return new.assume(s >= min(values), s <= max(values))
        if not isinstance(condition, Relational):
            return new
        core, signs = self.essence(condition.lhs - condition.rhs, SATISFYING[type(condition)])
        signs &= self.signs(core)
        new = replace(new, known=self.known | {core: signs, -core: frozenset(-s for s in signs)})
        if (
            core.is_number
            or len(self.signs(core)) < 3
            and condition.lhs.is_Symbol != condition.rhs.is_Symbol
            and not core.is_Symbol
            and not core.is_Add
        ):
            core, signs = condition.lhs - condition.rhs, SATISFYING[type(condition)]
        for side in (side for side in (1, -1) if -side not in signs and not core.is_number):
            new = new._bound(side * core, closed=0 in signs, prefer=condition.lhs)
        return new

    def essence(self, e: Expr, signs: Signs) -> tuple[Expr, Signs]:
        """The statement that e has one of these signs, without the factors whose sign is known."""
        constant, found = (S.One, ((e, 1),)) if e.is_Symbol else factors(e)
        flip, kept = (-1 if constant < 0 else 1), []
        for f, k in found:
            if len(self.signs(f)) == 1 and self.nonzero(f):
                flip *= self.direction(f) ** (k % 2)
            elif 0 not in signs and self.direction(f):
                kept.append(self.direction(f) * f)
                flip *= self.direction(f) ** (k % 2)
            else:
                kept.append(f ** (2 - k % 2))
        return Mul(*kept) if constant else S.Zero, frozenset(flip * s for s in signs)

    def _bound(self, e: Expr, closed: bool, prefer: Expr) -> "Domain":
        """Reads e > 0 as a bound on one of its atoms, such that no atom comes to bound itself."""
        ring = ring_of(e)
        top, bottom = ring.fraction(e)
        atoms = [(a, i) for i, a in enumerate(ring.atoms) if isinstance(a, Symbol | Reducer) and top.degree(i) == 1]
        ranked = sorted(
            atoms,
            key=lambda a: (
                not isinstance(a[0], Row),
                a[0].is_Symbol,
                not (a[0].is_Symbol and is_observation(a[0])),
                a[0] != prefer,
                -a[1],
            ),
        )
        for atom, i in [] if bottom else ranked:
            slope, rest = (ring.expression(top.coeff_wrt(i, k)) for k in (1, 0))
            if len(self.signs(slope)) > 1 or atom in self.support(slope.free_symbols | rest.free_symbols):
                continue
            side, value = self.direction(slope), factor(-rest / slope)
            bound = Bound(value, closed)
            if self.is_integer(atom) and (value.is_Rational or self.is_integer(value)):
                bound = Bound(self.whole_end(side, bound), True)
            name = "lower" if side > 0 else "upper"
            old = getattr(self, name).get(atom, ())
            if any(
                self.signs(side * (b.value - bound.value)) <= (PLUS | ZERO if bound.closed or not b.closed else PLUS)
                for b in old
            ):
                return self
            kept = tuple(b for b in old if not self.nonnegative(side * (bound.value - b.value)))
            new = replace(self, **{name: getattr(self, name) | {atom: (*kept, bound)}}, memo={})
            for other in (self.upper if side > 0 else self.lower).get(atom, ()):  # the two ends are in order
                gap = (Ge if bound.closed and other.closed else Gt)(side * (other.value - bound.value), 0)
                if atom.is_Symbol and isinstance(gap, Relational) and new.decide(gap) is None:
                    new = new._learn(gap)
            return new
        return self

    def support(self, symbols: Iterable[Expr]) -> set[Expr]:
        """The symbols, with all that their bounds mention."""
        found, queue = set(), list(symbols)
        while queue:
            if (s := queue.pop()) not in found:
                found.add(s)
                queue += [t for b in self.lower.get(s, ()) + self.upper.get(s, ()) for t in b.value.free_symbols]
        return found

    def spans(self, atom: Expr) -> list[Span]:
        """Each interval that the facts put the atom in, the latest first."""
        lows, highs = self.lower.get(atom) or (Bound(-oo),), self.upper.get(atom) or (Bound(oo),)
        return [Span(lo, hi) for lo, hi in product(lows[::-1], highs[::-1])]

    def choices(self, s: Symbol) -> list[Expr]:
        """The values of a symbol that was declared to lie in a finite set."""
        listed = [f for f in self.facts if isinstance(f, Or) and all(isinstance(c, Eq) and c.lhs == s for c in f.args)]
        return sorted(c.rhs for c in listed[0].args) if listed else []
