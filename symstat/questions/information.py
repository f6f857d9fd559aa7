"""Fisher information and the Cramér–Rao bound."""

from contextlib import suppress
from itertools import combinations_with_replacement, pairwise

from sympy import Abs, Add, Basic, Expr, Matrix, Max, Min, Ne, S, Symbol, log, oo, zeros

from ..core.algebra import depends, is_zero, logarithm, refine
from ..core.answer import Answer, Ask
from ..core.calculus import derivative
from ..core.errors import Absent, Divergent, Stuck
from ..core.limits import limit
from ..core.model import Declared, Density, Piece, Sample
from ..core.nodes import strict
from ..core.probe import varies
from ..core.ring import factor
from ..core.sample import gather, total
from ..core.steps import Tex, Work
from ..core.tidy import simplify, tidy
from ..laws.expectation import expect, mass, mean_of
from ..laws.family import moving_ends, split
from ..laws.moments import expectation
from ..notation.printer import plain
from .likelihood import log_likelihood, need_parameters
from .twins import refuse_twins


def regular(model: Declared, work: Work) -> bool:
    """Shows that the score has mean zero, or raises `Absent`. Returns whether the density is also twice smooth."""
    need_parameters(model)
    if whole := [p for p in model.parameters if p in model.dom.integers or model.space.choices(p)]:
        raise Absent(f"{whole[0]} takes separate values only, so there is no score")
    smooth = True
    for sample in model.samples:
        x, dom = sample.x, work.dom.without(sample.x)
        for piece, end, _ in moving_ends(sample, model):
            height = S.One if piece.discrete else limit(piece.formula, x, end, piece.inside(x, dom))
            if height != 0:
                work.say(
                    "The support ends at $#$, which moves with the parameter, and the density does not vanish there.",
                    end,
                )
                raise Absent(
                    f"the density stays positive at the end {plain(end)} of its support, which moves with the parameter; so the score does not have mean zero, and the model is not regular"
                )
            work.say(
                "The support ends at $#$, which moves, but the density vanishes there; so the score still has mean zero.",
                end,
            )
            smooth = False
        for a, b in pairwise(p for p in sample.density.pieces if not p.discrete):
            if depends(a.hi, model.parameters):
                left, right = (limit(p.formula, x, a.hi, p.inside(x, dom)) for p in (a, b))
                if not is_zero(left - right, dom):
                    raise Absent(
                        f"the density jumps at {plain(a.hi)}, which moves with the parameter, so the model is not regular"
                    )
                smooth = False
        smooth &= not any(
            k.has(x) and depends(k, model.parameters)
            for p in sample.density.pieces
            for k in refine(p.formula, p.inside(x, dom)).atoms(Abs, Max, Min)
        )
    if smooth:
        work.say(
            "The support does not depend on $#$ and the density is smooth in it, so the model is regular.",
            list(model.parameters),
        )
    return smooth


def _observed(sample: Sample) -> list[Piece]:
    """The pieces of the law of what is seen."""
    if sample.censored is None:
        return list(sample.density.pieces)
    event, (piece, *others) = sample.censored, sample.density.pieces
    if others:
        raise Stuck("a censored density in pieces is not handled")
    cut, shift = event.args[event.args[0] == sample.x], int(piece.discrete and "=" in event.rel_op)
    ends = (piece.lo, cut - shift) if event.gts == sample.x else (cut + shift, piece.hi)
    return [Piece(piece.formula, *ends, piece.discrete), Piece(sample.hidden, cut, cut, True)]


def statistic_means(sample: Sample, model: Declared, work: Work) -> dict[Expr, Expr]:
    """In a full exponential family the score has mean zero, which gives E T with no integral."""
    family, theta = split(sample, model), model.parameters
    if family.mixed or moving_ends(sample, model) or len(family.natural) != len(theta) or sample.covariates:
        return {}
    jacobian = Matrix([[derivative(c, p) for c in family.natural] for p in theta])
    if is_zero(determinant := jacobian.det(method="berkowitz"), work.dom):
        return {}
    means = (
        jacobian.adjugate(method="berkowitz")
        * Matrix([derivative(family.log_partition, p) for p in theta])
        / determinant
    )
    return {t: simplify(m, work.dom) for t, m in zip(family.statistic, means, strict=True)}


