"""Normal forms. Each identity is applied only where the signs that it needs are proved."""

from collections.abc import Callable, Collection
from functools import wraps
from itertools import combinations
from typing import Any

from sympy import (
    Abs,
    Add,
    And,
    Basic,
    Expr,
    FallingFactorial,
    Max,
    Min,
    Mul,
    Or,
    Piecewise,
    Pow,
    RisingFactorial,
    S,
    Symbol,
    atanh,
    beta,
    binomial,
    catalan,
    ceiling,
    cosh,
    erf,
    erfc,
    exp,
    expand_mul,
    factorial,
    factorrat,
    floor,
    gamma,
    log,
    loggamma,
    polygamma,
    sech,
    sign,
    sinh,
    sqrt,
    tanh,
)
from sympy.core.relational import Relational

from .domain import Domain
from .errors import Stuck
from .nodes import Ind, Law, Phi, Reducer, Weight, is_observation, outermost
from .ring import Ring, factor, factors, vanishes

Powers = dict[Expr, Expr]
MOST_TERMS = 2000


def remembered(f: Callable[..., Any]) -> Callable[..., Any]:
    """Keeps each value of f(..., domain) with the domain."""

    @wraps(f)
    def kept(*args: Any) -> Any:
        memo, key = args[-1].memo, (f, *args[:-1])
        if (value := memo.get(key, key)) is key:
            value = memo[key] = f(*args)
        return value

    return kept


DEFINITIONS: dict[type, Callable[..., Expr]] = {
    factorial: lambda k: gamma(k + 1),
    binomial: lambda m, k: gamma(m + 1) / (gamma(k + 1) * gamma(m - k + 1)),
    beta: lambda a, b: gamma(a) * gamma(b) / gamma(a + b),
    RisingFactorial: lambda a, k: gamma(a + k) / gamma(a),
    FallingFactorial: lambda a, k: gamma(a + 1) / gamma(a - k + 1),
    catalan: lambda k: gamma(2 * k + 1) / (gamma(k + 1) * gamma(k + 2)),  # SymPy turns B(k, k + 1) into this
    loggamma: lambda a: log(gamma(a)),
    erf: lambda z: 2 * Phi(sqrt(2) * z) - 1,
    erfc: lambda z: 2 - 2 * Phi(sqrt(2) * z),
    cosh: lambda u: (exp(u) + exp(-u)) / 2,
    sinh: lambda u: (exp(u) - exp(-u)) / 2,
    sech: lambda u: 2 / (exp(u) + exp(-u)),
    tanh: lambda u: (exp(2 * u) - 1) / (exp(2 * u) + 1),
    atanh: lambda u: log((1 + u) / (1 - u)) / 2,
}


@remembered
def refine(e: Basic, dom: Domain) -> Expr:
    """Splits powers and logarithms of products, and settles each case that the domain decides."""
    if e.is_Atom or isinstance(e, Law | Weight):
        return e
    if isinstance(e, Piecewise):
        pieces = [(value, refine(c, dom)) for value, c in e.args]
        return Piecewise(*((refine(value, dom.assume(c)), c) for value, c in pieces if c is not S.false))
    if isinstance(e, Relational) and (verdict := dom.decide(e)) is not None:
        return S(verdict)
    args = [refine(a, dom) for a in e.args]
    u = args[0] if args else e
    if type(e) in DEFINITIONS:
        return refine(DEFINITIONS[type(e)](*args), dom)
    if isinstance(e, exp) or (e.is_Pow and not e.exp.is_Integer):
        return product(_raised(S.Exp1, u, dom) if isinstance(e, exp) else _raised(u, args[1], dom))
    if (
        isinstance(e, log)
        and u.is_Add
        and len(u.args) == 2
        and 1 in u.args
        and any(isinstance(t, exp) or isinstance(-t, exp) for t in u.args)
    ):
        return log(u)
    if isinstance(e, log):
        return logarithm(u, dom)
    if isinstance(e, Abs):
        return Mul(*(_absolute(base, dom) ** k for base, k in powers(u, dom).items()))
    if isinstance(e, sign) and dom.nonzero(u) and dom.direction(u):
        return S(dom.direction(u))
    if isinstance(e, Max | Min):
        return extreme(type(e), args, dom)
    if isinstance(e, floor | ceiling) and dom.is_integer(u):
        return u
    if isinstance(e, gamma | polygamma):
        args[-1] = expand_mul(factor(args[-1]))
    if isinstance(e, Phi):
        u = product(powers(u, dom))
        return 1 - Phi(-u) if u.could_extract_minus_sign() else Phi(u)
    if isinstance(e, Ind) and isinstance(u, And | Or) and dom.decide(u) is not None:
        return S(int(bool(dom.decide(u))))
    return e if args == list(e.args) else e.func(*args)


