"""Integrals and series: split at kinks, substitute, and spot a kernel. SymPy is asked last."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice, pairwise

import sympy as sp
from sympy import Abs, Add, Basic, Expr, Integral, Max, Min, Mul, Piecewise, S, Sum, Symbol, Tuple, oo, sign
from sympy.core.relational import Relational

from ..core.algebra import powers, refine, remembered
from ..core.domain import Domain
from ..core.errors import Divergent, Stuck
from ..core.limits import limit
from ..core.model import Density
from ..core.nodes import Ind, Reducer, outermost, value_at
from ..core.probe import points
from ..core.ring import factor, vanishes
from ..core.solve import as_bound, ask_sympy, roots, roots_between
from ..core.spans import Bound
from ..core.steps import Tex, Work, positive
from ..core.tidy import simplify, size
from ..notation.printer import plain
from ..numeric.grid import discretise
from .kernels import Value
from .series import series
from .substitution import MOST_TERMS, Route, find_route


class Undecided(Stuck):
    """The method depends on whether `condition` holds."""

    def __init__(self, condition: Basic) -> None:
        super().__init__(f"it is not known whether {plain(condition)}")
        self.condition = condition


def by_cases(task: Callable[[Work], Expr], work: Work, depth: int = 3) -> Expr:
    """The value of a task, in cases wherever it depends on an order that is not known."""
    attempt = work.aside()
    try:
        value = task(attempt)
    except Undecided as open_:
        if not depth:
            raise
        cases, attempt = [], work.aside()
        for condition in (open_.condition, ~open_.condition):
            branch = work.aside(work.dom.assume(condition))
            cases.append(by_cases(task, branch.say("Suppose that $#$.", condition), depth - 1))
            attempt.adopt(branch)
        value = Piecewise((cases[0], open_.condition), (cases[1], True))
    work.adopt(attempt)
    return value


def _switches(e: Basic, x: Symbol) -> Iterator[Expr]:
    """What changes sign wherever e changes its formula."""
    if x in e.free_symbols and not isinstance(e, Reducer):
        if isinstance(e, Abs | sign | Relational):
            yield e.args[0] - (e.args[1] if isinstance(e, Relational) else 0)
        if isinstance(e, Max | Min):
            yield from (a - b for a in e.args for b in e.args if a.compare(b) < 0)
        for arg in e.args:
            yield from _switches(arg, x)


def kinks(e: Expr, x: Symbol, lo: Expr, hi: Expr, dom: Domain) -> list[Expr]:
    """The points strictly between lo and hi at which e changes its formula, in order."""
    found = list[Expr]()
    for switch in _switches(e, x):
        for r in roots_between(switch, x, lo, hi, dom) if switch.has(x) else []:
            if not any(vanishes(r - f) for f in found):
                for a, b in ((lo, r), (r, hi)):
                    if not dom.at_most(a, b):
                        raise Undecided(a < b)
                found.append(r)
    return dom.ordered(found, Undecided)


def _term_by_term(f: Expr, x: Symbol, lo: Expr, hi: Expr) -> Expr | None:
    short = (hi - lo).is_Integer and hi - lo <= MOST_TERMS
    return Add(*(value_at(f, x, lo + j) for j in range(int(hi - lo) + 1))) if short else None


def integrate(
    f: Expr, x: Symbol, lo: Expr, hi: Expr, work: Work, label: Tex | None = None, discrete: bool = False
) -> Expr:
    """∫ f dx, or Σ f, with its steps and conditions in `work`. Raises `Divergent` only on proof."""
    merged = Mul(*(b**k for b, k in f.as_powers_dict().items())) if f.is_Mul else f
    whole = (Sum if discrete else Integral)(merged, (x, lo, hi))

    def task(sheet: Work) -> Expr:
        dom = sheet.dom.without(x)
        if discrete and (value := _term_by_term(f, x, lo, hi)) is not None:
            value = simplify(value, dom)
            sheet.show(*[label] * bool(label), *[whole] * bool(hi != lo), value)
            return value
        for case in outermost(refine(f, dom), Piecewise):
            if case.has(x) and not case.args[0].cond.has(x):
                raise Undecided(case.args[0].cond)
        ends = [lo, *kinks(refine(f, dom.between(x, lo, hi, discrete)), x, lo, hi, dom), hi]
        if discrete and f.has(Ind, Piecewise, Abs, sign, Max, Min):
            stretches = _stretches(f, x, ends, dom)
        else:
            stretches = list(pairwise(ends))
        parts = [
            (refine(value_at(f, x, a) if a == b else f, dom.between(x, a, b, discrete)), a, b) for a, b in stretches
        ]
        parts = [(g, a, b) for f_, a, b in parts if (g := _settled(f_, x, a, b, dom)) != 0]
        values = [
            _smooth(g, x, a, b, sheet, discrete, [label, whole][not label :] if len(parts) == 1 else [])
            for g, a, b in parts
        ]
        value = simplify(Add(*values), sheet.dom)
        if len(parts) != 1 or not sheet.steps:
            sheet.say("Adding the parts," if len(parts) > 1 else "").show(*[label] * bool(label), whole, value)
        return value

    return by_cases(task, work)


def _settled(f: Expr, x: Symbol, lo: Expr, hi: Expr, dom: Domain) -> Expr:
    """Between two kinks each condition holds throughout, or nowhere."""
    for claim in sorted((c for i in outermost(f, Ind) for c in i.atoms(Relational) if c.has(x)), key=str):
        side, (end, _) = as_bound(claim, x, dom.between(x, lo, hi))
        if not (dom.at_most(end, lo) or dom.at_most(hi, end)):
            raise Stuck("an indicator changes inside a stretch")
        f = f.xreplace({claim: S(dom.at_most(end, lo) == (side > 0))})
    return f


def _stretches(f: Expr, x: Symbol, ends: list[Expr], dom: Domain) -> list[tuple[Expr, Expr]]:
    """Ranges of integers, with each kink that is an integer, and each finite end, in a range of its own."""
    switches = [r for s in _switches(f, x) for r in roots(s, x, dom.without(x))]
    alone = [e for e in ends if e not in (oo, -oo) and dom.is_integer(e) and any(vanishes(e - r) for r in switches)]
    ranges, claims = [(e, e) for e in alone], [c for c in f.atoms(Relational) if c.has(x)]

    def below(kink: Expr) -> Expr:
        """The last integer before the kink. One that may be an integer itself goes where the conditions put it."""
        near = [c for c in claims if not kink.is_number and vanishes(value_at(c.lhs - c.rhs, x, kink))]
        bounds = [as_bound(c, x, dom.between(x, ends[0], ends[-1])) for c in near]
        if len(with_the_lower := {(side < 0) == end.closed for side, end in bounds}) > 1:
            raise Stuck(f"it is not known whether {plain(kink)} is a whole number")
        return dom.whole_end(-1, Bound(kink, False not in with_the_lower))

    for a, b in pairwise(ends):
        first = a + 1 if a in alone else a if a == ends[0] else below(a) + 1
        last = b - 1 if b in alone else b if b == ends[-1] else below(b)
        ranges += [] if oo not in (-first, last) and dom.negative(last - first) else [(first, last)]
    return ranges


def _smooth(f: Expr, x: Symbol, lo: Expr, hi: Expr, work: Work, discrete: bool, opening: list) -> Expr:
    dom, kind = work.dom.without(x), Sum if discrete else Integral
    opening = opening or [kind(f, (x, lo, hi))]
    if discrete and (value := _term_by_term(f, x, lo, hi)) is not None:
        return value
    if discrete:
        found = series(f, x, lo, hi, dom)
        route = Route(found) if found else None
    else:
        route = find_route(f, x, lo, hi, dom)
    if route is None and not discrete and (end := divergent_end(f, x, lo, hi, dom)) is not None:
        work.say(
            "Near $#$ the integrand is at least a constant times $#$ in size, so this is infinite:",
            end,
            1 / Abs(x if end in (oo, -oo) else x - end),
        ).show(*opening)
        raise _divergence(f, x, lo, hi, discrete, dom)
    if route is None and not work.patient:
        raise Stuck("no rule gives the integral")
    if route is None:
        route = Route(Value(_last_resort(f, x, lo, hi, discrete, dom)))
        work.by_sympy = True
    name = f"{route.found.name} {'series' if discrete else 'integral'}" if route.found.name else ""
    changes = [Tex("put $#$", c) if c.template else Tex("use the symmetry about 0") for c, _ in route.changes]
    sentence = Tex(", then ".join("#" for _ in changes), *changes)
    chain = [*opening, *(integral for _, integral in route.changes)]
    if route.found.diverges(dom):
        (work.say("To integrate, #:", sentence) if changes else work).show(*chain)
        raise _divergence(f, x, lo, hi, discrete, dom)
    work.require(*map(positive, _strongest(route.found.needs, dom)))
    value = simplify(route.found.value, work.dom.without(x))
    if changes:
        work.say("To integrate, #" + (f", which gives a {name}:" if name else ":"), sentence)
    elif name:
        work.say(f"By the {name},")
    work.show(*chain, value)
    return value


def _divergence(f: Expr, x: Symbol, lo: Expr, hi: Expr, discrete: bool, dom: Domain) -> Exception:
    """A proof of divergence stands unless quadrature settles on a finite value."""
    what = f"the {'sum' if discrete else 'integral'} of {plain(f)} over {x} from {plain(lo)} to {plain(hi)}"
    for point in islice(points(dom, Tuple(f, lo, hi).atoms(Symbol) - {x}), 1):
        with suppress(Stuck, ValueError, TypeError):
            found = discretise(Density.on(x, Abs(f, evaluate=False), lo, hi, discrete), point).total()
            if 0 < found.error < 1e-7 * found.value < 1e5:
                return Stuck(f"{what} seemed to diverge, but is finite numerically")
    return Divergent(f"{what} diverges")


def divergent_end(f: Expr, x: Symbol, lo: Expr, hi: Expr, dom: Domain) -> Expr | None:
    """An end at which the integral diverges, by comparison with 1/|x − end|."""
    for end in (lo, hi):
        near = dom.between(x, min(0, end), max(0, end)) if lo == -hi == -oo else dom.between(x, lo, hi)
        with suppress(Stuck, ZeroDivisionError):
            if dom.nonzero(limit(f * (x if end in (oo, -oo) else x - end), x, end, near, patient=False)):
                return end
    return None


def converges(f: Expr, x: Symbol, lo: Expr, hi: Expr, dom: Domain) -> bool:
    """Whether a positive f, a product of powers of positive functions, is shown by comparison to have a finite integral."""
    inside = dom.between(x, lo, hi)
    scales = [(x**2) ** S("5/8") if end in (oo, -oo) else Abs(x - end) ** S("7/8") for end in (lo, hi)]
    try:
        return all(inside.positive(b) for b in powers(f, inside)) and all(
            limit(f * scale, x, end, inside) == 0 for scale, end in zip(scales, (lo, hi), strict=True)
        )
    except Stuck:
        return False


def _strongest(needs: list[Expr], dom: Domain) -> list[Expr]:
    kept: list[Expr] = []
    for need in dict.fromkeys(map(factor, needs)):
        if not dom.positive(need) and not any(dom.at_most(k, need) for k in kept):
            kept = [*(k for k in kept if not dom.at_most(need, k)), need]
    return kept


@remembered
def _last_resort(f: Expr, x: Symbol, lo: Expr, hi: Expr, discrete: bool, dom: Domain) -> Expr:
    try:
        task = sp.summation if discrete else sp.integrate
        value = ask_sympy(lambda g, a, b: task(g, (x, a, b)), [f, lo, hi], x, dom, 1.0 if size(f) < 40 else 0.3)
        if not value.has(oo, -oo):
            return value
    except Stuck:
        pass
    raise Stuck(
        f"no rule gives the {'sum' if discrete else 'integral'} of {plain(f)} over {x} from {plain(lo)} to {plain(hi)}"
    )
