"""The algebra of sums, products and extremes over a sample."""

from sympy import Add, Basic, Eq, Expr, Mul, Piecewise, Rational, S, bernoulli, exp, factor, log

from .algebra import collect, powers, product, refine, remembered
from .calculus import monotone
from .domain import Domain
from .nodes import (
    INDEX,
    RANKED,
    Greatest,
    Ind,
    Least,
    Mean,
    Median,
    Order,
    Product,
    Reducer,
    Total,
    Weight,
    outermost,
    put,
    rows_in,
)
from .spans import spans


def total(term: Expr, size: Expr, dom: Domain) -> Expr:
    """Σ(a·f + b·g + c) = a·Σf + b·Σg + n·c."""
    if outermost(term, Piecewise):
        term = term.replace(lambda e: isinstance(e, Piecewise) and rows_in(e), as_indicators)
    term = refine(term, dom)
    terms = collect(term, rows_in(term), dom)
    return Add(*(c * (size if t == 1 else _sum_of(t, size, dom)) for t, c in terms.items()))


def _sum_of(term: Expr, size: Expr, dom: Domain) -> Expr:
    """On the event x = a, any g(x) is g(a). Powers of the index have a closed form."""
    base, k = term.as_base_exp()
    if base == INDEX and k.is_Integer and 0 < k < 5:
        return factor((bernoulli(k + 1, size + 1) - bernoulli(k + 1, 1)) / (k + 1))
    for f in Mul.make_args(term):
        if isinstance(f, Ind) and isinstance(f.args[0], Eq) and f.args[0].lhs.is_Symbol and f != term:
            rest = put(term / f, {f.args[0].lhs: f.args[0].rhs})
            if not rows_in(rest) and not rest.has(S.ComplexInfinity, S.NaN):
                return refine(rest, dom) * Total(f, size)
    return Total(term, size)


def as_one_sum(e: Expr) -> Expr:
    """a·Σf + b·Σg as Σ(af + bg), for numbers a and b."""
    parts = [t.as_coeff_Mul() for t in Add.make_args(e)]
    if len(parts) < 2 or not all(isinstance(t, Total) and t.size == parts[0][1].size for _, t in parts):
        return e
    return parts[0][1].of(Add(*(c * t.term for c, t in parts)))


def as_indicators(cases: Piecewise) -> Expr:
    """A function in cases, as a sum with indicators."""
    whole, left = S.Zero, S.true
    for value, condition in cases.args:
        whole, left = whole + value * Ind(left & condition), left & ~condition
    return whole


@remembered
def gather(e: Basic, dom: Domain) -> Expr:
    """The same statistic, written in the simplest sums and extremes."""
    if not outermost(e, Reducer) or isinstance(e, Weight):
        return e
    args = [gather(a, dom) for a in e.args]
    if isinstance(e, Total | Mean):
        return total(args[0], e.size, dom) / (e.size if isinstance(e, Mean) else 1)
    if isinstance(e, Product) and dom.nonnegative(args[0]):
        return exp(total(log(args[0]), e.size, dom))
    if isinstance(e, Order) and args[2] in (1, e.size):
        return ranked((Least if args[2] == 1 else Greatest)(*args[:2]), dom)
    return ranked(e.func(*args), dom) if isinstance(e, RANKED) else e if tuple(args) == e.args else e.func(*args)


def ranked(e: Reducer, dom: Domain) -> Expr:
    """min g(x) = g(min x) for a rising g, and g(max x) for a falling one."""
    rows = rows_in(e.term)
    if not rows:
        return e.term
    term = refine(e.term, dom)
    inner = next(iter(rows))
    terms = collect(term, rows, dom)
    varying = [t for t in terms if t != 1]
    slope = monotone(term, inner, dom) if len(rows) == 1 and term != inner else 0
    if not slope:
        if len(varying) > 1 or term == varying[0] or not dom.direction(terms[varying[0]]):
            return e
        inner, slope = varying[0], dom.direction(terms[varying[0]])

    def at(value: Expr) -> Expr:
        return terms.get(S.One, 0) + terms[inner] * value if varying == [inner] else put(term, {inner: value})

    if isinstance(e, Median):  # the midpoint of an even sample commutes with linear maps only
        return at(e.of(inner)) if varying == [inner] else e
    if slope > 0:
        return at(e.of(inner))
    if isinstance(e, Order):
        return at(Order(inner, e.size, e.size + 1 - e.args[2]))
    return at((Least if isinstance(e, Greatest) else Greatest)(inner, e.size))


def never_takes(statistic: Expr, value: Expr, dom: Domain) -> bool:
    """Whether a number lies beyond the closed range of a gathered statistic."""
    scale, core = statistic.as_coeff_Mul()
    ends = [
        (side, b.value) for span in spans(core, dom) for side, b in zip((1, -1), span, strict=True) if b.value.is_number
    ]
    beyond = any(side * (end - value / scale) > 0 for side, end in ends)
    return beyond or any(dom.positive(side * (statistic - value) - Rational(1, 1000)) for side in (1, -1))


def multiply(term: Expr, size: Expr, dom: Domain) -> Expr:
    """Π c·b^g(x)·h(x)^k = cⁿ·b^Σg·(Πh)^k."""
    parts = []
    for base, k in powers(refine(term, dom), dom).items():
        if not rows_in(base):
            parts.append(base ** total(k, size, dom))
        else:
            parts.append(Product(base**k, size) if rows_in(k) else Product(base, size) ** k)
    return product(powers(Mul(*parts), dom))