def _absolute(u: Expr, dom: Domain) -> Expr:
    return dom.direction(u) * u if dom.direction(u) else Abs(u)


def extreme(kind: Any, values: Collection[Expr], dom: Domain) -> Expr:
    """The Max or Min of the values, without those that cannot be it."""
    kept: list[Expr] = []
    beaten = dom.at_most if kind is Max else lambda a, b: dom.at_most(b, a)
    for v in (v for value in values for v in (value.args if isinstance(value, kind) else [value])):
        if not any(beaten(v, k) for k in kept):
            kept = [*(k for k in kept if not beaten(k, v)), v]
    return kept[0] if len(kept) == 1 else kind(*kept, evaluate=False)


def aligned(e: Expr) -> Expr:
    """Γ(a) = Γ(a + 1)/a, and likewise for ψ and log(1 + eᵘ), so that functions which are related come to agree."""
    families: dict[tuple[Expr, ...], list[Expr]] = {}
    held = {w: w for w in outermost(e, (Weight, Reducer))}
    for g in (g for g in outermost(e, (gamma, polygamma, Weight, Reducer)) if g not in held):
        constant, rest = g.args[-1].as_coeff_Add(rational=True)
        families.setdefault((*g.args[:-1], rest, constant % 1), []).append(g)
    changes = {}
    for family in (f for f in families.values() if len(f) > 1):
        top = max(family, key=lambda g: g.args[-1].as_coeff_Add()[0])
        for g in family:
            a = g.args[-1]
            if (gap := int(top.args[-1] - a)) <= 40:
                k = g.args[0]
                if isinstance(g, gamma):
                    changes[g] = top / Mul(*(a + j for j in range(gap)))
                else:
                    changes[g] = top - (-1) ** k * factorial(k) * Add(*((a + j) ** (-k - 1) for j in range(gap)))
    for g in e.atoms(log) if outermost(e, exp) else ():  # log(1 + e⁻ᵘ) = log(1 + eᵘ) − u
        growth = g.args[0] - 1
        if isinstance(growth, exp) and growth.args[0].could_extract_minus_sign() and e.has(twin := log(1 + 1 / growth)):
            changes[g] = twin + growth.args[0]
    return e.xreplace(changes | held) if changes else e


def flat(e: Expr, dom: Domain) -> Expr:
    return aligned(refine(S(e), dom))


def is_zero(e: Expr, dom: Domain) -> bool:
    return vanishes(flat(e, dom))


def product(parts: Powers) -> Expr:
    return Mul(*(base**k for base, k in parts.items()))


def _include(parts: Powers, more: Powers, times: Expr = S.One) -> None:
    for base, k in more.items():
        parts[base] = parts.get(base, S.Zero) + k * times


def _cleaned(parts: Powers) -> Powers:
    for base in [b for b in parts if b.is_Mul and -b in parts and parts[-b].is_Integer]:
        k = parts.pop(-base)
        _include(parts, {base: k, S.NegativeOne: k})
    kept = {base: k for base, k in parts.items() if base != 1 and k != 0 and not (k.is_Add and vanishes(k))}
    if S.NegativeOne in kept and kept[S.NegativeOne].is_Integer and kept[S.NegativeOne] % 2 == 0:
        del kept[S.NegativeOne]
    return kept


