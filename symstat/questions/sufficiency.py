"""The minimal sufficient statistic, and whether it is complete."""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement, islice
from typing import Any

import numpy as np
from sympy import Abs, Add, Basic, Expr, Max, Min, Mul, S, Symbol, floor, oo, sign

from ..core.algebra import depends, is_zero
from ..core.errors import Absent, Stuck
from ..core.evaluate import evaluate
from ..core.limits import limit
from ..core.model import Declared
from ..core.nodes import ALL_ORDERED, Greatest, Ind, Least, Reducer, put, row
from ..core.probe import points, rank, varies
from ..core.sample import total
from ..core.solve import as_bound, extent
from ..core.steps import Tex, Work
from ..core.tidy import simplify, tidy
from ..laws.family import log_density, moving_ends, relations, split
from ..laws.moments import expectation
from ..laws.transform import as_table
from ..numeric.grid import discretise
from .coarsening import as_printed
from .likelihood import data_domain, log_likelihood, need_parameters, support_facts


def with_tables(model: Declared) -> Declared:
    """On a short finite support, terms that mix x and θ come apart through indicators."""
    if not any(split(s, model).mixed and s.density.discrete for s in model.samples):
        return model
    return replace(model, samples=tuple(replace(s, density=as_table(s.density)) for s in model.samples), memo={})


@dataclass(frozen=True)
class Sufficient:
    sums: list[Expr]
    natural: list[Expr]
    extremes: list[Expr]
    ordered: bool  # nothing less than the order statistics will do

    @property
    def statistics(self) -> list[Expr]:
        return [ALL_ORDERED] if self.ordered else [*self.extremes, *self.sums]


def _extremes(model: Declared) -> list[Expr]:
    """The statistics through which the data bound the parameters. Two bounds on one side make one statistic."""
    facts = support_facts(model)
    found = [f.lts if model.is_random(f.lts) else f.gts for f in facts]
    if any(f.has(p) and p in model.space.integers for f in facts for p in model.parameters) and not all(
        s.density.discrete for s in model.samples
    ):
        raise Stuck(
            "the parameter is a whole number, so only a rounded extreme matters; that statistic was not derived"
        )
    x, free = model.samples[0].x, model.space.assume(*(f for f in model.dom.facts if not model.is_random(f)))
    groups: dict[Any, list[tuple[Basic, Expr, Expr]]] = {}
    for f, r in zip(facts, found, strict=True):
        theta, *more = (p for p in model.parameters if f.has(p))
        if more and len(model.samples) > 1:
            raise Stuck("an end of the support holds several parameters, and the two samples' extremes were not joined")
        if more or sum(g.has(theta) for g in facts) == 1:
            groups[f] = [(f, r, r)]
        else:
            side, (end, _) = as_bound(f.xreplace({r: x}), theta, free)
            groups.setdefault((theta, side), []).append((f, r, end))
    statistics = []
    for key, ((f, r, _), *others) in groups.items():
        if others:
            statistics.append(_tightest([bound[1:] for bound in groups[key]], key[0], key[1], model))
        else:
            statistics.append(_clipped(r, f.gts if f.lts == r else f.lts, 1 if f.lts == r else -1, model))
    return statistics


def _tightest(bounds: list[tuple[Expr, Expr]], theta: Symbol, side: int, model: Declared) -> Expr:
    """Of several bounds on one side of a parameter: each is an extreme, and a function of x to take at it."""
    sample, kind = model.samples[0], Max if side > 0 else Min
    terms = {r.term if isinstance(r, Reducer) else row(r) for r, _ in bounds}
    if len(terms) > 1 or len(model.samples) > 1:
        return _clipped(kind(*(end.xreplace({sample.x: r}) for r, end in bounds)), theta, side, model)
    a, b = (end.xreplace({sample.x: next(iter(terms))}) for _, end in bounds)
    whole = (Greatest if side > 0 or a == -b else Least)(Abs(b) if a == -b else kind(a, b), sample.size)
    return _clipped(whole, theta, side, model) if a != -b or side > 0 else whole


def _clipped(extreme: Expr, end: Expr, side: int, model: Declared) -> Expr:
    """An extreme tells nothing once it is inside the nearest that its end of the support can come."""
    theta, dom = [p for p in model.parameters if end.has(p)], data_domain(model, model.dom)
    if len(theta) != 1 or not (way := model.dom.direction(end.diff(theta[0]))):
        return extreme
    last = extent(theta[0], model.space)[way * side < 0].value
    nearest = last if depends(last, model.parameters) else limit(end, theta[0], last, model.dom)
    if (
        depends(nearest, model.parameters)
        or dom.at_most(side * nearest, side * extreme)
        or model.dom.at_most(side * nearest, side * extreme)
    ):
        return extreme
    return (Max if side > 0 else Min)(extreme, nearest)


