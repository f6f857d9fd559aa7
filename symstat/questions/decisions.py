"""Risk, efficiency, Bayes rules and minimaxity."""

from dataclasses import replace

from sympy import Abs, Add, And, Expr, Max, Min, Piecewise, S, Symbol, oo, sqrt

from ..core.algebra import coefficients, collect, depends, is_zero, refine
from ..core.answer import Answer, Ask
from ..core.errors import Absent, Divergent, InputError, Stuck
from ..core.limits import limit
from ..core.model import Declared, Density
from ..core.nodes import Ind, parts_of, symbol
from ..core.spans import Bound, Span
from ..core.steps import Tex, Work
from ..core.tidy import simplify, tidy
from ..laws.blocks import Block, within
from ..laws.expectation import expect, mass
from ..laws.moments import expectation, over_blocks, variance
from ..laws.quantiles import quantile
from ..laws.statistics import decompose, random_atoms
from .ascent import ascend
from .asymptotics import limit_law
from .cells import dirichlet
from .estimation import hat
from .evidence import prior_constant
from .information import crlb
from .likelihood import data_domain
from .posterior import Posterior, from_posterior, highest, joint_mode, marginal, or_implicit


def loss_of(ask: Ask, target: Expr) -> Expr:
    if ask.loss == "map":
        raise InputError("`map` is no loss with a risk; give `squared`, `absolute` or an expression in d")
    return {None: (ask.d - target) ** 2, "squared": (ask.d - target) ** 2, "absolute": Abs(ask.d - target)}.get(
        ask.loss, ask.loss
    )


def target_of(model: Declared, ask: Ask) -> Expr:
    named = [p for p in model.parameters if isinstance(ask.loss, Expr) and ask.loss.has(p)]
    return named[0] if ask.of is None and len(named) == 1 else ask.target(model)


def mean_squared_error(estimator: Expr, target: Expr, model: Declared, work: Work) -> Expr:
    return simplify((expectation(estimator, model, work) - target) ** 2 + variance(estimator, model, work), work.dom)


def risk(model: Declared, ask: Ask, work: Work) -> Answer:
    target, answer = target_of(model, ask), Answer()
    if ask.loss is not None:
        work.say("The risk is the mean of the loss over the sample.")
        return answer.put(
            "value",
            expectation(loss_of(ask, target).xreplace({ask.d: ask.estimator}), model, work),
            "R(#)",
            list(model.parameters),
        )
    answer.attempt(
        "bias", lambda sheet: expectation(ask.estimator, model, sheet) - target, work, r"\operatorname{Bias}"
    )
    if "bias" in answer.fields:
        answer.attempt("variance", lambda sheet: variance(ask.estimator, model, sheet), work, r"\operatorname{Var}")
    if "variance" in answer.fields:
        work.say("The mean squared error is the variance plus the squared bias.")
        return answer.put("mse", answer.fields["variance"] + answer.fields["bias"] ** 2, r"\operatorname{MSE}")
    why = answer.missing.get("variance") or answer.missing["bias"]
    answer.missing |= {"variance": why, "mse": why}
    return answer


def efficiency(model: Declared, ask: Ask, work: Work) -> Answer:
    target, answer, n = ask.target(model), Answer(), model.samples[0].size
    best = crlb(model, replace(ask, of=target), work).fields["value"] if ask.versus is None else None

    def ratio(sheet: Work) -> Expr:
        theirs = mean_squared_error(ask.versus, target, model, sheet) if best is None else best
        ours = mean_squared_error(ask.estimator, target, model, sheet)
        sheet.say(
            "The efficiency is the ratio of $#$ to the estimator's mean squared error $#$.",
            tidy(theirs, sheet.dom),
            tidy(ours, sheet.dom),
        )
        return simplify(theirs / ours, sheet.dom)

    def in_the_limit(sheet: Work) -> Expr:
        if "value" in answer.fields:
            try:
                return limit(answer.fields["value"], n, oo, sheet.dom)
            except Stuck:
                pass
        laws = [limit_law(e, model, sheet) for e in (ask.estimator, ask.versus) if e is not None]
        if not all(is_zero(law.limit - target, sheet.dom) and law.rate == sqrt(n) for law in laws):
            raise Stuck("the estimators are not both consistent at the rate √n")
        sheet.say("The asymptotic efficiency is the ratio of the limiting variances.")
        return (laws[1].variance if best is None else n * best) / laws[0].variance

    answer.attempt("value", ratio, work, r"\mathrm{eff}")
    if n.is_Symbol and len(model.samples) == 1:
        answer.attempt("asymptotic", in_the_limit, work, r"\lim_{n \to \infty} \mathrm{eff}")
    return answer