@remembered
def powers(e: Expr, dom: Domain) -> Powers:
    """A refined e as {base: exponent}, with irreducible bases, each made positive if its sign is known."""
    parts: Powers = {}
    if e.is_Rational and e != 0 and max(abs(e.p), e.q) < 10**12:
        return {S(p): S(k) for p, k in factorrat(e).items() if p != 1}
    if e.is_Mul:
        for arg in e.args:
            _include(parts, powers(arg, dom))
        _join_conjugates(parts, dom)
    elif isinstance(e, exp):
        return _raised(S.Exp1, e.args[0], dom)
    elif e.is_Pow:
        return _raised(e.base, e.exp, dom)
    elif e.is_Add:
        constant, found = factors(e)
        _include(parts, powers(constant, dom))
        for f, k in found:
            if not f.is_Add:
                _include(parts, powers(f, dom), S(k))
            else:
                _include(parts, {-f: S.One, S.NegativeOne: S.One} if dom.direction(f) < 0 else {f: S.One}, S(k))
    else:
        return {e: S.One}
    return _cleaned(parts)


def _join_conjugates(parts: Powers, dom: Domain) -> None:
    """(a − √b)ᵏ·(a + √b)ᵏ = (a² − b)ᵏ, which no single factorisation sees."""

    def halves(e: Expr) -> int:
        return sum(
            k.as_coeff_Mul()[0].q > 1 for k in {p.as_base_exp()[1] for p in e.atoms(Pow, exp) if not p.is_number}
        )

    for a, b in combinations([base for base in parts if base.is_Add and halves(base)], 2):
        if a in parts and b in parts and parts[a] == parts[b] and len(a.args) == len(b.args) <= 3:
            ring = Ring([a * b])
            top, bottom = ring.fraction(a * b)
            if (
                not bottom
                and len(top) <= len(a.args)
                and (joined := expand_mul(ring.expression(top))).count_ops() < a.count_ops() + b.count_ops()
            ):
                k = parts.pop(a)
                del parts[b]
                _include(parts, _raised(joined, k, dom))


def _positive_parts(e: Expr, dom: Domain) -> Powers:
    """An e ≥ 0 as a product of powers of bases that are each ≥ 0."""
    parts: Powers = {}
    unsure = S.One
    for base, k in powers(e, dom).items():
        if dom.nonnegative(base) or not dom.is_integer(k):
            _include(parts, {base: k})
        elif dom.direction(base) < 0:
            _include(parts, {-base: k})
            unsure *= S.NegativeOne**k
        elif k.is_even:
            _include(parts, {Abs(base): k})
        else:
            unsure *= base**k
    if unsure.is_Pow and unsure.exp.is_Integer:
        return _cleaned(parts | {unsure.base: unsure.exp})
    if unsure.is_Mul and len(unsure.args) == 2 and unsure.args[0] == -1 and unsure.args[1].is_Pow:
        return _cleaned(parts | {-unsure.args[1].base: unsure.args[1].exp})
    return _cleaned(parts | {unsure: parts.get(unsure, 0) + S.One})


def _raised(base: Expr, k: Expr, dom: Domain) -> Powers:
    parts: Powers = {}
    if base is S.Exp1:
        for term in Add.make_args(expand_mul(k) if k.has(log) else k):
            logs = [f for f in Mul.make_args(term) if isinstance(f, log)]
            if len(logs) == 1 and not (term / logs[0]).has(log):
                _include(parts, _raised(logs[0].args[0], term / logs[0], dom))
            else:
                _include(parts, {S.Exp1: term})
        return _cleaned(parts) if parts.keys() - {S.Exp1} else _cleaned({S.Exp1: k})
    inner = powers(base, dom) if k.is_Integer or dom.is_integer(k) else _positive_parts(base, dom)
    if not k.is_Integer and dom.is_integer(k) and not all(dom.nonnegative(b) for b in inner):
        inner = {factor(base): S.One}
    for b, j in inner.items():
        _include(parts, _raised(b, j * k, dom) if b is S.Exp1 else {b: j * k})
    return _cleaned(parts)


def logarithm(e: Expr, dom: Domain) -> Expr:
    """log e, as a sum."""
    parts = dict(_positive_parts(e, dom))
    for base in [b for b in parts if b.is_Add and len(b.args) == 2 and S.Exp1 in parts]:
        for growth in (f for t in base.args for f in Mul.make_args(t) if isinstance(f, exp)):  # eᵘ − 1 = eᵘ(1 − e⁻ᵘ)
            before, after = expand_mul(parts[S.Exp1]), expand_mul(parts[S.Exp1] + parts[base] * growth.args[0])
            if len(after.free_symbols) < len(before.free_symbols):
                parts[S.Exp1], parts[expand_mul(base / growth)] = after, parts.pop(base)
                break
    return Add(*(k if base is S.Exp1 else k * _log(base) for base, k in parts.items()))


