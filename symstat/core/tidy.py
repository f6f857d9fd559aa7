"""The form in which a textbook would print an expression."""

from collections.abc import Collection
from functools import lru_cache
from itertools import combinations

from sympy import (
    Add,
    Basic,
    Expr,
    Mul,
    Piecewise,
    S,
    Symbol,
    beta,
    binomial,
    exp,
    expand_mul,
    factorial,
    gamma,
    log,
    oo,
)
from sympy.core.relational import Relational

from .algebra import Powers, collect, flat, linear, powers, product, remembered
from .domain import Domain
from .nodes import (
    Greatest,
    Ind,
    Law,
    Least,
    Mean,
    Product,
    Quantile,
    Reducer,
    Total,
    Weight,
    dummy,
    outermost,
    put,
    rows_in,
)
from .ring import factor, factors, ring_of
from .sample import gather
from .sizes import written


@lru_cache(maxsize=20000)
def size(e: Basic) -> float:
    """Roughly, how much ink the expression takes."""
    if e.is_Atom:
        ink = len(f"{written(e.p)}/{written(e.q)}".removesuffix("/1")) if e.is_Rational else 1
        return 0.3 if e == -1 else 1 + (ink - 1) / 5
    if isinstance(e, Weight):
        return 2
    if isinstance(e, Reducer):
        return size(e.term) + (0 if isinstance(e, Mean) and e.term.is_Symbol else 2.2 if isinstance(e, Mean) else 1)
    return sum(map(size, e.args)) + (len(e.args) - 1 if e.is_Add else 0.1 if e.is_Mul or e.is_Pow else 1)


def simplify(e: Expr, dom: Domain) -> Expr:
    """A short form that is still flat, for going on with."""
    return _short(flat(e, dom), dom)


def _is_plain(e: Basic) -> bool:
    """A product of whole powers of symbols and sums over the sample, which has one form only."""
    if e.is_Mul:
        return all(map(_is_plain, e.args))
    return e.is_Atom or isinstance(e, Reducer | Weight) or e.is_Pow and e.exp.is_Integer and _is_plain(e.base)


@remembered
def _short(e: Basic, dom: Domain) -> Expr:
    if _is_plain(e) or e.has(S.NaN, S.ComplexInfinity):
        return e
    if isinstance(e, Piecewise):
        return Piecewise(*((_short(value, dom.assume(c)), c) for value, c in e.args))
    if not (e.is_Add or e.is_Mul or e.is_Pow or isinstance(e, exp)) or e.has(oo, -oo):
        return e.func(*(_short(a, dom) for a in e.args)) if not isinstance(e, Relational) else e
    if e.has(Piecewise):
        e = e.xreplace({p: _short(p, dom) for p in outermost(e, Piecewise)})
    forms = [_factored(e, dom)]
    if e.is_Add and forms[0].has(Add):
        forms += [Add(*(_short(t, dom) for t in e.args)), _by_functions(e, dom)]
    elif e.is_Mul and any(a.is_Add for a in e.args):
        apart = Mul(*(_short(a, dom) for a in e.args))
        forms += [apart] * (size(apart) < 0.7 * size(forms[0]))
    return min(forms, key=size)


def _factored(e: Expr, dom: Domain) -> Expr:
    if _is_plain(e):
        return e
    if e.is_Add and len(found := factors(e)[1]) == 1 and found[0][1] == 1 and found[0][0].is_Add:
        return factors(e)[0] * _polynomial(found[0][0], dom)  # a number is multiplied in, so no sign need be proved
    parts: list[Expr] = []
    for base, k in powers(e, dom).items():
        parts.append((_polynomial(base, dom) if base.is_Add else _short(base, dom)) ** _short(k, dom))
    return Mul(*parts)


def _by_functions(e: Expr, dom: Domain) -> Expr:
    """Σ (factored coefficient)·(logarithm, or other function)."""
    atoms = [a for a in ring_of(e).atoms if not (a.is_Symbol or a.is_number or a.is_Pow and a.exp.is_Rational)]
    return _grouped(e, atoms, dom) if atoms else e


