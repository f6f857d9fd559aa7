"""Derivatives, without the questions about each part that make SymPy's slow."""

from sympy import Add, Expr, Mul, Pow, S, Symbol, ceiling, cos, exp, floor, log, tan

from .algebra import refine
from .domain import Domain
from .nodes import Ind, Total


def derivative(e: Expr, *symbols: Symbol) -> Expr:
    for s in symbols:
        e = _slope(e, s)
    return e


def unbroken(e: Expr, s: Symbol, dom: Domain) -> bool:
    """Whether e is shown to have no pole or jump in the range of s."""
    poles = [p.base for p in e.atoms(Pow) if p.exp.is_negative] + [cos(t.args[0]) for t in e.atoms(tan)]
    return not any(j.has(s) for j in e.atoms(Ind, floor, ceiling)) and all(dom.direction(p) for p in poles if p.has(s))


def monotone(e: Expr, s: Symbol, dom: Domain) -> int:
    """1 or -1 if e is shown to rise or to fall throughout the range of s; else 0."""
    return dom.direction(refine(derivative(e, s), dom)) if unbroken(e, s, dom) else 0


def _slope(e: Expr, s: Symbol) -> Expr:
    if e.is_Atom:
        return S.One if e == s else S.Zero
    if e.is_Add:
        return Add(*(_slope(term, s) for term in e.args))
    if e.is_Mul:
        slopes = [_slope(f, s) for f in e.args]
        return Add(*(Mul(*e.args[:i], d, *e.args[i + 1 :]) for i, d in enumerate(slopes) if d is not S.Zero))
    if not (e.is_Pow or isinstance(e, exp | log | Total)):
        return e.diff(s) if e.has(s) else S.Zero
    inner = _slope(e.args[0], s)
    if e.is_Pow:
        growth = _slope(e.exp, s)
        return (
            e * ((growth and growth * log(e.base)) + (inner and inner * e.exp / e.base)) if inner or growth else S.Zero
        )
    return inner and (e * inner if isinstance(e, exp) else inner / e.args[0] if isinstance(e, log) else e.of(inner))
