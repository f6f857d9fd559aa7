"""Unbiased functions of a complete sufficient statistic: Lehmann–Scheffé and Rao–Blackwell."""

from contextlib import suppress
from dataclasses import replace
from itertools import combinations_with_replacement

from sympy import Add, Expr, Matrix, Mul, S, oo

from ..core.algebra import collect, depends
from ..core.answer import Answer, Ask
from ..core.errors import Absent, Stuck
from ..core.limits import limit
from ..core.model import Declared, Density
from ..core.nodes import Greatest, Least, Total, dummy, fresh, outermost, put
from ..core.sample import gather
from ..core.solve import extent
from ..core.steps import Tex, Work
from ..core.tidy import simplify, tidy
from ..laws.blocks import within
from ..laws.expectation import capital, mass, mean_of
from ..laws.family import relations
from ..laws.moments import expectation
from ..laws.statistics import decompose, random_atoms
from .coarsening import function_of
from .estimation import hat
from .inversion import unbiased_in
from .sufficiency import complete, minimal


def _refuse_unbounded(g: Expr, model: Declared, work: Work) -> None:
    """On a finite sample space every estimator is bounded, and so is its mean."""
    ends = [e for s in model.samples for e in s.density.ends(work.dom)]
    if all(s.density.discrete for s in model.samples) and not any(
        e in (oo, -oo) or depends(e, model.parameters) for e in ends
    ):
        for p, end in ((q, b.value) for q in model.parameters if g.has(q) for b in extent(q, model.space)):
            with suppress(Stuck):
                if limit(g, p, end, work.dom, patient=False) in (oo, -oo):
                    work.say("The target is unbounded as $#$ tends to $#$.", p, end)
                    raise Absent(
                        "the sample takes finitely many values, so the mean of any estimator is bounded, and the target is not; no estimator is unbiased"
                    )


def _polynomial(g: Expr, statistics: list[Expr], degree: int, model: Declared, work: Work) -> Expr:
    """A combination of products of the statistics, whose means span g."""
    sheet = work.aside()
    sheet.patient = False
    monomials = [Mul(*c) for k in range(degree + 1) for c in combinations_with_replacement(statistics, k)]
    sheets = [sheet.aside() for _ in monomials]
    pivots, reduced = relations(
        [*(expectation(m, model, s) for m, s in zip(monomials, sheets, strict=True)), g], model.parameters, sheet.dom
    )
    used = [(i, p) for i, p in enumerate(pivots) if reduced[i, -1] != 0]
    if len(monomials) in pivots or any(depends(c, model.parameters) for _, p in used for c in sheets[p].conditions):
        raise Stuck("no unbiased polynomial in the statistic was found")
    for _, p in used:
        work.adopt(sheets[p])
    value = Add(*(reduced[i, -1] * monomials[p] for i, p in used))
    if value not in monomials:
        work.say("So by linearity,").show(mean_of(tidy(value, work.dom), S.One), tidy(g, work.dom))
    return value


def unbiased_for(g: Expr, statistics: list[Expr], model: Declared, work: Work) -> Expr:
    """The function of the complete statistics whose mean is g."""
    if not depends(g, model.parameters):
        return g
    _refuse_unbounded(g, model, work)
    with suppress(Stuck, Absent):
        return _polynomial(g, statistics, 1, model, work)
    try:
        sheet = work.aside()
        value = _block_by_block(g, statistics, model, sheet)
    except Stuck:
        for part in statistics if len(statistics) > 1 else []:  # a function of one part is a function of the whole
            with suppress(Absent, Stuck):
                value = _block_by_block(g, [part], model, alone := work.aside())
                work.adopt(alone)
                return value
        with suppress(Absent, Stuck):
            return _polynomial(g, statistics, 2 if len(statistics) > 2 else 3, model, work)
        work.steps += sheet.steps
        raise
    except Absent:
        work.steps += sheet.steps
        raise
    work.adopt(sheet)
    return value


