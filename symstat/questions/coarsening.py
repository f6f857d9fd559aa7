"""Whether one statistic is a function of another."""

from itertools import product
from typing import Any

import numpy as np
from sympy import Abs, Expr, Max, Min, Symbol, floor, sign

from ..core.domain import Domain
from ..core.errors import Stuck
from ..core.evaluate import evaluate
from ..core.model import Declared
from ..core.nodes import Greatest, Ind, Least, Reducer, Total, outermost, put, symbol
from ..core.probe import points
from ..core.sample import as_one_sum, gather, ranked
from ..core.solve import roots
from ..core.tidy import simplify, tidy
from ..laws.statistics import random_atoms
from ..laws.transform import as_table
from ..numeric.draws import count, draw, observed, width


def function_of(inner: list[Expr], outer: list[Expr], model: Declared, dom: Domain) -> bool | None:
    """Whether `inner` is a function of `outer`: True by solving for its parts, False by the rank of the gradients."""
    sample = model.samples[0]
    table = as_table(sample.density)
    if (
        len(model.samples) == 1
        and table.is_table
        and not sample.covariates
        and all(p.lo.is_number for p in table.pieces)
    ):
        if (
            sample.size.is_Integer
            and len(table.pieces) ** sample.size < 10**5
            and all(model.is_random(s) for e in (*inner, *outer) for s in e.free_symbols)
        ):
            every = np.array(list(product([float(p.lo) for p in table.pieces], repeat=sample.size)))
            return not _more_classes(inner, outer, observed(sample, every))
        if len(table.pieces) == 2:  # on two values, every function is affine
            a, b = (p.lo for p in table.pieces)
            lines = {
                t: t.of(
                    put(t.term, {sample.row: a}) * (b - sample.row) / (b - a)
                    + put(t.term, {sample.row: b}) * (sample.row - a) / (b - a)
                )
                for e in (*inner, *outer)
                for t in outermost(e, Total)
            }
            inner, outer = ([gather(e.xreplace(lines), dom) for e in side] for side in (inner, outer))
    if (
        any(e.has(Least) for e in outer)
        and any(e.has(Greatest) for e in outer)
        or any(e.has(Least) for e in inner)
        and any(e.has(Greatest) for e in inner)
    ):
        inner, outer = (
            [
                e.xreplace(
                    {
                        r: as_printed(
                            r.of(Max(r.term.args[0], -r.term.args[0], evaluate=False))
                            if isinstance(r.term, Abs)
                            else r,
                            dom,
                        )
                        for r in outermost(e, Greatest)
                    }
                )
                for e in side
            ]
            for side in (inner, outer)
        )
    atoms = list(dict.fromkeys(a for e in (*inner, *outer) for a in random_atoms(e, model)))
    marks = {a: symbol(f"_part{i}") for i, a in enumerate(atoms)}
    dom = dom.assume(*(m * dom.direction(a) > 0 for a, m in marks.items() if dom.direction(a)))
    wanted, given = ([e.xreplace(marks) for e in side] for side in (inner, outer))
    for i in range(len(given)):
        if given[i].has(Max, Min, floor, sign, Ind):  # flat in places, so it has no inverse
            wanted = [e.xreplace({given[i]: symbol(f"_value{i}")}) for e in wanted]
            continue
        for m in (m for m in marks.values() if given[i].has(m)):
            try:
                found = roots(given[i] - symbol(f"_value{i}"), m, dom)
            except Stuck:
                continue
            if len({tuple(simplify(e.xreplace({m: r}), dom) for e in (*wanted, *given[i + 1 :])) for r in found}) == 1:
                wanted, given = ([simplify(e.xreplace({m: found[0]}), dom) for e in side] for side in (wanted, given))
                break
    if not any(e.has(*marks.values()) for e in wanted):
        return True
    if len(model.samples) == 1 and model.samples[0].density.discrete:
        return False if _tells_apart(inner, outer, model) else None
    return (
        False
        if all(s.density.continuous for s in model.samples)
        and _gradient_rank(inner + outer, model) > _gradient_rank(outer, model)
        else None
    )


def _tells_apart(inner: list[Expr], outer: list[Expr], model: Declared) -> bool:
    """Whether two small samples agree in `outer` and differ in `inner`."""
    sample = model.samples[0]
    point = next(
        points(
            model.dom,
            model.symbols | {s for e in outer for s in e.free_symbols if not model.is_random(s)},
            {sample.size: 4.0} if sample.size.is_Symbol else {},
        )
    )
    point |= sample.numbered(count(sample, point))
    samples = draw(model, point, np.random.default_rng(0).random((400, width(model, point))))
    return _more_classes(inner, outer, samples)


def _more_classes(inner: list[Expr], outer: list[Expr], samples: dict) -> bool:
    columns = [np.round(evaluate(e, samples), 9) for e in (*outer, *inner)]
    return len(set(zip(*columns, strict=True))) > len(set(zip(*columns[: len(outer)], strict=True)))


def _gradient_rank(statistics: list[Expr], model: Declared) -> int:
    fixed: dict[Expr, Any] = {s.size: 6.0 for s in model.samples if s.size.is_Symbol}
    symbols = model.symbols | {s for e in statistics for s in e.atoms(Symbol) if not model.is_random(s)}
    point = next(points(model.dom, symbols, fixed, size=int(fixed.get(size := model.samples[0].size, size))))
    point = draw(model, point, np.random.default_rng(0).uniform(0.1, 0.9, k := width(model, point)))
    moved = np.concatenate([point[s.row] for s in model.samples]) + 1e-6 * np.eye(k + 1, k, -1)
    parts = np.split(moved, [len(point[model.samples[0].row])], axis=1)
    names = {key: v for s, part in zip(model.samples, parts, strict=False) for key, v in observed(s, part).items()}
    rows = np.array([(values := evaluate(e, point | names))[1:] - values[0] for e in statistics])
    return int(np.linalg.matrix_rank(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300), tol=1e-3))


def as_printed(t: Expr, dom: Domain) -> Expr:
    if isinstance(t, Greatest | Least) and isinstance(t.term, Max | Min):
        return t.term.func(*(ranked(t.of(a), dom) for a in t.term.args))
    if isinstance(joined := as_one_sum(t), Total) and joined != t and not t.has(Ind):
        return joined.of(tidy(joined.term, dom))
    return t if isinstance(t, Reducer) else tidy(t, dom)
