"""Expressions as ratios of polynomials in whatever is not polynomial about them.

Powers are related through their exponents, so that exp(2u) is the square of exp(u), and p^(x+1) is p times p^x.
Nothing here needs the sign of anything.
"""

from collections.abc import Iterable, Iterator
from functools import cache, lru_cache, reduce
from math import lcm
from operator import add, mul
from typing import Any

from sympy import QQ, Add, Expr, Mul, Pow, Rational, S, exp, expand_mul, factorrat
from sympy.polys.rings import PolyRing

Poly = Any  # a PolyElement
Fraction = tuple[Poly, dict[Poly, int]]  # the denominator stays in factors


@cache
def _ring(size: int) -> PolyRing:
    return PolyRing([f"g{i}" for i in range(size)], QQ)


@lru_cache(maxsize=20000)
def _pieces(e: Expr) -> tuple[tuple[Expr, Expr, Rational], ...]:
    """e as a product of base^(unit·k), with rational k."""
    if not isinstance(e, Pow | exp) or _is_high(e):
        return ((e, S.One, S.One),)
    base, exponent = (S.Exp1, e.args[0]) if isinstance(e, exp) else e.args
    terms = [t.as_coeff_Mul(rational=True) for t in Add.make_args(expand_mul(exponent))]
    small = base.is_Rational and base > 0 and max(base.p, base.q) < 10**9
    bases = [(S(p), k) for p, k in factorrat(base).items()] if small else [(base, 1)]
    return tuple((b, unit, k * j) for b, j in bases for k, unit in terms)


@lru_cache(maxsize=20000)
def _order(key: tuple[Expr, Expr]) -> tuple[Any, ...]:
    return key[0].sort_key(), key[1].sort_key()


def _root(base: Expr, unit: Expr, degree: int) -> Expr:
    return base if unit is S.One and degree == 1 else base ** (unit / degree)


def _is_high(e: Expr) -> bool:
    """A power of a sum that is better not multiplied out."""
    return bool(e.is_Pow and e.base.is_Add and e.exp.is_Integer and abs(e.exp) > 40)


def _is_composite(base: Expr) -> bool:
    return bool(base.is_Add or base.is_Mul or base.is_Rational or base.is_Pow) and not _is_high(base)


class Ring:
    """The polynomials in which some expressions can be written."""

    def __init__(self, exprs: Iterable[Expr]) -> None:
        self.roots: dict[tuple[Expr, Expr], int] = {}
        for e in exprs:
            self._scan(e)
        self.fractions: dict[Expr, Fraction] = {}
        keys = sorted(self.roots, key=_order)
        self.atoms = [_root(*key, self.roots[key]) for key in keys]
        self.ring = _ring(max(len(keys), 1))
        self.generators = dict(zip(keys, self.ring.gens, strict=False))

    def _scan(self, e: Expr) -> None:
        if e.is_Add or e.is_Mul:
            for arg in e.args:
                self._scan(arg)
        elif not e.is_Rational:
            for base, unit, k in _pieces(e):
                if unit is S.One and _is_composite(base) and base is not e:
                    self._scan(base)
                    if k.is_Integer:
                        continue
                self.roots[base, unit] = lcm(self.roots.get((base, unit), 1), k.q)

    def fraction(self, e: Expr) -> Fraction:
        if e not in self.fractions:
            self.fractions[e] = self._fraction(e)
        return self.fractions[e][0], dict(self.fractions[e][1])

    def _fraction(self, e: Expr) -> Fraction:
        if e.is_Rational:
            return self.ring(QQ(e.p, e.q)), {}
        if e.is_Add:
            return self._add([self.fraction(arg) for arg in e.args])
        parts = [self.fraction(arg) for arg in e.args] if e.is_Mul else list(self._powers(e))
        top, bottom = reduce(mul, (numerator for numerator, _ in parts)) if parts else self.ring.one, dict[Poly, int]()
        for _, denominator in parts:
            for p, k in denominator.items():
                bottom[p] = bottom.get(p, 0) + k
        return top, bottom

    def _powers(self, e: Expr) -> Iterator[Fraction]:
        for base, unit, k in _pieces(e):
            if unit is S.One and _is_composite(base):
                whole = k.p // k.q
                yield self._power(self.fraction(base), whole)
                k -= whole
            if k:
                generator, times = self.generators[base, unit], int(k * self.roots[base, unit])
                yield (generator**times, {}) if times > 0 else (self.ring.one, {generator: -times})

    def _power(self, f: Fraction, k: int) -> Fraction:
        if k >= 0:
            return (f[0] ** k, {p: j * k for p, j in f[1].items()}) if k else (self.ring.one, {})
        if not f[0]:
            raise ZeroDivisionError
        constant, parts = _factor(f[0])
        return (self.multiply(f[1]) / constant) ** -k, {p: -j * k for p, j in parts.items()}

    def _add(self, fractions: list[Fraction]) -> Fraction:
        common: dict[Poly, int] = {}
        for _, bottom in fractions:
            for p, k in bottom.items():
                common[p] = max(common.get(p, 0), k)
        tops = (self.multiply({p: k - bottom.get(p, 0) for p, k in common.items()}, top) for top, bottom in fractions)
        return reduce(add, tops), common

    def multiply(self, parts: dict[Poly, int], start: Poly = None) -> Poly:
        result = self.ring.one if start is None else start
        for p, k in parts.items():
            result = result * (p if k == 1 else p**k) if k else result
        return result

    def monomial(self, exponents: tuple[int, ...]) -> Expr:
        return Mul(*(a**k for a, k in zip(self.atoms, exponents, strict=False) if k))

    def expression(self, p: Poly) -> Expr:
        return Add(
            *(
                Mul(QQ.to_sympy(c), *(a if k == 1 else a**k for a, k in zip(self.atoms, m, strict=False) if k))
                for m, c in p.items()
            )
        )


