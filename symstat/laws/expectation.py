"""Expectations, variances and distribution functions of one observation."""

from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from sympy import Abs, Add, Expr, S, Symbol, Tuple, oo

from ..core.algebra import coefficients, collect, refine
from ..core.errors import Divergent, Stuck
from ..core.model import Density, Piece
from ..core.nodes import Ind, Law, Weight, fresh, strict, symbol, value_at
from ..core.steps import Tex, Work
from ..core.tidy import simplify, size, tidy
from .integrate import integrate, kinks
from .lines import instance


def capital(e: Expr, x: Symbol) -> Expr:
    """For display: the random variable, in place of its value."""
    return e.xreplace({x: symbol(x.name.upper())}) if x.is_Symbol and x.name in ("x", "y", "t", "u", "v", "w") else e


def mean_of(g: Expr, x: Symbol, given: str = "") -> Tex:
    condition = rf" \mid {given}" * bool(given)
    if isinstance(g, Ind):
        return Tex(rf"P\left(#{condition}\right)", capital(g.args[0], x))
    return Tex(rf"\mathbb{{E}}\left[#{condition}\right]", capital(g, x))


def mass(density: Density, work: Work, g: Expr = S.One, label: Tex | None = None) -> Expr:
    """∫ g·f over the support."""
    x = density.variable
    points = [p for p in density.pieces if p.is_point]
    values = [refine(value_at(g * p.formula, x, p.lo), work.dom.without(x)) for p in points]
    if any(v.has(S.NaN) for v in values):
        raise Stuck("the function has an indeterminate form at a value that has positive probability")
    if any(v.has(S.ComplexInfinity, oo, -oo) for v in values):
        raise Divergent("the function is not finite at a value that has positive probability")
    ranges = [p for p in density.pieces if not p.is_point]
    alone = len(density.pieces) == len(ranges) == 1
    values += [integrate(g * p.formula, x, p.lo, p.hi, work, label if alone else None, p.discrete) for p in ranges]
    if alone:
        return values[0]
    value = simplify(Add(*values), work.dom)
    work.show(*[label] * bool(label), Add(*(v for v in values if v != 0), evaluate=False), value)
    return value


def expect(g: Expr, density: Density, work: Work) -> Expr:
    """E g(X). A polynomial goes by its moments, and nothing is derived twice."""
    x = density.variable
    if x not in g.free_symbols:
        return g
    weights = coefficients(g, x, work.dom)
    if weights is not None and g != x ** (len(weights) - 1):
        value = simplify(Add(*(c * expect(x**k, density, work) for k, c in enumerate(weights) if c != 0)), work.dom)
        work.say("By linearity,").show(mean_of(g, x, work.given), value)
        return value
    if g.has(Abs) and len(terms := collect(g, [x], work.dom)) > 1 and all(work.dom.nonnegative(t) for t in terms):
        with suppress(Divergent):
            return simplify(Add(*(c * expect(t, density, work) for t, c in terms.items())), work.dom)
    if len(density.pieces) == 1 and density.formula.is_Add and density.formula.has(Weight):
        return Add(*(w * expect(g, density.map(lambda _: f), work) for f, w in _parts(density.formula)))
    if density.law is not None and any(size(a) > 12 for a in density.law.arguments):
        return _in_short(g, density, work)
    key, memo = ("expect", g, density, work.given), work.dom.memo
    if key not in memo:
        sheet = work.aside()
        try:
            memo[key] = mass(density, sheet, g, mean_of(g, x, work.given)), sheet
        except Divergent:
            work.steps += sheet.steps
            raise
    work.adopt(memo[key][1])
    return memo[key][0]


def _parts(mixture: Expr) -> list[tuple[Expr, Expr]]:
    return [term.as_independent(Weight, as_Add=False) for term in mixture.args]


def _in_short(g: Expr, density: Density, work: Work) -> Expr:
    """With a letter for each long argument of a named law."""
    assert density.law is not None
    taken = {s for e in (g, density.formula, *work.dom.facts) for s in e.atoms(Symbol)}
    long = [a for a in density.law.arguments if not a.is_Atom]
    letters = {a: fresh(f"a{i + 1} b{i + 1} c{i + 1}", taken) for i, a in enumerate(long)}
    line, back = (
        instance(Law(density.law.name, *(letters.get(a, a) for a in density.law.arguments)), density.variable),
        {s: a for a, s in letters.items()},
    )
    known = [s * work.dom.direction(a) > 0 for a, s in letters.items() if len(work.dom.signs(a)) == 1]
    sheet = work.aside(work.dom.assume(*(strict(f) for f in line.facts if f.has(*back)), *known))
    value = expect(
        g, line.density, sheet.say("Write $#$.", [Tex("# = #", s, tidy(a, work.dom)) for a, s in letters.items()])
    )
    conditions = [c.xreplace(back) for c in sheet.conditions]
    if any(work.dom.decide(c) is False for c in conditions):
        raise Divergent("the integral diverges for these arguments")
    work.require(*conditions)
    work.steps += [s for s in sheet.steps if s not in work.steps]
    work.by_sympy |= sheet.by_sympy
    return refine(value.xreplace(back), work.dom)


def covariance(g: Expr, h: Expr, density: Density, work: Work) -> Expr:
    x = density.variable
    if x not in g.free_symbols or x not in h.free_symbols:
        return S.Zero
    means = expect(g, density, work) * expect(h, density, work)
    return simplify(expect(g * h, density, work) - means, work.dom)


def _up_to(density: Density, piece: Piece, work: Work) -> Expr:
    """P(X ≤ x), for an x that lies in the given piece."""
    x = density.variable
    t = fresh("t s u w", density.free_symbols | {x} | {s for f in work.dom.facts for s in f.free_symbols})
    at, sheet = (piece.lo, work.aside()) if piece.is_point else (x, work.aside(piece.inside(x, work.dom)))
    before = [p for p in density.pieces if p is not piece and work.dom.at_most(p.hi, piece.lo)]
    parts = Density(x, (*before, replace(piece, hi=at))).map(lambda f: f.xreplace({x: t}))
    value = mass(replace(parts, variable=t), sheet, label=Tex("F(#)", at))
    work.adopt(sheet)
    return value


def cdf(density: Density, work: Work) -> Density:
    """The distribution function, piece by piece. Intervals are cut at each kink and each atom."""
    x, pieces = density.variable, list[Piece]()
    atoms = Add(*(Abs(x - p.lo, evaluate=False) for p in density.pieces if p.is_point))
    for p in density.pieces:
        if p.discrete or not (p.formula + atoms).has(Abs):
            pieces.append(p)
        else:
            ends = [p.lo, *kinks(Tuple(p.formula, atoms), x, p.lo, p.hi, work.dom), p.hi]
            pieces += [Piece(refine(p.formula, work.dom.between(x, a, b)), a, b) for a, b in pairwise(ends)]
    return Density(x, tuple(replace(p, formula=_up_to(Density(x, tuple(pieces)), p, work)) for p in pieces))
