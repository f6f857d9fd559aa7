"""The question `sufficient`: the minimal statistic, or how a given one stands to it; and Basu's theorem."""

from contextlib import suppress
from dataclasses import replace

from sympy import Expr, S, Symbol

from ..core.algebra import depends, is_zero
from ..core.answer import Answer, Ask
from ..core.errors import Stuck
from ..core.model import Declared
from ..core.nodes import Median, Order, fresh, symbol
from ..core.probe import varies
from ..core.sample import gather
from ..core.steps import Work
from ..laws.family import moving_ends
from ..laws.statistics import law_of, random_atoms
from .coarsening import as_printed, function_of
from .sufficiency import Sufficient, complete, group_of, minimal


def _invariant(statistics: list[Expr], model: Declared, work: Work) -> bool:
    c, kind = symbol("_c"), group_of(model)
    dom = work.dom.assume(c > 0)
    moved = {
        a: a + c if kind == "location" else a * c for e in statistics for a in e.atoms(Symbol) if model.is_random(a)
    }
    if kind and all(is_zero(gather(e.xreplace(moved), dom) - gather(e, dom), dom) for e in statistics):
        work.say(
            f"The model is a {kind} family in $#$, and $#$ is unchanged by a change of {kind}, so it is ancillary.",
            model.parameters[0],
            statistics,
        )
        return True
    return False


def basu(g: Expr, h: Expr, model: Declared, work: Work) -> bool:
    """Whether, for some one parameter, g is a function of a complete sufficient statistic and h is ancillary."""
    for p in model.parameters:
        part, sheet = replace(model, parameters=(p,), memo={}), work.aside()
        with suppress(Stuck):
            if (
                _invariant([h], part, sheet)
                and complete(found := minimal(part, sheet), part, sheet)
                and function_of([gather(g, sheet.dom)], found.statistics, part, sheet.dom)
            ):
                work.adopt(
                    sheet.say(
                        "Since $#$ is a function of that statistic, the two are independent by Basu's theorem.", g
                    )
                )
                return True
    return False


def _places(statistics: list[Expr], model: Declared) -> int:
    """The size of the largest sample that the statistics might give back whole, or in its order."""
    atoms = {a for e in statistics for a in random_atoms(e, model)}
    ranks = [
        a.args[2] if isinstance(a, Order) else S(int(a.name[1:] or 1)) for a in atoms if isinstance(a, Order | Symbol)
    ]
    return max(1, len(atoms) + sum(isinstance(a, Median) for a in atoms), *(int(k) for k in ranks if k.is_Integer))


def _judge(given: list[Expr], found: Sufficient, model: Declared, work: Work) -> Answer:
    answer = Answer()

    def decided(verdict: bool | None, sheet: Work, yes: str, no: str) -> bool:
        if verdict is None:
            raise Stuck("it was not decided whether one statistic is a function of the other")
        sheet.say(yes if verdict else no)
        return verdict

    def ancillary(sheet: Work) -> bool:
        if answer.fields.get("sufficient"):
            return False
        sample = model.samples[0]
        if _invariant(given, model, sheet):
            return True
        if len(given) > 1 or any(map(model.space.choices, model.parameters)):
            raise Stuck("the joint law was not derived")
        density = law_of(given[0], model, fresh("y w", model.symbols), sheet)
        free = not any(depends(e, model.parameters) for p in density.pieces for e in (p.formula, p.lo, p.hi))
        if (
            not free
            and not moving_ends(replace(sample, density=density), model)
            and not varies(density.formula, model.parameters, density.inside(sheet.dom))
        ):
            raise Stuck("the law was not shown to depend on the parameter")
        return decided(
            free,
            sheet,
            "Its law is free of the parameter, so it is ancillary.",
            "Its law depends on the parameter, so it is not ancillary.",
        )

    if found.ordered:
        raise Stuck("a statistic is not compared with the order statistics")
    answer.attempt(
        "sufficient",
        lambda s: decided(
            function_of(found.statistics, given, model, s.dom),
            s,
            "$T$ is a function of the given statistic, so that is sufficient.",
            "$T$ is no function of the given statistic, as trial samples show, so that is not sufficient.",
        ),
        work,
    )
    if answer.fields.get("sufficient"):
        answer.attempt(
            "minimal",
            lambda s: decided(
                function_of(given, found.statistics, model, s.dom),
                s,
                "It is also a function of $T$, so it is minimal.",
                "It is no function of $T$, so it is not minimal, and hence not complete.",
            ),
            work,
        )
        if "minimal" in answer.fields:
            answer.attempt("complete", lambda s: answer.fields["minimal"] and complete(found, model, s), work)
    elif "sufficient" in answer.fields:
        work.require(*(s.size >= _places(given, model) + 1 for s in model.samples[:1] if s.size.is_Symbol))
        answer.put("minimal", False)
    answer.attempt("ancillary", ancillary, work)
    if False in answer.fields.values() and any(s.covariates for s in model.samples):
        work.caveat(
            "Each negative answer is for covariates in general. For special ones, such as equal values, put them in the model line."
        )
    if answer.fields.get("ancillary"):
        answer.put("complete", False)
    return answer


def sufficient(model: Declared, ask: Ask, work: Work) -> Answer:
    found = minimal(model, work)
    if not found.ordered:
        work.say(
            "Call it $T$. The ratio of the likelihoods of two samples is free of the parameter only if they have the same $T$, so $T$ is minimal."
        )
    if ask.of is not None:
        return _judge(
            [gather(e, work.dom) for e in (ask.of if isinstance(ask.of, list) else [ask.of])], found, model, work
        )
    answer = Answer(finished={"statistic"}).put("statistic", [as_printed(t, work.dom) for t in found.statistics], "T")
    answer.attempt("complete", lambda sheet: complete(found, model, sheet), work)
    return answer
