"""Moments, probabilities, entropy and divergence."""

from dataclasses import replace
from functools import reduce
from itertools import pairwise, product

from sympy import Add, Basic, Eq, Expr, Or, Piecewise, S, exp, log, oo
from sympy.core.relational import Relational

from ..core.algebra import collect, logarithm, refine
from ..core.answer import Answer, Ask
from ..core.domain import Domain
from ..core.errors import Absent, Divergent, Stuck
from ..core.model import Declared, Density, Piece, Sample
from ..core.nodes import Greatest, Ind, Law, Least, Reducer, dummy, fresh, put, symbol
from ..core.sample import gather, never_takes
from ..core.solve import as_bound, roots
from ..core.steps import Tex, Work
from ..core.tidy import simplify, tidy
from ..laws.expectation import capital, cdf, mass, mean_of
from ..laws.expectation import covariance as covariance_of_one
from ..laws.expectation import expect as expect_one
from ..laws.integrate import Undecided, by_cases, divergent_end
from ..laws.moments import expectation
from ..laws.moments import variance as variance_of
from ..laws.quantiles import tabulated
from ..laws.recognise import name_of
from ..laws.statistics import decompose, law_of, random_atoms, sample_of
from ..laws.transform import as_table
from .conditioning import BARE, given_the_other
from .unbiased import conditional


def single(model: Declared) -> Sample:
    if len(model.samples) > 1:
        raise Stuck("this is derived for a model with one sample")
    if model.samples[0].start is not None:
        raise Stuck("the observations of a chain have no one law")
    return model.samples[0]


def moments(model: Declared, ask: Ask, work: Work) -> Answer:
    density, answer, t = single(model).density, Answer(), ask.t
    x = density.variable

    def spread(sheet: Work) -> Expr:
        value = covariance_of_one(x, x, density, sheet)
        sheet.say("So the variance is").show(Tex("# - #^2", mean_of(x**2, x), mean_of(x, x)), tidy(value, sheet.dom))
        return value

    def generating(sheet: Work) -> Expr:
        try:
            value = expect_one(exp(t * x), density, sheet)
        except Stuck:
            for side, p in product((1, -1), density.pieces):
                if (
                    not p.discrete
                    and divergent_end(exp(t * x) * p.formula, x, p.lo, p.hi, work.dom.without(x).assume(side * t > 0))
                    is not None
                ):
                    raise Absent(f"E exp(tX) is infinite for every t {'><'[side < 0]} 0") from None
            if "variance" in answer.missing and answer.missing["variance"][0] == "none":
                raise Absent("a moment is infinite, so the MGF is not finite on any interval about 0") from None
            raise
        if any(work.dom.decide(c.xreplace({t: S.Zero})) is False for c in sheet.conditions):
            raise Absent("E exp(tX) is not finite on any interval about 0")
        return value

    answer.attempt("mean", lambda sheet: expect_one(x, density, sheet), work, "#", mean_of(x, x))
    answer.attempt("variance", spread, work, r"\operatorname{Var}(#)", capital(x, x))
    answer.attempt(
        "cdf",
        lambda sheet: (
            cdf(density, sheet).formula if (F := tabulated(density.law, x)) is None or F.has(Law("Normal", 0, 1)) else F
        ),
        work,
        "F(#)",
        x,
    )
    answer.attempt("mgf", generating, work, "M(#)", t)
    return answer


def _of_an_extreme(event: Basic, model: Declared, work: Work, label: Tex) -> Expr | None:
    """The largest observation is below a value when each one is, and the smallest above it likewise."""
    sample, atoms, u = model.samples[0], random_atoms(event, model), dummy()
    simple = len(model.samples) == 1 and sample.is_iid and sample.density.continuous
    if not (simple and hasattr(event, "gts") and len(atoms) == 1 and isinstance(atoms[0], Least | Greatest)):
        return None
    sheet, way = work.aside(), 1 if isinstance(atoms[0], Greatest) else -1
    try:
        side, (end, _) = as_bound(
            event.xreplace({atoms[0]: u}),
            u,
            sample.density.inside(work.dom, u) if atoms[0].term == sample.row else work.dom,
        )
        each = expect_one(Ind(way * put(atoms[0].term, {sample.row: sample.x}) <= way * end), sample.density, sheet)
    except Stuck:
        return None
    branches = each.args if isinstance(each, Piecewise) else [(each, True)]
    value = Piecewise(*((1 - p**sample.size if side == way else p**sample.size, case) for p, case in branches))
    work.adopt(sheet)
    work.say(
        f"Each observation is {'below' if way > 0 else 'above'} $#$ with that probability, so by independence",
        tidy(end, work.dom),
    ).show(label, value)
    return value


