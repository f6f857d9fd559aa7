"""Checks on moments, laws, information and point estimates."""

from dataclasses import replace
from itertools import combinations_with_replacement, product

import numpy as np
from sympy import Basic, Eq, Expr, Mul, Or, Piecewise, S, atan, exp, floor, log, oo

from ..core.answer import Prior
from ..core.domain import Domain
from ..core.errors import Stuck
from ..core.evaluate import Array, evaluate, precisely
from ..core.model import Density, Sample
from ..core.nodes import ALL_ORDERED, RANKED, Ind, Reducer, Row, symbol
from ..numeric.draws import GRAIN, admissible, averager, count, draw, grids, log_likelihood, one_row, width
from ..numeric.fitting import candidates, derivatives, maximum, posterior
from ..numeric.grid import Estimate, discretise
from .trial import Trial, exactly


def mean(t: Trial, g: Expr, more: dict[Expr, Array] | None = None) -> Estimate:
    """E g: by quadrature for a function of one observation, else over a lattice of samples."""
    point, sample = t.point | (more or {}), t.model.samples[0]
    random = [s for s in g.atoms(type(sample.x), Row) if t.model.is_random(s)]
    if len(random) == 1 and not g.has(Reducer) and len(t.model.samples) == 1:
        point, g = one_row(sample, point, 0), g.xreplace({random[0]: sample.x})
        grid = discretise(sample.density, point, [g])
        return grid.total(evaluate(g, point | {sample.x: grid.x}))
    if t.model.paired or any(s.name[1:].isdigit() and int(s.name[1:]) > count(sample, point) for s in random):
        return Estimate(np.nan, np.inf)
    samples, average = averager(t.model, point)
    found = average(evaluate(g, samples))
    return Estimate(found.value, found.error + GRAIN) if isinstance(g, Ind) else found


def ratio(a: Estimate, b: Estimate) -> Estimate:
    value = np.float64(a.value) / b.value
    return Estimate(value, (a.error + abs(value) * b.error) / np.float64(abs(b.value)))


def spread(t: Trial, g: Expr) -> Estimate:
    centre = mean(t, g)
    square = mean(t, (g - symbol("_centre")) ** 2, {symbol("_centre"): centre.value})
    return Estimate(square.value, square.error + centre.error**2)


def moments(t: Trial) -> None:
    sample = t.model.samples[0]
    t.point = (
        one_row(sample, t.point, 0)
        if not sample.covariates
        else t.point | {z: np.full_like(t.point[z], t.point[z][0]) for z in sample.covariates}
    )
    first = one_row(sample, t.point, 0)
    t.same("mean", mean(t, sample.x), first)
    t.same("variance", spread(t, sample.x), first)
    t.same("cdf", mean(t, Ind(sample.x <= symbol("_at")), {symbol("_at"): t.point[sample.x]}), first)
    t.same("mgf", mean(t, exp(t.ask.t * sample.x)), first)


def _given(t: Trial, g: Expr) -> Estimate:
    return mean(t, g) if t.ask.given is None else ratio(mean(t, g * Ind(t.ask.given)), mean(t, Ind(t.ask.given)))


def expect(t: Trial) -> None:
    g = t.ask.of if isinstance(t.ask.of, Expr) else Ind(t.ask.of)
    if isinstance(t.ask.given, Expr):
        t.point = t.point | {(cut := symbol("_cut")): t(t.ask.given)}
        for h in (1, 2 + atan(t.ask.given - cut)):  # what is left of g is orthogonal to each function of the given
            same_mean(t, t.answer.fields["value"] * h, g * h)
    else:
        t.same("value", _given(t, g), _first_row(t))


def _first_row(t: Trial) -> dict[Expr, Array]:
    loose = any(isinstance(s, Row) for e in t.answer.fields.values() if isinstance(e, Basic) for s in e.free_symbols)
    return one_row(t.model.samples[0], t.point, 0) if loose else {}


def same_mean(t: Trial, estimator: Expr, target: Expr, name: str = "value") -> None:
    ours, theirs = mean(t, estimator), mean(t, target) if t.model.is_random(target) else exactly(t(target))
    t.equal(name, theirs.value, Estimate(ours.value, ours.error + theirs.error))


def variance(t: Trial) -> None:
    if t.ask.given is None:
        t.same("value", spread(t, t.ask.of), _first_row(t))
    elif not isinstance(t.ask.given, Expr):
        a, b = _given(t, t.ask.of), _given(t, t.ask.of**2)
        t.same("value", Estimate(b.value - a.value**2, b.error + 2 * abs(a.value) * a.error))


