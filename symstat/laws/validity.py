"""From what a line states to a density, and the confirmation that it is one."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
from sympy import Expr, Pow, log, oo

from ..core.domain import Domain
from ..core.errors import Divergent, InputError, Stuck
from ..core.evaluate import Array, Point, evaluate
from ..core.limits import limit
from ..core.model import Density
from ..core.probe import points, varies
from ..core.solve import solved
from ..core.steps import Tex, Work
from ..core.tidy import simplify, tidy
from ..notation.printer import plain
from ..numeric.grid import discretise, scan
from .expectation import mass
from .lines import Line

ROUGH = 1e-3  # the error of quadrature beyond which it cannot confirm a total of 1


def normalised(line: Line, work: Work, what: str = "density") -> Density:
    """The density that a line stands for. A kernel's constant adds to `work` the conditions for it to be finite."""
    density, x = line.density, line.density.variable
    if line.kind == "cdf":
        slopes = [
            replace(
                p,
                formula=simplify(
                    p.formula - p.formula.xreplace({x: x - 1}) if p.discrete else p.formula.diff(x),
                    p.inside(x, work.dom),
                ),
            )
            for p in density.pieces
        ]
        found = Density(x, tuple(p for p in slopes if p.formula != 0))
        if not found.pieces:
            raise InputError(f"the distribution function does not change with {x}")
        with suppress(Stuck):
            last = density.pieces[-1]
            top = limit(last.formula, x, last.hi, last.inside(x, work.dom), patient=False)
            if top != oo and varies(top - 1, (), work.dom):
                raise InputError(f"the distribution function ends at {plain(top)}, not at 1; check it and the support")
        work.say(f"From the distribution function, the {what} is").show(Tex("f(#)", x), found.formula)
        return found
    if line.kind in ("kernel", "family"):
        refuse_negative(density, work.dom)
        try:
            constant = mass(density, work.say(f"The constant of the {what} is the reciprocal of its total mass."))
        except Divergent:
            raise InputError(
                f"no constant makes this a {what}, since its integral is infinite; check the support"
            ) from None
        return density.map(lambda f: f / constant)
    return density


def _where(point: Point) -> str:
    return ", ".join(f"{s} = {v:.3g}" for s, v in sorted(point.items(), key=str))


def _trials(density: Density, dom: Domain, count: int, reach: float = 1) -> Iterator[dict[Expr, Array]]:
    for point in islice(points(dom, density.free_symbols, reach=reach), count):
        yield {s: np.ravel(v)[0] for s, v in point.items()}


def refuse_negative(density: Density, dom: Domain) -> None:
    """Where the sign is not proved, tries parameter values from the middle of their range to its edges."""
    x = density.variable
    for p in density.pieces:
        inside = p.inside(x, dom)
        roots = [e.base for e in p.formula.atoms(Pow) if not inside.is_integer(e.exp)]
        if all(map(inside.nonnegative, (p.formula, *roots, *(e.args[0] for e in p.formula.atoms(log))))):
            continue
        for point in (*_trials(density, dom, 4), *_trials(density, dom, 12, 2.5)):
            lo, hi = (float(evaluate(end, point)) for end in (p.lo, p.hi))
            at = np.arange(max(lo, -20), min(hi, max(lo, 0) + 20) + 0.5) if p.discrete else scan(lo, hi)
            at = at[(np.abs(at) < 20) & (np.abs(at) > 1e-3) & (at > lo + 1e-3) & (at < hi - 1e-3) | p.discrete]
            at = np.array([lo]) if p.is_point else at
            values = evaluate(p.formula, point | {x: at}) + 0 * at
            if np.any(bad := (values < -1e-9) | np.isnan(values) & (np.abs(at) < 5)):
                raise InputError(
                    f"the density is negative or undefined at {_where({x: at[bad][np.sum(bad) // 2]} | point)}; "
                    "add the support and the range of each parameter, as in `x > 0, theta > 0`"
                )


def confirm(density: Density, dom: Domain) -> None:
    """Refuses a formula that is negative somewhere or does not integrate to 1, at a few parameter values."""
    refuse_negative(density, dom)
    for point in _trials(density, dom, 4):
        total = discretise(density, point).total()
        refuted = not abs(total.value - 1) <= 1e-6 + 10 * total.error or total.value > 1e3
        if not refuted and total.error < ROUGH:
            continue
        work = Work(dom, patient=refuted)
        try:
            found = tidy(mass(density, work), work.dom)
            if work.conditions and found == 1:
                needed = ", ".join(plain(solved(c, dom)) for c in work.conditions)
                raise InputError(f"the density integrates to 1 only if {needed}; add that to the line")
            if found == 1 or abs(evaluate(found, point) - 1) < 1e-9:
                continue
            whole = plain(found)
        except Divergent:
            whole = "infinity"
        except Stuck:
            if not refuted:
                continue
            whole = f"{total.value:.6g}" + f" at {_where(point)}" * bool(point)
        raise InputError(
            f"the density {'sums' if density.discrete else 'integrates'} to {whole}, not to 1; "
            "mend it, or write `propto` in front to have its constant found"
        )
