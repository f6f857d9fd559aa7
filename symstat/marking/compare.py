"""Whether a typed answer has the property that was asked for."""

from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from sympy import And, Basic, Expr, Piecewise, Rational, S, Symbol

from ..checks import trial
from ..checks.likelihood import mean
from ..core.answer import Answer
from ..core.errors import InputError
from ..core.evaluate import Array, evaluate
from ..core.nodes import RANKED, Ind, Law, Row, Total, outermost, put, symbol
from ..core.ring import factor
from ..core.sample import gather
from ..core.steps import decimal
from ..laws.family import relations
from ..notation.printer import plain
from ..numeric.draws import admissible, draw, log_likelihood, width
from .agreement import (
    cases,
    constant,
    density_of,
    differing,
    lacks_constants,
    matches,
    points_for,
    proportional,
    rounding,
    to_its_digits,
    values,
)
from .slips import find_slips, in_words, wrong_priors
from .typed import by_field
from .verdict import Point, Setting, Verdict, combined

DRAWS = 500_000


def _as_likely(name: str, value: Array, setting: Setting, point: Point) -> bool:
    """Whether another value of one parameter maximises the likelihood too. That takes a kink or an edge."""
    model, notes = setting.model, setting.answer.notes
    if not ("maximum" in setting.traits and name in notes and notes[name].has(*RANKED)):
        return False
    best, f = {p: evaluate(notes[p.name], point) for p in model.parameters}, log_likelihood(model)
    other = point | best | {p: value + np.array([0, 1e-12, -1e-12]) for p in best if p.name == name}
    allowed = admissible(model.space.facts, best, other) & np.isfinite(f(other))
    return bool(np.any(allowed & (f(other) >= f(point | best) - 1e-10)))


def _ties(name: str, value: float, tolerance: float, setting: Setting) -> bool:
    """Whether a peak as high as that of a numerical MLE lies within the digits typed."""
    model = setting.model
    best = {p: setting.values.get(p.name) for p in model.parameters}
    if (
        not (setting.answer.implicit and "maximum" in setting.traits)
        or None in best.values()
        or symbol(name) not in best
    ):
        return False
    f, near = (
        log_likelihood(model),
        setting.data | best | {symbol(name): value * (1 + np.linspace(-1, 1, 2001) * tolerance)},
    )
    heights = np.where(admissible(model.space.facts, best, near), f(near), -np.inf)
    return bool(0 < np.argmax(heights) < 2000 and np.max(heights) >= f(setting.data | best) - 1e-6)


def counterexample(ours: Expr, theirs: Expr, point: Point, hint: bool = False) -> str:
    used = sorted((ours.atoms(Symbol) | theirs.atoms(Symbol)) & point.keys(), key=str)
    where = ", ".join(dict.fromkeys(f"{s} = {np.round(point[s], 3).tolist()}".removesuffix(".0") for s in used))
    found, wanted = (values(e, [point])[0] for e in (theirs, ours))
    return f"{f'at {where} ' * bool(where)}it is {found:.6g}, " + (
        "which is not right" if hint else f"and should be {wanted:.6g}"
    )


def _wrong(ours: Expr, theirs: Expr, point: Point, slips: list[str], hint: bool) -> Verdict:
    ratio = factor(theirs / ours) if slips == ["factor"] and not hint else S.NaN
    why = f"it is out by the factor {plain(ratio)}" if ratio.is_Rational else in_words(slips)
    return Verdict(False, counterexample(ours, theirs, point, hint) + f": {why}" * bool(why), next(iter(slips), None))