def chance(event: Basic, model: Declared, work: Work) -> Expr:
    """P(event)."""
    event = gather(event, work.dom)
    label = Tex(r"P\left(#\right)", capital(tidy(event, work.dom), model.samples[0].x))
    if (value := _of_an_extreme(event, model, work, label)) is not None:
        return value
    if (
        isinstance(event, Relational)
        and (atoms := random_atoms(event, model))
        and not (len(atoms) == 1 and atoms[0].is_Symbol)
    ):
        sheet, y = work.aside(), fresh("w y v", model.symbols | event.free_symbols)
        fixed, varying = (event.lhs - event.rhs).as_independent(*atoms, as_Add=True)
        try:
            (gap,), blocks = decompose([varying], model, sheet)
            density, at = (blocks[0].density, blocks[0].variable) if len(blocks) == 1 else (None, y)
            if density is None:
                density, gap = law_of(varying, model, y, sheet := work.aside()), y
            value = tail_of(event.func(gap, -fixed), density, sheet, label)
            work.adopt(sheet)
            return value
        except Stuck:
            pass
    return expectation(Ind(event), model, work)


def tail_of(event: Basic, density: Density, work: Work, label: Tex) -> Expr:
    v = density.variable
    F = tabulated(name_of(density, work.dom), v)
    if F is None or not hasattr(event, "gts") or F.has(1 / v):
        return mass(density, work, Ind(event), label)
    side, bound = as_bound(event, v, density.inside(work.dom))
    end = work.dom.whole_end(side, bound) - int(side > 0) if density.discrete else bound.value
    value = F.xreplace({v: simplify(end, work.dom)})
    work.show(label, 1 - value if side > 0 else value)
    return 1 - value if side > 0 else value


def refuse_impossible(given: Basic, work: Work) -> None:
    """A given value that the statistic never takes."""
    if isinstance(given, Eq) and given.rhs.is_number:
        statistic = gather(given.lhs, work.dom)
        if never_takes(statistic, given.rhs, work.dom) or work.dom.is_integer(statistic) and not given.rhs.is_integer:
            raise Absent("the value that is given lies outside the support")


def _mean(g: Expr, model: Declared, ask: Ask, work: Work) -> Expr:
    """E[g], or E[g | given]."""
    if ask.given is None:
        return chance(g.args[0], model, work) if isinstance(g, Ind) else expectation(g, model, work)
    refuse_impossible(ask.given, work)
    if pair := given_the_other(g, ask, model, work):
        work.dom, work.given = work.dom.without(pair[0].variable), next(iter(pair[1])).name
        value = S(expect_one(g.xreplace(BARE), pair[0], work).xreplace(pair[1]))
        work.conditions = [c for c in (S(c.xreplace(pair[1])) for c in work.conditions) if c is not S.true]
        return value
    if isinstance(ask.given, Expr):
        return conditional(g, ask.given, model, work)
    if isinstance(ask.given, Eq) and not (ask.given.lhs.is_Symbol and ask.given.lhs in g.free_symbols):
        value, atoms = conditional(g, ask.given.lhs, model, work), random_atoms(gather(ask.given.lhs, work.dom), model)
        mark = symbol("_given")
        (root,) = roots(gather(ask.given.lhs, work.dom).xreplace({atoms[0]: mark}) - ask.given.rhs, mark, work.dom)
        return simplify(gather(value, work.dom).xreplace({atoms[0]: root}), work.dom)
    if isinstance(ask.given, Eq) and not sample_of(held := ask.given.lhs, model).density.discrete:
        names = {s.name for s in g.free_symbols}
        tied = model.paired or model.samples[0].start is not None or {held.name[0], f"{held.name[0]}1"} <= names
        if tied or g.has(Reducer) or model.is_random(ask.given.rhs):
            raise Stuck("the rest of the statistic was not shown to be independent of what is given")
        work.say("The other observations are independent of $#$, so put in its value.", held)
        return _mean(S(g.xreplace({held: ask.given.rhs})), model, replace(ask, given=None), work)
    joint = (
        chance(g.args[0] & ask.given, model, work)
        if isinstance(g, Ind)
        else expectation(g * Ind(ask.given), model, work)
    )
    whole = chance(ask.given, model, work)
    if whole == 0 and ask.given.has(Eq) and not all(s.density.discrete for s in model.samples):
        raise Stuck("a condition on the value of a continuous variable is handled only when it stands alone")
    if whole == 0:
        raise Absent("the event that is given has probability zero")
    work.say("Divide by the probability of the condition.")
    return joint / whole


def expect(model: Declared, ask: Ask, work: Work) -> Answer:
    return Answer().put(
        "value", _mean(ask.of, model, ask, work), "#", _labelled(r"\mathbb{E}\left[#\right]", model, ask)
    )


def _labelled(form: str, model: Declared, ask: Ask) -> Tex:
    parts = [reduce(capital, [s.x for s in model.samples], e) for e in (ask.of, ask.given) if e is not None]
    return Tex(form, Tex(r" \mid ".join("#" * len(parts)), *parts))


