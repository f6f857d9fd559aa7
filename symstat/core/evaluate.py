"""Expressions to numpy. The sample is the last axis, and products that would overflow are taken in logarithms."""

import math
import operator
from collections.abc import Callable, Iterable
from functools import cache, reduce
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from sympy import Basic, Expr

from .errors import Stuck
from .nodes import (
    Cdf,
    Greatest,
    Ind,
    Least,
    Mean,
    Median,
    Order,
    Product,
    Quantile,
    Reducer,
    Row,
    Total,
    outermost,
    row,
)

Array = Any
Point = dict[Expr, Array]
POSITIVE = np.float64(1)  # the sign of what is positive throughout, which need not be carried along


@cache
def special() -> Any:
    import scipy.special  # late, since it is slow to load and most questions do without

    return scipy.special


def _slowly(f: Callable[..., Any]) -> Callable[..., Array]:
    def one(*args: Any) -> float:
        try:
            value = complex(f(*map(float, args)))
        except (TypeError, ValueError, ZeroDivisionError, OverflowError, mpmath.libmp.NoConvergence):
            return np.nan
        return value.real if abs(value.imag) <= 1e-12 * abs(value.real) else np.nan

    return np.vectorize(one, otypes=[float])


def _polygamma(k: Array, z: Array) -> Array:
    return special().polygamma(int(np.max(k)), z)


FUNCTIONS: dict[str, Callable[..., Array]] = {
    "exp": np.exp, "Abs": np.abs, "sign": np.sign, "floor": np.floor, "ceiling": np.ceil, "sin": np.sin, "cos": np.cos,
    "tan": np.tan, "atan": np.arctan, "asin": np.arcsin, "acos": np.arccos, "sinh": np.sinh, "cosh": np.cosh,
    "tanh": np.tanh, "atanh": np.arctanh, "asinh": np.arcsinh, "sech": lambda u: 1 / np.cosh(u), "Mod": np.mod,
    "Max": lambda *a: reduce(np.maximum, a), "Min": lambda *a: reduce(np.minimum, a),
    "And": lambda *a: reduce(operator.and_, a), "Or": lambda *a: reduce(operator.or_, a), "Not": np.logical_not,
    "StrictLessThan": np.less, "StrictGreaterThan": np.greater, "LessThan": np.less_equal,
    "GreaterThan": np.greater_equal, "Equality": np.equal, "Unequality": np.not_equal, "Ind": lambda c: c * 1.0, "Weight": lambda w: w,
    "polygamma": _polygamma, "factorial": lambda k: special().gamma(k + 1),
    "zeta": lambda s, a=1: special().zeta(s, a) if np.all(s > 1) else _slowly(mpmath.zeta)(s, a),
    "lowergamma": lambda s, z: special().gammainc(s, z) * special().gamma(s),
    "uppergamma": lambda s, z: _slowly(mpmath.gammainc)(s, z),
    "catalan": lambda k: special().binom(2 * k, k) / (k + 1), "LambertW": _slowly(mpmath.lambertw), "lerchphi": _slowly(mpmath.lerchphi),
}  # fmt: skip
IN_SCIPY = {
    "gamma": "gamma", "loggamma": "gammaln", "beta": "beta", "binomial": "binom", "erf": "erf", "erfc": "erfc",
    "erfinv": "erfinv", "Phi": "ndtr", "besseli": "iv", "besselk": "kv", "Ei": "expi", "RisingFactorial": "poch",
}  # fmt: skip
REDUCTIONS: dict[type, Any] = {
    Total: np.sum,
    Mean: np.mean,
    Product: np.prod,
    Least: np.min,
    Greatest: np.max,
    Median: np.median,
}


def _cdf(name: str, args: list[Array], t: Array) -> Array:
    s, (a, b), k = special(), (args * 2)[:2], np.floor(t + 1e-9)
    above = np.maximum(t, 0)
    match name:
        case "Gamma" | "ChiSquared":
            return s.gammainc(a, b * above) if name == "Gamma" else s.gammainc(a / 2, above / 2)
        case "Beta":
            return s.betainc(a, b, np.clip(t, 0, 1))
        case "StudentT":
            return s.stdtr(a, t)
        case "F":
            return s.fdtr(a, b, above)
        case "Poisson":
            return np.where(k < 0, 0, s.gammaincc(k + 1, a))
        case "Binomial":
            return np.where(k < 0, 0, np.where(k >= a, 1, s.betainc(a - k, k + 1, 1 - b)))
        case "NegativeBinomial":
            return np.where(k < 0, 0, s.betainc(a, k + 1, b))
    raise Stuck(f"there is no table of the {name} law")


