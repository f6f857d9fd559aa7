"""The global maximum of a function of the parameters, and posteriors by quadrature."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, permutations

import numpy as np
from sympy import Abs, And, Basic, Expr, Mul, Piecewise, S, Symbol, log
from sympy.core.relational import Relational

from ..core.answer import Prior
from ..core.domain import Domain
from ..core.errors import InputError, Stuck
from ..core.evaluate import Array, Point, evaluate
from ..core.model import Declared, Density
from ..core.nodes import is_strict
from ..core.probe import points
from .draws import LONG, admissible, log_likelihood
from .grid import Estimate, Grid, breaks, crossings, integers, interval, join, peak

Objective = Callable[[Point], Array]


def derivatives(f: Callable[[Array], Array], at: Array, h: Array | None = None) -> tuple[Array, Array]:
    """The gradient and the Hessian, by central differences with the steps h. f takes points as the columns of an array."""
    h, k = 1e-4 * np.maximum(np.abs(at), 1e-2) if h is None else h, len(at)
    a, b = (np.diag(h)[:, :, None] * np.ones(k)), (np.diag(h)[:, None, :] * np.ones((k, 1)))
    values = [f((at[:, None, None] + i * a + j * b).reshape(k, -1)).reshape(k, k) for i in (1, -1) for j in (1, -1)]
    with np.errstate(all="ignore"):
        return np.diag(values[0] - values[3]) / (4 * h), (values[0] - values[1] - values[2] + values[3]) / (
            4 * np.outer(h, h)
        )


def _at_a_peak(f: Callable[[Array], Array], at: Array, least: Array) -> tuple[Array, Array]:
    """With steps that are small beside the peak's width. At a corner the Hessian never settles, and is NaN."""
    h = 1e-4 * np.maximum(np.abs(at), least)
    for _ in range(4):
        h = np.fmin(h, 3e-3 / np.sqrt(np.abs(np.diag(derivatives(f, at, h)[1]))))
    (slope, bend), coarse = derivatives(f, at, h), derivatives(f, at, 2 * h)[1]
    return slope, bend if np.allclose(np.diag(coarse), np.diag(bend), rtol=0.2, atol=0) else bend * np.nan


def candidates(model: Declared, point: Point) -> Array:
    """Parameter values at every scale, and near the data."""
    theta = model.parameters
    alone = all(f.atoms(Symbol) <= set(theta) for f in model.space.facts if f.has(*theta))
    if (key := ("candidates", model.space, theta)) not in model.memo or not alone:
        fixed = {s: v for s, v in point.items() if s not in theta}
        found = [
            [p[s] for s in theta] for reach in (1, 3) for p in islice(points(model.space, theta, fixed, reach), 12)
        ]
        model.memo[key] = np.array(found, dtype=float).reshape(-1, len(theta)).T
    return model.memo[key]


