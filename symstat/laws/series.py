"""Sums over the integers, recognised by the ratio of one term to the next."""

from sympy import (
    Add,
    Expr,
    Mul,
    RisingFactorial,
    S,
    Symbol,
    bernoulli,
    besseli,
    exp,
    expand_func,
    factorial,
    gamma,
    log,
    oo,
    polylog,
    sqrt,
    zeta,
)
from sympy.functions.combinatorial.numbers import stirling

from ..core.algebra import coefficients, collect, flat, linear, powers, product
from ..core.domain import Domain
from ..core.nodes import Cdf, Law, dummy
from ..core.ring import factor, vanishes
from .kernels import Value


def _parts(term: Expr, k: Symbol, dom: Domain) -> tuple[list[Expr], list[Expr], Expr, Expr] | None:
    """term = polynomial·c·zᵏ·ΠΓ(a + k)/ΠΓ(b + k), as (the a, the b, z, the polynomial), up to the constant c."""
    above: list[Expr] = []
    below: list[Expr] = []
    z = polynomial = S.One
    for base, e in powers(term, dom).items():
        line = linear(e if not base.has(k) else base.args[0] if isinstance(base, gamma) else base, k, dom)
        if not base.has(k):
            if e.has(k) and not line:
                return None
            z *= base ** line[1] if line else 1
        elif not e.is_Integer:
            return None
        elif e > 0 and coefficients(base, k, dom):
            polynomial *= base**e
        elif line and isinstance(base, gamma) and line[1] in (1, -1, 2):
            c, slope = line  # Γ(c − k) ∝ (−1)ᵏ/Γ(1 − c + k), and Γ(c + 2k) ∝ 4ᵏ·Γ(c/2 + k)·Γ((c + 1)/2 + k)
            shifts = {1: [c], -1: [1 - c], 2: [c / 2, (c + 1) / 2]}[int(slope)]
            (above if e * slope > 0 else below).extend(shifts * abs(int(e)))
            z *= {1: S.One, -1: S.NegativeOne, 2: S(4)}[int(slope)] ** e
        elif line and not isinstance(base, gamma):
            above += [line[0] / line[1]] * -int(e)
            below += [line[0] / line[1] + 1] * -int(e)
        else:
            return None
    return above, below, z, polynomial


def _cancel(above: list[Expr], below: list[Expr]) -> tuple[list[Expr], list[Expr]]:
    above, kept = list(above), []
    for b in below:
        same = [a for a in above if vanishes(a - b)]
        above.remove(same[0]) if same else kept.append(b)
    return above, kept


def _hypergeometric(above: list[Expr], below: list[Expr], z: Expr, ends: bool, dom: Domain) -> Value | None:
    """Σₖ zᵏ·Π(a)ₖ/(k!·Π(b)ₖ). `ends` says that the terms are zero from some k on."""
    above, below = _cancel(above, below)
    small = [] if ends else [1 - z] if dom.nonnegative(z) else [1 - z, 1 + z]
    if not above and not below:
        return Value(exp(z), "exponential")
    if not above and len(below) == 1 and dom.nonnegative(z):
        b, r = below[0], 2 * sqrt(z)
        return Value(gamma(b) * (r / 2) ** (1 - b) * expand_func(besseli(b - 1, r)), "Bessel")
    if len(above) == 1 and not below and z in (1, -1) and not ends:  # on the edge, it converges like Σ kᵃ⁻¹
        return Value(S.Zero if z == 1 else 2 ** -above[0], "binomial", [-above[0]])
    if len(above) == 1 and not below:
        return Value((1 - z) ** -above[0], "geometric" if above[0] == 1 else "binomial", small)
    if len(above) == 2 and len(below) == 1 and z == 1:
        (a, b), c = above, below[0]
        if not ends:
            return Value(gamma(c) * gamma(c - a - b) / (gamma(c - a) * gamma(c - b)), "Gauss", [c - a - b])
        a, b = (a, b) if dom.is_integer(a) and dom.nonnegative(-a) or not dom.is_integer(b) else (b, a)
        top, bottom = (_rising(v, -a, dom) for v in (c - b, c))
        return Value(top / bottom, "Vandermonde")
    if len(below) == 1 and below[0].is_Integer and below[0] > 1 and 1 in above:  # the tail of a simpler series
        rest, shift = [a - (below[0] - 1) for a in _cancel(above, [S.One])[0]], int(below[0] - 1)
        first = [z**j * Mul(*(RisingFactorial(a, j) for a in rest)) / factorial(j) for j in range(shift + 1)]
        if first[-1] != 0 and (whole := _hypergeometric(rest, [], z, ends, dom)):
            return Value((whole.value - Add(*first[:-1])) / first[-1], whole.name, whole.needs)
        if len(rest) == 1 and rest[0] == 0:  # Σ zᵏ/(k + shift)
            return Value(
                shift * (-log(1 - z) - Add(*(z**j / j for j in range(1, shift)))) / z**shift, "logarithmic", small
            )
    if len(above) == len(below) + 1 > 2 and set(above) == {1} and set(below) == {2}:
        return Value(polylog(len(below), z) / z, "polylogarithmic", [] if z in (1, -1) else small)
    return None


def _rising(a: Expr, m: Expr, dom: Domain) -> Expr:
    """a(a + 1)···(a + m − 1), in gamma functions of positive arguments."""
    return gamma(a + m) / gamma(a) if dom.positive(a) else S.NegativeOne**m * gamma(1 - a) / gamma(1 - a - m)


