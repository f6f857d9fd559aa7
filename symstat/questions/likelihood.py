"""The likelihood, its logarithm and the score."""

from sympy import Add, And, Basic, Expr, Le, Mul, Piecewise, exp, oo

from ..core.algebra import depends
from ..core.answer import Answer, Ask
from ..core.calculus import derivative
from ..core.domain import Domain
from ..core.errors import InputError, Stuck
from ..core.model import Declared
from ..core.nodes import Greatest, Ind, Least, Reducer, put
from ..core.sample import gather, multiply, total
from ..core.steps import Tex, Work
from ..core.tidy import size, termwise, tidy
from ..laws.family import log_density, moving_ends, with_coefficients


def need_parameters(model: Declared) -> None:
    if not model.parameters:
        raise InputError("the model has no unknown parameter; give it a symbol that is not listed in `known`")


def ell(model: Declared) -> Tex:
    return Tex(r"\ell(#)", list(model.parameters))


def log_likelihood(model: Declared, work: Work) -> Expr:
    """On the event that every observation lies in the support."""
    if "loglikelihood" not in model.memo:
        whole = Add(*(total(put(log_density(s, model), {s.x: s.row}), s.size, model.dom) for s in model.samples))
        model.memo["loglikelihood"] = whole
    value, limits = model.memo["loglikelihood"], support_facts(model)
    rows = [s.row for s in model.samples]
    terms = [(model.samples[0].size, rows)] if model.paired else [(s.size, s.row) for s in model.samples]
    sums = [Tex(r"\sum_{i=1}^{#} \log f(#; #)", size, seen, list(model.parameters)) for size, seen in terms]
    work.say(
        ("By independence" if model.samples[0].start is None else "Step by step") + ", the log-likelihood is"
        if not limits
        else "The likelihood is zero unless $#$. There, by independence,",
        *[limits] * bool(limits),
    )
    work.show(
        ell(model),
        *[Tex(" + ".join("#" * len(sums)), *sums)] * (model.samples[0].size != 1),
        termwise(value, model.parameters, model.dom),
        dom=model.dom,
    )
    return value


def support_facts(model: Declared) -> list[Basic]:
    """That every observation lies in the support, where that depends on the parameters."""
    facts = []
    for s in model.samples:
        for _, end, side in moving_ends(s, model):
            if s.covariates and end.has(*s.covariates):
                scale, rest = end.as_independent(*s.covariates, as_Add=False)
                term, end = s.row / rest, scale
                if not model.dom.positive(rest) or depends(rest, model.parameters):
                    raise Stuck("an end of the support mixes a parameter with a covariate")
            else:
                term = s.row
            facts.append(Le(Greatest(term, s.size), end) if side > 0 else Le(end, Least(term, s.size)))
    return facts


def data_domain(model: Declared, dom: Domain) -> Domain:
    """What is known of the data when the parameters are free to vary."""
    dom = dom.without(*model.parameters)
    for s in (s for s in model.samples if s.size != 1 and moving_ends(s, model)):
        least, greatest = Least(s.row, s.size), Greatest(s.row, s.size)
        dom = dom.assume(
            *(
                f.xreplace({s.row: end})
                for f in dom.facts
                if s.row in f.args and not f.has(Reducer)
                for end in (least, greatest)
            )
        )
        dom = dom.assume(least <= greatest, s.row >= least, s.row <= greatest)
    return dom


def region(model: Declared) -> list[Basic]:
    """The parameter values that are allowed and could have given the data."""
    return [f for f in model.space.facts if f.has(*model.parameters)] + support_facts(model)


def likelihood(model: Declared, _: Ask, work: Work) -> Answer:
    value = log_likelihood(model, work)
    if all(len(s.density.pieces) == 1 and s.censored is None for s in model.samples):
        whole = Mul(
            *(
                multiply(put(with_coefficients(s.density.formula, model.parameters), {s.x: s.row}), s.size, work.dom)
                for s in model.samples
            )
        )
    else:
        whole = exp(value)
    answer = Answer()
    answer.put(
        "likelihood",
        Mul(tidy(whole, work.dom), *(Ind(f) for f in support_facts(model))),
        "L(#)",
        list(model.parameters),
    )
    answer.labels["loglikelihood"] = ell(model)
    answer.finished = {"likelihood", "loglikelihood"}
    return answer.put(
        "loglikelihood",
        Piecewise((termwise(value, model.parameters, work.dom), And(*support_facts(model))), (-oo, True)),
    )


def score(model: Declared, _: Ask, work: Work) -> Answer:
    need_parameters(model)
    value, answer = log_likelihood(model, work), Answer()
    work.say("The score is its gradient." if len(model.parameters) > 1 else "The score is its derivative.")
    for p in model.parameters:
        if p in model.dom.integers or model.space.choices(p):
            answer.missing[p.name] = ("none", f"{p} takes separate values only, so there is no derivative in it")
        else:
            slope = gather(derivative(value, p), work.dom)
            answer.put(
                p.name,
                min(tidy(slope, work.dom), termwise(slope, model.parameters, work.dom), key=size),
                r"\frac{\partial \ell}{\partial #}",
                p,
            )
            answer.finished.add(p.name)
    return answer
