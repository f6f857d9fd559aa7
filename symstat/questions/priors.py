"""Priors: as typed, flat, Jeffreys' and conjugate."""

import re
from collections.abc import Iterable
from dataclasses import replace

from sympy import Abs, Add, Expr, Matrix, Max, Min, Mul, S, Symbol, exp, gamma, oo, sqrt

from ..core.algebra import collect, depends, extreme, product, refine, separate
from ..core.answer import Answer, Ask, Prior
from ..core.domain import Domain
from ..core.errors import Absent, Divergent, InputError, Stuck
from ..core.limits import limit
from ..core.model import Declared, Density, Piece
from ..core.nodes import Ind, Law, fresh, put, strict, symbol, value_at
from ..core.sample import total
from ..core.solve import as_bound, extent, solved
from ..core.steps import Tex, Work
from ..core.tidy import simplify, tidy
from ..laws.expectation import mass
from ..laws.family import moving_ends, split
from ..laws.integrate import converges
from ..laws.lines import instance, read_line
from ..laws.recognise import name_of
from ..laws.transform import as_table
from ..laws.validity import normalised
from ..notation.reader import expression
from ..notation.tokens import clauses, normalise, shown
from ..notation.vocabulary import Scope
from .information import information
from .likelihood import data_domain, log_likelihood, need_parameters, support_facts
from .optimise import opened


def free_domain(model: Declared, dom: Domain) -> Domain:
    """The domain with the parameters inside their space, and the data not bound to them."""
    return opened([f for f in model.space.facts if f.has(*model.parameters)], model.parameters, data_domain(model, dom))


def flat_layers(model: Declared, given: tuple[Symbol, ...] = ()) -> list[Density]:
    """A constant density over the range of each parameter that is not given."""
    layers, space = [], model.space.without(*given) if given else model.space
    for p in reversed([p for p in model.parameters if p not in given]):
        if choices := space.choices(p):
            layers.append(Density(p, tuple(Piece(S.One, c, c, True) for c in choices)))
        else:
            lo, hi = extent(p, space)
            layers.append(Density.on(p, S.One, lo.value, hi.value, p in space.integers))
        space = space.without(p)
    return layers[::-1]


