"""The tail probabilities of a statistic as functions of one parameter, from which intervals and tests follow."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise, permutations

from sympy import Add, Expr, Pow, S, Symbol, log, sqrt

from ..core.algebra import depends, logarithm, refine
from ..core.calculus import derivative, unbroken
from ..core.errors import Stuck
from ..core.model import Declared, Density
from ..core.nodes import STANDARD_NORMAL, Cdf, Law, Phi, Reducer, fresh, rows_in
from ..core.solve import roots
from ..core.steps import Tex, Work
from ..core.tidy import simplify, tidy
from ..laws.blocks import Block, within
from ..laws.expectation import capital
from ..laws.quantiles import distribution
from ..laws.recognise import name_of
from ..laws.statistics import decompose, law_of
from .estimation import maximum_likelihood
from .priors import free_domain
from .sufficiency import minimal


@dataclass(frozen=True)
class Pivot:
    parameter: Symbol
    below: Expr  # P(T ≤ its observed value), in the data and the parameter
    above: Expr  # P(T ≥ its observed value)
    rising: int  # 1 if T grows with the parameter, -1 if it falls
    quantity: Expr  # what has a law free of the parameter
    law: Law | None = None
    block: Block | None = None  # T and its law, where there is no nuisance parameter
    shown: Expr | None = None  # the prescribed statistic, in the block's variable


def _at_most(density: Density, t: Expr, work: Work) -> Expr:
    """For counts, through the identities with the beta and χ² laws, which can be solved for the parameter."""
    law = name_of(density, work.dom)
    match (law.name, *law.arguments) if law is not None else ():
        case ("Bernoulli", p):
            return 1 - Cdf(Law("Beta", t + 1, 1 - t), p)
        case ("Binomial", trials, p):
            return 1 - Cdf(Law("Beta", t + 1, trials - t), p)
        case ("Poisson", mean):
            return 1 - Cdf(Law("ChiSquared", 2 * t + 2), 2 * mean)
        case ("NegativeBinomial", successes, p):
            return Cdf(Law("Beta", successes, t + 1), p)
    return distribution(density, work).xreplace({density.variable: t})


def _core(F: Expr) -> tuple[Expr, Law | None]:
    tables = F.atoms(Cdf, Phi)
    if len(tables) == 1 and F in (table := tables.pop(), 1 - table):
        return table.args[-1], table.args[0] if isinstance(table, Cdf) else STANDARD_NORMAL
    return F, None


def _rising(F: Expr, p: Symbol, work: Work) -> int:
    quantity, law = _core(F)
    way = work.dom.direction(derivative(quantity, p)) * (-1 if law is not None and F.is_Add else 1)
    if not way:
        raise Stuck("the distribution function of the statistic was not shown to be monotone in the parameter")
    return -way


def likelihood_order(density: Density, p: Symbol, work: Work) -> int:
    """1 or -1 if the likelihood ratio rises or falls in the variable, and 0 if that is not shown."""
    t, inside = density.variable, density.inside(work.dom)
    if not all(unbroken(refine(q.formula, inside), p, inside) for q in density.pieces):
        return 0
    if density.is_table:
        ways = {inside.direction(simplify(b.formula / a.formula, inside).diff(p)) for a, b in pairwise(density.pieces)}
        return ways.pop() if len(ways) == 1 else 0
    slope = (
        simplify(logarithm(refine(density.formula, inside), inside).diff(p, t), inside)
        if len(density.pieces) == 1
        else None
    )
    ways = (
        {
            inside.direction(e)
            for e in (slope, *(derivative(end, p) for end in density.ends(work.dom) if end.has(p)))
            if e != 0
        }
        if slope is not None
        else set()
    )
    return ways.pop() if len(ways) == 1 else 0


def show_ratio(density: Density, p: Symbol, way: int, work: Work, values: tuple[Expr, Expr] | None = None) -> None:
    """The step that shows a likelihood ratio to be monotone, once `likelihood_order` has proved it."""
    t, stem = density.variable, p.name.removesuffix("^2")
    low, high = values or (fresh(f"{stem}{k} a{k}", density.free_symbols) for k in (1, 2))
    trend = f"never {'falls' if way > 0 else 'rises'} with $#$"
    if len(density.pieces) > 1:
        work.say(
            f"Value by value, the ratio of the probabilities at $#$ to those at $#$ {trend}, for $# > #$.",
            high,
            low,
            t,
            high,
            low,
        )
        return
    inside = density.inside(work.dom)
    dom = inside.assume(*(S(f.xreplace({p: v})) for f in inside.facts if f.has(p) for v in (low, high) if v.is_Symbol))
    ratio = tidy(density.formula.xreplace({p: high}) / density.formula.xreplace({p: low}), dom)
    moving = any(end.has(p) for end in density.ends(work.dom))
    work.say(
        "For $# > #$, " * (values is None)
        + ("the" if values is None else "The")
        + " likelihood ratio"
        + ", where both densities are positive," * moving
        + " is",
        *[high, low] * (values is None),
    ).show(Tex(r"\frac{f(#; #)}{f(#; #)}", t, high, t, low), ratio)
    work.say("Beyond that it is zero or infinite, as the support moves. " * moving + f"It {trend}.", t)


def pivot_on(statistic: Expr, model: Declared, work: Work) -> Pivot:
    (p,), ((shown,), blocks) = model.parameters, decompose([statistic], model, work)
    if len(blocks) > 1 or not blocks[0].density.inside(work.dom).direction(derivative(shown, blocks[0].variable)):
        t = fresh("t w", model.symbols)
        blocks, shown = [Block(law_of(statistic, model, t, work), statistic)], t
    return _from_block(blocks[0], p, work, shown)


def _from_block(block: Block, p: Symbol, work: Work, shown: Expr | None = None) -> Pivot:
    t = block.variable
    inner = work.aside(block.density.inside(work.dom))
    F = _at_most(block.density, t, inner)
    G = 1 - F.xreplace({t: t - 1}) if block.density.discrete else 1 - F
    work.adopt(inner)
    rising, (quantity, law) = likelihood_order(block.density, p, work) or _rising(F, p, inner), _core(F)
    if block.density.discrete:
        work.say(
            f"Here $P(# \\le #) = #$, which {'falls' if rising > 0 else 'rises'} with $#$.", capital(t, t), t, F, p
        )
    else:
        work.say(
            r"So $# \sim #$, whatever $#$ is: it is a pivot.",
            capital(tidy(quantity, inner.dom), t),
            law or Law("Uniform", 0, 1),
            p,
        )
    seen = {t: block.statistic}
    return Pivot(p, F.xreplace(seen), G.xreplace(seen), rising, quantity.xreplace(seen), law, block, shown)


def pivot_for(target: Expr, using: Expr | None, model: Declared, work: Work) -> tuple[Pivot, Expr]:
    """A pivot, and the target as a function of the pivot's parameter."""
    theta = model.parameters
    if len(theta) == 1:
        statistics = [using] if using is not None else minimal(model, work).statistics
        if len(statistics) > 1 or not model.is_random(statistics[0]):
            raise Stuck("the minimal sufficient statistic is not one number; name a statistic with `using`")
        return pivot_on(statistics[0], model, work), target
    named = [p for p in theta if target.has(p)]
    psi = named[0] if len(named) == 1 else fresh("psi delta", model.symbols)
    change = {} if len(named) == 1 else {named[0]: _only(roots(target - psi, named[0], work.dom))}
    work.dom = work.dom.assume(*[psi > 0] * (bool(change) and work.dom.positive(target)))
    nuisance = [p for p in theta if p != psi and p not in change]
    try:
        _, blocks = decompose([using] if using is not None else minimal(model, work).statistics, model, work)
    except Stuck:
        blocks = []
    parts = []  # a pivot from each block, with its law
    for block in (b for b in blocks if b.density.continuous and not b.tied):
        sheet = work.aside(block.density.inside(work.dom))
        sheet.patient = False
        try:
            quantity, law = _core(_at_most(block.density, block.variable, sheet))
        except Stuck:
            continue
        if law is None:
            quantity, law = -2 * log(1 - quantity), Law("ChiSquared", 2)
        parts.append((simplify(quantity, sheet.dom), law))
    squares = [(q, law.arguments[0]) for q, law in parts if law.name == "ChiSquared"]
    normals = [q for q, law in parts if law == STANDARD_NORMAL]
    if len(normals) != 1 and (normals or not blocks) and not any(depends(derivative(target, p), theta) for p in theta):
        with suppress(Stuck):  # the estimate of a contrast may be normal too
            error = target.xreplace(maximum_likelihood(model, Work(model.dom))) - target
            linear = all(not r.term.has(Pow) or r.term.has(*model.samples[0].covariates) for r in error.atoms(Reducer))
            law = name_of(law_of(error, model, fresh("w", model.symbols), work.aside()), work.dom) if linear else None
            if law is not None and law.name == "Normal" and law.arguments[0] == 0:
                normals = [error / sqrt(law.arguments[1])]
    squares = squares or _residual(model, work)
    squares = [(Add(*(q for q, _ in squares)), Add(*(k for _, k in squares)))] * (
        len(squares) > 1 and len(blocks) > 2
    ) + squares
    options = [(q, Law("ChiSquared", k)) for q, k in squares] + [(z, STANDARD_NORMAL) for z in normals]
    options += [(z / sqrt(q / k), Law("StudentT", k)) for z in normals for q, k in squares]
    options += [(a * k / (b * j), Law("F", j, k)) for (a, j), (b, k) in permutations(squares[-2:], 2)]
    for quantity, law in options:
        inner = work.aside(within(blocks, work.dom))
        general = simplify(quantity.xreplace(change), inner.dom)
        if general.has(psi) and not depends(general, nuisance):
            quantity = general.xreplace({b.variable: b.statistic for b in blocks})
            work.say(
                ("Numerator and denominator are independent, so" if law.name in ("StudentT", "F") else "So")
                + r" $# \sim #$. It holds no other parameter: it is a pivot for $#$.",
                tidy(quantity, work.dom),
                law,
                target if not change else Tex("# = #", psi, target),
            )
            F = Cdf(law, quantity)
            return Pivot(
                psi, F, 1 - F, _rising(Cdf(law, general), psi, inner), quantity, law
            ), target if not change else psi
    raise Stuck("no pivot that is free of the other parameters was found")


