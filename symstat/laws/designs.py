"""A linear model: y = Xβ + noise, with any design, a formula in covariates, or a one-way layout."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sympy import Add, Expr, S, Symbol, sqrt

from ..core.algebra import collect
from ..core.domain import Domain
from ..core.errors import InputError
from ..core.matrices import eye, form, inverse, matrix, named, size_of, terms, times, transpose
from ..core.nodes import Law, Mean, fresh, row, rows_in, symbol
from ..notation.matrices import read_matrices, spelt
from ..notation.reader import expression
from ..notation.tokens import GREEK, clauses, shown
from ..notation.vocabulary import WORDS, Scope
from .declare import listed
from .forms import Random
from .lines import LawReader, read_facts

N, VARIANCE, Y = symbol("n"), symbol("sigma^2"), row(symbol("y"))
MOST_COLUMNS = 200
NAMES = r"MultivariateNormal|MVN|MultiNormal"
NOISE = r"(noise|e|eps|epsilon)(_i)?"


def is_linear(text: str) -> bool:
    return bool(re.match(r"\s*[yY](_i)?\s*=", text))


@dataclass(frozen=True, eq=False)
class Design:
    letter: str  # of the vector of coefficients
    columns: dict[Symbol, Expr]  # of a formula: what each coefficient multiplies
    groups: str  # of a layout: the name of the column of labels
    variance: Expr  # the noise has the covariance matrix variance·V
    V: Expr
    spread: Expr  # the diagonal of V, where it is a formula in the covariates
    gaussian: bool
    dom: Domain
    offset: Expr = S.Zero

    @property
    def dimension(self) -> str:
        return f"d={len(self.columns)}" if self.columns else "d"

    @property
    def d(self) -> Expr:
        return size_of(self.dimension)

    @property
    def X(self) -> Expr:
        return matrix("X", "n", self.dimension)

    @property
    def y(self) -> Expr:
        return matrix("y", "n")

    @property
    def beta(self) -> Expr:
        return matrix(self.letter, self.dimension, entries={(p.name, "1"): p for p in self.columns})

    @property
    def response(self) -> Random:
        return Random(self.y, times(self.X, self.beta), self.variance * self.V)

    @cached_property
    def gram(self) -> Expr:
        return form(self.X, inverse(self.V))

    @cached_property
    def estimate(self) -> Expr:
        return named(f"{self.letter}_hat", times(inverse(self.gram), transpose(self.X), inverse(self.V), self.y))

    @cached_property
    def residual_square(self) -> Expr:
        return named("RSS", form(self.y - times(self.X, self.estimate.args[0].meaning), inverse(self.V)))

    @cached_property
    def s2(self) -> Expr:
        """The variance, or its unbiased estimate if it is unknown."""
        return named("s^2", self.residual_square / (N - self.d)) if self.variance == VARIANCE else self.variance

    @property
    def s(self) -> Expr:
        return named("s", sqrt(self.s2)) if self.variance == VARIANCE else sqrt(self.variance)

    @property
    def covariates(self) -> list[Symbol]:
        return sorted({z for e in (*self.columns.values(), self.spread, self.offset) for z in rows_in(e)}, key=str)

    @property
    def intercept(self) -> Symbol | None:
        return next((p for p, column in self.columns.items() if column == 1), None)

    @property
    def mean(self) -> Expr:
        return Add(*(p * column for p, column in self.columns.items()))

    def coefficient(self, label: str) -> Symbol:
        return symbol(label if self.columns else self.letter + "_" * (not label.isdigit()) + label)

    def contrast(self, exprs: list[Expr]) -> tuple[Expr, Expr]:
        """C and r, if the expressions are the entries of Cβ + r."""
        letters = sorted(
            {s for e in exprs for s in e.free_symbols if s in self.columns or re.match(rf"{self.letter}[_\d]", s.name)},
            key=str,
        )
        lines = [collect(e, letters, self.dom) for e in exprs]
        if not all(line.keys() - {S.One} and line.keys() <= {S.One, *letters} for line in lines):
            raise InputError(
                f"this must be a linear function of the coefficients, such as `{self.coefficient(next(map(str, self.columns), '1'))}`"
            )
        label = {s: s.name if self.columns else s.name.removeprefix(self.letter).lstrip("_") for s in letters}
        entries = {(str(i), label[s]): c for i, line in enumerate(lines, 1) for s, c in line.items() if s != 1}
        rests = {(str(i), "1"): line.get(S.One, S.Zero) for i, line in enumerate(lines, 1)}
        if len(exprs) == 1:
            unit = list(entries.values()) == [1]
            name = f"e_{next(iter(entries))[1]}" if unit else fresh("c u w", self.columns).name
            return transpose(matrix(name, self.dimension, entries={(j, i): c for (i, j), c in entries.items()})), rests[
                "1", "1"
            ]
        rows = f"q={len(exprs)}"
        return matrix("C", rows, self.dimension, entries=entries), matrix("r", rows, entries=rests) * int(
            any(v != 0 for v in rests.values())
        )


def _formula(text: str, covariates: list[str], known: list[str], scope: Scope) -> tuple[dict[Symbol, Expr], Expr]:
    words = set(re.findall(r"[A-Za-z]\w{2,}", text)) - WORDS
    scope.declared |= {
        *covariates,
        *known,
        *(w for w in words if not any(w.startswith(g) and w != g and w[len(g)].isalpha() for g in GREEK)),
    }
    mean = expression(re.sub(r"_i\b", "", text), scope)
    guessed = [
        s.name
        for s in mean.free_symbols
        if re.fullmatch(r"[tuvwxzi]\d*|(?!b\w*\d|b_|\w\d+$)\w{3,}", s.name) and s.name.rstrip("0123456789") not in GREEK
    ]
    scope.bound |= {name: row(symbol(name)) for name in covariates or set(guessed) - set(known)}
    mean = mean.xreplace({symbol(name): z for name, z in scope.bound.items()})
    letters = sorted(
        (s for s in mean.free_symbols - rows_in(mean) if s.name not in known),
        key=lambda s: len(re.split(rf"(?<![A-Za-z]){s.name}(?!\d)", text.replace("_", ""))[0]),
    )
    columns = {p: mean.diff(p) for p in letters}
    if not columns or any(column.has(*letters) for column in columns.values()):
        raise InputError(
            f"{shown(text)} must be linear in its coefficients; say which symbols are `covariates`, and which are `known`"
        )
    if len(columns) > MOST_COLUMNS:
        raise InputError(f"a design may have {MOST_COLUMNS} columns at most")
    return columns, mean.xreplace(dict.fromkeys(letters, S.Zero))


def _noise(text: str, scope: Scope, known: list[str]) -> tuple[Expr, Expr, Expr]:
    """The variance, V, and the diagonal of V if it is a formula."""

    def law(name: str, args: list[Expr], keywords: dict[str, Expr]) -> Expr:
        spread = [*args[1:], *(v**2 if k == "sd" else v for k, v in keywords.items() if k in ("sd", "variance"))]
        if name not in ("N", "Normal", "MultivariateNormal") or args[:1] != [0] or len(spread) != 1:
            raise InputError("write the noise as `noise ~ Normal(0, sigma^2)`, `sigma^2*V` or `sigma^2/w`")
        return Law("Normal", 0, spread[0] ** 2 if spread[0] == sqrt(VARIANCE) else spread[0])

    squares = {name: matrix(name, "n", "n", True) for name in re.findall(r"\b(?:[A-MO-Z]|Sigma|Omega)\b", text)}
    weights = {name: row(symbol(name)) for name in re.findall(r"\b[wv]\b", text) if name not in known}
    inner = Scope(scope.declared, scope.sizes, weights | scope.bound | squares | {"sigma": sqrt(VARIANCE)}, law)
    ((V, c),) = terms(read_matrices(re.sub(r"_i\b", "", text), inner, "n").arguments[1]).items()
    scope.bound |= weights | squares
    variance, spread = c.as_independent(*rows_in(c), as_Add=False) if rows_in(c) else (c, S.One)
    if variance.has(VARIANCE):
        variance, spread = VARIANCE, spread * variance / VARIANCE
    if (
        spread.has(VARIANCE)
        or spread != 1
        and V != 1
        or any(s.name not in known for s in variance.free_symbols - {VARIANCE})
    ):
        raise InputError(
            "write the noise's variance as `sigma^2` times something known, or list its symbols in `known`"
        )
    return variance, V if V != 1 else eye("n") if spread == 1 else matrix("V", "n", "n", True), spread


def declare_design(text: str, known: str = "", covariates: str = "") -> tuple[Design, Scope]:
    head, *rest = clauses(re.sub(r"\[(\w+)\]", r"{\1}", spelt(re.sub(r"\[\s*(\w+?)(_i|\[i\])?\s*\]", r"{\1}", text))))
    formula = re.sub(rf"\+\W*{NOISE}\W*$", "", head.partition("=")[2]).strip()
    constants = [name.removesuffix("^2") for name in listed(known)]
    scope = Scope(sizes={"x": N, "y": N})
    columns, offset, letter, groups = dict[Symbol, Expr](), S.Zero, "beta", ""
    if general := re.fullmatch(r"X\W*([A-Za-z]+)\W?", formula):
        letter = general[1]
    elif layout := re.fullmatch(r"(.*\+)?\W*([A-Za-z]+)\W?\{(\w+)\}", formula):
        if layout[1]:
            raise InputError(
                f"the constant is the sum of the groups' columns, so it cannot be told from them; write `y = {layout[2]}[{layout[3]}]`"
            )
        letter, groups = layout[2], layout[3]
    else:
        columns, offset = _formula(formula, listed(covariates), constants, scope)
    laws = [part.partition("~")[2] for part in rest if re.match(rf"\W*{NOISE}\W*~", part)]
    variance, V, spread = _noise(laws[0], scope, constants) if laws else (VARIANCE, eye("n"), S.One)
    variance = variance.xreplace({VARIANCE: symbol("sigma") ** 2}) if "sigma" in constants else variance
    facts = read_facts([part for part in rest if "~" not in part], scope)
    if any(f.has(*columns) for f in facts if columns):
        raise InputError(
            "the coefficients of a linear model are free; for a constrained one, write the law of x with `covariates`"
        )
    positive = [s > 0 for s in (*variance.free_symbols, spread) if not s.is_number]
    dom = Domain(integers=frozenset({N, symbol("d")} - columns.keys())).assume(*facts, *positive)
    model = Design(letter, columns, groups, variance, V, spread, bool(laws), dom, offset)
    scope.law = matrix_law
    scope.declared |= {p.name for p in columns} | {"n", "d", letter, *constants}
    scope.bound |= _names(model)
    return model, scope


def matrix_law(name: str, args: list[Expr], keywords: dict[str, Expr]) -> Expr:
    """A law whose arguments may be vectors and matrices."""
    name = "Normal" if re.fullmatch(f"N|{NAMES}", name) else name
    return LawReader()(name, args, keywords) if keywords else Law(name, *args)


def _names(model: Design) -> dict[str, Any]:
    """What a question may call things."""
    estimate, X = model.estimate, model.X
    names = {
        "X": X,
        "y": model.y,
        model.letter: model.beta,
        "RSS": model.residual_square,
        "s": sqrt(model.s2),
        "sigma": sqrt(model.variance),
    }
    names |= dict.fromkeys(("gls", "wls", "mle", f"{model.letter}_hat"), estimate) | {"sigma_hat": sqrt(model.s2)}
    names["ols"] = estimate if eye("n") == model.V else times(inverse(times(transpose(X), X)), transpose(X), model.y)
    names |= {"H": named("H", times(X, inverse(model.gram), transpose(X), inverse(model.V)))}
    names |= {f"{p}_hat": times(model.contrast([p])[0], estimate) for p in model.columns}
    names |= {f"{z}bar": Mean(z, N) for z in model.covariates}
    own = {s.name for s in (*model.columns, *model.covariates)}
    return {name: e for name, e in names.items() if name not in own}