@lru_cache(maxsize=5000)
def ring_of(e: Expr) -> Ring:
    return Ring([e])


def _factor(p: Poly) -> tuple[Any, dict[Poly, int]]:
    """The content, and the irreducible factors with whole coefficients and a positive lead."""
    ring = p.ring
    lowest = tuple(map(min, zip(*p.keys(), strict=True)))
    parts = {g: k for g, k in zip(ring.gens, lowest, strict=True) if k}
    constant = p.content() if p.LC > 0 else -p.content()
    p = p.quo_term((lowest, constant))
    if p.is_ground:
        return constant, parts
    degrees = p.degrees()
    found = None
    for i in (i for i, d in enumerate(degrees) if d == 1):  # a·g + b is irreducible but for gcd(a, b)
        a, b = p.coeff_wrt(i, 1), p.coeff_wrt(i, 0)
        common = ring.one if min(len(a), len(b)) == 1 else a.gcd(b)
        if common.is_ground:
            return constant, parts | {p: 1}
        found = [(common, 1), (p.exquo(common), 1)]
        break
    if found is None:
        used = [i for i, d in enumerate(degrees) if d]
        if sum(degrees) > 60:
            return constant, parts | {p: 1}
        small = _ring(len(used))({tuple(m[i] for i in used): c for m, c in p.items()})
        scale, pieces = small.factor_list()
        for q, k in pieces:
            wide = ring(
                {tuple(dict(zip(used, m, strict=True)).get(i, 0) for i in range(ring.ngens)): c for m, c in q.items()}
            )
            content = wide.content() if wide.LC > 0 else -wide.content()
            scale, parts[wide.quo_ground(content)] = scale * content**k, k
        return constant * scale, parts
    for q, _ in found:
        scale, more = _factor(q)
        constant *= scale
        for r, k in more.items():
            parts[r] = parts.get(r, 0) + k
    return constant, parts


def _has_whole_root(ring: Ring, p: Poly) -> bool:
    """Whether p holds a power such as sqrt(1 + u)², which the ring does not know to be 1 + u."""
    return any(
        unit is S.One and _is_composite(base) and p.degree(g) >= ring.roots[base, unit]
        for (base, unit), g in ring.generators.items()
    )


@lru_cache(maxsize=20000)
def factors(e: Expr) -> tuple[Expr, tuple[tuple[Expr, int], ...]]:
    """A rational number, and the irreducible factors of e with their whole exponents."""
    if e.is_Rational or e.has(S.Infinity, S.NegativeInfinity, S.NaN, S.ComplexInfinity):
        return (e, ()) if e.is_Rational else (S.One, ((e, 1),))
    if e.is_Mul:
        parts = [factors(arg) for arg in e.args]
        return Mul(*(c for c, _ in parts)), _merge(f for _, found in parts for f in found)
    if e.is_Pow and e.exp.is_Integer:
        constant, found = factors(e.base)
        return constant**e.exp, tuple((f, k * int(e.exp)) for f, k in found)
    if not e.is_Add:
        return S.One, ((e, 1),)
    ring = ring_of(e)
    top, bottom = ring.fraction(e)
    if not top:
        return S.Zero, ()
    below = [(ring.expression(p), -k) for p, k in bottom.items()]
    if _has_whole_root(ring, top) and (again := ring.expression(top)) != e:
        constant, found = factors(again)
        return constant, _merge([*found, *below]) if constant else ()
    for p in bottom:  # cancelling first leaves less to factor
        while len(p) > 1 and bottom[p] and not (division := top.div(p))[1]:
            top, bottom[p] = division[0], bottom[p] - 1
    scale, above = _factor(top)
    signed = [*above.items(), *((p, -k) for p, k in bottom.items())]
    return QQ.to_sympy(scale), _merge((ring.expression(p), k) for p, k in signed)


def _merge(found: Iterable[tuple[Expr, int]]) -> tuple[tuple[Expr, int], ...]:
    merged: dict[Expr, int] = {}
    for f, k in found:
        merged[f] = merged.get(f, 0) + k
    return tuple((f, k) for f, k in merged.items() if k)


def factor(e: Expr) -> Expr:
    constant, found = factors(e)
    return Mul(constant, *(f**k for f, k in found))


def vanishes(e: Expr) -> bool:
    """Whether e is zero as a rational function."""
    if e.is_Atom:
        return bool(e == 0)
    ring = ring_of(e)
    top = ring.fraction(e)[0]
    return not top or (_has_whole_root(ring, top) and factors(e)[0] == 0)