def maximum(
    objective: Objective, model: Declared, point: Point, interior: bool = True, rough: bool = False
) -> tuple[dict[Symbol, float], Array]:
    """The highest point found by scans along each axis from many starts, then polished; and the Hessian there."""
    theta = model.parameters
    least = np.array([1e-300 if model.dom.positive(p) else 1e-2 for p in theta])  # a positive one has its own scale

    def f(columns: Array) -> Array:
        at = {**point, **dict(zip(theta, columns, strict=True))}
        return np.where(
            admissible(model.space.facts, theta, at),
            np.nan_to_num(objective(at), nan=-np.inf, posinf=np.inf, neginf=-np.inf),
            -np.inf,
        )

    if not rough and (found := _from_a_sketch(objective, f, model, point)):
        return found
    data = np.quantile(point[model.samples[0].row], np.linspace(0, 1, 61))
    near = np.unique(
        np.concatenate([data, data + 1e-3, data - 1e-3, np.linspace(-1, 1, 81), np.linspace(data[0], data[-1], 121)])
    )

    def sweep(at: Array) -> Array:
        for i, s in enumerate(theta):
            whole = np.round if s in model.space.integers else lambda v: v
            line = lambda v: f([whole(v) if j == i else a + 0 * v for j, a in enumerate(at)])  # noqa: E731
            at = np.where(
                np.arange(len(theta)) == i,
                whole(peak(line, -np.inf, np.inf, 9 if len(theta) == 1 else 4, [*near, at[i]])[0]),
                at,
            )
        return at

    starts = candidates(model, point)
    if rough:
        return dict(zip(theta, sweep(sweep(starts.T[np.argmax(f(starts))])), strict=True)), np.nan
    ends = [sweep(s) for s in starts.T[np.argsort(-f(starts))[: 1 if len(theta) == 1 else 5]]]
    if len(theta) > 1:
        from scipy.optimize import minimize

        options = {"xatol": 1e-7, "fatol": 1e-11, "maxfev": 500 * len(theta)}

        def polished(end: Array) -> Array:
            unit = np.where(least < 1e-2, np.maximum(np.abs(end), 1e-12), 1)
            with np.errstate(all="ignore"):
                return (
                    unit * minimize(lambda v: -float(f(unit * v)), end / unit, method="Nelder-Mead", options=options).x
                )

        ends = [polished(end) for end in sorted(ends, key=lambda e: -f(e))[:3]]
    best = max(ends, key=lambda end: float(f(end)))
    slope, bend = _at_a_peak(f, best, least)
    smooth = np.all(np.isfinite(bend)) and np.all(np.linalg.eigvalsh(bend) < 0)
    scale = np.sqrt(np.abs(np.diag(bend)))
    if (
        interior
        and len(theta) > 1
        and np.all(np.isfinite(bend) & (scale > 0))
        and abs(np.linalg.det(bend / np.outer(scale, scale))) < 1e-6
    ):
        raise Stuck("the likelihood is flat along a ridge, so these data do not determine the parameters")
    for _ in range(3 * bool(smooth) * model.space.integers.isdisjoint(theta)):
        step = best - np.linalg.solve(bend, slope)
        if f(step) >= f(best) - 1e-10:
            best, (slope, bend) = step, _at_a_peak(f, step, least)
    for i, j in permutations(
        range(len(theta)), 2
    ):  # a spike, as one parameter sits on an observation and another vanishes
        spike = np.tile(best[:, None], 2)
        spike[i], spike[j] = data[[0, -1]], 1e-150
        beside = spike + 0.37 * np.eye(len(theta))[i][:, None] * (1 + np.std(data))
        if np.any(np.isfinite(f(spike)) & (f(spike) > f(best)) & (f(beside) <= f(best))):
            raise Stuck("the likelihood is higher at a spike than at any smooth maximum, so it may be unbounded")
    at = {**point, **dict(zip(theta, best, strict=True))}
    gaps = [(c, evaluate(c.gts - c.lts, at)) for c in model.space.facts if is_strict(c) and c.has(*theta)]
    halved = {p: f(best * (1 - np.eye(len(best))[i] / 2)) < f(best) - 1e-3 for i, p in enumerate(theta)}
    if (
        not np.isfinite(f(best))
        or np.max(np.abs(best)) > 1e6 * (1 + np.max(np.abs(data)) + 1 / (np.max(np.abs(data)) or 1))
        or any(gap < 1e-6 and not (c.lts == 0 and halved.get(c.gts)) for c, gap in gaps if interior)
        or any(f(best * (1 + np.eye(len(best))[i])) >= f(best) - 1e-9 and abs(b) > 5 for i, b in enumerate(best))
        or (f(2 * best) >= f(best) - 1e-9 and np.max(np.abs(best)) > 5)
    ):
        raise Stuck(
            "the numerical search ran to the edge of the parameter space, so there may be no maximum for these data"
        )
    return dict(zip(theta, map(float, best), strict=True)), bend


def _from_a_sketch(
    objective: Objective, f: Callable[[Array], Array], model: Declared, point: Point
) -> tuple[dict[Symbol, float], Array] | None:
    """For a long sample: the search runs on its quantiles, and Newton's method on all of it goes on from there."""
    sample, *others = model.samples
    if others or not sample.is_iid or len(x := point[sample.row]) <= LONG or model.space.integers & {*model.parameters}:
        return None
    sketch = np.sort(x)[((np.arange(LONG) + 0.5) * len(x) / LONG).astype(int)]
    with suppress(Stuck, np.linalg.LinAlgError):
        start, bend = maximum(objective, model, point | {sample.row: sketch})
        best, width = np.array(list(start.values())), np.sqrt(LONG / len(x) / -np.diag(bend))
        for _ in range(8 * np.all(np.isfinite(width))):
            slope, bend = derivatives(f, best, width / 10)
            best = best - (step := np.linalg.solve(bend, slope))
            if np.all(np.abs(step) < 1e-3 * width) and np.all(np.linalg.eigvalsh(bend) < 0):
                return dict(zip(start, map(float, best), strict=True)), bend
    return None


def fit(model: Declared, point: Point, fixed: tuple[tuple[Symbol, Expr], ...]) -> dict[Symbol, float]:
    """The MLE, with some parameters held at given functions of the others."""
    whole, held = log_likelihood(model), dict(fixed)
    if absent := sorted(
        s.name for e in (*model.known, *held.values()) for s in e.free_symbols - {*point, *model.parameters}
    ):
        raise InputError(f"there is no closed form, so numbers need `at` to give a value to: {', '.join(absent)}")
    space = Domain(integers=model.space.integers).assume(*(S(f.xreplace(held)) for f in model.space.facts))
    free = replace(model, parameters=tuple(p for p in model.parameters if p not in held), space=space)
    return maximum(lambda at: whole({**at, **{p: evaluate(v, at) for p, v in fixed}}), free, point)[0]


