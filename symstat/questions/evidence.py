"""Integrals against the prior and the posterior: evidence, Bayes factors, probabilities and prediction."""

from contextlib import suppress

from sympy import And, Basic, Eq, Expr, Ne, S, oo
from sympy.core.relational import Relational

from symstat.questions.posterior import Impossible

from ..core.algebra import depends
from ..core.answer import Answer, Ask, Prior
from ..core.errors import Absent, Divergent, InputError, Stuck
from ..core.model import Declared, Density, Piece
from ..core.nodes import Ind, parts_of
from ..core.solve import as_bound
from ..core.steps import Tex, Work
from ..core.tidy import tidy
from ..laws.blocks import within
from ..laws.moments import over_blocks
from .distribution import density_answer, tail_of
from .likelihood import data_domain
from .posterior import Posterior, from_posterior, marginal, or_implicit
from .priors import clip, prior_mass


def prior_constant(prior: Prior, work: Work) -> Expr:
    if prior.normalised:
        return S.One
    try:
        return prior_mass(prior.layers, work.say("First find the prior's own total mass."))
    except Divergent:
        raise Absent("the prior is improper, so the marginal density of the data has an arbitrary constant") from None


def marginal_density(model: Declared, prior: Prior, work: Work) -> Expr:
    constant = prior_constant(prior, work)
    try:
        value = from_posterior(lambda post, _: post.constant, S.One, model, prior, work) / constant
    except Impossible:
        work.say("No value that the prior allows could have given the data, so $m(x) = 0$.")
        return S.Zero
    work.say("The marginal density is the integral of prior times likelihood, with every constant kept:").show(
        Tex("m(x)"), tidy(value, work.dom)
    )
    return value


@or_implicit
def evidence(model: Declared, ask: Ask, work: Work) -> Answer:
    return Answer().put("value", marginal_density(model, ask.prior, work), "m(x)")


def _under(hypothesis: Basic, model: Declared, prior: Prior, work: Work) -> Expr:
    """The marginal density of the data under one hypothesis, with the prior cut down to it."""
    layers = list(prior.layers)
    for claim in parts_of(hypothesis):
        i = next(
            (
                i
                for i, d in enumerate(layers)
                if isinstance(claim, Relational) and d.variable == claim.lhs or len(layers) == 1
            ),
            None,
        )
        if i is None or not isinstance(claim, Relational):
            raise Stuck("a hypothesis must set or bound one parameter")
        p = layers[i].variable
        if isinstance(claim, Eq):
            layers[i] = Density.on(p, S.One, claim.rhs, claim.rhs, True)
        elif isinstance(claim, Ne):
            layers[i] = Density(
                p, tuple(q for q in layers[i].pieces if not (q.is_point and q.lo == claim.rhs)), layers[i].law
            )
        else:
            side, (end, closed) = as_bound(claim, p, layers[i].inside(work.dom))
            kept = Density(p, tuple(q for q in layers[i].pieces if closed or not (q.is_point and q.lo == end)))
            layers[i] = clip(kept, *((end, oo) if side > 0 else (-oo, end)), work.dom.without(p))
    if all(d.is_table and len(d.pieces) == 1 for d in layers):
        value = marginal_density(model, Prior(tuple(layers), True), sheet := work.aside())
        work.adopt(sheet, steps=False)
        work.say("Under $#$, the marginal density is the likelihood at that value:", hypothesis).show(
            tidy(value, sheet.dom)
        )
        return value
    work.say("Under $#$, cut the prior down to that set.", hypothesis)
    whole = all(d.law is not None or d.is_table and len(d.pieces) == 1 for d in layers) and prior.normalised
    return marginal_density(model, Prior(tuple(layers), whole), work)


@or_implicit
def bayes_factor(model: Declared, ask: Ask, work: Work) -> Answer:
    sheets = [work.aside(), work.aside()]
    try:
        null, alternative = (
            _under(h, model, ask.prior, sheet) for h, sheet in zip((ask.null, ask.alternative), sheets, strict=True)
        )
    except Absent as absent:
        work.steps += sheets[0].steps + sheets[1].steps
        if len(model.parameters) > 1 and "arbitrary" in str(absent):
            raise Stuck("the prior is improper, and whether its constant cancels was not decided") from None
        raise
    work.dom = data_domain(model, work.dom)
    for sheet in sheets:
        work.adopt(sheet)
    if alternative == 0:
        raise Absent("the data are impossible under the alternative, so the ratio has no finite value")
    work.say("The Bayes factor is the ratio of the two.")
    return Answer().put("value", null / alternative, "B_{01}")


@or_implicit
def posterior_probability(model: Declared, ask: Ask, work: Work) -> Answer:
    label = Tex(r"P\left(# \mid x\right)", ask.of)

    def chance(post: Posterior, sheet: Work) -> Expr:
        first, *rest = post.blocks
        if not any(ask.of.has(b.variable) for b in rest):
            return tail_of(ask.of, first.density, sheet, label)
        if hasattr(ask.of, "gts") and len(ask.of.free_symbols & set(model.parameters)) > 1:
            a, b = ask.of.args
            gap, level = (
                (a / b, 1)
                if within(post.blocks, sheet.dom).positive(b)
                and b.has(*model.parameters)
                and post.blocks[0].density.pieces[0].lo == 0
                else (a - b, 0)
            )
            with suppress(Stuck):
                attempt = sheet.aside()
                value = tail_of(ask.of.func(ask.y, level), marginal(gap, post, ask.y, attempt), attempt, label)
                sheet.adopt(attempt)
                return value
        return over_blocks(Ind(ask.of), post.blocks, sheet)

    return Answer().put("value", from_posterior(chance, ask.of, model, ask.prior, work), "#", label)


@or_implicit
def predictive(model: Declared, ask: Ask, work: Work) -> Answer:
    sample, y = model.samples[0], ask.y
    if sample.covariates or len(model.samples) > 1:
        raise InputError("a prediction needs one identically distributed sample")
    new = sample.density.named(y)
    lo, hi = (b.value for b in data_domain(model, work.dom).spans(sample.x)[0])

    def mixed(post: Posterior, sheet: Work) -> Density:
        pieces = []
        sheet.say("The predictive density is the posterior mean of the model's density at a new value $#$.", y)
        for q in new.pieces:
            moving = [c for c in parts_of(q.region(y)) if depends(c, model.parameters)]
            ends = (lo if depends(q.lo, model.parameters) else q.lo, hi if depends(q.hi, model.parameters) else q.hi)
            inner = sheet.aside(sheet.dom.between(y, *ends, q.discrete))
            formula = over_blocks(
                S(q.formula.xreplace({y: q.lo})) if q.is_point else q.formula * Ind(And(*moving)), post.blocks, inner
            )
            sheet.adopt(inner)
            pieces.append(Piece(formula, *ends, q.discrete))
        return Density(y, tuple(pieces))

    return density_answer(from_posterior(mixed, S.One, model, ask.prior, work), work, r"f(# \mid x)", y)
