"""The function of one statistic that has a given mean."""

from contextlib import suppress
from dataclasses import replace

from sympy import Add, Eq, Expr, Piecewise, S, Symbol, binomial, exp, gamma, hyper, log, oo, sqrt

from ..core.algebra import coefficients, collect, depends, flat, is_zero, linear, powers, product, refine, separate
from ..core.errors import Absent, Stuck
from ..core.limits import limit
from ..core.model import Density
from ..core.nodes import Ind, Law, Phi, dummy
from ..core.solve import roots
from ..core.steps import Work
from ..core.tidy import simplify, tidy
from ..laws.blocks import Block, as_density
from ..laws.expectation import expect
from ..laws.family import relations
from ..laws.recognise import name_of


def _in_terms_of(g: Expr, coordinate: Expr, theta: list[Symbol], work: Work) -> tuple[Expr, Symbol, Symbol, Work]:
    """g as a function of a new coordinate, which takes the place of one parameter."""
    w = dummy("w")
    dom = work.dom.assume(*[w > 0] * work.dom.positive(coordinate), *[w < 1] * work.dom.positive(1 - coordinate))
    for p in (p for p in theta if coordinate.has(p)):
        if len(found := roots(coordinate - w, p, dom)) == 1:
            return refine(g.xreplace({p: found[0]}), dom), w, p, work.aside(dom)
    raise Stuck("the target could not be written in the parameter of the statistic's law")


def _normal(term: Expr, m: Symbol, t: Symbol, v: Expr, work: Work) -> Expr:
    """E exp(cT − c²v/2) = exp(cm), with its derivatives in c; and E Φ(a + bT) = Φ((a + bm)/√(1 + b²v))."""
    if isinstance(term, Phi) and (line := linear(term.args[0], m, work.dom)):
        work.require(1 - line[1] ** 2 * v > 0)
        work.say(
            r"For a normal $Z$ of mean $m$ and variance $v$, $\mathbb{E}\,\Phi(a + bZ) = \Phi((a + bm)/\sqrt{1 + b^2 v})$. Choose $a$ and $b$ to match the target."
        )
        return Phi((line[0] + line[1] * t) / sqrt(1 - line[1] ** 2 * v))
    parts, c = dict(powers(term, work.dom)), dummy("c")
    k = parts.pop(m, S.Zero)
    exponent = coefficients(Add(*(e * log(b) for b, e in parts.items())), m, work.dom)
    if exponent is None or not (k.is_Integer and k >= 0) or len(exponent) > 3:
        raise Stuck("no unbiased function of a normal mean was found for this target")
    a, b, q = (*exponent, S.Zero, S.Zero)[:3]
    work.require(1 + 2 * q * v > 0)
    work.say(
        r"For a normal $Z$ of mean $m$ and variance $v$, $\mathbb{E}\,e^{cZ - c^2 v/2} = e^{cm}$."
        + " Each derivative in $c$ brings down one power of $m$." * bool(k)
        + " A square in the exponent is matched by completing the square." * (q != 0)
    )
    whole = exp(a + (q * t**2 + c * t - c**2 * v / 2) / (1 + 2 * q * v)) / sqrt(1 + 2 * q * v)
    return whole.diff(c, k).xreplace({c: b})


def _gamma(term: Expr, rate: Symbol, t: Symbol, shape: Expr, work: Work) -> Expr:
    """Inverts a Laplace transform: E[(T − c)₊^(a−k−1)/T^(a−1)] = rateᵏ·e^(−c·rate)·Γ(a − k)/Γ(a)."""
    parts, s = dict(powers(term, work.dom)), dummy("s")
    k, logs = parts.pop(rate, S.Zero), parts.pop(log(rate), S.Zero)
    decay = linear(Add(*(e * log(b) for b, e in parts.items() if not b.has(rate))), rate, work.dom)
    others = [(linear(b, rate, work.dom), e) for b, e in parts.items() if b.has(rate)]
    c = -decay[1] if decay else S.Zero
    if (
        k.has(rate)
        or not logs.is_Integer
        or logs < 0
        or len(others) > 1
        or not work.dom.nonnegative(c)
        or (not decay and len(others) < len(parts))
    ):
        raise Stuck("no unbiased function of a gamma variable was found for this target")
    extra, order = S.One, shape - k - s
    for line, e in others:
        if not line or e.has(rate) or logs:
            raise Stuck("no unbiased function of a gamma variable was found for this target")
        order, extra = order - e, line[1] ** e * hyper([-e], [shape - k - e], -line[0] / line[1] * (t - c))
    work.require(order.xreplace({s: 0}) > 0)
    work.say(
        (
            r"For $G$ gamma with shape $a$ and rate $r$, the gamma integral gives $\mathbb{E}[G^{-k}] = r^k\,\Gamma(a - k)/\Gamma(a)$."
            if c == 0
            else r"For $G$ gamma with shape $a$ and rate $r$, the substitution $u = g - c$ in the gamma integral gives $\mathbb{E}[(G - c)_+^{a - k - 1}/G^{a - 1}] = r^k e^{-cr}\,\Gamma(a - k)/\Gamma(a)$."
        )
        + r" Each derivative in $k$ gives a factor $\log r$." * bool(logs)
        + " Expand the target in powers of $r$, and match term by term." * bool(others)
    )
    if c == 0 and work.dom.decide(finite := 2 * order.xreplace({s: 0}) - shape > 0) is None:
        work.say("The variance is finite when $#$.", finite).require(finite)
    body = (
        (t ** (order - shape) if c == 0 else (1 - c / t) ** (order - 1) * t ** (order - shape))
        * gamma(shape)
        / gamma(order)
    )
    value = (body.diff(s, logs) if logs else body).xreplace({s: 0}) * extra * exp(decay[0] if decay else 0)
    return value if c == 0 else Piecewise((value, t > c), (0, True))


