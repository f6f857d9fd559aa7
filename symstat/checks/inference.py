"""Checks on estimators, intervals and tests. Where the claim is a theorem, they check what it implies."""

from dataclasses import replace

import numpy as np
from sympy import Abs, Expr, S

from ..core.errors import Stuck
from ..core.evaluate import Array, evaluate, precisely
from ..core.model import Density
from ..core.nodes import Ind, Law, Quantile, Reducer, symbol
from ..numeric.cuts import unbiased_cuts
from ..numeric.draws import FINE, admissible, draw, grids, log_likelihood, observed, width
from ..numeric.fitting import fit, posterior
from ..numeric.grid import Estimate, discretise, scan
from .bayes import loss_at
from .likelihood import lower_bound, mean, ratio, same_mean, spread
from .trial import Trial, exactly

LARGE, REPEATS = 300, 1200


def risk(t: Trial) -> None:
    estimator = t.ask.estimator
    if t.ask.loss is not None:
        t.same("value", mean(t, loss_at(t, estimator)))
        return
    if "bias" in t.answer.fields:
        t.equal("bias", precisely(t.answer.fields["bias"] + t.target, t.point), mean(t, estimator))
    if "variance" in t.answer.fields:
        t.same("variance", spread(t, estimator))
        t.same("mse", mean(t, loss_at(t, estimator)))


def efficiency(t: Trial) -> None:
    theirs = lower_bound(t, t.target) if t.ask.versus is None else mean(t, loss_at(t, t.ask.versus))
    t.same("value", ratio(theirs, mean(t, loss_at(t, t.ask.estimator))), rough=0.08)


def umvue(t: Trial) -> None:
    for name, target in t.ask.targets(t.model).items():
        if name in t.answer.fields:
            same_mean(t, t.answer.fields[name], target, name)


def rao_blackwell(t: Trial) -> None:
    same_mean(t, t.answer.fields["value"], t.ask.estimator)


def _large(t: Trial, more: dict[Expr, Array] | None = None) -> dict[Expr, Array] | None:
    """Many large samples."""
    if not all(s.size.is_Symbol and not s.covariates for s in t.model.samples):
        return None
    point = t.point | (more or {}) | {s.size: LARGE for s in t.model.samples}
    for i, sample in enumerate(t.model.samples):
        point |= observed(
            sample, grids(sample, point, step=FINE)[0].quantile(np.random.default_rng(i).random((REPEATS, LARGE)))
        )
    return point


