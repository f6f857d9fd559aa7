"""Data and given values, as a point at which answers are evaluated."""

import os
import re
from collections import Counter
from collections.abc import Mapping
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from sympy import Basic, Expr, S, Symbol

from ..core.errors import InputError, reading_input
from ..core.evaluate import Array, evaluate
from ..core.model import Declared
from ..core.nodes import Reducer, outermost
from ..core.sample import gather, never_takes
from ..notation.printer import plain
from ..notation.reader import expression
from ..notation.tokens import GREEK, shown
from ..notation.vocabulary import WORDS, Scope
from ..numeric.draws import observed
from .files import FREQUENCIES, Table, number, read_table

MOST_OBSERVATIONS = 5 * 10**7  # that a frequency table may stand for
ITEM = r"(?:[^,;(\[]++|\([^)]*+\)?|\[[^\]]*+\]?)++"  # up to a comma or a semicolon outside brackets
FORMS = "`data` must be a list of numbers, a table of such lists, summaries or a file, and `at` must give numbers"


def column_of(name: str, values: Any) -> Array:
    with reading_input(f"the data for `{name}` must be real numbers"):
        if np.iscomplexobj(values):
            raise TypeError
        column = np.asarray(values, dtype=float)
    if column.ndim != 1 or not column.size:
        raise InputError(f"the data for `{name}` must be one list of numbers, and not empty")
    if not np.all(np.isfinite(column)):
        raise InputError(f"observation {np.argmin(np.isfinite(column)) + 1} of `{name}` is missing or infinite")
    return column


def pairs(text: Any) -> dict[str, Any]:
    """A table, or text such as `n = 10, xbar = 3.1`."""
    if isinstance(text, Mapping):
        return dict(text)
    items = [part.partition("=") for part in re.findall(ITEM, str(text).strip("{} ")) if part.strip()]
    if not all(sign and value.strip() for _, sign, value in items):
        raise InputError(f"{shown(str(text))} should give values, as in `theta = 2, n = 10`")
    if twice := [name for name, count in Counter(name.strip() for name, _, _ in items).items() if count > 1]:
        raise InputError(f"{shown(twice[0])} is given twice; keep one")
    return {name.strip(): value for name, _, value in items}


def _repeated(table: Table, name: str) -> Table:
    """A frequency table, as its observations."""
    counts = column_of(name, table.columns.pop(name))
    if np.any(bad := (counts < 0) | (counts % 1 != 0)) or counts.sum() > MOST_OBSERVATIONS:
        raise InputError(
            f"{table.place(name, int(np.argmax(bad)))}: a frequency must be a whole number, and all of them may add up to {MOST_OBSERVATIONS:,}"
        )
    if any(np.ndim(v) and len(v) != len(counts) for v in table.columns.values()):
        raise InputError("each value needs one frequency")
    spread: list[dict[str, Any]] = [
        {k: np.repeat(v, counts.astype(int), axis=0) if np.ndim(v) else v for k, v in part.items()}
        for part in (table.columns, table.places)
    ]
    return Table(spread[0], spread[1], table.source)