def read_prior(text: str, model: Declared, scope: Scope, work: Work) -> Prior:
    """Adds to the domain what the prior says of its own symbols."""
    need_parameters(model)
    theta, word = model.parameters, text.strip().lower()
    if word in ("flat", "jeffreys"):
        *outer, inner = flat_layers(model)
        kernel = jeffreys_kernel(model, work) if word == "jeffreys" else S.One
        return Prior((*outer, inner.map(lambda _: kernel)), False)
    if match := re.fullmatch(r"(?:.*~)?\s*Dir(?:ichlet)?\s*\(\[?(.*?)\]?\)", text.strip()):
        return _dirichlet(clauses(normalise(match[1])), model, scope, work)
    if word == "conjugate":
        return Prior((_conjugate(model, work)[0],), True)
    parts = clauses(normalise(text))
    heads = {m[1].replace(" ", ""): m[2] for p in parts if (m := re.fullmatch(r"(\w+(?:\^\(?2\)?)?)\s*~(.*)", p))}
    shared = "".join(f", {p}" for p in parts if "~" not in p)
    names = {p.name: p for p in theta} | {p.name.replace("^2", "^(2)"): p for p in theta}
    if strangers := heads.keys() - names.keys():
        raise InputError(f"the prior is for `{min(strangers)}`, but the parameters are: {', '.join(map(str, theta))}")
    texts = {names[name]: law + shared for name, law in heads.items()} or {theta[-1]: text}
    lines = [(p, read_line(t, scope, p, work.dom.without(*theta), p in model.space.integers)) for p, t in texts.items()]
    if not heads:
        named = lines[0][1].density.law is not None or lines[0][1].density.is_table
        if named and len(theta) > 1:
            raise InputError(f"say which parameter the prior is for, as in `{theta[0]} ~ {text}`")
        if named and theta[0] in lines[0][1].density.free_symbols | (lines[0][1].density.law or S.One).free_symbols:
            raise InputError(
                f"`{theta[0]}` is the model's parameter, so it cannot be an argument of its own prior; use another letter"
            )
    for _, line in lines:
        if bare := line.density.free_symbols & {s.x for s in model.samples}:
            raise InputError(f"the prior holds the observation `{bare.pop()}`; write it in the parameter")
        if (
            "P(" in text
            and line.density.is_table
            and (whole := Add(*(q.formula for q in line.density.pieces))).is_number
            and abs(whole - 1) > 0.02
        ):
            raise InputError(f"the prior's probabilities add up to {whole}, and not to 1")
    facts = [f for _, line in lines for f in line.facts]
    own = [strict(f) for f in facts if not f.has(*theta)]
    free = free_domain(model, work.dom.assume(*own))
    own += [solved(f, free) for f in facts if f.has(*theta) and not free.decide(f) and not solved(f, free).has(*theta)]
    work.dom = work.dom.assume(*own)
    limits = [f for f in facts if f.has(*theta) and solved(f, free).has(*theta)]
    layers = [line.density if line.kind != "cdf" else normalised(line, work, "prior") for _, line in lines]
    layers = flat_layers(replace(model, space=model.space.assume(*limits)), tuple(p for p, _ in lines)) + layers
    layers.sort(key=lambda d: bool(d.free_symbols & set(theta)))
    for i, layer in enumerate(layers):
        if layer.free_symbols & {d.variable for d in layers[i + 1 :]}:
            raise InputError(f"the laws in the prior {shown(text)} depend on each other in a circle")
    layers = [_restricted(d, model, layers[i + 1 :], work.dom) for i, d in enumerate(layers)]
    exact = len(lines) == len(theta) and all(d.law is not None for d in layers)
    return Prior(tuple(layers), exact)


def _dirichlet(arguments: list[str], model: Declared, scope: Scope, work: Work) -> Prior:
    cells = [p.formula for p in as_table(model.samples[0].density).pieces if p.is_point]
    if len(cells) != len(arguments) or len(cells) != len(model.parameters) + 1:
        raise InputError("a Dirichlet prior has one argument for each cell of a table whose probabilities are free")
    shapes = [expression(a, scope) for a in arguments]
    work.dom = work.dom.assume(*(a > 0 for a in shapes))
    *outer, inner = flat_layers(model)
    density = gamma(sum(shapes)) * Mul(*(p ** (a - 1) / gamma(a) for p, a in zip(cells, shapes, strict=True)))
    return Prior((*outer, inner.map(lambda _: density)), True)


def _restricted(density: Density, model: Declared, later: list[Density], dom: Domain) -> Density:
    p = density.variable
    lo, hi = (b.value for b in extent(p, model.space.without(*(d.variable for d in later)) if later else model.space))
    if (choices := model.space.choices(p)) or p in model.space.integers:
        if density.law is not None and not density.discrete:
            raise InputError(f"`{p}` takes separate values only, so give it a discrete prior, a table or a kernel")
        if choices and not density.is_table:
            heights = (value_at(density.formula * Ind(density.support(p)), p, c) for c in choices)
            density = Density(p, tuple(Piece(h, c, c, True) for h, c in zip(heights, choices, strict=True)))
    found = clip(density, lo, hi, dom.without(p))
    if not found.pieces:
        raise InputError(f"the prior puts no weight on the values that `{p}` can take")
    return found