def _power_series(g: Expr, block: Block, theta: list[Symbol], work: Work) -> tuple[Expr, Symbol]:
    """With f(t) = a(t)·zᵗ/C(z), the estimator is the coefficient of zᵗ in g·C, over a(t)."""
    (piece,), t = block.density.pieces, block.variable
    inside = block.density.inside(work.dom)
    z = simplify(piece.formula.xreplace({t: t + 1}) / piece.formula, inside)
    z = product(separate(z, theta, inside)[1])
    z = -z if inside.negative(z) else z
    if z.has(t) or piece.lo != 0:
        raise Stuck("the law of the statistic is no power series")
    weight = simplify(piece.formula / z**t, inside)
    a, kernel = separate(weight, theta, inside)
    scaled, w, p, sheet = _in_terms_of(g / product(kernel), z, theta, work)
    work.say(
        "Unbiasedness is an identity between power series in $#$. Match the coefficients of its powers.",
        tidy(z, work.dom),
    )
    value = S.Zero
    whole = simplify(scaled, sheet.dom)
    with suppress(Stuck):
        if limit(whole, w, S.Zero, sheet.dom, patient=False) in (oo, -oo):
            raise Absent(
                "the mean of any estimator is a power series in the parameter, and the target has a singularity at its centre, so no estimator is unbiased"
            )
    top = {
        b: k
        for b, k in powers(whole, sheet.dom).items()
        if k.is_Integer and k > 0 and b.is_Add and (whole.has(exp) or not (b - w).is_number)
    }
    core = simplify(whole / product(top), sheet.dom)
    for term, c in collect(product(top), [w], sheet.dom).items():
        constant, parts = separate(term * core, [w], sheet.dom)
        k = parts.pop(w, S.Zero)
        if not work.dom.is_integer(k) or work.dom.negative(k) or log(w) in parts:
            if (
                k.is_number
                and not any(b.has(w) and not b.is_polynomial(w) for b in top)
                and all(b.is_polynomial(w) or b in (S.Exp1, log(w)) for b in parts)
            ):
                raise Absent(
                    "the mean of any estimator is a power series in the parameter, and the target is not, so no estimator is unbiased"
                )
            raise Stuck("the target was not expanded in a power series")
        work.require(k >= 0)
        (base, e), *more = parts.items() or [(S.One, S.Zero)]
        line = linear(e * log(base) if e.has(w) else base, w, sheet.dom)
        if more or (parts and not line):
            raise Stuck("the target was not expanded in a power series")
        if line is None:
            coefficient = Ind(Eq(t, k))
        elif e.has(w):
            coefficient = line[1] ** (t - k) / gamma(t - k + 1)
        else:
            if piece.hi != oo:
                excess = simplify(e + k - piece.hi, work.dom)
                if (
                    work.dom.positive(excess)
                    or (e.is_number and not (e.is_Integer and e >= 0))
                    or not work.dom.is_integer(e)
                ):
                    raise Absent(
                        "the mean of any estimator is a polynomial of degree at most the number of trials, and the target is not, so no estimator is unbiased"
                    )
                work.require(e >= 0)
            rising = work.dom.negative(line[1] / line[0])
            if rising and not (e.is_Integer and e >= 0):
                work.require(-e > 0)
            ratio = line[1] / line[0]
            coefficient = line[0] ** e * (
                binomial(t - k - e - 1, t - k) * (-ratio) ** (t - k)
                if rising and not e.is_nonnegative
                else binomial(e, t - k) * ratio ** (t - k)
            )
        part = simplify(c * constant * coefficient / a, inside.assume(*work.conditions))
        value += part if k.is_Integer or k == 0 else Piecewise((part, t >= k), (0, True))
    return value, p


