"""Maximum likelihood and the method of moments."""

from contextlib import suppress
from itertools import islice, permutations, product

import numpy as np
from sympy import Abs, Add, Expr, Max, S, Symbol, oo

from ..core.algebra import depends, is_zero
from ..core.answer import Answer, Ask
from ..core.errors import Absent, Divergent, Stuck
from ..core.evaluate import evaluate
from ..core.limits import limit
from ..core.model import Declared
from ..core.nodes import Greatest, Least, Total, is_strict, rows_in, symbol
from ..core.probe import points
from ..core.sample import gather, total
from ..core.solve import extent, genuine, roots
from ..core.spans import Span
from ..core.steps import Tex, Work
from ..core.tidy import simplify, tidy
from ..laws.cells import are_free, cells_of, parameters_at
from ..laws.expectation import expect
from ..notation.printer import plain
from .ascent import NoClosedForm
from .likelihood import data_domain, log_likelihood, need_parameters, region
from .optimise import maximise
from .twins import has_twins

HIGHEST_MOMENT = 6


def hat(target: Expr, mark: str = "hat") -> Tex:
    return Tex(rf"\{mark}{{#}}" if target.is_Symbol and "^" not in target.name else rf"\wide{mark}{{#}}", target)


def _by_lagrange(model: Declared, work: Work) -> dict[Symbol, Expr]:
    """Where the parameter space is the whole closed simplex of a table's probabilities."""
    if not are_free(model):
        return {}
    cells, n = cells_of(model), model.samples[0].size
    corners = [parameters_at([S(int(i == j)) for i in range(len(cells))], model) for j in range(len(cells))]
    for fact in (
        f for f in model.space.facts if f.has(*model.parameters)
    ):  # a linear fact holds if it does at each corner
        if (
            not hasattr(fact, "gts")
            or not all(fact.xreplace(c) == S.true for c in corners)
            or any((fact.gts - fact.lts).diff(p).has(*model.parameters) for p in model.parameters)
        ):
            return {}
    if any(p in model.space.integers for p in model.parameters):
        return {}
    work.say(
        r"Write $N_j$ for the count and $\pi_j$ for the probability of cell $j$, so that $\ell = \sum_j N_j \log \pi_j$. With a Lagrange multiplier $\nu$ for $\sum_j \pi_j = 1$,"
    ).show(Tex(r"N_j/\pi_j - \nu = 0"))
    work.say(
        r"So $\pi_j = N_j/\nu$, and adding these gives $\nu = #$. This is the maximum, since $\ell$ is concave; an empty cell gets the probability zero.",
        n,
    )
    return parameters_at([count / n for count in cells], model)


def maximum_likelihood(model: Declared, work: Work, fixed: dict[Symbol, Expr] | None = None) -> dict[Symbol, Expr]:
    """With `fixed`, over the other parameters only."""
    need_parameters(model)
    fixed = fixed or {}
    objective = log_likelihood(model, work).xreplace(fixed)
    if not fixed and (shares := _by_lagrange(model, work)):
        return shares
    facts = [f for f in (S(f.xreplace(fixed)) for f in region(model)) if f.has(*model.parameters)]
    sheet = work.aside(data_domain(model, work.dom))
    key, free = ("mle", *fixed.items(), *sheet.dom.facts), tuple(p for p in model.parameters if p not in fixed)
    try:
        if key not in model.memo:
            model.memo[key] = maximise(objective, free, facts, sheet, Tex(r"\ell")), sheet
        found, sheet = model.memo[key]
    finally:
        work.steps += sheet.steps
    for fact in (f for f in facts if is_strict(f) and not rows_in(f)):
        if is_zero(gather((fact.lhs - fact.rhs).xreplace(found), sheet.dom), sheet.dom):
            raise Absent(f"the likelihood is highest where {plain(fact)} just fails, so the supremum is not attained")
    work.conditions += [c for c in sheet.conditions if c not in work.conditions]
    work.dom = work.dom.assume(*sheet.conditions)
    return {p: one_extreme(v) for p, v in found.items()} | {p: v.xreplace(found) for p, v in fixed.items()}


def estimates(model: Declared, work: Work, fixed: dict[Symbol, Expr] | None = None) -> dict[Symbol, Expr]:
    """The MLE, or else letters that stand for it, which data turn into numbers."""
    fixed = fixed or {}
    try:
        return maximum_likelihood(model, work, fixed)
    except NoClosedForm:
        letters = {
            p: symbol(f"{p.name.replace('^', '')}_{'null' if fixed else 'hat'}")
            for p in model.parameters
            if p not in fixed
        }
        work.say(
            "This has no closed form. Write $#$ for the maximiser, which is found numerically for given data.",
            list(letters.values()),
        )
        work.estimates.update({s: (p, fixed) for p, s in letters.items()})
        work.dom = work.dom.assume(
            *(f.xreplace(letters) for f in work.dom.facts if f.has(*letters) and not model.is_random(f))
        )
        return letters | {p: v.xreplace(letters) for p, v in fixed.items()}


def one_extreme(e: Expr) -> Expr:
    """max(−min x, max x) is max |x|."""
    for m in e.atoms(Max):
        for top in (a for a in m.args if isinstance(a, Greatest) and -Least(*a.args) in m.args):
            e = e.xreplace({m: Max(top.of(Abs(top.term)), *(set(m.args) - {top, -Least(*top.args)}))})
    return e


