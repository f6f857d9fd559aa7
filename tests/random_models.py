"""Seeded random models, each a typed line with its own SciPy density, and the arithmetic that judges answers on them.

Nothing here comes from symstat. In every number, NaN means "not sure" and infinity means "infinite or undefined".
"""

import ast
import operator as op
import random
import re
from collections import namedtuple
from fractions import Fraction
from functools import cache, reduce

import mpmath
import numpy as np
from numpy import exp, inf, log, nan, sqrt
from scipy import special
from scipy import stats as st

# The ranges of the arguments A and B (positive, real, unit), the density in Z, and the ends of the support.
BASES = [
    ("Exponential(A)", "p", "A*exp(-A*Z)", "0 oo", lambda a: (st.expon, 0, 1 / a)),
    ("Gamma(A, B)", "pp", "B^A*Z^(A-1)*exp(-B*Z)/gamma(A)", "0 oo", lambda a, b: (st.gamma, a, 0, 1 / b)),
    ("Normal(A, B)", "rp", "exp(-(Z-A)^2/(2*B))/sqrt(2*pi*B)", "-oo oo", lambda a, b: (st.norm, a, sqrt(b))),
    ("Beta(A, B)", "pp", "Z^(A-1)*(1-Z)^(B-1)/beta(A, B)", "0 1", lambda a, b: (st.beta, a, b)),
    ("Uniform(0, A)", "p", "1/A", "0 A", lambda a: (st.uniform, 0, a)),
    ("Power(A, B)", "pp", "A*Z^(A-1)/B^A", "0 B", lambda a, b: (st.powerlaw, a, 0, b)),
    ("Pareto(A, B)", "pp", "A*B^A/Z^(A+1)", "B oo", lambda a, b: (st.pareto, a, 0, b)),
    ("Lomax(A, B)", "pp", "A*B^A/(B+Z)^(A+1)", "0 oo", lambda a, b: (st.lomax, a, 0, b)),
    ("Weibull(A, B)", "pp", "A*Z^(A-1)*exp(-(Z/B)^A)/B^A", "0 oo", lambda a, b: (st.weibull_min, a, 0, b)),
    ("Rayleigh(A)", "p", "Z*exp(-Z^2/(2*A^2))/A^2", "0 oo", lambda a: (st.rayleigh, 0, a)),
    ("Laplace(A, B)", "rp", "exp(-abs(Z-A)/B)/(2*B)", "-oo oo", lambda a, b: (st.laplace, a, b)),
    ("Cauchy(A, B)", "rp", "B/(pi*(B^2+(Z-A)^2))", "-oo oo", lambda a, b: (st.cauchy, a, b)),
    ("Gumbel(A, B)", "rp", "exp(-(Z-A)/B-exp(-(Z-A)/B))/B", "-oo oo", lambda a, b: (st.gumbel_r, a, b)),
    ("Poisson(A)", "p", "exp(-A)*A^Z/factorial(Z)", "0 oo", lambda a: (st.poisson, a)),
    ("Geometric(A)", "u", "A*(1-A)^(Z-1)", "1 oo", lambda a: (st.geom, a)),
    ("Bernoulli(A)", "u", "A^Z*(1-A)^(1-Z)", "0 1", lambda a: (st.binom, 1, a)),
    ("Binomial(4, A)", "u", "binomial(4, Z)*A^Z*(1-A)^(4-Z)", "0 4", lambda a: (st.binom, 4, a)),
    ("NegativeBinomial(A, B)", "pu", "binomial(Z+A-1, Z)*B^A*(1-B)^Z", "0 oo", lambda a, b: (st.nbinom, a, b)),
]
CONSTANTS = {"p": ["1", "2", "3", "1/2"], "r": ["0", "1", "-1"], "u": ["1/2", "1/3", "3/4"]}
LINKS = {  # an argument as a function of a parameter T, and the range of T
    "p": [("T", op.pos, 0, inf), ("1/T", np.reciprocal, 0, inf), ("T^2", np.square, 0, inf), ("exp(T)", exp, -inf, inf)]
    + [("sqrt(T)", sqrt, 0, inf), ("T+1", lambda t: t + 1, -1, inf), ("1+T^2", lambda t: 1 + t * t, -inf, inf)],
    "r": [("T", op.pos, -inf, inf), ("1-2*T", lambda t: 1 - 2 * t, -inf, inf), ("log(T)", log, 0, inf)],
    "u": [("T", op.pos, 0, 1), ("T^2", np.square, 0, 1), ("T/(1+T)", lambda t: t / (1 + t), 0, inf)]
    + [("exp(-T)", lambda t: exp(-t), 0, inf), ("1-T/2", lambda t: 1 - t / 2, 0, 2)],
}
MAPS = [  # x as a function of Z, its inverse and the Jacobian, typed and numerical; the first three suit any support
    ("1-2*Z", "(1-x)/2", "1/2", lambda z: 1 - 2 * z, lambda x: ((1 - x) / 2, -log(2))),
    ("-Z", "-x", "1", op.neg, lambda x: (-x, 0)),
    ("exp(Z)", "log(x)", "1/x", exp, lambda x: (log(x), -log(x))),
    ("log(Z)", "exp(x)", "exp(x)", log, lambda x: (exp(x), x)),
    ("sqrt(Z)", "x^2", "2*x", sqrt, lambda x: (np.sign(x) * x * x, log(2 * x))),
    ("Z^2", "sqrt(x)", "1/(2*sqrt(x))", np.square, lambda x: (sqrt(x), -log(4 * x) / 2)),
    ("1/Z", "1/x", "1/x^2", lambda z: 1 / z, lambda x: (1 / x, -2 * log(x))),
]
PROBE = {"theta": np.float64(0.613), "omega": np.float64(0.377)}
Law = namedtuple("Law", "name density low high logpdf ends")  # `logpdf(x, p)` and `ends(p)` take parameters by name
Range = namedtuple("Range", "low high closed")