def _by_hessian(sample: Sample, model: Declared, work: Work) -> Matrix | None:
    """For one formula in a full exponential family."""
    family, theta, x = split(sample, model), model.parameters, sample.x
    if family.mixed or sample.density.is_table or sample.censored is not None or len(sample.density.pieces) > 1:
        return None
    matrix, means = zeros(len(theta)), None
    core = Add(*(c * t for c, t in zip(family.natural, family.statistic, strict=True))) - family.log_partition
    work.say(
        "For one observation, leaving out terms free of the parameter,"
        if len(theta) == 1
        else "For one observation, leaving out terms free of the parameters,"
    ).show(Tex(r"\log f"), core)
    for i, j in combinations_with_replacement(range(len(theta)), 2):
        bends = [
            simplify(derivative(c, theta[i], theta[j]), work.dom) for c in (*family.natural, -family.log_partition)
        ]
        if any(b != 0 for b in bends[:-1]) and means is None:
            if not (means := statistic_means(sample, model, work)):
                means = {t: expect(t, sample.density, work) for t in family.statistic}
            else:
                work.say(
                    "The score has mean zero, which gives $#$.",
                    [Tex("# = #", mean_of(t, x), tidy(m, work.dom)) for t, m in means.items()],
                )
        second = Add(*(b * t for b, t in zip(bends, (*family.statistic, 1), strict=True)))
        matrix[i, j] = matrix[j, i] = simplify(
            -bends[-1]
            - Add(*(b * means[t] for b, t in zip(bends, family.statistic, strict=False) if b != 0 and means)),
            work.dom,
        )
        work.show(
            _entry(theta, i, j, "1"),
            _minus_mean(theta, i, j),
            *[Tex("-#", mean_of(second, x))] * second.has(x),
            tidy(matrix[i, j], work.dom),
        )
    return matrix


def _entry(theta: tuple, i: int, j: int, size: str) -> Tex:
    return Tex(f"I_{size}(#)", theta[0]) if len(theta) == 1 else Tex(f"I_{size}(#, #)", theta[i], theta[j])


def _minus_mean(theta: tuple, i: int, j: int) -> Tex:
    if i == j and not theta[i].name.endswith("^2"):
        return Tex(r"-\mathbb{E}\left[\frac{\partial^2 \log f}{\partial #^2}\right]", theta[i])
    return Tex(r"-\mathbb{E}\left[\frac{\partial^2 \log f}{\partial # \, \partial #}\right]", theta[i], theta[j])


def _termwise(g: Expr, sample: Sample, work: Work) -> Expr | None:
    """E g by linearity, if each part has a mean. The terms that share a denominator stay together."""
    sheet, groups = work.aside(), dict[Expr, Expr]()
    sheet.patient = False
    for term in g.args:
        key = S(term.has(log)), term.as_numer_denom()[1].as_independent(sample.x, as_Add=False)[1].has(Add)
        groups[key] = groups.get(key, S.Zero) + term
    with suppress(Stuck, Divergent):
        value = Add(
            *(
                expect(simplify(part, sample.density.inside(work.dom)), sample.density, sheet)
                for part in groups.values()
            )
        )
        work.adopt(sheet)
        return simplify(value, work.dom)
    return None