@reading_input(FORMS)
def gathered(
    data: Any, names: list[str], column: Any, folder: Path, labels: tuple[str, ...] = (), ragged: bool = False
) -> Table:
    """Data in any of their forms, with the columns that the model needs under its own names."""
    chosen = (
        {}
        if column is None
        else pairs(column)
        if isinstance(column, Mapping) or "=" in str(column)
        else {names[0]: str(column)}
    )
    if strangers := chosen.keys() - set(names):
        raise InputError(f"`column` names `{min(strangers)}`, but the model needs: {', '.join(names)}")
    wanted = {name: str(chosen.get(name, name)).strip() for name in names}
    if isinstance(data, str) and re.fullmatch(r"[-+−\d\s.,;eE\[\]]*", data):
        data = [number(cell) for cell in re.split(r"[\s,;]+", data.strip("[] \n")) if cell]
    elif isinstance(data, str) and re.fullmatch(r"[-\d\s.,;:{}]*", data):
        data = pairs(data.replace(":", "="))
    elif isinstance(data, str) and "=" in data:
        data = {k: [number(c) for c in v.strip(" []").split(",")] if "[" in v else v for k, v in pairs(data).items()}
    elif isinstance(data, str) and re.match(r"\W*\d[\d.]*\s*[,;:]", data) and not os.path.exists(folder / data):
        cells = re.split(r"[\s,;:]+", data.strip("[]{} \n"))
        raise InputError(
            f"{shown(next((c for c in cells if number(c) is None), data))} in `data` is not a plain number"
        )
    elif isinstance(data, bool):
        raise InputError(FORMS)
    if isinstance(data, str | PathLike):
        table = read_table(folder / data, wanted, labels, ragged)
    elif isinstance(data, Mapping) and data and all(number(str(k)) is not None for k in data):
        table = Table({names[0]: [number(str(k)) for k in data], "count": list(data.values())})
    elif hasattr(data, "columns") or isinstance(data, Mapping):
        table = Table({str(k): data[k] for k in data})
        titles = {k.strip().lower(): k for k, v in table.columns.items() if np.ndim(v)}
        if hasattr(data, "columns") and len(titles) == len(names) == 1 and not chosen:
            titles = {names[0]: next(iter(table.columns))}
        table.columns |= {
            name: table.columns[titles[title.lower()]]
            for name, title in wanted.items()
            if title.lower() in titles and title not in table.columns
        }
        table.columns |= {name: table.columns[title] for name, title in wanted.items() if title in table.columns}
        if absent := [title for title in chosen.values() if str(title).strip().lower() not in titles]:
            raise InputError(
                f"the data have no column {shown(str(absent[0]))}; they have: {', '.join(map(shown, titles.values()))}"
            )
    else:
        table = Table({} if data is None else {"x": np.atleast_1d(data)})
    counted = [
        k
        for k, v in table.columns.items()
        if k.lower() in FREQUENCIES and np.ndim(v) and k not in (*names, *wanted.values())
    ]
    return _repeated(table, counted[0]) if counted else table


@reading_input(FORMS)
def read_point(data: Any, at: Any, column: Any, model: Declared, scope: Scope, folder: Path) -> dict[Expr, Array]:
    rows = {s.x.name: s.row for s in model.samples} | {
        z.name: z for s in model.samples for z in s.covariates if z.name != "i" and not model.is_random(z)
    }
    found = gathered(data, list(rows), column, folder, ragged=len(model.samples) > 1 and not model.paired)
    if model.counts and "x" in found.columns:
        if len(found.columns["x"]) != len(model.counts):
            raise InputError(f"the data must be {len(model.counts)} counts, one for each cell")
        found = _repeated(Table({"x": np.arange(1, len(model.counts) + 1), "count": found.columns["x"]}), "count")
    table = found.columns | (pairs(at) if at is not None else {})
    columns = {name: values for name, values in table.items() if np.ndim(values)}
    point: dict[Expr, Array] = {rows[name]: column_of(name, columns[name]) for name in rows if name in columns}
    if (
        columns
        and (absent := rows.keys() - columns.keys())
        and (point.keys() & {s.row for s in model.samples} or not point)
    ):
        raise InputError(f"the data have no column `{min(absent)}`; choose one with `column`")
    for sample in model.samples:
        lengths = {len(point[r]) for r in (sample.row, *sample.covariates) if r in point}
        if len(lengths | ({int(sample.size)} if sample.size.is_Integer else set())) > 1:
            raise InputError(
                f"the data have {' and '.join(map(str, sorted(lengths)))} values, where the sample has {sample.size} of each"
            )
        if lengths:
            point |= sample.numbered(min(lengths))
            point |= {sample.size: float(min(lengths))} if sample.size.is_Symbol else {}
            point |= observed(sample, point[sample.row]) if sample.row in point else {}
    _refuse_misspelt([str(k) for k, v in table.items() if not np.ndim(v)], model)
    given = [
        (expression(str(k), scope), expression(plain(v) if isinstance(v, Basic) else str(v), scope))
        for k, v in table.items()
        if not np.ndim(v)
    ]
    for key, value in sorted(given, key=lambda pair: len(gather(pair[0], model.dom).atoms(Reducer))):
        if value.free_symbols:
            raise InputError(f"the value of `{plain(key)}` must be a number")
        sizes = {s.size: S(int(point[s.size])) for s in model.samples if s.size in point}
        if key.has(Reducer) and never_takes(gather(key, model.dom).xreplace(sizes), value, model.dom):
            raise InputError(f"no sample from this law has `{plain(key)} = {float(value):g}`")
        _assign(gather(key, model.dom), float(value), point, model)
    for sample, event in ((s, s.censored) for s in model.samples if s.censored is not None and s.density.continuous):
        side, cut = (1, event.lts) if event.gts == sample.x else (-1, event.gts)
        if {sample.row, *cut.free_symbols} <= point.keys():  # books record a censored value as the cut-off itself
            x = point[sample.row]
            point |= observed(sample, np.where(x == evaluate(cut, point), np.nextafter(x, side * np.inf), x))
    _confirm(point, model, found)
    return point


