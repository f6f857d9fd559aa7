"""The slip behind a wrong answer: derive again with one rule done wrongly, or undo one small change to what was typed."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from sympy import Abs, Add, Basic, Expr, Function, Pow, S, Symbol, exp, log, sqrt

from ..core.errors import Absent, Stuck
from ..core.nodes import Greatest, Law, Least, Mean, Order, Reducer, Total, dummy, outermost, put, rows_in, symbol
from ..core.sample import gather
from ..core.solve import roots
from ..core.steps import Work
from ..laws.statistics import random_atoms
from ..questions.likelihood import log_likelihood
from .agreement import values
from .verdict import Point, Setting

SLIPS = {
    "no-prior": "the prior is left out",
    "plug-in": "E[g(X)] is taken as g(E[X])",
    "chain-rule": "a factor from the chain rule, or a Jacobian, is missing",
    "one-observation": "one observation stands for the sample, or a factor n is out of place",
    "n-1": "n is out by one",
    "sigma-variance": "a standard deviation and a variance are mixed up",
    "rate-scale": "a rate and a scale are mixed up",
    "reciprocal": "it is a reciprocal of what it should be",
    "sign": "a sign is wrong",
    "factor": "a constant factor is wrong",
}
Change = Callable[[Expr], list[Expr]]


def _at_one_place(e: Basic, change: Change) -> Iterator[Basic]:
    if isinstance(e, Expr) and not isinstance(e, Law):
        yield from change(e)
    for i, arg in enumerate(e.args[:1] if isinstance(e, Reducer) and not isinstance(e, Order) else e.args):
        for new in _at_one_place(arg, change):
            yield e.func(*e.args[:i], new, *e.args[i + 1 :])


def _everywhere(e: Expr, old: Expr, new: Expr) -> Expr:
    """The size of a sum is no place for a slip."""
    return e.xreplace({r: r.of(r.term.xreplace({old: new})) for r in outermost(e, Reducer)} | {old: new})


def careless(e: Expr, s: Symbol) -> Iterator[Expr]:
    """The derivative, with the derivative of one inner function left out."""
    u = dummy()
    composed = [f for f in e.atoms(Function, Pow) if not isinstance(f, Reducer)]
    for power in sorted((p for p in e.atoms(Pow) if p.base == s and not e.has(log(p))), key=str):
        yield (marked := e.xreplace({power: u})).diff(s).xreplace({u: power}) + marked.diff(u).xreplace({u: power})
    for outer, i in ((f, i) for f in sorted(composed, key=str) for i, a in enumerate(f.args) if a.has(s) and a != s):
        if isinstance(inner := outer.args[i], Expr):
            marked = e.xreplace({outer: outer.func(*outer.args[:i], inner + u, *outer.args[i + 1 :])})
            lost = e.xreplace({outer: outer.func(*outer.args[:i], u, *outer.args[i + 1 :])}).diff(s)
            yield marked.diff(u).xreplace({u: 0}) + lost.xreplace({u: inner})


def _field(setting: Setting, name: str, find: str = "", **changes: object) -> list[Expr]:
    found = setting.again(find, **changes).answer
    return [found[name]] if name in found else list(found.values()) if find and len(found) == 1 else []


def wrong_priors(setting: Setting) -> dict[str, Any]:
    """The prior left out, and the prior with its rate taken for a scale."""
    if setting.ask.prior is None:
        return {}
    law = setting.ask.prior.layers[0].law if len(setting.ask.prior.layers) == 1 else None
    scaled = law is not None and law.name in ("Gamma", "Exponential", "InverseGamma")
    return {"no-prior": "flat"} | (
        {"rate-scale": Law(law.name, *law.arguments[:-1], 1 / law.arguments[-1])} if law and scaled else {}
    )


def _without_prior(name: str, _: Expr, setting: Setting) -> Iterator[Expr]:
    if setting.ask.prior is not None:
        yield from _field(setting, name, prior="flat")
        if name in ("mean", "mode") or setting.find == "bayes":
            yield from _field(setting, name, "mle")


def _other_convention(name: str, ours: Expr, setting: Setting) -> Iterator[Expr]:
    if prior := wrong_priors(setting).get("rate-scale"):
        yield from _field(setting, name, prior=prior)
    if setting.find == "score" and _is_scale(p := symbol(name), setting):
        yield -ours.xreplace({p: 1 / p}) / p**2


def _plugged(g: Expr, setting: Setting) -> Iterator[Expr]:
    """g, with a part that holds all its randomness replaced by that part's mean."""
    model = setting.model
    atoms = random_atoms(g, model)
    inner = [a for f in g.atoms(Function, Pow) if not isinstance(f, Reducer) for a in f.args]
    for parts in [atoms, *([a] for a in sorted(inner, key=str) if isinstance(a, Expr) and a not in atoms)]:
        if all(model.is_random(a) and not rows_in(a) for a in parts):
            means = {a: m for a in parts for m in setting.oracle("expect", of=a).answer.values()}
            if not model.is_random(plugged := put(g, means)):
                yield plugged