def _refuse_spikes(model: Declared, work: Work) -> None:
    """In a mixture, one part may collapse onto an observation while the other keeps the rest likely."""
    density = model.samples[0].density
    parts, inside = Add.make_args(density.formula), density.inside(work.dom)
    for part, (centre, spread) in product(parts if len(parts) > 1 else (), permutations(model.parameters, 2)):
        rest = density.formula - part
        if (
            not rest.has(centre, spread)
            and inside.positive(rest)
            and extent(spread, model.space).lo.value == 0
            and extent(centre, model.space) == Span()
        ):
            with suppress(Stuck):
                if limit(part.xreplace({centre: density.variable}), spread, S.Zero, inside, patient=False) == oo:
                    work.say(
                        "Put $#$ equal to one observation and let $#$ tend to 0. That observation's density grows without bound, while each other stays above $#$.",
                        centre,
                        spread,
                        rest,
                    )
                    raise Absent("the likelihood is unbounded")


def mle(model: Declared, ask: Ask, work: Work) -> Answer:
    answer = Answer()
    _refuse_spikes(model, work)
    try:
        found = maximum_likelihood(model, work)
    except NoClosedForm:
        work.say("No closed form was found for this. Given data, the likelihood is maximised numerically.")
        if has_twins(list(ask.targets(model).values()), model):
            work.caveat("The maximiser is not unique, since two parameter values give the same law. One is given.")
        return Answer(implicit=True)
    if ask.of is not None:
        work.say("By the invariance of maximum likelihood, put this into $#$.", ask.of)
    for name, target in ask.targets(model).items():
        answer.put(name, target.xreplace(found), "#", hat(target))
    answer.notes = {p.name: v for p, v in found.items()}
    return answer


def solve_system(equations: list[Expr], unknowns: list[Symbol], work: Work) -> list[dict[Symbol, Expr]]:
    """All solutions, by eliminating one unknown after another."""
    if not unknowns:
        return [{}]
    for e, s in sorted(
        ((e, s) for e in equations for s in unknowns if e.has(s)),
        key=lambda p: (equations.index(p[0]), len(p[0].free_symbols)),
    ):
        try:
            found = []
            for r in roots(e, s, work.dom):
                rest = [simplify(q.xreplace({s: r}), work.dom) for q in equations if q is not e]
                found += [
                    {s: r.xreplace(more)} | more for more in solve_system(rest, [u for u in unknowns if u != s], work)
                ]
            if found:
                return found
        except (Stuck, ZeroDivisionError):
            continue
    raise NoClosedForm("the equations have no solution in closed form")


def moment_estimates(model: Declared, work: Work) -> dict[Symbol, Expr]:
    need_parameters(model)
    theta, moments = list(model.parameters), dict[Expr, Expr]()
    for k, sample in ((k, s) for k in range(1, HIGHEST_MOMENT + 1) for s in model.samples):
        if sample.censored is not None or sample.start is not None or model.paired:
            raise Stuck("the moments of a censored sample, a chain or pairs are not handled")
        if len(moments) < len(theta):
            try:
                value = expect(sample.x**k, sample.density, work)
            except Divergent:
                raise Absent(f"the moment of order {k}, which the method needs, is never finite") from None
            if depends(value, theta):
                moments[Total(sample.row**k, sample.size) / sample.size] = (
                    total(value, sample.size, work.dom) / sample.size
                )
            else:
                work.say("This is free of the parameter, so it is passed over.")
    if len(moments) < len(theta):
        raise Stuck(f"the first {HIGHEST_MOMENT} moments do not determine the parameters")
    work.say("Equate sample and population moments:").show(
        Tex(
            r",\quad ".join("#" * len(moments)),
            *(Tex("# = #", tidy(a, work.dom), tidy(b, work.dom)) for a, b in moments.items()),
        )
    )
    marks = {a: symbol(f"_moment{i}") for i, a in enumerate(moments)}
    known = work.aside(work.dom.assume(*(marks[a] > 0 for a, b in moments.items() if work.dom.positive(b))))
    found = solve_system([b - marks[a] for a, b in moments.items()], theta, known)
    truth = {marks[a]: b for a, b in moments.items()}

    def recovers(solution: dict[Symbol, Expr]) -> bool:
        """Whether the population moments give the parameter back."""
        trials = list(islice(points(work.dom, {s for b in moments.values() for s in b.atoms(Symbol)}, reach=1.5), 12))
        return all(
            np.isclose(evaluate(v.xreplace(truth), t), t[p], rtol=1e-5) for t in trials for p, v in solution.items()
        )

    good = [f for f in found if len(found) == 1 or recovers(f)]
    if len(good) != 1:
        raise Stuck("the moment equations have several solutions in the parameter space")
    work.say(
        "Solve, taking the root that lies in the parameter space." if len(found) > 1 else "Solve for $#$.",
        *[theta] * (len(found) == 1),
    )
    back = {m: a for a, m in marks.items()}
    work.require(*(c.xreplace(back) for m, b in truth.items() for c in genuine(b - m, good[0], known.dom)))
    return {p: v.xreplace(back) for p, v in good[0].items()}


def mom(model: Declared, ask: Ask, work: Work) -> Answer:
    answer = Answer()
    try:
        found = moment_estimates(model, work)
    except NoClosedForm:
        work.say("No closed form was found for this. Given data, the equations are solved numerically.")
        return Answer(implicit=True)
    for name, target in ask.targets(model).items():
        answer.put(name, target.xreplace(found), "#", hat(target, "tilde"))
    answer.notes = {p.name: v for p, v in found.items()}
    return answer
