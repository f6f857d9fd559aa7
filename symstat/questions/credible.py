"""Credible intervals and the Laplace approximation."""

from itertools import product

from sympy import Abs, Add, And, Basic, Expr, Matrix, Max, Min, Piecewise, S, Symbol, log, oo, sign

from ..core.algebra import is_zero, refine, separate
from ..core.answer import Answer, Ask
from ..core.errors import Absent, Stuck
from ..core.model import Declared
from ..core.sample import gather
from ..core.steps import Work, decimal
from ..core.tidy import simplify
from ..laws.quantiles import quantile
from .information import inverse
from .posterior import Posterior, from_posterior, highest, joint_mode, marginal, or_implicit


@or_implicit
def credible(model: Declared, ask: Ask, work: Work) -> Answer:
    target, outside = ask.target(model), 1 - ask.level

    def ends(post: Posterior, sheet: Work) -> list[Expr]:
        first = post.blocks[0]
        way = first.density.inside(sheet.dom).direction(target.diff(first.variable))
        if ask.method != "hpd" and way and not any(target.has(b.variable) for b in post.blocks[1:]):
            sheet.say("Leave the probability $#$ in each tail.", decimal(outside / 2))
            return [
                target.xreplace({first.variable: quantile(first.density, p, sheet)})
                for p in (outside / 2, 1 - outside / 2)
            ][::way]
        density = marginal(target, post, ask.y, sheet)
        p, (lo, hi), below = density.variable, density.ends(sheet.dom), outside / 2
        if ask.method == "hpd":
            inside = density.inside(sheet.dom)
            if len(density.pieces) == 1 and (
                way := inside.direction(
                    Add(*(k * log(b) for b, k in separate(density.formula, [p], inside)[1].items())).diff(p)
                )
            ):
                sheet.say(
                    f"The density is {'increasing' if way > 0 else 'decreasing'}, so the highest-density interval reaches one end of the support."
                )
                return [quantile(density, outside, sheet), hi] if way > 0 else [lo, quantile(density, ask.level, sheet)]
            centre = highest(density, sheet)
            if not is_zero(
                simplify(density.formula.xreplace({p: 2 * centre - p}) / density.formula, inside) - 1, inside
            ) or not (lo == -hi == -oo or is_zero(lo + hi - 2 * centre, inside)):
                raise Stuck("the ends of the highest-density interval solve two equations together")
            sheet.say("The density is symmetric about its one mode, so the highest-density interval has equal tails.")
        return [quantile(density, below, sheet), quantile(density, 1 - below, sheet)]

    lower, upper = from_posterior(ends, target, model, ask.prior, work)
    return Answer().put("lower", lower).put("upper", upper)


def _cases(e: Expr) -> list[tuple[Expr, Basic]]:
    """Each formula that e may be, with the condition under which it is that one and no other."""
    if isinstance(e, Piecewise):
        whole = [(v, And(c, *(~b for _, b in e.args[:i]))) for i, (v, c) in enumerate(e.args)]
    elif isinstance(e, Max | Min):
        whole = [(a, And(*(a > b if isinstance(e, Max) else a < b for b in e.args if b != a))) for a in e.args]
    else:
        return [(e, S.true)]
    return [(v, c & inner) for part, c in whole for v, inner in _cases(part)]


def _stationary(mode: dict[Symbol, Expr], objective: Expr, work: Work) -> dict[Symbol, Expr]:
    """The mode, in the case where the slope is zero there."""
    slopes: list[Expr] = []
    for cases in product(*(_cases(refine(v, work.dom)) for v in mode.values())):
        at = {p: v for p, (v, _) in zip(mode, cases, strict=True)}
        slopes = [gather(objective.diff(p).xreplace(at), work.dom) for p in mode]
        if objective is not S.NaN and all(is_zero(slope, work.dom) for slope in slopes):
            work.require(*(c for _, c in cases))
            return at
    if objective is not S.NaN and any(e.has(Max, Min, Piecewise, Abs, sign) for e in (objective, *slopes)):
        raise Stuck("the mode may lie at a corner of the posterior")
    raise Absent("the mode is not a stationary point, so there is no Gaussian approximation about it")


@or_implicit
def laplace(model: Declared, ask: Ask, work: Work) -> Answer:
    target = ask.target(model)
    mode, objective = joint_mode(model, ask.prior, work)
    mode = _stationary(mode, objective, work)
    curvature = Matrix(
        [[simplify(gather(-objective.diff(p, q).xreplace(mode), work.dom), work.dom) for q in mode] for p in mode]
    )
    slope = Matrix([target.diff(p).xreplace(mode) for p in mode])
    work.say(
        "The approximation is normal, centred at the mode, and its precision is minus the second derivative there."
    )
    return Answer().put("mean", target.xreplace(mode)).put("variance", (slope.T * inverse(curvature, work) * slope)[0])