def _by_integration(sample: Sample, model: Declared, work: Work, hessian: bool) -> Matrix:
    theta, x, matrix = model.parameters, sample.x, zeros(len(model.parameters))
    pieces = [
        Piece(
            refine(S(p.formula.xreplace({x: p.lo})) if p.is_point else p.formula, p.inside(x, work.dom)),
            p.lo,
            p.hi,
            p.discrete,
        )
        for p in _observed(sample)
    ]
    logs = [logarithm(p.formula, p.inside(x, work.dom)) for p in pieces]
    if len(pieces) == 1:
        work.say("For one observation,").show(Tex(r"\log f"), logs[0])
    for i, j in combinations_with_replacement(range(len(theta)), 2):
        terms = [
            -derivative(e, theta[i], theta[j]) if hessian else derivative(e, theta[i]) * derivative(e, theta[j])
            for e in logs
        ]
        label = (
            _minus_mean(theta, i, j)
            if hessian
            else Tex(
                r"\mathbb{E}\left[\frac{\partial \log f}{\partial #} \cdot \frac{\partial \log f}{\partial #}\right]",
                theta[i],
                theta[j],
            )
        )
        weighted = Density(
            x,
            tuple(
                Piece(simplify(g, p.inside(x, work.dom)) * p.formula, p.lo, p.hi, p.discrete)
                for g, p in zip(terms, pieces, strict=True)
            ),
        )
        if len(pieces) == 1 and not terms[0].has(x):
            value = simplify(terms[0], work.dom)
            work.show(_entry(theta, i, j, "1"), label, value)
        elif (
            len(pieces) == 1
            and hessian
            and sample.censored is None
            and terms[0].is_Add
            and (value := _termwise(terms[0], sample, work)) is not None
        ):
            work.show(_entry(theta, i, j, "1"), label, mean_of(terms[0], x), tidy(value, work.dom))
        else:
            value = mass(weighted, work, label=Tex("# = #", _entry(theta, i, j, "1"), label))
        matrix[i, j] = matrix[j, i] = value
    return matrix


def information(model: Declared, work: Work, method: str | None = None) -> Matrix:
    """The matrix, for the whole sample."""
    smooth, whole = regular(model, work), zeros(len(model.parameters))
    if method == "hessian" and not smooth:
        raise Absent(
            "the density is not twice differentiable in the parameter, so the Hessian does not give the information; use the score"
        )
    for sample in model.samples:
        one = _by_hessian(sample, model, work) if smooth and method != "score" else None
        routes = (
            [method == "hessian"] if method else [True, False] if smooth and not sample.density.is_table else [False]
        )
        for hessian in routes if one is None else []:
            try:
                sheet = work.aside()
                one = _by_integration(sample, model, sheet, hessian)
                work.adopt(sheet)
                break
            except Divergent:
                if not hessian:
                    work.steps += sheet.steps
                    raise Absent("the score has infinite variance, so the information is not finite") from None
                if len(routes) == 1:
                    raise Stuck("the second derivative has no finite mean") from None
            except Stuck:
                if hessian == routes[-1]:
                    raise
        whole += one.applyfunc(lambda e: total(e, sample.size, work.dom) if sample.covariates else e * sample.size)  # type: ignore[union-attr]
    if model.paired or model.samples[0].start is not None:
        whole = whole.applyfunc(lambda e: expectation(e, model, work))
    if any(s.size != 1 for s in model.samples):
        work.say(
            "Information adds over "
            + ("independent observations." if model.samples[0].start is None else "the steps of the chain.")
        )
    return whole


def fisher(model: Declared, ask: Ask, work: Work) -> Answer:
    theta, answer = model.parameters, Answer()
    if ask.method == "observed":
        regular(model, work)
        value = log_likelihood(model, work)
        if any(depends(k, theta) for k in value.atoms(Abs)):
            raise Absent("the log-likelihood has kinks, so it has no second derivative")
        work.say("The observed information is minus the Hessian of the log-likelihood.")
        matrix = Matrix([[-derivative(value, p, q) for q in theta] for p in theta])
    else:
        matrix = information(model, work, ask.method)
    for i, j in combinations_with_replacement(range(len(theta)), 2):
        answer.put(f"{theta[i]},{theta[j]}", matrix[i, j], "#", _entry(theta, i, j, "n"))
    return answer


def inverse(matrix: Matrix, work: Work) -> Matrix:
    if matrix.is_diagonal():
        determinant, adjugate = matrix.det(), None
    else:
        determinant, adjugate = matrix.det(method="berkowitz"), matrix.adjugate(method="berkowitz")
    if is_zero(determinant, work.dom):
        raise Stuck("the information matrix is singular, so the parameters cannot all be estimated")
    found = Matrix.diag(*(1 / e for e in matrix.diagonal())) if adjugate is None else adjugate / factor(determinant)
    return found.applyfunc(lambda e: simplify(e, work.dom))


