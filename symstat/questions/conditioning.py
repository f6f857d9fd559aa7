"""One of a pair, given the other."""

from dataclasses import replace

from sympy import Basic, Expr, S, Symbol

from ..core.answer import Ask
from ..core.errors import Absent, Stuck
from ..core.model import Declared, Density
from ..core.nodes import fresh, parts_of, symbol
from ..core.steps import Tex, Work
from ..core.tidy import simplify
from ..laws.lines import Line, in_pieces
from ..laws.statistics import random_atoms
from ..laws.transform import combine_two

BARE = {symbol("x1"): symbol("x"), symbol("y1"): symbol("y")}


def given_the_other(about: Basic, ask: Ask, model: Declared, work: Work) -> tuple[Density, dict[Symbol, Expr]] | None:
    """The conditional law, and the value of the one that is given. None if `given` is not one of a pair."""
    held, value = ask.condition
    held = BARE.get(held, held)
    if not model.paired or held not in BARE.values():
        return None
    if not all(a in (*BARE, *BARE.values()) for a in random_atoms(about, model)):
        raise Stuck("given one of a pair, only functions of that pair are derived")
    first, second = model.samples
    outer, inner = first.density, second.density.subs({first.row: first.x})
    if held == first.x:
        if work.dom.decide(S(outer.support(value))) is False:
            raise Absent("the value that is given lies outside the support")
        work.say("The joint density over the marginal one is").show(Tex(r"f(y \mid x)"), inner.formula)
        return inner, {held: value}
    base, w = work.dom.without(first.x, second.x), fresh("w u", model.symbols)
    marginal = combine_two(outer, inner, second.x, w, sheet := work.aside(base)).named(held)
    work.adopt(sheet)
    if base.decide(S(marginal.support(value))) is False:
        raise Absent("the value that is given lies outside the support")
    work.dom = marginal.inside(base)
    region = [c for c in parts_of(outer.support(first.x) & inner.support(held)) if c.has(first.x)]
    pieces = in_pieces(
        outer.formula * inner.formula / marginal.formula, region, first.x, outer.discrete, Line(outer), work.dom
    )
    found = Density(
        first.x, tuple(replace(p, formula=simplify(p.formula, p.inside(first.x, work.dom))) for p in pieces)
    )
    work.say("The joint density over the marginal one is").show(
        Tex(r"f(x \mid y) = # \quad (#)", found.formula, found.support(first.x, closed=False))
    )
    return found, {held: S(value)}
