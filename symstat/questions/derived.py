"""The law of a statistic or of a pair, and covariance and independence."""

from contextlib import suppress
from dataclasses import replace

from sympy import Abs, Basic, Expr, Matrix, Max, Min, Mul, S, Symbol, exp, sign

from ..core.algebra import is_zero, separate
from ..core.answer import Answer, Ask
from ..core.errors import Absent, InputError, Stuck
from ..core.model import Declared, Density
from ..core.nodes import Greatest, Ind, Least, fresh, outermost, parts_of, symbol
from ..core.probe import varies
from ..core.sample import gather
from ..core.solve import roots
from ..core.steps import Tex, Work
from ..core.tidy import simplify, tidy
from ..laws.blocks import within
from ..laws.expectation import cdf
from ..laws.expectation import expect as expect_one
from ..laws.lines import Line, in_pieces
from ..laws.moments import expectation
from ..laws.statistics import decompose, law_of, random_atoms, sample_of
from ..laws.transform import transform
from .conditioning import BARE, given_the_other
from .distribution import chance, density_answer, refuse_impossible
from .statistic import basu


def _joint(pair: list[Expr], model: Declared, work: Work) -> tuple[Expr, Basic, list]:
    """The joint density of two statistics by the Jacobian, with the region on which it holds."""
    u, v = (fresh(name, model.symbols) for name in "uv")
    work.taken |= {u, v}
    (g, h), blocks = decompose(pair, model, work)
    if len(blocks) != 2 or not all(b.density.continuous for b in blocks):
        raise Stuck("the pair is not a one-to-one function of two continuous variables")
    inside, variables = within(blocks, work.dom), [b.variable for b in blocks]
    known = inside.assume(
        *(w * inside.direction(e) > 0 for w, e in ((u, g), (v, h)) if inside.direction(e)),
        *[v < 1] * inside.positive(1 - h),
    )
    for a, b in (variables, variables[::-1]):
        if (
            len(first := roots(g - u, a, known)) == 1
            and len(second := roots(h.xreplace({a: first[0]}) - v, b, known)) == 1
        ):
            back = {b: simplify(second[0], known), a: simplify(first[0].xreplace({b: second[0]}), known)}
            region = [S(block.density.support(block.variable, closed=False).xreplace(back)) for block in blocks]
            known = known.without(*variables).assume(*region)
            jacobian = simplify(Abs(Matrix(list(back.values())).jacobian([u, v]).det()), known)
            work.say(
                "Put $U = #$ and $V = #$. The inverse map is $#$, with the Jacobian $#$.",
                *pair,
                [Tex("# = #", *item) for item in back.items()],
                jacobian,
            )
            work.dom = known
            return (
                simplify(Mul(*(block.density.formula for block in blocks)).xreplace(back) * jacobian, known),
                region[0] & region[1],
                [u, v],
            )
    raise Stuck("the map could not be inverted")


def _unmoved_by(event: Basic, other: Expr, model: Declared, work: Work) -> bool:
    """Whether an event is independent of a statistic, by their joint distribution function."""
    if not all(s.density.continuous for s in model.samples):
        raise Stuck("the joint law was not shown to factorise")
    u = fresh("u v", model.symbols)
    sheet = work.aside(law_of(other, model, u, work.aside()).inside(work.dom))
    gap = chance((other <= u) & event, model, sheet) - chance(other <= u, model, sheet) * chance(event, model, sheet)
    if not (apart := is_zero(gap, sheet.dom)) and not varies(gap, (), sheet.dom):
        raise Stuck("the joint law was not shown to factorise")
    work.steps += sheet.steps
    work.say(
        f"The joint probability is {'' if apart else 'not '}the product of the two, so they are {'' if apart else 'not '}independent."
    )
    return apart


