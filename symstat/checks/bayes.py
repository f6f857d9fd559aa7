"""Checks on Bayesian answers, against prior times likelihood normalised by quadrature. They also give implicit values."""

from dataclasses import replace

import numpy as np
from sympy import Abs, And, Basic, Eq, Expr, Max, Min, Ne, Piecewise, S, log

from ..core.answer import Prior
from ..core.errors import Stuck
from ..core.evaluate import Array, evaluate
from ..core.model import Density
from ..core.nodes import Ind, parts_of, symbol
from ..numeric.draws import log_likelihood
from ..numeric.fitting import Cloud, candidates, maximum
from ..numeric.fitting import posterior as quadrature
from ..numeric.grid import Estimate, discretise
from .likelihood import information, mean, ratio
from .trial import Trial, exactly

CUT = symbol("_cut")


def _step(t: Trial) -> float:
    return 1 / 48 if t.answer.implicit else 1 / 24


def _cloud(t: Trial, *also: Basic, more: dict[Expr, Array] | None = None) -> Cloud:
    cloud = (
        t.cloud
        if t.cloud and not also
        else quadrature(t.model, t.ask.prior, t.point | (more or {}), also, step=_step(t))
    )
    t.cloud = t.cloud if also else cloud
    if not cloud.grid.normalised().total().error < 0.01:
        raise Stuck("the quadrature does not settle, so the posterior may be improper")
    return cloud


def _below(t: Trial, g: Expr, c: float) -> Estimate:
    return _cloud(t, g <= CUT, more={CUT: c}).mean(Ind(g <= CUT))


def _quantile(t: Trial, g: Expr, p: float) -> Estimate:
    cloud = _cloud(t)
    if all(d.discrete for d in t.ask.prior.layers):
        return exactly(cloud.rough_quantile(g, p))
    lo, hi = cloud.rough_quantile(g, p / 4), cloud.rough_quantile(g, 1 - (1 - p) / 4)
    a, c = (cloud.rough_quantile(g, p) + k * (hi - lo) for k in (0.002, 0))
    before = _below(t, g, a).value
    for _ in range(12):  # the secant method
        now = _below(t, g, c)
        if abs(now.value - p) < 1e-9 or now.value == before:
            return Estimate(c, (now.error / 10 + abs(now.value - p) * 100) * (hi - lo) / min(p, 1 - p))
        a, before, c = c, now.value, float(np.clip(c - (now.value - p) * (c - a) / (now.value - before), lo, hi))
    raise Stuck("the quantile did not settle")


def _at_quantile(t: Trial, name: str, g: Expr, p: float) -> None:
    if t.answer.implicit or all(d.discrete for d in t.ask.prior.layers):
        t.same(name, _quantile(t, g, p))
    else:
        t.equal(name, p, _below(t, g, float(t(t.answer.fields[name]))))


def _mode(t: Trial) -> tuple[dict, Array]:
    cloud, layers = _cloud(t), t.ask.prior.layers
    if len(layers) == 1 and layers[0].discrete:
        return {layers[0].variable: cloud.grid.x[np.argmax(cloud.grid.log_weight)]}, np.array([[np.nan]])
    return maximum(cloud.log_kernel, t.model, t.point, interior=False)


def _is_mode(t: Trial, name: str, p: Expr) -> None:
    """Ties are allowed."""
    cloud = _cloud(t)
    if t.answer.implicit or len(t.model.parameters) > 1:
        best = _mode(t)[0][p]
        t.same(name, Estimate(best, 2e-5 * abs(best) + (1e-10 if t.answer.implicit else 1e-6)))
    elif name in t.answer.fields:
        ours = cloud.log_kernel(
            t.point | {p: t(t.answer.fields[name]) * (1 + np.array([0, 1e-12, -1e-12])) + np.array([0, 1e-14, -1e-14])}
        )
        t.holds(name, np.max(ours) >= np.max(cloud.log_kernel(cloud.at)) - 1e-7)


