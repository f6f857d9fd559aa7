"""A sample of Gaussian vectors."""

import re
from dataclasses import dataclass
from typing import Any

from sympy import Expr, ImmutableMatrix, Symbol, sqrt

from ..core.domain import Domain
from ..core.errors import InputError
from ..core.matrices import SCALAR, Mat, matrix, shape, size_of
from ..core.nodes import symbol
from ..notation.matrices import read_matrices, spelt
from ..notation.tokens import clauses
from ..notation.vocabulary import Scope
from .declare import listed
from .designs import NAMES, VARIANCE, matrix_law
from .forms import Random
from .lines import read_facts

LARGEST = 12


def is_gaussian(text: str) -> bool:
    return bool(re.match(rf"(\s*[xX]\s*~)?\s*({NAMES})\s*\(", text))


@dataclass(frozen=True, eq=False)
class Gaussian:
    mean: Expr
    covariance: Expr
    known: set[str]
    dom: Domain
    n: Expr

    @property
    def dimension(self) -> str:
        return shape(self.covariance)[0]

    @property
    def x(self) -> Random:
        return Random(matrix("x", self.dimension), self.mean, self.covariance)

    @property
    def xbar(self) -> Random:
        return Random(matrix("xbar", self.dimension), self.mean, self.covariance / self.n)

    @property
    def scatter(self) -> Expr:
        return matrix("W", self.dimension, self.dimension, True)

    @property
    def parameters(self) -> list[Expr]:
        """The matrices whose entries are free, and the symbols in the others."""
        parts = [m for e in (self.mean, self.covariance) for m in sorted(e.atoms(Mat), key=str) if m.name != "I"]
        whole = [
            matrix(m.name, *shape(m), bool(m.args[3])) for m in parts if not m.entries and m.name not in self.known
        ]
        letters: list[Symbol] = [s for e in (self.mean, self.covariance) for s in sorted(e.free_symbols, key=str)]
        return whole + [s for s in dict.fromkeys(letters) if s.name not in self.known]


def _entries(name: str, value: Any, dimension: str, square: bool) -> Expr:
    if not isinstance(value, list):
        return value
    found = ImmutableMatrix(value)
    if found.shape != (size_of(dimension), size_of(dimension) if square else 1) or square and not found.is_symmetric():
        raise InputError("give the mean as a list, and the covariance as a symmetric list of lists of the same size")
    if square and any(
        Domain().nonnegative(-found[:k, :k].det(method="berkowitz"))
        for k in range(1, 1 + (found.rows if not found.free_symbols else 2))
    ):
        raise InputError("the covariance matrix is not positive definite; check its entries")
    return matrix(
        name,
        dimension,
        dimension if square else "1",
        square,
        {(str(i + 1), str(j + 1)): v for i, line in enumerate(found.tolist()) for j, v in enumerate(line)},
    )


def read_gaussian(text: str, scope: Scope, dimension: str | None = None, suffix: str = "") -> tuple[Expr, Expr]:
    """The mean and the covariance in `Normal(m, S)`."""
    match = re.fullmatch(rf"(?:.*~)?\s*(?:{NAMES}|Normal|N)\s*\((.*)\)\s*", spelt(text), re.S)
    parts = clauses(match[1]) if match else []
    if len(parts) != 2:
        raise InputError("write the law as `MultivariateNormal(mean, covariance)`")
    plain = Scope(declared=set(re.findall(r"[A-Za-z]+\d*", text)), sizes={})
    lists = [read_matrices(p, plain, "d") if p.startswith("[") else None for p in parts]
    sizes = {len(v) for v in lists if v is not None}
    if sizes and not 1 < min(sizes) == max(sizes) <= LARGEST:
        raise InputError(f"the mean and the covariance must be of one size, from 2 to {LARGEST}")
    dimension = dimension or (f"d={sizes.pop()}" if sizes else "d")
    mean, spread = (
        _entries(name + suffix, given, dimension, square)
        if given is not None
        else read_matrices(part, scope, dimension, (dimension, dimension if square else "1"))
        for name, part, given, square in zip(("mu", "Sigma"), parts, lists, (False, True), strict=True)
    )
    if shape(spread) == SCALAR:
        raise InputError("the covariance must be a matrix, such as `Sigma` or `sigma^2*I`")
    return mean, spread


def declare_gaussian(text: str, known: str, n: int | None) -> tuple[Gaussian, Scope]:
    head, *rest = clauses(spelt(text))
    scope = Scope(
        sizes={},
        declared={"n", "d"},
        bound={"sigma": sqrt(VARIANCE)} if "sigma" not in known and re.search(r"sigma\W*2\W*I", head) else {},
    )
    mean, spread = read_gaussian(head, scope)
    scope.declared |= {s.name for s in (mean + 0).free_symbols | spread.free_symbols}
    model = Gaussian(
        mean,
        spread,
        set(listed(known)),
        Domain().assume(*read_facts(rest, scope)),
        symbol("n") if n is None else size_of(str(n)),
    )
    scope.bound |= {"x": model.x.vector, "X": model.x.vector, "xbar": model.xbar.vector, "W": model.scatter}
    scope.law = matrix_law
    return model, scope