def _quantile(name: str, args: list[Array], p: Array) -> Array:
    s, (a, b) = special(), (args * 2)[:2]
    match name:
        case "Normal":
            return s.ndtri(p)
        case "Gamma" | "ChiSquared":  # a shape of 0 is the point mass that ends an exact interval
            return np.where(a == 0, 0, s.gammaincinv(a, p) / b if name == "Gamma" else 2 * s.gammaincinv(a / 2, p))
        case "Beta":
            return np.where(a == 0, 0, np.where(b == 0, 1, s.betaincinv(a, b, p)))
        case "StudentT":
            return s.stdtrit(a, p)
        case "F":
            return s.fdtri(a, b, p)
    low = np.full(np.broadcast(a, b, p).shape, -1.0)
    for power in range(50, -1, -1):
        low = np.where(_cdf(name, args, low + 2.0**power) < p - 1e-14, low + 2.0**power, low)
    return low + 1


def _moderate(value: Array) -> bool:
    """Whether nothing has overflowed, underflowed or vanished."""
    size = abs(value)
    return bool(
        1e-280 < size < np.inf if not size.ndim else not size.size or 1e-280 < size.min() <= size.max() < np.inf
    )


class _Walk:
    def __init__(self, point: Point, inside: bool = False) -> None:
        self.point, self.inside = point, inside
        self.seen: dict[Basic, Array] = {}

    def __call__(self, e: Basic) -> Array:
        if e.is_Rational and e.p.bit_length() < 1000:
            return np.float64(e.p / e.q)
        if (value := self.seen.get(e)) is None:
            value = self.seen[e] = self._value(e)
        return value

    def _value(self, e: Basic) -> Array:
        if (value := self.point.get(e)) is not None or isinstance(e, Reducer):
            value = self._reduce(e) if value is None else np.asarray(value, dtype=float)
            return value[..., None] if self.inside and not isinstance(e, Row) else value
        if e.is_Symbol:
            raise KeyError(e)
        if e.is_Atom:
            return np.float64(e if e.is_extended_real else np.nan) if isinstance(e, Expr) else np.bool_(bool(e))
        if e.is_Add:
            return reduce(operator.add, map(self, e.args))
        if e.is_Mul:
            return self._product(e)
        if e.is_Pow:
            base, k = e.args
            return self(base) ** (2 if k.is_Integer and k.p == 2 else self(k))
        name = type(e).__name__
        if name in FUNCTIONS or name in IN_SCIPY:
            return (FUNCTIONS.get(name) or getattr(special(), IN_SCIPY[name]))(*map(self, e.args))
        if isinstance(e, sp.log):
            return self.log(e.args[0])
        if isinstance(e, sp.Piecewise):
            return np.select([self(case) for _, case in e.args], [self(value) for value, _ in e.args], np.nan)
        if isinstance(e, Cdf | Quantile):
            table = _cdf if isinstance(e, Cdf) else _quantile
            return table(e.args[0].name, [self(a) for a in e.args[0].arguments], self(e.args[1]))
        if isinstance(e, sp.hyper):
            p = len(e.ap)
            if len(e.bq) == 1 and p <= 2:
                return getattr(special(), f"hyp{p}f1")(*map(self, (*e.ap, *e.bq, e.argument)))
            return _slowly(lambda z, *a: mpmath.hyper(a[:p], a[p:], z))(*map(self, (e.argument, *e.ap, *e.bq)))
        if isinstance(e, sp.Function) and hasattr(mpmath, name):
            return _slowly(getattr(mpmath, name))(*map(self, e.args))
        raise Stuck(f"{name} cannot be evaluated numerically")

    def _reduce(self, e: Reducer) -> Array:
        values = _Walk(self.point, inside=True)(e.term)
        if not e.term.has(Row) or np.shape(values)[-1] == 1:
            values = values * np.ones(int(np.max(_Walk(self.point)(e.size))))
        if isinstance(e, Order):
            rank = float(_Walk(self.point)(e.args[2]))
            whole = rank.is_integer() and 1 <= rank <= values.shape[-1]
            return np.sort(values, axis=-1)[..., int(rank) - 1] if whole else values[..., 0] * np.nan
        return REDUCTIONS[type(e)](values, axis=-1)

    def _product(self, e: Expr) -> Array:
        value = reduce(operator.mul, map(self, e.args))
        if _moderate(value):
            return value
        side, size = self.logged(e)
        value = np.where(np.isfinite(value) & (np.abs(value) > 1e-280), value, side * np.exp(size))
        vanishing = [self(a) == 0 for a in e.args if isinstance(a, Ind) or e.has(sp.log)]  # 0·log 0 = 0
        if vanishing and not any(a.is_Pow and a.exp.is_negative and np.any(self(a.base) == 0) for a in e.args):
            return np.where(reduce(operator.or_, vanishing), 0.0, value)
        return value

    def log(self, e: Expr) -> Array:
        side, size = self.logged(e)
        return size if side is POSITIVE else np.where(side < 0, np.nan, size)

    def logged(self, e: Expr) -> tuple[Array, Array]:
        """The sign of e, and the logarithm of its size."""
        if e.is_Rational and e.p:
            return POSITIVE if e.p > 0 else -POSITIVE, np.float64(math.log(abs(e.p)) - math.log(e.q))
        if e.is_Atom or e in self.point:
            pass
        elif e.is_Mul:
            sides, sizes = zip(*map(self.logged, e.args), strict=True)
            side = reduce(operator.mul, [s for s in sides if s is not POSITIVE] or [POSITIVE])
            size = reduce(operator.add, sizes)
            for off in (self(a) == 0 for a in e.args if isinstance(a, Ind)):
                side, size = np.where(off, 0, side), np.where(off, -np.inf, size)
            return side, size
        elif e.is_Pow:
            (side, size), k = self.logged(e.base), self(e.exp)
            side = side if side is POSITIVE else np.where(side == 0, 1, side) ** k
            return side, k * size if not k.ndim and k else np.where(k == 0, 0, k * size)
        elif isinstance(e, sp.exp):
            return POSITIVE, self(e.args[0])
        elif isinstance(e, Product):
            side, size = _Walk(self.point, inside=True).logged(e.term)
            found = np.prod(side * np.ones_like(size), axis=-1), np.sum(size, axis=-1)
            return (found[0][..., None], found[1][..., None]) if self.inside else found
        elif isinstance(e, sp.gamma | sp.factorial):
            z = self(e.args[0]) + isinstance(e, sp.factorial)
            return np.where(special().gammasgn(z) < 0, -1.0, 1.0), special().gammaln(z)
        elif isinstance(e, sp.beta | sp.binomial):
            return self.logged(e.rewrite(sp.gamma, piecewise=False))
        elif e.is_Add and not _moderate(self(e)):
            sides, sizes = zip(*map(self.logged, e.args), strict=True)
            top = reduce(np.maximum, sizes)
            top = np.where(np.isfinite(top), top, 0)
            scaled = sum(side * np.exp(size - top) for side, size in zip(sides, sizes, strict=True))
            return np.sign(scaled), top + np.log(np.abs(scaled))
        elif isinstance(e, sp.Piecewise):
            cases, (sides, sizes) = [self(c) for _, c in e.args], zip(*(self.logged(v) for v, _ in e.args), strict=True)
            return np.select(cases, sides, np.nan), np.select(cases, sizes, np.nan)
        value = self(e)
        if value.size and (value.min() if value.ndim else value) > 0:
            return POSITIVE, np.log(value)
        return np.sign(value), np.log(np.abs(value))