def posterior(t: Trial) -> None:
    cloud, theta, g = _cloud(t), t.model.parameters, t.target
    if t.ask.of is None and "density" in t.answer.fields:
        i = np.argmax(cloud.grid.log_weight)
        at = {p: cloud.at[p][i] for p in theta}
        height = np.exp(cloud.log_kernel(t.point | at) - cloud.grid.log_mass)
        t.same("density", Estimate(height, height * cloud.grid.normalised().total().error), at)
    elif t.answer.density is not None and "density" in t.answer.fields:
        _y, c = t.answer.density.variable, cloud.rough_quantile(g, 0.4)
        grid = discretise(
            replace(
                t.answer.density,
                pieces=tuple(replace(p, formula=t.answer.fields["density"]) for p in t.answer.density.pieces),
            ),
            t.point,
        )
        ours, theirs = grid.total(1 / (1 + (grid.x - c) ** 2)), cloud.mean(1 / (1 + (g - c) ** 2))
        t.equal("density", ours.value, Estimate(theirs.value, theirs.error + ours.error))
    for suffix, g in [(f"({p})", p) for p in theta] if len(theta) > 1 and t.ask.of is None else [("", t.target)]:
        centre = cloud.mean(g)
        t.same("mean" + suffix, centre)
        t.same("variance" + suffix, cloud.mean((g - float(np.nan_to_num(centre.value))) ** 2))
    if len(theta) == 1 and t.ask.of is None:
        _is_mode(t, "mode", theta[0])


def bayes(t: Trial) -> None:
    loss, _d = t.ask.loss, t.ask.d
    for name, g in t.ask.targets(t.model).items():
        if not t.wants(name) or (isinstance(loss, Expr) and t.ask.of is None and not loss.has(g)):
            continue
        if loss in (None, "squared"):
            t.same(name, _cloud(t).mean(g))
        elif loss == "absolute":
            _at_quantile(t, name, g, 0.5)
        elif loss == "map":
            if t.ask.of is None:
                _is_mode(t, name, g)
        else:
            t.same(name, _least_loss(t, g, loss))


def _least_loss(t: Trial, g: Expr, loss: Expr) -> Estimate:
    """Where the slope of the expected loss changes sign."""
    from scipy.optimize import brentq

    d, cloud, kinked = t.ask.d, _cloud(t), loss.has(Abs, Piecewise, Max, Min, Ind)
    derivative = loss.diff(d)

    def slope(a: float) -> Estimate:
        here = _cloud(t, loss, more={d: a}) if kinked else replace(cloud, at=cloud.at | {d: a})
        return here.mean(derivative)

    lo, hi = cloud.rough_quantile(g, 1e-4), cloud.rough_quantile(g, 1 - 1e-4)
    if not slope(lo).value < 0 < slope(hi).value:
        raise Stuck("the expected loss has no minimum in the bulk of the posterior")
    best = brentq(lambda a: slope(a).value, lo, hi, xtol=1e-10 * (hi - lo))
    step = 1e-3 * min(hi - best, best - lo)
    return Estimate(best, 1e-8 * abs(best) + slope(best).error * step / abs(slope(best + step).value))


def _marginal(t: Trial, prior: Prior, point: dict[Expr, Array], event: Basic = S.true) -> Estimate:
    parts = []
    for data in (True, False):
        cloud = (
            quadrature(t.model, prior, point, [event], data, _step(t))
            if data or not prior.normalised or event is not S.true
            else None
        )
        parts.append(cloud.grid.total(evaluate(Ind(event), cloud.at)) if cloud else exactly(1))
    return ratio(*parts)


def evidence(t: Trial) -> None:
    t.same("value", _marginal(t, t.ask.prior, t.point))


