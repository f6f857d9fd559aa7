"""The expressions that statistics adds to SymPy: the sample, indicators and named laws."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from sympy import And, Basic, Dummy, Expr, Function, Ge, Gt, Lt, Rational, S, Symbol, beta, exp, gamma, pi, sqrt
from sympy.core.symbol import Str

from .errors import Stuck
from .sizes import refuse_huge


def symbol(name: str) -> Symbol:
    """Every symbol is real and no more: its range is kept in a `Domain`."""
    return Symbol(name, real=True)


def fresh(names: str, taken: Iterable[Symbol]) -> Symbol:
    """The first of the spaced `names` that is not taken, or else the first with a number."""
    used = {s.name.removesuffix("^2") for s in taken}
    first = names.split()[0]
    return symbol(next(c for c in (*names.split(), *(f"{first}{i}" for i in range(99))) if c not in used))


def dummy(name: str = "u") -> Dummy:
    return Dummy(name, real=True)


class Row(Symbol):
    """A variable that runs over the sample, inside a reducer: the x of `sum(log(x))`."""


def row(variable: Symbol) -> Row:
    return Row(variable.name, real=True)


PREVIOUS = row(symbol("xprev"))  # in a chain, x[i-1]


def is_single(s: Symbol) -> bool:
    """Whether the symbol is one numbered observation, such as x2."""
    return bool(re.fullmatch(r"[xy][1-9]\d*", s.name))


def is_observation(s: Symbol) -> bool:
    return s.name in ("x", "y") or is_single(s)


@lru_cache(maxsize=20000)
def outermost(expr: Basic, kind: Any) -> tuple[Expr, ...]:
    """The subexpressions of that kind which lie in no other, in a fixed order."""
    if isinstance(expr, kind):
        return (expr,)
    return tuple(dict.fromkeys([found for arg in expr.args for found in outermost(arg, kind)]))


def parts_of(condition: Basic, kind: Any = And) -> tuple[Basic, ...]:
    """The conditions that it joins. SymPy's `make_args` would give them in an order that changes from run to run."""
    return condition.args if isinstance(condition, kind) else (condition,)


def strict(fact: Basic) -> Basic:
    """An inequality without its equality, and any other fact as it is."""
    return fact.gts > fact.lts if hasattr(fact, "gts") else fact


def closure(region: Basic) -> Basic:
    """With each strict inequality made weak."""
    return region.xreplace({c: Ge(c.gts, c.lts, evaluate=False) for c in outermost(region, (Lt, Gt))})


def is_strict(fact: Basic) -> bool:
    return isinstance(fact, Lt | Gt)


def value_at(e: Expr, s: Symbol, value: Expr) -> Expr:
    """Indicators are settled first, so that one which is off hides a pole."""
    refuse_huge(e, {s: value})
    return S(e.xreplace({i: i.xreplace({s: value}) for i in outermost(e, Ind)}).xreplace({s: value}))


def put(expr: Basic, values: dict[Expr, Expr]) -> Expr:
    """Substitutes outside the reducers, whose rows are bound."""
    refuse_huge(expr, values)
    return expr.xreplace({r: r for r in outermost(expr, Reducer)} | values)


def rows_in(expr: Basic) -> set[Row]:
    """The rows that no reducer binds."""
    return {s for s in expr.free_symbols if isinstance(s, Row)}


class Node(Function):
    """A real function of symstat's own. It is built without SymPy's bookkeeping, which costs more than the rest."""

    is_real = True

    def __new__(cls, *args: Any, evaluate: bool = True) -> Expr:
        args = tuple(a if isinstance(a, Basic) else S(a) for a in args)
        value = cls.eval(*args) if evaluate else None
        return Expr.__new__(cls, *args) if value is None else value

    def _eval_evalf(self, _: int) -> Expr | None:
        return None


class Reducer(Node):
    """A function of the values that `term` takes over a sample of `size` observations."""

    @classmethod
    def eval(cls, term: Expr, size: Expr, *_: Expr) -> Expr | None:
        return put(term, {r: symbol(r.name) for r in rows_in(term)}) if size is S.One else None

    @property
    def term(self) -> Expr:
        return self.args[0]

    @property
    def size(self) -> Expr:
        return self.args[1]

    @property
    def free_symbols(self) -> set[Symbol]:
        return {s for arg in self.args for s in arg.free_symbols if not isinstance(s, Row)}

    def of(self, term: Expr) -> Expr:
        return self.func(term, *self.args[1:])


class Total(Reducer):
    def _eval_derivative(self, s: Symbol) -> Expr:
        slope = self.term.diff(s)
        return self.of(slope) if slope != 0 else S.Zero


