"""M-estimators, with their influence functions and sandwich variances."""

from sympy import Abs, Expr, Max, Min, Piecewise, S, oo, sign

from ..core.algebra import is_zero, refine
from ..core.answer import Answer, Ask
from ..core.calculus import derivative
from ..core.errors import InputError, Stuck
from ..core.model import Declared, Density
from ..core.nodes import Ind, put, symbol
from ..core.probe import varies
from ..core.sample import total
from ..core.solve import roots
from ..core.steps import Tex, Work
from ..core.tidy import simplify, tidy
from ..laws.expectation import expect, mass
from .distribution import single
from .optimise import maximise


def _centre_of_symmetry(psi: Expr, d: Expr, density: Density, work: Work) -> Expr | None:
    """For a density that vanishes at its ends, and an odd function of x − d."""
    x, u = density.variable, symbol("_u")
    odd = psi.xreplace({x: d + u})
    lo, hi = density.ends(work.dom)
    if varies(odd, [d], work.dom) or varies(odd + odd.xreplace({u: -u}), (), work.dom) or (lo == -oo) != (hi == oo):
        return None
    if hi != oo and not all(is_zero(density.formula.xreplace({x: end}), work.dom) for end in (lo, hi)):
        return None
    for c in (S.Zero, *sorted(density.free_symbols, key=str)) if hi == oo else [(lo + hi) / 2]:
        if is_zero(density.formula.xreplace({x: c + u}) - density.formula.xreplace({x: c - u}), work.dom.assume(u > 0)):
            return c
    return None


def m_estimator(model: Declared, ask: Ask, work: Work) -> Answer:
    sample, d, answer = single(model), ask.d, Answer()
    x, density = sample.x, sample.density
    loss = {"squared": (x - d) ** 2, "absolute": Abs(x - d)}.get(ask.loss, ask.loss)
    if (loss is None) == (ask.equation is None):
        raise InputError("give either `loss` or `equation`, as an expression in x and d")
    if sample.censored is not None:
        raise Stuck("the estimating equation needs values that the censoring hides")
    psi = ask.equation if loss is None else refine(loss, work.dom).diff(d)
    facts = [f for f in work.dom.facts if f.has(d)]
    work.say(r"The estimator solves $\sum_i \psi(X_i, #) = 0$, where $\psi(#, #) = #$.", d, x, d, psi)

    def only(e: Expr, sheet: Work) -> Expr:
        lo, hi = (b.value for b in sheet.dom.spans(d)[0])
        found = [r for r in roots(e, d, sheet.dom) if not sheet.dom.outside(r, lo, hi)]
        if len(found) != 1:
            raise Stuck("the equation does not have one root in closed form")
        return simplify(found[0], sheet.dom)

    def estimate(sheet: Work) -> Expr:
        if loss is None or not loss.has(Abs):
            return only(total(put(psi, {x: sample.row}), sample.size, sheet.dom), sheet)
        inner = sheet.aside(sheet.dom.without(d))
        found = maximise(-total(put(loss, {x: sample.row}), sample.size, sheet.dom), (d,), facts, inner, Tex("-M"))[d]
        sheet.adopt(inner)
        return found

    answer.attempt("value", estimate, work, r"\hat{#}", d)
    if sample.covariates:
        answer.missing["limit"] = ("unsolved", "limits are derived for an identically distributed sample")
        return answer
    if psi.has(sign, Piecewise, Max, Min, Ind) and (middle := _centre_of_symmetry(psi, d, density, work)) is not None:
        work.say(r"The law is symmetric about $#$ and $\psi$ is odd about it.", middle)
        centre = middle
        score = density.map(lambda f: refine(f, work.dom).diff(x))  # by parts, so that ψ may have jumps
        slope = mass(score, work, psi.xreplace({d: centre}))
    else:
        sheet = work.aside(work.dom.between(d, *density.ends(work.dom)) if psi.has(sign, Ind) else work.dom)
        mean = expect(psi, density, sheet)
        work.steps += sheet.steps
        centre = only(mean, sheet)
        work.require(*(c.xreplace({d: centre}) for c in sheet.conditions))
        slope = simplify(S(derivative(mean, d).xreplace({d: centre})), work.dom)
    if loss is not None and work.dom.negative(slope):
        raise Stuck("the stationary point of this loss is a maximum; for a criterion to maximise, change its sign")
    influence = simplify(-psi.xreplace({d: centre}) / slope, work.dom)
    work.say(
        r"The mean of $\psi$ is zero at $# = #$, where its slope is $#$. The influence function is $-\psi$ over that slope, and its variance is the sandwich variance.",
        d,
        tidy(centre, work.dom),
        tidy(slope, work.dom),
    )
    answer.put("limit", centre).put("influence", influence, r"\mathrm{IF}(#)", x)
    answer.attempt("variance", lambda s: expect(influence**2, density, s), work)
    return answer
