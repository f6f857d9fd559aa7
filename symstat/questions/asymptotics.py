"""Limit laws, by the law of large numbers and the delta method."""

from dataclasses import dataclass
from operator import attrgetter

from sympy import Abs, Add, Expr, Matrix, Max, Min, Piecewise, S, ceiling, exp, floor, gamma, hessian, oo, sign, sqrt

from ..core.algebra import is_zero, linear, refine
from ..core.answer import Answer, Ask
from ..core.calculus import derivative
from ..core.errors import Absent, Divergent, Stuck
from ..core.limits import limit
from ..core.model import Declared, Density
from ..core.nodes import Greatest, Ind, Law, Least, Median, Order, Reducer, Total, fresh, outermost, put, symbol
from ..core.sample import gather
from ..core.steps import Tex, Work
from ..core.tidy import simplify, tidy
from ..laws.expectation import capital, covariance, expect
from ..laws.moments import expectation
from ..laws.quantiles import quantile
from ..laws.statistics import random_atoms
from ..laws.transform import transform
from .distribution import single
from .estimation import hat, maximum_likelihood
from .information import interior, mle_variance


class OnlyConsistent(Stuck):
    """The limit in probability is known, and the limit law is not."""

    def __init__(self, reason: str, centre: Expr) -> None:
        super().__init__(reason)
        self.centre = centre


@dataclass(frozen=True)
class LimitLaw:
    limit: Expr
    rate: Expr
    variance: Expr
    law: Law | None = None


