"""A null and an alternative, as the boundary between them and the side that the alternative lies on."""

from dataclasses import dataclass

from sympy import And, Eq, Expr, Ge, Gt, Ne, S, Symbol, ordered
from sympy.core.relational import Relational

from ..core.answer import Ask
from ..core.errors import InputError, Stuck
from ..core.model import Declared
from ..core.nodes import parts_of
from ..core.ring import factors
from ..core.solve import roots
from ..core.steps import Work


@dataclass(frozen=True)
class Hypotheses:
    gaps: list[Expr]  # what the null sets to zero, at its boundary
    fixed: dict[Symbol, Expr]  # that boundary, solved for some parameters
    side: int  # the sign of the first gap under the alternative, or 0 for both
    simple: bool  # whether the null is an equality
    adjoining: bool  # whether the alternative reaches that boundary


def read_hypotheses(model: Declared, ask: Ask, work: Work) -> Hypotheses:
    claims, theta = (
        [c if c.lhs.has(*model.parameters) else c.reversed for c in ordered(parts_of(ask.null))],
        model.parameters,
    )
    if len(claims) > 1 and not all(isinstance(c, Eq) for c in claims):
        raise Stuck("a null hypothesis with several inequalities is not handled")
    if any(isinstance(c, Ne) for c in claims):
        raise InputError("the null must hold its boundary, as `mu = 0` or `mu <= 0` do; were the hypotheses swapped?")
    gaps, fixed = [c.lhs - c.rhs for c in claims], dict[Symbol, Expr]()
    for c in claims:
        p = next(p for p in sorted(theta, key=lambda p: not c.lhs.has(p)) if (c.lhs - c.rhs).xreplace(fixed).has(p))
        if (
            len(
                found := roots((c.lhs - c.rhs).xreplace(fixed), p, work.dom)
                or roots((c.lhs - c.rhs).xreplace(fixed), p, work.dom.without(p))
            )
            != 1
        ):
            raise Stuck("the null hypothesis could not be solved for a parameter")
        slope = S((c.lhs - c.rhs).xreplace(fixed).diff(p).xreplace({p: found[0]}))
        if slope == 0 or any(k > 0 and f.has(*theta) and not work.dom.nonzero(f) for f, k in factors(slope)[1]):
            raise Stuck(
                "the null hypothesis has several branches, or a flat point; write it as a value for a parameter"
            )
        fixed = {q: v.xreplace({p: found[0]}) for q, v in fixed.items()} | {p: found[0]}
    inside = [S(f.xreplace(fixed)) for f in work.dom.facts if f.has(*fixed) and not model.is_random(f)]
    if (
        any(S(f.xreplace(fixed)) is S.false for f in model.space.facts)
        and isinstance(claims[0], Eq)
        or model.space.decide(ask.null) is False
    ):
        raise InputError("the null hypothesis lies outside the parameter space")
    work.dom = work.dom.assume(*(f for f in inside if f is not S.false and not f.has(*theta)))
    other = ask.alternative if ask.alternative is not None else claims[0].negated
    side, adjoining = 0, True
    compound = len(claims) > 1 or not isinstance(other, Relational)
    if compound and ask.alternative is not None and not all(isinstance(c, Ne) for c in other.atoms(Relational)):
        raise Stuck("the alternative must be one relation, or all that the null leaves")
    if len(claims) == 1 and isinstance(other, Relational):
        other = other if other.lhs.has(*theta) else other.reversed
        side = (
            work.dom.direction(other.rhs - claims[0].rhs)
            if isinstance(other, Eq)
            else 0
            if isinstance(other, Ne)
            else 1
            if isinstance(other, Gt | Ge)
            else -1
        )
        if isinstance(other, Eq) and not side:
            raise InputError(
                f'say which of the two values is the larger, as in assume = "{other.rhs} > {claims[0].rhs}"'
            )
        if other.lhs != claims[0].lhs:
            raise Stuck("the two hypotheses are about different functions of the parameters")
        own = 0 if isinstance(claims[0], Eq) else 1 if isinstance(claims[0], Gt | Ge) else -1
        if (
            own
            and own * side >= 0
            and not isinstance(other, Ne)
            or side
            and work.dom.negative(side * (other.rhs - claims[0].rhs))
        ):
            raise InputError("the two hypotheses overlap; the alternative must lie wholly outside the null")
        side, adjoining = side or -own, other.rhs == claims[0].rhs
    separate = any(p in model.space.integers or model.space.choices(p) for p in fixed)
    if separate and (
        not side
        or claims[0].rel_op in "<>"
        or not all(
            v.is_Symbol
            or model.space.decide(And(*(S(f.xreplace(fixed)) for f in model.space.facts if f.has(p))))
            and (p not in model.space.integers or v.is_integer)
            for p, v in fixed.items()
        )
    ):
        raise Stuck(
            "where the parameter takes separate values, give a one-sided alternative, and a null that ends at one of those values"
        )
    if not side and len(claims) == 1 and S.false in inside:  # at an edge of the space there is one side only
        side = work.dom.direction(gaps[0])
    return Hypotheses(gaps, fixed, side, isinstance(claims[0], Eq), adjoining)