def _plug_in(name: str, _: Expr, setting: Setting) -> Iterator[Expr]:
    ask, find, (p, *_) = setting.ask, setting.find, (*setting.model.parameters, None)
    if find == "expect":
        yield from _plugged(ask.of, setting)
    elif find == "risk" and name == "bias":
        yield from (m - (p if ask.of is None else ask.of) for m in _plugged(ask.estimator, setting))
    elif find == "variance":
        yield from (m - e**2 for m in _field(setting, name, "expect", of=ask.of**2) for e in _plugged(ask.of, setting))
    elif find == "moments" and name == "mgf":
        yield from _plugged(exp(ask.t * setting.model.samples[0].x), setting)
    elif (find in ("bayes", "umvue") or name == "mean") and ask.of is not None and len(ask.of.free_symbols) == 1:
        (p,) = ask.of.free_symbols
        yield from (ask.of.xreplace({p: e}) for e in _field(setting, name, of=p.name))
    if find == "umvue" and ask.of is not None and not ask.of.is_Symbol:
        yield from _field(setting, name, "mle")


def _chain_rule(name: str, ours: Expr, setting: Setting) -> Iterator[Expr]:
    model, ask, dom, theta = setting.model, setting.ask, setting.dom, setting.model.parameters
    if (setting.find == "crlb" or (setting.find, name) == ("asymptotic", "variance")) and ask.of is not None:
        for p in (p for p in theta if ask.of.has(p) and ask.of != p):
            slope = ask.of.diff(p)
            yield from (ours / slope**2, ours / slope, ours / Abs(slope))
            yield from (ours * (wrong / slope) ** 2 for wrong in careless(ask.of, p))
    if (setting.find, name) == ("asymptotic", "variance") and ask.estimator is not None:
        yield from (
            v * (k / setting.model.samples[0].size) ** 2
            for a in random_atoms(gather(ask.estimator, dom), model)[:1]
            for k in [setting.model.samples[0].size]
            for v in _field(setting, name, estimator=a / k if isinstance(a, Total) else a, of=None)
        )
    if name == "density" and isinstance(ask.of, Expr) and (density := setting.answer.density) is not None:
        atoms = random_atoms(ask.of, model) or [p for p in theta if ask.of.has(p)]
        for back in (
            []
            if isinstance(ask.of, Least | Greatest)
            else roots(ask.of.xreplace({atoms[0]: (u := dummy())}) - density.variable, u, density.inside(dom))
        ):
            yield ours / Abs(back.diff(density.variable))
        if (
            isinstance(ask.of, Least | Greatest) and ask.of.term == model.samples[0].row
        ):  # from Fⁿ, without the factor f
            yield ours / model.samples[0].density.formula.xreplace({model.samples[0].x: density.variable})
    if setting.find in ("score", "mle", "fisher") and (p := symbol(name.partition(",")[0])) in theta:
        value = log_likelihood(model, Work(dom))
        for g in sorted({a for a in getattr(model.samples[0].density.law, "arguments", ()) if a.has(p)} - {p}, key=str):
            yield from {"score": [ours / g.diff(p)], "fisher": [ours / g.diff(p) ** 2]}.get(setting.find, [])
        for wrong in careless(value.diff(p) if setting.find == "fisher" else value, p):
            with suppress(Stuck):
                yield from {
                    "score": lambda: [wrong],
                    "mle": lambda: roots(gather(wrong, dom), p, dom),
                    "fisher": lambda: (
                        _field(setting, "value", "expect", of=-wrong) if model.is_random(wrong) else [-wrong]
                    ),
                }[setting.find]()


