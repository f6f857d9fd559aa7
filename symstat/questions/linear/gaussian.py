"""The multivariate normal law: likelihood, estimates, information, divergence, marginals, conditionals and posterior."""

import re
from itertools import combinations_with_replacement

from sympy import Expr, ImmutableMatrix, S, exp, log, pi

from ...core.answer import Answer, MatrixAsk
from ...core.domain import Domain
from ...core.errors import Stuck
from ...core.matrices import (
    Mat,
    Word,
    form,
    grouped,
    inverse,
    is_nil,
    log_determinant,
    matrix,
    named,
    replaced,
    rewritten,
    shape,
    short,
    size_of,
    terms,
    times,
    trace,
    transpose,
    unfolded,
)  # fmt: skip
from ...core.nodes import Law, dummy, symbol
from ...core.solve import roots
from ...core.steps import Tex, Work
from ...core.tidy import tidy
from ...laws.forms import Random, affine, differential, gradient
from ...laws.gaussian import Gaussian
from ...laws.reduction import Explicit
from ..estimation import solve_system
from .penalties import gaussian_posterior


def log_density(x: Expr, mean: Expr, spread: Expr) -> Expr:
    return (
        -size_of(shape(x)[0]) * log(2 * pi) / 2
        - log_determinant(spread) / 2
        - form(grouped(x - mean), inverse(spread)) / 2
    )


def log_likelihood(model: Gaussian, work: Work) -> Expr:
    value = (model.n * log_density(model.xbar.vector, model.mean, model.covariance)).expand(deep=False) - trace(
        times(inverse(model.covariance), model.scatter)
    ) / 2
    work.say(
        r"Write $W = \sum_i (X_i - \bar X)(X_i - \bar X)^\top$. Summing the logarithms of the densities, with each $X_i$ measured from $\bar X$ so that the cross terms cancel,"
    )
    work.show(Tex(r"\ell"), value)
    return value


def likelihood(model: Gaussian, _: MatrixAsk, work: Work) -> Answer:
    value = log_likelihood(model, work)
    return Answer().put("likelihood", exp(value), "L").put("loglikelihood", value, r"\ell")


def _name(p: Expr) -> str:
    return p.name if p.is_Symbol else p.args[0].name


def _direction(p: Expr, letter: str) -> Expr:
    return S.One if p.is_Symbol else matrix(letter, *shape(p), bool(p.args[0].args[3]))


def along(e: Expr, p: Expr, direction: Expr) -> Expr:
    """The derivative in a direction, through the entries of the matrices too."""
    if not p.is_Symbol:
        return differential(e, p, direction)
    moved = {m: {key: v.diff(p) for key, v in m.entries.items()} for m in sorted(e.atoms(Mat), key=str) if m.has(p)}
    inner = (
        differential(e, Word(m), matrix(f"{m.name}_{p.name}", *shape(m), bool(m.args[3]), entries))
        for m, entries in moved.items()
    )
    return sum(inner, gradient(unfolded(e), p))


def score(model: Gaussian, _: MatrixAsk, work: Work) -> Answer:
    value, answer = log_likelihood(model, work), Answer()
    work.say(
        r"Differentiate, with $d\log\det A = \operatorname{tr}(A^{-1} dA)$ and $d(A^{-1}) = -A^{-1}\, dA\, A^{-1}$."
    )
    for p in model.parameters:
        answer.put(
            _name(p),
            along(value, p, S.One) if p.is_Symbol else gradient(value, p),
            r"\frac{\partial \ell}{\partial #}",
            p,
        )
    return answer


def _is_free(e: Expr, model: Gaussian) -> bool:
    """Whether it is a matrix of parameters, each with a place of its own."""
    if not isinstance(e, Word) or len(e.args) > 1 or not isinstance(m := e.args[0], Mat):
        return False
    own = [v for (i, j), v in m.entries.items() if i >= j]
    return (
        e in model.parameters or bool(own) and len(set(own)) == len(own) == len(m.free_symbols & set(model.parameters))
    )


def _restricted(model: Gaussian) -> bool:
    """Whether the model asks more of its parameters than that the covariance is positive definite."""
    explicit = Explicit(
        [str(j + 1) for j in range(size_of(model.dimension))] if "=" in model.dimension else [], model.dom
    )
    entries = explicit.written(model.covariance)
    needed = (
        [entries[:k, :k].det() for k in range(1, entries.rows + 1)] + list(entries.diagonal())
        if isinstance(entries, ImmutableMatrix)
        else terms(model.covariance).values()
    )
    dom, letters = (
        Domain().assume(*(e > 0 for e in needed if e.free_symbols)),
        [p for p in model.parameters if p.is_Symbol],
    )
    return any(f.has(*letters) and not dom.decide(f) for f in model.dom.facts)