def _folds(model: Declared) -> bool:
    """Whether the likelihood ratios retrace their path as x grows, so that two values of x tell the same."""
    sample = model.samples[0]
    point = next(points(model.dom, model.symbols))
    others = islice(
        points(model.dom, model.symbols, {s: point[s] for s in model.symbols - {*model.parameters}}, seed=1), 8
    )
    x = discretise(sample.density, point).quantile(np.linspace(0.001, 0.999, 2000))
    first, *rest = (evaluate(log_density(sample, model), p | {sample.x: x}) for p in (point, *others))
    path = np.nan_to_num(np.array(rest) - first, posinf=0, neginf=0).T
    moves = np.diff(path, axis=0)
    for i in range(20, len(x) - 20, 40):  # does a later or an earlier stretch of the path go through this point?
        offsets, travel = path[i] - path[:-1], np.linalg.norm(path[i + 10] - path[i - 10])
        along = np.clip(np.sum(offsets * moves, axis=1) / (np.sum(moves**2, axis=1) + 1e-300), 0, 1)
        gaps = np.linalg.norm(offsets - along[:, None] * moves, axis=1)
        if travel > 1e-7 and np.delete(gaps, slice(i - 20, i + 20)).min() < 1e-4 * travel:
            return True
    return False


def minimal(model: Declared, work: Work) -> Sufficient:
    need_parameters(model)
    model = with_tables(model)
    log_likelihood(model, work)
    splits = [split(s, model) for s in model.samples]
    choices = [len(model.space.choices(p)) for p in model.parameters]
    if any(choices) and (support_facts(model) or any(parts.mixed or len(parts.natural) > 1 for parts in splits)):
        raise Stuck(
            "with finitely many parameter values, the likelihood ratios are minimal sufficient; they were not reduced"
        )
    if mixed := [t for parts in splits for t in parts.mixed]:
        sample = model.samples[0]
        bounded = any(
            t.has(Abs, sign, Ind, Max, Min, floor) and f.has(p)
            for t in mixed
            for p in model.parameters
            if t.has(p)
            for f in model.space.facts
        )
        if (
            bounded
            or len(splits) > 1
            or sample.covariates
            or not sample.density.continuous
            or sample.censored is not None
            or _folds(model)
        ):
            raise Stuck(
                "the likelihood keeps each observation apart, and the least that it needs of them was not found"
            )
        work.say(
            "The term $#$ does not split, so a ratio of likelihoods is free of the parameter only when two samples agree up to their order.",
            mixed[0],
        )
        return Sufficient([], [], [], True)
    sums = [
        total(put(t, {s.x: s.row}), s.size, model.dom)
        for s, parts in zip(model.samples, splits, strict=True)
        for t in parts.statistic
    ]
    natural = [c for parts in splits for c in parts.natural]
    if len(splits) > 1 and sums:
        pivots, reduced = relations([S.One, *natural], model.parameters, model.dom)
        sums, natural = (
            [Add(*(reduced[i, j + 1] * t for j, t in enumerate(sums))) for i in range(1, len(pivots))],
            [natural[p - 1] for p in pivots[1:]],
        )
    for i, t in enumerate(sums):  # a constant factor is left to the natural parameter
        scale = t.as_coeff_Mul()[0] if not t.is_Add else S.One
        sums[i], natural[i] = t / scale, natural[i] * scale
    found = Sufficient(sums, natural, list(dict.fromkeys(_extremes(model))), False)
    if not found.statistics:
        raise Stuck("the likelihood does not depend on the parameter")
    work.say(
        "The data meet the parameter only through $#$, which is therefore sufficient, by the factorisation theorem.",
        Tex(
            "#" if len(found.statistics) == 1 else r"\left(#\right)",
            [as_printed(t, work.dom) for t in found.statistics],
        ),
    )
    return found