def clip(density: Density, lo: Expr, hi: Expr, dom: Domain) -> Density:
    """The same formula, on the part of the support between lo and hi."""
    pieces = []
    for q in density.pieces:
        a, b = extreme(Max, [q.lo, lo], dom), extreme(Min, [q.hi, hi], dom)
        if q.is_point:
            pieces.append(replace(q, formula=q.formula * refine(Ind(Piece(S.One, lo, hi).region(q.lo)), dom)))
        elif not dom.at_most(b, a) or (q.discrete and a == b):
            pieces.append(replace(q, lo=a, hi=b))
    pieces = [q for q in pieces if q.formula != 0]
    return density if tuple(pieces) == density.pieces else Density(density.variable, tuple(pieces))


def jeffreys_kernel(model: Declared, work: Work) -> Expr:
    determinant = information(model, work).det(method="berkowitz")
    kernel = product(separate(refine(sqrt(simplify(determinant, work.dom)), work.dom), model.parameters, work.dom)[1])
    work.say(
        "Jeffreys' prior is proportional to the square root of "
        + ("the information:" if len(model.parameters) == 1 else "the determinant of the information:")
    )
    work.show(Tex(r"\pi(#) \propto #", list(model.parameters), tidy(kernel, work.dom)))
    return kernel


def prior_mass(layers: tuple[Density, ...], work: Work) -> Expr:
    value = S.One
    for i, layer in reversed(list(enumerate(layers))):
        sheet = work.aside(work.dom.without(*(d.variable for d in layers)))
        for outer in layers[:i]:
            sheet.dom = outer.inside(sheet.dom)
        value = mass(layer, sheet, value)
        work.adopt(sheet)
    return value


def _diverges_at_an_end(kernel: Expr, layer: Density, work: Work) -> bool:
    """By comparison with 1/|θ − end|. A polygamma function is bounded below by its first asymptotic terms."""
    p, (lo, hi) = layer.variable, layer.ends(work.dom)
    inside = layer.inside(work.dom)
    for end in (lo, hi):
        scaled = kernel * (p if end in (oo, -oo) else p - end)
        try:
            if inside.positive(scaled**2 - 1) or limit(scaled**2, p, end, inside) != 0:
                work.say(
                    "Near $#$ the kernel is at least a constant times $#$, whose integral is infinite.",
                    end,
                    Abs(kernel / scaled),
                )
                return True
        except Stuck:
            if end == oo and inside.positive(p * kernel**2 - 1):
                work.say("The kernel exceeds $#$, whose integral is infinite.", 1 / sqrt(p))
                return True
    return False


def jeffreys(model: Declared, _: Ask, work: Work) -> Answer:
    kernel = jeffreys_kernel(model, work)
    *outer, inner = layers = flat_layers(model)

    def proper(sheet: Work) -> bool:
        sheet.patient = False
        try:
            prior_mass((*outer, inner.map(lambda _: kernel)), sheet)
        except Divergent:
            sheet.say("The integral is infinite, so the prior is improper.")
            return False
        except Stuck:
            for layer in layers:
                own = product(separate(kernel, [layer.variable], sheet.dom)[1])
                if not depends(own, set(model.parameters) - {layer.variable}) and _diverges_at_an_end(
                    own, layer, sheet
                ):
                    return False
            if len(layers) == 1 and converges(
                kernel, inner.variable, *inner.ends(sheet.dom), sheet.dom.without(inner.variable)
            ):
                sheet.say(
                    "The kernel is continuous, and at each end is smaller than an integrable power, so the prior is proper."
                )
                return True
            raise
        sheet.say("The integral is finite, so the prior is proper.")
        return True

    answer = Answer().put("density", kernel, r"\pi(#) \propto", list(model.parameters))
    answer.attempt("proper", proper, work)
    return answer