def asymptotic(t: Trial) -> None:
    if "estimator" not in t.answer.notes:
        bound, n = lower_bound(t, t.target), float(t(t.model.samples[0].size))
        t.same("variance", Estimate(n * bound.value, n * bound.error))
        t.same("limit", exactly(t(t.target)))
    elif (samples := _large(t)) and "rate" not in t.answer.fields:
        values = evaluate(t.answer.notes["estimator"], samples)
        t.same("limit", Estimate(float(np.median(values)), float(2 * np.std(values))), rough=0.5)
    elif samples:
        found = []
        for size in (LARGE // 4, LARGE):  # the gap between two sizes shows how far the limit still is
            part = (
                samples
                | {t.model.samples[0].size: size}
                | observed(t.model.samples[0], samples[t.model.samples[0].row][:, :size])
            )
            values = evaluate(t.answer.notes["estimator"], part)
            found.append((evaluate(t.answer.fields["rate"], part) * (values - np.mean(values))) ** 2)
        early, late = (float(np.mean(squares)) for squares in found)
        t.same("limit", Estimate(float(np.median(values)), float(2 * np.std(values))), rough=0.5)
        t.same(
            "variance", Estimate(late, 3 * np.std(found[1]) / REPEATS**0.5 + 0.03 * late + abs(late - early)), rough=0.4
        )


def m_estimator(t: Trial) -> None:
    x, d, fields = t.model.samples[0].x, t.ask.d, t.answer.fields
    loss = {"squared": (x - d) ** 2, "absolute": Abs(x - d)}.get(t.ask.loss, t.ask.loss)
    psi = t.ask.equation if loss is None else loss.diff(d)
    centre = float(t(fields.get("limit", fields.get("value"))))
    h = 1e-4 * (abs(centre) + 0.1)
    if "limit" in fields:
        below, above = (mean(t, psi, {d: centre + step}) for step in (-h, h))
        slope = (above.value - below.value) / (2 * h)
        t.same("limit", Estimate(centre - (above.value + below.value) / (2 * slope), h / 10 + above.error / abs(slope)))
        t.same("influence", exactly(-t(psi, {d: centre}) / slope, 1e-3))
        square = mean(t, psi**2, {d: centre})
        t.same("variance", Estimate(square.value / slope**2, (square.error + 2e-3 * square.value) / slope**2))
    if "value" in fields:
        sums = [np.sum(t(psi, {x: t.point[t.model.samples[0].row], d: t(fields["value"]) + step})) for step in (-h, h)]
        t.holds("value", sums[0] * sums[1] <= 0)


def bound(t: Trial) -> None:
    chance = mean(t, Ind(t.ask.of))
    t.holds("value", t(t.answer.fields["value"]) >= chance.value - 3 * chance.error)


def _chance(t: Trial, event: Expr, more: dict[Expr, Array] | None = None) -> Estimate:
    """The lattice rule understates its error at the edge of a region."""
    found = mean(t, event, more)
    return Estimate(found.value, found.error + 1e-3)


def _frequency(flags: Array) -> Estimate:
    return Estimate(float(np.mean(flags)), 0.035)


def interval(t: Trial) -> None:
    """How often each end fails to cover."""
    fields, method = t.answer.fields, t.answer.notes["method"].name
    if t.answer.implicit:
        _ratio_interval(t)
        return
    ends = [name for name in ("lower", "upper") if name in fields]
    if method == "lrt" and len(ends) == 2:
        inside = (fields["lower"] <= t.target) & (t.target <= fields["upper"])
        found = _frequency(evaluate(inside, samples)) if (samples := _large(t)) else Estimate(np.nan, np.inf)
        t.equal("coverage", float(t(t.ask.level)), Estimate(found.value, 0.02))
        return
    tail, target = (1 - float(t(t.ask.level))) / len(ends), t.target
    samples = _large(t) if method in ("wald", "score", "excess") else {}
    for name in ends if samples is not None else []:
        event = fields[name] > target if name == "lower" else fields[name] < target
        missed = _frequency(evaluate(event, samples)) if samples else mean(t, Ind(event))
        if method in ("wald", "score"):
            t.outcomes.append(
                (
                    name,
                    True
                    if abs(missed.value - tail) < 0.02 + 0.2 * tail and missed.value > 0
                    else False
                    if missed.value > 0.25 + tail
                    or (
                        missed.value == 0
                        and tail > 0.02
                        and not t.model.samples[0].density.discrete
                        and method == "score"
                    )
                    else None,
                )
            )
        elif method == "exact" and "pivot" in fields and all(s.density.continuous for s in t.model.samples):
            t.equal(name, tail, Estimate(missed.value, missed.error + 1e-3), rough=0.6)
        else:
            t.holds(name, missed.value <= tail * (len(ends) if method == "chebyshev" else 1) + 3 * missed.error)


def _ratio_interval(t: Trial) -> None:
    """Where the profile log-likelihood falls short of its maximum by half the χ² quantile."""
    from scipy.optimize import brentq

    (p,), f = t.target.free_symbols & set(t.model.parameters), log_likelihood(t.model)
    level = float(t(t.ask.level)) if t.ask.side in (None, "both") else 2 * float(t(t.ask.level)) - 1
    best, held = fit(t.model, t.point, ()), symbol("_held")
    floor = f(t.point | best) - t(Quantile(Law("ChiSquared", 1), held), {held: level}) / 2

    def above(v: float) -> float:
        others = fit(t.model, t.point | {held: v}, ((p, held),)) if len(best) > 1 else {}
        at = t.point | others | {p: v}
        return max(float(f(at) - floor), -1e3) if admissible(t.model.space.facts, [p], at) else -1e3

    edges = []
    for side in (-1, 1):
        far = next(
            (v for k in range(60) if above(v := best[p] + side * 1e-6 * 2**k * (abs(best[p]) + 1e-3)) < 0), np.nan
        )
        edges.append(brentq(above, best[p], far, xtol=1e-14) if np.isfinite(far) else side * np.inf)
    data = np.quantile(t.point[t.model.samples[0].row], np.linspace(0, 1, 41))
    others = np.concatenate([data, best[p] + scan(-np.inf, np.inf)])
    at = t.point | best | {p: others[(others < edges[0]) | (others > edges[1])]}
    if np.any(admissible(t.model.space.facts, [p], at) & (f(at) > floor + 1e-6)):
        raise Stuck("the values that the test accepts do not form one interval")
    ends = [float(t(t.target, {p: edge})) for edge in edges]
    t.values |= {
        name: end
        for name, end in zip(("lower", "upper"), sorted(ends), strict=True)
        if t.ask.side in (None, "both", name)
    }


def monotone_ratio(t: Trial) -> None:
    """The likelihood ratio of two near values, over samples in the order of the statistic."""
    (p,), term, sample = t.model.parameters, t.answer.notes["term"], t.model.samples[0]
    model = t.model if term.has(Reducer) else replace(t.model, samples=(replace(sample, size=S.One),))
    samples = draw(model, t.point, np.random.default_rng(0).uniform(0.01, 0.99, (200, width(model, t.point))))
    f, step = log_likelihood(model), 1 if p in model.space.integers else 0.01 * (abs(t.point[p]) + 0.01)
    ratio = np.nan_to_num(f(samples | {p: t.point[p] + step}) - f(samples), neginf=-1e9)
    rises = np.diff(ratio[np.argsort(evaluate(term, samples))])
    found = {True: np.all(rises > -1e-9), False: np.all(rises < 1e-9)}
    if t.answer.fields["value"]:
        t.outcomes.append(("value", bool(found[t.answer.fields.get("increasing", True)]) if t.ask.of is None else None))
    else:
        t.holds("value", not any(found.values()))


def _null(t: Trial) -> dict[Expr, Array]:
    return {p: t(v) for p, v in t.answer.null.items()}


def _most_powerful(t: Trial, alpha: float) -> None:
    """For one observation: the threshold on the log-likelihood ratio, and the power."""
    from scipy.optimize import brentq

    assert t.answer.density is not None
    ratio, cut, null = t.answer.notes["ratio"], symbol("_cut"), t.answer.density

    def beyond(density: Density, k: float) -> float:
        grid = discretise(density, t.point | {cut: k}, [ratio > cut])
        return grid.total(t(Ind(ratio > cut), {null.variable: grid.x, cut: k})).value

    k = brentq(lambda k: beyond(null, k) - alpha, -50, 50, xtol=1e-12)
    if abs(beyond(null, k) - alpha) < 1e-7:  # else the ratio is flat there
        t.values |= {"critical": k, "power": beyond(null.map(lambda _: t.answer.notes["other"]), k)}
        if null.variable in t.point:
            t.values |= {
                "statistic": float(t(ratio)),
                "p_value": beyond(null, float(t(ratio))),
                "reject": bool(t(ratio) > k),
            }


def test(t: Trial) -> None:
    fields, alpha = t.answer.fields, float(t(t.ask.size))
    if "ratio" in t.answer.notes:
        _most_powerful(t, alpha)
        return
    if t.answer.implicit and t.answer.density is not None:
        t.values |= unbiased_cuts(t.answer.density, t.point, alpha)
        if t.model.samples[0].row in t.point:
            t.values["statistic"] = float(t(t.answer.notes["statistic"]))
            t.values["reject"] = not t.values["lower"] <= t.values["statistic"] <= t.values["upper"]
        return
    if "posterior" in fields:
        t.same("posterior", posterior(t.model, t.ask.prior, t.point, [t.ask.null]).mean(Ind(t.ask.null)))
        return
    null, other = t, t
    if isinstance(t.ask.null, Density):
        null, other = (
            replace(t, model=replace(t.model, samples=(replace(t.model.samples[0], density=d),)))
            for d in (t.ask.null, t.ask.alternative)
        )
    if "approximate" in t.answer.notes:
        if samples := _large(t, _null(t)):
            rate = _frequency(evaluate(fields["p_value"], samples) <= 0.3)
            t.outcomes.append(("p_value", True if abs(rate.value - 0.3) < 0.07 else None))
            middle = np.median(evaluate(fields["statistic"], samples))
            t.outcomes.append(("statistic", None if 0 <= middle < 8 or np.isnan(middle) else False))
        return
    if "reject" not in fields:
        return
    region, discrete = fields["reject"], "randomise" in fields or not t.model.samples[0].density.continuous
    rejects = Ind(region)
    if "both" in t.answer.notes:
        rejects += fields["randomise"] * Ind(t.answer.notes["both"])
        at = {p: t(t.answer.notes["at"]) for p in t.model.parameters if "at" in t.answer.notes}
        t.holds("reject", (size := mean(null, rejects, _null(t))).value <= alpha + 3 * size.error + 1e-3)
        t.same("power", _chance(other, rejects, at), rough=0.3)
        return
    if "randomise" in fields:
        tie = Ind(Abs(region.lhs - region.rhs) < S(10) ** -9)
        rejects += fields["randomise"] * tie - Ind(region) * tie
    t.equal("reject", alpha, _chance(null, rejects, _null(t)), rough=0.4)
    if "power" in fields:
        t.same("power", _chance(other, rejects), rough=0.3)
    small = mean(null, Ind(fields["p_value"] <= S(3) / 10), _null(t))
    t.holds("p_value", small.value <= 0.3 + 3 * small.error + 3e-3) if discrete else t.equal(
        "p_value", 0.3, Estimate(small.value, small.error + 1e-3), rough=0.1
    )


def goodness_of_fit(t: Trial) -> None:
    sample, held = t.model.samples[0], tuple(t.answer.null.items())
    best = t.point | (fit(t.model, t.point, held) if len(held) < len(t.model.parameters) else {})
    grid = discretise(sample.density, best | {p: evaluate(v, best) for p, v in held})
    seen, expected = (
        np.sum(t.point[sample.row][:, None] == grid.x, axis=0),
        len(t.point[sample.row]) * np.exp(grid.log_weight),
    )
    t.same("pearson", Estimate(np.sum((seen - expected) ** 2 / expected), 1e-4))
    t.same("lrt", Estimate(2 * np.sum(seen * np.log(np.where(seen > 0, seen, 1) / expected)), 1e-4))


def power(t: Trial) -> None:
    for name, at in (("power", {}), ("size", _null(t))):
        if name in t.answer.fields:
            t.same(name, _chance(t, Ind(t.ask.reject), at), rough=0.3)


def sample_size(t: Trial) -> None:
    """The interval or the test holds, and meets the requirement at n and not before."""
    assert t.answer.basis is not None
    (test if t.ask.width is None else interval)(replace(t, answer=t.answer.basis))
    n, least = t.model.samples[0].size, float(t(t.answer.fields["value"]))
    before, at = (t(t.answer.notes["slack"], {n: k}) for k in (least - 1, least))
    t.holds("value", at >= -1e-12 and (least == 1 or not before >= 0))
