"""The integrals that a statistician knows by sight. Each rule takes one term, or declines."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import TypeGuard

from sympy import (
    Add,
    Expr,
    Mul,
    S,
    Symbol,
    atan,
    besseli,
    besselk,
    binomial,
    cos,
    exp,
    factorial,
    gamma,
    log,
    oo,
    pi,
    polygamma,
    sin,
    sqrt,
)

from ..core.algebra import Powers, coefficients, collect, linear, powers
from ..core.calculus import derivative
from ..core.domain import Domain
from ..core.nodes import Cdf, Law, Phi, dummy
from ..core.ring import factor, vanishes


@dataclass
class Value:
    """The value of an integral, which converges if and only if all of `needs` are positive."""

    value: Expr
    name: str = ""
    needs: list[Expr] = field(default_factory=list)

    def diverges(self, dom: Domain) -> bool:
        return any(dom.nonnegative(-need) for need in self.needs)

    @staticmethod
    def sum(values: list["Value"], weights: Iterable[Expr] = ()) -> "Value":
        terms = [c * v.value for v, c in zip(values, chain(weights, repeat(S.One)), strict=False)]
        return Value(Add(*terms), max((v.name for v in values), default=""), [n for v in values for n in v.needs])


@dataclass
class Term:
    """Π base^exponent · exp(Σ c·uᵏ), on an interval. Each base is linear in u and positive there."""

    u: Symbol
    lo: Expr
    hi: Expr
    bases: Powers
    exponent: dict[Expr, Expr]
    dom: Domain

    def root(self, base: Expr) -> Expr:
        return factor(-base.xreplace({self.u: S.Zero}) / derivative(base, self.u))

    def at(self, base: Expr, end: Expr) -> Expr:
        return oo if end in (oo, -oo) else factor(base.xreplace({self.u: end}))

    @property
    def degree(self) -> Expr | None:
        """k, if the only base is u with the exponent k."""
        return S.Zero if not self.bases else self.bases.get(self.u) if len(self.bases) == 1 else None


def _is_count(k: Expr | None) -> TypeGuard[Expr]:
    return k is not None and bool(k.is_Integer and 0 <= k <= 60)


def power(t: Term) -> Value | None:
    """∫ vᵃ dv = vᵃ⁺¹/(a + 1), or log v."""
    if t.exponent or len(t.bases) > 1:
        return None
    base, a = next(iter(t.bases.items()), (t.u, S.Zero))
    ends, needs = [], []
    for v in (t.at(base, t.lo), t.at(base, t.hi)):
        needs += [-a - 1] if v == oo else [a + 1] if v == 0 else []
        ends.append(S.Zero if v in (0, oo) else log(v) if a == -1 else v ** (a + 1) / (a + 1))
    return Value((ends[1] - ends[0]) / derivative(base, t.u), "", needs)


def gamma_kernel(t: Term) -> Value | None:
    """∫₀^∞ uᵃ e^(−bu) du = Γ(a + 1)/bᵃ⁺¹. Over part of the line, by parts or as a distribution function."""
    a, b = t.degree, -t.exponent.get(t.u, S.Zero)
    if a is None or t.exponent.keys() != {t.u}:
        return None
    needs = [b] * (t.hi == oo) + [-b] * (t.lo == -oo)
    if (t.lo, t.hi) == (0, oo):
        return Value(gamma(a + 1) * b ** (-a - 1), "gamma", [a + 1, b])
    if _is_count(a):
        primitive = -exp(-b * t.u) * Add(
            *(factorial(a) / factorial(j) * t.u**j / b ** (a + 1 - j) for j in range(a + 1))
        )
        lo, hi = (S.Zero if end in (oo, -oo) else primitive.xreplace({t.u: end}) for end in (t.lo, t.hi))
        return Value(hi - lo, "", needs)
    if t.lo == 0 and t.dom.nonnegative(-a - 1):
        return Value(oo, "gamma", [a + 1])
    if t.dom.positive(b) and (t.dom.positive(a + 1) or t.lo == 0):
        lo, hi = (Cdf(Law("Gamma", a + 1, 1), oo if end == oo else b * end) for end in (t.lo, t.hi))
        return Value(gamma(a + 1) * b ** (-a - 1) * (hi - lo), "incomplete gamma", [a + 1])
    return None


def gaussian(t: Term) -> Value | None:
    """Complete the square, and take the moments of the standard normal law by parts."""
    k, c = t.degree, -t.exponent.get(t.u**2, S.Zero)
    if (
        not _is_count(k)
        or c == 0
        or not t.exponent.keys() <= {t.u, t.u**2}
        or (oo not in (t.hi, -t.lo) and not t.dom.positive(c))
    ):
        return None
    b = t.exponent.get(t.u, S.Zero)
    centre, spread = b / (2 * c), 1 / sqrt(2 * c)
    lo, hi = (end if end in (oo, -oo) else (end - centre) / spread for end in (t.lo, t.hi))

    def edge(j: int) -> Expr:
        return Add(*(side * z**j * exp(-(z**2) / 2) for side, z in ((1, lo), (-1, hi)) if z not in (oo, -oo)))

    moments = [sqrt(2 * pi) * (Phi(hi) - Phi(lo)), edge(0)]
    moments += [S.Zero] * int(k)
    for j in range(2, int(k) + 1):
        moments[j] = (j - 1) * moments[j - 2] + edge(j - 1)
    whole = Add(*(binomial(k, j) * centre ** (k - j) * spread**j * moments[j] for j in range(int(k) + 1)))
    return Value(exp(b**2 / (4 * c)) * spread * whole, "Gaussian", [c])


def _bessel_k(order: Expr, z: Expr) -> Expr:
    if not (order - S.Half).is_Integer:
        return besselk(order, z)
    k = int(abs(order) - S.Half)
    return (
        sqrt(pi / (2 * z))
        * exp(-z)
        * Add(*(factorial(k + j) / (factorial(j) * factorial(k - j) * (2 * z) ** j) for j in range(k + 1)))
    )


def inverse_gaussian(t: Term) -> Value | None:
    """∫₀^∞ uᵃ exp(−bu − c/u) du = 2(c/b)^((a + 1)/2)·K_(a+1)(2√(bc))."""
    if t.degree is None or t.exponent.keys() != {t.u, 1 / t.u} or (t.lo, t.hi) != (0, oo):
        return None
    b, c, order = -t.exponent[t.u], -t.exponent[1 / t.u], t.degree + 1
    return Value(2 * (c / b) ** (order / 2) * _bessel_k(order, 2 * sqrt(b * c)), "inverse-Gaussian", [b, c])


def beta_kernel(t: Term) -> Value | None:
    """∫₀¹ vᵃ(1 − v)ᵇ dv = B(a + 1, b + 1) and ∫₀^∞ vᵃ(1 + v)ᵇ dv = B(a + 1, −a − b − 1), or a part of either."""
    if t.exponent or len(t.bases) != 2 or t.lo == -oo:
        return None
    rising = sorted(
        (b for b in t.bases if t.dom.positive(derivative(b, t.u))), key=lambda b: not vanishes(t.root(b) - t.lo)
    )
    if len(rising) == 2 and t.dom.positive(t.root(rising[1]) - t.root(rising[0])):
        rising.reverse()
    if not rising:
        return None
    first, second = rising[0], next(b for b in t.bases if b != rising[0])
    a, b, start, slope = t.bases[first] + 1, t.bases[second] + 1, t.root(first), derivative(second, t.u)
    side = t.dom.direction(slope)
    width = factor(side * t.at(second, start) / slope)
    if not side or not t.dom.positive(width):
        return None
    scale = derivative(first, t.u) ** (a - 1) * (side * slope) ** (b - 1) * width ** (a + b - 1)
    lo, hi = (oo if end == oo else factor((end - start) / width) for end in (t.lo, t.hi))
    if side > 0:
        b, lo, hi = 1 - a - b, lo / (1 + lo), S.One if hi == oo else hi / (1 + hi)
    complete = gamma(a) * gamma(b) / gamma(a + b)
    needs = [a] * (lo == 0) + [b] * (hi == 1)
    if (lo, hi) == (0, 1):
        return Value(scale * complete, "beta", needs)
    if any(t.dom.nonnegative(-need) for need in needs):
        return Value(oo, "beta", needs)
    if (
        (a.is_Integer and b.is_Integer)
        or _is_count(a - 1)
        or _is_count(b - 1)
        or not all(k in needs or t.dom.positive(k) for k in (a, b))
    ):
        return None
    return Value(scale * complete * (Cdf(Law("Beta", a, b), hi) - Cdf(Law("Beta", a, b), lo)), "incomplete beta", needs)


RULES = (power, gamma_kernel, gaussian, inverse_gaussian, beta_kernel)


def _arctangent(
    quadratic: list[Expr], k: int, degree: Expr, u: Symbol, lo: Expr, hi: Expr, dom: Domain
) -> Value | None:
    """∫ du/(a + cu²) and ∫ u du/(a + cu²), on a range that is no half-line from 0."""
    a, b, c = quadratic
    if k != -1 or b != 0 or not dom.nonnegative(a * c) or degree not in (0, 1) or (degree == 1 and oo in (hi, -lo)):
        return None
    primitive = atan(u * sqrt(c / a)) / sqrt(a * c) if degree == 0 else log(a + c * u**2) / (2 * c)
    ends = [
        S(1 if end == oo else -1) * pi / (2 * sqrt(a * c)) if end in (oo, -oo) else primitive.xreplace({u: end})
        for end in (lo, hi)
    ]
    return Value(ends[1] - ends[0], "", [a * c] if lo == -oo or lo == 0 or not dom.positive(a * c) else [])


def _circular(parts: Powers, u: Symbol, lo: Expr, hi: Expr, dom: Domain) -> Value | None:
    """∫ cosᵏu·exp(κ cos u) du over a whole turn is 2π times the k-th derivative of I₀(κ)."""
    k, terms, s = parts.get(cos(u), S.Zero), collect(parts.get(S.Exp1, S.Zero), [u], dom), dummy()
    if parts.keys() - {cos(u), S.Exp1} or terms.keys() != {cos(u)} or not _is_count(k) or hi - lo != 2 * pi:
        return None
    value = besseli(0, s)
    for _ in range(int(k)):
        value = derivative(value, s).xreplace({besseli(2, s): besseli(0, s) - 2 * besseli(1, s) / s})
    return Value(2 * pi * value.xreplace({s: terms[cos(u)]}), "von Mises")


def _waves(parts: Powers, u: Symbol, lo: Expr, hi: Expr, dom: Domain) -> Value | None:
    """uᵏ·e^(au) times sines and cosines: products become sums, and each ∫ uᵏ·e^(au)·cos(bu + c) goes by parts."""
    from sympy.simplify.fu import TR8

    k, growth = parts.get(u, S.Zero), linear(parts.get(S.Exp1, S.Zero), u, dom) or (S.Zero, S.Zero)
    waves = {b: j for b, j in parts.items() if isinstance(b, sin | cos) and _is_count(j) and linear(b.args[0], u, dom)}
    a = growth[1]
    if (
        not _is_count(k)
        or parts.keys() - {u, S.Exp1, *waves}
        or (S.Exp1 in parts and a == 0)
        or lo == -oo
        or (hi == oo and a == 0)
    ):
        return None
    flat_sum, value = Mul(*(b**j for b, j in waves.items())), S.Zero
    for _ in range(int(sum(waves.values()))):
        flat_sum = TR8(flat_sum).expand()
    for wave, c in collect(flat_sum, [u], dom).items():
        if wave == 1:
            plain = _recognise({b: j for b, j in parts.items() if b not in waves}, u, lo, hi, dom)
            if plain is None:
                return None
            value += c * plain.value
            continue
        if not isinstance(wave, sin | cos):
            return None
        b, term, primitive = wave.args[0].diff(u), wave, S.Zero
        for j in range(int(k) + 1):
            term = ((a * term - derivative(term, u)) / (a**2 + b**2)).expand()
            primitive += (-1) ** j * (u**k).diff(u, j) * term * exp(growth[0] + a * u)
        value += c * ((0 if hi == oo else primitive.xreplace({u: hi})) - primitive.xreplace({u: lo}))
    return Value(value, "", [-a] * (hi == oo))


def recognise(e: Expr, u: Symbol, lo: Expr, hi: Expr, dom: Domain) -> Value | None:
    """The integral of one term. A factor log v comes from differentiating in the exponent of v."""
    parts = powers(e, dom)
    constant = Mul(*(b**k for b, k in parts.items() if not (b.has(u) or k.has(u))))
    parts = {b: k for b, k in parts.items() if b.has(u) or k.has(u)}
    found = (
        _circular(parts, u, lo, hi, dom) or _waves(parts, u, lo, hi, dom)
        if any(w.has(u) for w in e.atoms(sin, cos))
        else _recognise(parts, u, lo, hi, dom)
    )
    return found and Value(constant * found.value, found.name, found.needs)


def _recognise(parts: Powers, u: Symbol, lo: Expr, hi: Expr, dom: Domain) -> Value | None:
    bases: Powers = {}
    logs: dict[Expr, int] = {}
    exponent = S.Zero
    for base, k in parts.items():
        if not base.has(u):
            exponent += k * log(base)
        elif k.has(u):
            return None
        elif isinstance(base, log) and _is_count(k) and linear(base.args[0], u, dom):
            logs[base.args[0]] = int(k)
        elif (c := coefficients(base, u, dom)) and len(c) == 3 and parts.keys() <= {base, u} and k.is_Integer:
            return _arctangent(c, int(k), parts.get(u, S.Zero), u, lo, hi, dom)
        elif c and len(c) == 2 and (dom.positive(base) or (base == u and _is_count(k))):
            bases[base] = k
        else:
            return None
    terms = collect(exponent, [u], dom)
    scale = exp(terms.pop(S.One, S.Zero))
    nudges = {base: dummy("s") for base in logs}
    moved = bases | {base: bases.get(base, S.Zero) + s for base, s in nudges.items()}
    if not dom.positive(u) and u in moved and (len(moved) > 1 or logs or (not terms and oo in (hi, -lo))):
        return None
    found = next(filter(None, (rule(Term(u, lo, hi, moved, terms, dom)) for rule in RULES)), None)
    if found is None or (logs and found.value.has(Cdf, besselk)):
        return None
    value, rest = found.value, dict.fromkeys(nudges.values(), S.Zero)
    for base, s in nudges.items():
        value = derivative(value, *[s] * logs[base])
    needs = [need.xreplace(rest) for need in found.needs]
    for base, s in nudges.items():  # where log v vanishes at an end, it tames the other base's pole there
        for i, need in enumerate(found.needs):
            ends = [end for end in (lo, hi) if end not in (oo, -oo) and vanishes(base.xreplace({u: end}) - 1)]
            if any(vanishes(b.xreplace({u: end})) and vanishes(need - k - 1) for end in ends for b, k in moved.items()):
                needs[i] += logs[base]
        if (value.xreplace(rest)).has(S.NaN, S.ComplexInfinity) and not any(dom.nonnegative(-need) for need in needs):
            return _at_a_pole(value * scale, s, rest, found.name, needs)
    return Value(scale * value.xreplace(rest), found.name, needs)


def _at_a_pole(value: Expr, s: Symbol, rest: dict[Symbol, Expr], name: str, needs: list[Expr]) -> Value | None:
    """A removable pole at s = 0, by the Laurent series, with Γ(a) = Γ(a + 1)/a and its like to bring the pole out."""
    value = value.xreplace({t: 0 for t in rest if t != s})
    for _ in range(4):
        for g in value.atoms(gamma, polygamma):
            a, k = g.args[-1], g.args[0]
            if a.xreplace({s: S.Zero}).is_Integer and a.xreplace({s: S.Zero}) <= 0:
                value = value.xreplace(
                    {
                        g: gamma(a + 1) / a
                        if isinstance(g, gamma)
                        else polygamma(k, a + 1) - (-1) ** k * factorial(k) / a ** (k + 1)
                    }
                )
    order = -int(powers(factor(value), Domain()).get(s, 0))
    if value.has(S.NaN, S.ComplexInfinity) or not 0 <= order <= 4:
        return None
    limit = (factor(value) * s**order).diff(s, order).xreplace({s: S.Zero}) / factorial(order)
    return None if limit.has(S.NaN, S.ComplexInfinity) else Value(limit, name, needs)
