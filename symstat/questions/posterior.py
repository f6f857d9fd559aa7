"""The posterior: prior times likelihood, recognised or normalised, and what is read off it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, wraps
from itertools import permutations
from typing import TypeVar

from sympy import Add, And, Basic, Eq, Expr, Mul, Piecewise, S, Symbol, exp, log, oo

from ..core import deadline
from ..core.algebra import collect, depends, flat, is_zero, linear, logarithm, powers, product, refine, separate
from ..core.answer import Answer, Ask, Prior
from ..core.domain import Domain
from ..core.errors import Absent, Divergent, Stuck
from ..core.model import Declared, Density
from ..core.nodes import Ind, Total, Weight, dummy, outermost, parts_of, put, strict, symbol
from ..core.solve import as_bound
from ..core.steps import Tex, Work
from ..core.tidy import simplify, termwise, tidy
from ..laws.blocks import Block, as_density, within
from ..laws.expectation import covariance, expect, mass
from ..laws.family import moving_ends
from ..laws.moments import fails_somewhere, over_blocks
from ..laws.recognise import name_of
from ..laws.transform import combine_two, transform
from .cells import dirichlet
from .distribution import density_answer
from .estimation import maximum_likelihood
from .likelihood import data_domain, log_likelihood, support_facts
from .optimise import maximise
from .priors import clip

T = TypeVar("T")
Question = Callable[[Declared, Ask, Work], Answer]


class Impossible(Absent):
    """Prior times likelihood is zero everywhere."""


@dataclass(frozen=True)
class Posterior:
    blocks: list[Block]  # one parameter's marginal, then each other's law given those before
    constant: Expr  # the integral of prior times likelihood


def layers_and_likelihood(model: Declared, prior: Prior, work: Work) -> tuple[list[Density], Expr]:
    """Each parameter's prior on what the data leave of its range, and the likelihood."""
    likelihood, facts, layers = exp(log_likelihood(model, work)), support_facts(model), list(prior.layers)
    work.dom = data_domain(model, work.dom)
    for sample in (s for s in model.samples if s.size in (2, 3, 4) and not s.covariates):  # few terms that do not split
        singles = [symbol(f"{sample.x}{i + 1}") for i in range(sample.size)]
        mixed = [t for t in outermost(likelihood, Total) if t.has(sample.row) and t.has(*model.parameters)]
        likelihood = likelihood.xreplace({t: Add(*(put(t.term, {sample.row: s}) for s in singles)) for t in mixed})
        work.dom = work.dom.assume(
            *(f.xreplace({sample.x: s}) for f in work.dom.facts if sample.x in f.args and mixed for s in singles)
        )
    for i, layer in enumerate(layers):
        dom = within([Block(d, d.variable) for d in layers[: i + 1]], work.dom)
        for fact in [f for f in facts if f.has(layer.variable) and not f.has(*(d.variable for d in layers[i + 1 :]))]:
            side, (end, _) = as_bound(fact, layer.variable, dom)
            layers[i] = clip(layers[i], *((end, oo) if side > 0 else (-oo, end)), dom.without(layer.variable))
            facts.remove(fact)
        if not layers[i].pieces:
            raise Impossible("the data are impossible under this prior")
        for q in (q for q in layers[i].pieces if q not in layer.pieces and not q.is_point and oo not in (q.hi, -q.lo)):
            if depends(q.hi - q.lo, model.parameters):
                raise Stuck("the data tie the ranges of two parameters together")
            work.require(q.lo <= q.hi if q.discrete else q.lo < q.hi)
    return layers, likelihood


def _at_atom(e: Expr, p: Symbol, value: Expr, model: Declared) -> Expr:
    """At an end of the parameter space too, where a power of zero is 1 if its exponent is zero."""
    if not (plain := S(e.xreplace({p: value}))).has(S.NaN, S.ComplexInfinity):
        return plain
    found = product(powers(refine(e, model.dom), model.dom)).xreplace({p: value})
    found = found.replace(lambda f: f.is_Pow and f.base == 0 and model.is_random(f), lambda f: Ind(Eq(f.exp, 0)))
    if found.has(S.NaN, S.ComplexInfinity, oo):
        raise Stuck(f"the likelihood is not defined at {p} = {value}")
    return found


