"""Equations and inequalities in one unknown."""

from collections.abc import Callable
from math import gcd

import sympy as sp
from sympy import Abs, Add, Basic, Expr, Max, Min, Mul, Pow, S, Symbol, exp, log, oo, sqrt
from sympy.core.relational import Relational

from .algebra import collect, combine, extreme, flat, is_zero, logarithm, powers, product, refine, remembered, separate
from .calculus import derivative
from .deadline import within
from .domain import SATISFYING, Domain
from .errors import Stuck
from .nodes import COUNTING, STANDARD_NORMAL, Cdf, Phi, Quantile, Reducer, Weight, dummy, outermost
from .ring import factor, factors, ring_of
from .spans import Bound, Span

PATIENCE = 2.0  # seconds that SymPy is given for one call


def _tangent(angle: Expr) -> Expr:
    """SymPy would write tan(19π/40) in nested roots."""
    if angle.is_number and not sp.tan(angle).is_Rational:
        return sp.sign(angle) * Weight(sp.tan(abs(angle), evaluate=False))
    return sp.tan(angle)


INVERSES: dict[type, Callable[[Expr], Expr]] = {
    log: exp, sp.atan: _tangent, sp.asin: sp.sin, sp.asinh: sp.sinh, Phi: lambda p: Quantile(STANDARD_NORMAL, p)
}  # fmt: skip
UNFINISHED = (
    sp.Integral,
    sp.Sum,
    sp.Limit,
    sp.meijerg,
    sp.AccumBounds,
    S.NaN,
    S.ComplexInfinity,
    sp.I,
    sp.exp_polar,
    sp.RootSum,
    sp.arg,
    sp.re,
    sp.Order,
)


def ask_sympy(
    task: Callable[..., Expr], exprs: list[Expr], keep: Symbol, dom: Domain, patience: float = PATIENCE
) -> Expr:
    """The one door to SymPy's general algorithms. Each symbol but `keep` goes in as its bound plus something positive."""
    hidden = {
        r: dummy("r") for e in exprs for r in outermost(e, (Reducer, Cdf, Quantile)) if keep not in r.free_symbols
    }
    there, back = {}, {}
    for s in sorted({*hidden, *(s for e in exprs for s in e.free_symbols)} - {keep}, key=str):
        lo, hi = (b.value for b in dom.spans(s)[0])
        start, side = (lo, 1) if lo.is_Rational else (hi, -1) if hi.is_Rational else (S.Zero, dom.direction(s))
        slack = sp.Dummy("p", positive=True) if side else dummy()
        there[s], back[slack] = (start + side * slack, side * (s - start)) if side else (slack, s)

    def attempt() -> Expr:
        try:
            return task(*(e.xreplace(there).replace(Phi, lambda z: (1 + sp.erf(z / sqrt(2))) / 2) for e in exprs))
        except Exception:  # SymPy's failures are of every type
            return S.NaN

    value = within(patience, attempt, lambda: S.NaN)
    value = S.NaN if value is None else refine(value.xreplace(back), dom) if not value.has(*UNFINISHED) else value
    if value.has(*UNFINISHED, sp.Piecewise):
        raise Stuck("SymPy's general algorithms found no closed form either")
    return value


@remembered
def roots(e: Expr, s: Symbol, dom: Domain) -> list[Expr]:
    """Expressions among which lie all the real solutions of e = 0 in s."""
    found: list[Expr] = []
    if any(case.has(s) for case in e.atoms(sp.Piecewise)) and isinstance(whole := sp.piecewise_fold(e), sp.Piecewise):
        left = S.true
        for value, case in whole.args:
            found += [
                r
                for r in roots(value, s, dom)
                if dom.decide(refine(S((left & case).xreplace({s: r})), dom)) is not False
            ]
            left &= ~case
        return list(dict.fromkeys(found))
    for kink in sorted((m for m in e.atoms(Max, Min) if m.has(s)), key=str)[:1]:  # it is one of its arguments
        found = [r for arg in kink.args if (branch := e.xreplace({kink: arg})).has(s) for r in roots(branch, s, dom)]
        return [r for r in dict.fromkeys(found) if not dom.nonzero(refine(e.xreplace({s: r}), dom))]
    for base, k in powers(flat(e, dom), dom).items():
        if s in base.free_symbols and not dom.negative(k) and not dom.nonzero(base):
            found += _roots(base, s, dom)
    return list(dict.fromkeys(found))


def roots_between(e: Expr, s: Symbol, lo: Expr, hi: Expr, dom: Domain) -> list[Expr]:
    """Those that may lie strictly between lo and hi."""
    return [r for r in roots(e, s, dom.between(s, lo, hi)) if not dom.outside(r, lo, hi)]


