"""Expressions as the text that the reader takes back, and as LaTeX."""

import re
from decimal import Decimal
from typing import Any

import sympy as sp
from sympy import And, Basic, Expr, Mul, Or, S, Symbol
from sympy.core.relational import Relational

from ..core.matrices import Dot, Mat, Named, Node, Word, shape, size_of
from ..core.nodes import (
    ALL_ORDERED,
    PREVIOUS,
    Cdf,
    Greatest,
    Ind,
    Law,
    Least,
    Mean,
    Order,
    Quantile,
    Reducer,
    Row,
    Total,
    Weight,
    is_single,
)
from ..core.sizes import written
from .order import in_order, is_minus, one_root, opposite, rank_of
from .tokens import CAPITALS, GREEK

SUM, PRODUCT, POWER, ATOM = range(4)  # how tightly a printed form binds
Printed = tuple[str, int]


def _unsquared(e: Basic) -> Basic:
    """The parameter named sigma^2 as the square of a positive sigma."""
    squares = {s: Symbol(s.name[:-2], positive=True) ** 2 for s in e.atoms(Symbol) if s.name.endswith("^2")}
    if not squares:
        return e
    return _rebuilt(e, squares)


def _rebuilt(e: Basic, squares: dict[Symbol, Expr]) -> Basic:
    if e.is_Pow and e.base in squares:
        return sp.Pow(squares[e.base].base, 2 * e.exp)
    if e in squares or not e.has(*squares) or isinstance(e, Mat):
        return squares.get(e, e)
    if isinstance(e, sp.Integral):  # its variable stays one symbol
        return e.func(
            _rebuilt(e.function, squares), *((s, *(_rebuilt(a, squares) for a in ends)) for s, *ends in e.limits)
        )
    args = [_rebuilt(a, squares) for a in e.args]
    return e.func(*args, evaluate=False) if isinstance(e, Relational | sp.log) or e.is_Mul else e.func(*args)


def _decimal(p: Expr) -> str | None:
    return str(Decimal(p.p) / Decimal(p.q)) if p.is_Rational and 10**6 % p.q == 0 else None