def covariance(model: Declared, ask: Ask, work: Work) -> Answer:
    g, h = ask.of
    answer, label = Answer(), r"\operatorname{Cov}\left(#, #\right)"

    def independent(sheet: Work) -> bool:
        if basu(g, h, model, sheet) or basu(h, g, model, sheet):
            return True
        (a, b), blocks = decompose([g, h], model, sheet)
        if not any(block.tied or (a.has(block.variable) and b.has(block.variable)) for block in blocks):
            sheet.say("They are functions of independent variables, and so are independent.")
            return True
        for flag, other in ((g, h), (h, g)):
            if isinstance(flag, Ind | sign):
                return _unmoved_by(flag.args[0] if isinstance(flag, Ind) else flag.args[0] > 0, other, model, sheet)
        known = sheet.aside()
        density, region, (u, v) = _joint([g, h], model, known)
        outer = sheet.dom.assume(*(f for f in known.dom.facts if not (f.has(u) and f.has(v))))
        if any(e.has(u) for part in separate(density, [v], known.dom)[1].items() for e in part) or not outer.decide(
            region
        ):
            raise Stuck("the joint density was not shown to factorise")
        sheet.steps += known.steps
        sheet.say("The joint density $#$ factorises on a rectangle, so they are independent.", tidy(density, known.dom))
        return True

    def zero(sheet: Work) -> Expr:
        dom = sheet.dom.assume(*(Least(s.row, s.size) <= Greatest(s.row, s.size) for s in model.samples))
        for e in (e for e in (g, h) if not (dom.nonnegative(e) and dom.nonnegative(1 - e))):
            expectation(e, model, sheet)  # without the means there is no covariance
        return S.Zero

    answer.attempt("independent", independent, work)
    if answer.fields.get("independent"):
        answer.attempt("value", zero, work, label, g, h)
        return answer
    value = simplify(
        expectation(g * h, model, work) - expectation(g, model, work) * expectation(h, model, work), work.dom
    )
    if certain := work.dom.nonzero(value):
        work.say("The covariance is not zero, so they are not independent.")
        answer.put("independent", False).missing.clear()
    elif varies(value, (), work.dom):
        answer.missing["independent"] = ("unsolved", "they are dependent wherever the covariance is not zero")
    for a, b in ((g**2, h), (g, h**2), (g**2, h**2)) if not certain else ():
        sheet = work.aside()
        with suppress(Stuck, Absent):
            gap = expectation(a * b, model, sheet) - expectation(a, model, sheet) * expectation(b, model, sheet)
            if sheet.dom.nonzero(simplify(gap, sheet.dom)):
                work.say(
                    "But $#$ and $#$ have the covariance $#$, so the two are not independent.",
                    a,
                    b,
                    tidy(gap, sheet.dom),
                )
                answer.put("independent", False).missing.clear()
                break
    return answer.put("value", value, label, g, h)


def _given_an_observation(model: Declared, ask: Ask, work: Work) -> Answer:
    held, value = ask.condition
    (g, _), blocks = decompose([ask.of, held], model, work)
    others = [b for b in blocks if b.variable != held]
    if not held.is_Symbol or len(blocks) != 2 or len(others) != 1 or any(b.tied for b in blocks):
        raise Stuck("a statistic's law is derived given an event or one observation")
    work.dom = within([b for b in blocks if b.variable == held], work.dom)
    if work.dom.decide(S(sample_of(held, model).density.support(value))) is False:
        raise Absent("the value that is given lies outside the support")
    work.say("The rest of the sample is independent of $#$, so that acts as a constant.", held)
    density = transform(others[0].density, g, ask.y, work).subs({held: value})
    return Answer().on(density).put("density", density.formula, r"f(# \mid #)", ask.y, ask.given)


