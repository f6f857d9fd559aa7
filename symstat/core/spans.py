"""The interval that an atom lies in, from the facts or from its form."""

from typing import TYPE_CHECKING, NamedTuple

from sympy import (
    Abs,
    Expr,
    Max,
    Min,
    Pow,
    S,
    atan,
    besseli,
    besselk,
    beta,
    binomial,
    ceiling,
    cos,
    cosh,
    erf,
    exp,
    factorial,
    floor,
    gamma,
    log,
    oo,
    pi,
    polygamma,
    sin,
    tanh,
    zeta,
)

from .nodes import RANKED, Cdf, Ind, Mean, Phi, Product, Quantile, Total, Weight, rows_in

if TYPE_CHECKING:
    from .domain import Domain


Signs = frozenset[int]


PLUS, ZERO, MINUS = frozenset({1}), frozenset({0}), frozenset({-1})


ANY = PLUS | ZERO | MINUS


class Bound(NamedTuple):
    value: Expr
    closed: bool = False

    @property
    def is_infinite(self) -> bool:
        return self.value is S.Infinity or self.value is S.NegativeInfinity


class Span(NamedTuple):
    lo: Bound = Bound(-oo)
    hi: Bound = Bound(oo)


def signs_times(a: Signs, b: Signs) -> Signs:
    return frozenset(i * j for i in a for j in b)


def from_signs(signs: Signs, centre: Expr, whole: Span) -> Span:
    """The part of `whole` where the difference from `centre` has those signs."""
    end = Bound(centre, 0 in signs)
    return Span(whole.lo if -1 in signs else end, whole.hi if 1 in signs else end)


def _image(f: Expr, u: Expr, rising: bool, whole: Span, dom: "Domain") -> Span:
    """The span of a monotone function f of the atom u > 0."""
    ends = [
        Bound(f.xreplace({u: b.value}), b.closed) if b.value != oo and dom.positive(b.value) else None
        for b in spans(u, dom)[0]
    ]
    lo, hi = ends if rising else ends[::-1]
    return Span(lo or whole.lo, hi or whole.hi)


POSITIVE, UNIT = Span(Bound(S.Zero)), Span(Bound(S.Zero, True), Bound(S.One, True))


def spans(e: Expr, dom: "Domain") -> list[Span]:
    """Intervals that hold an atom: those that the facts state, else what its form implies."""
    if (found := dom.memo.get(key := (Span, e))) is None:
        found = dom.memo[key] = dom.spans(e) if e.is_Symbol else _spans(e, dom)
    return found


def _spans(e: Expr, dom: "Domain") -> list[Span]:
    own = _span(e, dom)
    if e in dom.known and own.lo.value in (0, -oo) and own.hi.value in (0, oo):
        own = from_signs(dom.known[e], S.Zero, own)
    stated = [Span(*(o if b.is_infinite else b for b, o in zip(s, own, strict=True))) for s in dom.spans(e)]
    return list(dict.fromkeys([*stated, own]))


def _span(e: Expr, dom: "Domain") -> Span:
    u = e.args[0] if e.args else e
    if e.is_number and (value := e.evalf(20)).is_Float:
        centre = S(int(value * 10**6)) / 10**6
        return Span(Bound(centre - S(2) / 10**6), Bound(centre + S(2) / 10**6)) if abs(value) > 1e-5 else Span()
    if isinstance(e, exp):
        return from_signs(dom.signs(u), S.One, POSITIVE)
    if isinstance(e, Pow):
        if not dom.positive(u):
            return Span(Bound(S.Zero, True)) if dom.nonnegative(u) or not dom.is_integer(e.exp) else Span()
        if len(u.args) > 4:
            return POSITIVE
        whole = from_signs(signs_times(dom.signs(u - 1), dom.signs(e.exp)), S.One, POSITIVE)
        monotone = u.is_Symbol and len(dom.signs(e.exp)) == 1 and not e.exp.has(u)
        return _image(e, u, dom.positive(e.exp), whole, dom) if monotone else whole
    if isinstance(e, log):
        whole = from_signs(dom.signs(u - 1), S.Zero, Span())
        return whole if u.is_Add or u.is_Mul else _image(e, u, True, whole, dom)
    if isinstance(e, (Total, Mean, *RANKED)):
        times = e.size if isinstance(e, Total) else 1
        whole = from_signs(dom.signs(e.term), S.Zero, Span())
        inner = whole if e.term.is_Add or e.term.is_Mul else spans(e.term, dom)[0]
        ends = (
            w if rows_in(b.value) or b.value.has(*(RANKED if isinstance(e, RANKED) else [e])) or b.is_infinite else b
            for b, w in zip(inner, whole, strict=True)
        )
        return Span(*(b if b.is_infinite else Bound(times * b.value, b.closed) for b in ends))
    if isinstance(e, Abs):
        return Span(Bound(S.Zero, not dom.nonzero(u)))
    if isinstance(e, Max | Min):
        whole = from_signs(dom.signs(e), S.Zero, Span())
        return Span(Bound(u, True), whole.hi) if isinstance(e, Max) else Span(whole.lo, Bound(u, True))
    if isinstance(e, polygamma) and u.is_Integer and u > 0 and dom.positive(e.args[1]):
        return Span(Bound(1 / e.args[1])) if u == 1 else from_signs(PLUS if u % 2 else MINUS, S.Zero, Span())
    if isinstance(e, Quantile):
        if u.name in ("Normal", "StudentT"):
            return from_signs(dom.signs(e.args[1] - S.Half), S.Zero, Span())
        return Span(
            Bound(S.Zero, u.name not in ("Gamma", "ChiSquared", "Beta", "F")), Bound(S.One if u.name == "Beta" else oo)
        )
    if isinstance(e, Phi):
        return from_signs(dom.signs(u), S.Half, Span(Bound(S.Zero), Bound(S.One)))
    if isinstance(e, Cdf | Ind):
        inside = isinstance(e, Cdf) and u.name in ("Gamma", "ChiSquared", "F", "Poisson") and dom.positive(e.args[1])
        return Span(Bound(S.Zero), Bound(S.One)) if inside else UNIT
    if isinstance(e, sin | cos):
        top = (
            isinstance(e, sin)
            and dom.positive(u * (pi - u))
            or isinstance(e, cos)
            and dom.positive((pi / 2 - u) * (pi / 2 + u))
        )
        return Span(Bound(S.Zero) if top else Bound(-S.One, True), Bound(S.One, True))
    if isinstance(e, tanh | erf | atan):
        reach = pi / 2 if isinstance(e, atan) else S.One
        return from_signs(dom.signs(u), S.Zero, Span(Bound(-reach), Bound(reach)))
    if isinstance(e, Weight):
        return POSITIVE
    if isinstance(e, cosh):
        return Span(Bound(S.One, True))
    if isinstance(e, floor):
        return Span(Bound(u - 1), Bound(u, True))
    if isinstance(e, ceiling):
        return Span(Bound(u, True), Bound(u + 1))
    needs = {
        gamma: e.args,
        beta: e.args,
        Product: (u,),
        factorial: (u + 1,),
        zeta: (u - 1,),
        besselk: e.args[1:],
        besseli: () if u == 0 else (u + 1, *e.args[1:]),
        binomial: (u + 1, e.args[-1] + 1, u - e.args[-1] + 1),
    } if e.args and all(isinstance(a, Expr) for a in e.args) else {}  # fmt: skip
    return POSITIVE if type(e) in needs and all(map(dom.positive, needs[type(e)])) else Span()
