"""Exact tests: Neyman–Pearson, monotone likelihood ratio, and tests from a pivot."""

from contextlib import suppress
from dataclasses import replace

from sympy import Abs, Add, And, Eq, Expr, Gt, Lt, Max, Min, Or, Piecewise, S, oo
from sympy.core.relational import Relational

from ..core import calculus
from ..core.algebra import depends, extreme, is_zero, refine
from ..core.answer import Answer, Ask
from ..core.errors import Absent, Stuck
from ..core.evaluate import evaluate
from ..core.model import Declared, Density
from ..core.nodes import COUNTING, STANDARD_NORMAL, Cdf, Greatest, Ind, Least, Quantile, Weight, fresh, put
from ..core.sample import gather, total
from ..core.solve import extent, roots
from ..core.steps import Tex, Work, decimal
from ..core.tidy import simplify, tidy
from ..laws.blocks import Block
from ..laws.expectation import capital, mass
from ..laws.family import log_density
from ..laws.quantiles import everywhere, quantile
from ..laws.recognise import name_of
from ..laws.statistics import decompose, law_of
from .coarsening import function_of
from .distribution import chance
from .hypotheses import Hypotheses
from .pivots import likelihood_order, pivot_for, show_ratio
from .sufficiency import minimal


def _counted(density: Density, c: Expr, work: Work) -> Expr:
    """P(T ≤ c), added up where c is a small number."""
    if density.is_table:
        return Add(*(p.formula * refine(Ind(p.lo <= c), work.dom) for p in density.pieces))
    if (
        c.is_Integer
        and 0 <= c < 60
        and density.discrete
        and (density.pieces[0].hi == oo or density.pieces[0].hi.is_Integer)
    ):
        return mass(density, work.aside(), Ind(density.variable <= c))
    return everywhere(density, c, work)


def _threshold(
    block: Block, null: Density, other: Density, side: int, shown: Expr | None, alpha: Expr, work: Work
) -> Answer:
    """The test that rejects for large (1) or small (-1) values of the block's statistic."""
    t, statistic, answer = block.variable, block.statistic, Answer()
    c = (
        quantile(null, 1 - alpha if side > 0 else alpha, work)
        if not null.is_table and (null.continuous or getattr(name_of(null, work.dom), "name", "") in COUNTING)
        else _search(null, side, alpha, work)
    )
    if isinstance(c, Quantile) and c.args[0].name in COUNTING and not c.free_symbols:
        c = S(int(evaluate(c, {})))

    def beyond(density: Density, at: Expr, inclusive: bool = False) -> Expr:
        step = int(density.discrete and inclusive == (side > 0))
        return 1 - _counted(density, at - step, work) if side > 0 else _counted(density, at - step, work)

    shown = t if shown is None else shown
    way = block.density.inside(work.dom).direction(shown.diff(t))
    if not way or shown.has(Ind, Piecewise):
        raise Stuck("the prescribed statistic is not monotone in one with a known law")
    critical = simplify(shown.xreplace({t: c}), work.dom)
    work.say(
        f"Reject for {'large' if side > 0 else 'small'} $#$. For the size to be $#$, the threshold is $#$.",
        capital(t, t),
        decimal(alpha),
        tidy(c, work.dom),
    )
    answer.put(
        "reject",
        (Gt if side * way > 0 else Lt)(
            tidy(shown.xreplace({t: statistic}), work.dom), tidy(critical, work.dom), evaluate=False
        ),
        r"\text{reject if}",
    )
    answer.put("critical", critical, "c")
    power = beyond(other, c)
    if null.discrete:
        at = [refine(S(d.formula.xreplace({t: c})), work.dom) for d in (null, other)]
        chance_there = simplify((alpha - beyond(null, c)) / at[0], work.dom)
        work.say(
            "The statistic is discrete, so at the threshold itself reject with the probability that makes up the size."
        )
        answer.put("randomise", chance_there, r"\gamma")
        power += chance_there * at[1] * refine(Ind(other.support(c)), work.dom)
    answer.put("p_value", beyond(null, statistic, inclusive=True), "p")
    return answer.put("power", power, r"\text{power}")


def _search(null: Density, side: int, alpha: Expr, work: Work) -> Expr:
    lo, hi = null.ends(work.dom)
    values = (
        [p.lo for p in null.pieces]
        if null.is_table
        else map(S, range(lo, min(hi, 400) + 1))
        if lo.is_Integer and hi.is_number
        else []
    )
    reached = S.Zero
    for value in values:
        reached += null.formula.xreplace({null.variable: value})
        if (verdict := work.dom.decide(reached >= (1 - alpha if side > 0 else alpha))) is None:
            break
        if verdict:
            return value
    raise Stuck("the threshold of this discrete statistic has no closed form")


