"""Points of a domain, the same on every run."""

import math
from collections.abc import Collection, Iterator
from itertools import islice

import numpy as np
from sympy import Basic, Expr, Symbol

from .domain import Domain
from .evaluate import Array, evaluate, holds
from .nodes import Reducer, Row

SIZES = (5, 3, 8, 4, 6, 7)


def _draw(
    s: Symbol, dom: Domain, point: dict[Expr, Array], rng: np.random.Generator, count: int | None, reach: float
) -> Array:
    def nearest(table: dict, side: int) -> Array:
        bounds = (b.value for b in table.get(s, ()))
        known = [v for v in bounds if v.is_Number or v.free_symbols <= point.keys() and not v.has(Reducer)]
        ends = [evaluate(v, point) for v in known] or [np.float64(-side * np.inf)]
        return ends[0] if len(ends) == 1 else (max if side > 0 else min)(ends, key=np.min)

    if choices := dom.choices(s):
        return rng.choice([float(c) for c in choices], count)
    lo, hi = nearest(dom.lower, 1), nearest(dom.upper, -1)
    below, above = (np.isfinite(end).all() if end.ndim else math.isfinite(end) for end in (lo, hi))
    u = rng.uniform(0.5 - 0.5 * (1 - 0.3**reach), 0.5 + 0.5 * (1 - 0.3**reach), count)
    gap = (3.0 if s in dom.integers else 1.6) * np.exp(reach * (4 * u - 2) * (1 if reach > 1 else 0.8))
    value = (
        lo + (hi - lo) * u if below and above else lo + gap if below else hi - gap if above else reach * (5 * u - 2.2)
    )
    if s in dom.integers:
        return np.clip(np.round(value - (rng.uniform(0, 2, count) if count else 0)), lo, hi)
    return value


def points(
    dom: Domain,
    symbols: Collection[Symbol],
    fixed: dict[Expr, Array] | None = None,
    reach: float = 1,
    seed: int = 0,
    size: int = 5,
) -> Iterator[dict[Expr, Array]]:
    """Points at which each fact about the symbols holds. A larger `reach` goes nearer to the edges."""
    fixed = fixed or {}
    wanted = dom.support(symbols)
    facts: list[Basic] = []
    while more := [
        f
        for f in dom.facts
        if f not in facts and f.atoms(Symbol) & wanted and (f.has(Row) <= any(isinstance(s, Row) for s in wanted))
    ]:
        facts += more
        wanted = dom.support(wanted.union(*(f.atoms(Symbol) for f in more)))
    wanted = {s for s in wanted if s.is_Symbol}
    order = sorted(wanted - fixed.keys(), key=lambda s: (isinstance(s, Row), len(dom.support([s])), s.name))
    rng = np.random.default_rng(seed)
    n = Symbol("n", real=True)
    for attempt in range(300):
        point = dict(fixed)
        for s in order:
            count = int(point.get(n, size)) if isinstance(s, Row) else None
            point[s] = _draw(s, dom, point, rng, count, reach * (1 + attempt // 60))
        if holds(facts, point):
            yield point


def _trials(exprs: Collection[Expr], dom: Domain) -> Iterator[dict[Expr, Array]]:
    return islice(points(dom, {s for e in exprs for s in e.atoms(Symbol)}), 4)


def varies(e: Expr, symbols: Collection[Symbol], dom: Domain) -> bool:
    """Whether a trial point shows that e changes with the symbols or, if none is given, that it is not zero."""
    for point in _trials([e], dom):
        here = evaluate(e, point)
        others = [evaluate(e, point | {s: point[s] * (1 - 1e-3)}) for s in symbols if s in point] if symbols else [0]
        if any(np.any(np.abs(here - there) > 1e-9 * (1 + np.abs(here))) for there in others):
            return True
    return False


def rank(exprs: list[Expr], symbols: Collection[Symbol], dom: Domain) -> int:
    """The rank of the Jacobian at a trial point, which its rank elsewhere can only exceed."""
    if not symbols:
        return 0
    point = next(_trials(exprs, dom))
    return int(
        np.linalg.matrix_rank([[np.ravel(evaluate(e.diff(s), point))[0] for s in symbols] for e in exprs], tol=1e-9)
    )