def genuine(e: Expr, at: dict[Symbol, Expr], dom: Domain) -> list[Basic]:
    """What must hold for a root that came from squaring to solve e = 0 itself."""
    if not any(p.base.has(*at) and not p.exp.is_Integer for p in e.atoms(Pow)):
        return []
    left = refine(e.xreplace(at), dom)
    for u in (a.args[0] for a in outermost(left, Abs)):
        if len(sides := [side for side in (1, -1) if is_zero(left.xreplace({Abs(u): side * u}), dom)]) == 1:
            return [sides[0] * u > 0]
    return []


def _roots(e: Expr, s: Symbol, dom: Domain) -> list[Expr]:
    ring = ring_of(e)
    top = ring.fraction(e)[0]
    inside = [i for i, a in enumerate(ring.atoms) if s in a.free_symbols and top.degree(i) > 0]
    if len(inside) == 1:
        i = inside[0]
        step = gcd(*(m[i] for m in top))
        c = [ring.expression(top.coeff_wrt(i, k)) for k in range(0, top.degree(i) + 1, step)]
        if len(c) <= 3:
            values = [-c[0] / c[1]] if len(c) == 2 else _quadratic(c[0], c[1], c[2], dom)
            values = [r for v in values for r in _radicals(factor(v), step, ring.atoms[i], dom)]
            return [r for v in values for r in _undo(ring.atoms[i], v, s, dom)]
    terms = collect(e, [s], dom)
    varying = [t for t in terms if t != 1]
    if len(inside) > 1 and all(isinstance(t, log) for t in varying):  # log a − log b = c
        scale = terms[varying[0]]
        weights = [factor(terms[t] / scale) for t in varying]
        whole = Mul(*(t.args[0] ** w for t, w in zip(varying, weights, strict=True)))
        if all(w.is_Rational for w in weights):
            return roots(whole - exp(-terms.get(S.One, 0) / scale), s, dom)
    if len(inside) > 1 and S.One in terms:  # one power, which multiplying out has spread over several terms
        scale, kernel = separate(combine({t: terms[t] for t in varying}), [s], dom)
        if len(kernel) == 1 and (power := product(kernel)).is_Pow and not power.exp.has(s) and dom.positive(power.base):
            return _undo(power, factor(-terms[S.One] / scale), s, dom)
    if len(inside) > 1 and len(terms) == 2:  # a product of powers is a constant
        (a, p), (b, q) = terms.items()
        logs = collect(logarithm(a / b, dom), [s], dom)
        if len(logs.keys() - {S.One}) == 1 and dom.nonnegative(a / b):
            return [] if dom.nonnegative(q / p) else roots(combine(logs) - log(-q / p), s, dom)
        ratio = powers(a / b, dom)
        k = next(iter(ratio.values()))
        if (
            not k.has(s)
            and k not in (1, -1)
            and all(factor(j / k).is_Integer for j in ratio.values())
            and dom.nonnegative(a / b)
        ):
            return roots(product({base: factor(j / k) for base, j in ratio.items()}) - (-q / p) ** (1 / k), s, dom)
    for i in inside:  # a + b·√c = 0, whose square may have more roots
        if len(inside) > 1 and ring.atoms[i].is_Pow and ring.atoms[i].exp == S.Half and top.degree(i) == 1:
            a, b = (ring.expression(top.coeff_wrt(i, k)) for k in (0, 1))
            return [
                r for r in roots(a**2 - b**2 * ring.atoms[i].base, s, dom) if not dom.positive((a * b).xreplace({s: r}))
            ]
    raise Stuck("the equation has no solution in closed form")


def _quadratic(c: Expr, b: Expr, a: Expr, dom: Domain) -> list[Expr]:
    square = factor(b**2 - 4 * a * c)
    if dom.negative(square):
        return []
    root = refine(sqrt(square), dom).replace(Abs, lambda u: u)  # both signs are taken
    return [(-b + side * root) / (2 * a) for side in (1, -1)]


def _radicals(value: Expr, k: int, atom: Expr, dom: Domain) -> list[Expr]:
    if k == 1:
        return [value]
    if k % 2:
        side = dom.direction(value) or dom.direction(atom)
        return [side * (side * value) ** (S.One / k) if side else sp.sign(value) * Abs(value) ** (S.One / k)]
    sides = [side for side in (1, -1) if side in dom.signs(atom)]
    return [] if dom.negative(value) else [side * value ** (S.One / k) for side in sides]


