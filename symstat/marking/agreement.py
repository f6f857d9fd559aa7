"""Whether two formulas agree, at points of the model's domain."""

import re
from collections.abc import Collection
from decimal import Decimal
from itertools import combinations, islice, product

import numpy as np
from sympy import Add, Basic, Eq, Expr, Integral, Max, Min, Piecewise, Sum, Symbol, log, oo

from ..checks.trial import trial_points
from ..core.algebra import collect, flat
from ..core.answer import Answer
from ..core.domain import Domain
from ..core.evaluate import Array, evaluate, precisely
from ..core.model import Density
from ..core.nodes import Law, Reducer, outermost
from ..core.sample import gather
from ..laws.lines import instance
from ..numeric.draws import observed
from ..numeric.grid import breaks, discretise, integers, interval
from .verdict import Point, Setting

TRIALS, EXACT = 8, 1e-7
DECIMAL = r"\s*-?(\d*\.\d+|\d+(\.\d+)?[eE]-\d{1,3})\s*"


def points_for(setting: Setting, answer: Answer, dom: Domain) -> list[Point]:
    found = list(islice(trial_points(setting.model, setting.ask, answer, dom), TRIALS))
    if (density := answer.density) is not None:
        for i, point in enumerate(found):
            at = discretise(density, point).quantile(0.15 + 0.1 * i)
            point[density.variable] = at * evaluate(answer.notes.get("scale", 1), point)
    sample = setting.model.samples[0]
    if sample.density.continuous and any(isinstance(e, Basic) and cases(e) for e in answer.fields.values()):
        moves = ((-1, 0), (0.03, 0), (30, 0), (1, 10), (1, -10), (1, 1e3), (1, -1e3))
        for point, (scale, shift) in product(found[:4], moves):
            moved = point | observed(sample, scale * point[sample.row] + shift)  # unlikely data, which reach each case
            if all(np.all(evaluate(f, moved)) for f in dom.facts if f.atoms(Symbol) <= moved.keys()):
                found.append(moved)
    return found


def cases(e: Basic) -> list[Basic]:
    """The conditions under which each branch of a formula applies."""
    if isinstance(e, Reducer):
        return []
    own = [Eq(e, a, evaluate=False) for a in e.args] if isinstance(e, Max | Min) else []
    if isinstance(e, Piecewise) and not e.has(oo, -oo):
        own = [e.args[0].cond, ~e.args[0].cond]
    return own + [c for a in e.args for c in cases(a)]


def _integral(e: Integral | Sum, point: Point) -> float:
    (s, *ends), f = e.limits[-1], e.function
    lo, hi = (float(evaluate(end, point)) for end in ends)

    def log_f(v: Array) -> Array:
        return evaluate(log(abs(f), evaluate=False), point | {s: v})

    a, b = sorted((lo, hi))
    grid = integers(log_f, a, b) if isinstance(e, Sum) else interval(log_f, a, b, breaks([f], s, point, a, b))
    found = grid.total(np.sign(evaluate(f, point | {s: grid.x})))
    return found.value * (1 if lo <= hi else -1) if found.error < 1e-6 * (abs(found.value) + 1e-3) else np.nan


def values(e: Basic, points: list[Point]) -> Array:
    """With nan where it has none. Integrals and series are computed."""
    inner = outermost(e, (Integral, Sum))
    return np.array([np.ravel(evaluate(e, p | {i: _integral(i, p) for i in inner}))[0] for p in points], dtype=float)


def _half_unit(text: str) -> float:
    return 0.5001 * 10.0 ** int(Decimal(text).as_tuple().exponent)


def to_its_digits(text: str, typed: float, wanted: float) -> bool:
    """Whether a typed number is the wanted one."""
    slack = _half_unit(text) if re.fullmatch(DECIMAL, text) else rounding(text) * abs(wanted)
    return bool(typed == wanted or abs(typed - wanted) <= max(slack, 1e-6 * abs(wanted), 1e-13))


