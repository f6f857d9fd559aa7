"""Intervals, tests, prediction and the analysis of variance, from Cochran's theorem; and leverage."""

from sympy import Abs, Basic, Eq, Expr, Matrix, Ne, S, ordered, sqrt

from ...core.answer import Answer, MatrixAsk
from ...core.errors import InputError, Stuck
from ...core.matrices import (
    ROW_NAME,
    SCALAR,
    Node,
    eye,
    form,
    grouped,
    inverse,
    is_nil,
    matrix,
    named,
    replaced,
    shape,
    short,
    size_of,
    times,
    trace,
    transpose,
    unfolded,
)  # fmt: skip
from ...core.nodes import STANDARD_NORMAL, Cdf, Law, Quantile, parts_of, symbol
from ...core.steps import Tex, Work
from ...laws.designs import VARIANCE, Design, N, Y
from .least_squares import COVARIANCE, cochran, fitted


def _studentised(target: Expr, model: Design, extra: Expr = S.Zero) -> tuple[Expr, Expr, Law]:
    """The estimate of one linear function, its standard error, and the law of their ratio."""
    centre = replaced(target, {model.beta: model.estimate})
    spread = short(model.response.covary(centre, centre) / model.variance)
    law = Law("StudentT", N - model.d) if model.variance == VARIANCE else STANDARD_NORMAL
    return centre, model.s * sqrt(spread + extra), law


def _say_pivot(pivot: Expr, law: Law, work: Work) -> None:
    reason = r"A standard normal variable over the root of an independent $\chi^2$ one, divided by its degrees of freedom, has a $t$ law:"
    work.say(reason if law != STANDARD_NORMAL else "Standardising,").show(Tex(r"# \sim #", pivot, law))


def _joint(gap: Expr, model: Design, work: Work) -> tuple[Expr, Law]:
    """The squared length of an estimated vector that has mean zero, in its own covariance."""
    spread, q = short(model.response.covary(gap, gap) / model.variance), size_of(shape(gap)[0])
    square = form(grouped(gap), inverse(spread))
    work.say(
        r"The Gaussian vector $#$ has mean zero and the covariance $#$, so $# \sim #$.",
        gap,
        model.variance * spread,
        square / model.variance,
        Law("ChiSquared", q),
    )
    if model.variance != VARIANCE:
        return square / model.variance, Law("ChiSquared", q)
    work.say(r"A ratio of independent $\chi^2$ variables, each over its degrees of freedom, has an $F$ law:")
    work.show(Tex(r"F = # \sim #", square / (q * model.s2), law := Law("F", q, N - model.d)))
    return square / (q * model.s2), law


def _ends(
    answer: Answer, ends: tuple[Expr, Expr], side: str | None, name: str = "{}", label: Tex | None = None
) -> Answer:
    for word, end in zip(("lower", "upper"), ends, strict=True):
        if side in (None, "both", word):
            answer.put(name.format(word), end, rf"\text{{{word}}}" + "(#)" * bool(label), *[label] * bool(label))
    return answer


def interval(model: Design, ask: MatrixAsk, work: Work) -> Answer:
    cochran(model, work)
    tail = (1 - ask.level) / (2 if ask.side in (None, "both") else 1)
    if ask.of is not None and ask.of.has(VARIANCE) and not ask.of.has(Node):
        law, pivot = Law("ChiSquared", N - model.d), model.residual_square / VARIANCE
        if not (way := work.dom.direction(ask.of.diff(VARIANCE))):
            raise Stuck("the target is not monotone in the variance")
        work.say("Put the pivot $#$ between its quantiles, and solve for $#$.", pivot, VARIANCE)
        lower, upper = [
            ask.of.xreplace({VARIANCE: model.residual_square / Quantile(law, p)}) for p in (1 - tail, tail)
        ][::way]
        return _ends(Answer(), (lower, upper), ask.side).put("pivot", pivot)
    target = model.beta if ask.of is None else ask.of
    if ask.method == "bonferroni" and (shape(target) != SCALAR or isinstance(ask.shown, list)):
        return _bonferroni(model, ask, tail, work)
    if shape(target) != SCALAR:
        if ask.side not in (None, "both"):
            raise InputError('an ellipsoid has no `side`; name one coefficient in `of`, or use method = "bonferroni"')
        pivot, law = _joint(replaced(target, {model.beta: model.estimate}) - target, model, work)
        work.say("The values at which this is below its quantile form an ellipsoid.")
        return (
            Answer()
            .put("region", pivot <= Quantile(law, ask.level), r"\text{covers if}")
            .put("critical", Quantile(law, ask.level), "c")
        )
    centre, error, law = _studentised(target, model)
    _say_pivot((centre - target) / error, law, work)
    work.say("Put this between its quantiles, and solve for $#$.", ask.shown)
    half = Quantile(law, 1 - tail) * error
    return _ends(Answer(), (centre - half, centre + half), ask.side).put("pivot", (centre - target) / error)