class Plain:
    """The explicit form: `*` for every product, `^` for powers."""

    NAMES = {"Abs": "abs", "Max": "max", "Min": "min", "Ind": "I", "Total": "sum", "Product": "prod", "Mean": "mean", "Least": "min", "Greatest": "max", "Median": "median"}  # fmt: skip
    JOIN = "*"
    MATRIX = {"Transposed": ("#'", ATOM), "Inverse": ("inv(#)", SUM), "Trace": ("trace(#)", SUM), "Det": ("det(#)", SUM), "Largest": ("max(abs(#))", SUM)}  # fmt: skip
    SIGNS = {"==": "==", "!=": "!=", "<=": "<=", ">=": ">=", "<": "<", ">": ">"}

    def __call__(self, e: Any) -> str:
        return self.text(_unsquared(S(e)))

    def text(self, e: Basic, binding: int = SUM) -> str:
        text, strength = self.form(e)
        return text if strength >= binding else self.bracket(text)

    def bracket(self, text: str) -> str:
        return f"({text})"

    def form(self, e: Basic) -> Printed:
        if isinstance(e, Weight):
            return self.text(e.args[0], ATOM), ATOM
        if (
            e.is_Add
            and len(bottoms := {t.as_coeff_Mul()[0].q for t in e.args if t.as_coeff_Mul()[0].is_Rational}) == 1
            and bottoms != {1}
            and all(not t.has(Node) and t.is_polynomial() for t in e.args)
        ):
            return self.fraction([e * min(bottoms)], [S(min(bottoms))]), PRODUCT
        if e.is_Add:
            first, *rest = in_order(e)
            return self.text(first) + "".join(
                f" - {self.text(opposite(t), PRODUCT)}" if is_minus(t) else f" + {self.text(t)}" for t in rest
            ), SUM
        if (
            e.is_Mul
            and is_minus(e)
            and (
                turned := next(
                    (f for f in e.args if f.is_Add and len(f.args) == 2 and sum(map(is_minus, f.args)) == 1), None
                )
            )
        ):
            parts = list(Mul.make_args(opposite(e)))
            parts[parts.index(turned)] = -turned
            return self.form(Mul(*parts, evaluate=False))
        if isinstance(e, Expr) and is_minus(e):
            return "-" + self.text(opposite(e) if e != -sp.oo else sp.oo, PRODUCT), SUM
        if e.is_Mul or (e.is_Rational and e.q != 1) or (e.is_Pow and is_minus(e.exp) and e.exp.is_Number):
            above, below = [], []
            for f in sorted(Mul.make_args(e), key=rank_of):
                if f.is_Rational:
                    above += [S(f.p)] * (f.p != 1)
                    below += [S(f.q)] * (f.q != 1)
                elif f.is_Pow and is_minus(f.exp):
                    below.append(f.base if f.exp == -1 else sp.Pow(f.base, opposite(f.exp), evaluate=False))
                else:
                    above.append(f)
            for root in [f for f in above if f.is_Pow and f.exp == S.Half and f.base.is_Integer]:  # √2/2 = 1/√2
                if below and below[0].is_Integer and below[0] % root.base == 0:
                    above.remove(root)
                    below = [f for f in (below[0] / root.base, root) if f != 1] + below[1:]
            return self.fraction(one_root(above) or [S.One], one_root(below)), PRODUCT
        if e.is_Pow:
            return self.power(e.base, e.exp)
        if isinstance(e, Relational):
            e = e.reversed if e.lhs.is_number and not e.rhs.is_number or e.rhs.is_Symbol and e.rhs.name == "x" else e
            return f"{self.text(e.lhs)} {self.SIGNS[e.rel_op]} {self.text(e.rhs)}", SUM
        if isinstance(e, And | Or):
            return self.logic(e), SUM
        if isinstance(e, Node | sp.ImmutableMatrix):
            return self.matrix(e)
        return self.atom(e) if e.is_Atom else self.function(e)

    def matrix(self, e: Basic) -> Printed:
        if isinstance(e, sp.ImmutableMatrix):
            return self.array([[self.text(v) for v in line] for line in e.tolist()]), ATOM
        if isinstance(e, Mat) or isinstance(e, Named) and e.name:
            return self.letter(e), POWER if "^" in e.name else ATOM
        if isinstance(e, Named | Word) and len(e.args) == 1 + isinstance(e, Named):
            return self.form(e.args[-1])
        inner = self.JOIN.join(self.text(a, POWER) for a in e.args) if len(e.args) > 1 else None
        if isinstance(e, Word | Dot):
            return inner or "", PRODUCT
        template, binding = self.MATRIX[type(e).__name__]
        return template.replace("#", inner or self.text(e.args[0], binding)), POWER

    def array(self, rows: list[list[str]]) -> str:
        return "[" + ", ".join(line[0] if len(line) == 1 else f"[{', '.join(line)}]" for line in rows) + "]"

    def letter(self, e: Mat | Named) -> str:
        return f"eye({size_of(shape(e)[0])})" if e.name == "I" else "ones" if e.name == "1" else e.name

    def fraction(self, above: list[Expr], below: list[Expr]) -> str:
        top, bottom = (
            self.JOIN.join(
                self.text(
                    f,
                    PRODUCT if side is above and (isinstance(f, Word | Dot) or f is side[-1] and not below) else POWER,
                )
                for f in side
            )
            for side in (above, below)
        )
        return top if not below else f"{top}/{bottom}" if len(below) == 1 else f"{top}/({bottom})"

    def power(self, base: Expr, k: Expr) -> Printed:
        return (
            (f"sqrt({self.text(base)})", ATOM)
            if k == S.Half
            else (f"{self.text(base, ATOM)}^{self.text(k, ATOM)}", POWER)
        )

    def chain(self, e: Basic) -> str | None:
        """a < x and x < b as a < x < b."""
        if isinstance(e, And) and len(e.args) == 2 and all(hasattr(c, "lts") for c in e.args):
            for a, b in (e.args, e.args[::-1]):
                if a.gts == b.lts:
                    first, second = (self.SIGNS["<=" if "=" in c.rel_op else "<"] for c in (a, b))
                    return f"{self.text(a.lts)} {first} {self.text(a.gts)} {second} {self.text(b.gts)}"
        return None

    def logic(self, e: Basic) -> str:
        return self.chain(e) or (" & " if isinstance(e, And) else " | ").join(
            sorted(f"({self.text(c)})" for c in e.args)
        )

    def atom(self, e: Basic) -> Printed:
        if e == PREVIOUS:
            return "x[i-1]", ATOM
        if e.is_Integer:
            return written(e.p), ATOM
        return "exp(1)" if e is S.Exp1 else e.name if e.is_Symbol else f"{float(e):.6g}" if e.is_Float else str(e), ATOM

    def listed(self, items: Any) -> str:
        return ", ".join(self.text(a) for a in items)

    def function(self, e: Basic) -> Printed:
        name, args = self.NAMES.get(type(e).__name__, type(e).__name__), e.args
        if isinstance(e, Mean) and e.term.is_Symbol and e.term.name in ("x", "y"):
            return f"{e.term.name}bar", ATOM
        if isinstance(e, Total) and isinstance(e.term, Ind):
            name, args = "count", e.term.args
        elif isinstance(e, Order):
            name, args = "order", args[2:]
        elif isinstance(e, Reducer):
            args = args[:1]
        elif isinstance(e, Law):
            name, args = e.name, e.arguments
        elif isinstance(e, sp.polygamma) and args[0] in (0, 1):
            name, args = ("digamma", "trigamma")[args[0]], args[1:]
        elif isinstance(e, Quantile):
            return f"quantile({self.text(args[0])}, {_decimal(args[1]) or self.text(args[1])})", ATOM
        elif isinstance(e, sp.Tuple):
            return f"({self.listed(args)}{',' * (len(args) == 1)})", ATOM
        elif isinstance(e, sp.Integral | sp.Sum):
            name, args = "integral" if isinstance(e, sp.Integral) else "series", (e.function, *e.limits[0])
        return f"{name.replace('Cdf', 'cdf')}({self.listed(args)})", ATOM


