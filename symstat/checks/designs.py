"""Random matrices of several sizes, on which a formula in matrices is tried."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
from sympy import Basic, Expr

from ..core.answer import Answer, MatrixAsk
from ..core.evaluate import Array, special
from ..core.matrices import ROW_NAME
from ..core.nodes import row, symbol
from ..numeric.dense import Dense

SIZES = ((9, 2), (11, 3), (14, 5))  # n and d


WORST_CONDITION = 3e3  # of a design on which floating point can judge a formula


class Case:
    """One draw of everything. `of` evaluates a formula, and `same` compares a field with what was found another way."""

    def __init__(self, model: Any, ask: MatrixAsk, answer: Answer, seed: int) -> None:
        self.model, self.ask, self.fields, self.notes, self.outcomes = (
            model,
            ask,
            answer.fields,
            answer.notes,
            list[tuple[str, bool]](),
        )
        n, d = SIZES[seed % len(SIZES)]
        labels = (
            list(ask.labels)
            if "=" in model.dimension
            else list(dict.fromkeys([*ask.labels, *map(str, range(1, 99))]))[: max(d, len(ask.labels))]
        )
        self.n, self.d = n + len(labels), len(labels)
        self.of = Dense(
            {"n": self.n, "d": self.d, "q": max(1, self.d - 1), "d1": 1 + self.d // 3, "d2": self.d - 1 - self.d // 3},
            labels,
            seed,
        )
        self.arrays, self.point, self.rng = self.of.arrays, self.of.point, self.of.rng
        self.draw()

    def draw(self) -> None:
        raise NotImplementedError

    def observe(self, y: Array) -> None:
        raise NotImplementedError

    def equal(self, name: str, claimed: Array, found: Array, tolerance: float = 1e-6) -> None:
        claimed, found = np.ravel(claimed), np.ravel(found)
        fits = claimed.size in (found.size, 1) and np.allclose(
            claimed, found, tolerance, tolerance * (1e-2 + np.max(np.abs(found)))
        )
        self.outcomes.append((name, bool(fits)))

    def same(self, name: str, found: Array, tolerance: float = 1e-6) -> None:
        if name in self.fields:
            self.equal(name, self.of(self.fields[name]), found, tolerance)

    def moments(self, f: Callable[[], Array], mean_only: bool = False) -> tuple[Array, Array, Array]:
        """The mean and covariance of a linear or a quadratic function, exactly, from its values on a star of points."""
        root, kept = np.linalg.cholesky(self.covariance), self.y

        def at(z: Array) -> Array:
            self.observe(self.mean + root @ z)
            return np.ravel(f())

        steps = np.eye(len(root))
        centre, up, down = at(0 * steps[0]), np.array([at(z) for z in steps]), np.array([at(-z) for z in steps])
        slope, bend = (up - down) / 2, np.diag((up + down)[:, 0] / 2 - centre[0])
        for i, j in (
            product(range(len(root)), repeat=2)
            if not mean_only and np.max(np.abs(bend)) > 1e-7 * (1 + np.max(np.abs(up)))
            else ()
        ):
            bend[i, j] = bend[j, i] = (
                bend[i, j] if i <= j else (at(steps[i] + steps[j]) - up[i] - up[j] + centre)[0] / 2
            )
        self.observe(kept)
        return centre + np.trace(bend), slope.T @ slope + 2 * np.sum(bend**2), slope

    def moments_of(self, e: Expr) -> tuple[Array, Array, Array]:
        return self.moments(lambda: self.of(e))

    def mean_of(self, e: Expr) -> Array:
        return self.moments(lambda: self.of(e), mean_only=True)[0]

    mean: Array
    covariance: Array
    y: Array


class Regression(Case):
    def draw(self) -> None:
        model, n, d = self.model, self.n, self.d
        signed = model.spread == 1 and all(e.is_polynomial() for e in (*model.columns.values(), model.offset))
        self.point |= {
            z: self.rng.permutation(np.linspace(-1 if signed else 0.3, 1.4 if signed else 2.5, n))
            for z in model.covariates
        }
        self.groups = np.arange(n) % d
        self.X = (
            np.column_stack([self.of(c) + np.zeros(n) for c in model.columns.values()])
            if model.columns
            else np.eye(d)[self.groups]
            if model.groups
            else self.rng.normal(size=(n, d))
        )
        self.X[:, 0] = self.X[:, 0] if model.columns or model.groups else 1
        if np.linalg.cond(self.X) > WORST_CONDITION:
            raise np.linalg.LinAlgError
        self.arrays |= {"X": self.X, ROW_NAME: self.X[0]} | (
            {"V": np.diag(self.of(model.spread) + np.zeros(self.n))} if model.spread != 1 else {}
        )
        self.beta, self.variance, self.offset = (
            np.ravel(self.of(model.beta)),
            float(self.of(model.variance)),
            self.of(model.offset),
        )
        self.point |= {model.coefficient(label): v for label, v in zip(self.of.labels, self.beta, strict=True)}
        self.mean, self.covariance = self.X @ self.beta, self.variance * self.of(model.V)
        self.white = np.linalg.inv(np.linalg.cholesky(self.of(model.V)))
        self.observe(self.mean + self.rng.normal(size=n))

    def observe(self, y: Array) -> None:
        self.y = self.arrays["y"] = y
        self.point[row(symbol("y"))] = y + self.offset
        if not self.model.groups:
            return
        means = np.bincount(self.groups, y) / (sizes := np.bincount(self.groups))
        self.point[row(symbol("ybar_g"))] = means[self.groups]
        self.point |= {
            symbol(f"{stem}_{j}"): v
            for stem, values in (("n", sizes), ("ybar", means))
            for j, v in zip(self.of.labels, values, strict=True)
        }

    def fit(self, slope: Array = None, value: Array = None) -> tuple[Array, float]:
        """Least squares and its residual sum of squares, if need be under the constraint slope·β = value."""
        A, b = self.white @ self.X, self.white @ self.y
        start, basis = (
            (np.zeros(self.d), np.eye(self.d))
            if slope is None
            else (np.linalg.lstsq(slope, value)[0], np.linalg.svd(slope)[2][len(slope) :].T)
        )
        best = start + basis @ np.linalg.lstsq(A @ basis, b - A @ start)[0]
        return best, float(np.sum((b - A @ best) ** 2))

    def line(self, e: Expr) -> tuple[Array, Array]:
        """C and r, for e = Cβ + r."""

        def at(beta: Array) -> Array:
            self.arrays[self.model.letter] = beta
            self.point |= {self.model.coefficient(label): v for label, v in zip(self.of.labels, beta, strict=True)}
            return np.ravel(self.of(e))

        rest, ends, _ = at(np.zeros(self.d)), np.array([at(v) for v in np.eye(self.d)]), at(self.beta)
        return ends.T - rest[:, None], rest

    def p_value(self, e: Expr, value: Array) -> float:
        """Of the test that e has this value, by fitting with and without the constraint."""
        (slope, rest), full, free = self.line(e), self.fit()[1], self.n - self.d
        gain, q = self.fit(slope, np.ravel(value) - rest)[1] - full, len(slope)
        unknown = self.model.variance == symbol("sigma^2")
        return (
            special().fdtrc(q, free, gain * free / (q * full)) if unknown else special().chdtrc(q, gain / self.variance)
        )

    def log_likelihood(self, theta: Array) -> float:
        """In the coefficients, and then the variance."""
        residuals = self.white @ (self.y - self.X @ theta[:-1])
        return (
            np.sum(np.log(np.diag(self.white)))
            - self.n * np.log(2 * np.pi * theta[-1]) / 2
            - residuals @ residuals / (2 * theta[-1])
        )

    def slopes(self) -> Array:
        theta = np.append(self.beta, self.variance)
        return np.array(
            [
                (self.log_likelihood(theta + h) - self.log_likelihood(theta - h)) / 2e-5
                for h in 1e-5 * np.eye(len(theta))
            ]
        )

    def estimated(self, best: Array) -> None:
        model = self.model
        if self.ask.of is not None and not self.ask.of.has(symbol("sigma^2")):
            slope, rest = self.line(self.ask.of)
            self.same("value", slope @ best + rest)
        self.same(model.letter, best[self.of.labels.index("j")] if model.groups else best)
        for p, value in zip(model.columns, best, strict=False):
            self.same(p.name, value)


def cases(kind: type[Case], model: Any, ask: MatrixAsk, answer: Answer) -> Iterator[Case]:
    """Those at which the constraints hold, and the covariance is positive definite."""
    for seed in range(60):
        try:
            case = kind(model, ask, answer, seed)
        except np.linalg.LinAlgError:
            continue
        if all(np.all(case.of(f)) for f in ask.facts if isinstance(f, Basic)):
            yield case
