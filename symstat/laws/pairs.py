"""A joint density f(x, y), as the law of X and that of Y given X. To the second, x is a covariate."""

import re
from dataclasses import replace

from sympy import Expr

from ..core.errors import InputError, Stuck
from ..core.model import Declared, Density
from ..core.nodes import put, row, symbol
from ..core.steps import Tex, Work
from ..core.tidy import simplify
from ..notation.vocabulary import Scope
from .expectation import mass
from .lines import Line, X, in_pieces, read_line
from .validity import refuse_negative

Y = symbol("y")


def is_pair(text: str) -> bool:
    return bool(re.match(r"\s*\w+\s*\(\s*x\s*,\s*y\b", text))


def read_pair(text: str, scope: Scope) -> Line:
    """The line in y. Its facts still hold those about x."""
    line = read_line(text, scope, Y)
    if line.kind != "density":
        raise Stuck("a pair is declared by its joint density, with its constant")
    return line


def factorise(joint: Line, work: Work) -> list[Density]:
    """The marginal law of X, and the law of Y given X."""
    support, discrete = [f for f in joint.facts if f.has(X)], X in joint.integers
    dom = work.dom.without(X)
    (whole,) = in_pieces(symbol("_"), support, X, discrete, Line(joint.density), dom)
    sheet = work.aside(whole.inside(X, dom))
    refuse_negative(joint.density, sheet.dom)
    formula = mass(joint.density, sheet.say("The marginal law of $X$ is"), label=Tex("f_X(x)"))
    if any(c.has(X) for c in sheet.conditions):
        raise InputError("the joint density has no finite integral over y for some x; check the support")
    work.adopt(sheet)
    given = joint.density.map(lambda f: simplify(f / formula, joint.density.inside(sheet.dom)))
    return [Density(X, (replace(whole, formula=formula),)), given.subs({X: row(X)})]


def views(model: Declared) -> tuple[Declared, Declared]:
    """The model of the Y given the X, and that of the X."""
    return replace(model, samples=model.samples[1:], memo={}), replace(model, samples=model.samples[:1], memo={})


def at_one_pair(g: Expr, there: bool) -> Expr:
    """Between x as an observation and x as the covariate of one y."""
    return put(g, {X: row(X)} if there else {row(X): X})
