"""The log-density as Σ c(θ)·T(x), and whether that makes an exponential family."""

from dataclasses import dataclass

from sympy import Add, And, Eq, Expr, Matrix, Max, Min, Mul, Ne, S, Symbol, binomial, cos, expand_trig, oo, sin

from ..core.algebra import collect, depends, flat, is_zero, logarithm, refine
from ..core.domain import Domain
from ..core.model import Declared, Piece, Sample
from ..core.nodes import Ind, Weight
from ..core.ring import Ring, factor
from ..core.tidy import simplify


def log_density(sample: Sample, model: Declared) -> Expr:
    """log f(x) on the support, as one sum, with indicators where the formula has cases."""
    key = ("log", sample)
    if key not in model.memo:
        model.memo[key] = _log_density(sample, model.parameters, model.dom, bool(model.counts))
    return model.memo[key]


def with_coefficients(formula: Expr, parameters: tuple[Symbol, ...]) -> Expr:
    """A binomial coefficient that is free of the parameters stays whole, as a book has it."""
    return Mul(
        *(Weight(f) if isinstance(f, binomial) and not depends(f, parameters) else f for f in Mul.make_args(formula))
    )


def _log_density(sample: Sample, parameters: tuple[Symbol, ...], dom: Domain, counted: bool) -> Expr:
    x, pieces = sample.x, sample.density.pieces

    def logged(p: Piece) -> Expr:
        formula, inside = S(p.formula.xreplace({x: p.lo})) if p.is_point else p.formula, p.inside(x, dom)
        return logarithm(refine(with_coefficients(formula, parameters), inside), inside)

    logs = list(map(logged, pieces))
    if sample.density.is_table and len(pieces) > 1:
        return _table(dict(zip((p.lo for p in pieces), logs, strict=True)), x, dom, counted)
    whole, left = S.Zero, S.One
    for p, value in zip(pieces[:-1], logs, strict=False):
        flag = Ind(p.region(x)) if p.is_point or p is not pieces[0] else Ind(x <= p.hi)
        flag = (
            Ind((p.lo < x) & (x <= p.hi))
            if not p.is_point and not p.discrete and p is not pieces[0] and p.lo != -oo
            else flag
        )
        whole, left = whole + flag * value, left - flag
    if all(p.is_point for p in pieces[:-1]) and len(pieces) > 1:  # g(x)·1{x ≠ a} is g(x) where g(a) = 0
        terms = collect(logs[-1], [x], dom)
        rest = Ind(And(*(Ne(x, p.lo) for p in pieces[:-1])))
        whole += Add(
            *(
                c * t * (1 if all(t.xreplace({x: p.lo}) == 0 for p in pieces[:-1]) else rest if t != 1 else left)
                for t, c in terms.items()
            )
        )
    elif len(pieces) > 1:
        terms = collect(logs[-1], [x], dom)
        rest = Ind(x > pieces[-2].hi if not pieces[-2].discrete else pieces[-1].region(x))
        whole += Add(*(c * t * (left if t == 1 or not depends(c * t, parameters) else rest) for t, c in terms.items()))
    else:
        whole = logs[0]
    if sample.censored is None:
        return whole
    event = sample.censored
    cut, held = event.args[event.args[0] == x], Min if event.gts == x else Max
    terms, seen = collect(whole, [x], dom), Ind(~event)
    at_cut = Add(*(c * t.xreplace({x: cut}) for t, c in terms.items() if t != 1))
    kept = Add(*(c * t.xreplace({x: held(x, cut)}) for t, c in terms.items() if t != 1))
    return kept + seen * terms.get(S.One, 0) + (1 - seen) * (logarithm(refine(sample.hidden, dom), dom) - at_cut)


def _table(logs: dict[Expr, Expr], x: Symbol, dom: Domain, counted: bool) -> Expr:
    """Each logarithm's coefficient is a function on the table: affine in x where it can be, else a sum of indicators."""
    columns: dict[Expr, dict[Expr, Expr]] = {}
    for value, e in logs.items():
        for term in Add.make_args(e):
            c, t = term.as_coeff_Mul()
            columns.setdefault(t, dict.fromkeys(logs, S.Zero))[value] += c
    a, b = list(logs)[:2]
    whole = S.Zero
    for t, column in columns.items():
        line = column[a] + (column[b] - column[a]) / (b - a) * (x - a)
        straight = not counted and all(is_zero(line.xreplace({x: v}) - c, dom) for v, c in column.items())
        whole += t * (line if straight else Add(*(c * Ind(Eq(x, v)) for v, c in column.items())))
    return whole