def _named(kernel: Density, work: Work) -> tuple[Density, Expr] | None:
    """The named law with this kernel, and the kernel's integral."""
    if (law := name_of(kernel, work.dom)) is None:
        return None
    found = as_density(law, kernel.variable, work)
    inside = found.inside(work.dom)
    constant, left = separate(flat(kernel.formula / found.formula, inside), [kernel.variable], inside)
    return None if left else (found, constant)


def _mixed(kernel: Density, work: Work) -> tuple[Density, Expr] | None:
    """Under a mixture of conjugate priors, each part is updated, and its weight grows by its evidence."""
    sums = [f for f in Mul.make_args(kernel.formula) if f.is_Add and f.has(kernel.variable)]
    inside, sheet = kernel.inside(work.dom), work.aside()
    if (
        len(kernel.pieces) > 1
        or len(sums) != 1
        or not all(
            inside.positive(t) and not t.is_polynomial() or t.is_Mul and inside.positive(t) for t in sums[0].args
        )
    ):
        return None
    outside, rest = separate(refine(kernel.formula / sums[0], inside), [kernel.variable], inside)
    parts = [found for t in sums[0].args if (found := _named(kernel.map(lambda _: t * product(rest)), sheet))]
    if len(parts) < len(sums[0].args):
        return None
    masses = [tidy(constant, sheet.dom) for _, constant in parts]
    weights = [Weight(m / Add(*masses)) for m in masses]
    work.adopt(sheet)
    work.say(
        "Each part of the prior gives a kernel of its own, so the posterior is a mixture of $#$. The weights are proportional to the integrals of the parts:",
        [tidy(d.law, work.dom) for d, _ in parts],
    )
    work.show(Tex(r",\quad ".join("#" * len(masses)), *masses))
    return kernel.map(
        lambda _: Add(*(w * d.formula for w, (d, _) in zip(weights, parts, strict=True)))
    ), outside * Weight(Add(*masses))


def _normalise(kernel: Density, work: Work) -> tuple[Density, Expr]:
    p = kernel.variable
    if mixture := _mixed(kernel, work):
        return mixture
    if len(kernel.pieces) == 1:
        inside = kernel.inside(work.dom)
        outside, parts = separate(refine(kernel.formula, inside), [p], inside)
        kernel = kernel.map(lambda _: product(parts))
        work.say("Keeping the factors that hold $#$, the kernel is", p).show(
            Tex(r"# \quad (#)", tidy(kernel.formula, inside), kernel.support(p))
            if kernel.support(p) is not S.true
            else tidy(kernel.formula, inside)
        )
    else:
        outside = S.One
    if len(kernel.pieces) == 1 and not kernel.is_table and (named := _named(kernel, work)):
        work.say("This is the kernel of the $#$ law.", tidy(named[0].law, work.dom))
        return named[0], outside * named[1]
    sheet = work.aside()
    try:
        constant = mass(kernel, sheet.say("Its constant is the reciprocal of its total mass."))
    except Divergent:
        work.steps += sheet.steps
        raise Absent("prior times likelihood has an infinite integral, so the posterior is improper") from None
    work.adopt(sheet)
    return kernel.map(lambda f: simplify(f / constant, kernel.inside(work.dom))), outside * constant


def _almost(condition: Basic, dom: Domain) -> bool:
    """Whether a strict inequality can fail only as an equality, which is on a null set."""
    return bool(hasattr(condition, "gts") and dom.nonnegative(condition.gts - condition.lts))


