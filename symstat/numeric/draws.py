"""Samples from a declared model, and means over them."""

from collections.abc import Callable, Iterable
from functools import cache

import numpy as np
from sympy import Basic, Expr, Symbol, log

from ..core.errors import Stuck
from ..core.evaluate import Array, Point, evaluate, for_each
from ..core.model import Declared, Sample
from ..core.nodes import PREVIOUS, Ind, Least, Total, outermost, put, rows_in, symbol
from ..core.sample import gather
from .grid import Estimate, Grid, discretise

POINTS, SHIFTS, FINE, LONG = 4093, 8, 1 / 96, 2000
CELLS = 100_000  # observations times parameter values in one array
WIDEST = 200  # observations in a sample that is averaged over; memory grows with it
GRAIN = 3 / (POINTS * SHIFTS)  # a probability that the lattice may miss altogether


def count(sample: Sample, point: Point) -> int:
    return round(float(evaluate(sample.size, point)))


def one_row(sample: Sample, point: Point, i: int) -> dict[Expr, Array]:
    """The point, with the covariates of one observation."""
    return {**point, **{z: point[z][i] for z in sample.covariates}}


def grids(sample: Sample, point: Point, also: Iterable[Basic] = (), step: float = 1 / 16) -> list[Grid]:
    """One for each observation."""
    if not sample.covariates:
        return [discretise(sample.density, point, also, step)] * count(sample, point)
    return [discretise(sample.density, one_row(sample, point, i), also, step) for i in range(count(sample, point))]


def observed(sample: Sample, values: Array) -> dict[Expr, Array]:
    """What each name of the sample stands for. The sample is the last axis."""
    singles = {symbol(f"{sample.x}{i + 1}"): values[..., i] for i in range(min(values.shape[-1], 40))}
    if sample.start is not None:
        singles[PREVIOUS] = np.insert(values[..., :-1], 0, float(sample.start), axis=-1)
    return {sample.row: values, sample.x: values[..., 0]} | singles


def _walk(sample: Sample, point: Point, uniforms: Array) -> Array:
    """One path of a chain."""
    if uniforms.ndim > 1:
        raise Stuck("many paths of a chain are not drawn")
    path = [float(sample.start)]
    for u in uniforms:
        path.append(discretise(sample.density, {**point, PREVIOUS: path[-1]}).quantile(u))
    return np.array(path[1:])


def draw(model: Declared, point: Point, uniforms: Array) -> dict[Expr, Array]:
    """The point, with the samples that some uniform numbers give. Their last axis has one for each observation."""
    found, used = dict(point), 0
    for sample in model.samples:
        if sample.start is not None:
            return found | observed(sample, _walk(sample, found, uniforms))
        if any(np.ndim(found[z]) > 1 for z in sample.covariates):
            raise Stuck("many samples of pairs are not drawn")
        each = grids(sample, found, step=FINE)
        if not abs(each[0].log_mass) < 1e-4:
            raise Stuck("floating point cannot hold this law")
        own, used = uniforms[..., used : used + len(each)], used + len(each)
        if sample.covariates:
            found |= observed(sample, np.stack([grid.quantile(own[..., i]) for i, grid in enumerate(each)], axis=-1))
        else:
            found |= observed(sample, each[0].quantile(own))
    return found


def width(model: Declared, point: Point) -> int:
    return sum(count(sample, point) for sample in model.samples)


@cache
def lattice(dimension: int) -> tuple[Array, Array]:
    """Shifted copies of a lattice rule, with weights. In few dimensions it is stretched so as to see the tails."""
    shifts = np.random.default_rng(1).random((SHIFTS, 1, dimension))
    generator = np.array([pow(1516, j, POINTS) for j in range(dimension)])
    t = (np.arange(POINTS)[:, None] * generator / POINTS + shifts) % 1
    if dimension > 6:
        return 1 - np.abs(2 * t - 1), np.ones(t.shape[:-1])
    return t - np.sin(2 * np.pi * t) / (2 * np.pi), np.prod(1 - np.cos(2 * np.pi * t), axis=-1)