def _formula(name: str, ours: Expr, theirs: Expr, tolerance: float, setting: Setting, hint: bool) -> Verdict:
    points = points_for(setting, setting.answer, setting.dom)
    points = [p for p in points if theirs.free_symbols <= p.keys() and np.isfinite(evaluate(ours, p)).all()]
    if not points:
        return Verdict(None, "no point was found at which to compare it")
    if not (apart := differing(ours, theirs, points, tolerance)):
        if len(cases(theirs)) < len(cases(ours)) and not all(any(evaluate(c, p) for p in points) for c in cases(ours)):
            return Verdict(None, "the answer has cases, and no trial reached each of them")
        return Verdict(True, "")
    if all(_as_likely(name, evaluate(theirs, p), setting, p) for p in points):
        return Verdict(True, "the maximiser is not unique, and this is one too")
    density, theta = setting.answer.density, setting.model.parameters
    kernel = name == "likelihood" or name == "density" and setting.find in ("jeffreys", "posterior")
    variables = theta if density is None else [density.variable]

    def same(a: Expr, b: Expr) -> bool:
        if name == "loglikelihood":
            return constant(a - b, theta, points)
        return proportional(a, b, variables, points) if kernel else matches(a, b, points, tolerance)

    kernel &= theirs.has(*variables) or theirs.is_number  # a flat density has nothing but its constant
    if kernel and same(ours, theirs) and np.all(values(theirs, points) > 0):
        return Verdict(True, "it is right up to its constant factor")
    inside = ours.args[0].expr if isinstance(ours, Piecewise) else ours
    if name == "loglikelihood" and lacks_constants(inside, theirs, setting, points):
        return Verdict(True, "it leaves out terms that are free of the parameter")
    return _wrong(ours, theirs, apart[0], find_slips(name, ours, theirs, setting, points, same), hint)


def _law(theirs: Law, tolerance: float, setting: Setting, hint: bool) -> Verdict:
    """By its arguments where the names agree, and else by its density."""
    ours, density = setting.answer.fields.get("law"), setting.answer.density
    if ours is None or ours.name != theirs.name:
        if density is None:
            return Verdict(None, "a law of another name cannot be compared here")
        other = density_of(theirs, density.variable)
        formula = other.formula * Ind(other.support(density.variable))
        return _formula(
            "density", setting.answer.fields["density"], formula, tolerance, replace(setting, find="law"), hint
        )
    points = points_for(setting, setting.answer, setting.dom)
    pairs = [
        (a, b, p)
        for a, b in zip(ours.arguments, theirs.arguments, strict=True)
        for p in differing(a, b, points, tolerance)
    ]
    if not pairs or not points:
        return Verdict(bool(points) or None, "")
    a, b, point = pairs[0]
    others = {slip: setting.again(prior=prior).answer.get("law") for slip, prior in wrong_priors(setting).items()}
    fitting = [
        k
        for k, law in others.items()
        if law is not None and all(map(partial(matches, points=points), law.arguments, theirs.arguments))
    ]
    if fitting:
        slips = fitting
    elif a == ours.arguments[-1] and matches(a * b, S.One, points) and ours.name != "Normal":
        slips = ["rate-scale"]
    elif ours.name == "Normal" and a == ours.arguments[1] and matches(a, b**2, points):
        slips = ["sigma-variance"]
    else:
        name = "variance" if setting.find == "asymptotic" else ""
        slips = find_slips(name, a, b, setting, points, lambda c, d: matches(c, d, points, tolerance))
    verdict = _wrong(a, b, point, slips, hint)
    return replace(verdict, diagnosis=f"in argument {ours.arguments.index(a) + 1}, {verdict.diagnosis}")


def _statistic(theirs: Any, setting: Setting) -> Verdict:
    parts = theirs if isinstance(theirs, list) else [theirs]
    if any(e.has(*setting.model.parameters) for e in parts):
        return Verdict(False, "it holds an unknown parameter, so it is no statistic")
    if parts == setting.answer.fields["statistic"]:
        return Verdict(True, "")
    if setting.find == "family":  # only an affine change leaves the exponent linear
        sample, ours = setting.model.samples[0], setting.answer.fields["statistic"]
        single = [gather(e, setting.dom) for e in parts]
        single = [put(e, {r: put(r.term, {sample.row: sample.x}) for r in outermost(e, Total)}) for e in single]
        ranks = {len(relations([S.One, *side], (sample.x,), setting.dom)[0]) for side in (ours, single, ours + single)}
        return Verdict(
            len(ranks) == 1, f"it is {'an' if len(ranks) == 1 else 'no'} affine function of the natural statistic"
        )
    found = setting.oracle("sufficient", of=[e for e in parts if setting.model.is_random(e)]).answer
    if "sufficient" not in found:
        return Verdict(found.get("minimal"), "it was compared with the minimal sufficient statistic")
    remarks = {True: "it is a one-to-one function of the minimal statistic", False: "it is sufficient, but not minimal"}
    return Verdict(
        found["sufficient"],
        remarks.get(found.get("minimal"), "it is sufficient") if found["sufficient"] else "it is not sufficient",
    )


