"""Proofs of sign: by the form of an expression, or by writing each atom as its bound plus something positive."""

from contextlib import suppress
from functools import reduce
from math import prod
from random import Random
from typing import TYPE_CHECKING

from sympy import Add, Expr, Max, Min, Mul, Piecewise, S, atan, erf, exp, log, oo, sign, sinh, tanh

from .nodes import RANKED, Ind, Mean, Phi, Quantile, Reducer, Total
from .ring import Poly, Ring, factors, ring_of

if TYPE_CHECKING:
    from .domain import Domain

from .spans import ANY, MINUS, PLUS, ZERO, Bound, Signs, Span, signs_times, spans

MOST_ATOMS, _RANDOM = 16, Random(0)
TRIALS = [[(_RANDOM.choice((-1, 1)), 10 ** _RANDOM.uniform(-1.5, 1.5)) for _ in range(MOST_ATOMS)] for _ in range(12)]


def _plus(a: Signs, b: Signs) -> Signs:
    return ANY if a | b >= {1, -1} else frozenset(i or j for i in a for j in b)


def _power(a: Signs, k: int) -> Signs:
    return frozenset(s ** (2 - k % 2) for s in a if s or k > 0) or ANY


def signs_of(e: Expr, dom: "Domain") -> Signs:
    if e.is_Rational:
        return PLUS if e.p > 0 else MINUS if e.p else ZERO
    if e.is_Number and e.is_infinite:
        return PLUS if e is oo else MINUS
    if isinstance(e, exp) or e.is_Pow and not e.exp.is_Integer and dom.positive(e.base):
        return PLUS
    if e.is_number and (value := e.evalf(20)).is_Float and abs(value) > 1e-15:
        return PLUS if value > 0 else MINUS
    if e.is_Mul and (flags := [f for f in e.args if isinstance(f, Ind)]):
        return dom.assume(*(f.args[0] for f in flags)).signs(e / Mul(*flags)) | ZERO
    if e.is_Mul:
        return reduce(signs_times, map(dom.signs, e.args))
    if e.is_Pow and e.exp.is_Integer:
        return _power(dom.signs(e.base), int(e.exp))
    if e.is_Add and (signs := _beyond_a_number(e, dom)):
        return signs
    if e.is_Add:
        plain = reduce(_plus, map(dom.signs, e.args))
        return plain if len(plain) == 1 or e.has(oo, -oo, S.NaN, S.ComplexInfinity) else plain & _sum(e, dom) or plain
    if isinstance(e, log):
        return dom.signs(e.args[0] - 1)
    if isinstance(e, sign | atan | sinh | tanh | erf):
        return dom.signs(e.args[0])
    if isinstance(e, Max | Min):
        pick = max if isinstance(e, Max) else min
        return reduce(lambda a, b: frozenset(pick(i, j) for i in a for j in b), map(dom.signs, e.args))
    if isinstance(e, Piecewise):
        return frozenset().union(*(dom.assume(c).signs(value) for value, c in e.args))
    if isinstance(e, (Total, Mean, *RANKED)) and dom.direction(e.term) and e not in dom.lower | dom.upper:
        return dom.signs(e.term)
    return reduce(frozenset.__and__, (_inside(span, dom) for span in spans(e, dom)))


def _beyond_a_number(e: Expr, dom: "Domain") -> Signs | None:
    """a·s + b, for numbers a and b and a symbol whose bounds are numbers: the commonest case, and the plainest."""
    b, rest = e.as_coeff_Add()
    a, s = rest.as_coeff_Mul()
    if not (s.is_Symbol and a.is_Rational and b.is_Rational) or len(found := dom.spans(s)) > 1:
        return None
    if not all(end.value.is_Rational or end.is_infinite for end in found[0]) or any(
        k.is_Add and k.has(s) for k in dom.known
    ):
        return None
    (lo, hi), root = found[0], -b / a
    signs = {1} if hi.value is oo or (hi.value - root).p > 0 else set()
    signs |= {-1} if lo.value is S.NegativeInfinity or (lo.value - root).p < 0 else set()
    signs |= {0} if len(signs) == 2 or Bound(root, True) in found[0] else set()
    return signs_times(frozenset(signs), dom.signs(a))


def _inside(span: Span, dom: "Domain") -> Signs:
    signs = ANY
    for side, (value, closed) in zip((1, -1), span, strict=True):
        if dom.nonnegative(side * value):
            signs &= {side, 0} if closed and not dom.nonzero(value) else {side}
    return signs


def _sum(e: Expr, dom: "Domain") -> Signs:
    constant, found = factors(e)
    if len(found) != 1 or found[0][1] != 1 or not found[0][0].is_Add:
        return reduce(signs_times, (_power(dom.signs(f), k) for f, k in found), dom.signs(constant))
    p, signs = found[0][0], dom.known.get(found[0][0], ANY)
    if _odd_in_a_free_atom(p, dom):
        return signs_times(dom.signs(constant), signs)
    for proof in (_by_slack, _by_discriminant, _by_squaring, _by_logs, _by_cases):
        if len(signs) > 1:
            signs = signs & proof(p, dom) or signs
    return signs_times(dom.signs(constant), signs)


