"""The search for a change of variable that brings an integral to a known kernel."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import sympy as sp
from sympy import Add, Derivative, Expr, Integral, Mul, S, Symbol, Tuple, cos, exp, log, oo, pi, sin

from ..core.algebra import coefficients, collect, flat, linear, powers, product, refine, remembered, separate
from ..core.calculus import monotone
from ..core.domain import Domain
from ..core.errors import Stuck
from ..core.limits import limit
from ..core.nodes import Reducer, fresh, outermost
from ..core.ring import factor, vanishes
from ..core.solve import roots_between
from ..core.steps import Tex
from ..core.tidy import simplify, size
from .kernels import Value, recognise

DEPTH, EFFORT, MOST_TERMS = 3, 1500, 300  # the effort is the total size of the integrands that are tried


@dataclass
class Route:
    """How an integral was found: its value, and each change of variable with the integral that it gave."""

    found: Value
    changes: list[tuple[Tex, Expr]] = field(default_factory=list)


@remembered
def find_route(f: Expr, x: Symbol, lo: Expr, hi: Expr, dom: Domain) -> Route | None:
    search = _Search(dom)
    route = search.find(f, x, lo, hi, DEPTH)
    return route or (_Search(dom, tables=True).find(f, x, lo, hi, DEPTH) if search.declined else None)


class _Search:
    """Depth first through changes of variable, the simplest result first."""

    def __init__(self, dom: Domain, tables: bool = False) -> None:
        self.dom, self.tries, self.seen = dom, 0, set[tuple]()
        self.tables, self.declined = tables, False  # whether an incomplete gamma or beta function will do

    def find(self, f: Expr, x: Symbol, lo: Expr, hi: Expr, depth: int) -> Route | None:
        inside = self.dom.between(x, lo, hi)
        f = flat(f, inside)
        if found := Value(S.Zero) if f == 0 else self.direct(f, x, lo, hi, inside):
            return Route(found)
        constant, kernel = separate(f, [x], inside)
        key = (product(kernel).xreplace({x: Symbol("_")}), lo, hi)
        if key in self.seen or self.tries > EFFORT or f.has(Derivative):
            return None
        self.seen.add(key)
        if len(groups := self.groups(f, x, inside)) > 1 and (route := self.each(groups, x, lo, hi, depth)):
            return route
        rational = all(k.is_Integer and b.has(x) and coefficients(b, x, inside) for b, k in kernel.items())
        if (
            rational
            and sum(k.is_negative for k in kernel.values()) > 1
            and len(parts := _partial_fractions(constant, kernel, x, inside)) > 1
        ) and (route := self.each(parts, x, lo, hi, max(depth, 2))):
            return route
        if lo == -hi and (route := self.fold(constant, product(kernel), x, hi, depth)):
            return route
        if depth:
            u = fresh(
                "u v w s r",
                Tuple(f, x, lo, hi).free_symbols | {s for fact in self.dom.facts for s in fact.free_symbols},
            )
            later = []
            for how, g, a, b in _changes(constant, kernel, x, lo, hi, u, self.dom):
                image, self.tries = self.dom.between(u, a, b), self.tries + int(size(g))
                if self.tries > EFFORT:
                    break
                if found := self.direct(g, u, a, b, image):
                    return Route(found, [(how, Integral(simplify(g, image), (u, a, b)))])
                later.append((size(product(separate(g, [u], image)[1])) + 3 * (a not in (0, -oo)), how, g, a, b))
            for weight, how, g, a, b in sorted(later, key=lambda option: option[0])[:4]:
                if weight <= 1.5 * size(f) + 8 and (route := self.find(g, u, a, b, depth - 1)):
                    return Route(
                        route.found,
                        [(how, Integral(simplify(g, self.dom.between(u, a, b)), (u, a, b))), *route.changes],
                    )
        parts = _partial_fractions(constant, kernel, x, inside)
        return self.each(parts, x, lo, hi, depth) if len(parts) > 1 else None

    def fold(self, constant: Expr, f: Expr, x: Symbol, end: Expr, depth: int) -> Route | None:
        """Over (−a, a), the even part counts twice and the odd part not at all, if it converges."""
        half = self.dom.between(x, 0, end)
        mirrored = f.xreplace({x: -x})
        _, kernel = separate(refine(f, half), [x], half)
        if any(
            not vanishes(b - b.xreplace({x: -x})) or k.has(x) and not vanishes(k - k.xreplace({x: -x}))
            for b, k in kernel.items()
            if not (k.is_Integer and k > 0)
        ) and (f.has(exp) or end == oo):
            return None
        even, odd = (constant * factor(refine(f + side * mirrored, half)) for side in (1, -1))
        route = self.find(even, x, S.Zero, end, depth)
        if route and odd != 0 and (end == oo or not all(self.dom.nonnegative(k) for k in kernel.values())):
            rest = self.find(odd, x, S.Zero, end, depth)
            route = rest and Route(
                Value(route.found.value, route.found.name, route.found.needs + rest.found.needs), route.changes
            )
        return route and Route(route.found, [(Tex(""), Integral(even, (x, 0, end))), *route.changes])

    def direct(self, f: Expr, x: Symbol, lo: Expr, hi: Expr, inside: Domain) -> Value | None:
        constant, kernel = separate(f, [x], inside)
        ends = [e for e in (lo, hi) if e not in (oo, -oo)]
        zeros = {
            b for b in kernel if b.has(x) and linear(b, x, inside) and any(vanishes(b.xreplace({x: e})) for e in ends)
        }
        for held in (
            (zeros, set()) if zeros - {x} and S.Exp1 not in kernel else (set(),)
        ):  # (1 − x)² may be part of a beta kernel
            core = product({b: k for b, k in kernel.items() if b in held or not (k.is_Integer and k > 0)})
            terms = collect(
                product({b: k for b, k in kernel.items() if b not in held and k.is_Integer and k > 0}), [x], inside
            )
            values = []
            for t in terms:
                if not (found := recognise(t * core, x, lo, hi, inside)):
                    break
                if found.name.startswith("incomplete") and not self.tables:
                    self.declined = True
                    break
                values.append(found)
            else:
                if sum(v.diverges(self.dom) for v in values) < 2 or _cannot_cancel(
                    list(terms), core, x, lo, hi, inside
                ):
                    whole = Value.sum(values, terms.values())
                    return replace(whole, value=constant * whole.value)
        return None

    def groups(self, f: Expr, x: Symbol, inside: Domain) -> list[Expr]:
        """The terms, gathered by all in them that is not a polynomial."""
        found: dict[Expr, Expr] = {}
        for t, c in collect(f, [x], inside).items():
            key = Mul(
                *(
                    b ** (k - k.as_coeff_Add()[0] // 1) if not k.is_Integer or k < 0 else 1
                    for b, k in powers(t, inside).items()
                )
            )
            found[key] = found.get(key, S.Zero) + c * t
        return list(found.values())

    def each(self, parts: list[Expr], x: Symbol, lo: Expr, hi: Expr, depth: int) -> Route | None:
        values = []
        for part in parts:
            if not (route := self.find(part, x, lo, hi, depth)):
                return None
            values.append(route.found)
        if sum(v.diverges(self.dom) for v in values) > 1:
            return _by_primitives(parts, x, lo, hi, self.dom)  # parts that diverge one by one may cancel
        return Route(Value.sum(values))


def _cannot_cancel(terms: list[Expr], core: Expr, x: Symbol, lo: Expr, hi: Expr, inside: Domain) -> bool:
    """Distinct xʲ·logᵏx have distinct orders at 0 and at ∞, so they diverge together if any does there."""
    elsewhere = [
        e for e in (lo, hi) if e not in (0, oo, -oo) and any(vanishes(b.xreplace({x: e})) for b in powers(core, inside))
    ]
    return not elsewhere and all(powers(t, inside).keys() <= {x, log(x)} for t in terms)


def _by_primitives(parts: list[Expr], x: Symbol, lo: Expr, hi: Expr, dom: Domain) -> Route | None:
    """On a half-line, terms c/(x + a) whose c add up to 0 give −Σ c·log(lo + a)."""
    inside, value, weight, needs = dom.between(x, lo, hi), S.Zero, S.Zero, list[Expr]()
    for part in parts:
        if hi == oo and (line := linear(factor(1 / part), x, inside)) and inside.positive(lo + line[0] / line[1]):
            value, weight = value - log(lo + line[0] / line[1]) / line[1], weight + 1 / line[1]
        elif (route := find_route(part, x, lo, hi, dom)) and not route.found.diverges(dom):
            value, needs = value + route.found.value, needs + route.found.needs
        else:
            return None
    return Route(Value(value, "", needs)) if vanishes(weight) else None


def _partial_fractions(constant: Expr, kernel: dict[Expr, Expr], x: Symbol, inside: Domain) -> list[Expr]:
    rational = {b: k for b, k in kernel.items() if k.is_Integer and b.has(x) and coefficients(b, x, inside)}
    if not any(k < 0 for k in rational.values()) or sum(abs(k) for k in rational.values()) > 12:
        return []
    hidden = {
        a: sp.Dummy()
        for a in [*outermost(product(rational), (sp.Function, Reducer))]
        + [p for p in product(rational).atoms(sp.Pow) if not p.exp.is_Integer]
    }
    rest = constant * product({b: k for b, k in kernel.items() if b not in rational})
    split = sp.apart(product(rational).xreplace(hidden), x).xreplace({d: a for a, d in hidden.items()})
    return [rest * t for t in Add.make_args(split)]


def _candidates(kernel: dict[Expr, Expr], x: Symbol, lo: Expr, hi: Expr, inside: Domain) -> Iterator[Expr]:
    """New variables that the integrand itself suggests."""
    if any(w.has(x) for w in product(kernel).atoms(sin, cos)):
        yield from (w for w in (cos(x), sin(x)) if lo == 0)
        return
    yield from ([x - lo] if lo not in (0, -oo) else []) + ([hi - x] if hi != oo and (lo == -oo or lo == 0) else [])
    exponent = Add(*(k * log(b) for b, k in kernel.items() if not b.has(x)))
    terms = collect(exponent, [x], inside)
    if len(terms) == 1:
        t, c = next(iter(terms.items()))
        yield from [t] * (t != x)
    shared: dict[Expr, Expr] = {}
    for b, k in ((b, k) for b, k in kernel.items() if b.has(x) and not k.is_Integer):
        shared[k.as_coeff_Add()[1]] = shared.get(k.as_coeff_Add()[1], S.One) * b
    yield from (g.expand() for g in shared.values() if g.is_Mul and len(coefficients(g, x, inside) or []) == 3)
    for e in [*kernel, exponent]:
        for part in (p for p in sp.preorder_traversal(e) if isinstance(p, Expr) and p != x and p.has(x)):
            c = coefficients(part, x, inside)
            if c and len(c) == 3 and c[1] != 0:
                yield x + factor(c[1] / (2 * c[2]))
            elif part.is_Add:
                varying = collect(part, [x], inside)
                fixed = varying.pop(S.One, S.Zero)
                if len(varying) == 1 and fixed != 0 and not c:
                    scaled = (part - fixed) / fixed
                    yield -scaled if inside.direction(scaled) < 0 else scaled
                yield part
            elif part.is_Pow or isinstance(part, exp | log | sp.atan):
                yield part
    if len(terms) == 1 and len(kernel) > 1:
        yield exp(exponent)
    if x in kernel and len(kernel) > 1:
        yield 1 / x


def _changes(
    constant: Expr, kernel: dict[Expr, Expr], x: Symbol, lo: Expr, hi: Expr, u: Symbol, dom: Domain
) -> Iterator[tuple[Tex, Expr, Expr, Expr]]:
    inside, f = dom.between(x, lo, hi), product(kernel)
    if f.has(cos(x), sin(x)) and not f.xreplace({cos(x): u, sin(x): u}).has(x) and lo in (0, -pi) and hi == pi:
        halved = {cos(x): (1 - u**2) / (1 + u**2), sin(x): 2 * u / (1 + u**2)}
        yield (
            Tex("# = #", u, sp.tan(x / 2)),
            factor(constant * f.xreplace(halved) * 2 / (1 + u**2)),
            -oo if lo else lo,
            oo,
        )
    for g in dict.fromkeys(_candidates(kernel, x, lo, hi, inside)):
        try:
            side = monotone(g, x, inside)
            a, b = [limit(g, x, end, inside, patient=False) for end in (lo, hi)][:: side or 1] if side else (0, 0)
            if side and (a, b) == (-oo, 0):
                g, a, b, side = -g, S.Zero, oo, -side
            image = dom.between(u, a, b)
            back = roots_between(g - u, x, lo, hi, image) if side else []
            if len(back) == 1:
                new = product(powers(flat(f.xreplace({x: back[0]}) * side * back[0].diff(u), image), image))
                yield Tex("# = #", u, g), constant * new, a, b
        except (Stuck, ZeroDivisionError):
            continue