def _conjugate(model: Declared, work: Work) -> tuple[Density, dict[Symbol, Expr]]:
    """The prior with the likelihood's own form, and what the sample makes of each hyperparameter."""
    need_parameters(model)
    if len(model.parameters) > 1:
        raise Stuck("a named conjugate prior is found for one unknown parameter; give a law for each")
    (p,), (layer,) = model.parameters, flat_layers(model)
    dom = free_domain(model, work.dom)
    terms = collect(log_likelihood(model, work), [p], dom)
    terms.pop(S.One, None)
    if any(model.is_random(t) for t in terms) or len(layer.pieces) > 1:
        raise (
            Absent(
                "the likelihood has no sufficient statistic of fixed dimension, so no family with finitely many hyperparameters is closed under updating"
            )
            if len(layer.pieces) == 1
            else Stuck("the parameter takes a few values only, so every prior is conjugate")
        )
    bounds = [as_bound(f, p, dom) for f in support_facts(model)]
    taken = set(model.symbols)

    def letter(names: str) -> Symbol:
        taken.add(s := fresh(names, taken))
        return s

    lo, hi = layer.ends(dom)
    ends = {
        side: extreme(Max if side > 0 else Min, [b.value for s, b in bounds if s == side], dom) for side, _ in bounds
    }
    kernel = exp(Add(*(c * t for t, c in terms.items())))
    work.say(
        "As a function of $#$, the likelihood is proportional to $#$. Take a prior of the same form.",
        p,
        tidy(kernel, dom),
    )
    marks = {t: symbol(f"_h{i}") for i, t in enumerate(terms)}
    edges = {side: symbol(f"_e{side + 1}") for side in ends}
    inner = dom.assume(*(e > lo for e in edges.values() if lo != -oo), *(e < hi for e in edges.values() if hi != oo))

    def shaped(weights: dict[Expr, Expr], limits: dict[int, Expr], known: Domain) -> Density:
        return Density.on(
            p,
            refine(exp(Add(*(c * t for t, c in weights.items()))), known),
            limits.get(1, lo),
            limits.get(-1, hi),
            layer.discrete,
        )

    law = name_of(shaped(marks, edges, inner), inner.without(p))
    if law is not None:
        hyper = [
            letter(
                {"Normal": "m mu0 m0|v v0", "Pareto": "a alpha|c b", "Power": "a alpha|c b", "Uniform": "c a|b d"}.get(
                    law.name, "a alpha a0|b beta b0|c"
                ).split("|")[i]
            )
            if a.has(*marks.values(), *edges.values())
            else a
            for i, a in enumerate(law.arguments)
        ]
        line = instance(Law(law.name, *hyper), p)
        work.dom = dom = work.dom.assume(*line.facts)
        _within_the_space([h for h, a in zip(hyper, law.arguments, strict=True) if a in edges.values()], lo, hi, work)
        prior, free = line.density, free_domain(model, dom)
        after = prior.map(lambda f: f * kernel)
        after = clip(after, ends.get(1, -oo), ends.get(-1, oo), free.without(p))
        updated = name_of(after, free.without(p))
        if updated is not None and updated.name == law.name:
            work.say(
                "That is the $#$ law. Multiplying it by the likelihood gives the kernel of $#$.",
                prior.law,
                tidy(updated, free),
            )
            return prior, {
                h: a for h, a in zip(hyper, updated.arguments, strict=True) if h.is_Symbol and h not in model.symbols
            }
    signs = {t: dom.direction(c) or 1 for t, c in terms.items()}
    hyper_of = {t: letter("a b c a0 b0 c0") for t in terms}
    limits = {side: letter("c b u") for side in ends}
    sheet = work.aside(
        dom.without(p).assume(
            *(e > lo for e in limits.values() if lo != -oo),
            *(e < hi for e in limits.values() if hi != oo),
            *(h > 0 for t, h in hyper_of.items() if dom.direction(terms[t])),
        )
    )
    prior = shaped({t: signs[t] * h for t, h in hyper_of.items()}, limits, layer.inside(sheet.dom))
    constant = mass(prior, sheet.say("Its constant is the reciprocal of its total mass."))
    _within_the_space(limits.values(), lo, hi, work)
    work.dom = work.dom.assume(
        *(f for f in sheet.dom.facts if f.has(*hyper_of.values(), *limits.values()) and f not in sheet.conditions)
    )
    work.adopt(sheet)
    work.say("Multiplying by the likelihood adds to each exponent.")
    updates = {h: h + signs[t] * terms[t] for t, h in hyper_of.items()}
    return prior.map(lambda f: f / constant), updates | {
        e: (Max if side > 0 else Min)(e, ends[side]) for side, e in limits.items()
    }