def covariance(t: Trial) -> None:
    g, h = t.ask.of
    a, b, both = mean(t, g), mean(t, h), mean(t, g * h)
    t.same(
        "value", Estimate(both.value - a.value * b.value, both.error + abs(a.value) * b.error + abs(b.value) * a.error)
    )


def law(t: Trial) -> None:
    """The mean of a bounded function, over samples and under the claimed density."""
    if "u" in t.answer.notes:  # a joint density must integrate to 1 over its region
        region, u, v = t.answer.support, t.answer.notes["u"], t.answer.notes["v"]
        plane = Prior(
            (Density.on(u, t.answer.fields["density"] * Ind(region), -oo, oo), Density.on(v, 1, -oo, oo)), True
        )
        pair = replace(t.model, parameters=(u, v), space=Domain().assume(region))
        t.equal(
            "density", 1, posterior(pair, plane, t.point, [region], data=False, step=1 / 48).grid.total(), rough=0.2
        )
    if t.answer.density is None or isinstance(t.ask.given, Expr):
        return
    density, scale = t.answer.density, t.answer.notes.get("scale", S.One)
    y, at = density.variable, symbol("_at")
    claimed = Density(
        y,
        tuple(
            type(p)(t.answer.fields["density"].xreplace({y: scale * y}), p.lo, p.hi, p.discrete) for p in density.pieces
        ),
    )
    more = {at: t(t.ask.of / scale)}
    probe = 1 / (1 + ((y - at) / (abs(at) + S.One / 10)) ** 2)
    grid = discretise(claimed, t.point)
    ours, theirs = (
        grid.total(evaluate(probe, t.point | more | {y: grid.x})),
        _given(replace(t, point=t.point | more), probe.xreplace({y: t.ask.of / scale})),
    )
    t.equal("density", ours.value, Estimate(theirs.value, theirs.error + ours.error))
    t.equal("density", 1, grid.total())


def entropy(t: Trial) -> None:
    t.same("value", mean(t, -log(t.model.samples[0].density.formula, evaluate=False)), _first_row(t))


def kl(t: Trial) -> None:
    f, g = t.model.samples[0].density, t.ask.to
    x = f.variable
    atom = Or(*(p.region(x) for p in f.pieces if p.discrete))  # a mass is compared with a mass only
    kinds = [~atom if not q.discrete else atom if q.is_point else atom & Eq(x, floor(x)) for q in g.pieces]
    theirs = Piecewise(*((q.formula, q.region(x) & kind) for q, kind in zip(g.pieces, kinds, strict=True)), (0, True))
    t.same("value", mean(t, log(f.formula, evaluate=False) - log(theirs, evaluate=False)))


def likelihood(t: Trial) -> None:
    value = log_likelihood(t.model)(t.point)
    t.same("loglikelihood", exactly(value))
    t.same("likelihood", exactly(np.exp(value)))


def _differences(t: Trial) -> tuple[Array, Array]:
    theta, f = t.model.parameters, log_likelihood(t.model)
    return derivatives(
        lambda columns: f(t.point | dict(zip(theta, columns, strict=True))), np.array([t.point[p] for p in theta])
    )


def score(t: Trial) -> None:
    for p, slope in zip(t.model.parameters, _differences(t)[0], strict=True):
        t.same(p.name, Estimate(slope, 1e-4 * (abs(slope) + 0.01)))


def _logged(f: Expr) -> Expr:
    """log f as a sum. Whatever the signs of the factors, its derivative is f′/f."""
    if isinstance(f, Piecewise):
        return Piecewise(*((_logged(value), case) for value, case in f.args))
    return sum(k * log(base) for base, k in (factor.as_base_exp() for factor in Mul.make_args(f)))


def information(t: Trial) -> tuple[Array, Array]:
    """The mean square of the score, with its error."""
    theta = t.model.parameters
    found = np.zeros((2, len(theta), len(theta)))
    for sample in t.model.samples:
        logged = _logged(sample.seen)
        slopes = [logged.diff(p) for p in theta]
        if sample.start is not None:
            raise Stuck("the information of a chain is not computed numerically")
        if t.model.paired and sample.covariates:  # averaged over the first of the pair
            outer = discretise(t.model.samples[0].density, t.point, step=1 / 4)
            values = np.zeros((len(outer.x), len(theta), len(theta)))
            for k in map(int, np.flatnonzero(outer.log_weight > -16)):
                at = t.point | {sample.covariates[0]: outer.x[k]}
                grid = discretise(sample.density, at, step=1 / 8)
                scores = [evaluate(s, at | {sample.x: grid.x}) for s in slopes]
                values[k] = [[grid.total(a * b).value for a in scores] for b in scores]
            whole = count(sample, t.point) * np.tensordot(np.exp(outer.log_weight), values, 1)
            found += [whole, 3e-3 * np.sqrt(np.outer(np.diag(whole), np.diag(whole)))]
            continue
        each = grids(sample, t.point, [sample.seen])
        for k, grid in enumerate(each if sample.covariates else each[:1]):
            scores = [evaluate(s, one_row(sample, t.point, k) | {sample.x: grid.x}) for s in slopes]
            for i, j in product(range(len(theta)), repeat=2):
                found[:, i, j] += np.array(grid.total(scores[i] * scores[j])) * (1 if sample.covariates else len(each))
    return found[0], found[1]