def fill(text, **parts):
    wrapped = {key: part if re.fullmatch(r"\w+", part) else f"({part})" for key, part in parts.items()}
    return re.sub(r"\b\w+\b", lambda word: wrapped.get(word[0], word[0]), text)


def transformed(law, text, inverse, jacobian, forward, backward):
    """The law of `forward(Z, p)`, where `backward(x, p)` gives Z and the logarithm of the Jacobian."""
    images = [forward(np.float64(end), PROBE) for end in law.ends(PROBE)]
    ends = [
        "oo" if np.isinf(v) else f"{v + 0:g}" if v == round(v) else fill(text, Z=end)
        for v, end in zip(images, (law.low, law.high), strict=True)
    ]
    density = fill(law.density, x=inverse) + ("" if jacobian == "1" else f"*({jacobian})")

    def logpdf(x, p):
        return law.logpdf(backward(x, p)[0], p) + backward(x, p)[1]

    low, high = ends if images[0] < images[1] else ends[::-1]
    return Law(None, density, low, high, logpdf, lambda p: sorted(forward(np.float64(end), p) for end in law.ends(p)))


class RandomModel:
    """`line` is what a user would type; `logpdf`, `ends` and `ranges` say the same in numbers."""

    @np.errstate(all="ignore")
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.seed, self.ranges = seed, {}
        base = rng.choice(BASES + BASES[:3] + BASES[-5:-3])
        self.discrete = base in BASES[-5:]
        self.kind = rng.choice(["plain", "plain", "transform", "transform", "truncate", "shift", "mix"])
        located = self.kind in ("shift", "truncate", "mix") and rng.random() < 0.5
        located &= not self.discrete or self.kind == "mix"  # the step itself brings a parameter
        free = [rng.randrange(len(base[1]))] if not located or rng.random() < 0.3 else []
        if not located and self.kind != "mix" and rng.random() < 0.4:
            free = range(len(base[1]))
        law, scipy_law = self._base(base, [] if located and ("r" in base[1] or base[0][0] in "BU") else free)
        self.law = law = getattr(self, f"_{self.kind}")(law, base, scipy_law, located)
        self.names = list(self.ranges)
        if self.discrete:
            low, high = law.ends(PROBE)
            support = f"x in {{{low:g}, {low + 1:g}, ...}}"
            support = support if high == inf else f"x in {{{', '.join(map(str, range(int(low), int(high) + 1)))}}}"
        else:
            support = " < ".join(part for part in (law.low, "x", law.high) if "oo" not in part)
        self.text = law.name or law.density + ("" if support == "x" else f", {support}")
        self.line = self.text
        for name, (low, high, closed) in self.ranges.items():
            parts = [str(part) for part in (low, name, high) if part not in (-inf, inf)]
            self.line += ", " + (" <= " if closed else " < ").join(parts) if len(parts) > 1 else ""

    def _parameter(self, low, high):
        name, span = "omega" if self.ranges else "theta", Range(low, high, False)
        if self.rng.random() < 0.2:
            choices = [(0.25, 0.75)] if high < inf else [(1, inf), (0.5, 3), (2, inf)]
            span = Range(*self.rng.choice(choices), self.rng.random() < 0.6)
        self.ranges[name] = span
        return name

    def _base(self, base, free):
        name, kinds, density, ends, scipy_law = base
        texts, values = {}, []
        curved = len(free) == 2 and "u" not in kinds and self.rng.random() < 0.25 and self._parameter(0, inf)
        for slot, kind in enumerate(kinds):
            if slot in free:
                text, link, *span = (
                    LINKS[kind][0] if curved or self.rng.random() < 0.5 else self.rng.choice(LINKS[kind])
                )
                symbol = curved or self._parameter(*span)
                text = fill(text, T=symbol)
                values.append(lambda p, link=link, symbol=symbol: link(p[symbol]))
            else:
                text = self.rng.choice(CONSTANTS[kind])
                values.append(lambda p, text=text: float(Fraction(text)))
            texts["AB"[slot]] = text

        def call(method, p, *x):
            family, *arguments = scipy_law(*(value(p) for value in values))
            return getattr(family, method)(*x, *arguments)

        name, method = fill(name, **texts), "logpmf" if self.discrete else "logpdf"
        name = None if name.startswith("Normal") and "^2" in name else name  # it would make the square the parameter
        typed = fill(density, Z="x", **texts), *fill(ends, **texts).split()
        return Law(name, *typed, lambda x, p: call(method, p, x), lambda p: call("support", p)), call

    def _plain(self, law, *_):
        return law if self.rng.random() < 0.6 else law._replace(name=None)

    def _transform(self, law, *rest):
        if self.discrete:
            return self._shift(law, *rest)
        *texts, forward, backward = self.rng.choice(MAPS if law.ends(PROBE)[0] >= 0 else MAPS[:3])
        return transformed(law, *texts, lambda z, p: forward(z), lambda x, p: backward(x))

    def _shift(self, law, base, call, located):
        by = self._parameter(-inf, inf) if located else self.rng.choice(["1", "2", "-1"])
        step = (lambda p: p[by]) if located else (lambda p: int(by))
        texts = fill("Z+C", C=by), fill("x-C", C=by), "1"
        return transformed(law, *texts, lambda z, p: z + step(p), lambda x, p: (x - step(p), 0))

    def _truncate(self, law, base, call, located):
        if base[3] in ("0 A", "0 B", "B oo") or base[0] == "Bernoulli(A)":
            return self._shift(law, base, call, located)
        start, stop = law.ends(PROBE)
        side = self.rng.randrange(2)
        cut = str(int(start) + 1 + 2 * side) if self.discrete else "1/2" if stop == 1 else self.rng.choice("12")
        cut = self._parameter(start, stop) if located else cut

        def ends(p):
            point = p[cut] if located else float(Fraction(cut))
            return (start, point) if side else (point, stop)

        def logpdf(x, p):
            low, high = ends(p)
            mass = call("cdf", p, high) if side else call("sf", p, low - self.discrete)
            return np.where((low <= x) & (x <= high) & (mass > 1e-200), law.logpdf(x, p) - log(mass), -inf)

        return Law(None, f"propto {law.density}", *((law.low, cut) if side else (cut, law.high)), logpdf, ends)

    def _mix(self, law, base, call, located):
        others = (self._base(base, [])[0] for _ in range(50))
        other = next(other for other in others if other.name != law.name)
        text = self._parameter(0, 1) if located else self.rng.choice(CONSTANTS["u"])

        def logpdf(x, p):
            weight = p[text] if located else float(Fraction(text))
            return np.logaddexp(log(weight) + law.logpdf(x, p), log(1 - weight) + other.logpdf(x, p))

        def ends(p):
            return min(law.ends(p)[0], other.ends(p)[0]), max(law.ends(p)[1], other.ends(p)[1])

        name = law.name and f"{text}*{law.name} + (1-{text})*{other.name}"
        return Law(name, f"{text}*{law.density} + (1-{text})*{other.density}", law.low, law.high, logpdf, ends)

    def named(self, theta):
        return dict(zip(self.names, theta, strict=True))

    def allows(self, name, value):
        low, high, closed = self.ranges[name]
        return low < value < high or (closed and value in (low, high) and abs(value) < inf)

    def inner(self, places):
        """Parameter values, one for each row: 0 is the middle of a range, and ±2 is near an edge."""
        steps = (2000 + 400 * np.array(places)).astype(int).T
        values = [(r, grid(*r[:2], 4001)[0][k]) for r, k in zip(self.ranges.values(), steps, strict=False)]
        return np.array([4 * np.tanh(v / 4) if r.low == -inf else v for r, v in values]).T

    def logpdf(self, x, theta):
        value = self.law.logpdf(x, self.named(theta))
        return np.where(value < inf, value, -inf)

    def ends(self, theta):
        return tuple(map(float, self.law.ends(self.named(theta))))


