"""Parameter values that are mirror images of each other, and may give one law."""

from collections.abc import Iterator
from functools import reduce
from itertools import islice, permutations, product
from operator import and_
from typing import Any

import numpy as np
from sympy import Expr, Symbol, Tuple

from ..core.errors import Stuck
from ..core.evaluate import evaluate
from ..core.model import Declared
from ..core.probe import points
from ..numeric.draws import admissible

MOST_MIRRORED = 4  # parameters


def mirrored(here: dict[Symbol, Any]) -> Iterator[dict[Symbol, Any]]:
    """The values in every order, with each v also as −v, 1 − v and 1/v."""
    for order in permutations(here.values()) if len(here) <= MOST_MIRRORED else ():
        for flips in product(range(4 if len(here) < MOST_MIRRORED else 3), repeat=len(here)):
            yield {p: (v, -v, 1 - v, 1 / v if v else v)[k] for p, v, k in zip(here, order, flips, strict=True)}


def has_twins(targets: list[Expr], model: Declared) -> bool:
    """Whether, at each of some trial points, a mirror image gives the same law and another value of a target."""
    parts = [
        e for s in model.samples for p in s.density.pieces for e in (p.formula, p.lo, p.hi) if e.has(*model.parameters)
    ]
    alike = np.False_
    for i, point in enumerate(islice(points(model.dom, Tuple(*parts, *targets, *model.parameters).atoms(Symbol)), 3)):
        point = {s: np.ravel(v)[0] for s, v in point.items()}
        images = list(mirrored({p: point[p] for p in model.parameters}))
        there = point | {p: np.array([image[p] for image in images]) for p in model.parameters}
        same = {e: np.isclose(evaluate(e, there), evaluate(e, point), 1e-10, 0) for e in (*parts, *targets)}
        found = reduce(and_, (same[e] for e in parts), admissible(model.space.facts, model.parameters, there))
        alike = found & ~reduce(and_, (same[e] for e in targets)) & (alike if i else True)
        if not np.any(alike):
            return False
    return bool(np.any(alike))


def refuse_twins(targets: list[Expr], model: Declared) -> None:
    if has_twins(targets, model):
        raise Stuck(
            "two parameter values give the same law, so the large-sample theory does not apply; narrow the parameter's range"
        )