def _odd_in_a_free_atom(e: Expr, dom: "Domain") -> bool:
    """A polynomial of odd degree in an atom that nothing bounds takes both signs."""
    ring = ring_of(e)
    top = ring.fraction(e)[0]
    bounding = [b.value for table in (dom.lower, dom.upper) for bounds in table.values() for b in bounds]
    for i, a in enumerate(ring.atoms):
        free = a.is_Symbol and top.degree(i) % 2 and spans(a, dom) == [Span()]
        if free and not any(other.has(a) for other in (*ring.atoms[:i], *ring.atoms[i + 1 :], *bounding)):
            return True
    return False


def _cauchy_schwarz(atom: Expr, atoms: list[Expr], dom: "Domain") -> Span | None:
    """Σa ≥ (Σc)²/Σb, where ab = c² and b ≥ 0."""
    if isinstance(atom, Total) and dom.nonnegative(atom.term):
        sums = {a.term: a for a in atoms if isinstance(a, Total) and a != atom} | {S.One: atom.size}
        for c, middle in sums.items():
            b = c**2 / atom.term
            if b in sums and dom.nonnegative(b):
                return Span(Bound(middle**2 / sums[b], True))
    return None


def _by_slack(e: Expr, dom: "Domain") -> Signs:
    """With each atom written as its bound plus a positive slack, the coefficients all have one sign."""
    atoms = ring_of(e).atoms
    options = [{a: s} for a in atoms for s in (*spans(a, dom)[1:], _cauchy_schwarz(a, atoms, dom)) if s]
    for a, (lo, hi) in ((a, spans(a, dom)[0]) for a in atoms):  # one bound alone may prove more than both
        if (
            not (lo.is_infinite or hi.is_infinite)
            and (hi.value - lo.value).free_symbols
            and (lo.closed or hi.closed)
            and not isinstance(a, Total)
        ):
            options += [{a: Span(lo)}, {a: Span(hi=hi)}]
    signs = ANY
    for chosen in [{}, *options[:6]]:
        if len(signs) > 1:
            signs = signs & _slack_signs(e, chosen, dom) or signs
    return signs


def _relevant(atom: Expr, span: Span, atoms: list[Expr], dom: "Domain") -> Span:
    """That a count is at most n, or the least value at most the greatest, is of no use where those do not occur."""
    lo, (top, _) = span
    idle = (
        top not in atoms
        and isinstance(atom, Reducer)
        and (top == atom.size or isinstance(top, Reducer) and not dom.upper.get(top))
    )
    return Span(lo) if idle and lo.value != -oo else span


def _slack_signs(e: Expr, chosen: dict[Expr, Span], dom: "Domain") -> Signs:
    table: dict[Expr, Span] = {}
    ring = ring_of(e)
    while new := [a for a in ring.atoms if a not in table]:
        table |= {a: chosen.get(a) or _relevant(a, spans(a, dom)[0], ring.atoms, dom) for a in new}
        if len(table) > MOST_ATOMS:
            return ANY
        if bounds := [b.value for span in table.values() for b in span if not b.value.is_Number]:
            ring = Ring([e, *bounds])
    ends: dict[int, list] = {}
    for i, a in enumerate(ring.atoms):
        ends[i] = [None if b.is_infinite else _end(ring, b, dom) for b in table[a]]
    uses = {
        i: {j for end in pair if end for p in end[:2] for j, d in enumerate(p.degrees()) if d > 0}
        for i, pair in ends.items()
    }
    order: list[int] = []
    while waiting := [i for i in ends if i not in order]:
        free = [i for i in waiting if not any(i in uses[j] for j in waiting)]
        if not free:  # bounds in a circle: give one up
            last = [i for i in waiting if uses[i]][-1]
            ends[last], uses[last] = [None, None], set()
        order += free
    unbounded = [i for i in order if not any(ends[i])]

    def prove(p: Poly, rest: list[int]) -> Signs:
        if not p:
            return ZERO
        if not rest:
            if any(m[i] % 2 for m in p for i in unbounded) or len({c > 0 for c in p.values()}) > 1:
                return ANY
            weak = all(any(m[i] for i in unbounded) for m in p)
            return (PLUS if p.LC > 0 else MINUS) | (ZERO if weak else frozenset())
        i, (lo, hi) = rest[0], ends[rest[0]]
        g = ring.ring.gens[i]
        if p.degree(i) <= 0 or i in unbounded:
            return prove(p, rest[1:])
        if len(p) > 400 or p.degree(i) > 30:
            return ANY
        if lo and hi:
            inside = (lo[0] * hi[1] + hi[0] * lo[1] * g, lo[1] * hi[1] * (1 + g))
        else:
            inside = (lo[0] + lo[1] * g, lo[1]) if lo else (hi[0] - hi[1] * g, hi[1])
        signs: Signs = frozenset()
        for top, bottom in [inside, *(end[:2] for end in (lo, hi) if end and end[2])]:
            d = p.degree(i)
            terms = (p.coeff_wrt(i, k) * (top**k if k else 1) * bottom ** (d - k) for k in range(d + 1))
            signs |= prove(sum(terms, ring.ring.zero), rest[1:])
            if signs >= {1, -1} or 0 in signs and len(signs) > 1:  # the closure keeps the weak sign of the interior
                break
        return ANY if signs >= {1, -1} else signs

    top, bottom = ring.fraction(e)
    with suppress(OverflowError):
        if _changes_sign(top, order, ends):
            return ANY
    return reduce(
        signs_times, (_power(dom.signs(ring.expression(p)), -k) for p, k in bottom.items()), prove(top, order)
    )