def posterior_in_order(model: Declared, prior: Prior, order: tuple[Symbol, ...], work: Work) -> Posterior:
    layers, likelihood = layers_and_likelihood(model, prior, work)
    layers.sort(key=lambda d: order.index(d.variable))
    if any(depends(e, order[i + 1 :]) for i, d in enumerate(layers) for q in d.pieces for e in (q.lo, q.hi)):
        raise Stuck("the ranges do not allow this order of integration")
    work.say("By Bayes' theorem, the posterior is proportional to the prior times the likelihood.")
    simple = [len(d.pieces) == 1 for d in layers]
    rest = likelihood * Mul(*(d.formula for d, alone in zip(layers, simple, strict=True) if alone))
    layers = [d.map(lambda _: S.One) if alone else d for d, alone in zip(layers, simple, strict=True)]
    blocks: list[Block] = []
    for i, layer in reversed(list(enumerate(layers))):
        sheet = work.aside(within([Block(d, d.variable) for d in layers[:i]], work.dom))
        kernel = Density(
            layer.variable,
            tuple(
                replace(
                    q,
                    formula=refine(_at_atom(q.formula * rest, layer.variable, q.lo, model), sheet.dom)
                    if q.is_point
                    else q.formula * rest,
                )
                for q in layer.pieces
            ),
        )
        try:
            density, rest = _normalise(kernel, sheet.say("Hold $#$ fixed.", list(order[:i])) if i else sheet)
        except Absent:
            work.steps += sheet.steps
            raise
        known = within([Block(d, d.variable) for d in layers[:i]], work.dom)
        sheet.conditions = [c for c in sheet.conditions if not (depends(c, order) and _almost(c, known))]
        if any(depends(c, order) for c in sheet.conditions):
            if i == 1 and fails_somewhere(sheet.conditions, layers[0], work.dom):
                raise Absent("prior times likelihood has an infinite integral, so the posterior is improper")
            raise Stuck("the inner integral is finite for some values of the other parameter only")
        work.adopt(sheet)
        blocks.insert(0, Block(density, layer.variable, tied=i > 0))
    return Posterior(blocks, rest)


def from_posterior(task: Callable[[Posterior, Work], T], about: Basic, model: Declared, prior: Prior, work: Work) -> T:
    """Tries the orders of integration: a location first, as a book would, and else what is not asked about."""
    failure = Stuck("the posterior was not found")
    lines = [d.variable for d in prior.layers if d.pieces[0].lo == -oo and not moving_ends(model.samples[0], model)]
    orders = sorted(
        permutations(d.variable for d in prior.layers),
        key=lambda order: [(p in lines, not about.has(p)) for p in order],
    )[:6]
    for order in orders:
        sheet = work.aside()
        sheet.patient, sheet.given = False, ""
        try:
            post = posterior_in_order(model, prior, order, sheet)
            sheet.given = "x"
            found = task(post, sheet)
        except Absent:
            work.steps += sheet.steps
            raise
        except Stuck as stuck:
            failure = stuck
            continue
        work.dom = data_domain(model, work.dom)
        work.adopt(sheet)
        return found
    raise failure


def or_implicit(question: Question) -> Question:
    """With no closed form, the answer is the kernel, and numbers for data by quadrature."""

    @wraps(question)
    def answer(model: Declared, ask: Ask, work: Work) -> Answer:
        sheet = work.aside()
        try:
            found = question(model, ask, sheet)
        except Stuck as stuck:
            if len(model.parameters) > 2:
                raise
            kernel = Mul(exp(log_likelihood(model, work)), *(d.formula for d in ask.prior.layers))
            kernel = product(separate(refine(kernel, work.dom), model.parameters, work.dom)[1])
            work.say("By Bayes' theorem,").show(
                Tex(r"\pi(# \mid x) \propto #", list(model.parameters), tidy(kernel, work.dom))
            )
            work.say("No closed form was found from here. Given data, the integrals are done by quadrature.")
            return Answer(implicit=True, missing={"closed form": ("unsolved", str(stuck))})
        except Absent:
            work.steps += sheet.steps
            raise
        work.dom = sheet.dom
        work.steps, work.conditions = work.steps + sheet.steps, work.conditions + sheet.conditions
        return found

    return answer