def variance(model: Declared, ask: Ask, work: Work) -> Answer:
    value = (
        variance_of(ask.of, model, work)
        if ask.given is None
        else _mean(ask.of**2, model, ask, work) - _mean(ask.of, model, ask, work) ** 2
    )
    return Answer().put("value", value, "#", _labelled(r"\operatorname{Var}\left(#\right)", model, ask))


def probability(model: Declared, ask: Ask, work: Work) -> Answer:
    return Answer().put("value", _mean(Ind(ask.of), model, ask, work), "#", _labelled(r"P\left(#\right)", model, ask))


def density_answer(density: Density, work: Work, label: str, *parts: Expr) -> Answer:
    answer = Answer(density=density).put("density", density.formula, label, *parts)
    if (law := name_of(density, work.dom)) is not None:
        answer.put("law", law)
    return answer


def _logs(density: Density, work: Work) -> list[Expr]:
    x = density.variable
    return [
        logarithm(
            refine(S(p.formula.xreplace({x: p.lo})) if p.is_point else p.formula, inside := p.inside(x, work.dom)),
            inside,
        )
        for p in density.pieces
    ]


def _mean_by_piece(values: list[Expr], density: Density, work: Work) -> Expr:
    x = density.variable
    if len(values) == 1:
        try:
            sheet = work.aside()
            value = Add(*(c * expect_one(t, density, sheet) for t, c in collect(values[0], [x], work.dom).items()))
            work.adopt(sheet)
            return value
        except Divergent:
            return expect_one(values[0], density, work)
    return mass(
        Density(
            x, tuple(Piece(g * p.formula, p.lo, p.hi, p.discrete) for g, p in zip(values, density.pieces, strict=True))
        ),
        work,
    )


def entropy(model: Declared, _: Ask, work: Work) -> Answer:
    density = single(model).density
    logs = _logs(density, work)
    work.say(r"The entropy is $-\mathbb{E}[\log f(X)]$" + (", where" if len(logs) == 1 else "."))
    if len(logs) == 1:
        work.show(Tex(r"\log f(#)", density.variable), logs[0])
    return Answer().put("value", -_mean_by_piece(logs, density, work), "H")


def _covered(density: Density, other: Density, dom: Domain) -> bool:
    """Whether each atom meets an atom, and no stretch falls in a gap of the other law. The outer ends are left aside."""
    for p in density.pieces:
        kin = [q for q in other.pieces if q.discrete == p.discrete]
        if p.is_point:
            kin = [q for q in kin if q.is_point or p.lo.is_integer is not False]
        if not kin or p.is_point and dom.decide(Or(*(q.region(p.lo) for q in kin))) is False:
            return False
        for a, b in pairwise(kin if not p.is_point else ()):
            lo, hi = a.hi + int(p.discrete), b.lo
            if not (dom.at_most(hi, lo) or dom.at_most(hi, p.lo) or dom.at_most(p.hi, lo - int(p.discrete))):
                if not (dom.positive(hi - lo) and dom.at_most(p.lo, lo) and dom.at_most(hi, p.hi)):
                    raise Stuck("it was not decided whether the support meets a gap in that of the other law")
                return False
    return True


def kl(model: Declared, ask: Ask, work: Work) -> Answer:
    density, other = single(model).density, ask.to
    x = density.variable
    if not _covered(as_table(density) if len(other.pieces) > 1 else density, other, work.dom):
        work.say(
            "The model gives positive probability to a set that the other law does not, so the divergence is infinite."
        )
        return Answer().put("value", oo, r"\mathrm{KL}")

    def divergence(sheet: Work) -> Expr:
        (lo, hi), (a, b) = density.ends(sheet.dom), other.ends(sheet.dom)
        for inner, outer in ((a, lo), (hi, b)):
            if not sheet.dom.at_most(inner, outer):
                if oo not in (inner, -outer) and not sheet.dom.positive(inner - outer):
                    raise Undecided(inner <= outer)
                sheet.say(
                    "The model gives positive probability to values that the other law excludes, so the divergence is infinite."
                )
                return oo
        logs = []
        for p, own in zip(density.pieces, _logs(density, sheet), strict=True):
            inside = p.inside(x, sheet.dom)
            theirs = Piecewise(*((q.formula, q.region(x)) for q in other.pieces), (0, True))
            theirs = refine(S(theirs.xreplace({x: p.lo})) if p.is_point else other.formula, inside)
            if theirs == 0:
                return oo
            logs.append(own - (logarithm(theirs, inside) if not theirs.has(Piecewise) else log(theirs)))
        sheet.say(r"The divergence is the mean of $\log(f/g)$ under $f$" + (", where" if len(logs) == 1 else "."))
        if len(logs) == 1:
            sheet.show(Tex(r"\log\frac{f(#)}{g(#)}", x, x), logs[0])
        try:
            return _mean_by_piece(logs, density, sheet)
        except Divergent:
            sheet.say("The negative part of this is always integrable, so the divergence is infinite.")
            return oo

    return Answer().put("value", by_cases(divergence, work), r"\mathrm{KL}")
