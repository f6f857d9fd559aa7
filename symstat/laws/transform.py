"""The law of a function of one random variable, and of two."""

from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from sympy import Abs, Add, Expr, S, Symbol, oo

from ..core.algebra import linear, refine
from ..core.calculus import derivative, monotone
from ..core.domain import Domain
from ..core.errors import Stuck
from ..core.limits import limit
from ..core.model import Density, Piece
from ..core.nodes import Ind, parts_of
from ..core.solve import roots_between
from ..core.steps import Tex, Work
from ..core.tidy import simplify
from .expectation import capital, mass
from .integrate import kinks
from .lines import Line, in_pieces


def _sorted(values: list[Expr], dom: Domain) -> list[Expr]:
    return dom.ordered(values, lambda _: Stuck("the order of two ends of the range is not known"))


def as_table(density: Density) -> Density:
    """A short finite range, as its points."""
    x, points = density.variable, []
    for p in density.pieces:
        if not (p.discrete and (p.hi - p.lo).is_Integer and p.hi - p.lo < 60):
            return density
        points += [
            Piece(S(p.formula.xreplace({x: p.lo + j})), p.lo + j, p.lo + j, True) for j in range(int(p.hi - p.lo) + 1)
        ]
    return Density(x, tuple(points))


def _branches(g: Expr, x: Symbol, piece: Piece, y: Symbol, dom: Domain) -> list[tuple[Piece, Expr]]:
    """On each stretch where g is monotone: f(x(y))·|x′(y)| on the image, and x(y)."""
    if (line := linear(g, x, dom)) and piece.lo == -piece.hi == -oo:  # whatever the sign of the slope
        back = (y - line[0]) / line[1]
        return [(Piece(simplify(piece.formula.xreplace({x: back}) / Abs(line[1]), dom), -oo, oo), back)]
    found, cuts = [], kinks(g + piece.formula, x, piece.lo, piece.hi, dom)
    stretches: list[tuple[Expr, Expr]] = []
    for a, b in pairwise([piece.lo, *cuts, piece.hi]):
        inside = dom.between(x, a, b)
        slope, turns = (h := refine(g, inside)).diff(x), []
        if not (monotone(h, x, inside) and inside.nonzero(slope)):
            with suppress(*[Stuck] * bool(monotone(h, x, inside))):
                turns = kinks(Abs(slope, evaluate=False) + Abs(1 / slope, evaluate=False), x, a, b, dom)
        stretches += pairwise([a, *turns, b])
    for a, b in stretches:
        inside = dom.between(x, a, b)
        h = refine(g, inside)
        if not h.has(x) or not (side := monotone(h, x, inside)):
            raise Stuck("the function is not shown to be strictly monotone")
        lo, hi = [simplify(limit(h, x, end, inside), dom) for end in (a, b)][::side]
        image = dom.between(y, lo, hi)
        back = roots_between(h - y, x, a, b, image)
        if len(back) != 1:
            raise Stuck("the function could not be inverted")
        formula = refine(piece.formula, inside).xreplace({x: back[0]}) * side * back[0].diff(y)
        found.append((Piece(simplify(formula, image), lo, hi), back[0]))
    return found


def transform(density: Density, g: Expr, y: Symbol, work: Work) -> Density:
    """The law of Y = g(X)."""
    x = density.variable
    dom, name = work.dom.without(x, y), capital(y, y)
    if g == x:
        return density.named(y)
    if isinstance(g, Ind):
        p = mass(density, work, g, Tex("P(#)", capital(g.args[0], x)))
        return Density(y, (Piece(1 - p, S.Zero, S.Zero, True), Piece(p, S.One, S.One, True)))
    density, points, branches, inverses = as_table(density), dict[Expr, Expr](), list[Piece](), []
    for piece in density.pieces:
        line = linear(g, x, dom)
        if piece.is_point:
            value = simplify(S(g.xreplace({x: piece.lo})), dom)
            points[value] = points.get(value, S.Zero) + piece.formula.xreplace({x: piece.lo})
        elif not piece.discrete:
            for branch, back in _branches(g, x, piece, y, dom):
                branches.append(branch)
                inverses.append(back)
        elif line and line[1] in (1, -1):
            lo, hi = [line[0] + line[1] * end for end in (piece.lo, piece.hi)][:: int(line[1])]
            branches.append(Piece(piece.formula.xreplace({x: (y - line[0]) * line[1]}), lo, hi, True))
        else:
            raise Stuck("the function takes the integers to values that are not consecutive")
    pieces = [Piece(simplify(points[v], dom), v, v, True) for v in _sorted(list(points), dom)]
    if len(branches) > 1 and not any(b.discrete for b in branches):
        for lo, hi in pairwise(_sorted([e for b in branches for e in (b.lo, b.hi)], dom)):
            formula = Add(*(b.formula for b in branches if dom.at_most(b.lo, lo) and dom.at_most(hi, b.hi)))
            pieces += [Piece(simplify(formula, dom.between(y, lo, hi)), lo, hi)] * (formula != 0)
    else:
        pieces += branches
    result = Density(y, tuple(pieces))
    if inverses:
        several = ", and adding over the branches" * (len(inverses) > 1)
        work.say(f"Put $# = #$. Then $# = #$, so by the change of variable{several},", name, capital(g, x), x, inverses)
    else:
        work.say("Put $# = #$. Adding the probabilities of the values that give each $#$,", name, capital(g, x), y)
    work.show(Tex(r"f_{#}(#) = # \quad (#)", name, y, result.formula, result.support(y)))
    return result


def combine_two(outer: Density, inner: Density, g: Expr, y: Symbol, work: Work) -> Density:
    """The law of Y = g(U, V): change from V to Y, and integrate U out. The law of V may depend on U."""
    u, v = outer.variable, inner.variable
    base = work.dom.without(u, v, y)
    if not (outer.continuous and inner.continuous or outer.discrete and inner.discrete):
        raise Stuck("one variable is discrete and the other is not")
    given = transform(inner, g, y, work.aside(outer.inside(base)))
    lo, hi = given.ends(outer.inside(base))
    ends = []
    for end, side in ((lo, -1), (hi, 1)):
        slope = outer.inside(base).direction(derivative(end, u)) if end.has(u) else 1
        ends.append(
            limit(end, u, outer.ends(base)[slope * side > 0], outer.inside(base))
            if slope and end.has(u)
            else end
            if slope
            else side * oo
        )
    sheet = work.aside(base.between(y, ends[0], ends[1], outer.discrete))
    joint = Add(*(p.formula * Ind(p.region(y)) for p in given.pieces))
    sheet.say(
        "Put $# = #$. Changing from $#$ to $#$ and integrating over $#$,",
        capital(y, y),
        capital(capital(g, u), v),
        v,
        y,
        u,
    )
    formula = mass(outer, sheet, joint, Tex("f_{#}(#)", capital(y, y), y))
    if any(c.has(y) for c in sheet.conditions):
        raise Stuck("the density was found on part of its range only")
    work.adopt(sheet)
    support = [c for c in parts_of(Piece(S.One, *ends).region(y)) if c is not S.true]
    pieces = in_pieces(formula, support, y, outer.discrete, Line(outer), base)
    return Density(y, tuple(replace(p, formula=simplify(p.formula, p.inside(y, base))) for p in pieces))
