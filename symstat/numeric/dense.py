"""Matrix expressions in floating point, for the small matrices on which formulas are tried."""

from functools import reduce
from typing import Any

import numpy as np
from sympy import Basic, Expr, ImmutableMatrix

from ..core.evaluate import Array, evaluate
from ..core.matrices import (
    SCALAR,
    Det,
    Dot,
    Inverse,
    Largest,
    Mat,
    Named,
    Node,
    Trace,
    Transposed,
    Word,
    shape,
    size_of,
    terms,
)
from ..core.nodes import Row, outermost, put, symbol

OPERATIONS: dict[type, Any] = {
    Transposed: np.transpose, Inverse: np.linalg.inv, Det: np.linalg.det, Trace: np.trace, Dot: np.trace,
    Largest: lambda a: np.max(np.abs(a)), Word: np.asarray, Named: np.asarray,
}  # fmt: skip


class Dense:
    """A value for each symbol and matrix. Those that have none yet are drawn at random."""

    def __init__(self, sizes: dict[str, int], labels: list[str], seed: int) -> None:
        self.sizes, self.labels, self.rng = sizes, labels, np.random.default_rng(seed)
        self.point: dict[Expr, Array] = {
            size_of(name): float(k) for name, k in sizes.items() if size_of(name).is_Symbol
        }
        self.arrays: dict[str, Array] = {}

    def size(self, dimension: str) -> int:
        return self.sizes.get(dimension) or int(size_of(dimension))

    def matrix(self, m: Mat) -> Array:
        rows, cols = map(self.size, shape(m))
        if m.entries:
            names = [
                self.labels if side.startswith("d") else [str(i + 1) for i in range(self.size(side))]
                for side in shape(m)
            ]
            return np.array(
                [[self(m.entries[i, j]) if (i, j) in m.entries else 0.0 for j in names[1]] for i in names[0]]
            )
        if m.name in ("I", "1"):
            return np.eye(rows) if m.name == "I" else np.ones((rows, 1))
        if m.name not in self.arrays:
            drawn = self.rng.normal(size=(rows, cols))
            self.arrays[m.name] = drawn @ drawn.T / rows + np.eye(rows) / 2 if m.args[3] else drawn
        return self.arrays[m.name].reshape(rows, cols)

    def first(self, e: Basic) -> Array:
        """A formula about observation i, at the first."""
        free = {z: symbol(f"_first_{z.name}") for z in e.free_symbols if isinstance(z, Row) and z in self.point}
        self.point |= {s: self.point[z][0] for z, s in free.items()}
        return self(put(e, free))

    def __call__(self, e: Basic) -> Array:
        if isinstance(e, Named) and shape(e) == SCALAR:
            return self(e.meaning)
        if isinstance(e, Mat | ImmutableMatrix):
            return self.matrix(e) if isinstance(e, Mat) else np.array([[self(v) for v in line] for line in e.tolist()])
        if isinstance(e, Node):
            return OPERATIONS[type(e)](reduce(np.matmul, map(self, e.args[isinstance(e, Named) :])))
        if isinstance(e, Expr) and shape(e) != SCALAR:
            return sum(self(c) * self(w) for w, c in terms(e).items())
        if e.is_Rational:
            return float(e)
        inner = {a: self(a) for a in outermost(e, Node)}
        for s in sorted(e.free_symbols - self.point.keys(), key=str):
            self.point[s] = self.rng.uniform(0.05, 0.3) if s.name.startswith("alpha") else self.rng.uniform(0.6, 1.8)
        return evaluate(e, self.point | inner)