def _edits(e: Expr, setting: Setting) -> dict[str, Callable[[], list[Basic]]]:
    """For each slip, the formulas that are one such slip away from e."""
    model = setting.model
    n, x = model.samples[0].size, model.samples[0].x
    letters = sorted((s for s in e.free_symbols - {n} if not model.is_random(s) and s != setting.ask.y), key=str)
    spreads = [s for s in letters if s.name.startswith(("sigma", "tau")) or s.name in ("s", "v")]
    normal = setting.find in ("mle", "mom", "umvue", "interval", "variance", "moments") and any(
        s.name.startswith("sigma") for s in model.symbols
    )

    laws = [d.law for d in (model.samples[0].density, *getattr(setting.ask.prior, "layers", ())) if d.law is not None]
    variances = [
        v for law in laws if law.name in ("Normal", "LogNormal") and (v := law.arguments[1]).is_number and v != 1
    ]

    def anywhere(change: Change) -> list[Basic]:
        return list(_at_one_place(e, change))

    def swapped(olds: list[Expr], change: Change) -> list[Basic]:
        whole = [_everywhere(e, old, new) for old in olds for new in change(old)]
        return whole + anywhere(lambda a: change(a) if a in olds else [])

    def single(a: Expr) -> list[Expr]:
        return (
            [a / n, put(a.term, {model.samples[0].row: x})] if isinstance(a, Total) else [a * n] * isinstance(a, Mean)
        )

    def squares(a: Expr) -> list[Expr]:
        return [a.base, a**2] if a.is_Pow and a.base in spreads and a.exp in (2, S.Half) else []

    one = put(e, {r: put(r.term, {model.samples[0].row: x}) for r in outermost(e, Reducer)} | {n: S.One})
    return {
        "one-observation": lambda: [e / n, e * n, e * sqrt(n), one, *swapped([n], lambda _: [S.One]), *anywhere(single), *anywhere(lambda a: [a * n, a / n, a * sqrt(n), a / sqrt(n)] * a.is_Mul)],
        "n-1": lambda: [
            *swapped([n], lambda _: [n - 1, n + 1]),
            *anywhere(lambda a: [n] * (n.is_Integer and a in (n - 1, n + 1))),
            *anywhere(lambda a: [a * a.base, a / a.base] if a.is_Pow and a.exp.has(n) else []),
            *(e * r**k for r in (n / (n - 1), n / (n + 1)) for k in (1, -1, 2, -2, S.Half, -S.Half)),
        ],
        "sigma-variance": lambda: [
            *swapped(spreads, lambda s: [s**2, sqrt(s)]),
            *anywhere(squares),
            *anywhere(lambda a: [a * v**k for v in variances for k in (S.Half, -S.Half, 1, -1)] * (not a.is_Add)),
            *[sqrt(e), e**2] * normal,
            *(e * k for s in spreads if s in model.parameters and setting.find in ("fisher", "crlb", "score")
              for slope in [2 * (sqrt(s) if s.name.endswith("^2") else s)] for k in (slope, slope**2, 1 / slope, slope**-2)),
        ],
        "rate-scale": lambda: swapped([s for s in letters if _is_scale(s, setting)], lambda s: [1 / s]),
        "reciprocal": lambda: [1 / e],
        "sign": lambda: [-e, *anywhere(lambda a: [a - 2 * t for t in a.args] if a.is_Add else [-a] * (not a.is_Atom))],
    }  # fmt: skip