def _log(base: Expr) -> Expr:
    """In the parameters, log|u| is written log(u²)/2, which differentiates with no sign in it."""
    if isinstance(base, Abs) and not any(is_observation(s) for s in base.atoms(Symbol)) and base.args[0].is_Add:
        return log(base.args[0] ** 2) / 2
    return log(base, evaluate=base.is_number or isinstance(base, exp))


def depends(e: Basic, variables: Collection[Symbol]) -> bool:
    return not e.free_symbols.isdisjoint(variables)


def collect(e: Expr, variables: Collection[Symbol], dom: Domain) -> dict[Expr, Expr]:
    """A refined e as Σ c·T, multiplied out: {T: c}, where c is free of the variables and T is all that is not."""
    terms = _collect(e, frozenset(variables), dom)
    return {t: c for t, c in terms.items() if not (c == 0 or (c.has(Add) and vanishes(c)))}


@remembered
def _collect(e: Expr, variables: frozenset[Symbol], dom: Domain) -> dict[Expr, Expr]:
    if not depends(e, variables):
        return {S.One: e}
    terms: dict[Expr, Expr] = {}
    if e.is_Add:
        for arg in e.args:
            _include(terms, _collect(arg, variables, dom))
        return terms
    if e.is_Mul or (e.is_Pow and e.base.is_Add and e.exp.is_Integer and 0 < e.exp <= 40):
        terms = {S.One: S.One}
        for arg in e.args if e.is_Mul else [e.base] * int(e.exp):
            before, terms = terms, {}
            for t, c in before.items():
                _include(terms, {_merged(t, u): d for u, d in _collect(arg, variables, dom).items()}, c)
            if len(terms) > MOST_TERMS:
                raise Stuck("the expression has too many terms when it is multiplied out")
        return terms
    constant, varying = S.One, S.One
    for base, k in powers(e, dom).items():
        if depends(base, variables):
            varying *= base**k
        else:
            for t, c in collect(k, variables, dom).items():
                constant, varying = (constant * base**c, varying) if t == 1 else (constant, varying * base ** (c * t))
    return {varying: constant}


def _merged(a: Expr, b: Expr) -> Expr:
    if a == 1 or b == 1:
        return a * b
    parts: Powers = {}
    for f in (*Mul.make_args(a), *Mul.make_args(b)):
        _include(parts, dict([(S.Exp1, f.args[0]) if isinstance(f, exp) else f.args if f.is_Pow else (f, S.One)]))
    return product(parts)


def combine(terms: dict[Expr, Expr]) -> Expr:
    return Add(*(c * t for t, c in terms.items()))


def coefficients(e: Expr, s: Expr, dom: Domain) -> list[Expr] | None:
    """Those of 1, s, s², ..., if e is a polynomial in the symbol s."""
    found = {}
    for t, c in collect(e, [s], dom).items():
        base, k = (s, S.Zero) if t == 1 else t.as_base_exp()
        if base != s or not k.is_Integer or k < 0:
            return None
        found[int(k)] = c
    return [found.get(k, S.Zero) for k in range(max(found, default=0) + 1)]


def linear(e: Expr, s: Expr, dom: Domain) -> tuple[Expr, Expr] | None:
    """(a, b), if e = a + b·s with b ≠ 0."""
    found = coefficients(e, s, dom)
    return (found[0], found[1]) if found and len(found) == 2 else None


def separate(e: Expr, variables: Collection[Symbol], dom: Domain) -> tuple[Expr, Powers]:
    """A refined e as a factor free of the variables, times a kernel."""
    constant, kernel = [], Powers()
    for base, k in powers(e, dom).items():
        if depends(k, variables) and not depends(base, variables):
            terms = collect(k, variables, dom)
            constant.append(base ** terms.pop(S.One, S.Zero))
            kernel |= {base: combine(terms)} if terms else {}
        elif depends(base, variables):
            kernel[base] = k
        else:
            constant.append(base**k)
    return Mul(*constant), kernel
