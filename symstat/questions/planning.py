"""The power of a given region, and the sample size that a test or an interval needs."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
from sympy import Eq, Expr, S, Symbol, ceiling

from ..core.algebra import depends
from ..core.answer import Answer, Ask
from ..core.calculus import monotone
from ..core.domain import Domain
from ..core.errors import InputError, Stuck
from ..core.evaluate import evaluate
from ..core.model import Declared, Density
from ..core.nodes import Cdf, Reducer
from ..core.probe import points
from ..core.solve import extent, roots
from ..core.steps import Tex, Work, decimal
from ..core.tidy import simplify, tidy
from ..numeric.grid import scan
from .distribution import chance
from .hypotheses import read_hypotheses
from .intervals import interval
from .testing import test


def _confirm_highest(excess: Expr, p: Symbol, dom: Domain) -> None:
    """Over the whole range of p, at every scale."""
    span = extent(p, dom)
    for point in islice(points(dom, excess.atoms(Symbol) | {p}, reach=1.5), 12):
        at = scan(*(float(evaluate(end.value, point)) for end in span))
        if np.any(evaluate(excess, point | {p: np.round(at) if p in dom.integers else at[np.abs(at) < 1e6]}) > 1e-8):
            raise Stuck("the power is not largest at the boundary of the null")


def power(model: Declared, ask: Ask, work: Work) -> Answer:
    value = chance(ask.reject, model, work.say("The power is the probability of the rejection region."))
    answer = Answer().put("power", value, r"\text{power}")

    def size(sheet: Work) -> Expr:
        h = read_hypotheses(model, replace(ask, alternative=None), sheet)
        (p, *others) = h.fixed
        boundary = simplify(S(value.xreplace(h.fixed)), sheet.dom)
        if depends(boundary, model.parameters):
            raise Stuck("the power under the null depends on another parameter")
        if not h.simple:
            way = h.side * monotone(h.gaps[0], p, sheet.dom)
            dom = Domain(integers=sheet.dom.integers).assume(
                *(f for f in sheet.dom.facts if not model.is_random(f)), ask.null
            )
            if not value.has(Cdf) and monotone(way * value, p, dom) > 0:
                sheet.say("The power is monotone, so the size is its value at the boundary of the null.")
            else:
                _confirm_highest(value - boundary, p, dom)
                sheet.say("The size is the power at the boundary of the null.").caveat(
                    "That the power is largest at the boundary of the null was checked numerically, and not proved."
                )
        answer.null = h.fixed
        return boundary

    if ask.null is not None:
        answer.attempt("size", size, work, r"\text{size}")
    return answer


def sample_size(model: Declared, ask: Ask, work: Work) -> Answer:
    n = model.samples[0].size
    if not n.is_Symbol or len(model.samples) > 1:
        raise InputError("a sample size is found for one sample, with `n` left out")
    if ask.width is not None:
        basis = interval(model, ask, work.say("The width must be at most $#$.", decimal(ask.width)))
        if not basis.fields.keys() >= {"lower", "upper"}:
            raise Stuck("a width needs both ends of the interval in closed form")
        slack = ask.width - simplify(basis.fields["upper"] - basis.fields["lower"], work.dom)
    elif ask.power is not None and isinstance(ask.alternative, Eq | Density):
        found = (basis := test(model, ask, work)).fields
        if "randomise" in found:
            work.caveat(
                "This is for the randomised test, of exactly that size. A test that does not randomise may need more."
            )
        if "power" not in found:
            raise Stuck("the power function has no closed form")
        slack = (
            found["power"].xreplace(
                {} if isinstance(ask.alternative, Density) else {ask.alternative.lhs: ask.alternative.rhs}
            )
            - ask.power
        )
    else:
        raise InputError("give `width`, or `power` with an alternative such as `mu = 1`")
    slack = simplify(slack, work.dom)
    if model.is_random(slack) or slack.has(Reducer) or depends(slack, model.parameters):
        raise Stuck("the requirement depends on the data, the covariates or an unknown parameter")
    work.say("The requirement is $#$. Take the least whole $#$ that meets it.", tidy(slack, work.dom) >= 0, n)
    bound = None
    with suppress(Stuck):
        if len(crossings := roots(slack, n, work.dom)) == 1 and work.dom.direction(slack.diff(n)) > 0:
            bound = crossings[0]
            work.say("The left side grows with $#$, so that is", n).show(Tex(r"# \ge #", n, tidy(bound, work.dom)))
    if slack.free_symbols <= {n}:
        for sizes in (np.arange(1.0, 2000), np.arange(2000.0, 10**6)):
            if np.any(met := evaluate(slack, {n: sizes}) + 0 * sizes >= -1e-13):
                return Answer(basis=basis, notes={"slack": slack}).put("value", S(int(sizes[np.argmax(met)])), "n")
    if bound is None:
        raise Stuck("the requirement could not be solved for n")
    return Answer(basis=basis, notes={"slack": slack}).put("value", ceiling(bound), "n")