def _changes_sign(p: Poly, order: list[int], ends: dict[int, list]) -> bool:
    """Whether a few trial values within the bounds give both signs, so that no proof need be sought."""

    def at(q: Poly, values: list[float]) -> float:
        return sum(
            c.numerator / c.denominator * prod(v**k for v, k in zip(values, m, strict=True) if k) for m, c in q.items()
        )

    seen = set()
    for trial in TRIALS:
        values = [1.0] * p.ring.ngens
        for i in reversed(order):
            lo, hi = (end and at(end[0], values) / (at(end[1], values) or 1) for end in ends[i])
            side, slack = trial[i]
            values[i] = (
                side * slack
                if lo is hi is None
                else hi - slack
                if lo is None
                else lo + slack
                if hi is None
                else (lo + hi * slack) / (1 + slack)
            )
        seen.add(value > 0 if abs(value := at(p, values)) > 1e-7 else None)
        if seen >= {True, False}:
            return True
    return False


def _end(ring: Ring, bound: Bound, dom: "Domain") -> tuple[Poly, Poly, bool] | None:
    """A bound as a numerator over a positive denominator."""
    top, parts = ring.fraction(bound.value)
    bottom = ring.multiply(parts)
    side = dom.direction(ring.expression(bottom)) if parts else 1
    return (side * top, side * bottom, bound.closed) if side else None


def _by_discriminant(e: Expr, dom: "Domain") -> Signs:
    """A quadratic with no real root has the sign of its leading coefficient."""
    ring = ring_of(e)
    top = ring.fraction(e)[0]
    for i in [i for i, atom in enumerate(ring.atoms) if top.degree(i) == 2 and top.coeff_wrt(i, 1) and len(top) < 16][
        :2
    ]:
        c, b, a = (top.coeff_wrt(i, k) for k in range(3))
        if len(lead := dom.signs(ring.expression(a))) == 1 and 1 not in (
            square := dom.signs(ring.expression(b**2 - 4 * a * c))
        ):
            return lead | (square & ZERO)
    return ANY


def _by_squaring(e: Expr, dom: "Domain") -> Signs:
    """a + b√c has the sign of the term with the larger square."""
    ring = ring_of(e)
    top = ring.fraction(e)[0]
    for i, atom in enumerate(ring.atoms):
        if atom.is_Pow and atom.exp == S.Half and top.degree(i) == 1 and len(top) * len(Add.make_args(atom.base)) < 200:
            a, b = (ring.expression(top.coeff_wrt(i, k)) for k in (0, 1))
            excess = dom.signs(b**2 * atom.base - a**2)
            larger = b if 1 in excess else a
            if not excess >= {1, -1} and dom.direction(larger):
                return frozenset({dom.direction(larger)}) | (excess & ZERO)
            for side in (side for side in (1, -1) if dom.nonnegative(side * b)):  # only the case side·a < 0 is open
                if (
                    not dom.known.get(a)
                    and 0 < a.count_ops() < 12
                    and dom.assume(side * a < 0).positive(b**2 * atom.base - a**2)
                ):
                    return frozenset({side, 0})
    return ANY


def _by_logs(e: Expr, dom: "Domain") -> Signs:
    """log a − log b, a^k − b^k and exp a − exp b have the sign of a − b."""
    if len(e.args) == 2:
        a, b = e.args[::-1] if e.args[0].could_extract_minus_sign() else e.args
        b = -b
        if a.func == b.func and isinstance(a, log | exp | Phi):
            return dom.signs(a.args[0] - b.args[0])
        if a.is_Pow and b.is_Pow and a.exp == b.exp and dom.nonnegative(a.base) and dom.nonnegative(b.base):
            return signs_times(dom.signs(a.exp), dom.signs(a.base - b.base))
        if isinstance(a, Quantile) and isinstance(b, Quantile) and a.args[0] == b.args[0]:
            return dom.signs(a.args[1] - b.args[1]) | ZERO
    return ANY


def _by_cases(e: Expr, dom: "Domain") -> Signs:
    """A maximum or a minimum is one of its arguments."""
    for extreme in sorted((a for a in ring_of(e).atoms if isinstance(a, Max | Min)), key=str)[:1]:
        side = 1 if isinstance(extreme, Max) else -1
        cases = [(a, [side * (a - b) >= 0 for b in extreme.args if b != a]) for a in extreme.args]
        return frozenset().union(*(dom.assume(*given).signs(e.xreplace({extreme: a})) for a, given in cases))
    return ANY
