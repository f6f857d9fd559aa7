"""The maximum of a function of one variable after another: for MLEs, modes, Bayes actions and tuning."""

from itertools import islice, permutations, product

from sympy import Abs, And, Basic, Expr, Max, Min, Piecewise, Pow, S, Symbol, exp, floor, log, oo, resultant

from ..core.algebra import coefficients, flat, is_zero, linear, refine
from ..core.calculus import derivative
from ..core.domain import Domain
from ..core.errors import Stuck
from ..core.evaluate import evaluate
from ..core.nodes import Cdf, Median, Row, Total, dummy, is_strict, outermost, rows_in, strict, symbol
from ..core.probe import points
from ..core.ring import Ring
from ..core.sample import gather
from ..core.solve import extent, roots
from ..core.spans import Bound, Span
from ..core.steps import Tex, Work
from ..core.tidy import simplify, tidy
from .ascent import NoClosedForm, ascend, clipped


def opened(facts: list[Basic], variables: tuple[Symbol, ...], dom: Domain) -> Domain:
    """The domain with the variables inside the region that the facts give."""
    whole = set(variables) <= dom.integers
    return dom.assume(*(f if whole else strict(f) for f in facts))


def maximise(
    objective: Expr, variables: tuple[Symbol, ...], facts: list[Basic], work: Work, name: Tex
) -> dict[Symbol, Expr]:
    """Profiles out one variable after another. `work.dom` says nothing of them: `facts` give their region."""
    if not variables:
        return {}
    if any(table.args[0].has(*variables) for table in objective.atoms(Cdf)):
        raise NoClosedForm("the derivative has no closed form")
    failure: Stuck | None = None
    partial = work.aside()
    inside = opened(facts, variables, work.dom)
    ranked = sorted(
        variables,
        key=lambda s: (not any(f.has(s) and f.has(Row) for f in facts), objective.has(log(s)) or inside.positive(s)),
    )
    for s in ranked:
        others, sheet = tuple(v for v in variables if v != s), work.aside()
        rest = [f for f in facts if not f.has(s)]
        try:
            step = work.aside(opened(rest, others, work.dom))
            best = _one(objective, s, [f for f in facts if f.has(s)], step, name)
            if len(others) == 1 and any(
                not p.exp.is_Integer and p.base.is_Add and p.base.has(*others) for p in best.atoms(Pow)
            ):
                return _jointly(objective, variables, inside, work, name)
            if others and best.has(Piecewise, Max, Min) and best.has(*others):
                raise Stuck("a profile has cases")
            sheet.steps += step.steps
            sheet.require(*(c for c in step.conditions if not c.has(*variables)))
            later = [c for c in step.conditions if c.has(*variables)]
            if others:
                profile = refine(gather(objective.xreplace({s: best}), step.dom), step.dom)
                if profile.has(S.NaN, S.ComplexInfinity):
                    raise Stuck("the profile is not defined")
                sheet.say("With $#$ at this value, the profile is", s).show(name, tidy(profile, step.dom), dom=step.dom)
                implied = [
                    g
                    for f in facts
                    if f.has(s)
                    and f.has(*others)
                    and step.dom.decide(g := f.xreplace({s: best})) is not True
                    and not g.has(Row)
                    and g not in later
                ]
                carried = [
                    g
                    for g in (S(f.xreplace({s: best})) for f in facts if f.has(s) and f.has(Row))
                    if g.has(*others) and not is_zero(g.lhs - g.rhs, step.dom)
                ]
                partial = partial if partial.steps else sheet
                found = maximise(profile, others, rest + carried, sheet, name)
                sheet.require(*(gather(c.xreplace(found), sheet.dom) for c in later + implied))
            else:
                found = {}
            work.adopt(sheet)
            return {s: simplify(gather(best.xreplace(found), work.dom), work.dom)} | found
        except Stuck as stuck:
            failure = stuck if not isinstance(failure, NoClosedForm) else failure
            partial = partial if partial.steps or others else step
    work.steps += partial.steps
    raise failure or Stuck("no maximum was found")