def _sweeps(model: Declared) -> list[Symbol] | None:
    """The parameters that move the ends, if each end can go right up to the other."""
    movers: dict[Symbol, int | None] = {}  # whether the support grows (1) or shrinks with each
    for sample in model.samples:
        lo, hi = sample.density.ends(model.dom)
        both = [p for p in model.parameters if lo.has(p) or hi.has(p)]
        if (
            len(both) == 2
            and all(e.has(*both) and not any(depends(e.diff(p), both) for p in both) for e in (lo, hi))
            and rank([lo, hi], both, model.dom) == 2
        ):
            free = model.space.without(*both).assume(lo < hi)
            if all(free.decide(f) for f in model.space.facts if f.has(*both)):  # the two ends take every pair of values
                movers |= dict.fromkeys(both)
                continue
        for _, end, side in moving_ends(sample, model):
            theta = [p for p in model.parameters if end.has(p)]
            dom = model.dom.without(sample.x, sample.row)
            if len(theta) > 1 or not (way := dom.direction(end.diff(theta[0]))):
                return None
            last = extent(theta[0], model.space)[way * side < 0].value
            ends = [limit(e, theta[0], last, dom) for e in (lo, hi)]
            if ends[0] != ends[1] and (oo in (ends[1], -ends[0]) or not is_zero(ends[1] - ends[0], dom)):
                return None
            if movers.setdefault(theta[0], way * side) != way * side:  # the supports slide, and are not nested
                return None
    return list(movers)


def group_of(model: Declared) -> str | None:
    """Whether the one parameter is a location, or a scale or its reciprocal."""
    sample, p, dom = model.samples[0], model.parameters[0], model.dom
    if (
        len(model.parameters) > 1
        or len(model.samples) > 1
        or sample.covariates
        or sample.censored is not None
        or not sample.density.continuous
    ):
        return None
    x, f = sample.x, log_density(sample, model)
    ends = [e for piece in sample.density.pieces for e in (piece.lo, piece.hi) if e not in (oo, -oo)]
    if all(e.diff(p) == 1 for e in ends) and is_zero(f.diff(p) + f.diff(x), dom):
        return "location"
    for k in (1, -1):
        if not any(simplify(e / p**k, dom).has(p) for e in ends) and is_zero(
            k * p * f.diff(p) + 1 + x * f.diff(x), dom
        ):
            return "scale"
    return None


def complete(found: Sufficient, model: Declared, work: Work) -> bool:
    movers = _sweeps(model) if found.extremes else []
    if not found.ordered and movers is not None and len(movers) == len(found.extremes):
        others = [p for p in model.parameters if p not in movers]
        continuous = not any(p in model.dom.integers or model.space.choices(p) for p in others)
        if not found.sums or (
            continuous
            and rank(found.natural, others, model.dom) == len(found.sums)
            and not any(depends(c, movers) for c in found.natural)
        ):
            if movers:
                work.say(
                    r"Suppose that a function $g$ of it has the mean zero for every $#$. Its density is a function of the parameter times some $a(t) > 0$, so $g(t)\,a(t)$ "
                    + ("sums" if model.samples[0].density.discrete else "integrates")
                    + " to zero over each support. As the end of the support moves, "
                    + ("the difference" if model.samples[0].density.discrete else "the derivative")
                    + " of that is $g\\,a$ at the end, so $g = 0$.",
                    movers,
                )
            if found.sums:
                work.say(
                    "The family is exponential, and its natural parameter $#$ ranges over a set that contains an open one.",
                    [tidy(c, work.dom) for c in found.natural],
                )
            work.say("So the statistic is complete.")
            return True
    statistics = found.statistics
    sample = model.samples[0]
    least, greatest = Least(sample.row, sample.size), Greatest(sample.row, sample.size)
    if (found.ordered or {least, greatest} <= set(statistics)) and sample.size != 1 and (kind := group_of(model)):
        work.require(sample.size >= 2)
        witness = greatest - least if kind == "location" else least / greatest
        work.say(
            f"This is a {kind} family, so $#$ is ancillary. It is a function of the sufficient statistic and not constant, so that is not complete.",
            witness,
        )
        return False
    if found.ordered:
        raise Stuck("whether the order statistics are complete was not decided")
    for degree in (1, 2):
        monomials = [
            S.One,
            *(Mul(*c) for k in range(1, degree + 1) for c in combinations_with_replacement(statistics, k)),
        ]
        sheet = work.aside()
        try:
            means = [expectation(m, model, sheet) for m in monomials]
        except Absent:
            break
        pivots, reduced = relations(means, model.parameters, sheet.dom)
        if extra := [j for j in range(len(means)) if j not in pivots]:
            witness = monomials[extra[0]] - Add(*(reduced[i, extra[0]] * monomials[p] for i, p in enumerate(pivots)))
            if not sheet.conditions or all(not depends(c, model.parameters) for c in sheet.conditions):
                work.require(
                    *sheet.conditions,
                    *(s.size >= 2 for s in model.samples[:1] if s.size != 1 and len(model.samples) == 1),
                )
                if varies(witness, (), work.dom):
                    work.say(
                        "The function $#$ of the statistic is not zero, but has mean zero for every parameter value. So the statistic is not complete.",
                        tidy(witness, work.dom),
                    )
                    return False
    raise Stuck("whether the statistic is complete was not decided")
