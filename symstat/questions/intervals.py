"""Confidence intervals."""

from contextlib import suppress
from dataclasses import replace

from sympy import Expr, S, log, oo, sqrt

from ..core.algebra import depends, is_zero, linear
from ..core.answer import Answer, Ask
from ..core.calculus import monotone
from ..core.errors import Absent, InputError, Stuck
from ..core.limits import limit
from ..core.model import Declared
from ..core.nodes import STANDARD_NORMAL, Law, Quantile, closure, fresh, symbol
from ..core.ring import factors
from ..core.sample import gather, total
from ..core.solve import roots
from ..core.steps import Tex, Work, decimal
from ..core.tidy import simplify, tidy
from ..laws.expectation import covariance, expect
from .ascent import NoClosedForm
from .distribution import single
from .estimation import estimates, maximum_likelihood
from .information import information, information_grows, mle_variance, regular
from .likelihood import log_likelihood, support_facts
from .optimise import maximise
from .pivots import invert, pivot_for
from .priors import free_domain

Ends = tuple[Expr, Expr, Expr | None]  # lower, upper, pivot
APPROXIMATE = "The level is approximate."


def _through(target: Expr, p: Expr, ends: list[Expr], model: Declared, work: Work) -> list[Expr]:
    if not (way := monotone(target, p, free_domain(model, work.dom))):
        raise Stuck("the target is not monotone in the parameter")
    if not monotone(target, p, work.dom.without(p)):  # it may turn, or have a pole, outside the space
        facts = [f for f in model.space.facts if f.free_symbols == {p} and hasattr(f, "gts")]
        work.require(
            *(
                S(f.xreplace({p: end}))
                for f in facts
                for end in ends
                if not work.dom.decide(closure(S(f.xreplace({p: end}))))
            )
        )
    if target != p:
        work.say(
            f"The target $#$ {'rises' if way > 0 else 'falls'} with $#$, so the ends carry over{' in reverse' * (way < 0)}.",
            target,
            p,
        )
    return [target.xreplace({p: end}) for end in ends][::way]


def _exact(target: Expr, tail: Expr, model: Declared, ask: Ask, work: Work) -> Ends:
    asked, (pivot, target) = target, pivot_for(target, ask.using, model, work)
    if pivot.block is not None and pivot.block.density.discrete or ask.side not in (None, "both"):
        work.say("At an end of the interval, the observed value cuts off a tail of probability $#$.", decimal(tail))
    else:
        lo, hi = (Quantile(pivot.law, q) if pivot.law is not None else decimal(q) for q in (tail, 1 - tail))
        work.say("With equal tails,").show(
            Tex(r"P\left(# \le # \le #\right)", lo, tidy(pivot.quantity, work.dom), hi), decimal(1 - 2 * tail)
        )
    work.say("Solve for $#$.", pivot.parameter)
    ends = [invert(side, tail, pivot.parameter, model, work) for side in (pivot.above, pivot.below)[:: pivot.rising]]
    lower, upper = _through(target, pivot.parameter, ends, model, work)
    discrete = pivot.block is not None and pivot.block.density.discrete  # a count has no pivot
    return (
        lower,
        upper,
        None
        if discrete
        else pivot.quantity.xreplace({pivot.parameter: asked} if pivot.parameter not in model.parameters else {}),
    )


def _wald(target: Expr, tail: Expr, model: Declared, _: Ask, work: Work) -> Ends:
    spread = simplify(mle_variance([target], model, work)[0], work.dom)
    information_grows(model, {}, work)
    best, z = estimates(model, work), Quantile(STANDARD_NORMAL, 1 - tail)
    centre, error = (tidy(e.xreplace(best), work.dom) for e in (target, sqrt(spread)))
    work.say("The MLE $#$ is asymptotically normal, with the estimated standard error $#$.", centre, error).caveat(
        APPROXIMATE
    )
    return centre - z * error, centre + z * error, (centre - target) / error