def _residual(model: Declared, work: Work) -> list[tuple[Expr, Expr]]:
    """In a normal model whose mean is linear in k parameters, the scaled residual sum of squares is χ² on n − k."""
    sample, theta = model.samples[0], model.parameters
    if len(model.samples) > 1 or sample.density.law is None or sample.density.law.name != "Normal":
        return []
    if sample.start is not None or sample.censored is not None:  # random regressors, or residuals that are not seen
        return []
    mean, variance = sample.density.law.arguments
    inside, scales = [p for p in theta if mean.has(p)], [p for p in theta if variance.has(p)]
    if (
        len(scales) != 1
        or scales[0] in inside
        or any(depends(derivative(mean, p), theta) for p in inside)
        or any(f.has(*inside) for f in model.space.facts)
    ):
        return []
    best = maximum_likelihood(model, Work(model.dom))
    square = simplify(sample.size * variance.xreplace(best) / variance, work.dom)
    if rows_in(square):
        return []
    work.require(sample.size > len(inside))
    work.say(
        r"By Cochran's theorem, $# \sim #$, independently of the estimates of $#$.",
        tidy(square, work.dom),
        Law("ChiSquared", sample.size - len(inside)),
        inside,
    )
    return [(square, sample.size - len(inside))]


def _only(found: list[Expr]) -> Expr:
    if len(found) != 1:
        raise Stuck("an equation does not have exactly one solution in closed form")
    return found[0]


def invert(tail: Expr, probability: Expr, p: Symbol, model: Declared, work: Work) -> Expr:
    """The parameter value at which the tail has that probability."""
    dom = free_domain(model, work.dom)
    found = roots(tail - probability, p, dom)
    return _only([r for r in found if len(found) == 1 or dom.signs(r) & dom.signs(p)])