def _from_zero(term: Expr, k: Symbol, last: Expr, dom: Domain) -> Value | None:
    parts = _parts(term, k, dom)
    if parts is None:
        return None
    above, below, z, polynomial = parts
    weights = coefficients(polynomial, k, dom) or []
    start = flat(product(powers(term / polynomial, dom)).xreplace({k: S.Zero}), dom)
    above, below = _cancel([*above, S.One], below)
    z, ends = factor(z), last != oo and any(vanishes(a + last) for a in above)
    if start.has(S.NaN, S.ComplexInfinity) or start == 0:
        return None
    if last != oo and not ends:
        if above != [1] or below:
            return _partial(start, above, below, z, last, dom) if polynomial == 1 else None
        w = dummy()
        if z == 1:
            return Value(
                start
                * Add(
                    *(c * (bernoulli(j + 1, last + 1) - bernoulli(j + 1, 0)) / (j + 1) for j, c in enumerate(weights))
                )
            )
        return Value(start * _weighted((1 - w ** (last + 1)) / (1 - w), w, weights).xreplace({w: z}), "geometric")
    found = Value(S.Zero)
    for j in range(len(weights)):  # kⁱ in falling factorials, each of which shifts the series
        c = Add(*(w * stirling(i, j) for i, w in enumerate(weights)))
        if c != 0 and Mul(*(RisingFactorial(a, j) for a in above)) != 0:
            shifted = _hypergeometric([a + j for a in above], [b + j for b in below], z, ends, dom)
            if shifted is None:
                return _by_derivatives(start, weights, above, below, z, ends, dom)
            rise = Mul(*(a + i for a in above for i in range(j))) / Mul(*(b + i for b in below for i in range(j)))
            found = Value(
                found.value + start * c * z**j * rise * shifted.value, shifted.name, found.needs + shifted.needs
            )
    return found


def _weighted(whole: Expr, z: Symbol, weights: list[Expr]) -> Expr:
    """Σ p(k)·cₖzᵏ for the polynomial with these coefficients, since Σ k·cₖzᵏ = z·d/dz Σ cₖzᵏ."""
    value = S.Zero
    for c in weights:
        value, whole = value + c * whole, z * whole.diff(z)
    return value


def _by_derivatives(
    start: Expr, weights: list[Expr], above: list[Expr], below: list[Expr], z: Expr, ends: bool, dom: Domain
) -> Value | None:
    w = dummy()
    found = _hypergeometric(above, below, w, ends, dom.assume(w > 0) if dom.nonnegative(z) else dom) if z != 1 else None
    if found is None:
        return None
    value = _weighted(found.value, w, weights)
    return Value(start * value.xreplace({w: z}), found.name, [need.xreplace({w: z}) for need in found.needs])


def _partial(start: Expr, above: list[Expr], below: list[Expr], z: Expr, last: Expr, dom: Domain) -> Value | None:
    """The first terms of the exponential or the binomial series, as a tabulated distribution function."""
    if below or len(above) > 1:
        return None
    if not above:
        return Value(start * exp(z) * Cdf(Law("Poisson", z), last), "Poisson")
    a = above[0]
    if dom.negative(z) and dom.is_integer(a):
        return Value(start * (1 - z) ** -a * Cdf(Law("Binomial", -a, factor(z / (z - 1))), last), "binomial")
    if dom.positive(z) and dom.positive(1 - z) and dom.positive(a):
        return Value(start * (1 - z) ** -a * Cdf(Law("NegativeBinomial", a, factor(1 - z)), last), "negative binomial")
    return None


def _dirichlet(term: Expr, k: Symbol, dom: Domain) -> Value | None:
    """Σ (k + a)⁻ˢ·logʲ(k + a) from the zeta function."""
    parts = {b: e for b, e in powers(term, dom).items() if b.has(k) or e.has(k)}
    if (
        len(parts) == 1
        and (line := linear(next(iter(parts)), k, dom))
        and line[1] == 1
        and line[0].is_Integer
        and not (s := -next(iter(parts.values()))).has(k)
    ):
        head = Add(*(S(j) ** -s for j in range(1, int(line[0]))))
        return Value(term / product(parts) * (zeta(s) - head), "zeta", [s - 1])
    return None


def series(term: Expr, k: Symbol, lo: Expr, hi: Expr, dom: Domain) -> Value | None:
    """Σ term for k from lo to hi. The domain says nothing of k."""
    if lo == -oo:
        if hi == oo:
            halves = [series(term, k, -oo, S.NegativeOne, dom), series(term, k, S.Zero, oo, dom)]
            return Value.sum([halves[0], halves[1]]) if halves[0] and halves[1] else None
        return series(term.xreplace({k: -k}), k, -hi, oo, dom)
    inside = dom.between(k, S.Zero, hi - lo, True)
    moved = flat(term.xreplace({k: k + lo}), inside)
    if found := _from_zero(moved, k, hi - lo, inside) or (hi == oo and _dirichlet(moved, k, inside)):
        return found
    if (
        hi == oo and lo.is_Integer and 0 < lo < 40 or hi == oo and not lo.is_number
    ):  # a tail, as the whole less its head
        whole, head = (
            _from_zero(flat(term, dom.between(k, 0, end, True)), k, end, dom.between(k, 0, end, True))
            for end in (oo, lo - 1)
        )
        if whole and head:
            return Value(whole.value - head.value, whole.name, whole.needs)
    terms = collect(moved, [k], inside)
    parts = (
        [_from_zero(t, k, hi - lo, inside) or (hi == oo and _dirichlet(t, k, inside)) or None for t in terms]
        if len(terms) > 1
        else [None]
    )
    if not all(parts):
        return None
    found_all = [p for p in parts if p]
    if sum(p.diverges(dom) for p in found_all) > 1:
        return None  # terms that diverge one by one may cancel
    return Value.sum(found_all, terms.values())
