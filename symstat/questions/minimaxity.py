"""Minimax rules, from constant risk or a limit of Bayes rules."""

from contextlib import suppress
from dataclasses import replace
from itertools import product

from sympy import Expr, S, Symbol, oo

from ..core.algebra import collect, depends, is_zero
from ..core.answer import Answer, Ask
from ..core.errors import Absent, Stuck
from ..core.limits import limit
from ..core.model import Declared
from ..core.nodes import symbol
from ..core.probe import varies
from ..core.sample import gather
from ..core.solve import solved
from ..core.steps import Tex, Work, nonzero
from ..core.tidy import simplify, size, tidy
from ..laws.moments import expectation
from ..laws.statistics import random_atoms
from .decisions import action, bayes_risk, loss_of, target_of
from .estimation import solve_system
from .evidence import prior_constant
from .posterior import from_posterior


def _constants(ask: Ask, model: Declared) -> list[Symbol]:
    return sorted({s for d in ask.prior.layers for s in d.free_symbols} - model.symbols, key=str)


def _limit_of_bayes_rules(rule: Expr, loss: Expr, model: Declared, ask: Ask, work: Work) -> tuple[Expr, Expr]:
    """A rule of constant risk is minimax if Bayes risks tend to that constant."""
    average = bayes_risk(model, replace(ask, estimator=None), work).fields["value"]
    own = _constants(ask, model)
    for ends in product((None, oo, S.Zero), repeat=len(own)):
        sheet, moved, reached = work.aside(), rule, average
        with suppress(Stuck, Absent, ZeroDivisionError):
            for s, end in zip(own, ends, strict=True):
                if end is not None and not work.dom.spans(s)[0].lo.value <= end <= work.dom.spans(s)[0].hi.value:
                    raise Stuck("that is no end of the range")
                moved, reached = (
                    e if end is None else limit(simplify(e, work.dom), s, end, work.dom, patient=False)
                    for e in (moved, reached)
                )
            if not (moved + reached).has(oo, -oo, S.NaN, *own) and is_zero(
                expectation(loss.xreplace({ask.d: moved}), model, sheet) - reached, sheet.dom
            ):
                work.adopt(sheet)
                work.say(
                    r"As $#$, the Bayes risk tends to $#$, which is the constant risk of $#$. So that rule is minimax.",
                    [Tex(r"# \to #", s, e) for s, e in zip(own, ends, strict=True) if e is not None],
                    tidy(reached, work.dom),
                    tidy(moved, work.dom),
                )
                return moved, reached
    raise Stuck("neither the Bayes rule of this prior nor a limit of such rules has constant risk")


def _equaliser(risk: Expr, model: Declared, ask: Ask, work: Work) -> dict[Symbol, Expr]:
    """The constants of a prior at which the risk of its Bayes rule is free of the parameter."""
    own = _constants(ask, model)
    terms = collect(risk, model.parameters, work.dom)
    equations = [c for t, c in terms.items() if t != 1]
    with suppress(Stuck):
        for found in solve_system(equations, own, work.aside()) if len(equations) == len(own) else ():
            if all(work.dom.decide(S(f.xreplace(found))) for f in work.dom.facts if f.has(*own)):
                return found
    return {}


def minimax(model: Declared, ask: Ask, work: Work) -> Answer:
    """A Bayes rule with constant risk is minimax, and its risk is the minimax risk."""
    target = target_of(model, ask)
    loss, sheet = loss_of(ask, target), work.aside()
    try:
        prior_constant(ask.prior, work)
    except Absent:
        raise Stuck(
            "the argument needs a proper prior; leave `prior` out to try conjugate ones and their limit"
        ) from None
    rule = from_posterior(lambda post, s: action(target, ask, post, s), target, model, ask.prior, sheet)
    work.steps += sheet.steps
    value = expectation(loss.xreplace({ask.d: rule}), model, work)
    if is_bayes := not depends(value, model.parameters):
        work.say("This Bayes rule has constant risk, so it is minimax and that constant is the minimax risk.")
    elif level := _equaliser(value, model, ask, work):
        rule, value, is_bayes = rule.xreplace(level), simplify(value.xreplace(level), work.dom), True
        work.say(
            "This risk is constant when $#$. A Bayes rule with constant risk is minimax.",
            [Tex("# = #", s, tidy(v, work.dom)) for s, v in level.items()],
        )
    else:
        rule, value = _limit_of_bayes_rules(rule, loss, model, ask, work)
    answer = Answer(notes={"estimator": rule}).put("value", value, r"\inf \sup R")
    work.say("The minimax rule is").show(Tex(r"\delta"), tidy(rule, work.dom))

    def is_minimax(s: Work) -> bool:
        if is_zero(gap := gather(ask.estimator - rule, s.dom), s.dom):
            return True
        if is_bayes and varies(ask.estimator - rule, (), s.dom) and s.dom.positive(loss.diff(ask.d, 2)):
            marks = {a: symbol(f"_r{i}") for i, a in enumerate(random_atoms(gap, model))}
            weights = [simplify(c, s.dom) for c in collect(gap.xreplace(marks), marks.values(), s.dom).values()]
            if not any(map(s.dom.nonzero, weights)):  # for some constants the two rules may be one
                answer.conditions.append(solved(nonzero(min(weights, key=size)), s.dom))
            s.say(
                "The loss is strictly convex, so the Bayes rule is unique and is the only minimax rule. The given estimator differs from it."
            )
            return False
        excess = simplify(expectation(loss.xreplace({ask.d: ask.estimator}), model, s) - value, s.dom)
        if s.dom.nonnegative(-excess):
            s.say("The given estimator's risk never exceeds that.")
            return True
        if s.dom.positive(excess) or any(
            limit(excess, p, b.value, s.dom) == oo for p in model.parameters for b in s.dom.spans(p)[0]
        ):
            s.say(
                "The given estimator's risk exceeds that by $#$, which is positive for some parameter values.",
                tidy(excess, s.dom),
            )
            return False
        raise Stuck("the two rules were not compared")

    if ask.estimator is not None:
        answer.attempt("minimax", is_minimax, work)
    return answer