def _by_its_ends(model: Declared, g: Expr, work: Work) -> tuple[Declared, Expr]:
    """Where both parameters move both ends, the ends themselves are better coordinates."""
    sample, theta = model.samples[0], model.parameters
    ends = sample.density.ends(work.dom)
    if (
        len(theta) != 2
        or len(model.samples) > 1
        or not all(e.has(p) and e.diff(p).is_number for e in ends for p in theta)
    ):
        return model, g
    new = fresh("l l0", model.symbols), fresh("r r0", model.symbols)
    back = dict(
        zip(
            theta,
            Matrix(ends).jacobian(theta).inv() * (Matrix(new) - Matrix(ends).xreplace(dict.fromkeys(theta, 0))),
            strict=True,
        )
    )
    density = Density(sample.x, sample.density.subs(back).pieces)
    space = work.dom.without(*theta).assume(new[0] < new[1])
    work.dom = density.inside(density.inside(space, sample.row))
    work.say("Work with the ends $#$.", [Tex("# = #", *pair) for pair in zip(new, ends, strict=True)])
    return replace(
        model, samples=(replace(sample, density=density),), parameters=new, space=space, dom=work.dom, memo={}
    ), g.xreplace(back)


def _block_by_block(g: Expr, statistics: list[Expr], model: Declared, work: Work) -> Expr:
    model, g = _by_its_ends(model, g, work)
    theta, (_, blocks) = list(model.parameters), decompose(statistics, model, work)
    for i, block in enumerate(blocks):
        sheet = work.aside(within(blocks[:i], work.dom))
        if depends(g, theta):
            try:
                target, (g, p) = g, unbiased_in(g, block, theta, sheet)
            except Absent:
                own = block.density.free_symbols & set(model.parameters)
                if len(model.samples) > 1 and any(own & b.density.free_symbols for b in blocks if b is not block):
                    raise Stuck("no function of one sample's statistic is unbiased") from None
                raise
            theta.remove(p)
            work.adopt(sheet)
            g = simplify(g, within(blocks[: i + 1], work.dom.without(p)))
            big = capital(block.variable, block.variable)
            work.say(
                r"With $#$, the solution of $\mathbb{E}[h(#)] = #$ is"
                + ", for the other parameter held fixed," * depends(g, theta),
                Tex("# = #", big, tidy(block.statistic, work.dom)),
                big,
                tidy(target, work.dom),
            ).show(Tex("h(#) = #", big, capital(tidy(g, within(blocks, work.dom)), block.variable)))
    if depends(g, model.parameters):
        raise Stuck("no unbiased function of the statistic was found")
    value = g.xreplace({b.variable: b.statistic for b in blocks})
    if len(blocks) > len(statistics) and not function_of([gather(value, work.dom)], statistics, model, work.dom):
        raise Stuck("the law of the complete statistic was not found")
    return value


def _complete_statistics(model: Declared, work: Work) -> list[Expr]:
    found = minimal(model, work)
    if not complete(found, model, work):
        raise Stuck("the minimal sufficient statistic is not complete, so the Lehmann–Scheffé theorem does not apply")
    return found.statistics


def umvue(model: Declared, ask: Ask, work: Work) -> Answer:
    statistics, answer = _complete_statistics(model, work), Answer()
    for name, target in ask.targets(model).items():
        answer.attempt(
            name, lambda sheet: unbiased_for(target, statistics, model, sheet), work, "#", hat(target, "tilde")
        )
    if answer.fields:
        work.say(
            "An unbiased function of a complete sufficient statistic is the UMVUE, by the Lehmann–Scheffé theorem."
        )
    return answer


def _projected(g: Expr, statistics: list[Expr], model: Declared, work: Work) -> Expr:
    if held := {
        p: fresh(f"{p.name.replace('^', '')}0", model.symbols | g.free_symbols) for p in model.parameters if g.has(p)
    }:
        sheet = work.aside(
            work.dom.assume(*(f.xreplace(held) for f in work.dom.facts if f.has(*held) and not model.is_random(f)))
        )
        sheet.say(
            "Completeness is about statistics, so first write the constant $#$ for $#$ in it.",
            list(held.values()),
            list(held),
        )
        value, back = _projected(g.xreplace(held), statistics, model, sheet), {c: p for p, c in held.items()}
        sheet.conditions = [c.xreplace(back) for c in sheet.conditions]
        work.adopt(sheet.say("The conditional law is free of the parameter, so now put $#$ back.", list(held)))
        return value.xreplace(back)
    mean = expectation(g, model, work)
    work.say(
        r"The conditional mean given the sufficient statistic is a function of it with this same mean, and by completeness there is only one."
    )
    return unbiased_for(mean, statistics, model, work)