def mle(model: Gaussian, _: MatrixAsk, work: Work) -> Answer:
    value, found, theta = log_likelihood(model, work), dict[Expr, Expr](), model.parameters
    mean, spread = model.mean, model.covariance
    moving = [e for e in (mean, spread) if e.has(*(p if p.is_Symbol else p.args[0] for p in theta))]
    scales = [p for p in theta if p.is_Symbol and any(c.has(p) for c in terms(spread).values())]
    if (
        not all(
            _is_free(e, model) or e is spread and len(scales) == 1 and list(terms(e).values()) == scales for e in moving
        )
        or len(moving) == 2
        and mean.free_symbols & spread.free_symbols
        or _restricted(model)
    ):
        raise Stuck("the estimate is derived for a free mean, and a covariance that is free or known up to a factor")
    if mean in moving:
        bend, rest = affine(slope := gradient(value, mean), mean)
        found[mean] = short(-times(inverse(bend), rest))
        work.say(
            "The gradient in $#$ is $#$. The Hessian is negative definite, so whatever the covariance the maximum is at $#$.",
            mean,
            slope,
            found[mean],
        )
    profile = replaced(unfolded(value), found)
    if spread in moving and scales:
        (scale,), mark = scales, dummy()
        slope, pull = gradient(profile, scale), short(-2 * profile.expand().coeff(1 / scale))
        (best,) = roots(
            short(slope + (mark - pull) / (2 * scale**2)), scale, work.dom.assume(mark > 0, scale > 0, model.n > 0)
        )
        work.say(
            "There the derivative in $#$ is $#$, which changes from positive to negative at its one root.", scale, slope
        )
        found[scale] = best.xreplace({mark: pull})
        work.require(*[model.n >= 2] * (mean in moving))
    elif spread in moving:
        slope = gradient(profile, spread)
        equation = short(times(spread, slope, spread))
        found[spread] = short(spread - equation / terms(equation)[spread])
        work.say(
            r"With $d\log\det A = \operatorname{tr}(A^{-1} dA)$ and $d(A^{-1}) = -A^{-1}\, dA\, A^{-1}$, the gradient in $#$ is then",
            spread,
        ).show(slope)
        work.say(
            "Multiplying by $#$ on both sides gives $# = 0$. In the inverse of $#$ the function is strictly concave, so this is the maximum.",
            spread,
            equation,
            spread,
        )
        work.require(model.n >= size_of(model.dimension) + int(mean in moving))
    fitted = {"mean": found.get(mean, mean), "covariance": found.get(spread, spread.xreplace(found))}
    answer = Answer(notes=fitted | {"whole": S(spread in found)})
    for p, best in found.items():
        for name, (q, e) in _by_entries(p, best, model, work).items():
            answer.put(name, e, r"\widehat{#}", q).notes[f"field {name}"] = e
    return answer


def _by_entries(p: Expr, best: Expr, model: Gaussian, work: Work) -> dict[str, tuple[Expr, Expr]]:
    """By invariance, the estimates of the symbols in a matrix solve the equations for its entries."""
    if p.is_Symbol or not (entries := p.args[0].entries):
        return {_name(p): (p, best)}
    values = Explicit(sorted({i for i, _ in entries}), work.dom)(best)
    equations = [
        e - values[int(i) - 1, int(j) - 1]
        for (i, j), e in sorted(entries.items(), key=lambda item: item[0][0] != item[0][1])
        if i >= j
    ]
    inside = work.aside(work.dom.assume(model.n > 0, *(symbol(f"W_{i}{i}") > 0 for i, _ in entries)))
    found = solve_system(equations, [s for s in model.parameters if p.has(s)], inside)
    if len(found) != 1:
        raise Stuck("the entries do not determine the symbols; give each a sign")
    work.say("By invariance, equate the entries of $#$ and $#$.", p, best)
    return {s.name: (s, tidy(e, inside.dom)) for s, e in found[0].items()}


def fisher(model: Gaussian, _: MatrixAsk, work: Work) -> Answer:
    x, answer = model.x, Answer()
    value = log_density(x.vector, model.mean, model.covariance)
    work.say("For one observation,").show(Tex(r"\log f"), value)
    work.say(
        r"The information is $n$ times the mean of minus its second derivative. For a quadratic in $X$, that mean is its value at $\mathbb{E}[X]$ plus a trace."
    )
    for p, q in combinations_with_replacement(model.parameters, 2):
        u, v = _direction(p, "A"), _direction(q, "B")
        found = short(-model.n * x.expect(along(along(value, p, u), q, v)))
        if not p.is_Symbol and shape(p)[1] == "1" and found != 0:
            found = affine(gradient(found, u), v)[0]
        elif not (p.is_Symbol and q.is_Symbol) and found != 0:
            work.say("The block for $#$ is given as a form in two symmetric directions $A$ and $B$.", p)
        answer.put(f"{_name(p)},{_name(q)}", found, r"I_{#, #}", p, q)
    return answer


def entropy(model: Gaussian, _: MatrixAsk, work: Work) -> Answer:
    value = log_density(model.x.vector, model.mean, model.covariance)
    work.say(r"The entropy is $-\mathbb{E}[\log f(X)]$. The mean of the quadratic form is a trace:").show(
        Tex(r"\log f"), value
    )
    return Answer().put("value", -model.x.expect(value), "H")