def _event(ours: Basic, theirs: Basic, setting: Setting) -> Verdict:
    """Two regions must agree on many samples, at parameter values near and far."""
    counts = np.zeros(2)
    for point in islice(trial.trial_points(setting.model, setting.ask, setting.answer, setting.dom), 4):
        run = trial.Trial(setting.model, setting.ask, setting.answer, point)
        counts += [mean(run, abs(Ind(ours) - Ind(theirs))).value, mean(run, Ind(ours) * 1).value % 1]
    if counts[0] > 4e-3:
        return Verdict(False, f"it decides otherwise on about {25 * counts[0]:.2g}% of trial samples")
    return Verdict(True if counts[0] < 4e-4 < counts[1] else None, "it was compared on trial samples")


def _numerically(typed: dict[str, Any], setting: Setting) -> Verdict:
    """With no closed form to compare with, the question's own check is put to the formula."""
    answer = Answer(fields=typed, notes=setting.answer.notes | typed, density=setting.answer.density)
    try:
        passed = trial.run(setting.check, setting.model, setting.ask, answer, setting.dom)[0]
    except KeyError:  # the check needs more than this field
        passed = None
    passed = None if passed and "implied" in setting.traits else passed
    outcome = {True: "agrees with", False: "is refuted by", None: "was not decided by"}[passed]
    return Verdict(passed, f"symstat has no closed form of its own, and this one {outcome} the numerical check")


def _number(name: str, text: str, theirs: Expr, setting: Setting, hint: bool) -> Verdict:
    wanted, tolerance = setting.values[name], max(rounding(text), 1e-6)

    def same(a: Expr, b: Expr) -> bool:
        return matches(a, b, [setting.data], tolerance * 1.01)

    typed = float(evaluate(theirs, {}))
    if (
        to_its_digits(text, typed, wanted)
        or _as_likely(name, typed, setting, setting.data)
        or _ties(name, typed, tolerance, setting)
    ):
        return Verdict(True, "")
    ours = setting.answer.fields.get(name, S(wanted))
    slips = find_slips(name, ours, theirs, setting, [setting.data], lambda a, b: b == theirs and same(a, b))
    own = (k**power for k in ours.atoms(Rational) if abs(k) != 1 and k for power in (1, -1))
    doubled = "one-observation" in slips[:1] and any(
        same(ours * k, theirs) for k in own
    )  # one number cannot tell n from a constant
    return _wrong(S(wanted), theirs, {}, ["factor"] if doubled else [s for s in slips if s != "factor"], hint)


def _field(name: str, text: str, theirs: Any, setting: Setting, hint: bool) -> Verdict:
    answer, model, tolerance = setting.answer, setting.model, rounding(text)
    ours = answer.fields.get(name, answer.fields.get(",".join(name.split(",")[::-1])))
    if (
        isinstance(theirs, Expr)
        and not theirs.free_symbols
        and not theirs.has(Row, Law)
        and isinstance(setting.values.get(name), float)
    ):
        return _number(name, text, theirs, setting, hint)
    known = model.symbols | trial.mentioned(*vars(setting.ask).values(), *answer.fields.values())
    strangers = sorted((s for s in trial.mentioned(theirs) - known if not model.is_random(s)), key=str)
    if name == "loglikelihood" and isinstance(theirs, Expr):
        theirs, strangers = (
            theirs - sum(s for s in strangers if s in theirs.args),
            [s for s in strangers if s not in theirs.args],
        )
    if (
        len(strangers) == 1
        and name == "density"
        and answer.density is not None
        and not theirs.has(answer.density.variable)
    ):
        theirs, strangers = theirs.xreplace({strangers[0]: answer.density.variable}), []
    if strangers and name != "statistic":
        return Verdict(None, f"`{strangers[0]}` is not a symbol of the problem")
    if name == "law" and isinstance(theirs, Law):
        return _law(theirs, tolerance, setting, hint)
    if ours is None:
        if answer.missing.get(name, ("",))[0] == "none":
            return Verdict(False, "there is no such value")
        if name not in answer.missing and answer.fields:
            raise InputError(f"`{name}` in `mine` is not a field of the answer, which has: {', '.join(answer.fields)}")
        return _numerically({name: theirs}, setting)
    if isinstance(ours, bool):
        return (
            Verdict(bool(theirs) == ours, "")
            if theirs in (S.true, S.false)
            else Verdict(None, "it should be true or false")
        )
    if isinstance(ours, list):
        return _statistic(theirs, setting) if name == "statistic" else Verdict(ours == theirs or None, "")
    if isinstance(theirs, Law | list) or isinstance(ours, Expr) != isinstance(theirs, Expr):
        return Verdict(None, "an answer of this kind was not asked for")
    return (
        _formula(name, ours, theirs, tolerance, setting, hint)
        if isinstance(ours, Expr)
        else _event(ours, theirs, setting)
    )