def _jointly(
    objective: Expr, variables: tuple[Symbol, ...], inside: Domain, work: Work, name: Tex
) -> dict[Symbol, Expr]:
    """Two rational equations, by elimination, where a profile would nest one root in another."""
    slopes = [gather(derivative(objective, s), inside) for s in variables]
    ring = Ring(slopes)
    if any(a.has(*variables) and a not in variables for a in ring.atoms):
        raise NoClosedForm("the equations are not rational")
    letters = [dummy() for _ in ring.atoms]
    a, b = (ring.fraction(e)[0].as_expr(*letters) for e in slopes)
    back = dict(zip(letters, ring.atoms, strict=True))
    options = [
        roots(resultant(a, b, letters[ring.atoms.index(other)]).xreplace(back), s, inside)
        for s, other in permutations(variables)
    ]
    trials = [
        p
        for p in islice(points(inside, objective.atoms(Symbol)), 12)
        if all(evaluate(t, p) != 0 for t in outermost(objective, Total))
    ]
    winners = []
    for pair in product(*options):
        at = [p | {s: evaluate(v, p) for s, v in zip(variables, pair, strict=True)} for p in trials]
        if (
            at
            and all(abs(evaluate(e, q)) < 1e-8 for e in slopes for q in at)
            and all(evaluate(objective, q) >= evaluate(objective, p) for p, q in zip(trials, at, strict=True))
        ):
            winners.append(pair)
    if len(winners) != 1:
        raise NoClosedForm("the equations have no one solution in closed form")
    work.say("Set both derivatives to zero,").show(Tex(r"# = 0, \quad # = 0", *(tidy(e, inside) for e in slopes)))
    work.say("Eliminating each variable in turn leaves one solution in the range.").caveat(
        "That this solution is the maximum of $#$ was checked numerically, and not proved.", name
    )
    found = dict(zip(variables, winners[0], strict=True))
    work.require(*(f.xreplace(found) for f in inside.facts if f.has(*variables)))
    return found


def _one(objective: Expr, s: Symbol, facts: list[Basic], work: Work, name: Tex) -> Expr:
    space = work.dom.assume(*facts)
    if choices := space.choices(s):
        values = [objective.xreplace({s: c}) for c in choices]
        work.say("Compare the values of $#$ at $#$:", name, choices).show(Tex("#", [tidy(v, work.dom) for v in values]))
        possible = [And(*(f.xreplace({s: c}) for f in facts if f.has(Row))) for c in choices]
        if set(possible) != {S.true}:
            work.say("A value counts only where it could have given the data.")
        wins = [
            And(possible[i], *(~possible[j] | (tidy(v - w, work.dom) >= 0) for j, w in enumerate(values) if j > i))
            for i, v in enumerate(values[:-1])
        ] + [S.true]
        return Piecewise(*zip(choices, wins, strict=True))
    span = extent(s, space)
    inside = work.dom.between(s, span.lo.value, span.hi.value, s in work.dom.integers)
    kinked = [t for t in outermost(objective, Total) if t.has(s) and t.has(Abs)]
    if s in work.dom.integers and any(a.has(s) for a in objective.atoms(Abs)):
        raise NoClosedForm("the function has corners, which need not lie at whole numbers")
    if kinked:
        best = _median(objective, kinked[0], s, span, work, inside)
    elif corners := [a for a in objective.atoms(Abs) if a.has(s)]:
        best = _cornered(objective, corners, s, span, work, inside, name)
    elif s in work.dom.integers:
        best = _whole(objective, s, span, work, inside, name)
    else:
        best = ascend(gather(derivative(objective, s), inside), s, span, work, inside, name)
    work.require(
        *(
            f.func(*(gather(side.xreplace({s: best}), work.dom) for side in f.args), evaluate=False)
            for f in facts
            if is_strict(f) and not f.has(Row)
        )
    )
    return best