def _bonferroni(model: Design, ask: MatrixAsk, tail: Expr, work: Work) -> Answer:
    listed = ask.shown if isinstance(ask.shown, list) else [model.coefficient(label) for label in ask.labels]
    count, answer = S(len(listed)) if ask.labels != ["j"] or isinstance(ask.shown, list) else model.d, Answer()
    for e in listed:
        slope, rest = model.contrast([e])
        centre, error, law = _studentised(target := times(slope, model.beta) + rest, model)
        _say_pivot((centre - target) / error, law, work)
        half = Quantile(law, 1 - tail / count) * error
        _ends(answer, (centre - half, centre + half), ask.side, f"{{}}({e})", Tex("#", e))
        answer.notes |= {str(e): target, "count": count}
    work.say(
        "By Bonferroni's inequality, if each of the $#$ intervals fails with probability $#$, all of them cover with probability at least $#$.",
        count,
        (1 - ask.level) / count,
        ask.level,
    )
    return answer


def _side(claim: Basic, gap: Expr) -> int | None:
    """The sign that a relation gives the gap: 0 for `=` and `!=`, and None if it is about something else."""
    if hasattr(claim, "gts"):
        return {gap: 1, -gap: -1}.get(claim.gts - claim.lts)
    return 0 if isinstance(claim, Eq | Ne) and claim.lhs - claim.rhs in (gap, -gap) else None


def test(model: Design, ask: MatrixAsk, work: Work) -> Answer:
    claims = list(ordered(parts_of(ask.null)))
    gaps = [c.lhs - c.rhs for c in claims]
    if (
        any(isinstance(c, Ne) for c in claims)
        or not all(isinstance(c, Eq) for c in claims)
        and (len(claims) > 1 or shape(gaps[0]) != SCALAR)
    ):
        raise InputError("the null must be equations such as `b = 0, c = 0`, or one inequality such as `b <= 0`")
    if any(g.has(VARIANCE) for g in gaps):
        raise Stuck("a test about the variance is not derived here; use the interval for it")
    if gaps[0].has(Node):
        gap = gaps[0]
    else:
        letters = sorted({s for g in gaps for s in g.free_symbols}, key=str)
        if Matrix(gaps).jacobian(letters).rank() < len(gaps):
            raise InputError("an equation of the null follows from the others, or contradicts them; leave it out")
        slope, rest = model.contrast(gaps)
        gap = times(slope, model.beta) + rest
    cochran(model, work)
    work.say(
        "The null says that $#$ is zero, or on one side of zero."
        if not isinstance(claims[0], Eq)
        else "The null says that $# = 0$.",
        gap,
    )
    if shape(gap) != SCALAR:
        if ask.alternative is not None and not all(isinstance(c, Ne) for c in parts_of(ask.alternative)):
            raise Stuck("with several equations, the alternative must be all that the null leaves")
        statistic, law = _joint(replaced(gap, {model.beta: model.estimate}), model, work)
        region, side = statistic > Quantile(law, 1 - ask.size), 1
    else:
        centre, error, law = _studentised(gap, model)
        other = ask.alternative if ask.alternative is not None else claims[0].negated
        own, way = (_side(c, gaps[0]) for c in (claims[0], other))
        if way is None or own is None or own * way > 0 or isinstance(other, Eq):
            raise InputError("the alternative must be the other side of the null, such as `b > 0` or `b != 0`")
        way = way or -own
        statistic, side = centre / error, way
        _say_pivot(statistic, law, work)
        cut = Quantile(law, 1 - ask.size / (1 if side else 2))
        region = (
            Abs(centre, evaluate=False) / error > cut if not side else statistic > cut if side > 0 else statistic < -cut
        )
    work.say(
        "Reject where this is far out on the side of the alternative."
        if side
        else "Reject in both tails, with half the size in each."
    )
    chance = 1 - Cdf(law, side * statistic) if side else 2 * Cdf(law, -Abs(centre, evaluate=False) / error)
    answer = Answer(notes={"gap": gap, "side": S(side if shape(gap) == SCALAR else 0)}).put(
        "statistic", statistic, {"StudentT": "t", "F": "F"}.get(law.name, "T")
    )
    return answer.put("reject", region, r"\text{reject if}").put("p_value", chance, "p")