def averager(model: Declared, point: Point) -> tuple[dict[Expr, Array], Callable[[Array], Estimate]]:
    """Many samples at once, and the function that takes a mean over them."""
    if width(model, point) > WIDEST:
        raise Stuck("the sample is too large to average over")
    uniforms, weights = lattice(width(model, point))

    def mean(values: Array) -> Estimate:
        with np.errstate(all="ignore"):
            terms = np.where(np.isfinite(values) | (weights > 1e-7), weights * values, 0)
            means = terms.sum(axis=-1) / weights.sum(axis=-1)
            size = np.abs(terms).sum()
            heavy = np.max(np.abs(terms)) / (SHIFTS * POINTS)  # one point that carries much of the sum
            return Estimate(
                float(means.mean()),
                float(5 * means.std(ddof=1) / SHIFTS**0.5 + 4 * heavy + 1e-3 * size / (SHIFTS * POINTS)),
            )

    return draw(model, point, uniforms), mean


def log_likelihood(model: Declared) -> Callable[[Point], Array]:
    """Straight from the density. It is −∞ where an observation lies outside the support."""
    parts = [_log_likelihood(sample, model) for sample in model.samples]

    def value(point: Point) -> Array:
        found = sum(part(point) for part in parts)
        return np.where(np.isnan(found), -np.inf, found)

    return value


def _log_likelihood(sample: Sample, model: Declared) -> Callable[[Point], Array]:
    logged, inside = log(sample.seen, evaluate=False), sample.density.support(sample.x)
    inside = inside if sample.censored is None else inside | sample.censored
    sums: dict[Expr, Array] = {}

    def termwise(point: Point) -> Array:
        terms, possible = (for_each(e, sample.x, point) for e in (logged, inside))
        return np.where(possible.all(axis=-1), terms.sum(axis=-1), -np.inf)

    @cache
    def gathered() -> tuple[Expr, Expr]:
        whole, outside = (Total(put(e, {sample.x: sample.row}), sample.size) for e in (logged, 1 - Ind(inside)))
        return gather(whole, model.dom), outside

    def by_sums(point: Point) -> Array:
        whole, outside = (evaluate(e, {**point, **sums}) for e in gathered())
        return np.where(outside > 0, -np.inf, whole)

    def value(point: Point) -> Array:
        if np.shape(point[sample.row])[-1] <= LONG or len(sample.density.pieces) > 1 or sample.censored is not None:
            return _in_parts(termwise, point, sample, model)
        every = {
            t for e in gathered() for t in outermost(e, Total)
        }  # each that is free of the parameters is summed once
        sums.update({t: evaluate(t, point) for t in every - sums.keys() if not t.has(*model.parameters)})
        return by_sums(point) if every <= sums.keys() else _in_parts(by_sums, point, sample, model)

    return value


def _in_parts(f: Callable[[Point], Array], point: Point, sample: Sample, model: Declared) -> Array:
    """A few parameter values at a time, where all of them with all the observations would fill the memory."""
    x, columns = point[sample.row], {p: point[p] for p in model.parameters if np.ndim(point.get(p, 0)) == 1}
    count, step = max(map(len, columns.values()), default=0), max(CELLS // np.size(x), 1)
    if np.ndim(x) > 1 or count <= step:
        return f(point)
    parts = ({p: v[i : i + step] for p, v in columns.items()} for i in range(0, count, step))
    return np.concatenate([np.broadcast_to(f(point | part), len(next(iter(part.values())))) for part in parts])


def admissible(facts: Iterable[Basic], parameters: Iterable[Symbol], point: Point) -> Array:
    """Whether the parameters lie in their space."""
    inside = np.True_
    for fact in (f for f in facts if f.has(*parameters) and f.atoms(Symbol) <= point.keys()):
        inside = inside & evaluate(Least(Ind(fact), symbol("n")) > 0 if rows_in(fact) else fact, point)
    return inside
