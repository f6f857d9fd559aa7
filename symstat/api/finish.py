"""From a derived answer to a stated one: tuning, limits, final form, and the conditions that keep it defined."""

from collections.abc import Iterator
from typing import Any

from sympy import Basic, Derivative, DiracDelta, Expr, Max, Min, Mul, Ne, Piecewise, S, Symbol, log
from sympy.core.relational import Relational

from ..core.algebra import powers
from ..core.answer import Answer
from ..core.domain import Domain
from ..core.errors import InputError, Stuck
from ..core.limits import limit
from ..core.model import Declared, Density
from ..core.nodes import Ind, Law, Reducer, Weight, is_strict
from ..core.sample import gather
from ..core.solve import roots, solved
from ..core.steps import Tex, Work, nonnegative, nonzero, positive
from ..core.tidy import simplify, size, tidy
from ..notation.reader import expression
from ..notation.tokens import normalise
from ..notation.vocabulary import Scope
from ..questions.optimise import maximise
from .arguments import suggest


def chosen_field(answer: Answer, given: dict[str, Any]) -> str:
    name = given.get("field") or (
        "value" if "value" in answer.fields else next(iter(answer.fields)) if len(answer.fields) == 1 else ""
    )
    if name in answer.missing:
        raise Stuck(f"`{name}` was not found: {answer.missing[name][1]}")
    if name not in answer.fields:
        raise InputError(f"say which `field` is meant; {suggest(name, answer.fields)}")
    return name


def tune(answer: Answer, given: dict[str, Any], model: Declared, scope: Scope, work: Work) -> None:
    """Optimises a field in a symbol, or makes it zero, and gives the other fields at that value."""
    for verb in (v for v in ("minimise", "maximise", "solve") if v in given):
        usual = {"field": "bias" if verb == "solve" else "mse"} if "mse" in answer.fields else {}
        s, name = expression(str(given[verb]), scope), chosen_field(answer, usual | given)
        e = simplify(gather(answer.fields[name], work.dom), work.dom)
        if not s.is_Symbol or not e.has(s):
            raise InputError(f"`{verb}` must name a symbol that `{name}` holds")
        facts = [
            f for f in (model.space if s in model.parameters else work.dom).facts if f.has(s) and not model.is_random(f)
        ]
        sheet = work.aside(work.dom.without(s))
        sheet.say(
            f"Now {verb} $# = #$ in $#${', which is to maximise $-g$' * (verb == 'minimise')}.".replace(
                "solve $# = #$", "solve $# = # = 0$"
            ),
            Tex("g = #", answer.labels[name])
            if name in answer.labels and verb != "solve"
            else answer.labels.get(name, Tex("g")),
            tidy(e, work.dom),
            s,
        )
        if verb == "solve":
            found = [
                r
                for r in roots(e, s, work.dom)
                if all(sheet.dom.decide(S(f.xreplace({s: r}))) is not False for f in facts)
            ]
            if len(found) != 1:
                raise Stuck(f"the equation has {len(found)} solutions in closed form")
            best = found[0]
        else:
            best = maximise(
                e if verb == "maximise" else -e, (s,), facts, sheet, Tex("g" if verb == "maximise" else "(-g)")
            )[s]
        work.conditions = [c.xreplace({s: best}) for c in work.conditions]
        work.adopt(sheet)
        answer.fields = {s.name: best} | {
            k: v.xreplace({s: best}) if isinstance(v, Basic) else v for k, v in answer.fields.items()
        }
        answer.labels[s.name] = Tex("#", s)


def take_limit(answer: Answer, text: str, scope: Scope, work: Work) -> None:
    name, arrow, end = normalise(text).partition("->")
    if not arrow:
        raise InputError("write `limit` as `n -> oo`")
    s, to = expression(name, scope), expression(end, scope)
    work.say(r"Now let $# \to #$.", s, to)

    def eventually(e: Expr, sheet: Work) -> Expr:
        dom = sheet.dom
        for c in sorted(
            {c for p in e.atoms(Piecewise) for _, c in p.args if hasattr(c, "gts") and c.has(s)}
            | {a >= b for m in e.atoms(Max, Min) for a in m.args for b in m.args if a != b and m.has(s)},
            key=str,
        ):
            side = dom.signs(limit(c.gts - c.lts, s, to, sheet.dom))
            dom = dom.assume(c if side == {1} else ~c if side == {-1} else S.true)
        return limit(simplify(e, dom), s, to, dom)

    if answer.density is not None:  # the support moves too, and the law may lose its name
        v, ends = answer.density.variable, [limit(end, s, to, work.dom) for end in answer.density.ends(work.dom)]
        if len(answer.density.pieces) > 1 or ends[0] == ends[1]:
            raise Stuck("the limit of this law has no density of the same kind")
        work.dom = answer.density.inside(work.dom)
        answer.density = Density.on(v, S.One, ends[0], ends[1], answer.density.discrete)
        answer.fields.pop("law", None)
    for key, e in list(answer.fields.items()):
        if isinstance(e, Expr) and not isinstance(e, Law):
            del answer.fields[key]
            answer.attempt(key, lambda sheet: eventually(e, sheet), work)
    if answer.fields.get("density") == 0:
        raise Stuck("the density tends to zero at each point, so the limit law has none")
    work.conditions = [c for c in work.conditions if not c.has(s)]