class Mean(Reducer):
    """For printing. Derivations work with `Total`."""


class Product(Reducer):
    """For printing. Derivations work with the `Total` of logarithms."""


class Least(Reducer):
    pass


class Greatest(Reducer):
    pass


class Median(Reducer):
    pass


class Order(Reducer):
    """The third argument is the rank, from the smallest."""


RANKED = (Least, Greatest, Median, Order)
ALL_ORDERED = symbol("order")


class Ind(Node):
    """1 where the condition holds, else 0."""

    @classmethod
    def eval(cls, condition: Basic) -> Expr | None:
        return {S.true: S.One, S.false: S.Zero}.get(condition)

    def _eval_derivative(self, _: Symbol) -> Expr:
        return S.Zero

    def _eval_power(self, exponent: Expr) -> Expr | None:
        return self if exponent.is_positive else None


class Weight(Node):
    """A positive quantity in its final form, which the algebra leaves alone, such as a weight of a mixture."""

    def _eval_evalf(self, precision: int) -> Expr:
        return self.args[0]._eval_evalf(precision)


class Phi(Function):
    """The standard normal distribution function."""

    is_real = True

    @classmethod
    def eval(cls, z: Expr) -> Expr | None:
        return {S.Zero: S.Half, S.Infinity: S.One, S.NegativeInfinity: S.Zero}.get(z)

    def fdiff(self, _: int = 1) -> Expr:
        return exp(-(self.args[0] ** 2) / 2) / sqrt(2 * pi)

    def _eval_mpmath(self) -> tuple[Any, Any]:
        import mpmath

        return mpmath.ncdf, self.args


class Law(Expr):
    """A law by its name, with its arguments in the catalogue's order."""

    is_commutative = True
    is_number = False

    def __new__(cls, name: str | Str, *arguments: Any) -> "Law":
        return Expr.__new__(cls, Str(str(name)), *map(S, arguments))

    @property
    def name(self) -> str:
        return self.args[0].name

    @property
    def arguments(self) -> tuple[Expr, ...]:
        return self.args[1:]


STANDARD_NORMAL = Law("Normal", 0, 1)


class Cdf(Node):
    """P(X ≤ t) under a tabulated law."""

    @classmethod
    def eval(cls, law: Law, t: Expr) -> Expr | None:
        if law.name == "Normal":
            return Phi((t - law.arguments[0]) / sqrt(law.arguments[1]))
        if isinstance(t, Quantile) and t.args[0] == law and law.name not in COUNTING:
            return t.args[1]
        if t == 0 and law.name in ("Gamma", "ChiSquared", "Beta", "F", "StudentT"):
            return S.Half if law.name == "StudentT" else S.Zero
        if t == 1 and law.name == "Beta":
            return S.One
        return {S.Infinity: S.One, S.NegativeInfinity: S.Zero}.get(t)

    def _eval_derivative(self, s: Symbol) -> Expr:
        law, t = self.args
        a, b = (law.arguments * 2)[:2]
        slopes = {
            "Gamma": lambda: b**a * t ** (a - 1) * exp(-b * t) / gamma(a),
            "ChiSquared": lambda: (t / 2) ** (a / 2 - 1) * exp(-t / 2) / (2 * gamma(a / 2)),
            "Beta": lambda: t ** (a - 1) * (1 - t) ** (b - 1) / beta(a, b),
            "StudentT": lambda: (1 + t**2 / a) ** (-(a + 1) / 2) / (sqrt(a) * beta(Rational(1, 2), a / 2)),
        }
        if law.has(s) or law.name not in slopes:
            raise Stuck(f"the distribution function of a {law.name} law has no derivative in closed form in {s}")
        return slopes[law.name]() * t.diff(s)


class Quantile(Node):
    """The least t with P(X ≤ t) ≥ p under a tabulated law."""

    @classmethod
    def eval(cls, law: Law, p: Expr) -> Expr | None:
        if law.name == "Normal" and law != STANDARD_NORMAL:
            return law.arguments[0] + sqrt(law.arguments[1]) * cls(STANDARD_NORMAL, p)
        if law.name in ("Normal", "StudentT") and p.is_Rational and p <= S.Half:
            return S.Zero if p == S.Half else -cls(law, 1 - p)
        return p.args[0] if law == STANDARD_NORMAL and isinstance(p, Phi) else None


COUNTING = ("Poisson", "Binomial", "NegativeBinomial")
TABULATED = ("Normal", "Gamma", "ChiSquared", "Beta", "StudentT", "F", *COUNTING)


INDEX = row(symbol("i"))  # the covariate that numbers the observations