def _grouped(e: Expr, atoms: list[Expr], dom: Domain) -> Expr:
    ring = ring_of(e)
    top, bottom = ring.fraction(e)
    chosen = [a in atoms for a in ring.atoms]
    groups: dict[tuple[int, ...], dict] = {}
    for m, c in top.items():
        key = tuple(k * on for k, on in zip(m, chosen, strict=False))
        groups.setdefault(key, {})[tuple(k - j for k, j in zip(m, key, strict=True))] = c
    if len(groups) < 2 or len(top) > 300:
        return e
    below = Mul(*(ring.expression(p) ** -k for p, k in bottom.items()))
    return Add(*(_factored(ring.monomial(m) * ring.expression(ring.ring(p)) * below, dom) for m, p in groups.items()))


@remembered
def _polynomial(e: Expr, dom: Domain) -> Expr:
    """An irreducible sum: as it stands, or with the terms in one atom drawn together."""
    forms = [Add(*(_factored(t, dom) for t in e.args))]
    if 2 < len(e.args) <= 24:
        ring = ring_of(e)
        top = ring.fraction(e)[0]
        uses = {a: sum(m[i] > 0 for m in top) for i, a in enumerate(ring.atoms)}
        shared = sorted((a for a in uses if uses[a] > 1), key=lambda a: -uses[a])
        groupings = [[a] for a in shared[: 3 if len(top) < 6 else 1]] + [[a for a in ring.atoms if a.is_Function]] * (
            len(top) < 10
        )
        forms += [_grouped(e, atoms, dom) for atoms in groupings]
    return min(forms, key=size)


def tidy(e: Basic, dom: Domain) -> Expr:
    """The form for an answer: short, with means, sums of squares, binomials and joined logarithms."""
    if isinstance(e, Law):
        return Law(e.name, *(tidy(a, dom) for a in e.arguments))
    if not isinstance(e, Expr):
        return e.func(*(tidy(a, dom) for a in e.args)) if e.args else e
    if e.is_Atom:
        return e
    if weights := {w: dummy("w") for w in outermost(e, (Weight, Reducer)) if isinstance(w, Weight)}:
        return tidy(put(e, weights), dom.assume(*(w > 0 for w in weights.values()))).xreplace(
            {d: w for w, d in weights.items()}
        )
    plain = flat(gather(e, dom), dom)
    if (
        len(tables := outermost(plain, Quantile)) == 1
        and plain != tables[0]
        and tables[0].args[0].name in ("Normal", "StudentT")
    ):
        z = dummy()  # an estimate, plus so many standard errors
        if (line := linear(plain.xreplace({tables[0]: z}), z, dom)) and line[0] != 0:
            return tidy(line[0], dom) + tidy(line[1], dom) * tables[0]
    forms = [plain, *_centred(plain), *_in_ratios(plain)]
    for form in list(forms):
        sums = [t for t in outermost(form, Total) if not isinstance(t.term, Ind) and t.size.is_Symbol]
        if sums:
            forms.append(form.xreplace({t: t.size * Mean(*t.args) for t in sums}))
    likely = sorted(dict.fromkeys(forms), key=_rough_size)[:2] if len(forms) > 2 else forms
    shortened = [_short(flat(f, dom), dom) for f in likely]
    return _dressed(min(shortened, key=size), dom)


def _rough_size(e: Basic) -> float:
    """The size once each sum is factored, with no regard to signs."""
    if e.is_Add:
        apart = sum(map(_rough_size, e.args)) + len(e.args) - 1
        return min(apart, size(factor(e))) if not e.has(exp, log, Piecewise) else apart
    return size(e) if e.is_Atom or isinstance(e, Reducer) else sum(map(_rough_size, e.args)) + 0.1


def termwise(e: Expr, variables: Collection[Symbol], dom: Domain) -> Expr:
    """As a sum of terms, one for each function of the variables: the form of a log-likelihood."""
    forms = []
    shortest = min([e, *centred], key=lambda f: len(ring_of(f).fraction(f)[0])) if (centred := _centred(e)) else e
    for form in dict.fromkeys([e, shortest]):
        terms = collect(form, variables, dom)
        if not form.has(log) or any(outermost(c, Add) for t, c in terms.items() if t != 1):
            forms.append(Add(*(_dressed(_short(c, dom), dom) * _dressed(t, dom) for t, c in terms.items())))
        forms.append(_dressed(_by_functions(form, dom), dom))
    return min(forms, key=size)


def as_derived(e: Expr, dom: Domain) -> Expr:
    """A derivative of a few plain terms, each over its own denominator, is left as it comes."""
    terms = Add.make_args(e)
    below = {frozenset(f for f in Mul.make_args(t) if f.is_Pow and f.exp.is_negative) for t in terms}
    return e if len(terms) == len(below) <= 3 and all(map(_is_plain, terms)) else tidy(e, dom)


