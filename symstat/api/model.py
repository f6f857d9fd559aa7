"""A model, whose methods are the questions."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

from sympy import Expr

from ..core.errors import InputError, reading_input
from ..laws.cells import declare_cells, is_cells
from ..laws.declare import declare_model
from ..laws.designs import declare_design, is_linear
from ..laws.gaussian import declare_gaussian, is_gaussian
from ..notation.vocabulary import Scope
from .arguments import as_text, suggest
from .counts import CountsRun
from .gaussian_run import GaussianRun
from .matrix_run import LinearRun
from .result import Result
from .run import Run, guarded
from .table import EVERY, STANDARD


class Model:
    """A statistical model, from one line such as "theta*x^(theta-1), 0 < x < 1, theta > 0".

    Each question is a method, such as `mle()` or `crlb(of="1/theta")`. None of them raises: see `Result.status`.
    """

    def __init__(
        self,
        model: Any,
        *constraints: Any,
        known: Any = "",
        parameters: Any = "",
        covariates: Any = "",
        censored: Any = "",
        n: int | None = None,
        m: int | None = None,
        verify: bool = True,
        timeout: float = 10,
    ) -> None:
        line = ", ".join(map(as_text, (model, *constraints)))
        options = [
            ", ".join(map(as_text, o)) if isinstance(o, list | tuple) else as_text(o)
            for o in (known, parameters, covariates, censored)
        ]
        if isinstance(timeout, bool) or not isinstance(timeout, int | float) or not 0 < timeout < 1e6:
            raise InputError("`timeout` must be a positive number of seconds")
        if not isinstance(verify, bool):
            raise InputError("`verify` must be true or false")
        self.verify, self.timeout, self.folder = verify, timeout, Path()
        self.named: dict[str, Expr | None] = {}
        self.declared: tuple[Any, Scope] | None = None
        self._run: type[Run] = Run
        self._fault = guarded(lambda: self._declare(line, options, n, m), timeout, lambda *fault: fault)

    def _declare(self, line: str, options: list[str], n: int | None, m: int | None) -> Any:
        known, parameters, covariates, censored = options
        for name, size in (("n", n), ("m", m)):
            if size is not None and (
                isinstance(size, bool) or not isinstance(size, Integral) or not 0 < size <= 10**15
            ):
                raise InputError(f"`{name}` must be a whole number from 1 to 10^15")
        n, m = (size and int(size) for size in (n, m))
        taken = {"n": n, "m": m, "parameters": parameters, "covariates": covariates, "censored": censored}
        for kind, takes in ((is_linear, ["covariates"]), (is_gaussian, ["n"]), (is_cells, ["n", "parameters"])):
            if kind(line) and (extra := [name for name, value in taken.items() if value and name not in takes]):
                raise InputError(f"`{extra[0]}` does not go with this linear model or vector law; leave it out")
        if is_linear(line):
            self._run, self.declared = LinearRun, declare_design(line, known, covariates)
        elif is_gaussian(line):
            with reading_input("write `MultivariateNormal([mean], [[covariance]])`, with rows of one length"):
                self._run, self.declared = GaussianRun, declare_gaussian(line, known, n)
        elif is_cells(line):
            self.declared = declare_cells(line, known, parameters, n)
            self._run = CountsRun if self.declared[0].counts else Run
        else:
            self.declared = declare_model(line, known, parameters, covariates, censored, n, m)

    def __getattr__(self, name: str) -> Callable[..., Result]:
        if name.replace("_", "-") not in EVERY:
            raise AttributeError(f"`{name}` is not a question; {suggest(name, [q.replace('-', '_') for q in EVERY])}")
        return partial(self.ask, name.replace("_", "-"))

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(q.replace("-", "_") for q in EVERY)]

    def derive(self, **common: Any) -> Iterator[Result]:
        """The standard questions, each as it ends, within one timeout for all."""
        end = time.monotonic() + self.timeout
        finds = [
            find for find in STANDARD if find in self._run.table and not self._run.table[find].has(self._run.refused)
        ]
        for i, find in enumerate(finds):
            yield self.answer(find, common, max((end - time.monotonic()) / min(2, len(finds) - i), 0.001))

    def ask(self, find: str, **given: Any) -> Result:
        return self.answer(find, given)

    def answer(self, find: str, given: dict[str, Any], seconds: float | None = None) -> Result:
        """One question, with its arguments as a table."""
        seconds = seconds or self.timeout
        find = str(find).strip().lower().replace("_", "-")
        given = {k: v for k, v in given.items() if v is not None}
        run = self._run(self, find, given, seconds)
        result = run.failed(*self._fault) if self._fault else guarded(run.go, seconds, run.failed)
        if "name" in given:
            self.named[str(given["name"])] = run.named
        return result