def rounding(text: str) -> float:
    """The relative error that the digits typed allow."""
    if re.fullmatch(DECIMAL, text) and float(text):
        return _half_unit(text) / abs(float(text))
    decimals = re.findall(r"\d*\.\d+", re.sub(r"quantile\(.*?\), [\d.]+\)", "", text))
    return 2e-3 if any(len(n.replace(".", "").lstrip("0")) >= 3 for n in decimals) else EXACT


def differing(a: Expr, b: Expr, points: list[Point], tolerance: float = EXACT) -> list[Point]:
    """The points at which a is finite and b is something else, in high precision too."""
    first, second = values(a, points), values(b, points)
    if a.has(Integral, Sum) or b.has(Integral, Sum):
        apart = np.abs(first - second) > 1e-5 * np.abs(first) + 1e-8
        return [p for p, far in zip(points, apart, strict=True) if far]
    noise = 1e-12 * min(1.0, *(abs(float(e.as_coeff_Mul()[0])) or 1.0 for e in (a, b)))
    tiny = (np.abs(first) < noise) & (np.abs(second) < noise) & (a == 0 or b == 0 or not a.is_number)
    same = np.isclose(first, second, rtol=tolerance, atol=0) | tiny | ~np.isfinite(first)
    if tolerance > EXACT and b.is_Add:  # a rounded constant errs by a share of its own term, whatever cancels
        rounded = [t for t in b.args if t.as_coeff_Mul()[0].is_Rational and t.as_coeff_Mul()[0].q > 20]
        same |= np.abs(first - second) <= tolerance * sum(np.abs(values(t, points)) for t in rounded)
    doubtful = (p for p, agrees in zip(points, same, strict=True) if not agrees)
    return [p for p in doubtful if not np.isclose(precisely(a, p), precisely(b, p), rtol=tolerance, atol=0)][:1]


def matches(a: Expr, b: Expr, points: list[Point], tolerance: float = EXACT) -> bool:
    """Whether they agree wherever both are finite, and that is at most of the points."""
    first, second = values(a, points), values(b, points)
    good = np.isfinite(first) & np.isfinite(second)
    return 2 * np.sum(good) > len(points) and np.allclose(first[good], second[good], rtol=tolerance, atol=1e-12)


def constant(e: Expr, variables: Collection[Symbol], points: list[Point]) -> bool:
    """Whether e stays the same as the variables move a little, to one side or the other."""
    here = values(e, points)
    good = np.isfinite(here)
    for s in variables:
        steps = (0.999, 1.001) if not all(float(p[s]).is_integer() for p in points) else (None,)
        moved = np.array([values(e, [p | {s: p[s] * k if k else p[s] + 1} for p in points]) for k in steps])
        still = np.isclose(moved, here, rtol=1e-10, atol=1e-10) | ~np.isfinite(moved)
        good &= np.any(np.isfinite(moved), axis=0)
        if not np.all(still[:, good]):
            return False
    return bool(np.any(good))


def proportional(a: Expr, b: Expr, variables: Collection[Symbol], points: list[Point]) -> bool:
    return constant(log(b / a, evaluate=False), variables, points)


def lacks_constants(full: Expr, short: Expr, setting: Setting, points: list[Point]) -> bool:
    """Whether `short` is the log-likelihood `full`, less some of the terms that are free of the parameters."""
    theta, dom = setting.model.parameters, setting.dom
    if not constant(full - short, theta, points):
        return False
    own, others = (collect(flat(gather(e, dom), dom), theta, dom).get(1, 0) for e in (short, full))
    terms = Add.make_args(Add(others).expand())[:8]
    subsets = (Add(*chosen) for k in range(len(terms) + 1) for chosen in combinations(terms, k))
    return (
        own == 0
        or all(t.has(*theta) for t in Add.make_args(short))
        or any(matches(full - short + 1, left_out + 1, points) for left_out in subsets)
    )


def density_of(law: Law, variable: Symbol) -> Density:
    return instance(law, variable).density