def limit_law(estimator: Expr, model: Declared, work: Work) -> LimitLaw:
    """The estimator as a smooth function of means, sample quantiles and extremes."""
    sample = single(model)
    x, n, density = sample.x, sample.size, sample.density
    if not n.is_Symbol or not sample.is_iid:
        raise Stuck("limits are derived for an identically distributed sample of symbolic size")
    e = refine(gather(estimator, work.dom), work.dom)
    marks, centres, influences, levels, edges = {}, {}, {}, {}, {}
    for i, atom in enumerate(random_atoms(e, model)):
        if (
            not isinstance(atom, Total | Median | Order | Least | Greatest)
            or outermost(atom.term, Reducer)
            or atom.term.has(n)
        ):
            raise Stuck("the estimator is no smooth function of means, medians and extremes")
        m, g = symbol(f"_limit{i}"), put(atom.term, {sample.row: x})
        marks[atom] = n * m if isinstance(atom, Total) else m
        if isinstance(atom, Total):
            try:
                centres[m], influences[m] = expect(g, density, work), g
            except Divergent:
                if (
                    len(random_atoms(e, model)) == 1
                    and (line := linear(e.xreplace(marks), m, work.dom))
                    and not line[1].has(n)
                ):
                    raise Absent(
                        "the terms have no finite mean, so by the converse of the strong law their average has no finite limit"
                    ) from None
                raise Stuck(
                    "a term of the estimator has no finite mean, so the law of large numbers does not apply"
                ) from None
            continue
        own = transform(density, g, fresh("u v w", model.symbols), work)
        if not own.continuous:
            raise Stuck("the limit law of a sample quantile is derived for a continuous law")
        if isinstance(atom, Median | Order):
            rank = (
                n / 2
                if isinstance(atom, Median)
                else atom.args[2].replace(lambda r: isinstance(r, floor | ceiling), lambda r: r.args[0])
            )
            p = limit(rank / n, n, oo, work.dom)
            work.require(p > 0, p < 1)
            centres[m] = quantile(own, p, work)
            height = simplify(own.formula.xreplace({own.variable: centres[m]}), work.dom)
            sides = [
                [
                    simplify(q.formula.xreplace({own.variable: centres[m]}), work.dom)
                    for q in own.pieces
                    if end(q) == centres[m]
                ]
                for end in (attrgetter("lo"), attrgetter("hi"))
            ]
            if sides[0] != sides[1] or height == 0:
                raise Stuck("the density is not positive and continuous at the quantile")
            levels[m] = p, height, g
            work.say(
                "The quantile is $#$, where the density is $#$. The sample quantile behaves as a constant plus the mean of $#$.",
                tidy(centres[m], work.dom),
                height,
                -Ind(g <= centres[m]) / height,
            )
            influences[m] = -Ind(g <= centres[m]) / height
        else:
            centres[m], edges[m] = own.ends(work.dom)[isinstance(atom, Greatest)], own
            if centres[m] in (oo, -oo):
                raise Stuck("the extreme of the sample has no finite limit")
    dom = work.dom.assume(*(m * work.dom.direction(c) > 0 for m, c in centres.items() if len(work.dom.signs(c)) == 1))
    whole = simplify(e.xreplace(marks), dom)
    h = limit(whole, n, oo, dom) if whole.has(n) else whole
    if h.has(oo, -oo) or not centres:
        raise Stuck("the estimator has no finite limit")
    if h != whole and limit(sqrt(n) * (whole - h), n, oo, dom) != 0:
        raise Stuck("the estimator's own dependence on n shifts its limit law")
    centre = simplify(h.xreplace(centres), work.dom)
    slopes = {m: simplify(derivative(h, m).xreplace(centres), work.dom) for m in centres}
    if (
        any(v.has(S.NaN, S.ComplexInfinity, oo, -oo, sign) for v in (centre, *slopes.values()))
        or any(is_zero(a.args[0].xreplace(centres), work.dom) for a in h.atoms(Abs))
        or h.has(Max, Min, floor, ceiling)
    ):
        raise Stuck("the estimator is not smooth at its limit")
    work.say(
        (
            "The extremes tend to the ends of the support, so"
            if not influences
            else "By the law of large numbers and continuity,"
        )
        + " the estimator tends in probability to $#$.",
        tidy(centre, work.dom),
    )

    def together(a: Expr, b: Expr) -> Expr:
        if a in levels and b in levels and levels[a][2] == levels[b][2]:  # two indicators of known probability
            (p, f, _), (q, k, _) = levels[a], levels[b]
            return (Min(p, q) - p * q) / (f * k)
        g, h = sorted((influences[a], influences[b]), key=str)
        return covariance(g, h, density, work)

    score = Add(*(slopes[m] * g for m, g in influences.items()))
    for m in (m for m in edges if score != 0 and slopes[m] != 0):
        if work.dom.decide(faster := S(_edge(edges[m], centres[m], work.aside())[0] < 2)) is False:
            raise OnlyConsistent("the extreme converges no faster than the means, so the limit is not normal", centre)
        work.require(faster)
    if score != 0:
        work.say(
            "By the central limit theorem and the delta method, its error behaves as the mean of $#$, less a constant.",
            capital(tidy(score, work.dom), x),
        )
        try:
            pairs = [(a, b) for a in influences for b in influences if slopes[a] != 0 != slopes[b]]
            spread = simplify(Add(*(slopes[a] * slopes[b] * together(a, b) for a, b in pairs)), work.dom)
        except Divergent:
            raise OnlyConsistent(
                "a term has infinite variance, so the central limit theorem does not apply", centre
            ) from None
        if spread != 0:
            work.say("So the limit variance is").show(
                Tex(r"\operatorname{Var}\left(#\right)", capital(tidy(score, work.dom), x)), tidy(spread, work.dom)
            )
            return LimitLaw(centre, sqrt(n), spread, Law("Normal", 0, spread))
    if influences and not edges:
        bends = hessian(h, list(influences)).xreplace(centres)
        spread = Matrix([[covariance(a, b, density, work) for a in influences.values()] for b in influences.values()])
        value = simplify(((bends * spread) ** 2).trace() / 2, work.dom)
        if value != 0:
            work.say(
                "The first derivative vanishes, so by the second-order delta method $n$ times the error tends to a quadratic form in normal variables."
            )
            scale = simplify(bends[0] * spread[0] / 2, work.dom)  # with one mean, that is this multiple of a χ² on 1
            named = len(influences) == 1 and h == whole and work.dom.positive(scale)
            return LimitLaw(centre, n, value, Law("Gamma", S.Half, 1 / (2 * scale)) if named else None)
    if edges and not influences:
        parts = [(slopes[m], *_edge(own, centres[m], work)) for m, own in edges.items() if slopes[m] != 0]
        if len({power for _, power, _ in parts}) == 1:
            a = parts[0][1]
            spread = Add(
                *(
                    slope**2 * scale ** (-2 / a) * (gamma(1 + 2 / a) - gamma(1 + 1 / a) ** 2)
                    for slope, _, scale in parts
                )
            )
            return LimitLaw(centre, n ** (1 / a), simplify(spread, work.dom))
    raise OnlyConsistent("the leading term of the estimator's error was not found", centre)