def marginal(target: Expr, posterior: Posterior, y: Symbol, work: Work) -> Density:
    first, *rest = posterior.blocks
    if not any(target.has(b.variable) for b in rest):
        return first.density if target == first.variable else transform(first.density, target, y, work)
    if len(rest) > 1 or target.is_Symbol:
        raise Stuck("the marginal needs another order of integration")
    return combine_two(first.density, rest[0].density, target, y, work)


def _reachable(region: Basic, objective: Expr, dom: Domain) -> list[Basic]:
    """An end where a logarithm is infinite is left out, unless its coefficient may be zero and is never negative."""

    def kept(f: Basic) -> bool:
        steep, mark = log(f.gts - f.lts), dummy()
        return not objective.has(steep) or dom.signs(objective.xreplace({steep: mark}).diff(mark)) == {0, 1}

    return [f if kept(f) else strict(f) for f in parts_of(region) if f is not S.true]


def highest(density: Density, work: Work) -> Expr:
    """The mode."""
    p = density.variable
    if density.is_table:
        values = [q.formula for q in density.pieces]
        return Piecewise(*((q.lo, _all(values[i], values[i + 1 :], work)) for i, q in enumerate(density.pieces)))
    if len(density.pieces) > 1:
        raise Stuck("the mode of a density in pieces is not derived")
    inside = density.inside(work.dom)
    sheet = work.aside(work.dom.without(p).whole(*[p] * density.discrete))
    (piece,) = density.pieces
    objective = logarithm(refine(piece.formula, inside), inside)
    facts = _reachable(piece.region(p), objective, inside)
    found = maximise(objective, (p,), facts, sheet, Tex(r"\log \pi"))[p]
    work.adopt(sheet)
    return found


def _all(value: Expr, others: list[Expr], work: Work) -> Basic:
    return And(*(simplify(value / other, work.dom) >= 1 for other in others))


def joint_mode(model: Declared, prior: Prior, work: Work) -> tuple[dict[Symbol, Expr], Expr]:
    """The highest point of prior times likelihood, which needs no constant, and the logarithm of that product."""
    layers, likelihood = layers_and_likelihood(model, prior, work)
    if any(len(d.pieces) > 1 for d in layers):
        if len(layers) > 1 or not layers[0].is_table:
            raise Stuck("the mode of a density in pieces is not derived")
        p, atoms = layers[0].variable, layers[0].pieces
        heights = tuple(replace(q, formula=_at_atom(q.formula * likelihood, p, q.lo, model)) for q in atoms)
        return {p: highest(Density(p, heights), work)}, S.NaN
    inside = within([Block(d, d.variable) for d in layers], work.dom)
    objective = logarithm(refine(Mul(likelihood, *(d.formula for d in layers)), inside), inside)
    facts = [f for d in layers for f in _reachable(d.support(d.variable), objective, inside)]
    facts = [strict(f) if objective.has(log(f.gts - f.lts)) and model.space.decide(strict(f)) else f for f in facts]
    work.say("Up to a constant, the logarithm of the posterior is").show(
        Tex(r"\log \pi"),
        termwise(objective - collect(objective, model.parameters, inside).get(S.One, 0), model.parameters, inside),
        dom=inside,
    )
    return maximise(objective, model.parameters, facts, work, Tex(r"\log \pi")), objective