def neyman_pearson(model: Declared, null: Density, other: Density, ask: Ask, work: Work) -> Answer:
    if len(model.samples) > 1:
        raise Stuck("the most powerful test between two densities is derived for one sample")
    sample = model.samples[0]
    if sample.censored is not None:
        raise Stuck("the most powerful test between two densities is not derived for a censored sample")
    models = [
        replace(
            model,
            samples=(replace(sample, density=d),),
            parameters=(),
            memo={},
            dom=d.inside(d.inside(work.dom, sample.row)),
        )
        for d in (null, other)
    ]
    if null.support(sample.x) != other.support(sample.x):
        return _by_the_support(models, ask.size, work)
    work.dom = models[0].dom
    ratio = total(
        put(
            (log_density(models[1].samples[0], models[1]) - log_density(models[0].samples[0], models[0])).replace(
                Weight, lambda w: w
            ),
            {sample.x: sample.row},
        ),
        sample.size,
        work.dom,
    )
    work.say("By the Neyman–Pearson lemma, the most powerful test rejects for large values of").show(
        Tex(r"\log \frac{L_1}{L_0}"), tidy(ratio, work.dom)
    )
    try:
        return _by_its_law(ratio, models, ask, work)
    except Stuck:
        if sample.size != 1 or not null.continuous:
            raise
    work.say(
        "The threshold at which this has the tail probability $#$ under the null has no closed form, and is found numerically.",
        decimal(ask.size),
    )
    return Answer(implicit=True, notes={"ratio": ratio, "null": null.formula, "other": other.formula}, density=null)


def _by_its_law(ratio: Expr, models: list[Declared], ask: Ask, work: Work) -> Answer:
    found, model = [], models[0]
    for under, words in zip(models, ("Under the null:", "Under the alternative:"), strict=True):
        (g,), blocks = decompose([ratio], under, work.say(words))
        t = blocks[0].variable
        if (
            len(blocks) > 1
            or g.has(Ind, Piecewise)
            or not (way := blocks[0].density.inside(work.dom).direction(g.diff(t)))
        ):
            t = fresh("t w", model.symbols)
            blocks, way = [Block(law_of(ratio, under, t, work), ratio)], 1
        found.append((blocks[0], way))
    (block, way), (second, _) = found
    if not is_zero(block.statistic - second.statistic, work.dom):
        raise Stuck("the statistic's law was not found under both hypotheses")
    shown = None if ask.using is None else _in_block(ask.using, block, models[0], work)
    return _threshold(block, block.density, second.density.named(block.variable), way, shown, ask.size, work)


def _by_the_support(models: list[Declared], alpha: Expr, work: Work) -> Answer:
    """Where the two densities are in a constant ratio, only what one of them excludes tells them apart."""
    sample, (null, other) = models[0].samples[0], (m.samples[0].density for m in models)
    (a, b), (c, d), dom = null.ends(work.dom), other.ends(work.dom), work.dom.without(sample.x)
    lo, hi = extreme(Max, [a, c], dom), extreme(Min, [b, d], dom)
    if len(null.pieces + other.pieces) > 2 or simplify(other.formula / null.formula, dom.between(sample.x, lo, hi)).has(
        sample.x
    ):
        raise Stuck("the two densities have different supports, and their ratio is not constant")
    apart = dom.at_most(hi + int(null.discrete), lo)
    work.require(*[lo < hi + int(null.discrete)] * (not apart))
    both = [
        S.Zero if apart else mass(Density.on(sample.x, f.formula, lo, hi, f.discrete), work) ** sample.size
        for f in (null, other)
    ]
    least, greatest = Least(sample.row, sample.size), Greatest(sample.row, sample.size)
    outside = Or(*[least < a] * (not dom.at_most(a, c)), *[greatest > b] * (not dom.at_most(d, b)))
    gamma = S.Zero if apart else Min(1, alpha / both[0])
    work.say(
        "The likelihood ratio is infinite where the null excludes the data, and constant where both allow them, which has the probability $#$ under the null and $#$ under the alternative. "
        "By the Neyman–Pearson lemma a most powerful test rejects in the first case, and spends its size in the second in any way: say at random.",
        *(tidy(e, work.dom) for e in both),
    )
    answer = Answer(notes={"both": And(least >= lo, greatest <= hi)}).put("reject", outside, r"\text{reject if}")
    return answer.put("randomise", gamma, r"\gamma").put("power", 1 - (1 - gamma) * both[1], r"\text{power}")