def _another_interval(typed: dict[str, str], ends: dict[str, Expr], first: Verdict, setting: Setting) -> Verdict:
    """An interval that differs from symstat's may come from another method, or have the right coverage all the same."""
    if any(e.has(*setting.model.parameters) for e in ends.values()) and "interval" in setting.traits:
        return Verdict(False, "it holds an unknown parameter, so it cannot be computed from the data")
    if setting.ask.method not in (None, "exact") or "interval" not in setting.traits:
        return first
    for method in ("wald", "score", "chebyshev", "hoeffding", "excess") if setting.ask.method is None else ():
        found = setting.again(method=method)
        other = replace(setting, answer=Answer(found.answer), values=found.value)
        if found.answer and all(_agrees(name, typed[name], ends[name], other) for name in ends):
            return Verdict(True, f"it is the {method} interval, and not the {setting.answer.notes['method']} one")
    if not any(e.atoms(Symbol) for e in ends.values()):
        lower, upper = (evaluate(ends[name], setting.data) for name in ("lower", "upper"))
        return (
            first
            if first.slip or lower > setting.values.get("upper", np.inf) or upper < setting.values.get("lower", -np.inf)
            else replace(
                first, correct=None, diagnosis=f"{first.diagnosis}; it may rest on another pivot, so give its formula"
            )
        )
    gaps, model = [], setting.model
    for point in islice(trial.trial_points(model, setting.ask, setting.answer, setting.dom), 3):
        samples = draw(model, point, np.random.default_rng(0).random((DRAWS, width(model, point))))
        target = setting.ask.target(model)
        covers = evaluate(And(ends["lower"] <= target, target <= ends["upper"]), samples)
        gaps.append(np.mean(covers) - evaluate(setting.ask.level, point))
    if gaps and np.max(np.abs(gaps)) < 2 / DRAWS**0.5 and first.slip != "n-1":  # which a simulation cannot see
        if setting.ask.using is not None:
            return Verdict(None, "its coverage is right, but it was not shown to rest on the prescribed statistic")
        return Verdict(True, "it rests on another pivot, and its coverage, by simulation, is the level asked for")
    worst = min(gaps, default=0)
    if first.slip or worst < -0.25 or setting.ask.method:
        return first
    return Verdict(
        None, "it is not symstat's interval and its coverage is not exactly the level; it may hold in large samples"
    )


def _agrees(name: str, text: str, theirs: Expr, setting: Setting) -> bool:
    if not theirs.atoms(Symbol) and name in setting.values:
        return to_its_digits(text, float(evaluate(theirs, {})), setting.values[name])
    return matches(
        setting.answer.fields[name], theirs, points_for(setting, setting.answer, setting.dom), rounding(text)
    )


def _echo(e: Any, text: str) -> str:
    if not isinstance(e, Basic):
        return text
    return plain(e.xreplace({r: decimal(r) for r in e.atoms(Rational) if r.q > 4 and "." in text}))


def judge(mine: Any, setting: Setting, hint: bool = False) -> Verdict:
    """`mine` is one answer, or a table by field. With `hint`, nothing of the right answer is told."""
    typed = by_field(mine, setting)
    read = {name: setting.parse(text) for name, text in typed.items()}
    if setting.answer.implicit and len(read) > 1 and any(e.atoms(Symbol) for e in read.values()):
        verdict = _numerically(read, setting)
    else:
        verdicts = {name: _field(name, typed[name], read[name], setting, hint) for name in read}
        labelled = (
            replace(v, diagnosis=f"for `{name}`, {v.diagnosis}") if len(read) > 1 and v.diagnosis else v
            for name, v in verdicts.items()
        )
        verdict = combined(list(labelled))
    if verdict.correct is False and read.keys() == {"lower", "upper"}:
        verdict = _another_interval(typed, read, verdict, setting)
    echo = ", ".join(f"`{name}` was read as {_echo(e, typed[name])}" for name, e in read.items())
    return replace(verdict, diagnosis="; ".join(part for part in (echo, *verdict.diagnosis.split("; ")) if part))
