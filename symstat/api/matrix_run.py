"""Questions about a linear model or a Gaussian vector: how they are read, reduced to sums, checked and evaluated."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from decimal import localcontext
from itertools import islice
from typing import Any

import numpy as np
from sympy import And, Basic, Expr, Symbol
from sympy.core.symbol import Str

from ..checks import designs as checks
from ..core.answer import Answer, MatrixAsk
from ..core.errors import Absent, InputError, Stuck
from ..core.evaluate import evaluate
from ..core.matrices import SCALAR, Mat, Named, Node, Word, shape, times, transpose, unfolded
from ..core.nodes import Cdf, Law, fresh, symbol
from ..core.plot import Curve, Plot
from ..core.steps import Step, Text, Work
from ..laws.designs import VARIANCE, Design, N, Y
from ..laws.forms import affine
from ..laws.gaussian import read_gaussian
from ..laws.lines import read_facts
from ..laws.reduction import Explicit, Sums
from ..marking.matrices import judge_matrices
from ..marking.verdict import Verdict
from ..notation.matrices import read_matrices, spelt
from ..notation.printer import plain
from ..notation.reader import read
from ..notation.tokens import clauses
from ..numeric.gram import LONG, Fit, decimals
from ..numeric.lasso import lasso
from . import reading
from .arguments import as_text, read_choices, read_levels
from .conflicts import refuse_narrowing
from .matrix_data import fit_design, is_inexact
from .run import TUNING, Run
from .table import EVERY, LINEAR


class MatrixRun(Run):
    model: Any
    ask: Any
    kind: type[checks.Case]
    fit: Fit | None = None

    def look_up(self) -> Any:
        if self.find in EVERY.keys() - self.table.keys():
            raise Stuck(f"`{self.find}` is not derived for a model in matrix form; these are: {', '.join(self.table)}")
        if verb := next((v for v in TUNING if v in self.given), None):
            raise Stuck(f"`{verb}` is not derived for a model in matrix form")
        return super().look_up()

    def formula(self, value: Any, wanted: Any = None) -> Any:
        text = as_text(value)
        if text.lstrip().startswith("["):
            return [self.formula(part) for part in clauses(text.strip()[1:-1])]
        if re.search(r"sum|mean|bar|∑|Σ_", text) and getattr(self.model, "columns", None):
            return read(text, replace(self.scope, bound={k: v for k, v in self.scope.bound.items() if not v.has(Mat)}))
        return read_matrices(text, self.scope, self.model.dimension, wanted)

    def read(self) -> None:
        assert self.owner.declared is not None
        scope, given = self.owner.declared[1], self.given
        self.scope = replace(
            scope,
            bound=scope.bound | {k: v for k, v in self.owner.named.items() if v is not None},
            declared=set(scope.declared),
        )
        self.work = Work(self.model.dom)
        if "assume" in given:
            facts = read_facts(clauses(spelt(as_text(given["assume"]))), self.scope)
            own = {s for f in facts for s in f.free_symbols if self.labels_of(s)} | {VARIANCE}
            own |= {*getattr(self.model, "columns", ()), *getattr(self.model, "parameters", ())}
            refuse_narrowing(self.question, given, facts, own, self.work.dom)
            self.work.dom = self.work.dom.assume(*facts)
        self.fit = self.fitted()
        found = read_choices(self.find, self.question, given)
        found |= self.arguments()
        found |= read_levels(self.question, given, set(), self.scope, self.work)
        letters = {s for e in found.values() if isinstance(e, Basic) for m in e.atoms(Mat) for s in self.labels_in(m)}
        letters |= {
            j for e in found.values() if isinstance(e, Basic) for s in e.free_symbols for j in self.labels_of(s)
        }
        self.ask = MatrixAsk(
            symbol("y"),
            symbol("t"),
            symbol("d"),
            **found,
            labels=self.labels(sorted(letters)),
            facts=self.work.dom.facts,
        )
        new = [m for k, e in self.scope.bound.items() if k not in scope.bound for m in e.atoms(Mat) if m.name == k]
        self.result = replace(
            self.result,
            asked=(
                *reading.asked(replace(self.ask, of=self.ask.shown, prior=None, to=None)),
                *reading.shapes(new, self.ask),
            ),
        )

    def labels_in(self, m: Mat) -> list[str]:
        return [key[k] for key in m.entries for k, side in enumerate(shape(m)) if side == "d"]

    def labels_of(self, s: Symbol) -> list[str]:
        return []

    def labels(self, mentioned: list[str]) -> list[str]:
        raise NotImplementedError

    def fitted(self) -> Fit | None:
        raise NotImplementedError

    def arguments(self) -> dict[str, Any]:
        raise NotImplementedError

    def explicit(self) -> Explicit:
        return Explicit(self.ask.labels, self.work.dom)

    def derive_for_the_data(self) -> tuple[Answer, list[Basic]]:
        """The fields are shown with their names and in sums, and are checked and returned with the names spelt out."""
        answer, explicit = self.question.derive(self.model, self.ask, self.work), self.explicit()
        self.general = dict(answer.fields)
        shown = {name: explicit.written(e) for name, e in answer.fields.items()}
        for name, e in shown.items():  # a name alone would say nothing
            alone = e.args[0] if isinstance(e, Word) and len(e.args) == 1 else e
            shown[name] = alone.meaning if isinstance(alone, Named) else e
        answer.fields = {name: unfolded(e) if isinstance(e, Basic) else e for name, e in shown.items()}
        self.work.steps += reading.definitions([*shown.values()], explicit)
        self.result = replace(self.result, shown=shown)
        self.verify(self.question.check, answer)
        return answer, list(self.work.conditions)

    def cases(self, answer: Answer) -> list[checks.Case]:
        return list(islice(checks.cases(self.kind, self.model, self.ask, answer), len(checks.SIZES)))

    def trials(self, check: Callable[..., None], answer: Answer) -> tuple[bool | None, list[str]]:
        outcomes = []
        for case in self.cases(answer):
            check(case)
            outcomes += case.outcomes
        failed = [name for name, passed in outcomes if not passed]
        return (False, failed) if failed else (bool(outcomes) or None, [name for name, _ in outcomes])

    def numbers(self, answer: Answer) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for c in self.work.conditions if self.fit else ():
            if self.number(c) is False:
                raise Stuck(f"the formulas need {plain(c)}, which fails for the data")
        spread = answer.notes.get("covariance", self.general.get("sigma^2"))
        fitted = self.number(spread) if self.fit and self.question.has("maximum") else None
        if fitted is not None and np.linalg.matrix_rank(m := np.atleast_2d(fitted)) < len(m):
            raise Absent("the data are fitted exactly in some direction, so the likelihood is unbounded")
        for name, e in self.general.items() if self.fit else ():
            each = isinstance(e, Basic) and any("j" in self.labels_in(m) for m in e.atoms(Mat) if m.name != "x_i")
            value = (
                {j: self.number(e.xreplace({Str("j"): Str(j)})) for j in self.fit.labels}
                if each and self.fit
                else self.number(e)
            )
            if value is not None and not (isinstance(value, dict) and None in value.values()):
                values[name] = value
            if isinstance(value, float) and np.isnan(value):
                raise Stuck(f"the formula for `{name}` has no value for these data")
        return values

    def number(self, e: Any) -> Any:
        assert self.fit is not None
        if isinstance(e, Expr) and e.is_Add and isinstance(F := 1 - e, Cdf) and F.args[0].name == "F":
            e = Cdf(Law("F", *F.args[0].arguments[::-1]), 1 / F.args[1])  # the upper tail, with all its digits
        if isinstance(e, Basic) and not isinstance(e, Law):
            with suppress(KeyError, Stuck, ArithmeticError):
                return self.fit.number(e)
        return None

    def picture(self, answer: Answer) -> Plot:
        model, fit = self.model, self.fit
        if not (fit and len(getattr(model, "covariates", ())) == 1 and model.columns):
            raise Stuck("a fit is drawn for data, and a formula in one covariate")
        (z,), best = model.covariates, dict(zip(model.columns, fit.number(model.estimate), strict=True))
        grid = np.linspace(np.min(fit.point[z]), np.max(fit.point[z]), 200)
        line = Curve("least squares", grid, evaluate(model.mean + model.offset, fit.point | best | {z: grid}))
        return Plot(
            "The data and the fit.",
            z.name,
            "y",
            (line, Curve("data", fit.point[z][:5000], fit.point[Y][:5000], "points")),
        )

    def marker(self, answer: Answer, values: dict[str, Any]) -> Callable[[Any, bool], Verdict]:
        return lambda mine, hint: judge_matrices(mine, self.formula, answer, values, self.cases(answer), hint)


class LinearRun(MatrixRun):
    model: Design
    table, kind, deficiency = LINEAR, checks.Regression, ""

    def opening(self) -> tuple[Step, ...]:
        return reading.design(self.model)

    def fitted(self) -> Fit | None:
        model, given = self.model, self.given
        fits = re.search(
            r"[ogw]ls|mle|hat|RSS|\b[sH]\b", " ".join(as_text(given.get(k, "")) for k in ("of", "estimator"))
        )
        full_rank = fits or not self.question.has("any-rank")
        if model.columns and full_rank:  # at any values of the covariates
            trial = {
                z.name: np.random.default_rng(k).integers(50, 250, len(model.columns) + 5) / 100
                for k, z in enumerate((Y, *model.covariates))
            }
            constants = {
                s.name: 1.37
                for e in (*model.columns.values(), model.offset, model.spread)
                for s in e.free_symbols
                if s.name not in trial
            }
            self.confirm_rank(fit_design(model, trial, constants, None, self.owner.folder), ())
        if "data" not in given:
            return None
        fit = fit_design(model, given["data"], given.get("at"), given.get("column"), self.owner.folder)
        if full_rank:
            self.confirm_rank(
                fit, model.gram.args[1:-1] if all(m.name in fit.arrays for m in model.V.atoms(Mat)) else ()
            )
        return fit

    def confirm_rank(self, fit: Fit, middle: tuple[Expr, ...]) -> None:
        try:
            fit.confirm_rank(is_inexact(self.model, fit), middle)
        except Absent as reason:
            if self.given.keys() & {"of", "null"} or self.find in ("anova", "leverage", "predict"):  # may be estimable
                raise Stuck(f"{reason}; drop a column, since the formulas need full rank") from None
            if self.find != "identifiable":
                raise
            self.deficiency = str(reason)

    def labels_of(self, s: Symbol) -> list[str]:
        return re.findall(rf"^{self.model.letter}(?:_|(?=\d))(\w+)", s.name) if not self.model.columns else []

    def labels(self, mentioned: list[str]) -> list[str]:
        if self.fit and (absent := set(mentioned) - set(self.fit.labels)):
            raise InputError(
                f"there is no coefficient `{self.model.coefficient(min(absent))}`; the labels are: {', '.join(self.fit.labels)}"
            )
        listed = (
            self.fit.labels if self.fit and self.given.get("method") == "bonferroni" and "of" not in self.given else []
        )
        return [p.name for p in self.model.columns] or listed or mentioned or ["j"]

    def explicit(self) -> Explicit:
        return Sums(self.model, self.ask.labels)

    def arguments(self) -> dict[str, Any]:
        model, given, found = self.model, self.given, dict[str, Any]()
        self.scope.declared |= {
            name
            for v in given.values()
            if isinstance(v, str | list)
            for name in re.findall(rf"\b{model.letter}[_\d]\w*", re.sub(r"_(?=\d)", "", spelt(as_text(v))))
        }
        if "of" in given:
            found["of"] = found["shown"] = of = self.formula(given["of"])
            parts = of if isinstance(of, list) else [of]
            if (
                not all(isinstance(e, Expr) for e in parts)
                or isinstance(of, list) != (self.question.of == "pair")
                and self.question.of != "target"
            ):
                raise InputError(f"`of` must be {'a list of two' if self.question.of == 'pair' else 'one expression'}")
            if self.question.of == "target" and any(e.has(VARIANCE) for e in parts):
                mixed = any(e.has(Node, *model.columns) or any(map(self.labels_of, e.free_symbols)) for e in parts)
                if mixed or isinstance(of, list) or self.find not in ("mle", "interval", "crlb", "risk"):
                    raise Stuck(
                        "the target must be linear in the coefficients, or for `mle`, `interval`, `crlb` and `risk` a function of the variance alone"
                    )
            elif self.question.of == "target" and not any(e.has(Node) for e in parts):
                slope, rest = model.contrast(parts)
                found["of"] = times(slope, model.beta) + rest
            elif self.question.of == "target" and of.has(Node):
                if of.has(model.y.args[0]) or not of.has(model.beta.args[0]):
                    raise InputError(f"`of` must be a linear function of `{model.letter}`")
                affine(of, model.beta)
        if "estimator" in given:
            found["estimator"] = self.formula(given["estimator"])
            if (
                not isinstance(found["estimator"], Expr)
                or not found["estimator"].has(Y, model.y.args[0])
                or found["estimator"].has(model.beta.args[0], *model.columns)
            ):
                raise InputError("`estimator` must be a function of `y` that holds no coefficient")
        for name in (k for k in ("null", "alternative") if k in given):
            found[name] = And(
                *(self.formula(part) for part in clauses(spelt(re.sub(r"^\s*H_?\w\s*:", "", as_text(given[name])))))
            )
            if not found[name].free_symbols - {N} and not found[name].has(Node) or isinstance(found[name], Expr):
                raise InputError(f"`{name}` must be a relation in the coefficients")
        if "prior" in given:
            found["prior"] = Law("Normal", *read_gaussian(as_text(given["prior"]), self.scope, model.dimension, "0"))
        if "penalty" in self.question.takes:
            found["penalty"] = self.formula(given.get("penalty", fresh("lambda k", model.columns).name), SCALAR)
            if self.work.dom.decide(found["penalty"] > 0) is False:
                raise InputError("`penalty` must be positive")
            self.work.dom = self.work.dom.assume(found["penalty"] > 0)
        return found

    def derive_for_the_data(self) -> tuple[Answer, list[Basic]]:
        if self.deficiency:
            self.general, self.result = (
                {},
                replace(self.result, checks=({"method": "the rank", "passed": True, "fields": ["value"]},)),
            )
            self.work.say("Here #.", Text(self.deficiency))
            return Answer().put("value", False, r"\text{identifiable}"), []
        if self.fit and self.find == "anova":
            self.fit.confirm_constant()
        return super().derive_for_the_data()

    def numbers(self, answer: Answer) -> dict[str, Any]:
        model, fit, values = self.model, self.fit, super().numbers(answer)
        if (
            fit
            and self.find == "ols"
            and self.ask.of is None
            and (spread := self.number(self.general["covariance"].xreplace({model.variance: model.s2})))
        ):
            values |= {
                "covariance": spread,
                "se": dict(zip(fit.labels, np.sqrt(np.diag(spread)).tolist(), strict=True)),
            }
        if fit and self.find == "lasso" and (penalty := self.number(self.ask.penalty)) is not None:
            with localcontext(LONG):
                limits = np.array(
                    [decimals(penalty * fit.point[N] / 2) * (j != str(model.intercept)) for j in fit.labels]
                )
                gram, pull = fit(model.gram), fit(times(transpose(model.X), model.y))[:, 0]
                best = lasso(gram, pull, limits, lambda a: fit.eliminated(a)[0])
            self.work.say(
                "For the data, the solution was followed as the penalty falls, and was confirmed to meet the conditions above."
            )
            found = dict(zip(fit.labels, map(float, best), strict=True))
            values |= found if model.columns else {model.letter: found if model.groups else list(found.values())}
        return values