# The evaluator of answers in their explicit form. A sample lies along the first axis, and the rest broadcasts.

LAWS = {base[0].split("(")[0]: base[4] for base in BASES} | {
    "Binomial": lambda m, p: (st.binom, m, p),
    "Uniform": lambda a, b: (st.uniform, a, b - a),
    "Beta": lambda a, b: (st.beta, a + 1e-14 * (a == 0), b + 1e-14 * (b == 0)),
    "Gamma": lambda a, b: (st.gamma, a + 1e-14 * (a == 0), 0, 1 / b),
    "ChiSquared": lambda k: (st.chi2, k + 1e-14 * (k == 0)),
    "InverseGamma": lambda a, b: (st.invgamma, a, 0, b),
    "LogNormal": lambda m, v: (st.lognorm, sqrt(v), 0, exp(m)),
    "StudentT": lambda k: (st.t, k),
    "F": lambda j, k: (st.f, j, k),
}
EXACT = LAWS | {
    "abs": abs,
    "sign": np.sign,
    "floor": np.floor,
    "ceiling": np.ceil,
    "sqrt": sqrt,
    "I": lambda c: c * 1.0,
}
EXACT |= {"quantile": lambda law, p: law[0].ppf(p, *law[1:])}
EXACT |= {"Piecewise": lambda *pieces: reduce(lambda rest, p: np.where(p[1], p[0], rest), pieces[::-1], nan)}
EXACT |= {"min": lambda *v: reduce(np.minimum, v), "max": lambda *v: reduce(np.maximum, v), "binomial": special.binom}
ROUNDED = {name: getattr(special, name) for name in ("beta", "digamma", "erf", "erfc", "erfinv", "polygamma")}
ROUNDED |= {"exp": exp, "log": log, "atan": np.arctan, "Phi": special.ndtr, "Ei": special.expi}
ROUNDED |= {"trigamma": lambda z: special.polygamma(1, z), "cdf": lambda law, t: law[0].cdf(snapped(t), *law[1:])}
ROUNDED["gamma"] = lambda z: np.where(z > 170, exp(special.gammaln(z)), special.gamma(z))  # NumPy reports the overflow
ROUNDED["factorial"] = lambda k: ROUNDED["gamma"](k + 1)
OVER_SAMPLE = {"sum": np.sum, "count": np.sum, "prod": np.prod, "mean": np.mean, "min": np.min, "max": np.max}
OVER_SAMPLE |= {"median": np.median}
OPERATORS = {"Add": op.add, "Sub": op.sub, "Mult": op.mul, "Div": op.truediv, "Pow": op.pow, "USub": op.neg}
OPERATORS |= {"BitAnd": op.and_, "BitOr": op.or_, "Invert": op.invert, "NotEq": op.ne, "Eq": op.eq}
OPERATORS |= {"Lt": op.lt, "LtE": op.le, "Gt": op.gt, "GtE": op.ge}
NAMES = {"pi": np.pi, "oo": inf, "E": np.e, "e": np.e, "EulerGamma": np.euler_gamma}


