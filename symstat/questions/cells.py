"""Counts in cells: the Dirichlet posterior, and goodness of fit."""

from sympy import Add, Eq, Mul, S, gamma, log

from ..core.algebra import depends, flat, powers
from ..core.answer import Answer, Ask
from ..core.domain import Domain
from ..core.errors import Absent, InputError, Stuck
from ..core.model import Declared
from ..core.nodes import Cdf, Law, Quantile, parts_of
from ..core.probe import rank
from ..core.ring import factor
from ..core.steps import Tex, Work
from ..core.tidy import tidy
from ..laws.cells import are_free, cells_of, parameters_at
from .estimation import estimates
from .hypotheses import read_hypotheses


def dirichlet(model: Declared, ask: Ask, work: Work) -> Answer | None:
    """The posterior, where the probabilities are free and the prior is a product of their powers."""
    cells, theta = cells_of(model), model.parameters
    if not are_free(model):
        return None
    parts = powers(flat(Mul(*(layer.formula for layer in ask.prior.layers)), work.dom), work.dom)
    exponents = [Add(*(k for base, k in parts.items() if factor(base / p).is_number)) for p in cells.values()]
    others = [
        base for base in parts if depends(base, theta) and not any(factor(base / p).is_number for p in cells.values())
    ]
    simplex = Domain().assume(*(p > 0 for p in cells.values()))
    ranges = [
        c for layer in ask.prior.layers for q in layer.pieces for c in (q.lo < layer.variable, layer.variable < q.hi)
    ]
    if others or any(depends(k, theta) for k in parts.values()) or not all(map(simplex.decide, ranges)):
        return None
    shapes = [k + 1 + count for k, count in zip(exponents, cells, strict=True)]
    work.require(*(a > 0 for a in shapes))
    kernel = Mul(*(p ** (a - 1) for p, a in zip(cells.values(), shapes, strict=True)))
    work.say(
        "The likelihood is the product of each probability to the power of its count. Times the prior, that is"
    ).show(Tex(r"\pi(# \mid x) \propto #", list(theta), kernel))
    work.say(
        "This is the kernel of a Dirichlet law, under which each probability has a mean in proportion to its argument."
    )
    whole = Add(*exponents) + len(cells) + model.samples[0].size
    means = parameters_at([a / whole for a in shapes], model)
    answer = Answer(finished={"density", "law"}, notes={p.name: m for p, m in means.items()})
    answer.put("density", gamma(whole) / Mul(*map(gamma, shapes)) * kernel, r"\pi(# \mid x)", list(theta)).put(
        "law", Law("Dirichlet", *shapes), r"# \mid x \sim", list(cells.values())
    )
    for name, target in ask.targets(model).items():
        answer.put(f"mean({name})", target.xreplace(means), r"\mathbb{E}[# \mid x]", S(target))
    return answer


def goodness_of_fit(model: Declared, ask: Ask, work: Work) -> Answer:
    if not (cells := cells_of(model)):
        raise InputError("goodness of fit needs a law on a short list of values, such as a table or `Multinomial`")
    fixed = read_hypotheses(model, ask, work).fixed if ask.null is not None else {}
    if ask.null is not None and not all(isinstance(c, Eq) for c in parts_of(ask.null)):
        raise Stuck("the null must be equations in the parameters")
    free = [p for p in model.parameters if p not in fixed]
    smooth = [p for p in free if p not in model.space.integers and not model.space.choices(p)]
    fitted = rank([S(p).xreplace(fixed) for p in cells.values()], smooth, work.dom)
    if (df := len(cells) - 1 - fitted) < 1:
        raise Absent(
            "the parameters use up every degree of freedom of the counts, so there is no χ² test; give a `null`"
        )
    try:
        best = estimates(model, work, fixed) if free else fixed
    except Absent as reason:
        raise Stuck(f"the test needs the MLE, but {reason}") from None
    expected = {count: tidy(model.samples[0].size * S(p).xreplace(best), work.dom) for count, p in cells.items()}
    work.say("The expected counts are $#$.", list(expected.values())).require(*(e > 0 for e in expected.values()))
    pearson = Add(*((count - e) ** 2 / e for count, e in expected.items()))
    ratio = 2 * Add(*(count * log(count / e) for count, e in expected.items()))
    law = Law("ChiSquared", df)
    work.say(
        r"Pearson's statistic is $\sum (O - E)^2/E$, and the likelihood-ratio statistic against free cells is $2 \sum O \log(O/E)$. With $#$ cells and $#$ estimated parameters, both are asymptotically $#$ under the null.",
        len(cells), fitted, law,
    ).caveat("The p-values are approximate.")  # fmt: skip
    answer = Answer(null=fixed).put("pearson", pearson, "X^2").put("lrt", ratio, "G^2").put("df", S(df), r"\mathrm{df}")
    answer.put("critical", Quantile(law, 1 - ask.size), "c").put("p_value", 1 - Cdf(law, pearson), "p")
    answer.put("reject", pearson > Quantile(law, 1 - ask.size), r"\text{reject if}")
    answer.finished = set(answer.fields)
    return answer