def _in_block(using: Expr, block: Block, model: Declared, work: Work) -> Expr:
    (shown,), blocks = decompose([using], model, work.aside())
    if len(blocks) > 1 or not is_zero(blocks[0].statistic - block.statistic, work.dom):
        raise Stuck("the most powerful test does not rest on the prescribed statistic")
    return shown.xreplace({blocks[0].variable: block.variable})


def exact_test(model: Declared, ask: Ask, h: Hypotheses, work: Work) -> Answer:
    """One-sided in one parameter, by a monotone likelihood ratio; else the test that a pivot gives."""
    if len(h.gaps) > 1:
        raise Stuck("no exact test of several constraints was found")
    claim = ask.null if ask.null.lhs.has(*model.parameters) else ask.null.reversed
    if len(model.parameters) > 1:
        if ask.method == "ump":
            raise Stuck("with a nuisance parameter, whether a UMP test exists was not decided")
        return _by_pivot(model, ask, h, claim, work)
    if ask.using is not None and ask.using.has(Abs) and h.simple and not h.side and ask.method != "ump":
        with suppress(Stuck):  # the size of a symmetric pivot
            if "critical" in (answer := _by_pivot(model, ask, h, claim, sheet := work.aside(), signed=True)).fields:
                work.adopt(sheet)
                return answer
    (p,), sheet = model.parameters, work.aside()
    found = minimal(model, sheet)
    if (
        ask.using is None
        and (found.ordered or len(found.statistics) > 1 or found.extremes and model.samples[0].density.discrete)
        and h.simple
        and isinstance(ask.alternative, Eq)
    ):
        density = model.samples[0].density
        answer = neyman_pearson(model, density.subs(h.fixed), density.subs({p: ask.alternative.rhs}), ask, work)
        if "both" in answer.notes:
            answer.notes["at"] = ask.alternative.rhs
        elif not answer.implicit:
            answer.attempt("power", lambda s: chance(answer.fields["reject"], model, s), work, r"\text{power}")
        return answer
    if model.samples[0].size == 1 and found.ordered and ask.using is None:
        raise Stuck("the likelihood ratio was not shown to be monotone")
    pivot, _ = pivot_for(p, ask.using, model, work)
    block, side = pivot.block, h.side * calculus.monotone(h.gaps[0], p, work.dom)
    assert block is not None
    t = block.variable
    on_sufficient = (
        len(found.statistics) == 1
        and not found.ordered
        and (ask.using is None or function_of(found.statistics, [gather(ask.using, work.dom)], model, work.dom))
    )
    monotone = likelihood_order(block.density, p, work) == pivot.rising and (on_sufficient or ask.using is not None)
    if monotone and not on_sufficient:
        work.say("Only tests that rest on the prescribed statistic are compared.")
    if ask.method in ("ump", "umpu") and not monotone:
        raise Stuck("the likelihood ratio was not shown to be monotone in the statistic")
    null = block.density.subs(h.fixed)
    if h.side and not side:
        raise Stuck("the hypothesis is not monotone in the parameter")
    if side:
        if monotone and h.simple and isinstance(ask.alternative, Eq) and ask.alternative.lhs == p:
            show_ratio(block.density, p, side * pivot.rising, work, (h.fixed[p], ask.alternative.rhs))
            work.say("By the Neyman–Pearson lemma, the most powerful test rejects where that ratio is large.")
        elif monotone:
            show_ratio(block.density, p, pivot.rising, work)
            work.say(
                "So by the Karlin–Rubin theorem a threshold on $#$ is uniformly most powerful. The power is monotone too, so the size is reached at the boundary of the null.",
                capital(t, t),
            )
        else:
            work.say(
                "The law of $#$ is ordered by the parameter, so the size is reached at the boundary of the null.",
                capital(t, t),
            )
        return _threshold(block, null, block.density, side * pivot.rising, pivot.shown, ask.size, work)
    sliding = all(depends(end, [p]) for end in block.density.ends(work.dom))
    if sliding and ask.method in ("ump", "umpu"):
        raise Stuck("both ends of the statistic's support move, and a best test against both sides was not derived")
    if found.extremes and monotone and null.continuous and not sliding:
        outward = 1 if depends(block.density.ends(work.dom)[1], [p]) else -1
        edge, answer = (
            null.ends(work.dom)[outward > 0],
            _threshold(block, null, block.density, -outward, pivot.shown, ask.size, work),
        )
        work.say(
            "Values beyond $#$ are impossible under the null, so they are rejected at no cost. With them, the test is most powerful on both sides.",
            edge,
        )
        outside = outward * block.statistic > outward * edge
        F = everywhere(block.density, edge, work)
        answer.fields |= {
            "reject": answer.fields["reject"] | outside,
            "power": answer.fields["power"] + (1 - F if outward > 0 else F),
            "p_value": answer.fields["p_value"] * (1 - Ind(outside)),
        }
        return answer
    span = extent(p, model.space)
    if (
        ask.method == "ump"
        and found.sums
        and not any(work.dom.signs(b.value - h.fixed[p]) & {0} for b in span if b.value not in (oo, -oo))
    ):
        work.say(
            "Against each side the most powerful test is unique, by the Neyman–Pearson lemma, and rejects in its own tail of $#$.",
            capital(t, t),
        )
        raise Absent("the most powerful tests against the two sides differ, so no test is uniformly most powerful")
    if pivot.law != STANDARD_NORMAL and ask.method == "umpu" and found.sums:
        work.say(
            r"In a one-parameter exponential family the UMPU test $\varphi$ rejects when $#$ is below $c_1$ or above $c_2$"
            + (", and at random at these two values" if null.discrete else "")
            + ". They solve, under the null,",
            capital(t, t),
        )
        work.show(
            Tex(
                r"\mathbb{E}[\varphi] = #, \quad \mathbb{E}[# \varphi] = # \, \mathbb{E}[#]",
                ask.size,
                capital(t, t),
                ask.size,
                capital(t, t),
            )
        )
        return Answer(implicit=True, density=null, notes={"statistic": block.statistic})
    if pivot.law != STANDARD_NORMAL and (ask.method == "umpu" or ask.using is None):
        raise Stuck("the two thresholds of the unbiased test solve two equations together, with no closed form")
    return _by_pivot(model, ask, h, claim, work)