@dataclass(frozen=True)
class Split:
    """log f = Σ natural·statistic − log_partition + log_base + mixed, with as few statistics as can be."""

    statistic: list[Expr]
    natural: list[Expr]
    log_partition: Expr
    log_base: Expr
    mixed: dict[Expr, Expr]  # terms in which the observation and a parameter do not come apart


def relations(functions: list[Expr], variables: tuple[Symbol, ...], dom: Domain) -> tuple[list[int], Matrix]:
    """A largest independent subset of the functions, and each function's coordinates in it."""
    functions = [flat(f, dom) for f in functions]
    ring = Ring(functions)
    fractions = [ring.fraction(f) for f in functions]
    common = {p: max(b.get(p, 0) for _, b in fractions) for _, bottom in fractions for p in bottom}
    tops = [
        ring.expression(top * ring.multiply({p: k - bottom.get(p, 0) for p, k in common.items()}))
        for top, bottom in fractions
    ]
    columns = [collect(top, variables, dom) for top in tops]
    keys = list(dict.fromkeys(t for column in columns for t in column))
    reduced, pivots = Matrix([[column.get(t, 0) for column in columns] for t in keys]).rref(
        iszerofunc=lambda e: is_zero(e, dom), simplify=factor
    )
    return list(pivots), reduced


def split(sample: Sample, model: Declared) -> Split:
    key = ("split", sample)
    if key not in model.memo:
        model.memo[key] = _split(sample, model)
    return model.memo[key]


def _split(sample: Sample, model: Declared) -> Split:
    x, theta, dom = sample.x, model.parameters, model.dom
    whole = log_density(sample, model).replace(lambda e: isinstance(e, sin | cos) and depends(e, theta), expand_trig)
    terms = collect(whole, [x, *sample.covariates], dom)
    free = Add(*(c * t for t, c in terms.items() if not model.is_random(t)))
    varying = {t: c for t, c in terms.items() if model.is_random(t)}
    mixed = {t: c for t, c in varying.items() if depends(t, theta)}
    base = Add(*(c * t for t, c in varying.items() if t not in mixed and not depends(c, theta)))
    pairs = [(t, c) for t, c in varying.items() if t not in mixed and depends(c, theta)]
    pairs = _joined(pairs, dom)
    if sample.density.is_table and any(t.has(Ind) for t, _ in pairs):  # functions on a table may be linearly related
        values = [p.lo for p in sample.density.pieces]
        reduced, pivots = Matrix([[1, *(t.xreplace({x: v}) for t, _ in pairs)] for v in values]).rref()
        free += Add(*(reduced[0, j + 1] * c for j, (_, c) in enumerate(pairs)))
        pairs = [
            (pairs[p - 1][0], Add(*(reduced[i, j + 1] * c for j, (_, c) in enumerate(pairs))))
            for i, p in enumerate(pivots)
            if p
        ]
    pivots, reduced = relations([S.One, *(c for _, c in pairs)], theta, dom) if pairs else ([0], Matrix([[1]]))
    combined = [Add(*(reduced[i, j + 1] * t for j, (t, _) in enumerate(pairs))) for i in range(len(pivots))]
    statistic, natural = [], []
    for t, p in zip(combined[1:], pivots[1:], strict=True):
        statistic.append(t)
        natural.append(simplify(pairs[p - 1][1], dom))
    fixed = collect(free, theta, dom).get(S.One, S.Zero)
    return Split(statistic, natural, simplify(fixed - free, dom), base + combined[0] + fixed, mixed)


def _joined(pairs: list[tuple[Expr, Expr]], dom: Domain) -> list[tuple[Expr, Expr]]:
    """c·g·1{x ≤ a} + c·g·1{x > a} = c·g."""
    found = dict(pairs)
    for t, c in pairs:
        for flag in (f for f in Mul.make_args(t) if isinstance(f, Ind) and f != t):
            other = t / flag * Ind(~flag.args[0])
            if t in found and other in found and is_zero(found[other] - c, dom):
                del found[t], found[other]
                found[t / flag] = found.get(t / flag, S.Zero) + c
    return list(found.items())


def moving_ends(sample: Sample, model: Declared) -> list[tuple[Piece, Expr, int]]:
    """The ends of the support that depend on a parameter: the piece, the end, and 1 for an upper end or -1."""
    pieces = sample.density.pieces
    lows, highs = {p.lo for p in pieces if not p.is_point}, {p.hi for p in pieces if not p.is_point}
    ends = [(p, p.lo, -1) for p in pieces if p.lo not in highs] + [(p, p.hi, 1) for p in pieces if p.hi not in lows]
    if sample.censored is not None:  # the end on the censored side is never seen
        ends = [end for end in ends if end[2] != (1 if sample.censored.gts == sample.x else -1)]
    return [end for end in ends if depends(end[1], model.parameters)]