def _needs(e: Basic, own: set[Symbol]) -> Iterator[Basic]:
    """What must hold for e to be a real number."""
    if isinstance(e, Piecewise) and own and e.args[0].cond.has(*own):  # the pieces of a density
        yield from (c for value, _ in e.args for c in _needs(value, own) if isinstance(c, Ne))
    if isinstance(e, Reducer | Piecewise | Ind | Law | Weight):
        return
    if e.is_Pow and not e.base.is_number:
        if e.exp.is_negative:
            yield (nonzero if e.exp.is_Integer else positive)(e.base)
        elif e.exp.is_Rational and not e.exp.is_Integer:
            yield nonnegative(e.base)
    if isinstance(e, log):
        yield positive(e.args[0])
    for arg in e.args:
        yield from _needs(arg, own)


def _apart(condition: Basic, dom: Domain) -> list[Basic]:
    """A product of factors that are never negative is positive where each of them is."""
    bases = powers(condition.gts - condition.lts, dom) if is_strict(condition) else {}
    return list(map(positive, bases)) if len(bases) > 1 and all(map(dom.nonnegative, bases)) else [condition]


def _stated(condition: Basic, dom: Domain) -> Basic:
    """As `a > b` or as `a - b > 0`, whichever is shorter."""
    moved = solved(condition, dom)
    if not (isinstance(moved, Relational) and moved.has(Reducer)):
        return moved
    gap = tidy(moved.lhs - moved.rhs, dom)
    gap = Mul(*(f for f in Mul.make_args(gap) if not dom.positive(f)))
    return min(tidy(moved, dom), moved.func(gap, 0, evaluate=False), key=size)


def finish(answer: Answer, work: Work, stated: Domain, model: Declared) -> list[Basic]:
    """Puts each field in its final form, and returns the conditions under which all of them hold."""
    dom = (
        answer.density.inside(work.dom)
        if answer.density is not None and answer.density.variable not in model.parameters
        else work.dom
    )
    for name, value in answer.fields.items():
        if name not in answer.finished and not isinstance(value, bool):
            answer.fields[name] = (
                [tidy(v, dom) for v in value]
                if isinstance(value, list)
                else min((tidy(v, dom) for v in dict.fromkeys((value, model.recounted(value)))), key=size)
            )
        if isinstance(value, Basic) and answer.fields[name].has(
            S.NaN, S.ComplexInfinity, S.ImaginaryUnit, DiracDelta, Derivative
        ):
            raise Stuck(f"the formula for `{name}` is not defined")
    if answer.density is not None and not answer.implicit:
        answer.on(answer.density, answer.notes.get("scale", S.One))
    own = {answer.density.variable} if answer.density is not None else set()
    needed = list(work.conditions)
    for value in (v for v in answer.fields.values() if isinstance(v, Basic)):
        for c in (c for c in _needs(value, own) if not dom.decide(c)):
            c = gather(c, dom)
            single = any(
                s in c.free_symbols and sample.size != 1
                for sample in model.samples
                for s in (sample.x, *sample.covariates)
            )
            if not c.has(*own) and not single and c not in (S.true, S.false) and dom.decide(c) is None:
                needed.append(c)
    kept: list[Basic] = []
    for c in dict.fromkeys(part for whole in needed for part in _apart(whole, stated)):
        if c is not S.true and stated.assume(*kept).decide(c) is None:
            kept = [k for k in kept if stated.assume(c).decide(k) is None] + [c]
    work.dom = work.dom.assume(*kept)
    return list(dict.fromkeys([*(_stated(c, stated) for c in kept), *answer.conditions]))