def snapped(t):
    """5*(2.8 - 2) is 4, though in floating point it is just below."""
    return np.where(np.isclose(t, np.round(t), 1e-13, 0), np.round(t), t)


@cache
def parse(text):
    return ast.parse(text.replace("^", "**").replace("xbar", "mean(x)"), mode="eval").body


def from_mpmath(name):
    function = getattr(mpmath, {"uppergamma": "gammainc", "LambertW": "lambertw"}.get(name, name))

    def few(*values):
        if np.broadcast(*values).size > 99:
            raise ValueError("too slow to judge")
        return np.vectorize(lambda *w: complex(function(*w)).real)(*values)

    return few


def walk(node, env, noise=0.0):
    """The value of a node, with each inexact step disturbed by the relative amount `noise`."""
    match node:
        case ast.Constant(value):
            return value if isinstance(value, bool) else np.float64(value)
        case ast.Name(name):
            return np.asarray(env[name] if name in env else NAMES[name], float)
        case ast.Tuple(items):
            return [walk(item, env, noise) for item in items]
        case ast.UnaryOp(sign, operand):
            return OPERATORS[type(sign).__name__](walk(operand, env, noise))
        case ast.BinOp(ast.Constant(1), ast.Sub(), ast.Call(ast.Name("Phi"), [z])):  # with no cancellation
            return special.ndtr(-walk(z, env, noise))
        case ast.BinOp(left, sign, right):
            value = OPERATORS[type(sign).__name__](first := walk(left, env, noise), walk(right, env, noise))
            if not isinstance(sign, ast.Pow):
                return value
            return value * (1 + noise * np.sin(node.end_col_offset) * ((value % 1 != 0) & (value != first)))
        case ast.Compare(left, signs, rest):
            sides = [np.float64(walk(side, env)) for side in [left, *rest]]
            pairs = zip(signs, sides, sides[1:], strict=False)
            ties = [(s, a, np.where(np.isclose(a, b, 1e-13, 0), a, b)) for s, a, b in pairs]
            return reduce(op.and_, [OPERATORS[type(s).__name__](a, b) for s, a, b in ties])
        case ast.Call(ast.Name("order"), [k]):
            return np.sort(env["sample"], axis=0)[int(walk(k, env)) - 1]
        case ast.Call(ast.Name(name), [term]) if name in OVER_SAMPLE:
            terms = walk(term, env | {"x": env["sample"]}, noise)
            return OVER_SAMPLE[name](terms + np.zeros_like(env["sample"]), axis=0)
        case ast.Call(ast.Name(name), arguments):
            values = [walk(argument, env, noise) for argument in arguments]
            if name in EXACT:
                return EXACT[name](*values)
            value = (ROUNDED.get(name) or from_mpmath(name))(*values)
            return value * (1 + noise * np.sin(node.end_col_offset))
    raise KeyError(ast.dump(node))


