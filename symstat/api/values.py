"""Answers and conditions at the values that the user gave."""

from collections.abc import Collection
from typing import Any

import numpy as np
from sympy import Basic, Expr, Ne, Rational, S, Symbol

from ..core.answer import Answer, Ask
from ..core.domain import Domain
from ..core.errors import InputError, Stuck
from ..core.evaluate import Point, evaluate, precisely
from ..core.model import Declared
from ..core.nodes import Law, Reducer, closure, is_strict, outermost
from ..core.sample import gather
from ..core.steps import Work
from ..notation.printer import plain
from ..questions.likelihood import region


def value_of(e: Any, point: Point, model: Declared) -> Any:
    """A float or a truth value, or None if something in e has no value."""
    if not isinstance(e, Basic) or isinstance(e, Law) or not point:
        return None
    e = gather(e, model.dom) if any(isinstance(key, Reducer) for key in point) else e
    try:
        value = (
            ~np.isclose(evaluate(e.lhs, point), evaluate(e.rhs, point), 1e-12, 1e-300)
            if isinstance(e, Ne)
            else evaluate(e, point)
        )
    except (KeyError, Stuck):
        return None
    if np.ndim(value):
        return None
    if not isinstance(e, Expr):
        return bool(value)
    exact = precisely(e, point)
    return float(value) if np.isnan(exact) else exact


def _everywhere(name: str, answer: Answer, point: Point, model: Declared) -> Any:
    """The value of a field. The formula for a density or a distribution function holds on the support only."""
    e = answer.fields[name]
    if name == "cdf" and (x := model.samples[0].x) in point:
        last = value_of(model.samples[0].density.last_value(x), point, model)
        return None if last is None else 0.0 if last == -np.inf else value_of(e, point | {x: last}, model)
    value = value_of(e, point, model)
    if name == "density" and value is not None and answer.support is not None:
        inside, whole = value_of(closure(answer.support), point, model), value_of(answer.lattice, point, model) or 0
        return None if inside is None else value if inside and abs(whole - round(whole)) < 1e-9 else 0.0
    return value


def values_of(answer: Answer, point: Point, model: Declared) -> dict[str, Any]:
    found = {
        name: [value_of(v, point, model) for v in e] if isinstance(e, list) else _everywhere(name, answer, point, model)
        for name, e in answer.fields.items()
    }
    return {name: v for name, v in found.items() if v is not None and not (isinstance(v, list) and None in v)}


def confirm_possible(model: Declared, point: Point) -> None:
    """Refuses data that no parameter value could have given."""
    if all(s.row in point for s in model.samples):
        dom = Domain(integers=model.space.integers)
        for fact in region(model):
            parts = [
                a
                for a in (*outermost(fact, Reducer), *fact.free_symbols)
                if a.atoms(Symbol) <= point.keys() - set(model.parameters)
            ]
            known = S(
                fact.xreplace(
                    {
                        a: Rational(f"{float(evaluate(a, point)):.12g}")
                        for a in parts
                        if np.ndim(evaluate(a, point)) == 0
                    }
                )
            )
            if dom.decide(known) is False:
                raise InputError(
                    f"no parameter value could have given these data: {plain(fact)} cannot hold with the rest"
                )
            dom = dom.assume(known)


def confirm_values(
    traits: Collection[str], ask: Ask, answer: Answer, values: dict[str, Any], point: Point, model: Declared, work: Work
) -> None:
    """On some data, such as ties, a formula gives no number, or one that is of no use."""
    for name, value in values.items():
        if isinstance(value, float) and (np.isnan(value) or np.isinf(value) and "estimate" in traits):
            raise Stuck(f"the formula for `{name}` has no finite value for these data")
    if "interval" in traits and values.get("lower", 0) == values.get("upper", 1):
        raise Stuck("for these data the estimated spread is zero, so the method gives an interval of no width")
    if "interval" in traits and values.get("lower", -np.inf) > values.get("upper", np.inf):
        raise Stuck("for these data the formulas for the two ends cross, so the set is no bounded interval")
    if "interval" in traits and (p := ask.target(model)) in model.parameters:
        for fact in (f for f in model.space.facts if f.free_symbols == {p} and hasattr(f, "gts")):
            if any(value_of(fact, {p: values[end]}, model) is False for end in ("lower", "upper") if end in values):
                work.caveat(
                    "For these data the interval reaches outside the range $#$; its ends are not clipped.", fact
                )
    best = {p: value_of(answer.notes.get(p.name, answer.fields.get(p.name)), point, model) for p in model.parameters}
    for fact in model.space.facts if "estimate" in traits and None not in best.values() else ():
        if not (fact.has(*best) and hasattr(fact, "gts") and value_of(fact, point | best, model) is False):
            continue
        if "maximum" in traits and is_strict(fact):
            raise Stuck(
                f"for these data the formula breaks {plain(fact)}: the likelihood is highest at an edge that is not allowed"
            )
        if "maximum" not in traits:
            work.caveat(
                "For these data the estimate breaks $#$; the method does not keep to the parameter space.", fact
            )