def _centred(e: Expr) -> list[Expr]:
    """e with Σg² − 2aΣg + na² as Σ(g − a)², for the mean or a symbol a; and likewise with Σ1/g about the mean."""
    sums, forms = {t.term: t for t in outermost(e, Total)}, []
    spreads = {
        sums[g**2]: _Held((g - Mean(g, t.size)) ** 2, t.size) + t**2 / t.size
        for g, t in sums.items()
        if g**2 in sums and g.is_Symbol
    }
    forms += [e.xreplace(spreads)] * (len(spreads) > 1)
    for g, t in sums.items():
        if g**2 in sums and not isinstance(g, Ind):
            n = t.size
            for a in [Mean(g, n), *sorted(e.free_symbols - {n}, key=str)[:4]]:
                centre = t / n if isinstance(a, Mean) else a
                change = {sums[g**2]: _Held((g - a) ** 2, n) + 2 * centre * t - n * centre**2}
                forms.append(e.xreplace(change))
        if g.is_Symbol and 1 / g in sums:
            forms.append(e.xreplace({sums[1 / g]: _Held(1 / g - 1 / Mean(g, t.size), t.size) + t.size**2 / t}))
    return forms


def _in_ratios(e: Expr) -> list[Expr]:
    """e with Σ log g − n·log a as Σ log(g/a), for a symbol or an extreme a."""
    ends = [a for a in outermost(e, log) if a.args[0].func in (Least, Greatest, Symbol) and not rows_in(a)]
    return [
        e.xreplace({t: _Held(log(t.term.args[0] / a.args[0], evaluate=False), t.size) + t.size * a})
        for t in outermost(e, Total)
        if isinstance(t.term, log)
        for a in ends[:3]
    ]


class _Held(Reducer):
    """A sum that is to be printed as it stands."""


@remembered
def _dressed(e: Basic, dom: Domain) -> Expr:
    if isinstance(e, _Held):
        return Total(*e.args)
    if isinstance(e, Weight):
        return e
    if e.is_Atom:
        return e
    whole = all(
        not isinstance(f, exp | gamma) and not (f.is_Pow and not (f.exp.is_Integer and not isinstance(f.base, gamma)))
        for f in Mul.make_args(e)
    )
    if not whole:
        return _dressed_product(e, dom)
    args = tuple(_dressed(a, dom) for a in e.args)
    e = e if args == e.args else e.func(*args)
    return _joined_logs(e) if e.is_Add and len(outermost(e, log)) > 1 else e


def _joined_logs(e: Expr) -> Expr:
    """c·log a − c·log b = c·log(a/b)."""
    groups: dict[Expr, list[tuple[Expr, Expr]]] = {}
    rest = []
    for term in e.args:
        logs = [f for f in Mul.make_args(term) if isinstance(f, log) and not f.has(gamma, factorial)]
        if len(logs) == 1:
            k, c = (term / logs[0]).as_coeff_Mul()
            groups.setdefault(c, []).append((k, logs[0].args[0]))
        else:
            rest.append(term)
    for c, found in groups.items():
        unit = min(abs(k) for k, _ in found) * (-1 if all(k < 0 for k, _ in found) else 1)
        apart = Add(*(k * c * log(a) for k, a in found))
        small = len(found) > 1 and all(abs(k / unit) <= 8 for k, _ in found)
        joined = unit * c * log(Mul(*(a ** (k / unit) for k, a in found)), evaluate=False) if small else apart
        rest.append(min(apart, joined, key=size))
    return Add(*rest)


def _dressed_product(e: Expr, dom: Domain) -> Expr:
    parts: Powers = {}
    for f in Mul.make_args(e):
        base, k = (S.Exp1, f.args[0]) if isinstance(f, exp) else f.args if f.is_Pow else (f, S.One)
        parts[base] = parts.get(base, S.Zero) + k
    if S.Exp1 in parts and parts[S.Exp1].has(Total):  # exp(k·Σ log g) = (Πg)^k
        sums = [t for t in outermost(parts[S.Exp1], Total) if isinstance(t.term, log)]
        marks = {t: dummy() for t in sums}
        terms = collect(parts[S.Exp1].xreplace(marks), marks.values(), dom)
        if sums and terms.keys() <= {S.One, *marks.values()}:
            parts[S.Exp1] = _short(terms.get(S.One, S.Zero), dom)
            parts |= {Product(t.term.args[0], t.size): _short(terms.get(m, S.Zero), dom) for t, m in marks.items()}
    _shared_out(parts)
    _absorb(parts)
    _name_gammas(parts, dom)
    dressed: Powers = {}
    for base, k in parts.items():
        inner = base.func(*(_dressed(a, dom) for a in base.args)) if isinstance(base, gamma) else _dressed(base, dom)
        dressed[inner] = dressed.get(inner, 0) + _dressed(k, dom)
    return min(_shared_exponents(dressed), product(dressed), key=size)