def _between_extremes(g: Expr, model: Declared, work: Work) -> Expr:
    """Given the extremes, an observation is each with probability 1/n, and otherwise has the law cut down to between them."""
    sample, e = model.samples[0], gather(g, work.dom)
    x, n, (u, v) = sample.x, sample.size, (fresh(names, model.symbols) for names in ("u u0", "v v0"))
    marks = {a: dummy() for a in random_atoms(e, model) if not isinstance(a, Least | Greatest)}
    work.require(n >= 2)
    sheet = work.aside(sample.density.inside(sample.density.inside(work.dom, u), v).assume(u < v))
    middle = Density.on(x, sample.density.formula, u, v)
    value = S.Zero
    for t, c in collect(e.xreplace(marks), marks.values(), work.dom).items():
        atoms = [a for a, m in marks.items() if t.has(m)]
        if (
            len(atoms) > 1
            or (atoms and not atoms[0].is_Symbol and (t != marks[atoms[0]] or not isinstance(atoms[0], Total)))
            or not sample.density.continuous
            or len(sample.density.pieces) > 1
        ):
            raise Stuck("the estimator is not a sum of functions of single observations")
        h = (
            t
            if not atoms
            else t.xreplace({marks[atoms[0]]: x})
            if atoms[0].is_Symbol
            else n * put(atoms[0].term, {sample.row: x})
        )
        value += (
            c * (h.xreplace({x: u}) + h.xreplace({x: v}) + (n - 2) * mass(middle, sheet, h) / mass(middle, sheet)) / n
        )
    work.say(
        "Given the extremes $#$ and $#$, an observation equals each with probability $#$, and otherwise has the density cut down to the interval between them.",
        u,
        v,
        1 / n,
    ).adopt(sheet)
    return simplify(value, sheet.dom).xreplace({u: Least(sample.row, n), v: Greatest(sample.row, n)})


def rao_blackwell(model: Declared, ask: Ask, work: Work) -> Answer:
    sample = model.samples[0]
    if (
        set(minimal(model, work).statistics) == {Least(sample.row, sample.size), Greatest(sample.row, sample.size)}
        and len(model.parameters) == 1
    ):
        value = _between_extremes(ask.estimator, model, work)
    else:
        value = _projected(ask.estimator, _complete_statistics(model, work), model, work)
    return Answer().put("value", value, r"\mathbb{E}\left[# \mid T\right]", ask.estimator)


def conditional(g: Expr, given: Expr, model: Declared, work: Work) -> Expr:
    """E[g | given], where that is complete and sufficient for some of the parameters when the others are held."""
    sample = model.samples[0]
    singles = sorted((s for s in given.free_symbols if model.is_random(s)), key=str)
    if (
        singles
        and len(model.samples) == 1
        and {s for s in g.free_symbols if model.is_random(s)} <= set(singles)
        and not g.has(sample.row)
    ) and [s.name for s in singles] == [f"{sample.x}{i + 1}" for i in range(len(singles))]:  # the sample is just these
        sample = replace(sample, size=S(len(singles)))
        model = replace(model, samples=(sample,), memo={})
    for theta in dict.fromkeys([model.parameters, *((p,) for p in model.parameters)]):
        part, sheet = replace(model, parameters=theta, memo={}), work.aside()
        try:
            statistics = _complete_statistics(part, sheet)
        except Stuck:
            continue
        spelt = {
            t: Add(*(put(t.term, {sample.row: s}) for s in singles))
            for e in statistics
            for t in outermost(e, Total)
            if sample.size == len(singles)
        }
        ours, theirs = [e.xreplace(spelt) for e in statistics], [gather(given, work.dom)]
        if function_of(ours, theirs, part, work.dom) and function_of(theirs, ours, part, work.dom):
            value = _projected(g, statistics, part, sheet)
            work.adopt(sheet)
            return value.xreplace(spelt)
    raise Stuck(
        "a conditional mean is derived only given a statistic that is complete and sufficient for some parameter"
    )