def _weighted_average(mean: Expr, model: Declared, prior: Prior, work: Work) -> None:
    sums = outermost(mean, Total)
    if len(sums) == 1 and prior.normalised and len(model.parameters) == 1 and not sums[0].free_symbols - {sums[0].size}:
        sheet, mark = work.aside(), Symbol("_sum", real=True)
        sheet.patient = False
        try:
            line, before = (
                linear(mean.xreplace({sums[0]: mark}), mark, work.dom),
                expect(model.parameters[0], prior.layers[0], sheet),
            )
            estimate = maximum_likelihood(model, Work(model.dom))[model.parameters[0]] if line else S.Zero
        except (Stuck, Absent):
            return
        if line and not sheet.conditions and (other := linear(estimate.xreplace({sums[0]: mark}), mark, work.dom)):
            w = simplify(line[1] / other[1], work.dom)
            if is_zero(mean - w * estimate - (1 - w) * before, work.dom):
                work.say("The posterior mean is a weighted average of the MLE and the prior mean:")
                work.show(
                    tidy(mean, work.dom),
                    Tex(
                        r"# \cdot # + # \cdot #",
                        *(
                            Tex(r"\left(#\right)", e) if e.is_Add else e
                            for e in (tidy(v, work.dom) for v in (w, estimate, 1 - w, before))
                        ),
                    ),
                )


def _variance(target: Expr, blocks: list[Block], work: Work) -> Expr:
    """Term by term, where the terms are independent."""
    parts = [Add(*(t for t in Add.make_args(target) if t.has(b.variable))) for b in blocks]
    variables = [b.variable for b in blocks]
    if not depends(target - Add(*parts), variables) and not any(
        b.density.free_symbols & set(variables) for b in blocks
    ):
        return Add(
            *(
                Weight(tidy(covariance(g, g, b.density, work), work.dom))
                for g, b in zip(parts, blocks, strict=True)
                if g != 0
            )
        )
    return over_blocks(target**2, blocks, work) - over_blocks(target, blocks, work) ** 2


def _too_slow() -> Density:
    raise Stuck("no rule gave the integral over the other parameter")


@or_implicit
def posterior(model: Declared, ask: Ask, work: Work) -> Answer:
    if ask.of is None and (cells := dirichlet(model, ask, work)):
        return cells
    theta, work.given = model.parameters, "x"
    if ask.of is None and len(theta) > 1:
        found = from_posterior(lambda post, _: post, S.One, model, ask.prior, work)
        answer = Answer().put("density", Mul(*(b.density.formula for b in found.blocks)), r"\pi(# \mid x)", list(theta))
        for p in theta:
            answer.attempt(
                f"mean({p})", lambda sheet: over_blocks(p, found.blocks, sheet), work, r"\mathbb{E}[# \mid x]", p
            )
        work.dom = within(found.blocks, work.dom)
        return answer
    target = theta[0] if ask.of is None else ask.of
    try:
        task = partial(
            from_posterior, lambda post, sheet: marginal(target, post, ask.y, sheet), target, model, ask.prior, work
        )
        density = task() if len(target.free_symbols & set(theta)) == 1 else deadline.within(2, task, _too_slow)
    except Stuck as stuck:
        blocks = from_posterior(lambda post, _: post.blocks, target, model, ask.prior, work)
        answer, work.patient = Answer(missing={"density": ("unsolved", str(stuck))}), False
        mean = over_blocks(target, blocks, work)
        answer.put("mean", mean).attempt("variance", lambda sheet: _variance(target, blocks, sheet), work)
        return answer
    p, answer = density.variable, density_answer(density, work, r"\pi(# \mid x)", density.variable)
    work.patient, answer.labels["law"] = False, Tex(r"# \mid x \sim", target)
    answer.attempt("mean", lambda sheet: expect(p, density, sheet), work, r"\mathbb{E}[# \mid x]", target)
    answer.attempt(
        "variance", lambda sheet: covariance(p, p, density, sheet), work, r"\operatorname{Var}(# \mid x)", target
    )
    answer.attempt("mode", lambda sheet: highest(density, sheet), work, r"\text{mode}")
    if "mean" in answer.fields and ask.of is None:
        _weighted_average(answer.fields["mean"], model, ask.prior, work)
    return answer