def _edge(density: Density, end: Expr, work: Work) -> tuple[Expr, Expr]:
    """(a, c), where the probability within h of the end is about c·hᵃ."""
    u, upper = density.variable, end == density.pieces[-1].hi
    piece = density.pieces[-1 if upper else 0]
    inside, gap = piece.inside(u, work.dom), end - u if upper else u - end
    a = simplify(
        1 + limit(simplify(derivative(piece.formula, u) / piece.formula * (u - end), inside), u, end, inside), work.dom
    )
    c = limit(simplify(piece.formula / gap ** (a - 1), inside), u, end, inside) / a if work.dom.positive(a) else S.Zero
    if c in (0, oo):
        raise Stuck("the density is not like a power near its end")
    h, n = fresh("h s", density.free_symbols), symbol("n")
    near = tidy(c * h**a, work.dom)
    work.say(
        "One observation falls within $#$ of $#$ with a probability of about $#$. So the distance $D$ of the extreme from that end has",
        h,
        end,
        near,
    ).show(Tex(r"P\left(#\,D > #\right) \approx \left(1 - #\right)^n \to #", n ** (1 / a), h, near / n, exp(-near)))
    return a, c


def _of_two_samples(estimator: Expr, model: Declared, work: Work) -> Answer:
    """The limit of a continuous function of means, as both samples grow."""
    e, sizes = refine(gather(estimator, work.dom), work.dom), [s.size for s in model.samples]
    atoms = random_atoms(e, model)
    if (
        model.paired
        or not all(s.is_iid and s.size.is_Symbol for s in model.samples)
        or not all(isinstance(a, Total) and not outermost(a.term, Reducer) and not a.term.has(*sizes) for a in atoms)
    ):
        raise Stuck("with two samples, limits are derived for functions of their means")
    marks = {a: symbol(f"_limit{i}") for i, a in enumerate(atoms)}
    h = simplify(e.xreplace({a: a.size * m for a, m in marks.items()}), work.dom)
    if h.has(*sizes, Ind, Piecewise, sign, floor, ceiling):
        raise Stuck("the estimator is no continuous function of means alone")
    try:
        centre = simplify(h.xreplace({m: expectation(a / a.size, model, work) for a, m in marks.items()}), work.dom)
    except Divergent:
        raise Stuck("a term of the estimator has no finite mean") from None
    work.say(
        "As both samples grow, by the law of large numbers and continuity the estimator tends in probability to $#$.",
        centre,
    )
    why = ("unsolved", "it depends on how the two sizes grow")
    return Answer(notes={"estimator": estimator}, missing={"variance": why}).put("limit", centre)


def asymptotic(model: Declared, ask: Ask, work: Work) -> Answer:
    found, estimator, n = None, ask.estimator, model.samples[0].size
    if estimator is not None and len(model.samples) > 1:
        return _of_two_samples(estimator, model, work)
    if estimator is None:
        target, sheet = ask.target(model), work.aside()
        try:
            spread = simplify(n * mle_variance([target], model, sheet)[0], sheet.dom)
            if spread.has(n) or spread == 0:
                raise Stuck("the information is not n times that of one observation")
            work.adopt(sheet)
            work.say(
                "In a regular model the MLE is consistent and asymptotically normal, with the inverse information as its variance; the delta method carries this to $#$.",
                target,
            )
            found = LimitLaw(target, sqrt(n), spread, Law("Normal", 0, spread))
        except Absent:
            sheet = work.aside()
            estimator = target.xreplace(maximum_likelihood(model, sheet))
            work.steps += sheet.steps
    try:
        found = found or limit_law(estimator, model, work)
    except OnlyConsistent as partly:
        return Answer(notes={"estimator": estimator}, missing={"variance": ("unsolved", str(partly))}).put(
            "limit", partly.centre
        )
    answer = (
        Answer(notes={"estimator": estimator} if estimator is not None else {})
        .put("limit", found.limit)
        .put("rate", found.rate)
        .put("variance", found.variance)
    )
    answer.conditions = interior(model, S.One if ask.of is None else ask.of) if ask.estimator is None else []
    if found.law is None:
        return answer
    subject = Tex("#", tidy(estimator, work.dom)) if estimator is not None else hat(found.limit)
    centred = Tex(
        r"# - \left(#\right)" if found.limit.is_Add or found.limit.could_extract_minus_sign() else "# - #",
        subject,
        tidy(found.limit, work.dom),
    )
    return answer.put("law", found.law, r"#\left(#\right) \to", found.rate, centred)