def predict(model: Design, ask: MatrixAsk, work: Work) -> Answer:
    new = {z: symbol(f"{z.name}_0" if z.name[-1].isdigit() else f"{z.name}0") for z in model.covariates}
    if eye("n") != model.V and model.spread == 1 or model.spread != 1 and not model.columns:
        raise Stuck("the covariance of a new observation with the old ones is not known")
    target = ask.of
    if target is None and (model.columns or model.groups):
        target = times(
            model.contrast([model.mean.xreplace(new) if model.columns else model.coefficient("j")])[0], model.beta
        ) + model.offset.xreplace(new)
    target = times(transpose(matrix("x0", model.dimension)), model.beta) if target is None else target
    cochran(model, work)
    centre, error, law = _studentised(target, model, own := model.spread.xreplace(new))
    mean_error = _studentised(target, model)[1]
    spread = model.variance * ((mean_error / model.s) ** 2 + own)
    work.say(r"A new observation $Y_0$ has the mean $#$, and its noise is independent of the fit. So", target)
    work.show(Tex(r"\operatorname{Var}\left(Y_0 - #\right)", centre), spread)
    _say_pivot((symbol("Y_0") - centre) / error, law, work)
    work.say("Without the new noise, the same gives the interval for the mean.")
    cut = Quantile(law, (1 + ask.level) / 2)
    answer = (
        Answer(notes={"target": target, "own": own})
        .put("value", centre, r"\hat Y_0")
        .put("variance", spread, r"\operatorname{Var}(Y_0 - \hat Y_0)")
    )
    _ends(answer, (centre - cut * error, centre + cut * error), None)
    return _ends(
        answer, (centre - cut * mean_error, centre + cut * mean_error), None, "mean_{}", Tex(r"\mathbb{E}[Y_0]")
    )


def anova(model: Design, _: MatrixAsk, work: Work) -> Answer:
    if eye("n") != model.V or model.columns and model.intercept is None or model.d == 1:
        raise Stuck("the analysis of variance needs equal variances, a constant, and something besides it")
    cochran(model, work)
    X, y, d, ones = model.X, model.y, model.d, matrix("1", "n")
    hat, inside = times(X, inverse(model.gram), transpose(X)), times(X, matrix("a", model.dimension))
    level = times(inside, transpose(inside)) / form(inside)  # the constant is a combination of the columns
    explained = hat - level
    if not (is_nil(times(explained, explained) - explained) and is_nil(times(explained, eye("n") - hat))):
        raise Stuck("the projections are not orthogonal")
    whole, within = named("TSS", form(y) - times(transpose(ones), y) ** 2 / N), model.residual_square
    between, rank = named("ESS", whole - within), short(trace(explained))
    work.say(
        r"Let $H = #$, and let $J = \mathbf{1}\mathbf{1}^\top/n$ take the mean. The constant lies in the span of $X$, so $HJ = J$. Hence $H - J$ and $I - H$ are orthogonal projections, of traces $#$ and $#$, and",
        hat, rank, N - d,
    ).show(Tex(r"\sum_i (Y_i - \bar Y)^2 = y^\top (H - J) y + y^\top (I - H) y = \sum_i (\hat Y_i - \bar Y)^2 + \sum_i (Y_i - \hat Y_i)^2"))  # fmt: skip
    work.say(
        r"Here $\hat Y_i$ is the mean of the group of $Y_i$." * bool(model.groups) + " Call these TSS, ESS and RSS."
    )
    statistic, law = (between / rank) / (within / (N - d)), Law("F", rank, N - d)
    first, second = ("between", "within") if model.groups else ("regression", "residual")
    work.show(Tex(
        rf"\begin{{array}}{{lccc}} \text{{source}} & \text{{df}} & \text{{sum of squares}} & \text{{mean square}} \\ \text{{{first}}} & # & # & # \\ \text{{{second}}} & # & # & # \\ \text{{total}} & # & # & \end{{array}}",
        rank, between, between / rank, N - d, within, within / (N - d), N - 1, whole,
    ))  # fmt: skip
    work.say(
        r"If the mean is constant, the two sums are independent $\sigma^2 \chi^2$ variables by Cochran's theorem, so the ratio of the mean squares has the law $#$.",
        law,
    )
    answer = (
        Answer()
        .put("between", between.meaning, r"\mathrm{ESS}")
        .put("within", within, r"\mathrm{RSS}")
        .put("total", whole, r"\mathrm{TSS}")
    )
    answer.put("df_between", rank, r"\mathrm{df}_1").put("df_within", N - d, r"\mathrm{df}_2")
    return answer.put("statistic", statistic, "F").put("p_value", 1 - Cdf(law, statistic), "p")