def _undo(atom: Expr, value: Expr, s: Symbol, dom: Domain) -> list[Expr]:
    """The solutions of atom = value."""
    if atom == s:
        return [refine(value, dom)]
    if not dom.signs(atom) & dom.signs(value):
        return []
    if isinstance(atom, exp):
        return roots(atom.args[0] - log(value), s, dom)
    if isinstance(atom, Pow) and atom.base.has(s) != atom.exp.has(s):
        base, k = atom.args
        return roots(k * log(base) - log(value) if k.has(s) else base - value ** (1 / k), s, dom)
    if isinstance(atom, Abs):
        return [*roots(atom.args[0] - value, s, dom), *roots(atom.args[0] + value, s, dom)]
    if isinstance(atom, Cdf) and not atom.args[0].has(s) and atom.args[0].name not in COUNTING:
        return roots(atom.args[1] - Quantile(atom.args[0], value), s, dom)
    if type(atom) in INVERSES:
        return roots(atom.args[0] - INVERSES[type(atom)](value), s, dom)
    if isinstance(atom, sp.cos | sp.sin | sp.tan):  # on the principal branch, if the angle keeps to it
        u, start = atom.args[0], S.Zero if isinstance(atom, sp.cos) else -sp.pi / 2
        if dom.nonnegative(u - start) and dom.nonnegative(start + sp.pi - u):
            return roots(u - {sp.cos: sp.acos, sp.sin: sp.asin, sp.tan: sp.atan}[type(atom)](value), s, dom)
    raise Stuck("the equation has no solution in closed form")


def as_bound(condition: Basic, s: Symbol, dom: Domain) -> tuple[int, Bound]:
    """An inequality as s > bound (1) or s < bound (-1). The domain need not hold the inequality."""
    if isinstance(condition, sp.Gt | sp.Ge | sp.Lt | sp.Le):
        gap = refine(condition.gts - condition.lts, dom)
        core, signs = dom.essence(gap, frozenset({1}))
        for g in (gap, core * max(signs)):
            if (
                (side := dom.direction(derivative(g, s)))
                and len(found := roots(g, s, dom) or roots(g, s, dom.without(s))) == 1
                and _unbroken(g, s, found[0], dom)
            ):
                return side, Bound(found[0], isinstance(condition, sp.Ge | sp.Le))
    raise Stuck("an inequality could not be solved")


def _unbroken(g: Expr, s: Symbol, root: Expr, dom: Domain) -> bool:
    """Whether no pole lies in the range, or between the range and the root."""
    poles = [f for f, k in factors(g)[1] if k < 0 and f.has(s)]
    return all((way := dom.direction(f)) and dom.direction(f.xreplace({s: root})) == way for f in poles)


def solved(condition: Basic, dom: Domain) -> Basic:
    """The condition as a book would print it: `a > 1`, and not `(a - 1)/a > 0`. The domain must not hold it."""
    if not isinstance(condition, Relational):
        return condition
    core, signs = dom.essence(condition.lhs - condition.rhs, SATISFYING[type(condition)])
    if core.is_number:
        return S(dom.signs(core) <= signs)
    kind = next(k for k, v in SATISFYING.items() if v == signs)
    if core.could_extract_minus_sign() or (
        core.is_Add and all(t.is_number or t.could_extract_minus_sign() for t in core.args)
    ):
        core, kind = -core, kind(0, 1, evaluate=False).reversed.func
    constant, rest = core.as_coeff_Add()
    scale, atom = rest.as_coeff_Mul()
    if not atom.is_Add and not atom.is_number:
        bound = -constant / scale
        if dom.is_integer(atom) and kind is sp.Gt:
            return sp.Ge(atom, sp.floor(bound) + 1, evaluate=False)
        return kind(atom, bound, evaluate=False)
    right = -Add(*(t for t in Add.make_args(core) if t.could_extract_minus_sign()))
    return kind(core + right, right, evaluate=False)


def extent(s: Symbol, dom: Domain) -> Span:
    """The interval that the facts leave to s, when all else is fixed."""
    ends: dict[int, list[Bound]] = {1: [Bound(-oo)], -1: [Bound(oo)]}
    known = dom.without(s)
    facts = [f for f in dom.facts if isinstance(f, Relational) and s in f.free_symbols and not isinstance(f, sp.Ne)]
    for fact in sorted(facts, key=lambda f: (s not in f.args, len(f.free_symbols))):
        if known.decide(fact) is not True:
            side, bound = as_bound(fact, s, known)
            ends[side].append(bound)
            known = known.assume(fact)
    rest = dom.without(s)
    lo, hi = (extreme(kind, [b.value for b in ends[side]], rest) for side, kind in ((1, Max), (-1, Min)))
    closed = [all(b.closed for b in ends[side] if b.value == end) for side, end in ((1, lo), (-1, hi))]
    return Span(Bound(lo, closed[0]), Bound(hi, closed[1]))
