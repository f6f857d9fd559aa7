"""Limits, by continuity and by rates of growth."""

import sympy as sp
from sympy import Add, Expr, Mul, Pow, S, Symbol, exp, log, oo

from .algebra import coefficients, collect, combine, linear, powers, product, refine
from .domain import Domain
from .errors import Stuck
from .nodes import Cdf, Reducer, dummy
from .ring import factor, factors
from .solve import UNFINISHED, ask_sympy


def limit(e: Expr, s: Symbol, end: Expr, dom: Domain, patient: bool = True) -> Expr:
    """The limit of e as s goes to an end of its range in the domain."""
    e = refine(e, dom)
    for form in (lambda: e, lambda: product(powers(e, dom)), lambda: combine(collect(e, [s], dom))):
        if (value := _approach(form(), s, end, dom)) is not None:
            return value if value in (oo, -oo) else refine(value, dom)
    if not patient:
        raise Stuck("a limit is indeterminate")
    bases = (p.base for p in e.atoms(Pow) if p.exp.has(s) and not dom.positive(p.base))
    if any((last := _approach(base, s, end, dom)) is None or not dom.positive(last) for base in bases):
        raise Stuck("a limit depends on the sign and the size of a base that is raised to a growing power")
    side = "-" if end != -oo and (end == oo or dom.at_most(s, end)) else "+"
    value = ask_sympy(lambda f, a: sp.limit(f, s, a, side), [e, end], s, dom)
    if value.has(oo, -oo) and value not in (oo, -oo):
        raise Stuck("a limit depends on a sign that is not known")
    return value


def _approach(e: Expr, s: Symbol, end: Expr, dom: Domain) -> Expr | None:
    """The limit by continuity and by rates of growth; None for an indeterminate form."""
    if s not in e.free_symbols or e == s:
        return end if e == s else e
    if isinstance(e, sp.Piecewise | Reducer) or not all(isinstance(a, Expr) for a in e.args):
        return None
    parts: list[Expr] = [
        a if isinstance(e, Cdf) and a is e.args[0] and not a.has(s) else _approach(a, s, end, dom) for a in e.args
    ]
    if any(p is None for p in parts):
        return None
    parts = [S.Zero if p.is_Add and factors(p)[0] == 0 else p for p in parts]
    infinite = [p for p in parts if p in (oo, -oo)]
    if e.is_Add and len(set(infinite)) < 2:
        return infinite[0] if infinite else Add(*parts)
    if e.is_Mul and infinite and 0 not in parts:
        finite = Mul(*(p for p in parts if p not in infinite))
        side = dom.direction(finite) or (
            dom.direction(product(powers(refine(exp(finite), dom), dom)) - 1) if finite.has(log) else 0
        )
        return side * Mul(*infinite) if side else None
    if e.is_Add or (e.is_Mul and infinite):
        return _dominant(e, s, end, dom)
    if e.is_Pow and (infinite or parts[0] == 0):
        base, k = parts
        rate = (
            dom.signs(k)
            if base in (oo, -oo)
            else dom.signs(-k)
            if base == 0
            else dom.signs((base - 1) * (1 if k == oo else -1))
        )
        side = dom.direction(e)
        if base not in (oo, -oo, 0) and not dom.positive(base + 1 if k == oo else base):
            return None  # its sign may alternate
        return S.Zero if rate == {-1} else side * oo if rate == {1} and side else None
    if isinstance(e, log) and parts[0] == 0:
        return -oo
    if isinstance(e, sp.floor | sp.ceiling) and not infinite and not (parts[0].is_number and not parts[0].is_integer):
        if not (side := dom.direction(e.args[0] - parts[0])) or not dom.is_integer(parts[0]):
            return None  # at a jump, the side from which it comes decides
        return parts[0] + (side if (side > 0) == isinstance(e, sp.ceiling) else 0)
    if isinstance(e, sp.sign) and not dom.nonzero(parts[0]):
        return None
    value = e.func(*parts)
    return None if value.has(*UNFINISHED) or (value.has(oo, -oo) and value not in (oo, -oo)) else value


def _dominant(e: Expr, s: Symbol, end: Expr, dom: Domain) -> Expr | None:
    """Exponentials outgrow powers, and powers outgrow logarithms."""
    if end not in (oo, -oo) and end != 0:  # in the distance from the end
        h, side = dummy("h"), -1 if dom.at_most(s, end) else 1
        near = (
            dom.without(s)
            .between(h, S.Zero, oo)
            .assume(*(f.xreplace({s: end + side * h}) for f in dom.facts if f.has(s)))
        )
        return _dominant(refine(e.xreplace({s: end + side * h}), near), h, S.Zero, near)
    order, lead, decay = S.Zero, S.One, S.Zero
    logs, gammas = False, S.Zero
    for base, k in powers(e, dom).items():
        c = coefficients(base, s, dom)
        if not base.has(s):
            if k.has(s) and not dom.positive(base):
                return None
            decay += k * log(base) if k.has(s) else 0
            lead *= 1 if k.has(s) else base**k
        elif isinstance(base, log) and coefficients(base.args[0], s, dom) and not k.has(s):
            logs = True
        elif isinstance(base, sp.gamma) and end == oo and not (shift := base.args[0] - s).has(s) and not k.has(s):
            order, gammas = order + shift * k, gammas + k  # Γ(s + a) is near Γ(s)·sᵃ
        elif c and end == oo and (growth := linear(k, s, dom)):  # (a·sʲ + b·sʲ⁻¹ + ...)ᵏ is near aᵏ·sʲᵏ·exp(kb/(as))
            order, decay = order + (len(c) - 1) * k, decay + k * log(c[-1]) + growth[1] * c[-2] / c[-1]
        elif c and not k.has(s):
            j = len(c) - 1 if end != 0 else next(j for j, a in enumerate(c) if a != 0)
            order, lead = order + j * k * (1 if end != 0 else -1), lead * (c[j] * (-1 if end == -oo else 1) ** j) ** k
        elif (
            not k.has(s)
            and base != e
            and (value := _approach(base, s, end, dom)) is not None
            and value not in (oo, -oo)
            and dom.positive(value)
        ):
            lead *= value**k
        else:
            return None
    order, decay = factor(order), combine(collect(refine(decay, dom), [s], dom))
    if order.has(s) or gammas != 0:
        return None
    if end == oo and decay.has(log(s)) and decay != e:  # a term linear in s outgrows every power of log s
        terms = collect(decay, [s], dom)
        if s in terms and all(powers(t, dom).keys() <= {log(s)} for t in terms if t != s) and dom.nonzero(terms[s]):
            return (
                S.Zero
                if dom.negative(terms[s])
                else dom.direction(e) * oo
                if dom.positive(terms[s]) and dom.direction(e)
                else None
            )
    rate = _approach(decay, s, end, dom) if decay != e else None
    if rate in (oo, -oo) and not decay.has(log(s)):
        return S.Zero if rate == -oo else dom.direction(e) * oo if dom.direction(e) else None
    if rate is None or rate in (oo, -oo):
        return None
    if dom.negative(order):
        return S.Zero
    if order == 0 and not logs:
        return lead * exp(rate)
    side = dom.direction(e) or (0 if logs or end == 0 else dom.direction(lead))
    return side * oo if dom.positive(order) and side else None
