"""Whether a family has a monotone likelihood ratio."""

from itertools import islice

import numpy as np
from sympy import DiracDelta

from ..core.algebra import logarithm, refine
from ..core.answer import Answer, Ask
from ..core.errors import InputError, Stuck
from ..core.evaluate import evaluate
from ..core.model import Declared
from ..core.nodes import Total, fresh, put
from ..core.probe import points
from ..core.steps import Work
from ..core.tidy import simplify, tidy
from ..laws.statistics import law_of
from ..numeric.grid import discretise
from .distribution import single
from .pivots import likelihood_order, show_ratio
from .sufficiency import minimal


def monotone_ratio(model: Declared, ask: Ask, work: Work) -> Answer:
    """In the sufficient statistic if that is one number, and else in one observation."""
    if len(model.parameters) != 1:
        raise InputError("a monotone likelihood ratio is about one parameter; list the others in `known`")
    (p,), sample, sheet = model.parameters, model.samples[0], work.aside()
    statistic = ask.of
    if statistic is None:
        found = minimal(model, sheet)
        statistic = found.statistics[0] if len(found.statistics) == 1 and not found.ordered else single(model).x
    term = put(statistic.term, {sample.row: sample.x}) if isinstance(statistic, Total) and ask.of is None else statistic
    if term != sample.x:
        work.adopt(sheet)
    density = law_of(term, model, t := fresh("t w", model.symbols), work)
    inside, answer = density.inside(work.dom), Answer(notes={"term": term}).put("statistic", statistic, "T")
    if way := likelihood_order(density, p, work):
        show_ratio(density, p, way, work)
        if isinstance(statistic, Total) and ask.of is None:
            work.say(
                "That is the ratio for one term $#$. In an exponential family the product over the sample is such a function of the sum.",
                term,
            )
        return answer.put("value", True, r"\text{monotone}").put("increasing", way > 0)
    slope = simplify(logarithm(refine(density.formula, inside), inside).diff(p, t), inside)
    for point in (
        islice(points(work.dom, density.free_symbols), 3) if density.continuous and not slope.has(DiracDelta) else ()
    ):
        at = discretise(density, point).quantile(np.linspace(0.02, 0.98, 49))
        if np.nanmin(values := evaluate(slope, point | {t: at})) < -1e-9 < 1e-9 < np.nanmax(values):
            work.say(
                "The derivative of $\\log f$ in $#$ and $#$ is $#$, which changes its sign with $#$. So the ratio at two near values of the parameter is not monotone.",
                p,
                t,
                tidy(slope, inside),
                t,
            )
            return answer.put("value", False, r"\text{monotone}")
    raise Stuck("whether the likelihood ratio is monotone was not decided")