def gradient(target: Expr, model: Declared) -> Matrix:
    return Matrix([derivative(target, p) for p in model.parameters])


def mle_variance(targets: list[Expr], model: Declared, work: Work) -> Matrix:
    """In large samples, by the delta method."""
    slopes = Matrix([gradient(target, model).T for target in targets])
    spread = slopes * inverse(information(model, work), work) * slopes.T
    refuse_twins(targets, model)
    return spread


def interior(model: Declared, target: Expr = S.One) -> list[Basic]:
    """That the parameter is at no edge of its space, and at no corner of the target."""
    edges = [
        strict(f)
        for f in model.space.facts
        if getattr(f, "rel_op", "") in ("<=", ">=") and f.free_symbols & set(model.parameters) - model.space.integers
    ]
    return edges + [Ne(a.args[0], 0) for a in sorted(target.atoms(Abs), key=str) if not model.dom.nonzero(a.args[0])]


def crlb(model: Declared, ask: Ask, work: Work) -> Answer:
    theta, answer = model.parameters, Answer()
    inverted = inverse(information(model, work), work)
    answer.conditions = [c for c in interior(model, S.One if ask.of is None else ask.of) if isinstance(c, Ne)]
    if len(theta) > 1:
        rows = r" \\ ".join(" & ".join("#" * len(theta)) for _ in theta)
        work.say("The inverse of the information matrix is").show(
            Tex(rf"I_n^{{-1}} = \begin{{pmatrix}} {rows} \end{{pmatrix}}", *(tidy(e, work.dom) for e in inverted))
        )
    scores = Matrix([gather(log_likelihood(model, work.aside()).diff(p), work.dom) for p in theta])
    for name, target in ask.targets(model).items():
        slope = gradient(target, model)
        bound = simplify((slope.T * inverted * slope)[0], work.dom)
        work.say("By the Cramér–Rao inequality, the variance of an unbiased estimator of $#$ is at least", target)
        work.show(
            Tex(r"\frac{\left(#\right)^2}{I_n(#)}", slope[0], theta[0])
            if len(theta) == 1
            else Tex(r"\nabla^{\top} I_n^{-1} \nabla"),
            tidy(bound, work.dom),
        )
        efficient = simplify(target + (slope.T * inverted * scores)[0], work.dom)
        if not depends(efficient, theta):
            work.say(
                "The estimator $#$ attains the bound: its error is a multiple of the score.", tidy(efficient, work.dom)
            )
        elif varies(efficient, theta, work.dom):
            work.say(
                "No unbiased estimator attains it for every parameter value: the one function that could, which differs from $#$ by a multiple of the score, depends on the parameter.",
                target,
            )
        answer.put(name, bound, r"\mathrm{CRLB}\left(#\right)", target)
    return answer


def information_grows(model: Declared, at: dict[Symbol, Expr], work: Work) -> None:
    """What a normal limit needs where the observations are not identically distributed."""
    sample, n = model.samples[0], model.samples[0].size
    if sample.start is None and not sample.covariates:
        return
    rates = []
    with suppress(Stuck, Absent):
        for e in information(model, work.aside()).diagonal() if at and n.is_Symbol else ():
            for p, v in at.items():
                e = limit(e, p, v, work.dom.without(p))
            rates.append(limit(e if sample.start is None else e / n, n, oo, work.dom, patient=False))
    if any((rate == oo) == (sample.start is not None) for rate in rates):
        raise Stuck("at the null the information stays bounded, or the chain is not stable, so the normal limit fails")
    if not rates:
        work.caveat(
            "The limit holds only if the chain is stable, as with an autoregressive coefficient between $-1$ and $1$."
            if sample.start is not None
            else "The limit holds only if the information grows without bound, and no one observation dominates it."
        )