def _refuse_misspelt(names: list[str], model: Declared) -> None:
    """A sheet's values serve all its questions, so a name that this one does not use is an error only if it is a near miss."""
    own = {s.name.removesuffix("^2") for s in model.symbols} | {f"{s.x}bar" for s in model.samples}
    for name in (name for name in names if re.fullmatch("[a-z]{2,}", name) and name not in (*own, *GREEK, *WORDS)):
        if near := get_close_matches(name, sorted(own - set(names)), 1, 0.65):
            raise InputError(f"`{name}` is not in the model; did you mean `{near[0]}`?")


def _assign(key: Expr, value: float, point: dict[Expr, Array], model: Declared) -> None:
    """A summary such as `S = 2` gives the one sum in it that is not known yet."""
    if key.is_Pow and key.exp.is_Rational:
        return _assign(key.base, value ** float(1 / key.exp), point, model)
    unknown = [a for a in (*outermost(key, Reducer), *key.free_symbols) if a not in point]
    if not unknown and np.isclose(evaluate(key, point), value):
        return None
    if len(unknown) != 1:
        raise InputError(
            f"`{plain(key)} = {value:g}` contradicts the data"
            if not unknown
            else f"`{plain(key)}` needs more to go with it, such as `n` and `xbar`"
        )
    zero, one, two = (evaluate(key, point | {unknown[0]: k}) for k in (0.0, 1.0, 2.0))
    if not np.isclose(two - one, one - zero):
        raise InputError(f"give a value for `{plain(unknown[0])}`, and not for `{plain(key)}`")
    point[unknown[0]] = (value - zero) / (one - zero)
    return None


def _confirm(point: dict[Expr, Array], model: Declared, table: Table) -> None:
    for fact in model.space.facts:
        if fact.atoms(Symbol) <= point.keys() and not np.all(evaluate(fact, point)):
            raise InputError(f"the given values break the constraint {plain(fact)}")
    for s in model.space.integers & point.keys():
        if point[s] != np.round(point[s]):
            raise InputError(f"`{s}` must be a whole number")
    for sample in (s for s in model.samples if s.row in point):
        x, inside = point[sample.row], np.False_
        for piece in sample.density.pieces:
            lo, hi = (
                evaluate(end, point) if end.free_symbols <= point.keys() - set(model.parameters) else far
                for end, far in ((piece.lo, -np.inf), (piece.hi, np.inf))
            )
            inside = inside | (
                (x >= lo) & (x <= hi) & (x == np.round(x) if piece.discrete and not piece.is_point else True)
            )
        if not np.all(inside):
            i = int(np.argmin(inside))
            raise InputError(
                f"{table.place(sample.x.name, i)}: `{sample.x}` = {x[i]:g} lies outside the support ({'whole numbers with ' * sample.density.discrete}{plain(sample.density.support(sample.x))})"
            )