@dataclass(frozen=True)
class Cloud:
    """Prior times likelihood, as weighted parameter values."""

    at: dict[Expr, Array]
    grid: Grid
    log_kernel: Objective

    def mean(self, g: Expr) -> Estimate:
        grid, values = self.grid.normalised(), evaluate(g, self.at)
        whole, part, jumps = grid.total(), grid.total(values), 0.0
        if any(
            sum(np.shape(self.at.get(s, 0)) == grid.x.shape for s in c.free_symbols) > 1 for c in g.atoms(Relational)
        ):
            jumps = np.linalg.norm(np.exp(grid.log_weight[1:])[np.diff(values) != 0]) / 2  # an edge across the cells
        return Estimate(part.value, part.error + abs(part.value) * whole.error + float(jumps))

    def rough_quantile(self, g: Expr, p: float) -> float:
        values = np.nan_to_num(evaluate(g, self.at) + 0 * self.grid.x)
        order = np.argsort(values)
        return float(
            values[order][
                min(np.searchsorted(np.cumsum(np.exp(self.grid.normalised().log_weight[order])), p), len(order) - 1)
            ]
        )


def _axis(
    layer: Density,
    log_f: Callable[[Array], Array],
    point: Point,
    also: Iterable[Basic],
    step: float,
    hints: Array,
    bare: bool = False,
) -> Grid:
    grids = []
    for piece in layer.pieces:
        lo, hi = (
            float(evaluate(end, point)) if end.free_symbols <= point.keys() else far
            for end, far in ((piece.lo, -np.inf), (piece.hi, np.inf))
        )
        if piece.discrete:
            grid = integers(log_f, lo, hi)
            grids.append(replace(grid, log_weight=0 * grid.x) if bare else grid)
        else:
            cuts = [c for c in crossings(lambda v: log_f(v) > -1e300, lo, hi, hints) if abs(c) < 1e4] + breaks(
                also, layer.variable, point, lo, hi
            )
            grids.append(interval(log_f, lo, hi, cuts, step, bare))
    return join(grids)


def posterior(
    model: Declared, prior: Prior, point: Point, also: Iterable[Basic] = (), data: bool = True, step: float = 1 / 24
) -> Cloud:
    """In logarithms throughout. Without `data`, the prior alone."""
    likelihood, layers = log_likelihood(model), prior.layers
    whole = log(Mul(*(d.formula for d in layers)), evaluate=False)
    values = point[model.samples[0].row]
    hints = [
        *np.linspace(np.min(values) - 1, np.max(values) + 1, 200),
        *(point[p] for p in model.parameters if p in point),
    ]
    point = {s: v for s, v in point.items() if s not in model.parameters}

    def kernel(at: Point) -> Array:
        inside = np.all(np.broadcast_arrays(*(evaluate(d.support(d.variable), at) for d in layers)), axis=0)
        with np.errstate(all="ignore"):
            return np.where(
                inside,
                np.nan_to_num(
                    evaluate(whole, at) + (likelihood(at) if data else 0), nan=-np.inf, posinf=-np.inf, neginf=-np.inf
                ),
                -np.inf,
            )

    kinked = [
        e
        for whole in also
        for e in (whole.args if isinstance(whole, And) else [whole])
        if len(e.free_symbols & set(model.parameters)) == 1
    ]
    if len(layers) == 1:
        p, sample = layers[0].variable, model.samples[0]
        seen = (
            [sample.seen.xreplace({sample.x: v}) for v in point[sample.row][:20]]
            if data and not sample.covariates and sample.seen.has(Abs, Piecewise)
            else []
        )
        grid = _axis(layers[0], lambda v: kernel({**point, p: v}), point, kinked + seen, step, hints)
        return Cloud({**point, p: grid.x}, grid, kernel)
    if len(layers) > 2:
        raise Stuck("quadrature takes two parameters at most")
    mode = (
        maximum(kernel, model, point, rough=True)[0]
        if data
        else dict(zip(model.parameters, candidates(model, point)[:, 0], strict=True))
    )
    a, b = (
        _axis(
            d,
            lambda v: kernel({**point, **mode, d.variable: v}),
            point,
            [e for e in kinked if e.has(d.variable)],
            3 * step,
            hints,
            bare=True,
        )
        for d in layers
    )
    at = {**point, layers[0].variable: np.repeat(a.x, len(b.x)), layers[1].variable: np.tile(b.x, len(a.x))}
    with np.errstate(all="ignore"):
        weights = np.nan_to_num(
            np.add.outer(a.log_weight, b.log_weight).ravel() + kernel(at), nan=-np.inf, posinf=-np.inf, neginf=-np.inf
        )
    live = np.isfinite(weights).reshape(len(a.x), -1)
    rim = np.pad(live[1:] & ~live[:-1], ((1, 0), (0, 0))) | np.pad(
        live[:-1] & ~live[1:], ((0, 1), (0, 0))
    )  # an edge across the cells
    rim = (
        rim
        | np.pad(live[:, 1:] & ~live[:, :-1], ((0, 0), (1, 0)))
        | np.pad(live[:, :-1] & ~live[:, 1:], ((0, 0), (0, 1)))
    )
    return Cloud(
        at,
        Grid(
            at[layers[0].variable],
            weights,
            np.outer(a.coarse, b.coarse).ravel(),
            (np.add.outer(a.edge, b.edge) + rim).ravel(),
        ),
        kernel,
    )
