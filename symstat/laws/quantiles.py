"""Distribution functions and quantiles, in terms of the laws that have tables where there is no closed form."""

from sympy import Expr, Max, Min, Piecewise, S, oo

from ..core.algebra import is_zero
from ..core.errors import Stuck
from ..core.model import Density
from ..core.nodes import TABULATED, Cdf, Law, Quantile
from ..core.solve import roots
from ..core.spans import Bound
from ..core.steps import Work, decimal
from ..core.tidy import simplify
from .expectation import cdf
from .recognise import name_of


def tabulated(law: Law | None, t: Expr) -> Expr | None:
    """P(X ≤ t), as the distribution function of a standard law."""
    if law is None:
        return None
    a, b, c = (law.arguments * 3)[:3]
    match law.name:
        case "Gamma":
            return Cdf(Law("ChiSquared", 2 * a), 2 * b * t)
        case "InverseGamma":
            return 1 - Cdf(Law("ChiSquared", 2 * a), 2 * b / t)
        case "LocationScaleT":
            return Cdf(Law("StudentT", a), (t - b) / c)
        case "Beta" if 1 in (a, b):
            return None
    return Cdf(law, t) if law.name in TABULATED else None


def from_tables(density: Density, work: Work) -> Expr | None:
    """The distribution function, if the law is a tabulated one once its support is moved to start at 0."""
    x, (lo, hi) = density.variable, density.ends(work.dom)
    law = name_of(density, work.dom)
    if law is not None or lo == -oo or len(density.pieces) > 1 or not density.continuous or (lo == 0 and hi in (1, oo)):
        return tabulated(law, x)
    unit = S.One if hi == oo else hi - lo
    moved = Density.on(x, density.formula.xreplace({x: lo + unit * x}), 0, oo if hi == oo else 1)
    return tabulated(name_of(moved, work.dom), (x - lo) / unit)


def distribution(density: Density, work: Work) -> Expr:
    """The distribution function on the support, in the density's own variable."""
    found = from_tables(density, work)
    return cdf(density, work).formula if found is None else found


def everywhere(density: Density, at: Expr, work: Work) -> Expr:
    """P(X ≤ at), wherever `at` lies."""
    F, (lo, hi) = distribution(density, work), density.ends(work.dom)
    if density.discrete and not F.has(Cdf):
        at = work.dom.whole_end(-1, Bound(at, True))
    if not F.has(Cdf) or F.has(1 / density.variable):
        at = at if work.dom.at_most(lo, at) else Max(at, lo - int(density.discrete))
        at = at if work.dom.at_most(at, hi) else Min(at, hi)
    return F.xreplace({density.variable: at})


def quantile(density: Density, p: Expr, work: Work) -> Expr:
    law, x = name_of(density, work.dom), density.variable
    if law is not None and law.name in TABULATED and tabulated(law, x) is not None and law.name != "Gamma":
        return Quantile(law, p)
    if not density.continuous:
        raise Stuck("the quantile of this discrete law has no closed form")
    F = from_tables(density, work)
    pieces = (
        [(F, *density.ends(work.dom))]
        if F is not None
        else [(q.formula, q.lo, q.hi) for q in cdf(density, work).pieces]
    )
    cases = []
    for F, lo, hi in pieces:
        reached = S.true if hi == pieces[-1][2] else p <= simplify(F.xreplace({x: hi}), work.dom)
        if work.dom.decide(reached) is False:
            continue
        found = [
            r for r in roots(F - p, x, work.dom.between(x, lo, hi)) if not work.dom.outside(r, lo, hi) or r in (lo, hi)
        ]
        found = [hi] if hi != pieces[-1][2] and is_zero(F.xreplace({x: hi}) - p, work.dom) else found
        if len(found) != 1:
            raise Stuck("the distribution function could not be inverted")
        cases.append((simplify(found[0], work.dom), reached))
        work.say("Solving $# = #$ gives $# = #$.", F, decimal(p), x, cases[-1][0])
        if work.dom.decide(reached):
            break
    return Piecewise(*cases[:-1], (cases[-1][0], True))
