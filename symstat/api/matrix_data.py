"""The data of a linear model, or of a sample of vectors."""

from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
from sympy import Expr, S

from ..core.errors import InputError
from ..core.evaluate import Array, evaluate
from ..core.matrices import Mat, size_of
from ..core.nodes import symbol
from ..laws.designs import MOST_COLUMNS, Design, N, Y
from ..laws.gaussian import Gaussian
from ..notation.reader import expression
from ..notation.vocabulary import Scope
from ..numeric.gram import Fit, decimals, exactly
from .data import column_of, gathered, pairs


def _array(name: str, values: Any) -> Array:
    try:
        found = np.asarray(values)
        usable = found.ndim in (1, 2) and found.size and np.all(np.isfinite(found.astype(float, copy=False)))
    except (TypeError, ValueError):
        usable = False
    if not usable:
        raise InputError(f"`{name}` must be a list of numbers, or a list of rows of one length, with none missing")
    return found if found.dtype.kind in "iO" else found.astype(float, copy=False)


def given_values(at: Any) -> tuple[dict[Expr, Array], dict[str, Array]]:
    """Those of symbols, and those of matrices."""
    point, arrays = dict[Expr, Array](), dict[str, Array]()
    for name, value in pairs(at if at is not None else {}).items():
        if not isinstance(value, str) and np.ndim(value) or str(value).strip().startswith("["):
            arrays[name] = _array(
                name,
                value
                if not isinstance(value, str)
                else [float(expression(v, Scope())) for v in value.strip(" []").split(",")],
            )
        elif (found := expression(str(value), Scope())).free_symbols:
            raise InputError(f"the value of `{name}` must be a number")
        else:
            point |= {symbol(name): float(found)} | ({symbol("sigma^2"): float(found) ** 2} if name == "sigma" else {})
    return point, arrays


def _layout(labels: Any) -> tuple[list[str], Array]:
    names, codes = np.unique(
        [f"{v:g}" if isinstance(v, float) else str(v).strip() for v in labels], return_inverse=True
    )
    if len({name.lower() for name in names}) < len(names):
        raise InputError("two groups have labels that differ only in their capitals; spell each group one way")
    if len(names) > MOST_COLUMNS:
        raise InputError(f"a design may have {MOST_COLUMNS} columns at most")
    return names.tolist(), np.eye(len(names), dtype=int)[codes]