def _given_an_event(model: Declared, ask: Ask, work: Work) -> Answer:
    y, free = ask.y, law(model, replace(ask, given=None), work.aside()).density
    if free is None or not free.continuous:
        raise Stuck("the law of a statistic given an event is derived where it is continuous")
    if (whole := chance(ask.given, model, work)) == 0:
        raise Absent("the event that is given has probability zero")
    sheet = work.aside(free.inside(work.dom))
    F = simplify(chance((ask.of <= y) & ask.given, model, sheet) / whole, sheet.dom)
    if any(c.has(y) for c in sheet.conditions):
        raise Stuck("the conditional distribution function was found for some values only")
    work.adopt(sheet)
    work.say("Divide by the probability of the condition, and differentiate").show(Tex(r"F(# \mid #)", y, ask.given), F)
    return density_answer(Density.on(y, F.diff(y), *free.ends(work.dom)), work, r"f(# \mid #)", y, ask.given)


def _conditional_law(model: Declared, ask: Ask, work: Work) -> Answer:
    """Of one observation: given an event about it, or given a sum over the sample."""
    refuse_impossible(ask.given, work)
    if pair := given_the_other(ask.of, ask, model, work):
        density = transform(pair[0], ask.of.xreplace(BARE), ask.y, work).subs(pair[1])
        if not density.free_symbols & {symbol("y")}:
            density = density.named(symbol("y"))
        return Answer().on(density).put("density", density.formula, r"f(# \mid #)", density.variable, ask.given)
    y, given, atoms = ask.y, ask.given, random_atoms(ask.of, model)
    sample = sample_of(atoms[0], model)
    if model.paired or sample.start is not None:
        raise Stuck("this conditional law is derived for independent observations")
    held, value = ask.condition
    if len(atoms) > 1 or not atoms[0].is_Symbol or not isinstance(held, Expr) and random_atoms(given, model) != atoms:
        return (_given_an_observation if isinstance(held, Expr) else _given_an_event)(model, ask, work)
    x, own = atoms[0], sample.density.named(atoms[0])
    if not isinstance(given, Expr) and random_atoms(given, model) == atoms:
        whole = chance(given, model, work)
        pieces = [
            q
            for p in own.pieces
            for q in in_pieces(
                p.formula / whole,
                [c for c in parts_of(p.region(x) & given) if c is not S.true],
                x,
                p.discrete,
                Line(own),
                work.dom.without(x),
            )
        ]
        return density_answer(
            transform(
                Density(x, tuple(pieces)),
                ask.of,
                y,
                work.say("Cut the density down to the event, and divide by its probability."),
            ),
            work,
            "f(#)",
            y,
        )
    if ask.of != x or not isinstance(statistic := held, Expr):
        raise Stuck("a conditional law is derived for one observation given a statistic")
    if sample.size == 1 and len(model.samples) == 1:
        raise Stuck("with one observation, the statistic leaves nothing random")
    (_, g), blocks = decompose([x, statistic], model, work)
    others, t = [b for b in blocks if b.variable != x], fresh("t s", model.symbols | {b.variable for b in blocks})
    if len(others) != 1 or len(back := roots(g - t, others[0].variable, work.dom.without(others[0].variable))) != 1:
        raise Stuck("the statistic is not a one-to-one function of the rest of the sample")
    rest, marginal = others[0].density, law_of(statistic, model, t, work)
    joint = (
        own.formula * rest.formula.xreplace({rest.variable: back[0]}) * (1 if rest.discrete else Abs(back[0].diff(t)))
    )
    region = S(rest.support(rest.variable, closed=False).xreplace({rest.variable: back[0]})) & own.support(
        x, closed=False
    )
    formula = simplify(joint / marginal.formula, marginal.inside(work.dom).assume(region))
    work.say("Divide the joint density of the observation and the statistic by the density of the statistic.")
    work.dom = work.dom.assume(region.xreplace({x: y, t: gather(value, work.dom)})).whole(*[y] * own.discrete)
    answer = Answer(support=region.xreplace({x: y, t: value}), lattice=y if own.on_integers else None)
    return answer.put("density", formula.xreplace({x: y, t: value}), r"f(# \mid #)", y, given)


