"""Where a function of one variable is highest, from its derivative."""

from itertools import islice

import numpy as np
from sympy import Expr, Max, Min, Mul, Piecewise, S, Symbol, oo

from ..core.algebra import flat, is_zero, linear, powers
from ..core.calculus import derivative
from ..core.domain import Domain
from ..core.errors import Absent, Stuck
from ..core.evaluate import evaluate
from ..core.probe import points
from ..core.sample import gather
from ..core.solve import genuine, roots
from ..core.spans import Span
from ..core.steps import Tex, Work
from ..core.tidy import as_derived, simplify, tidy
from ..notation.printer import plain
from ..numeric.grid import scan


class NoClosedForm(Stuck):
    """The stationary point exists as the root of an equation only."""


def clipped(best: Expr, span: Span, work: Work) -> Expr:
    for kind, side, (end, closed) in ((Max, 1, span.lo), (Min, -1, span.hi)):
        if end in (oo, -oo) or work.dom.signs(side * (best - end)) <= ({0, 1} if closed else {1}):
            continue
        if closed:
            work.say("If that lies beyond $#$, the function is monotone on the range, and highest at $#$.", end, end)
            best = kind(best, end, evaluate=False)
        elif work.dom.nonnegative(side * (end - best)):
            raise Absent(f"the supremum is approached at {plain(end)}, which is not allowed, so it is not attained")
    return best


def ascend(slope: Expr, s: Symbol, span: Span, work: Work, inside: Domain, name: Tex) -> Expr:
    """Where a function with this derivative is highest."""
    shown, (lo, hi) = as_derived(slope, inside), (b.value for b in span)
    label = Tex(r"\frac{\partial #}{\partial #}", name, s)
    if is_zero(slope, inside):
        work.caveat(
            "$#$ is constant in $#$ between $#$ and $#$, so every value there is a maximiser. Take the middle one.",
            name,
            s,
            lo,
            hi,
        )
        if oo in (hi, -lo):
            raise Stuck(f"the function does not depend on {s}, so every value is a maximiser")
        return (lo + hi) / 2
    slope = flat(slope, inside)
    if side := inside.direction(slope):
        end, closed = span[side > 0]
        work.say(f"$#$ is {'increasing' if side > 0 else 'decreasing'} in $#$, since", name, s)
        work.show(
            Tex(
                f"# = # {'><'[side < 0] if inside.nonzero(slope) else chr(92) + ('ge', 'le')[side < 0]} 0", label, shown
            )
        )
        if end in (oo, -oo) or not closed:
            if not inside.nonzero(slope) and not _sometimes(slope, inside):
                raise Stuck("the function may be constant")
            raise Absent(
                f"the function keeps rising as {plain(s)} tends to {plain(end)}, which is not allowed, so there is no maximum"
            )
        work.say(
            f"So it is highest at the {'largest' if side > 0 else 'smallest'} value allowed, $# = #$.",
            s,
            tidy(end, work.dom),
        )
        return end
    work.say("Setting the derivative to zero,").show(Tex("# = # = 0", label, shown))
    try:
        found = [
            r
            for r in roots(slope, s, inside)
            if not (work.dom.negative(r - lo) if lo != -oo else False)
            and not (work.dom.positive(r - hi) if hi != oo else False)
        ]
    except Stuck as stuck:
        raise NoClosedForm(str(stuck)) from None
    core, signs = inside.essence(slope, frozenset({1}))
    core = Mul(
        *(b**k for b, k in powers(core, inside).items() if b.has(s) or not inside.direction(b) or b == -1)
    ) * max(signs)
    bend = flat(gather(derivative(slope, s), inside), inside)
    concave, falling = inside.direction(bend) < 0, False
    if not concave:
        falling = inside.direction(derivative(core, s)) < 0 or any(
            inside.direction((core / s**k).diff(s)) < 0 for k in (1, 2) if inside.positive(s)
        )
    if len(found) > 1:
        found = [r for r in found if not work.dom.outside(r, lo, hi)] or found
    if not found and (concave or falling):
        raise NoClosedForm("no stationary point lies in the range")
    alone = len(found) == 1
    best = simplify(found[0] if alone else _best_by_trial(slope, found, s, span, work.dom), work.dom)
    work.require(*genuine(slope, {s: best}, work.dom))
    work.say(
        "The solution is $# = #$." if alone else "The root that lies in the range and gives a maximum is $# = #$.",
        s,
        tidy(best, work.dom),
    )
    if concave:
        work.say(
            r"This is the maximum, since $#$ is concave: $\partial^2 #/\partial #^2 = # \le 0$.".replace(
                "#^2", "(#)^2" if s.name.endswith("^2") else "#^2"
            ).replace(r"\le", "<" if inside.negative(bend) else r"\le"),
            name,
            name,
            s,
            as_derived(bend, inside),
        )
    elif falling:
        work.say("This is the maximum, since the derivative is positive below it and negative above it.")
    elif alone and work.dom.direction(bend.xreplace({s: best})) < 0:
        work.say("It is the only stationary point, and the second derivative is negative there, so it is the maximum.")
    else:
        _best_by_trial(slope, [best], s, span, work.dom)
        work.caveat(
            "That the derivative is positive below this root and negative above it was checked numerically, and not proved."
        )
    if not (concave or falling):
        work.require(
            *(
                c
                for c in (
                    lo < best if not span.lo.closed else lo <= best,
                    best < hi if not span.hi.closed else best <= hi,
                )
                if not c.has(oo, -oo)
            )
        )
        return best
    if linear(core, s, inside) or not any(b.closed for b in span):
        return clipped(best, span, work)
    cases = []
    for side, (end, closed) in zip((1, -1), span, strict=True):
        there = simplify(core.xreplace({s: end}), work.dom) if closed else S.NaN
        if closed and not there.has(S.NaN, S.ComplexInfinity, oo, -oo) and not work.dom.nonnegative(side * there):
            work.say(
                "If $#$, the function is monotone on the range, and highest at $#$.",
                tidy(side * there, work.dom) < 0,
                end,
            )
            cases.append((end, side * there < 0))
    return Piecewise(*cases, (best, True))


def _sometimes(e: Expr, dom: Domain) -> bool:
    return any(evaluate(e, point) != 0 for point in islice(points(dom, e.atoms(Symbol)), 3))


def _best_by_trial(slope: Expr, found: list[Expr], s: Symbol, span: Span, dom: Domain) -> Expr:
    """The one root at which the slope goes from positive to negative, at each of several trial points."""
    winners, symbols = [], {a for e in (slope, *(b.value for b in span)) for a in e.atoms(Symbol)} - {s}
    for point in islice(points(dom, symbols), 12):
        lo, hi = (float(evaluate(b.value, point)) for b in span)
        x = scan(lo, hi)
        x = x[(np.abs(x) < 1e3) & (x - lo > 1e-6) & (hi - x > 1e-6)]
        values = evaluate(slope, {**point, s: x})
        for r in found:
            if lo < (at := float(evaluate(r, point))) < hi and np.any(values > 0) and np.any(values < 0):
                winners.append(r if not np.any((values * (at - x) < -1e-9) & (np.abs(x - at) > 1e-6)) else None)
    if len(set(winners)) != 1 or winners[0] is None:
        raise NoClosedForm("which stationary point is the maximum depends on the data")
    return winners[0]