def kl(model: Gaussian, ask: MatrixAsk, work: Work) -> Answer:
    x, (mean, spread) = model.x, ask.to.arguments
    gap = log_density(x.vector, model.mean, model.covariance) - log_density(x.vector, mean, spread)
    work.say("The divergence is the mean under the model of").show(Tex(r"\log \frac{f(x)}{g(x)}"), gap)
    work.say(
        r"The mean of a quadratic form with the matrix $A$ is its value at $#$ plus $\operatorname{tr}(A#)$.",
        model.mean,
        model.covariance,
    )
    return Answer().put(
        "value",
        replaced(gap, {x.vector: model.mean}) + trace(times(x.quadratic(gap), model.covariance)),
        r"\mathrm{KL}",
    )


def _in_blocks(e: Expr, model: Gaussian) -> Expr:
    """With E₁ΣE₂′ as Σ₁₂, and the like, where each E picks out a part of the vector."""
    picks = {m.name[1:]: Word(m) for m in e.atoms(Mat) if re.fullmatch(r"E\d", m.name) and not m.entries}
    rules = [
        (times(pick, v), f"{_name(v)}{i}")
        for i, pick in picks.items()
        for v in (model.x.vector, model.mean)
        if isinstance(v, Word)
    ]
    rules += [
        (times(a, model.covariance, transpose(b)), f"{_name(model.covariance)}{i}{j}")
        for i, a in picks.items()
        for j, b in picks.items()
        if isinstance(model.covariance, Word)
    ]
    marks = {}
    for old, name in rules:
        marks[mark := matrix(f"_{name}", *shape(old), old == transpose(old))] = named(name, old)
        e = e.replace(lambda w: isinstance(w, Word), lambda w: rewritten(w, old, mark))
    return replaced(e, marks)


def law(model: Gaussian, ask: MatrixAsk, work: Work) -> Answer:
    x: Random = model.xbar if ask.of.has(model.xbar.vector.args[0]) else model.x
    if (
        ask.of.has(model.scatter.args[0])
        or ask.of.has(model.x.vector.args[0])
        and x is not model.x
        and x.vector != model.x.vector
    ):
        raise Stuck("the law is derived for a linear function of one observation, or of the mean")
    mean, spread = x.expect(ask.of), x.covary(ask.of, ask.of)
    if ask.given is None:
        work.say(
            r"This is linear in $#$, with the matrix $A = #$. So it is Gaussian, with $A$ times the mean, and the covariance $A \operatorname{Cov}(#) A^\top$.",
            x.vector,
            affine(ask.of, x.vector)[0],
            x.vector,
        )
    else:
        held, value = ask.condition
        if not isinstance(held, Expr):
            raise Stuck("given an inequality the law is not Gaussian, and is not derived")
        if any(held.has(v.args[0]) for v in (model.x.vector, model.xbar.vector, model.scatter) if v != x.vector):
            raise Stuck("the condition must be on the same vector, whether that is one observation or the mean")
        weight = times(x.covary(ask.of, held), inverse(x.covary(held, held)))
        rest = ask.of - times(weight, held)
        if not is_nil(x.covary(rest, held)):
            raise Stuck("the residual is correlated with what is given")
        work.say(
            "Put $K = #$. Then $Z = #$ has the covariance zero with $#$. They are jointly Gaussian, and so independent.",
            _in_blocks(weight, model),
            Tex(r"# - K\,#", _in_blocks(ask.of, model), _in_blocks(grouped(held), model)),
            _in_blocks(held, model),
        )
        work.say("So the condition leaves the law of $Z$ as it is, and only fixes the other term.")
        mean, spread = mean + times(weight, grouped(value - x.expect(held))), x.covary(rest, rest)
    mean, spread = (_in_blocks(e, model) for e in (mean, spread))
    return Answer().put("mean", mean).put("variance", spread).put("law", Law("Normal", mean, spread))


def posterior(model: Gaussian, ask: MatrixAsk, work: Work) -> Answer:
    if not _is_free(model.mean, model) or _restricted(model):
        raise Stuck("the posterior is derived for a free mean")
    if any(model.covariance.has(p if p.is_Symbol else p.args[0]) for p in model.parameters):
        work.say("The prior says nothing of the covariance, so this is the posterior given its value.")
    answer = gaussian_posterior(log_likelihood(model, work), model.mean, ask.prior, work)
    answer.labels = {
        name: Tex(label.template.replace("mid y", "mid x"), *label.parts) for name, label in answer.labels.items()
    }
    return answer


def moments(model: Gaussian, _: MatrixAsk, work: Work) -> Answer:
    x, t = model.x, matrix("t", model.dimension)
    line = times(transpose(t), x.vector)
    mean, spread = x.expect(line), x.covary(line, line)
    work.say(
        r"For any vector $t$, $# \sim #$, and the generating function is that of this law at 1.",
        line,
        Law("Normal", mean, spread),
    )
    return (
        Answer()
        .put("mean", model.mean, r"\mathbb{E}[X]")
        .put("variance", model.covariance, r"\operatorname{Cov}(X)")
        .put("mgf", exp(mean + spread / 2), "M(t)")
    )