def _is_scale(s: Symbol, setting: Setting) -> bool:
    """Whether s or 1/s is a scale of the model or of the prior, or multiplies the variable in an exponent."""
    densities = [setting.model.samples[0].density, *getattr(setting.ask.prior, "layers", ())]
    return setting.dom.positive(s) and any(
        f.args[0].has(s) and (d.discrete < f.args[0].has(d.variable)) for d in densities for f in d.formula.atoms(exp)
    )


def _constant_factor(ours: Expr, theirs: Expr, points: list[Point]) -> bool:
    """In the whole, or in one term of a sum."""
    gap = values(theirs - ours, points)
    for term in [ours, *(t for e in (ours, theirs) if e.is_Add for t in Add.make_args(e))]:
        ratios = gap / np.where(values(term, points) == 0, np.nan, values(term, points))
        if len(points) > 1 and not term.is_number and np.allclose(ratios, ratios[0], rtol=1e-8):
            return True
    return False


def _degrees(e: Basic) -> set[Expr]:
    return {p for p in e.atoms(Pow) if p.exp.is_number and p.base.is_Symbol}


def in_words(slips: list[str]) -> str:
    return ", or ".join(SLIPS[slip] for slip in slips)


def find_slips(
    name: str, ours: Expr, theirs: Expr, setting: Setting, points: list[Point], same: Callable[[Expr, Expr], bool]
) -> list[str]:
    """The slips that turn the right formula into theirs. An answer alone cannot tell which of two was made."""
    found = list(dict.fromkeys(_fitting(name, ours, theirs, setting, points, same)))
    return [slip for slip in found if slip != "factor" or "sign" not in found][:3]


def _fitting(
    name: str, ours: Expr, theirs: Expr, setting: Setting, points: list[Point], same: Callable[[Expr, Expr], bool]
) -> Iterator[str]:
    def explains(candidates: Callable[[], object], target: Expr) -> bool:
        with suppress(Stuck, Absent, KeyError), np.errstate(all="ignore"):
            usable = (e for e in candidates() if isinstance(e, Expr) and not e.has(S.ComplexInfinity, S.NaN))  # type: ignore[attr-defined]
            return any(e.free_symbols <= points[0].keys() and same(e, target) for e in usable)
        return False

    if explains(lambda: [-ours, *(ours - 2 * t for t in ours.args if ours.is_Add)], theirs):
        yield "sign"
    for slip, again in (
        ("no-prior", _without_prior),
        ("plug-in", _plug_in),
        ("chain-rule", _chain_rule),
        ("rate-scale", _other_convention),
    ):
        if name and explains(lambda: again(name, ours, setting), theirs):
            yield slip
    forward, backward = _edits(ours, setting), _edits(theirs, setting)
    estimated = "estimate" in setting.traits and _is_scale(symbol(name), setting)
    estimated &= setting.model.samples[0].density.law is not None  # only a named law has two conventions
    if explains(forward["reciprocal"], theirs) and not explains(forward["rate-scale"], theirs):
        yield "rate-scale" if estimated else "reciprocal"
    for slip in forward:
        if explains(forward[slip], theirs) or explains(backward[slip], ours):
            yield slip
    numbers: Change = lambda a: [a * 2, a / 2] * (not a.is_Add)  # noqa: E731
    if _constant_factor(ours, theirs, points) or any(
        explains(lambda: (e for e in _at_one_place(a, numbers) if _degrees(e) <= _degrees(a)), b)
        for a, b in ((ours, theirs), (theirs, ours))
    ):
        yield "factor"