class Latex(Plain):
    SIGNS = {"==": "=", "!=": r"\ne", "<=": r"\le", ">=": r"\ge", "<": "<", ">": ">"}
    FORMS = {
        "Abs": r"\left|#\right|", "floor": r"\left\lfloor #\right\rfloor", "ceiling": r"\left\lceil #\right\rceil",
        "binomial": r"\binom{#}{#}", "Ind": r"\mathbf{1}\{#\}", "besseli": r"\mathcal{I}_{#}(#)", "besselk": r"K_{#}(#)",
    }  # fmt: skip
    NAMES = {"gamma": r"\Gamma", "beta": "B", "Phi": r"\Phi", "zeta": r"\zeta", "Max": r"\max", "Min": r"\min", "atan": r"\arctan", "asin": r"\arcsin", "acos": r"\arccos"}  # fmt: skip
    JOIN = " "
    MATRIX = {"Transposed": (r"#^\top", ATOM), "Inverse": ("#^{-1}", ATOM), "Trace": (r"\operatorname{tr}\left(#\right)", SUM), "Det": (r"\det #", ATOM), "Largest": (r"\lVert #\rVert_\infty", SUM)}  # fmt: skip
    LAWS = {"Normal": "N", "ChiSquared": r"\chi^2_{#}", "StudentT": "t_{#}", "F": "F_{#}"}

    def bracket(self, text: str) -> str:
        return rf"\left({text}\right)" if re.search(r"\\frac|\\sum|\\prod|\\binom|\\int|\\left", text) else f"({text})"

    def array(self, rows: list[list[str]]) -> str:
        return r"\begin{pmatrix}" + r" \\ ".join(map(" & ".join, rows)) + r"\end{pmatrix}"

    def letter(self, e: Mat | Named) -> str:
        name, _, power = e.name.partition("^")
        text = (
            r"\mathbf{1}"
            if name == "1"
            else rf"\mathrm{{{name}}}"
            if name.isupper() and name.isalpha() and len(name) > 1
            else self.atom(Symbol(name))[0]
        )
        return f"{text}^{power}" if power else text

    def fraction(self, above: list[Expr], below: list[Expr]) -> str:
        def side(parts: list[Expr]) -> str:
            if len(parts) == 1 and below:
                return self.text(parts[0])
            parts = sorted(parts, key=lambda f: isinstance(f, sp.log) and f.is_number)  # n log 3
            texts = [self.text(f, PRODUCT if f is parts[-1] or isinstance(f, sp.log | Dot) else POWER) for f in parts]
            return "".join(
                (r" \cdot " if t[0].isdigit() or t.startswith(r"\frac") else " ") * bool(i) + t
                for i, t in enumerate(texts)
            )

        long = [
            f
            for f in above
            if below
            and (len(above) > 1 or isinstance(f, Word))
            and not f.is_Atom
            and (isinstance(f, Word | sp.exp | sp.Integral | sp.Sum | sp.Piecewise) or len(self.text(f)) > 60)
        ]
        if long:
            return f"{self.fraction([f for f in above if f not in long] or [S.One], below)} " + " ".join(
                self.text(f, PRODUCT) for f in long
            )
        return rf"\frac{{{side(above)}}}{{{side(below)}}}" if below else side(above)

    def small(self, e: Expr) -> str:
        """For an exponent: with a slash in place of a fraction."""
        top, bottom = sp.fraction(e) if not e.is_Add else (e, 1)
        if bottom == 1 or e.is_Add:
            return self.text(e)
        return (
            "-" * is_minus(top)
            + f"{self.text(opposite(top) if is_minus(top) else top, PRODUCT)}/{self.text(bottom, POWER)}"
        )

    def power(self, base: Expr, k: Expr) -> Printed:
        return (
            (rf"\sqrt{{{self.text(base)}}}", POWER)
            if k == S.Half
            else (f"{self.text(base, ATOM)}^{{{self.small(k)}}}", POWER)
        )

    def logic(self, e: Basic) -> str:
        return self.chain(e) or (r",\ " if isinstance(e, And) else r" \text{ or } ").join(
            sorted(map(self.text, e.args))
        )

    def atom(self, e: Basic) -> Printed:
        if e == PREVIOUS:
            return "X_{i-1}", POWER
        if e == ALL_ORDERED:
            return r"(X_{(1)}, \dots, X_{(n)})", ATOM
        if not e.is_Symbol:
            known = {
                S.Exp1: "e",
                sp.pi: r"\pi",
                sp.oo: r"\infty",
                sp.EulerGamma: r"\gamma_E",
                S.true: r"\text{true}",
                S.false: r"\text{false}",
            }
            return known.get(e) or super().atom(e)[0], ATOM
        stem, index = re.fullmatch(r"([A-Za-z]*)_?(\w*)", re.sub(r"\W", "", e.name, flags=re.A)).groups()  # type: ignore[union-attr]
        if isinstance(e, Row) and e.name != "i":
            stem, index = stem.upper() if stem in "xy" else stem, index + "i"
        elif is_single(e):
            stem = stem.upper()
        if stem.endswith("bar") and len(stem) == 4:
            return rf"\bar {stem[0].upper() if stem[0] in 'xy' else stem[0]}" + {"": "", "gi": "_{g(i)}"}.get(
                index, f"_{{{index}}}"
            ), ATOM
        if index.endswith(("hat", "null")) and (head := e.name.rpartition("_")[0]):
            return rf"\hat{{{self.atom(Symbol(head))[0]}}}" + "_0" * index.endswith("null"), ATOM
        stem = f"\\{stem}" if stem in GREEK + CAPITALS else stem if len(stem) == 1 else rf"\mathit{{{stem}}}"
        return (f"{stem}_{{{index.replace('_', '')}}}" if index else stem), ATOM

    def function(self, e: Basic) -> Printed:
        name, args = type(e).__name__, e.args
        if isinstance(e, Reducer):
            return self.reducer(e)
        if name in self.FORMS:
            first, *rest = self.FORMS[name].split("#")
            return first + "".join(self.text(a) + after for a, after in zip(args, rest, strict=True)), ATOM
        if isinstance(e, sp.exp):
            short = len(self.text(args[0])) < 45 and not e.has(Total)
            return (
                (f"e^{{{self.small(args[0])}}}", POWER)
                if short
                else (rf"\exp\left\{{{self.text(args[0])}\right\}}", POWER)
            )
        if isinstance(e, sp.log | sp.sin | sp.cos):
            return (
                (f"\\{name} {self.text(args[0])}", PRODUCT)
                if args[0].is_Atom
                and self.form(args[0])[1] == ATOM
                or isinstance(args[0].replace(Weight, lambda w: w), sp.binomial)
                else (f"\\{name}{self.bracket(self.text(args[0]))}", POWER)
            )
        if isinstance(e, sp.factorial):
            return f"{self.text(args[0], ATOM)}!", POWER
        if isinstance(e, sp.polygamma):
            return r"\psi" + ("'" * int(args[0]) if args[0] < 3 else f"^{{({args[0]})}}") + self.bracket(
                self.text(args[1])
            ), ATOM
        if isinstance(e, sp.Piecewise):
            lines = (f"{self.text(v)} & " + (r"\text{otherwise}" if c is S.true else self.text(c)) for v, c in args)
            return r"\begin{cases}" + r" \\ ".join(lines) + r"\end{cases}", PRODUCT
        if isinstance(e, sp.Integral | sp.Sum):
            (s, lo, hi), body = map(self.text, e.limits[0]), self.text(e.function, PRODUCT)
            return (
                rf"\int_{{{lo}}}^{{{hi}}} {body}\,d{s}"
                if isinstance(e, sp.Integral)
                else rf"\sum_{{{s}={lo}}}^{{{hi}}} {body}"
            ), PRODUCT
        if isinstance(e, Law):
            form = self.LAWS.get(e.name, rf"\mathrm{{{e.name}}}")
            return (
                form.replace("#", self.listed(e.arguments))
                if "#" in form
                else form + self.bracket(self.listed(e.arguments))
            ), ATOM
        if isinstance(e, Quantile):
            p, law = _decimal(args[1]) or self.small(args[1]), args[0]
            if law.name in self.LAWS:
                return (
                    f"z_{{{p}}}"
                    if law.name == "Normal"
                    else self.LAWS[law.name].replace("#", rf"{self.listed(law.arguments)};\,{p}")
                ), ATOM if law.name != "ChiSquared" else POWER
            return f"F^{{-1}}_{{{self.text(law)}}}({p})", POWER
        if isinstance(e, Cdf):
            return f"F_{{{self.text(args[0])}}}{self.bracket(self.text(args[1]))}", ATOM
        if isinstance(e, sp.hyper):
            inner = f"{self.listed(e.ap)}; {self.listed(e.bq)}; {self.text(e.argument)}"
            return f"{{}}_{{{len(e.ap)}}}F_{{{len(e.bq)}}}{self.bracket(inner)}", ATOM
        head = "" if isinstance(e, sp.Tuple) else self.NAMES.get(name, rf"\operatorname{{{name}}}")
        return head + self.bracket(self.listed(args)), ATOM

    def reducer(self, e: Reducer) -> Printed:
        n, body, letter = self.text(e.size), self.text(e.term, PRODUCT), self.text(e.term).removesuffix("_{i}")
        if e.term.is_Symbol and isinstance(e, Mean | Least | Greatest | Order):
            rank = "1" if isinstance(e, Least) else n if isinstance(e, Greatest) else self.text(e.args[-1])
            return (rf"\bar {letter}" if isinstance(e, Mean) else f"{letter}_{{({rank})}}"), ATOM
        if isinstance(e, Total) and isinstance(e.term, Ind):
            return rf"\#\{{i : {self.text(e.term.args[0])}\}}", ATOM
        heads = {"Total": rf"\sum_{{i=1}}^{{{n}}}", "Product": rf"\prod_{{i=1}}^{{{n}}}", "Mean": rf"\frac{{1}}{{{n}}}\sum_{{i=1}}^{{{n}}}", "Least": r"\min_i", "Greatest": r"\max_i"}  # fmt: skip
        head = heads.get(type(e).__name__, r"\operatorname{median}_i")
        return f"{head} {body}", PRODUCT


plain, latex = Plain(), Latex()