def _extreme_of_singles(e: Expr, model: Declared, y: Symbol, work: Work) -> Density | None:
    """The larger or the smaller of independent observations with one support, by its distribution function."""
    if not isinstance(e, Max | Min) or model.paired or not all(a.is_Symbol and model.is_random(a) for a in e.args):
        return None
    if not all(sample_of(a, model).is_iid for a in e.args):
        return None
    laws = [sample_of(a, model).density.named(y) for a in e.args]
    if len({d.support(y) for d in laws}) > 1 or not all(d.continuous and len(d.pieces) == 1 for d in laws):
        return None
    tails = [F if isinstance(e, Max) else 1 - F for F in (cdf(d, work).formula for d in laws)]
    F = Mul(*tails) if isinstance(e, Max) else 1 - Mul(*tails)
    work.say("By independence, the distribution function is").show(Tex("F(#)", y), F)
    return laws[0].map(lambda _: F.diff(y))


def law(model: Declared, ask: Ask, work: Work) -> Answer:
    y = ask.y
    if isinstance(ask.of, list):
        if ask.given is not None or ask.method in ("cdf", "mgf"):
            raise Stuck("the law of a pair is derived by the Jacobian, and with no condition")
        formula, region, (u, v) = _joint(ask.of, model, work)
        return Answer(support=region, notes={"u": u, "v": v}).put("density", formula, "f(#, #)", u, v)
    if ask.given is not None:
        if ask.method:
            raise InputError("`method` does not go with `given`: a conditional law is a ratio of densities")
        return _conditional_law(model, ask, work)
    statistic, scale = ask.of, S.One
    if all(s.density.discrete for s in model.samples):  # a mean of counts lies on a finer lattice
        scale, statistic = gather(statistic, work.dom).as_independent(
            *random_atoms(gather(statistic, work.dom), model), as_Add=False
        )
    inner, w = next(iter(outermost(statistic, (Max, Min))), statistic), fresh("w v", model.symbols)
    density = None if model.is_random(statistic.xreplace({inner: w})) else _extreme_of_singles(inner, model, w, work)
    density = (
        transform(density, statistic.xreplace({inner: w}), y, work) if density else law_of(statistic, model, y, work)
    )
    if len(model.samples) > 1 and symbol("y") not in model.symbols:  # the letter is free once the samples are gone
        density, y = density.named(symbol("y")), symbol("y")
        work.say("Write $y$ for the value of the statistic.")
    if scale != 1:
        work.say(
            "The statistic is $#$ times this one, so its values are those at which $#$ is one of these.",
            scale,
            y / scale,
        )
        answer = Answer(notes={"scale": scale}, density=density)
        return answer.put("density", density.formula.xreplace({y: y / scale}), "f(#)", y)
    if ask.method in ("cdf", "mgf"):
        _by_the_route(density, model, ask, work)
    return density_answer(density, work, "f(#)", y)


def _by_the_route(density: Density, model: Declared, ask: Ask, work: Work) -> None:
    """Puts the steps of the prescribed route in the place of those by which the density was found."""
    y, sheet = ask.y, work.aside(density.inside(work.dom) if ask.method == "cdf" else work.dom)
    try:
        if ask.method == "mgf":
            ours = expectation(exp(ask.t * ask.of), model, sheet)
            sheet.say("The density below has the same generating function, which determines the law.")
            gap = ours - expect_one(exp(ask.t * y), density, sheet)
        else:
            F = chance(ask.of <= y, model, sheet)
            sheet.say("Take differences." if density.discrete else "Differentiate this distribution function.")
            gap = (F - F.xreplace({y: y - 1}) if density.discrete else F.diff(y)) - density.formula
        if not varies(gap, (), sheet.dom):
            work.steps = sheet.steps
            return
    except (Stuck, Absent):
        pass
    work.say("The route that was asked for could not be carried through, so the steps above take another.")
