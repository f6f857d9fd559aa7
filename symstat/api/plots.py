"""Each question's natural picture. Values that were not given are chosen, and the caption names them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from sympy import Expr, S, Symbol

from ..checks.trial import mentioned, trial_points
from ..core.domain import Domain
from ..core.errors import Stuck
from ..core.evaluate import Array, evaluate
from ..core.model import Density
from ..core.nodes import Ind, Row
from ..core.plot import Curve, Plot
from ..core.probe import points
from ..core.solve import extent
from ..laws.lines import instance
from ..marking.verdict import Point, Setting
from ..notation.pretty import pretty
from ..numeric.draws import admissible, draw, log_likelihood, width
from ..numeric.fitting import fit, posterior
from ..numeric.grid import Grid, discretise

SIZE, DRAWS, STEPS = 20, 20000, 241


def _point(setting: Setting) -> Point:
    """The given values, round ones for the other symbols, and a simulated sample if there are no data."""
    model, ask, given = setting.model, setting.ask, setting.data
    sizes = {s.size: float(SIZE) for s in model.samples if s.size.is_Symbol}
    levels = {s: 0.05 for e in (ask.size, ask.level) if e is not None for s in e.free_symbols}
    free = {s for s in next(trial_points(model, ask, setting.answer, setting.dom), {}) if not model.is_random(s)}
    fixed = {k: v for k, v in (sizes | levels | given).items() if k.is_Symbol}
    plain = Domain(integers=setting.dom.integers).assume(*(f for f in setting.dom.facts if not model.is_random(f)))
    if (point := next(points(plain, free | model.symbols, fixed, size=SIZE), None)) is None:
        raise Stuck("no values were found at which to draw it")
    for digits in (0, 1, 2):
        rounded = {s: np.round(v, digits) for s, v in point.items()} | fixed
        if all(np.all(evaluate(f, rounded)) for f in plain.facts if f.atoms(Symbol) <= rounded.keys()):
            point = rounded
            break
    point |= {z: np.arange(1.0, len(point[z]) + 1) for z in model.samples[0].covariates if z.name == "i"}
    return (
        point
        if model.samples[0].row in given
        else draw(model, point, np.random.default_rng(1).random(width(model, point)))
    )


def _said(setting: Setting, point: Point, *varying: Expr, data: bool = False) -> str:
    used = setting.model.symbols | mentioned(*setting.ask.arguments)
    simulated = data and setting.model.samples[0].row not in setting.data
    shown = [
        s
        for s in sorted(used & point.keys(), key=str)
        if not isinstance(s, Row) and not setting.model.is_random(s) and (s not in varying or simulated)
    ]
    values = ", ".join(f"{pretty(s)} = {float(point[s]):.4g}" for s in shown)
    return ", for a simulated sample" * simulated + f"{' with' if simulated else ', at'} {values}" * bool(values) + "."


def _parameter(setting: Setting) -> Symbol:
    return next(
        (p for p in setting.model.parameters if p in mentioned(setting.ask.of, setting.ask.null)),
        setting.model.parameters[0],
    )


def _range(setting: Setting, p: Symbol, point: Point, centre: float, reach: float) -> Array:
    grid = centre + reach * np.linspace(-1, 1, STEPS)
    grid = np.unique(np.round(grid)) if p in setting.model.space.integers else grid
    facts = [f for f in (*setting.dom.facts, *setting.model.space.facts) if not setting.model.is_random(f)]
    return grid[admissible(facts, [p], point | {p: grid}) & np.isfinite(grid)]


def likelihood(setting: Setting, point: Point) -> Plot:
    model, p, f = setting.model, _parameter(setting), log_likelihood(setting.model)
    best = point | fit(model, point, ())
    reaches = (abs(best[p]) + 0.1) * 2.0 ** np.arange(-12, 5)
    falls = np.maximum(*(f(best | {p: best[p] + side * reaches}) for side in (1, -1))) < f(best) - 4
    grid = _range(setting, p, best, best[p], reaches[np.argmax(falls) if falls.any() else -4])
    values = f(best | {p: grid})
    curve = Curve("log-likelihood", grid, np.where(values > f(best) - 15, values, np.nan))
    top = Curve(f"maximum, at {best[p]:.4g}", [best[p]], [f(best)], "points")
    others = ", with the other parameters at their estimates" * (len(model.parameters) > 1)
    return Plot(
        f"The log-likelihood{others}{_said(setting, point, *model.parameters, data=True)}",
        pretty(p),
        "log-likelihood",
        (curve, top),
    )


def _curve(label: str, density: Density, point: Point, grid: Array, style: str = "line", total: float = 1) -> Curve:
    values = (
        evaluate(density.formula * Ind(density.support(density.variable)), point | {density.variable: grid}) + 0 * grid
    )
    return Curve(label, grid, values / total, "points" if density.discrete else style)


def _bulk(grid: Grid, discrete: bool, tail: float = 0.003) -> Array:
    lo, hi = grid.quantile(np.array([tail, 1 - tail]))
    return np.unique(grid.x[(grid.x >= lo) & (grid.x <= hi)]) if discrete else np.linspace(lo, hi, STEPS)


def bayes(setting: Setting, point: Point) -> Plot:
    if len(setting.ask.prior.layers) > 1:
        raise Stuck("prior and posterior are drawn for one parameter")
    (prior,), cloud = setting.ask.prior.layers, posterior(setting.model, setting.ask.prior, point)
    p, near = prior.variable, _bulk(cloud.grid, prior.discrete)
    grid = near if prior.discrete else _range(setting, p, point, (near[0] + near[-1]) / 2, 0.9 * (near[-1] - near[0]))
    after = np.exp(cloud.log_kernel(point | {p: grid}) - cloud.grid.log_mass)
    whole = discretise(prior, {s: v for s, v in point.items() if s != p}).total()
    proper = whole.error < 1e-4 * whole.value
    before = _curve(
        "prior" if proper else "prior (improper, scaled)", prior, point, grid, "dashes", whole.value if proper else 1
    )
    before = before if proper else replace(before, y=before.y * np.max(after) / (4 * np.median(before.y)))
    curves = (
        Curve("posterior", grid, after, "points" if prior.discrete else "line"),
        replace(before, y=np.where(before.y < 2 * np.max(after), before.y, np.nan)),
    )
    return Plot(f"Prior and posterior{_said(setting, point, p, data=True)}", pretty(p), "density", curves)


def _across_the_space(setting: Setting, p: Symbol, point: Point) -> Array:
    lo, hi = (float(evaluate(b.value, point)) for b in extent(p, setting.model.space))
    return _range(
        setting,
        p,
        point,
        *(((lo + hi) / 2, (hi - lo) / 2) if np.isfinite(hi - lo) else (point[p], 2 * abs(point[p]) + 1)),
    )


def risk(setting: Setting, point: Point) -> Plot:
    p, ask = _parameter(setting), setting.ask
    grid, target = _across_the_space(setting, p, point), p if ask.of is None else ask.of
    estimator = (
        ask.estimator
        if ask.estimator is not None
        else next(iter(setting.answer.fields.values()))
        if setting.find == "umvue"
        else None
    )
    own = (
        setting.answer.fields
        if setting.find == "risk"
        else setting.oracle("risk", estimator=estimator, of=target).answer
        if estimator is not None
        else {}
    )
    bound = setting.oracle("crlb", of=target).answer if ask.loss in (None, "squared") else {}
    formulas = {"risk": own.get("mse", own.get("value")), "Cramér–Rao bound": bound.get("value")}
    curves = [
        Curve(label, grid, evaluate(e, point | {p: grid}) + 0 * grid, "dashes" if "bound" in label else "line")
        for label, e in formulas.items()
        if e is not None
    ]
    if not curves:
        raise Stuck("there is no formula for the risk")
    return Plot(
        " against the ".join(c.label for c in curves).join(("The ", _said(setting, point, p))),
        pretty(p),
        "mean squared error" if bound else "risk",
        tuple(curves),
    )


def power(setting: Setting, point: Point) -> Plot:
    p, fields = _parameter(setting), setting.answer.fields
    if "power" not in fields or not fields["power"].has(p):
        raise Stuck("there is no formula for the power function")
    wide = _across_the_space(setting, p, point | {p: evaluate(setting.answer.null.get(p, p), point)})
    moving = wide[np.abs(np.gradient(evaluate(fields["power"], point | {p: wide}))) > 3e-4]
    grid = _range(setting, p, point, np.mean(moving[[0, -1]]), 0.65 * np.ptp(moving)) if len(moving) > 2 else wide
    curves = [Curve("power", grid, evaluate(fields["power"], point | {p: grid}))]
    if (size := fields.get("size", setting.ask.size)) is not None:
        curves.append(Curve("size", grid, evaluate(size, point) + 0 * grid, "dashes"))
    return Plot(f"The power function{_said(setting, point, p)}", pretty(p), "probability of rejecting", tuple(curves))


def sampling(setting: Setting, point: Point) -> Plot:
    model, answer, ask = setting.model, setting.answer, setting.ask
    if setting.find == "moments":
        statistic, density = model.samples[0].x, model.samples[0].density
    elif setting.find == "asymptotic" and "estimator" in answer.notes and "law" in answer.fields:
        statistic, density = (
            answer.fields["rate"] * (answer.notes["estimator"] - answer.fields["limit"]),
            instance(answer.fields["law"]).density,
        )
    elif answer.density is not None and ask.given is None:
        statistic, density = ask.of / answer.notes.get("scale", S.One), answer.density
    else:
        raise Stuck("there is no law of one statistic to draw")
    drawn = evaluate(
        statistic,
        draw(
            model,
            point,
            np.random.default_rng(2).random((min(DRAWS, 10**7 // width(model, point)), width(model, point))),
        ),
    )
    grid = _bulk(discretise(density, point), density.discrete, 0.01)
    edges = np.append(grid - 1e-6, grid[-1] + 1e-6) if density.discrete else grid[::6]
    heights = np.histogram(drawn, edges)[0] / len(drawn) / (1 if density.discrete else np.diff(edges))
    curves = (
        Curve("simulated", grid if density.discrete else (edges[1:] + edges[:-1]) / 2, heights, "bars"),
        _curve("derived", density, point, grid),
    )
    return Plot(
        f"{len(drawn):,} simulated values against the derived law{_said(setting, point)}",
        pretty(statistic) if statistic.count_ops() < 12 else "value",
        "density",
        curves,
    )


PICTURES: dict[str, Callable[[Setting, Point], Plot]] = {
    find: picture
    for picture, finds in (
        (likelihood, "likelihood score mle fisher"),
        (bayes, "posterior bayes credible laplace"),
        (risk, "risk efficiency crlb umvue"),
        (power, "test power"),
        (sampling, "law asymptotic moments"),
    )
    for find in finds.split()
}


def picture(setting: Setting) -> Plot:
    with np.errstate(all="ignore"):
        return PICTURES[setting.find](setting, _point(setting))