def _shared_out(parts: Powers) -> None:
    """(eᵗ − 1)·e⁻ᵗ = 1 − e⁻ᵗ, and likewise for a power of it."""
    for base, k in list(parts.items()) if S.Exp1 in parts else ():
        for growth in base.atoms(exp) if base.is_Add else ():
            if expand_mul(parts[S.Exp1] + k * growth.args[0]) == 0 and not growth.args[0].could_extract_minus_sign():
                opened = Add(*(t / growth for t in base.args))
                if size(opened) < size(base) + size(growth):
                    parts[S.Exp1], parts[opened] = S.Zero, parts.pop(base) + parts.get(opened, 0)
                    return


def _absorb(parts: Powers) -> None:
    """a·Γ(a) = Γ(a + 1)."""
    for g in [g for g in parts if isinstance(g, gamma) and parts[g] in (1, -1)]:
        a, side = g.args[0], parts.pop(g)
        while True:
            moves = [
                (b, step)
                for b in parts
                for step in (1, -1)
                if _takes(parts[b], side * step)
                and not b.is_number
                and factor(b / (a if step > 0 else a - 1)).is_Rational
            ]
            if not moves:
                break
            b, step = moves[0]
            ratio = factor(b / (a if step > 0 else a - 1))
            parts[b] -= side * step
            parts[ratio] = parts.get(ratio, S.Zero) + side * step
            a += step
        parts[gamma(a)] = parts.get(gamma(a), S.Zero) + side


def _takes(k: Expr, side: Expr) -> bool:
    return bool(k.is_Integer and k * side > 0)


def _name_gammas(parts: Powers, dom: Domain) -> None:
    """Three gamma functions as a beta function or a binomial coefficient, and Γ(k + 1) as k! for a count."""
    for side in (1, -1):
        while True:
            above = [g for g, k in parts.items() if isinstance(g, gamma) and _takes(k, S(side))]
            below = [g for g, k in parts.items() if isinstance(g, gamma) and _takes(k, S(-side))]
            for (a, b), c in ((pair, c) for pair in combinations(above, 2) for c in below):
                gap = expand_mul(a.args[0] + b.args[0] - c.args[0])
                if gap == 0 or (gap == 1 and (dom.is_integer(a.args[0]) or dom.is_integer(b.args[0]))):
                    lesser = min(a.args[0] - 1, b.args[0] - 1, key=lambda k: (not dom.is_integer(k), size(k)))
                    named = beta(a.args[0], b.args[0], evaluate=False) if gap == 0 else binomial(c.args[0] - 1, lesser)
                    parts[named] = parts.get(named, S.Zero) + (side if gap == 0 else -side)
                    parts[a], parts[b], parts[c] = parts[a] - side, parts[b] - side, parts[c] + side
                    break
            else:
                break
    for g in [g for g in parts if isinstance(g, gamma)]:
        if dom.is_integer(g.args[0]) and g.args[0].as_coeff_Add()[0] >= 1:
            parts[factorial(g.args[0] - 1)] = parts.pop(g)


def _shared_exponents(parts: Powers) -> Expr:
    """aᵏ·bᵏ/cᵏ = (ab/c)ᵏ, for the positive bases that a power with such an exponent has."""
    groups: dict[Expr, Expr] = {}
    for base, k in parts.items():
        if base is S.Exp1 or k.is_Integer or base.is_negative:
            groups[k, base] = base
        else:
            times, unit = k.as_coeff_Mul()
            base, k = (base**times, unit) if base.is_Rational and times.is_Integer else (base, k)
            flip = k.could_extract_minus_sign()
            key = -k if flip else k
            groups[key, None] = groups.get((key, None), S.One) * (1 / base if flip else base)
    return Mul(
        *((1 / b) ** -k if b.is_Pow and b.exp == -1 and not k.is_Integer else b**k for (k, _), b in groups.items())
    )