def bayes_factor(t: Trial) -> None:
    sides = []
    for hypothesis in (t.ask.null, t.ask.alternative):
        claims = parts_of(hypothesis)
        points = {c.lhs: c.rhs for c in claims if isinstance(c, Eq)}
        layers = tuple(
            Density.on(d.variable, 1, points[d.variable], points[d.variable], True) if d.variable in points else d
            for d in t.ask.prior.layers
        )
        sides.append(
            _marginal(
                t,
                Prior(layers, t.ask.prior.normalised),
                t.point,
                And(*(c for c in claims if not isinstance(c, Eq) and (layers[0].discrete or not isinstance(c, Ne)))),
            )
        )
    t.same("value", ratio(*sides))


def probability(t: Trial) -> None:
    t.same("value", _cloud(t, t.ask.of).mean(Ind(t.ask.of)))


def predictive(t: Trial) -> None:
    if not t.answer.implicit:
        sample, y = t.model.samples[0], t.ask.y
        new = sample.density.named(y)
        for value in (np.min(t.point[sample.row]), np.max(t.point[sample.row])):
            at = {y: value if sample.density.discrete or not sample.density.continuous else value * 1.03}
            if evaluate(t.answer.density.support(y), t.point | at) if t.answer.density else False:
                height = Piecewise((new.formula, new.support(y)), (0, True))
                t.same("density", _cloud(t, height, more=at).mean(height), at)


def credible(t: Trial) -> None:
    g, level = t.target, float(t(t.ask.level))
    if t.ask.method != "hpd":
        _at_quantile(t, "lower", g, (1 - level) / 2)
        _at_quantile(t, "upper", g, (1 + level) / 2)
    elif not t.answer.implicit:
        a, b = (_below(t, g, float(t(t.answer.fields[end]))) for end in ("lower", "upper"))
        t.equal("upper", level, Estimate(b.value - a.value, a.error + b.error))
    elif t.model.parameters == (g,):
        from scipy.optimize import brentq

        cloud, top = _cloud(t), _mode(t)[0][g]
        heights, x = cloud.log_kernel(cloud.at), cloud.grid.x
        highest = float(cloud.log_kernel(t.point | {g: top}))

        def ends(drop: float) -> list[float]:
            inside = np.flatnonzero(heights > highest - drop)
            if len(inside) and np.any(np.diff(inside) > 1):
                raise Stuck("the highest-density region is not one interval")
            outer = (
                [x[max(np.searchsorted(x, top) - 1, 0)], x[min(np.searchsorted(x, top) + 1, len(x) - 1)]]
                if not len(inside)
                else [x[max(inside[0] - 1, 0)], x[min(inside[-1] + 1, len(x) - 1)]]
            )
            gap = lambda v: max(float(cloud.log_kernel(t.point | {g: v})) - highest + drop, -1e3)  # noqa: E731
            return [end if gap(end) > 0 else brentq(gap, end, top, xtol=1e-13) for end in outer]

        drop = brentq(lambda d: np.diff([_below(t, g, end).value for end in ends(d)])[0] - level, 1e-3, 15, xtol=1e-9)
        t.values |= dict(zip(("lower", "upper"), map(float, ends(drop)), strict=True))


def laplace(t: Trial) -> None:
    (best, bend), g = _mode(t), t.target
    for p, precision in zip(t.model.parameters, -np.diag(bend), strict=True):  # a parabola falls by 1/2 in a deviation
        heights = _cloud(t).log_kernel(t.point | best | {p: best[p] + np.array([-0.01, 0, 0.01]) / np.sqrt(precision)})
        if not np.allclose(np.diff(heights), [5e-5, -5e-5], rtol=0.3, atol=0):
            raise Stuck("the posterior has a corner or an edge at its mode, so it has no Gaussian approximation there")
    slope = np.array([t(g.diff(p), best) for p in t.model.parameters])
    t.same("mean", Estimate(float(t(g, best)), 2e-5 * abs(t(g, best)) + (1e-10 if t.answer.implicit else 1e-6)))
    t.same("variance", exactly(slope @ np.linalg.solve(-bend, slope), 5e-5 if t.answer.implicit else 2e-3))