def leverage(model: Design, _: MatrixAsk, work: Work) -> Answer:
    if eye("n") != model.V:
        raise Stuck("leverage is derived for equal variances")
    estimate, X, back = fitted(model, work), model.X, inverse(model.gram)
    hat = named("H", times(X, back, transpose(X)))
    entries = (
        {(p.name, "1"): column for p, column in model.columns.items()} or {("j", "1"): S.One}
        if model.columns or model.groups
        else {}
    )
    x = matrix(ROW_NAME, model.dimension, entries=entries)
    work.say("The fitted values are $Hy$, where").show(hat, hat.args[0].meaning)
    residuals = model.y - times(hat, model.y)
    spread = short(model.response.covary(residuals, residuals))
    work.say("This is a projection of trace $#$, so the residuals have", trace(unfolded(hat))).show(
        Tex(COVARIANCE, residuals), spread
    )
    h, e = named("h_i", form(x, back)), named("e_i", Y - model.offset - times(transpose(x), estimate))
    work.say(
        "With $#$ for row $i$ of $X$, the diagonal of $H$ holds the leverages $# = #$. Write $# = #$.",
        x,
        h,
        h.meaning,
        e,
        e.meaning,
    )
    without = back + times(back, x, transpose(x), back) / (1 - h)
    if not is_nil(times(model.gram - times(x, transpose(x)), without) - eye(model.dimension)):
        raise Stuck("the inverse without one row was not confirmed")
    work.say(
        "Leaving out observation $i$ takes $#$ from $#$. By the Sherman–Morrison formula, which multiplying out confirms,",
        times(x, transpose(x)),
        model.gram,
    )
    work.show(inverse(model.gram - times(x, transpose(x))), without)
    rest = times(without, times(transpose(X), model.y) - x * (Y - model.offset))
    change = times(back, x) * e / (1 - h)
    if not is_nil(estimate - rest - change):
        raise Stuck("the change in the estimate was not confirmed")
    work.say("Multiplying this into $#$ gives the estimate without it,", times(transpose(X), model.y) - x * Y).show(
        Tex(r"#_{(i)}", estimate), estimate - change
    )
    work.say("So its error in predicting $Y_i$ is $#$.", e + h * e / (1 - h)).require(h < 1)
    left = grouped(1 - h)
    answer = (
        Answer()
        .put("hat", hat.args[0].meaning, "H")
        .put("leverage", h.meaning, "h_i")
        .put("variance", model.variance * (1 - h), r"\operatorname{Var}(e_i)")
    )
    return answer.put("deleted", e / left, r"Y_i - \hat Y_{(i)}").put(
        "change", times(back, x) * e / left, r"# - #_{(i)}", estimate, estimate
    )