def _moving_end(g: Expr, block: Block, theta: list[Symbol], work: Work) -> tuple[Expr, Symbol]:
    """With f(t) = a(t)/C(θ) up to an end that moves, differentiate ∫ h·a = g·C in that end."""
    (piece,), t = block.density.pieces, block.variable
    inside = block.density.inside(work.dom)
    for end, other, side in ((piece.lo, piece.hi, -1), (piece.hi, piece.lo, 1)):
        for p in (q for q in theta if end.has(q) and not other.has(q)):
            a, kernel = separate(piece.formula, [p], inside)
            whole = g / product(kernel)
            if whole.has(t) or len(back := roots(end - t, p, work.dom.without(t))) != 1:
                continue
            if piece.discrete:
                slope = whole - whole.xreplace({p: p - side})
            else:
                slope = side * whole.diff(p) / end.diff(p)
                start = limit(back[0], t, other, inside)
                orders = [
                    k
                    for b, k in powers(flat(whole, work.dom), work.dom).items()
                    if b.has(p) and start.is_finite and is_zero(b.xreplace({p: start}), work.dom)
                ]
                moving = {b: k for b, k in powers(flat(whole, work.dom), work.dom).items() if b.has(p) or k.has(p)}
                rational = all(linear(b, p, work.dom) and not k.has(p) for b, k in moving.items())
                growth = [-k for k in moving.values() if rational]
                work.require(
                    *[Add(*orders) > 0] * bool(orders), *[Add(*growth) > 0] * (bool(growth) and start in (oo, -oo))
                )
                if not whole.has(Piecewise) and limit(whole, p, start, work.dom) != 0:
                    raise Stuck("the integral equation has no solution that vanishes with the support")
            work.say(
                rf"Unbiasedness says that $h(#)\,#$, {'summed' if piece.discrete else 'integrated'} over the support, is $#$. Take the {'difference' if piece.discrete else 'derivative'} in $#$.",
                t,
                tidy(a, inside),
                tidy(whole, work.dom),
                p,
            )
            return slope.xreplace({p: back[0]}) / a, p
    raise Stuck("no end of the support of the statistic is a parameter of its own")


def unbiased_in(g: Expr, block: Block, theta: list[Symbol], work: Work) -> tuple[Expr, Symbol]:
    """A function of the block whose mean is g, and the parameter that it is then free of."""
    if len(block.density.pieces) > 1:
        block = replace(block, density=_one_formula(block, work))
    piece, t, law = block.density.pieces[0], block.variable, name_of(block.density, work.dom)
    if depends(piece.lo, theta) or depends(piece.hi, theta):
        return _moving_end(g, block, theta, work)
    if piece.discrete and piece.lo.is_Integer and piece.lo != 0:
        moved = Density.on(t, piece.formula.xreplace({t: t + piece.lo}), 0, piece.hi - piece.lo, True)
        value, p = _power_series(g, replace(block, density=moved), theta, work)
        return value.xreplace({t: t - piece.lo}), p
    if piece.discrete:
        return _power_series(g, block, theta, work)
    law = Law("Gamma", 1, *law.arguments) if law is not None and law.name == "Exponential" else law
    if law is None or law.name not in ("Normal", "Gamma") or (law.name == "Gamma" and depends(law.arguments[0], theta)):
        pivots, reduced = relations([S.One, expect(t, block.density, work), g], tuple(theta[:1]), work.dom)
        if 2 in pivots:
            raise Stuck("no unbiased function of the statistic was found")
        return reduced[0, 2] + reduced[1, 2] * t, theta[0]
    moving, fixed = law.arguments[:: 1 if law.name == "Normal" else -1]
    g, w, p, sheet = _in_terms_of(g, moving, theta, work)
    if fixed.has(p):
        raise Stuck("the mean and the variance of the statistic move together")
    sheet.dom = sheet.dom.between(t, piece.lo, piece.hi)
    terms = collect(g, [w], sheet.dom)
    if law.name == "Gamma" and len(simplify(g, sheet.dom).as_numer_denom()[1].atoms(Add)) > 0:
        terms = collect(simplify(g, sheet.dom), [w], sheet.dom)
    value = Add(
        *(
            c * (1 if term == 1 else (_normal if law.name == "Normal" else _gamma)(term, w, t, fixed, sheet))
            for term, c in terms.items()
        )
    )
    work.adopt(sheet)
    return value, p


def _one_formula(block: Block, work: Work) -> Density:
    law = name_of(block.density, work.dom)
    if law is None:
        raise Stuck("the law of the statistic comes in pieces")
    return as_density(law, block.variable, work)