def _score(target: Expr, tail: Expr, model: Declared, _: Ask, work: Work) -> Ends:
    if len(model.parameters) > 1:
        raise Stuck("the score interval is derived for one parameter")
    (p,), z, mark = model.parameters, Quantile(STANDARD_NORMAL, 1 - tail), fresh("z", model.symbols)
    spread = information(model, work)[0]
    standard = simplify(gather(log_likelihood(model, work).diff(p), work.dom) / sqrt(spread), work.dom)
    dom = free_domain(model, work.dom).assume(mark > 0)
    work.say(
        "The standardised score $#$ is asymptotically standard normal. The ends are where its square equals $z^2$.",
        tidy(standard, dom),
    ).caveat(APPROXIMATE)
    try:
        ends = [roots(standard - side * mark, p, dom) for side in (1, -1)]
    except Stuck:
        ends = [[], []]
    found = [e[0] for e in ends] if all(len(e) == 1 for e in ends) else roots(standard**2 - mark**2, p, dom)
    if len(found) != 2:
        raise Stuck("the score equation does not have two roots in closed form")
    way = dom.direction(found[1] - found[0]) or (
        1 if all(len(e) == 1 for e in ends) and dom.direction(standard.diff(p)) < 0 else 0
    )
    if not way:
        raise Stuck("the order of the two roots was not found")
    found = [simplify(e, dom) for e in found[::way]]
    for f in dict.fromkeys(
        f for e in found for f, k in factors(e)[1] if k < 0 and f.has(mark) and not dom.direction(f)
    ):
        if model.is_random(f) or not (side := dom.direction(limit(f, mark, S.Zero, dom))):
            raise Stuck("the values that the score test accepts may not form a bounded interval")
        work.require(side * f.xreplace({mark: z}) > 0)  # else the interval is unbounded
    lower, upper = _through(target, p, [e.xreplace({mark: z}) for e in found], model, work)
    return lower, upper, standard


def _by_the_ratio(target: Expr, tail: Expr, model: Declared, ask: Ask, work: Work) -> Ends:
    """The values that the likelihood-ratio test does not reject."""
    theta, level = model.parameters, 1 - 2 * tail
    if len(named := [p for p in theta if target.has(p)]) > 1:
        raise Stuck("the likelihood-ratio interval is derived for a function of one parameter")
    (p,), value, best = named, log_likelihood(model, work), maximum_likelihood(model, work)
    held = fresh(f"{p.name.removesuffix('^2')}0", model.symbols)
    sheet = work.aside(
        work.dom.assume(*(f.xreplace({p: held}) for f in work.dom.facts if f.has(p) and not model.is_random(f)))
    )
    profile = (
        value.xreplace(maximum_likelihood(model, sheet, {p: held})).xreplace({held: p}) if len(theta) > 1 else value
    )
    gap = simplify(gather(2 * (value.xreplace(best) - profile), work.dom), work.dom)
    work.say(r"The test rejects a value of $#$ for large", p).show(Tex(r"-2 \log \Lambda"), tidy(gap, work.dom))
    if way := work.dom.direction(gap.diff(p)) if any(f.has(p) for f in support_facts(model)) else 0:
        work.say("This grows as $#$ moves away from $#$, so the interval starts there.", p, best[p])
        pivot = pivot_for(p, None, model, work)[0]
        far = invert(pivot.below if way * pivot.rising > 0 else pivot.above, 1 - ask.level, p, model, work)
        lower, upper = _through(target, p, [best[p], far][::way], model, work)
        return lower, upper, pivot.quantity
    try:
        regular(model, work)
    except Absent as reason:
        raise Stuck(f"Wilks' theorem does not apply: {reason}") from None
    with suppress(Stuck):
        pivot, mirrored = pivot_for(p, None, model, work.aside())[0], gap.xreplace({p: 2 * best[p] - p})
        if pivot.law is not None and pivot.law.name in ("Normal", "StudentT") and is_zero(gap - mirrored, work.dom):
            return _exact(
                target,
                tail,
                model,
                ask,
                work.say("This rises with the size of the pivot below, so the interval has an exact form."),
            )
    cut = Quantile(Law("ChiSquared", 1), level)
    work.say(r"By Wilks' theorem the level is about $#$ if the interval is where", decimal(level)).show(
        Tex(r"# \le #", tidy(gap, work.dom), cut)
    )
    work.caveat(APPROXIMATE)
    dom = free_domain(model, work.dom).assume((mark := fresh("c k", model.symbols)) > 0)
    try:
        ends = roots(gap - mark, p, dom)
    except Stuck:
        raise NoClosedForm("the ends have no closed form") from None
    if len(ends) != 2 or not (way := dom.direction(ends[1] - ends[0])):
        raise NoClosedForm("the ends have no closed form")
    lower, upper = _through(target, p, [e.xreplace({mark: cut}) for e in ends[::way]], model, work)
    return lower, upper, gap


