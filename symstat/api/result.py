"""What a question returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from keyword import iskeyword
from pathlib import Path
from typing import Any

import numpy as np
from sympy import Basic, Expr, Symbol

from ..core.errors import InputError, reading_input
from ..core.evaluate import Array, evaluate
from ..core.model import Declared
from ..core.nodes import Law, Row, closure
from ..marking.verdict import Verdict
from ..numeric.draws import observed
from ..report import documents, text
from ..report.documents import Style
from ..report.solution import Problem, Solution


@dataclass(frozen=True, repr=False)
class Result(Solution):
    model: Declared | None = None
    source: Path | None = None  # of the data, if they may have come from a file
    judge: Callable[[Any, bool], Verdict] | None = field(default=None, compare=False)

    def __getitem__(self, name: str) -> Any:
        if name not in self.answer:
            why = self.missing.get(name, {}).get("reason") or self.reason or f"the fields are: {', '.join(self.answer)}"
            raise KeyError(f"no `{name}`: {why}")
        return self.answer[name]

    def __repr__(self) -> str:
        return text.terminal(self)

    def _repr_markdown_(self) -> str:
        return documents.render([Problem("", [self])], "markdown")

    @property
    def reading(self) -> str:
        return text.reading(self)

    def latex(self, detail: str = "full") -> str:
        """The worked solution, as a fragment of a document."""
        return documents.render([Problem("", [self])], "latex", Style(detail=detail, fragment=True))

    def json(self) -> dict[str, Any]:
        return text.as_json(self)

    def check(self, mine: Any, hint: bool = False) -> Verdict:
        """Judges an answer: one expression, or a table by field. With `hint`, the right one is not told."""
        return (
            self.judge(mine, hint)
            if self.judge
            else Verdict(None, f"there is no answer to compare with: {self.reason}")
        )

    def to_numpy(self, field: str | None = None) -> Callable[..., Any]:
        """f(x=None, **symbols), with the sample on the last axis of x. Several fields give a dict."""
        fields = (
            {field: self[field]}
            if field
            else {k: v for k, v in self.answer.items() if isinstance(v, Basic | list) and not isinstance(v, Law)}
        )
        if not fields or self.model is None:
            raise InputError(f"there is no formula to compile: {self.reason or self.status}")
        samples = self.model.samples
        own = self.support.atoms(Symbol) if self.support is not None else set()
        needed = {s for v in fields.values() for e in (v if isinstance(v, list) else [v]) for s in e.atoms(Symbol)}

        @reading_input("the function takes numbers, or arrays of them whose shapes fit together")
        def compiled(x: Any = None, **symbols: Any) -> Any:
            given = {
                name.removesuffix("_") if iskeyword(name[:-1]) else name: np.asarray(v, dtype=float)
                for name, v in (symbols | {"x": x}).items()
                if v is not None
            }
            point: dict[Expr, Array] = {s: given[s.name] for s in needed | own if s.name in given}
            point |= {s: given[s.name[:-2]] ** 2 for s in needed if s.name.endswith("^2") and s.name[:-2] in given}
            for sample in (s for s in samples if s.x.name in given):
                values = np.atleast_1d(given[sample.x.name])
                size = (
                    {sample.size: values.shape[-1]}
                    if sample.size.is_Symbol and any(isinstance(s, Row) for s in needed)
                    else {}
                )
                point = (
                    observed(sample, values) | {sample.size: values.shape[-1]} | point | size
                    if sample.size.is_Symbol
                    else observed(sample, values) | point
                )
                point |= sample.numbered(values.shape[-1])
                point |= {sample.x: values[..., 0]} if sample.size == 1 and values.shape[-1] == 1 else {}
            if absent := sorted({s.name.removesuffix("^2") for s in needed - point.keys()}):
                raise InputError(f"give a value for: {', '.join(name + '_' * iskeyword(name) for name in absent)}")
            found = {
                name: np.array([evaluate(e, point) for e in v]) if isinstance(v, list) else evaluate(v, point)
                for name, v in fields.items()
            }
            if "density" in found and self.support is not None and self.support.atoms(Symbol) <= point.keys():
                found["density"] = np.where(evaluate(closure(self.support), point), found["density"], 0)[()]
            return found if len(found) > 1 else next(iter(found.values()))

        return compiled


def report(results: list[Result], path: str | Path, title: str = "", author: str = "", **style: Any) -> None:
    """Writes results to a .pdf, .tex, .html, .md, .json or .txt file. Neighbours about one model make one problem.

    The keywords are `detail`, `fragment` and `templates`.
    """
    problems: list[Problem] = []
    for result in [results] if isinstance(results, Result) else results:
        documents.protect(Path(path), result.source)
        if not problems or problems[-1].results[-1].opening != result.opening:
            problems.append(Problem("", []))
        problems[-1].results.append(result)
    documents.write(problems, Path(path), Style(title, author, **style))