def evaluate(e: Basic, point: Point) -> Array:
    """The value of e, with nan where it is not a real number."""
    if (e := e if isinstance(e, Basic) else sp.S(e)).is_Atom:
        return _Walk(point)(e)
    with np.errstate(all="ignore"):
        return _Walk(point)(e)


def for_each(e: Basic, x: sp.Symbol, point: Point) -> Array:
    """The value of e with x at each observation, along the last axis."""
    walk = _Walk(point, inside=True)
    walk.seen[x] = walk(row(x))
    with np.errstate(all="ignore"):
        return walk(e) + np.zeros(walk.seen[x].shape)


def holds(facts: Iterable[Basic], point: Point) -> bool:
    """Whether each fact is true, of every observation that it is about."""
    with np.errstate(all="ignore"):
        return all(v.all() if v.ndim else v for v in map(_Walk(point), facts))


def precisely(e: Expr, point: Point) -> float:
    """The value of e at one point in 50-digit arithmetic, which resolves cancellation and removable poles."""
    fixed = {a: evaluate(a, point) for a in outermost(e, (Reducer, Cdf, Quantile, Ind))}
    values = {s: sp.Float(float(v), 50) for s, v in ({s: point[s] for s in e.free_symbols} | fixed).items()}
    for shift in (0, sp.Float("1e-18", 50), sp.Float("-1e-18", 50)):
        try:
            moved = {s: v + shift * (1 + i) for i, (s, v) in enumerate(values.items())}
            value, nearer = (e.xreplace(v).evalf(30) for v in (moved, {s: (values[s] + moved[s]) / 2 for s in values}))
        except (TypeError, ValueError, ZeroDivisionError):
            continue
        if value.is_Number and value.is_finite and nearer.is_Number and abs(value - nearer) <= 1e-9 * (1 + abs(value)):
            return float(value)
    return np.nan
