"""Which named law has this kernel, in this variable, on this support?"""

from collections.abc import Iterator
from functools import cache
from itertools import combinations

from sympy import Abs, Add, Expr, Symbol, binomial, gamma, log, oo

from ..core.algebra import coefficients, collect, is_zero, logarithm, refine
from ..core.domain import Domain
from ..core.errors import InputError, Stuck
from ..core.model import Density, Piece
from ..core.nodes import Law, strict, symbol
from ..core.solve import roots
from ..core.tidy import simplify
from ..notation.reader import expression
from ..notation.vocabulary import Scope
from .catalogue import CATALOGUE, Entry, find
from .lines import LawReader, X, instance, template

Shape = tuple[str, list[Expr], Expr]  # a kind of term, the constants inside it, and its coefficient


def _shapes(piece: Piece, x: Symbol, dom: Domain) -> list[Shape]:
    inside = piece.inside(x, dom)
    found, whole = [], logarithm(refine(piece.formula, inside), inside)
    for t in whole.atoms(log) if piece.discrete else ():  # x + a = Γ(x + a + 1)/Γ(x + a)
        if (line := coefficients(t.args[0], x, inside)) and len(line) == 2 and line[1] == 1:
            whole = whole.xreplace({t: log(gamma(t.args[0] + 1)) - log(gamma(t.args[0]))})
    for t, c in collect(whole, [x], inside).items():
        inner, kind = t, ""
        while isinstance(inner, log | gamma | Abs):
            inner, kind = inner.args[0], kind + type(inner).__name__
        weights = coefficients(inner, x, inside) if kind else None
        if weights:
            lead = weights[-1]
            monic = [w / lead for w in weights[:-1]] if "gamma" not in kind else weights
            found.append(
                (
                    f"{kind}{len(weights)}{inside.direction(lead) if kind == 'log' else ''}",
                    monic,
                    c * (abs(lead) if kind == "Abs" else 1),
                )
            )
        elif t != 1:
            found.append((str(t.xreplace({x: X})), [], c))
    return found


@cache
def _pattern(line: str, arguments: tuple[str, ...]) -> tuple[Piece, list[Shape], Domain] | None:
    read = template(line, arguments)
    dom = Domain(integers=frozenset(read.integers)).assume(*(f.func(*f.args) for f in read.facts))
    dom = dom.assume(*(strict(f) for f in read.facts if not f.free_symbols <= read.integers))
    if len(read.density.pieces) > 1:
        return None
    return read.density.pieces[0], _shapes(read.density.pieces[0], X, dom), dom


def _pairings(ours: list[Shape], theirs: list[Shape]) -> Iterator[list[Expr]]:
    """Each way to match the terms, as the differences that must vanish."""
    if not ours:
        yield [c for _, _, c in theirs]
        for a, b in combinations(theirs, 2):  # two terms of the pattern may cancel
            if a[0] == b[0] and a[1]:
                yield [
                    *(u - v for u, v in zip(a[1], b[1], strict=True)),
                    a[2] + b[2],
                    *(t[2] for t in theirs if t not in (a, b)),
                ]
    for i, (kind, inner, c) in enumerate(theirs if ours else []):
        if kind == ours[0][0] and not any((a - b).is_number and a != b for a, b in zip(inner, ours[0][1], strict=True)):
            for rest in _pairings(ours[1:], theirs[:i] + theirs[i + 1 :]):
                yield [*(a - b for a, b in zip(inner, ours[0][1], strict=True)), c - ours[0][2], *rest]


def _solve(equations: list[Expr], unknowns: list[Symbol], dom: Domain) -> dict[Symbol, Expr] | None:
    values: dict[Symbol, Expr] = {}
    while left := [u for u in unknowns if u not in values]:
        open_ = [e for e in equations if e.has(*left)]
        if not open_:
            return None
        e = min(open_, key=lambda e: len(e.free_symbols & set(left)))
        u = next(u for u in left if e.has(u))
        found = [r for r in roots(e, u, dom) if dom.signs(r) & dom.signs(u)]
        if len(found) != 1:
            return None
        values = {k: v.xreplace({u: found[0]}) for k, v in values.items()} | {u: found[0]}
        equations = [q.xreplace({u: found[0]}) for q in equations if q is not e]
    return values if all(is_zero(e, dom) for e in equations) else None


def _from_table(density: Density, dom: Domain) -> Law | None:
    values, last = {p.lo: p.formula.xreplace({density.variable: p.lo}) for p in density.pieces}, density.pieces[-1].lo
    if not last.is_Integer or list(values) != list(range(last + 1)) or last < 1:
        return None
    p = simplify(Add(*(k * v for k, v in values.items())) / last / Add(*values.values()), dom)
    if all(
        is_zero(v / Add(*values.values()) - binomial(last, k) * p**k * (1 - p) ** (last - k), dom)
        for k, v in values.items()
    ):
        return Law("Bernoulli", p) if last == 1 else Law("Binomial", last, p)
    return None


def name_of(density: Density, dom: Domain) -> Law | None:
    """The law, if the density is proportional to one in the catalogue for some values of its arguments."""
    if density.law is not None:
        return density.law
    if len(density.pieces) > 1:
        return _from_table(density, dom) if density.is_table else None
    piece, x = density.pieces[0], density.variable
    try:
        ours = _shapes(piece, x, dom)
    except Stuck:
        return None
    for entry in CATALOGUE.values():
        if entry.discrete != piece.discrete or not (pattern := _pattern(entry.line, entry.arguments)):
            continue
        theirs, shapes, known = pattern
        ends = [(a, b) for a, b in ((theirs.lo, piece.lo), (theirs.hi, piece.hi)) if a != b]
        if any(a.is_number or b in (oo, -oo) for a, b in ends):
            continue
        unknowns = [symbol(f"_{word}") for word in entry.arguments]
        for equations in _pairings(ours, shapes):
            try:
                values = _solve([a - b for a, b in ends] + equations, unknowns, dom.without(x).assume(*known.facts))
                law = values and Law(entry.name, *(simplify(values[u], dom) for u in unknowns))
                if law and all(dom.decide(f) is not False for f in instance(law).facts):
                    return law
            except (Stuck, InputError, ZeroDivisionError):
                continue
    return None


def quoted(text: str, law: Law, size: Expr) -> Expr:
    """A line of the catalogue about a sample from the law."""
    entry: Entry = find(law.name)
    names = dict(zip(entry.arguments, law.arguments, strict=True)) | {"n": size}
    return expression(text, Scope(sizes={"x": size}, bound=names, law=LawReader()))