def fisher(t: Trial) -> None:
    theta = t.model.parameters
    value, error = (
        information(t) if t.ask.method != "observed" else (bend := -_differences(t)[1], 1e-3 * (np.abs(bend) + 0.1))
    )
    for i, j in combinations_with_replacement(range(len(theta)), 2):
        t.same(f"{theta[i]},{theta[j]}", Estimate(value[i, j], error[i, j]))


def lower_bound(t: Trial, target: Expr) -> Estimate:
    value, error = information(t)
    weights = np.linalg.solve(value, slope := np.array([t(target.diff(p)) for p in t.model.parameters]))
    return Estimate(slope @ weights, np.abs(weights) @ error @ np.abs(weights))


def crlb(t: Trial) -> None:
    for name, target in t.ask.targets(t.model).items():
        t.same(name, lower_bound(t, target))


def mle(t: Trial) -> None:
    """No point near the estimate, or far from it, has a higher likelihood."""
    theta, f = t.model.parameters, log_likelihood(t.model)
    if t.answer.implicit:
        best, bend = maximum(f, t.model, t.point)
        if np.all(np.isfinite(bend)) and np.all(np.linalg.eigvalsh(bend) < 0) and t.ask.of is None:
            t.values |= {
                f"se({p})": float(e) for p, e in zip(theta, np.sqrt(np.diag(np.linalg.inv(-bend))), strict=True)
            }
    else:
        best = {p: float(t(t.answer.notes[p.name])) for p in theta}
        centre = np.array(list(best.values()))[:, None]
        noise = np.random.default_rng(0).normal(size=(len(theta), 240)) * np.tile(
            [1e-13, 1e-13, 1e-4, 1e-2, 0.1, 1], 40
        )
        others = np.hstack([centre, centre + noise * (np.abs(centre) + 0.1), candidates(t.model, t.point)])
        at = t.point | {
            p: np.round(v) if p in t.model.space.integers else v for p, v in zip(theta, others, strict=True)
        }
        values = np.where(admissible(t.model.space.facts, theta, at), f(at), -np.inf)
        ours = np.max(values[np.all(np.abs(others - centre) <= 1e-11 * (np.abs(centre) + 1), axis=0)], initial=-np.inf)
        t.holds("maximum", np.isfinite(ours) and ours >= np.max(values) - 1e-8)
    for name, target in t.ask.targets(t.model).items():
        t.same(name, exactly(t(target, best), 1e-7))


def mom(t: Trial) -> None:
    """At the estimate, the moments that depend on the parameters match the sample's."""
    theta, model = t.model.parameters, t.model

    def population(sample: Sample, k: int, at: dict[Expr, Array]) -> Estimate:
        return Estimate(
            *np.mean([g.total(g.x**k) for g in grids(sample, t.point | at)[: None if sample.covariates else 1]], axis=0)
        )

    starts = [dict(zip(theta, column, strict=True)) for column in candidates(model, t.point).T[:3]]
    here = (
        [
            {
                p: t.point[p] * (1 - 0.01 * i * (j + 1)) if p not in model.space.integers else t.point[p] + i
                for j, p in enumerate(theta)
            }
            for i in (0, 1)
        ]
        if not t.answer.implicit
        else starts
    )
    orders: list[tuple[Sample, int]] = []
    for k, sample in product(range(1, 7), model.samples):
        if len(orders) < len(theta):
            a, b = (population(sample, k, at) for at in here[:2])
            orders += [(sample, k)] * (not abs(a.value - b.value) < 1e-7 + min(a.error, 1e-4))
    wanted = [np.mean(t.point[sample.row] ** k) for sample, k in orders]
    if t.answer.implicit:
        from scipy.optimize import root

        def gaps(v: Array) -> Array:
            return np.nan_to_num(
                [
                    population(*o, dict(zip(theta, v, strict=True))).value / w - 1
                    for o, w in zip(orders, wanted, strict=True)
                ],
                nan=1e6,
            )

        found = (
            r.x
            for s in candidates(model, t.point).T[:8]
            if (r := root(gaps, s)).success and np.max(np.abs(r.fun)) < 1e-8
        )
        best = next(
            (
                at
                for v in found
                if admissible(model.space.facts, theta, t.point | (at := dict(zip(theta, v, strict=True))))
            ),
            None,
        )
    else:
        best = {p: float(t(t.answer.notes[p.name])) for p in theta}
        if not admissible(
            [f for f in model.dom.facts if not model.is_random(f)], theta, t.point | best
        ) or not model.space.integers.isdisjoint(theta):
            best, wanted = None, [population(*o, {}).value for o in orders]
            parts = {
                r: count(s, t.point) * w
                for (s, k), w in zip(orders, wanted, strict=True)
                for e in t.answer.notes.values()
                for r in e.atoms(Reducer)
                if r.term == s.row**k
            }
            for name, target in (
                t.ask.targets(model).items()
                if len(parts) == len(orders)
                and not t.answer.fields.get(theta[0].name, S.One).atoms(Reducer) - parts.keys()
                and t.ask.of is None
                else ()
            ):
                t.same(name, exactly(t(target), 1e-6), parts)
        for o, w in zip(orders, wanted, strict=True) if best else ():
            t.equal("moments", w, population(*o, best or {}))
    for name, target in t.ask.targets(model).items() if best else ():
        t.same(name, exactly(t(target, best), 1e-7))


