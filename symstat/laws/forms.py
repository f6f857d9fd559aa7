"""The calculus and the moments of linear and quadratic forms, traces and determinants."""

from dataclasses import dataclass

from sympy import Add, Expr, S, expand

from ..core.errors import Stuck
from ..core.matrices import (
    SCALAR,
    Det,
    Dot,
    Inverse,
    Mat,
    Scalar,
    Trace,
    Transposed,
    Word,
    eye,
    form,
    inverse,
    matrix,
    replaced,
    shape,
    short,
    terms,
    times,
    trace,
    transpose,
    unfolded,
)  # fmt: skip
from ..core.nodes import dummy, outermost


def differential(e: Expr, variable: Expr, step: Expr) -> Expr:
    """The first-order change in e, as the variable moves by `step`."""
    (atom,) = variable.args

    def d(g: Expr) -> Expr:
        if not g.has(atom):
            return S.Zero
        if isinstance(g, Mat | Transposed):
            return step if g == atom else transpose(step)
        if isinstance(g, Inverse):
            return -times(Word(g), d(g.args[0]), Word(g))
        if isinstance(g, Det):
            return g * trace(times(inverse(g.args[0]), d(g.args[0])))
        if isinstance(g, Word | Dot | Trace):
            parts = [Word(f) for f in g.args]
            whole = Add(*(times(*parts[:i], d(f), *parts[i + 1 :]) for i, f in enumerate(g.args)))
            return trace(whole) if isinstance(g, Trace) else whole
        marks = {a: dummy() for a in outermost(g, (Word, Scalar)) if a.has(atom)}
        back = {m: a for a, m in marks.items()}
        return Add(*(times(g.xreplace(marks).diff(m).xreplace(back), d(a)) for a, m in marks.items()))

    return d(unfolded(e))


def gradient(e: Expr, variable: Expr) -> Expr:
    """The G for which de = tr(G′ dA)."""
    if variable.is_Symbol:
        marks = {a: dummy() for a in outermost(e, (Word, Scalar))}
        return e.xreplace(marks).diff(variable).xreplace({m: a for a, m in marks.items()})
    step, found = matrix("_step", *shape(variable)), S.Zero
    change = expand(differential(e, variable, step), deep=True, power_base=False, power_exp=False, log=False)
    for term in Add.make_args(change) if change != 0 else ():
        (holder,) = (a for a in outermost(term, Scalar) if a.has(step.args[0]))
        i = next(i for i, f in enumerate(holder.args) if f.has(step.args[0]))
        rest = times(*map(Word, (*holder.args[i + 1 :], *holder.args[:i])))
        found += times(term / holder, rest if isinstance(holder.args[i], Transposed) else transpose(rest))
    return short((found + transpose(found)) / 2 if variable.args[0].args[3] else found)


def affine(e: Expr, variable: Expr) -> tuple[Expr, Expr]:
    """A and b, if e = Av + b."""
    e, (atom,) = unfolded(e), variable.args
    if shape(e) == SCALAR:
        slope = transpose(gradient(e, variable))
    else:
        slope = Add(
            *(
                c * times(*map(Word, w.args[:-1]), eye(shape(variable)[0]))
                for w, c in terms(e).items()
                if w.args[-1] == atom
            )
        )
    rest = short(e - times(slope, variable))
    if slope.has(atom) or rest.has(atom):
        raise Stuck(f"the expression is not linear in {atom.name}")
    return slope, rest


def square_completed(e: Expr, variable: Expr) -> tuple[Expr, Expr]:
    """P and m, if e = (v − m)′P(v − m) + a constant."""
    precision, rest = affine(gradient(e, variable) / 2, variable)
    return short(precision), short(-times(inverse(short(precision)), rest))


@dataclass(frozen=True)
class Random:
    """A vector with a mean and a covariance matrix."""

    vector: Expr
    mean: Expr
    covariance: Expr

    def expect(self, e: Expr) -> Expr:
        """Of a linear function, or of a quadratic one: E y′Ay = μ′Aμ + tr AΣ."""
        spread = (
            trace(times(self.quadratic(e), self.covariance)) if shape(e) == SCALAR else affine(e, self.vector)[0] * 0
        )
        return short(replaced(unfolded(e), {self.vector: self.mean}) + spread)

    def quadratic(self, e: Expr) -> Expr:
        """The symmetric A of y′Ay + b′y + c."""
        slope = gradient(e, self.vector)
        return short(affine(slope, self.vector)[0] / 2) if slope != 0 else S.Zero

    def covary(self, e: Expr, other: Expr) -> Expr:
        """Cov(Ay, By) = AΣB′."""
        return short(times(affine(e, self.vector)[0], self.covariance, transpose(affine(other, self.vector)[0])))

    def gaussian_variance(self, e: Expr) -> Expr:
        """Of a quadratic function of a Gaussian vector."""
        spread = times(self.quadratic(e), self.covariance)
        slope = replaced(gradient(e, self.vector), {self.vector: self.mean})
        return short(2 * trace(times(spread, spread)) + form(slope, self.covariance))
