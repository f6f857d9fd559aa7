"""A law as weighted nodes, by the double-exponential rule. Each sum comes with an estimate of its error."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from sympy import Abs, Basic, Expr, Max, Min, Symbol, log, sign
from sympy.core.relational import Relational

from ..core.evaluate import Array, Point, evaluate
from ..core.model import Density

Function = Callable[[Array], Array]
STEP, MOST_TERMS = 1 / 16, 4000
SHARES, ZOOM = 1 + np.exp(-np.sinh(np.linspace(-3.3, 3.3, 241))), np.linspace(0, 1, 17)
SCALES, WIDTHS = np.exp(np.linspace(-16, 22, 229)), np.exp(np.linspace(-14, 22, 73))


class Estimate(NamedTuple):
    value: float
    error: float


@dataclass(frozen=True)
class Grid:
    x: Array
    log_weight: Array
    coarse: Array  # the weights of the rule with twice the step, as multiples
    edge: Array  # for each node, how many times its term may have been left out beyond it

    @cached_property
    def log_mass(self) -> float:
        top = np.max(self.log_weight)
        return float(top + np.log(np.sum(np.exp(self.log_weight - top)))) if np.isfinite(top) else float(top)

    def normalised(self) -> "Grid":
        return Grid(self.x, self.log_weight - self.log_mass, self.coarse, self.edge)

    def total(self, values: Array = 1.0) -> Estimate:
        with np.errstate(all="ignore"):
            terms = np.sign(values) * np.exp(np.log(np.abs(values)) + self.log_weight)
            lost = ~np.isfinite(terms)
            if np.any(lost & (self.log_weight > np.max(self.log_weight) - 20)):
                return Estimate(np.nan, np.inf)
            terms = np.where(lost, 0, terms)
            edge = self.edge + 30 * (np.roll(lost, 1) | np.roll(lost, -1))
            error = abs(np.sum(terms * (self.coarse - 1))) + np.sum(np.abs(terms) * (edge + 1e-13))
            return Estimate(float(np.sum(terms)), float(error))

    def quantile(self, p: Array) -> Array:
        """The inverse of the distribution function, to the order of the step squared."""
        weight = np.exp(self.log_weight - self.log_mass)
        upper, atom = np.cumsum(weight), self.coarse == 1
        knots = np.stack([upper - np.where(atom, weight, weight / 2), upper - np.where(atom, 0, weight / 2)], axis=1)
        return _interpolated(np.clip(p, 1e-12, 1 - 1e-12), np.maximum.accumulate(knots.ravel()), np.repeat(self.x, 2))


def _interpolated(p: Array, knots: Array, values: Array, cells: int = 2**14) -> Array:
    """As `np.interp` on (0, 1). For many points, a table of equal cells spares the search wherever a cell holds no knot."""
    if np.size(p) < 2 * cells or not np.all(np.isfinite(knots)):
        return np.interp(p, knots, values)
    table, scaled = np.interp(np.arange(cells + 1) / cells, knots, values), p * cells
    slopes, cell = np.diff(table), scaled.astype(int)
    for side in (-1e-6, 1e-6):
        slopes[np.clip(knots * cells + side, 0, cells - 1).astype(int)] = np.nan
    found = table[cell] + (scaled - cell) * slopes[cell]
    bent = np.isnan(found)
    found[bent] = np.interp(p[bent], knots, values)
    return found


def join(grids: Iterable[Grid]) -> Grid:
    columns = [np.concatenate(c) for c in zip(*((g.x, g.log_weight, g.coarse, g.edge) for g in grids), strict=True)]
    order = np.argsort(columns[0], kind="stable")
    return Grid(*(c[order] for c in columns))


def scan(lo: float, hi: float) -> Array:
    """Points over an interval, at every scale."""
    if math.isfinite(lo + hi):
        return lo + (hi - lo) / SHARES
    return (
        lo + SCALES if lo > -np.inf else hi - SCALES[::-1] if hi < np.inf else np.concatenate([-SCALES[::-1], SCALES])
    )


def _safely(f: Function, x: Array) -> Array:
    with np.errstate(all="ignore"):
        values = f(x) + 0 * x
        return np.where(values < np.inf, values, -np.inf)


def peak(
    f: Function, lo: float, hi: float, rounds: int = 3, starts: Array = (), flat: float = 0
) -> tuple[float, float]:
    """Where f is highest on an interval, and its value there. The search ends once f falls by less than `flat` nearby."""
    x = np.unique(np.concatenate([scan(lo, hi), [s for s in starts if lo < s < hi]]))
    for _ in range(rounds):
        best = (values := _safely(f, x)).argmax()
        before, top, after = x[max(best - 1, 0)], x[best], x[min(best + 1, len(x) - 1)]
        if values[max(best - 1, 0) : best + 2].min() > values[best] - flat:
            break
        x = np.concatenate([before + (top - before) * ZOOM[:-1] if before < top else [], top + (after - top) * ZOOM])
    return float(top), float(values[best])


def crossings(f: Function, lo: float, hi: float, hints: Array = ()) -> list[float]:
    """Where f changes sign."""
    found, x = [], np.unique([*scan(lo, hi), *(h for h in hints if lo < h < hi)])
    with np.errstate(all="ignore"):
        for i in np.flatnonzero(np.diff((f(x) + 0 * x) > 0))[:12]:
            a, b = x[i], x[i + 1]
            for _ in range(7):
                fine = np.linspace(a, b, 129)
                j = int(np.argmax(np.diff((f(fine) + 0 * fine) > 0)))
                a, b = fine[j], fine[j + 1]
            found.append(float(a + b) / 2)
    return found


def breaks(exprs: Iterable[Basic], s: Symbol, point: Point, lo: float, hi: float) -> list[float]:
    """Where any of the expressions changes its formula."""
    gaps: set[Expr] = set()
    for e in (a for whole in exprs for a in whole.atoms(Abs, sign, Relational, Max, Min) if a.has(s)):
        gaps |= (
            {e.args[0]}
            if len(e.args) == 1
            else {a - b for a, b in pairwise((*e.args, e.args[0])[: len(e.args) + (len(e.args) > 2)])}
        )
    return [c for gap in gaps for c in crossings(lambda v: evaluate(gap, {**point, s: v}), lo, hi)]


@cache
def _rule(step: float, far: float) -> tuple[Array, ...]:
    """Nodes and weights on the half line; on the unit interval, the distances from the nearer end; and `coarse`."""
    t = np.arange(-round(far / step), round(far / step) + 1) * step
    e, slope = np.exp(np.pi / 2 * np.sinh(t)), np.pi / 2 * np.cosh(t) * step
    gaps = np.where(t < 0, 1 / (1 + e**-2), -1 / (1 + e**2))
    return e, e * slope, gaps, 2 * slope / (e + 1 / e) ** 2, 2.0 * (np.arange(len(t)) % 2)


def interval(
    log_f: Function, lo: float, hi: float, cuts: Iterable[float] = (), step: float = STEP, bare: bool = False
) -> Grid:
    """Nodes for ∫ exp(log_f), cut at the given points and about the bulk. A `bare` rule, one axis of two, leaves f out."""

    def bulk(x: Array) -> Array:  # the density on a scale on which no end is singular
        return sum((np.log(np.abs(x - end)) for end in (lo, hi) if math.isfinite(end)), log_f(x))

    centre, top = peak(bulk, lo, hi, starts=list(cuts), flat=0.2)
    around = np.concatenate([centre + WIDTHS, centre - WIDTHS])
    near = (_safely(bulk, around) > top - 1.5) & (around > lo) & (around < hi)
    width = float(WIDTHS[min(near.reshape(2, -1).sum(axis=1).max(), len(WIDTHS) - 1)])
    ends = sorted({lo, hi, *(c for c in (*cuts, centre, centre - 4 * width, centre + 4 * width) if lo < c < hi)})
    far, far_weights, gaps, weights, coarse = _rule(step, 3.4 if bare else 4.5)
    parts = []
    for a, b in pairwise(ends):
        if math.isfinite(a + b):
            x, w = np.where(gaps > 0, a, b) + (b - a) * gaps, (b - a) * weights
        else:
            x, w = (
                (a + width * far, width * far_weights)
                if a > -np.inf
                else (b - width * far[::-1], width * far_weights[::-1])
            )
        inside = slice(x.searchsorted(a, "right"), x.searchsorted(b))
        edge = np.zeros(len(x := x[inside]))
        edge[:1] = edge[-1:] = 30
        parts.append((x, w[inside], coarse[inside], edge))
    x, w, coarse, edge = map(np.concatenate, zip(*parts, strict=True))
    return Grid(x, (0 if bare else _safely(log_f, x)) + np.log(w), coarse, edge)


def integers(log_f: Function, lo: float, hi: float) -> Grid:
    centre = (
        0 if np.isfinite(lo + hi) and hi - lo < MOST_TERMS else round(peak(lambda x: log_f(np.round(x)), lo, hi)[0])
    )
    for reach in (150, MOST_TERMS):
        x = (
            np.arange(max(lo, centre - reach), min(hi, centre + reach) + 0.5)
            if centre or not np.isfinite(lo + hi) or hi - lo >= MOST_TERMS
            else np.arange(lo, hi + 0.5)
        )
        log_w = _safely(log_f, x)
        edge = np.where(((x == x[0]) & (x > lo)) | ((x == x[-1]) & (x < hi)), 3.0 * reach, 0.0)
        if not np.any((edge > 0) & (log_w > np.max(log_w) - 70)):
            break
    return Grid(x, log_w, np.ones_like(x), edge)


def discretise(density: Density, point: Point, also: Iterable[Basic] = (), step: float = STEP) -> Grid:
    """The density at one parameter value, cut wherever it or anything in `also` has a kink."""
    s, grids = density.variable, []
    for piece in density.pieces:
        lo, hi = (float(evaluate(end, point)) for end in (piece.lo, piece.hi))

        def log_f(x: Array, logged: Expr = log(piece.formula, evaluate=False)) -> Array:  # noqa: B008
            return evaluate(logged, {**point, s: x})

        if piece.discrete and lo <= hi:
            grids.append(integers(log_f, lo, hi))
        elif lo < hi:
            grids.append(interval(log_f, lo, hi, breaks([piece.formula, *also], s, point, lo, hi), step))
    return grids[0] if len(grids) == 1 else join(grids) if grids else Grid(*np.array([[0.0], [-np.inf], [1.0], [0.0]]))