def _by_pivot(model: Declared, ask: Ask, h: Hypotheses, claim: Relational, work: Work, signed: bool = False) -> Answer:
    both = claim.rhs.has(*model.parameters)
    failure = Stuck("no pivot was found")
    for target, value in (
        [(claim.lhs - claim.rhs, S.Zero), (claim.lhs / claim.rhs, S.One)] if both else [(claim.lhs, claim.rhs)]
    ):
        sheet = work.aside()
        try:
            pivot, g = pivot_for(target, ask.using.replace(Abs, lambda e: e) if signed else ask.using, model, sheet)
            at = {pivot.parameter: roots(g - value, pivot.parameter, sheet.dom)[0]}
            break
        except Stuck as stuck:
            failure = stuck
    else:
        raise failure
    work.adopt(sheet)
    symmetric = pivot.law is not None and pivot.law.name in ("Normal", "StudentT")
    if (
        pivot.law is None
        or pivot.block
        and pivot.block.density.discrete
        or (not h.side and not symmetric and ask.method == "umpu")
    ):
        raise Stuck("the thresholds of this test have no closed form")
    side, q, alpha = (
        h.side * pivot.rising * sheet.dom.direction(g.diff(pivot.parameter)),
        tidy(pivot.quantity.xreplace(at), work.dom),
        ask.size,
    )
    F, answer = Cdf(pivot.law, q), Answer()
    side = side if is_zero(Cdf(pivot.law, pivot.quantity) - pivot.below, work.dom) else -side
    lo, hi = (Quantile(pivot.law, level) for level in ((alpha, 1 - alpha) if side else (alpha / 2, 1 - alpha / 2)))
    work.say(
        "At the boundary of the null, $#$ has the law $#$. Reject in "
        + ("the tail that the alternative favours." if side else "both tails, with half the size in each."),
        q,
        pivot.law,
    )
    if side:
        answer.put("reject", q > hi if side > 0 else q < lo).put("p_value", 1 - F if side > 0 else F, "p")
    elif symmetric:
        answer.put("reject", Abs(q) > hi).put("p_value", 2 - 2 * Cdf(pivot.law, Abs(q)), "p")
    else:
        answer.put("reject", (q < lo) | (q > hi)).put("p_value", 2 * Min(F, 1 - F), "p")
    answer.labels["reject"] = Tex(r"\text{reject if}")
    if ask.using is not None and (side or symmetric):
        ours = Abs(q) if not side and ask.using.has(Abs) else q
        if not model.is_random(scale := simplify(gather(ask.using / ours, work.dom), work.dom)):
            answer.put("critical", scale * (lo if side < 0 else hi), "c")
    moved = simplify(pivot.quantity - q, work.dom) if symmetric else simplify(pivot.quantity / q, work.dom)
    if not model.is_random(moved) and pivot.law.name != "StudentT":
        below, above = (Cdf(pivot.law, end + moved if symmetric else end * moved) for end in (lo, hi))
        answer.put(
            "power",
            Add(below * int(side <= 0), (1 - above) * int(side >= 0)).xreplace(
                {pivot.parameter: target} if g == pivot.parameter else {}
            ),
            r"\text{power}",
        )
    return answer