def _only_finite(loss: Expr, ends: list[Expr], d: Symbol, post: Posterior, work: Work) -> Expr:
    """Where a term of the expected loss diverges, an action at an end of the range may still escape it."""

    def finite(e: Expr, sheet: Work) -> bool:
        try:
            over_blocks(simplify(e, within(post.blocks, sheet.dom)), post.blocks, sheet)
        except Divergent:
            return False
        if sheet.conditions:
            raise Stuck("the expected loss is finite for some values only")
        return True

    at_ends = {end: S(loss.xreplace({d: end})) for end in ends if end not in (oo, -oo)}
    good = [end for end, e in at_ends.items() if not e.has(S.NaN, S.ComplexInfinity, oo) and finite(e, work.aside())]
    if len(good) > 1 or finite(loss, work.aside(work.dom.between(d, *ends))):
        raise Stuck("a term of the expected loss is infinite, but the whole is not")
    if not good:
        raise Divergent("the posterior expected loss is infinite")
    work.say("The posterior expected loss is infinite for every action but $#$.", good[0])
    return good[0]


def action(target: Expr, ask: Ask, post: Posterior, work: Work) -> Expr:
    """What minimises the posterior expected loss."""
    d, first = ask.d, post.blocks[0]
    inside = within(post.blocks, work.dom)
    if ask.loss in (None, "squared"):
        work.say("Under squared error, the Bayes estimator is the posterior mean.")
        return over_blocks(target, post.blocks, work)
    if ask.loss == "map":
        return highest(marginal(target, post, ask.y, work), work.say("The estimate is the posterior mode."))
    alone = not any(target.has(b.variable) for b in post.blocks[1:])
    way = inside.direction(target.diff(first.variable)) if alone else 0
    if ask.loss == "absolute":
        work.say("Under absolute error, the Bayes estimator is the posterior median.")
        return (
            target.xreplace({first.variable: quantile(first.density, S.Half, work)})
            if way
            else quantile(marginal(target, post, ask.y, work), S.Half, work)
        )
    ends = (
        [limit(target, first.variable, end, inside) for end in first.density.ends(work.dom)][::way]
        if way
        else [S.Zero if inside.positive(target) else -oo, oo]
    )
    sheet = work.aside(work.dom.between(d, *ends))
    loss = ask.loss
    if loss.has(Abs, Max, Min, Piecewise, Ind) and way:  # piecewise linear loss gives a quantile
        rates = [
            simplify(refine(loss, within(post.blocks, sheet.dom).assume(c)).diff(d), sheet.dom)
            for c in (d < target, d > target)
        ]
        if (
            not any(depends(r, [d, first.variable]) for r in rates)
            and work.dom.negative(rates[0])
            and work.dom.positive(rates[1])
        ):
            p = simplify(rates[0] / (rates[0] - rates[1]), work.dom)
            work.say(
                r"The expected loss has the slope $#$ in $#$, which is zero at the posterior quantile of order $#$.",
                Tex(
                    r"# P(# \le #) - # P(# > #)",
                    Tex(r"\left(#\right)", rates[1]),
                    target,
                    d,
                    Tex(r"\left(#\right)", -rates[0]),
                    target,
                    d,
                ),
                d,
                p,
            )
            return target.xreplace({first.variable: quantile(first.density, p if way > 0 else 1 - p, work)})
    terms = collect(refine(loss, within(post.blocks, sheet.dom)), [b.variable for b in post.blocks], sheet.dom)
    rho = S.Zero
    for t, c in ((t, c) for t, c in terms.items() if (c * t).has(d)):
        try:
            rho += c * over_blocks(t, post.blocks, sheet)
        except Divergent:
            if not t.has(d) and work.dom.without(d).nonzero(c):  # it is there whatever the action
                raise
            return _only_finite(loss, ends, d, post, work)
    if any(c.has(d) for c in sheet.conditions):
        raise Stuck("the expected loss is finite for some actions only")
    sheet.say("Leaving out terms free of $#$, the posterior expected loss is", d).show(
        Tex(r"\rho(#)", d), tidy(rho, sheet.dom)
    )
    work.adopt(sheet)
    return ascend(-rho.diff(d), d, Span(*map(Bound, ends)), work, work.dom.between(d, *ends), Tex(r"(-\rho)"))


