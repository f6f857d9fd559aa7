"""Whether different parameter values always give different laws."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, product

from sympy import Add, Basic, Expr, Gt, Matrix, Rational, S, Symbol, exp

from ..core.algebra import collect, depends, is_zero
from ..core.answer import Answer, Ask
from ..core.calculus import unbroken
from ..core.errors import Absent, Stuck
from ..core.model import Declared, Sample
from ..core.nodes import symbol
from ..core.probe import points
from ..core.sample import total
from ..core.solve import roots
from ..core.steps import Tex, Work
from ..core.tidy import simplify, tidy
from ..laws.expectation import expect
from ..laws.family import moving_ends, split
from ..laws.quantiles import quantile
from .information import interior
from .likelihood import need_parameters
from .twins import mirrored

MOST_STATISTICS = 4


def _features(model: Declared, work: Work) -> Iterator[list[Expr]]:
    """Growing lists of numbers that the law determines: natural parameters, ends, heights, moments, quantiles."""
    found: list[Expr] = []
    for s in model.samples:
        parts = split(s, model)
        found += [end for _, end, _ in moving_ends(s, model)] + ([] if parts.mixed else parts.natural)
        found += [p.formula.xreplace({s.x: p.lo}) for p in s.density.pieces if p.discrete and p.lo.is_finite]
        found += [
            r
            for t in parts.mixed
            if len(parts.mixed) == 1 and type(t).__name__ == "Abs"
            for r in roots(t, s.x, work.dom)
        ]
    yield found
    for k, s in product((1, 2, 3), model.samples):
        sheet = work.aside()
        sheet.patient = False
        try:
            value = expect(s.x**k, s.density, sheet)
        except (Stuck, Absent):
            break
        if not sheet.conditions and s.is_iid:
            found = [*found, value]
            yield found
    for p, s in product((S.Half, S.One / 4, 1 - exp(-1)), model.samples):  # at the last, the cumulative hazard is 1
        sheet = work.aside()
        sheet.patient = False
        with suppress(Stuck):
            value = quantile(s.density, p, sheet)
            if not sheet.conditions and s.is_iid:
                found = [*found, value]
                yield found


def _determined(features: list[Expr], model: Declared, work: Work) -> bool:
    """Eliminates one parameter after another, each from a feature that is one-to-one in it."""
    left, used = list(model.parameters), list[Expr]()
    equations = [(f, f - symbol(f"_feature{i}")) for i, f in enumerate(features)]
    while left:
        options = [
            (f, e, p)
            for f, e in equations
            for p in left
            if e.has(p)
            and len(work.dom.signs(e.diff(p))) == 1
            and work.dom.nonzero(e.diff(p))
            and unbroken(f, p, work.dom)
        ]
        for f, e, p in sorted(options, key=lambda o: len(o[1].free_symbols & set(left))):
            alone = not depends(e, set(left) - {p})
            try:
                found = [p] if alone else roots(e, p, work.dom)
            except Stuck:
                continue
            if len(found) == 1:
                values = {symbol(f"_feature{i}"): g for i, g in enumerate(features)}
                rest = [(g, simplify(q.xreplace({p: found[0]}), work.dom)) for g, q in equations if q is not e]
                work.dom = work.dom.assume(
                    *(m * work.dom.direction(g) > 0 for m, g in values.items() if len(work.dom.signs(g)) == 1)
                )
                equations, left, used = rest, [q for q in left if q != p], [*used, f]
                break
        else:
            return False
    work.say(
        "The law determines $#$, from which $#$ can be recovered uniquely.",
        [tidy(f, work.dom) for f in used],
        list(model.parameters),
    )
    return True


def _twins(here: dict[Symbol, Expr], features: list[Expr], model: Declared, work: Work) -> Iterator[dict[Symbol, Expr]]:
    """Other points that may give the same law."""
    theta = model.parameters
    yield from mirrored(here)
    for p, q in product(theta, repeat=2):
        moved = here | ({q: here[q] * Rational(11, 10)} if p != q else {})
        yield moved
        for f in (f for f in features if f.has(p)):
            try:
                yield from (
                    moved | {p: r}
                    for r in roots(
                        f.xreplace({s: v for s, v in moved.items() if s != p}) - f.xreplace(here),
                        p,
                        work.dom.without(*theta),
                    )
                )
            except (Stuck, ZeroDivisionError):
                continue


def _varied(sample: Sample, model: Declared, work: Work) -> list[Basic]:
    """That the covariates leave the statistics linearly independent: their Gram determinant is positive."""
    columns = [collect(t, [sample.x], work.dom) for t in split(sample, model).statistic]
    if len(columns) > MOST_STATISTICS:
        raise Stuck(f"the rank of more than {MOST_STATISTICS} sums over the covariates is not written out")
    gram = Matrix(
        [
            [total(Add(*(c * b.get(t, 0) for t, c in a.items())), sample.size, work.dom) for a in columns]
            for b in columns
        ]
    )
    if not columns or work.dom.positive(volume := gram.det(method="berkowitz")):
        return []
    work.say("The covariates must be varied enough that the sums in the likelihood are linearly independent.")
    return [Gt(tidy(volume, work.dom), 0, evaluate=False)]


def identifiable(model: Declared, _: Ask, work: Work) -> Answer:
    need_parameters(model)
    sample = model.samples[0]
    if sample.covariates and sample.size.is_Integer and sample.size < len(model.parameters):
        raise Stuck("with covariates, fewer observations than parameters are not judged")
    if sample.censored is not None and (
        len(sample.density.pieces) > 1 or sample.density.discrete and len(model.parameters) > 1
    ):
        raise Stuck("what the censoring leaves of this law was not shown to determine the parameters")
    edges = interior(model) if len(model.parameters) > 1 else []  # there, one parameter may hide another
    edges += [c for s in model.samples if s.covariates for c in _varied(s, model, work)]
    stages = _features(model, work)
    features = next(stages)
    if _determined(features, model, work):
        return Answer(conditions=edges).put("value", True)
    for point in islice(points(work.dom, model.parameters), 4):
        here = {p: Rational(f"{float(point[p]):.1f}") for p in model.parameters}
        for twin in _twins(here, features, model, work):
            allowed = all(
                work.dom.decide(S(f.xreplace(at))) for f in model.space.facts if f.has(*here) for at in (here, twin)
            )
            allowed = allowed and all(twin[p].is_integer for p in model.parameters if p in model.space.integers)
            if twin != here and allowed and all(
                is_zero(a.xreplace(here) - a.xreplace(twin), p.inside(s.x, work.dom.without(*here)) if not depends(p.lo - p.hi, here) else work.dom) if a.is_finite is not False else True
                for s in model.samples for p in s.density.pieces for a in (p.lo, p.hi, p.formula)
            ):  # fmt: skip
                work.say(
                    "The parameter values $#$ and $#$ give the same density.",
                    *([Tex("# = #", p, v) for p, v in at.items()] for at in (here, twin)),
                )
                return Answer(notes={f"{i}{p}": at[p] for i, at in enumerate((here, twin)) for p in here}).put(
                    "value", False
                )
    if any(_determined(more, model, work) for more in stages):
        return Answer(conditions=edges).put("value", True)
    raise Stuck("no feature of the law was found that gives the parameter back, and no two values with the same law")