def _within_the_space(ends: Iterable[Symbol], lo: Expr, hi: Expr, work: Work) -> None:
    work.require(*(c for e in ends for c in (lo < e, e < hi) if not c.has(oo, -oo)))


def _natural_conjugate(model: Declared, work: Work) -> Answer:
    """In any full exponential family: exp(τ·η − k·A), as a density in η."""
    sample, theta = model.samples[0], model.parameters
    parts = split(sample, model)
    if parts.mixed or moving_ends(sample, model) or len(model.samples) > 1 or sample.covariates:
        raise Stuck("the model is not one exponential family")
    taken = set(model.symbols)
    taken.add(k := fresh("k k0", taken))
    taus = [fresh(f"tau{i + 1} a{i + 1}", taken) for i in range(len(parts.natural))]
    full = len(parts.natural) == len(theta)
    jacobian = Abs(Matrix(parts.natural).jacobian(theta).det(method="berkowitz")) if full else S.One
    kernel = jacobian * exp(Add(*(a * b for a, b in zip(taus, parts.natural, strict=True))) - k * parts.log_partition)
    work.dom = free_domain(model, work.dom).assume(k > 0)
    work.say(
        r"The density has the natural parameter $#$ and the log-partition function $#$. Take a prior of the likelihood's form; multiplying by the likelihood adds $#$ to $#$, and the sums of $#$ to $#$.",
        parts.natural,
        parts.log_partition,
        sample.size,
        k,
        parts.statistic,
        taus,
    )
    if full:
        work.say(
            "By the Diaconis–Ylvisaker theorem, it is proper exactly when $#$ and $#$ lies inside the convex hull of the values of $#$.",
            k > 0,
            [a / k for a in taus],
            parts.statistic,
        )
    answer = Answer().put("kernel", kernel, r"\pi(#) \propto", list(theta)).put(k.name, k + sample.size, "#'", k)
    for a, t in zip(taus, parts.statistic, strict=True):
        answer.put(a.name, a + total(put(t, {sample.x: sample.row}), sample.size, work.dom), "#'", a)

    def normalised_kernel(sheet: Work) -> Expr:
        *outer, inner = sorted(flat_layers(model), key=lambda d: d.pieces[0].lo == -oo)
        sheet.patient = False
        constant = prior_mass(
            (*outer, inner.map(lambda _: kernel)), sheet.say("Its constant is the reciprocal of its total mass.")
        )
        if any(depends(c, theta) for c in sheet.conditions):
            raise Stuck("the inner integral is finite for some values only")
        return kernel / constant

    answer.attempt("density", normalised_kernel, work, r"\pi(#)", list(theta))
    return answer


def conjugate(model: Declared, _: Ask, work: Work) -> Answer:
    sheet = work.aside()
    sheet.patient = False
    try:
        prior, updates = _conjugate(model, sheet)
    except Stuck:
        return _natural_conjugate(model, work)
    except Absent:
        work.steps += sheet.steps
        raise
    work.dom, work.steps, work.conditions = sheet.dom, work.steps + sheet.steps, work.conditions + sheet.conditions
    work.dom = free_domain(model, work.dom)
    answer = Answer(density=prior).put("density", prior.formula, r"\pi(#)", prior.variable)
    if prior.law is not None:
        answer.put("law", prior.law)
    for h, value in updates.items():
        answer.put(h.name, value, "#'", h)
    return answer