def fit_design(model: Design, data: Any, at: Any, column: Any, folder: Path) -> Fit:
    point, arrays = given_values(at)
    names = ["y", *(z.name for z in model.covariates if z.name != "i"), *[model.groups] * bool(model.groups)]
    if not model.columns and not model.groups and not hasattr(data, "keys"):
        raise InputError(
            "give the data as a table with `X`, a list of rows, and `y`; for a file, write the model as a formula in its columns"
        )
    table = gathered(data, names, column, folder, labels=(model.groups,)).columns
    if absent := [name for name in (*names, *["X"] * (not model.columns and not model.groups)) if name not in table]:
        raise InputError(f"the data have no column `{absent[0]}`")
    y = column_of("y", table["y"])
    point |= {Y: y, N: float(len(y))} | {
        z: column_of(z.name, table[z.name]) if z.name != "i" else np.arange(1.0, len(y) + 1) for z in model.covariates
    }
    arrays |= {m.name: _array(m.name, table[m.name]) for m in model.V.atoms(Mat) if m.name in table}
    labels, X = _layout(table[model.groups]) if model.groups else ([p.name for p in model.columns], None)
    if not model.columns and not model.groups:
        X = _array("X", table["X"])
        X = X.reshape(len(X), -1)
        labels = [str(j + 1) for j in range(X.shape[1])]
    lengths = {
        len(v)
        for v in (
            *(point[z] for z in (Y, *model.covariates)),
            *([] if X is None else [X]),
            *(arrays[m.name] for m in model.V.atoms(Mat) if m.name in arrays),
        )
    }
    if len(lengths) > 1 or len(labels) > MOST_COLUMNS:
        raise InputError(
            f"the data have {' and '.join(map(str, sorted(lengths)))} rows; each column needs the same number, and a design may have {MOST_COLUMNS} columns at most"
        )
    if unknown := sorted(
        s.name for e in (*model.columns.values(), model.offset, model.spread) for s in e.free_symbols - point.keys()
    ):
        raise InputError(f"give a value to `{unknown[0]}` with `at`")
    formulas = [*(model.columns.values() if X is None else ()), Y - model.offset, S.One]
    whole = np.empty((len(y), len(labels) + 2), order="F" if X is None else "C")
    whole[:, : len(labels)] = X if X is not None else 0
    for j, e in enumerate(formulas, len(labels) + 2 - len(formulas)):
        whole[:, j] = evaluate(e, point)
    arrays |= {"V": evaluate(model.spread, point) + np.zeros(len(y))} if model.spread != 1 else {}
    if not np.all(np.isfinite(whole)):
        raise InputError(
            f"a column of the design is not defined at observation {np.argmin(np.all(np.isfinite(whole), axis=1)) + 1}"
        )
    for name, V in ((m.name, arrays[m.name]) for m in model.V.atoms(Mat) if m.name in arrays):
        if np.any((V if V.ndim == 1 else np.linalg.eigvalsh(V)) <= 0) or not np.allclose(V, V.T):
            raise InputError(
                f"the variances in `{name}` must be positive, and a matrix of them symmetric and positive definite"
            )

    def exact() -> Array:
        own = [exactly(e, point) + np.full(len(y), Decimal(0)) for e in formulas]
        return np.column_stack([*([decimals(X)] if X is not None else []), *own])

    if not model.columns:
        point[size_of("d")] = float(len(labels))
    return Fit(labels, whole, exact, point, arrays)


def is_inexact(model: Design, fit: Fit) -> list[bool]:
    """For each column, whether rounding may have hidden an exact dependence. A power is computed without rounding."""
    formulas = list(model.columns.values()) or [Y] * len(fit.labels)
    plain = [e.is_Symbol or not e.is_polynomial() for e in formulas]
    head = fit.table[:1000]
    return [own and bool(np.any(head[:, j] % 1)) for j, own in enumerate(plain)]


def fit_vectors(model: Gaussian, data: Any, at: Any, column: Any, folder: Path) -> Fit:
    point, arrays = given_values(at)
    size = size_of(model.dimension)
    if data is not None:
        names = (
            [f"x{j + 1}" for j in range(size)]
            if size.is_Integer
            else [c.strip() for c in str(column or "x").split(",")]
        )
        table = gathered(data, names, column if size.is_Integer else None, folder).columns
        if "x" not in table and (absent := set(names) - table.keys()):
            raise InputError(
                f"the data have no column `{min(absent)}`; give them as a list of rows, or name the columns with `column`"
            )
        x = _array("x", table["x"] if "x" in table else np.transpose([table[name] for name in names])).astype(float)
        if x.ndim != 2 or size.is_Integer and x.shape[1] != size or model.n.is_Integer and len(x) != model.n:
            raise InputError("the data must be one row for each observation, with one number for each component")
        centred = x - x.mean(axis=0)
        arrays |= {"xbar": x.mean(axis=0), "W": centred.T @ centred}
        point |= {symbol(f"xbar_{i + 1}"): v for i, v in enumerate(arrays["xbar"])} | {N: float(len(x))}
        point |= {symbol(f"W_{i + 1}{j + 1}"): v for (i, j), v in np.ndenumerate(arrays["W"])}
    count = (
        int(size)
        if size.is_Integer
        else max(
            (len(a) for name, a in arrays.items() if name in ("xbar", *(m.name for m in model.covariance.atoms(Mat)))),
            default=0,
        )
    )
    point |= {size: float(count)} if size.is_Symbol and count else {}
    return Fit([str(j + 1) for j in range(count)], np.zeros((0, 0)), lambda: None, point, arrays)