def _about_the_mean(target: Expr, tail: Expr, model: Declared, ask: Ask, work: Work) -> Ends:
    """Hoeffding, Chebyshev and the normal approximation, each with no unknown left in the width."""
    sample = single(model)
    x, n, density = sample.x, sample.size, sample.density
    if not sample.is_iid:
        raise Stuck("this method needs the mean of an identically distributed sample that is seen in full")
    mean, m = expect(x, density, work), symbol("_mean")
    named = [p for p in model.parameters if mean.has(p)]
    found = roots(mean - m, named[0], work.dom) if named else []
    line = linear(simplify(target.xreplace({named[0]: found[0]}), work.dom), m, work.dom) if len(found) == 1 else None
    if not line or depends(line[0] + line[1], model.parameters) or not work.dom.direction(line[1]):
        raise Stuck("the target is not a linear function of the mean")
    if ask.method == "hoeffding":
        lo, hi = density.ends(work.dom)
        if oo in (hi, -lo) or depends(hi - lo, model.parameters):
            raise Absent("Hoeffding's inequality needs a known bound on the observations")
        half = (hi - lo) * sqrt(log(1 / tail) / (2 * n))
        work.say(
            r"By Hoeffding's inequality, each tail beyond $h$ has probability at most $\exp(-2nh^2/#)$. Set that to $#$.",
            (hi - lo) ** 2,
            decimal(tail),
        )
    else:
        spread, sheet = covariance(x, x, density, work), work.aside(work.dom.without(*model.parameters))
        moving = tuple(p for p in model.parameters if spread.has(p))
        facts = [closure(f) for f in model.space.facts if moving and f.has(*moving)]
        try:
            largest = simplify(spread.xreplace(maximise(spread, moving, facts, sheet, Tex(r"\sigma^2"))), work.dom)
        except Absent:
            raise Absent("the variance has no upper bound over the parameter space") from None
        work.say("Over the parameter space, the variance $#$ is at most $#$.", tidy(spread, work.dom), largest)
        if ask.method == "chebyshev":
            half = sqrt(largest / (n * (1 - ask.level)))
            work.say(
                r"By Chebyshev's inequality, $P(|\bar X - \mathbb{E}[X]| \ge h) \le #/(n h^2)$. Set that to $#$.",
                largest,
                decimal(1 - ask.level),
            )
        else:
            half = Quantile(STANDARD_NORMAL, 1 - tail) * sqrt(largest / n)
            work.say("Use that in the normal approximation to the mean.").caveat(APPROXIMATE)
    centre, half = line[0] + line[1] * total(sample.row, n, work.dom) / n, half * line[1] * work.dom.direction(line[1])
    return centre - half, centre + half, centre - target


METHODS = {
    "exact": _exact,
    "wald": _wald,
    "score": _score,
    "lrt": _by_the_ratio,
    "hoeffding": _about_the_mean,
    "chebyshev": _about_the_mean,
    "excess": _about_the_mean,
}


def interval(model: Declared, ask: Ask, work: Work) -> Answer:
    target, side = ask.target(model), ask.side or "both"
    tail = (1 - ask.level) / (2 if side == "both" else 1)
    if ask.using is not None and ask.method not in (None, "exact"):
        raise InputError("`using` goes with the exact method only")
    method, sheet = ask.method or "exact", work.aside()
    try:
        lower, upper, pivot = METHODS[method](target, tail, model, ask, sheet)
    except Stuck as stuck:
        if ask.method is None and ask.using is None:
            try:
                answer = interval(model, replace(ask, method="wald"), sheet := work.aside())
            except Absent as reason:
                raise Stuck(f"no exact interval was found, and Wald's does not apply: {reason}") from None
            work.caveat("No exact interval was found, so this is the Wald interval.").adopt(sheet)
            work.dom = sheet.dom
            return answer
        work.steps += sheet.steps
        if method == "lrt" and isinstance(stuck, NoClosedForm):
            return Answer(implicit=True, notes={"method": symbol(method)})
        raise
    work.adopt(sheet)
    answer = Answer(notes={"method": symbol(method)})
    for name, end in (("lower", lower), ("upper", upper)):
        if side in ("both", name):
            answer.put(name, end)
    return answer if pivot is None else answer.put("pivot", pivot)