def evaluate(text, env):
    """A formula's value: infinite where it is undefined, and NaN where rounding, overflow or an unknown word spoils it."""
    spills = []
    try:
        with np.errstate(all="ignore", over="call", under="call", call=lambda *_: spills.append(True)):
            value, noisy = (np.asarray(walk(parse(str(text)), env, noise), float) for noise in (0.0, 1e-13))
    except (KeyError, AttributeError, SyntaxError, TypeError, ValueError, IndexError):
        return np.float64(nan)
    undefined = ~np.isfinite(value) & ~np.isfinite(noisy) & (not spills)
    sure = np.isclose(value, noisy, 1e-6, 1e-10) & np.isfinite(value) & (value.size > 1 or not spills)
    return np.where(sure, value, np.where(undefined, np.where(value == -inf, -inf, inf), nan))


@cache
def grid(low, high, size):
    """Nodes that crowd double-exponentially towards both ends, and their widths."""
    t, h = np.linspace(-3.4, 3.4, size, retstep=True)
    z, dz = 2 * np.sinh(t), 2 * np.cosh(t) * h
    if np.isinf(low) and np.isinf(high):
        return np.sinh(z), np.cosh(z) * dz
    if np.isinf(low) or np.isinf(high):
        return (low + exp(z) if high == inf else high - exp(-z)), exp(z if high == inf else -z) * dz
    return low + (high - low) * special.expit(z), (high - low) * special.expit(z) * special.expit(-z) * dz


def integrate(values, weights, smooth=True):
    """The sum of values by weights over a product of grids, and its error. It is infinite if a tail does not decay."""
    values = values + np.zeros_like(weights)
    for spoilt, result in (np.isnan(values), nan), (np.isinf(values), inf):
        if weights[spoilt].sum() > 1e-9:
            return result, 0
    terms, error = np.where(np.isfinite(values) & (weights > 0), values * weights, 0), 0
    total = terms.sum() if abs(terms[weights < 1e-100]).sum() <= 1e-6 * abs(terms).sum() else nan
    if not smooth:
        return total, 1e-9 * abs(terms).sum() + (1e4 * abs(terms[-1]).sum() if len(terms) > 99 else 0)
    for axis, size in enumerate(terms.shape):
        lines = np.moveaxis(terms, axis, 0)
        error += (abs(np.diff(lines, 2, axis=0)).max(axis=0) + size * (abs(lines[0]) + abs(lines[-1]))).sum()
    for tail, weight in ((terms, weights), (terms[::-1], weights[::-1])) if terms.ndim == 1 else ():
        # its powers of x at distances e^30, e^21 and e^15
        outer, inner = (-np.diff(log(abs(tail[[0, size // 20, size // 10]]))) - 0.34) / [8.6, 6.2]
        if abs(tail[0]) * size > 1e-3 and outer > max(-0.005, inner - 0.03):
            return inf if outer > -5e-4 else nan, 0
        if first := np.argmax(weight > 0):
            error += 100 * abs(tail[first])  # the density may underflow here before it has died away
    return total, error
