"""Questions about a Gaussian vector."""

from typing import Any

from sympy import Expr

from ..checks.gaussian import Vectors
from ..core.errors import Stuck
from ..core.matrices import matrix, size_of, times, transpose
from ..core.nodes import Law
from ..core.steps import Step
from ..laws.forms import affine
from ..laws.gaussian import Gaussian, read_gaussian
from ..laws.reduction import Explicit
from ..notation.tokens import clauses
from ..numeric.gram import Fit
from . import reading
from .arguments import as_text
from .matrix_data import fit_vectors
from .matrix_run import MatrixRun
from .table import GAUSSIAN


class GaussianRun(MatrixRun):
    model: Gaussian
    table, kind = GAUSSIAN, Vectors

    def opening(self) -> tuple[Step, ...]:
        return reading.vectors(self.model)

    def fitted(self) -> Fit | None:
        given = self.given
        return (
            fit_vectors(self.model, given.get("data"), given.get("at"), given.get("column"), self.owner.folder)
            if given.keys() & {"data", "at"}
            else None
        )

    def labels(self, mentioned: list[str]) -> list[str]:
        size = size_of(self.model.dimension)
        return [str(j + 1) for j in range(size)] if size.is_Integer else mentioned

    def arguments(self) -> dict[str, Any]:
        model, given, found, d = self.model, self.given, dict[str, Any](), self.model.dimension
        for j in self.labels([]) or "12":  # components, or two parts
            pick = transpose(matrix(f"e{j}", d, entries={(j, "1"): 1})) if "=" in d else matrix(f"E{j}", f"d{j}", d)
            self.scope.bound |= dict.fromkeys((f"x{j}", f"X{j}"), times(pick, model.x.vector))
        for name in (k for k in ("of", "given") if k in given):
            value = given[name] if name == "of" or not isinstance(given[name], str) else clauses(given[name])
            found[name] = _stacked(self.formula(value), model)
        for law, suffix in (pair for pair in (("to", "2"), ("prior", "0")) if pair[0] in given):
            found[law] = Law("Normal", *read_gaussian(as_text(given[law]), self.scope, d, suffix))
        return found | {"shown": found.get("of")}


def _stacked(parts: Any, model: Gaussian) -> Any:
    """Several linear functions of the components as one vector, and equations in them as one equation."""
    if not isinstance(parts, list) or len(parts) == 1:
        return parts[0] if isinstance(parts, list) else parts
    if not all(isinstance(p, Expr) for p in parts):
        values = matrix("b", f"q={len(parts)}", entries={(str(i), "1"): p.rhs for i, p in enumerate(parts, 1)})
        return parts[0].func(_stacked([p.lhs for p in parts], model), values)
    entries: dict[tuple[str, str], Expr] = {}
    for i, part in enumerate(parts, 1):
        slope, rest = affine(part, model.x.vector)
        if rest != 0 or not size_of(model.dimension).is_Integer:
            raise Stuck("a list is taken of linear functions of given components")
        entries |= {
            (str(i), str(j)): v
            for j, v in enumerate(
                Explicit([str(j + 1) for j in range(size_of(model.dimension))], model.dom)(slope)[0], 1
            )
        }
    return times(matrix("A", f"q={len(parts)}", model.dimension, entries=entries), model.x.vector)