def family(t: Trial) -> None:
    fields, sample = t.answer.fields, t.model.samples[0]
    whole = fields["base"] * exp(
        sum(a * b for a, b in zip(fields["natural"], fields["statistic"], strict=True)) - fields["log_partition"]
    )
    first = one_row(sample, t.point, 0)
    t.equal("density", precisely(whole, t.point | first), exactly(t(sample.density.formula, first)))
    t.holds("dimension", fields["dimension"] == len(fields["natural"]))


def sufficient(t: Trial) -> None:
    """Over many samples, a log-likelihood ratio is an affine function of the sums, and the extremes tell where it is infinite."""
    if "statistic" not in t.answer.fields:
        return
    model, f, statistics = t.model, log_likelihood(t.model), t.answer.fields["statistic"]
    samples = draw(model, t.point, np.random.default_rng(3).uniform(0.01, 0.99, (60, width(model, t.point))))
    near = [
        {
            p: t.point[p] + (k if p in model.space.integers else 0.04 * k * (i + 1) * (abs(t.point[p]) + 0.1))
            for i, p in enumerate(model.parameters)
        }
        for k in (1, -1)
    ]
    for other in (o for o in near if admissible(model.space.facts, model.parameters, t.point | o)):
        gap = f(samples | other) - f(samples)
        finite = np.isfinite(gap)
        if statistics == [ALL_ORDERED]:
            t.holds(
                "statistic",
                np.allclose(
                    gap[finite],
                    (
                        f(samples | other | (turned := {model.samples[0].row: samples[model.samples[0].row][:, ::-1]}))
                        - f(samples | turned)
                    )[finite],
                ),
            )
            continue
        columns = [evaluate(s, samples) + np.zeros(60) for s in statistics]
        if np.sum(finite) > 10:
            design = np.column_stack([np.ones(60), *columns])[finite]
            t.holds("statistic", np.allclose(design @ np.linalg.lstsq(design, gap[finite])[0], gap[finite], atol=1e-7))
        if np.any(finite) and not np.all(finite):
            box = [
                (c >= c[finite].min()) & (c <= c[finite].max())
                for c, s in zip(columns, statistics, strict=True)
                if s.has(*RANKED) or model.samples[0].size == 1
            ]
            t.holds("statistic", bool(box) and np.all(np.all(box, axis=0) == finite))


def identifiable(t: Trial) -> None:
    """The two values give one likelihood; or no mirror image or neighbour of the point does."""
    model, f, theta = t.model, log_likelihood(t.model), t.model.parameters
    if t.answer.notes:
        a, b = ({p: t(t.answer.notes[f"{i}{p}"]) for p in theta} for i in (0, 1))
        sample = draw(model, t.point | a, np.linspace(0.2, 0.9, width(model, t.point)))
        t.holds("value", np.isclose(f(sample), f(sample | b)) != t.answer.fields["value"])
        return
    samples = draw(model, t.point, np.random.default_rng(3).uniform(0.01, 0.99, (30, width(model, t.point))))
    others = [
        t.point | {p: v}
        for p in theta
        for v in (-t.point[p], 1 - t.point[p], t.point[p] + 1)
        if abs(v - t.point[p]) > 1e-3
    ]
    twins = [
        o
        for o in others
        if admissible(model.space.facts, theta, o)
        and np.allclose(f(samples), f(samples | {p: o[p] for p in theta}), atol=1e-10, rtol=0)
    ]
    t.holds("value", (not twins) == t.answer.fields["value"])