@or_implicit
def bayes(model: Declared, ask: Ask, work: Work) -> Answer:
    if ask.of is None and ask.loss in (None, "squared") and (means := dirichlet(model, ask, work)):
        work.say("Under squared error, the Bayes estimator is the posterior mean.")
        return Answer({name: means.fields[f"mean({name})"] for name in ask.targets(model)})
    answer = Answer()
    if ask.loss == "map" and ask.of is None:
        for p, value in joint_mode(model, ask.prior, work)[0].items():
            answer.put(p.name, value, "#", hat(p))
        return answer
    targets = ask.targets(model)
    if ask.of is None and isinstance(ask.loss, Expr) and len(targets) > 1:
        targets = {(p := target_of(model, ask)).name: p}
    for name, target in targets.items():
        answer.put(
            name,
            from_posterior(lambda post, sheet: action(target, ask, post, sheet), target, model, ask.prior, work),
            "#",
            hat(target),
        )
    return answer


def _over_the_prior(g: Expr, ask: Ask, work: Work) -> Expr:
    constant = prior_constant(ask.prior, work)
    value = g / constant
    for i, layer in reversed(list(enumerate(ask.prior.layers))):
        sheet = work.aside(
            within(
                [Block(d, d.variable) for d in ask.prior.layers[:i]],
                work.dom.without(*(d.variable for d in ask.prior.layers)),
            )
        )
        value = mass(layer, sheet, value)
        work.adopt(sheet)
    return value


def bayes_risk(model: Declared, ask: Ask, work: Work) -> Answer:
    target = target_of(model, ask)
    loss, estimator = loss_of(ask, target), ask.estimator
    work.patient = False
    try:
        prior_constant(ask.prior, work.aside())
    except Absent:
        raise Absent("the prior is improper, so an average over it has an arbitrary constant") from None
    if estimator is None:
        sheet = work.aside()

        def both(post: Posterior, sheet: Work) -> tuple[Expr, Expr]:
            best = action(target, ask, post, sheet)
            terms = collect(
                refine(loss, within(post.blocks, sheet.dom.assume(*[ask.d > 0] * sheet.dom.positive(best)))),
                model.parameters,
                sheet.dom,
            )
            return best, simplify(
                Add(
                    *(
                        c.xreplace({ask.d: best}) * over_blocks(t.xreplace({ask.d: best}), post.blocks, sheet)
                        for t, c in terms.items()
                    )
                ),
                sheet.dom,
            )

        estimator, left = from_posterior(both, target, model, ask.prior, sheet)
        left = simplify(model.recounted(left), sheet.dom)
        work.steps += sheet.steps
        work.require(*(c for c in sheet.conditions if not model.is_random(c)))
        work.say(
            "The posterior expected loss of this rule is $#$, and the Bayes risk is its mean over the data.",
            tidy(left, sheet.dom),
        )
        if not model.is_random(left):
            return Answer(notes={"estimator": estimator}).put("value", left, "r")
        sheet = work.aside()
        try:
            marks = {a: symbol(f"_r{i}") for i, a in enumerate(random_atoms(left, model))}
            if all(coefficients(left.xreplace(marks), m, work.dom) for m in marks.values()):
                value = _over_the_prior(expectation(left, model, sheet), ask, sheet)
            else:
                (inner,), (block, *others) = decompose([left], model, sheet)
                if others or len(block.density.pieces) > 1:
                    raise Stuck("the marginal law of the statistic was not derived")
                (q,), t = block.density.pieces, block.variable
                ends = [
                    data_domain(model, block.density.inside(work.dom)).spans(t)[0][i].value
                    if depends(e, model.parameters)
                    else e
                    for i, e in enumerate((q.lo, q.hi))
                ]
                outer = sheet.aside(data_domain(model, sheet.dom).between(t, ends[0], ends[1], q.discrete))
                formula = _over_the_prior(
                    q.formula * Ind(And(*(c for c in parts_of(q.region(t)) if depends(c, model.parameters)))),
                    ask,
                    outer.say("Now find the marginal density of $#$.", t),
                )
                sheet.adopt(outer)
                value = expect(inner, Density.on(t, formula, ends[0], ends[1], q.discrete), sheet)
            work.adopt(sheet)
            return Answer(notes={"estimator": estimator}).put("value", value, "r")
        except Stuck:
            pass
    frequentist = expectation(loss.xreplace({ask.d: estimator}), model, work)
    if any(depends(c, model.parameters) for c in work.conditions):
        raise Stuck("the risk is finite for some parameter values only")
    return Answer(notes={"estimator": estimator}).put(
        "value", _over_the_prior(frequentist, ask, work.say("Averaging this risk over the prior,")), "r"
    )
