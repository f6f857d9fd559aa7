"""The laws of order statistics."""

from dataclasses import replace

from sympy import Eq, Expr, S, Symbol, exp, floor, gamma, log

from ..core.algebra import refine
from ..core.errors import Stuck
from ..core.model import Density, Sample
from ..core.nodes import Greatest, Least, Median, Reducer, put, rows_in
from ..core.sample import total
from ..core.steps import Tex, Work
from ..core.tidy import simplify, tidy
from .blocks import Block
from .expectation import capital, cdf
from .transform import transform


def _rank(r: Reducer) -> Expr:
    if isinstance(r, Median) and r.size.is_even:
        raise Stuck("the law of the median is derived for odd n only")
    return (
        S.One
        if isinstance(r, Least)
        else r.size
        if isinstance(r, Greatest)
        else (r.size + 1) / 2
        if isinstance(r, Median)
        else r.args[2]
    )


def order_blocks(ranked: list[Reducer], sample: Sample, work: Work, names: list[Symbol]) -> list[Block]:
    n, u = sample.size, names[0]
    ranked = sorted(ranked, key=lambda r: float(_rank(r).xreplace({n: S(10**6)})) if len(ranked) > 1 else 0)
    ranks = [_rank(r) for r in ranked]
    if any(isinstance(r, Median) for r in ranked) and n.is_Symbol:
        work.say("For odd $#$, the median is the order statistic of rank $#$.", n, (n + 1) / 2).require(
            Eq(n, 2 * floor(n / 2) + 1)
        )
    work.dom = work.dom.whole(*(k for k in ranks if k.is_Symbol))
    work.require(*(k >= 1 for k in ranks), *(n >= k for k in ranks), *[ranks[-1] > ranks[0]] * (len(ranks) > 1))
    density = transform(sample.density, put(ranked[0].term, {sample.row: sample.x}), u, work)
    if any(rows_in(end) for p in density.pieces for end in (p.lo, p.hi)):
        raise Stuck("the law of an order statistic is derived where the observations have one support")
    F = cdf(density, work)
    density = (
        Density(u, tuple(replace(p, formula=refine(density.formula, p.inside(u, work.dom))) for p in F.pieces))
        if len(F.pieces) > len(density.pieces)
        else density
    )
    k, pieces = ranks[0], []
    if not (density.continuous or density.discrete) or (
        len(ranked) > 1 and (density.discrete or len(density.pieces) > 1)
    ):
        raise Stuck("the joint law of these order statistics is not derived for such a density")
    if len(ranked) > 1:
        (f,), j, v = density.pieces, ranks[1], names[1]
        low, high = F.formula, F.formula.xreplace({u: v})
        first = gamma(n + 1) / (gamma(k) * gamma(n - k + 1)) * low ** (k - 1) * (1 - low) ** (n - k) * f.formula
        second = (
            gamma(n - k + 1)
            / (gamma(j - k) * gamma(n - j + 1))
            * (high - low) ** (j - k - 1)
            * (1 - high) ** (n - j)
            * f.formula.xreplace({u: v})
            / (1 - low) ** (n - k)
        )
        inside = f.inside(u, work.dom).between(v, u, f.hi)
        work.say(
            "The order statistics $# = #$ and $# = #$ have, for $#$, the joint density",
            capital(u, u),
            ranked[0],
            capital(v, v),
            ranked[1],
            u < v,
        )
        work.show(Tex("f(#, #)", u, v), tidy(first * second, inside))
        return [
            Block(Density.on(u, simplify(first, inside), f.lo, f.hi), ranked[0]),
            Block(Density.on(v, simplify(second, inside), u, f.hi), ranked[1], True),
        ]
    for f, G in zip(density.pieces, F.pieces, strict=True):
        inside = f.inside(u, work.dom)
        if k in (1, n) and (f.discrete or sample.covariates):
            now = G.formula if k == n else 1 - G.formula
            before = now - f.formula if k == n else now + f.formula
            power = [
                exp(total(log(simplify(e, inside)), n, inside)) if sample.covariates else simplify(e, inside) ** n
                for e in (now, before)[: 1 + f.discrete]
            ]
            formula = (power[0] - power[1] if f.discrete else power[0].diff(u)) * (1 if k == n else -1)
        elif f.discrete or sample.covariates:
            raise Stuck(
                "the law of a middle order statistic is derived for a continuous, identically distributed sample"
            )
        else:
            formula = (
                gamma(n + 1)
                / (gamma(k) * gamma(n - k + 1))
                * G.formula ** (k - 1)
                * (1 - G.formula) ** (n - k)
                * f.formula
            )
        pieces.append(replace(f, formula=simplify(formula, inside)))
    found = Density(u, tuple(pieces))
    why = (
        r"$P(# \le #) = \prod_i F(#)$"
        if k == n
        else r"$P(# > #) = \prod_i (1 - F(#))$"
        if k == 1
        else "the density of $#$ at $#$ is proportional to $F^{k-1}(1-F)^{n-k}f(#)$ for its rank $k$"
    )
    work.say(f"Write $# = #$. By independence, {why}, so", capital(u, u), ranked[0], capital(u, u), u, u)
    work.show(Tex("f_{#}(#)", capital(u, u), u), tidy(found.formula, found.inside(work.dom)))
    return [Block(found, ranked[0])]