def jeffreys(t: Trial) -> None:
    theta, found = t.model.parameters, []
    for column in candidates(t.model, t.point).T[:2]:
        at = dict(zip(theta, column, strict=True))
        value, error = information(replace(t, point=t.point | at))
        size = np.sqrt(np.linalg.det(value)) / t(t.answer.fields["density"], at)
        found.append(Estimate(size, abs(size) * np.sum(np.abs(np.linalg.inv(value)) * error)))
    t.equal("density", 1, ratio(*found))


def conjugate(t: Trial) -> None:
    """The prior integrates to 1, and its update is the posterior."""
    fields, prior = t.answer.fields, t.answer.density
    if prior is None:  # prior times likelihood, over the updated prior, is the same at two parameter values
        theta, f = t.model.parameters, log_likelihood(t.model)
        updated = {s: t(fields[s.name]) for s in fields["kernel"].free_symbols - set(theta) if s.name in fields}
        a, b = (
            t(log(fields["kernel"]), at) + f(t.point | at) - t(log(fields["kernel"]), at | updated)
            for at in ({}, {p: 0.99 * t.point[p] for p in theta})
        )
        t.equal("update", 1, exactly(np.exp(a - b), 1e-7))
        if "density" in fields:
            ranges = tuple(
                Density.on(p, fields["density"] if p == theta[0] else 1, *(b.value for b in t.model.dom.spans(p)[0]))
                for p in theta
            )
            t.equal("density", 1, quadrature(t.model, Prior(ranges, True), t.point, data=False).grid.total())
        return
    prior = Density(prior.variable, tuple(replace(p, formula=fields["density"]) for p in prior.pieces))
    t.equal("density", 1, discretise(prior, t.point).total())
    cloud = quadrature(t.model, Prior((prior,), True), t.point)
    at = {prior.variable: cloud.grid.x[np.argmax(cloud.grid.log_weight)]}
    updated = {s: t(fields[s.name]) for s in prior.free_symbols if s.name in fields}
    height = np.exp(cloud.log_kernel(t.point | at) - cloud.grid.log_mass)
    t.equal(
        "update",
        float(t(prior.formula, at | updated)),
        Estimate(height, height * cloud.grid.normalised().total().error),
    )


def loss_at(t: Trial, estimator: Expr) -> Expr:
    named = [p for p in t.model.parameters if isinstance(t.ask.loss, Expr) and t.ask.loss.has(p)]
    error = estimator - (named[0] if t.ask.of is None and named else t.target)
    return (
        Abs(error)
        if t.ask.loss == "absolute"
        else t.ask.loss.xreplace({t.ask.d: estimator})
        if isinstance(t.ask.loss, Expr)
        else error**2
    )


def bayes_risk(t: Trial) -> None:
    """The risk, averaged over Gauss points in the prior's probability."""
    (layer, *others), loss = t.ask.prior.layers, loss_at(t, t.answer.notes["estimator"])
    if not others:
        grid = discretise(layer, t.point, step=1 / 96).normalised()
        s, w = np.polynomial.legendre.leggauss(8)
        u, w = (1 + np.sin(np.pi * s / 2)) / 2, w * np.cos(np.pi * s / 2) * np.pi / 4
        values, w = (grid.x, np.exp(grid.log_weight)) if layer.is_table else (grid.quantile(u), w)
        risks = np.array([mean(t, loss, {layer.variable: v}) for v in values])
        t.same(
            "value",
            Estimate(
                w @ risks[:, 0],
                w @ risks[:, 1]
                + (0 if layer.is_table else 0.02 * w @ risks[:, 0] + 2 * np.max((w * risks[:, 0])[[0, -1]])),
            ),
            rough=0.2,
        )


def minimax(t: Trial) -> None:
    t.same("value", mean(t, loss_at(t, t.answer.notes["estimator"])))