def _median(objective: Expr, kink: Total, s: Symbol, span: Span, work: Work, inside: Domain) -> Expr:
    mark = symbol("_kink")
    outer, inner = (
        linear(objective.xreplace({kink: mark}), mark, inside),
        isinstance(kink.term, Abs) and linear(kink.term.args[0], s, inside),
    )
    if (
        not (outer and inner)
        or outer[0].has(s)
        or outer[1].has(s)
        or rows_in(inner[1])
        or not inside.negative(outer[1])
    ):
        raise NoClosedForm("the function has a kink at each observation")
    best = Median(-inner[0] / inner[1], kink.size)
    work.say(
        "The sum $#$ is convex and piecewise linear in $#$. Its slope is the number of terms below $#$ less the number above, "
        "so it is least at a median.",
        kink,
        s,
        s,
    ).caveat("For even $#$, every point between the two middle values does as well as the median.", kink.size)
    return clipped(best, span, work)


def _cornered(
    objective: Expr, corners: list[Abs], s: Symbol, span: Span, work: Work, inside: Domain, name: Tex
) -> Expr:
    """A concave function with one corner is highest there, unless it rises away from it on one side."""
    line = linear(corners[0].args[0], s, inside)
    if len(corners) > 1 or not line or not inside.direction(line[1]):
        raise NoClosedForm("the function has several corners")
    at, cases = -line[0] / line[1], []
    slopes = {
        side: objective.xreplace({corners[0]: side * inside.direction(line[1]) * corners[0].args[0]}).diff(s)
        for side in (1, -1)
    }
    if all(inside.assume(side * (s - at) > 0).negative(side * slope) for side, slope in slopes.items()):
        work.say("$#$ rises up to $#$ and falls after it.", name, at)
        return clipped(at, span, work)
    if not inside.nonnegative((slopes[-1] - slopes[1]).xreplace({s: at})) or not all(
        inside.negative(derivative(e, s)) for e in slopes.values()
    ):
        raise NoClosedForm("the function was not shown to be concave")
    for side, slope in slopes.items():
        if len(found := roots(slope, s, inside)) != 1:
            raise NoClosedForm("the equation has no one solution in closed form")
        cases.append((simplify(found[0], work.dom), side * tidy(slope.xreplace({s: at}), work.dom) > 0))
    work.say(
        "$#$ is concave, with a corner at $#$. Its slope is $#$ to the right and $#$ to the left, so it is highest at the corner unless one of these has a zero on its own side.",
        name,
        at,
        *(tidy(e, inside) for e in slopes.values()),
    )
    return clipped(Piecewise(*cases, (at, True)), span, work)


def _whole(objective: Expr, s: Symbol, span: Span, work: Work, inside: Domain, name: Tex) -> Expr:
    """Over the integers, the last k at which the function still rises from k − 1."""
    smooth = Domain(integers=inside.integers - {s}).assume(*inside.facts)
    if (side := inside.direction(gather(derivative(objective, s), inside))) and span[side > 0].value not in (oo, -oo):
        work.say(
            f"$#$ is {'increasing' if side > 0 else 'decreasing'} in $#$, so it is highest at the {'largest' if side > 0 else 'smallest'} whole value allowed.",
            name,
            s,
        )
        return work.dom.whole_end(-side, Bound(span[side > 0].value, True))
    smooth = smooth.between(s, span.lo.value + 1, span.hi.value).assume(
        *(s > b for b in span.lo.value.args if isinstance(span.lo.value, Max))
    )
    gain = flat(gather(objective - objective.xreplace({s: s - 1}), smooth), smooth)
    ratio = simplify(exp(gain), smooth)
    gain = gain if not ratio.has(log) and coefficients(gain, s, smooth) else ratio - 1
    core, signs = smooth.essence(gain, frozenset({1}))
    line = linear(core * max(signs), s, smooth)
    if not line or not smooth.negative(line[1]):
        raise Stuck("the step from one whole value to the next has no simple sign")
    work.say(
        "From $#$ to $#$ the function does not fall exactly when $#$.",
        s - 1,
        s,
        s <= tidy(-line[0] / line[1], work.dom),
    )
    work.caveat("Where that bound is a whole number, the whole number before it does as well.")
    return clipped(floor(simplify(-line[0] / line[1], work.dom)), span, work)
